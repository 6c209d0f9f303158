"""The pictures of Behnke's experiments, each with its eyes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mien.describing import locate
from mien.faces import Array
from mien.localization.subject import subject_of
from mien.media.images import Source, load
from mien.media.windows import Window
from mien.research.evaluation import datasets

Labelled = list[tuple[Source, Array]]


def split(folder: Path, seed: int) -> tuple[Labelled, Labelled]:
    """BioID as 1,000 and 521 pictures, or another folder likewise; identical files stay
    together.
    """
    copies: dict[bytes, Labelled] = {}
    for path, eyes in datasets.eye_folder(folder):
        copies.setdefault(path.read_bytes(), []).append((path, eyes))
    groups = list(copies.values())
    wanted = round(sum(map(len, groups)) * 1000 / 1521)
    training: Labelled = []
    test: Labelled = []
    for index in np.random.default_rng(seed).permutation(len(groups)):
        (training if len(training) + len(groups[index]) <= wanted else test).extend(groups[index])
    return training, test


def portraits(folder: Path, seed: int) -> Iterator[tuple[Source, Array]]:
    """Caltech's colour photos of one face, cut to 4:3 with the face at about BioID's size."""
    rng = np.random.default_rng(seed)
    for scene in datasets.caltech(folder):
        eyes = scene.landmarks[0, :2]
        if len(scene.landmarks) > 1 or (apart := eyes[1, 0] - eyes[0, 0]) < 16:
            continue
        width = apart / rng.uniform(0.13, 0.22)
        x, y = eyes.mean(0) + width * rng.uniform((-0.15, -0.03), (0.15, 0.15))
        window = Window(x, y, width / 192, 0, (192, 144))
        pixels = load(scene.path).cut(window)
        if np.ptp(pixels, axis=2).mean() > 5:
            yield pixels, window.to_window(eyes)


def model_labelled(paths: list[Path]) -> Labelled:
    """Photos with the eyes of their central face as mien's default locator places them."""
    labelled: Labelled = []
    for path in paths:
        faces = locate(picture := load(path))
        if (central := subject_of(faces, picture.size, "central")) is not None:
            labelled.append((path, np.array(faces[central].eyes)))
    return labelled
