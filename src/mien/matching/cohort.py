"""The cohort: strangers against whom every likeness is measured."""

from dataclasses import dataclass, replace

import numpy as np

from mien.faces import Array

NEIGHBOURHOOD = 128
"""The spread around a face is taken over so many of its nearest strangers."""

UNTHREADED = 1 << 18
"""BLAS does a product of so many terms on the caller's thread. A few faces are taken in such
steps, since its own threads would go on spinning while the networks need the cores."""

ABSENT = -2.0
"""A cosine that puts a row behind every real one."""


def highest(values: Array, count: int) -> Array:
    """The columns of each row's `count` highest values, in no order."""
    if values.shape[1] <= count:
        return np.broadcast_to(np.arange(values.shape[1]), values.shape)
    return values.argpartition(-count)[:, -count:]


def pick(values: Array, columns: Array) -> Array:
    """Some columns of each row."""
    return values[np.arange(len(values))[:, None], columns]


def spread(nearest: Array) -> Array:
    """The mean excess of each row's cosines over the lowest: the scale of the strangers' tail."""
    return np.maximum(nearest.mean(1) - nearest.min(1), 1e-3)


@dataclass(frozen=True, eq=False)
class Cohort:
    """The unit vectors of strangers, of whom the last `local` came from the user's own photos.

    Nobody has vouched for those. One whose cosine with a person is `same` or more may be that very
    person, and is not held against them.
    """

    vectors: Array
    local: int = 0
    same: float = 1.0

    def with_local(self, vectors: Array, same: float) -> "Cohort":
        """This cohort with a user's strangers in place of any earlier ones."""
        return Cohort(np.vstack([self.shipped().vectors, vectors]), len(vectors), same)

    def shipped(self) -> "Cohort":
        """This cohort without the user's strangers."""
        return replace(self, vectors=self.vectors[: len(self.vectors) - self.local], local=0)

    def neighbourhood(self, others: int = 0) -> int:
        """How many rows lie around a face: the same share, however many `others` are added."""
        size = len(self.vectors)
        return min(NEIGHBOURHOOD, size * 3 // 4) * (size + others) // size

    def cosines(self, vectors: Array, others: Array, people: Array) -> Array:
        """Each vector's cosines with the cohort, followed by its row of `others`.

        `people`, (n, k, d), are those whom each vector may be.
        """
        size = len(self.vectors)
        cosines = np.empty((len(vectors), size + others.shape[1]), np.float32)
        step = UNTHREADED // vectors.size if 0 < vectors.size <= UNTHREADED // 32 else size
        for start in range(0, size, max(step, 1)):
            part = slice(start, min(start + step, size))
            np.matmul(vectors, self.vectors[part].T, out=cosines[:, part])
        cosines[:, size:] = others
        if self.local:
            local, cosines_there = self.vectors[-self.local :], cosines[:, size - self.local : size]
            for person in people.swapaxes(0, 1):
                theirs = person @ local.T
                # Whoever resembles a great many of them is of their kind, and is not all of them.
                rows = highest(theirs, 1 + self.neighbourhood() // 8)
                own = np.nonzero(pick(theirs, rows) >= self.same)
                cosines_there[own[0], rows[own]] = ABSENT
        return cosines
