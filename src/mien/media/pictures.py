"""A decoded picture, which serves pixels without converting more of itself than is asked for."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from PIL import Image

from mien.faces import Array
from mien.media.windows import Window


class Picture:
    """Upright 8-bit RGB pixels, as a Pillow image or a (height, width, 3) array.

    A large JPEG may have been decoded coarsely. `size` is then still the displayed size, to which
    all coordinates refer, and `scale` is the number of displayed pixels for each one held.
    """

    def __init__(
        self, pixels: Image.Image | Array, scale: int = 1, size: tuple[int, int] | None = None
    ) -> None:
        self.pixels, self.scale = pixels, scale
        held = (
            pixels.size if isinstance(pixels, Image.Image) else (pixels.shape[1], pixels.shape[0])
        )
        self.held_size, self.size = held, size or held

    @cached_property
    def image(self) -> Image.Image:
        """The pixels held, as a Pillow image."""
        return self.pixels if isinstance(self.pixels, Image.Image) else Image.fromarray(self.pixels)

    def clip(self, boxes: Array) -> Array:
        """Cut (..., 4) boxes down to the centres of the outermost pixels."""
        return np.minimum(np.maximum(boxes, 0), [side - 1 for side in 2 * self.size])

    def region(self, left: int, top: int, width: int, height: int) -> Array:
        """A rectangle of the pixels held, black beyond their right and lower edges."""
        if isinstance(self.pixels, Image.Image):
            box = (left, top, left + width, top + height)
            return np.asarray(
                self.pixels if box == (0, 0, *self.held_size) else self.pixels.crop(box)
            )
        part = self.pixels[top : top + height, left : left + width]
        if part.shape[:2] == (height, width):
            return np.ascontiguousarray(part)
        padded = np.zeros((height, width, 3), np.uint8)
        padded[: part.shape[0], : part.shape[1]] = part
        return padded

    def cut(self, window: Window) -> Array:
        """The pixels of a window that is given in displayed coordinates."""
        if self.scale != 1:
            x, y = ((place + 0.5) / self.scale - 0.5 for place in (window.x, window.y))
            window = replace(window, x=x, y=y, step=window.step / self.scale)
        if isinstance(self.pixels, Image.Image) or "image" in self.__dict__:
            return window.cut(self.image)
        left, top, right, bottom = window.bounds(self.held_size)
        near = Image.fromarray(self.pixels[top:bottom, left:right])
        return replace(window, x=window.x - left, y=window.y - top).cut(near)
