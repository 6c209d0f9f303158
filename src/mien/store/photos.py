"""The statements on scanned photos and the places of their faces."""

import json
import os
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mien.faces import Array, Face
from mien.pipeline import Analysis
from mien.store import faces
from mien.store.database import IN, Database, listed

PLACE = struct.Struct("<13d")
"""A face's box, landmarks and confidence. An erased face has only the box."""

SPOKEN_OF = (
    "(person IS NOT NULL OR state IS NOT NULL OR coalesce(cluster, 0) < 0 "
    "OR id IN (SELECT face FROM rejections) OR id IN (SELECT face FROM tags))"
)
"""A face of which the user has said something, here or in a tag."""

FACE_TABLES = {
    "crops": "points, jpeg",
    "vectors": "model, quality, vector",
    "rejections": "person",
    "tags": "digest",
}


@dataclass(frozen=True)
class File:
    """A file as it was read. It is read again when its `stamp` differs."""

    path: str
    stamp: str
    length: int = 0
    device: str = ""
    digest: str = ""
    fingerprint: bytes = b""

    def row(self) -> tuple[Any, ...]:
        """The values of `FILE_COLUMNS`."""
        return (
            os.fsencode(self.path),
            self.stamp,
            self.length,
            self.device,
            self.digest,
            self.fingerprint,
        )


FILE_COLUMNS = "path, stamp, bytes, device, digest, fingerprint"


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
        f"INSERT INTO photos ({FILE_COLUMNS}, width, height) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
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


def stamps(db: Database) -> dict[str, tuple[int, str]]:
    """The id and stamp of the photo at each path."""
    rows = db.run("SELECT path, id, stamp FROM photos WHERE +path IS NOT NULL")
    return {os.fsdecode(path): (photo, stamp) for path, photo, stamp in rows}


def files(db: Database, photos: Iterable[int]) -> dict[int, tuple[File, tuple[int, int]]]:
    """Some photos' files and sizes. One that is gone has an empty path."""
    rows = db.run(
        f"SELECT id, width, height, {FILE_COLUMNS} FROM photos WHERE id {IN}", listed(photos)
    )
    return {
        photo: (File(os.fsdecode(path or b""), *rest), (width, height))
        for photo, width, height, path, *rest in rows
    }


def update(db: Database, photo: int, file: File, size: tuple[int, int]) -> None:
    """Note a photo's new place or content."""
    db.run(
        f"UPDATE photos SET ({FILE_COLUMNS}, width, height) = (?, ?, ?, ?, ?, ?, ?, ?) "
        "WHERE id = ?",
        *file.row(),
        *size,
        photo,
    )


def restamp(db: Database, photo: int, old: str, new: str) -> None:
    """Change a photo's stamp, unless somebody else has."""
    db.run("UPDATE photos SET stamp = ? WHERE id = ? AND stamp = ?", new, photo, old)


def with_digest(db: Database, digest: str) -> list[int]:
    """The photos that have this content, and any labels."""
    found = db.column("SELECT id FROM photos WHERE digest = ?", digest)
    return found and labelled(db, found)


def gone(db: Database) -> list[int]:
    """The photos whose files are gone, and whose labels wait for them."""
    return db.column("SELECT id FROM photos WHERE path IS NULL")


def labelled(db: Database, photos: Iterable[int]) -> list[int]:
    """Those of some photos of which the user has said anything."""
    statement = f"SELECT DISTINCT photo FROM faces WHERE photo {IN} AND {SPOKEN_OF}"
    return db.column(statement, listed(photos))


class Earlier(NamedTuple):
    """A stored face, its state, and whether the user has said anything of it."""

    face: Face
    state: str | None
    is_labelled: bool


def earlier_faces(db: Database, photo: int) -> dict[int, Earlier]:
    """A photo's faces by id, in order, whatever their state."""
    rows = db.run(
        f"SELECT id, state, {SPOKEN_OF}, page, time, place FROM faces WHERE photo = ? ORDER BY id",
        photo,
    )
    return {
        face: Earlier(unpacked(*place), state, bool(said)) for face, state, said, *place in rows
    }


def copy_labels(db: Database, photo: int, copy: int) -> None:
    """Give a new photo the labelled faces of another."""
    columns = "person, state, cluster, page, time, place"
    for face in db.column(f"SELECT id FROM faces WHERE photo = ? AND {SPOKEN_OF}", photo):
        new = db.insert(
            f"INSERT INTO faces (photo, {columns}) SELECT ?, {columns} FROM faces WHERE id = ?",
            copy,
            face,
        )
        for name, rest in FACE_TABLES.items():
            db.run(f"INSERT INTO {name} SELECT ?, {rest} FROM {name} WHERE face = ?", new, face)


def move_face(db: Database, face: int, place: Face) -> None:
    """Note where a face is now. One that had gone is back; an erased one keeps only its box."""
    db.run(
        "UPDATE faces SET page = ?1, time = ?2, "
        "place = iif(state = 'erased', substr(?3, 1, 32), ?3), "
        "state = CASE state WHEN 'gone' THEN NULL WHEN 'ignored, gone' THEN 'ignored' "
        "ELSE state END WHERE id = ?4",
        *packed(place),
        face,
    )


def delete_faces(db: Database, ids: Iterable[int]) -> None:
    """Delete faces, leaving no trace."""
    db.run(f"DELETE FROM faces WHERE id {IN}", listed(ids))


def retire(db: Database, photos: list[int]) -> None:
    """Drop photos whose files are gone. Labels stay, with no crop or vector, for their return."""
    kept = listed(labelled(db, photos))
    db.run(f"DELETE FROM photos WHERE id {IN} AND NOT id {IN}", listed(photos), kept)
    db.run(f"DELETE FROM faces WHERE photo {IN} AND NOT {SPOKEN_OF}", kept)
    faces.strip(db, db.column(f"SELECT id FROM faces WHERE photo {IN}", kept))
    db.run(
        "UPDATE faces SET state = iif(state = 'ignored', 'ignored, gone', 'gone') "
        f"WHERE photo {IN} AND {faces.SHOWN}",
        kept,
    )
    db.run(f"UPDATE photos SET path = NULL WHERE id {IN}", kept)


def folders(db: Database) -> dict[str, dict[str, Any]]:
    """The paths that have been scanned, with the keywords of each one's search."""
    rows = db.run("SELECT path, search FROM folders ORDER BY path")
    return {os.fsdecode(path): json.loads(search) for path, search in rows}


def set_folders(db: Database, changed: Mapping[str, Mapping[str, object] | None]) -> None:
    """Remember paths with their searches, or with None let go of them."""
    for path, search in changed.items():
        db.run("DELETE FROM folders WHERE path = ?", os.fsencode(path))
        if search is not None:
            text = json.dumps(search, default=os.path.abspath)
            db.run("INSERT INTO folders VALUES (?, ?)", os.fsencode(path), text)


def any_under(db: Database, root: str) -> bool:
    """Whether a path is that of a photo, or of a folder with any."""
    inside = os.fsencode(os.path.join(root, ""))
    statement = "SELECT 1 FROM photos WHERE path = ? OR path BETWEEN ? AND ? LIMIT 1"
    return bool(db.value(statement, os.fsencode(root), inside, inside + b"\xff\xff"))


def devices(db: Database, photos: Iterable[int]) -> set[str]:
    """The drives that some photos were on when they were read."""
    return set(db.column(f"SELECT DISTINCT device FROM photos WHERE id {IN}", listed(photos)))


def shown_faces(db: Database, photos: Iterable[int]) -> Array:
    """The faces of some photos that have crops."""
    return faces.table(db, "id", f"faces WHERE photo {IN} AND {faces.SHOWN}", listed(photos))[0]


def move(db: Database, moved: Mapping[int, tuple[File, tuple[int, int]]]) -> None:
    """Give photos their new paths, which may be each other's. A photo in the way is gone."""
    db.run(f"UPDATE photos SET path = NULL WHERE id {IN}", listed(moved))
    retire(db, [found[0] for file, _ in moved.values() if (found := find(db, file.path))])
    for photo, (file, size) in moved.items():
        update(db, photo, file, size)
