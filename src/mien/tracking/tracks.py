"""One followed face: where it is, how it moves, and whether it is still the same face."""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import starmap

import numpy as np

from mien.faces import Array, Face, roll_of
from mien.localization.geometry import box_window
from mien.matching.matcher import Matcher
from mien.media.windows import Window
from mien.tracking.evidence import Evidence, View
from mien.tracking.template import Template

CLEAR = 0.75
"""The quality from which a view can show that a face is someone else."""

STILL = 0.025
"""Movement of less than this share of a face's size is taken for jitter, and damped."""


class Likeness(IntEnum):
    """How a new view fits a track."""

    OTHER = 0
    POSSIBLE = 1
    SAME = 2


def pattern(pixels: Array, step: int) -> Array:
    """A thumbnail of unit length and zero mean; the product of two is their correlation."""
    values = pixels[step // 2 :: step, step // 2 :: step, 1].astype(np.float32).ravel()
    values -= values.sum() / len(values)
    return values / (np.sqrt(values @ values) + 1e-3)


def middle(face: Face) -> complex:
    """The mean of a face's points, as x + iy."""
    return sum(starmap(complex, face.landmark_xy)) / 4


@dataclass(eq=False)
class Track:
    """A face over time. `face` is steadied, and `speed` is x + iy in pixels a second.

    `look` and `template` are from the last frame in which the close-up saw it.
    """

    number: int
    face: Face
    seen: float
    speed: complex = 0j
    template: Template | None = None
    evidence: Evidence = field(default_factory=Evidence)
    look: Array | None = None
    latest: View | None = None
    former: list[View] = field(default_factory=list)
    described: float = -np.inf
    visible: bool = True
    before_cut: bool = False

    def drift(self, now: float) -> complex:
        """How far the face has probably moved since it was seen."""
        return self.speed * min(now - self.seen, 0.5)

    def window(self, now: float) -> Window:
        """Where to look for it."""
        drift, roll = self.drift(now), min(max(roll_of(self.face.landmark_xy), -0.8), 0.8)
        return box_window(self.face.moved(drift.real, drift.imag).box, 1, roll)

    def unchanged(self, pixels: Array, now: float) -> Face | None:
        """The face, if it has only moved since the close-up saw it."""
        if not self.template:
            return None
        shift = middle(self.face) + self.drift(now) - middle(self.template.face)
        return self.template.find(pixels, shift.real, shift.imag)

    def move(self, face: Face, now: float) -> None:
        """Take a new sighting: at once if the face has moved, and gradually if it has not."""
        if self.visible:
            old = self.face
            shifts = [
                (x - u, y - v)
                for (x, y), (u, v) in zip(face.landmark_xy, old.landmark_xy, strict=True)
            ]
            travel = middle(face) - middle(old)
            if now > self.seen:
                self.speed = (self.speed + travel / (now - self.seen)) / 2
            gain = min(
                max(sum(abs(x) + abs(y) for x, y in shifts) / 6 / (STILL * face.size), 0.2), 1
            )
            sides = zip(old.box, 2 * (travel.real, travel.imag), face.box, strict=True)
            face = Face.of(
                (0.6 * (side + gain * shift) + 0.4 * new for side, shift, new in sides),
                (
                    (u + gain * x, v + gain * y)
                    for (u, v), (x, y) in zip(old.landmark_xy, shifts, strict=True)
                ),
                face.confidence,
            )
        self.face, self.seen, self.visible, self.before_cut = face, now, True, False

    def is_near(self, face: Face, now: float) -> bool:
        """Whether this lost face could have come back as that one."""
        size, shift = self.face.size, middle(face) - middle(self.face)
        apart = min(abs(shift), abs(shift - self.drift(now)))
        return (
            not self.before_cut
            and apart < size * (0.7 + now - self.seen)
            and 0.5 < face.size / size < 2
        )

    def likeness(self, view: View, matcher: Matcher) -> tuple[Likeness, float]:
        """How well a view fits those seen so far, and its score.

        The `former` views, from before a doubt, can save the track's number but not its name.
        """

        def fit(views: list[View]) -> tuple[Likeness, float]:
            own = matcher.among(np.array([each.vector for each in views]), least_people=1)
            score = own.network.scores(view.vector)[0][0]
            if score >= own.threshold(1e-5):
                return Likeness.SAME, score
            telling = min(view.quality, max(each.quality for each in views)) >= CLEAR
            other = telling and score < own.threshold(0.002)
            return Likeness.OTHER if other else Likeness.POSSIBLE, score

        likeness, score = fit([*self.evidence.views, *([self.latest] if self.latest else [])])
        if likeness is Likeness.OTHER and self.former and fit(self.former)[0] is Likeness.SAME:
            return Likeness.POSSIBLE, score
        return likeness, score
