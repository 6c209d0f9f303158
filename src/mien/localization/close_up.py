"""The close-up: eyes, nose and mouth in a window, and whether it is a face at all."""

from dataclasses import replace

import numpy as np

from mien.faces import MIRRORED, Array, box_centres, box_sides, boxes_around, roll_of
from mien.localization.geometry import CLOSE_UP, box_window
from mien.media.pictures import Picture
from mien.media.windows import Window
from mien.weights import Model

BATCH = 32
SECOND_ZOOM = 1.4

Sightings = tuple[Array, Array, Array]
"""Points (n, 4, 2), boxes (n, 4) and the logits (n,) of being a face."""


def look(model: Model, picture: Picture, windows: list[Window], *, mirror: bool) -> Sightings:
    """What each window shows, in the picture's coordinates; averaged with its mirror image."""
    points, boxes, logits = (np.empty((len(windows), *shape)) for shape in ((4, 2), (4,), ()))
    for start in range(0, len(windows), BATCH):
        part = slice(start, start + BATCH)
        pixels = np.stack([picture.cut(window) for window in windows[part]])
        count = len(pixels)
        seen, box, logit = model(np.concatenate([pixels, pixels[:, :, ::-1]]) if mirror else pixels)
        if mirror:
            seen = (seen[:count] + seen[count:, MIRRORED] * (-1, 1) + (CLOSE_UP - 1, 0)) / 2
            logit = (logit[:count] + logit[count:]) / 2
        points[part], boxes[part], logits[part] = seen, box[:count], logit
    return in_picture(windows, points, boxes, logits)


def in_picture(windows: list[Window], points: Array, boxes: Array, logits: Array) -> Sightings:
    """Move the network's answers from each window's coordinates to the picture's."""
    points, boxes = points.astype(float), boxes.astype(float)
    centres, sides = box_centres(boxes), box_sides(boxes)
    for index, window in enumerate(windows):
        points[index] = window.to_picture(points[index])
        centres[index] = window.to_picture(centres[index])
        sides[index] *= window.step
    return points, boxes_around(centres, sides), logits


def first_look(model: Model, picture: Picture, boxes: Array) -> Sightings:
    """Look at rough boxes."""
    return look(model, picture, [box_window(box) for box in boxes], mirror=False)


def second_look(model: Model, picture: Picture, boxes: Array, points: Array) -> Sightings:
    """Look again, closer and with each face turned upright."""
    windows = [
        replace(box_window(box, SECOND_ZOOM), roll=roll_of(marks))
        for box, marks in zip(boxes, points, strict=True)
    ]
    return look(model, picture, windows, mirror=True)
