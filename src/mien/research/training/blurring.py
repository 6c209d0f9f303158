"""Fit the constants of `mien.blurring.search` on the training scenes that the locator never saw.

python -m mien.research.training.blurring DATA
"""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mien.blurring import search
from mien.blurring.api import blur
from mien.faces import Array, iou
from mien.localization.close_up import CLOSE_ZOOM
from mien.media.images import load
from mien.research.evaluation import blurring
from mien.research.evaluation.datasets import Scene
from mien.research.training.photos import labelled_sets
from mien.threads import spread

CONFIDENCES = 0.035, 0.04, 0.045, 0.05, 0.06


def examples(scene: Scene) -> tuple[Array, Array]:
    """The evidence for each of a scene's candidates, and whether it lies on a face."""
    picture = load(scene.path)
    boxes, scores = search.Scales(picture, 1).candidates(search.UPRIGHT, search.FLOOR)
    logits, seen = search.looks(picture, boxes, 0)
    table = search.evidence(picture, boxes, scores, logits)
    table[:, 1] = (logits + search.looks(picture, seen, 0, CLOSE_ZOOM)[0]) / 2
    return table, iou(boxes, scene.boxes).max(1, initial=0) > 0.3


def fit(scenes: Sequence[Scene]) -> list[float]:
    """`EVIDENCE`, by logistic regression."""
    from sklearn.linear_model import LogisticRegression

    table, is_face = map(np.concatenate, zip(*spread(examples, scenes), strict=True))
    regression = LogisticRegression(C=10, fit_intercept=False).fit(table, is_face)
    return regression.coef_[0].round(2).tolist()


def hidden(pixels: Array, least: float) -> Array:
    """A picture as `blur` gives it at a least confidence."""
    return np.asarray(blur(pixels, min_confidence=least))


def main(data: Path) -> None:
    """Print the weights, and what each `MIN_CONFIDENCE` hides and changes with those in use."""
    scenes = labelled_sets(data, held_out=True)["wider"]
    print("EVIDENCE", fit(scenes), "in use", search.EVIDENCE, flush=True)
    for least in CONFIDENCES:
        print(least, blurring.scenes(scenes, partial(hidden, least=least)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
