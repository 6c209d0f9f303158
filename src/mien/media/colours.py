"""Any pixels to 8-bit RGB, and the ICC profiles that say what its numbers mean."""

import io
import struct
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from mien.errors import ImageError
from mien.faces import Array

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

BAND = 1 << 22
"""Transparency is flattened this many pixels at a time."""

SPACES = {b"RGB ": "RGB", b"CMYK": "CMYK", b"GRAY": "L"}

PRIMARIES = {
    "Adobe RGB": ((0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)),
    "Display P3": ((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)),
}
"""Red, green and blue in XYZ under D50, for the spaces that cameras name without a profile."""


def rgb(
    image: Image.Image, white_is_zero: bool = False
) -> tuple[Image.Image | Array, bytes | None]:
    """8-bit RGB pixels, and their ICC profile unless they are sRGB.

    Deep grey is scaled, and what is transparent shows white. Grey and CMYK are converted through
    their profiles. A profile that is damaged, or made for other pixels, is ignored.
    """
    profile = image.info.get("icc_profile")
    transform = to_srgb(profile) if isinstance(profile, bytes) else None
    if image.mode == "F" or image.mode.startswith("I"):
        image = shallow(image, white_is_zero)
    is_grey = image.mode in ("1", "L", "LA", "La")
    space = "L" if is_grey else "CMYK" if image.mode == "CMYK" else "RGB"
    if transform and transform.input_mode != space:
        transform = None
    pixels: Image.Image | Array
    if image.has_transparency_data:
        pixels = flattened(image, transform if is_grey else None)
    elif transform and space != "RGB":
        pixels = transform.apply(image.convert("L") if image.mode == "1" else image)
    else:
        pixels = image if image.mode == "RGB" else image.convert("RGB")
    return pixels, profile if transform and space == "RGB" else None


def shallow(image: Image.Image, white_is_zero: bool) -> Image.Image:
    """Deep grey as 8 bits. Pillow heeds a TIFF's "white is zero" only up to that depth."""
    values = np.asarray(image)
    if image.mode == "I" and values.min() >= 0 and values.max() < 2**16:
        values = values.astype(np.uint16)
    values = to_bytes(values)
    return Image.fromarray(~values if white_is_zero else values)


def flattened(image: Image.Image, grey: "ImageCmsTransform | None") -> Array:
    """The picture on white, a band at a time, so that only the result takes more memory."""
    width, height = image.size
    pixels, rows = np.empty((height, width, 3), np.uint8), max(BAND // width, 1)
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height))).convert("RGBA")
        white = Image.new("RGB", band.size, "white")
        white.paste(band, mask=band)
        pixels[top : top + rows] = np.asarray(grey.apply(white.convert("L")) if grey else white)
    return pixels


def to_bytes(values: Array) -> Array:
    """Scale an array to uint8, if its range is certain."""
    if values.dtype == np.uint8:
        return values
    low, high = values.min(), values.max()
    if values.dtype.kind == "u" and values.dtype.itemsize == 2:
        # Cameras keep 10 or 12 bits in 16, so the depth is the least that holds the values.
        depth = next(bits for bits in (8, 10, 12, 16) if high < 2**bits)
        return (np.linspace(0, 255, 2**depth) + 0.5).astype(np.uint8)[values]
    if values.dtype.kind == "f" and low >= -1e-3 and high <= 1 + 1e-3:
        return (values * 255 + 0.5).astype(np.uint8)
    raise ImageError(
        f"the range of {values.dtype} values from {low} to {high} is ambiguous; "
        "pass uint8, uint16, or floats from 0 to 1"
    )


@lru_cache(16)
def to_srgb(profile: bytes) -> "ImageCmsTransform | None":
    """The way from a profile's colours to sRGB; None for sRGB itself, or a damaged profile."""
    mode = SPACES.get(profile[16:20])
    if mode is None or b"sRGB IEC61966-2.1" in profile:  # by far the commonest, so spare the import
        return None
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    probe = (np.indices((6, 6, 6)).T.reshape(1, -1, 3) * 51).astype(np.uint8)
    if mode != "RGB":
        return transform
    moved = np.asarray(transform.apply(Image.fromarray(probe)), int) - probe
    return transform if np.abs(moved).max() > 2 else None


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """RGB pixels in sRGB, which is what a file without a profile holds."""
    transform = to_srgb(profile) if profile else None
    return transform.apply(image) if transform else image


@cache
def profile_of(space: str) -> bytes:
    """An ICC profile (version 4, matrix and curves) for one of `PRIMARIES`."""

    def fixed(*numbers: float) -> bytes:
        return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)

    d50, name = fixed(0.9642, 1, 0.8249), space.encode("utf-16-be")
    curve = b"para" + bytes(4)
    if space == "Adobe RGB":
        curve += bytes(4) + fixed(563 / 256)
    else:  # sRGB's
        curve += b"\0\3\0\0" + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    tags = {
        b"desc": struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(name), 28) + name,
        b"wtpt": b"XYZ " + bytes(4) + d50,
    }
    for colour, xyz in zip((b"r", b"g", b"b"), PRIMARIES[space], strict=True):
        tags |= {colour + b"XYZ": b"XYZ " + bytes(4) + fixed(*xyz), colour + b"TRC": curve}
    start, table, body = 132 + 12 * len(tags), b"", b""
    for tag, content in tags.items():
        table += struct.pack(">4sII", tag, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(
        ">I4xI12s12x4s28x12s48xI",
        *(start + len(body), 4 << 24, b"mntrRGB XYZ ", b"acsp", d50, len(tags)),
    )
    return header + table + body
