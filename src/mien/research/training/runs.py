"""A whole run for each network: train, keep a checkpoint, export, and quantise."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from mien import weights
from mien.faces import Array
from mien.features.embedders import Embedding
from mien.localization.locator import Locator
from mien.media.images import Source
from mien.research.training import behnke, export, loop
from mien.research.training.calibration import calibrate
from mien.research.training.close_up import CloseUpRecipe
from mien.research.training.embedding import EmbeddingRecipe
from mien.research.training.wide import WideRecipe
from mien.threads import threads

log = logging.getLogger(__name__)

STEPS = {"wide": 28_000, "close-up": 12_000, "embedding": 24_000}
SAMPLE_BATCHES = 8


def prepare(out: Path, seed: int) -> None:
    """Make the output folder, and set PyTorch up."""
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(threads())
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)


def recipe_for(name: str, data: Path, locator: Locator, cache: Path) -> loop.Recipe:
    """Load a default network's data. The `locator` aligns faces and makes mistakes to mend."""
    log.info("reading the training data")
    if name == "wide":
        return WideRecipe(data, locator)
    if name == "embedding":
        return EmbeddingRecipe(data, locator.model("close-up"), cache)
    return CloseUpRecipe(data, locator)


def finish(recipe: loop.Recipe, name: str, out: Path) -> Path:
    """Write NAME.pt in half precision and NAME.onnx in int8, and return the latter's path."""
    loop.save_half(recipe, out / f"{name}.pt")
    samples = [recipe.batch(np.random.default_rng(number))[0] for number in range(SAMPLE_BATCHES)]
    export.write(recipe.network, name, samples, path := out / f"{name}.onnx")
    return path


def train(
    name: str,
    data: Path,
    out: Path,
    steps: int | None,
    seed: int,
    start: Path | None,
    locator: Locator,
) -> Path:
    """Train `wide`, `close-up` or `embedding` on the sets under `data`."""
    prepare(out, seed)
    recipe = recipe_for(name, data, locator, out)
    resume = out / f"{name}.resume"
    if start and not resume.exists():
        recipe.start_from(start)
    loop.fit(recipe, STEPS[name] if steps is None else steps, seed, resume)
    path = finish(recipe, name, out)
    if name == "embedding":
        calibrate([Embedding(weights.from_file(path))], data, out, locator)
    return path


def train_behnke(
    labelled: Sequence[tuple[Source, Array]],
    out: Path,
    steps: int | None,
    seed: int,
    start: Path | None,
    optimiser: behnke.Optimiser,
    colours: int,
) -> Path:
    """Train Behnke's network on pictures whose eyes are known."""
    prepare(out, seed)
    examples = behnke.Examples.read(labelled, colours)
    return behnke.train(examples, optimiser, steps, seed, out / "behnke.onnx", start)
