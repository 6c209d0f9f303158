"""From the wide pass's boxes to faces, with as few looks as each one needs."""

import math

from mien.faces import SAME_FACE, Array, Face, most_covered, nms, sigmoid
from mien.localization.close_up import CLOSE_ZOOM, look
from mien.localization.geometry import box_window
from mien.media.pictures import Picture
from mien.weights import OnnxNetwork

SURE = 0.75
"""From this score of the wide pass, a box is good enough to go straight to a close look."""

EVIDENCE = (1.26, 0.74, -1.23)
"""A face's logit from the wide pass's, the close-up's and 1, fitted on held-out scenes."""


def confidence(score: float, logit: float) -> float:
    """The probability of a face, from the wide pass's score and the close-up's logit."""
    total = EVIDENCE[0] * math.log(score / (1 - score + 1e-6)) + EVIDENCE[1] * logit + EVIDENCE[2]
    return float(sigmoid(total))


def examine(
    model: OnnxNetwork, picture: Picture, boxes: Array, scores: Array, least: float
) -> list[Face]:
    """The faces in some boxes, which come best first.

    A doubtful box gets a look with its surroundings, and a close one if it then has a confidence of
    `least`. A sure box gets a close look at once, and another only if the face was off in it.
    """
    sure = sum(score >= SURE for score in scores.tolist())
    if 0 < sure < len(scores):  # parts of a sure face are not faces
        apart = (most_covered(boxes, boxes[:sure]) < SAME_FACE) | (scores >= SURE)
        boxes, scores = boxes[apart], scores[apart]
    windows = [
        box_window(box, CLOSE_ZOOM if n < sure else 1) for n, box in enumerate(boxes.tolist())
    ]
    settled, open_cases = [], {}
    for n, seen in enumerate(look(model, picture, windows, mirrored=sure)):
        if n < sure:  # a close look cuts off the forehead and the chin
            seen = seen._replace(box=tuple(((boxes[n] + seen.box) / 2).tolist()))
        if (sureness := confidence(scores[n], seen.logit)) >= least:
            if n < sure and seen.suits(windows[n]):
                settled.append(seen.face(sureness))
            else:
                open_cases[seen.face(sureness)] = scores[n], seen
    cases = [open_cases[face] for face in nms(list(open_cases))]
    closer = look(model, picture, [seen.close_window() for _, seen in cases], mirrored=len(cases))
    return settled + [
        Face.of(first.box, second.landmarks, confidence(score, (first.logit + second.logit) / 2))
        for (score, first), second in zip(cases, closer, strict=True)
    ]
