"""Cheap signs that a scene or a face has changed, from thumbnails of the green channel."""

import numpy as np

from mien.faces import Array, Face
from mien.media.windows import Window
from mien.tracking.motion import centroid

CUT = 0.5
"""The correlation with the frame before, below which the scene was cut."""

NOISE = 12
"""Levels by which a pixel may change while nothing moves."""


def thumbnail(pixels: Array, step: int) -> Array:
    """Every `step`-th value, at unit length and zero mean; two's product is their correlation."""
    values = pixels[step // 2 :: step, step // 2 :: step, 1].astype(np.float32).ravel()
    values -= values.sum() / len(values)
    return values / (np.sqrt(values @ values) + 1e-3)


def face_thumbnail(pixels: Array, window: Window, face: Face) -> Array:
    """The thumbnail of a face, wherever it lies in the pixels of the close-up's window."""
    offset = (centroid(face) - complex(window.x, window.y)) / window.step
    offset *= complex(np.cos(window.roll), -np.sin(window.roll))
    x, y = min(max(round(offset.real), -12), 12), min(max(round(offset.imag) - 2, -8), 8)
    return thumbnail(pixels[8 + y : 56 + y, 12 + x : 52 + x], 2)


class Scene:
    """What the frames so far looked like as a whole. `step` must be well under a face's size."""

    def __init__(self, step: int) -> None:
        self.step = step
        self.shape: tuple[int, ...] = ()
        self.last = self.searched = np.empty(0)

    def is_cut(self, pixels: Array) -> bool:
        """Whether this frame does not go on from the last one."""
        last, self.last = self.last, thumbnail(pixels, max(min(pixels.shape[:2]) // 24, 1))
        shape, self.shape = self.shape, pixels.shape
        return shape != self.shape or 0 != float(last @ self.last) < CUT

    def samples(self, pixels: Array) -> Array:
        """A grid fine enough that no face falls through it."""
        return pixels[:: self.step, :: self.step, 1].astype(np.int16)

    def is_still(self, pixels: Array) -> bool:
        """Whether nothing has moved since the samples in `searched` were taken."""
        return bool(np.abs(self.samples(pixels) - self.searched).max() <= NOISE)
