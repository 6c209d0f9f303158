"""Are two photos of the same person?"""

from dataclasses import dataclass
from functools import cache
from typing import Unpack

import numpy as np

from mien.errors import FaceError
from mien.faces import Array, Face
from mien.features.quality import flaw
from mien.gallery.index import DEFAULT, Index
from mien.gallery.photos import Pick, check_pick, subject_of
from mien.localization.locator import Locator, Search
from mien.matching.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.matching.matcher import Matcher
from mien.media.images import Source, named_errors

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


@cache
def default_matcher() -> Matcher:
    """The shipped embedding and strangers, with nobody enrolled."""
    matcher = Index(DEFAULT).matcher()
    assert matcher is not None
    return matcher


def judge(matcher: Matcher, first: Array, second: Array, rate: float) -> tuple[bool, float]:
    """Whether two vectors are one person's, and the probability, whichever comes first."""
    one, other = (matcher.among(vector[None], least_people=PEOPLE) for vector in (first, second))
    score = (one.match(second, rate).score + other.match(first, rate).score) / 2
    return score >= one.threshold(rate), one.probability([score])


def compare(
    first: Source,
    second: Source,
    *,
    pick: Pick | None = None,
    false_accept_rate: float = FALSE_ACCEPT_RATE,
    **search: Unpack[Search],
) -> Comparison:
    """Compare the main face of each picture.

    Raises `FaceError` if one has no face, or several of which none dominates and there is no
    `pick` ("central" or "largest"), or if both faces are too small or blurred to know anyone by.
    """
    check_pick(pick)
    check_rate(false_accept_rate)
    locator, matcher = Locator(**search), default_matcher()
    faces, vectors, flaws = [], [], []
    for place, image in (("first", first), ("second", second)):
        with named_errors(image, f"the {place} picture") as label:
            picture, found = locator.read(image)
        if (subject := subject_of(found, picture.size, pick)) is None:
            raise FaceError(
                f"{label}: several faces; crop it, or use --pick" if found else f"{label}: no face"
            )
        faces.append(found[subject])
        flaws.append(flaw(picture, found[subject]))
        vectors.append(matcher.features(picture, np.array([found[subject].landmarks]))[0])
    if all(flaws):
        raise FaceError(f"neither face is clear enough to compare: {flaws[0]}; {flaws[1]}")
    same, probability = judge(matcher, vectors[0], vectors[1], false_accept_rate)
    return Comparison(same, probability, (faces[0], faces[1]))
