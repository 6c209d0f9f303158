"""Follow a face that the networks have lost, for as long as half of it looks as it did."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from mien.blurring.search import LIKELY, SURE, Covers
from mien.faces import Array, box_sides, iou

SIDE, REACH = 16, 3
"""A template's samples along each side, and by how many it may move from one look to the next."""

ALIKE = 0.8
"""The correlation with the template that the left, right, upper or lower half must keep."""

PATIENCE = 30.0
"""Seconds after its last sighting for which a face is followed."""


@cache
def halves() -> Array:
    """Which of a template's samples are in each half."""
    rows, columns = np.indices((SIDE, SIDE)).reshape(2, -1) < SIDE // 2
    return np.column_stack([rows, ~rows, columns, ~columns]).astype(np.float32)


def samples(green: Image.Image, box: Array, reach: int = 0) -> Array:
    """The means of a grid's cells on a box, and of `reach` more on every side."""
    margin = np.tile(box_sides(box) * reach / SIDE, 2) * (-1, -1, 1, 1)
    patch = green.crop(tuple((box + margin).tolist()))
    return np.asarray(patch.resize((SIDE + 2 * reach,) * 2, Image.Resampling.BOX), np.float32)


@dataclass(frozen=True)
class Remembered:
    """Where a face is, and what it looked like when it was last sighted, at `time`."""

    box: Array
    template: Array
    time: float

    def found_in(self, green: Image.Image) -> "Remembered | None":
        """The face where it is now, if it is still near."""
        places = sliding_window_view(samples(green, self.box, REACH), (SIDE, SIDE))
        new, old = places.reshape(-1, SIDE**2), self.template.ravel()

        def covariances(first: Array, second: Array) -> Array:
            sums = (first @ halves()) * (second @ halves())
            return (first * second) @ halves() - sums / (SIDE**2 / 2)

        noise = SIDE**2  # so that plain patches are alike to nothing
        spreads = np.sqrt((covariances(new, new) + noise) * (covariances(old, old) + noise))
        fits = (covariances(new, old) / spreads).max(1)
        down, across = divmod(int(fits.argmax()), 2 * REACH + 1)
        shift = box_sides(self.box) * (across - REACH, down - REACH) / SIDE
        return replace(self, box=self.box + np.tile(shift, 2)) if fits.max() >= ALIKE else None


class Lingering:
    """The faces that were sure at some time. Call it with each frame that was looked at."""

    def __init__(self) -> None:
        self.faces: list[Remembered] = []

    def __call__(self, green: Image.Image, time: float, found: Covers) -> Covers:
        """What was found, and the faces that are still there although they were not."""
        likely = found.where(found.confidence >= LIKELY)
        is_same = iou(likely.boxes, np.reshape([face.box for face in self.faces], (-1, 4))) > 0.4
        missed = (
            face.found_in(green)
            for face, is_seen in zip(self.faces, is_same.sum(0), strict=True)
            if not is_seen and time - face.time <= PATIENCE
        )
        followed = list(filter(None, missed))
        seen = likely.boxes[(likely.confidence >= SURE) | is_same.any(1)]
        self.faces = followed + [Remembered(box, samples(green, box), time) for box in seen]
        boxes = np.reshape([face.box for face in followed], (-1, 4))
        return Covers.joined([found, Covers(boxes, np.full(len(boxes), SURE))])
