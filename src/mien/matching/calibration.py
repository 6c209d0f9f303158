"""From a network's scores to a threshold and a probability, by trials on labelled faces."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mien.errors import DataError, OptionError
from mien.faces import Array, sigmoid
from mien.matching.network import Cohort, Network

FALSE_ACCEPT_RATE = 0.01
FEWEST_STRANGERS = 20
MOST_BACKGROUND = 2400
TRIAL_SIZE = 400
STRANGER_SHARE = 0.7
"""A probability assumes that this share of the faces asked about are strangers."""

TAIL = 0.1
"""The share of strangers' best scores to which an exponential tail is fitted."""

TRUSTED = 0.98
"""The rest of the tail counts only as that high: some strangers are one person under two names."""


def check_rate(rate: float) -> None:
    """Refuse a false accept rate that is none."""
    if not 0 < rate < 1:
        raise OptionError(f"expected a false accept rate between 0 and 1, got {rate}")


@dataclass(frozen=True)
class Calibration:
    """How scores behaved in trial galleries of `size` people.

    A share `TAIL` of strangers scored above `onset`, and e times fewer for each `decay` beyond.
    With as many strangers as enrolled faces, the odds of being right were
    exp(`slope` * score + `intercept`).
    """

    size: int
    onset: float
    decay: float
    slope: float
    intercept: float

    def threshold(self, rate: float, people: int) -> float:
        """The score that a share `rate` of strangers reach against that many people."""
        return self.onset + self.decay * math.log(TAIL * people / self.size / rate)

    def logit(self, score: float, people: int) -> float:
        """The log odds that the best of that many people is the right one."""
        rarity = people / self.size * STRANGER_SHARE / (1 - STRANGER_SHARE)
        return self.slope * score + self.intercept - math.log(rarity)


@dataclass(frozen=True)
class Sample:
    """Unit vectors, the number of each one's person, and whether it may serve as background."""

    vectors: Array
    people: Array
    is_stranger: Array

    def background(self) -> Array:
        """The indices of the background: every stranger's first face, then their second, ..."""
        order = np.argsort(ranks(self.people), kind="stable")
        return order[self.is_stranger[order]][:MOST_BACKGROUND]


def ranks(people: Array) -> Array:
    """For each face, how many of the same person come before it."""
    order = np.argsort(people, kind="stable")
    result = np.empty(len(people), int)
    result[order] = np.arange(len(people)) - np.searchsorted(people[order], people[order])
    return result


def trial(sample: Sample, enrolled: Array, asked: Array, extra: Cohort) -> tuple[Array, Array]:
    """Enrol some faces and ask for others: each one's best score, and whether it is right.

    No face meets itself, or its own person in the background. `extra` is further background.
    """
    rows = sample.background()
    rows = rows[~np.isin(sample.people[rows], sample.people[enrolled])]
    whole = Network(
        sample.vectors[enrolled], sample.people[enrolled], extra.with_more(sample.vectors[rows])
    )
    results = []
    for face in asked:
        network, person = whole, sample.people[face]
        if (others := enrolled != face).sum() < len(enrolled):
            network = replace(whole, views=whole.views[others], owners=whole.owners[others])
        own = np.flatnonzero(sample.people[rows] == person)
        whole.background.vectors[own] *= -1  # as far from this face as can be
        score, best = network.scores(sample.vectors[face])[0]
        whole.background.vectors[own] *= -1
        results.append((score, best == person))
    scores, right = np.array(results).reshape(-1, 2).T
    return scores, right.astype(bool)


def fit(sample: Sample, extra: Cohort) -> Calibration:
    """Enrol random halves of the people, with one photo or three, and ask for everyone else."""
    everyone, counts = np.unique(sample.people, return_counts=True)
    if (strangers := len(set(sample.people[sample.is_stranger]))) < FEWEST_STRANGERS:
        raise DataError(
            f"calibration needs faces of {FEWEST_STRANGERS} strangers or more, got {strangers}"
        )
    rng, size = np.random.default_rng(0), min(TRIAL_SIZE, len(everyone) // 2)
    trials = []
    for number in range(max(4, min(16, 6000 // len(sample.people)))):
        several_first = rng.random(len(everyone)) - (counts > 1) * (number % 4 < 2)
        member = np.isin(sample.people, everyone[several_first.argsort()[:size]])
        spare = counts[np.searchsorted(everyone, sample.people)] - 1
        order = rng.permutation(len(member))
        place = ranks(sample.people[order])[order.argsort()]
        enrolled = member & (place < np.clip(spare, 1, 3 if number % 2 else 1))
        asked = np.flatnonzero(~enrolled & (place < 10))
        asked = rng.permutation(asked)[:4000]
        trials.append((*trial(sample, np.flatnonzero(enrolled), asked, extra), member[asked]))
    scores, right, known = (np.concatenate(part) for part in zip(*trials, strict=True))
    onset = float(np.quantile(scores[~known], 1 - TAIL))
    excess = scores[~known & (scores >= onset)] - onset
    decay = max(float(excess.clip(max=np.quantile(excess, TRUSTED)).mean()) / TRUSTED, 1e-3)
    slope, intercept = odds(scores, right, known, onset, decay)
    # The mean of k exponential excesses is uncertain by 1/sqrt(k); take its upper 95% bound.
    margin = 1 + 1.645 / math.sqrt(TAIL * np.minimum(counts, 3).sum())
    return Calibration(size, onset, decay * margin, slope, intercept)


def odds(
    scores: Array, right: Array, known: Array, onset: float, decay: float
) -> tuple[float, float]:
    """Logistic regression with half the weight on strangers.

    It leans, for want of enrolled faces, on what the tail says if their scores are uniform.
    """
    terms = np.stack([(scores - onset) / decay, np.ones(len(scores))], 1)
    weights = np.where(known, 1, known.sum() / (~known).sum())
    prior = np.array([1, math.log(decay / TAIL)])
    fitted = prior.copy()
    for _ in range(200):  # half steps of Newton's method
        said = sigmoid(terms @ fitted)
        curvature = terms.T * weights * said * (1 - said) @ terms + 4 * np.eye(2)
        fitted -= (
            np.linalg.solve(curvature, terms.T @ (weights * (said - right)) + 4 * (fitted - prior))
            / 2
        )
    return float(fitted[0] / decay), float(fitted[1] - fitted[0] * onset / decay)
