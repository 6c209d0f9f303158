"""Hard conditions painted onto a face: side light, a mask, sunglasses and blur. Needs no torch.

Each takes (height, width, 3) bytes, the face's (4, 2) landmarks in them and a random generator, and
returns new pixels. Shapes are laid out in face units: the origin is between the eyes, and the mouth
is at (0, 1).
"""

import io
import math
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from mien.faces import Array, axis_of

GRID, REACH = 72, 2.4
"""The model head is a square of this many cells, which reaches this far from the origin."""

LIGHTS = 256
MASK_COLOURS = ((235, 235, 235), (150, 195, 225), (25, 25, 30))


def face_units(landmarks: Array) -> tuple[complex, complex]:
    """The origin and the unit step to the right, as complex pixel coordinates."""
    between, down = axis_of(np.asarray(landmarks, float))
    return complex(*between), (complex(*down) or 1j) * -1j


def in_face_units(landmarks: Array) -> Array:
    """The landmarks as complex numbers in face units."""
    origin, unit = face_units(landmarks)
    placed: Array = (np.asarray(landmarks) @ (1, 1j) - origin) / unit
    return placed


def head_depth(x: Array, y: Array, nose: float = 0.4) -> Array:
    """How far a crude head stands out: an ellipsoid with a nose, sockets, cheeks and lips."""

    def bump(across: float, down: float, width: float, height: float) -> Array:
        shape: Array = np.exp(-(((abs(x) - across) / width) ** 2) - ((y - down) / height) ** 2)
        return shape

    skull = 1.1 * np.sqrt(np.maximum(1 - (x / 1.1) ** 2 - ((y - 0.1) / 1.8) ** 2, 0))
    ridge = np.interp(y, (-0.15, 0.55, 0.75), (0, nose, 0)) * np.exp(-((x / 0.17) ** 2))
    depth: Array = (
        skull
        + ridge
        - 0.14 * bump(0.42, 0, 0.26, 0.17)
        + 0.05 * bump(0.4, -0.27, 0.35, 0.1)
        + 0.06 * bump(0.55, 0.5, 0.25, 0.25)
        + 0.07 * bump(0, 1, 0.35, 0.14)
        + 0.12 * bump(0, 1.5, 0.35, 0.2)
    )
    return depth


@cache
def shading(light: int) -> Image.Image:
    """The model head and its shadows under one of `LIGHTS` lamps, 35 to 105 degrees to a side."""
    rng = np.random.default_rng(light)
    azimuth = math.radians(rng.uniform(35, 105)) * (-1) ** light
    elevation, nose = math.radians(rng.uniform(-35, 55)), rng.uniform(0.25, 0.5)
    right, front = math.cos(elevation) * math.sin(azimuth), math.cos(elevation) * math.cos(azimuth)
    down = -math.sin(elevation)
    line = np.linspace(-REACH, REACH, GRID, dtype=np.float32)
    x, y = np.meshgrid(line, line)
    depth = head_depth(x, y, nose)
    dy, dx = np.gradient(depth, line[1] - line[0])
    lit = np.maximum(front - dx * right - dy * down, 0) / np.sqrt(1 + dx**2 + dy**2)
    along = np.geomspace(0.06, 1.5, 12, dtype=np.float32)[:, None, None]
    above = head_depth(x + along * right, y + along * down, nose) - depth - along * front
    lit *= np.clip(1 - above.max(0) / 0.05, 0, 1)
    lit = np.where(depth > 0.05, lit, rng.uniform(0, 0.6))
    return Image.fromarray((255 * lit).astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.7))


def side_light(pixels: Array, landmarks: Array, rng: np.random.Generator) -> Array:
    """The face under one hard lamp from the side, with little other light."""
    origin, unit = face_units(landmarks)
    origin += unit * 0.5 * in_face_units(landmarks)[2].real
    turn = (GRID - 1) / (2 * REACH) / unit
    corner = (GRID / 2) * (1 + 1j) - (origin + 0.5 + 0.5j) * turn
    matrix = (turn.real, -turn.imag, corner.real, turn.imag, turn.real, corner.imag)
    lit = shading(int(rng.integers(LIGHTS))).transform(
        pixels.shape[1::-1], Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )
    ambient, lamp, gamma = 0.03 * 10 ** rng.random(), rng.uniform(0.9, 1.7), rng.uniform(0.7, 1.1)
    gains = (ambient + lamp * np.linspace(0, 1, 256) ** gamma).astype(np.float32)
    shaded: Array = np.minimum(pixels * gains[np.asarray(lit)][..., None] + 0.5, 255)
    return shaded.astype(np.uint8)


def paint(
    pixels: Array, landmarks: Array, shapes: list[Array], colour: Array, opacity: float = 1
) -> Array:
    """Fill polygons, given as complex face units, with a colour or with a colour for each row."""
    origin, unit = face_units(landmarks)
    height, width = pixels.shape[:2]
    cover = Image.new("L", (2 * width, 2 * height))
    for shape in shapes:
        corners = (2 * (origin + unit * shape) + 0.5 + 0.5j).tolist()
        ImageDraw.Draw(cover).polygon([(z.real, z.imag) for z in corners], round(255 * opacity))
    rows = np.broadcast_to(np.clip(colour, 0, 255), (height, 3)).astype(np.uint8)
    layer = Image.fromarray(rows[:, None]).resize((width, height), Image.Resampling.NEAREST)
    return np.asarray(Image.composite(layer, Image.fromarray(pixels), cover.reduce(2)))


def mask(pixels: Array, landmarks: Array, rng: np.random.Generator) -> Array:
    """The face behind a pleated mask from the nose to the chin."""
    left, right, nose, _ = in_face_units(landmarks).real
    turn, half = np.clip(nose, -0.6, 0.6), rng.uniform(0.55, 0.7) + 0.45 * abs(right - left)
    top, cheek, chin = rng.uniform(0.15, 0.45), rng.uniform(0.1, 0.25), rng.uniform(1.65, 1.95)
    x = half * np.array([0, 0.35, 1, 0.95, 0.6, 0.2])
    y = np.array([top, top + 0.7 * cheek, top + cheek, 1.05, chin - 0.25, chin])
    outline = np.concatenate([x + 1j * y, (1j * y - x)[::-1]])
    outline += turn * (0.7 - 1.6 * abs(outline.real) / half) + rng.normal(0, 0.025, 12)
    colour = MASK_COLOURS[rng.integers(3)] if rng.random() < 0.75 else rng.integers(0, 256, 3)
    down = np.arange(len(pixels))[:, None] / abs(face_units(landmarks)[1])
    pleats = 1 + rng.uniform(0, 0.08) * np.sin(down * rng.uniform(4, 25) + rng.uniform(0, 6))
    return paint(pixels, landmarks, [outline], pleats * colour * rng.uniform(0.7, 1.05))


def sunglasses(pixels: Array, landmarks: Array, rng: np.random.Generator) -> Array:
    """The face behind dark lenses, from round to nearly square."""
    left, right = in_face_units(landmarks)[:2]
    width = (0.1 + 0.33 * abs(right - left)) * rng.uniform(0.85, 1.1)
    height, power = rng.uniform(0.22, 0.36), rng.uniform(0.5, 1)
    angles = np.linspace(0, 2 * math.pi, 16, endpoint=False)
    x, y = (np.sign(wave) * abs(wave) ** power for wave in (np.cos(angles), np.sin(angles)))
    lens = width * x + 1j * (height * y + rng.uniform(0, 0.12))
    bar = np.array([left, right, right, left]) + np.array([-1, 1, 1, -1]) * (width + 0.15)
    bar += np.array([-0.15j, -0.15j, -0.08j, -0.08j])
    down = np.arange(len(pixels))[:, None] / abs(face_units(landmarks)[1])
    tint = rng.uniform(0, 50) + rng.uniform(0, 25, 3) + rng.uniform(0, 20) * np.sin(5 * down)
    shapes = [left + lens - 0.03, right + lens + 0.03, bar]
    return paint(pixels, landmarks, shapes, tint, min(rng.uniform(0.75, 1.25), 1))


def degrade(pixels: Array, rng: np.random.Generator, factor: float) -> Array:
    """Shrink by a factor, perhaps compress, and enlarge again."""
    image = Image.fromarray(pixels)
    size = image.size
    image = image.resize([max(round(side * factor), 1) for side in size], Image.Resampling.BILINEAR)
    if rng.random() < 0.4:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=int(rng.integers(25, 80)))
        image = Image.open(file)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR))


def blur(pixels: Array, landmarks: Array, rng: np.random.Generator) -> Array:
    """The face as if it had only 8 to 24 pixels between the eyes and the mouth."""
    return degrade(pixels, rng, min(8 * 3 ** rng.random() / abs(face_units(landmarks)[1]), 1))
