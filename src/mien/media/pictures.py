"""A decoded picture, which serves pixels without converting more of itself than is asked for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from mien.faces import Array, Box
from mien.media.colours import in_srgb
from mien.media.windows import Window


class Header(NamedTuple):
    """A file's displayed size, the EXIF orientation in which it is stored, and its XMP packets."""

    size: tuple[int, int]
    orientation: int
    xmp: tuple[bytes, ...]


class Picture:
    """Upright 8-bit RGB pixels, as a Pillow image or a (height, width, 3) array.

    A large JPEG may have been decoded coarsely. `size` is then still the displayed size, to which
    all coordinates refer, and `scale` is the number of displayed pixels for each one held.
    `profile` is the pixels' ICC profile, or None for sRGB. `page` counts from 1 in a file of
    several.
    """

    def __init__(
        self,
        pixels: Image.Image | Array,
        scale: int = 1,
        size: tuple[int, int] | None = None,
        profile: bytes | None = None,
        header: Header | None = None,
    ) -> None:
        self.pixels, self.scale, self.profile, self.header = pixels, scale, profile, header
        self.page: int | None = None
        held = (
            pixels.size if isinstance(pixels, Image.Image) else (pixels.shape[1], pixels.shape[0])
        )
        self.held_size, self.size = held, size or held

    @cached_property
    def image(self) -> Image.Image:
        """The pixels held, as a Pillow image."""
        return self.pixels if isinstance(self.pixels, Image.Image) else Image.fromarray(self.pixels)

    def clip(self, box: Box) -> Box:
        """Cut a box down to the centres of the outermost pixels."""
        (left, top, right, bottom), x, y = box, self.size[0] - 1.0, self.size[1] - 1.0
        return (
            min(max(left, 0.0), x),
            min(max(top, 0.0), y),
            min(max(right, 0.0), x),
            min(max(bottom, 0.0), y),
        )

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

    def quartered(self) -> "Picture":
        """The means of the whole 4x4 squares of the pixels held."""
        width, height = (side // 4 for side in self.held_size)
        if isinstance(self.pixels, Image.Image):
            return Picture(self.pixels.reduce(4, (0, 0, 4 * width, 4 * height)))
        # The same, without copying the array for Pillow. NumPy is fast only along whole rows.
        squares = self.pixels[: 4 * height, : 4 * width].reshape(height, 4, -1)
        sums = squares.sum(1, dtype=np.uint16, initial=2).ravel()  # four twos round the mean
        sums = sums[:-3] + sums[3:]
        sums = sums[:-6] + sums[6:]
        sums >>= 4
        means = np.empty((height * width, 3), np.uint8)
        for colour in range(3):
            means[:, colour] = sums[colour::12]
        return Picture(means.reshape(height, width, 3))

    def cut(self, window: Window) -> Array:
        """The pixels of a window that is given in displayed coordinates, in sRGB."""
        if self.scale != 1:
            x, y = ((place + 0.5) / self.scale - 0.5 for place in (window.x, window.y))
            window = replace(window, x=x, y=y, step=window.step / self.scale)
        if isinstance(self.pixels, Image.Image) or "image" in self.__dict__:
            pixels = window.cut(self.image)
        else:
            left, top, right, bottom = window.bounds(self.held_size)
            near = Image.fromarray(self.pixels[top:bottom, left:right])
            pixels = replace(window, x=window.x - left, y=window.y - top).cut(near)
        if self.profile:
            return np.asarray(in_srgb(Image.fromarray(pixels), self.profile))
        return pixels

    def cuts(self, windows: Sequence[Window], mirrored: int = 0) -> Array:
        """Windows of one size as a batch, followed by mirror images of the first `mirrored`."""
        count, (width, height) = len(windows), windows[0].size
        batch = np.empty((count + mirrored, height, width, 3), np.uint8)
        for n, window in enumerate(windows):
            batch[n] = self.cut(window)
        for colour in range(3 if mirrored else 0):  # faster than all three at once
            batch[count:, ..., colour] = batch[:mirrored, :, ::-1, colour]
        return batch
