import json
import shutil

import miniature
import numpy as np
import pytest
from helpers import write_eyes
from PIL import Image

import mien
from mien.research.evaluation import datasets, metrics
from mien.research.evaluation.metrics import pair_figures
from mien.research.evaluation.naming import at_one_percent
from mien.research.papers.behnke import data as behnke_data
from mien.research.papers.howell import report as howell
from mien.research.papers.howell.data import Faces, sweep
from mien.research.papers.howell.experiments import Effort


@pytest.fixture(scope="module")
def pointing(tmp_path_factory, orl):
    miniature.pointing04(folder := tmp_path_factory.mktemp("sets") / "pointing", orl)
    return folder


@pytest.fixture
def figures(cli):
    return lambda *arguments: cli("evaluate", *arguments, "--json").lines[0]["figures"]


def test_d_eye_takes_the_worse_eye():
    assert metrics.d_eye(np.array([[1, 0], [13, 4]]), np.array([[0, 0], [10, 0]])) == 0.5


def test_average_precision_ignores_what_is_small():
    true = np.array(
        [[0, 0, 40, 40], [100, 0, 140, 40], [200, 0, 210, 10], [300, 0, 340, 40]], float
    )
    found = np.array([true[0], true[2], [500, 0, 510, 10], true[0] + 1, true[1]])
    assert metrics.average_precision(
        [(found, np.linspace(1, 0.5, 5))], [true], 32
    ) == pytest.approx((1 + 2 / 3) / 3)


def test_each_folds_threshold_comes_from_the_others():
    scores, same = np.array([0.1, 0.9, 0.2, 0.8, 0.3, 0.7]), np.array([0, 1, 0, 1, 0, 1], bool)
    assert list(metrics.fold_accuracy(scores, same, 3)) == [1, 1, 0.5]


def test_the_other_measures():
    assert metrics.calibration_error(
        np.array([0.95, 0.95, 0.05, 0.05]), np.array([1, 0, 0, 0])
    ) == pytest.approx(0.25)
    assert (
        at_one_percent(
            np.array([198.0, 197, 500, 500]), np.array([1, 1, 1, 0], bool), np.arange(200)
        )
        == 50
    )
    assert pair_figures("aaab", [1, 1, None, 1]) == pytest.approx(
        {"pair precision": 100 / 3, "pair recall": 100 / 3}
    )


@pytest.mark.parametrize(
    "content",
    [
        b"#LX\tLY\tRX\tRY\n232\t110\t161\t111\n",
        b"\xef\xbb\xbf#LX LY RX RY\r\n232 110 161 111\r\n\r\n",
        b'"LX","LY","RX","RY",\r\n"232","110","161","111",\r\n,,,,\r\n',
        b"LX;LY;RX;RY\r232.0;110;161;111",
    ],
)
def test_eye_files_as_people_save_them(tmp_path, content):
    (tmp_path / "a.eye").write_bytes(content)
    assert datasets.eye_labels(tmp_path / "a.eye").tolist() == [[161, 111], [232, 110]]


@pytest.mark.parametrize("content", ["", "1 2 3", "1 2 3 4\n5 6 7 8", "1 2 1 2"])
def test_a_bad_eye_file_is_named(tmp_path, content):
    (tmp_path / "a.eye").write_text(content)
    with pytest.raises(mien.DataError, match=r"a\.eye"):
        datasets.eye_labels(tmp_path / "a.eye")


@pytest.mark.parametrize("command", ["evaluate eyes", "train behnke", "reproduce behnke --quick"])
def test_a_damaged_picture_in_a_set_is_named(cli, photos, tmp_path, command):
    miniature.bioid(folder := tmp_path / "bioid", photos(5, 1, 2, 3, 4))
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:200])
    out = [] if command.startswith("evaluate") else ["--out", tmp_path / "out"]
    run = cli(*command.split(), folder, *out)
    assert run.status == 1
    assert "2.png: the picture is damaged" in run.err


def test_eyes_and_scenes(figures, photos, tmp_path):
    miniature.bioid(tmp_path / "bioid", photos(5, 1, 2, 3, 4))
    write_eyes(tmp_path / "bioid/0.eye", [(10, 10), (50, 10)])
    assert figures("eyes", tmp_path / "bioid")["d_eye under 0.05"] == 75
    miniature.wider(tmp_path / "wider", "val", photos(5, 1, 2))
    assert figures("scenes", tmp_path / "wider")["AP at 32 px"] == 100
    assert figures("false-faces", tmp_path / "wider") == {
        "pictures": 2,
        "false faces in 100 pictures": 0,
    }


def test_a_users_folder_and_lfws_layout(figures, photos, tmp_path):
    pairs = ["10 1"]
    for person in range(1, 21):
        for n, source in enumerate(photos(person, *range(1, 6 if person <= 10 else 2)), 1):
            miniature.place(source, tmp_path / f"P{person}/P{person}_{n:04}.jpg")
        pairs += [f"P{person} 1 2", f"P{person} 1 P{person + 10} 1"] * (person <= 10)
    (tmp_path / "pairs.txt").write_text("\n".join(pairs))
    own = figures("people", tmp_path)
    assert (own["people enrolled"], own["photos asked for"], own["strangers' photos"]) == (
        5,
        15,
        35,
    )
    assert own["named rightly"] > 70 > 10 > own["strangers named"]
    assert figures("pairs", tmp_path)["accuracy"] >= 85
    assert figures("open-set", tmp_path)["10 people, 3 photos: named rightly"] > 80
    assert figures("grouping", tmp_path)["pair precision"] > 90
    assert figures("singles", tmp_path) == {"faces": 10, "faces put in a group": 0}
    assert figures("splits", tmp_path)["named rightly"] > 80
    assert list(figures("intruders", tmp_path).values()) == pytest.approx([100, 0], abs=10)


def test_the_hard_protocols_count_a_stranger_who_is_named(figures, photos, tmp_path):
    """In each set, ORL's subject 1 appears as two people, so some strangers must get a name."""

    def put(path, person, number):
        (path := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        Image.open(*photos(person, number)).save(path)

    for n, person in enumerate([1, 2, 3, 4, 5, 1]):
        for k, light in enumerate(["+070E+00", "-070E+00", "+085E+20", "+000E+00"], 1):
            put(f"yale-b/yaleB0{n}/yaleB0{n}_P00A{light}.pgm", person, k)
    lit = figures("side-light", tmp_path / "yale-b")
    assert lit["strangers named"] == 100
    assert lit["named rightly"] >= 80
    assert lit["compare: two people called the same"] == pytest.approx(100 / 15)
    for n, count in ((1, 4), (2, 4), (3, 1)):
        for k in range(1, count + 1):
            put(f"fg-net/00{n}/00{n}A0{k}.jpg", n % 2 or 2, k)
    put("fg-net/004/004A13.jpg", 4, 1)
    assert figures("children", tmp_path / "fg-net")["strangers named"] == 100
    for k in range(1, 6):
        put(f"lfw/P/P_000{k}.jpg", 1, k)
    rows = [f"val/{n}.jpg,03-Sep,Male,Black,TRUE" for n in range(102)]
    for n in range(102):
        put(f"fairface/val/{n}.jpg", 2 if n < 100 else 2 * n - 199, 1)
    labels = "\n".join(["file,age,gender,race,service_test", *rows])
    (tmp_path / "fairface/fairface_label_val.csv").write_text(labels)
    assert figures("kinds", tmp_path / "fairface") == {
        "aged 3-9: 400 and 100": 50,
        "aged 3-9: 20 and 2": 50,
        "aged 3-9: 0 and 50": 0,
    }


def test_the_pointing04_protocols(figures, pointing):
    assert figures("profiles", pointing)["found at pan 0"] == 100
    assert figures("poses", pointing)["3 frontal views: named rightly"] > 80
    assert figures("sweeps", pointing)["tracks named rightly"] > 50


def test_a_missing_set_is_explained(cli, tmp_path):
    run = cli("evaluate", "scenes", tmp_path)
    assert run.status == 2
    assert "wider_face_val.mat is missing" in run.err


def test_reproduce_behnke(cli, orl, tmp_path):
    miniature.bioid(folder := tmp_path / "bioid", [orl / f"s{n}/1.pgm" for n in range(1, 13)])
    for suffix in ("png", "eye"):
        shutil.copy(folder / f"0.{suffix}", folder / f"copy.{suffix}")
    for seed in range(10):
        training, _ = behnke_data.split(folder, seed)
        assert (folder / "0.png" in dict(training)) == (folder / "copy.png" in dict(training))
    assert cli("reproduce", "behnke", folder, "--quick", "--out", tmp_path / "out").status == 0
    assert json.loads((tmp_path / "out/results.json").read_text())["headline"]["test_percent"] >= 75
    assert (tmp_path / "out/report.html").read_text().count("<img") == 5


def test_howells_copies_and_splits(pointing):
    shots = sweep(datasets.pointing04(pointing), 2, "offset")
    (whole, window), (_, moved) = shots[0].pixels(), shots[4].pixels()
    assert np.array_equal(window, whole[32:132, 30:130])
    assert np.array_equal(moved, whole[42:142, 40:140])
    faces = Faces(shots)
    mixed, apart = (next(faces.splits(20, 1, 0, by_photo=by_photo)) for by_photo in (False, True))
    assert list(np.bincount(faces.people[mixed])) == [0, 10, 10]
    assert set(faces.photos[mixed]) & set(faces.photos[~mixed])
    assert not set(faces.photos[apart]) & set(faces.photos[~apart])


def test_reproduce_howell(cli, pointing, tmp_path, monkeypatch):
    monkeypatch.setattr(howell, "QUICK", Effort(2, 1, 1, 50))
    assert cli("reproduce", "howell", pointing, "--quick", "--out", tmp_path).status == 0
    results = json.loads((tmp_path / "results.json").read_text())
    assert 40 < results["headline"]["test7_percent"] < results["headline"]["product_percent"]
    assert len(results["tests1to4"]) + len(results["tests5to9"]) == 16 + 19
    assert results["tests5to9"][0]["epochs"] == ">50"
    assert results["merging"][1]["centres"] == 20 > results["merging"][-1]["centres"]
