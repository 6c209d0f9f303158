"""The vectors of a gallery's faces, made from their crops where the file has none."""

import threading
from collections.abc import Sequence
from functools import partial

import numpy as np

from mien.errors import ImageError
from mien.faces import Array
from mien.features.embedders import Embedder
from mien.models import load_model
from mien.pipeline import Pipeline
from mien.store import faces as stored
from mien.store.database import Database
from mien.threads import spread

CHUNK = 2000


def grown(rows: Array, used: int, more: Array) -> Array:
    """An array with `more` behind its first `used` rows, which anybody may go on reading."""
    if (end := used + len(more)) > len(rows):
        if not used:
            return more
        larger = np.empty((end + used // 2, *rows.shape[1:]), rows.dtype)
        larger[:used], rows = rows[:used], larger
    if len(more):
        rows[used:end] = more
    return rows


class Vectors:
    """What one embedder makes of each face. A face's vector never changes, so it can be kept."""

    def __init__(self, db: Database, embedder: Embedder) -> None:
        self.db, self.embedder, self.generation = db, embedder, db.generation
        # A calibration knows the vectors' length without the network being loaded.
        self.length = load_model(**embedder.settings).cohort.vectors.shape[1]
        self.rows = np.empty(0, int)  # by face; -1 for one that is not kept
        self.vectors = np.empty((0, self.length), np.float32)
        self.quality = np.empty(0, np.float32)
        self.count, self.lock = 0, threading.Lock()

    def read(self, faces: Array) -> tuple[Array, Array]:
        """The faces' vectors and quality from the file; zeros for a face that has just gone."""
        vectors = np.zeros((len(faces), self.length), np.float32)
        quality = np.zeros(len(faces), np.float32)
        for start in range(0, len(faces), CHUNK):
            part = faces[start : start + CHUNK]
            found = self.stored(part)
            if len(found[0]) < len(part):
                self.describe(np.setdiff1d(part, found[0]).tolist())
                found = self.stored(part)
            rows = start + np.flatnonzero(np.isin(part, found[0], assume_unique=True))
            vectors[rows], quality[rows] = found[1:]
        return vectors, quality

    def stored(self, faces: Array) -> tuple[Array, ...]:
        """Those of the faces that the file has vectors for, in order, and those."""
        with self.db.reading():
            return stored.vectors(self.db, self.embedder.key, faces.tolist(), self.length)

    def describe(self, faces: Sequence[int]) -> None:
        """Make vectors from crops, holding no lock meanwhile."""
        with self.db.reading():
            crops = stored.crops(self.db, faces)
            if stored.owners(self.db, set(faces) - set(crops)):
                raise self.db.damaged("a face has no crop")
        try:
            made = spread(Pipeline(embedder=self.embedder).describe_crop, crops.values())
            rows = [(face, *result) for face, result in zip(crops, made, strict=True)]
        except ImageError as error:
            raise self.db.damaged(f"a face's crop: {error}") from error
        if rows:
            self.db.cache(partial(stored.set_vectors, self.db, self.embedder.key, rows))

    def keep(self, faces: Array) -> Array:
        """Hold the faces in memory, and give their rows in `vectors` and `quality`."""
        with self.lock:
            more = max(faces.max(initial=0) + 1 - len(self.rows), 0)
            self.rows = np.pad(self.rows, (0, more), constant_values=-1)
            if len(new := np.sort(faces[self.rows[faces] < 0])):
                vectors, quality = self.read(new)
                self.vectors = grown(self.vectors, self.count, vectors)
                self.quality = grown(self.quality, self.count, quality)
                self.rows[new] = self.count + np.arange(len(new))
                self.count += len(new)
            return self.rows[faces]

    def take(self, faces: Array) -> tuple[Array, Array]:
        """The faces' vectors and quality: from memory, once anything is kept there."""
        if not self.count:
            return self.read(faces)
        rows = self.keep(faces)
        return self.vectors[rows], self.quality[rows]
