"""What a score means: the threshold for a false accept rate, and the odds of being right."""

import math
from dataclasses import dataclass

import numpy as np

from mien.errors import OptionError
from mien.faces import Array

FALSE_ACCEPT_RATE = 0.01

STRANGER_SHARE = 0.7
"""A probability assumes that this share of the faces asked about are strangers."""

TAIL = 0.1
"""The share of strangers' best scores to which an exponential tail is fitted."""


def check_rate(rate: float) -> None:
    """Refuse a false accept rate that is none."""
    if not 0 < rate < 1:
        raise OptionError(f"expected a false accept rate between 0 and 1, got {rate}")


def evidence(scores: Array | float, onset: float) -> Array:
    """What the log odds are linear in. It rises ever more slowly, as labels are never certain."""
    return np.log1p(np.maximum(scores, 0) / onset)


@dataclass(frozen=True)
class Calibration:
    """How scores behaved in trial galleries.

    Against `size` people, a share `TAIL` of strangers scored above `onset`, and e times fewer for
    each `decay` beyond. A smaller gallery counts as that size, since its strangers often share a
    camera or a family with the enrolled. With as many strangers as enrolled faces, the odds of
    being right were exp(`slope` * `evidence` + `intercept`).

    Against one person, few strangers reached `alike`. Hardly any face that reached `onset` had a
    cosine below `least_cosine` with the nearest view. An endless track gives a stranger as many
    chances as `track_looks` single faces.

    A gallery of a few people is often a family, and has too few rivals to learn their looks from.
    It needs up to `kinship` more.
    """

    size: float
    onset: float
    decay: float
    slope: float
    intercept: float
    alike: float
    least_cosine: float
    track_looks: float = 4.0
    kinship: float = 0.0

    def threshold(self, rate: float, people: float = 0) -> float:
        """The score that a share `rate` of strangers reach against so many people."""
        crowd, people = max(people / self.size, 1), max(people, 1)
        family = self.kinship * (1 - 1 / people) * max(1 - people / self.size, 0)
        return self.onset + self.decay * math.log(crowd * TAIL / rate) + family

    def logits(self, scores: Array, people: float = 0) -> Array:
        """The log odds of the people with these scores against a stranger."""
        rarity = math.log(max(people / self.size, 1))
        prior = math.log((1 - STRANGER_SHARE) / STRANGER_SHARE)
        return self.slope * evidence(scores, self.onset) + self.intercept + prior - rarity
