"""Calibrating on a user's own photos, and for a user's own model."""

import shutil

import numpy as np
import onnx
import pytest
from helpers import HOPPER, names, scene, unit_vectors
from onnx import TensorProto, helper

import mien
from mien.features.embedders import choose
from mien.gallery import strangers as own
from mien.matching.cohort import Cohort
from mien.models import Model, load_model


@pytest.fixture
def own_model(tmp_path):
    """An ArcFace-style model whose vector is a 14x14 thumbnail."""
    nodes = [
        helper.make_node("AveragePool", ["x"], ["small"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Flatten", ["small"], ["y"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (("x", [1, 3, 112, 112]), ("y", [1, 588]))
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "own", *ends),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
    onnx.save(model, tmp_path / "own.onnx")
    return tmp_path / "own.onnx"


def test_the_input_range_reaches_the_model(own_model):
    assert mien.describe(HOPPER, features=own_model).min() < 0
    assert mien.describe(HOPPER, features=own_model, input_range=(0, 255)).min() >= 0
    assert choose(own_model).key != choose(own_model, (0, 1)).key
    with pytest.raises(ValueError, match="applies only"):
        choose("dog", (0, 1))


def test_a_users_model_needs_calibrating_once(cli, own_model, gallery, photos, orl, tmp_path):
    where = ("--gallery", gallery.path)
    assert (
        "mien calibrate"
        in cli("enroll", *photos(5, 4), "--name", "s5", "--features", own_model, *where).err
    )
    refused = cli("identify", *photos(5, 1), *where)
    assert (refused.status, refused.out) == (2, "")
    assert "mien calibrate" in refused.err
    (strangers := tmp_path / "strangers").mkdir()
    for number in range(21, 41):
        if number in (21, 25):
            assert "20 strangers" in cli("calibrate", strangers, *where).err
        (strangers / str(number)).symlink_to(orl / f"s{number}")
    (report,) = cli("calibrate", strangers, "--json", *where).lines
    assert report["strangers"] == 20
    assert report["strangers_named"] <= 0.01
    assert len(gallery.model.cohort.vectors) == 20
    assert names(gallery.identify(*photos(6, 1))) == ["s6"]


def test_own_strangers_make_strangers_less_likely_and_outlast_a_change_of_features(gallery, photos):
    before = [gallery.identify(*photos(n, 9))[0].probability for n in range(21, 41)]
    gallery.calibrate([photos(n, 1, 2, 3) for n in range(21, 41)])
    assert len(gallery.model.calibrations) == 2
    assert max(gallery.identify(*photos(n, 9))[0].probability for n in range(21, 41)) < max(before)
    assert names(gallery.identify(*photos(5, 4))) == ["s5"]
    assert list(gallery.people()) == ["s10", "s5", "s6"]
    with mien.Gallery(gallery.path, features="dog") as other:
        assert len(other.model.calibrations) == 2


def test_any_folder_will_do_with_group_shots_and_the_enrolled(gallery, photos, tmp_path):
    for day in (1, 2):
        (folder := tmp_path / "party" / f"day {day}").mkdir(parents=True)
        shutil.copy(*photos(6, 3 + day), folder)
        for n in range(11, 35, 2):
            faces = [(*photos(m, day), 30 + 150 * k, 60) for k, m in enumerate((n, n + 1))]
            scene(*faces, (*photos(5, 3 + n % 7), 330, 60)).save(folder / f"{n}.png")
    (folder / "empty.jpg").touch()
    report = gallery.calibrate(tmp_path / "party")
    assert 21 <= report.strangers <= 27
    assert report.faces == pytest.approx(48, abs=2)  # and not the 26 of the enrolled
    assert list(report.left_out) == [str(folder / "empty.jpg")]
    assert [names(gallery.identify(*photos(n, 4))) for n in (5, 6, 12)] == [["s5"], ["s6"], [None]]
    gallery.enroll("late", photos(12, 4, 5))
    assert names(gallery.identify(*photos(12, 1))) == ["late"]


def test_the_report_counts_the_enrolled_who_are_missed(gallery, photos):
    """Each of two names for one person hides the other: six faces of twelve."""
    gallery.enroll("twin", photos(5, 4, 5, 6))
    report = gallery.calibrate([photos(n, 1, 2) for n in range(21, 41)])
    assert 4 / 12 <= report.enrolled_missed <= 6 / 12
    assert report.strangers_named == 0


def test_a_new_model_is_calibrated_on_the_very_faces_that_it_is_asked_about():
    rng = np.random.default_rng(0)
    guests, others = unit_vectors(rng, 50, 7, 0.7), unit_vectors(rng, 1400, 1, 0.7)[:, 0]
    faces, owners = np.vstack([*guests[:, 1:], others[:400]]), np.arange(50)
    bare = Model(None, Cohort(faces[:0]))
    model, kept, _ = own.calibrate_on(
        bare, guests[:, 0], owners, faces, np.ones(700), np.arange(700)
    )
    found = model.matcher(guests[:, 0], owners).match(np.vstack([faces, others[400:]]), 0.01)
    assert np.mean(found.accepted[:300] & (found.people[:300, 0] == owners.repeat(6))) >= 0.88
    assert found.accepted[300:].mean() <= 0.015
    assert min(kept) >= 300


def test_a_damaged_calibration_file_is_named(own_model):
    own_model.with_suffix(".calibration.npz").write_bytes(b"PK")
    with pytest.raises(mien.ModelError, match=r"own\.calibration\.npz"):
        load_model(own_model)
