"""The embedding: its network, examples and loss."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from mien.faces import Array, axis_of
from mien.features.alignment import SIZE, embedding_window
from mien.localization.close_up import look
from mien.localization.geometry import box_window
from mien.media.pictures import Picture
from mien.research.evaluation.datasets import pointed
from mien.research.training import augment, people
from mien.research.training.close_up import standardise
from mien.research.training.loop import Recipe, planes
from mien.research.training.photos import Photo
from mien.weights import OnnxNetwork

DIMENSIONS = 128
BATCH = 256
SCALE, MARGIN = 32, 0.3
TURNED_ODDS = 2
"""The named sets have few profiles, and the network would take them all for one person."""


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """A 3x3 convolution with batch normalisation."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
    )


class Residual(nn.Module):
    """Two convolutions whose result is added to their input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = convolution(channels, channels), convolution(channels, channels)
        self.second[1].get_parameter("weight").data.fill_(0.3)

    def forward(self, values: Tensor) -> Tensor:
        """The refined values."""
        refined: Tensor = values + self.second(self.first(values).relu_())
        return refined


class Embedding(nn.Module):
    """Aligned faces to vectors, whose direction is the identity and whose length the quality."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 3
        for channels, blocks in ((32, 0), (64, 2), (128, 2), (192, 1)):
            layers += [convolution(inputs, channels, 2), nn.ReLU(inplace=True)]
            layers += [Residual(channels) for _ in range(blocks)]
            inputs = channels
        self.body = nn.Sequential(*layers)
        self.projection = nn.Sequential(
            nn.Dropout(0.1),
            nn.Conv2d(inputs, DIMENSIONS, 4, bias=False),
            nn.BatchNorm2d(DIMENSIONS),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """(n, 128) vectors."""
        vectors: Tensor = self.projection(self.body(standardise(pixels)))
        return vectors.flatten(1).float()


def located(path: Path, close_up: OnnxNetwork) -> Photo:
    """The face in an aligned file, with the close-up's points, a little finer than the network."""
    image = Image.open(path).convert("RGB")
    (seen,) = look(close_up, Picture(image), [box_window(people.usual_box(image.size))])
    landmarks = np.array([seen.landmarks])
    between, down = axis_of(landmarks[0])
    length = float(np.clip(np.hypot(*down), image.height / 8, image.height / 2))
    between = between.clip(0, image.size)
    region = np.tile(between, 2) + length * np.array([-1.5, -1.5, 1.5, 2])
    return Photo.of(image, pointed(path, landmarks), region, min(1, 30 / length))


class EmbeddingRecipe(Recipe):
    """CosFace over the people who are not set aside; a nameless face is a person of its own."""

    rate, decay = 4e-3, 0.1

    def __init__(self, data: Path, close_up: OnnxNetwork) -> None:
        super().__init__()
        split = people.split(data)
        self.network = Embedding()
        self.faces = [
            (located(path, close_up), person)
            for person, paths in enumerate(split.training.values())
            for path in paths
        ]
        nameless = people.turned_faces(data, held_out=False, largest=64)
        self.faces += [(photo, n) for n, photo in enumerate(nameless, len(split.training))]
        odds = [TURNED_ODDS if people.turned(photo.landmarks)[0] else 1 for photo, _ in self.faces]
        self.odds = np.cumsum(odds) / np.sum(odds)
        self.head = nn.Parameter(torch.randn(self.faces[-1][1] + 1, DIMENSIONS) * 0.05)
        held = [
            located(path, close_up) for paths in split.validation.values() for path in paths[:4]
        ]
        self.held = np.stack(
            [photo.view(embedding_window(photo.landmarks[0])).pixels for photo in held]
        )

    def example(self, photo: Photo, rng: np.random.Generator) -> Array:
        """An aligned face, slightly misplaced, and sometimes blurred, covered or cut off."""
        window = embedding_window(photo.landmarks[0])
        dx, dy, zoom, roll = rng.normal(0, (window.step, window.step, 0.04, 0.05)).tolist()
        window = replace(
            window,
            x=window.x + dx,
            y=window.y + dy,
            step=window.step * (1 + zoom),
            roll=window.roll + roll,
        )
        pixels = window.cut(Image.fromarray(photo.pixels))
        if rng.random() < 0.15:
            pixels = augment.degrade(pixels, rng, smallest=0.35)
        pixels = pixels[:, :: rng.choice((-1, 1))].copy()
        if rng.random() < 0.25:
            augment.occlude(pixels, rng, largest=0.5)
        if rng.random() < 0.08:
            augment.frame(pixels, np.array([2, 0, SIZE[0] - 2, SIZE[1]]), rng)
        return pixels

    def batch(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """Faces, and the number of each one's person."""
        chosen = [self.faces[index] for index in np.searchsorted(self.odds, rng.random(BATCH))]
        pixels = np.stack([self.example(photo, rng) for photo, _ in chosen])
        return pixels, np.array([person for _, person in chosen])

    def loss(self, *batch: Tensor) -> Tensor:
        """Cross-entropy over cosines, with a margin taken off the right person's."""
        pixels, persons = batch
        vectors = self.network(augment.relight(pixels, grey=0.15, darkest=0.25))
        logits = (SCALE * functional.normalize(vectors) @ functional.normalize(self.head).T).float()
        logits[torch.arange(len(persons)), persons] -= SCALE * MARGIN
        return functional.cross_entropy(logits, persons)

    def validate(self) -> dict[str, float]:
        """The share of held-out people's pairs accepted when 1 in 1,000 wrong pairs is."""
        pixels = planes(torch.from_numpy(self.held).to(self.head.device))
        vectors = functional.normalize(
            torch.cat([self.network(part) for part in pixels.split(BATCH)])
        )
        cosines = (vectors @ vectors.T).cpu().numpy()
        first, second = np.triu_indices(len(cosines), 1)
        scores, same = cosines[first, second], first // 4 == second // 4
        return {"accepted": float(np.mean(scores[same] > np.quantile(scores[~same], 0.999)))}
