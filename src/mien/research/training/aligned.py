"""The embedding's faces: aligned once and kept on disk, then jittered and turned for each batch."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from mien.faces import Array
from mien.features import alignment
from mien.localization.close_up import look
from mien.localization.geometry import box_window
from mien.media.pictures import Picture
from mien.research.training import people
from mien.weights import OnnxNetwork

SIZE, BORDER = (84, 96), 4
"""The network's window, and how much more is kept on each side."""

KEPT = (SIZE[0] + 2 * BORDER, SIZE[1] + 2 * BORDER)
CROP = np.dtype([("pixels", "u1", (*KEPT[::-1], 3)), ("landmarks", "f4", (4, 2)), ("logit", "f4")])

ZOOM = SIZE[1] / alignment.SIZE[1]
EYES = 1j * ZOOM * (alignment.EYE_LINE - (alignment.SIZE[1] - 1) / 2)
UNIT = ZOOM * (alignment.MOUTH_LINE - alignment.EYE_LINE)
ROWS, COLUMNS = (np.arange(side) - (side - 1) / 2 for side in SIZE[::-1])
GRID = (COLUMNS + 1j * ROWS[:, None]).astype(np.complex64)
"""Each pixel's place, as a complex number from the window's middle; so is `EYES`."""


def crop(image: Image.Image, landmarks: Array, logit: float = 0) -> Array:
    """A face as a record of `CROP`."""
    window = replace(alignment.embedding_window(landmarks, SIZE), size=KEPT)
    return np.array((window.cut(image), window.to_window(landmarks), logit), CROP)


def located(path: Path, close_up: OnnxNetwork) -> Array:
    """The face that fills a file, with the close-up's landmarks."""
    picture = Picture(Image.open(path).convert("RGB"))
    (seen,) = look(close_up, picture, [box_window(people.usual_box(picture.size))])
    if path.parent.parent.name != "celeba":  # whose faces are all in their usual box
        (seen,) = look(close_up, picture, [seen.close_window()])
    return crop(picture.image, np.array(seen.landmarks), seen.logit)


def cached(paths: Sequence[Path], close_up: OnnxNetwork, folder: Path) -> Array:
    """The files' crops, mapped from a file in `folder` that the first call writes."""
    key = hashlib.sha256(repr((close_up.digest, CROP, paths)).encode()).hexdigest()[:16]
    if not (file := folder / f"faces-{key}.npy").exists():
        partial = file.with_suffix(".partial")
        crops = np.lib.format.open_memmap(partial, "w+", CROP, (len(paths),))
        for row, path in enumerate(paths):
            crops[row] = located(path, close_up)
        del crops
        partial.replace(file)
    return np.asarray(np.load(file, mmap_mode="r"))


def middle(crops: Array) -> Array:
    """The pixels of some crops as the network sees them in use."""
    return np.ascontiguousarray(crops["pixels"][:, BORDER:-BORDER, BORDER:-BORDER])


def frontal(landmarks: Array) -> bool:
    """Whether the face in a crop looks about straight ahead."""
    left, right, nose, _ = landmarks[:, 0] - (KEPT[0] - 1) / 2
    return bool(abs(nose) < 0.2 * UNIT and right - left > 0.74 * UNIT)


def jittered(rng: np.random.Generator) -> Array:
    """The grid, misplaced about as much as landmarks misplace it."""
    dx, dy, zoom, roll = rng.normal(0, (1.1, 1.1, 0.03, 0.035)).tolist()
    return GRID * complex(1 + zoom, roll) + complex(dx, dy)


def turned(grid: Array, yaw: float, pitch: float) -> Array:
    """Where to read a frontal face so that it seems turned, and aligned again.

    The head is an ellipsoid with a nose, whose centre lies 0.2 of a `UNIT` below the eyes.
    """
    cos, sin, level, tilt = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    eyes, mouth, nose = (
        complex(sin * (depth * level - y * tilt), y * level + depth * tilt)
        for y, depth in ((-0.2, 1), (0.8, 1), (0.35, 1.3))
    )
    seen = eyes + (grid - EYES) * ((mouth - eyes) * -1j / UNIT)
    x, y = seen.real, seen.imag
    depth = 1.15 * np.sqrt(np.maximum(1 - (x / 1.25) ** 2 - (y / 1.8) ** 2, 0.02))
    depth += 0.25 * np.exp(-(((x - nose.real) / 0.22) ** 2) - ((y - nose.imag) / 0.3) ** 2)
    x, depth = x * cos - depth * sin, x * sin + depth * cos
    return UNIT * (x + 1j * (y * level - depth * tilt + 0.2)) + EYES


def resampled(pixels: Sequence[Array], grids: Sequence[Array]) -> Array:
    """Each crop's pixels at the places in its grid, as (n, height, width, 3) bytes."""
    places = torch.view_as_real(torch.from_numpy(np.stack(grids))) * 2 / torch.tensor(KEPT)
    planes = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2).contiguous().float()
    read = functional.grid_sample(planes, places, padding_mode="border", align_corners=False)
    return read.add_(0.5).byte().permute(0, 2, 3, 1).contiguous().numpy()
