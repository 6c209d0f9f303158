"""Fit how the wide pass and the close-up add up to a confidence, on held-out training scenes."""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from mien.faces import box_sides, distinct, overlaps
from mien.localization import close_up
from mien.localization.locator import MIN_FACE, Locator
from mien.media.images import load
from mien.training.photos import labelled_sets

locator, rows = Locator(min_confidence=0.05), []
network = locator.model("close-up")
for scene in labelled_sets(Path(sys.argv[1]), held_out=True)["wider"]:
    picture = load(scene.path)
    rough, scores = locator.propose(picture, MIN_FACE)
    points, boxes, first = close_up.first_look(network, picture, rough)
    second = close_up.second_look(network, picture, boxes, points)[2]
    fits = overlaps(boxes, scene.boxes).max(1, initial=0)
    for n in distinct(boxes, first):
        if box_sides(boxes[n]).max() >= MIN_FACE:
            rows.append(
                (np.log(scores[n] / (1 - scores[n])), (first[n] + second[n]) / 2, fits[n] >= 0.4)
            )
*logits, is_face = np.array(rows).T
fitted = LogisticRegression(C=100).fit(np.transpose(logits), is_face)
print("EVIDENCE =", tuple(np.append(fitted.coef_, fitted.intercept_).round(2).tolist()))
