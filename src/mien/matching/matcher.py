"""The decision: a name, or unknown."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mien.faces import Array
from mien.matching.calibration import FALSE_ACCEPT_RATE, Calibration
from mien.matching.network import Network

OWN_TRIALS = 128
CAUTION = 1.28
"""Standard errors to a one-sided 90% bound."""

RIVALRY = 0.7
"""A second person who would be named alone, with this share of the first's score, is a rival."""


@dataclass(frozen=True)
class Matches:
    """For each of n faces, the best few `people`, best first and -1 for nobody, with their `scores`
    and `probabilities`, each (n, top); and whether the first is `accepted`, (n,).
    """

    people: Array
    scores: Array
    probabilities: Array
    accepted: Array


@dataclass(frozen=True)
class Match:
    """The best fitting person for one face, whether they may be named, and the evidence."""

    person: int
    accepted: bool
    probability: float
    score: float


@dataclass(frozen=True)
class Matcher:
    """A gallery as it stood at one moment. Threads may share it.

    Of the `calibrations`, the user's comes last. Strangers from one camera resemble each other more
    than those of any trial did. A gallery is therefore treated as no smaller than the trial
    galleries, or than `least_people` if given.
    """

    network: Network
    calibrations: Sequence[Calibration]
    least_people: int | None = None
    shift: float = 0.0

    @cached_property
    def count(self) -> int:
        """How many people have views."""
        return int(np.count_nonzero(np.bincount(self.network.owners)))

    def people(self, calibration: Calibration) -> int:
        """The size of gallery to allow for."""
        return max(self.count, self.least_people or calibration.size)

    def threshold(self, rate: float) -> float:
        """The score that at most a share `rate` of strangers reach, by every calibration."""
        return self.shift + max(
            each.threshold(rate, self.people(each)) for each in self.calibrations
        )

    def adapted(self) -> "Matcher":
        """This matcher, made stricter if the gallery's own people are unusually like each other.

        Each is a stranger to the rest, and likely from the same camera or family as the strangers
        to come. The calibration's tail is hung on the upper quartile of their scores, raised by
        its error, which is large for few people. Scores far
        above the threshold are left out, as those of one person under two names.
        """
        network, twice = self.network, self.threshold(FALSE_ACCEPT_RATE / 100)
        rows = np.linspace(0, len(network.views) - 1, min(len(network.views), OWN_TRIALS)).astype(
            int
        )
        trials = (network.scores(network.views[row], int(network.owners[row])) for row in rows)
        if not (scores := [ranked[0][0] for ranked in trials if ranked and ranked[0][0] < twice]):
            return self
        quartile = sorted(scores)[3 * len(scores) // 4]
        error = math.sqrt(3 / self.count)  # of an exponential's quartile, in decays
        decays = math.log(0.25 / FALSE_ACCEPT_RATE) + CAUTION * error
        needed = quartile + self.calibrations[0].decay * decays
        return replace(self, shift=max(needed - self.threshold(FALSE_ACCEPT_RATE), 0.0))

    def probability(self, scores: Sequence[float]) -> float:
        """That the first of some people's scores is the right person's, and not another's
        or none.
        """
        last = self.calibrations[-1]
        logits = [last.logit(score - self.shift, self.people(last)) for score in scores]
        return math.exp(logits[0] - np.logaddexp.reduce([0, *logits]))

    def match_one(self, vector: Array, rate: float, without: int | None = None) -> Match:
        """Who a vector is, leaving out the person `without`."""
        ranked = self.network.scores(vector, without)
        if not ranked:
            return Match(-1, False, 0.0, -math.inf)
        (score, person), threshold = ranked[0], self.threshold(rate)
        probability, accepted = self.probability([each for each, _ in ranked]), score >= threshold
        if without is None and len(ranked) > 1 and score + ranked[1][0] >= threshold:
            # Two people who look alike take from each other's output, so hear each one alone.
            second = self.network.scores(vector, without=person)[0]
            if second[0] >= threshold:
                first = self.network.scores(vector, without=second[1])[0][0]
                if second[0] >= RIVALRY * first:
                    accepted, probability = (
                        False,
                        self.probability([first]) * first / (first + second[0]),
                    )
        return Match(person, accepted, probability, score)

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

        `barred` gives, by a face's index, the people whom it is known not to be.
        """
        shape = len(vectors), top
        found = Matches(
            np.full(shape, -1), np.full(shape, -np.inf), np.zeros(shape), np.zeros(shape[0], bool)
        )
        for n, vector in enumerate(vectors):
            without = next(iter((barred or {}).get(n, ())), None)
            one = self.match_one(vector, rate, without)
            found.people[n, 0], found.scores[n, 0] = one.person, one.score
            found.probabilities[n, 0], found.accepted[n] = one.probability, one.accepted
        return found

    def contenders(self, vectors: Array, views: Array) -> Array:
        """Which faces are near enough to one of some views that they could be named after it."""
        return np.asarray((vectors @ views.T).max(1, initial=-1) > 0.35)

    def among(self, *people: Array, least_people: int) -> "Matcher":
        """A matcher with the same strangers for other people, given as each one's views."""
        owners = np.repeat(np.arange(len(people)), [len(views) for views in people])
        network = Network(np.concatenate(people), owners, self.network.background)
        return replace(self, network=network, least_people=least_people, shift=0.0)
