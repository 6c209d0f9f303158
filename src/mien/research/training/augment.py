"""Random changes of light, colour, sharpness and framing."""

import numpy as np
import torch
from PIL import Image, ImageChops, ImageDraw
from torch import Tensor

from mien.faces import Array, box_centres, box_sides, boxes_around
from mien.research.training import conditions


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def relight(pixels: Tensor, *, grey: float, darkest: float) -> Tensor:
    """Turn (n, height, width, 3) bytes into (n, 3, height, width) floats under a new light.

    A share `grey` loses its colour, and some are dimmed by a factor down to `darkest`.
    """
    count, height, width, _ = pixels.shape

    def uniform(low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(count, *(shape or (1, 1)), device=pixels.device).uniform_(low, high)

    def sometimes(share: float) -> Tensor:
        return (uniform(0, 1) < share).float()

    coloured = 1 - sometimes(grey)
    saturation = uniform(0.6, 1.3) * coloured
    luma = torch.tensor([0.299, 0.587, 0.114], device=pixels.device)
    mix = saturation * torch.eye(3, device=pixels.device) + (1 - saturation) * luma
    mix *= (1 + uniform(-0.12, 0.12, 3, 1) * coloured) * uniform(0.75, 1.25) / 255
    across = torch.linspace(-1, 1, width, device=pixels.device) - uniform(-0.4, 0.4)
    down = torch.linspace(-1, 1, height, device=pixels.device)[:, None]
    edge = across * uniform(-8, 8) + down * uniform(-2, 2)
    shade = 1 - sometimes(0.25) * uniform(0.2, 0.85) * edge.sigmoid()
    shade *= 255 * darkest ** (sometimes(0.25) * uniform(0, 1))
    values = pixels.view(count, -1, 3).transpose(1, 2).contiguous().float()
    with torch.autocast(pixels.device.type, enabled=False):
        values = (mix @ values).clamp_(1e-3, 1)
    values = values.log_().mul_(uniform(-0.4, 0.4).exp()).exp_().view(count, 3, height, width)
    noise = torch.randn(height, width, device=pixels.device)
    values.mul_(shade[:, None]).addcmul_(noise, (sometimes(0.3) * uniform(0, 5))[:, None])
    return values.clamp_(0, 255).contiguous(memory_format=torch.channels_last)


def degrade(pixels: Array, rng: np.random.Generator, *, smallest: float) -> Array:
    """Shrink by a factor down to `smallest`, perhaps compress, and enlarge again."""
    return conditions.degrade(pixels, rng, log_uniform(rng, smallest, 0.9))


def occlude(pixels: Array, rng: np.random.Generator, *, largest: float) -> None:
    """Cover a rectangle, of sides up to a share `largest`, with one colour."""
    sides = np.array(pixels.shape[:2])
    height, width = (sides * rng.uniform(0.1, largest, 2)).astype(int)
    top, left = rng.integers(0, sides - (height, width))
    pixels[top : top + height, left : left + width] = rng.integers(40, 216) + rng.integers(
        -40, 40, 3
    )


def frame(pixels: Array, box: Array, rng: np.random.Generator) -> None:
    """Blacken what lies beyond a frame that the face in `box` fills or overflows."""
    sides = np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)
    margins = rng.uniform(-0.12, 0.15) + rng.uniform(-0.1, 0.1, 4) + (rng.random(4) < 0.2)
    left, top, right, bottom = np.maximum(box + sides * margins, 0).astype(int)
    pixels[:top] = pixels[bottom:] = pixels[:, :left] = pixels[:, right:] = 0


def cover(pixels: Array, box: Array, rng: np.random.Generator) -> Array:
    """Put an ellipse from elsewhere in the picture over a side of a face, like a hat or a hand."""
    image, (height, width) = Image.fromarray(pixels), pixels.shape[:2]
    centre = box_centres(box) + box_sides(box) * rng.uniform(0.3, 0.6) * np.sin(
        rng.uniform(0, 2 * np.pi) + np.array([0, np.pi / 2])
    )
    outline = boxes_around(centre, box_sides(box) * rng.uniform(0.3, 1.1, 2))
    stencil = Image.new("L", image.size)
    ImageDraw.Draw(stencil).ellipse(outline.tolist(), 255)
    shift = (rng.uniform(0.3, 0.7, 2) * (width, height)).astype(int).tolist()
    return np.asarray(Image.composite(ImageChops.offset(image, *shift), image, stencil))


def hinder(pixels: Array, box: Array, landmarks: Array, rng: np.random.Generator) -> Array:
    """For the locator: a fifth of faces are partly covered, masked, shaded or in sunglasses."""
    if (kind := rng.random()) < 0.11:
        return cover(pixels, box, rng)
    if kind < 0.2 and not np.isnan(landmarks).any():
        paints = conditions.mask, conditions.sunglasses, conditions.side_light
        return paints[rng.integers(3)](pixels, landmarks, rng)
    return pixels
