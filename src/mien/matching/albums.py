"""Do the faces that were handed in under one name show one person?"""

import numpy as np

from mien.faces import Array
from mien.matching.cohort import Cohort
from mien.matching.scoring import Scorer


def likeness(cohort: Cohort, views: Array, faces: Array) -> Array:
    """Each face's score for the person with these views, whatever the quality."""
    return Scorer(cohort, views, np.zeros(len(views), int))(faces, count=1).scores[:, 0]


def doubts(cohort: Cohort, alike: float, confirmed: Array, faces: Array) -> Array:
    """Which faces are not the person of the `confirmed` views, or else of the most typical face.

    The person grows by each face that scores `alike`, so a half profile can vouch for a profile,
    while two photos of an intruder cannot vouch for each other.
    """
    doubted = np.ones(len(faces), bool)
    if not len(confirmed) and len(faces):
        doubted[np.round(faces @ faces.sum(0), 4).argmax()] = False
    while doubted.any():
        fitting = likeness(cohort, np.vstack([confirmed, faces[~doubted]]), faces[doubted]) >= alike
        if not fitting.any():
            break
        doubted[doubted] = ~fitting
    return doubted
