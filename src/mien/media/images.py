"""The one loader: a file, bytes, a Pillow image or an array to upright 8-bit RGB."""

import hashlib
import io
import os
import re
import stat
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
from PIL import Image

from mien.errors import ImageError, OptionError
from mien.faces import Array
from mien.media import colours, decoders, extras, formats
from mien.media.decoders import MAX_PIXELS, Decoder
from mien.media.decoders import check_size as check_size
from mien.media.pictures import Header, Picture

Source = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | Array | Picture

SIGNATURES: dict[bytes, type[Decoder]] = {
    rb"\xff\xd8\xff": decoders.Jpeg,
    rb"\x89PNG\r\n\x1a\n": decoders.Png,
    rb"....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|II....HEAPCCDR|\0MRM": extras.Raw,
    rb"....ftyp(avi[fs]|m[is]f1(....){1,5}avi[fs])": decoders.Avif,
    rb"....ftyp(he[iv][cxms]|m[is]f1)": decoders.Heif,
    rb"RIFF....WEBP": decoders.WebP,
    rb"II[*+]\0|MM\0[*+]": decoders.Tiff,
    rb"GIF8[79]a": decoders.Gif,
    rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0": decoders.Bmp,
    rb"P[1-6f]\s+[#\d]": decoders.Ppm,
    rb"\xff\n|\0\0\0\x0cJXL ": extras.Jxl,
}
"""How the files of each format start."""

START = 64
"""The bytes in which a signature is looked for."""

MAX_PIPED = 1 << 30
"""The most bytes that are taken from a pipe."""

FINE_FACE = 40
"""A JPEG is decoded no more coarsely than leaves the smallest wanted face this many pixels."""


def load(source: Source, min_face: float = 0, page: int | None = None) -> Picture:
    """The picture as displayed, finely enough for faces of `min_face` pixels.

    `page` counts from 1, and is the first by default. Arrays are (height, width) or
    (height, width, 1, 3 or 4), in RGB order, and hold uint8, uint16 or floats from 0 to 1.
    """
    if isinstance(source, Picture):
        return source
    if isinstance(source, np.ndarray):
        return from_array(source)
    if isinstance(source, Image.Image):
        return from_image(source)
    with opened(source) as decoder:
        if page is not None and not 1 <= page <= decoder.pages:
            raise OptionError(f"expected a page from 1 to {decoder.pages}, got {page}")
        return decode(decoder, page or 1, min_face)


def pages(source: Source, min_face: float = 0) -> Iterator[Picture]:
    """Each page as `load` gives it, decoded when it is asked for. Most files have one."""
    if isinstance(source, Picture | np.ndarray | Image.Image):
        yield load(source)
        return
    with opened(source) as decoder:
        count, cut_off = decoder.pages, decoder.cut_off
        for page in range(1, count):
            yield decode(decoder, page, min_face)
        last = decode(decoder, count, min_face)
    del decoder  # which may hold the pixels a second time
    yield last
    if cut_off:
        raise ImageError(f"the file is cut off after page {count}")


def digest_of(path: str | os.PathLike[str]) -> str:
    """A file's SHA-256."""
    with read_errors(), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def header_of(source: Source) -> Header:
    """What a file says about its picture. Most formats need not be decoded for this."""
    if isinstance(source, Picture | np.ndarray | Image.Image):
        picture = load(source)
        return picture.header or Header(picture.size, 1, ())
    with opened(source) as decoder, read_errors():
        return decoder.attempt(decoder.header)


def decode(decoder: Decoder, page: int, min_face: float) -> Picture:
    """One page of an open file."""
    factor = int(min(min_face / FINE_FACE, 8))
    with read_errors(f"page {page}: " if decoder.pages > 1 else ""):
        picture = decoder.attempt(lambda: decoder.decode(page - 1, factor))
    picture.page = page if decoder.pages > 1 else None
    return picture


@contextmanager
def opened(source: str | os.PathLike[str] | bytes | IO[bytes]) -> Iterator[Decoder]:
    """The decoder of a file, which is recognised by its content."""
    with read_errors():
        file = binary(source)
    with file:
        with read_errors():
            kind = recognise(file.read(START))
            name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
            if kind is decoders.Tiff and (
                os.path.splitext(name)[1].lower() in formats.RAW or extras.is_raw(file)
            ):
                kind = extras.Raw
            decoder = kind(file)
        yield decoder


def recognise(start: bytes) -> type[Decoder]:
    """The decoder for a file that starts with these bytes."""
    for signature, kind in SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    if not start:
        raise ImageError("the file is empty")
    raise ImageError(
        "not a JPEG, PNG, HEIC, AVIF, WebP, JPEG XL, TIFF, BMP, GIF, PGM or camera raw picture, "
        "or a damaged one"
    )


def has_picture(path: str) -> bool:
    """Whether a regular file starts like a picture."""
    with suppress(ImageError, OSError), open(path, "rb") as file:
        return recognise(file.read(START)) not in (extras.Jxl, extras.Raw)
    return False


def binary(source: str | os.PathLike[str] | bytes | IO[bytes]) -> IO[bytes]:
    """A file of our own to read and seek in. Nothing waits for a pipe that has no writer."""
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if isinstance(source, io.TextIOBase):
        raise ImageError('the file is open as text; open it with "rb"')
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "read"):
            raise ImageError(
                "expected a path, bytes, an open file, a PIL image or an array, "
                f"got {type(source).__name__}"
            )
        with suppress(AttributeError, OSError):
            source.seek(0)
        return drained(source)
    mode = os.stat(source).st_mode
    if stat.S_ISCHR(mode) or stat.S_ISBLK(mode) or stat.S_ISSOCK(mode):
        raise ImageError("a device, not a file")
    if not stat.S_ISFIFO(mode) or os.name == "nt":
        return open(source, "rb")
    with open(os.open(source, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        os.set_blocking(pipe.fileno(), True)
        if not pipe.peek(1):
            raise ImageError("a pipe that nothing writes to")
        return drained(pipe)


def drained(stream: IO[bytes]) -> IO[bytes]:
    """The rest of a stream, if it starts like a picture."""
    file = io.BytesIO()
    while chunk := stream.read(1 << 16):
        if file.tell() < START <= file.tell() + len(chunk):
            recognise(file.getvalue() + chunk)
        if file.tell() + file.write(chunk) > MAX_PIPED:
            raise ImageError("a stream of more than 1 GiB; pass the file's path instead")
    file.seek(0)
    return file


@contextmanager
def named_errors(source: Source, otherwise: str = "a picture") -> Iterator[str]:
    """Give a picture's path, or `otherwise`, and put it before an `ImageError`'s message."""
    label = os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise
    try:
        yield label
    except ImageError as error:
        raise ImageError(f"{label}: {error}") from error


class Quiet:
    """Drops the warnings of the threads that are inside its `with` block.

    `warnings.catch_warnings` would silence the program's other threads too. This stands in for the
    pattern of a warning filter, which is installed only while some thread is inside.
    """

    pattern = "(?!)"

    def __init__(self) -> None:
        self.threads: list[int] = []
        self.lock, self.filter = threading.Lock(), ("ignore", self, Warning, None, 0)

    def match(self, text: str) -> bool:
        """Whether a warning is to be dropped."""
        return threading.get_ident() in self.threads

    def __enter__(self) -> None:
        filters: Any = warnings.filters
        with self.lock:
            self.threads.append(threading.get_ident())
            if filters[:1] != [self.filter]:
                filters.insert(0, self.filter)

    def __exit__(self, *_: object) -> None:
        filters: Any = warnings.filters
        with self.lock:
            self.threads.remove(threading.get_ident())
            while not self.threads and self.filter in filters:
                filters.remove(self.filter)


quiet = Quiet()


@contextmanager
def read_errors(where: str = "") -> Iterator[None]:
    """Turn whatever a file or a decoder raises into an `ImageError`, and drop its warnings.

    They concern metadata that mien does without, and sizes that it checks itself.
    """
    try:
        with quiet:
            yield
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        limit = min(2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS), MAX_PIXELS) / 1e6
        cause = f"expected at most {limit:.3g} megapixels in this format ({error})"
        raise ImageError(where + cause) from error
    except MemoryError as error:
        raise ImageError(f"{where}there is not enough memory for this picture") from error
    except Exception as error:  # decoders raise many kinds for a damaged file
        cause = getattr(error, "strerror", None) or f"the picture is damaged or cut off ({error})"
        raise ImageError(where + cause) from error


def from_image(image: Image.Image) -> Picture:
    """Take a Pillow image, which stays as it is."""
    check_size(*image.size)
    with read_errors():
        image.load()
        return decoders.picture_of(image, decoders.orientation_of(image))


def from_array(values: Array) -> Picture:
    """Take an array, which stays as it is."""
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    is_colour = values.ndim == 3 and values.shape[2] in (3, 4)
    if not (values.ndim == 2 or is_colour) or values.dtype.kind not in "uif":
        raise ImageError(
            "expected numbers of shape (height, width) or (height, width, 1, 3 or 4), "
            f"got {values.dtype} of shape {values.shape}; move the channels last"
        )
    check_size(values.shape[1], values.shape[0])
    values = colours.to_bytes(values)
    return Picture(values if values.shape[2:] == (3,) else colours.rgb(Image.fromarray(values))[0])
