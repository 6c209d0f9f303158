"""Behnke's locator around its network: the inputs (section 2) and reading the blobs (section 5).

Places on the finest grid are in its own pixels, with (0, 0) at the centre of the first.
"""

import numpy as np
from PIL import Image

from mien.faces import Array, Face, box_from_landmarks
from mien.media.pictures import Picture
from mien.weights import OnnxNetwork

WIDTH, HEIGHT = 48, 36
ITERATIONS = 10
FADE = 4
"""Contrast rises from nothing at the border to full over this many pixels."""

BLOB_WIDTH = 1.0
"""The standard deviation of a blob, in pixels of its own resolution."""

FULL_BLOB = 0.7 * 2 * np.pi * BLOB_WIDTH**2
"""The activity from which a blob counts as whole."""

DISTANCES = np.hypot(*np.mgrid[-3:4, -3:4])
THRESHOLDS = 0.025 * DISTANCES**2
"""The share of the peak that a unit of the 7x7 window needs to belong to the blob."""


def subsample(image: Image.Image, colours: int, finer: int = 1) -> tuple[Array, Array, Array]:
    """A picture fitted into (colours, 36, 48) from 0 to 1, and the steps and origin of that grid.

    A picture that is not 4:3 is padded with its mean. The grid can be `finer` by a factor.
    """
    width, height = WIDTH * finer, HEIGHT * finer
    scale = max(image.width / width, image.height / height)
    size = np.maximum(np.round(np.array(image.size) / scale), 1).astype(int)
    small = image.resize(size.tolist(), Image.Resampling.BOX).convert(
        "L" if colours == 1 else "RGB"
    )
    values = np.atleast_3d(np.asarray(small, np.float32) / 255).transpose(2, 0, 1)
    left, top = margins = ((width, height) - size) // 2
    grid = np.full((colours, height, width), values.mean(), np.float32)
    grid[:, top : top + size[1], left : left + size[0]] = values
    steps = np.array(image.size) / size
    return grid, steps, (0.5 - margins) * steps - 0.5


def inputs(grids: Array) -> list[Array]:
    """(n, colours, 36, 48) pictures, faded toward the borders, at the three resolutions."""
    down, across = (np.minimum(np.arange(n), np.arange(n)[::-1]) + 0.5 for n in (HEIGHT, WIDTH))
    fade = np.outer(np.minimum(down / FADE, 1), np.minimum(across / FADE, 1)).astype(np.float32)
    centred = grids - grids.mean((1, 2, 3), keepdims=True)
    levels = [centred / (2 * centred.std((1, 2, 3), keepdims=True) + 0.05) * fade]
    for _ in range(2):
        rows = levels[-1][:, :, ::2] + levels[-1][:, :, 1::2]
        levels.append((rows[..., ::2] + rows[..., 1::2]) / 4)
    return levels


def blobs(eyes: Array) -> list[Array]:
    """The desired outputs for (n, 2, 2) eyes: a Gaussian for each eye at each resolution."""
    levels = []
    for shrink in (1, 2, 4):
        places = (eyes + 0.5) / shrink - 0.5
        across, down = (
            np.exp(-((np.arange(side // shrink) - places[..., [axis]]) ** 2) / (2 * BLOB_WIDTH**2))
            for axis, side in enumerate((WIDTH, HEIGHT))
        )
        levels.append((down[..., None] * across[..., None, :]).astype(np.float32))
    return levels


def read_blob(activity: Array) -> tuple[Array, float]:
    """An eye's place in one (36, 48) output, and the confidence that it is right."""
    y, x = np.unravel_index(activity.argmax(), activity.shape)
    window = np.pad(activity, 3)[y : y + 7, x : x + 7]
    blob = window * (window >= THRESHOLDS * activity[y, x]) + 1e-12
    mass = float(blob.sum())
    offset = np.array([blob.sum(0), blob.sum(1)]) @ np.arange(-3, 4) / mass
    total = float(activity[activity > 0.02].sum())  # softplus never quite reaches zero
    return offset + np.array([x, y]), min(mass / FULL_BLOB, 1) * mass / max(total, mass)


def read_eyes(outputs: Array) -> tuple[Array, float]:
    """Both eyes' places in (2, 36, 48) outputs, and their joint confidence.

    The fourth root lets nearly all training pictures pass the default least confidence.
    """
    (left, first), (right, second) = map(read_blob, outputs)
    return np.array([left, right]), float((first * second) ** 0.25)


def iterate(
    model: OnnxNetwork, grids: Array, iterations: int, state: Array | None = None
) -> list[list[Array]]:
    """After each iteration, the state and the outputs at the three resolutions.

    A state is kept as its difference from the start values.
    """
    levels = inputs(grids)
    if state is None:
        state = np.zeros((len(grids), int(model.inputs["state"][1] or 0)), np.float32)
    steps = []
    for _ in range(iterations):
        steps.append(model(*levels, state))
        state = steps[-1][0]
    return steps


def colours_of(model: OnnxNetwork) -> int:
    """1 for a network of grey pictures, 3 for one of colour pictures."""
    return int(model.inputs["X0"][1] or 1)


def search(
    model: OnnxNetwork, picture: Picture, iterations: int = ITERATIONS, state: Array | None = None
) -> tuple[Face, Array]:
    """The one face, and the state to carry to the next frame.

    The network finds only eyes; the nose, mouth and box are where they usually are face-on.
    """
    grid, steps, origin = subsample(picture.image, colours_of(model))
    state, finest, *_ = iterate(model, grid[None], iterations, state)[-1]
    places, confidence = read_eyes(finest[0])
    eyes = places * steps + origin
    x, y = eyes[1] - eyes[0]
    landmarks = np.vstack([eyes, eyes.mean(0) + np.outer((0.6, 1.08), (-y, x))])
    return Face.of(box_from_landmarks(landmarks), landmarks, confidence if x > 0 else 0.0), state
