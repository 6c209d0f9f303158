"""Picture files as cameras, scanners and failed copies leave them."""

import io
import os
import struct
import threading
import warnings
import zlib
from dataclasses import replace

import numpy as np
import pytest
from helpers import ASTRONAUT
from PIL import Image, ImageCms, PngImagePlugin, TiffImagePlugin

import mien
from mien.media import colours, formats, images
from mien.media.images import header_of, load, pages
from mien.media.outputs import drawing
from mien.media.windows import Window

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def portrait():
    with Image.open(ASTRONAUT) as image:
        return Image.fromarray(np.asarray(image)[:250, 120:330])


def saved(image, kind="JPEG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def pixels(source, **options):
    return np.asarray(load(source, **options).image)


def distance(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).mean()


def exif(*entries):
    """Raw EXIF from (tag, type, count, value of at most four bytes)."""
    table = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + table + bytes(4)


def segment(marker, body):
    return struct.pack(">BBH", 255, marker, len(body) + 2) + body


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


SIDEWAYS = (274, 3, 1, b"\6")
JPEGS = [{}, {"progressive": True}, {"restart_marker_blocks": 5}]


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize(
    "ending", [b"", b"\xff", bytes(5000), b"\0\0\x01\nSEFH\xff\xc0\0\1SEFT"], ids=range(4)
)
def test_a_jpeg_needs_no_end_marker(portrait, options, ending):
    whole = saved(portrait, exif=exif(SIDEWAYS), icc_profile=WIDE, **options)
    assert np.array_equal(pixels(whole[:-2] + ending), pixels(whole))
    assert load(whole[:-2] + ending).profile == WIDE


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("ending", [b"", bytes(20000)], ids=range(2))
def test_a_jpeg_that_lacks_pixels_is_an_error(portrait, options, ending):
    whole = saved(portrait, **options)
    restart = [whole.index(b"\xff\xd3")] if "restart_marker_blocks" in options else []
    for length in (300, len(whole) // 3, len(whole) - 500, len(whole) - 30, *restart):
        with pytest.raises(mien.ImageError, match="cut off"):
            load(whole[:length] + ending[: len(whole) - length])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "entry",
    [
        (282, 2, 3, b"72"),
        (271, 5, 900, b"\xff\xff"),
        (34665, 4, 1, b"\xff\xff\xff"),
        (296, 3, 2, b"\2\0\2"),
    ],
)
def test_a_bad_exif_tag_costs_neither_the_picture_nor_its_orientation(portrait, kind, entry):
    clean = saved(portrait, kind, exif=exif(SIDEWAYS))
    odd = saved(portrait, kind, exif=exif(*sorted([SIDEWAYS, entry])))
    assert load(odd).size == (250, 210)
    assert np.array_equal(pixels(odd), pixels(clean))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
def test_exif_that_is_not_exif(portrait, kind):
    metadata = exif((271, 2, 4, b"abc"))
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.from_pillow(portrait).save(file := io.BytesIO(), exif=metadata)
    clean = file.getvalue() if kind == "HEIF" else saved(portrait, kind, exif=metadata)
    assert b"II*\0" in clean
    assert np.array_equal(pixels(clean.replace(b"II*\0", b"junk", 1)), pixels(clean))


@pytest.mark.parametrize(
    "extra",
    [
        segment(0xE0, b"JFIF\0"),
        segment(0xEE, b"Adobe"),
        segment(0xE2, b"ICC_PROFILE\0"),
        segment(0xE2, b"ICC_PROFILE\0\1\1" + bytes(16) + b"RGB " + bytes(200)),
        segment(0xE2, b"MPF\0junk"),
        segment(0xED, b"Photoshop 3.0\08BIM\4\4"),
    ],
    ids=range(6),
)
def test_a_jpeg_with_a_bad_segment(portrait, extra):
    clean = saved(portrait, exif=exif(SIDEWAYS))
    assert np.array_equal(pixels(clean[:2] + extra + clean[2:]), pixels(clean))


def test_a_png_with_bad_chunks_or_a_bad_ending(portrait):
    clean = saved(portrait, "PNG", exif=exif(SIDEWAYS))
    head, rest = clean[:33], clean[33:]
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "x" * 3_000_000, zip=True)
    for odd in (
        head + chunk(b"tEXt", b"a\0b")[:-1] + b"?" + rest,
        head + chunk(b"pHYs", b"1") + rest,
        head + chunk(b"iCCP", b"name\0\7junk") + rest,
        clean[:-12],
        clean[:-12] + chunk(b"tEXt", b"a\0" + b"b" * 99)[:40],
        saved(portrait, "PNG", exif=exif(SIDEWAYS), pnginfo=notes),
    ):
        assert np.array_equal(pixels(odd), pixels(clean))
    with pytest.raises(mien.ImageError, match="cut off"):
        load(clean[:-2000])


def test_a_webp_or_gif_with_a_bad_ending(portrait):
    webp, gif = saved(portrait, "WEBP", xmp=b"x" * 500), saved(portrait, "GIF")
    assert np.array_equal(pixels(webp[:-200]), pixels(webp))
    assert np.array_equal(pixels(gif[:-1]), pixels(gif))
    with pytest.raises(mien.ImageError, match="cut off"):
        load(webp[:-1000])


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_a_tiff_with_a_bad_tag_or_a_bad_ending(portrait, compression):
    clean = saved(portrait, "TIFF", compression=compression, resolution=28, resolution_unit=3)
    odd = clean.replace(struct.pack("<HHI", 282, 5, 1), struct.pack("<HHI", 282, 2, 8))
    start = struct.unpack_from("<I", clean, 4)[0]
    end = start + 2 + 12 * struct.unpack_from("<H", clean, start)[0]
    for content in (odd, clean[:end] + b"\xff" * 4 + clean[end + 4 :]):
        assert content != clean
        (picture,) = pages(content)
        assert np.array_equal(picture.image, portrait)


def test_sixteen_bits_in_which_white_is_zero(portrait):
    grey = portrait.convert("L")
    negative = Image.fromarray(65535 - np.asarray(grey).astype(np.uint16) * 257)
    content = saved(negative, "TIFF", tiffinfo={262: 0})
    for source in (content, Image.open(io.BytesIO(content))):
        assert np.array_equal(pixels(source), grey.convert("RGB"))


def book(*parts):
    """A TIFF from (image, options)."""
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO()) as writer:
        for image, options in parts:
            image.copy().save(writer, "TIFF", **options)
            writer.newFrame()
    return file.getvalue()


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_pages_of_any_size_mode_and_orientation(portrait, compression):
    blank, packed = Image.new("RGB", portrait.size, "white"), {"compression": compression}
    wanted = [blank, portrait, portrait.convert("1"), portrait.convert("P"), portrait.reduce(2)]
    content = book(
        *((image, packed) for image in wanted[:4]),
        (portrait.reduce(4), {"tiffinfo": {254: 1}}),
        (wanted[4].rotate(90, expand=True), packed | {"tiffinfo": {274: 6}}),
    )
    found = list(pages(content))
    assert [picture.page for picture in found] == [1, 2, 3, 4, 5]
    for picture, image in zip(found, wanted, strict=True):
        assert np.array_equal(picture.image, image.convert("RGB"))
        assert np.array_equal(pixels(content, page=picture.page), picture.image)
    with pytest.raises(ValueError, match="from 1 to 5, got 6"):
        load(content, page=6)


def test_thumbnails_previews_and_frames_are_not_pages(portrait):
    thumbnail = (portrait.reduce(4), {"tiffinfo": {254: 1}})
    more = {"save_all": True, "append_images": [portrait.rotate(180)]}
    for content in (
        book((portrait, {}), thumbnail),
        book(thumbnail, (portrait, {})),
        *(saved(portrait.copy(), kind, **more) for kind in ("MPO", "GIF", "PNG", "WEBP")),
    ):
        (picture,) = pages(content)
        assert picture.page is None
        assert distance(picture.image, portrait) < 5


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_lost_pages_are_an_error_after_the_whole_ones(portrait, compression):
    content = book(*[(portrait, {"compression": compression})] * 2)
    found = pages(content[: len(content) * 3 // 4])
    assert np.array_equal(next(found).image, portrait)
    with pytest.raises(mien.ImageError, match="cut off"):
        next(found)


def test_faces_are_drawn_on_their_own_pages(portrait, tmp_path):
    blank = Image.new("RGB", portrait.size, "white")
    (path := tmp_path / "scan.tif").write_bytes(book((blank, {}), (portrait, {})))
    (face,) = mien.locate(portrait)
    wanted, faces = mien.draw(portrait, [face]), [replace(face, page=2)]
    assert np.array_equal(mien.draw(path, faces), wanted)
    assert np.array_equal(mien.draw(path, faces, page=1), blank)
    _, suffix, content = drawing(str(path), faces)
    assert suffix == ".tif"
    assert np.array_equal([np.asarray(each.image) for each in pages(content)], [blank, wanted])


def test_open_files_are_pictures_and_stay_open(portrait):
    portrait.save(memory := io.BytesIO(), "PNG")
    assert np.array_equal(pixels(memory), portrait)
    with open(ASTRONAUT, "rb") as file:
        assert load(file).size == load(file).size == load(ASTRONAUT).size
    with open(ASTRONAUT) as text, pytest.raises(mien.ImageError, match='"rb"'):
        load(text)


def test_a_pipe_is_read_if_it_has_a_writer_and_nothing_else_blocks(portrait, tmp_path):
    os.mkfifo(path := tmp_path / "pipe.jpg")
    with pytest.raises(mien.ImageError, match="nothing writes"):
        load(path)
    with pytest.raises(mien.ImageError, match="device"):
        load(os.devnull)
    reader, writer = os.pipe()
    os.write(writer, content := saved(portrait))
    os.close(writer)
    assert np.array_equal(pixels(f"/dev/fd/{reader}"), pixels(content))
    os.close(reader)


def test_a_tiny_gif_that_claims_to_be_huge_is_refused_before_any_pixel_is_made(monkeypatch):
    side = struct.pack("<HH", 17000, 17000)
    gif = b"GIF89a" + side + b"\x80\0\0\0\0\0\xff\xff\xff!\xf9\4\x08\0\0\0\0,\0\0\0\0" + side
    monkeypatch.setattr(Image.core, "fill", lambda *_: pytest.fail("pixels were made"))
    with pytest.raises(mien.ImageError, match="megapixels"):
        load(gif + b"\0\2\2D\1\0;")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "AVIF"])
def test_pillows_guard_stays_on_and_refuses_no_photo(portrait, kind, monkeypatch):
    content, guards = saved(portrait, kind, exif=exif(SIDEWAYS)), []
    wanted, rgb = pixels(content), colours.rgb
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    monkeypatch.setattr(colours, "rgb", lambda *a: guards.append(Image.MAX_IMAGE_PIXELS) or rgb(*a))
    assert np.array_equal(pixels(content), wanted)
    assert guards == [1000]


def test_only_the_reading_thread_is_kept_quiet():
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        before = list(warnings.filters)
        with images.read_errors():
            warnings.warn("a decoder's", stacklevel=1)
            other = threading.Thread(target=warnings.warn, args=["the program's"])
            other.start()
            other.join()
        assert warnings.filters == before
    assert [str(each.message) for each in heard] == ["the program's"]


def test_transparency_is_flattened_in_bands(portrait, monkeypatch):
    image = portrait.copy()
    image.putalpha(portrait.convert("L").rotate(180))
    wanted = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    monkeypatch.setattr(colours, "BAND", 210 * 7)
    assert np.abs(pixels(saved(image, "PNG")) - np.asarray(wanted, int)).max() <= 1


WIDE = colours.profile_of("Adobe RGB")
SRGB = ImageCms.createProfile("sRGB")


def as_shown(content):
    image = Image.open(io.BytesIO(content))
    profile = image.info.get("icc_profile")
    return ImageCms.profileToProfile(image, io.BytesIO(profile), SRGB) if profile else image


@pytest.mark.parametrize(
    ("space", "red"), [("Adobe RGB", (219, 0, 0)), ("Display P3", (234, 51, 35))]
)
def test_the_built_in_profiles_give_srgbs_red_its_published_values(space, red):
    srgb = Image.new("RGB", (1, 1), "red")
    converted = ImageCms.profileToProfile(srgb, SRGB, io.BytesIO(colours.profile_of(space)))
    assert converted.getpixel((0, 0)) == pytest.approx(red, abs=5)


@pytest.mark.parametrize("name", ["wide.jpg", "wide.png", "wide.tif", "camera.jpg"])
def test_copies_and_crops_keep_their_colours(tmp_path, name):
    green, path = Image.new("RGB", (32, 32), (30, 190, 60)), tmp_path / name
    wide = ImageCms.profileToProfile(green, SRGB, io.BytesIO(WIDE))
    assert distance(wide, green) > 20
    if name == "camera.jpg":
        wide.save(path, exif=exif((1, 2, 4, b"R03")), icc_profile=None, quality=100)
    else:
        wide.save(path, icc_profile=WIDE, quality=100) if "jpg" in name else wide.save(path)
    assert distance(as_shown(drawing(str(path), [])[2]), green) < 5
    assert distance(as_shown(saved(mien.draw(path, []))), green) < 5
    assert distance(load(path).cut(Window(15.5, 15.5, 1, 0, (32, 32))), green) < 5


def test_grey_is_converted_through_its_profile_and_a_misfit_is_ignored():
    gamma = WIDE.replace(b"mntrRGB ", b"mntrGRAY").replace(b"rTRC", b"kTRC")
    linear = gamma.replace(struct.pack(">i", 563 * 256), struct.pack(">i", 65536))
    for mode in ("L", "LA"):
        picture = load(saved(Image.new("L", (8, 8), 55).convert(mode), "PNG", icc_profile=linear))
        assert picture.profile is None
        assert picture.image.getpixel((0, 0)) == pytest.approx((128,) * 3, abs=1)
    picture = load(saved(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), icc_profile=WIDE))
    assert (picture.profile, picture.image.getpixel((0, 0))) == (None, (0, 255, 255))


def test_jpeg_xl(portrait, tmp_path):
    pytest.importorskip("pillow_jxl", reason="needs the jxl extra")
    assert np.array_equal(pixels(saved(portrait, "JXL", lossless=True)), portrait)
    portrait.save(tmp_path / "a.jpg", exif=exif(SIDEWAYS))
    with Image.open(tmp_path / "a.jpg") as jpeg:
        repacked = saved(jpeg, "JXL", lossless_jpeg=True)
    for content in (repacked, repacked.replace(b"jbrd", b"free")):
        assert header_of(content)[:2] == ((250, 210), 6)
        assert distance(pixels(content), pixels(tmp_path / "a.jpg")) < 3
    side = 19999 << 2 | 2
    with pytest.raises(mien.ImageError, match="got 20000x20000"):
        load(b"\xff\n" + (side << 1 | 1 << 21).to_bytes(12, "little"))


def dng(image, orientation=1):
    """A picture as a sensor with RGGB filters and sRGB's primaries would record it."""
    linear = (np.asarray(image) / 255) ** 2.2 * 60000
    y, x = np.indices(linear.shape[:2])
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    matrix = (3.24, -1.54, -0.5, -0.97, 1.88, 0.04, 0.06, -0.2, 1.06)
    for tag, kind, value in (
        (274, 3, orientation),
        (33421, 3, (2, 2)),
        (33422, 1, b"\0\1\1\2"),
        (50706, 1, b"\1\4\0\0"),
        (50708, 2, "A camera"),
        (50721, 10, matrix),
        (50728, 5, (1, 1, 1)),
    ):
        tags.tagtype[tag] = kind
        tags[tag] = value
    content = saved(
        Image.fromarray(linear[y, x, y % 2 + x % 2].astype(np.uint16)), "TIFF", tiffinfo=tags
    )
    return content.replace(
        struct.pack("<HHIH", 262, 3, 1, 1), struct.pack("<HHIH", 262, 3, 1, 32803)
    )


@pytest.mark.parametrize("orientation", [1, 6, 8])
def test_a_camera_raw_file_is_developed(portrait, orientation):
    pytest.importorskip("rawpy", reason="needs the raw extra")
    content = dng(portrait.rotate({1: 0, 6: 90, 8: 270}[orientation], expand=True), orientation)
    assert header_of(content)[:2] == (portrait.size, orientation)
    (wanted,) = mien.locate(portrait)
    for min_face in (20, 80):
        (face,) = mien.locate(content, min_face=min_face)
        assert np.array(face.eyes) == pytest.approx(np.array(wanted.eyes), abs=2)


def test_a_raw_files_own_jpeg_is_used_only_if_it_has_the_full_size(portrait):
    pytest.importorskip("rawpy", reason="needs the raw extra")
    raw = dng(portrait, 6)
    start = struct.unpack_from("<I", raw, 4)[0]
    end = start + 2 + 12 * struct.unpack_from("<H", raw, start)[0]
    for reduction in (1, 2):
        preview = saved(Image.new("RGB", portrait.size, "blue").reduce(reduction))
        place = (513, 4, 1, struct.pack("<I", len(raw)))
        directory = exif(place, (514, 4, 1, struct.pack("<I", len(preview))))[14:]
        link = struct.pack("<I", len(raw) + len(preview))
        picture = load(raw[:end] + link + raw[end + 4 :] + preview + directory)
        assert picture.size == (250, 210)
        assert (distance(picture.image, (0, 0, 255)) < 2) == (reduction == 1)


def test_a_missing_extra_is_named(portrait, monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda module: None)
    monkeypatch.setattr(formats, "lacking", formats.lacking.__wrapped__)
    for content, extra in ((dng(portrait), "raw"), (b"\xff\n" + bytes(99), "jxl")):
        with pytest.raises(mien.ImageError, match=rf'pip install "\.\[{extra}\]"'):
            load(content)
