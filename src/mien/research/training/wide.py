"""The wide pass: its network, examples and loss."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from mien.faces import Array, box_centres, box_sides, box_sizes, boxes_around
from mien.localization import geometry
from mien.localization.locator import Locator
from mien.localization.wide import propose
from mien.media.pictures import Picture
from mien.media.windows import Window
from mien.research.evaluation.datasets import Scene
from mien.research.evaluation.metrics import average_precision
from mien.research.training import augment, people, pyramid
from mien.research.training.loop import Recipe, planes
from mien.research.training.photos import Photo, decode, labelled_sets, negatives

TILE = 128
"""A training picture is two by two tiles of this side, each from another photo."""

MID_GREY, CONTRAST = 128, 64
PICTURES = 16

FAINT = 0.6
"""The height of the blob on a face that was too hidden or blurred to get landmarks."""

CELLS = geometry.cells(2 * TILE, 2 * TILE)
SIZES = np.array(
    [{8: (15, 44), 16: (32, 88), 32: (64, 135)}[int(stride)] for stride in CELLS[:, 2]]
)
"""The face sizes that each cell answers for."""


class Wide(nn.Module):
    """Pictures to (n, 5, cells): a logit, the centre's offset in strides, and the log sides."""

    def __init__(self, iterations: int | None = None) -> None:
        super().__init__()
        self.iterations = iterations
        self.pyramid = pyramid.Pyramid(pyramid.wide())
        quantities = self.pyramid.configuration.quantities
        self.heads = nn.ModuleDict({z: nn.Conv2d(quantities[z], 5, 1) for z in ("L0", "L1", "L2")})
        for head in self.heads.values():
            head.get_parameter("weight").data.mul_(0.1)
            head.get_parameter("bias").data.copy_(torch.tensor([-4.5, 0, 0, 0, 0]))

    def answers(self, pixels: Tensor) -> list[Tensor]:
        """The answer after each iteration."""

        def read(state: pyramid.State, layer: str) -> Tensor:
            weight, bias = self.heads[layer].parameters()
            units = state[layer].permute(0, 2, 3, 1).reshape(pixels.shape[0], -1, weight.shape[1])
            return (units @ weight.flatten(1).T).transpose(1, 2).float() + bias[:, None]

        return [
            torch.cat([read(state, layer) for layer in self.heads], 2)
            for state in self.pyramid({"image": (pixels - MID_GREY) / CONTRAST}, self.iterations)
        ]

    def forward(self, pixels: Tensor) -> Tensor:
        """The answer after the last iteration."""
        return self.answers(pixels)[-1]


@dataclass(frozen=True)
class Source:
    """A photo at resolutions that fall by half."""

    levels: list[Photo]
    complete: bool

    @classmethod
    def of(cls, scene: Scene) -> "Source":
        """Keep a scene only as finely as its faces need."""
        image, sizes = decode(scene), box_sizes(scene.boxes)
        if not scene.complete:
            return cls([Photo.around(image, scene, int(sizes.argmax()), largest=64)], False)
        crowded = ((sizes > 12) & (sizes < 40)).sum() >= 3
        scales = (1, 1 / 2, 1 / 4) if crowded else (1 / 2, 1 / 4)
        whole = np.array([0, 0, *image.size])
        return cls([Photo.of(image, scene, whole, scale) for scale in scales], True)

    @classmethod
    def near(cls, image: Image.Image, scene: Scene, box: Array) -> "Source":
        """The surroundings of a box in a picture without faces."""
        scale = 2.0 ** -max(math.ceil(math.log2(box_sizes(box) / 100)), 0)
        region = boxes_around(box_centres(box), np.full(2, 1.25 * TILE / scale))
        return cls([Photo.of(image, scene, region, scale)], True)

    def view(self, centre: Array, step: float, roll: float, *, exact: bool) -> Photo:
        """A tile, placed in the finest level's pixels and cut from the coarsest that suffices.

        An `exact` tile takes a level's pixels as they are. Interpolation softens all others, and a
        network that has seen only those finds faces in every sharp texture.
        """
        level = int(np.clip(np.log2(step * (1.42 if exact else 1.1)), 0, len(self.levels) - 1))
        (x, y), step = (centre + 0.5) / 2**level - 0.5, step / 2**level
        if exact and 0.7 < step < 1.42:
            x, y, step, roll = int(x) + 0.5, int(y) + 0.5, 1, 0
        return self.levels[level].view(Window(x, y, step, roll, (TILE, TILE)))


def faint(photo: Photo) -> Array:
    """Which faces were too hidden or blurred for their labeller to place points."""
    return np.isnan(photo.landmarks[:, 0, 0])


def targets(boxes: Array, unclear: Array, known: Array) -> tuple[Array, Array]:
    """Each cell's true box and blob height (zero for none), and whether it may be background.

    Nothing is taught at the rim of a blob, on a face just outside a layer's sizes, or on a small
    `unclear` face, which would teach the network to see faces everywhere.
    """
    sizes = box_sizes(boxes)
    wanted = np.zeros((len(CELLS), 5), np.float32)
    if len(boxes):
        centres, stride = box_centres(boxes).astype(np.float32), CELLS[:, 2:]
        distance = np.hypot(*(CELLS[:, [axis]] - centres[:, axis] for axis in (0, 1)))
        low, high = SIZES.T[..., None]
        radius = np.maximum(0.75 * stride, 0.22 * sizes)
        owns = (sizes >= low) & (sizes <= high) & (distance < radius) & ~(unclear & (sizes < 24))
        near = (
            (sizes > low / 2)
            & (sizes < 1.4 * high)
            & (distance < np.maximum(1.3 * radius, 0.4 * sizes))
        )
        known = known & ~near.any(1)
        rows = owns.any(1)
        labels = np.column_stack([boxes, np.where(unclear, FAINT, 1)])
        wanted[rows] = labels[np.where(owns, distance, np.inf)[rows].argmin(1)]
    return wanted, known


class WideRecipe(Recipe):
    """Tiles of scenes, web faces and backgrounds, sampled by face size."""

    rate, decay = 2e-3, 0.03

    def __init__(self, data: Path, locator: Locator) -> None:
        super().__init__()
        self.network = Wide()
        sets = labelled_sets(data, held_out=False)
        self.scenes = [Source.of(scene) for scene in sets.pop("wider")]
        self.portraits = [Source.of(scene) for scenes in sets.values() for scene in scenes]
        self.backgrounds = []
        for scene, mistaken in negatives(data, locator, held_out=False):
            image = decode(scene)
            middle = boxes_around(np.divide(image.size, 2), np.full(2, min(image.size) / 2))
            self.backgrounds += [Source.near(image, scene, box) for box in (middle, *mistaken[:4])]
        self.faces = [
            (source, int(index))
            for source in self.scenes
            for index in np.flatnonzero(
                box_sizes(source.levels[0].boxes) >= np.where(faint(source.levels[0]), 24, 14)
            )
        ]
        odds = [
            len(source.levels[0].boxes) ** -0.5
            * (1 + people.turned(source.levels[0].landmarks[[index]])[0])
            for source, index in self.faces
        ]
        self.odds = np.cumsum(odds) / np.sum(odds)
        self.held = labelled_sets(data, held_out=True)["wider"]

    def tile(self, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
        """A tile's pixels, its boxes, which are faint, and the box within which every face is
        labelled.
        """
        kind = rng.random()
        index: int | None
        roll = rng.uniform(-1, 1) * rng.choice((0, 0.7, math.pi), p=(0.72, 0.2, 0.08))
        if kind < 0.72:
            source, index = self.faces[np.searchsorted(self.odds, rng.random())]
            if kind < 0.17:
                source, index = self.portraits[rng.integers(len(self.portraits))], 0
            box = source.levels[0].boxes[index]
            size = float(box_sizes(box))
            low, high = (16, 1.3 * size) if source.complete else (24, 3 * size + 20)
            huge = size > 50 and rng.random() < 0.2  # parts of a face are not faces
            step = size / (
                size * rng.uniform(2, 3.5)
                if huge
                else augment.log_uniform(rng, low, min(high, 130))
            )
            centre = box_centres(box) + rng.uniform(-1, 1, 2) * max(56 * step - size / 3, size / 3)
        elif kind > 0.87:
            source, index = self.backgrounds[rng.integers(len(self.backgrounds))], None
            step = augment.log_uniform(rng, 0.65, 1.25)
            centre = rng.uniform(0.4, 0.6, 2) * source.levels[0].pixels.shape[1::-1]
        else:
            source, index = self.scenes[rng.integers(len(self.scenes))], None
            step = augment.log_uniform(rng, 0.55, 0.004 * source.levels[0].pixels.shape[1] + 0.75)
            centre = rng.uniform(0.15, 0.85, 2) * source.levels[0].pixels.shape[1::-1]
        view = source.view(centre, step, roll, exact=not roll and rng.random() < 0.7)
        if rng.random() < 0.5:
            view = view.mirrored()
        pixels = view.pixels
        unclear = faint(view) & source.complete
        if index is not None and box_sizes(view.boxes[index]) > 28 and not unclear[index]:
            pixels = augment.hinder(pixels, view.boxes[index], view.landmarks[index], rng)
        if rng.random() < 0.08:
            pixels = augment.degrade(pixels, rng, smallest=0.35)
        if index is not None and box_sizes(view.boxes[index]) > 32 and rng.random() < 0.12:
            augment.frame(pixels := pixels.copy(), view.boxes[index], rng)
        known = np.array([0, 0, TILE, TILE])
        if not source.complete:
            known = boxes_around(box_centres(view.boxes[0]), 1.4 * box_sides(view.boxes[0]))
        x, y = box_centres(view.boxes).T
        inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < TILE)
        shown = pixels[y[inside].astype(int), x[inside].astype(int)].any(1)
        return pixels, view.boxes[inside][shown], unclear[inside][shown], known.clip(0, TILE)

    def picture(self, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Four tiles as one picture, with each cell's target."""
        pixels = np.empty((2 * TILE, 2 * TILE, 3), np.uint8)
        boxes, unclear, known = [], [], np.zeros(len(CELLS), bool)
        for x, y in ((0, 0), (TILE, 0), (0, TILE), (TILE, TILE)):
            pixels[y : y + TILE, x : x + TILE], faces, marks, labelled = self.tile(rng)
            boxes.append(faces + np.array([x, y, x, y]))
            unclear.append(marks)
            within = CELLS[:, :2] - (x, y)
            known |= ((within > labelled[:2]) & (within < labelled[2:])).all(1)
        return pixels, *targets(np.concatenate(boxes), np.concatenate(unclear), known)

    def batch(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """Pictures, their cells' true boxes, and which cells are known."""
        pictures = [self.picture(rng) for _ in range(PICTURES)]
        return tuple(np.stack(part) for part in zip(*pictures, strict=True))

    def loss(self, *batch: Tensor) -> Tensor:
        """A blob as high as its box is good, and the box, after each iteration."""
        pixels, wanted, known = batch
        network = self.network
        assert isinstance(network, Wide)
        owned = wanted[..., 2] > wanted[..., 0]
        true = wanted[owned]
        grid = torch.from_numpy(CELLS).to(pixels.device)[owned.nonzero()[:, 1]]
        centres = ((true[:, :2] + true[:, 2:4]) / 2 - grid[:, :2]) / grid[:, 2:]
        sides = (true[:, 2:4] - true[:, :2]) / grid[:, 2:]
        total = torch.zeros((), device=pixels.device)
        relit = augment.relight(pixels[: PICTURES // 2], grey=0.35, darkest=0.2)
        answers = network.answers(torch.cat([relit, planes(pixels[PICTURES // 2 :])]))
        for answer in answers:
            logits, found = answer[:, 0], answer[:, 1:].transpose(1, 2)[owned]
            found_sides = geometry.BOX_UNIT * found[:, 2:].clamp(max=4).exp()
            shift = (found[:, :2] - centres).abs()
            common = ((found_sides + sides) / 2 - shift).minimum(found_sides.minimum(sides))
            shared = common.clamp(min=0).prod(1)
            overlap = shared / (found_sides.prod(1) + sides.prod(1) - shared)
            box = 1 - overlap + (shift / sides).square().sum(1)
            height = torch.zeros_like(logits)
            height[owned] = (overlap.detach() / 0.75).clamp(max=1) * true[:, 4]
            blob = functional.binary_cross_entropy_with_logits(logits, height, reduction="none")
            blob = blob * (logits.sigmoid() - height).square() * (known | owned)
            total = total + (4 * blob.sum() + 2 * box.sum()) / (15 * PICTURES)
        return total / len(answers)

    def validate(self) -> dict[str, float]:
        """Average precision on held-out scenes, without the close-up."""
        device = next(self.parameters()).device

        def run(pixels: Array) -> Array:
            return self.network(planes(torch.tensor(pixels, device=device))).cpu().numpy()

        scenes = self.held[::3]
        found = [propose(run, Picture(decode(scene)), 20, 0.3) for scene in scenes]
        return {"AP": average_precision(found, [scene.boxes for scene in scenes], 32)}
