"""The statements on scanned photos and the places of their faces."""

import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mien.faces import Face
from mien.pipeline import Analysis
from mien.store import faces
from mien.store.database import IN, Database, listed

PLACE = struct.Struct("<13d")
"""A face's box, landmarks and confidence. An erased face has only the box."""


@dataclass(frozen=True)
class File:
    """A file as it was read. It is read again when its `stamp` differs."""

    path: str
    stamp: str
    bytes: int = 0
    device: str = ""
    digest: str = ""

    def row(self) -> tuple[Any, ...]:
        """The values of `FILE_COLUMNS`."""
        return os.fsencode(self.path), self.stamp, self.bytes, self.device, self.digest


FILE_COLUMNS = "path, stamp, bytes, device, digest"


def packed(face: Face) -> tuple[int | None, float | None, bytes]:
    """A face's page, time and place."""
    numbers = (number for landmark in face.landmark_xy for number in landmark)
    return face.page, face.time, PLACE.pack(*face.box, *numbers, face.confidence)


def unpacked(page: int | None, time: float | None, place: bytes, **labels: Any) -> Face:
    """The face of a page, time and place."""
    x1, y1, x2, y2, a, b, c, d, e, f, g, h, sure = PLACE.unpack(place.ljust(PLACE.size, b"\0"))
    eyes = (a, b), (c, d)
    return Face((x1, y1, x2, y2), eyes, (e, f), (g, h), sure, page=page, time=time, **labels)


def add(db: Database, file: File, size: tuple[int, int]) -> int:
    """Store a photo without its faces."""
    return db.insert(
        f"INSERT INTO photos ({FILE_COLUMNS}, width, height) VALUES (?, ?, ?, ?, ?, ?, ?)",
        *file.row(),
        *size,
    )


def add_face(db: Database, photo: int, face: Face) -> int:
    """Store where a face is."""
    statement = "INSERT INTO faces (photo, page, time, place) VALUES (?, ?, ?, ?)"
    return db.insert(statement, photo, *packed(face))


def set_looks(db: Database, ids: dict[int, int], analysis: Analysis, model: str | None) -> None:
    """Store the crops and vectors of faces, given as {index in the analysis: id}."""
    if analysis.crops:
        for index, face in ids.items():
            faces.set_crop(db, face, analysis.crops[index])
    if model is not None:
        rows = ((face, analysis.vectors[n], analysis.quality[n]) for n, face in ids.items())
        faces.set_vectors(db, model, rows)


def find(db: Database, path: str) -> tuple[int, str, tuple[int, int]] | None:
    """The id, stamp and size of the photo at a path."""
    statement = "SELECT id, stamp, width, height FROM photos WHERE path = ?"
    rows = db.run(statement, os.fsencode(path)).fetchall()
    return (rows[0][0], rows[0][1], rows[0][2:]) if rows else None


def face_ids(db: Database, photo: int) -> list[int]:
    """The ids of a photo's faces."""
    return db.column("SELECT id FROM faces WHERE photo = ? ORDER BY id", photo)


def places(db: Database, photo: int) -> list[Face]:
    """All the faces of a photo, each with its `id`."""
    rows = db.run("SELECT id, page, time, place FROM faces WHERE photo = ? ORDER BY id", photo)
    return [unpacked(*row, id=face) for face, *row in rows]


def delete(db: Database, photos: Iterable[int]) -> None:
    """Delete photos with their faces."""
    db.run(f"DELETE FROM photos WHERE id {IN}", listed(photos))
