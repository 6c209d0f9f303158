"""Do the faces that were handed in under one name show one person?"""

import numpy as np

from mien.faces import Array
from mien.matching.calibration import Calibration
from mien.matching.centres import MOST
from mien.matching.cohort import Cohort
from mien.matching.scoring import Scorer

SHARE = 0.25
"""A face must reach this share of the score that is usual in its album."""


def likeness(cohort: Cohort, views: Array, faces: Array) -> Array:
    """Each face's score for the person with these views, whatever the quality."""
    return Scorer(cohort, views, np.zeros(len(views), int))(faces, count=1).scores[:, 0]


def usual_likeness(cohort: Cohort, faces: Array) -> float:
    """The median score of up to a few dozen faces for a person made of the others."""
    faces = faces[:: len(faces) // MOST + 1]
    folds = np.arange(len(faces)) % 3
    scores = [likeness(cohort, faces[folds != n], faces[folds == n]) for n in range(3)]
    return float(np.median(np.concatenate(scores)))


def doubts(cohort: Cohort, calibration: Calibration, confirmed: Array, faces: Array) -> Array:
    """Which faces are not the person of the `confirmed` views, or else of the most typical face.

    The person grows by each face that is alike enough, so a half profile can vouch for a profile,
    while two photos of an intruder cannot vouch for each other. Photos from one camera are all more
    alike, an intruder's too, so the level rises with the album's usual score.
    """
    doubted, level = np.ones(len(faces), bool), calibration.alike
    if len(confirmed) + len(faces) > 3:
        usual = usual_likeness(cohort, np.vstack([confirmed, faces]))
        level = max(level, min(SHARE * usual, calibration.onset))
    if not len(confirmed) and len(faces):
        doubted[np.round(faces @ faces.sum(0), 4).argmax()] = False
    while doubted.any():
        fitting = likeness(cohort, np.vstack([confirmed, faces[~doubted]]), faces[doubted]) >= level
        if not fitting.any():
            break
        doubted[doubted] = ~fitting
    return doubted
