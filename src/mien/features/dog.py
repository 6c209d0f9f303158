"""Howell and Buxton's features (section 3.1): a binarised difference of Gaussians."""

import math

import numpy as np
from PIL import Image

from mien.faces import Array, axis_of, roll_of
from mien.media.windows import Window

WINDOW = 100
MASKS = {12: 3, 25: 5, 50: 7, 100: 11}
"""The mask's side for each sampling, which leaves 10, 21, 44 or 90 values a side."""


def nose_window(landmarks: Array) -> Window:
    """The 100x100 window on the nose, of a face scaled to about the paper's size."""
    step = 2.6 * math.hypot(*axis_of(landmarks)[1]) / WINDOW
    return Window(
        landmarks[2, 0], landmarks[2, 1], max(step, 1e-3), roll_of(landmarks), (WINDOW, WINDOW)
    )


def mask(side: int) -> Array:
    """Two Gaussians of equal weight, the wider 1.6 times the narrower, subtracted."""
    offsets = np.arange(side) - side // 2
    squares = offsets[:, None] ** 2 + offsets**2
    narrow, broad = (np.exp(-squares / (2 * (ratio * 0.16 * side) ** 2)) for ratio in (1, 1.6))
    return narrow / narrow.sum() - broad / broad.sum()


def compress(grey: Array) -> Array:
    """Keep the middle range of grey levels, where the face's details are."""
    return np.clip(grey, *np.percentile(grey, (10, 90)))


def dog(window: Array, side: int = 25) -> Array:
    """The unit vector of a grey or RGB window, sampled at `side` pixels a side."""
    if side not in MASKS:
        raise ValueError(f"expected a side of 12, 25, 50 or 100, got {side}")
    small = Image.fromarray(window).convert("F").resize((side, side), Image.Resampling.BOX)
    weights = mask(MASKS[side])
    patches = np.lib.stride_tricks.sliding_window_view(
        compress(np.asarray(small, float)), weights.shape
    )
    ones = (np.tensordot(patches, weights) > 1e-6).ravel()  # flat regions round to either sign
    if not ones.any():
        ones = ~ones
    return (ones / np.sqrt(ones.sum())).astype(np.float32)
