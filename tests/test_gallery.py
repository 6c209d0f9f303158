import hashlib
import os
import shutil
import sqlite3
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import HOPPER, names, query, scene
from PIL import Image, ImageFilter

import mien
from mien.pipeline import Pipeline


def test_names_the_enrolled_and_nobody_else(gallery, photos):
    faces = gallery.identify(
        scene(*((photos(n, 4)[0], 120 * place, 50) for place, n in enumerate((6, 35, 5, 10))))
    )
    assert names(faces) == ["s6", None, "s5", "s10"]
    assert all(face.candidate and (face.probability > 0.5) == bool(face.name) for face in faces)


def test_each_photo_is_reported(gallery, photos, tmp_path):
    fourth = Image.open(*photos(5, 4))
    Image.open(*photos(5, 2)).save(tmp_path / "copy.png")
    given = {
        "added": fourth,
        "already there": photos(5, 1)[0],
        "already there ": tmp_path / "copy.png",
        "no face": np.zeros((99, 99), np.uint8),
        "too small": scene((*photos(5, 5), 50, 50, 0.3)),
        "too blurred": Image.open(*photos(5, 6)).filter(ImageFilter.GaussianBlur(3.5)),
        "several faces": scene((*photos(11, 1), 0, 0), (*photos(12, 1), 200, 0)),
        "No such file": tmp_path / "gone.jpg",
    }
    for wanted, report in zip(given, gallery.enroll("s5", given.values()), strict=True):
        assert (report.reason or report.status).startswith(wanted.strip())
    assert gallery.people()["s5"] == 4


def test_of_several_faces_it_takes_the_match_the_dominant_or_the_picked(gallery, photos):
    group = scene(
        (*photos(11, 1), 0, 0, 2), (*photos(22, 1), 200, 60, 0.8), (*photos(35, 1), 350, 60, 0.8)
    )
    gallery.enroll("dominant", group)
    gallery.enroll("central", group, pick="central")
    gallery.enroll("matching", [group, *photos(35, 2)])
    assert [gallery.people()[name] for name in ("dominant", "central", "matching")] == [1, 1, 2]
    assert names(gallery.identify(group)) == ["dominant", "central", "matching"]


def test_warnings(gallery, photos):
    assert not any(report.warnings for report in gallery.enroll("s22", photos(22, 1, 2, 3)))
    assert gallery.enroll("s22", HOPPER)[0].warnings == ("unlike the other photos of s22",)
    assert "twin looks like s5" in gallery.enroll("twin", photos(5, 4, 5))[0].warnings[0]


def test_names_in_any_form(gallery, photos):
    name = "Zoë 李'); DROP TABLE people;--"
    gallery.enroll(name, photos(22, 1))
    gallery.enroll(unicodedata.normalize("NFD", f" {name}"), photos(22, 2))
    assert gallery.people()[name] == 2
    for bad in ("", " ", "a\nb"):
        with pytest.raises(ValueError, match="printable"):
            gallery.enroll(bad, photos(22, 3))


def test_rename_merge_remove_forget(gallery, photos):
    gallery.rename("s5", "Ada")
    assert names(gallery.identify(*photos(5, 4))) == ["Ada"]
    for wrong in (
        lambda: gallery.rename("Ada", "s6"),
        lambda: gallery.merge("Ada", "Ada"),
        lambda: gallery.forget("s5"),
        lambda: gallery.remove(10**30),
    ):
        with pytest.raises(mien.GalleryError):
            wrong()
    gallery.merge("s6", "Ada")
    assert gallery.people() == {"Ada": 6, "s10": 3}
    for face in gallery.faces("s10"):
        gallery.remove(face)
    gallery.forget("Ada")
    assert gallery.people() == {}
    assert names(gallery.identify(*photos(5, 4))) == [None]


def test_forget_leaves_none_of_the_persons_bytes(gallery, photos, tmp_path):
    shutil.copy(*photos(22, 1), tmp_path / "telltale-source.pgm")
    gallery.enroll("telltale-old", [tmp_path / "telltale-source.pgm", *photos(22, 2)])
    gallery.enroll("s11", photos(11, 1, 2, 3))
    gallery.rename("telltale-old", "telltale-new")
    rows = query(
        gallery.path,
        "SELECT jpeg, vector, digest FROM crops JOIN vectors USING (face) JOIN faces ON id = "
        "face WHERE face IN (10, 11)",
    )
    traces = [
        b"telltale",
        *(
            part
            for jpeg, vector, digest in rows
            for part in (jpeg[900:930], vector[:30], digest.encode())
        ),
    ]
    assert all(trace in gallery.path.read_bytes() for trace in traces)
    gallery.forget("telltale-new")
    assert list(tmp_path.glob("people*")) == [gallery.path]
    assert not any(trace in gallery.path.read_bytes() for trace in traces)


def test_only_the_owner_can_read_it(gallery, photos, tmp_path):
    (tmp_path / "touched").touch(0o644)
    with mien.Gallery(tmp_path / "touched") as other:
        other.enroll("s5", photos(5, 1))
    assert [path.stat().st_mode & 0o777 for path in (gallery.path, other.path)] == [0o600] * 2


def test_identify_needs_a_gallery_and_creates_none(tmp_path):
    with mien.Gallery(tmp_path / "typo") as gallery:
        gallery.enroll("nobody", np.zeros((99, 99), np.uint8))
        with pytest.raises(mien.GalleryError, match="no gallery"):
            gallery.identify(HOPPER)
    assert not gallery.path.exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(HOPPER.read_bytes()), "not a mien gallery"),
        (lambda path: path.write_bytes(b"x"), "not a mien gallery"),
        (lambda path: query(path, "PRAGMA application_id = 0"), "not a mien gallery"),
        (lambda path: query(path, "PRAGMA user_version = 3"), "newer"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (lambda path: query(path, "UPDATE vectors SET vector = x'00' WHERE face = 2"), "damaged"),
        (
            lambda path: query(path, "UPDATE vectors SET vector = zeroblob(512) WHERE face = 2"),
            "damaged",
        ),
        (lambda path: query(path, "DROP TABLE people"), "damaged"),
    ],
)
def test_a_damaged_foreign_or_newer_file_is_not_touched(gallery, photos, spoil, message):
    gallery.close()
    spoil(gallery.path)
    content = gallery.path.read_bytes()
    for use in (lambda g: g.identify(HOPPER), lambda g: g.enroll("s22", photos(22, 1))):
        with pytest.raises(mien.GalleryError, match=message), mien.Gallery(gallery.path) as again:
            use(again)
    assert gallery.path.read_bytes() == content


def test_another_models_vectors_are_replaced_from_the_crops(gallery, photos):
    before = query(gallery.path, "SELECT * FROM vectors")
    query(gallery.path, f"UPDATE vectors SET model = 'older', vector = x'{before[0][3].hex()}'")
    with mien.Gallery(gallery.path) as later:
        assert names(later.identify(*photos(6, 4))) == ["s6"]
    assert query(gallery.path, "SELECT * FROM vectors WHERE model != 'older'") == before


def test_a_change_of_features_lasts_once_something_is_enrolled(gallery, photos):
    with mien.Gallery(gallery.path, features="dog") as paper:
        assert paper.identify(*photos(6, 4))[0].candidate == "s6"
        assert gallery.features["features"] == "embedding"
        paper.enroll("s6", photos(6, 1))
    assert gallery.features["features"] == "dog"
    assert gallery.vectors(range(1, 10))[1].shape == (9, 441)


def test_a_newcomer_does_not_touch_the_others(gallery, photos, monkeypatch):
    gallery.recognizer()
    described, describe = [], Pipeline.describe_crop
    monkeypatch.setattr(
        Pipeline, "describe_crop", lambda *arguments: described.append(1) or describe(*arguments)
    )
    monkeypatch.setattr("mien.gallery.index.Index.read", None)
    gallery.enroll("s22", photos(22, 1))
    assert names(gallery.identify(*photos(22, 1))) == ["s22"]
    assert len(described) == 1


def test_threads_share_one(gallery, photos):
    def work(n):
        gallery.enroll(f"s{n}", photos(n, 1, 2))
        return names(gallery.identify(*photos(n, 1)))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(21, 33))) == [[f"s{n}"] for n in range(21, 33)]


def test_a_recognizer_is_a_snapshot(gallery, photos):
    before, vectors = gallery.recognizer(), mien.describe(*photos(22, 4))
    assert gallery.recognizer() is before
    gallery.enroll("s22", photos(22, 1, 2, 3))
    gallery.rename("s5", "Ada")
    assert sorted(before.names.values()) == ["s10", "s5", "s6"]
    assert [each.ask(vectors, 0.01)[0].name for each in (before, gallery.recognizer())] == [
        None,
        "s22",
    ]


@pytest.mark.parametrize("put", [shutil.copyfile, os.replace])
def test_an_open_gallery_follows_a_file_that_is_replaced_or_deleted(gallery, photos, tmp_path, put):
    with mien.Gallery(shutil.copy(gallery.path, tmp_path / "synced")) as elsewhere:
        elsewhere.forget("s5")
    gallery.rename("s6", "Bo")
    assert names(gallery.identify(*photos(5, 4))) == ["s5"]
    put(elsewhere.path, gallery.path)
    assert [names(gallery.identify(*photos(n, 4))) for n in (5, 6)] == [[None], ["s6"]]
    gallery.path.unlink()
    with pytest.raises(mien.GalleryError, match="no gallery"):
        gallery.identify(*photos(6, 4))
    gallery.enroll("s22", photos(22, 1))
    assert gallery.people() == {"s22": 1}


def test_reading_takes_no_write_lock(gallery, photos, monkeypatch):
    monkeypatch.setattr("mien.store.database.WAIT_SECONDS", 0)
    with closing(sqlite3.connect(gallery.path, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        with mien.Gallery(gallery.path) as reader:
            assert names(reader.identify(*photos(5, 4))) == ["s5"]
            assert (len(reader.people()), reader.find()) == (3, [])


def test_no_lock_is_held_while_photos_are_decoded(gallery, photos, monkeypatch):
    search, free = Pipeline.locate, []

    def locate(*arguments):
        with closing(sqlite3.connect(gallery.path, timeout=0)) as other:
            other.execute("BEGIN EXCLUSIVE")
        with ThreadPoolExecutor(1) as pool:
            free.append(pool.submit(gallery.people).result(5))
        return search(*arguments)

    mien.set_threads(1)
    monkeypatch.setattr(Pipeline, "locate", locate)
    gallery.enroll("s11", photos(11, 1))
    gallery.calibrate([photos(n, 1) for n in range(20, 41)])
    gallery.scan(photos(12, 1))
    assert len(free) == 23


def stranger_traces(path, photos):
    digests = [hashlib.sha256(photo.read_bytes()).hexdigest() for photo in photos]
    crops = dict(query(path, "SELECT digest, jpeg FROM faces JOIN crops ON face = id"))
    return [part for digest in digests for part in (digest.encode(), crops[digest][900:930])]


def test_whoever_is_enrolled_is_no_stranger_and_forget_reaches_all(gallery, photos):
    albums = [photos(n, 1, 2, 3) for n in range(19, 41)]
    before = gallery.calibrate(albums).faces
    traces = stranger_traces(gallery.path, photos(22, 1, 2, 3))
    gallery.enroll("s22", photos(22, 4, 5, 6))
    assert [names(gallery.identify(photo)) for photo in photos(22, 1, 7)] == [["s22"]] * 2
    assert gallery.calibrate(albums).faces == before - 3
    assert names(gallery.identify(*photos(22, 1))) == ["s22"]
    gallery.forget("s22")
    assert not any(trace in gallery.path.read_bytes() for trace in traces)


def test_the_input_range_stays_when_the_model_is_named_again(own_model, photos, tmp_path):
    for span, number in (((0, 255), 1), (None, 2)):
        with mien.Gallery(tmp_path / "g", features=own_model, input_range=span) as gallery:
            gallery.enroll("s5", photos(5, number))
    assert mien.Gallery(tmp_path / "g").features["input_range"] == (0, 255)


def test_the_path_is_never_read_as_an_address(photos, tmp_path, monkeypatch):
    """On Windows, a share's address has a host, which SQLite refuses."""
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://nas{path}")
    with mien.Gallery(tmp_path / "a?mode=ro#%41") as gallery:
        gallery.enroll("s5", photos(5, 1))
    assert [path.name for path in tmp_path.iterdir()] == ["a?mode=ro#%41"]


def test_the_best_few_candidates(gallery, photos):
    (face,) = gallery.identify(*photos(5, 4), top=5)
    assert face.candidates[0] == ("s5", face.probability)
    assert {name for name, _ in face.candidates} == {"s5", "s6", "s10"}
    assert [p for _, p in face.candidates] == sorted((p for _, p in face.candidates), reverse=True)
    (stored,) = gallery.identify_vectors(mien.describe(*photos(5, 4)), top=2)
    assert (stored.name, len(stored.candidates)) == ("s5", 2)
    with pytest.raises(ValueError, match="unit vectors"):
        gallery.identify_vectors(np.ones((1, 5)))
