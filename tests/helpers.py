import json
import sys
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
