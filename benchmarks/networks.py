"""The shipped checkpoints exported in other ways: for other iterations, and another runtime."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import peers
import torch
from onnxruntime import quantization
from pages import ROOT
from timing import medians, room

import mien
from mien import weights
from mien.features.alignment import embedding_window
from mien.features.embedders import choose
from mien.localization.geometry import box_window
from mien.localization.locator import Locator
from mien.media.images import load
from mien.research.evaluation import finding
from mien.research.training import export
from mien.research.training.close_up import CloseUp
from mien.research.training.embedding import Embedding
from mien.research.training.photos import labelled_sets
from mien.research.training.wide import Wide


@dataclass(frozen=True)
class Pair(Locator):
    """A locator of two given files."""

    wide: Path | None = None
    close_up: Path | None = None

    def model(self, role):
        return weights.from_file(self.wide if role == "wide" else self.close_up)


def trained(network, name):
    saved = torch.load(ROOT / "checkpoints" / f"{name}.pt")
    network.load_state_dict(
        {key.removeprefix("network."): v for key, v in saved.items() if key != "head"}
    )
    return network


def samples(data):
    """For each network, batches of its inputs from held-out training scenes."""
    scenes = labelled_sets(data, held_out=True)["wider"]
    pictures = [load(scene.path) for scene in scenes]
    faces = [
        (picture, box, landmarks)
        for picture, scene in zip(pictures, scenes, strict=True)
        for box, landmarks in zip(scene.boxes, scene.landmarks, strict=True)
        if np.isfinite(landmarks).all()
    ]
    inputs = {
        "wide": [picture.region(384, 128, 256, 256) for picture in pictures],
        "close-up": [picture.cut(box_window(box)) for picture, box, _ in faces],
        "embedding": [
            picture.cut(embedding_window(landmarks, choose().size))
            for picture, _, landmarks in faces
        ],
    }
    return {name: np.array_split(np.array(each), 8) for name, each in inputs.items()}


def iterations(data):
    rows, batches, pixels = [], samples(data), room(data, (640, 480))
    with tempfile.TemporaryDirectory() as folder:
        files = {}
        for name, kind in (("wide", Wide), ("close-up", CloseUp)):
            for count in (1, 2):
                files[name, count] = Path(folder) / f"{name}-{count}.onnx"
                export.write(trained(kind(count), name), name, batches[name], files[name, count])
        counts = (1, 1), (1, 2), (2, 2)
        locators = [Pair(wide=files["wide", a], close_up=files["close-up", b]) for a, b in counts]
        for (wide, close_up), locator in zip(counts, locators, strict=True):
            scenes = finding.scenes(data / "wider", finding.finder(finding.generous(locator)))
            eyes = finding.eyes(data / "bioid", finding.finder(locator))
            rows.append(
                {
                    "wide pass": wide,
                    "close-up": close_up,
                    "scenes, AP at 32 px": scenes["AP at 32 px"],
                    "eyes under 0.05, %": eyes["d_eye under 0.05"],
                }
            )
        mien.set_threads(1)
        times = medians([partial(locator.read, pixels) for locator in locators], 50)
    scores, default = ("scenes, AP at 32 px", "eyes under 0.05, %"), rows[-1]
    return [
        row | {name: row[name] - default[name] for name in scores} | {"time": ms / times[-1]}
        for row, ms in zip(rows[:-1], times, strict=False)
    ]


def runtimes(data):
    """OpenVINO cannot read the shipped files, so it gets the same weights in two other forms."""
    rows, batches = [], samples(data)
    mien.set_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        exact, whole = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
        for name, network in (
            ("wide", Wide()),
            ("close-up", CloseUp()),
            ("embedding", Embedding()),
        ):
            pixels = np.array(
                room(data, (640, 480))[None] if name == "wide" else batches[name][0][:2]
            )
            graph = export.FromBytes(trained(network, name))
            example = {"pixels": torch.from_numpy(batches[name][0][:2])}
            onnx.save(
                export.to_onnx(graph, example, (0, 1, 2) if name == "wide" else (0,), name), exact
            )
            with export.quietly():
                quantization.quantize_static(
                    exact,
                    whole,
                    export.Samples(batches[name]),
                    op_types_to_quantize=["Conv", "Relu"],
                    per_channel=True,
                    activation_type=quantization.QuantType.QUInt8,
                )
            calls = {
                "ONNX Runtime, ms": partial(weights.shipped(name), pixels),
                "OpenVINO, int8": peers.under_openvino(whole, pixels),
                "OpenVINO, float": peers.under_openvino(exact, pixels),
            }
            rows.append(
                {
                    "network": name,
                    **dict(zip(calls, medians(list(calls.values()), 100), strict=True)),
                }
            )
    return rows


PARTS = (iterations, runtimes)
