"""The `Face` result and its geometry.

Coordinates are (x, y) in pixels of the picture as displayed, with (0, 0) at the centre of the
top-left pixel. Arrays of points are ordered image-left eye, image-right eye, nose, mouth.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Point = tuple[float, float]
Box = tuple[float, float, float, float]

MIRRORED = [1, 0, 2, 3]
"""The order of the points in a mirror image."""


@dataclass(frozen=True)
class Face:
    """One face in a picture.

    `box` is (x1, y1, x2, y2), forehead to chin. `name`, `candidate` and `probability` are set by a
    gallery, `track` by tracking and `group` by grouping.
    """

    box: Box
    eyes: tuple[Point, Point]
    nose: Point
    mouth: Point
    confidence: float
    name: str | None = None
    candidate: str | None = None
    probability: float | None = None
    track: int | None = None
    group: int | None = None

    @classmethod
    def from_arrays(
        cls, box: Array, points: Array, confidence: float, track: int | None = None
    ) -> "Face":
        """Build a face from a (4,) box and (4, 2) points."""
        left, right, nose, mouth = map(tuple, points.tolist())
        return cls(tuple(box.tolist()), (left, right), nose, mouth, float(confidence), track=track)

    @property
    def points(self) -> Array:
        """The eyes, nose and mouth as a (4, 2) array."""
        return np.array([*self.eyes, self.nose, self.mouth])

    @property
    def size(self) -> float:
        """The square root of the box's area, in pixels."""
        return float(box_sizes(np.array(self.box)))


def boxes_of(faces: Sequence[Face]) -> Array:
    """The faces' boxes as an (n, 4) array."""
    return np.array([face.box for face in faces]).reshape(-1, 4)


def points_of(faces: Sequence[Face]) -> Array:
    """The faces' points as an (n, 4, 2) array."""
    return np.array([face.points for face in faces]).reshape(-1, 4, 2)


def box_centres(boxes: Array) -> Array:
    """The centres of (..., 4) boxes."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def box_sides(boxes: Array) -> Array:
    """The widths and heights of (..., 4) boxes."""
    return boxes[..., 2:] - boxes[..., :2]


def box_sizes(boxes: Array) -> Array:
    """sqrt(width * height) of (..., 4) boxes."""
    return np.sqrt(np.maximum(box_sides(boxes), 0).prod(-1))


def boxes_around(centres: Array, sides: Array) -> Array:
    """The boxes with the given (..., 2) centres and sides."""
    return np.concatenate([centres - sides / 2, centres + sides / 2], axis=-1)


def intersections(first: Array, second: Array) -> Array:
    """The (n, m) areas shared by (n, 4) and (m, 4) boxes."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    sides = np.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def overlaps(first: Array, second: Array) -> Array:
    """The (n, m) intersections over union of (n, 4) and (m, 4) boxes."""
    shared = intersections(first, second)
    return shared / (
        box_sides(first).prod(-1)[:, None] + box_sides(second).prod(-1) - shared + 1e-9
    )


def axis_of(points: Array) -> tuple[Array, Array]:
    """The midpoint of the eyes, and the vector from there to the mouth.

    Scale and roll are taken from this axis because the distance between the eyes vanishes in
    profile.
    """
    between = (points[..., 0, :] + points[..., 1, :]) / 2
    return between, points[..., 3, :] - between


def roll_of(points: Array) -> float:
    """How far a face with these (4, 2) points is rolled, clockwise in radians."""
    x, y = axis_of(points)[1]
    return math.atan2(-x, y)


def box_from_points(points: Array) -> Array:
    """The usual box of faces with these (..., 4, 2) points, as fitted on WIDER FACE."""
    between, down = axis_of(points)
    length = np.linalg.norm(down, axis=-1, keepdims=True)
    apart = np.linalg.norm(points[..., 1, :] - points[..., 0, :], axis=-1, keepdims=True)
    turn = points[..., 2, :] - between - 0.55 * down
    centres = between + down * (0.22, 0.34) - turn * (0.97, 0.34)
    return boxes_around(centres, length * (1.41, 2.3) + apart * (0.76, 0.38))


def distinct(boxes: Array, scores: Array) -> list[int]:
    """The indices, best first, of the boxes that do not lie mostly on a better one."""
    order, kept = np.argsort(-scores, kind="stable"), []
    areas = box_sides(boxes).prod(-1)
    while len(order):
        kept.append(int(best := order[0]))
        if len(order := order[1:]):
            shared = intersections(boxes[[best]], boxes[order])[0]
            order = order[shared < 0.65 * np.minimum(areas[best], areas[order])]
    return kept


def logistic(logits: Array) -> Array:
    """Probabilities from logits."""
    return (1 + np.tanh(logits / 2)) / 2
