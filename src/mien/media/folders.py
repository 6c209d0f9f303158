"""Find the pictures under the paths that a user names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from mien.errors import ImageError
from mien.media.images import open_header

PICTURES = (
    ".jpg .jpeg .jpe .jfif .png .heic .heif .hif .avif .webp .tif .tiff .bmp .gif .pgm .ppm .pnm"
)
RAW = ".dng .cr2 .nef .nrw .arw .pef .srw .3fr .thm"
"""Camera raw files pass for TIFF, and give only a thumbnail; a .thm is one."""


def natural(path: str | PurePath) -> list[object]:
    """A sort key under which 2 comes before 10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [[int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)]


def is_picture(path: str) -> bool:
    """Whether a file in a folder is meant as a picture, by its name or else by its content."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in PICTURES.split() or suffix in RAW.split():
        return suffix in PICTURES.split()
    try:
        with open(path, "rb") as file:
            open_header(file)
    except (ImageError, OSError, ValueError):
        return False
    return True


def pictures_in(paths: Iterable[str], leave_out: Iterable[str | PurePath] = ()) -> Iterator[str]:
    """Each path that is not a folder, and the pictures at any depth in each that is.

    Folders go in natural order and are entered once, however many links lead to them. Hidden
    entries and the sub-folders in `leave_out` are passed over. A folder that cannot be listed is
    given as it is, so that reading it reports the cause.
    """

    def walk(folder: str, seen: set[str]) -> Iterator[str]:
        seen.add(os.path.realpath(folder))
        try:
            names = sorted(os.listdir(folder), key=natural)
        except OSError:
            yield folder
            return
        for path in (os.path.join(folder, name) for name in names if not name.startswith(".")):
            if os.path.isdir(path):
                real = os.path.realpath(path)
                above = (os.path.realpath(folder) + os.sep).startswith(real.rstrip(os.sep) + os.sep)
                if real not in seen and not above:
                    yield from walk(path, seen)
            elif (os.path.isfile(path) or not os.path.exists(path)) and is_picture(path):
                yield path

    skipped = {os.path.realpath(path) for path in leave_out}
    for path in paths:
        yield from walk(path, set(skipped)) if os.path.isdir(path) else [path]


def by_person(paths: Iterable[str]) -> dict[str, list[str]]:
    """The pictures under the name of their first sub-folder, and loose ones under their stem."""
    people: dict[str, list[str]] = {}
    for given in paths:
        for path in pictures_in([given]):
            parts = PurePath(path).relative_to(given).parts
            people.setdefault(parts[0] if len(parts) > 1 else PurePath(path).stem, []).append(path)
    return people
