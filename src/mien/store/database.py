"""The gallery's SQLite file; docs/gallery.md describes the format."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mien.errors import GalleryError, StorageError

APPLICATION_ID = int.from_bytes(b"mien")
FORMAT = 1
WAIT_SECONDS = 60

SCHEMA = (
    "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    """CREATE TABLE faces (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person INTEGER REFERENCES people ON DELETE CASCADE,
        stranger INTEGER,
        source TEXT NOT NULL,
        digest TEXT NOT NULL,
        CHECK ((person IS NULL) != (stranger IS NULL)))""",
    "CREATE INDEX faces_by_person ON faces (person)",
    """CREATE TABLE crops (
        face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE,
        points TEXT NOT NULL,
        jpeg BLOB NOT NULL)""",
    """CREATE TABLE vectors (
        face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE,
        features TEXT NOT NULL,
        vector BLOB NOT NULL)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)

CANNOT_WRITE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)


class Store:
    """Transactions on one gallery file, which the first write creates. One thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection: sqlite3.Connection | None = None
        self.checked = False
        self.exists()

    def close(self) -> None:
        """Let go of the file."""
        if self.connection is not None:
            self.connection.close()
            self.connection = None

    def damaged(self, detail: object) -> GalleryError:
        """The error for a file whose content makes no sense."""
        return GalleryError(
            f"the gallery {self.path} is damaged ({detail}); restore it from a backup"
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn SQLite's errors into ones that name the file and the cause."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in CANNOT_WRITE:
                raise StorageError(f"cannot use the gallery {self.path}: {error}") from error
            if code == sqlite3.SQLITE_NOTADB:
                raise GalleryError(f"{self.path} is not a mien gallery, or is damaged") from error
            raise self.damaged(error) from error

    def run(self, statement: str, values: Sequence[Any] = ()) -> sqlite3.Cursor:
        """Run a statement, within `reading` or `writing`."""
        assert self.connection is not None
        return self.connection.execute(statement, values)

    def value(self, statement: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(statement, values).fetchall()
        return rows[0][0] if rows else None

    def exists(self) -> bool:
        """Whether there is a gallery yet. Any other content in the file is an error."""
        if self.connection is None and not self.path.exists():
            return False
        with self.explained():
            if self.connection is None:
                self.connect()
            application, version, tables = self.run(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, "
                "pragma_user_version"
            ).fetchall()[0]
        # SQLite takes a file of one byte for an empty database.
        if (application, version, tables) == (0, 0, 0) and self.path.stat().st_size != 1:
            return False
        if application != APPLICATION_ID:
            raise GalleryError(f"{self.path} is not a mien gallery")
        if version != FORMAT:
            raise GalleryError(
                f"the gallery {self.path} has format {version}, from a newer mien; upgrade mien"
            )
        return True

    def connect(self) -> None:
        """Open the file, which exists."""
        if not self.path.is_file():
            raise GalleryError(f"expected a gallery file, but {self.path} is not a file")
        self.connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw",
            WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        for setting in ("foreign_keys = ON", "secure_delete = ON", "trusted_schema = OFF"):
            self.run(f"PRAGMA {setting}")

    def require(self) -> None:
        """Refuse to go on without a gallery."""
        if not self.exists():
            raise GalleryError(f"there is no gallery at {self.path}; enrol someone first")

    def version(self) -> int | None:
        """A number that changes when another connection writes, or None without a file."""
        if self.connection is None:
            self.exists()
        with self.explained():
            return None if self.connection is None else int(self.value("PRAGMA data_version"))

    @contextmanager
    def transaction(self, begin: str) -> Iterator[None]:
        """All of the block's statements or none, within any transaction that is already open."""
        assert self.connection is not None
        if self.connection.in_transaction:
            yield
            return
        with self.explained(), self.connection:
            self.run(begin)
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A steady view of a gallery that must exist."""
        self.require()
        with self.transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Sole access to the gallery, which is created for its owner alone if need be."""
        try:
            if self.connection is None:
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            if not self.exists():
                self.path.chmod(0o600)
        except OSError as error:
            raise StorageError(
                f"cannot create the gallery {self.path}: {error.strerror}"
            ) from error
        with self.transaction("BEGIN IMMEDIATE"):
            if not self.exists():
                for statement in SCHEMA:
                    self.run(statement)
            elif not self.checked and (verdict := self.value("PRAGMA quick_check(1)")) != "ok":
                raise self.damaged(" ".join(verdict.split()))
            self.checked = True
            yield

    def scrub(self) -> None:
        """Rebuild the file. Deleted rows are zeroed, but copies can linger in pages' slack."""
        try:
            with self.explained():
                self.run("VACUUM")
        except StorageError as error:
            raise StorageError(
                f"the faces are deleted, but traces of them may remain: {error}"
            ) from error
