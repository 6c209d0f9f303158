"""The network, its calibration and the decision."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from helpers import HOPPER, names, unit_vectors
from onnx import TensorProto, helper
from PIL import Image, ImageFilter

import mien
from mien.features.embedders import choose
from mien.matching import calibration, rbf
from mien.matching.matcher import Matcher
from mien.matching.network import RIDGE, WIDTH, Cohort, Network
from mien.media.images import load
from mien.research.evaluation.metrics import calibration_error


@pytest.fixture(scope="module")
def synthetic():
    """A matcher calibrated on random people of 32 dimensions, and a source of more."""
    rng = np.random.default_rng(0)

    def people(count, views):
        return unit_vectors(rng, count, views, 0.75, 32)

    vectors = people(400, 4)
    sample = calibration.Sample(vectors.reshape(-1, 32), np.arange(1600) // 4, np.ones(1600, bool))
    fitted = calibration.fit(sample, Cohort(vectors[0, :0]))
    return Matcher(
        None, Network(None, None, Cohort(sample.vectors[sample.background()])), {}, [fitted]
    ), people


def test_a_small_gallery_is_exactly_one_joint_network():
    vectors = unit_vectors(np.random.default_rng(0), 10, 3).reshape(30, -1)
    centres, targets = vectors[1:], np.eye(10)[np.arange(1, 30) // 3]
    weights = np.linalg.solve(
        rbf.hidden(centres, centres, WIDTH, normalise=False) + RIDGE * np.eye(29), targets
    )
    joint = (
        rbf.hidden(vectors[:1], centres, WIDTH, normalise=False)[0]
        @ weights
        / np.sqrt((weights * targets).sum(0))
    )
    ranked = Network(centres[:14], np.arange(1, 15) // 3, Cohort(centres[14:])).scores(vectors[0])
    assert ranked[0][1] == 0
    assert [score for score, _ in ranked] == pytest.approx(
        [joint[person] for _, person in ranked], abs=1e-5
    )


@pytest.mark.parametrize(("size", "views"), [(1, 3), (200, 1), (200, 30), (4000, 3)])
def test_the_rate_holds_for_any_gallery(synthetic, size, views):
    matcher, people = synthetic
    gallery = matcher.among(*people(size, views), least_people=None)
    scores = np.array([gallery.match(vector, 0.01).score for vector in people(1000, 1)[:, 0]])
    assert np.mean(scores >= gallery.threshold(0.01)) <= 0.015
    assert np.mean(scores >= gallery.threshold(0.1)) <= 0.12


def test_the_probability_is_calibrated_and_the_enrolled_are_named(synthetic):
    matcher, people = synthetic
    known = people(200, 6)
    gallery = matcher.among(*known[:, :2], least_people=None)
    matches = [gallery.match(v, 0.01) for v in np.vstack([*known[:, 2:], people(1867, 1)[:, 0]])]
    right = np.array([match.candidate == str(n // 4) for n, match in enumerate(matches)])
    assert calibration_error(np.array([match.probability for match in matches]), right) < 0.05
    assert np.mean([match.accepted for match in matches[:800]]) > 0.3


def test_a_gallery_makes_a_threshold_stricter_that_is_too_low_for_its_people(synthetic):
    matcher, people = synthetic
    (fitted,) = matcher.calibrations
    lax = replace(matcher, calibrations=[replace(fitted, onset=fitted.onset - 2.5 * fitted.decay)])
    gallery, strangers = lax.among(*people(200, 2), least_people=None), people(600, 1)[:, 0]
    scores = np.array([gallery.match(vector, 0.01).score for vector in strangers])
    assert np.mean(scores >= gallery.threshold(0.01)) > 0.03
    assert np.mean(scores >= gallery.adapted().threshold(0.01)) <= 0.015


def test_a_face_among_profiles_needs_more_likeness():
    vectors = unit_vectors(np.random.default_rng(0), 20, 2)
    plain, turned = (
        Network(vectors[:1, 0], np.zeros(1, int), Cohort(vectors[1:, 0], count)).scores(
            vectors[0, 1]
        )[0][0]
        for count in (0, 19)
    )
    assert 0 < turned < 0.7 * plain


def test_few_people_are_weak_evidence_that_a_gallery_is_easy(synthetic, monkeypatch):
    matcher, people = synthetic
    monkeypatch.setattr(Network, "scores", lambda *_: [(matcher.threshold(0.05), 0)])
    few, many = (matcher.among(*people(n, 2), least_people=None).adapted() for n in (3, 100))
    assert few.shift > many.shift > 0


def test_strangers_from_the_same_camera_are_unknown(orl, tmp_path, photos):
    with mien.Gallery(tmp_path / "g") as gallery:
        list(gallery.enroll_many({f"s{n}": photos(n, 1, 2, 3) for n in range(1, 21)}))
        right = [
            names(gallery.identify(p)) == [f"s{n}"]
            for n in range(1, 21)
            for p in photos(n, *range(4, 11))
        ]
        named = [
            any(names(gallery.identify(p))) for n in range(21, 41) for p in photos(n, *range(1, 11))
        ]
    assert np.mean(right) >= 0.9
    assert np.mean(named) <= 0.02


def test_a_face_that_fits_two_people_is_unknown(gallery, photos):
    asked = photos(5, 7, 8, 9, 10)
    assert all(names(gallery.identify(path)) == ["s5"] for path in asked)
    gallery.enroll("twin", photos(5, 4, 5, 6))
    for (face,) in map(gallery.identify, asked):
        assert face.name is None
        assert face.candidate in ("s5", "twin")
        assert face.probability < 0.7


def test_blur_lowers_the_probability_and_matches_nobody(gallery, photos):
    def probability(path, radius):
        image = Image.open(path)
        blurred = load(image.filter(ImageFilter.GaussianBlur(radius)))
        return gallery.matcher().identify(blurred, mien.locate(image), 0.01)[0]

    assert (
        probability(*photos(5, 4), 0).probability
        > 0.9
        > 0.5
        > probability(*photos(5, 4), 8).probability
    )
    assert not any(
        probability(*photos(n, 1), radius).name for n in range(21, 41) for radius in (3, 8)
    )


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
    assert 0 <= report["enrolled_missed"] <= 1
    assert names(gallery.identify(*photos(6, 1))) == ["s6"]


def test_own_strangers_stop_a_lookalike_and_outlast_a_change_of_features(gallery, photos):
    before = [gallery.identify(*photos(n, 9))[0].probability for n in range(21, 41)]
    gallery.calibrate([photos(n, 1, 2, 3) for n in range(21, 41)])
    assert len(gallery.matcher().calibrations) == 2
    assert max(gallery.identify(*photos(n, 9))[0].probability for n in range(21, 41)) < max(before)
    assert names(gallery.identify(*photos(5, 4))) == ["s5"]
    assert list(gallery.people()) == ["s10", "s5", "s6"]
    with mien.Gallery(gallery.path, features="dog") as other:
        assert len(other.matcher().calibrations) == 2
