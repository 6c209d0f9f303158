"""CompreFace's routes on subjects and their examples: people and their enrolled faces.

Labels in scanned photos are no examples. Double Take deletes a subject's examples whenever it
trains again, which must not cost anybody the work of naming their library.
"""

from itertools import islice
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from mien.pipeline import Pipeline
from mien.server.compreface import dialect
from mien.server.replies import Jpeg, Json, Refusal
from mien.server.service import Served, Service
from mien.server.uploads import described, pictures
from mien.store.people import normal_name, stored_form

router = APIRouter(prefix="/api/v1", tags=["CompreFace"])


class Subject(BaseModel):
    """A name."""

    subject: str


class NewExample(dialect.Options):
    """Whose example it is."""

    subject: str


def names(service: Service) -> list[str]:
    """Everybody."""
    return service.gallery.names() if service.gallery.exists else []


def known(service: Service, subject: str) -> str:
    """The name of somebody who must be there."""
    if (name := stored_form(subject)) not in names(service):
        raise Refusal(404, "Subject not found", 42)
    return name


def examples_of(service: Service, subject: str) -> dict[int, str]:
    """A subject's enrolled faces, or with no subject everybody's."""
    return service.gallery.examples(subject or None) if service.gallery.exists else {}


@router.get("/recognition/subjects")
@router.get("/recognition/subjects/", include_in_schema=False)
def list_subjects(service: Served) -> Json:
    """Everybody's name."""
    return Json({"subjects": names(service)})


@router.post("/recognition/subjects", status_code=201)
@router.post("/recognition/subjects/", include_in_schema=False)
def add_subject(service: Served, body: Subject) -> Json:
    """Add a name that has no examples yet."""
    if (name := normal_name(body.subject)) in names(service):
        raise Refusal(400, "Subject already exists", 43)
    service.gallery.add_person(name)
    return Json({"subject": name}, 201)


@router.put("/recognition/subjects/{subject:path}")
def rename_subject(service: Served, subject: str, body: Subject) -> Json:
    """Rename a subject, or merge them into the one who has that name."""
    old, new = known(service, subject), normal_name(body.subject)
    if old != new:
        (service.gallery.merge if new in names(service) else service.gallery.rename)(old, new)
    return Json({"updated": old != new})


@router.delete("/recognition/subjects")
def delete_subjects(service: Served) -> Json:
    """Forget everybody."""
    everybody = names(service)
    for name in everybody:
        service.forget(name)
    return Json({"deleted": len(everybody)})


@router.delete("/recognition/subjects/{subject:path}")
def delete_subject(service: Served, subject: str) -> Json:
    """Forget a person."""
    service.forget(name := known(service, subject))
    return Json({"subject": name})


@router.post("/recognition/faces", status_code=201, openapi_extra=described("file"))
@router.post("/recognition/faces/", include_in_schema=False)
async def add_example(
    request: Request, service: Served, asked: Annotated[NewExample, Query()]
) -> Json:
    """Enrol a photo. One that is there already keeps its id."""
    name, locator = normal_name(asked.subject), asked.locator(service)
    (picture,) = await pictures(request, "file")

    def work() -> int:
        (report,) = service.gallery.enroll(name, picture, **locator.search)
        if report.face_id is not None:
            return report.face_id
        if report.status == "already there":
            faces, vectors, _ = service.gallery.vectors(list(service.gallery.examples(name)))
            if len(faces) and len(found := service.describe(picture, locator).vectors):
                return int(faces[(vectors @ found.T).max(1).argmax()])
        if (count := len(Pipeline(locator)(picture).faces)) == 1:
            raise Refusal(400, str(report.reason), 28)
        raise dialect.several_faces() if count else dialect.no_face()

    return Json(dialect.example(await service.workers.run(work), name), 201)


@router.get("/recognition/faces")
@router.get("/recognition/faces/", include_in_schema=False)
def list_examples(
    service: Served,
    subject: str = "",
    page: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    size: Annotated[int, Query(ge=1, lt=2**31)] = 20,
) -> Json:
    """A page of one subject's examples, or of all."""
    found = examples_of(service, subject)
    shown = islice(found.items(), page * size, (page + 1) * size)
    return Json(
        {
            "faces": [dialect.example(*pair) for pair in shown],
            "page_number": page,
            "page_size": size,
            "total_pages": -(-len(found) // size),
            "total_elements": len(found),
        }
    )


@router.delete("/recognition/faces")
def delete_examples(service: Served, subject: str | None = None) -> Json:
    """Erase one subject's examples, or with no `subject` at all, everybody's."""
    if subject is not None and not subject.strip():
        raise Refusal(400, "Subject name is empty", 26)
    service.remove(faces := list(examples_of(service, subject or "")))
    return Json({"deleted": len(faces)})


@router.post("/recognition/faces/delete")
def delete_some_examples(service: Served, image_ids: list[UUID]) -> Json:
    """Erase those of some examples that are there."""
    service.remove(list(found := dialect.examples(service, image_ids)))
    return Json([dialect.example(*pair) for pair in found.items()])


@router.delete("/recognition/faces/{image_id}")
def delete_example(service: Served, image_id: UUID) -> Json:
    """Erase an example."""
    face, name = dialect.one_example(service, image_id)
    service.remove([face])
    return Json(dialect.example(face, name))


@router.get("/recognition/faces/{image_id}/img", response_class=Jpeg)
@router.get("/static/{key}/images/{image_id}", include_in_schema=False)
def download_example(service: Served, image_id: UUID) -> Jpeg:
    """The crop that is kept of an example, or no bytes if there is none."""
    found = dialect.examples(service, [image_id])
    return Jpeg(service.gallery.thumbnail(found.popitem()[0]) if found else b"")
