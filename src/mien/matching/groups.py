"""Groups of faces as they grow: their means, their scores for each other, and their joining."""

import numpy as np

from mien.faces import Array
from mien.features.embedders import unit
from mien.matching import network
from mien.matching.centres import sums
from mien.matching.cohort import Cohort, highest, pick, spread
from mien.matching.scoring import blocks, score

ONE_SHOT = 0.96
"""The cosine from which two faces are copies of one shot, and count once."""


class Groups:
    """Groups as they grow. Each has a row, and `heirs` says where those that joined went.

    A group is its mean, as a unit vector and a length, its size in distinct shots, its mean
    quality, the photos that it shares with other faces, and its number if it has one already.
    """

    def __init__(
        self, cohort: Cohort, faces: Array, quality: Array, rows: Array, numbers: Array
    ) -> None:
        self.cohort, self.numbers = cohort, numbers
        self.sizes = np.bincount(rows)
        self.quality = (np.bincount(rows, quality) / self.sizes).astype(np.float32)
        self.means = faces
        if len(self.sizes) < len(rows) or (np.diff(rows) < 0).any():
            self.means = sums(faces[np.argsort(rows, kind="stable")], self.sizes)
        norms = np.sqrt(np.einsum("ij,ij->i", self.means, self.means)).clip(1e-6)
        self.means /= norms[:, None]
        self.lengths = (norms / self.sizes).astype(np.float32)
        self.heirs = np.arange(len(self.sizes))
        self.photos: dict[int, set[int]] = {}
        self.spreads = np.full(len(self.sizes), np.nan, np.float32)
        self.rivals = np.zeros((len(self.sizes), min(network.RIVALS, cohort.neighbourhood())), "i4")

    def survey(self, rows: Array) -> None:
        """Find the rivals and the spread of those groups that have changed."""
        rows = np.unique(rows[np.isnan(self.spreads[rows])])
        for part in blocks(len(rows), len(self.cohort.vectors)):
            means = self.means[rows[part]]
            cosines = self.cohort.cosines(means, means[:, :0], means[:, None])
            near = highest(cosines, self.cohort.neighbourhood())
            cosines = pick(cosines, near)
            self.rivals[rows[part]] = pick(near, highest(cosines, network.RIVALS))
            self.spreads[rows[part]] = spread(cosines)

    def cosines(self, pairs: Array) -> Array:
        """The cosine of the means of each of (n, 2) pairs."""
        parts = np.split(pairs, range(1024, len(pairs), 1024))
        return np.concatenate([np.einsum("ij,ij->i", *self.means[part.T]) for part in parts])

    def scores(self, pairs: Array) -> Array:
        """The score of each pair's first, as its average face, for the second as a person."""
        self.survey(pairs.ravel())
        outputs = np.empty(len(pairs), np.float32)
        for part in blocks(len(pairs), 1):
            first, second = pairs[part].T
            outputs[part] = network.output(
                self.means[first] * self.lengths[first, None],
                self.cohort.vectors[self.rivals[first]],
                self.means[second],
            )
        return score(outputs, self.spreads[pairs].sum(1), self.quality[pairs].prod(1))

    def allowed(self, proposals: Array) -> Array:
        """Which of some (smaller, larger) pairs, best first, can all join at once."""
        gone: set[int] = set()
        grown: set[int] = set()
        chosen = []
        for index, (small, large) in enumerate(zip(*proposals.T.tolist(), strict=True)):
            if small in gone or small in grown or large in gone:
                continue
            if photos := self.photos.get(small):
                if not photos.isdisjoint(self.photos.setdefault(large, set())):
                    continue
                self.photos[large] |= self.photos.pop(small)
            gone.add(small)
            grown.add(large)
            chosen.append(index)
        return np.array(chosen, int)

    def join(self, pairs: Array) -> None:
        """Let the first of each pair join the second."""
        self.heirs[pairs[:, 0]] = pairs[:, 1]
        pairs = pairs[(self.sizes[pairs[:, 0]] > 1) | (self.cosines(pairs) < ONE_SHOT)]
        for part in np.split(pairs, range(4096, len(pairs), 4096)):
            large = np.unique(part[:, 1])
            members, owners = np.append(part[:, 0], large), np.append(part[:, 1], large)
            members, counts = members[owners.argsort()], np.unique(owners, return_counts=True)[1]
            columns = [self.means[members] * self.lengths[members, None], self.quality[members]]
            sizes = np.add.reduceat(self.sizes[members], np.cumsum(counts) - counts)
            weighted = np.column_stack(columns) * self.sizes[members, None].astype(np.float32)
            means = sums(weighted, counts) / sizes[:, None]
            self.means[large], self.quality[large] = unit(means[:, :-1]), means[:, -1]
            self.lengths[large] = np.linalg.norm(means[:, :-1], axis=1)
            self.sizes[large], self.spreads[large] = sizes, np.nan

    def oriented(self, pairs: Array) -> Array:
        """The different pairs that may join, each as (smaller, larger). A numbered group stays."""
        pairs = self.heirs[pairs]
        pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & (self.numbers[pairs] == 0).any(1)]
        count = len(self.sizes)
        standing = ((self.numbers > 0) * self.sizes.sum() + self.sizes) * count - np.arange(count)
        swap = standing[pairs[:, 0]] > standing[pairs[:, 1]]
        pairs[swap] = pairs[swap, ::-1]
        keys = np.sort(pairs[:, 0] * count + pairs[:, 1])
        return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count), 1)

    def left(self) -> Array:
        """The rows of the groups that have not joined another."""
        return np.flatnonzero(self.heirs == np.arange(len(self.heirs)))

    def ends(self, rows: Array) -> Array:
        """The groups that some have become part of."""
        while (self.heirs[rows] != rows).any():
            rows = self.heirs[rows]
        return rows
