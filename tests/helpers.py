import json
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mien.cli.demo import SAMPLES

ROOT = Path(__file__).parent.parent
FILES = Path(__file__).parent / "files"
ASTRONAUT, HOPPER = SAMPLES / "astronaut.jpg", SAMPLES / "grace_hopper.jpg"
ASTRONAUT_EYES = np.array([[203.5, 101.0], [246.5, 103.5]])  # model-labelled
MIEN = [sys.executable, "-m", "mien"]


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def scene(*placed, size=(480, 240), grey=60):
    """Photos pasted on a plain ground, each given as (path, x, y) or (path, x, y, scale)."""
    canvas = Image.new("RGB", size, (grey,) * 3)
    for path, x, y, *scale in placed:
        with Image.open(path) as photo:
            sides = [round(side * (scale or [1])[0]) for side in photo.size]
            canvas.paste(photo.resize(sides), (round(x), round(y)))
    return canvas


def query(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def names(faces):
    """The faces' names from left to right."""
    return [face.name for face in sorted(faces, key=lambda face: face.box[0])]


def unit_vectors(rng, people, views, spread=0.8, dimensions=128):
    """(people, views, dimensions) random unit vectors, those of one person near each other."""
    shape = (people, views, dimensions)
    vectors = rng.normal(size=(people, 1, dimensions)) + spread * rng.normal(size=shape)
    return (vectors / np.linalg.norm(vectors, axis=2, keepdims=True)).astype(np.float32)


def write_eyes(path, eyes):
    """A BioID label file, which has the image-right eye first."""
    path.write_text("#LX\tLY\tRX\tRY\n{}\t{}\t{}\t{}\n".format(*eyes[1], *eyes[0]))


def write_model(path, batch=1, kind="f4", weights=1.0, external=False):
    """An ArcFace-style model whose vector is a 14x14 thumbnail, times some `weights`."""
    import onnx
    from onnx import helper, numpy_helper

    nodes = [
        helper.make_node("Cast", ["x"], ["exact"], to=onnx.TensorProto.FLOAT),
        helper.make_node("AveragePool", ["exact"], ["small"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Flatten", ["small"], ["flat"]),
        helper.make_node("Mul", ["flat", "weights"], ["y"]),
    ]
    given = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    graph = helper.make_graph(
        nodes,
        "own",
        [helper.make_tensor_value_info("x", given, [batch, 3, 112, 112])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [batch, 588])],
        [numpy_helper.from_array(np.full(588, weights, np.float32), "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    path.parent.mkdir(exist_ok=True)
    path.with_name("weights.data").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=external, location="weights.data")
    return path
