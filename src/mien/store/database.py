"""Connections to the file, and transactions on it."""

import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from mien.errors import GalleryError, NotFoundError, StorageError
from mien.store import schema

WAIT_SECONDS = 60
CACHE_WAIT_SECONDS = 2
"""How long a reader waits to save what it has worked out, before it keeps that in memory."""

QUICKLY_CHECKED = 64 * 2**20
"""Up to this size, a file is checked for damage before even the smallest change."""

CANNOT_WRITE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)

PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",
    "trusted_schema = OFF",
    "temp_store = MEMORY",  # no face ever reaches the system's temporary folder
    "legacy_alter_table = ON",  # renaming a table in a migration leaves references to it alone
)

IN = "IN (SELECT value FROM json_each(?))"
"""Tests against any number of integers, which `listed` makes into one parameter."""


def listed(numbers: Iterable[int]) -> str:
    """The parameter for `IN`."""
    return json.dumps(numbers.tolist() if hasattr(numbers, "tolist") else list(numbers))


class Database:
    """One file, which the first write creates. Threads take turns, a transaction at a time.

    `generation` counts the times that somebody else has changed, replaced or deleted the file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = threading.RLock()
        self.connection: sqlite3.Connection | None = None
        self.stamp: tuple[int, ...] | None = None
        self.generation = 0
        self.checked = self.in_memory = False
        self.exists()

    def close(self) -> None:
        """Let go of the file."""
        with self.lock:
            if self.connection is not None:
                self.connection.close()
            self.connection, self.in_memory = None, False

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

    def run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        """Run a statement, within `reading` or `writing`."""
        assert self.connection is not None
        return self.connection.execute(statement, values)

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run a statement for each row of values."""
        assert self.connection is not None
        self.connection.executemany(statement, rows)

    def insert(self, statement: str, *values: Any) -> int:
        """Insert a row, and return its id."""
        row = self.run(statement, *values).lastrowid
        assert row is not None
        return row

    def column(self, statement: str, *values: Any) -> list[Any]:
        """The first column of every row."""
        return [row[0] for row in self.run(statement, *values)]

    def value(self, statement: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(statement, *values)), None)

    def setting(self, key: str) -> Any:
        """A stored setting, or None."""
        try:
            return json.loads(self.value("SELECT value FROM settings WHERE key = ?", key) or "null")
        except ValueError as error:
            raise self.damaged(f"its {key} setting is unreadable") from error

    def set(self, key: str, value: object) -> None:
        """Store a setting."""
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))

    def revise(self) -> None:
        """Tell every reader to make its recognizer again."""
        self.run(schema.REVISE)

    def file_stamp(self) -> tuple[int, ...] | None:
        """Which file is at the path, and then its size and times; None if there is none."""
        try:
            status = os.stat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def format(self) -> int:
        """The file's format, or 0 if it is empty. Any other content is an error."""
        application, version, tables = self.run(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, "
            "pragma_user_version"
        ).fetchall()[0]
        # SQLite takes a file of one byte for an empty database.
        if (application, version, tables) == (0, 0, 0) and self.path.stat().st_size != 1:
            return 0
        if application != schema.APPLICATION_ID or version < 1:
            raise GalleryError(f"{self.path} is not a mien gallery")
        if version > schema.FORMAT:
            raise GalleryError(
                f"the gallery {self.path} has format {version}, from a newer mien; upgrade mien"
            )
        return int(version)

    def connect(self, target: Path | str) -> sqlite3.Connection:
        """A new connection."""
        connection = sqlite3.connect(
            target, WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def exists(self) -> bool:
        """Whether there is a gallery yet. This follows a file that was replaced or deleted."""
        with self.lock, self.explained():
            if self.connection is not None and self.connection.in_transaction:
                return True
            if (stamp := self.file_stamp()) != self.stamp:
                self.close()
                self.checked &= (stamp or ())[:2] == (self.stamp or ())[:2]
                self.stamp, self.generation = stamp, self.generation + 1
            if stamp is None or self.connection is not None:
                return stamp is not None
            if not self.path.is_file():
                raise GalleryError(f"expected a gallery file, but {self.path} is not a file")
            self.connection = self.connect(self.path)
            with ExitStack() as unless_sound:
                unless_sound.callback(self.close)
                if not (version := self.format()):
                    return False
                if version < schema.FORMAT:
                    self.migrate()
                unless_sound.pop_all()
            return True

    def require(self) -> None:
        """Refuse to go on without a gallery."""
        if not self.exists():
            raise NotFoundError(
                f"there is no gallery at {self.path}; enrol someone or scan some photos first"
            )

    def check(self) -> None:
        """Refuse a damaged file."""
        if not self.checked and (verdict := self.value("PRAGMA quick_check(1)")) != "ok":
            raise self.damaged(" ".join(verdict.split()))
        self.checked = True

    def migrate(self) -> None:
        """Bring an earlier format up to date, in memory if the file cannot be written."""
        for last_try in (False, True):
            self.run("PRAGMA foreign_keys = OFF")
            try:
                with self.transaction("BEGIN IMMEDIATE"):
                    self.check()
                    for statement in schema.MIGRATIONS.get(self.format(), ()):
                        self.run(statement)
                break
            except StorageError:
                if last_try:
                    raise
                self.copy_to_memory()
        self.run("PRAGMA foreign_keys = ON")

    def copy_to_memory(self) -> None:
        """Go on with a copy, until the file changes or something must be written to it."""
        assert self.connection is not None
        with self.explained():
            self.connection.backup(copy := self.connect(":memory:"))
        self.connection.close()
        self.connection, self.in_memory = copy, True

    def note_own_change(self) -> None:
        """Take the file as it is now for our own doing."""
        if (stamp := self.file_stamp()) and self.stamp and stamp[:2] == self.stamp[:2]:
            self.stamp = stamp

    @contextmanager
    def transaction(self, begin: str) -> Iterator[None]:
        """All of the block's statements or none, within any transaction that is already open."""
        assert self.connection is not None
        if self.connection.in_transaction:
            yield
            return
        with self.explained(), self.connection:
            self.run(begin)
            undisturbed = begin != "BEGIN" and self.file_stamp() == self.stamp
            yield
        if undisturbed and not self.in_memory:
            self.note_own_change()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A steady view of a gallery that must exist."""
        with self.lock:
            self.require()
            with self.transaction("BEGIN"):
                yield

    @contextmanager
    def writing(self, *, create: bool = False, brief: bool = False) -> Iterator[None]:
        """Sole access to the file, which with `create` is made if need be, for its owner alone.

        A `brief` change to a large file does not wait for all of it to be checked for damage.
        """
        with self.lock:
            if self.in_memory:
                self.close()
                self.generation += 1
            if is_new := create and not self.exists():
                self.create_file()
            else:
                self.require()
            if self.in_memory:
                raise StorageError(f"cannot write to the gallery {self.path} to upgrade it")
            try:
                with self.transaction("BEGIN IMMEDIATE"):
                    if is_new and not self.format():
                        for statement in schema.CREATE:
                            self.run(statement)
                    elif not brief or self.path.stat().st_size <= QUICKLY_CHECKED:
                        self.check()
                    yield
            except BaseException:
                if is_new:
                    self.close()
                raise

    def create_file(self) -> None:
        """Make an empty file that only its owner can read, and connect to it."""
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            self.path.chmod(0o600)
        except OSError as error:
            raise StorageError(
                f"cannot create the gallery {self.path}: {error.strerror}"
            ) from error
        with self.explained():
            self.connection, self.stamp = self.connect(self.path), self.file_stamp()

    def cache(self, save: Callable[[], object]) -> None:
        """Save what can be worked out again: in memory, if the file cannot take it now."""
        with self.lock:
            self.require()
            try:
                self.run(f"PRAGMA busy_timeout = {1000 * CACHE_WAIT_SECONDS}")
                with self.transaction("BEGIN IMMEDIATE"):
                    save()
                return
            except StorageError:
                if self.in_memory:
                    raise
            finally:
                self.run(f"PRAGMA busy_timeout = {1000 * WAIT_SECONDS}")
            self.copy_to_memory()
            with self.transaction("BEGIN IMMEDIATE"):
                save()

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """A change after which the file is rebuilt, since copies of rows linger in pages' slack."""
        with self.lock:
            with self.writing():
                yield
                self.set("erasures", (self.setting("erasures") or 0) + 1)
            self.scrub()

    def scrub(self) -> bool:
        """Finish any erasure that has not rebuilt the file, and say whether there was one."""
        with self.lock:
            with self.reading():
                if (erasures := self.setting("erasures")) == self.setting("scrubbed"):
                    return False
            try:
                with self.explained():
                    self.run("VACUUM")
                with self.writing():
                    self.set("scrubbed", erasures)
            except StorageError as error:
                raise StorageError(
                    f"the faces are deleted, but traces of them may remain: {error}; "
                    "make room and run this again"
                ) from error
            return True
