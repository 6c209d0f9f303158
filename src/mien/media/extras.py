"""The decoders that come with extras: JPEG XL and camera raw."""

import io
from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import Image

from mien.errors import ImageError
from mien.media import formats
from mien.media.decoders import (
    Decoder,
    Jpeg,
    Tag,
    check_size,
    directories,
    packets,
    picture_of,
    turned,
)
from mien.media.pictures import Header, Picture
from mien.threads import threads


def need(extra: str) -> None:
    """Refuse a file whose extra is not installed."""
    if remedy := formats.lacking(extra):
        raise ImageError(f"a {formats.EXTRAS[extra][0]} file; to read it, {remedy}")


def jxl_header(content: bytes) -> Header:
    """The size and orientation that start a JPEG XL codestream (ISO/IEC 18181-1)."""
    at = 0
    while content[at : at + 2] != b"\xff\n":  # in a container, it is in a box
        length, kind, skip = int.from_bytes(content[at : at + 4]), content[at + 4 : at + 8], 8
        if length == 1:
            length, skip = int.from_bytes(content[at + 8 : at + 16]), 16
        if kind not in (b"jxlc", b"jxlp") and length < 8:
            raise ValueError("no codestream")
        at += {b"jxlc": skip, b"jxlp": skip + 4}.get(kind, length)
    bits = int.from_bytes(content[at + 2 : at + 14], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return (take(5) + 1) * 8 if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height = side()
    ratio = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))[take(3)]
    width = height * ratio[0] // ratio[1] if ratio else side()
    orientation = take(3) + 1 if not take(1) and take(1) else 1
    return Header(turned((width, height), orientation), orientation, ())


class Jxl(Decoder):
    """JPEG XL, which libjxl turns upright itself, or gives back as the JPEG that it was made of."""

    def open(self) -> Any:
        """Decode the file, since the library gives its metadata no sooner."""
        need("jxl")
        import pillow_jxl

        header = jxl_header(content := self.file.read())
        check_size(*header.size)
        is_jpeg, about, pixels, profile, boxes = pillow_jxl.Decoder(threads())(content)
        self.jpeg = Jpeg(io.BytesIO(pixels)) if is_jpeg else None
        if self.jpeg:
            self.about = self.jpeg.header()
            return self.jpeg.image
        xmp = packets(*(box.data for box in boxes if box.box_type == b"xml "))
        self.about = header._replace(xmp=xmp)
        if about.mode.startswith("F"):
            values = np.frombuffer(pixels, "f2" if about.mode == "F;16" else "f4").astype("f4")
            image = Image.fromarray(values.clip(0, 1).reshape(about.height, about.width))
        else:
            image = Image.frombytes(about.mode, (about.width, about.height), pixels)
        image.info["icc_profile"] = profile
        return image

    def header(self) -> Header:
        """What the file says."""
        return self.about

    def decode(self, index: int, factor: int) -> Picture:
        """The picture."""
        return (
            self.jpeg.decode(0, factor) if self.jpeg else picture_of(self.image, header=self.about)
        )


def is_raw(file: IO[bytes]) -> bool:
    """Whether a file that starts as a TIFF is a camera's, whose first picture is a preview."""
    file.seek(8)
    if file.read(3) == b"CR\2":
        return True
    with suppress(Exception):  # the TIFF decoder will name the damage
        first = directories(file, limit=1)[0][0]
        return Tag.DNGVersion in first or (Tag.SubIFDs in first and first.get(254) == 1)
    return False


class Raw(Decoder):
    """A camera raw file: the camera's own JPEG if it holds one of full size, or else developed."""

    def open(self) -> Any:
        """Read the header."""
        need("raw")
        import rawpy

        raw: Any = rawpy.RawPy()
        raw.open_buffer(self.file)
        sizes, xmp = raw.sizes, None
        self.stored = sizes.width, sizes.height
        check_size(*self.stored)
        self.preview = None
        with suppress(Exception):  # there is none, or it is of no use
            preview = Jpeg(io.BytesIO(raw.extract_thumb().data))
            if np.allclose(preview.image.size, self.stored, rtol=0.05):
                self.preview, self.stored = preview, preview.image.size
        with suppress(Exception):  # not every raw format is a TIFF
            xmp = directories(self.file, limit=1)[0][0].get(Tag.XMLPacket)
        orientation = (1, 2, 4, 3, 5, 8, 6, 7)[sizes.flip & 7]
        self.about = Header(turned(self.stored, orientation), orientation, packets(xmp))
        return raw

    def header(self) -> Header:
        """What the file says."""
        return self.about

    def decode(self, index: int, factor: int) -> Picture:
        """The picture, at half its size or less if `factor` allows."""
        import rawpy

        if self.preview:
            with suppress(OSError):
                scale = Jpeg.load(self.preview.image, factor)
                return picture_of(self.preview.image, self.about.orientation, scale, self.about)
        pixels = self.image.postprocess(
            demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG, half_size=factor > 1, use_camera_wb=True
        )
        scale = max(round(max(self.about.size) / max(pixels.shape)), 1)
        return Picture(pixels, scale, self.about.size if scale > 1 else None, header=self.about)
