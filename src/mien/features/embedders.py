"""The three kinds of features: the embedding, the difference of Gaussians, and a user's model."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien import weights
from mien.errors import ModelError, OptionError
from mien.faces import Array
from mien.features import alignment, dog
from mien.media.pictures import Picture

BATCH = 16
INPUT_RANGE = (-1.0, 1.0)

Choice = str | os.PathLike[str]


def unit(vectors: Array) -> Array:
    """Scale the last axis to unit length."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


class Embedder(ABC):
    """A way to turn faces into unit vectors."""

    @property
    @abstractmethod
    def key(self) -> str:
        """What must be equal for two vectors to be comparable."""

    @property
    @abstractmethod
    def calibration_file(self) -> Path:
        """Where strangers and a calibration for these features lie, if they came with any."""

    @abstractmethod
    def vectors(self, picture: Picture, landmarks: Array) -> Array:
        """A vector of any length for each of some faces, given as (n, 4, 2) points."""

    def __call__(self, picture: Picture, landmarks: Array) -> Array:
        """A float32 unit vector for each of any number of faces."""
        if not len(landmarks):
            return self(picture, alignment.ARCFACE[None])[:0]
        parts = [
            self.vectors(picture, landmarks[n : n + BATCH]) for n in range(0, len(landmarks), BATCH)
        ]
        return unit(np.concatenate(parts)).astype(np.float32, copy=False)


class DifferenceOfGaussians(Embedder):
    """Howell and Buxton's 21x21 features."""

    key = "dog-1"
    calibration_file = weights.FOLDER / "dog.calibration.npz"

    def vectors(self, picture: Picture, landmarks: Array) -> Array:
        """The features of the window on each nose."""
        return np.stack([dog.dog(picture.cut(dog.nose_window(marks))) for marks in landmarks])


@dataclass(frozen=True)
class Embedding(Embedder):
    """A network made by `mien train embedding`."""

    model: weights.OnnxNetwork

    @property
    def key(self) -> str:
        """The model's hash."""
        return self.model.digest

    @property
    def calibration_file(self) -> Path:
        """The file beside the model."""
        return self.model.path.with_suffix(".calibration.npz")

    def vectors(self, picture: Picture, landmarks: Array) -> Array:
        """The sum over each face and its mirror image."""
        windows = [alignment.embedding_window(marks) for marks in landmarks]
        both = self.model(picture.cuts(windows, len(windows)))[0]
        return both[: len(landmarks)] + both[len(landmarks) :]


@dataclass(frozen=True)
class ArcFaceStyle(Embedding):
    """A user's network for 112x112 RGB faces, with black and white at the ends of `input_range`."""

    input_range: tuple[float, float]

    def __post_init__(self) -> None:
        shapes = list(self.model.inputs.values())
        if len(shapes) != 1 or list(shapes[0][1:]) not in ([3, 112, 112], [112, 112, 3]):
            raise ModelError(
                f"{self.model.path} must take one input of shape (n, 3, 112, 112) or "
                f"(n, 112, 112, 3), but takes {shapes}"
            )

    @property
    def key(self) -> str:
        """The model's hash and the range."""
        return f"{self.model.digest} {self.input_range[0]:g}:{self.input_range[1]:g}"

    def vectors(self, picture: Picture, landmarks: Array) -> Array:
        """The first output for each face, one at a time since many models fix their batch at 1."""
        low, high = self.input_range
        planar = next(iter(self.model.inputs.values()))[1] == 3
        vectors = []
        for marks in landmarks:
            face = picture.cut(alignment.arcface_window(marks))[None] / 255 * (high - low) + low
            face = np.ascontiguousarray(face.transpose(0, 3, 1, 2) if planar else face, np.float32)
            vectors.append(self.model(face)[0].ravel())
        if not (np.isfinite(vectors).all() and np.any(vectors, axis=1).all()):
            raise ModelError(
                f"{self.model.path} gave an empty or non-finite vector; check its input range"
            )
        return np.stack(vectors)


def choose(
    features: Choice = "embedding", input_range: tuple[float, float] | None = None
) -> Embedder:
    """The features named "embedding" or "dog", or those of an ONNX file."""
    if (
        features not in ("embedding", "dog")
        and (model := weights.from_file(features)).role != "embedding"
    ):
        low, high = input_range or INPUT_RANGE
        if not -math.inf < low < high < math.inf:
            raise OptionError(f"expected an input range from low to high, got {low}:{high}")
        return ArcFaceStyle(model, (low, high))
    if input_range is not None:
        raise OptionError(
            f"an input range applies only to an ArcFace-style model, not to {features}"
        )
    if features == "dog":
        return DifferenceOfGaussians()
    return Embedding(weights.shipped("embedding") if features == "embedding" else model)
