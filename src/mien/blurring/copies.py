"""A picture's own pixels, and a file of them that holds nothing else."""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from PIL import Image

from mien.errors import ImageError
from mien.media import colours, decoders, extras
from mien.media.decoders import MAX_PIXELS, TURNS, Decoder, Tag
from mien.media.images import decode, read_errors
from mien.media.pictures import Picture

KEPT_MODES = "RGB", "RGBA", "L", "LA", "CMYK", "I;16", "I", "F"

QUALITY = 90
"""For the lossy formats whose files do not say at what quality they were saved."""

LOSSY_WEBP = rb"(?s)VP8 .{7}\x9d\x01\x2a"
"""How the chunk of a lossy frame starts."""

ANIMATED = decoders.Gif, decoders.Png, decoders.WebP, decoders.Avif


def bare(image: Image.Image, orientation: int = 1) -> Image.Image:
    """An upright copy in a mode that can be painted, with no metadata but its colour profile.

    Whatever lay under fully transparent pixels is erased.
    """
    mode, profile = image.mode, image.info.get("icc_profile")
    inverted = getattr(image, "tag_v2", {}).get(Tag.PhotometricInterpretation) == 0
    if mode.startswith("I;16"):
        values = np.asarray(image).astype(np.uint16)
        image = Image.fromarray(~values if inverted else values)
    elif mode in ("I", "F"):
        image = colours.shallow(image, inverted) if inverted else image.copy()
    elif image.has_transparency_data:
        image = image.convert("LA" if mode in ("1", "L", "LA", "La") else "RGBA")
        image.paste(0, mask=image.getchannel("A").point(lambda alpha: 255 * (alpha == 0)))
    else:
        image = image.convert(mode if mode in KEPT_MODES else "L" if mode == "1" else "RGB")
    image = image.transpose(TURNS[orientation]) if orientation in TURNS else image
    image.info = {"icc_profile": profile} if profile and mode != "LAB" else {}
    return image


def bare_of(picture: Picture) -> Image.Image:
    """Like `bare`, for pixels that are known only as RGB."""
    image = picture.image.copy()
    image.info = {"icc_profile": picture.profile} if picture.profile else {}
    return image


def renderings(image: Image.Image) -> list[Picture]:
    """The ways in which an image can show a face: on grey, and without its transparency."""
    if not image.has_transparency_data:
        pixels, profile = colours.rgb(image)
        return [Picture(pixels, profile=profile)]
    opaque, alpha = image.convert("RGB"), image.getchannel("A")
    on_grey = Image.new("RGB", image.size, "grey")
    on_grey.paste(opaque, mask=alpha)
    is_faint = any(alpha.histogram()[1:192])
    return [Picture(on_grey), Picture(opaque)][: 1 + is_faint]


def pages_of(decoder: Decoder) -> Iterator[Image.Image]:
    """Each page of a file, bare."""
    for page in range(1, decoder.pages + 1):
        picture = decode(decoder, page, 0)
        assert picture.header
        with read_errors():
            if isinstance(decoder, extras.Raw):
                image = bare_of(picture)
            else:
                is_upright = isinstance(decoder, decoders.Tiff | decoders.Heif) or (
                    isinstance(decoder, extras.Jxl) and not decoder.jpeg
                )
                turn = 1 if is_upright else picture.header.orientation
                is_plain = decoder.image.mode == "RGB" and not decoder.image.has_transparency_data
                image = bare_of(picture) if is_plain else bare(decoder.image, turn)
        del picture
        yield image
    if decoder.cut_off:
        raise ImageError(f"the file is cut off after page {decoder.pages}")


def frames_of(decoder: Decoder) -> tuple[list[Image.Image], list[float]]:
    """An animation's frames, bare, and their milliseconds; none for any other file."""
    frames, durations, image = [], [], decoder.image
    with read_errors():
        if not isinstance(decoder, ANIMATED) or (count := getattr(image, "n_frames", 1)) == 1:
            return [], []
        if count * image.width * image.height > MAX_PIXELS:
            raise ImageError(
                f"expected an animation of at most {MAX_PIXELS // 10**6} megapixels in all, got "
                f"{count} frames of {image.width}x{image.height}; save it as a video"
            )
        orientation = decoder.header().orientation
        for index in range(bool(image.info.get("default_image")), count):  # a PNG's poster goes
            image.seek(index)
            image.load()
            frames.append(bare(image, orientation))
            durations.append(image.info.get("duration", 0))
    modes = {frame.mode for frame in frames}
    return [frame.convert("RGBA") for frame in frames] if len(modes) > 1 else frames, durations


def jpeg_settings(decoder: Decoder) -> dict[str, Any]:
    """The original's own tables, with which the rest of the picture hardly changes."""
    from PIL.JpegImagePlugin import get_sampling

    tables, sampling = list(decoder.image.quantization.values()), get_sampling(decoder.image)
    if decoder.header().orientation > 4:
        tables = [np.reshape(table, (8, 8)).T.ravel().tolist() for table in tables]
        sampling = 0 if sampling == 1 else sampling  # it would be halved the other way as well
    return {"format": "JPEG", "qtables": tables, "subsampling": max(sampling, 0)}


def png_settings(info: dict[str, Any]) -> dict[str, Any]:
    """The chunks by which a PNG without a profile says what its colours mean."""
    from PIL.PngImagePlugin import PngInfo

    chunks = PngInfo()
    for kind, key in ((b"gAMA", "gamma"), (b"cHRM", "chromaticity")):
        if key in info:
            numbers = [round(number * 100_000) for number in np.ravel(info[key]).tolist()]
            chunks.add(kind, struct.pack(f">{len(numbers)}I", *numbers))
    if "srgb" in info:
        chunks.add(b"sRGB", bytes([info["srgb"]]))
    return {"format": "PNG", "pnginfo": chunks, "compress_level": 3}


def settings(decoder: Decoder) -> dict[str, Any]:
    """Pillow's keywords for saving a picture as the original was."""
    if isinstance(decoder, extras.Raw):
        return {"format": "JPEG", "quality": 95}
    info = decoder.image.info
    dpi = np.array(info.get("dpi", (0, 0)), float)
    kept = {"dpi": tuple(dpi.tolist())} if ((dpi > 1) & (dpi < 2**16)).all() else {}
    match decoder:
        case decoders.Jpeg():
            return kept | jpeg_settings(decoder)
        case decoders.Png():
            return kept | png_settings(info)
        case decoders.Tiff():
            return kept | {"format": "TIFF", "compression": "tiff_adobe_deflate"}
        case decoders.WebP():
            decoder.file.seek(0)
            lossless = not re.search(LOSSY_WEBP, decoder.file.read())
            return {"format": "WEBP", "quality": QUALITY, "lossless": lossless, "method": 2}
        case decoders.Avif():
            return {"format": "AVIF", "quality": QUALITY, "speed": 8}
        case extras.Jxl():
            return {"format": "JXL", "quality": QUALITY, "effort": 3}
    return kept | {"format": decoder.plugin.upper()}


def profile_of(image: Image.Image) -> dict[str, Any]:
    """Pillow's keyword for saving an image's colour profile, if it has one."""
    return {key: image.info[key] for key in ["icc_profile"] if key in image.info}


def without_profile(image: Image.Image) -> Image.Image:
    """The same colours in 8-bit sRGB, for an encoder that takes no profile."""
    if image.has_transparency_data:
        plain = without_profile(image.convert("RGB"))
        plain.putalpha(image.getchannel("A"))
        return plain
    pixels, profile = colours.rgb(image)
    return colours.in_srgb(Picture(pixels).image, profile)


def save_heif(image: Image.Image, decoder: Decoder, file: IO[bytes]) -> None:
    """Write a HEIC file, without registering the plug-in for the whole program."""
    from pillow_heif import from_pillow

    colour = decoder.image.info.get("nclx_profile", {})
    kept = {k: colour[k] for k in ("color_primaries", "transfer_characteristics") if k in colour}
    from_pillow(image).save(file, quality=QUALITY, enc_params={"preset": "ultrafast"}, **kept)


def save(images: Iterable[Image.Image], decoder: Decoder, file: IO[bytes]) -> None:
    """Write the pages of a picture in the format of its original; camera raw as JPEG."""
    from PIL.TiffImagePlugin import AppendingTiffWriter

    book = AppendingTiffWriter(file) if decoder.pages > 1 else None
    for image in images:
        if isinstance(decoder, decoders.Heif):
            save_heif(image, decoder, file)
        elif isinstance(decoder, extras.Jxl):
            without_profile(image).save(file, **settings(decoder))
        else:
            image.save(book or file, **settings(decoder), **profile_of(image))
        if book:
            book.newFrame()


def save_animation(
    frames: list[Image.Image], durations: list[float], decoder: Decoder, file: IO[bytes]
) -> None:
    """Write whole frames with the timing of their original."""
    info, options = decoder.image.info, settings(decoder) | profile_of(frames[0])
    options |= {"duration": durations} | ({"loop": info["loop"]} if "loop" in info else {})
    if isinstance(decoder, decoders.Gif) and frames[0].has_transparency_data:
        options["disposal"] = [2] * len(frames)  # or each frame would show through the next
    frames[0].save(file, save_all=True, append_images=frames[1:], **options)
