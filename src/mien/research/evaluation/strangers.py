"""The protocols that try "unknown" where it is hardest. Shares are in percent."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from mien.research.evaluation import datasets
from mien.research.evaluation.bench import Bench, averaged, columns, flat, part, prefixed
from mien.research.evaluation.finding import Figures, percent
from mien.research.evaluation.naming import STRANGERS, compared, lfw_people, random_splits

FIRST_MEASURED = 25_001
"""FairFace's training files below this number serve for training and for the cohort."""

MIXES = ((400, 100), (20, 2), (0, 50))
"""The galleries of each kind: so many of LFW's people, and so many of the kind."""


def kinds(folder: Path, bench: Bench) -> Figures:
    """Some of a FairFace kind among LFW's people, which lie beside it, against 500 of that kind."""
    people, figures = lfw_people(folder.absolute().parent / "lfw")[0], {}
    photos = defaultdict(list)
    for path, kind in datasets.fairface_kinds(folder).items():
        if (path.parent.name == "val" or int(path.stem) >= FIRST_MEASURED) and path.exists():
            photos[kind].append(path)
    for kind, paths in sorted(photos.items()):
        for count, own in MIXES:
            enrolled = {**part(people, slice(3), count), **{str(p): [p] for p in paths[:own]}}
            trial = bench.rates(bench.sketched(enrolled), {}, paths[100:600])
            figures[f"{kind}: {count} and {own}"] = trial["strangers named"]
    return figures


def side_light(folder: Path, bench: Bench) -> Figures:
    """Yale B: galleries of five people lit from 70 degrees, against the rest at 60 to 95."""
    people, trials = datasets.people_by_folder(folder, "yaleB*/*A[-+]*.pgm"), []

    def lit(least: int, most: int) -> dict[str, list[Path]]:
        return {
            name: [p for p in paths if least <= int(re.findall(r"A[-+](\d+)", p.name)[0]) <= most]
            for name, paths in people.items()
        }

    names, seventy, aside = list(people), lit(70, 70), lit(60, 95)
    for start in range(0, len(names) - 4, 5):
        enrolled = {name: seventy[name] for name in names[start : start + 5]}
        asked = {name: [p for p in aside[name] if p not in seventy[name]] for name in enrolled}
        strangers = [path for name, path in flat(aside) if name not in enrolled]
        trials.append(bench.rates(bench.sketched(enrolled), asked, strangers))
    lights = defaultdict(list)
    for _, path in flat(seventy):
        if path.stem.endswith("E+00") and bench.faces([path])[0]:
            lights[path.stem.partition("_")[2]].append(path)
    pairs = [(a, b, False) for paths in lights.values() for a, b in combinations(paths, 2)]
    return averaged(trials) | compared(bench, pairs)


def children(folder: Path, bench: Bench) -> Figures:
    """FG-NET at 12 or under: ten times, 20 people enrolled from three photos, against the rest."""
    people = datasets.people_by_folder(folder, "*/*A*.*")
    young = {
        name: [path for path in paths if int(re.findall(r"[Aa](\d+)", path.stem)[0]) <= 12]
        for name, paths in people.items()
    }
    figures = random_splits(bench, young, 20) if bench.model.calibrated else {}
    owners, paths = zip(*flat(young), strict=True)
    present, vectors, _ = bench.found(paths)
    upper, names = np.triu_indices(len(vectors), 1), np.array(owners)[present]
    cosines, same = (vectors @ vectors.T)[upper], (names == names[:, None])[upper]
    accepted = cosines[same] > np.quantile(cosines[~same], 0.99)
    return figures | {"one child's pairs above 99% of two children's": percent(accepted)}


def covered(folder: Path, bench: Bench) -> Figures:
    """The people of ROF that no training saw, all masked or all in sunglasses: ten times, half of
    them enrolled from one photo, against the rest.
    """
    from mien.research.training.people import web_people

    people = web_people(folder.absolute().parent, folder.name, held_out=True)
    figures: Figures = {}
    for cover in ("masked", "sunglasses"):
        albums = {n: [p for p in paths if p.name.startswith(cover)] for n, paths in people.items()}
        count = sum(map(bool, albums.values())) // 2
        figures |= prefixed(cover, random_splits(bench, albums, count, photos=1))
    return figures


def event(folder: Path, bench: Bench) -> Figures:
    """One photo each of 100 LFW people, calibrated on the very photos asked about: up to ten more
    of each, and 2,000 people with one.
    """
    people, singles = lfw_people(folder)
    asked, strangers = part(people, slice(1, 11), 100), singles[:STRANGERS]
    photos = [*(path for _, path in flat(asked)), *strangers]
    with replace(bench, strangers=()).gallery(part(people, slice(1), 100)) as gallery:
        gallery.calibrate(photos, **bench.locator.search)
        return bench.rates(gallery.recognizer(), asked, strangers)


def intruders(folder: Path, bench: Bench) -> Figures:
    """Folders of five photos of an LFW person, alone and with two photos of the next person."""
    albums = [
        columns([face for face in bench.faces(paths[:5]) if face and face.usable], bench.model)[0]
        for paths in lfw_people(folder)[0].values()
    ]
    clean, caught = [], []
    for own, other in zip(albums, albums[1:] + albums[:1], strict=True):
        clean.append(bench.model.doubts(own[:0], own).any())
        caught.append(bench.model.doubts(own[:0], np.vstack([own, other[:2]]))[len(own) :].all())
    return {
        "folders with both of an intruder's photos doubted": percent(caught),
        "clean folders with a photo doubted": percent(clean),
    }
