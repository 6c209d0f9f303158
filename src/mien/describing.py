"""The faces of a picture, and their vectors."""

from collections.abc import Sequence
from typing import Unpack

from mien.faces import Array, Face
from mien.features.embedders import Choice, choose
from mien.localization.locator import Locator, Search
from mien.media.images import Source, load
from mien.pipeline import Pipeline


def locate(image: Source, **search: Unpack[Search]) -> list[Face]:
    """The faces in a path, bytes, an open file, a PIL image or an array, most confident first.

    Keywords: `min_face` (pixels along the box's longer side, default 20), `min_confidence`
    (default 0.7), `locator` ("behnke", or a file made by `mien train`), and `rotate`, which also
    searches the picture turned on each side and upside down.
    """
    return Pipeline(Locator(**search))(image).faces


def describe(
    image: Source,
    faces: Sequence[Face] | None = None,
    *,
    features: Choice = "embedding",
    input_range: tuple[float, float] | None = None,
) -> Array:
    """An (n, d) float32 array with a unit vector for each face; by default, those `locate` finds.

    `features` is "embedding" (d = 128), "dog" (d = 441) or an ONNX file, whose input runs over
    `input_range`. Only vectors of the same features and release can be compared.
    """
    pipeline = Pipeline(embedder=choose(features, input_range))
    return (pipeline(image) if faces is None else pipeline.describe(load(image), faces)).vectors
