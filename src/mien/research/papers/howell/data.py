"""The pose sweep that stands in for the Sussex faces, and its varied copies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from mien.describing import describe, locate
from mien.errors import DataError
from mien.faces import Array, box_centres
from mien.features.dog import WINDOW, dog
from mien.localization.subject import subject_of
from mien.media.images import load
from mien.media.windows import Window
from mien.research.evaluation import datasets
from mien.threads import spread

POSES = [(0, pan) for pan in range(0, 91, 15)] + [(15, 15), (15, 45), (15, 75)]
"""(tilt, pan)"""

OFFSETS = [(0, 0), (-10, -10), (10, -10), (-10, 10), (10, 10)]
AREAS = [1, 0.75, 0.875, 1.125, 1.25]


@dataclass(frozen=True)
class Shot:
    """A photo with its face's centre, and how its copy is changed.

    The whole picture is moved, scaled and rolled about that centre, so the paper's window and
    mien's own search meet the same change. `covered` is a share of the window, from below.
    """

    path: Path
    person: int
    centre: tuple[float, float] | None = None
    step: float = 1.0
    offset: tuple[int, int] = (0, 0)
    roll: float = 0.0
    covered: float = 0.0

    @classmethod
    def of(cls, pose: datasets.Pose) -> "Shot":
        """A Pointing'04 photo as it is."""
        return cls(pose.path, pose.person, tuple(box_centres(pose.box).tolist()))

    def pixels(self) -> tuple[Array, Array]:
        """The whole picture, and the paper's window in it; without a centre, the middle square."""
        picture = load(self.path)
        if self.centre is None:
            middle = (np.array(picture.size) - 1) / 2
            window = Window(middle[0], middle[1], min(picture.size) / WINDOW, 0, (WINDOW, WINDOW))
            return np.asarray(picture.image), picture.cut(window)
        x, y = (round(place) for place in self.centre)
        view = Window(0, 0, self.step, self.roll, picture.size)
        dx, dy = np.add(self.offset, (x, y)) - view.to_picture([(x, y)])[0]
        whole = picture.cut(replace(view, x=dx, y=dy)).copy()
        left, top = x - WINDOW // 2, y - WINDOW // 2
        if self.covered:
            whole[top + round(WINDOW * (1 - self.covered)) : top + WINDOW, left : left + WINDOW] = (
                128
            )
        return whole, np.asarray(
            Image.fromarray(whole).crop((left, top, left + WINDOW, top + WINDOW))
        )


def default_vector(whole: Array) -> Array:
    """The largest face as mien describes it; NaN if it finds none."""
    faces = locate(whole)
    largest = subject_of(faces, (0, 0), "largest")
    return (
        np.full(128, np.nan, np.float32)
        if largest is None
        else describe(whole, [faces[largest]])[0]
    )


class Faces:
    """Shots as the paper's method and as mien's defaults see them."""

    def __init__(self, shots: Sequence[Shot]) -> None:
        self.people = np.array([shot.person for shot in shots])
        self.photos = np.unique([str(shot.path) for shot in shots], return_inverse=True)[1]
        seen = spread(lambda shot: (default_vector((both := shot.pixels())[0]), both[1]), shots)
        self.vectors, self.windows = map(np.array, zip(*seen, strict=True))

    def features(self, side: int) -> Array:
        """The paper's features, sampled at `side` pixels."""
        return np.array([dog(window, side) for window in self.windows], float)

    @cached_property
    def usual(self) -> Array:
        """The 21x21 features."""
        return self.features(25)

    def splits(
        self, training: int, count: int, seed: int, *, by_photo: bool = False
    ) -> Iterator[Array]:
        """Random masks of `training` shots, as many of each person; `by_photo` keeps copies
        together.
        """
        rng, everyone = np.random.default_rng([seed, training]), np.unique(self.people)
        for _ in range(count):
            keys = rng.random(len(self.people))
            order = np.argsort(keys[self.photos] if by_photo else keys, kind="stable")
            chosen = [
                order[self.people[order] == person][: training // len(everyone)]
                for person in everyone
            ]
            yield np.isin(np.arange(len(self.people)), chosen)


def sweep(poses: list[datasets.Pose], people: int, variation: str | None = None) -> list[Shot]:
    """Ten views of each of the first people, or five copies of each by "offset" or by "size"."""
    shots = [
        Shot.of(p)
        for p in poses
        if p.person <= people and p.series == 1 and (p.tilt, p.pan) in POSES
    ]
    if len(shots) != people * len(POSES):
        raise DataError(
            f"expected {people * len(POSES)} photos of the pose sweep, found {len(shots)}"
        )
    if variation == "offset":
        return [replace(shot, offset=offset) for shot in shots for offset in OFFSETS]
    return (
        [replace(shot, step=area**0.5) for shot in shots for area in AREAS] if variation else shots
    )
