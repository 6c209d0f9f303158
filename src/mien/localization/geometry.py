"""What the default locator's networks see and say; shared by training and running."""

import numpy as np

from mien.faces import Array, Box
from mien.media.windows import Window

STRIDES = (8, 16, 32)
"""The spacing of the wide pass's three layers."""

BOX_UNIT = 3
"""The wide pass gives a box's sides as the logarithm of a multiple of this many strides."""

CLOSE_UP = 64
"""The side of the close-up's window."""


def cells(height: int, width: int) -> Array:
    """(x, y, stride) of each of the wide pass's outputs, in their order."""
    layers = []
    for stride in STRIDES:
        y, x = np.mgrid[: height // stride, : width // stride].reshape(2, -1) * stride
        layers.append(np.stack([x + (stride - 1) / 2, y + (stride - 1) / 2, 0 * x + stride], 1))
    return np.concatenate(layers).astype(np.float32)


def box_window(box: Array | Box, zoom: float = 1.0, roll: float = 0.0) -> Window:
    """The window in which the close-up sees a box."""
    left, top, right, bottom = map(float, box)
    step = 0.7 * (right - left + bottom - top) / zoom / CLOSE_UP
    return Window((left + right) / 2, (top + bottom) / 2, step, roll, (CLOSE_UP, CLOSE_UP))
