"""The exceptions that mien raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class MienError(Exception):
    """Base class of every error that names a cause the user can act on."""


class OptionError(MienError, ValueError):
    """An argument is out of range, or makes no sense beside another."""


class ImageError(MienError, ValueError):
    """A picture cannot be read, or its meaning is ambiguous."""


class VideoError(MienError, ValueError):
    """A video cannot be read to its end, or cannot be written."""


class FaceError(MienError, ValueError):
    """A picture lacks the one clear face that the call needs."""


class GalleryError(MienError):
    """A gallery is missing, damaged or foreign, or cannot do what was asked."""


class NotFoundError(GalleryError):
    """There is no such gallery, or no such person, face, group or photo in it."""


class StorageError(GalleryError):
    """A sound gallery cannot be written now: the disk is full, or it is locked or read-only."""


class ModelError(MienError):
    """A model file is missing or does not fit its role."""


class DataError(MienError, ValueError):
    """A data set or label file is missing or malformed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Explain an import that fails because an optional part of mien is not installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MienError(
            f'this needs {error.name}; in a copy of mien, run: pip install ".[{extra}]"'
        ) from error
