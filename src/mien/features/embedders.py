"""The three kinds of embedder: the embedding, the difference of Gaussians, and a user's model."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from mien import weights
from mien.errors import ModelError, OptionError
from mien.faces import Array
from mien.features import alignment, dog
from mien.media.pictures import Picture

BATCH = 16
INPUT_RANGE = (-1.0, 1.0)

Choice = str | os.PathLike[str]

INPUT_TYPES = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(double)": "f8"}


class Settings(TypedDict):
    """The keywords of `choose` that give an embedder again, in any working folder."""

    features: str
    input_range: tuple[float, float] | None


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
    def settings(self) -> Settings:
        """How to get this embedder again."""

    def __reduce__(self) -> tuple[Any, ...]:
        return choose, tuple(self.settings.values())

    @property
    @abstractmethod
    def calibration_file(self) -> Path:
        """Where strangers and a calibration for these features lie, if they came with any."""

    @abstractmethod
    def vectors(self, picture: Picture, landmarks: Array) -> Array:
        """A vector of any length for each of some faces, given as (n, 4, 2) points."""

    @cached_property
    def dimensions(self) -> int:
        """The length of a vector."""
        blank = Picture(np.full((112, 112, 3), 100, np.uint8))
        return self.vectors(blank, alignment.ARCFACE[None]).shape[1]

    def __call__(self, picture: Picture, landmarks: Array) -> tuple[Array, Array]:
        """For any number of faces, float32 unit vectors and their lengths before scaling."""
        starts = range(0, len(landmarks), BATCH)
        parts = [self.vectors(picture, landmarks[start : start + BATCH]) for start in starts]
        raw = np.concatenate(parts or [np.empty((0, self.dimensions))], dtype=np.float32)
        lengths = np.linalg.norm(raw, axis=1)
        return raw / np.maximum(lengths[:, None], 1e-12), lengths


class DifferenceOfGaussians(Embedder):
    """Howell and Buxton's 21x21 features."""

    key = "dog-1"
    calibration_file = weights.FOLDER / "dog.calibration.npz"

    @property
    def settings(self) -> Settings:
        """Its name."""
        return Settings(features="dog", input_range=None)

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
    def settings(self) -> Settings:
        """Its file, or the name of the shipped one."""
        is_shipped = self.model is weights.shipped("embedding")
        name = "embedding" if is_shipped else os.path.abspath(self.model.path)
        return Settings(features=name, input_range=None)

    @cached_property
    def size(self) -> tuple[int, int]:
        """The width and height of an aligned face."""
        ((_, height, width, _),) = self.model.inputs.values()
        return int(width or 0), int(height or 0)

    @property
    def calibration_file(self) -> Path:
        """The file beside the model."""
        return self.model.path.with_suffix(".calibration.npz")

    def vectors(self, picture: Picture, landmarks: Array) -> Array:
        """Each face's output, plus its mirror image's unless the network does without."""
        windows = [alignment.embedding_window(each, self.size) for each in landmarks]
        if self.model.metadata.get("mirror") == "0":
            return self.model(picture.cuts(windows))[0]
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
        if (kind := self.model.session().get_inputs()[0].type) not in INPUT_TYPES:
            raise ModelError(f"{self.model.path} must take floats, but takes {kind}")

    @property
    def key(self) -> str:
        """The model's hash and the range."""
        return f"{self.model.digest} {self.input_range[0]:g}:{self.input_range[1]:g}"

    @property
    def settings(self) -> Settings:
        """Its file and range."""
        return Settings(features=os.path.abspath(self.model.path), input_range=self.input_range)

    def vectors(self, picture: Picture, landmarks: Array) -> Array:
        """The first output for each face. A fixed batch is filled up with copies."""
        (low, high), (entry,) = self.input_range, self.model.session().get_inputs()
        faces = picture.cuts([alignment.arcface_window(each) for each in landmarks])
        faces = faces.transpose(0, 3, 1, 2) if entry.shape[1] == 3 else faces
        faces = np.ascontiguousarray(faces / 255 * (high - low) + low, INPUT_TYPES[entry.type])
        batch = entry.shape[0] if isinstance(entry.shape[0], int) and entry.shape[0] > 0 else 1
        outputs = [
            self.model(np.resize(faces[start : start + batch], (batch, *faces.shape[1:])))[0]
            for start in range(0, len(faces), batch)
        ]
        vectors = np.concatenate([output.reshape(batch, -1) for output in outputs])[: len(faces)]
        if not (np.isfinite(vectors).all() and np.any(vectors, axis=1).all()):
            raise ModelError(
                f"{self.model.path} gave an empty or non-finite vector; check its input range"
            )
        return vectors


@lru_cache(16)
def embedder_of(network: weights.OnnxNetwork | None, span: tuple[float, float] | None) -> Embedder:
    """One `Embedder` for each network and range, so that what it works out is kept."""
    if network is None:
        return DifferenceOfGaussians()
    return Embedding(network) if span is None else ArcFaceStyle(network, span)


def choose(
    features: Choice | None = None, input_range: tuple[float, float] | None = None
) -> Embedder:
    """The embedder named "embedding", which is the default, or "dog", or that of an ONNX file."""
    if features is None or features == "embedding":
        network = weights.shipped("embedding")
    elif features == "dog":
        network = None
    elif (network := weights.from_file(features)).role != "embedding":
        low, high = input_range or INPUT_RANGE
        if not -math.inf < low < high < math.inf:
            raise OptionError(f"expected an input range from low to high, got {low}:{high}")
        return embedder_of(network, (float(low), float(high)))
    if input_range is not None:
        raise OptionError(
            "an input range applies only to an ArcFace-style model, "
            f"not to {features or 'embedding'}"
        )
    return embedder_of(network, None)
