"""The `Face` result and its geometry.

Coordinates are (x, y) in pixels of the picture as displayed, with (0, 0) at the centre of the
top-left pixel. Arrays of points are ordered image-left eye, image-right eye, nose, mouth.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Point = tuple[float, float]
Box = tuple[float, float, float, float]

MIRRORED = [1, 0, 2, 3]
"""The order of the points in a mirror image."""

SAME_FACE = 0.65
"""A box that lies this much on another shows the same face, or a part of it."""

BLOCK = 32
"""So many boxes are compared with the rest at once: few NumPy calls, and linear memory."""


@dataclass(frozen=True)
class Face:
    """One face in a picture.

    `box` is (x1, y1, x2, y2), forehead to chin. `name`, `candidate` and `probability` are set by a
    gallery, and `candidates`, the best few as (name, probability), when it is asked for them.
    `track` is set by tracking and `group` by grouping. `page` counts from 1 in a file of several.
    A scanned face has an `id`, is `confirmed` if its name is a label, and in a video has a `time`.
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
    candidates: tuple[tuple[str, float], ...] = ()
    page: int | None = None
    time: float | None = None
    id: int | None = None
    confirmed: bool = False

    @classmethod
    def of(
        cls, box: Iterable[float], landmarks: Iterable[Iterable[float]], confidence: float
    ) -> "Face":
        """Build a face from a box's four numbers and four points."""
        x1, y1, x2, y2 = map(float, box)
        left, right, nose, mouth = ((float(x), float(y)) for x, y in landmarks)
        return cls((x1, y1, x2, y2), (left, right), nose, mouth, float(confidence))

    def moved(self, dx: float, dy: float, scale: float = 1.0) -> "Face":
        """Where this face is after its picture is scaled and then shifted, without any labels."""
        box = (side * scale + shift for side, shift in zip(self.box, (dx, dy, dx, dy), strict=True))
        return Face.of(
            box, ((x * scale + dx, y * scale + dy) for x, y in self.landmark_xy), self.confidence
        )

    @property
    def landmark_xy(self) -> tuple[Point, Point, Point, Point]:
        """The eyes, nose and mouth."""
        return *self.eyes, self.nose, self.mouth

    @property
    def landmarks(self) -> Array:
        """The eyes, nose and mouth as a (4, 2) array."""
        return np.array(self.landmark_xy)

    @property
    def size(self) -> float:
        """The square root of the box's area, in pixels."""
        left, top, right, bottom = self.box
        return math.sqrt(max(right - left, 0) * max(bottom - top, 0))


def boxes_of(faces: Sequence[Face]) -> Array:
    """The faces' boxes as an (n, 4) array."""
    return np.array([face.box for face in faces]).reshape(-1, 4)


def landmarks_of(faces: Sequence[Face]) -> Array:
    """The faces' points as an (n, 4, 2) array."""
    return np.array([face.landmark_xy for face in faces]).reshape(-1, 4, 2)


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
    (left, top, right, bottom), (x1, y1, x2, y2) = first.T[..., None], second.T
    across = np.minimum(right, x2) - np.maximum(left, x1)
    down = np.minimum(bottom, y2) - np.maximum(top, y1)
    return np.maximum(across, 0) * np.maximum(down, 0)


def box_areas(boxes: Array) -> Array:
    """The areas of (n, 4) boxes."""
    left, top, right, bottom = boxes.T
    return (right - left) * (bottom - top)


def coverings(first: Array, second: Array) -> Array:
    """For each of (n, 4) and (m, 4) boxes, the share of the smaller that lies on the other."""
    smaller = np.minimum(box_areas(first)[:, None], box_areas(second))
    return intersections(first, second) / (smaller + 1e-9)


def iou(first: Array, second: Array) -> Array:
    """The (n, m) intersections over union of (n, 4) and (m, 4) boxes."""
    shared = intersections(first, second)
    return shared / (box_areas(first)[:, None] + box_areas(second) - shared + 1e-9)


def paired(fits: Array, allowed: Array) -> dict[int, int]:
    """{row: column} for the best fits among those `allowed`, each row and column at most once."""
    pairs: dict[int, int] = {}
    for row, column in np.argwhere(allowed)[np.argsort(-fits[allowed], kind="stable")].tolist():
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    return pairs


def axis_of(landmarks: Array) -> tuple[Array, Array]:
    """The midpoint of the eyes, and the vector from there to the mouth.

    Scale and roll are taken from this axis because the distance between the eyes vanishes in
    profile.
    """
    between = (landmarks[..., 0, :] + landmarks[..., 1, :]) / 2
    return between, landmarks[..., 3, :] - between


def roll_of(landmarks: Array | Sequence[Point]) -> float:
    """How far a face with these four points is rolled, clockwise in radians."""
    (x1, y1), (x2, y2), _, (x, y) = landmarks
    return math.atan2((x1 + x2) / 2 - x, y - (y1 + y2) / 2)


def box_from_landmarks(landmarks: Array) -> Array:
    """The usual box of faces with these (..., 4, 2) points, as fitted on WIDER FACE."""
    between, down = axis_of(landmarks)
    length = np.linalg.norm(down, axis=-1, keepdims=True)
    apart = np.linalg.norm(landmarks[..., 1, :] - landmarks[..., 0, :], axis=-1, keepdims=True)
    turn = landmarks[..., 2, :] - between - 0.55 * down
    centres = between + down * (0.22, 0.34) - turn * (0.97, 0.34)
    return boxes_around(centres, length * (1.41, 2.3) + apart * (0.76, 0.38))


def suppress(
    boxes: Array, overlap: Callable[[Array, Array], Array], limit: float
) -> Iterator[tuple[Array, Array, Array]]:
    """Greedy suppression of boxes that come best first, a block at a time.

    Yields the indices of the boxes kept, those of all that were still in play, and the overlap of
    each kept box with itself and with those that it suppresses, zero elsewhere.
    """
    left = np.arange(len(boxes))
    while len(left):
        fits = overlap(boxes[:BLOCK], boxes)
        np.fill_diagonal(fits, 1)  # even for a box without area
        apart, free, rows, claims = fits < limit, np.ones(len(left), bool), [], []
        for row in range(len(fits)):
            if free[row]:
                rows.append(row)
                claims.append(free)
                free = free & apart[row]
        yield left[rows], left, fits[rows] * (~apart[rows] & claims)
        boxes, left = boxes[free], left[free]


def nms(faces: list[Face]) -> list[Face]:
    """The faces, most confident first, that do not lie mostly on a more confident one."""
    if len(faces) < 2:
        return faces
    faces = sorted(faces, key=lambda face: -face.confidence)
    blocks = suppress(boxes_of(faces), coverings, SAME_FACE)
    return [faces[index] for kept, _, _ in blocks for index in kept]


def most_covered(boxes: Array, others: Array) -> Array:
    """The largest of each box's `coverings` with the others."""
    blocks = (boxes[start : start + BLOCK] for start in range(0, max(len(boxes), 1), BLOCK))
    return np.concatenate([coverings(block, others).max(1, initial=0) for block in blocks])


def sigmoid(logits: Any) -> Any:
    """Probabilities from logits."""
    return (1 + np.tanh(logits / 2)) / 2
