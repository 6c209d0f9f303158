"""Grouping faces by person."""

import numpy as np
import pytest
from helpers import unit_vectors
from PIL import Image

import mien
from mien.features.embedders import unit
from mien.matching import neighbours
from mien.models import load_model
from mien.research.evaluation.metrics import pair_figures


def cluster(vectors, **known):
    return load_model().cluster(vectors, **known).tolist()


def people(count, views, spread=0.6, seed=0):
    return unit_vectors(np.random.default_rng(seed), count, views, spread).reshape(-1, 128)


def test_faces_of_one_photo_stay_apart():
    """Twins, who are together in each of four photos."""
    faces, photos = people(1, 8), np.arange(8) // 2
    assert cluster(faces) == [1] * 8
    groups = np.array(cluster(faces, photos=photos))
    assert groups.any()
    assert all(first != second or not first for first, second in groups.reshape(4, 2))


def test_copies_of_one_shot_count_once(photos):
    shot, other = (Image.open(path) for path in photos(5, 1, 2))
    copies = [shot, shot, shot.point(lambda level: 255 * (level / 255) ** 0.9)]
    vectors = np.vstack([mien.describe(image) for image in (*copies, other)])
    assert mien.group(vectors[:3]) == [None] * 3
    assert mien.group(vectors) == [1] * 4


def test_thousands_of_copies_do_not_hide_a_person():
    assert set(cluster(people(1, 3).repeat(700, 0))) == {1}


def test_a_pair_needs_more_evidence_than_a_newcomer():
    crowd, album = people(3000, 1, seed=1), people(1, 30, 0.35)
    centre, aside = unit(album.sum(0)), people(1, 1, seed=2)[0]
    aside = unit(aside - aside @ centre * centre)

    def least_cosine(views):
        for cosine in np.arange(0.3, 0.9, 0.02):
            face = cosine * centre + np.sqrt(1 - cosine**2) * aside
            faces = np.vstack([face, views, crowd])
            if cluster(faces, fresh=np.arange(len(faces)) <= len(views))[0]:
                return cosine
        return 1

    assert least_cosine(album) < least_cosine(centre[None]) < 0.8


@pytest.mark.parametrize("first", [1, 11, 21, 31])
def test_five_people_from_one_camera(photos, first):
    paths = [path for n in range(first, first + 5) for path in photos(n, *range(1, 11))]
    groups = mien.group(np.vstack([mien.describe(path)[:1] for path in paths]))
    figures = pair_figures([path.parent for path in paths], groups)
    assert figures["pair precision"] == 100
    assert figures["pair recall"] > 80


def test_poor_faces_are_left_alone():
    assert cluster(people(1, 3), quality=np.array([1, 0.5, 1])) == [1, 0, 1]


def test_newcomers_join_and_groups_keep_their_numbers():
    faces = people(4, 6)
    before = np.array([7, 7, 7, 9, 9, 0] + [3, 3, 3, 3, 0, 0] + [0] * 12)
    fresh = np.isin(np.arange(24), [5, 10, 11, 13])
    after = cluster(faces, groups=before, fresh=fresh)
    assert after[:5] == [7, 7, 7, 9, 9]
    assert after[5] in (7, 9)
    assert after[6:] == [3] * 6 + [10] * 6 + [0] * 6


def test_a_newcomer_stays_out_of_a_group_that_is_in_its_photo():
    groups, photos = np.array([1, 1, 1, 0]), np.array([0, 1, 2, 2])
    assert cluster(people(1, 4), groups=groups, photos=photos, fresh=groups == 0) == [1, 1, 1, 0]


def test_the_approximate_search_groups_as_the_exact_one(monkeypatch):
    faces, persons = people(400, 8, 0.8), (np.arange(3200) // 8).tolist()
    given, exact = faces.copy(), pair_figures(persons, cluster(faces))
    monkeypatch.setattr(neighbours, "EXACT", 0)
    assert pair_figures(persons, cluster(faces)) == pytest.approx(exact, abs=1)
    assert min(exact.values()) > 90
    assert np.array_equal(faces, given)


def test_grouping_finds_the_people_and_leaves_the_rest_alone():
    rng = np.random.default_rng(0)
    people = [unit_vectors(rng, 1, count, 0.5)[0] for count in (60, 9, 2, *[1] * 50)]
    wanted = [1] * 60 + [2] * 9 + [3] * 2 + [None] * 50
    order = rng.permutation(len(wanted))
    assert mien.group(np.vstack(people)[order]) == [wanted[n] for n in order]
    assert (mien.group([]), mien.group(people[-1])) == ([], [None])


def test_bursts_of_near_copies_join_up():
    rng = np.random.default_rng(0)
    bursts = unit_vectors(rng, 1, 3, 0.5)[0].repeat(40, 0) + rng.normal(0, 1e-4, (120, 128))
    assert set(mien.group(bursts)) == {1}


def test_odd_views_of_one_person_do_not_split_their_group():
    rng = np.random.default_rng(0)
    usual = unit_vectors(rng, 1, 200, 0.9)[0]
    odd = usual.mean(0) + unit_vectors(rng, 12, 2, 0.45).reshape(24, -1) * 1.5
    groups = mien.group(np.vstack([usual, unit(odd)]))
    assert groups[:200] == [1] * 200
    assert {1, 2} <= set(groups[200:])  # the nearer ones join, and the rest pair up


def test_people_from_one_camera_are_seldom_merged(photos):
    who = [n for n in range(1, 41) for _ in range(5)]
    vectors = [mien.describe(path)[0] for n in range(1, 41) for path in photos(n, 1, 2, 3, 4, 5)]
    figures = pair_figures(who, mien.group(vectors))
    assert figures["pair precision"] > 93  # one merged couple costs 6 points
    assert figures["pair recall"] > 75


def test_a_collage_may_split_a_person_but_loses_none_of_their_faces():
    photos = np.arange(200)
    photos[:20] //= 2
    groups = cluster(people(1, 200, 0.9), photos=photos)
    assert np.mean(np.array(groups[20:]) > 0) > 0.95
