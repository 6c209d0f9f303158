"""The results of a run so far, from which an interrupted one goes on."""

import hashlib
import json
import os
import sqlite3
from dataclasses import astuple
from pathlib import Path

import numpy as np

from mien.batch.survey import Result
from mien.errors import DataError
from mien.faces import Face

APPLICATION_ID = int.from_bytes(b"mieJ")


class Journal:
    """A SQLite file, for its owner alone. A result holds while its file and settings are
    the same.
    """

    def __init__(self, path: Path, settings: str) -> None:
        self.path, self.settings = path, settings
        if not path.exists():
            path.touch(0o600)
        self.rows = sqlite3.connect(path, timeout=60)
        try:
            if (
                self.rows.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID
                and path.stat().st_size
            ):
                raise sqlite3.DatabaseError("it holds something else")
            self.rows.executescript(f"""
                PRAGMA application_id = {APPLICATION_ID};
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS results
                    (key BLOB PRIMARY KEY, fields TEXT, vectors BLOB);
                CREATE TABLE IF NOT EXISTS crops
                    (key BLOB, face INTEGER, jpeg BLOB, PRIMARY KEY (key, face));
            """)
        except sqlite3.DatabaseError as error:
            self.close()
            raise DataError(f"cannot resume from {path}: {error}; name a new file") from error

    def close(self) -> None:
        """Let go of the file."""
        self.rows.close()

    def key(self, path: str) -> bytes | None:
        """A hash of the settings and of the file's place, size and time; None if it is gone."""
        try:
            status = os.stat(path)
        except OSError:
            return None
        facts = self.settings, os.path.abspath(path), status.st_size, status.st_mtime_ns
        return hashlib.sha256(repr(facts).encode()).digest()

    def get(self, key: bytes | None, path: str) -> Result | None:
        """A finished file's result, without its crops."""
        row = self.rows.execute(
            "SELECT fields, vectors FROM results WHERE key = ?", (key,)
        ).fetchone()
        if row is None:
            return None
        size, found, clear, shape = json.loads(row[0])
        faces = [
            Face.of(box, [*eyes, nose, mouth], confidence)
            for box, eyes, nose, mouth, confidence, *_ in found
        ]
        return Result(
            path, tuple(size), faces, np.frombuffer(row[1], np.float32).reshape(shape), clear
        )

    def put(self, key: bytes | None, result: Result) -> None:
        """Keep a result. A file that failed is tried again next time."""
        if key and result.error is None:
            fields = (
                result.size,
                [astuple(face) for face in result.faces],
                result.clear,
                result.vectors.shape,
            )
            with self.rows:
                row = key, json.dumps(fields), result.vectors.tobytes()
                self.rows.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", row)
                crops = [(key, face, jpeg) for face, jpeg in enumerate(result.crops)]
                self.rows.executemany("INSERT OR REPLACE INTO crops VALUES (?, ?, ?)", crops)

    def crop(self, path: str, face: int) -> bytes | None:
        """The JPEG of one of a file's faces; None if the file has changed since."""
        statement = "SELECT jpeg FROM crops WHERE key = ? AND face = ?"
        row = self.rows.execute(statement, (self.key(path), face)).fetchone()
        return row[0] if row else None
