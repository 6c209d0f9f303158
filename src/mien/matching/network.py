"""A gallery's RBF network: a unit for each enrolled view, and for each background stranger.

One joint solve over all units cannot reach thousands of people. The output at a face depends
almost only on the units near it, so each face gets a small network of its own: the views of the
few people it is nearest to, and the nearest rivals, whose targets are all zero. Nothing is fitted
in advance, so nothing is refitted when someone joins or leaves.
"""

from dataclasses import dataclass

import numpy as np

from mien.faces import Array
from mien.matching import rbf

WIDTH = 1.0
RIDGE = 0.05
SHORTLIST = 2
VIEWS = 24
RIVALS = 48
TURNED_DOUBT = 0.8
"""Profiles tell people apart less well. Among only those, a score is divided by 1 plus this."""


def highest(values: Array, count: int) -> Array:
    """The indices of the `count` highest values, in no order."""
    return np.arange(len(values)) if len(values) <= count else values.argpartition(-count)[-count:]


@dataclass(frozen=True)
class Cohort:
    """The unit vectors of strangers, of whom the last `turned` are seen from the side."""

    vectors: Array
    turned: int = 0

    def with_more(self, vectors: Array) -> "Cohort":
        """These strangers, behind some others."""
        return Cohort(np.vstack([vectors, self.vectors]), self.turned)


@dataclass(frozen=True)
class Network:
    """Unit vectors: the enrolled `views`, whose people are the numbers `owners`, and strangers."""

    views: Array
    owners: Array
    background: Cohort

    def scores(self, vector: Array, without: int | None = None) -> list[tuple[float, int]]:
        """(score, person) for those nearest to a face, best first, as if `without` were absent.

        A score is the person's output over the norm of their output function. That is a cosine,
        and a stranger's does not grow with the number of views enrolled. It is lowered by the
        share of profiles among the nearest strangers, which tells how far the face is turned.
        """
        cosines = self.views @ vector
        if without is not None:
            cosines[self.owners == without] = -np.inf
        people: list[int] = []
        chosen = []
        while len(people) < SHORTLIST and cosines.max(initial=-np.inf) > -np.inf:
            people.append(int(self.owners[cosines.argmax()]))
            own = np.flatnonzero(self.owners == people[-1])
            chosen.append(own[highest(cosines[own], VIEWS)])
            cosines[own] = -np.inf
        if not people:
            return []
        strangers = self.background.vectors
        others = np.concatenate([cosines, strangers @ vector])
        rivals = highest(others, RIVALS)
        rivals = rivals[others[rivals] > -np.inf]
        enrolled = np.concatenate([*chosen, rivals[rivals < len(cosines)]])
        near = rivals[rivals >= len(cosines)] - len(cosines)
        turned = np.count_nonzero(near >= len(strangers) - self.background.turned) / max(
            len(near), 1
        )
        centres = np.concatenate([self.views[enrolled], strangers[near]])
        targets = np.zeros((len(centres), len(people)), np.float32)
        targets[: len(enrolled)] = self.owners[enrolled, None] == people
        activities = rbf.hidden(np.vstack([vector, centres]), centres, WIDTH, normalise=False)
        weights = rbf.solve(activities[1:], targets, RIDGE)
        scores = activities[0] @ weights / np.sqrt((weights * targets).sum(0))
        scores /= 1 + TURNED_DOUBT * turned
        return sorted(zip(scores.tolist(), people, strict=True), reverse=True)
