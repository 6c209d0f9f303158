"""The statements on what the user says of faces, on groups, and on taking a change back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mien.errors import GalleryError
from mien.faces import Array
from mien.store import faces as stored
from mien.store import people
from mien.store.database import IN, Database, listed
from mien.store.faces import OPEN, SHOWN, UNSEEN


def members(db: Database, group: int) -> list[int]:
    """The faces that are left in a group."""
    return (
        db.column(f"SELECT id FROM faces WHERE {OPEN} AND cluster = ?", group) if group > 0 else []
    )


def rejecting(db: Database, person: int) -> set[int]:
    """The faces that are known not to be a person."""
    return set(db.column("SELECT face FROM rejections WHERE person = ?", person))


def name(db: Database, faces: Iterable[int], person: int) -> None:
    """Confirm whose some faces are."""
    chosen = listed(faces)
    db.run(f"DELETE FROM rejections WHERE face {IN} AND person = ?", chosen, person)
    db.run(f"UPDATE faces SET person = ?, state = NULL WHERE id {IN}", person, chosen)


def reject(db: Database, faces: Sequence[int], person: int) -> None:
    """Note that some faces are not a person's. An enrolled face is then of no use."""
    theirs = f"id {IN} AND person = ?"
    enrolled = db.column(
        f"SELECT id FROM faces WHERE {theirs} AND photo IS NULL", listed(faces), person
    )
    ignore(db, enrolled)
    db.run(
        f"UPDATE faces SET person = NULL WHERE {theirs} AND photo IS NOT NULL",
        listed(faces),
        person,
    )
    db.run(f"UPDATE faces SET cluster = NULL WHERE id {IN} AND cluster = 0", listed(faces))
    db.run(
        "INSERT OR IGNORE INTO rejections SELECT value, ? FROM json_each(?)", person, listed(faces)
    )


def ignore(db: Database, faces: Iterable[int]) -> None:
    """Keep faces out of every name and group. An enrolled one stays within reach of `forget`."""
    db.run(
        "UPDATE faces SET state = 'ignored', person = iif(photo IS NULL, person, NULL) "
        f"WHERE id {IN}",
        listed(faces),
    )


def clear(db: Database, faces: Iterable[int]) -> None:
    """Take the name or the `ignore` off scanned faces. An enrolled face becomes doubted."""
    db.run(
        "UPDATE faces SET person = iif(photo IS NULL, person, NULL), "
        f"state = iif(photo IS NULL, 'doubted', NULL) WHERE id {IN}",
        listed(faces),
    )


def new_groups(db: Database, count: int) -> int:
    """The first of some group numbers that have never been used."""
    db.set("groups", (used := db.setting("groups") or 0) + count)
    return int(used + 1)


def set_group(db: Database, faces: Iterable[int], group: int) -> None:
    """Put scanned faces in a group, or give them one of the marks that stand in place of one."""
    db.run(
        f"UPDATE faces SET cluster = ? WHERE id {IN} AND photo IS NOT NULL "
        f"AND cluster IS NOT {UNSEEN}",
        group,
        listed(faces),
    )


def any_ungrouped(db: Database) -> bool:
    """Whether some face has yet to be considered for a group."""
    return db.value(f"SELECT id FROM faces WHERE {OPEN} AND cluster IS NULL LIMIT 1") is not None


SHOT = "iif(time IS NULL, photo * 65536 + coalesce(page, 0), -faces.id)"
"""A number that the faces of one picture share. A video's are each from a frame of their own."""


def groupable(db: Database) -> tuple[Array, ...]:
    """The faces in a group or without a name; their pictures, groups, and if they are new."""
    return stored.table(
        db,
        f"id; {SHOT}; coalesce(cluster, 0); cluster IS NULL",
        f"faces LEFT JOIN guesses ON face = id WHERE {OPEN} "
        "AND (cluster > 0 OR (coalesce(cluster, 0) = 0 AND named IS NOT 1))",
    )


def save_groups(db: Database, found: Iterable[tuple[int, int]], last_face: int) -> None:
    """Store (group, face) for faces that are still in none, and that the rest have been seen."""
    db.run_many("UPDATE faces SET cluster = ? WHERE id = ? AND coalesce(cluster, 0) = 0", found)
    db.run(f"UPDATE faces SET cluster = 0 WHERE {OPEN} AND cluster IS NULL AND id <= ?", last_face)


def last_face(db: Database) -> int:
    """The highest id of a face."""
    return int(db.value("SELECT max(id) FROM faces") or 0)


def groups_mostly_of(db: Database, faces: Iterable[int]) -> list[int]:
    """The groups in which, labelled or not, more than half are among these faces."""
    return db.column(
        f"SELECT cluster FROM faces WHERE cluster > 0 GROUP BY cluster "
        f"HAVING 2 * sum(id {IN}) > count(*)",
        listed(faces),
    )


def ignored(db: Database) -> tuple[Array, ...]:
    """The scanned faces that are ignored."""
    return stored.table(db, "id", "faces WHERE person IS NULL AND state = 'ignored'")


def has_tag(db: Database, face: int, tag: str) -> bool:
    """Whether a name has stood on a face in a file, as read or as exported."""
    statement = "SELECT 1 FROM tags WHERE face = ? AND digest = ?"
    return bool(db.value(statement, face, people.name_digest(db, tag)))


def note_tag(db: Database, face: int, tag: str) -> None:
    """Remember that a name stands on a face in a file."""
    db.run(
        f"INSERT OR IGNORE INTO tags SELECT id, ? FROM faces WHERE id = ? AND {SHOWN}",
        people.name_digest(db, tag),
        face,
    )


def label_of(db: Database, face: int) -> tuple[str | None, str | None]:
    """A face's confirmed name, and its state."""
    (row,) = db.run(
        "SELECT name, state FROM faces LEFT JOIN people ON person = people.id WHERE faces.id = ?",
        face,
    )
    return row[0], row[1]


def is_rejected(db: Database, face: int, person: int | None) -> bool:
    """Whether a face is known not to be a person."""
    return bool(db.value("SELECT 1 FROM rejections WHERE face = ? AND person = ?", face, person))


@dataclass
class Before:
    """The rows that a change touches, as they were."""

    era: tuple[str, int]
    faces: list[tuple[Any, ...]]
    rejections: list[tuple[int, int]]
    people: list[tuple[int, str]]
    former_names: list[tuple[bytes, int]]
    new_faces: list[int] = field(default_factory=list)
    new_person: int | None = None


def era(db: Database) -> tuple[str, int]:
    """Which gallery this is, and how many times something has been erased from it."""
    return db.setting("identity"), db.setting("erasures") or 0


def before(db: Database, faces: Iterable[int], persons: Iterable[int] = ()) -> Before:
    """Copy the rows of some faces, and of the people whose names are about to change."""
    chosen, named = listed(faces), listed(persons)
    return Before(
        era(db),
        db.run(f"SELECT person, state, cluster, id FROM faces WHERE id {IN}", chosen).fetchall(),
        db.run(f"SELECT face, person FROM rejections WHERE face {IN}", chosen).fetchall(),
        db.run(f"SELECT id, name FROM people WHERE id {IN}", named).fetchall(),
        db.run(f"SELECT digest, person FROM former_names WHERE person {IN}", named).fetchall(),
    )


def restore(db: Database, rows: Before) -> None:
    """Put rows back as they were, unless what has happened since forbids it."""
    if rows.era != era(db):
        raise GalleryError("this cannot be undone, since faces have been erased meanwhile")
    for person, called in rows.people:
        if people.find(db, called) not in (None, person):
            raise GalleryError(f"this cannot be undone, since {called!r} is taken now")
        db.run(
            "INSERT INTO people VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET name = ?2",
            person,
            called,
        )
        db.run("DELETE FROM former_names WHERE digest = ?", people.name_digest(db, called))
    needed = {row[0] for row in rows.faces} | {person for _, person in rows.rejections}
    if not needed <= {None, *people.names(db)}:
        raise GalleryError("this cannot be undone, since people have been merged meanwhile")
    db.run_many("INSERT OR REPLACE INTO former_names VALUES (?, ?)", rows.former_names)
    db.run_many(
        "UPDATE faces SET person = ?1, cluster = ?3, state = CASE "
        f"WHEN {SHOWN} THEN iif(?2 LIKE '%gone', state, ?2) "
        "WHEN ?2 LIKE 'ignored%' THEN 'ignored, gone' ELSE 'gone' END WHERE id = ?4",
        rows.faces,
    )
    db.run(f"DELETE FROM rejections WHERE face {IN}", listed(row[-1] for row in rows.faces))
    db.run_many("INSERT INTO rejections SELECT id, ?2 FROM faces WHERE id = ?1", rows.rejections)
    db.run(f"DELETE FROM faces WHERE id {IN}", listed(rows.new_faces))
    if rows.new_person is not None and people.is_empty(db, rows.new_person):
        people.delete(db, rows.new_person)
