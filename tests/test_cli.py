import csv
import io
import os
import shutil
import subprocess

import pytest
from helpers import ASTRONAUT, HOPPER, MIEN, scene
from PIL import Image, ImageChops

import mien


def test_locate_json_in_input_order_with_a_bad_file(cli, tmp_path):
    scene().save(tmp_path / "blank.png")
    run = cli("locate", HOPPER, tmp_path / "gone.jpg", tmp_path / "blank.png", "--json")
    first, second, third = run.lines
    assert run.status == 1
    assert list(first) == ["path", "width", "height", "faces"]
    assert (first["path"], first["width"], first["height"]) == (str(HOPPER), 512, 600)
    assert list(first["faces"][0]) == ["box", "eyes", "nose", "mouth", "confidence"]
    assert first["faces"][0]["box"] == pytest.approx(mien.locate(HOPPER)[0].box, abs=0.01)
    assert list(second) == ["path", "error"]
    assert "gone.jpg" in run.err
    assert third["faces"] == []
    assert cli("locate", tmp_path / "blank.png").status == 0


@pytest.mark.parametrize(
    "arguments",
    [
        ["locate"],
        ["locate", HOPPER, "--json", "--csv"],
        ["locate", HOPPER, "--min-confidence", "7"],
        ["locate", HOPPER, "--threads", "0"],
        ["locate", HOPPER, "--locator", "missing.onnx"],
        ["identify", HOPPER],
        ["enroll", HOPPER, "--input-range", "wide"],
        ["enroll", HOPPER, "--name", ""],
        ["compare", HOPPER, HOPPER, "--false-accept-rate", "0"],
        ["people", "forget", "Ada"],
    ],
)
def test_a_wrong_call(cli, arguments):
    run = cli(*arguments)
    assert (run.status, run.out) == (2, "")
    assert run.err


def test_from_folders_to_names_in_the_default_gallery(cli, tmp_path, photos):
    for name, path in {
        "Ada/1": photos(5, 1),
        "Ada/2019/2": photos(5, 2),
        "Bo": photos(6, 1),
    }.items():
        (target := tmp_path / "people" / f"{name}.pgm").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(*path, target)
    assert [line["status"] for line in cli("enroll", tmp_path / "people", "--json").lines] == [
        "added"
    ] * 3
    again = cli("enroll", tmp_path / "people")
    assert (again.status, again.out.count("already there")) == (0, 3)
    assert cli("people", "list", "--json").lines == [
        {"name": "Ada", "faces": 2},
        {"name": "Bo", "faces": 1},
    ]
    known, stranger = (
        line["faces"][0] for line in cli("identify", *photos(5, 3), HOPPER, "--json").lines
    )
    assert (known["name"], known["candidate"], stranger["name"]) == ("Ada", "Ada", None)
    assert "unknown" in cli("identify", HOPPER).out
    assert cli("identify", *photos(5, 3), HOPPER, "--person", "Ada").out == f"{photos(5, 3)[0]}\n"
    assert cli("identify", HOPPER, "--person", "Adda").status == 2
    (face,) = cli("people", "list", "Bo", "--json").lines
    for change in (("rename", "Bo", "Cy"), ("merge", "Cy", "Ada"), ("remove", face["face_id"])):
        assert cli("people", *change).status == 0
    assert cli("people", "list", "--csv").out == "name,faces\nAda,2\n"
    assert cli("people", "forget", "Ada").status == 0
    assert cli("enroll", tmp_path / "gone.jpg").status == 1


def test_describe(cli):
    (face,) = cli("describe", HOPPER, "--json").lines[0]["faces"]
    assert face["vector"] == pytest.approx(mien.describe(HOPPER)[0], abs=1e-5)
    assert "..." in cli("describe", HOPPER).out


def test_enroll_draws_the_face_that_it_took(cli, tmp_path):
    assert cli("enroll", HOPPER, "--draw", tmp_path / "taken").status == 0
    assert [path.name for path in (tmp_path / "taken").iterdir()] == [HOPPER.name]


def test_compare(cli, photos, tmp_path):
    assert [
        cli("compare", *photos(5, 1), other, "--json").lines[0]["same"]
        for other in (*photos(5, 2), HOPPER)
    ] == [True, False]
    assert cli("compare", HOPPER, tmp_path / "gone.jpg").status == 1


def test_names_and_paths_stay_text(cli, gallery, photos, tmp_path, monkeypatch):
    gallery.rename("s5", '=HYPERLINK("x"), 李')
    monkeypatch.chdir(tmp_path)
    shutil.copy(*photos(5, 4), path := "@a\x1b[2J\r\nb.pgm")
    (row,) = csv.DictReader(
        io.StringIO(cli("identify", path, "--csv", "--gallery", gallery.path).out, newline="")
    )
    assert (row["name"], row["path"]) == ('\'=HYPERLINK("x"), 李', "'@a\\x1b[2J\\r\nb.pgm")
    table = cli("identify", path, "--gallery", gallery.path).out
    assert "@a\\x1b[2J\\r\\nb.pgm" in table
    assert "李" in table


def test_a_path_that_is_not_utf_8(tmp_path):
    shutil.copy(HOPPER, os.fsdecode(bytes(tmp_path) + b"/caf\xe9.jpg"))
    for command in (["locate"], ["locate", "--csv"], ["enroll", "--name", "Grace"]):
        assert b"caf\xe9.jpg" in subprocess.check_output([*MIEN, *command, tmp_path])


def test_draw_replaces_nothing(cli, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        shutil.copy(ASTRONAUT, tmp_path / folder / "x.jpg")
    for _ in range(2):
        assert (
            cli(
                "locate", tmp_path / "a/x.jpg", tmp_path / "b/x.jpg", "--draw", tmp_path / "a"
            ).status
            == 0
        )
    assert (tmp_path / "a/x.jpg").read_bytes() == ASTRONAUT.read_bytes()
    assert sorted(path.name for path in (tmp_path / "a").glob("*.jpg")) == [
        "x-2.jpg",
        "x-3.jpg",
        "x.jpg",
    ]
    x1, y1, _, y2 = mien.locate(ASTRONAUT)[0].box
    edge = (int(x1) - 1, int(y1), int(x1) + 2, int(y2))
    assert (
        ImageChops.difference(
            *(Image.open(tmp_path / "a" / name).crop(edge) for name in ("x.jpg", "x-2.jpg"))
        ).getextrema()[2][1]
        > 80
    )
    again = cli("locate", tmp_path, "--draw", tmp_path / "a", "--json")
    assert [line["path"] for line in again.lines] == [str(tmp_path / f / "x.jpg") for f in "ab"]


def test_demo(cli, tmp_path):
    run = cli("demo", "--out", tmp_path, "--json")
    assert [[face["name"] for face in line["faces"]] for line in run.lines] == [
        ["s5"],
        ["s6"],
        ["s10"],
        ["s22"],
    ] + [[None]] * 4
    assert Image.open(tmp_path / "demo.jpg").height == 448
    assert not (tmp_path / "home").exists()
