"""The search for whatever may be a face. Unlike the locator's, it would rather err than miss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from mien import weights
from mien.faces import (
    BLOCK,
    SAME_FACE,
    Array,
    box_areas,
    box_centres,
    box_sides,
    box_sizes,
    boxes_around,
    coverings,
    intersections,
    iou,
    most_covered,
    sigmoid,
    suppress,
)
from mien.localization import wide
from mien.localization.close_up import CLOSE_ZOOM, look
from mien.localization.geometry import box_window
from mien.localization.locator import Locator
from mien.media.pictures import Picture
from mien.media.windows import Window

MIN_FACE = 16
MIN_CONFIDENCE = 0.045

LIKELY, SURE = 0.35, 0.9
"""From these confidences, a box is a face in its own right, and needs no second look."""

EVIDENCE = (1.27, 0.58, -0.19, 0.59, -1.75)
"""The weights of `evidence`'s columns, from `python -m mien.research.training.blurring`."""

FLOOR, HASTY_FLOOR = 0.16, 0.4
"""The least score of the wide pass that earns a look: in the upright views, and in any other."""

UNSEEN = 0.1
"""The score that stands for a view in which a box was not proposed."""

SMALL = 0.025
"""Down to this share of a picture's side, the smaller a box is, the likelier it is a face."""

HEAD = 5
"""The most times its face's area that a head's box has."""

ALONE = 0.1
"""The company of a box that has none."""


class View(NamedTuple):
    """The picture at some scale, turned anticlockwise by quarters, and then perhaps mirrored.

    A view that `is_bright` has its shadows lifted.
    """

    scale: float
    quarters: int = 0
    is_mirrored: bool = False
    is_bright: bool = False


UPRIGHT = View(1), View(0.5, is_mirrored=True, is_bright=True)
TURNED = View(0.5, 1), View(0.5, 2), View(0.5, 3)


class Covers(NamedTuple):
    """The (n, 4) boxes that are to be hidden, and the probability of a face in each."""

    boxes: Array
    confidence: Array

    def where(self, wanted: Array) -> "Covers":
        """Some of them."""
        return Covers(self.boxes[wanted], self.confidence[wanted])

    @classmethod
    def joined(cls, parts: Sequence["Covers"]) -> "Covers":
        """Several as one."""
        return cls(*map(np.concatenate, zip((np.empty((0, 4)), np.empty(0)), *parts, strict=True)))

    def faces(self) -> int:
        """How many different faces there are likely to be."""
        order = np.argsort(-self.confidence)[: np.count_nonzero(self.confidence >= LIKELY)]
        return sum(len(kept) for kept, _, _ in suppress(self.boxes[order], coverings, SAME_FACE))


class Scales:
    """A picture and its resized copies, each made once. A scale of 1 is `base` times its size."""

    def __init__(self, picture: Picture, base: float) -> None:
        self.picture, self.base = picture, base
        self.copies: dict[float, Picture] = {1: picture}

    def seen(self, view: View) -> Picture:
        """What a view shows."""
        if (scale := view.scale * self.base) not in self.copies:
            image = self.picture.image
            size = [math.ceil(side * scale) for side in image.size]
            self.copies[scale] = Picture(
                image.reduce(2) if scale == 0.5 else image.resize(size, Image.Resampling.BILINEAR)
            )
        picture = self.copies[scale]
        if view.quarters:
            turn = Image.Transpose[f"ROTATE_{90 * view.quarters}"]
            picture = Picture(picture.image.transpose(turn))
        if view.is_mirrored:
            picture = Picture(picture.image.transpose(Image.Transpose.FLIP_LEFT_RIGHT))
        if view.is_bright:
            picture = Picture(picture.image.point(lifted()))
        return picture

    def propose(self, view: View, floor: float) -> tuple[Array, Array]:
        """The wide pass's boxes in a view, moved into the picture, and their scores."""
        seen, network = self.seen(view), weights.shipped("wide")
        boxes, scores = wide.propose(lambda pixels: network(pixels)[0], seen, MIN_FACE, floor)
        basis = Window(0, 0, 1 / view.scale / self.base, roll_of(view), seen.size).basis
        offsets = box_centres(boxes) - np.subtract(seen.size, 1) / 2
        offsets[:, 0] *= -1 if view.is_mirrored else 1
        centres = offsets @ basis + np.subtract(self.picture.size, 1) / 2
        return boxes_around(centres, box_sides(boxes) @ np.abs(basis)), scores

    def candidates(self, views: Sequence[View], floor: float) -> tuple[Array, Array]:
        """One box for each place, with its mean score in the views that could show its size."""
        found = [self.propose(view, floor) for view in views]
        if len(found) == 1:
            return found[0]
        boxes, scores = map(np.concatenate, zip(*found, strict=True))
        origins = np.repeat(np.arange(len(views)), [len(each) for each, _ in found])
        order = (-scores).argsort(kind="stable")
        boxes, scores, origins = boxes[order], scores[order], origins[order]
        places, votes = [boxes[:0]], [np.empty((0, len(views)))]
        for _, blobs, fits in suppress(boxes, iou, 0.4):
            shares = (fits > 0) * scores[blobs]
            places.append(shares**2 @ boxes[blobs] / (shares**2).sum(1, keepdims=True))
            each = [(shares * (origins[blobs] == n)).max(1) for n in range(len(views))]
            votes.append(np.column_stack(each))
        boxes, scores = np.concatenate(places), np.concatenate(votes)
        sizes = np.outer(box_sizes(boxes), [view.scale * self.base for view in views])
        able = (sizes >= wide.SMALLEST) | (scores > 0)
        means = (np.maximum(scores, UNSEEN) * able).sum(1) / able.sum(1)
        return boxes[means >= floor], means[means >= floor]


@cache
def lifted() -> list[int]:
    """A table of each colour's square roots."""
    return [round(math.sqrt(255 * level)) for level in range(256)] * 3


def roll_of(view: View) -> float:
    """How far the faces that a view shows upright are rolled in the picture."""
    return view.quarters * math.pi / 2


def looks(picture: Picture, boxes: Array, roll: float, zoom: float = 1) -> tuple[Array, Array]:
    """The close-up's logit for each box, and its own box."""
    windows = [box_window(box, zoom, roll) for box in boxes.tolist()]
    seen = look(weights.shipped("close-up"), picture, windows)
    return np.array([s.logit for s in seen]), np.array([s.box for s in seen]).reshape(-1, 4)


def company(boxes: Array, confidence: Array) -> Array:
    """For each box, how many other faces there are of about its size and at about its height."""
    others, weight = boxes[confidence > ALONE], confidence[confidence > ALONE] ** 2
    sizes, heights, counts = box_sizes(others), box_centres(others)[:, 1], [np.empty(0)]
    for start in range(0, len(boxes), 4 * BLOCK):
        block = boxes[start : start + 4 * BLOCK]
        size, height = box_sizes(block)[:, None], box_centres(block)[:, 1:]
        apart = (np.log(size / sizes) / 0.4) ** 2 + ((height - heights) / size / 3) ** 2
        counts.append(np.exp(-apart / 2) * (coverings(block, others) < 0.3) @ weight)
    return np.concatenate(counts)


def evidence(picture: Picture, boxes: Array, scores: Array, logits: Array) -> Array:
    """For each box: the two networks' logits, the logs of its size and its company, and 1."""
    shares = np.maximum(box_sizes(boxes) / math.sqrt(math.prod(picture.size)), SMALL)
    columns = np.log(scores / (1 - scores + 1e-6)), logits, np.log(shares / SMALL)
    table = np.column_stack([*columns, np.zeros(len(boxes)), np.ones(len(boxes))])
    table[:, 3] = np.log1p(company(boxes, sigmoid(table @ EVIDENCE)) / ALONE)
    return table


def without_heads(found: Covers) -> Covers:
    """All but the boxes that lie closely around a surer face, and so show only its head."""
    faces, is_head = found.where(found.confidence >= SURE), np.zeros(len(found.boxes), bool)
    areas = box_areas(faces.boxes)
    for start in range(0, len(is_head), 4 * BLOCK):
        block = slice(start, start + 4 * BLOCK)
        ratios = box_areas(found.boxes[block])[:, None] / areas
        around = intersections(found.boxes[block], faces.boxes) >= SAME_FACE * areas
        is_surer = faces.confidence > found.confidence[block, None]
        is_head[block] = (around & is_surer & (ratios > 1) & (ratios <= HEAD)).any(1)
    return found.where(~is_head)


@dataclass(frozen=True)
class Finder:
    """A way to search. The odds of `min_confidence` rise with the root of a box's size."""

    min_face: float = MIN_FACE
    min_confidence: float = MIN_CONFIDENCE

    def __post_init__(self) -> None:
        Locator(self.min_face, self.min_confidence)  # which refuses what is out of range

    def __call__(self, picture: Picture) -> Covers:
        """Search upright, and more hastily in each turn; fully in one that shows a new face."""
        scales = Scales(picture, MIN_FACE / self.min_face)
        found = self.among(scales, UPRIGHT)
        for view in TURNED:
            more = self.among(scales, [view], found, hasty=True)
            if (more.confidence >= SURE).any():
                views = [each._replace(quarters=view.quarters) for each in UPRIGHT]
                more = Covers.joined([more, self.among(scales, views, more)])
            found = Covers.joined([found, more])
        return found

    def glance(self, picture: Picture, is_mirrored: bool) -> Covers:
        """Only the plainer faces, from a single view."""
        scales = Scales(picture, MIN_FACE / self.min_face)
        return self.among(scales, [View(1, 0, is_mirrored)], hasty=True)

    def among(
        self,
        scales: Scales,
        views: Sequence[View],
        known: Covers | None = None,
        *,
        hasty: bool = False,
    ) -> Covers:
        """What some views of one turn add to the `known` faces. A `hasty` find must be likely."""
        boxes, scores = scales.candidates(views, HASTY_FLOOR if hasty else FLOOR)
        if known:
            faces = known.boxes[known.confidence >= SURE]
            new = most_covered(boxes, faces) < SAME_FACE
            boxes, scores = boxes[new], scores[new]
        if not len(boxes):
            return Covers(boxes, scores)
        picture, roll = scales.picture, roll_of(views[0])
        logits, seen = looks(picture, boxes, roll)
        table = evidence(picture, boxes, scores, logits)
        weight = np.exp(table[:, 2] / 2)  # a needless cover spoils more, the larger it is
        least = self.min_confidence * weight / (1 + self.min_confidence * (weight - 1))
        least = np.maximum(least, LIKELY) if hasty else least
        confidence = sigmoid(table @ EVIDENCE)
        doubtful = (confidence >= least / 2) & (confidence < SURE)
        closer, _ = looks(picture, seen[doubtful], roll, CLOSE_ZOOM)
        table[doubtful, 1] = (logits[doubtful] + closer) / 2
        confidence = sigmoid(table @ EVIDENCE)
        return without_heads(Covers(boxes, confidence).where(confidence >= least))
