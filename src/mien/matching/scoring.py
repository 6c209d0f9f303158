"""The one score: how much more a face resembles a person than strangers of its kind do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from mien.faces import Array
from mien.features.embedders import unit
from mien.matching import network
from mien.matching.cohort import ABSENT, Cohort, highest, pick, spread

SCORE = 2
"""The version of the score. A calibration of another one is not used."""

FEW = 4
"""A person with at most so many views is shortlisted by their mean alone."""

VALUES = 1 << 22
"""Faces are taken in blocks of about this many cosines, which bounds the memory."""


def blocks(count: int, width: int) -> list[slice]:
    """Slices of `count` rows, each small enough to be set against `width` columns."""
    step = min(max(VALUES // max(width, 1), 1), 256)
    return [slice(start, start + step) for start in range(0, count, step)]


def score(outputs: Array, spreads: Array, quality: Array) -> Array:
    """From the network's outputs, the sums of both sides' spreads and their qualities' products."""
    return outputs * quality / spreads


@dataclass(frozen=True)
class Scores:
    """For each of n faces, the nearest `people`, best first and -1 for nobody, and their `scores`,
    each (n, k). `crowd`, (n,), is the size of a gallery drawn from the cohort that would have as
    many people near the face.
    """

    people: Array
    scores: Array
    crowd: Array


class Scorer:
    """Some people's views and a cohort. Threads may share it."""

    def __init__(
        self, cohort: Cohort, views: Array, owners: Array, quality: Array | None = None
    ) -> None:
        self.cohort, order = cohort, np.argsort(owners, kind="stable")
        self.views = np.asarray(views, np.float32)[order]
        self.people, self.starts, self.counts = np.unique(
            np.asarray(owners)[order], return_index=True, return_counts=True
        )
        self.means = unit(sums(self.views, self.counts))
        shown = np.ones(len(order), np.float32) if quality is None else np.asarray(quality)[order]
        self.quality = np.add.reduceat(shown, self.starts) / self.counts
        persons = np.repeat(np.arange(len(self.people)), self.counts)
        many = self.counts[persons] > FEW
        self.extra = self.views if many.all() else self.views[many]
        self.extra_starts = np.searchsorted(persons[many], np.arange(len(self.people) + 1))
        self.whose = np.concatenate([np.arange(len(self.people)), persons[many]])
        # Each further set of views that a network can hold is one more chance for a stranger.
        self.chances = np.maximum(self.counts / network.VIEWS, 1)
        self.spreads = np.full(len(self.people), np.nan, np.float32)
        self.around = cohort.neighbourhood(len(self.people))

    def __call__(
        self,
        vectors: Array,
        quality: Array | None = None,
        count: int = 2,
        barred: Mapping[int, Collection[int]] | None = None,
    ) -> Scores:
        """Score each face against the `count` people nearest to it, but for those `barred`."""
        vectors, shape = np.asarray(vectors, np.float32), (len(vectors), count)
        found = Scores(np.full(shape, -1), np.full(shape, -np.inf), np.zeros(len(vectors)))
        if not (count := min(count, len(self.people))):
            return found
        for rows in blocks(len(vectors), len(self.cohort.vectors) + len(self.whose)):
            numbers = range(len(vectors))[rows]
            bars = {n: barred[face] for n, face in enumerate(numbers) if barred and face in barred}
            shown = np.float32(1) if quality is None else quality[rows, None]
            people, scores, found.crowd[rows] = self.block(vectors[rows], shown, count, bars)
            order = np.argsort(-scores, 1)
            found.people[rows, :count] = pick(people, order)
            found.scores[rows, :count] = pick(scores, order)
        return found

    def block(
        self,
        faces: Array,
        quality: Array | np.float32,
        count: int,
        barred: Mapping[int, Collection[int]],
    ) -> tuple[Array, Array, Array]:
        """The people, scores and crowds of a few faces."""
        to_means, to_extra = faces @ self.means.T, faces @ self.extra.T
        persons, real = self.shortlist(np.hstack([to_means, to_extra]), count, barred)
        size, each = len(self.cohort.vectors), np.arange(len(faces))[:, None]
        cosines = self.cohort.cosines(faces, to_means, self.means[persons[:, :2]])
        # The first two are no rivals, or one person under two names would cancel out.
        cosines[each, size + persons[:, :2]] = ABSENT
        near = highest(cosines, self.around)
        nearest = pick(cosines, near)
        rivals = pick(near, highest(nearest, network.RIVALS))
        centres = self.cohort.vectors[np.minimum(rivals, size - 1)]
        centres[rivals >= size] = self.means[rivals[rivals >= size] - size]
        rows, present = self.nearest_views(persons, to_extra)
        outputs = network.outputs(faces, centres, self.views[rows], present)
        spreads = spread(nearest)[:, None] + self.spread_of(persons)
        scores = score(outputs, spreads, quality * self.quality[persons])
        inside = to_means >= nearest.min(1, keepdims=True)
        crowd = inside @ self.chances * size / np.maximum((near < size).sum(1), 1)
        return np.where(real, self.people[persons], -1), np.where(real, scores, -np.inf), crowd

    def shortlist(
        self, cosines: Array, count: int, barred: Mapping[int, Collection[int]]
    ) -> tuple[Array, Array]:
        """The indices of the people with the nearest mean or view, and which of those are real."""
        for face, people in barred.items():
            cosines[face, np.isin(self.people, list(people))[self.whose]] = ABSENT
        each, persons, real = np.arange(len(cosines)), [], []
        for _ in range(count):
            best = cosines.argmax(1)
            persons.append(self.whose[best])
            real.append(cosines[each, best] > ABSENT)
            cosines[each, persons[-1]] = ABSENT
            extra = cosines[:, len(self.people) :]
            extra[self.whose[len(self.people) :] == persons[-1][:, None]] = ABSENT
        return np.stack(persons, 1), np.stack(real, 1)

    def nearest_views(self, persons: Array, to_extra: Array) -> tuple[Array, Array]:
        """The rows of each person's views that are nearest to the face, and which are real."""
        counts = self.counts[persons][..., None]
        places = np.arange(min(counts.max(), network.VIEWS))
        rows = np.minimum(places, counts - 1)
        for person in set(persons[counts[..., 0] > network.VIEWS].tolist()):
            faces, ranks = np.nonzero(persons == person)
            own = to_extra[faces, self.extra_starts[person] : self.extra_starts[person + 1]]
            rows[faces, ranks] = highest(own, network.VIEWS)
        return rows + self.starts[persons][..., None], places < counts

    def spread_of(self, persons: Array) -> Array:
        """The spread around each person's mean, worked out when it is first needed."""
        if new := sorted(set(persons[np.isnan(self.spreads[persons])].tolist())):
            means = self.means[new]
            cosines = self.cohort.cosines(means, means @ self.means.T, means[:, None])
            cosines[np.arange(len(new)), len(self.cohort.vectors) + np.array(new)] = ABSENT
            self.spreads[new] = spread(np.partition(cosines, -self.around)[:, -self.around :])
        return self.spreads[persons]


def sums(rows: Array, counts: Array) -> Array:
    """The sums of consecutive runs of rows. NumPy's `reduceat` is slow for short runs."""
    starts, result = np.cumsum(counts) - counts, np.empty((len(counts), rows.shape[1]), rows.dtype)
    for count in set(counts.tolist()):
        runs = np.flatnonzero(counts == count)
        result[runs] = rows[starts[runs, None] + np.arange(count)].sum(1)
    return result
