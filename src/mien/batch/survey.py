"""The work done on each file of a collection, wherever it runs."""

import os
from dataclasses import dataclass, field

import numpy as np

from mien.errors import ImageError
from mien.faces import Array, Face, landmarks_of
from mien.features.crops import Crop
from mien.features.embedders import choose
from mien.features.quality import flaw
from mien.gallery.index import Settings
from mien.localization.locator import Locator


@dataclass(frozen=True)
class Result:
    """A file's faces and, where asked for, their vectors, whether each is clear, and their
    crops.
    """

    path: str
    size: tuple[int, int] = (0, 0)
    faces: list[Face] = field(default_factory=list)
    vectors: Array = field(default_factory=lambda: np.empty((0, 0), np.float32))
    clear: list[bool] = field(default_factory=list)
    crops: list[bytes] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Survey:
    """What to find out about each file. It holds only settings, so it can be sent to a cluster."""

    locator: Locator
    features: Settings | None = None
    grade: bool = False
    crop: bool = False
    folder: str = field(default_factory=os.getcwd)

    def key(self) -> str:
        """What must be equal for an earlier run's results to hold."""
        models = [self.locator.model(role).digest for role in ("wide", "close-up", "behnke")]
        features = self.features and choose(**self.features).key
        return repr((self.locator, models, features, self.grade, self.crop))

    def __call__(self, path: str) -> Result:
        """Examine one file."""
        try:
            picture, faces = self.locator.read(os.path.join(self.folder, path))
        except ImageError as error:
            return Result(path, error=str(error))
        if self.features is None or not faces:
            return Result(path, picture.size, faces)
        vectors = choose(**self.features)(picture, landmarks_of(faces))
        clear = [flaw(picture, face) is None for face in faces if self.grade]
        crops = [Crop.of(picture, face).jpeg for face in faces if self.crop]
        return Result(path, picture.size, faces, vectors, clear, crops)
