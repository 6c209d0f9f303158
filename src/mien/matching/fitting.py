"""Fit a calibration to trials: enrol some people, and ask for the faces of others."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mien.faces import Array
from mien.matching.calibration import FALSE_ACCEPT_RATE, TAIL, Calibration, evidence
from mien.matching.cohort import Cohort
from mien.matching.scoring import Scorer

TRUSTED = 0.8
"""The rest of the tail counts only as that high."""

REPEATED = 5
"""So many decays beyond the onset, most strangers are an enrolled person under another name."""

ALIKE = 0.01
"""The share of strangers that are `alike` with one person."""

FEWEST_KNOWN = 100
"""With fewer faces of the enrolled than this, the odds are taken from the strangers' tail alone."""


@dataclass(frozen=True)
class Sample:
    """Faces: their unit vectors, their quality, and the number of each one's person."""

    vectors: Array
    quality: Array
    people: Array

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, rows: Array | slice) -> "Sample":
        return Sample(self.vectors[rows], self.quality[rows], self.people[rows])

    @classmethod
    def joined(cls, parts: Iterable["Sample"]) -> "Sample":
        """Some samples, one after the other."""
        columns = zip(*((part.vectors, part.quality, part.people) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def ranks(self) -> Array:
        """For each face, how many of the same person come before it."""
        order = np.argsort(self.people, kind="stable")
        ranks, ordered = np.empty(len(self), int), self.people[order]
        ranks[order] = np.arange(len(self)) - np.searchsorted(ordered, ordered)
        return ranks

    def scorer(self, cohort: Cohort) -> Scorer:
        """These faces as a gallery."""
        return Scorer(cohort, self.vectors, self.people, self.quality)


@dataclass(frozen=True)
class Trial:
    """A gallery's size, and for each face asked about: its best score, whether its person was
    enrolled, whether they came first, and its cosine with the first's nearest view.
    """

    size: float
    scores: Array
    known: Array
    right: Array
    cosines: Array

    @classmethod
    def run(cls, cohort: Cohort, enrolled: Sample, asked: Sample) -> "Trial":
        """Enrol some faces and ask for others."""
        scorer = enrolled.scorer(cohort)
        found = scorer(asked.vectors, asked.quality)
        first = found.people[:, 0]
        theirs = enrolled.people == first[:, None]
        cosines = (asked.vectors @ enrolled.vectors.T).max(1, where=theirs, initial=-1)
        known = np.isin(asked.people, enrolled.people)
        return cls(scorer.size, found.scores[:, 0], known, first == asked.people, cosines)

    @classmethod
    def joined(cls, parts: Sequence["Trial"]) -> "Trial":
        """Some trials of about one size as one."""
        sizes, *columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(float(np.mean(sizes)), *map(np.concatenate, columns))


def tail(scores: Array) -> tuple[float, float]:
    """The onset and the decay of an exponential tail."""
    onset = float(np.quantile(scores, 1 - TAIL))
    excess = scores[scores >= onset] - onset
    return onset, max(float(excess.clip(max=np.quantile(excess, TRUSTED)).mean()) / TRUSTED, 1e-3)


def without_repeats(scores: Array) -> Array:
    """Strangers' scores, but for those who are plainly enrolled. Every large set has some."""
    for _ in range(3):
        onset, decay = tail(scores)
        scores = scores[scores <= onset + REPEATED * decay]
    return scores


def odds(trial: Trial, onset: float, decay: float) -> tuple[float, float]:
    """The slope and the intercept of the log odds, with half the weight on strangers.

    For want of enrolled faces, their scores are taken to be uniform up to three times the default
    threshold, and the odds to follow the strangers' tail there.
    """
    if min(trial.right.sum(), (~trial.right).sum()) < FEWEST_KNOWN:
        level = onset + decay * math.log(TAIL / FALSE_ACCEPT_RATE)
        slope, there = (level + onset) / decay, math.log(decay / FALSE_ACCEPT_RATE / (3 * level))
        return slope, there - slope * float(evidence(level, onset))
    from sklearn.linear_model import LogisticRegression

    weights = np.where(trial.known, 1, trial.known.sum() / (~trial.known).sum())
    fitted = LogisticRegression(C=100).fit(
        evidence(trial.scores, onset)[:, None], trial.right, weights
    )
    return max(float(fitted.coef_[0, 0]), 1.0), float(fitted.intercept_[0])


def alike(cohort: Cohort, sample: Sample, rng: "np.random.Generator") -> float:
    """The score with one person, whatever the quality, that a share `ALIKE` of strangers reach."""
    everyone, counts = np.unique(sample.people, return_counts=True)
    scores = []
    for person in everyone[np.argsort(rng.random(len(counts)) - (counts > 2))[:200]]:
        own = sample.vectors[sample.people == person][:4]
        others = rng.permutation(np.flatnonzero(sample.people != person))[:40]
        scorer = Scorer(cohort, own, np.zeros(len(own), int))
        scores.append(scorer(sample.vectors[others], count=1).scores[:, 0])
    return float(np.quantile(np.concatenate(scores), 1 - ALIKE))


def fit(kinds: Sequence[Trial], alike: float, strangers: int) -> Calibration:
    """The calibration that holds for the worst of some kinds of faces, of so many `strangers`.

    The kinds share their decay. The size of gallery and the odds are those of the first.
    """
    pooled = Trial.joined(kinds)
    each = [without_repeats(kind.scores[~kind.known]) for kind in kinds]
    onsets = [tail(scores)[0] for scores in each]
    decay = tail(np.concatenate([s - onset for s, onset in zip(each, onsets, strict=True)]))[1]
    # The mean of k exponential excesses is uncertain by 1/sqrt(k); take its upper 95% bound.
    onset, decay = max(*onsets, 1e-3), decay * (1 + 1.645 / math.sqrt(TAIL * strangers))
    high = pooled.cosines[pooled.scores >= min(onset, pooled.scores.max())]
    least = float(np.quantile(high, 0.001))
    return Calibration(kinds[0].size, onset, decay, *odds(kinds[0], onset, decay), alike, least)
