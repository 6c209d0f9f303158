"""The routes on scanned photos: scan, find, look and export. A photo is known only by its id."""

import os
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from mien.gallery.exporting import ExportReport
from mien.records import LIBRARY, picture_record
from mien.server import schemas
from mien.server.people import changed
from mien.server.previews import preview
from mien.server.replies import Jpeg, Json, Refusal
from mien.server.scans import Scan
from mien.server.schemas import Id, Limit, Offset
from mien.server.service import Served
from mien.server.uploads import described, pictures
from mien.store.search import Photo, Totals

router = APIRouter(prefix="/api", tags=["Photo library"])
Names = Annotated[tuple[str, ...], Query()]


def photo_record(photo: Photo) -> dict[str, Any]:
    """A photo as `mien find --json` prints it, with its id."""
    head = {"id": photo.id, "path": photo.path, "is_video": photo.is_video}
    return head | picture_record(photo.size, photo.faces, LIBRARY)


def folder_at(path: str) -> str:
    """The full path of a folder that must be there."""
    if "\0" in path or not os.path.isdir(full := os.path.expanduser(path)):
        raise Refusal(400, f"there is no folder {path} on the machine that runs mien")
    return os.path.abspath(full)


@router.get("/library")
def library(service: Served) -> Json:
    """The folders that were scanned, and the numbers of photos, faces, people and groups."""
    gallery = service.gallery
    if not gallery.exists:
        return Json({"folders": [], **vars(Totals(0, 0, 0, 0, 0))})
    return Json({"folders": gallery.folders(), **vars(gallery.totals())})


@router.get("/folders")
def folders(under: str = "~") -> Json:
    """The names of the folders in a folder on the server's machine, to choose one to scan."""
    path = folder_at(under)
    try:
        with os.scandir(path) as entries:
            names = [e.name for e in entries if not e.name.startswith(".") and os.path.isdir(e)]
    except OSError as error:
        raise Refusal(400, f"cannot read {path}: {error.strerror}") from error
    inside = [
        {"name": name, "path": os.path.join(path, name)} for name in sorted(names, key=str.casefold)
    ]
    parent = os.path.dirname(path)
    return Json({"path": path, "parent": None if parent == path else parent, "folders": inside})


@router.post("/scan", response_model=Scan, status_code=202)
def start_scan(service: Served, body: schemas.Folders) -> Json:
    """Start a scan. Everything else can be used meanwhile."""
    if not (body.folders or (service.gallery.exists and service.gallery.folders())):
        raise Refusal(400, "no folder has been scanned yet; name one in `folders`")
    service.scanner.start([folder_at(path) for path in body.folders])
    return Json(service.scanner.scan, 202)


@router.get("/scan", response_model=Scan)
async def scan(service: Served) -> Json:
    """How far the scan has come, or how the last one ended."""
    return Json(service.scanner.scan)


@router.delete("/scan", response_model=Scan)
def stop_scan(service: Served) -> Json:
    """Stop the scan. The next one goes on from there."""
    service.scanner.stop(wait=5)
    return Json(service.scanner.scan)


@router.get("/find", response_model=list[schemas.Photo])
def find(
    service: Served,
    person: Names = (),
    without: Names = (),
    group: Id | None = None,
    limit: Limit = None,
    offset: Offset = 0,
) -> Json:
    """The photos with each `person`, none of those in `without`, and a face of the `group`."""
    if not (service.gallery.exists or person or without or group is not None):
        return Json([])
    photos = service.gallery.photos(
        person=person, without=without, group=group, limit=limit, offset=offset
    )
    return Json([photo_record(photo) for photo in photos])


@router.post("/find", response_model=list[schemas.Photo], openapi_extra=described("file"))
async def find_like(
    request: Request,
    service: Served,
    person: Names = (),
    without: Names = (),
    limit: Limit = None,
    offset: Offset = 0,
) -> Json:
    """The photos with a face like the one in a picture."""
    (like,) = await pictures(request, "file")
    photos = await service.workers.run(
        lambda: service.gallery.photos(
            person=person, without=without, like=like, limit=limit, offset=offset
        )
    )
    return Json([photo_record(photo) for photo in photos])


@router.get("/photos/{photo}", response_model=schemas.Photo)
def photo(service: Served, photo: Id) -> Json:
    """One photo, with its faces."""
    return Json(photo_record(service.gallery.photo(photo)))


@router.get("/photos/{photo}/picture", response_class=Jpeg)
async def picture(
    service: Served,
    photo: Id,
    side: Annotated[int, Query(ge=16, le=4096, description="The longer side, at most.")] = 2048,
    page: Annotated[int, Query(ge=1)] = 1,
    time: Annotated[float, Query(ge=0, le=1e9, description="Seconds into a video.")] = 0,
) -> Jpeg:
    """A photo of any format, or a video's frame, as an upright JPEG."""

    def render() -> bytes:
        found = service.gallery.photo(photo)
        return preview(found.path, found.size, side, page, time if found.is_video else None)

    return Jpeg(await service.workers.run(render))


@router.post("/photos/{photo}/faces", response_model=schemas.Change)
async def add_face(service: Served, photo: Id, body: schemas.MissedFace) -> Json:
    """Add a face that was missed."""
    change = await service.workers.run(
        lambda: service.gallery.add_face(photo, body.box, body.name, page=body.page)
    )
    return changed(service, change)


@router.post("/export", response_model=ExportReport)
def export(service: Served, body: schemas.Export) -> Json:
    """Write the names as XMP sidecars."""
    out = Path(folder_at(body.out)) if body.out else None
    return Json(service.gallery.export(out, guesses=body.guesses))
