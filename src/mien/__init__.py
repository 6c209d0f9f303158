"""Find faces and eyes, and name the people that you have shown it, or say "unknown"."""

import os
from typing import TYPE_CHECKING

from mien.errors import (
    DataError,
    FaceError,
    GalleryError,
    ImageError,
    MienError,
    ModelError,
    StorageError,
    VideoError,
)
from mien.faces import Face
from mien.features import describe
from mien.localization import locate
from mien.media.drawing import draw
from mien.recognition.comparison import Comparison, compare
from mien.recognition.enrolment import Enrolment
from mien.recognition.gallery import Gallery
from mien.recognition.grouping import group
from mien.threads import set_threads
from mien.tracking.frames import Appearance, Frame, appearances, track
from mien.tracking.views import best_views

if TYPE_CHECKING:
    from mien.recognition.classifier import RBFClassifier

# ONNX Runtime reports its use to Microsoft unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"
__all__ = [
    "Appearance",
    "Comparison",
    "DataError",
    "Enrolment",
    "Face",
    "FaceError",
    "Frame",
    "Gallery",
    "GalleryError",
    "ImageError",
    "MienError",
    "ModelError",
    "RBFClassifier",
    "StorageError",
    "VideoError",
    "appearances",
    "best_views",
    "compare",
    "describe",
    "draw",
    "group",
    "locate",
    "set_threads",
    "track",
]


def __getattr__(name: str) -> "type[RBFClassifier]":
    """Import the estimator on first use, because scikit-learn takes a second to load."""
    if name != "RBFClassifier":
        raise AttributeError(f"module 'mien' has no attribute {name!r}")
    from mien.recognition.classifier import RBFClassifier

    return RBFClassifier
