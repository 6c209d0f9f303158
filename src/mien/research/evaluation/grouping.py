"""The protocols that measure grouping. Shares are in percent."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mien.faces import Array
from mien.pipeline import Pipeline
from mien.research.evaluation import datasets
from mien.research.evaluation.bench import Bench, flat
from mien.research.evaluation.finding import Figures, percent
from mien.research.evaluation.metrics import pair_figures
from mien.research.evaluation.naming import lfw_people, own_people
from mien.threads import spread


def groups_of(bench: Bench, paths: Sequence[Path]) -> Array:
    """The group of each photo's central face, or 0."""
    present, vectors, quality = bench.found(paths)
    groups = np.zeros(len(paths), int)
    groups[present] = bench.model.cluster(vectors, quality=quality)
    return groups


def grouping(folder: Path, bench: Bench) -> Figures:
    """The people with five to twenty photos in a folder with a sub-folder for each."""
    people = {name: paths for name, paths in own_people(folder).items() if 5 <= len(paths) <= 20}
    names, paths = [name for name, _ in flat(people)], [path for _, path in flat(people)]
    return {"faces": len(names), **pair_figures(names, groups_of(bench, paths).tolist())}


def singles(folder: Path, bench: Bench) -> Figures:
    """The first 4,000 of LFW's people with one photo, of whom none belongs in a group."""
    paths = lfw_people(folder)[1][:4000]
    return {"faces": len(paths), "faces put in a group": percent(groups_of(bench, paths) > 0)}


def families(folder: Path, bench: Bench) -> Figures:
    """Every face in WIDER's family scenes. Without their photos' numbers, the score is alone."""
    paths = [scene.path for scene in datasets.wider(folder, "val") if "Family" in scene.path.name]
    scenes = list(spread(Pipeline(bench.locator, bench.model.embedder), paths))
    photos = np.repeat(np.arange(len(scenes)), [len(scene.faces) for scene in scenes])
    vectors = np.concatenate([scene.vectors for scene in scenes])
    quality = np.concatenate([scene.quality for scene in scenes])
    figures: Figures = {"faces": len(photos)}
    for label, known in (("", photos), (", by the score alone", None)):
        groups = bench.model.cluster(vectors, quality=quality, photos=known)
        counts = Counter(zip(groups.tolist(), photos.tolist(), strict=True))
        mixed = {group for (group, _), count in counts.items() if group and count > 1}
        figures[f"groups with two faces of one photo{label}"] = len(mixed)
    return figures
