"""The wide pass: where the faces are and how big, at every size."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from PIL import Image

from mien.faces import Array, box_sides, boxes_around, iou, sigmoid, suppress
from mien.localization import geometry
from mien.media.pictures import Picture

SMALLEST = 20
"""The smallest face that the network finds well, in its own pixels."""

LARGEST = 128
"""The largest one."""

FILLED = (96, 120)
"""A face that fills a picture of this width or height is not too large, even if it overflows.

A larger picture is searched again at a quarter of its size.
"""

TILE = 2048
"""A larger picture is searched in tiles, which bounds the memory."""

cells = lru_cache(32)(geometry.cells)
Network = Callable[[Array], Array]


def propose(
    network: Network, picture: Picture, min_face: float, floor: float
) -> tuple[Array, Array]:
    """Boxes and scores of at least `floor`, best first, for faces from `min_face` pixels up."""
    step = 1.0
    if min_face < 0.8 * SMALLEST:
        doubled = [2 * side for side in picture.held_size]
        picture, step = Picture(picture.image.resize(doubled, Image.Resampling.BILINEAR)), 0.5
    elif (factor := int(min(min_face, min(picture.held_size)) / SMALLEST)) > 1:
        picture, step = Picture(picture.image.reduce(factor)), factor
    found = []
    while True:
        width, height = picture.held_size
        for top in range(0, max(height - LARGEST, 1), TILE - LARGEST):
            for left in range(0, max(width - LARGEST, 1), TILE - LARGEST):
                answers, places = search(network, picture, left, top, floor)
                found.append((answers, np.add(places, (left + 0.5, top + 0.5, 0)) * step))
        if width <= FILLED[0] or height <= FILLED[1]:
            break
        picture, step = picture.quartered(), step * 4
    answers, places = (np.concatenate(part, dtype=float) for part in zip(*found, strict=True))
    centres = places[:, :2] - 0.5 + answers[:, 1:3] * places[:, 2:]
    sides = geometry.BOX_UNIT * places[:, 2:] * np.exp(answers[:, 3:])
    boxes, scores = merge(boxes_around(centres, sides), sigmoid(answers[:, 0]))
    large = box_sides(boxes).max(1) >= 0.75 * min_face
    return boxes[large], scores[large]


def search(
    network: Network, picture: Picture, left: int, top: int, floor: float
) -> tuple[Array, Array]:
    """The answers of one tile's cells whose blob reaches `floor`, and those cells."""
    grid = geometry.STRIDES[-1]
    remaining = picture.held_size[0] - left, picture.held_size[1] - top
    width, height = (min(TILE, max(-(-side // grid), 2) * grid) for side in remaining)
    answer = network(picture.region(left, top, width, height)[None])[0]
    (active,) = (answer[0] >= math.log(floor / (1 - floor))).nonzero()
    return answer.T[active], cells(height, width)[active]


def merge(boxes: Array, scores: Array) -> tuple[Array, Array]:
    """Turn each blob's cells into one box: their weighted mean, with the peak's score."""
    order = (-scores).argsort(kind="stable")
    boxes, scores = boxes[order], scores[order]
    merged, peaks = [boxes[:0]], [scores[:0]]
    for kept, blobs, fits in suppress(boxes, iou, 0.35):
        weights = (fits > 0.5) * scores[blobs] ** 2
        merged.append(weights @ boxes[blobs] / weights.sum(1, keepdims=True))
        peaks.append(scores[kept])
    return np.concatenate(merged), np.concatenate(peaks)
