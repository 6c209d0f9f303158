"""The protocols that measure naming and grouping. Shares are in percent."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np

from mien import pipeline as product
from mien.comparison import group, judge
from mien.errors import DataError
from mien.faces import Array
from mien.features.embedders import Settings, choose
from mien.features.quality import CLEAR
from mien.gallery.gallery import Gallery
from mien.localization.locator import Locator
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.media.folders import by_person
from mien.media.images import named_errors
from mien.models import load_model
from mien.recognizer import Answer, Recognizer
from mien.research.evaluation import datasets, metrics
from mien.research.evaluation.finding import Figures, percent
from mien.threads import spread
from mien.tracking.frames import appearances, track

People = Mapping[str, Sequence[Path]]
DEFAULT = Settings(features="embedding", input_range=None)
NOBODY = Answer(None, False, 0.0, -np.inf)


@dataclass
class Pipeline:
    """The whole path from a file to the vector of its central face, each file worked out once.

    Features that come without a calibration are calibrated on `strangers`.
    """

    locator: Locator = field(default_factory=Locator)
    settings: Settings = field(default_factory=lambda: DEFAULT)
    strangers: Sequence[Path] = ()
    seen: dict[Path, tuple[Array, bool] | None] = field(default_factory=dict)

    def read(self, path: Path) -> tuple[Array, bool] | None:
        """A file's vector and whether its face is clear, or None without a face."""
        with named_errors(path):
            face, _ = product.Pipeline(self.locator, choose(**self.settings)).subject(
                path, "central"
            )
        return (face.vectors[0], bool(face.quality[0] >= CLEAR)) if face.faces else None

    def vectors(self, paths: Iterable[Path], *, only_clear: bool = False) -> list[Array | None]:
        """Each file's vector, or None."""
        paths = list(paths)
        new = [path for path in dict.fromkeys(paths) if path not in self.seen]
        self.seen.update(zip(new, spread(self.read, new), strict=True))
        return [
            face[0] if (face := self.seen[path]) and (face[1] or not only_clear) else None
            for path in paths
        ]

    @contextmanager
    def gallery(self, people: People) -> Iterator[Gallery]:
        """A gallery of these people, enrolled as a user would, for the time being."""
        with (
            tempfile.TemporaryDirectory() as folder,
            Gallery(Path(folder) / "gallery", **self.settings) as gallery,
        ):
            list(gallery.enroll_many(people, pick="central", **self.locator.search))
            if not gallery.calibrated and self.strangers:
                gallery.calibrate(self.strangers, pick="central", **self.locator.search)
            yield gallery

    def matcher(self, people: People) -> Recognizer:
        """The matcher of a gallery of these people."""
        with self.gallery(people) as gallery:
            return gallery.recognizer()

    def ask(self, matcher: Recognizer, paths: Iterable[Path]) -> list[Answer]:
        """Each file's answer at the default settings."""
        return [
            NOBODY if v is None else matcher.ask(v[None], FALSE_ACCEPT_RATE)[0]
            for v in self.vectors(paths)
        ]


def flat(people: People) -> list[tuple[str, Path]]:
    """Each photo with its person's name."""
    return [(name, path) for name, paths in people.items() for path in paths]


def at_one_percent(known: Array, right: Array, strangers: Array) -> float:
    """The share named rightly at the threshold on scores that names 1% of strangers."""
    return percent(right & (known > np.sort(strangers)[-1 - len(strangers) // 100]))


def open_trial(
    pipeline: Pipeline,
    enrolled: People,
    asked: People,
    strangers: Sequence[Path],
    *,
    full: bool = False,
) -> Figures:
    """Both error rates at the default settings; if `full`, also the threshold-free figures."""
    matcher, names = pipeline.matcher(enrolled), [name for name, _ in flat(asked)]
    known, others = (
        pipeline.ask(matcher, (path for _, path in flat(asked))),
        pipeline.ask(matcher, strangers),
    )
    right = np.array([match.candidate == name for match, name in zip(known, names, strict=True)])
    accepted = np.array([match.accepted for match in known])
    figures = {
        "named rightly": percent(right & accepted),
        "named wrongly": percent(~right & accepted),
        "strangers named": percent([match.accepted for match in others]),
    }
    if not full:
        return figures
    scores = np.array([match.score for match in known + others])
    views, owners = matcher.matcher.network.views, matcher.matcher.network.owners
    vectors = pipeline.vectors([*(path for _, path in flat(asked)), *strangers])
    cosines = np.array([np.full(len(views), -1.0) if v is None else views @ v for v in vectors])
    nearest = np.array([matcher.names[owners[n]] for n in cosines[: len(known)].argmax(1)]) == names
    said = np.array([match.probability for match in known + others])
    true = np.pad(right, (0, len(others)))
    figures["named rightly at 1% of strangers"] = at_one_percent(
        scores[: len(known)], right, scores[len(known) :]
    )
    figures["the same by nearest neighbour"] = at_one_percent(
        cosines.max(1)[: len(known)], nearest, cosines.max(1)[len(known) :]
    )
    figures["expected calibration error"] = metrics.calibration_error(said, true)
    bins = metrics.calibration_bins(said, true)
    return figures | {
        f"right where the probability is about {p:.3f}": 100 * share for _, p, share in bins
    }


def prefixed(prefix: str, figures: Figures) -> Figures:
    """Figures under a heading."""
    return {f"{prefix}: {name}": value for name, value in figures.items()}


def part(people: People, photos: slice, count: int | None = None) -> People:
    """Some photos of each of the first `count` people."""
    return {name: paths[photos] for name, paths in list(people.items())[:count]}


def open_set(folder: Path, pipeline: Pipeline) -> Figures:
    """LFW's people with five photos or more, against the first 2,000 with one."""
    everyone = datasets.lfw(folder)
    people = {name: paths for name, paths in everyone.items() if len(paths) >= 5}
    singles = [paths[0] for paths in everyone.values() if len(paths) == 1]
    pipeline.strangers = singles[2000:]
    figures: Figures = {}
    trials = [(len(people), 3), (len(people), 1)]
    for count, photos in trials + [
        (size, 3) for size in (100, 10, 1) if pipeline.settings == DEFAULT
    ]:
        enrolled, asked = part(people, slice(photos), count), part(people, slice(3, 5), count)
        trial = open_trial(pipeline, enrolled, asked, singles[:2000], full=count == len(people))
        figures |= prefixed(f"{count} people, {photos} photos", trial)
    return figures


def same_camera(folder: Path, pipeline: Pipeline) -> Figures:
    """ORL's first 20, 3 or 1 people, against its last 20."""
    people = datasets.people_by_folder(folder, "s*/*.pgm")
    strangers = [path for paths in list(people.values())[20:] for path in paths]
    figures: Figures = {}
    for count in (20, 3, 1):
        trial = open_trial(
            pipeline, part(people, slice(3), count), part(people, slice(3, None), count), strangers
        )
        figures |= prefixed(f"{count} people", trial)
    if pipeline.settings == DEFAULT:
        photos = flat(part(people, slice(3)))
        named = zip(
            (name for name, _ in photos), pipeline.vectors(path for _, path in photos), strict=True
        )
        figures |= prefixed(
            "compare", compared([(a, b, m == n) for (m, a), (n, b) in combinations(named, 2)])
        )
    return figures


def poses(folder: Path, pipeline: Pipeline) -> Figures:
    """Pointing'04: five people enrolled from series 1 and asked for in series 2, at every pose."""
    every = datasets.pointing04(folder)

    def photos(series: int, pans: Iterable[int] | None) -> People:
        chosen = [
            p
            for p in every
            if p.series == series and (pans is None or (p.tilt == 0 and p.pan in pans))
        ]
        return {str(n): [pose.path for pose in chosen if pose.person == n] for n in range(1, 6)}

    strangers = [pose.path for pose in every if pose.person > 5]
    figures: Figures = {}
    for label, pans in (
        ("3 frontal views", (-15, 0, 15)),
        ("5 views to profile", (-90, -45, 0, 45, 90)),
    ):
        figures |= prefixed(
            label, open_trial(pipeline, photos(1, pans), photos(2, None), strangers)
        )
    return figures


def sweeps(folder: Path, pipeline: Pipeline) -> Figures:
    """Pointing'04's series 2 as clips, a pan sweep each, with five people enrolled from
    series 1.
    """
    every = datasets.pointing04(folder)
    people = {
        str(n): [
            p.path for p in every if (p.person, p.series, p.tilt) == (n, 1, 0) and abs(p.pan) <= 15
        ]
        for n in range(1, 6)
    }
    clips: dict[tuple[int, int], list[Path]] = {}
    for pose in sorted(every, key=lambda pose: pose.pan):
        if pose.series == 2 and abs(pose.tilt) <= 30:
            clips.setdefault((pose.person, pose.tilt), []).append(pose.path)
    tracks: dict[bool, list[bool]] = {True: [], False: []}
    frames: dict[bool, list[bool]] = {True: [], False: []}
    with pipeline.gallery(people) as gallery:
        for (person, _), paths in clips.items():
            known = str(person) in people
            spans = appearances(track(paths, gallery=gallery, fps=5, **pipeline.locator.search))
            names = {span.name for span in spans} - {None}
            tracks[known].append(names == {str(person)} if known else bool(names))
            frames[known] += [
                m.accepted and (m.candidate == str(person) or not known)
                for m in pipeline.ask(gallery.recognizer(), paths)
            ]
    return {
        "clips": len(clips),
        "tracks named rightly": percent(tracks[True]),
        "single frames named rightly": percent(frames[True]),
        "strangers' tracks named": percent(tracks[False]),
        "strangers' single frames named": percent(frames[False]),
    }


def compared(pairs: list[tuple[Array | None, Array | None, bool]]) -> Figures:
    """What `compare` says of pairs by default."""
    matcher, same = load_model(), np.array([pair[2] for pair in pairs])
    said = np.array(
        [
            a is not None and b is not None and judge(matcher, a, b, FALSE_ACCEPT_RATE)[0]
            for a, b, _ in pairs
        ]
    )
    return {
        "one person called the same": percent(said[same]),
        "two people called the same": percent(said[~same]),
    }


def pairs(folder: Path, pipeline: Pipeline) -> Figures:
    """LFW's 6,000 pairs, by the cosine of their vectors."""
    first, second, same = zip(*datasets.lfw_pairs(folder), strict=True)
    trios = list(zip(pipeline.vectors(first), pipeline.vectors(second), same, strict=True))
    cosines = np.array([-1 if a is None or b is None else a @ b for a, b, _ in trios])
    folds = 100 * metrics.fold_accuracy(cosines, np.array(same))
    figures = {
        "accuracy": float(folds.mean()),
        "standard error": float(folds.std(ddof=1) / len(folds) ** 0.5),
    }
    figures["photos with no face"] = sum(face is None for face in pipeline.seen.values())
    return figures | (prefixed("compare", compared(trios)) if pipeline.settings == DEFAULT else {})


def pair_figures(names: Sequence[object], groups: Sequence[int | None]) -> Figures:
    """Precision and recall over the pairs of faces that share a group."""

    def count(labels: Iterable[object]) -> int:
        return sum(n * (n - 1) // 2 for n in Counter(labels).values())

    grouped = [
        (name, number) for name, number in zip(names, groups, strict=True) if number is not None
    ]
    right, joined = count(grouped), count(number for _, number in grouped)
    return {
        "pair precision": 100 * right / max(joined, 1),
        "pair recall": 100 * right / max(count(names), 1),
    }


def grouping(folder: Path, pipeline: Pipeline) -> Figures:
    """The people with five to twenty photos in a folder with a sub-folder for each."""
    photos = flat(
        {name: paths for name, paths in own_people(folder).items() if 5 <= len(paths) <= 20}
    )
    vectors = pipeline.vectors((path for _, path in photos), only_clear=True)
    numbers = iter(group(np.array([vector for vector in vectors if vector is not None])))
    groups = [None if vector is None else next(numbers) for vector in vectors]
    return {"faces": len(photos), **pair_figures([name for name, _ in photos], groups)}


def own_people(folder: Path) -> People:
    """A user's photos by sub-folder."""
    return {
        name: [Path(path) for path in paths]
        for name, paths in by_person([str(datasets.need(folder))]).items()
    }


def labelled(folder: Path, pipeline: Pipeline) -> Figures:
    """A user's folder: every other person with several photos is enrolled, the rest are
    strangers.
    """
    everyone = own_people(folder)
    chosen = [name for name, paths in everyone.items() if len(paths) > 1][::2]
    strangers = [path for name, path in flat(everyone) if name not in set(chosen)]
    if not chosen or not strangers:
        raise DataError(
            f"expected a sub-folder for each of two people or more in {folder}, one with several "
            "photos"
        )
    enrolled = {name: everyone[name][: min(3, len(everyone[name]) // 2)] for name in chosen}
    asked = {name: everyone[name][len(enrolled[name]) :] for name in chosen}
    counts = {
        "people enrolled": len(chosen),
        "photos asked for": len(flat(asked)),
        "strangers' photos": len(strangers),
    }
    return counts | open_trial(pipeline, enrolled, asked, strangers)
