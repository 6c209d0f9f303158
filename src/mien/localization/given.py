"""Landmarks for a box that comes from elsewhere: a tag, a user, or another detector."""

import numpy as np

from mien.faces import Array, Face, box_centres, box_sides, sigmoid
from mien.localization.close_up import look
from mien.localization.geometry import box_window
from mien.media.pictures import Picture
from mien.weights import OnnxNetwork

ZOOMS = (0.7, 1.0, 1.5)
"""Programs frame a face from the eyebrows to the chin, or with hair and shoulders."""

USUAL = np.array([[-0.2, -0.1], [0.2, -0.1], [0.0, 0.08], [0.0, 0.25]])
"""Where landmarks lie from the centre of a box, in its widths and heights."""


def face_at(close_up: OnnxNetwork, picture: Picture, box: Array) -> Face:
    """The face in a box. If none is seen there, it has the usual landmarks and no confidence."""
    seen = max(
        look(close_up, picture, [box_window(box, zoom) for zoom in ZOOMS]),
        key=lambda sighting: sighting.logit,
    )
    (seen,) = look(close_up, picture, [box_window(seen.box)])
    (closer,) = look(close_up, picture, [seen.close_window()], mirrored=1)
    middle = np.mean(closer.landmarks, axis=0)
    if seen.logit + closer.logit > 0 and (box[:2] < middle).all() and (middle < box[2:]).all():
        return Face.of(box, closer.landmarks, sigmoid((seen.logit + closer.logit) / 2))
    return Face.of(box, box_centres(box) + USUAL * box_sides(box), 0)
