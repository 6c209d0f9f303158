"""Fit how the wide pass and the close-up add up to a confidence, on held-out training scenes."""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from mien.faces import box_sides, boxes_of, iou, nms
from mien.localization.close_up import look
from mien.localization.geometry import box_window
from mien.localization.locator import MIN_FACE, Locator
from mien.media.images import load
from mien.research.training.photos import labelled_sets

locator, rows = Locator(min_confidence=0.05), []
network = locator.model("close-up")
for scene in labelled_sets(Path(sys.argv[1]), held_out=True)["wider"]:
    picture = load(scene.path)
    rough, scores = locator.propose(picture, MIN_FACE)
    found = {}
    for box, score in zip(rough, scores, strict=True):
        (first,) = look(network, picture, [box_window(box)])
        (second,) = look(network, picture, [first.close_window()], mirrored=1)
        found[first.face(first.logit)] = (
            np.log(score / (1 - score)),
            (first.logit + second.logit) / 2,
        )
    for face in nms(list(found)):
        if box_sides(box := boxes_of([face])).max() >= MIN_FACE:
            rows.append((*found[face], iou(box, scene.boxes).max(initial=0) >= 0.4))
*logits, is_face = np.array(rows).T
fitted = LogisticRegression(C=100).fit(np.transpose(logits), is_face)
print("EVIDENCE =", tuple(np.append(fitted.coef_, fitted.intercept_).round(2).tolist()))
