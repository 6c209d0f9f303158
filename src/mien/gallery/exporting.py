"""Write the gallery's names to XMP sidecars."""

import os
import shutil
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from mien.errors import DataError, ImageError
from mien.faces import Face
from mien.gallery import guessing
from mien.gallery.changes import content_stamp
from mien.gallery.index import Index
from mien.gallery.scanning import Progress
from mien.media import folders
from mien.media.xmp import Region, lies_on, write_regions
from mien.store import labels, people, photos, search
from mien.store.database import Database

CHUNK = 256


@dataclass
class ExportReport:
    """How many sidecars were `written` or were right already, and the cause for each failure."""

    written: int = 0
    unchanged: int = 0
    errors: dict[str, str] = field(default_factory=dict)


def export(index: Index, out: Path | None, progress: Progress, *, guesses: bool) -> ExportReport:
    """Write or bring up to date the sidecar of each photo that has a name, or had one."""
    db, report = index.db, ExportReport()
    guessing.refresh(index)
    with db.reading():
        ids, tops = list(search.matching(db, [], [], [])), tops_of(photos.folders(db))
    for start in range(0, len(ids), CHUNK):
        progress("exporting", start, len(ids))
        with db.writing(brief=True):  # first, so that no kill leaves a tag that is taken for news
            found = [
                each for each in search.photos(db, ids[start : start + CHUNK]) if not each.is_video
            ]
            stamps = {
                n: file.stamp for n, (file, _) in photos.files(db, (p.id for p in found)).items()
            }
            for face in (face for photo in found for face in tagged(photo, guesses=guesses)):
                labels.note_tag(db, face.id or 0, face.name or "")
        restamped = {}
        for photo in found:
            sidecar = (
                Path(f"{photo.path}.xmp") if out is None else place_under(out, photo.path, tops)
            )
            if not ((faces := tagged(photo, guesses=guesses)) or sidecar.exists()):
                continue
            try:
                if stamp := write(db, photo, faces, sidecar, stamps[photo.id]):
                    restamped[photo.id] = stamp
                report.written += bool(stamp)
                report.unchanged += not stamp
            except (DataError, ImageError, OSError) as error:
                report.errors[photo.path] = getattr(error, "strerror", None) or str(error)
        if restamped and out is None:
            with db.writing(brief=True):
                for photo_id, stamp in restamped.items():
                    photos.restamp(db, photo_id, stamps[photo_id], stamp)
    return report


def tagged(photo: search.Photo, *, guesses: bool) -> list[Face]:
    """The faces that get a region: those with a name, on the first page."""
    return [
        face
        for face in photo.faces
        if face.name and (guesses or face.confirmed) and face.page in (None, 1)
    ]


def tops_of(roots: Iterable[str]) -> dict[str, str]:
    """For each drive, the folder that holds all that was scanned on it."""
    tops: dict[str, str] = {}
    for root in roots:
        folder = os.path.dirname(root) if os.path.isfile(root) else root
        drive = PurePath(root).anchor
        tops[drive] = os.path.commonpath([folder, tops.get(drive, folder)])
    return tops


def place_under(out: Path, path: str, tops: dict[str, str]) -> Path:
    """A sidecar's place in a folder that mirrors the scanned ones."""
    drive = PurePath(path).anchor
    top = os.path.commonpath([os.path.dirname(path), tops.get(drive, path)])
    apart = "".join(filter(str.isalnum, drive)) if len(tops) > 1 else ""
    return out / apart / f"{os.path.relpath(path, top)}.xmp"


def sidecar_stamps(path: str) -> list[str]:
    """The stamps of photo.jpg.xmp and photo.xmp, as far as they are there."""
    places = dict.fromkeys((f"{path}.xmp", f"{os.path.splitext(path)[0]}.xmp"))
    return [file_stamp(place) for place in places if os.path.isfile(place)]


def file_stamp(path: str) -> str:
    """A file's stamp as it is now."""
    status = os.stat(path)
    return content_stamp(folders.File(path, status.st_size, status.st_mtime_ns))


def write(
    db: Database, photo: search.Photo, faces: list[Face], sidecar: Path, stamp: str
) -> str | None:
    """Write one sidecar if it must change, and give the stamp that the photo then has.

    That is its old one if somebody else has changed its sidecars, so that a scan reads them.
    """
    content, beside, rest = stamp.split("|", 2)
    if file_stamp(photo.path) != content:
        raise DataError("the photo has changed since it was scanned; scan it again")
    is_known, own = ",".join(sidecar_stamps(photo.path)) == beside, Path(f"{photo.path}.xmp")
    if is_seeded := not sidecar.exists() and own.is_file():  # it may be copied over that one
        sidecar.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(own, sidecar)
    regions = [Region(face.name or "", face.box, face.confirmed) for face in faces]
    if (
        not write_regions(photo.path, sidecar, regions, lambda r: is_corrected(db, photo, r))
        | is_seeded
    ):
        return None
    return f"{content}|{','.join(sidecar_stamps(photo.path))}|{rest}" if is_known else stamp


def is_corrected(db: Database, photo: search.Photo, region: Region) -> bool:
    """Whether another program's tag was read, and the user has since said otherwise."""
    name = unicodedata.normalize("NFC", region.name).strip()
    with db.reading():
        return any(
            face.name != name
            and lies_on(region, [Region("", face.box)])
            and labels.has_tag(db, face.id or 0, name)
            and (face.confirmed or labels.is_rejected(db, face.id or 0, people.find(db, name)))
            for face in photo.faces
        )
