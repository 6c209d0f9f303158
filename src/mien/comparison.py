"""Are two faces of the same person, and which of many are?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from mien.errors import FaceError, OptionError
from mien.faces import Array, Face
from mien.features.quality import flaw
from mien.keywords import takes
from mien.localization.locator import Locator, Search
from mien.localization.subject import Pick, check_pick, subject_of
from mien.matching.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.matching.matcher import probabilities, threshold
from mien.media.images import Source, named_errors
from mien.models import Model, load_model
from mien.pipeline import Pipeline


@dataclass(frozen=True)
class Comparison:
    """Whether two faces are one person's, the probability of that, and the faces. True if
    `same`.
    """

    same: bool
    probability: float
    faces: tuple[Face | None, Face | None]

    def __bool__(self) -> bool:
        return self.same


def judge(
    model: Model, first: Array, second: Array, rate: float, quality: Sequence[float] = (1, 1)
) -> tuple[bool, float]:
    """Whether two vectors are one person's, and the probability: each is enrolled alone in turn."""
    nobody, scores = np.zeros(1, int), []
    for enrolled, asked in ((first, second), (second, first)):
        scores.append(model.matcher(enrolled[None], nobody).scorer(asked[None], count=1).scores)
    score = np.mean(scores, 0) * math.prod(quality)
    same = score >= threshold(model.calibrations, rate)
    return same.item(), probabilities(model.calibrations, score).item()


def checked(vectors: object, model: Model) -> Array:
    """Some rows, which must be unit vectors of this model."""
    faces, length = np.asarray(vectors, np.float32), model.embedder.dimensions
    if faces.shape[1:] != (length,) or not np.allclose(np.linalg.norm(faces, axis=1), 1, atol=0.01):
        raise OptionError(f"expected the model's (n, {length}) unit vectors, got {faces.shape}")
    return faces


class Side(NamedTuple):
    """One of the two faces to compare. Of a stored vector, nothing else is known."""

    vector: Array
    quality: float = 1
    face: Face | None = None
    flaw: str | None = None


def side_of(
    source: Source, place: str, pipeline: Pipeline, pick: Pick | None, model: Model
) -> Side:
    """A stored vector, or the main face of a picture."""
    if isinstance(source, np.ndarray) and source.ndim == 1:
        return Side(checked(source[None], model)[0])
    with named_errors(source, f"the {place} picture") as label:
        picture, found = pipeline.first_with_faces(source)
    if (subject := subject_of(found, picture.size, pick)) is None:
        problem = "several faces; crop it, or say which to pick" if found else "no face"
        raise FaceError(f"{label}: {problem}")
    face = found[subject]
    analysis = pipeline.describe(picture, [face])
    return Side(analysis.vectors[0], float(analysis.quality[0]), face, flaw(picture, face))


@takes(Search)
def compare(
    first: Source,
    second: Source,
    *,
    pick: Pick | None = None,
    false_accept_rate: float = FALSE_ACCEPT_RATE,
    model: Model | None = None,
    **search: Unpack[Search],
) -> Comparison:
    """Compare the main face of each picture, by the shipped model or a gallery's `model`.

    Either may be a vector from `mien.describe` instead, whose face is then None.
    Raises `FaceError` if one has no face, or several of which none dominates and there is no
    `pick` ("central" or "largest"), or if both faces are too small or blurred to know anyone by.
    """
    check_pick(pick)
    check_rate(false_accept_rate)
    model = model or load_model()
    pipeline = Pipeline(Locator(**search), model.embedder)
    one = side_of(first, "first", pipeline, pick, model)
    other = side_of(second, "second", pipeline, pick, model)
    if one.flaw and other.flaw:
        raise FaceError(f"neither face is clear enough to compare: {one.flaw}; {other.flaw}")
    quality = one.quality, other.quality
    same, probability = judge(model, one.vector, other.vector, false_accept_rate, quality)
    return Comparison(same, probability, (one.face, other.face))


def group(vectors: Array, *, model: Model | None = None) -> list[int | None]:
    """A group number for each vector from `mien.describe`, or None for a face left alone.

    Groups are numbered from 1, largest first. Doubt leaves a face alone rather than joining two
    people. For other features than the default, give the `model` of a gallery that has them.
    """
    if not len(vectors):
        return []
    model = model or load_model()
    return [number or None for number in model.cluster(checked(vectors, model)).tolist()]
