"""Which detection belongs to which track."""

from collections.abc import Iterator, Sequence

import numpy as np

from mien.faces import Array, Face, boxes_of, iou, most_covered


def assign(affinity: Array) -> list[tuple[int, int]]:
    """The (row, column) pairs of greatest total affinity, of those whose affinity is above 0."""
    rows, columns = np.nonzero(affinity > 0)
    if len(set(rows.tolist())) < len(rows) or len(set(columns.tolist())) < len(rows):
        from scipy.optimize import linear_sum_assignment  # slower to import than a short clip

        rows, columns = linear_sum_assignment(affinity, maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return [pair for pair in pairs if affinity[pair] > 0]


def unclaimed(boxes: Array, followed: Sequence[Face]) -> Array:
    """Which boxes lie on no face that is being followed."""
    return most_covered(boxes, boxes_of(followed)) < 0.5


def overlapping(faces: Sequence[Face]) -> Iterator[tuple[int, int, bool]]:
    """Each pair of faces whose boxes meet, and whether they are one and the same face."""
    boxes = boxes_of(faces)
    for first, second in np.argwhere(np.triu(iou(boxes, boxes) > 0.1, 1)).tolist():
        apart = np.abs(faces[first].landmarks - faces[second].landmarks).mean()
        yield first, second, bool(apart < 0.15 * faces[first].size)
