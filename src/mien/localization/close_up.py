"""The close-up: eyes, nose and mouth in a window, and whether it is a face at all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mien.faces import MIRRORED, Array, Box, Face, Point, roll_of
from mien.localization.geometry import CLOSE_UP, box_window
from mien.media.pictures import Picture
from mien.media.windows import Window
from mien.weights import OnnxNetwork

BATCH = 16
CLOSE_ZOOM = 1.4

MOST_ROLL, MOST_SLIP = 0.2, 4
"""The radians, and the window's pixels, by which a face may be off in a look that is kept."""


class Sighting(NamedTuple):
    """A face's four points, its box, and the logit of its being one.

    These are plain numbers, since for a few faces NumPy's calls cost more than the arithmetic.
    """

    landmarks: list[Point]
    box: Box
    logit: float

    def face(self, confidence: float) -> Face:
        """This as a result."""
        return Face.of(self.box, self.landmarks, confidence)

    def close_window(self) -> Window:
        """The window for a close look, in which the face is upright."""
        return box_window(self.box, CLOSE_ZOOM, roll_of(self.landmarks))

    def suits(self, window: Window) -> bool:
        """Whether the face was about upright, and in the middle of a window."""
        best = self.close_window()
        slip = math.hypot(best.x - window.x, best.y - window.y) / window.step
        return abs(best.roll - window.roll) <= MOST_ROLL and slip <= MOST_SLIP


def look(
    model: OnnxNetwork, picture: Picture, windows: Sequence[Window], mirrored: int = 0
) -> list[Sighting]:
    """What each window shows. The first `mirrored` are averaged with their mirror images."""
    sightings = []
    for start in range(0, len(windows), BATCH):
        part = windows[start : start + BATCH]
        sightings += read(model, part, picture.cuts(part, min(max(mirrored - start, 0), len(part))))
    return sightings


def read(model: OnnxNetwork, windows: Sequence[Window], pixels: Array) -> list[Sighting]:
    """What some windows show, given their pixels as `Picture.cuts` makes them."""
    landmarks, boxes, logits = (each.tolist() for each in model(pixels))
    sightings = []
    for n, window in enumerate(windows):
        marks, logit, (left, top, right, bottom) = landmarks[n], logits[n], boxes[n]
        if (twin := len(windows) + n) < len(pixels):
            pairs = zip(marks, (landmarks[twin][k] for k in MIRRORED), strict=True)
            marks = [((x + CLOSE_UP - 1 - u) / 2, (y + v) / 2) for (x, y), (u, v) in pairs]
            logit = (logit + logits[twin]) / 2
        *marks, (x, y) = window.to_picture([*marks, ((left + right) / 2, (top + bottom) / 2)])
        dx, dy = (right - left) * window.step / 2, (bottom - top) * window.step / 2
        sightings.append(Sighting(marks, (x - dx, y - dy, x + dx, y + dy), logit))
    return sightings
