"""The statements on people and their names."""

import hashlib
import unicodedata

from mien.errors import NotFoundError, OptionError
from mien.store.database import Database
from mien.store.faces import LABELLED

BLANKS = "\u115f\u1160\u2800\u3164\uffa0"
"""Letters and signs that show nothing."""


def stored_form(name: str) -> str:
    """A name with its accents composed and no space around it."""
    normal = unicodedata.normalize("NFC", name).strip()
    if not normal or any(unicodedata.category(character) in ("Cc", "Cs") for character in normal):
        raise OptionError(f"expected a name of printable text, got {name!r}")
    return normal


def normal_name(name: str) -> str:
    """The stored form of a name that somebody may be given."""
    normal = stored_form(name)
    if not any(unicodedata.category(c)[0] in "LNPS" and c not in BLANKS for c in normal):
        raise OptionError(f"expected a name of printable text, got {name!r}")
    if normal.casefold() == "unknown":
        raise OptionError(f"{name!r} cannot be a name, since it is the answer for strangers")
    return normal


def name_digest(db: Database, name: str) -> bytes:
    """What the file keeps of a name that it must know again, but need not be able to spell."""
    return hashlib.sha256(f"{db.setting('identity')}{name}".encode()).digest()[:16]


def find(db: Database, name: str) -> int | None:
    """A person's number, or None."""
    person: int | None = db.value("SELECT id FROM people WHERE name = ?", stored_form(name))
    return person


def number(db: Database, name: str) -> int:
    """The number of a person who must be there."""
    if (person := find(db, name)) is None:
        raise NotFoundError(f"nobody in {db.path} is called {name!r}")
    return person


def add(db: Database, name: str) -> int:
    """A person's number, which is new if they are."""
    if (person := find(db, name)) is None:
        person = db.insert("INSERT INTO people (name) VALUES (?)", normal_name(name))
        db.run("DELETE FROM former_names WHERE digest = ?", name_digest(db, normal_name(name)))
    return person


def present_name(db: Database, name: str) -> str | None:
    """What a name from outside means now; None if that person was forgotten."""
    statement = "SELECT name FROM former_names LEFT JOIN people ON person = id WHERE digest = ?"
    former = [] if find(db, name) else db.column(statement, name_digest(db, name))
    return former[0] if former else name


def names(db: Database) -> dict[int, str]:
    """Everybody's name, by number."""
    return dict(db.run("SELECT id, name FROM people"))


def counts(db: Database) -> dict[str, int]:
    """Each name that has faces, in order, with their number."""
    return dict(
        db.run(
            "SELECT name, count(*) FROM people JOIN faces ON person = people.id "
            f"WHERE {LABELLED} GROUP BY name ORDER BY name"
        )
    )


def is_empty(db: Database, person: int) -> bool:
    """Whether a person has no face at all."""
    return db.value("SELECT id FROM faces WHERE person = ? LIMIT 1", person) is None


def retire_name(db: Database, person: int, heir: int | None) -> None:
    """Note who is meant from now on by a person's present name."""
    digest = name_digest(db, db.value("SELECT name FROM people WHERE id = ?", person))
    db.run("INSERT OR REPLACE INTO former_names VALUES (?, ?)", digest, heir)


def rename(db: Database, person: int, name: str) -> None:
    """Give a person a name that is free."""
    retire_name(db, person, person)
    db.run("UPDATE people SET name = ? WHERE id = ?", normal_name(name), person)


def merge(db: Database, person: int, heir: int) -> None:
    """Give a person's faces, rejections and names to another."""
    retire_name(db, person, heir)
    db.run("UPDATE former_names SET person = ? WHERE person = ?", heir, person)
    db.run("UPDATE faces SET person = ? WHERE person = ?", heir, person)
    db.run(
        "INSERT OR IGNORE INTO rejections SELECT face, ? FROM rejections WHERE person = ?",
        heir,
        person,
    )
    db.run(
        "DELETE FROM rejections WHERE person = ?1 "
        "AND face IN (SELECT id FROM faces WHERE person = ?1)",
        heir,
    )
    delete(db, person)


def delete(db: Database, person: int) -> None:
    """Delete a person, with every row that refers to them."""
    db.run("DELETE FROM people WHERE id = ?", person)
