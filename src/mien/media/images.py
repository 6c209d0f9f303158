"""The one loader: a file, bytes, a Pillow image or an array to upright 8-bit RGB."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from mien.errors import ImageError
from mien.faces import Array
from mien.media.pictures import Picture

Source = str | os.PathLike[str] | bytes | Image.Image | Array | Picture

MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF")

FINE_FACE = 40
"""A JPEG is decoded no more coarsely than leaves the smallest wanted face this many pixels."""

guard_lock = threading.Lock()


def load(source: Source, min_face: float = 0) -> Picture:
    """The picture as displayed, finely enough for faces of `min_face` pixels.

    Arrays are (height, width) or (height, width, 1, 3 or 4), in RGB order, and hold uint8, uint16
    or floats from 0 to 1.
    """
    if isinstance(source, Picture):
        return source
    if isinstance(source, np.ndarray):
        return from_array(source)
    if not isinstance(source, str | os.PathLike | bytes | Image.Image):
        raise ImageError(
            f"expected a path, bytes, a PIL image or an array, got {type(source).__name__}"
        )
    with read_errors():
        if isinstance(source, Image.Image):
            return from_image(source)
        with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
            return from_file(file, min_face)


@contextmanager
def named_errors(source: Source, otherwise: str = "a picture") -> Iterator[str]:
    """Give a picture's path, or `otherwise`, and put it before an `ImageError`'s message."""
    label = os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise
    try:
        yield label
    except ImageError as error:
        raise ImageError(f"{label}: {error}") from error


@contextmanager
def read_errors() -> Iterator[None]:
    """Turn whatever a file or a decoder raises into an `ImageError`."""
    try:
        yield
    except ImageError:
        raise
    except Exception as error:  # decoders raise many kinds for a damaged file
        cause = getattr(error, "strerror", None) or f"the picture is damaged or cut off ({error})"
        raise ImageError(cause) from error


@cache
def register_heif() -> None:
    """Teach Pillow to read HEIC; only a file in no common format waits for this."""
    import pi_heif

    pi_heif.register_heif_opener()


@contextmanager
def own_limit() -> Iterator[None]:
    """Lift Pillow's size guard, which would refuse a 200-megapixel photo; `check_size`
    stands in.
    """
    with guard_lock:
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def open_header(file: IO[bytes]) -> Image.Image:
    """Recognise a file by its content, without decoding it."""
    with own_limit():
        with suppress(UnidentifiedImageError):
            return Image.open(file, formats=FORMATS)
        register_heif()
        with suppress(UnidentifiedImageError):
            return Image.open(file, formats=["HEIF"])
    if not file.seek(0, os.SEEK_END):
        raise ImageError("the file is empty")
    raise ImageError(
        "not a JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP, GIF or PGM picture, or a damaged one"
    )


def has_picture(path: str) -> bool:
    """Whether a file starts like a picture."""
    try:
        with open(path, "rb") as file:
            open_header(file)
    except (ImageError, OSError, ValueError):
        return False
    return True


def from_file(file: IO[bytes], min_face: float) -> Picture:
    """Decode a file."""
    image = open_header(file)
    size = width, height = image.size
    check_size(width, height)
    scale = 1
    if (factor := int(min(min_face / FINE_FACE, *size))) > 1 and (
        draft := image.draft(None, (width // factor, height // factor))
    ):
        scale = round(width / draft[1][2])
    with own_limit() if width * height > MAX_PIXELS / 4 else nullcontext():
        image.load()
    held = image.size
    ImageOps.exif_transpose(image, in_place=True)
    if scale == 1:
        return Picture(rgb(image))
    return Picture(rgb(image), scale, size if image.size == held else (height, width))


def from_image(image: Image.Image) -> Picture:
    """Take a Pillow image, which stays as it is."""
    check_size(*image.size)
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    return Picture(rgb(image))


def check_size(width: int, height: int) -> None:
    """Refuse a picture without pixels, or with more than the limit."""
    if not 0 < width * height <= MAX_PIXELS:
        limit = f"{MAX_PIXELS // 10**6} megapixels"
        raise ImageError(f"expected from 1 pixel to {limit}, got {width}x{height}")


def rgb(image: Image.Image) -> Image.Image:
    """8-bit RGB. Deep grey is scaled, and what is transparent shows white."""
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        if image.mode == "I" and values.min() >= 0 and values.max() < 2**16:
            values = values.astype(np.uint16)
        image = Image.fromarray(to_bytes(values))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def to_bytes(values: Array) -> Array:
    """Scale an array to uint8, if its range is certain."""
    if values.dtype == np.uint8:
        return values
    low, high = values.min(), values.max()
    if values.dtype.kind == "u" and values.dtype.itemsize == 2:
        # Cameras keep 10 or 12 bits in 16, so the depth is the least that holds the values.
        depth = next(bits for bits in (8, 10, 12, 16) if high < 2**bits)
        return (values * np.float32(255 / (2**depth - 1)) + 0.5).astype(np.uint8)
    if values.dtype.kind == "f" and low >= -1e-3 and high <= 1 + 1e-3:
        return (values * 255 + 0.5).astype(np.uint8)
    raise ImageError(
        f"the range of {values.dtype} values from {low} to {high} is ambiguous; "
        "pass uint8, uint16, or floats from 0 to 1"
    )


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
    values = to_bytes(values)
    return Picture(values if values.shape[2:] == (3,) else rgb(Image.fromarray(values)))
