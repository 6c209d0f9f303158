"""The locator's training photos, decoded once and kept in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from mien.faces import MIRRORED, Array, box_centres, box_sides, box_sizes, boxes_around
from mien.localization.locator import Locator
from mien.media.pictures import Picture
from mien.media.windows import Window
from mien.research.evaluation import datasets, training_sets
from mien.research.evaluation.datasets import Scene

SURELY_A_FACE = 0.89
"""By eye, most finds above this in the colour negatives are people, and most below are not."""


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
    """The scenes with faces of each set: those kept for validation, or the rest.

    That is a twentieth, but a fifth of `wider-more`, whose events the other scenes lack.
    """
    sets = {
        "wider": datasets.wider(data / "wider", "train"),
        "caltech": datasets.caltech(data / "caltech"),
        "five-point": datasets.five_point(data / "five-point"),
        "lfpw": datasets.lfpw(data / "lfpw"),
    }
    further: dict[str, Callable[[Path], list[Scene]]] = {
        "wider-more": lambda folder: datasets.wider(data / "wider", "train", folder),
        "helen": lambda folder: datasets.lfpw(folder, ".jpg"),
        "mafa": lambda folder: training_sets.covered_faces(folder, ".jpg"),
        "masks": lambda folder: training_sets.covered_faces(folder, ".png"),
    }
    sets |= {name: read(data / name) for name, read in further.items() if (data / name).exists()}
    known = {scene.path.name for scene in sets["wider"]}
    more = [scene for scene in sets.pop("wider-more", []) if scene.path.name not in known]

    def part(scenes: list[Scene], every: int) -> list[Scene]:
        return [scene for n, scene in enumerate(scenes, 1) if (n % every == 0) == held_out]

    sets = {name: part(scenes, 20) for name, scenes in sets.items()}
    sets["wider"] += part(more, 5)
    return sets


def negatives(data: Path, locator: Locator, *, held_out: bool) -> Iterator[tuple[Scene, Array]]:
    """Pictures without faces, each with the boxes that an eager wide pass proposes in it.

    A tenth is held out. Some colour pictures do show people, so those go in which the `locator`
    is sure of a face.
    """
    scenes = datasets.backgrounds(data / "backgrounds", held_out=held_out)
    for folder in (data / name for name in ("rooms", "flowers", "voc")):
        found = training_sets.without_people(folder) if folder.exists() else []
        scenes += [scene for n, scene in enumerate(found) if (n % 10 == 0) == held_out]
    for scene in scenes:
        picture = Picture(decode(scene))
        boxes, scores = proposals(locator, picture)
        faces = locator.examine(picture, boxes[:3], scores[:3])
        if all(face.confidence < SURELY_A_FACE for face in faces):
            yield scene, boxes


def proposals(locator: Locator, picture: Picture) -> tuple[Array, Array]:
    """The wide pass's boxes and scores, down to a low floor."""
    return replace(locator, min_confidence=0.2).propose(picture, locator.min_face)
