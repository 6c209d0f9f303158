"""The protocols that measure naming and `compare`. Shares are in percent."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from mien.comparison import judge
from mien.errors import DataError
from mien.faces import Array
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.media.folders import by_person
from mien.recognizer import Recognizer
from mien.research.evaluation import datasets, metrics
from mien.research.evaluation.bench import Bench, People, averaged, flat, part, prefixed
from mien.research.evaluation.finding import Figures, percent
from mien.tracking.frames import track
from mien.tracking.naming import appearances

SPLITS = 10
STRANGERS = 2000


def at_one_percent(known: Array, right: Array, strangers: Array) -> float:
    """The share named rightly at the threshold on scores that names 1% of strangers."""
    return percent(right & (known > np.sort(strangers)[-1 - len(strangers) // 100]))


def in_depth(
    bench: Bench, recognizer: Recognizer, asked: People, strangers: Sequence[Path]
) -> Figures:
    """The figures that need no threshold, beside the nearest neighbour's, and the probability's."""
    names, photos = zip(*flat(asked), strict=True)
    paths, count, scorer = [*photos, *strangers], len(names), recognizer.matcher.scorer
    answers, (present, vectors, _) = bench.ask(recognizer, paths), bench.found(paths)
    right = np.array([answer.candidate for answer in answers[:count]]) == names
    scores = np.array([answer.score for answer in answers])
    cosines = np.full((len(paths), len(scorer.views)), -1.0)
    cosines[present] = vectors @ scorer.views.T
    owners = np.repeat([recognizer.names[person] for person in scorer.people], scorer.counts)
    nearest, cosines = owners[cosines[:count].argmax(1)] == names, cosines.max(1)
    said = np.array([answer.probability or 0 for answer in answers])
    true = np.pad(right, (0, len(strangers)))
    bins = metrics.calibration_bins(said, true)
    return {
        "named rightly at 1% of strangers": at_one_percent(scores[:count], right, scores[count:]),
        "the same by nearest neighbour": at_one_percent(cosines[:count], nearest, cosines[count:]),
        "expected calibration error": metrics.calibration_error(said, true),
    } | {f"right where the probability is about {p:.3f}": 100 * share for _, p, share in bins}


def lfw_people(folder: Path) -> tuple[People, list[Path]]:
    """LFW's people with five photos or more, and the photos of those with one."""
    everyone = datasets.lfw(folder)
    people = {name: paths for name, paths in everyone.items() if len(paths) >= 5}
    return people, [paths[0] for paths in everyone.values() if len(paths) == 1]


def open_set(folder: Path, bench: Bench) -> Figures:
    """LFW's people with five photos or more, against the first 2,000 with one."""
    people, singles = lfw_people(folder)
    figures: Figures = {}
    bench, strangers = replace(bench, strangers=singles[STRANGERS:]), singles[:STRANGERS]
    smaller = [(size, 3) for size in (100, 10, 1) if bench.model.calibrated]
    for count, photos in [(len(people), 3), (len(people), 1), *smaller]:
        recognizer = bench.enrolled(part(people, slice(photos), count))
        trial = bench.rates(recognizer, asked := part(people, slice(3, 5), count), strangers)
        if count == len(people):
            trial |= in_depth(bench, recognizer, asked, strangers)
        figures |= prefixed(f"{count} people, {photos} photos", trial)
    return figures


def same_camera(folder: Path, bench: Bench) -> Figures:
    """ORL's first 20, 3 or 1 people, against its last 20."""
    people = datasets.people_by_folder(folder, "s*/*.pgm")
    figures: Figures = {}
    strangers = [path for paths in list(people.values())[20:] for path in paths]
    for count in (20, 3, 1):
        recognizer = bench.enrolled(part(people, slice(3), count))
        trial = bench.rates(recognizer, part(people, slice(3, None), count), strangers)
        figures |= prefixed(f"{count} people", trial)
    every = combinations(flat(part(people, slice(3))), 2)
    return figures | compared(bench, [(a, b, m == n) for (m, a), (n, b) in every])


def views_of(
    every: Iterable[datasets.Pose], people: Iterable[int], series: int, pans: Sequence[int] = ()
) -> People:
    """Some people's photos of one series: all, or those that are level and at these pans."""
    chosen = [
        p for p in every if p.series == series and (not pans or (p.tilt == 0 and p.pan in pans))
    ]
    return {str(n): [pose.path for pose in chosen if pose.person == n] for n in people}


FRONTAL = (-15, 0, 15)
VIEWS = {"3 frontal views": FRONTAL, "5 views to profile": (-90, -45, 0, 45, 90)}


def poses(folder: Path, bench: Bench) -> Figures:
    """Pointing'04: five people enrolled from series 1 and asked for in series 2, at every pose."""
    every, five = datasets.pointing04(folder), range(1, 6)
    figures: Figures = {}
    strangers = [pose.path for pose in every if pose.person not in five]
    for label, pans in VIEWS.items():
        recognizer = bench.enrolled(views_of(every, five, 1, pans))
        figures |= prefixed(label, bench.rates(recognizer, views_of(every, five, 2), strangers))
    return figures


def random_splits(
    bench: Bench, people: People, count: int, strangers: Sequence[Path] = (), photos: int = 3
) -> Figures:
    """Enrol `count` random people from random photos, and ask for the rest of theirs. The strangers
    are everybody else, unless they are given.
    """
    rng, trials = np.random.default_rng(0), []
    if not (able := [name for name, paths in people.items() if len(paths) > photos]):
        raise DataError(f"expected somebody with more than {photos} photos")
    for _ in range(SPLITS):
        chosen = {
            str(name): [people[name][n] for n in rng.permutation(len(people[name]))]
            for name in rng.permutation(able)[:count]
        }
        others = strangers or [path for name, path in flat(people) if name not in chosen]
        recognizer = bench.sketched(part(chosen, slice(photos)))
        trials.append(bench.rates(recognizer, part(chosen, slice(photos, None)), others))
    return averaged(trials)


def splits(folder: Path, bench: Bench) -> Figures:
    """Ten random splits of LFW, ORL or Pointing'04, whichever the folder holds."""
    if any(folder.glob("s*/*.pgm")):
        return random_splits(bench, datasets.people_by_folder(folder, "s*/*.pgm"), 20)
    if not any(folder.glob("Person*/person*.jpg")):
        people, singles = lfw_people(folder)
        return random_splits(bench, part(people, slice(5)), 400, singles[:STRANGERS])
    every, rng = datasets.pointing04(folder), np.random.default_rng(0)
    everyone, trials = sorted({pose.person for pose in every}), []
    for number in range(SPLITS):
        five = rng.permutation(everyone)[:5].tolist()
        recognizer = bench.sketched(views_of(every, five, 1, list(VIEWS.values())[number % 2]))
        strangers = [pose.path for pose in every if pose.person not in five]
        trials.append(bench.rates(recognizer, views_of(every, five, 2), strangers))
    return averaged(trials)


def sweeps(folder: Path, bench: Bench) -> Figures:
    """Pointing'04's series 2 as clips, a pan sweep each, with five people enrolled before."""
    every = datasets.pointing04(folder)
    people = views_of(every, range(1, 6), 1, FRONTAL)
    clips: dict[tuple[int, int], list[Path]] = {}
    for pose in sorted(every, key=lambda pose: pose.pan):
        if pose.series == 2 and abs(pose.tilt) <= 30:
            clips.setdefault((pose.person, pose.tilt), []).append(pose.path)
    tracks: dict[bool, list[bool]] = {True: [], False: []}
    frames: dict[bool, list[bool]] = {True: [], False: []}
    with bench.gallery(people) as gallery:
        for (person, _), paths in clips.items():
            known = str(person) in people
            spans = appearances(track(paths, gallery=gallery, fps=5, **bench.locator.search))
            names = {span.name for span in spans} - {None}
            tracks[known].append(names == {str(person)} if known else bool(names))
            frames[known] += [
                m.accepted and (m.candidate == str(person) or not known)
                for m in bench.ask(gallery.recognizer(), paths)
            ]
    return {
        "clips": len(clips),
        "tracks named rightly": percent(tracks[True]),
        "single frames named rightly": percent(frames[True]),
        "strangers' tracks named": percent(tracks[False]),
        "strangers' single frames named": percent(frames[False]),
    }


def compared(bench: Bench, pairs: Sequence[tuple[Path, Path, bool]]) -> Figures:
    """What `compare` says by default of some pairs, each with whether it shows one person."""
    if not bench.model.calibrated:
        return {}
    bench.faces(path for pair in pairs for path in pair[:2])
    said: dict[bool, list[bool]] = {True: [], False: []}
    for first, second, same in pairs:
        faces = [face for face in bench.faces((first, second)) if face]
        judged = len(faces) == 2 and any(face.usable for face in faces)
        if judged:
            one, other = faces
            quality = one.quality, other.quality
            judged = judge(bench.model, one.vector, other.vector, FALSE_ACCEPT_RATE, quality)[0]
        said[same].append(judged)
    labels = {True: "one person", False: "two people"}
    return {f"compare: {labels[k]} called the same": percent(said[k]) for k in said if said[k]}


def pairs(folder: Path, bench: Bench) -> Figures:
    """LFW's 6,000 pairs, by the cosine of their vectors."""
    first, second, same = zip(*(listed := datasets.lfw_pairs(folder)), strict=True)
    both = zip(bench.faces(first), bench.faces(second), strict=True)
    cosines = np.array([a.vector @ b.vector if a and b else -1 for a, b in both])
    folds = 100 * metrics.fold_accuracy(cosines, np.array(same))
    return {
        "accuracy": float(folds.mean()),
        "standard error": float(folds.std(ddof=1) / len(folds) ** 0.5),
        "photos with no face": sum(face is None for face in bench.faces({*first, *second})),
    } | compared(bench, listed)


def own_people(folder: Path) -> People:
    """A user's photos by sub-folder."""
    albums = by_person([str(datasets.need(folder))])
    return {name: [Path(path) for path in paths] for name, paths in albums.items()}


def labelled(folder: Path, bench: Bench) -> Figures:
    """A user's folder: every other person with several photos is enrolled; the rest are not."""
    everyone = own_people(folder)
    chosen = [name for name, paths in everyone.items() if len(paths) > 1][::2]
    enrolled = {name: everyone[name][: min(3, len(everyone[name]) // 2)] for name in chosen}
    strangers = [path for name, path in flat(everyone) if name not in enrolled]
    if not chosen or not strangers:
        raise DataError(
            f"expected a sub-folder for each of two people or more in {folder}, one with several "
            "photos"
        )
    asked = {name: everyone[name][len(enrolled[name]) :] for name in chosen}
    counts = {
        "people enrolled": len(chosen),
        "photos asked for": len(flat(asked)),
        "strangers' photos": len(strangers),
    }
    return counts | bench.rates(bench.enrolled(enrolled), asked, strangers)
