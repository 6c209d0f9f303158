"""The faces of a picture, their vectors and their crops."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from mien.errors import OptionError
from mien.faces import Array, Face, box_centres, box_sides
from mien.features.alignment import arcface_window
from mien.features.embedders import Choice, choose
from mien.keywords import takes
from mien.localization.locator import Locator, Search
from mien.media.colours import in_srgb
from mien.media.images import Source, load, pages
from mien.media.pictures import Picture
from mien.pipeline import Pipeline, joined

Faces = Sequence[Face] | ArrayLike
"""What `locate` gives, or the (x1, y1, x2, y2) boxes of another detector."""


@takes(Search)
def locate(image: Source, **search: Unpack[Search]) -> list[Face]:
    """The faces in a path, bytes, an open file, a PIL image or an array, most confident first.

    Keywords: `min_face` (pixels along the box's longer side, default 20), `min_confidence`
    (default 0.7), `locator` ("behnke", or a file made by `mien train`), and `rotate`, which also
    searches the picture turned on each side and upside down.
    """
    return Pipeline(Locator(**search))(image).faces


def by_page(image: Source, faces: Faces) -> Iterator[tuple[Picture, list[Face]]]:
    """Faces in their order, each run of them with its page. Boxes get their landmarks."""
    if isinstance(faces, Sequence) and faces and all(isinstance(face, Face) for face in faces):
        for page, run in groupby(cast(Sequence[Face], faces), lambda face: face.page):
            yield load(image, page=page), list(run)
        return
    picture = load(image)
    yield picture, Pipeline().faces_at(picture, checked_boxes(faces, picture.size))


def checked_boxes(given: Faces, size: tuple[int, int]) -> Array:
    """Boxes as an (n, 4) array, if they are such and lie on the picture."""
    try:
        boxes = np.array(given, float)
    except (TypeError, ValueError):
        boxes = np.full(1, np.nan)
    if not boxes.size:
        return boxes.reshape(0, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4 or not np.isfinite(boxes).all():
        raise OptionError("expected a list of faces, or of boxes (x1, y1, x2, y2)")
    centres = box_centres(boxes)
    if len(wrong := boxes[~((box_sides(boxes) >= 2) & (centres >= 0) & (centres < size)).all(1)]):
        raise OptionError(
            f"expected a box (x1, y1, x2, y2) in pixels of a {size[0]}x{size[1]} picture, "
            f"got {wrong[0].tolist()}"
        )
    return boxes


def describe(
    image: Source,
    faces: Faces | None = None,
    *,
    features: Choice = "embedding",
    input_range: tuple[float, float] | None = None,
) -> Array:
    """An (n, d) float32 array with a unit vector for each face or box; by default, those found.

    `features` is "embedding" (d = 128), "dog" (d = 441) or an ONNX file, whose input runs over
    `input_range`. Only vectors of the same features and release can be compared.
    """
    pipeline = Pipeline(embedder=choose(features, input_range))
    if faces is None:
        return pipeline(image).vectors
    return joined([pipeline.describe(*part) for part in by_page(image, faces)]).vectors


def crops(
    image: Source,
    faces: Faces | None = None,
    *,
    aligned: bool = False,
    size: int = 112,
    margin: float = 0.0,
) -> list[Image.Image]:
    """An RGB picture of each face or box; by default, of those that `locate` finds.

    A plain crop is the box, wider on each side by the share `margin`, at the picture's own scale.
    An `aligned` one is upright and `size` pixels square, with the landmarks where ArcFace has them.
    """
    if not (1 <= size <= 4096 and 0 <= margin <= 10):
        raise OptionError(
            f"expected a size of 1 to 4096 and a margin of 0 to 10, got {size}, {margin}"
        )

    def cut(picture: Picture, face: Face) -> Image.Image:
        if aligned:
            window = arcface_window(face.landmarks)
            step = window.step * window.size[0] / size
            return Image.fromarray(picture.cut(replace(window, step=step, size=(size, size))))
        box = np.array(face.box)
        x1, y1, x2, y2 = (box + margin * np.tile(box_sides(box), 2) * (-1, -1, 1, 1)).tolist()
        left, top, right, bottom = map(round, picture.clip((x1, y1, x2, y2)))
        part = in_srgb(picture.image.crop((left, top, right + 1, bottom + 1)), picture.profile)
        part.info.clear()
        return part

    if faces is None:
        found = ((picture, Pipeline().locate(picture)) for picture in pages(image))
    parts = found if faces is None else by_page(image, faces)
    return [cut(picture, face) for picture, some in parts for face in some]
