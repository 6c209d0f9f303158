"""The decision: a name, or unknown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mien.faces import Array, Face, landmarks_of
from mien.features.embedders import Embedder
from mien.matching.calibration import FALSE_ACCEPT_RATE, Calibration
from mien.matching.network import Network
from mien.media.pictures import Picture

OWN_TRIALS = 128
CAUTION = 1.28
"""Standard errors to a one-sided 90% bound."""

RIVALRY = 0.7
"""A second person who would be named alone, with this share of the first's score, is a rival."""


@dataclass(frozen=True)
class Match:
    """The best fitting person, whether they may be named, and the evidence."""

    candidate: str | None
    accepted: bool
    probability: float | None
    score: float

    def label(self, face: Face) -> Face:
        """The face with this answer."""
        name = self.candidate if self.accepted else None
        return replace(face, name=name, candidate=self.candidate, probability=self.probability)


@dataclass(frozen=True)
class Matcher:
    """A gallery as it stood at one moment. Threads may share it.

    Of the `calibrations`, the user's comes last. Strangers from one camera resemble each other more
    than those of any trial did. A gallery is therefore treated as no smaller than the trial
    galleries, or than `least_people` if given.
    """

    features: Embedder
    network: Network
    names: Mapping[int, str]
    calibrations: Sequence[Calibration]
    least_people: int | None = None
    shift: float = 0.0

    def people(self, calibration: Calibration) -> int:
        """The size of gallery to allow for."""
        return max(len(self.names), self.least_people or calibration.size)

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
        error = math.sqrt(3 / len(self.names))  # of an exponential's quartile, in decays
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

    def match(self, vector: Array, rate: float, without: int | None = None) -> Match:
        """Who a vector is, leaving out the person `without`."""
        ranked = self.network.scores(vector, without)
        if not ranked:
            return Match(None, False, None, -math.inf)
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
        return Match(self.names[person], accepted, probability, score)

    def label(self, faces: Sequence[Face], vectors: Array, rate: float) -> list[Face]:
        """The faces with their names."""
        return [
            self.match(vector, rate).label(face)
            for face, vector in zip(faces, vectors, strict=True)
        ]

    def identify(self, picture: Picture, faces: Sequence[Face], rate: float) -> list[Face]:
        """Describe and name the faces of a picture."""
        return self.label(faces, self.features(picture, landmarks_of(faces)), rate) if faces else []

    def among(self, *people: Array, least_people: int) -> "Matcher":
        """A matcher with the same strangers for other people, given as each one's views."""
        owners = np.repeat(np.arange(len(people)), [len(views) for views in people])
        network = Network(np.concatenate(people), owners, self.network.background)
        names = {number: str(number) for number in range(len(people))}
        return replace(self, network=network, names=names, least_people=least_people, shift=0.0)
