"""The basics of an application: crops, boxes from elsewhere, open files, and wrong calls."""

import io

import numpy as np
import pytest
from helpers import ASTRONAUT, HOPPER, names, scene
from PIL import Image

import mien
from mien.features.alignment import ARCFACE


def test_plain_crops_are_the_boxes():
    (face,), whole = mien.locate(ASTRONAUT), np.asarray(Image.open(ASTRONAUT))
    left, top, right, bottom = map(round, face.box)
    (crop,) = mien.crops(ASTRONAUT)
    assert np.array_equal(crop, whole[top : bottom + 1, left : right + 1])
    assert mien.crops(ASTRONAUT, [face], margin=0.25)[0].width == pytest.approx(
        1.5 * crop.width, abs=2
    )
    assert mien.crops(ASTRONAUT, [face], margin=10)[0].size == (512, 512)
    assert mien.crops(ASTRONAUT, []) == mien.crops(scene()) == []


def test_an_aligned_crop_has_its_eyes_where_arcface_does():
    (crop,) = mien.crops(Image.open(HOPPER).rotate(20), aligned=True, size=224)
    assert crop.size == (224, 224)
    assert np.abs(mien.locate(crop)[0].eyes - 2 * ARCFACE[:2]).max() < 7


@pytest.mark.parametrize("margins", [(0, 0, 0, 0), (0.05, 0.25, -0.05, 0), (-0.4, -0.3, 0.4, 0.3)])
def test_another_detectors_boxes_give_the_same_vectors(margins):
    (face,) = mien.locate(HOPPER)
    box = np.add(face.box, np.multiply(margins, face.size))
    for boxes in ([tuple(box)], box[None]):
        assert mien.describe(HOPPER, boxes)[0] @ mien.describe(HOPPER)[0] > 0.9


@pytest.mark.parametrize(
    "boxes",
    [[1, 2, 3, 4], [(300, 200, 100, 100)], [(0.1, 0.2, 0.5, 0.6)], [(900, 0, 999, 99)], "a"],
)
def test_what_is_no_box_is_refused(boxes):
    with pytest.raises(mien.OptionError, match="x1, y1, x2, y2"):
        mien.describe(HOPPER, boxes)


def test_open_files_are_pictures(gallery, photos):
    first, second = photos(22, 1, 2)
    with first.open("rb") as file:
        assert gallery.enroll("s22", file)[0].status == "added"
    assert names(gallery.identify(io.BytesIO(second.read_bytes()))) == ["s22"]
    assert mien.compare(io.BytesIO(first.read_bytes()), mien.describe(second)[0]).same


def test_a_face_on_a_later_page(gallery, photos, tmp_path):
    pages = [scene((*photos(5, 4), 20, 50)), scene((*photos(5, 5), 300, 50))]
    scene().save(path := tmp_path / "scan.tif", save_all=True, append_images=pages)
    faces = gallery.identify(path)
    assert [(face.page, face.name) for face in faces] == [(2, "s5"), (3, "s5")]
    assert np.allclose(mien.describe(path, faces), mien.describe(path))
    assert mien.compare(path, *photos(5, 1)).same
    assert gallery.scan(path).faces == 2


def test_a_wrong_keyword_names_the_call(gallery):
    calls = {
        "locate": (HOPPER,),
        "compare": (HOPPER, HOPPER),
        "track": ([],),
        "best_views": ([],),
        "blur": (HOPPER,),
        "Gallery.enroll": ("Ada", HOPPER),
        "Gallery.enroll_many": ({},),
        "Gallery.identify": (HOPPER,),
        "Gallery.calibrate": (),
        "Gallery.scan": (),
        "Gallery.find": (),
        "Gallery.photos": (),
    }
    for name, arguments in calls.items():
        call = getattr(gallery if "." in name else mien, name.rpartition(".")[2])
        with pytest.raises(TypeError, match=rf"^{name}\(\) .* 'min_fase'"):
            call(*arguments, min_fase=30)
    with pytest.raises(TypeError, match="did you mean 'min_face'"):
        mien.locate(HOPPER, min_fase=30)


def test_an_internal_error_is_not_blamed_on_the_call(cli, monkeypatch):
    monkeypatch.setattr("mien.pipeline.joined", lambda parts: int("a fault"))
    with pytest.raises(ValueError, match="a fault"):
        cli("locate", HOPPER)
