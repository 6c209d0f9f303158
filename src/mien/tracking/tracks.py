"""One followed face: where it is, how it moves, and whether it is still the same face."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from mien.faces import Array, box_centres, box_sizes, roll_of
from mien.localization.geometry import box_window
from mien.media.windows import Window
from mien.recognition.matcher import Matcher
from mien.tracking.evidence import Evidence, View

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


@dataclass(eq=False)
class Track:
    """A face over time. `box` and `points` are steadied, and `speed` is in pixels a second."""

    number: int
    box: Array
    points: Array
    confidence: float
    seen: float
    speed: Array = field(default_factory=lambda: np.zeros(2))
    evidence: Evidence = field(default_factory=Evidence)
    look: Array | None = None
    latest: View | None = None
    former: list[View] = field(default_factory=list)
    described: float = -np.inf
    visible: bool = True
    before_cut: bool = False

    def drift(self, now: float) -> Array:
        """How far the face has probably moved since it was seen."""
        return self.speed * min(now - self.seen, 0.5)

    def window(self, now: float) -> Window:
        """Where to look for it."""
        window, (dx, dy) = box_window(self.box), self.drift(now).tolist()
        roll = min(max(roll_of(self.points), -0.8), 0.8)
        return Window(window.x + dx, window.y + dy, window.step, roll, window.size)

    def move(self, box: Array, points: Array, confidence: float, now: float) -> None:
        """Take a new sighting: at once if the face has moved, and gradually if it has not."""
        shift, limit = points - self.points, STILL * float(box_sizes(box))
        travel = shift.sum(0) / 4
        if self.visible and now > self.seen:
            self.speed = (self.speed + travel / (now - self.seen)) / 2
        gain = min(max(float(np.abs(shift).sum()) / 6 / limit, 0.2), 1) if self.visible else 1.0
        carried = self.box + gain * np.concatenate([travel, travel])
        self.box = carried + (box - carried) * (0.4 if self.visible else 1.0)
        self.points = self.points + gain * shift
        self.confidence, self.seen, self.visible, self.before_cut = confidence, now, True, False

    def is_near(self, box: Array, now: float) -> bool:
        """Whether this lost face could have come back as that box."""
        size, centre = box_sizes(self.box), box_centres(self.box)
        apart = min(
            np.hypot(*(box_centres(box) - place)) for place in (centre, centre + self.drift(now))
        )
        return bool(
            not self.before_cut
            and apart < size * (0.7 + now - self.seen)
            and 0.5 < box_sizes(box) / size < 2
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
