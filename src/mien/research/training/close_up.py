"""The close-up: its network, examples and loss."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from mien.faces import Array, box_centres, box_sides, box_sizes, boxes_around, iou, roll_of
from mien.localization.close_up import CLOSE_ZOOM
from mien.localization.geometry import CLOSE_UP, box_window
from mien.localization.locator import Locator
from mien.media.pictures import Picture
from mien.research.evaluation.datasets import Scene
from mien.research.evaluation.metrics import d_eye
from mien.research.training import augment, pyramid
from mien.research.training.loop import Recipe, planes
from mien.research.training.photos import Photo, decode, labelled_sets, negatives, proposals

STRIDE = 4
MIDDLE = (CLOSE_UP - 1) / 2
FACES, OTHERS = 88, 40
"""How many of each a batch holds."""

TRUST = {"wider": 0.6, "caltech": 0.35, "five-point": 1.0, "lfpw": 1.5, "helen": 1.5}
"""The weight of each set's points, by how exactly they are placed."""


def standardise(pixels: Tensor) -> Tensor:
    """Give each picture zero mean and nearly unit contrast, so that dim ones look the same."""
    centred = pixels - pixels.mean((1, 2, 3), keepdim=True)
    return centred / (centred.abs().mean((1, 2, 3), keepdim=True) + 4)


class CloseUp(nn.Module):
    """Windows to points (n, 4, 2), boxes (n, 4) and the logit (n,) of being a face."""

    places: Tensor

    def __init__(self, iterations: int | None = None) -> None:
        super().__init__()
        self.iterations = iterations
        self.pyramid = pyramid.Pyramid(pyramid.close_up())
        quantities = self.pyramid.configuration.quantities
        self.blob_head = nn.Conv2d(quantities["L0"], 4 * 3, 1)
        self.face_head = nn.Conv2d(quantities["L2"], 5, CLOSE_UP // 16)
        for parameter in (*self.blob_head.parameters(), *self.face_head.parameters()):
            parameter.data.mul_(0.1)
        line = torch.arange(0, CLOSE_UP, STRIDE) + (STRIDE - 1) / 2
        places = torch.stack(torch.meshgrid(line, line, indexing="xy")).flatten(1)
        self.register_buffer("places", places, persistent=False)

    def read(self, state: pyramid.State) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each point's blob logits and each cell's vote for its place; the box; the face logit."""
        blobs = self.blob_head(state["L0"]).float().reshape(-1, 4, 3, self.places.shape[1])
        face = self.face_head(state["L2"]).float().flatten(1)
        centres, half = MIDDLE + 8 * face[:, :2], 20 * (face[:, 2:4] / 4).exp()
        boxes = torch.cat([centres - half, centres + half], 1)
        return blobs[:, :, :1], self.places + STRIDE * blobs[:, :, 1:], boxes, face[:, 4]

    def states(self, pixels: Tensor) -> list[pyramid.State]:
        """The pyramid's state after each iteration."""
        return self.pyramid({"image": standardise(pixels)}, self.iterations)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """The answer after the last iteration."""
        blobs, votes, boxes, logits = self.read(self.states(pixels)[-1])
        return (blobs.softmax(-1) * votes).sum(-1), boxes, logits


def mistakes(scene: Scene, proposed: Array, rng: np.random.Generator) -> Array:
    """Boxes without a face: the wide pass's surest errors, and some at random or beside a face."""
    extent = np.array(decode(scene).size if not len(scene.boxes) else scene.boxes[:, 2:].max(0))
    sizes = np.exp(rng.uniform(3, 5.3, (2, 1)))
    boxes = [boxes_around(rng.random((2, 2)) * extent, sizes * (0.9, 1.15))]
    for box in rng.permutation(scene.boxes[box_sizes(scene.boxes) > 40])[:1]:
        centre = box_centres(box) + box_sides(box) * rng.uniform(-0.6, 0.6, (2, 2))
        boxes.append(boxes_around(centre, box_sides(box) * np.exp(rng.uniform(-1.3, 0.3, (2, 1)))))
    found = np.concatenate([*boxes, proposed])
    clear = iou(found, scene.boxes).max(1, initial=0) < 0.2
    inside = ((box_centres(found) > 0) & (box_centres(found) < extent)).all(1)
    return found[clear & inside & (box_sizes(found) > 14)][:28]


class CloseUpRecipe(Recipe):
    """Jittered true faces against the wide pass's mistakes."""

    rate, decay = 1.5e-3, 0.05

    def __init__(self, data: Path, locator: Locator) -> None:
        super().__init__()
        self.network = CloseUp()
        rng = np.random.default_rng(0)
        self.faces: list[tuple[Photo, float, bool]] = []
        self.others: list[Photo] = []

        def learn_from(image: Image.Image, scene: Scene, boxes: Array) -> None:
            wrong = replace(scene, boxes=boxes, landmarks=np.full((len(boxes), 4, 2), np.nan))
            self.others += [Photo.around(image, wrong, n, 60) for n in range(len(boxes))]

        for name, scenes in labelled_sets(data, held_out=False).items():
            for scene in scenes:
                image = decode(scene)
                for index in np.flatnonzero(box_sizes(scene.boxes) >= 16):
                    photo = Photo.around(image, scene, int(index), largest=72)
                    self.faces.append((photo, TRUST.get(name, 0.8), scene.complete))
                if scene.complete:
                    proposed = proposals(locator, Picture(image))[0]
                    learn_from(image, scene, mistakes(scene, proposed, rng))
        for scene, proposed in negatives(data, locator, held_out=False):
            learn_from(decode(scene), scene, mistakes(scene, proposed, rng)[1:])
        odds = [
            np.clip(box_sizes(photo.boxes[0]) / 48, 0.4, 1)
            * (1.5 if boxed else trust)
            * (0.4 if np.isnan(photo.landmarks).any() else 1)
            for photo, trust, boxed in self.faces
        ]
        self.odds = np.cumsum(odds) / np.sum(odds)
        held = labelled_sets(data, held_out=True)
        views = [
            Photo.around(decode(scene), scene, 0, 72)
            for name in ("five-point", "lfpw", "helen")
            for scene in held.get(name, [])
        ]
        self.held = [photo.view(box_window(photo.boxes[0], CLOSE_ZOOM)) for photo in views]

    def example(self, photo: Photo, rng: np.random.Generator, *, face: bool) -> Photo:
        """A random view, as loose as the wide pass's boxes or as tight as a close look."""
        if rng.random() < (0.55 if face else 0.25):
            zoom, slip = CLOSE_ZOOM * rng.uniform(0.88, 1.1), 2.0
            roll = rng.normal(0, 0.1) + np.nan_to_num(roll_of(photo.landmarks[0]))
        else:
            zoom, slip = augment.log_uniform(rng, 0.75 if face else 0.9, 1.4), 3.2 if face else 2.0
            roll = rng.uniform(-1, 1) * rng.choice((0.17, 0.7, math.pi), p=(0.64, 0.22, 0.14))
        window = box_window(photo.boxes[0], zoom)
        dx, dy = rng.normal(0, slip, 2).clip(-10, 10) * window.step
        view = photo.view(replace(window, x=window.x + dx, y=window.y + dy, roll=roll))
        if rng.random() < 0.5:
            view = view.mirrored()
        pixels = view.pixels
        if face:
            pixels = augment.hinder(pixels, view.boxes[0], view.landmarks[0], rng)
        if rng.random() < 0.15:
            pixels = augment.degrade(pixels, rng, smallest=0.35)
        pixels = pixels.copy()
        if rng.random() < 0.05:
            augment.occlude(pixels, rng, largest=0.45)
        if rng.random() < 0.08:
            augment.frame(pixels, view.boxes[0], rng)
        return replace(view, pixels=pixels)

    def batch(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """Windows, of which the first are faces; their points and boxes; the weights of those."""
        chosen = [self.faces[index] for index in np.searchsorted(self.odds, rng.random(FACES))]
        faces = [self.example(photo, rng, face=True) for photo, _, _ in chosen]
        picks = rng.integers(len(self.others), size=OTHERS)
        others = [self.example(self.others[index], rng, face=False) for index in picks]
        landmarks = np.concatenate([view.landmarks for view in faces])
        weights = np.array(
            [
                (trust * (box_sizes(p.boxes[0]) / 72) ** 1.5, 1 if boxed else 0.1)
                for p, trust, boxed in chosen
            ]
        )
        weights[np.isnan(landmarks).any((1, 2)), 0] = 0
        labels = np.nan_to_num(landmarks), np.concatenate([view.boxes for view in faces]), weights
        pixels = np.stack([view.pixels for view in faces + others])
        return pixels, *(label.astype(np.float32) for label in labels)

    def loss(self, *batch: Tensor) -> Tensor:
        """Blobs, points, box and face check, weighted by the iteration as in equation 2."""
        pixels, landmarks, boxes, weights = batch
        network = self.network
        assert isinstance(network, CloseUp)
        is_face = (torch.arange(len(pixels), device=pixels.device) < FACES).float()
        wanted = (-(network.places - landmarks[..., None]).square().sum(2) / 12).softmax(-1)
        emphasis = weights[:, :1] * torch.tensor([1.7, 1.7, 0.2, 0.4], device=pixels.device)
        total = torch.zeros((), device=pixels.device)
        states = network.states(augment.relight(pixels, grey=0.3, darkest=0.15))
        for t, state in enumerate(states, 1):
            blobs, votes, found, logits = network.read(state)
            blobs, votes = blobs[:FACES], votes[:FACES]
            blob = -(wanted * blobs[:, :, 0].log_softmax(-1)).sum(-1)
            vote = (wanted * (votes - landmarks[..., None]).abs().sum(2)).sum(-1)
            error = ((blobs.softmax(-1) * votes).sum(-1) - landmarks).norm(dim=-1)
            place = (emphasis * (0.3 * blob + 0.3 * vote + 6 * error.log1p())).mean()
            box = (weights[:, 1:] * (found[:FACES] - boxes).abs()).mean()
            check = functional.binary_cross_entropy_with_logits(logits, is_face)
            total = total + t**2 * (place + 0.5 * box + 5 * check)
        return total / sum(t**2 for t in range(1, len(states) + 1))

    def validate(self) -> dict[str, float]:
        """`d_eye` on held-out web faces."""
        pixels = torch.from_numpy(np.stack([view.pixels for view in self.held]))
        found = self.network(planes(pixels.to(next(self.parameters()).device)))[0].cpu().numpy()
        errors = d_eye(found[:, :2], np.concatenate([view.landmarks for view in self.held])[:, :2])
        return {"median d_eye": float(np.median(errors)), "under 0.1": float(np.mean(errors < 0.1))}
