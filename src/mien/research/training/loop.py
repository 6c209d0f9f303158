"""The training loop of the default networks: seeded, resumable, on a GPU where there is one."""

import logging
import os
import pickle
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mien.errors import ModelError
from mien.faces import Array
from mien.research.training.muon import Muon

log = logging.getLogger(__name__)

SAVE_SECONDS = 120


class Recipe(nn.Module, ABC):
    """A network with its data and its loss. Batches start with (n, height, width, 3) bytes."""

    network: nn.Module
    rate: float
    decay: float

    def start_from(self, path: Path) -> None:
        """Take the weights of a checkpoint."""
        load_weights(self, path)

    @abstractmethod
    def batch(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """Draw training examples."""

    @abstractmethod
    def loss(self, *batch: Tensor) -> Tensor:
        """The loss of a batch."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Figures on the part of the training data that is held out."""


class Batches(torch.utils.data.Dataset[tuple[Array, ...]]):
    """A recipe's batches, each fixed by the seed and the step so that a resumed run is the same."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.recipe, self.seed = recipe, seed

    def __getitem__(self, index: int) -> tuple[Array, ...]:
        return self.recipe.batch(np.random.default_rng([self.seed, index]))


def best_device() -> torch.device:
    """A GPU where there is one."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def planes(pixels: Tensor) -> Tensor:
    """(n, height, width, 3) bytes as the (n, 3, height, width) floats that the networks take."""
    return pixels.float().permute(0, 3, 1, 2)


def save(content: object, path: Path) -> None:
    """Write a checkpoint, so that an interruption leaves the one before."""
    partial = path.with_suffix(".partial")
    torch.save(content, partial)
    partial.replace(path)


def save_half(module: nn.Module, path: Path) -> None:
    """Write the weights in half precision, from which training can go on.

    A classifier of people is left out: it fits only one list of them, and is soon made again.
    """
    weights = {key: v for key, v in module.state_dict().items() if key != "head"}
    save({key: v.cpu().half() if v.is_floating_point() else v for key, v in weights.items()}, path)


def rate_factor(step: int, steps: int) -> float:
    """A short rise, a plateau, and a linear fall to zero over the last 70% of the steps."""
    return min((step + 1) / 100, 1.0, (steps - step) / (0.7 * steps))


def read_weights(path: Path) -> dict[str, Tensor]:
    """The weights in a checkpoint."""
    try:
        return dict(torch.load(path, map_location="cpu"))
    except (OSError, RuntimeError, pickle.UnpicklingError) as error:
        raise ModelError(f"cannot read the checkpoint {path}") from error


def load_weights(module: nn.Module, path: Path) -> None:
    """Start from a half-precision checkpoint."""
    saved, own = read_weights(path), module.state_dict()
    if set(saved) != set(own) or any(saved[key].shape != own[key].shape for key in own):
        raise ModelError(f"{path} is not a checkpoint of this network")
    module.load_state_dict(saved)


class Progress:
    """A run's state on disk: taken up if it is there, and saved and reported every two minutes."""

    def __init__(
        self, module: nn.Module, optimisers: list[torch.optim.Optimizer], path: Path, steps: int
    ) -> None:
        self.module, self.optimisers, self.path, self.steps = module, optimisers, path, steps
        self.first, self.saved_at = 0, time.monotonic()
        self.losses: list[float] = []
        if path.exists():
            saved = torch.load(path, map_location="cpu")
            module.load_state_dict(saved["weights"])
            for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
                optimiser.load_state_dict(state)
            self.first = saved["step"]
            log.info("going on from step %d in %s", self.first, path)

    def after(self, step: int, loss: float, validate: Callable[[], dict[str, float]]) -> None:
        """Note a finished step."""
        self.losses.append(loss)
        if step + 1 < self.steps and time.monotonic() - self.saved_at < SAVE_SECONDS:
            return
        states = [optimiser.state_dict() for optimiser in self.optimisers]
        save(
            {"weights": self.module.state_dict(), "optimisers": states, "step": step + 1}, self.path
        )
        self.module.eval()
        with torch.no_grad():
            figures = {"loss": float(np.mean(self.losses)), **validate()}
        self.module.train()
        report = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
        log.info("step %d of %d: %s", step + 1, self.steps, report)
        self.losses, self.saved_at = [], time.monotonic()


def fit(recipe: Recipe, steps: int, seed: int, checkpoint: Path) -> None:
    """Train up to step `steps`, going on from `checkpoint` if it exists."""
    device = best_device()
    recipe.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    hidden = [p for name, p in recipe.named_parameters() if p.ndim > 1 and "head" not in name]
    others = [p for name, p in recipe.named_parameters() if p.ndim == 1 or "head" in name]
    optimisers = [
        Muon(hidden, recipe.rate, recipe.decay),
        torch.optim.AdamW(others, recipe.rate, weight_decay=0.01, fused=True),
    ]
    progress = Progress(recipe, optimisers, checkpoint, steps)
    first = progress.first
    workers = 0 if device.type == "cpu" else min(os.cpu_count() or 1, 16) - 1
    batches = torch.utils.data.DataLoader(
        Batches(recipe, seed), batch_size=None, sampler=range(first, steps), num_workers=workers
    )
    for step, batch in enumerate(batches, first):
        torch.manual_seed(seed * 1_000_003 + step)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            loss = recipe.loss(*(part.to(device) for part in batch))
        recipe.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = recipe.rate * rate_factor(step, steps)
            optimiser.step()
        progress.after(step, loss.item(), recipe.validate)
