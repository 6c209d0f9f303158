"""The score, its calibration and the decision."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import names, scene, unit_vectors
from PIL import Image, ImageFilter

import mien
from mien.features.embedders import unit
from mien.features.quality import CLEAR
from mien.matching import fitting, network, rbf
from mien.matching.cohort import Cohort, spread
from mien.matching.fitting import Sample
from mien.matching.scoring import Scorer
from mien.media.images import load
from mien.models import Model, load_model
from mien.pipeline import Pipeline
from mien.research.evaluation.metrics import calibration_error
from mien.research.training import calibration, conditions


def people(rng, count, views):
    return unit_vectors(rng, count, views, 0.75, 32)


def enrolled(model, albums):
    count, views, length = albums.shape
    return model.matcher(albums.reshape(-1, length), np.arange(count).repeat(views))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="module")
def model():
    """Calibrated on random people of 32 dimensions."""
    rng = np.random.default_rng(0)
    cohort, faces = Cohort(people(rng, 2000, 1)[:, 0]), people(rng, 600, 4).reshape(-1, 32)
    sample = Sample(faces, np.ones(2400, np.float32), np.arange(2400) // 4)
    trial = calibration.trials(cohort, sample, 2, rng)
    return Model(None, cohort, (fitting.fit([trial], fitting.alike(cohort, sample, rng), 1200),))


def test_the_score_is_one_joint_networks_output_over_the_spreads(rng):
    face, *views = people(rng, 2, 3).reshape(6, -1)
    owners, strangers = np.array([0, 0, 1, 1, 1]), people(rng, 64, 1)[:, 0]
    rivals = strangers[np.argsort(-strangers @ face)[: network.RIVALS]]
    centres, targets = np.vstack([views, rivals]), np.pad(np.eye(2)[owners], ((0, 32), (0, 0)))
    activities = rbf.hidden(np.vstack([face, centres]), centres, network.WIDTH, normalise=False)
    weights = np.linalg.solve(activities[1:] + network.RIDGE * np.eye(37), targets)
    outputs = activities[0] @ weights / np.sqrt((weights * targets).sum(0))
    means = unit(np.eye(2)[owners].T @ views)
    around = [np.vstack([strangers, *more]) for more in ([], means[1:], means[:1])]
    spreads = [
        spread(np.sort(a @ v)[None, -49:])[0] for a, v in zip(around, [face, *means], strict=True)
    ]
    found = Scorer(Cohort(strangers), np.array(views), owners)(face[None])
    assert found.people.tolist() == [[0, 1]]
    assert found.scores[0] == pytest.approx(outputs / np.add(spreads[0], spreads[1:]), abs=0.01)


@pytest.mark.parametrize(("size", "views"), [(1, 3), (200, 1), (200, 30), (3, 2000), (4000, 3)])
def test_the_rate_holds_for_any_gallery(model, rng, size, views):
    gallery, strangers = enrolled(model, people(rng, size, views)), people(rng, 1500, 1)[:, 0]
    assert gallery.match(strangers, 0.01).accepted.mean() <= 0.015
    assert gallery.match(strangers, 0.1).accepted.mean() <= 0.12


def test_the_probability_is_calibrated_and_the_enrolled_are_named(model, rng):
    known = people(rng, 300, 5)
    asked = np.vstack([*known[:, 2:], people(rng, 2100, 1)[:, 0]])
    found = enrolled(model, known[:, :2]).match(asked, 0.01)
    right = found.people[:, 0] == np.arange(3000) // 3
    assert calibration_error(found.probabilities[:, 0], right) < 0.05
    assert found.accepted[:900].mean() > 0.3


def test_the_threshold_is_that_of_the_worst_kind(model, rng):
    """All of the kind share one direction, as babies do."""

    def kind(count):
        return unit(people(rng, count, 1) + np.eye(32, dtype=np.float32)[0])

    cohort = Cohort(np.vstack([model.cohort.vectors, kind(300)[:, 0]]))
    samples = (
        Sample(f[:, 0], np.ones(600), np.arange(600)) for f in (people(rng, 600, 1), kind(600))
    )
    kinds = [calibration.trials(cohort, sample, 4, rng) for sample in samples]
    gallery, strangers = kind(200), kind(1000)[:, 0]
    usual, both = (Model(None, cohort, (fitting.fit(k, 0, 1200),)) for k in (kinds[:1], kinds))
    assert enrolled(usual, gallery).match(strangers, 0.01).accepted.mean() > 0.03
    assert enrolled(both, gallery).match(strangers, 0.01).accepted.mean() <= 0.015


def test_a_family_needs_the_score_that_few_relatives_reach(model, rng):
    def families(count):
        return unit(
            people(rng, 6 * count, 1)[:, 0] + 0.8 * people(rng, count, 1)[:, 0].repeat(6, 0)
        )

    sample = Sample(families(200), np.ones(1200), np.arange(1200))
    level = calibration.level_of_relatives(
        model.cohort, sample, (sample.people // 6).astype(str), rng
    )
    (plain,) = model.calibrations
    fitted = replace(plain, kinship=level - plain.threshold(0.01))

    def named(calibration):
        trials = (families(10) for _ in range(60))
        each = replace(model, calibrations=(calibration,))
        return np.mean([enrolled(each, f[::2, None]).match(f[1::2], 0.01).accepted for f in trials])

    assert named(fitted) < 0.03 < named(plain)
    assert [fitted.threshold(0.01, n) for n in (1, 900)] == [
        plain.threshold(0.01, n) for n in (1, 900)
    ]


def test_a_face_gets_one_answer_alone_in_a_batch_and_with_more_candidates(model, rng):
    sizes = [1, 2, 5, 17, 40, *[3] * 20]
    albums = people(rng, 25, 42)
    views = np.vstack([album[:size] for album, size in zip(albums, sizes, strict=True)])
    order = rng.permutation(len(views))
    gallery = model.matcher(views[order], 7 * np.arange(25).repeat(sizes)[order])
    asked = np.vstack([albums[:, -1], people(rng, 300, 1)[:, 0]])
    together, ranked = gallery.match(asked, 0.01), gallery.match(asked[:25], 0.01, top=30)
    alone = np.vstack([gallery.match(face[None], 0.01).scores for face in asked])
    assert alone == pytest.approx(together.scores, abs=1e-3)
    assert np.mean(together.people[:25, 0] == 7 * np.arange(25)) > 0.7
    named = together.accepted[:25]
    assert ranked.scores[named, 0] == pytest.approx(together.scores[:25][named, 0], abs=1e-3)
    assert (np.sort(ranked.people[:, :25]) == 7 * np.arange(25)).all()
    assert (ranked.people[:, 25:] == -1).all()
    assert (np.diff(ranked.probabilities) <= 0).all()
    assert (ranked.probabilities.sum(1) <= 1).all()


def test_a_barred_person_is_never_the_answer(model, rng):
    albums = people(rng, 3, 20)
    barred = {0: [0], 1: [0, 1, 2], 299: [2, 9]}
    found = enrolled(model, albums).match(albums[:, 0].repeat(100, 0), 0.01, barred=barred, top=3)
    assert [sorted(found.people[n]) for n in barred] == [[-1, 1, 2], [-1] * 3, [-1, 0, 1]]
    assert np.flatnonzero(~found.accepted).tolist() == [0, 1, 299]


def test_nobody_and_no_faces(model, rng):
    faces = people(rng, 2, 1)[:, 0]
    found = model.matcher(faces[:0], np.zeros(0, int)).match(faces, 0.01)
    assert (found.people.tolist(), found.accepted.any()) == ([[-1], [-1]], False)
    assert enrolled(model, faces[None]).match(faces[:0], 0.01).people.shape == (0, 1)


@pytest.mark.parametrize("views", [2, 600])
def test_the_screen_keeps_every_face_that_is_named(model, rng, views):
    albums = people(rng, 3, views + 100)
    asked = np.vstack([*albums[:, views:], people(rng, 1000, 1)[:, 0]])
    gallery = enrolled(model, albums[:, :views])
    kept = gallery.contenders(asked, np.vstack(albums[:, :views]))
    assert kept[gallery.match(asked, 0.01).accepted].all()
    assert views > 2 or kept[300:].mean() < 0.3


def test_a_name_goes_to_the_best_face_of_a_picture(gallery, photos):
    faces = gallery.identify(scene((*photos(5, 4), 40, 60), (*photos(5, 1), 300, 60)))
    assert names(faces) == [None, "s5"]
    assert [face.candidate for face in faces] == ["s5", "s5"]
    assert names(gallery.identify(*photos(5, 4))) == ["s5"]


def test_strangers_from_the_same_camera_are_unknown(tmp_path, photos):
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


def described(image, face):
    return Pipeline(embedder=load_model().embedder).describe(load(image), [face])


def test_blur_lowers_the_probability_and_matches_nobody(gallery, photos):
    def answer(path, radius):
        image = Image.open(path)
        blurred = described(image.filter(ImageFilter.GaussianBlur(radius)), *mien.locate(image))
        return gallery.recognizer().name([blurred], 0.01)[0][0]

    assert answer(*photos(5, 4), 0).probability > 0.9
    assert answer(*photos(5, 4), 8).probability < 0.5
    assert not any(answer(*photos(n, 1), radius).name for n in range(21, 41) for radius in (3, 8))


def test_quality_falls_with_size_and_in_the_dark(photos):
    image = Image.open(*photos(5, 1))
    (face,) = mien.locate(image)
    small = described(image.reduce(4), face.moved(0, 0, 0.25))
    dark = described(image.point(lambda level: level // 40), face)
    assert described(image, face).quality > CLEAR > max(small.quality, dark.quality)


def painted(path, painter, seed):
    """An ORL photo under a condition that is the same for everybody."""
    pixels = np.asarray(scene((path, 40, 30), size=(172, 172), grey=0))
    (face,) = mien.locate(pixels)
    return described(painter(pixels, face.landmarks, np.random.default_rng(seed)), face)


def half_black(pixels, landmarks, rng):
    """Light from one side, as no copy in the cohort has it."""
    across = np.arange(pixels.shape[1]) - landmarks[2, 0]
    return (pixels * np.clip(across / 15, 0.03, 1)[:, None]).astype(np.uint8)


@pytest.mark.parametrize("painter", [half_black, conditions.side_light, conditions.mask])
def test_one_light_or_one_mask_does_not_make_two_people_one(photos, painter):
    faces = [painted(*photos(n, 1), painter, 1) for n in range(1, 31)]
    vectors = np.concatenate([face.vectors for face in faces])
    quality, model = np.concatenate([face.quality for face in faces]), load_model()
    alone = (model.matcher(vectors[[n]], np.zeros(1, int), quality[[n]]) for n in range(30))
    same = np.array([each.match(vectors, 0.01, quality).accepted for each in alone])
    assert same[~np.eye(30, dtype=bool)].mean() <= 0.02
    assert np.mean(model.cluster(vectors, quality=quality) > 0) <= 0.1


def test_compare_is_symmetric_and_takes_vectors(photos):
    first, second, other = photos(5, 1, 2) + photos(6, 1)
    assert mien.compare(first, second).probability == mien.compare(second, first).probability
    stored = mien.describe(first)[0]
    assert mien.compare(stored, second).faces[0] is None
    assert mien.compare(stored, mien.describe(second)[0])
    assert not mien.compare(stored, other)
    with pytest.raises(mien.OptionError, match="unit vectors"):
        mien.compare(2 * stored, second)
