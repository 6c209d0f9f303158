"""Train Behnke's network (section 4): backpropagation through time, by RPROP or by Adam."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.faces import Array
from mien.localization import behnke
from mien.media.images import Source, load, named_errors
from mien.research.evaluation.metrics import d_eye
from mien.research.training import export, loop, pyramid, stepping

Optimiser = Literal["adam", "rprop"]
STEPS = {"adam": 20_000, "rprop": 6000}
RATES = {"adam": 3e-3, "rprop": 2.5e-4}
FINER = 4
"""Pictures are kept this many times finer than the network's input, to be moved without blur."""


class Behnke(nn.Module):
    """The paper's network. The first two excitatory quantities of L0 to L2 are the eyes' blobs."""

    def __init__(self, colours: int = 1) -> None:
        super().__init__()
        self.pyramid = pyramid.Pyramid(pyramid.behnke(colours))
        signed = [link for link in self.pyramid.links if link.signed]
        fan_in: Counter[str] = Counter()
        for link in signed:
            size = self.pyramid.templates(link)[0][0]
            fan_in[link.target] += len(size) if link.kind == "spread" else size.numel()
        for link in signed:  # a gain below 1 around every loop, with inhibition to match
            excitatory, inhibitory = self.pyramid.templates(link)
            excitatory.uniform_(0, 2 / fan_in[link.target])
            inhibitory.uniform_(-4 / fan_in[link.target], 0)

    def run(
        self, levels: list[Tensor], iterations: int, state: pyramid.State | None = None
    ) -> list[pyramid.State]:
        """The state after each iteration."""
        states: list[pyramid.State] = self.pyramid(
            {f"X{z}": x for z, x in enumerate(levels)}, iterations, state
        )
        return states

    def forward(self, x0: Tensor, x1: Tensor, x2: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        """One iteration, as exported: the next state less the start values, and the outputs."""
        start = self.pyramid.start(x0.shape[0])
        parts = state.split([value.shape[1:].numel() for value in start.values()], 1)
        before = {
            name: v + part.reshape(v.shape)
            for (name, v), part in zip(start.items(), parts, strict=True)
        }
        (after,) = self.run([x0, x1, x2], 1, before)
        return torch.cat([(after[name] - v).flatten(1) for name, v in start.items()], 1), *outputs(
            after
        )


def outputs(state: pyramid.State) -> list[Tensor]:
    """The blobs at each resolution."""
    return [state[f"E{z}"][:, :2] for z in range(3)]


def error(states: list[pyramid.State], wanted: list[Tensor]) -> Tensor:
    """Equation 2, as a mean over the pictures."""
    squares = [
        t * (found.float() - blobs).square().sum()
        for t, state in enumerate(states, 1)
        for found, blobs in zip(outputs(state), wanted, strict=True)
    ]
    return torch.stack(squares).sum() / len(wanted[0])


def resample(pictures: Tensor, theta: Array) -> Tensor:
    """Pictures under (n, 2, 3) affine maps, in coordinates that run from -1 to 1."""
    grid = functional.affine_grid(torch.tensor(theta).float(), list(pictures.shape), False)
    return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)


@dataclass(frozen=True)
class Examples:
    """Pictures (n, colours, 144, 192) and their eyes (n, 2, 2) on the network's finest grid."""

    pictures: Tensor
    eyes: Array

    @classmethod
    def read(cls, labelled: Sequence[tuple[Source, Array]], colours: int) -> "Examples":
        """Decode pictures whose eyes are known."""
        pictures, places = [], []
        for image, eyes in labelled:
            with named_errors(image):
                grid, steps, origin = behnke.subsample(load(image).image, colours, FINER)
            pictures.append(torch.from_numpy(grid).half())
            places.append(((eyes - origin) / steps + 0.5) / FINER - 0.5)
        return cls(torch.stack(pictures), np.array(places))

    def plain(self, chosen: Array) -> tuple[Array, Array]:
        """Some pictures at the network's size, and their eyes."""
        return functional.avg_pool2d(self.pictures[chosen].float(), FINER).numpy(), self.eyes[
            chosen
        ]

    def varied(self, chosen: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Likewise, each mirrored, moved, scaled, rolled and relit at random."""
        count, half = len(chosen), np.array([behnke.WIDTH, behnke.HEIGHT]) / 2
        turn = np.exp(rng.uniform(-0.15, 0.15, count) + 1j * rng.uniform(-0.15, 0.15, count))
        flip = rng.choice((-1, 1), count)
        matrix = np.array(
            [[turn.real * flip, -turn.imag], [turn.imag * flip, turn.real]]
        ).transpose(2, 0, 1)
        eyes = self.eyes[chosen] + 0.5 - half
        shift = rng.uniform(-1, 1, (count, 1, 2)) * (4, 3)
        moved = (eyes - shift) @ np.linalg.inv(matrix).transpose(0, 2, 1)
        moved = np.where(flip[:, None, None] < 0, moved[:, ::-1], moved) + half - 0.5
        theta = np.concatenate([matrix * half, shift.transpose(0, 2, 1)], 2) / half[:, None]
        pictures = resample(self.pictures[chosen].float(), theta)
        gamma = np.exp(rng.uniform(-0.35, 0.35, (count, 1, 1, 1))).astype(np.float32)
        return functional.avg_pool2d(pictures, FINER).numpy() ** gamma, moved


def tensors(network: Behnke, arrays: list[Array]) -> list[Tensor]:
    """Arrays on the network's device."""
    return [torch.from_numpy(array).to(next(network.parameters()).device) for array in arrays]


def still_error(
    network: Behnke, grids: Array, eyes: Array, longer: int = 1
) -> tuple[Tensor, pyramid.State]:
    """The paper's loss, of ten iterations or `longer` times as many; and the last state."""
    states = network.run(tensors(network, behnke.inputs(grids)), longer * behnke.ITERATIONS)
    return error(states, tensors(network, behnke.blobs(eyes))) / longer**2, states[-1]


def clip_error(
    network: Behnke, grids: Array, eyes: Array, rng: np.random.Generator
) -> tuple[Tensor, pyramid.State]:
    """Likewise for ten further iterations, in which half the pictures slide on after every second
    one.

    A network that has seen only still pictures holds on to its blobs when the face moves away.
    """
    with torch.no_grad():
        states = network.run(tensors(network, behnke.inputs(grids)), behnke.ITERATIONS)
    speed = rng.uniform(-1.2, 1.2, (len(grids), 1, 2)) * (rng.random((len(grids), 1, 1)) < 0.5)
    losses = []
    for frame in range(1, 6):
        theta = np.zeros((len(grids), 2, 3), np.float32)
        theta[:, :, :2], theta[:, :, 2] = np.eye(2), -2 * frame * speed[:, 0] / grids.shape[:1:-1]
        moved = resample(torch.from_numpy(grids), theta).numpy()
        states = network.run(tensors(network, behnke.inputs(moved)), 2, states[-1])
        losses.append(error(states, tensors(network, behnke.blobs(eyes + frame * speed))))
    return 2 * torch.stack(losses).sum(), states[-1]


def subset(step: int, steps: int, count: int, seed: int) -> Array:
    """RPROP's random subset, which grows from 16 pictures to 64 as the steps shrink."""
    size = min(count, round(16 * 4 ** ((step / steps) ** 4)))
    return np.random.default_rng([seed, step, 1]).choice(count, size, replace=False)


def schedule(optimiser: Optimiser, step: int, steps: int) -> tuple[float, bool, int]:
    """A step's rate, whether its pictures move, and by what factor its iterations are more.

    Adam spends its last eleventh on twenty iterations, or its blobs would drift after the tenth.
    """
    main = steps - steps // 11 if optimiser == "adam" else steps
    factor = loop.rate_factor(step, main) if step < main else 0.1 * (steps - step) / (steps - main)
    return RATES[optimiser] * factor, step % 3 == 1 and 2 * step >= main, 1 if step < main else 2


def fit(
    examples: Examples,
    optimiser: Optimiser,
    steps: int,
    seed: int,
    checkpoint: Path,
    start: Path | None = None,
) -> Behnke:
    """Train up to step `steps`, going on from `checkpoint` if it exists, or else from `start`."""
    torch.manual_seed(seed)
    device = loop.best_device()
    network = Behnke(examples.pictures.shape[1]).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if start:
        loop.load_weights(network, start)
    groups = stepping.groups(network.pyramid)
    stepper = (
        torch.optim.Adam(groups, betas=(0.9, 0.99))
        if optimiser == "adam"
        else stepping.Rprop(groups)
    )
    progress = loop.Progress(network, [stepper], checkpoint, steps)
    for step in range(progress.first, steps):
        rng = np.random.default_rng([seed, step])
        count = len(examples.eyes)
        chosen = (
            rng.integers(count, size=16)
            if optimiser == "adam"
            else subset(step, steps, count, seed)
        )
        rate, moving, longer = schedule(optimiser, step, steps)
        for group in stepper.param_groups:
            group["lr"] = rate * group["scale"]
        grids, eyes = examples.varied(chosen, rng)
        loss, state = (
            clip_error(network, grids, eyes, rng)
            if moving
            else still_error(network, grids, eyes, longer)
        )
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 500)
        with stepping.centred(network.pyramid, state):
            stepper.step()
            network.pyramid.keep_signs()
        progress.after(step, loss.item(), lambda: check(network, examples))
    return network


def check(network: Behnke, examples: Examples) -> dict[str, float]:
    """`d_eye` on some of the pictures, as they are."""
    grids, eyes = examples.plain(np.arange(len(examples.eyes))[:: len(examples.eyes) // 200 + 1])
    levels = tensors(network, behnke.inputs(grids))
    finest = outputs(network.run(levels, behnke.ITERATIONS)[-1])[0].cpu().numpy()
    errors = d_eye(np.array([behnke.read_eyes(each)[0] for each in finest]), eyes)
    return {"median d_eye": float(np.median(errors)), "under 0.25": float(np.mean(errors < 0.25))}


def train(
    examples: Examples,
    optimiser: Optimiser,
    steps: int | None,
    seed: int,
    path: Path,
    start: Path | None = None,
) -> Path:
    """Train, and write the ONNX file `path` with a half-precision checkpoint beside it."""
    steps = STEPS[optimiser] if steps is None else steps
    network = fit(
        examples, optimiser, steps, seed, path.with_suffix(f".{optimiser}-{seed}.resume"), start
    )
    loop.save_half(network, path.with_suffix(".pt"))
    write(network, path)
    return path


def write(network: Behnke, path: Path) -> None:
    """Export one iteration. At 66,390 weights there is nothing to gain from int8."""
    colours = network.pyramid.configuration.quantities["X0"]
    levels = behnke.inputs(np.zeros((2, colours, behnke.HEIGHT, behnke.WIDTH), np.float32))
    state = torch.zeros(2, sum(value.numel() for value in network.pyramid.start(1).values()))
    inputs = {f"X{z}": torch.from_numpy(level) for z, level in enumerate(levels)} | {"state": state}
    path.write_bytes(export.to_onnx(network, inputs, (0,), "behnke").SerializeToString())
