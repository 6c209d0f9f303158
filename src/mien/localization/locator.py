"""The search for faces: its options, and the order of its stages."""

import math
import os
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from PIL import Image

from mien import weights
from mien.errors import ModelError
from mien.faces import Array, Face, box_centres, box_sides, boxes_around, distinct, logistic
from mien.localization import behnke, close_up, wide
from mien.media.images import Source, load
from mien.media.pictures import Picture

MIN_FACE = 20
MIN_CONFIDENCE = 0.7

EVIDENCE = (1.27, 0.79, -1.31)
"""A face's logit from the wide pass's, the close-up's and 1, fitted on held-out scenes."""

Found = tuple[Array, Array, Array]
"""Points (n, 4, 2), boxes (n, 4) and confidences (n,)."""


class Search(TypedDict, total=False):
    """The keywords of every call that looks for faces; see `mien.locate`."""

    min_face: float
    min_confidence: float
    locator: str | os.PathLike[str] | None
    rotate: bool


@dataclass(frozen=True)
class Locator:
    """A way to search, checked once and used for many pictures."""

    min_face: float = MIN_FACE
    min_confidence: float = MIN_CONFIDENCE
    locator: str | os.PathLike[str] | None = None
    rotate: bool = False

    def __post_init__(self) -> None:
        if not 8 <= self.min_face < math.inf:
            raise ValueError(f"expected a smallest face of 8 pixels or more, got {self.min_face}")
        if not 0 <= self.min_confidence <= 1:
            raise ValueError(f"expected a least confidence from 0 to 1, got {self.min_confidence}")
        if (own := self.own) and own.role not in ("wide", "close-up", "behnke"):
            raise ModelError(f"{own.path} is not a locator made by `mien train`")

    @property
    def search(self) -> Search:
        """These options as keywords."""
        return Search(
            min_face=self.min_face,
            min_confidence=self.min_confidence,
            locator=self.locator,
            rotate=self.rotate,
        )

    @property
    def own(self) -> weights.Model | None:
        """The network that was asked for instead of a default one."""
        if self.locator is None:
            return None
        return (
            weights.shipped("behnke")
            if self.locator == "behnke"
            else weights.from_file(self.locator)
        )

    @property
    def is_behnke(self) -> bool:
        """Whether the paper's network does the whole search."""
        return (own := self.own) is not None and own.role == "behnke"

    def model(self, role: str) -> weights.Model:
        """The network for one stage."""
        return own if (own := self.own) and own.role == role else weights.shipped(role)

    def read(self, image: Source) -> tuple[Picture, list[Face]]:
        """Decode a picture and search it."""
        picture = load(image, self.min_face)
        return picture, self(picture)

    def __call__(self, picture: Picture) -> list[Face]:
        """The faces in a picture, most confident first."""
        scale = picture.scale
        held, min_face = picture if scale == 1 else Picture(picture.pixels), self.min_face / scale
        found = self.upright(held, min_face)
        if self.rotate:
            turned = [self.turned(held, min_face, quarters) for quarters in (1, 2, 3)]
            found = tuple(np.concatenate(part) for part in zip(found, *turned, strict=True))  # type: ignore[assignment]
        points, boxes, confidences = found
        return self.faces(
            (points + 0.5) * scale - 0.5, (boxes + 0.5) * scale - 0.5, confidences, picture
        )

    def faces(
        self, points: Array, boxes: Array, confidences: Array, picture: Picture
    ) -> list[Face]:
        """Those found that are sure and large enough, each once."""
        wanted = (confidences >= self.min_confidence) & (box_sides(boxes).max(1) >= self.min_face)
        clipped = picture.clip(boxes)
        order = np.flatnonzero(wanted & (box_sides(clipped).min(1) > 1))
        order = order[distinct(boxes[order], confidences[order])]
        return [Face.from_arrays(clipped[n], points[n], confidences[n]) for n in order]

    def upright(self, picture: Picture, min_face: float) -> Found:
        """Search a picture as it stands."""
        if min(picture.size) < min_face / 2:
            return np.empty((0, 4, 2)), np.empty((0, 4)), np.empty(0)
        if self.is_behnke:
            return behnke.search(self.model("behnke"), picture)[0]
        return self.examine(picture, *self.propose(picture, min_face))

    def propose(self, picture: Picture, min_face: float) -> tuple[Array, Array]:
        """The wide pass's boxes and scores, down to a floor that falls with `min_confidence`."""
        network = self.model("wide")
        floor = 0.1 + 0.35 * math.sqrt(self.min_confidence)
        boxes, scores = wide.propose(lambda pixels: network(pixels)[0], picture, min_face, floor)
        large = box_sides(boxes).max(1) >= 0.75 * min_face
        return boxes[large], scores[large]

    def examine(self, picture: Picture, rough: Array, scores: Array) -> Found:
        """Let the close-up judge the wide pass's boxes, and place the points of those it keeps."""
        network = self.model("close-up")
        points, boxes, logits = close_up.first_look(network, picture, rough)
        prior = EVIDENCE[0] * np.log(scores / (1 - scores + 1e-6)) + EVIDENCE[2]
        first = logistic(prior + EVIDENCE[1] * logits)
        kept = np.flatnonzero(first >= self.min_confidence / 3)
        kept = kept[distinct(boxes[kept], first[kept])]
        points, _, again = close_up.second_look(network, picture, boxes[kept], points[kept])
        return points, boxes[kept], logistic(prior[kept] + EVIDENCE[1] * (logits[kept] + again) / 2)

    def turned(self, picture: Picture, min_face: float, quarters: int) -> Found:
        """Search a picture turned anticlockwise, and turn what is found back."""
        image = picture.image.transpose(Image.Transpose[f"ROTATE_{90 * quarters}"])
        points, boxes, confidences = self.upright(Picture(image), min_face)
        back = np.linalg.matrix_power(np.array([[0, 1], [-1, 0]]), quarters)

        def unturned(places: Array) -> Array:
            return (places - (np.array(image.size) - 1) / 2) @ back + (
                np.array(picture.size) - 1
            ) / 2

        boxes = boxes_around(unturned(box_centres(boxes)), np.abs(box_sides(boxes) @ back))
        return unturned(points), boxes, confidences
