"""Cut upright or rolled windows out of a picture, and map points in and out of them."""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from mien.faces import Array, Point


@dataclass(frozen=True)
class Window:
    """A grid of `size` pixels centred on (x, y), `step` picture pixels apart.

    `roll` turns the grid clockwise on the screen, in radians.
    """

    x: float
    y: float
    step: float
    roll: float
    size: tuple[int, int]

    @property
    def basis(self) -> Array:
        """The picture offsets of one step right and one step down, as rows."""
        cos, sin = self.step * math.cos(self.roll), self.step * math.sin(self.roll)
        return np.array([[cos, sin], [-sin, cos]])

    @property
    def middle(self) -> tuple[float, float]:
        """The window's centre in its own pixels."""
        return (self.size[0] - 1) / 2, (self.size[1] - 1) / 2

    def to_picture(self, points: Iterable[Iterable[float]]) -> list[Point]:
        """Map points from the window to the picture."""
        turn, middle = cmath.rect(self.step, self.roll), complex(*self.middle)
        offsets = ((complex(*point) - middle) * turn for point in points)
        return [(self.x + offset.real, self.y + offset.imag) for offset in offsets]

    def to_window(self, points: Array) -> Array:
        """Map (..., 2) picture coordinates into the window."""
        return (points - (self.x, self.y)) @ self.basis.T / self.step**2 + self.middle

    def bounds(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """The (left, top, right, bottom) of the pixels that the window needs from a picture."""
        turned = abs(math.cos(self.roll)) + abs(math.sin(self.roll))
        reach = self.step * (max(self.size) * turned / 2 + 2) + 2
        left = min(max(math.floor(self.x - reach), 0), size[0] - 1)
        top = min(max(math.floor(self.y - reach), 0), size[1] - 1)
        right = max(min(math.ceil(self.x + reach), size[0]), left + 1)
        return left, top, right, max(min(math.ceil(self.y + reach), size[1]), top + 1)

    def cut(self, image: Image.Image) -> Array:
        """The window's pixels, (height, width, 3); black beyond the picture."""
        width, height = self.size
        x, y, step = self.x + 0.5, self.y + 0.5, self.step  # Pillow counts from the pixel's corner
        if (factor := int(step + 0.3)) > 1:  # average first, or fine detail would alias
            bounds = self.bounds(image.size)
            image = image.reduce(factor, bounds)
            x, y, step = (x - bounds[0]) / factor, (y - bounds[1]) / factor, step / factor
        cos, sin = step * math.cos(self.roll), step * math.sin(self.roll)
        x0, y0 = x - (cos * width - sin * height) / 2, y - (sin * width + cos * height) / 2
        matrix = (cos, -sin, x0, sin, cos, y0)
        if (cos, sin, x0 % 1, y0 % 1) == (1, 0, 0, 0):
            return np.asarray(image.crop((x0, y0, x0 + width, y0 + height)))
        return np.asarray(
            image.transform(self.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
        )
