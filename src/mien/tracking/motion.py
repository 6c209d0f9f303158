"""Where a followed face is, and where it should be next."""

from dataclasses import dataclass
from itertools import starmap

from mien.faces import Face, roll_of
from mien.localization.geometry import box_window
from mien.media.windows import Window

JITTER = 0.025
"""Movement of less than this share of a face's size is taken for noise, and damped."""

HORIZON = 0.5
"""Seconds for which a lost face is taken to move on as it did."""


def centroid(face: Face) -> complex:
    """The mean of a face's landmarks, as x + iy."""
    return sum(starmap(complex, face.landmark_xy)) / 4


@dataclass
class Motion:
    """A smoothed `face` as of `time`, at a constant `velocity` of x + iy pixels a second."""

    face: Face
    time: float
    velocity: complex = 0j

    def drift(self, now: float) -> complex:
        """How far the face has probably moved since it was seen."""
        return self.velocity * min(now - self.time, HORIZON)

    def predict(self, now: float) -> Window:
        """The close-up's window on where the face should be."""
        drift, roll = self.drift(now), min(max(roll_of(self.face.landmark_xy), -0.8), 0.8)
        return box_window(self.face.moved(drift.real, drift.imag).box, 1, roll)

    def update(self, face: Face, now: float) -> None:
        """Take a measurement: at once if the face has moved, and gradually if it has not."""
        old = self.face
        shifts = [
            (x - u, y - v) for (x, y), (u, v) in zip(face.landmark_xy, old.landmark_xy, strict=True)
        ]
        travel = centroid(face) - centroid(old)
        if now > self.time:
            self.velocity = (self.velocity + travel / (now - self.time)) / 2
        gain = min(max(sum(abs(x) + abs(y) for x, y in shifts) / 6 / (JITTER * face.size), 0.2), 1)
        sides = zip(old.box, 2 * (travel.real, travel.imag), face.box, strict=True)
        box = (0.6 * (side + gain * shift) + 0.4 * new for side, shift, new in sides)
        landmarks = (
            (u + gain * x, v + gain * y)
            for (u, v), (x, y) in zip(old.landmark_xy, shifts, strict=True)
        )
        self.face, self.time = Face.of(box, landmarks, face.confidence), now

    def gates(self, face: Face, now: float) -> bool:
        """Whether this face, if lost, could have come back as that one."""
        size, shift = self.face.size, centroid(face) - centroid(self.face)
        apart = min(abs(shift), abs(shift - self.drift(now)))
        return apart < size * (0.7 + now - self.time) and 0.5 < face.size / size < 2
