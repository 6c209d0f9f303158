"""The search for faces: its options, and the order of its stages."""

import math
import os
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
from PIL import Image

from mien import weights
from mien.errors import ModelError, OptionError
from mien.faces import (
    Array,
    Face,
    nms,
)
from mien.localization import behnke, wide
from mien.localization.verification import examine
from mien.media.images import Source, load
from mien.media.pictures import Picture
from mien.media.windows import Window

MIN_FACE = 20
MIN_CONFIDENCE = 0.7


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
            raise OptionError(f"expected a smallest face of 8 pixels or more, got {self.min_face}")
        if not 0 <= self.min_confidence <= 1:
            raise OptionError(f"expected a least confidence from 0 to 1, got {self.min_confidence}")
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
    def own(self) -> weights.OnnxNetwork | None:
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

    def model(self, role: str) -> weights.OnnxNetwork:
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
            found += [face for turns in (1, 2, 3) for face in self.turned(held, min_face, turns)]
        if scale != 1:
            found = [face.moved((scale - 1) / 2, (scale - 1) / 2, scale) for face in found]
        return self.wanted(found, picture)

    def wanted(self, found: list[Face], picture: Picture) -> list[Face]:
        """Those found that are sure and large enough, each once and clipped to the picture."""

        def counts(face: Face) -> bool:
            (left, top, right, bottom), (x1, y1, x2, y2) = face.box, picture.clip(face.box)
            large = max(right - left, bottom - top) >= self.min_face
            return large and face.confidence >= self.min_confidence and min(x2 - x1, y2 - y1) > 1

        faces = nms([face for face in found if counts(face)])
        return [replace(face, box=picture.clip(face.box)) for face in faces]

    def upright(self, picture: Picture, min_face: float) -> list[Face]:
        """Search a picture as it stands."""
        if min(picture.size) < min_face / 2:
            return []
        if self.is_behnke:
            return [behnke.search(self.model("behnke"), picture)[0]]
        return self.examine(picture, *self.propose(picture, min_face))

    def propose(self, picture: Picture, min_face: float) -> tuple[Array, Array]:
        """The wide pass's boxes and scores, down to a floor that falls with `min_confidence`."""
        network = self.model("wide")
        floor = 0.1 + 0.35 * math.sqrt(self.min_confidence)
        return wide.propose(lambda pixels: network(pixels)[0], picture, min_face, floor)

    def examine(self, picture: Picture, boxes: Array, scores: Array) -> list[Face]:
        """Let the close-up judge the wide pass's boxes, and place the points of those it keeps."""
        return examine(self.model("close-up"), picture, boxes, scores, self.min_confidence / 3)

    def turned(self, picture: Picture, min_face: float, quarters: int) -> list[Face]:
        """Search a picture turned anticlockwise, and turn what is found back."""
        image = picture.image.transpose(Image.Transpose[f"ROTATE_{90 * quarters}"])
        x, y = ((side - 1) / 2 for side in picture.size)
        back = Window(x, y, 1, quarters * math.pi / 2, image.size).to_picture
        return [
            Face.of(
                np.sort(back([face.box[:2], face.box[2:]]), 0).ravel(),
                back(face.landmark_xy),
                face.confidence,
            )
            for face in self.upright(Picture(image), min_face)
        ]
