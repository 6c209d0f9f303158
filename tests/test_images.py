import io
import struct
import zlib

import numpy as np
import pytest
from helpers import ASTRONAUT, FILES
from PIL import Image

import mien
from mien.media.images import load

UNDO = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


@pytest.fixture(scope="module")
def portrait():
    return Image.open(ASTRONAUT).crop((120, 0, 330, 250))


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def assert_same_face(image, portrait, within=1.0):
    (face,), (wanted,) = mien.locate(image), mien.locate(portrait)
    assert np.array(face.eyes) == pytest.approx(np.array(wanted.eyes), abs=within)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "L", {}),
        ("PNG", "P", {}),
        ("PNG", "RGBA", {}),
        ("PNG", "LA", {}),
        *((kind, "RGB", {}) for kind in ("AVIF", "WEBP", "TIFF", "BMP", "GIF", "PPM")),
    ],
)
def test_every_format_gives_the_same_face(portrait, kind, mode, options):
    assert_same_face(saved(portrait.convert(mode), kind, **options), portrait)


@pytest.mark.parametrize("name", ["upright.heic", "turned.heic"])
def test_heic(portrait, name):
    assert_same_face(FILES / name, portrait)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled_not_clipped(portrait, kind):
    grey = np.asarray(portrait.convert("L"))
    picture = load(saved(Image.fromarray(grey.astype(np.uint16) * 257), kind))
    assert np.array_equal(np.asarray(picture.image)[..., 0], grey)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", UNDO)
def test_every_orientation(portrait, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(portrait.transpose(Image.Transpose[UNDO[orientation]]), kind, exif=exif)
    assert_same_face(content, portrait)
    assert_same_face(Image.open(io.BytesIO(content)), portrait)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_is_decoded_coarsely_but_answers_in_full_pixels(portrait, orientation):
    large, exif = portrait.resize((1051, 1253)), Image.Exif()
    exif[0x0112] = orientation
    stored = large.transpose(Image.Transpose.ROTATE_90) if orientation == 6 else large
    content = saved(stored, "JPEG", exif=exif)
    picture = load(content, min_face=160)
    assert (picture.scale, picture.size) == (4, large.size)
    (coarse,), fine = mien.locate(content, min_face=160), mien.locate(large)[0]
    assert np.array(coarse.eyes) == pytest.approx(np.array(fine.eyes), abs=5)


def test_arrays_of_any_strides_and_depth(portrait):
    pixels = np.asarray(portrait)
    wanted = mien.locate(pixels)
    opaque = np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    for same in (
        np.asfortranarray(pixels),
        pixels[::-1, :, ::-1].copy()[::-1, :, ::-1],
        pixels / 255,
        pixels.astype(">u2") * 257,
        opaque,
    ):
        (face,) = mien.locate(same)
        assert face.landmarks == pytest.approx(wanted[0].landmarks, abs=0.05)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.full((50, 50, 3), 200.0), "ambiguous"),
        (np.full((50, 50), np.nan), "ambiguous"),
        (np.ones((50, 50), int), "ambiguous"),
        (np.zeros((3, 50, 50), np.uint8), "channels last"),
        (np.zeros((0, 50), np.uint8), "1 pixel"),
        (b"", "empty"),
        (b"words", "not a JPEG"),
        (ASTRONAUT.read_bytes()[:9000], "cut off"),
        ("no such file.jpg", "No such file"),
        (None, "NoneType"),
    ],
    ids=range(10),
)
def test_bad_input_is_explained(image, message):
    with pytest.raises(mien.ImageError, match=message):
        mien.locate(image)


def test_a_picture_over_the_limit_is_refused_from_its_header():
    content = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", 20_000, 20_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    usual = Image.MAX_IMAGE_PIXELS
    with pytest.raises(mien.ImageError, match="250 megapixels, got 20000x20000"):
        mien.locate(bytes(content))
    assert usual == Image.MAX_IMAGE_PIXELS


def test_a_200_megapixel_photo_is_read():
    content = saved(Image.new("L", (16320, 12240), 90), "JPEG")
    assert load(content, min_face=400).size == (16320, 12240)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (15, 15)])
def test_a_tiny_or_thin_picture_has_no_faces(shape):
    assert mien.locate(np.zeros(shape, np.uint8)) == []
