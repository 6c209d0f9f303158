"""Turn faces into vectors."""

from collections.abc import Sequence

from mien.faces import Array, Face, landmarks_of
from mien.features.embedders import Choice, choose
from mien.localization import locate
from mien.media.images import Source, load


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
    extractor, picture = choose(features, input_range), load(image)
    return extractor(picture, landmarks_of(locate(picture) if faces is None else faces))
