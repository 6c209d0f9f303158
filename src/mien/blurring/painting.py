"""Paint over faces, with nothing of them left but a few mean colours."""

import math
from functools import cache
from typing import Literal

import numpy as np
from PIL import Image

from mien.blurring.search import LIKELY, Covers
from mien.faces import (
    SAME_FACE,
    Array,
    box_areas,
    box_centres,
    box_sides,
    boxes_around,
    intersections,
    iou,
)

Style = Literal["soft", "mosaic", "solid"]
Rectangle = tuple[int, int, int, int]

CELLS = {"soft": 3, "mosaic": 5}
"""How many mean colours a cover keeps along each side."""

MARGINS = 1.15, 1.7
"""A cover's sides over its box's, at a confidence of 0 and of 1."""

FADE = 0.12
"""The outer share of an oval's radius, over which it fades."""

SAME_BOX = 0.45
"""From this overlap, a cover is that of a face that is to stay clear."""


@cache
def oval() -> Image.Image:
    """A mask that is opaque but for its rim."""
    across = np.linspace(-1, 1, 128)
    depth = np.clip((1 - np.hypot(across, across[:, None])) / FADE, 0, 1)
    return Image.fromarray(np.round(255 * depth**2 * (3 - 2 * depth)).astype(np.uint8))


def oval_in(box: Array, size: tuple[int, int]) -> tuple[Rectangle, Image.Image] | None:
    """The pixels of a picture that a box's oval lies on, if any, and its mask there."""
    x1, y1, x2, y2 = (box + 0.5).tolist()  # Pillow counts from the pixel's corner
    x1, y1, x2, y2 = math.floor(x1), math.floor(y1), math.ceil(x2), math.ceil(y2)
    left, top, right, bottom = max(x1, 0), max(y1, 0), min(x2, size[0]), min(y2, size[1])
    if left >= right or top >= bottom:
        return None
    x, y = oval().width / (x2 - x1), oval().height / (y2 - y1)
    part = (left - x1) * x, (top - y1) * y, (right - x1) * x, (bottom - y1) * y
    mask = oval().resize((right - left, bottom - top), Image.Resampling.NEAREST, part)
    return (left, top, right, bottom), mask


def fill(patch: Image.Image, sides: Array, style: Style) -> Image.Image:
    """What replaces a patch, which is all or part of a cover with these sides."""
    if style == "solid":
        return Image.new("RGB", (1, 1)).convert(patch.mode).resize(patch.size)
    cells = [max(round(CELLS[style] * part), 1) for part in np.minimum(patch.size / sides, 1)]
    means = patch.resize(cells, Image.Resampling.BOX)
    return means.resize(
        patch.size, Image.Resampling.BILINEAR if style == "soft" else Image.Resampling.NEAREST
    )


def lay(image: Image.Image, patch: Image.Image, place: Rectangle, mask: Image.Image) -> None:
    """Paste through a mask. Pillow would blend deep pixels a byte at a time."""
    is_deep = image.mode.startswith(("I", "F"))
    image.paste(patch, place, mask.point(lambda v: 255 * (v > 127)) if is_deep else mask)


def without(covers: Covers, clear: Array) -> Covers:
    """The covers that are not of the `clear` faces, or only doubtful boxes around them."""
    same = iou(covers.boxes, clear) >= SAME_BOX
    around = intersections(covers.boxes, clear) >= SAME_FACE * box_areas(clear)
    return covers.where((same | around & (covers.confidence < LIKELY)[:, None]).sum(1) == 0)


def paint(image: Image.Image, covers: Covers, clear: Array, style: Style) -> None:
    """Hide the covers' boxes in an image, but not the ovals of the `clear` boxes.

    Where a clear face meets the box of another likely one, the cover wins.
    """
    ovals = filter(None, (oval_in(box, image.size) for box in clear))
    spared = [(place, mask, image.crop(place)) for place, mask in ovals]
    margins = np.interp(covers.confidence, (0, 1), MARGINS)
    sides = box_sides(covers.boxes) * margins[:, None]
    boxes = boxes_around(box_centres(covers.boxes), sides)
    for n in box_areas(boxes).argsort():  # so that no finer cover lies on a coarser one
        if found := oval_in(boxes[n], image.size):
            place, mask = found
            lay(image, fill(image.crop(place), sides[n], style), place, mask)
    neighbours = covers.boxes[covers.confidence >= LIKELY]
    for place, mask, patch in spared:
        for box in neighbours[intersections(neighbours, np.array([place]))[:, 0] > 0]:
            mask.paste(0, tuple(np.round(box + 0.5 - place[:2] * 2).astype(int).tolist()))
        lay(image, patch, place, mask)
