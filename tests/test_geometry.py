import numpy as np
import pytest
from PIL import Image

from mien.faces import Face, iou, nms
from mien.features import alignment
from mien.media.pictures import Picture
from mien.media.windows import Window


@pytest.mark.parametrize("seed", range(12))
def test_a_window_shows_a_spot_where_its_mapping_says(seed):
    rng = np.random.default_rng(seed)
    window = Window(*rng.uniform(180, 220, 2), rng.uniform(0.5, 4), rng.uniform(-3, 3), (56, 64))
    place = rng.uniform(20, 36, 2)
    spot = np.array(window.to_picture([place])[0])
    y, x = np.mgrid[:400, :400]
    blob = 255 * np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / (2 * (3 * window.step) ** 2))
    pixels = np.repeat(blob.round().astype(np.uint8)[..., None], 3, 2)
    image = Image.fromarray(pixels)
    for picture in (Picture(pixels), Picture(image), Picture(image.reduce(2), 2, image.size)):
        seen = picture.cut(window)[..., 0].astype(float)
        centre = np.array([seen.sum(0) @ np.arange(56), seen.sum(1) @ np.arange(64)]) / seen.sum()
        assert centre == pytest.approx(place, abs=0.1)
    assert window.to_window(spot) == pytest.approx(place)


def test_a_window_off_the_picture_is_black():
    picture = Picture(np.full((20, 20, 3), 255, np.uint8))
    assert not picture.cut(Window(-500, 900, 3, 0.3, (8, 8))).any()


def test_alignment_works_in_profile_where_the_eyes_coincide():
    landmarks = np.array([[100.0, 80], [100, 80], [85, 95], [110, 120]])
    seen = alignment.embedding_window(landmarks).to_window(landmarks)
    assert seen[0] == pytest.approx([27.5, alignment.EYE_LINE])
    assert seen[3] == pytest.approx([27.5, alignment.MOUTH_LINE])


def test_arcface_alignment_undoes_a_similarity():
    moved = np.array(Window(300, 200, 2.5, 0.4, (112, 112)).to_picture(alignment.ARCFACE))
    assert alignment.arcface_window(moved).to_window(moved) == pytest.approx(
        alignment.ARCFACE, abs=0.1
    )


def test_overlap_and_distinct_boxes():
    boxes = np.array([[0.0, 0, 10, 10], [5, 0, 15, 10], [1, 1, 4, 4]])
    assert iou(boxes[:1], boxes)[0] == pytest.approx([1, 1 / 3, 0.09])
    faces = [
        Face.of(box, np.zeros((4, 2)), sure)
        for box, sure in zip(boxes, (0.8, 0.9, 0.5), strict=True)
    ]
    assert nms(faces) == [faces[1], faces[0]]


@pytest.mark.parametrize("size", [(64, 48), (67, 51), (5, 4)])
def test_an_array_is_quartered_exactly_as_an_image_is(size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    wanted = np.asarray(Picture(Image.fromarray(pixels)).quartered().pixels)
    assert np.array_equal(Picture(pixels).quartered().pixels, wanted)
