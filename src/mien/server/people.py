"""The routes on people, groups and labels.

Names are never part of a path, since a name may hold a slash or be two dots.
"""

import base64
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query

from mien.errors import NotFoundError
from mien.gallery.labelling import Change
from mien.server import schemas
from mien.server.replies import Jpeg, Json
from mien.server.schemas import Id, Limit, Offset
from mien.server.service import Served, Service
from mien.store.search import Group, Person, Question, Tile

router = APIRouter(prefix="/api", tags=["People and labels"])


def changed(service: Service, change: Change) -> Json:
    """The reply to a change that is on disk."""
    key = service.changes.keep(change)
    return Json({"change": key, "faces": list(change.faces), "group": change.group})


@router.get("/people", response_model=list[Person])
def people(service: Served) -> Json:
    """Everybody, with their numbers of confirmed and guessed faces, largest first."""
    return Json(service.gallery.overview() if service.gallery.exists else [])


@router.post("/people/rename", response_model=schemas.Change)
def rename(service: Served, body: schemas.Renaming) -> Json:
    """Give a person a name that nobody else has."""
    return changed(service, service.gallery.rename(body.name, body.to))


@router.post("/people/merge", response_model=schemas.Change)
def merge(service: Served, body: schemas.Renaming) -> Json:
    """Give all of one person's faces to another."""
    return changed(service, service.gallery.merge(body.name, body.to))


@router.delete("/people")
def forget(service: Served, name: str) -> Json:
    """Erase a person, guessed faces too. Neither this nor any earlier change can be undone."""
    service.forget(name)
    return Json({"name": name})


@router.get("/groups", response_model=list[Group])
def groups(service: Served, limit: Limit = None, offset: Offset = 0) -> Json:
    """The unnamed groups, largest first, each with its likeliest name."""
    return Json(service.gallery.groups(limit, offset) if service.gallery.exists else [])


@router.get("/questions", response_model=list[Question])
def questions(service: Served, limit: Limit = 20, offset: Offset = 0) -> Json:
    """Faces and groups that may be somebody known, the most useful to answer first."""
    return Json(service.gallery.questions(limit, offset) if service.gallery.exists else [])


@router.get("/faces", response_model=list[Tile])
def faces(
    service: Served,
    person: str | None = None,
    guessed: bool = False,
    group: Id | None = None,
    ignored: bool = False,
    limit: Limit = None,
    offset: Offset = 0,
) -> Json:
    """A person's confirmed or guessed faces, a group's, or the ignored; most doubtful first."""
    tiles = service.gallery.tiles(
        person=person, guessed=guessed, group=group, ignored=ignored, limit=limit, offset=offset
    )
    return Json(tiles)


@router.get("/faces/{face}/thumbnail", response_class=Jpeg)
def thumbnail(service: Served, face: Id) -> Jpeg:
    """A small picture with the face in its middle half."""
    return Jpeg(service.gallery.thumbnail(face))


@router.get("/thumbnails", response_model=dict[int, str])
def thumbnails(service: Served, face: Annotated[list[Id], Query(max_length=200)]) -> Json:
    """The thumbnails, in base64 and by id, of those of some faces that are there."""
    found = {}
    for each in face:
        with suppress(NotFoundError):
            found[each] = base64.b64encode(service.gallery.thumbnail(each)).decode()
    return Json(found)


@router.delete("/faces/{face}")
def remove(service: Served, face: Id) -> Json:
    """Erase one face. Neither this nor any earlier change can be undone."""
    service.remove([face])
    return Json({"face_id": face})


@router.post("/label", response_model=schemas.Change)
def label(service: Served, body: schemas.Label) -> Json:
    """Say who some faces are, or with `reject` who they are not."""
    change = service.gallery.label(
        body.name, group=body.groups, face=body.faces, reject=body.reject
    )
    return changed(service, change)


@router.post("/ignore", response_model=schemas.Change)
def ignore(service: Served, body: schemas.Selection) -> Json:
    """Say that some faces are no faces, or nobody of interest."""
    return changed(service, service.gallery.ignore(group=body.groups, face=body.faces))


@router.post("/unlabel", response_model=schemas.Change)
def unlabel(service: Served, body: schemas.Faces) -> Json:
    """Take back what was said about some faces."""
    return changed(service, service.gallery.unlabel(body.faces))


@router.post("/leave-out", response_model=schemas.Change)
def leave_out(service: Served, body: schemas.Faces) -> Json:
    """Take strays out of their group."""
    return changed(service, service.gallery.leave_out(body.faces))


@router.post("/split", response_model=schemas.Change)
def split(service: Served, body: schemas.Faces) -> Json:
    """Make some faces a group of their own."""
    return changed(service, service.gallery.split(body.faces))


@router.post("/changes/{change}/undo")
def undo(service: Served, change: str) -> Json:
    """Reverse one of the latest changes."""
    service.changes.undo(change, service.gallery)
    return Json({"change": change})
