"""The locator's training photos, decoded once and kept in memory."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from mien.faces import MIRRORED, Array, box_centres, box_sides, box_sizes, boxes_around
from mien.media.pictures import Picture
from mien.media.windows import Window
from mien.research.evaluation import datasets
from mien.research.evaluation.datasets import Scene


@dataclass(frozen=True)
class Photo:
    """A part of a scene, shrunk, with the labels moved to match."""

    pixels: Array
    boxes: Array
    landmarks: Array

    @classmethod
    def of(cls, image: Image.Image, scene: Scene, region: Array, scale: float) -> "Photo":
        """The (x1, y1, x2, y2) `region` of a scene's picture at `scale`."""
        corners = np.clip(region.reshape(2, 2), 0, image.size).astype(int)
        size = np.maximum(np.round((corners[1] - corners[0]) * scale), 1).astype(int)
        part = image.resize(size.tolist(), Image.Resampling.BICUBIC, tuple(corners.ravel()))

        def moved(landmarks: Array) -> Array:
            return (landmarks + 0.5 - corners[0]) * size / (corners[1] - corners[0]) - 0.5

        boxes = moved(scene.boxes.reshape(-1, 2, 2)).reshape(-1, 4)
        return cls(np.asarray(part), boxes, moved(scene.landmarks))

    @classmethod
    def around(cls, image: Image.Image, scene: Scene, index: int, largest: float) -> "Photo":
        """One face with its surroundings, shrunk until the face is at most `largest` pixels."""
        scene = replace(scene, boxes=scene.boxes[[index]], landmarks=scene.landmarks[[index]])
        size = float(box_sizes(scene.boxes[0]))
        region = boxes_around(box_centres(scene.boxes[0]), np.full(2, 2.3 * size))
        return cls.of(image, scene, region, min(1, largest / size))

    def view(self, window: Window) -> "Photo":
        """What a window shows. A rolled box is that of the ellipse inside the upright one."""
        sides = np.sqrt(box_sides(self.boxes) ** 2 @ window.basis**2) / window.step**2
        boxes = boxes_around(window.to_window(box_centres(self.boxes)), sides)
        return Photo(Picture(self.pixels).cut(window), boxes, window.to_window(self.landmarks))

    def mirrored(self) -> "Photo":
        """The mirror image."""
        last = self.pixels.shape[1] - 1
        pixels = Image.fromarray(self.pixels).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        boxes = self.boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (last, 0, last, 0)
        return Photo(np.asarray(pixels), boxes, self.landmarks[:, MIRRORED] * (-1, 1) + (last, 0))


def decode(scene: Scene) -> Image.Image:
    """A scene's picture as stored, which is how the sets are labelled."""
    return Image.open(scene.path).convert("RGB")


def labelled_sets(data: Path, *, held_out: bool) -> dict[str, list[Scene]]:
    """The scenes with faces of each set: the twentieth kept for validation, or the rest."""
    sets = {
        "wider": datasets.wider(data / "wider", "train"),
        "caltech": datasets.caltech(data / "caltech"),
        "five-point": datasets.five_point(data / "five-point"),
        "lfpw": datasets.lfpw(data / "lfpw"),
    }
    return {
        name: [scene for index, scene in enumerate(scenes) if (index % 20 == 19) == held_out]
        for name, scenes in sets.items()
    }
