"""People and their faces as rows of the gallery's file."""

import json
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from mien.errors import GalleryError, OptionError
from mien.faces import Array
from mien.features.crops import Crop
from mien.store.database import Store


def normal_name(name: str) -> str:
    """A name with its accents composed and no space around it."""
    normal = unicodedata.normalize("NFC", name).strip()
    if not normal or any(unicodedata.category(character) in ("Cc", "Cs") for character in normal):
        raise OptionError(f"expected a name of printable text, got {name!r}")
    return normal


@dataclass(frozen=True)
class Entry:
    """A face to be stored: where it came from, its photo's hash, its crop and its vector."""

    source: str
    digest: str
    crop: Crop
    vector: Array


class Records(Store):
    """The statements on a gallery's tables; each belongs in `reading` or `writing`."""

    def setting(self, key: str) -> Any:
        """A stored setting, or None."""
        try:
            return json.loads(self.value("SELECT value FROM settings WHERE key = ?", key) or "null")
        except ValueError as error:
            raise self.damaged(f"its {key} setting is unreadable") from error

    def set(self, key: str, value: object) -> None:
        """Store a setting."""
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(value)))

    def find(self, name: str) -> int | None:
        """A person's number, or None."""
        person: int | None = self.value("SELECT id FROM people WHERE name = ?", normal_name(name))
        return person

    def person(self, name: str) -> int:
        """The number of a person who must be there."""
        if (person := self.find(name)) is None:
            raise GalleryError(
                f"nobody in {self.path} is called {name!r}; `mien people list` shows who is"
            )
        return person

    def add_person(self, name: str) -> int:
        """A person's number, which is new if they are."""
        self.run("INSERT OR IGNORE INTO people (name) VALUES (?)", (name,))
        return self.person(name)

    def digests(self, name: str) -> dict[str, int]:
        """A person's faces, by their photos' hashes."""
        return dict(self.run("SELECT digest, id FROM faces WHERE person = ?", (self.find(name),)))

    def add(
        self, entry: Entry, key: str, *, person: int | None = None, stranger: int | None = None
    ) -> int:
        """Store a face of a person or of a stranger, described by the features `key`."""
        source = entry.source.encode(errors="backslashreplace").decode()
        row = (person, stranger, source, entry.digest)
        face = self.run("INSERT INTO faces VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        assert face is not None
        self.run(
            "INSERT INTO crops VALUES (?, ?, ?)",
            (face, json.dumps(entry.crop.landmarks.tolist()), entry.crop.jpeg),
        )
        self.set_vector(face, key, entry.vector)
        return face

    def set_vector(self, face: int, key: str, vector: Array) -> None:
        """Store a face's vector, unless the face has been removed meanwhile."""
        statement = "INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM faces WHERE id = ?"
        self.run(statement, (key, vector.astype("<f4").tobytes(), face))

    def vectors(self, key: str) -> list[tuple[int, int, bytes | None]]:
        """(face, owner, vector by the features `key` or None); strangers are negative owners."""
        return self.run(
            "SELECT id, coalesce(person, -stranger), vector FROM faces "
            "LEFT JOIN vectors ON face = id AND features = ? ORDER BY id",
            (key,),
        ).fetchall()

    def crop(self, face: int) -> Crop:
        """A face's crop."""
        try:
            ((landmarks, jpeg),) = self.run(
                "SELECT points, jpeg FROM crops WHERE face = ?", (face,)
            )
            return Crop(jpeg, np.array(json.loads(landmarks), float).reshape(4, 2))
        except ValueError as error:
            raise self.damaged(f"face {face} is unreadable") from error
