"""The embedding: its network, examples and loss."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from mien.errors import ModelError
from mien.faces import Array
from mien.features import alignment
from mien.research.training import aligned, augment, conditions, people
from mien.research.training.close_up import standardise
from mien.research.training.loop import Recipe, planes, read_weights
from mien.weights import OnnxNetwork

DIMENSIONS = 128
STAGES = ((32, 0), (64, 2), (128, 2), (192, 2))
"""The channels and residual blocks after each halving."""

PROJECTION = "projection.1.weight"
BATCH = 128
SCALE, MARGIN = 32, 0.3
CLASS_LENGTH = 2
"""The length at which each person's vector is kept, which sets how fast it turns."""

TURNED_ODDS = 2.5
"""The named sets have few profiles, and the network would take them all for one person."""

FOLDER_ODDS = {"64x64": 0.6, "fiw": 1.3}
"""CelebA's small files lack detail and the chin, and few others show children as they grow."""

ENOUGH_PHOTOS = 40
"""Beyond so many, a person's share of the examples grows only as the root of their photos."""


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

    def __init__(self, size: tuple[int, int] = aligned.SIZE) -> None:
        super().__init__()
        self.size = size
        layers: list[nn.Module] = []
        inputs = 3
        for channels, blocks in STAGES:
            layers += [convolution(inputs, channels, 2), nn.ReLU(inplace=True)]
            layers += [Residual(channels) for _ in range(blocks)]
            inputs = channels
        self.body = nn.Sequential(*layers)
        self.projection = nn.Sequential(
            nn.Dropout(0.1),
            nn.Conv2d(inputs, DIMENSIONS, size[1] // 16, bias=False),
            nn.BatchNorm2d(DIMENSIONS),
        )

    @classmethod
    def of(cls, path: Path) -> "Embedding":
        """A checkpoint's network. If it lacks the last block, that starts by changing nothing."""
        saved = {key.removeprefix("network."): v for key, v in read_weights(path).items()}
        saved.pop("head", None)
        if PROJECTION not in saved:
            raise ModelError(f"{path} is not a checkpoint of this network")
        height = 16 * saved[PROJECTION].shape[2]
        network = cls((height * alignment.SIZE[0] // alignment.SIZE[1], height))
        network.body[-1].get_parameter("second.1.weight").data.zero_()
        network.load_state_dict(network.state_dict() | saved)
        return network

    def forward(self, pixels: Tensor) -> Tensor:
        """(n, 128) vectors."""
        vectors: Tensor = self.projection(self.body(standardise(pixels)))
        return vectors.flatten(1).float()


class EmbeddingRecipe(Recipe):
    """CosFace over the people who are not set aside; a nameless face is a person of its own."""

    rate, decay = 1.7e-3, 0.1
    network: Embedding

    def __init__(self, data: Path, close_up: OnnxNetwork, cache: Path) -> None:
        super().__init__()
        self.network, split = Embedding(), people.split(data)
        albums = list(people.named(data, split).values())
        self.named = len(albums)
        nameless = people.fairface(data, held_out=False) + people.all_age(data, held_out=False)
        albums += [[path] for path in nameless]
        paths = [path for album in albums for path in album]
        crops = aligned.cached(paths, close_up, cache)
        profiles = [
            aligned.crop(Image.fromarray(photo.pixels), photo.landmarks[0])
            for photo in people.turned_faces(data, held_out=False, largest=96)
        ]
        self.crops = [*crops, *profiles]
        self.sets = [path.relative_to(data).parts[:2] for path in paths] + [()] * len(profiles)
        counts = np.array([len(album) for album in albums] + [1] * len(profiles))
        self.persons = np.repeat(np.arange(len(counts)), counts)
        odds = np.minimum(ENOUGH_PHOTOS / counts, 1)[self.persons] ** 0.5
        odds *= [np.prod([FOLDER_ODDS.get(name, 1) for name in folders]) for folders in self.sets]
        odds[people.turned(np.array([crop["landmarks"] for crop in self.crops]))] *= TURNED_ODDS
        odds[: len(crops)] *= crops["logit"] > -1
        self.odds = np.cumsum(odds) / np.sum(odds)
        self.head = nn.Parameter(torch.randn(len(counts), DIMENSIONS))
        held = [path for album in split.validation.values() for path in album[:4]]
        self.held = aligned.middle(aligned.cached(held, close_up, cache))

    def start_from(self, path: Path) -> None:
        """Take a checkpoint's network, and start each person at the mean of their vectors.

        One for a coarser window is grown, by interpolating the weights of its last layer.
        """
        former = Embedding.of(path).eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        first_ten = np.arange(len(self.persons)) - np.searchsorted(self.persons, self.persons) < 10
        self.head.data.mul_(1e-4)
        for rows in np.array_split(np.flatnonzero(first_ten), first_ten.sum() // BATCH + 1):
            pixels = aligned.middle(np.array([self.crops[row] for row in rows], aligned.CROP))
            shrunk = functional.interpolate(
                planes(torch.from_numpy(pixels)), former.size[::-1], mode="bilinear", antialias=True
            )
            with torch.no_grad():
                vectors = functional.normalize(former(shrunk))
            self.head.data.index_add_(0, torch.from_numpy(self.persons[rows]), vectors)
        weights = former.state_dict()
        last, own = weights[PROJECTION], self.network.state_dict()[PROJECTION]
        spread = functional.interpolate(last, own.shape[2:], mode="bilinear")
        self.network.load_state_dict(weights | {PROJECTION: spread * last.numel() / own.numel()})

    def example(self, row: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """A crop under some hard conditions, and the grid at which to read it."""
        pixels, landmarks = self.crops[row]["pixels"], self.crops[row]["landmarks"]
        bare = (kind := rng.random()) > 0.09
        if not bare and "rof" not in self.sets[row]:  # where many wear real ones
            paint = conditions.mask if kind < 0.05 else conditions.sunglasses
            pixels = paint(pixels, landmarks, rng)
        if bare and rng.random() < 0.1:
            pixels = conditions.side_light(pixels, landmarks, rng)
        if rng.random() < 0.12:
            pixels = conditions.blur(pixels, landmarks, rng)
        if bare and rng.random() < 0.1:
            augment.occlude(pixels := pixels.copy(), rng, largest=0.45)
        if rng.random() < 0.06:
            augment.frame(pixels := pixels.copy(), np.array([7, 4, 85, 100]), rng)
        grid = aligned.jittered(rng)
        turning = 0.15 if self.persons[row] < self.named else 0.4
        if rng.random() < turning and aligned.frontal(landmarks):
            grid = aligned.turned(grid, rng.uniform(-0.6, 0.6), rng.uniform(-0.55, 0.55))
        return pixels, grid[:, ::-1] if rng.random() < 0.5 else grid

    def batch(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """Faces, and the number of each one's person."""
        rows = np.searchsorted(self.odds, rng.random(BATCH))
        pixels, grids = zip(*(self.example(row, rng) for row in rows), strict=True)
        return aligned.resampled(pixels, grids), self.persons[rows]

    def loss(self, *batch: Tensor) -> Tensor:
        """Cross-entropy over cosines, with a margin taken off the right person's."""
        pixels, persons = batch
        vectors = self.network(augment.relight(pixels, grey=0.15, darkest=0.25))
        # Outside the graph, since the gradient through so many norms would cost a tenth of a step.
        self.head.data.mul_(CLASS_LENGTH / self.head.data.norm(dim=1, keepdim=True))
        logits = (SCALE / CLASS_LENGTH * functional.normalize(vectors) @ self.head.T).float()
        logits.data[torch.arange(len(persons)), persons] -= SCALE * MARGIN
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
