"""Behnke's method, part by part."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from helpers import ASTRONAUT, HOPPER, scene

import mien
from mien import weights
from mien.localization import behnke
from mien.media.images import load
from mien.media.windows import Window
from mien.research.evaluation.metrics import d_eye
from mien.research.training import behnke as training
from mien.research.training import stepping

SIZES = [(36, 48), (18, 24), (9, 12), (1, 1)]


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = training.Behnke()
    for parameter in (*network.pyramid.biases.values(), *network.pyramid.starts.values()):
        parameter.data.uniform_(-0.1, 0.3)
    return network


@pytest.fixture
def levels():
    return [
        torch.from_numpy(x)
        for x in behnke.inputs(np.random.default_rng(0).random((1, 1, 36, 48), np.float32))
    ]


@pytest.fixture
def examples():
    """Two dark spots on a noisy ground, where the eyes are."""
    rng = np.random.default_rng(0)
    eyes = rng.uniform((16, 12), (26, 22), (24, 1, 2)) + np.array([[0, 0], [8, 0]])
    spots = torch.from_numpy(behnke.blobs(eyes)[0].sum(1, keepdims=True))
    return training.Examples(
        torch.nn.functional.interpolate(1 - spots.clamp(max=1), scale_factor=4, mode="bilinear"),
        eyes,
    )


def unit(network, values, kind, z, q, y, x):
    """Equation 1 for one unit, link by link, with the windows that section 3 gives."""
    pyramid = network.pyramid
    total = pyramid.biases[f"{kind}{z}"][q].item()

    def window(source, top, left):
        weight = pyramid.weights[f"{source}>{kind}{z}"].weight.detach().numpy()[q]
        for (channel, dy, dx), w in np.ndenumerate(weight):
            _, height, width = values[source].shape
            if 0 <= top + dy < height and 0 <= left + dx < width:
                yield w * values[source][channel, top + dy, left + dx]

    near = int(z < 3)
    if kind == "I":
        total += sum(window(f"E{z}", y - 2 * near, x - 2 * near))
    else:
        total += sum(window(f"E{z}", y - near, x - near))
        if z > 0:
            total += sum(window(f"E{z - 1}", 2 * y - near, 2 * x - near))
        if z < 3:
            total += sum(window(f"X{z}", y - 2, x - 2))
            backward = pyramid.weights[f"E{z + 1}>E{z}"].weight.detach().numpy()
            (above_y, dy), (above_x, dx) = (
                divmod(y, backward.shape[2]),
                divmod(x, backward.shape[3]),
            )
            total += backward[:, q, dy, dx] @ values[f"E{z + 1}"][:, above_y, above_x]
    return np.log1p(np.exp(10 * total)) / 10


def test_the_update_is_equation_1(network, levels):
    rng, start = np.random.default_rng(0), network.pyramid.start(1)
    states = [start, *network.run(levels, 3)]
    for before, after in pairwise(states):
        values = {
            f"E{z}": torch.cat([before[f"E{z}"][0], before[f"I{z}"][0]]).detach().numpy()
            for z in range(4)
        }
        values |= {f"X{z}": level[0].numpy() for z, level in enumerate(levels)}
        for name, found in after.items():
            shape = found.shape[1:]
            for place in [
                (0, 0, 0),
                tuple(np.array(shape) - 1),
                *map(tuple, rng.integers(0, shape, (4, 3))),
            ]:
                assert found[0][place].item() == pytest.approx(
                    unit(network, values, name[0], int(name[1]), *place), abs=1e-5
                )


def test_the_architecture(network):
    start = network.pyramid.start(1)
    assert [(start[f"E{z}"].shape[1], *start[f"I{z}"].shape[1:]) for z in range(4)] == [
        (e, i, *size)
        for (e, i), size in zip([(4, 2), (8, 4), (16, 8), (10, 5)], SIZES, strict=True)
    ]
    windows = {link.name: link.window for link in network.pyramid.links}
    wanted = {
        "X1>E1": (5, 5),
        "E0>E1": (4, 4),
        "E1>E1": (3, 3),
        "E2>E1": (2, 2),
        "E1>I1": (5, 5),
        "E2>E3": (9, 12),
        "E3>E2": (9, 12),
        "E3>I3": (1, 1),
    }
    assert wanted.items() <= windows.items()
    assert sum(parameter.numel() for parameter in network.parameters()) == 66_390


def test_contrast_fades_toward_the_borders_at_three_resolutions():
    board = np.indices((36, 48)).sum(0)[None, None] % 2 * np.float32(1)
    levels = behnke.inputs(board)
    contrast = np.abs(levels[0][0, 0])
    assert [level.shape[2:] for level in levels] == SIZES[:3]
    assert np.all(np.diff(contrast[18, :5]) > 0)
    assert contrast[0, 24] < 0.2 * contrast[18, 24]


def test_blobs_are_read_back_at_each_resolution():
    eyes = np.array([[[19.3, 15.6], [27.8, 16.2]]])
    for shrink, blobs in zip((1, 2, 4), behnke.blobs(eyes), strict=True):
        found, confidence = behnke.read_eyes(blobs[0])
        assert (found + 0.5) * shrink - 0.5 == pytest.approx(eyes[0], abs=0.15 * shrink)
        assert confidence > 0.85


def test_the_threshold_rises_with_distance():
    def shift(distance):
        activity = np.zeros((36, 48))
        activity[10, [20, 20 + distance]] = 1, 0.15
        return behnke.read_blob(activity)[0][0] - 20

    assert [shift(1), shift(3)] == pytest.approx([0.15 / 1.15, 0], abs=1e-6)


def test_confidence_falls_for_a_weak_blob_and_for_a_second_one():
    one, other = behnke.blobs(np.array([[[10.0, 10], [30, 20]]]))[0][0]
    whole, weak, two, none = (
        behnke.read_blob(activity)[1] for activity in (one, 0.3 * one, one + 0.9 * other, 0 * one)
    )
    assert whole > 0.85
    assert max(weak, two) < 0.6
    assert none < 0.01


def test_the_error_is_equation_2_and_reaches_back_to_the_start_values(network, levels):
    wanted = [torch.zeros(1, 2, *size) for size in SIZES[:3]]
    states = network.run(levels, 10)
    squares = [
        sum(state[f"E{z}"][:, :2].square().sum().item() for z in range(3)) for state in states
    ]
    assert training.error(states, wanted).item() == pytest.approx(
        np.arange(1, 11) @ squares, rel=1e-4
    )
    states[-1]["E0"].sum().backward()
    assert all(parameter.grad.any() for parameter in network.parameters())


@pytest.mark.parametrize("optimiser", ["adam", "rprop"])
def test_training_lowers_the_error_and_keeps_the_signs_at_every_step(
    examples, optimiser, tmp_path, monkeypatch
):
    losses = []

    def after(progress, step, loss, validate):
        losses.append(loss)
        pyramid = progress.module.pyramid
        for link in pyramid.links:
            excitatory, inhibitory = pyramid.templates(link)
            assert link.signed == (not link.source.startswith("X"))
            assert (excitatory >= 0).all() == link.signed
            assert (inhibitory <= 0).all()

    monkeypatch.setattr("mien.research.training.loop.Progress.after", after)
    training.fit(examples, optimiser, 12, 0, tmp_path / "none")
    assert losses[-2] < 0.9 * losses[0]


def test_rprop_has_random_subsets_that_grow():
    first, second, last = (training.subset(step, 1000, 900, 0) for step in (0, 1, 999))
    assert set(first) != set(second)
    assert len(set(last)) > 3 * len(first)


def test_rprop_speeds_up_on_a_slope_and_waits_at_a_turn():
    weight = torch.nn.Parameter(torch.zeros(1))
    rprop, moves = stepping.Rprop([{"params": [weight], "lr": 1.0}]), []
    for gradient in [1e-6] * 10 + [-50.0] * 2:
        before, weight.grad = weight.item(), torch.tensor([gradient])
        rprop.step()
        moves.append(weight.item() - before)
    assert moves == pytest.approx([-min(1.2**n, 4) for n in range(10)] + [0, 2], abs=1e-4)


def test_a_centred_step_leaves_the_drive_of_mean_activity_to_the_bias():
    network = training.Behnke().pyramid
    state = {name: torch.full_like(value, 0.2) for name, value in network.start(1).items()}
    for parameter in network.parameters():
        parameter.grad = torch.ones_like(parameter)
    inputs = {f"X{z}": torch.zeros(1, 1, 36 >> z, 48 >> z) for z in range(3)}
    before = network(inputs, 1, state)[0]
    with stepping.centred(network, state):
        for link in network.links:
            network.weights[link.name].weight.data += 0.01
    assert network.weights["E1>E1"].weight.grad.unique().tolist() == pytest.approx([0.8])
    for name, after in network(inputs, 1, state)[0].items():
        middle = ..., after.shape[2] // 2, after.shape[3] // 2
        assert torch.allclose(after[middle], before[name][middle], atol=1e-4)


def test_augmentation_moves_the_eyes_with_the_picture(examples):
    grids, eyes = examples.varied(np.arange(24), np.random.default_rng(0))
    assert np.abs(eyes - examples.eyes).mean() > 1
    assert (eyes[:, 0, 0] < eyes[:, 1, 0]).all()
    x, y = eyes.round().astype(int).T
    assert grids[np.arange(24), 0, y, x].max() < 0.55


def test_the_exported_colour_network_carries_its_state(tmp_path):
    network, grids = (
        training.Behnke(colours=3),
        np.random.default_rng(0).random((3, 3, 36, 48), np.float32),
    )
    network.pyramid.starts["E1"].data.fill_(0.5)
    training.write(network, tmp_path / "colour.onnx")
    model = weights.from_file(tmp_path / "colour.onnx")
    carried = behnke.iterate(model, grids, 1, behnke.iterate(model, grids, 2)[-1][0])[-1]
    state = network.run([torch.from_numpy(level) for level in behnke.inputs(grids)], 3)[-1]
    for found, wanted in zip(carried[1:], training.outputs(state), strict=True):
        assert found == pytest.approx(wanted.detach().numpy(), abs=1e-4)


def framed(source, size=(384, 286), shift=0):
    """A photo's face framed as BioID frames it."""
    eyes = np.array(mien.locate(source)[0].eyes)
    step = np.hypot(*(eyes[1] - eyes[0])) * 6 / size[0]
    window = Window(*(eyes.mean(0) + step * np.array([-shift, size[0] / 16])), step, 0, size)
    return load(source).cut(window), window.to_window(eyes)


@pytest.mark.parametrize("size", [(384, 286), (1280, 720), (96, 72)])
def test_the_shipped_network_on_pictures_of_any_size(size):
    image, eyes = framed(ASTRONAUT, size)
    (face,) = mien.locate(image, locator="behnke")
    assert d_eye(np.array(face.eyes), eyes) < 0.25
    assert mien.locate(scene(), locator="behnke") == []


def test_tracking_takes_two_iterations_a_frame(monkeypatch):
    counts, iterate = [], behnke.iterate
    monkeypatch.setattr(
        behnke, "iterate", lambda *given: counts.append(given[2]) or iterate(*given)
    )
    images, eyes = zip(*(framed(ASTRONAUT, shift=3 * n - 30) for n in range(20)), strict=True)
    frames = list(mien.track(images, locator="behnke", min_confidence=0.3))
    assert counts[:2] == [10, 2]
    assert counts.count(10) <= 3
    assert [face.track for frame in frames for face in frame.faces] == [1] * 20
    assert d_eye(np.array(frames[-1].faces[0].eyes), eyes[-1]) < 0.25


def test_the_two_papers_as_one_system(tmp_path):
    people = {"Eileen": ASTRONAUT, "Grace": HOPPER}
    search = {"locator": "behnke", "min_confidence": 0.3}
    with mien.Gallery(tmp_path / "g", features="dog") as gallery:
        for name, photo in people.items():
            gallery.enroll(name, framed(photo)[0], **search)
        for name, photo in people.items():
            assert gallery.identify(framed(photo, shift=20)[0], **search)[0].candidate == name
