"""What section 5 measures of an exported network."""

from dataclasses import dataclass

import numpy as np

from mien.faces import Array
from mien.localization import behnke
from mien.media.images import load, named_errors
from mien.research.evaluation.finding import percent
from mien.research.evaluation.metrics import d_eye
from mien.research.papers.behnke.data import Labelled
from mien.weights import OnnxNetwork

LONG = 20
REJECTED = 0.031
BATCH = 64


def grids_of(labelled: Labelled, colours: int) -> tuple[Array, Array]:
    """The pictures on the network's grid, and the eyes on it."""
    grids, places = [], []
    for image, eyes in labelled:
        with named_errors(image):
            grid, steps, origin = behnke.subsample(load(image).image, colours)
        grids.append(grid)
        places.append((eyes - origin) / steps)
    return np.array(grids), np.array(places)


def read(outputs: Array, eyes: Array) -> tuple[Array, Array]:
    """Each picture's `d_eye` and confidence."""
    found, confidences = zip(*map(behnke.read_eyes, outputs), strict=True)
    return d_eye(np.array(found), eyes), np.array(confidences)


@dataclass(frozen=True)
class Recall:
    """For each iteration and picture: `d_eye`, the confidence, and the squared change of the
    output.
    """

    errors: Array
    confidences: Array
    changes: Array

    @classmethod
    def of(
        cls, model: OnnxNetwork, labelled: Labelled, iterations: int = behnke.ITERATIONS
    ) -> "Recall":
        """Run a network on pictures."""
        grids, eyes = grids_of(labelled, behnke.colours_of(model))
        parts = []
        for start in range(0, len(grids), BATCH):
            steps = behnke.iterate(model, grids[start : start + BATCH], iterations)
            outputs = np.array([step[1] for step in steps])
            errors, confidences = zip(
                *(read(each, eyes[start : start + BATCH]) for each in outputs), strict=True
            )
            parts.append((errors, confidences, (np.diff(outputs, axis=0) ** 2).sum((2, 3, 4))))
        return cls(*(np.hstack(part) for part in zip(*parts, strict=True)))

    @property
    def final(self) -> Array:
        """`d_eye` after ten iterations, most confident picture first."""
        last = behnke.ITERATIONS - 1
        return self.errors[last, np.argsort(-self.confidences[last], kind="stable")]

    @property
    def localized(self) -> float:
        """The share with `d_eye` under 0.25."""
        return percent(self.final < 0.25)

    @property
    def accepted(self) -> Array:
        """`d_eye` of all but the least confident 3.1%."""
        return self.final[: len(self.final) - round(REJECTED * len(self.final))]


def sliding(
    model: OnnxNetwork, labelled: Labelled, iterations: int, *, carry: bool, frames: int = 8
) -> float:
    """The share localized at the end of clips in which a picture slides by a pixel of 48 a
    frame.
    """
    grids, eyes = grids_of(labelled, behnke.colours_of(model))
    padded, state = np.pad(grids, ((0, 0), (0, 0), (0, 0), (frames, frames)), "edge"), None
    for frame in range(frames + 1) if carry else [frames]:
        shift = frame - frames // 2
        view = padded[..., frames - shift : frames - shift + behnke.WIDTH]
        count = behnke.ITERATIONS if carry and state is None else iterations
        state, outputs, *_ = behnke.iterate(model, view, count, state)[-1]
    return percent(read(outputs, eyes + np.array([shift, 0]))[0] < 0.25)
