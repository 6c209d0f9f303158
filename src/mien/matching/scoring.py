"""The one score: how much more a face resembles a person than strangers of its kind do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from mien.faces import Array
from mien.features.embedders import unit
from mien.matching import network
from mien.matching.centres import centres_of, sums
from mien.matching.cohort import ABSENT, Cohort, highest, pick, spread

SCORE = 4
"""The version of the score. A calibration of another one is not used."""

FEW = 4
"""A person with at most so many views is shortlisted by their mean alone."""

OTHERS = 8
"""The views of so many further people compete with the cohort to be a face's rivals."""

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
    each (n, k). The first two are each other's rivals; `alone` has their scores if they were not.
    """

    people: Array
    scores: Array
    alone: Array


class Scorer:
    """Some people's views and a cohort. Threads may share it."""

    def __init__(
        self, cohort: Cohort, views: Array, owners: Array, quality: Array | None = None
    ) -> None:
        self.cohort, order = cohort, np.argsort(owners, kind="stable")
        views = np.asarray(views, np.float32)[order]
        self.people, starts, counts = np.unique(
            np.asarray(owners)[order], return_index=True, return_counts=True
        )
        self.size, self.means = len(self.people), unit(sums(views, counts))
        shown = np.ones(len(order), np.float32) if quality is None else np.asarray(quality)[order]
        self.quality = np.add.reduceat(shown, starts) / counts
        self.views, self.counts = centres_of(views, counts)
        self.starts = np.cumsum(self.counts) - self.counts
        persons = np.repeat(np.arange(self.size), self.counts)
        many = self.counts[persons] > FEW
        self.extra, self.whose = self.views[many], np.append(np.arange(self.size), persons[many])
        self.spreads = np.full(self.size, np.nan, np.float32)
        self.around = cohort.neighbourhood(self.size)

    def __call__(
        self,
        vectors: Array,
        quality: Array | None = None,
        count: int = 2,
        barred: Mapping[int, Collection[int]] | None = None,
    ) -> Scores:
        """Score each face against the `count` people nearest to it, but for those `barred`."""
        vectors, shape = np.asarray(vectors, np.float32), (len(vectors), count)
        found = Scores(np.full(shape, -1), np.full(shape, -np.inf), np.full(shape, -np.inf))
        if not (count := min(count, self.size)):
            return found
        for rows in blocks(len(vectors), len(self.cohort.vectors) + len(self.whose)):
            faces, numbers = vectors[rows], range(len(vectors))[rows]
            bars = {n: barred[face] for n, face in enumerate(numbers) if barred and face in barred}
            shown = np.float32(1) if quality is None else quality[rows, None]
            to_means = faces @ self.means.T
            persons, real = self.shortlist(np.hstack([to_means, faces @ self.extra.T]), count, bars)
            heard = [
                self.hear(faces, shown, to_means.copy(), persons[:, n : n + 2], real[:, n : n + 2])
                for n in range(0, count, 2)
            ]
            scores, alone = map(np.hstack, zip(*heard, strict=True))
            # The first two decide, however many more are asked for.
            scores[:, 2:] = np.minimum(scores[:, 2:], scores[:, :2].min(1, keepdims=True))
            order = np.argsort(-scores, 1, kind="stable")
            found.people[rows, :count] = pick(np.where(real, self.people[persons], -1), order)
            found.scores[rows, :count] = pick(scores, order)
            found.alone[rows, :count] = pick(alone, order)
        return found

    def hear(
        self,
        faces: Array,
        quality: Array | np.float32,
        to_means: Array,
        persons: Array,
        real: Array,
    ) -> tuple[Array, Array]:
        """The scores of one or two people at each of a few faces, together and alone."""
        to_means[np.arange(len(faces))[:, None], persons] = ABSENT
        count, (rivals, around) = persons.shape[1], self.rivals(faces, to_means, persons)
        counts = self.counts[persons, None]
        places = np.arange(counts.max())
        rows, present = self.starts[persons, None] + places % counts, places < counts
        at_faces, among = network.residuals(faces, rivals, self.views[rows.reshape(len(faces), -1)])
        ranks = np.repeat(np.arange(count), rows.shape[2])
        present = (present & real[..., None]).reshape(len(faces), -1, 1)
        targets = (present & (ranks[:, None] == np.arange(count))).astype(np.float32)
        among = among * (present & present.swapaxes(1, 2))
        spreads = around[:, None] + self.spread_of(persons)
        quality = quality * self.quality[persons]

        def scores(among: Array) -> Array:
            outputs = network.outputs(at_faces, among, targets)
            return np.where(real, score(outputs, spreads, quality), -np.inf)

        together = scores(among)
        return together, scores(among * (ranks[:, None] == ranks)) if count > 1 else together

    def rivals(self, faces: Array, to_means: Array, persons: Array) -> tuple[Array, Array]:
        """The strangers and the other people's views that are nearest to each face, (n, r, d), and
        the spread around it, in which each of those people counts once.
        """
        strangers = self.cohort.vectors
        cosines = self.cohort.cosines(faces, to_means, self.means[persons])
        near = highest(cosines, self.around)
        cosines = pick(cosines, near)
        around = spread(cosines)
        cosines[near >= len(strangers)] = ABSENT
        best = highest(cosines, network.RIVALS)
        rivals, cosines = strangers.take(pick(near, best), 0, mode="clip"), pick(cosines, best)
        if self.size > persons.shape[1]:
            views, theirs = self.other_views(faces, to_means)
            cosines = np.hstack([cosines, theirs])
            best = highest(cosines, network.RIVALS)
            rivals, cosines = pick(np.concatenate([rivals, views], 1), best), pick(cosines, best)
        rivals[cosines == ABSENT] = 0
        return rivals, around

    def other_views(self, faces: Array, to_means: Array) -> tuple[Array, Array]:
        """A few views of each of the people nearest to each face, and their cosines with it."""
        others, places = highest(to_means, OTHERS), np.arange(FEW)
        counts = self.counts[others, None]
        rows = self.starts[others, None] + places * np.maximum(counts // FEW, 1) % counts
        views = self.views[rows.reshape(len(faces), -1)]
        real = (places < counts) & (pick(to_means, others) > ABSENT)[..., None]
        cosines = (views @ faces[..., None])[..., 0]
        return views, np.where(real.reshape(cosines.shape), cosines, ABSENT)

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
            extra = cosines[:, self.size :]
            extra[self.whose[self.size :] == persons[-1][:, None]] = ABSENT
        return np.stack(persons, 1), np.stack(real, 1)

    def spread_of(self, persons: Array) -> Array:
        """The spread around each person's mean, worked out when it is first needed."""
        if new := sorted(set(persons[np.isnan(self.spreads[persons])].tolist())):
            means = self.means[new]
            cosines = self.cohort.cosines(means, means @ self.means.T, means[:, None])
            cosines[np.arange(len(new)), len(self.cohort.vectors) + np.array(new)] = ABSENT
            self.spreads[new] = spread(np.partition(cosines, -self.around)[:, -self.around :])
        return self.spreads[persons]
