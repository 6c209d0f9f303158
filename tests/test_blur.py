import io
import os
import shutil
from pathlib import Path

import av
import numpy as np
import pillow_heif
import pytest
from helpers import ASTRONAUT, HOPPER, scene
from PIL import Image, ImageOps, ImageSequence
from test_files import dng

import mien
from mien import blur
from mien.blurring import hiding, search
from mien.blurring.painting import paint, without
from mien.blurring.search import Covers
from mien.blurring.trails import GAP, HOLD, Trails, sightings, steadied
from mien.faces import intersections
from mien.media import colours
from mien.media.images import load, pages
from mien.media.video import stills
from mien.research.evaluation.blurring import KEPT, detail_kept, rest_changed

STYLES = "soft", "mosaic", "solid"
NOBODY = np.empty((0, 4))


def face_at(x, y=50):
    """The box of the face in an ORL photo that is pasted there."""
    return np.array([x + 10, y + 20, x + 82, y + 108], float)


def kept(original, copy, box):
    return detail_kept(*(np.asarray(load(each).pixels) for each in (original, copy)), box)


def written(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def film(path, images, sound=False):
    with av.open(str(path), "w") as output:
        video = output.add_stream("libx264", 25, {"preset": "ultrafast", "crf": "15"})
        video.codec_context.width, video.codec_context.height = images[0].size
        output.metadata["title"] = "Ada at home"
        audio = output.add_stream("aac", 8000, layout="mono") if sound else None
        for image in images:
            output.mux(video.encode(av.VideoFrame.from_image(image)))
        output.mux(video.encode())
        if audio:
            wave = np.sin(np.arange(8000, dtype=np.float32))[None]
            tone = av.AudioFrame.from_ndarray(wave, "fltp", "mono")
            tone.sample_rate, tone.pts = 8000, 0
            output.mux([*audio.encode(tone), *audio.encode()])
    return path


@pytest.fixture
def party(photos):
    """The enrolled s5 at x = 20, the enrolled s6 at 180, and a stranger at 340."""
    return scene((*photos(5, 4), 20, 50), (*photos(6, 4), 180, 50), (*photos(35, 1), 340, 50))


@pytest.fixture
def hopper():
    """A portrait, and its face's box."""
    with Image.open(HOPPER) as file:
        image = Image.fromarray(np.asarray(file.resize((file.width // 2, file.height // 2))))
    return image, np.array(mien.locate(image)[0].box)


def test_the_measures_know_a_hidden_face_from_a_shown_one(party):
    pixels, box = np.asarray(party), face_at(20)
    assert detail_kept(pixels, pixels, box) == pytest.approx(1)
    assert detail_kept(pixels, pixels // 2, box) == pytest.approx(0.5, abs=0.02)
    changed = pixels.copy()
    changed[:, 432:] += 1
    changed[70:150, 30:100] = 0
    assert detail_kept(pixels, changed, box) < 0.05
    assert rest_changed(pixels, changed, box[None]) == pytest.approx(10)


@pytest.mark.parametrize("style", STYLES)
def test_nobody_is_named_after_any_style(gallery, photos, style):
    for person in (5, 6, 10):
        picture = scene((*photos(person, 1), 60, 60), size=(212, 232))
        (face,) = gallery.identify(picture)
        assert face.name == f"s{person}"
        copy = blur(picture, style=style)
        assert not any(each.name for each in gallery.identify(copy, min_confidence=0.05))
        embedder, recognizer = gallery.model.embedder, gallery.recognizer()
        vectors, _ = embedder(load(copy), face.landmarks[None])  # told where the face was
        assert recognizer.ask(vectors, 0.01)[0].name is None


@pytest.mark.parametrize("style", STYLES)
def test_a_cover_depends_on_nothing_but_mean_colours(style):
    noise = np.random.default_rng(0).integers(-60, 60, (100, 100, 3))
    detail = np.kron(noise, np.array([[1, -1], [-1, 1]])[..., None])  # its local means are 0
    images = [Image.fromarray((128 + sign * detail).astype(np.uint8)) for sign in (1, -1)]
    for image in images:
        paint(image, Covers(np.array([[60.0, 50, 140, 150]]), np.ones(1)), NOBODY, style)
    first, second = (np.asarray(image, int)[50:150, 60:140] for image in images)
    assert np.abs(first - second).max() <= 2


def test_the_picture_that_was_given_stays_as_it_was(hopper):
    image, box = hopper
    pixels = np.array(image)
    before = pixels.copy()
    image.save(file := io.BytesIO(), "PNG")
    copies = [blur(source) for source in (image, pixels, file.getvalue(), file)]
    assert (pixels == before).all()
    assert (np.asarray(image) == before).all()
    assert all(copy == copies[0] for copy in copies)
    assert kept(image, copies[0], box) < 0.1
    assert rest_changed(before, np.asarray(copies[0]), box[None]) < 1.5


@pytest.mark.parametrize("degrees", [45, 90, 135, 180, 270])
def test_a_face_is_hidden_however_it_is_turned(hopper, degrees):
    image = ImageOps.pad(hopper[0], (360, 360))
    copy = blur(image.rotate(degrees, Image.Resampling.BICUBIC)).rotate(-degrees)
    assert kept(image, copy, np.array(mien.locate(image)[0].box)) < 0.1


def test_small_faces_in_a_picture_on_its_side(photos):
    picture = scene((*photos(5, 1), 20, 50), (*photos(6, 1), 300, 30, 0.25))
    copy = blur(picture.rotate(90, expand=True)).rotate(-90, expand=True)
    assert kept(picture, copy, face_at(0, 0) / 4 + (300, 30, 300, 30)) < KEPT


def test_faces_that_are_cut_off_dark_or_fill_the_picture(photos):
    (path,) = photos(5, 1)
    assert kept(path, blur(path), face_at(0, 0)) < 0.1
    cut = scene((path, -30, 50))
    assert kept(cut, blur(cut), np.array([0.0, 70, 52, 158])) < 0.1
    dark = scene((path, 20, 50)).point(lambda level: level // 10)
    assert kept(dark, blur(dark), face_at(20)) < 0.1


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (500, 2), (64, 64)])
def test_a_picture_without_a_face_is_unchanged(size):
    plain = Image.new("RGB", size, "teal")
    assert blur(plain) == plain


def test_only_the_people_excepted_stay_clear(party, gallery):
    def shown(**options):
        copy = blur(party, gallery=gallery, **options)
        return [round(kept(party, copy, face_at(x)), 1) for x in (20, 180, 340)]

    assert shown() == [0, 0, 0]
    assert shown(except_names="s5") == [1, 0, 0]
    assert shown(except_names=["s6", "s10"]) == [0, 1, 0]
    assert shown(except_enrolled=True) == [1, 1, 0]


def test_a_doubtful_name_does_not_keep_a_face_clear(gallery):
    exceptions = hiding.Exceptions(gallery.recognizer(), frozenset({"s5"}), 0.001)
    points = (0, 0), (0, 0)
    faces = [mien.Face((0, 0, 9, 9), points, *points, 1, "s5", "s5", p) for p in (0.6, 0.999)]
    assert [exceptions.checked(face).name for face in faces] == [None, "s5"]


def test_a_box_around_a_surer_face_is_dropped_only_if_it_could_be_its_head():
    face, head, beside = [40, 40, 80, 90], [30, 20, 95, 100], [65, 40, 125, 110]
    found = Covers(np.array([face, head, beside, [0, 0, 200, 200.0]]), np.array([1, 0.9, 0.5, 0.5]))
    assert search.without_heads(found).boxes.tolist() == [face, beside, [0, 0, 200, 200]]


def test_a_clear_face_does_not_uncover_its_neighbour():
    noise = np.random.default_rng(1).integers(0, 256, (200, 300, 3), np.uint8)
    image, clear = Image.fromarray(noise), np.array([[60.0, 50, 140, 150]])
    boxes = np.array(
        [[62, 52, 141, 149], [115, 60, 185, 150], [75, 70, 95, 90], [20, 10, 180, 190]]
    )
    covers = without(Covers(boxes.astype(float), np.array([1, 1, 0.1, 0.1])), clear)
    paint(image, covers, clear, "solid")
    pixels = np.asarray(image)
    assert not pixels[61:150, 116:185].any()
    assert (pixels[70:130, 76:110] == noise[70:130, 76:110]).all()
    assert (pixels[:, :55] == noise[:, :55]).all()


def test_a_copy_carries_no_other_picture_and_no_metadata(tmp_path, hopper):
    image, box = hopper
    image.resize((80, 94)).save(thumbnail := io.BytesIO(), "JPEG")
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "SECRET caption"
    exif.get_ifd(0x8825)[18] = "SECRET place"
    profile, path = colours.profile_of("Display P3"), tmp_path / "phone.jpg"
    image.rotate(90, expand=True).save(
        path,
        "MPO",
        save_all=True,
        append_images=[image],
        exif=exif.tobytes() + thumbnail.getvalue(),
        xmp=b"<x>SECRET name</x>",
        comment="SECRET",
        icc_profile=profile,
        quality=85,
    )
    path.write_bytes(path.read_bytes() + b"\0\0\0\x18ftypmp42 SECRET clip")
    (result,) = blur(path, tmp_path / "out")
    content = result.path.read_bytes()
    assert b"SECRET" not in content
    assert content.count(b"\xff\xd8\xff") == 1
    assert content.endswith(b"\xff\xd9")
    with Image.open(result.path) as copy:
        assert (copy.format, copy.size, len(copy.getexif())) == ("JPEG", image.size, 0)
        assert copy.info["icc_profile"] == profile
    assert kept(path, result.path, box) < 0.1
    assert set(blur(Image.open(path)).info) == {"icc_profile"}


@pytest.mark.parametrize(
    ("name", "mode", "error"),
    [
        ("a.jpg", "RGB", 0.5),
        ("a.jpg", "L", 0.5),
        ("a.jpg", "CMYK", 0.5),
        ("a.png", "RGB", 0),
        ("a.png", "RGBA", 0),
        ("a.png", "LA", 0),
        ("a.png", "I;16", 0),
        ("a.png", "P", 0),
        ("a.gif", "P", 1),
        ("a.bmp", "RGB", 0),
        ("a.pgm", "L", 0),
        ("a.pgm", "I;16", 0),
        ("a.tif", "I;16", 0),
        ("a.tif", "F", 0),
        ("a.tif", "CMYK", 0),
        ("a.webp", "RGB", 2),
        ("a.avif", "RGB", 2),
        ("a.heic", "RGB", 2),
        ("a.jxl", "RGB", 3),
    ],
)
def test_a_copy_keeps_its_format_size_and_colours(tmp_path, hopper, name, mode, error):
    (image, box), path = hopper, tmp_path / name
    grey = np.asarray(image.convert("L"))
    deep = {"I;16": grey.astype(np.uint16) * 257, "F": grey.astype(np.float32) / 255}
    image = Image.fromarray(deep[mode]) if mode in deep else image.convert(mode)
    if name == "a.heic":
        pillow_heif.from_pillow(image).save(path, enc_params={"preset": "ultrafast"})
    else:
        name != "a.jxl" or pytest.importorskip("pillow_jxl")
        image.save(path)
    (result,) = blur(path, tmp_path / "out")
    assert (result.error, result.path.name, result.faces) == (None, name, 1)
    opening = pillow_heif.HeifImageFile if name == "a.heic" else Image.open
    with opening(path) as original, opening(result.path) as copy:
        assert (copy.format, copy.size) == (original.format, original.size)
        assert copy.mode == original.mode or mode == "P"
    assert kept(path, result.path, box) < 0.1
    before, after = (np.asarray(load(each).pixels, int)[-40:] for each in (path, result.path))
    assert np.abs(before - after).mean() <= error


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp", "a.avif"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_copy_is_shown_the_same_way_up(tmp_path, hopper, name, mode):
    (image, box), exif = hopper, Image.Exif()
    exif[0x0112] = 6
    image.convert(mode).rotate(90, expand=True).save(path := tmp_path / name, exif=exif)
    (result,) = blur(path, tmp_path / "out")
    before, after = (np.asarray(load(each).pixels, int) for each in (path, result.path))
    assert np.abs(before - after)[-40:].mean() < 3
    assert kept(path, result.path, box) < 0.1


@pytest.mark.parametrize("alpha", [0, 2])
def test_no_face_hides_under_transparency(tmp_path, hopper, alpha):
    image, box = hopper
    unseen = image.copy()
    unseen.putalpha(alpha)
    unseen.save(path := tmp_path / "a.png")
    with Image.open(blur(path, tmp_path / "out")[0].path) as copy:
        assert copy.getchannel("A").getextrema() == (alpha, alpha)
        assert kept(image, copy.convert("RGB"), box) < 0.1


def test_a_face_that_is_drawn_in_transparency_alone(hopper):
    image, box = hopper
    stencil = Image.new("RGB", image.size, "white")
    stencil.putalpha(image.convert("L"))
    assert kept(image, blur(stencil).getchannel("A"), box) < 0.1


def test_a_camera_raw_file_becomes_a_jpeg(tmp_path, hopper):
    pytest.importorskip("rawpy", reason="needs the raw extra")
    (path := tmp_path / "a.dng").write_bytes(dng(hopper[0]))
    (result,) = blur(path, tmp_path / "out")
    assert written(tmp_path / "out") == ["a.jpg"]
    assert kept(path, result.path, hopper[1]) < 0.1


def test_a_lossless_webp_stays_lossless(tmp_path, hopper):
    profile = colours.profile_of("Display P3") + bytes(9000)
    hopper[0].save(path := tmp_path / "a.webp", lossless=True, icc_profile=profile)
    copy = load(blur(path, tmp_path / "out")[0].path)
    assert copy.profile == profile
    assert (np.asarray(copy.pixels)[-40:] == np.asarray(hopper[0])[-40:]).all()


def test_every_page_is_covered(tmp_path, photos):
    sheets = [scene(), scene((*photos(5, 1), 20, 50)), scene((*photos(6, 1), 300, 50)).convert("L")]
    sheets[0].save(path := tmp_path / "scan.tif", save_all=True, append_images=sheets[1:])
    blank, second, third = pages(blur(path, tmp_path / "out")[0].path)
    assert blank.image.getcolors() == sheets[0].getcolors()
    assert kept(sheets[1], second, face_at(20)) < 0.1
    assert kept(sheets[2], third, face_at(300)) < 0.1


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "a.avif"])
def test_every_frame_of_an_animation_is_covered(tmp_path, photos, gallery, name):
    frames = [scene((*photos(5, 4), 20 + n, 50), (*photos(35, 1), 340 - n, 50)) for n in range(3)]
    frames, durations = [scene((*photos(5, 4), 20, 50)), *frames], [40, 80, 120, 40]
    frames[0].save(path := tmp_path / name, append_images=frames[1:], duration=durations, loop=0)
    (result,) = blur(path, tmp_path / "out", gallery=gallery, except_names="s5")
    with Image.open(result.path) as copy:
        seen = [
            (each.convert("RGB"), each.info["duration"]) for each in ImageSequence.Iterator(copy)
        ]
    assert [duration for _, duration in seen] == durations
    for n, (frame, (shown, _)) in enumerate(zip(frames[1:], seen[1:], strict=True)):
        assert kept(frame, shown, face_at(20 + n)) > 0.8
        assert kept(frame, shown, face_at(340 - n)) < 0.1


def covers_over_time(seen, seconds=6):
    """Each frame's covers at 25 a second, given a box or None for each time."""
    found = (
        (n / 25, Covers(np.reshape(box or [], (-1, 4)), np.ones(1 if box else 0)))
        for n in range(25 * seconds)
        for box in [seen(n / 25)]
    )
    return [(n / 25, covers.boxes) for n, covers in enumerate(steadied(found))]


@pytest.mark.parametrize("speed", [0, 100, -400])
def test_a_face_is_covered_before_between_and_after_its_sightings(speed):
    def box(time):
        return [speed * time, 0, speed * time + 50, 60]

    def is_seen(time):
        return 1 <= time <= 1.5 or 3 <= time <= 4

    for time, boxes in covers_over_time(lambda time: box(time) if is_seen(time) else None):
        share = intersections(boxes, np.array([box(time)])).max(initial=0) / 3000
        if 1 - HOLD < time < 4 + HOLD and (speed == 0 or not 1.5 + HOLD <= time <= 3 - HOLD):
            assert share > 0.99, time
        elif not 1 - HOLD - 0.01 <= time <= 4 + HOLD + 0.01:
            assert len(boxes) == 0


def test_a_moving_face_is_covered_through_a_long_gap():
    def box(time):
        return [150 * time, 0, 150 * time + 50, 60]

    for time, boxes in covers_over_time(lambda time: None if 1 < time < 2.8 else box(time)):
        assert intersections(boxes, np.array([box(time)])).max(initial=0) / 3000 > 0.99, time


def test_a_trail_forgets_what_is_past():
    trails = Trails()
    for n in range(1000):
        trails.add(
            n / 25, Covers(np.array([[0.0, 0, 50, 50], [n * 99, 99, n * 99 + 9, 108]]), np.ones(2))
        )
        trails.at(n / 25 - GAP)
    assert sum(len(trail.rows) for trail in trails.trails) < 200


def test_a_video_keeps_its_sound_and_timing_and_only_the_excepted_face(tmp_path, photos, gallery):
    frames = [scene((*photos(5, 4), 20 + n, 50), (*photos(35, 1), 340 - n, 50)) for n in range(25)]
    path = film(tmp_path / "clip.mov", frames, sound=True)
    (result,) = blur(path, tmp_path / "out", gallery=gallery, except_enrolled=True)
    assert (result.path.name, result.faces, result.clear) == ("clip.mov", 1, ("s5",))
    for n, (frame, still) in enumerate(zip(frames, stills(result.path), strict=True)):
        assert still.time == pytest.approx(n / 25)
        assert kept(frame, still.picture, face_at(20 + n)) > 0.8
        assert kept(frame, still.picture, face_at(340 - n)) < 0.1
    with av.open(result.path) as copy:
        assert sum(frame.samples for frame in copy.decode(audio=0)) >= 8000
    assert b"Ada" in path.read_bytes()
    assert b"Ada" not in result.path.read_bytes()


def test_a_video_is_covered_where_the_search_fails(tmp_path, photos, monkeypatch):
    frames = [scene((*photos(5, 1), 20 + 4 * n, 50)) for n in range(30)]
    nothing = Covers(NOBODY, np.empty(0))
    monkeypatch.setattr(search.Finder, "glance", lambda *_, **__: nothing)
    (result,) = blur(film(tmp_path / "clip.mp4", frames), tmp_path / "out")
    for n, (frame, still) in enumerate(zip(frames, stills(result.path), strict=True)):
        assert kept(frame, still.picture, face_at(20 + 4 * n)) < 0.1


def test_a_face_that_is_lost_stays_covered_until_it_has_gone(photos):
    def frame(n):
        image = scene(*[(*photos(5, 1), 20 + n, 50)] * (n < 150))
        image.paste("white", (0, 0, 20 + n + min(2 * n, 44), 240))  # half of it goes behind this
        return n / 25, load(np.asarray(image))

    class Blind(search.Finder):
        def among(self, scales, *arguments, **options):
            found = super().among(scales, *arguments, **options)
            return found.where(np.full(len(found.boxes), scales.picture.pixels[0, 40, 0] < 255))

    covers = list(steadied(sightings(map(frame, range(190)), Blind())))
    for n in range(150):
        paint(copy := frame(n)[1].image, covers[n], NOBODY, "soft")
        assert kept(frame(n)[1], copy, face_at(20 + n) + np.array([36, 0, 0, 0])) < 0.1, n
    assert not any(len(each.boxes) for each in covers[170:])


def test_a_face_in_a_single_frame(tmp_path, photos):
    frames = [scene((*photos(5, 1), 20, 50))] * 8
    frames[3] = scene((*photos(5, 1), 20, 50), (*photos(6, 1), 300, 50, 0.5))
    (result,) = blur(film(tmp_path / "clip.mp4", frames), tmp_path / "out")
    shown = list(stills(result.path))[3].picture
    assert kept(frames[3], shown, face_at(0, 0) / 2 + (300, 50, 300, 50)) < 0.1


def test_a_stranger_who_takes_an_excepted_persons_place_is_covered(tmp_path, photos, gallery):
    frames = [scene((*photos(person, 4), 20, 50)) for person in [35] * 8 + [5] * 12 + [22] * 8]
    path = film(tmp_path / "clip.mp4", frames)
    (result,) = blur(path, tmp_path / "out", gallery=gallery, except_names="s5")
    pairs = zip(frames, stills(result.path), strict=True)
    shown = [kept(frame, still.picture, face_at(20)) > KEPT for frame, still in pairs]
    assert shown == [False] * 8 + [True] * 12 + [False] * 8


@pytest.fixture
def album(tmp_path, party, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("album/day 2").mkdir(parents=True)
    party.save("album/a.png")
    party.save("album/day 2/a.jpg")
    return Path("album")


def test_the_command_keeps_names_and_folders_and_names_what_fails(album, party, gallery, cli):
    clip = film(album / "clip.mkv", [party.rotate(n) for n in range(12)]).read_bytes()
    (album / "cut.mkv").write_bytes(clip[: len(clip) // 3])
    (album / "cut.jpg").write_bytes(ASTRONAUT.read_bytes()[:9000])
    (album / "a.png.xmp").write_text("names")
    run = cli(
        "blur", album, "gone.jpg", "--out", "out", "--except", "s5", "--gallery", gallery.path
    )
    assert run.status == 1
    assert written(Path("out")) == ["a.png", "clip.mkv", "day 2/a.jpg"]
    assert all(name in run.err for name in ("cut.mkv", "cut.jpg", "gone.jpg"))
    assert run.out.splitlines()[1].split() == [
        str(album / "a.png"),
        str(Path("out/a.png")),
        "2",
        "s5",
    ]


def test_json_has_a_line_for_each_file(album, cli):
    first, gone = cli("blur", album / "a.png", "gone.jpg", "--out", "out", "--json").lines
    assert (Path(first["copy"]), first["faces"], first["clear"]) == (Path("out/a.png"), 3, [])
    assert set(gone) == {"path", "error"}


@pytest.mark.parametrize("out", ["album", "link", "album/day 2/.."])
def test_an_original_is_never_replaced(album, out):
    Path("link").symlink_to(album, target_is_directory=True)
    before = {name: (album / name).read_bytes() for name in written(album)}
    assert all("replace the original" in copy.error for copy in blur(album, out))
    assert {name: (album / name).read_bytes() for name in written(album)} == before


def test_copies_that_would_collide_get_names_of_their_own(album, hopper):
    Path("out").mkdir()
    Path("other").mkdir()
    Path("out/a.png").symlink_to(Path("missing").absolute())
    hopper[0].save("other/a.png")
    hopper[0].save("other/a-2.png")
    results = blur([album / "a.png", album / "a.png", "other"], "out")
    assert [(Path(r.source).name, r.path.name, bool(r.note)) for r in results] == [
        ("a.png", "a-3.png", True),
        ("a-2.png", "a-2.png", False),
        ("a.png", "a-4.png", True),
    ]
    assert not Path("missing").exists()


def test_a_second_run_adds_nothing_even_inside_the_input(album, party):
    film(album / "clip.mp4", [party] * 3)
    film(album / "clip.mkv", [party] * 3, sound=True)
    first = blur(album, album / "out")
    files = written(album)
    assert blur(album, album / "out") == first
    assert written(album) == files


def test_a_file_is_known_by_its_content(album):
    shutil.copy(album / "a.png", album / "really a png.mp4")
    (result,) = blur(album / "really a png.mp4", "out")
    assert (result.faces, Image.open(result.path).format) == (3, "PNG")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_copy_that_is_cut_short_leaves_nothing(album, monkeypatch, failure):
    def save(image, file, **_):
        file.write(b"half")
        raise failure

    monkeypatch.setattr(Image.Image, "save", save)
    if isinstance(failure, OSError):
        assert all("No space" in copy.error for copy in blur(album, "out"))
    else:
        with pytest.raises(KeyboardInterrupt):
            blur(album, "out")
    assert written(Path("out")) == []


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_video_in_a_pipe_is_refused(album):
    os.mkfifo("pipe.mp4")
    assert "regular file" in blur("pipe.mp4", "out")[0].error


def test_wrong_calls_write_nothing(album, party, gallery, cli):
    with pytest.raises(mien.GalleryError, match="Ada"):
        blur(album, "out", gallery=gallery, except_names="Ada")
    for source, options, cause in [
        (album, {"out": "out", "except_enrolled": True}, "gallery"),
        (album, {"out": "out", "style": "swirl"}, "style"),
        (album, {"out": "out", "min_confidence": 2}, "confidence"),
        (album, {"out": album / "a.png"}, "is a file"),
        (party, {"out": "out"}, "paths"),
        (album, {}, "out"),
        ("clip.mp4", {}, "out"),
    ]:
        with pytest.raises(mien.OptionError, match=cause):
            blur(source, **options)
    assert cli("blur", album, "--out", "out", "--except", "Ada").status == 2
    assert not Path("out").exists()
