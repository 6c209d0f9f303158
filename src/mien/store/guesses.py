"""The statements on guesses: the gallery's answers for scanned faces, kept for quick search."""

from collections.abc import Iterable
from dataclasses import dataclass

from mien.faces import Array
from mien.store.database import IN, Database, listed
from mien.store.faces import OPEN, UNSEEN, table
from mien.store.labels import SHOT

GUESSABLE = f"{OPEN} AND cluster IS NOT {UNSEEN}"

UNSURE = "probability BETWEEN 0.3 AND 0.99"
"""A guess that may gain or lose its name even if no view near its face comes or goes."""


@dataclass(frozen=True)
class Stale:
    """What has changed since the guesses were made, up to the note numbered `last`."""

    last: int
    faces: list[int]
    losers: list[int]


def stale(db: Database) -> Stale:
    """The faces that are new or newly labelled, and the people who have lost a face."""
    return Stale(
        db.value("SELECT max(id) FROM stale") or 0,
        db.column("SELECT DISTINCT face FROM stale WHERE face IS NOT NULL"),
        db.column("SELECT DISTINCT person FROM stale WHERE person IS NOT NULL"),
    )


def any_photos(db: Database) -> bool:
    """Whether anything has been scanned."""
    return bool(db.value("SELECT EXISTS (SELECT 1 FROM photos)"))


def open_faces(db: Database) -> Array:
    """Every face that may get a guess."""
    return table(db, "id", f"faces WHERE {GUESSABLE}")[0]


def open_pictures(db: Database) -> tuple[Array, ...]:
    """The same faces, and the picture that each is in."""
    return table(db, f"id; {SHOT}", f"faces WHERE {GUESSABLE}")


def in_doubt(db: Database, upset: list[int], gainers: list[int], least: float) -> list[int]:
    """All the guesses for the people who are `upset`; the unsure ones for those who gained a face;
    and those that score the `least` for a name but have none, as when two people fit.
    """
    return db.column(
        f"SELECT face FROM guesses WHERE person {IN} UNION "
        f"SELECT face FROM guesses WHERE person {IN} AND {UNSURE} UNION "
        "SELECT face FROM guesses WHERE NOT named AND score >= ?",
        listed(upset),
        listed(gainers),
        least,
    )


def surely(db: Database, person: int) -> Array:
    """The faces that are guessed to be a person, beyond doubt."""
    return table(db, "face", f"guesses WHERE person = ? AND named = 1 AND NOT {UNSURE}", person)[0]


def with_neighbours(db: Database, changed: list[int], others: Iterable[int]) -> tuple[Array, ...]:
    """The faces to match again, and their pictures: those given that are open, all beside an open
    `changed` one, and those with a guess beside any.
    """
    given = listed({*changed, *others})
    return table(
        db,
        f"id; {SHOT}",
        f"faces NOT INDEXED WHERE id IN (SELECT id FROM faces WHERE photo IN "
        f"(SELECT photo FROM faces WHERE id {IN})) AND {GUESSABLE} "
        f"AND (id {IN} OR id IN (SELECT face FROM guesses) OR photo IN "
        f"(SELECT photo FROM faces NOT INDEXED WHERE id {IN} AND {OPEN}))",
        given,
        given,
        listed(changed),
    )


def barred(db: Database, faces: Iterable[int]) -> dict[int, set[int]]:
    """For each face, whom it is not: by a rejection, or since they are elsewhere in its picture."""
    found: dict[int, set[int]] = {}
    for face, person in db.run(
        "SELECT face, person FROM json_each(?1) CROSS JOIN rejections ON face = value UNION ALL "
        "SELECT asked.id, other.person FROM json_each(?1) "
        "CROSS JOIN faces asked ON asked.id = value "
        "CROSS JOIN faces other INDEXED BY faces_by_photo ON other.photo = asked.photo "
        "WHERE other.person IS NOT NULL AND other.page IS asked.page AND other.time IS NULL",
        listed(faces),
    ):
        found.setdefault(face, set()).add(person)
    return found


def save(
    db: Database,
    done: Stale,
    asked: Iterable[int] | None,
    rows: Iterable[tuple[int, int, bool, float, float]],
) -> bool:
    """Replace the guesses of the faces `asked`, or all, by (face, person, named, score,
    probability). Nothing is written if another process has been quicker.
    """
    if done.last and not db.value("SELECT 1 FROM stale WHERE id = ?", done.last):
        return False
    if asked is None:
        db.run("DELETE FROM guesses")
    else:
        db.run(f"DELETE FROM guesses WHERE face {IN}", listed(asked))
    db.run_many(
        "INSERT INTO guesses SELECT faces.id, people.id, ?3, ?4, ?5 FROM faces NOT INDEXED, people "
        f"WHERE faces.id = ?1 AND people.id = ?2 AND {OPEN}",
        rows,
    )
    db.run("DELETE FROM stale WHERE id <= ?", done.last)
    return True


def named_as(db: Database, person: int) -> list[int]:
    """The faces that are guessed to be a person."""
    return db.column("SELECT face FROM guesses WHERE person = ? AND named", person)


def named_otherwise(db: Database, faces: Iterable[int], person: int) -> set[int]:
    """Those of some faces that are guessed to be somebody else."""
    statement = f"SELECT face FROM guesses WHERE face {IN} AND named AND person != ?"
    return set(db.column(statement, listed(faces), person))
