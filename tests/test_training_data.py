import miniature
import numpy as np
import pytest
from helpers import ASTRONAUT
from PIL import Image

import mien
from mien.localization.locator import Locator
from mien.media.images import load
from mien.media.windows import Window
from mien.research.evaluation import training_sets
from mien.research.training import aligned, conditions, people, photos


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_nobody_set_aside_or_in_lfw_is_trained_on(tmp_path):
    touch(tmp_path, "lfw/Bo_B/Bo_B_0001.jpg", "pins/Al A/1.jpg", "pins/Bo B/1.jpg")
    touch(tmp_path, "pins/Cy C/1.jpg", *(f"celeba-hq/0000{n}.jpg" for n in range(1, 6)))
    touch(tmp_path, *(f"rof/{name}/1.jpg" for name in ("al_a", "bo_b", "cy_c", "joe_biden")))
    touch(tmp_path, "celeba/64x64/a.jpg", "celeba/178x218/b.jpg")
    (tmp_path / "celeba/identity_CelebA.txt").write_text("a.jpg 1\nb.jpg 1\nc 2\nd 3\ne 1")
    (tmp_path / "celeba-hq/image_list.txt").write_text(
        "\n".join(f"0 0 {name}" for name in ("heading", "a.jpg", "b.jpg", "c", "d", "e"))
    )
    own = [tmp_path / "celeba/64x64/a.jpg", tmp_path / "celeba/178x218/b.jpg"]
    named = people.named(
        tmp_path, people.Split({"celeba/1": own}, {"celeba/2": []}, {"celeba/3": []})
    )
    assert {
        name: [path.relative_to(tmp_path).as_posix() for path in paths]
        for name, paths in named.items()
    } == {
        "celeba/1": ["celeba/178x218/b.jpg", "celeba-hq/00001.jpg", "celeba-hq/00005.jpg"],
        "cyc": ["pins/Cy C/1.jpg", "rof/cy_c/1.jpg"],
    }
    assert list(people.web_people(tmp_path, "rof", held_out=True)) == ["ala"]


def test_the_one_photo_sets_are_split_by_number(tmp_path):
    touch(tmp_path, *(f"fairface/train/{n}.jpg" for n in (12_000, 12_001, 25_001)))
    touch(tmp_path, "all-age/00010A02.jpg", "all-age/00011A05.jpg")
    parts = [
        [path.stem for path in read(tmp_path, held_out=held_out)]
        for read in (people.fairface, people.all_age)
        for held_out in (True, False)
    ]
    assert parts == [["12000"], ["12001"], ["00010A02"], ["00011A05"]]


def test_negatives_are_screened_for_people(tmp_path, orl):
    for name in ("backgrounds/0", "voc/0", "voc/1", "voc/2", "voc/3"):
        touch(tmp_path, f"{name}.jpg")
        Image.new("RGB", (99, 99), "green").save(tmp_path / f"{name}.jpg")
    miniature.place(orl / "s1/1.pgm", tmp_path / "voc/1.jpg")
    box = "<xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax>"
    (tmp_path / "voc/2.xml").write_text(
        f"<annotation><object><name>person</name><bndbox>{box}</bndbox></object></annotation>"
    )
    kept = photos.negatives(tmp_path, Locator(), held_out=False)
    assert [scene.path.name for scene, _ in kept] == ["3.jpg"]
    (scene,) = training_sets.covered_faces(tmp_path / "voc", ".jpg")
    assert scene.boxes.tolist() == [[0.5, 1.5, 29.5, 39.5]]


@pytest.mark.parametrize("roll", [0, 2])
@pytest.mark.parametrize(
    ("paint", "covered"), [(conditions.mask, [0, 0, 1]), (conditions.sunglasses, [1, 1, 0])]
)
def test_a_covering_follows_the_landmarks(paint, covered, roll):
    upright = np.array([[-20, 0], [20, 0], [0, 24], [0, 44]])
    landmarks = Window(0, 20, 1, roll, (160, 160)).to_window(upright)
    pixels = np.full((160, 160, 3), 120, np.uint8)
    x, y = landmarks[[0, 1, 3]].round().astype(int).T
    for seed in range(5):
        painted = paint(pixels, landmarks, np.random.default_rng(seed))
        assert (painted[y, x] != 120).any(1).tolist() == covered
    assert (pixels == 120).all()


def test_side_light_comes_from_either_side():
    landmarks = np.array([[60, 60], [100, 60], [80, 84], [80, 104]])
    pixels, generators = np.full((160, 160, 3), 120, np.uint8), map(np.random.default_rng, range(9))
    cheeks = np.array(
        [conditions.side_light(pixels, landmarks, r)[84, [48, 112], 0] for r in generators]
    )
    assert (cheeks.max(1) > 2 * cheeks.min(1).astype(int)).all()
    assert set(cheeks.argmax(1)) == {0, 1}


def test_a_crop_is_read_as_in_use_and_stays_aligned_when_turned():
    picture, (face,) = load(ASTRONAUT), mien.locate(ASTRONAUT)
    crop = aligned.crop(picture.image, face.landmarks)
    used = picture.cut(aligned.alignment.embedding_window(face.landmarks, aligned.SIZE))
    grids = [aligned.GRID, aligned.turned(aligned.GRID, 0, 0)]
    for seen in (*aligned.resampled([crop["pixels"]] * 2, grids), *aligned.middle(crop[None])):
        assert np.abs(seen.astype(int) - used).mean() < 0.5
    wanted = aligned.EYES + aligned.UNIT * np.array([-0.45, 0.45, 1j])
    left, right, mouth = aligned.turned(wanted, 0.4, -0.3)
    assert [(left + right) / 2, mouth] == pytest.approx([aligned.EYES, wanted[2]], abs=3)
