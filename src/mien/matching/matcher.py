"""The decision: a name, or unknown."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mien.faces import Array
from mien.matching.calibration import Calibration
from mien.matching.scoring import Scorer

LEAD = 10
SCREEN = 1024


@dataclass(frozen=True)
class Matches:
    """For each of n faces, the best few `people`, best first and -1 for nobody, with their `scores`
    and `probabilities`, each (n, top); and whether the first is `accepted`, (n,).
    """

    people: Array
    scores: Array
    probabilities: Array
    accepted: Array


def threshold(calibrations: Sequence[Calibration], rate: float, people: float = 0) -> float:
    """The score that at most a share `rate` of strangers reach, by every calibration."""
    return max(each.threshold(rate, people) for each in calibrations)


def probabilities(calibrations: Sequence[Calibration], scores: Array, people: float = 0) -> Array:
    """That each of (n, k) scores is the right person's, by the most doubtful calibration."""
    logits = np.minimum.reduce([each.logits(scores, people) for each in calibrations])
    logits[np.isinf(scores)] = -np.inf
    return np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True, initial=0))


def best_in_photo(people: Array, scores: Array, accepted: Array, photos: Array) -> Array:
    """Which faces stay accepted, if a person is only their best face in each photo."""
    named = np.flatnonzero(accepted)
    named = named[np.lexsort((-scores[named], people[named], photos[named]))]
    repeated = (np.diff(people[named]) == 0) & (np.diff(photos[named]) == 0)
    kept = accepted.copy()
    kept[named[1:][repeated]] = False
    return kept


def nearest_cosines(vectors: Array, views: Array) -> Array:
    """Each vector's cosine with the nearest of some views."""
    nearness, step = np.empty(len(vectors), np.float32), max(2**18 // max(len(views), 1), 256)
    for start in range(0, len(vectors), step):
        cosines = views @ vectors[start : start + step].T
        nearness[start : start + step] = cosines.max(0, initial=-1)
    return nearness


def thinned(views: Array) -> Array:
    """At most `SCREEN` views that stand for all: a sample, and those furthest from it."""
    if len(views) <= SCREEN:
        return views
    sample = views[:: 2 * len(views) // SCREEN + 1]
    return np.vstack([sample, views[nearest_cosines(views, sample).argsort()[: SCREEN // 2]]])


@dataclass(frozen=True)
class Matcher:
    """A gallery as it stood at one moment. Threads may share it.

    Of the `calibrations`, the user's comes last.
    """

    scorer: Scorer
    calibrations: Sequence[Calibration]

    def threshold(self, rate: float) -> float:
        """The score that at most a share `rate` of strangers reach in this gallery."""
        return threshold(self.calibrations, rate, self.scorer.size)

    def match(
        self,
        vectors: Array,
        rate: float,
        quality: Array | None = None,
        *,
        photos: Array | None = None,
        barred: Mapping[int, Collection[int]] | None = None,
        top: int = 1,
    ) -> Matches:
        """Who each face is. Of faces with one number in `photos`, only the best gets a name.

        `barred` gives, by a face's index, the people whom it is known not to be. A face that
        passes for two people is unknown, unless the first's odds are `LEAD` times the second's.
        """
        found = self.scorer(vectors, quality, max(top, 2), barred)
        people, scores, needed = found.people, found.scores, self.threshold(rate)
        logits = self.calibrations[0].logits(found.alone)
        torn = (found.alone[:, 1] >= needed) & (logits[:, 0] - logits[:, 1] < math.log(LEAD))
        accepted = (scores[:, 0] >= needed) & ~torn
        if photos is not None and accepted.sum() > 1:
            accepted = best_in_photo(people[:, 0], scores[:, 0], accepted, photos)
        chances = probabilities(self.calibrations, scores, self.scorer.size)
        if torn.any():  # the odds were fitted on strangers, and overrate a lead over a twin
            both = np.sort(found.alone[torn, :2].clip(0))[:, ::-1]
            either = probabilities(self.calibrations, both[:, :1], self.scorer.size)
            chances[torn] = 0
            chances[torn, :2] = either * both / both.sum(1, keepdims=True)
        return Matches(people[:, :top], scores[:, :top], chances[:, :top], accepted)

    def contenders(self, vectors: Array, views: Array) -> Array:
        """Which faces are near enough to one of some views that they could be named after it."""
        least = min(each.least_cosine for each in self.calibrations)
        return nearest_cosines(vectors, thinned(views)) >= least
