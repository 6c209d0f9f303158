"""The statements on faces, their crops and their vectors."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mien.faces import Array
from mien.features.crops import Crop
from mien.store.database import IN, Database, listed

SHOWN = "(state IS NULL OR state IN ('doubted', 'ignored'))"
"""A face that has a crop: neither erased, nor of a photo that is gone."""

LABELLED = "person IS NOT NULL AND (state IS NULL OR state = 'doubted')"
OPEN = "faces.person IS NULL AND state IS NULL AND photo IS NOT NULL"
"""A scanned face that nobody has named or ignored."""

APART, UNSEEN = -1, -2
"""In place of a group: a face that the user left out, and a box in which mien sees no face."""


@dataclass(frozen=True)
class Entry:
    """A face to be enrolled: where it came from, its photo's hash, and what was made of it."""

    source: str
    digest: str
    crop: Crop
    vector: Array
    quality: float


def add(
    db: Database,
    entry: Entry,
    model: str,
    *,
    person: int | None = None,
    stranger: int | None = None,
    doubted: bool = False,
) -> int:
    """Store a face of a person or of a stranger. A `doubted` one teaches nothing."""
    face = db.insert(
        "INSERT INTO faces (person, stranger, source, digest, state) VALUES (?, ?, ?, ?, ?)",
        person,
        stranger,
        entry.source.encode(errors="backslashreplace").decode(),
        entry.digest,
        "doubted" if doubted else None,
    )
    set_crop(db, face, entry.crop)
    set_vectors(db, model, [(face, entry.vector, entry.quality)])
    return face


def set_crop(db: Database, face: int, crop: Crop) -> None:
    """Store a face's crop."""
    landmarks = json.dumps(crop.landmarks.tolist())
    db.run("INSERT OR REPLACE INTO crops VALUES (?, ?, ?)", face, landmarks, crop.jpeg)


def crops(db: Database, faces: Iterable[int]) -> dict[int, Crop]:
    """The crops of those faces that have one."""
    try:
        return {
            face: Crop(jpeg, np.array(json.loads(landmarks), float).reshape(4, 2))
            for face, landmarks, jpeg in db.run(
                f"SELECT face, points, jpeg FROM crops WHERE face {IN}", listed(faces)
            )
        }
    except ValueError as error:
        raise db.damaged("a face's crop is unreadable") from error


def set_vectors(db: Database, model: str, rows: Iterable[tuple[int, Array, float]]) -> None:
    """Store (face, vector, quality), except for faces that have been erased meanwhile."""
    db.run_many(
        f"INSERT OR REPLACE INTO vectors SELECT id, ?, ?, ? FROM faces WHERE id = ? AND {SHOWN}",
        (
            (model, float(quality), vector.astype("<f4", copy=False).tobytes(), face)
            for face, vector, quality in rows
        ),
    )


def vectors(db: Database, model: str, faces: Sequence[int], length: int) -> tuple[Array, ...]:
    """Those of the faces that a model has described, their vectors and their quality."""
    rows = db.run(
        "SELECT face, vector, quality FROM json_each(?) CROSS JOIN vectors "
        "ON face = value AND model = ?",
        listed(faces),
        model,
    ).fetchall()
    try:
        content = b"".join([row[1] for row in rows])
        found = np.frombuffer(content, "<f4").reshape(len(rows), length)
        quality = np.array([row[2] for row in rows], np.float32)
    except (TypeError, ValueError) as error:
        raise db.damaged("a vector has the wrong length") from error
    with np.errstate(all="ignore"):
        if not np.allclose(np.einsum("ij,ij->i", found, found), 1, atol=1e-3):
            raise db.damaged("a vector is not of unit length")
    return np.array([row[0] for row in rows], int), found, quality


def keep_only_vectors_of(db: Database, model: str) -> None:
    """Delete what other models made of the faces."""
    db.run("DELETE FROM vectors WHERE model != ?", model)


def table(db: Database, columns: str, rest: str, *values: object) -> tuple[Array, ...]:
    """Some integer columns as arrays; far quicker than row by row."""
    joined = ", ".join(f"group_concat({column})" for column in columns.split(";"))
    (row,) = db.run(f"SELECT {joined} FROM {rest}", *values)
    return tuple(np.fromstring(text or "", int, sep=",") for text in row)


def views(db: Database) -> tuple[Array, ...]:
    """The faces that teach the gallery, and their people."""
    return table(
        db,
        "id; person",
        f"faces WHERE person IS NOT NULL AND state IS NULL AND cluster IS NOT {UNSEEN}",
    )


def strangers(db: Database) -> tuple[Array, ...]:
    """The faces of the user's strangers, and their numbers."""
    return table(db, "id; stranger", "faces WHERE stranger IS NOT NULL")


def delete_strangers(db: Database, numbers: Iterable[int] | None = None) -> None:
    """Delete some of the user's strangers, or all."""
    chosen = strangers(db)[1].tolist() if numbers is None else numbers
    db.run(f"DELETE FROM faces WHERE stranger IS NOT NULL AND stranger {IN}", listed(chosen))


def digests(db: Database, person: int | None) -> dict[str, int]:
    """A person's enrolled faces, by their photos' hashes."""
    return dict(db.run("SELECT digest, id FROM faces WHERE person = ? AND +photo IS NULL", person))


def sources(db: Database, person: int) -> dict[int, str]:
    """The photo that each of a person's faces came from."""
    rows = db.run(
        "SELECT faces.id, coalesce(path, source) FROM faces "
        "LEFT JOIN photos ON photo = photos.id "
        f"WHERE person = ? AND {LABELLED} ORDER BY faces.id",
        person,
    )
    return {face: os.fsdecode(source) for face, source in rows}


def enrolled(db: Database, person: int | None, faces: list[int] | None) -> dict[int, str]:
    """The name on each enrolled face, or only on those of a person, or among some."""
    return dict(
        db.run(
            "SELECT faces.id, name FROM faces JOIN people ON person = people.id "
            f"WHERE {LABELLED} AND +photo IS NULL AND person = coalesce(?, person) "
            f"AND (? OR faces.id {IN}) ORDER BY faces.id",
            person,
            faces is None,
            listed(faces or ()),
        )
    )


def of_person(db: Database, person: int) -> list[int]:
    """Every face with a person's label."""
    return db.column("SELECT id FROM faces WHERE person = ?", person)


def owners(db: Database, faces: Iterable[int]) -> dict[int, int | None]:
    """The person, or None, of each of those faces that a user can see."""
    return dict(
        db.run(
            f"SELECT id, person FROM faces WHERE id {IN} AND stranger IS NULL AND {SHOWN}",
            listed(faces),
        )
    )


def strip(db: Database, faces: Iterable[int]) -> None:
    """Delete all that shows what some faces look like."""
    chosen = listed(faces)
    for name in ("crops", "vectors", "guesses"):
        db.run(f"DELETE FROM {name} WHERE face {IN}", chosen)


def erase(db: Database, faces: Sequence[int]) -> None:
    """Delete faces. Of one in a scanned photo the box stays, so that no scan brings it back."""
    chosen = listed(faces)
    db.run(f"DELETE FROM faces WHERE id {IN} AND photo IS NULL", chosen)
    strip(db, faces)
    for name in ("rejections", "tags"):
        db.run(f"DELETE FROM {name} WHERE face {IN}", chosen)
    db.run(
        "UPDATE faces SET person = NULL, state = 'erased', cluster = NULL, "
        f"place = substr(place, 1, 32) WHERE id {IN}",
        chosen,
    )
