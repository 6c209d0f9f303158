import shutil

import miniature
import numpy as np
import onnx
import pytest
import torch
from helpers import ASTRONAUT, HOPPER, ROOT

import mien
from mien import weights
from mien.features.alignment import embedding_window
from mien.localization import behnke
from mien.localization.geometry import box_window
from mien.localization.locator import Locator
from mien.media.images import load
from mien.research.training import export, loop, people, runs
from mien.research.training.behnke import Behnke, outputs
from mien.research.training.close_up import CloseUp
from mien.research.training.embedding import Embedding
from mien.research.training.streamline import Rewriter
from mien.research.training.wide import Wide


@pytest.fixture(scope="module")
def data(tmp_path_factory, orl):
    root = tmp_path_factory.mktemp("data")
    miniature.locator_sets(root, [orl / f"s{n}/1.pgm" for n in range(1, 21)])
    miniature.named_sets(root, orl)
    return root


def restored(network, name):
    saved = torch.load(ROOT / "checkpoints" / f"{name}.pt")
    if isinstance(network, Embedding):
        network = Embedding.of(ROOT / "checkpoints/embedding.pt")
    else:
        network.load_state_dict({key.removeprefix("network."): v for key, v in saved.items()})
    return network.eval().requires_grad_(False)


def both_ways(network, name, pixels):
    wanted = restored(network, name)(loop.planes(torch.tensor(pixels)))
    return weights.shipped(name)(pixels), [
        part.numpy() for part in (wanted if isinstance(wanted, tuple) else [wanted])
    ]


def test_each_shipped_network_agrees_with_its_checkpoint():
    picture = load(ASTRONAUT)
    (face,) = mien.locate(picture)
    (found,), (wanted,) = both_ways(Wide(), "wide", picture.region(0, 0, 512, 256)[None])
    assert np.abs(found - wanted).mean() < 0.08
    found, wanted = both_ways(
        CloseUp(), "close-up", picture.cut(box_window(np.array(face.box)))[None]
    )
    for part, truth, within in zip(found, wanted, (0.3, 0.6, 0.6), strict=True):
        assert part == pytest.approx(truth, abs=within)
    window = embedding_window(face.landmarks, restored(Embedding(), "embedding").size)
    ((found,),), ((wanted,),) = both_ways(Embedding(), "embedding", picture.cut(window)[None])
    assert np.corrcoef(found, wanted)[0, 1] > 0.99
    grids = behnke.subsample(picture.image, 1)[0][None]
    state = restored(Behnke(), "behnke").run(
        [torch.from_numpy(x) for x in behnke.inputs(grids)], 3
    )[-1]
    assert behnke.iterate(weights.shipped("behnke"), grids, 3)[-1][1] == pytest.approx(
        outputs(state)[0].numpy(), abs=0.01
    )


@pytest.mark.parametrize("name", ["wide", "close-up", "embedding"])
def test_int8_products_cannot_saturate_without_vnni(name):
    graph = onnx.load(weights.shipped(name).path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    largest = [
        np.abs(constants[n.input[3]].astype(int)).max()
        for n in graph.node
        if n.op_type == "QLinearConv"
    ]
    assert len(largest) > 10
    assert 2 * 255 * max(largest) < 2**15


@pytest.mark.parametrize(
    ("name", "kind", "size"),
    [("wide", Wide, (96, 64)), ("close-up", CloseUp, (64, 64)), ("embedding", Embedding, None)],
)
def test_streamlining_changes_no_result(tmp_path, monkeypatch, name, kind, size):
    network, plain = restored(kind(), name), tmp_path / "plain.onnx"
    pixels = np.random.default_rng(0).integers(0, 256, (2, *(size or network.size)[::-1], 3), "u1")
    monkeypatch.setattr(
        export, "Rewriter", lambda graph: shutil.copy(tmp_path / name, plain) and Rewriter(graph)
    )
    export.write(network, name, [pixels], tmp_path / name)
    before, after = weights.from_file(plain), weights.from_file(tmp_path / name)
    assert before.digest != after.digest
    for wanted, found in zip(before(pixels), after(pixels), strict=True):
        assert found == pytest.approx(wanted, abs=1e-4)


def test_a_resumed_run_ends_where_an_unbroken_one_does(data, tmp_path, monkeypatch):
    def run(checkpoint):
        torch.manual_seed(0)
        loop.fit(recipe := runs.recipe_for("wide", data, Locator(), tmp_path), 4, 0, checkpoint)
        return recipe.state_dict()

    unbroken, after = run(tmp_path / "a"), loop.Progress.after
    with monkeypatch.context() as patch:
        patch.setattr(loop, "SAVE_SECONDS", 0)
        patch.setattr(
            loop.Progress,
            "after",
            lambda self, step, *rest: after(self, step, *rest) if step < 2 else 1 / 0,
        )
        with pytest.raises(ZeroDivisionError):
            run(tmp_path / "b")
    assert torch.load(tmp_path / "b")["step"] == 2
    torch.testing.assert_close(run(tmp_path / "b"), unbroken, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["wide", "close-up"])
def test_training_goes_on_from_a_shipped_locator(cli, data, tmp_path, name):
    run = cli(
        "train",
        name,
        data,
        "--out",
        tmp_path,
        "--steps",
        2,
        "--start",
        ROOT / f"checkpoints/{name}.pt",
    )
    assert run.out == f"{tmp_path / name}.onnx\n"
    assert weights.from_file(run.out.strip()).digest != weights.shipped(name).digest
    assert mien.locate(HOPPER, locator=run.out.strip())[0].landmarks == pytest.approx(
        mien.locate(HOPPER)[0].landmarks, abs=4
    )


def test_a_trained_embedding_comes_calibrated(cli, data, tmp_path, photos):
    split = people.split(data)
    assert len({*split.training, *split.strangers, *split.validation}) == 120
    assert [len(part) for part in (split.training, split.strangers, split.validation)] == [
        72,
        24,
        24,
    ]
    assert (
        cli(
            "train",
            "embedding",
            data,
            "--out",
            tmp_path,
            "--steps",
            1,
            "--start",
            ROOT / "checkpoints/embedding.pt",
        ).status
        == 0
    )
    with mien.Gallery(tmp_path / "g", features=tmp_path / "embedding.onnx") as gallery:
        gallery.enroll("Grace", HOPPER)
        (grace,), (other,) = map(gallery.identify, (HOPPER, *photos(5, 1)))
    assert grace.probability > 0.5 > other.probability


def test_behnke_is_fitted_to_a_folder(cli, orl, tmp_path):
    miniature.bioid(tmp_path / "eyes", [orl / f"s5/{n}.pgm" for n in range(1, 5)])
    arguments = "train", "behnke", tmp_path / "eyes", "--out", tmp_path, "--steps", 2, "--start"
    assert cli(*arguments, ROOT / "checkpoints/wide.pt").status == 2
    assert cli(*arguments, ROOT / "checkpoints/behnke.pt").status == 0
    own, shipped = (
        mien.locate(tmp_path / "eyes/0.png", locator=name, min_confidence=0)
        for name in (tmp_path / "behnke.onnx", "behnke")
    )
    assert own != shipped
    assert own[0].landmarks == pytest.approx(shipped[0].landmarks, abs=3)
