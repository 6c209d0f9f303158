"""Write results into a folder without ever replacing a file."""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePath

from mien.faces import Face

COPIES = ".mien-copies"
"""A list of the files that mien wrote into a folder: a JSON line of name and size for each."""

JPEG_SIDE = 65500
"""The longest side that libjpeg writes."""

DEVICES = re.compile(r"(?i)^(con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³])(?= *(\.|$))")
"""Names that Windows keeps for devices, whatever suffix follows."""


def file_name(text: str) -> str:
    """Text as one visible file name that every system takes."""
    short = re.sub("[\ud800-\udfff]", "_", text).encode()[:180].decode(errors="ignore")
    return DEVICES.sub(r"\1_", re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]\Z', "_", short)) or "_"


def is_within(real: str, folders: Iterable[str]) -> bool:
    """Whether a real path is one of these folders, or lies in one."""
    path = os.path.normcase(os.path.join(real, ""))
    return any(path.startswith(os.path.normcase(os.path.join(each, ""))) for each in folders)


def note_copy(path: Path, inputs: Iterable[str | PurePath]) -> None:
    """Remember that mien wrote this file, if it lies among the `inputs` of the run."""
    if is_within(os.path.realpath(path.parent), map(os.path.realpath, inputs)):
        with (path.parent / COPIES).open("a", encoding="ascii") as file:
            file.write(json.dumps([path.name, path.stat().st_size]) + "\n")


def copies_in(folder: str) -> set[tuple[str, int]]:
    """The name and size of each file that mien noted in a folder."""
    copies, path = set(), Path(folder, COPIES)
    with suppress(OSError):
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            with suppress(ValueError, TypeError):  # a line that a kill cut off
                name, size = json.loads(line)
                copies.add((name, size))
    return copies


def names_like(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    """stem.suffix, stem-2.suffix, stem-3.suffix, ..."""
    yield folder / f"{stem}{suffix}"
    yield from (folder / f"{stem}-{number}{suffix}" for number in count(2))


def write_private(path: Path, content: bytes) -> None:
    """Write a file of mien's own, whole or not at all, for its owner alone."""
    import tempfile

    handle, draft = tempfile.mkstemp(prefix=".mien-", dir=path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


class Outputs:
    """A folder in which each output gets a file of its own.

    A file from before that has just the same content is taken as written, so that repeating a
    command does not pile up copies. If the folder lies among the run's `inputs`, its new files
    are noted, so that no later run takes them for originals.
    """

    def __init__(self, folder: Path, inputs: Iterable[str | PurePath] = ()) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, real = folder, os.path.realpath(folder)
        self.inputs = [each for each in inputs if is_within(real, [os.path.realpath(each)])]
        self.names: dict[tuple[str, str], Iterator[Path]] = {}
        self.taken: set[str] = set()

    def write(self, stem: str, suffix: str, content: bytes) -> Path:
        """Write a file under the first free name. Empty content reserves a name."""
        names = self.names.setdefault(
            (stem, suffix), names_like(self.folder, file_name(stem), suffix)
        )
        for path in (path for path in names if path.name not in self.taken):
            try:
                with path.open("xb") as file:
                    file.write(content)
            except FileExistsError:
                same = path.is_file() and 0 < path.stat().st_size == len(content)
                if not (same and path.read_bytes() == content):
                    continue
            else:
                note_copy(path, self.inputs)
            break
        self.taken.add(path.name)
        return path


def drawing(photo: str, faces: Sequence[Face]) -> tuple[str, str, bytes]:
    """The stem, suffix and content of a photo's annotated copy, with all its pages and colours."""
    from PIL.TiffImagePlugin import AppendingTiffWriter

    from mien.media.drawing import annotated
    from mien.media.images import pages

    path, file = PurePath(photo), io.BytesIO()
    suffix = ".png" if path.suffix.lower() in (".png", ".pgm", ".gif", ".bmp") else ".jpg"
    for picture in pages(photo):
        canvas, profile = annotated(picture.image, faces, picture.page), picture.profile
        if picture.page is None:
            suffix = ".png" if max(canvas.size) > JPEG_SIDE else suffix
            canvas.save(
                file, "PNG" if suffix == ".png" else "JPEG", quality=90, icc_profile=profile
            )
            continue
        if picture.page == 1:
            suffix, book = ".tif", AppendingTiffWriter(file)
        canvas.save(book, "TIFF", compression="tiff_adobe_deflate", icc_profile=profile)
        book.newFrame()
    return path.stem, suffix, file.getvalue()
