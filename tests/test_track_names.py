"""The names of tracks: when they are earned and lost, and that every output tells the same."""

import os
import shutil
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from helpers import names, scene
from PIL import Image
from test_video import write_video

import mien
from mien.media import drawing

FACE = mien.Face(
    (0, 0, 9, 9), ((2, 3), (7, 3)), (5, 5), (5, 7), 1, candidate="Ada", probability=0.5
)


def story(*lines, fps=25):
    """Frames from lines such as "1 2=Ada !3": the tracks, their names, and which have broken."""
    for index, line in enumerate(lines):
        words = [word.lstrip("!").partition("=") for word in line.split()]
        faces = [replace(FACE, track=int(number), name=name or None) for number, _, name in words]
        breaks = frozenset(int(word[1]) for word in line.split() if word[0] == "!")
        yield mien.Frame(index, index / fps, faces, None, breaks)


def told(frames):
    return [[face.name for face in frame.faces] for frame in frames]


@pytest.fixture
def standing(photos):
    return [scene((*photos(5, 4), 40, 60), (*photos(22, 4), 300, 60))] * 40


def test_a_name_reaches_back_to_the_last_break():
    lines = "1", "1", "!1", "", "1=Ada", "!1", "1=Bo", "1=Bo", "1=Bo", "!1"
    wanted = [[None], [None], ["Ada"], [], ["Ada"], *[["Bo"]] * 4, [None]]
    assert told(mien.settled(story(*lines))) == wanted
    spans = [(span.name, span.frames) for span in mien.appearances(story(*lines))]
    assert spans == [(None, 2), ("Ada", 2), ("Bo", 4), (None, 1)]


def test_a_name_that_reaches_back_is_still_on_one_face_a_frame():
    found = told(mien.settled(story("1=Ada 2", "2", "2=Ada")))
    assert found == [["Ada", None], ["Ada"], ["Ada"]]


def test_frames_wait_only_while_a_name_may_come_and_none_is_lost_to_an_error():
    def failing():
        yield from story("1=Ada", "2", "", "", "", "3", fps=1)
        raise mien.VideoError("cut off")

    read, given = [], []
    frames = mien.settled(read.append(frame) or frame for frame in failing())
    with pytest.raises(mien.VideoError):
        given.extend(len(read) for _ in frames)
    assert given == [1, 5, 5, 5, 5, 6]


def test_events():
    frames = story("1", "1=Ada", "!1 2=Bo", "1=Ada", "1=Ada", "1=Ada", "!1=Cy", fps=1)
    assert [(e.kind, e.track, e.name, e.time) for e in mien.events(frames)] == [
        ("arrived", 1, None, 0),
        ("named", 1, "Ada", 1),
        ("arrived", 2, None, 2),
        ("named", 2, "Bo", 2),
        ("left", 2, "Bo", 2),
        ("named", 1, "Cy", 6),
        ("left", 1, "Cy", 6),
    ]


def test_a_name_goes_to_the_best_face_in_a_frame(gallery, photos):
    worse, better = photos(5, 9, 1)  # the better is one that is enrolled
    assert names(gallery.identify(worse)) == ["s5"]
    for left, right, wanted in ((worse, better, [None, "s5"]), (better, worse, ["s5", None])):
        images = [scene((left, 40, 60), (right, 300, 60))] * 12
        for frame in mien.settled(mien.track(images, gallery=gallery)):
            assert names(frame.faces) == wanted
            assert [face.candidate for face in frame.faces] == ["s5", "s5"]


def test_a_running_track_follows_the_gallery(gallery, standing, photos):
    frames, seen = mien.track(standing, gallery=gallery), []
    with mien.Gallery(gallery.path) as other:
        for change in (
            lambda: None,
            lambda: other.enroll("Bo", photos(22, 1, 2, 3, 4)),
            lambda: other.rename("s5", "Ada"),
            lambda: other.forget("Ada"),
        ):
            change()
            seen += islice(frames, 2)
    wanted = [["s5", None], ["s5", "Bo"], ["Ada", "Bo"], [None, "Bo"]]
    assert [names(frame.faces) for frame in seen[::2]] == wanted
    assert [names(frame.faces) for frame in mien.settled(seen)][::2] == [["s5", "Bo"], *wanted[1:]]
    assert "Ada" not in [face.candidate for face in seen[-1].faces]


@pytest.mark.skipif(os.name == "nt", reason="Windows will not remove an open file")
@pytest.mark.parametrize("features", ["embedding", "dog"])
def test_a_running_track_notices_a_replaced_and_a_deleted_gallery(
    gallery, standing, photos, tmp_path, features
):
    with mien.Gallery(tmp_path / "new.mien", features=features) as new:
        new.enroll("Bo", photos(22, 1, 2, 3, 4))
    frames = mien.track(standing, gallery=gallery)
    assert names(next(frames).faces) == ["s5", None]
    os.replace(shutil.copy(new.path, tmp_path / "synced"), gallery.path)
    assert names(next(frames).faces) == [None, "Bo"]
    gallery.path.unlink()
    assert names(next(frames).faces) == [None, None]
    shutil.copy(new.path, gallery.path)
    assert names(next(frames).faces) == [None, "Bo"]


def test_a_long_track_is_named_throughout_and_alike_in_every_output(
    cli, gallery, photos, tmp_path, monkeypatch
):
    """Someone stands for half a minute too far out of focus to be known, and then comes into it."""
    sharp, images = Image.open(*photos(5, 4)), []
    for n, side in enumerate([*[9] * 150, *np.geomspace(9, 92, 30)]):
        face = sharp.resize((round(side), round(side * 1.2))).resize(sharp.size)
        (canvas := scene(size=(192, 160))).paste(face, (50 + round(9 * np.sin(n / 9)), 24))
        images.append(canvas)
    source = write_video(tmp_path / "long.mp4", images, [n / 5 for n in range(180)])
    live = told(mien.track(source, gallery=gallery))
    assert (live[0], live[149], live[-1]) == ([None], [None], ["s5"])

    drawn, draw = [], drawing.draw
    monkeypatch.setattr(drawing, "draw", lambda *given: drawn.append(given[1]) or draw(*given))
    call = "track", source, "--gallery", gallery.path
    assert cli(*call).out.split()[5:] == ["1", "s5", "0:00.00", "0:35.80", "180"]
    lines = cli(*call, "--json", "--draw", tmp_path / "out").lines
    assert [(line["faces"][0]["name"], line["breaks"]) for line in lines] == [("s5", [])] * 180
    assert [names(faces) for faces in drawn] == [["s5"]] * 180


@pytest.mark.parametrize("stranger", [22, 35])
def test_a_name_crosses_a_dissolve_in_neither_direction(gallery, orl, stranger):
    def portrait(person):
        """The face where the other's is, so that no single step is a jump."""
        (face,) = mien.locate(path := orl / f"s{person}" / "4.pgm")
        x, y = face.landmarks.mean(0)
        return scene((path, 96 - x, 90 - y), size=(192, 160))

    known, other = portrait(5), portrait(stranger)
    images = [known] * 9 + [Image.blend(known, other, n / 30) for n in range(30)] + [other] * 27
    forward = told(mien.settled(mien.track(images, gallery=gallery)))
    assert (forward[0], forward[-1]) == (["s5"], [None])
    assert told(mien.settled(mien.track(images[::-1], gallery=gallery)))[0] == [None]
