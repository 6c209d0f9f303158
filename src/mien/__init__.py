"""Find faces and eyes, and name the people that you have shown it, or say "unknown"."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from mien.errors import (
    DataError,
    FaceError,
    GalleryError,
    ImageError,
    MienError,
    ModelError,
    OptionError,
    StorageError,
    VideoError,
)

if TYPE_CHECKING:
    from mien.comparison import Comparison, compare, group
    from mien.describing import describe, locate
    from mien.faces import Face
    from mien.gallery.enrolment import Enrolment
    from mien.gallery.gallery import Gallery
    from mien.matching.classifier import RBFClassifier
    from mien.media.drawing import draw
    from mien.threads import set_threads
    from mien.tracking.frames import Appearance, Frame, appearances, track
    from mien.tracking.views import best_views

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
    "OptionError",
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
_HOMES = {
    "Appearance": "tracking.frames",
    "Comparison": "comparison",
    "Enrolment": "gallery.enrolment",
    "Face": "faces",
    "Frame": "tracking.frames",
    "Gallery": "gallery.gallery",
    "RBFClassifier": "matching.classifier",
    "appearances": "tracking.frames",
    "best_views": "tracking.views",
    "compare": "comparison",
    "describe": "describing",
    "draw": "media.drawing",
    "group": "comparison",
    "locate": "describing",
    "set_threads": "threads",
    "track": "tracking.frames",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import each part on first use, so that a command loads only what it needs."""
        if name not in _HOMES:
            raise AttributeError(f"module 'mien' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"mien.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return __all__
