"""The calls and commands that the manual of release 0.1.0 shows, which must keep working."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from helpers import names, scene
from PIL import Image
from test_video import write_video

import mien

PLACE = {"box", "eyes", "nose", "mouth", "confidence"}
NAMING = {"name", "candidate", "probability"}


@pytest.fixture(autouse=True)
def home(tmp_path, photos, monkeypatch):
    """Ada is ORL's s5 and Bo its s6; a party shows Ada and a stranger."""
    monkeypatch.chdir(tmp_path)
    for folder in ("people/Ada", "photos", "frames"):
        (tmp_path / folder).mkdir(parents=True)
    for number, path in enumerate(photos(5, 1, 2, 3), 1):
        Image.open(path).save(f"people/Ada/a{number}.jpg", quality=95)
        shutil.copy(f"people/Ada/a{number}.jpg", ".")
    Image.open(*photos(6, 1)).save("people/Bo.jpg", quality=95)
    (party := scene((*photos(5, 4), 20, 50), (*photos(35, 1), 300, 50))).save("party.jpg")
    for copy in ("photos/party.jpg", "frames/1.jpg", "frames/2.jpg"):
        shutil.copy("party.jpg", copy)
    Image.open(*photos(6, 2)).save("photos/bo.png")
    write_video(tmp_path / "clip.mp4", [party] * 5)
    write_video(tmp_path / "ada.mp4", [scene((*photos(5, 5), 20, 50))] * 5)


@pytest.fixture
def strangers(tmp_path, photos):
    for person in range(21, 41):
        (folder := tmp_path / "strangers" / f"s{person}").mkdir(parents=True)
        shutil.copy(*photos(person, 1), folder)
    return "strangers"


def test_locate_describe_draw_compare_and_group():
    mien.set_threads(1)
    faces = mien.locate("party.jpg", min_face=40, min_confidence=0.7, locator=None, rotate=False)
    assert [(len(f.box), len(f.eyes), len(f.nose), len(f.mouth)) for f in faces] == [
        (4, 2, 2, 2)
    ] * 2
    assert faces[0].confidence >= faces[1].confidence >= 0.7
    vectors = mien.describe("party.jpg", faces)
    assert vectors.shape == (2, 128)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)
    assert mien.describe("a1.jpg", features="dog").shape == (1, 441)
    assert mien.draw("party.jpg", faces).size == (480, 240)
    answer = mien.compare("a1.jpg", "a2.jpg", false_accept_rate=0.01)
    assert answer.same is True
    assert answer.probability > 0.5
    assert mien.compare("a1.jpg", "people/Bo.jpg").same is False
    paths = ("a1.jpg", "a2.jpg", "a3.jpg", "people/Bo.jpg")
    assert mien.group(np.vstack([mien.describe(path) for path in paths])) == [1, 1, 1, None]


def test_the_gallery(strangers):
    with mien.Gallery("family.mien") as gallery:
        reports = gallery.enroll("Ada", ["a1.jpg", "a2.jpg", "a1.jpg", "missing.jpg"])
        assert [(r.source, r.status, bool(r.reason), r.warnings) for r in reports] == [
            ("a1.jpg", "added", False, ()),
            ("a2.jpg", "added", False, ()),
            ("a1.jpg", "already there", False, ()),
            ("missing.jpg", "skipped", True, ()),
        ]
        assert gallery.people() == {"Ada": 2}
        assert gallery.faces("Ada") == {1: "a1.jpg", 2: "a2.jpg"}
        faces = gallery.identify("party.jpg", false_accept_rate=0.01, min_face=30)
        assert names(faces) == ["Ada", None]
        assert all(face.candidate == "Ada" and 0 <= face.probability <= 1 for face in faces)
        more = gallery.enroll_many({"Bo": ["people/Bo.jpg"], "Ida": "a3.jpg"})
        assert [(report.name, report.status) for report in more] == [
            ("Bo", "added"),
            ("Ida", "added"),
        ]
        gallery.merge("Ida", "Ada")
        gallery.rename("Bo", "Cy")
        gallery.remove(1)
        assert gallery.people() == {"Ada": 2, "Cy": 1}
        report = gallery.calibrate(strangers)
        assert report.strangers_named <= 0.05
        assert report.enrolled_missed == 0
        gallery.forget("Cy")
        assert gallery.people() == {"Ada": 2}


def test_video():
    with mien.Gallery("family.mien") as gallery:
        assert gallery.enroll("Ada", mien.best_views("ada.mp4"))[0].status == "added"
        gallery.enroll("Ada", "people/Ada")
        frames = list(mien.track("clip.mp4", gallery=gallery))
    assert [(frame.index, frame.time) for frame in frames[:2]] == [(0, 0), (1, 0.04)]
    assert (frames[0].image.shape, frames[0].error, frames[0].breaks) == (
        (240, 480, 3),
        None,
        set(),
    )
    assert names(frames[-1].faces) == ["Ada", None]
    spans = mien.appearances(frames)
    assert {span.track for span in spans} == {face.track for face in frames[0].faces} == {1, 2}
    assert {(s.name, s.start, s.end) for s in spans} == {("Ada", 0, 0.16), (None, 0, 0.16)}
    assert len(list(mien.track([frame.image for frame in frames], fps=10))) == 5


def test_the_errors():
    with pytest.raises(mien.ImageError):
        mien.locate(b"no picture")
    with pytest.raises(mien.FaceError):
        mien.compare("a1.jpg", "party.jpg")
    with pytest.raises(mien.GalleryError):
        mien.Gallery("a1.jpg").people()
    with pytest.raises(mien.ModelError):
        mien.describe("a1.jpg", features="missing.onnx")
    with pytest.raises(ValueError, match="8"):
        mien.locate("a1.jpg", min_face=1)
    assert issubclass(mien.StorageError, mien.GalleryError)


def test_the_commands_on_photos(cli, tmp_path):
    assert cli("enroll", "people").status == 0
    assert cli("enroll", "--name", "Ada", "a1.jpg", "ada.mp4").status == 0
    (line,) = cli("locate", "party.jpg", "--json", "--min-face", 40, "--threads", 1).lines
    assert (line["path"], line["width"], line["height"]) == ("party.jpg", 480, 240)
    assert set(line["faces"][0]) == PLACE
    assert len(cli("describe", "a1.jpg", "--json").lines[0]["faces"][0]["vector"]) == 128
    assert cli("compare", "a1.jpg", "a2.jpg", "--json").lines[0]["same"] is True
    first, again = (
        cli("identify", "photos", "--json", "--draw", "drawn", "--resume", "r.resume")
        for _ in range(2)
    )
    assert first == again
    assert set(first.lines[1]["faces"][0]) >= PLACE | NAMING
    assert sorted(path.name for path in (tmp_path / "drawn").iterdir()) == ["bo.png", "party.jpg"]
    rows = list(csv.DictReader(io.StringIO(cli("identify", "party.jpg", "--csv").out)))
    assert sorted(row["name"] for row in rows) == ["", "Ada"]
    assert cli("identify", "photos", "--person", "Ada").out.split() == ["photos/party.jpg"]
    failed = cli("locate", "missing.jpg", "--json")
    assert (failed.status, set(json.loads(failed.out))) == (1, {"path", "error"})
    assert cli("identify", "a1.jpg", "--gallery", "missing.mien").status == 2


def test_the_commands_on_people(cli, strangers):
    cli("enroll", "people", "--gallery", "family.mien")

    def run(*words):
        result = cli(*words, "--gallery", "family.mien")
        assert result.status == 0, result.err
        return result

    assert set(run("calibrate", strangers, "--json").lines[0]) >= {
        "strangers_named",
        "enrolled_missed",
    }
    run("people", "rename", "Bo", "Cy")
    run("people", "remove", run("people", "list", "Ada", "--json").lines[0]["face_id"])
    run("people", "merge", "Cy", "Ada")
    assert run("people", "list", "--json").lines == [{"name": "Ada", "faces": 3}]
    run("people", "forget", "Ada")
    assert run("people", "list", "--json").lines == []


def test_cluster_then_enroll_then_track(cli, tmp_path):
    assert cli("cluster", "people", "--out", "groups").status == 0
    assert (tmp_path / "groups" / "index.html").is_file()
    (tmp_path / "groups" / "unnamed-0001").rename(tmp_path / "groups" / "Ada")
    assert cli("enroll", "groups").status == 0
    faces = [line["faces"][0] for line in cli("cluster", "people", "--json").lines]
    assert [(face["group"], face["name"]) for face in faces] == [(1, "Ada")] * 3 + [(None, None)]
    assert "Ada" in cli("track", "clip.mp4", "--draw", "out").out
    assert (tmp_path / "out" / "clip.mp4").stat().st_size
    lines = cli("track", "frames", "--fps", 10, "--json").lines
    assert [(line["frame"], line["time"]) for line in lines if "frame" in line] == [
        (0, 0),
        (1, 0.1),
    ]
    assert set(lines[0]["faces"][0]) >= PLACE | NAMING | {"track"}
