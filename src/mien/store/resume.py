"""The results of a run so far, from which an interrupted one goes on."""

import hashlib
import os
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from mien.errors import DataError, GalleryError
from mien.pipeline import Analysis, Pipeline
from mien.store import faces, photos
from mien.store.database import Database

EARLIER_APPLICATION_ID = int.from_bytes(b"mieJ")
"""That of the resume files of release 0.1."""

SAVE_SECONDS = 0.5


def discard_earlier_format(path: Path) -> None:
    """Delete a resume file of an earlier release, whose results no longer hold."""
    if not path.is_file():
        return
    with suppress(sqlite3.DatabaseError):
        with closing(sqlite3.connect(path)) as connection:
            (application,) = connection.execute("PRAGMA application_id").fetchone()
        if application == EARLIER_APPLICATION_ID:
            path.unlink()


class Journal:
    """What a pipeline made of each file, in a store of its own. One thread uses it."""

    def __init__(self, path: Path, pipeline: Pipeline) -> None:
        self.embedder = pipeline.embedder
        self.run = hashlib.sha256(pipeline.key.encode()).hexdigest()[:16]
        self.waiting: list[tuple[photos.File, Analysis]] = []
        self.saved = time.monotonic()
        discard_earlier_format(path)
        try:
            self.db = Database(path.absolute())
            is_new = not self.db.exists()
            with self.db.writing(create=True):
                if is_new:
                    self.db.set("resume", True)
                is_ours = self.db.setting("resume")
            if not is_ours:
                self.db.close()
                raise GalleryError("it is a gallery")
        except GalleryError as error:
            raise DataError(f"cannot resume from {path}: {error}; name a new file") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with closing(self.db):
            self.save()

    def file(self, path: str) -> photos.File | None:
        """A file as it is now, or None if it is gone."""
        try:
            status = os.stat(path)
        except OSError:
            return None
        stamp = f"{self.run} {status.st_size} {status.st_mtime_ns}"
        return photos.File(os.path.abspath(path), stamp)

    def get(self, file: photos.File | None) -> Analysis | None:
        """A finished file's result, without its crops."""
        with self.db.reading():
            if not (file and (found := photos.find(self.db, file.path)) and found[1] == file.stamp):
                return None
            placed = photos.places(self.db, found[0])
            ids = [face.id or 0 for face in placed]
            analysis = Analysis(found[2], [replace(face, id=None) for face in placed])
            if self.embedder:
                length = self.embedder.dimensions
                _, vectors, quality = faces.vectors(self.db, self.embedder.key, ids, length)
                analysis = replace(analysis, vectors=vectors, quality=quality)
            return analysis

    def crop(self, path: str, index: int) -> bytes:
        """The JPEG of one of a finished file's faces."""
        with self.db.reading():
            found = photos.find(self.db, os.path.abspath(path))
            assert found is not None
            face = photos.face_ids(self.db, found[0])[index]
            return faces.crops(self.db, [face])[face].jpeg

    def put(self, file: photos.File, analysis: Analysis) -> None:
        """Keep a result; it is written within a moment."""
        self.waiting.append((file, analysis))
        if time.monotonic() - self.saved > SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """Write the results that are waiting."""
        waiting, self.waiting = self.waiting, []
        if waiting:
            with self.db.writing():
                for file, analysis in waiting:
                    if earlier := photos.find(self.db, file.path):
                        photos.delete(self.db, earlier[:1])
                    photo = photos.add(self.db, file, analysis.size)
                    ids = [photos.add_face(self.db, photo, face) for face in analysis.faces]
                    model = self.embedder.key if self.embedder else None
                    photos.set_looks(self.db, dict(enumerate(ids)), analysis, model)
        self.saved = time.monotonic()
