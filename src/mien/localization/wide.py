"""The wide pass: where the faces are and how big, at every size."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from PIL import Image

from mien.faces import Array, boxes_around, logistic, overlaps
from mien.localization import geometry
from mien.media.pictures import Picture

SMALLEST = 20
"""The smallest face that the network finds well, in its own pixels."""

LARGEST = 128
"""The largest one; a picture is searched again at a quarter of the size until none is larger."""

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
                boxes, scores = search(network, picture, left, top, floor)
                found.append(((boxes + 0.5) * step - 0.5, scores))
        if min(width, height) <= 0.7 * LARGEST:
            return merge(*(np.concatenate(part) for part in zip(*found, strict=True)))
        picture, step = Picture(picture.image.reduce(4)), step * 4


def search(
    network: Network, picture: Picture, left: int, top: int, floor: float
) -> tuple[Array, Array]:
    """The cells of one tile whose blob reaches `floor`, as boxes and scores."""
    grid = geometry.STRIDES[-1]
    remaining = picture.held_size[0] - left, picture.held_size[1] - top
    width, height = (min(TILE, max(-(-side // grid), 2) * grid) for side in remaining)
    answer = network(picture.region(left, top, width, height)[None])[0]
    active = np.flatnonzero(answer[0] >= np.log(floor / (1 - floor)))
    found, places = answer[:, active].T.astype(float), cells(height, width)[active]
    centres = places[:, :2] + found[:, 1:3] * places[:, 2:] + (left, top)
    sides = geometry.BOX_UNIT * places[:, 2:] * np.exp(found[:, 3:])
    return boxes_around(centres, sides), logistic(found[:, 0])


def merge(boxes: Array, scores: Array) -> tuple[Array, Array]:
    """Turn each blob's cells into one box: their weighted mean, with the peak's score."""
    order = np.argsort(-scores, kind="stable")
    boxes, scores = boxes[order], scores[order]
    merged, peaks = [], []
    while len(boxes):
        fit = overlaps(boxes[:1], boxes)[0]
        weights = (fit > 0.5) * scores**2
        merged.append(weights @ boxes / weights.sum())
        peaks.append(scores[0])
        boxes, scores = boxes[fit < 0.35], scores[fit < 0.35]
    return np.array(merged).reshape(-1, 4), np.array(peaks)
