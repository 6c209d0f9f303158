"""A decoder for each format that Pillow or its HEIF plug-in reads.

Pillow's classes are called directly. `Image.open` would need plug-ins registered and its size guard
lifted, both for the whole program.
"""

import io
import math
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, ClassVar, TypeVar

from PIL import ExifTags, Image

from mien.errors import ImageError
from mien.media import colours, mending
from mien.media.pictures import Header, Picture

Value = TypeVar("Value")
Tag = ExifTags.Base

MAX_PIXELS = 250_000_000

ADOBE_RGB = (b"\0\0\0\4R03\0", b"\4\0\0\0R03\0")
"""EXIF's interoperability index by which a camera names that space, in either byte order."""

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What shows a stored picture upright, for each EXIF orientation."""


def check_size(width: int, height: int) -> None:
    """Refuse a picture without pixels, or with more than the limit."""
    if not 0 < width * height <= MAX_PIXELS:
        limit = f"{MAX_PIXELS // 10**6} megapixels"
        raise ImageError(f"expected from 1 pixel to {limit}, got {width}x{height}")


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation, or 1 if the metadata gives none that can be read."""
    with suppress(Exception):  # of many kinds, for damaged EXIF
        value = image.getexif().get(Tag.Orientation, 1)
        number = int(value[0] if isinstance(value, bytes | tuple) else value)
        return number if number in TURNS else 1
    return 1


def turned(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """A stored size as it is displayed, or the reverse."""
    return (size[1], size[0]) if orientation > 4 else size


def packets(*values: object) -> tuple[bytes, ...]:
    """Those of these values that may be XMP, as bytes."""
    found = (
        value.encode(errors="replace") if isinstance(value, str) else value for value in values
    )
    return tuple(value for value in found if value and isinstance(value, bytes))


def picture_of(
    image: Image.Image, turn: int = 1, scale: int = 1, header: Header | None = None
) -> Picture:
    """Decoded pixels, turned from the EXIF orientation `turn`."""
    inverted = getattr(image, "tag_v2", {}).get(Tag.PhotometricInterpretation) == 0
    upright = image.transpose(TURNS[turn]) if turn in TURNS else image
    pixels, profile = colours.rgb(upright, inverted)
    return Picture(pixels, scale, header.size if header and scale > 1 else None, profile, header)


class Decoder:
    """An open file of one format. If its library refuses it, it is mended and tried once more."""

    plugin: ClassVar[str]
    """The start of the names of Pillow's module and class."""

    mend: ClassVar[Callable[[bytes], mending.Mended] | None] = None

    pages = 1
    cut_off = False
    """Whether more pages once followed."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.is_mended = file, False
        self.image: Any = None
        self.attempt(lambda: None)

    def attempt(self, step: Callable[[], Value]) -> Value:
        """Open the file if that is still to do, and take a step."""
        try:
            if self.image is None:
                self.file.seek(0)
                self.image = self.open()
            return step()
        except (ImageError, MemoryError, Image.DecompressionBombError):
            raise
        except Exception:  # decoders raise many kinds
            if self.is_mended or (mend := type(self).mend) is None:
                raise
        self.file.seek(0)
        content, info = mend(self.file.read())
        self.file, self.is_mended = io.BytesIO(content), True
        self.image = self.open()
        self.image.info |= info
        self.image._exif = None  # Pillow may have noted already that there is none
        return step()

    def open(self) -> Any:
        """Read the header, and refuse a picture that is too large."""
        module = import_module(f"PIL.{self.plugin}ImagePlugin")
        image = getattr(module, f"{self.plugin}ImageFile")(self.file)
        check_size(*image.size)
        return image

    def header(self) -> Header:
        """What the file says about its first page."""
        orientation = orientation_of(self.image)
        xmp = packets(self.image.info.get("xmp"))
        return Header(turned(self.image.size, orientation), orientation, xmp)

    def decode(self, index: int, factor: int) -> Picture:
        """A page, from 0, reduced by at most `factor` where that saves time."""
        self.image.load()
        header = self.header()
        return picture_of(self.image, header.orientation, header=header)


class Gif(Decoder):
    """The first frame of a GIF."""

    plugin = "Gif"


class Bmp(Decoder):
    """Windows bitmaps."""

    plugin = "Bmp"


class Ppm(Decoder):
    """PBM, PGM and PPM."""

    plugin = "Ppm"


class Png(Decoder):
    """PNG, or the first frame of an animated one."""

    plugin, mend = "Png", mending.png

    def header(self) -> Header:
        """What the file says; some of which may follow the pixels."""
        self.image.load()
        return super().header()


class WebP(Decoder):
    """WebP, or the first frame of an animated one."""

    plugin, mend = "WebP", mending.webp


class Avif(Decoder):
    """AVIF, or the first frame of an animated one."""

    plugin, mend = "Avif", mending.heif

    def decode(self, index: int, factor: int) -> Picture:
        """The picture. Pillow's guard stops this format at 45 megapixels, which cameras exceed."""
        image, guard = self.image, Image.MAX_IMAGE_PIXELS
        try:
            return super().decode(index, factor)
        except RuntimeError:
            if guard is None or image.width * image.height <= guard // 2:
                raise
        self.file.seek(0)
        pixels = self.open()._decoder.get_frame(0, MAX_PIXELS)[0]
        whole = Image.frombytes(image.mode, image.size, pixels)
        whole.info, header = image.info, self.header()
        return picture_of(whole, header.orientation, header=header)


class Jpeg(Decoder):
    """JPEG, without the previews, gain maps and second views that may follow it."""

    plugin, mend = "Jpeg", mending.jpeg

    def open(self) -> Any:
        """Read the header. Pillow is shown a 200-megapixel photo's with a size that it accepts."""
        from PIL.JpegImagePlugin import JpegImageFile

        with suppress(Image.DecompressionBombError):
            return super().open()
        self.file.seek(0)
        content = self.file.read()
        at = 5 + next(
            start for kind, start, _ in mending.segments(content) if kind in mending.FRAMES
        )
        height, width = (int.from_bytes(content[n : n + 2]) for n in (at, at + 2))
        check_size(width, height)
        image = JpegImageFile(io.BytesIO(content[:at] + b"\0\1\0\1" + content[at + 4 :]))
        image._size, image.fp = (width, height), self.file
        return image

    def header(self) -> Header:
        """What the file says. XMP beyond 64 kB is spread over further segments."""
        start = b"http://ns.adobe.com/xmp/extension/\0"
        parts = [body[len(start) :] for _, body in self.image.applist if body.startswith(start)]
        header = super().header()
        more = b"".join(part[40:] for part in sorted(parts))  # after an id, a length and an offset
        return header._replace(xmp=packets(*header.xmp, more))

    def decode(self, index: int, factor: int) -> Picture:
        """The picture, at a half, a quarter or an eighth of its size if `factor` allows."""
        image, header = self.image, self.header()
        scale = self.load(image, factor)
        if self.is_mended:  # libjpeg paints grey whatever an end marker cuts off
            self.file.seek(0)
            self.load(twin := Jpeg(io.BytesIO(mending.with_noise(self.file.read()))).image, factor)
            if twin.tobytes() != image.tobytes():
                raise ImageError("the picture is damaged or cut off (some pixels are missing)")
        exif = image.info.get("exif", b"")
        if "icc_profile" not in image.info and any(mark in exif for mark in ADOBE_RGB):
            image.info["icc_profile"] = colours.profile_of("Adobe RGB")
        return picture_of(image, header.orientation, scale, header)

    @staticmethod
    def load(image: Image.Image, factor: int) -> int:
        """Decode the pixels, and give the scale at which they are held."""
        (width, height), factor = image.size, min(factor, *image.size)
        draft = factor > 1 and image.draft(None, (width // factor, height // factor))
        image.load()
        return round(width / draft[1][2]) if draft else 1


class Heif(Decoder):
    """The primary picture of a HEIC file, which libheif turns upright itself."""

    mend = mending.heif

    ORIENTATIONS: ClassVar = {None: (1, 8, 3, 6), 0: (4, 5, 2, 7), 1: (2, 7, 4, 5)}
    """The EXIF orientation for each mirror axis, after 0 to 3 quarter turns anticlockwise."""

    def open(self) -> Any:
        """Read the header, and refuse a picture that is too large."""
        from pillow_heif import HeifImageFile

        image = HeifImageFile(self.file)  # type: ignore[no-untyped-call]
        check_size(*image.size)
        return image

    def header(self) -> Header:
        """What the file says. Its own boxes give the orientation; EXIF's only repeats them."""
        self.file.seek(0)
        start = self.file.read(1 << 20)
        at = max(start.find(b"ipco"), 4)
        boxes = start[at : at + int.from_bytes(start[at - 4 : at])]
        turn, mirror = (re.search(rb"(?s)\0\0\0\t%b(.)" % box, boxes) for box in (b"irot", b"imir"))
        orientations = self.ORIENTATIONS[mirror[1][0] & 1 if mirror else None]
        xmp = packets(self.image.info.get("xmp"))
        return Header(self.image.size, orientations[turn[1][0] & 3 if turn else 0], xmp)

    def decode(self, index: int, factor: int) -> Picture:
        """The picture."""
        self.image.load()
        if self.image.info.get("nclx_profile", {}).get("color_primaries") == 12:
            self.image.info.setdefault("icc_profile", colours.profile_of("Display P3"))
        return picture_of(self.image, header=self.header())


def directories(file: IO[bytes], limit: float = math.inf) -> tuple[list[dict[int, Any]], int]:
    """Some tags of each TIFF directory, and the offset of one that cannot be read, or 0."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    file.seek(0)
    start = file.read(16)
    directory = ImageFileDirectory_v2(start if b"+" in start[2:4] else start[:8])
    wanted = (254, 255, 256, 257, 279, 322, 325, 330, Tag.XMLPacket, Tag.DNGVersion)
    found: dict[int, dict[int, Any]] = {}
    while (offset := directory.next) and offset not in found and len(found) < limit:
        file.seek(min(offset, 2**62))
        directory.load(file)
        if not isinstance(directory.get(256), int) or not isinstance(directory.get(257), int):
            return list(found.values()), offset
        found[offset] = {tag: directory[tag] for tag in wanted if tag in directory}
    return list(found.values()), 0


def is_reduced(tags: dict[int, Any], page: dict[int, Any] | None) -> bool:
    """Whether a directory holds a thumbnail, a mask or a level of the pyramid of `page`."""
    if tags.get(254) in (1, 3, 4, 5, 6, 7) or tags.get(255) == 2:
        return True
    if page is None or 322 not in page or tags[256] >= page[256]:
        return False
    return abs(tags[257] - page[257] * tags[256] / page[256]) <= 1  # tiled, and of the same shape


class Tiff(Decoder):
    """The pages of a TIFF, which Pillow turns upright itself."""

    plugin, mend = "Tiff", mending.tiff

    def open(self) -> Any:
        """Read the header, and find the pages."""
        image = super().open()
        found, lost = directories(self.file)
        self.frames: list[int] = []
        for frame, tags in enumerate(found):
            if not is_reduced(tags, found[self.frames[-1]] if self.frames else None):
                self.frames.append(frame)
        self.frames = self.frames or [0]
        self.pages = len(self.frames)
        if lost >= (size := self.file.seek(0, io.SEEK_END)):
            # A lone page that fills its file has only a bad ending.
            self.cut_off = (
                self.pages > 1 or sum(found[0].get(279, found[0].get(325, ()))) < size * 0.9
            )
        return image

    def header(self, index: int = 0) -> Header:
        """What the file says about a page."""
        self.image.seek(self.frames[index])
        check_size(*self.image.size)
        xmp = packets(self.image.info.get("xmp"))
        return Header(self.image.size, orientation_of(self.image), xmp)

    def decode(self, index: int, factor: int) -> Picture:
        """A page."""
        header = self.header(index)
        self.image.load()
        picture = picture_of(self.image, header=header)
        if self.pages > 1 and picture.pixels is self.image:  # the next page would overwrite it
            picture.pixels = self.image.copy()
        return picture
