import tracemalloc

import numpy as np
import pytest
from helpers import ASTRONAUT, ASTRONAUT_EYES, HOPPER, scene
from PIL import Image

import mien
from mien import weights
from mien.faces import BLOCK, boxes_of, nms
from mien.localization import wide
from mien.localization.verification import examine
from mien.media.images import load
from mien.media.windows import Window
from mien.research.evaluation.metrics import d_eye


def test_the_astronaut():
    (face,) = mien.locate(ASTRONAUT)
    assert d_eye(np.array(face.eyes), ASTRONAUT_EYES) < 0.05
    assert face.eyes[0][1] < face.nose[1] < face.mouth[1] < face.box[3]
    assert face.confidence > 0.9


@pytest.mark.parametrize("roll", [-30, 0, 30])
@pytest.mark.parametrize("step", [4.0, 1.5, 0.6, 0.2])
def test_faces_from_small_to_overflowing_and_rolled(step, roll):
    window = Window(224, 122, step, np.radians(roll), (480, 420))
    face = mien.locate(load(ASTRONAUT).cut(window))[0]
    assert d_eye(np.array(face.eyes), window.to_window(ASTRONAUT_EYES)) < 0.12
    assert min(face.box) >= 0
    assert face.box[2] <= 479
    assert face.box[3] <= 419


def test_dim_and_side_lit():
    pixels = np.asarray(Image.open(ASTRONAUT).convert("L"))
    for light in (0.2, np.clip((np.arange(512) - 190) / 70, 0.2, 1)):
        face = mien.locate((pixels * light).astype(np.uint8))[0]
        assert d_eye(np.array(face.eyes), ASTRONAUT_EYES) < 0.1


def test_a_crowd_across_the_tiles_of_a_wide_picture(photos):
    places = [(photos(n, 1)[0], 60 * n + 1000, 10 + 80 * (n % 2), 0.6) for n in range(1, 31)]
    faces = mien.locate(scene(*places, size=(3000, 200)))
    assert sorted(int(face.nose[0] - 1000) // 60 for face in faces) == list(range(1, 31))
    assert faces == sorted(faces, key=lambda face: -face.confidence)


def test_each_blob_becomes_one_box_however_many_there_are():
    rng = np.random.default_rng(0)
    true = np.array([[100.0 * n, 0, 100 * n + 40, 50] for n in range(3 * BLOCK)])
    peaks = np.linspace(0.99, 0.5, len(true))
    aside = true + np.array([14, 0, 14, 0])  # of the same blob, but too far off to count
    boxes = np.vstack([true, true - 2, true + 2, aside])
    scores = np.concatenate([peaks, *[peaks - 0.02] * 3])
    order = rng.permutation(len(boxes))
    found, heights = wide.merge(boxes[order], scores[order])
    assert found == pytest.approx(true)
    assert heights == pytest.approx(peaks)


def test_memory_is_linear_in_the_faces_of_a_picture():
    corners = 50.0 * np.mgrid[:40, :50].reshape(2, -1).T
    boxes, scores = np.hstack([corners, corners + 40]), np.linspace(0.99, 0.5, len(corners))
    upright = np.array([[20, 24], [43, 24], [31.5, 36], [31.5, 48]]), np.array([9, 9, 54, 54]), 9.0

    def network(pixels):
        return [np.repeat([part], len(pixels), 0) for part in upright]

    picture = load(np.zeros((64, 64, 3), np.uint8))
    tracemalloc.start()
    faces = nms(examine(network, picture, *wide.merge(boxes, scores), 0.2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(faces) == len(boxes)
    assert peak < 4 * len(boxes) ** 2  # half of one float64 matrix of all pairs


@pytest.mark.parametrize(("roll", "batches"), [(0, [2]), (25, [2, 2])])
def test_a_sure_face_gets_a_second_close_look_only_if_it_is_rolled(roll, batches):
    picture = load(load(ASTRONAUT).cut(Window(224, 122, 1, np.radians(roll), (240, 240))))
    boxes, calls = boxes_of(mien.locate(picture)), []

    def network(pixels):
        calls.append(len(pixels))
        return weights.shipped("close-up")(pixels)

    assert len(examine(network, picture, boxes, np.array([0.95]), 0.2)) == 1
    assert calls == batches


def test_pictures_without_faces():
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    for image in (noise, noise * 0, Image.open(ASTRONAUT).crop((0, 260, 512, 512))):
        assert mien.locate(image) == []


def test_the_smallest_face_and_the_least_confidence(photos):
    image = scene((photos(5, 1)[0], 0, 0, 2), (photos(6, 1)[0], 300, 50, 0.5))
    assert [len(mien.locate(image, min_face=size)) for size in (20, 100, 400)] == [2, 1, 0]
    doubtful = mien.locate(ASTRONAUT, min_confidence=0.001)
    assert len(doubtful) > 1
    assert all(face.confidence >= 0.001 for face in doubtful)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_rotate_finds_a_picture_on_its_side(quarters):
    upright = np.asarray(Image.open(HOPPER))
    turned = np.rot90(upright, quarters)
    (wanted,), (face,) = mien.locate(upright), mien.locate(turned, rotate=True)
    assert mien.describe(turned, [face])[0] @ mien.describe(upright, [wanted])[0] > 0.98


def test_wrong_options_are_refused(tmp_path):
    with pytest.raises(TypeError, match="min_size"):
        mien.locate(ASTRONAUT, min_size=3)
    with pytest.raises(ValueError, match="from 0 to 1"):
        mien.locate(ASTRONAUT, min_confidence=50)
    (tmp_path / "x.onnx").write_text("words")
    with pytest.raises(mien.ModelError, match="not an ONNX model"):
        mien.locate(ASTRONAUT, locator=tmp_path / "x.onnx")


def test_describe_and_compare(photos):
    assert mien.describe(ASTRONAUT, []).shape == (0, 128)
    assert np.linalg.norm(mien.describe(ASTRONAUT), axis=1) == pytest.approx([1])
    same, other = mien.compare(*photos(5, 1, 2)), mien.compare(*photos(5, 1), HOPPER)
    assert same
    assert not other
    assert same.probability > 0.9 > 0.1 > other.probability
    assert mien.compare(*photos(5, 2, 1)).probability == same.probability
    with pytest.raises(mien.FaceError, match="second picture: no face"):
        mien.compare(HOPPER, np.zeros((99, 99), np.uint8))
    with pytest.raises(mien.FaceError, match="several faces"):
        mien.compare(HOPPER, scene((photos(5, 1)[0], 0, 0), (photos(6, 1)[0], 200, 0)))
