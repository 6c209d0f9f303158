"""What has been seen of one face, and the name that it earns."""

from dataclasses import dataclass, replace

import numpy as np

from mien.faces import Array, Face, axis_of
from mien.features.crops import Crop
from mien.features.embedders import unit
from mien.features.quality import LEAST_DETAIL, detail
from mien.media.pictures import Picture
from mien.recognizer import Answer, Recognizer

VIEWS = 8
ALIKE = 0.9
"""The cosine above which two views add nothing to each other."""


@dataclass(frozen=True)
class View:
    """A face's vector, how good a look it was from 0 to 1, and perhaps its crop."""

    vector: Array
    quality: float
    crop: Crop | None = None


def quality(picture: Picture, face: Face) -> float:
    """High for a face that is sure, large, sharp and turned toward the camera."""
    landmarks = face.landmarks
    facing = np.hypot(*(landmarks[1] - landmarks[0])) / max(np.hypot(*axis_of(landmarks)[1]), 1e-6)
    sharpness = (detail(picture, landmarks) - LEAST_DETAIL) / 0.1 + 0.4
    shares = np.clip([face.size / 64, facing / 0.8, sharpness], 0.25, 1)
    return face.confidence * float(shares.prod())


def best_different(views: list[View]) -> list[View]:
    """The best views of which no two are alike."""
    kept: list[View] = []
    for view in sorted(views, key=lambda view: -view.quality):
        if len(kept) < VIEWS and all(view.vector @ other.vector < ALIKE for other in kept):
            kept.append(view)
    return kept


class Evidence:
    """A track's best views, pooled as Howell and Buxton propose.

    Each time that the gallery is asked is one more chance to name a stranger. It is asked only
    when the views have become clearly better or different, and the k-th time gets
    4 / ((k + 3)(k + 4)) of the false accept rate, which sums to 1 however long the track lasts.
    """

    def __init__(self) -> None:
        self.asked = 0
        self.clear()

    def clear(self) -> None:
        """Drop the views and the name, but not the count of questions."""
        self.views: list[View] = []
        self.match: Answer | None = None
        self.weight = 0.0
        self.pooled: Array | None = None

    def add(self, view: View, gallery: Recognizer | None, rate: float) -> None:
        """Take in a view, and ask again if that is worth it."""
        self.views = best_different([*self.views, view])
        if gallery is None:
            return
        weights = np.array([each.quality**2 for each in self.views], np.float32) + 1e-6
        pooled = unit(weights @ np.array([each.vector for each in self.views]))
        alike = self.pooled is not None and pooled @ self.pooled >= ALIKE
        if alike and weights.sum() < 1.3 * self.weight:
            return
        named = self.match if self.match and self.match.accepted else None
        self.asked, self.weight, self.pooled = self.asked + 1, float(weights.sum()), pooled
        (self.match,) = gallery.ask(pooled[None], rate * 4 / ((self.asked + 3) * (self.asked + 4)))
        if (
            named
            and self.match.candidate == named.candidate
            and self.match.score >= gallery.matcher.threshold(rate)
        ):
            self.match = replace(self.match, accepted=True)
