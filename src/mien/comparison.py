"""Are two faces of the same person, and which of many are?"""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from mien.errors import FaceError, OptionError
from mien.faces import Array, Face
from mien.features.embedders import unit
from mien.features.quality import CLEAR
from mien.localization.locator import Locator, Search
from mien.localization.subject import Pick, check_pick
from mien.matching.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.media.images import Source, named_errors
from mien.models import Model, load_model
from mien.pipeline import Pipeline

PEOPLE = 100
"""A pair is judged as strictly as a gallery of this size, since both may be from one camera."""


@dataclass(frozen=True)
class Comparison:
    """Whether two faces are one person's, the probability of that, and the faces. True if
    `same`.
    """

    same: bool
    probability: float
    faces: tuple[Face, Face]

    def __bool__(self) -> bool:
        return self.same


def judge(model: Model, first: Array, second: Array, rate: float) -> tuple[bool, float]:
    """Whether two vectors are one person's, and the probability, whichever comes first."""
    matcher = model.matcher(first[None], np.zeros(1, int))
    one, other = (matcher.among(vector[None], least_people=PEOPLE) for vector in (first, second))
    score = (one.match_one(second, rate).score + other.match_one(first, rate).score) / 2
    return score >= one.threshold(rate), one.probability([score])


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

    Raises `FaceError` if one has no face, or several of which none dominates and there is no
    `pick` ("central" or "largest"), or if both faces are too small or blurred to know anyone by.
    """
    check_pick(pick)
    check_rate(false_accept_rate)
    model = model or load_model()
    pipeline, pair = Pipeline(Locator(**search), model.embedder), []
    for place, image in (("first", first), ("second", second)):
        with named_errors(image, f"the {place} picture") as label:
            subject, count = pipeline.subject(image, pick)
        if not subject.faces:
            raise FaceError(
                f"{label}: several faces; crop it, or use --pick" if count else f"{label}: no face"
            )
        pair.append(subject)
    if all(each.quality[0] < CLEAR for each in pair):
        raise FaceError("neither face is clear enough to compare: both are too small or blurred")
    same, probability = judge(model, pair[0].vectors[0], pair[1].vectors[0], false_accept_rate)
    return Comparison(same, probability, (pair[0].faces[0], pair[1].faces[0]))


def group(vectors: Array, *, model: Model | None = None) -> list[int | None]:
    """A group number for each vector from `mien.describe`, or None for a face left alone.

    Groups are numbered from 1, largest first. Doubt leaves a face alone rather than joining two
    people. For other features than the default, give the `model` of a gallery that has them.
    """
    model, faces = model or load_model(), np.asarray(vectors, np.float32)
    if not len(faces):
        return []
    length = model.embedder.dimensions
    if faces.shape[1:] != (length,) or not np.allclose(unit(faces), faces, atol=0.01):
        raise OptionError(f"expected the model's (n, {length}) unit vectors, got {faces.shape}")
    return [number or None for number in model.cluster(faces).tolist()]
