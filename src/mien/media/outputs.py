"""Write results into a folder without ever replacing a file."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path, PurePath

from mien.faces import Face


def file_name(text: str) -> str:
    """Text as one visible file name that every system takes."""
    safe = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|^\.|[. ]$', "_", text)
    return safe.encode()[:180].decode(errors="ignore") or "_"


def names_like(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    """stem.suffix, stem-2.suffix, stem-3.suffix, ..."""
    yield folder / f"{stem}{suffix}"
    yield from (folder / f"{stem}-{number}{suffix}" for number in count(2))


class Outputs:
    """A folder in which each output gets a file of its own.

    A file from before that has just the same content is taken as written, so that repeating a
    command does not pile up copies.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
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
            break
        self.taken.add(path.name)
        return path


def drawing(photo: str, faces: Sequence[Face]) -> tuple[str, str, bytes]:
    """The stem, suffix and content of a photo's annotated copy."""
    from mien.media.drawing import draw

    path, file = PurePath(photo), io.BytesIO()
    lossless = path.suffix.lower() in (".png", ".pgm", ".gif", ".bmp")
    draw(photo, faces).save(file, "PNG" if lossless else "JPEG", quality=90)
    return path.stem, ".png" if lossless else ".jpg", file.getvalue()
