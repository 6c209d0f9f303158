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
    NotFoundError,
    OptionError,
    StorageError,
    VideoError,
)

if TYPE_CHECKING:
    from mien.blurring.api import blur
    from mien.blurring.files import Copy
    from mien.comparison import Comparison, compare, group
    from mien.describing import crops, describe, locate
    from mien.faces import Face
    from mien.gallery.enrolment import Enrolment
    from mien.gallery.gallery import Gallery
    from mien.matching.classifier import RBFClassifier
    from mien.media.drawing import draw
    from mien.models import Model, load_model
    from mien.threads import set_threads
    from mien.tracking.events import Event, events
    from mien.tracking.frames import Frame, track
    from mien.tracking.naming import Appearance, appearances, settled
    from mien.tracking.views import best_views

# ONNX Runtime reports its use to Microsoft unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.2.0"
__all__ = [
    "Appearance",
    "Comparison",
    "Copy",
    "DataError",
    "Enrolment",
    "Event",
    "Face",
    "FaceError",
    "Frame",
    "Gallery",
    "GalleryError",
    "ImageError",
    "MienError",
    "Model",
    "ModelError",
    "NotFoundError",
    "OptionError",
    "RBFClassifier",
    "StorageError",
    "VideoError",
    "appearances",
    "best_views",
    "blur",
    "compare",
    "crops",
    "describe",
    "draw",
    "events",
    "group",
    "load_model",
    "locate",
    "set_threads",
    "settled",
    "track",
]
_HOMES = {
    "Appearance": "tracking.naming",
    "Comparison": "comparison",
    "Copy": "blurring.files",
    "Enrolment": "gallery.enrolment",
    "Event": "tracking.events",
    "Face": "faces",
    "Frame": "tracking.frames",
    "Gallery": "gallery.gallery",
    "Model": "models",
    "RBFClassifier": "matching.classifier",
    "appearances": "tracking.naming",
    "best_views": "tracking.views",
    "blur": "blurring.api",
    "compare": "comparison",
    "crops": "describing",
    "describe": "describing",
    "draw": "media.drawing",
    "events": "tracking.events",
    "group": "comparison",
    "load_model": "models",
    "locate": "describing",
    "set_threads": "threads",
    "settled": "tracking.naming",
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
