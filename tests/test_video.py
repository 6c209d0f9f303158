import signal
import subprocess
import sys
import time
from fractions import Fraction
from itertools import islice

import av
import numpy as np
import pytest
from helpers import MIEN, names, scene
from PIL import Image

import mien
from mien.localization.locator import Locator
from mien.models import load_model
from mien.tracking.association import assign
from mien.tracking.identity import Identity, Verdict
from mien.tracking.template import Template
from mien.tracking.tracker import UNCHANGED, Tracker
from mien.tracking.views import stretches


def write_video(path, images, times=None, rotation=0, pixels="yuv420p", sound=False):
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as output:
        video = output.add_stream("libx264", 25, {"preset": "ultrafast", "crf": "15"})
        output.metadata["title"] = "Cafe"
        encoder = video.codec_context
        encoder.width, encoder.height = images[0].size
        encoder.pix_fmt, encoder.time_base = pixels, Fraction(1, 1000)
        if rotation:
            video.set_display_rotation(rotation)
        audio = output.add_stream("aac", 8000, layout="mono") if sound else None
        for n, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = (
                round(1000 * (times[n] if times else n / 25)),
                Fraction(1, 1000),
            )
            output.mux(video.encode(frame))
        output.mux(video.encode())
        if audio:
            tone = av.AudioFrame.from_ndarray(
                np.sin(np.arange(8000, dtype=np.float32))[None], "fltp", "mono"
            )
            tone.sample_rate, tone.pts = 8000, 0
            output.mux([*audio.encode(tone), *audio.encode()])
    return path


@pytest.fixture
def walk(photos):
    return lambda person, count=20, photo=4: [
        scene((*photos(person, photo), 20 + 5 * n % 300, 60)) for n in range(count)
    ]


def numbers(frames):
    return [[face.track for face in frame.faces] for frame in frames]


def test_follows_without_lag_and_searches_rarely(walk, monkeypatch):
    images, searches, propose = walk(5, 50), [], Locator.propose
    monkeypatch.setattr(
        Locator, "propose", lambda *arguments: searches.append(1) or propose(*arguments)
    )
    frames = list(mien.track(images))
    assert len(searches) <= 7
    assert numbers(frames) == [[1]] * 50
    assert frames[49].time == 49 / 25
    moved = frames[49].faces[0].landmarks - frames[0].faces[0].landmarks
    assert moved == pytest.approx(np.tile([245, 0], (4, 1)), abs=2.5)


def test_a_face_that_only_moves_is_followed_without_the_close_up(walk, monkeypatch):
    looks, look = [], Tracker.measure
    monkeypatch.setattr(Tracker, "measure", lambda *arguments: looks.append(1) or look(*arguments))
    assert numbers(mien.track(walk(5, 56))) == [[1]] * 56
    assert 1 <= len(looks) <= 4


def test_a_template_finds_a_shift_and_refuses_another_view(photos):
    first, other = (scene((*photos(5, photo), 100, 60)) for photo in (4, 9))
    (face,) = mien.locate(first)
    template = Template.of(np.asarray(first), face)
    shifted = first.transform(first.size, Image.AFFINE, (1, 0, -3.4, 0, 1, 2.3), Image.BICUBIC)
    found = template.find(np.asarray(shifted.point(lambda level: 0.7 * level + 9)), 0, 0, UNCHANGED)
    assert found.landmarks - face.landmarks == pytest.approx(np.tile([3.4, -2.3], (4, 1)), abs=0.25)
    assert template.find(np.asarray(other), 0, 0, UNCHANGED) is None
    assert template.find(np.asarray(scene()), 0, 0, UNCHANGED) is None
    assert template.find(np.asarray(first), 900, 0, UNCHANGED) is None


def test_points_are_steadier_than_in_single_frames(walk):
    still = np.asarray(walk(5, 1)[0])
    noisy = (
        (still + np.random.default_rng(0).normal(0, 12, (30, *still.shape[:2], 1)))
        .clip(0, 255)
        .astype(np.uint8)
    )
    tracked = np.array([frame.faces[0].eyes for frame in mien.track(noisy)])
    single = np.array([mien.locate(image)[0].eyes for image in noisy])
    assert np.abs(np.diff(tracked, axis=0)).mean() < 0.6 * np.abs(np.diff(single, axis=0)).mean()


@pytest.mark.parametrize("entry", [1, 5, 9])
def test_a_newcomer_is_noticed_within_a_third_of_a_second(photos, entry):
    first, second = (*photos(5, 4), 20, 60, 1.5), (*photos(6, 4), 300, 60, 0.5)
    frames = list(mien.track([scene(first)] * entry + [scene(first, second)] * 9))
    assert numbers(frames)[-1] == [1, 2]


def test_an_empty_room_is_searched_again_only_when_something_moves(photos, monkeypatch):
    searches, propose = [], Locator.propose
    monkeypatch.setattr(
        Locator, "propose", lambda *arguments: searches.append(1) or propose(*arguments)
    )
    found = numbers(mien.track([scene()] * 40 + [scene((*photos(5, 4), 100, 60, 0.4))] * 9))
    assert (len(searches), found[-1]) == (2, [1])


def test_assignment_is_optimal_and_leaves_out_what_does_not_fit():
    assert assign(np.array([[9, 8, 0], [8, 0, 0], [0, 0, 0.0]])) == [(0, 1), (1, 0)]
    assert assign(np.zeros((2, 0))) == []


def test_a_plain_assignment_imports_no_solver():
    code = (
        "import sys, numpy; from mien.tracking.association import assign;"
        "print(assign(numpy.eye(2)), 'scipy.optimize' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout == "[(0, 0), (1, 1)] False\n"


def test_two_who_come_back_in_each_others_places_keep_their_numbers(photos):
    def pair(left, right):
        return [scene((*photos(left, 4), 100, 60), (*photos(right, 4), 200, 60))] * 9

    frames = list(mien.track(pair(5, 10) + [scene()] * 3 + pair(10, 5)))
    first, last = (sorted(frames[n].faces, key=lambda face: face.box[0]) for n in (0, -1))
    assert [face.track for face in first] == [face.track for face in last[::-1]]


def test_a_number_outlasts_a_change_of_light_and_an_occlusion(walk):
    images = walk(5, 45)
    images[10:20] = [image.point(lambda level: level * 0.4) for image in images[10:20]]
    images[25:31] = [scene()] * 6
    found = numbers(mien.track(images))
    assert found[:25] + found[-5:] == [[1]] * 30
    assert found[25:31] == [[]] * 6


def test_a_face_that_the_wide_pass_cannot_see_is_taken_up_after_a_blink(walk, monkeypatch):
    images = walk(5, 20)
    for image in images:
        image.paste((230, 230, 230), (300, 0, 480, 240))  # or the blink would be a cut
    images[14].paste((60, 60, 60), (95, 80, 175, 172))
    frames = mien.track(images)
    assert numbers(islice(frames, 12)) == [[1]] * 12
    monkeypatch.setattr(Locator, "propose", lambda *_: (np.empty((0, 4)), np.empty(0)))
    assert numbers(frames) == [[1]] * 2 + [[]] + [[1]] * 5


def test_a_face_that_only_one_search_finds_is_soon_dropped(walk, monkeypatch):
    frames = mien.track(walk(5, 20))
    assert numbers([next(frames)]) == [[1]]
    monkeypatch.setattr(Locator, "propose", lambda *_: (np.empty((0, 4)), np.empty(0)))
    assert numbers(frames)[9:] == [[]] * 10


def test_a_small_change_costs_the_name_but_not_the_number(photos, monkeypatch):
    first, other = (scene((*photos(person, 4), 100, 60)) for person in (5, 22))
    monkeypatch.setattr(Identity, "verify", lambda *_: (Verdict.OTHER, 0.0))
    last = list(mien.track([first, Image.blend(first, other, 0.2)], fps=0.5))[-1]
    assert (numbers([last]), last.breaks) == ([[1]], {1})
    assert numbers(mien.track([first, other], fps=0.5))[-1] == [2]


def test_two_who_cross_do_not_swap(gallery, photos):
    images = [
        scene((*photos(5, 4), 20 + 6 * n, 60), (*photos(10, 4), 360 - 6 * n, 64)) for n in range(58)
    ]
    frames = list(mien.track(images, gallery=gallery))
    first, last = (
        sorted(frame.faces, key=lambda face: face.box[0]) for frame in (frames[0], frames[-1])
    )
    assert [(f.track, f.name) for f in first] == [(f.track, f.name) for f in last[::-1]]
    assert names(first) == ["s5", "s10"]
    assert (
        len({(face.track, face.name) for frame in frames for face in frame.faces if face.name}) == 2
    )


@pytest.mark.parametrize("stranger", range(21, 41))
def test_a_name_does_not_survive_a_cut_onto_a_face_in_the_same_place(gallery, photos, stranger):
    images = [scene((*photos(person, 4), 100, 60)) for person in (5, stranger) for _ in range(4)]
    frames = list(mien.track(images, gallery=gallery))
    assert [names(frame.faces) for frame in frames[:4]] == [["s5"]] * 4
    assert not any(face.name for frame in frames[4:] for face in frame.faces)
    assert max(span.end for span in mien.appearances(frames) if span.name) == 3 / 25


def test_a_doubtful_face_is_unknown_until_a_better_view(gallery, photos):
    sharp = Image.open(*photos(5, 4))
    images = []
    for side in np.geomspace(9, 92, 30):
        (canvas := scene()).paste(
            sharp.resize((round(side), round(side * 1.2))).resize(sharp.size), (100, 60)
        )
        images.append(canvas)
    found = [face for frame in mien.track(images, gallery=gallery, fps=10) for face in frame.faces]
    assert (found[0].name, found[-1].name) == (None, "s5")
    assert found[0].track == found[-1].track


def test_rotation_variable_rate_and_ten_bits(walk, tmp_path):
    images, times = walk(5, 6), [0, 0.03, 0.1, 0.12, 0.3, 0.34]
    stored = [image.transpose(Image.Transpose.ROTATE_90) for image in images]
    frames = list(
        mien.track(write_video(tmp_path / "phone.mp4", stored, times, -90, "yuv420p10le"))
    )
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert np.abs(frames[5].image - np.asarray(images[5], float)).mean() < 2
    assert numbers(frames) == [[1]] * 6


def test_json_table_and_an_annotated_video_with_its_timing_and_sound(cli, walk, gallery, tmp_path):
    times = [n / 25 + 0.2 * (n > 9) for n in range(20)]
    source = write_video(tmp_path / "clip.mp4", walk(5), times, sound=True)
    content = source.read_bytes()
    run = cli("track", source, "--gallery", gallery.path, "--json", "--draw", tmp_path)
    assert [
        (line["frame"], line["faces"][0]["track"], line["faces"][0]["name"]) for line in run.lines
    ] == [(n, 1, "s5") for n in range(20)]
    assert source.read_bytes() == content
    with av.open(str(tmp_path / "clip-2.mp4")) as drawn:
        assert [frame.time for frame in drawn.decode(video=0)] == pytest.approx(times, abs=0.002)
    sounds = [
        [bytes(p) for p in av.open(str(path)).demux(audio=0)]
        for path in (source, tmp_path / "clip-2.mp4")
    ]
    assert sounds[0] == sounds[1]
    assert cli("track", source, "--gallery", gallery.path).out.split()[5:] == [
        "1",
        "s5",
        "0:00.00",
        "0:00.96",
        "20",
    ]


def test_a_folder_goes_in_natural_order_past_a_bad_frame(cli, walk, tmp_path):
    for n, image in enumerate(walk(5, 12)):
        image.save(tmp_path / f"{n}.png")
    (tmp_path / "3.png").write_text("words")
    run = cli("track", tmp_path, "--fps", 10, "--json")
    assert [(line["time"], "error" in line) for line in run.lines] == [
        (n / 10, n == 3) for n in range(12)
    ]
    assert run.lines[10]["path"].endswith("10.png")
    assert run.status == 1


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_cut_off_file_gives_what_it_has_and_then_an_error(cli, walk, tmp_path, suffix):
    path = write_video(tmp_path / f"clip{suffix}", walk(5, 50))
    assert cli("track", path).status == 0
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    run = cli("track", path, "--json")
    assert 10 < len(run.lines) < 50
    assert "cut off or damaged" in run.lines[-1]["error"]
    assert run.status == 1


def test_a_title_that_is_not_utf8_does_no_harm(walk, tmp_path):
    path = write_video(tmp_path / "clip.mp4", walk(5, 3))
    before, after = path.read_bytes().split(b"Cafe")
    path.write_bytes(before + "Café".encode("latin-1") + after)
    assert numbers(mien.track(path)) == [[1]] * 3


def test_what_is_no_video(tmp_path):
    (tmp_path / "words.mp4").write_text("words")
    for source in (tmp_path / "words.mp4", tmp_path / "gone.mp4", tmp_path):
        with pytest.raises(mien.VideoError):
            list(mien.track(source))


def test_ctrl_c_leaves_a_playable_video(walk, tmp_path):
    source = write_video(tmp_path / "long.mp4", walk(5, 60) * 20)
    with subprocess.Popen(
        [*MIEN, "track", source, "--json", "--draw", tmp_path / "out"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as process:
        for _ in range(30):
            process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    with av.open(str(tmp_path / "out" / "long.mp4")) as drawn:
        assert 30 <= sum(1 for _ in drawn.decode(video=0)) < 1200


def test_a_live_source_drops_frames(walk):
    def camera():
        for image in walk(5, 1) * 60:
            time.sleep(0.002)
            yield image

    seen = [time.sleep(0.05) or frame.index for frame in mien.track(camera(), live=True)]
    assert len(seen) < 40
    assert seen[-1] == 59


def test_enrolling_a_video_keeps_a_few_different_views(cli, walk, photos, tmp_path):
    source = write_video(
        tmp_path / "bo.mp4", [image for n in range(1, 8) for image in walk(22, 12, n)]
    )
    assert cli("enroll", source, "--name", "Bo").status == 0
    with mien.Gallery() as gallery:
        assert 2 <= gallery.people()["Bo"] <= 8
        assert names(gallery.identify(*photos(22, 9))) == ["Bo"]
    for two in (
        walk(5) + walk(10),
        [scene((*photos(5, 4), 20, 60), (*photos(10, 4), 300, 60))] * 9,
    ):
        with pytest.raises(mien.FaceError, match="several faces"):
            mien.best_views(two)


def test_enrolling_a_video_with_a_users_model(walk, photos, tmp_path):
    images = [image for n in range(1, 4) for image in walk(22, 12, n)]
    views = mien.best_views(images, model=load_model("dog"))
    with mien.Gallery(tmp_path / "dog.mien", features="dog") as gallery:
        assert {report.status for report in gallery.enroll("Bo", views)} == {"added"}
        assert gallery.identify(*photos(22, 2))[0].candidate == "Bo"


def test_each_stretch_of_a_file_has_its_best_face(gallery, walk, tmp_path):
    blurred = [image.resize((80, 40)).resize(image.size) for image in walk(5, 10)]
    images = [Image.blend(image, blurred[n], 1 - n / 9) for n, image in enumerate(walk(5, 10))]
    source = write_video(tmp_path / "two.mp4", images + walk(5)[10:] + [scene()] * 60 + walk(10))
    size, found = stretches(source, model=gallery.recognizer().model)
    assert size == (480, 240)
    assert [(each.track, each.end) for each in found] == [(1, 0.76), (2, 3.96)]
    assert 0.3 < found[0].time <= 0.76
    answers = gallery.recognizer().ask(np.array([each.vector for each in found]), 0.01)
    assert [answer.name for answer in answers] == ["s5", "s10"]
    for each, answer in zip(found, answers, strict=True):
        assert names(gallery.identify(each.crop.jpeg)) == [answer.name]
        assert each.face.track == each.track
