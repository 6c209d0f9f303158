"""The statements that find and list photos, faces, people and groups, and what they give."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mien.faces import Face
from mien.store.database import IN, Database, listed
from mien.store.faces import LABELLED, OPEN
from mien.store.photos import unpacked

SAMPLE = 4
"""How many faces stand for a group."""

WORTH_ASKING = 0.1
"""The least probability at which a name is suggested."""


@dataclass(frozen=True)
class Photo:
    """A scanned photo or video, with its faces but for those that are ignored."""

    id: int
    path: str
    size: tuple[int, int]
    faces: list[Face]

    @property
    def is_video(self) -> bool:
        """Whether this is a video, whose faces each have a `time`."""
        from mien.media.video import is_video

        return is_video(self.path)


@dataclass(frozen=True)
class Person:
    """How many faces are confirmed as a person's and guessed to be, and the id of a good one."""

    name: str
    confirmed: int
    guessed: int
    face: int


@dataclass(frozen=True)
class Group:
    """An unnamed group: its number, its size, the ids of a few good faces, and its likeliest name.

    `probability` is the mean, over its faces, of that name's. `path` is the first face's photo.
    """

    group: int
    size: int
    faces: list[int]
    candidate: str | None
    probability: float | None
    path: str


@dataclass(frozen=True)
class Tile:
    """A face to look at. An enrolled one has no `photo`, and only a guess has a `probability`."""

    id: int
    photo: int | None
    probability: float | None
    doubted: bool


@dataclass(frozen=True)
class Question:
    """Is this group, or this one face in `photo`, the person who has the face `reference`?"""

    name: str
    probability: float
    faces: list[int]
    size: int
    group: int | None
    photo: int | None
    reference: int


@dataclass(frozen=True)
class Totals:
    """How much a gallery holds."""

    photos: int
    faces: int
    people: int
    groups: int
    ignored: int


PAGE = "LIMIT coalesce(?, -1) OFFSET ?"

SHOWING = (
    f"SELECT photo FROM faces WHERE person = ? AND {LABELLED} AND photo IS NOT NULL UNION "
    "SELECT photo FROM guesses JOIN faces ON face = id WHERE guesses.person = ? AND named"
)

GROUP_SIZES = (
    f"SELECT cluster, count(*) AS size FROM faces WHERE {OPEN} AND cluster > 0 "
    "GROUP BY cluster HAVING size > 1"
)


def matching(
    db: Database,
    people: Sequence[int],
    without: Sequence[int],
    among: Iterable[Iterable[int]],
    limit: int | None = None,
    offset: int = 0,
) -> dict[int, str]:
    """The paths, by id, of the photos with all `people`, none `without`, and a face of each set."""
    conditions, values = ["+path IS NOT NULL"], list[object]()
    for test, chosen in (("IN", people), ("NOT IN", without)):
        conditions += [f"id {test} ({SHOWING})"] * len(chosen)
        values += [person for person in chosen for _ in range(2)]
    for faces in among:
        conditions.append(f"id IN (SELECT photo FROM faces WHERE id {IN})")
        values.append(listed(faces))
    statement = f"SELECT id, path FROM photos WHERE {' AND '.join(conditions)} ORDER BY path {PAGE}"
    return {photo: os.fsdecode(path) for photo, path in db.run(statement, *values, limit, offset)}


def photos(db: Database, ids: Sequence[int]) -> list[Photo]:
    """Those of some photos that are there, in the same order."""
    found = {
        photo: Photo(photo, os.fsdecode(path), (width, height), [])
        for photo, path, width, height in db.run(
            f"SELECT id, path, width, height FROM photos WHERE id {IN} AND +path IS NOT NULL",
            listed(ids),
        )
    }
    for photo, face, group, label, guess, named, probability, *place in db.run(
        "SELECT photo, faces.id, cluster, confirmed.name, guessed.name, named, probability, "
        "page, time, place FROM faces INDEXED BY faces_by_photo "
        "LEFT JOIN people confirmed ON faces.person = confirmed.id "
        "LEFT JOIN guesses ON face = faces.id "
        "LEFT JOIN people guessed ON guesses.person = guessed.id "
        f"WHERE photo {IN} AND state IS NULL ORDER BY faces.id",
        listed(found),
    ):
        found[photo].faces.append(
            unpacked(
                *place,
                id=face,
                name=label or (guess if named else None),
                candidate=label or guess,
                probability=1.0 if label else probability,
                group=group if not label and (group or 0) > 0 else None,
                confirmed=bool(label),
            )
        )
    return [found[photo] for photo in ids if photo in found]


def scanned_faces(db: Database) -> list[int]:
    """Every scanned face that is not ignored."""
    return db.column("SELECT id FROM faces WHERE state IS NULL AND +photo IS NOT NULL")


def best_faces(db: Database, condition: str, value: int, count: int) -> list[int]:
    """The clearest among the first faces that meet a condition."""
    return db.column(
        f"SELECT id FROM (SELECT id FROM faces WHERE {condition} LIMIT ?) "
        "ORDER BY (SELECT max(quality) FROM vectors WHERE face = id) DESC, id LIMIT ?",
        value,
        4 * count,
        count,
    )


def portrait(db: Database, person: int) -> int:
    """A good face of a person who has any."""
    return best_faces(db, f"person = ? AND {LABELLED}", person, 1)[0]


def sample(db: Database, group: int) -> list[int]:
    """A few good faces of a group."""
    return best_faces(db, f"{OPEN} AND cluster = ?", group, SAMPLE)


def people(db: Database) -> list[Person]:
    """Everybody who has a face, those with the most first."""
    rows = db.run(
        "SELECT people.id, name, "
        f"(SELECT count(*) FROM faces WHERE person = people.id AND {LABELLED}) AS confirmed, "
        "(SELECT count(*) FROM guesses WHERE person = people.id AND named = 1) AS guessed "
        "FROM people WHERE confirmed ORDER BY confirmed + guessed DESC, name"
    ).fetchall()
    return [Person(name, sure, unsure, portrait(db, person)) for person, name, sure, unsure in rows]


def groups(db: Database, limit: int | None, offset: int) -> list[Group]:
    """The groups, largest first."""
    found = []
    statement = f"{GROUP_SIZES} ORDER BY size DESC, cluster {PAGE}"
    for group, size in db.run(statement, limit, offset).fetchall():
        likeliest = db.run(
            "SELECT name, sum(probability) / ? AS mean FROM faces CROSS JOIN guesses "
            "ON face = faces.id JOIN people ON guesses.person = people.id "
            f"WHERE {OPEN} AND cluster = ? GROUP BY name HAVING mean >= ? ORDER BY mean DESC",
            size,
            group,
            WORTH_ASKING,
        ).fetchall()
        name, probability = likeliest[0] if likeliest else (None, None)
        faces = sample(db, group)
        path = db.value(
            "SELECT path FROM faces JOIN photos ON photo = photos.id WHERE faces.id = ?", faces[0]
        )
        found.append(Group(group, size, faces, name, probability, os.fsdecode(path)))
    return found


def questions(db: Database, limit: int | None, offset: int) -> list[Question]:
    """Suggested names, those first that are likely to settle the most faces."""
    rows = db.run(
        f"WITH sizes AS MATERIALIZED ({GROUP_SIZES}), asked AS ("
        "SELECT sizes.cluster, coalesce(size, 1) AS count, guesses.person, face, photo, "
        "sum(probability) / coalesce(size, 1) AS mean, coalesce(sizes.cluster, -face) AS subject "
        "FROM guesses CROSS JOIN faces ON face = id LEFT JOIN sizes USING (cluster) "
        "GROUP BY subject, guesses.person HAVING mean >= ?) "
        "SELECT name, max(mean), count, cluster, person, face, photo "
        "FROM asked JOIN people ON person = people.id GROUP BY subject "
        f"ORDER BY count * mean * (1.5 - mean) DESC, subject {PAGE}",
        WORTH_ASKING,
        limit,
        offset,
    ).fetchall()
    return [
        Question(
            name,
            mean,
            sample(db, group) if group else [face],
            size,
            group,
            None if group else photo,
            portrait(db, person),
        )
        for name, mean, size, group, person, face, photo in rows
    ]


def tiles(db: Database, faces: Sequence[int]) -> list[Tile]:
    """Some faces, in the same order."""
    rows = db.run(
        "SELECT faces.id, photo, probability, state IS 'doubted' FROM json_each(?) "
        "CROSS JOIN faces ON faces.id = value LEFT JOIN guesses ON face = faces.id",
        listed(faces),
    )
    return [Tile(face, photo, chance, bool(doubted)) for face, photo, chance, doubted in rows]


def guessed(db: Database, person: int) -> list[int]:
    """The faces that are guessed to be a person, the least probable first."""
    statement = "SELECT face FROM guesses WHERE person = ? AND named = 1 ORDER BY probability"
    return db.column(statement, person)


def confirmed(db: Database, person: int, state: str | None) -> list[int]:
    """A person's faces that are in one state."""
    return db.column("SELECT id FROM faces WHERE person = ? AND state IS ?", person, state)


def totals(db: Database) -> Totals:
    """Count everything."""
    return Totals(
        db.value("SELECT count(path) FROM photos"),
        db.value("SELECT count(photo) FROM faces WHERE state IS NULL"),
        db.value(f"SELECT count(DISTINCT person) FROM faces WHERE {LABELLED}"),
        db.value(f"SELECT count(*) FROM ({GROUP_SIZES})"),
        db.value("SELECT count(*) FROM faces WHERE person IS NULL AND state = 'ignored'"),
    )
