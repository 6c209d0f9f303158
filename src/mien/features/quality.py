"""Whether a face shows enough to be known by."""

from collections.abc import Sequence

import numpy as np

from mien.faces import Array, Face
from mien.features.alignment import embedding_window
from mien.features.embedders import Embedder
from mien.features.headers import header_of
from mien.media.pictures import Picture

SMALLEST = 32
"""The least sqrt(width * height) of a face's box, in pixels."""

LEAST_DETAIL = 0.225
"""Below this lie faces blurred by about 7% of the way from their eyes to their mouth, or more."""

CLEAR = 0.75
"""The quality of a face that is just large and sharp enough, and from which it may be grouped."""

FAINTNESS = 0.75
"""The power by which a raw vector that is shorter than usual lowers the quality."""


def detail(picture: Picture, landmarks: Array) -> float:
    """The curvature of the aligned face's grey levels at a fine scale over that at a coarser one.

    The ratio does not depend on light or contrast, and falls as the face is blurred.
    """
    grey = picture.cut(embedding_window(landmarks))[14:58, 10:46].sum(2, dtype=np.float32)
    grey = grey[:-1, :-1] + grey[1:, :-1] + grey[:-1, 1:] + grey[1:, 1:]  # noise is not detail

    def ratio(rows: Array) -> float:
        fine, coarse = (
            np.abs(rows[2 * n :] + rows[: -2 * n] - 2 * rows[n:-n]).mean() for n in (2, 5)
        )
        return float(fine / (coarse + 12))

    return min(ratio(grey), ratio(grey.T))


def clarity(picture: Picture, faces: Sequence[Face]) -> Array:
    """From 0 to 1, and `CLEAR` or more for each face that is large and sharp enough."""
    shares = [
        min(face.size / SMALLEST, detail(picture, face.landmarks) / LEAST_DETAIL) for face in faces
    ]
    return np.clip(np.array(shares, np.float32) - (1 - CLEAR), 0, 1)


def strength(lengths: Array, usual: float) -> Array:
    """From 0 to 1, by the lengths of raw vectors. A network that recognises little in a face, as
    in deep shadow or from the side, answers faintly.
    """
    return np.minimum(lengths / usual, 1) ** FAINTNESS


def quality(picture: Picture, faces: Sequence[Face], lengths: Array, embedder: Embedder) -> Array:
    """How much each face shows, from 0 to 1. `lengths` are those of the embedder's raw vectors."""
    clear, usual = clarity(picture, faces), header_of(embedder).get("usual_length")
    return np.minimum(clear, strength(lengths, usual)) if usual else clear


def flaw(picture: Picture, face: Face) -> str | None:
    """Why a face should not stand for its person, or None."""
    if face.size < SMALLEST:
        return f"too small: {int(face.size)} pixels, where {SMALLEST} are needed"
    return "too blurred" if detail(picture, face.landmarks) < LEAST_DETAIL else None
