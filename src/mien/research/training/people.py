"""Whose faces the embedding is trained on, and who is set aside. Needs no torch.

CelebA, Families in the Wild and WIDER FACE must be there. The other sets are used if they are.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien.faces import Array, axis_of, box_sizes
from mien.research.evaluation import datasets, training_sets
from mien.research.training.photos import Photo, decode

STRANGERS, VALIDATION = 2000, 400

FAIRFACE = {True: range(1, 12_001), False: range(12_001, 25_001)}
"""The numbers of FairFace's training files that are held out, and not. The rest are to measure."""

LFW_ALIASES = {"chuckschumer", "colinfarell", "joebiden", "receptayiperdogan"}
"""People whom LFW has under another spelling."""

People = dict[str, list[Path]]

USUAL_BOXES = {
    (178, 218): (45, 70, 133, 182),
    (64, 64): (6, 9, 58, 75),
    (224, 224): (25, 5, 199, 220),
    (256, 256): (58, 56, 198, 232),
}
"""Where the face lies in each kind of file, by the file's size."""


@dataclass(frozen=True)
class Split:
    """Three groups with no person in common. Those set aside keep only their whole faces."""

    training: People
    strangers: People
    validation: People


def split(data: Path) -> Split:
    """Set aside the people with the fewest photos as strangers, and some with five or more."""
    people = datasets.celeba(data / "celeba")
    families = datasets.people_by_folder(data / "fiw", "*/MID*/*.jpg")
    people |= {f"fiw/{name}": paths for name, paths in families.items()}
    whole = {name: [p for p in paths if p.parent.name != "64x64"] for name, paths in people.items()}
    names = [
        str(name) for name in np.random.default_rng(0).permutation(sorted(people)) if whole[name]
    ]
    strangers = sorted(names, key=lambda name: len(people[name]))[: min(STRANGERS, len(names) // 5)]
    rest = set(names) - set(strangers)
    enough = [
        name for name in names if name in rest and len(whole[name]) >= 5 and len(people[name]) <= 10
    ]
    validation = enough[: min(VALIDATION, len(names) // 5)]
    aside = {*strangers, *validation}
    return Split(
        {name: paths for name, paths in people.items() if name not in aside},
        {name: whole[name] for name in strangers},
        {name: whole[name] for name in validation},
    )


def letters(name: str) -> str:
    """A name as the sets agree on it."""
    return re.sub("[^a-z]", "", name.lower())


def web_people(data: Path, name: str, *, held_out: bool) -> People:
    """The people of `pins` or `rof` who are not in LFW: every third of `rof`'s, or the rest."""
    if not (data / name).exists():
        return {}
    lfw = {letters(person) for person in datasets.lfw(data / "lfw")}
    covered = [letters(folder.name) for folder in sorted((data / "rof").glob("*/"))]
    aside = [person for person in covered if person not in lfw][::3]
    return {
        person: paths
        for folder, paths in datasets.people_by_folder(data / name, "*/*.jpg").items()
        if (person := letters(folder)) not in lfw | LFW_ALIASES and (person in aside) == held_out
    }


def named(data: Path, groups: Split) -> People:
    """Everybody to train on who has a name, with each photo once and at its finest."""
    people = {name: list(paths) for name, paths in groups.training.items()}
    if (data / "celeba-hq").exists():
        finer = training_sets.celeba_hq(data / "celeba-hq", data / "celeba")
        for path, (original, person) in finer.items():
            if person not in groups.strangers and person not in groups.validation:
                paths = people.setdefault(person, [])
                if (small := data / "celeba" / "64x64" / original) in paths:
                    paths.remove(small)
                if data / "celeba" / "178x218" / original not in paths:
                    paths.append(path)
    if (data / "casia").exists():
        casia = datasets.people_by_folder(data / "casia", "*/*.jpg")
        people |= {f"casia/{name}": paths for name, paths in casia.items()}
    for name in ("pins", "rof"):
        for person, paths in web_people(data, name, held_out=False).items():
            people.setdefault(person, []).extend(paths)
    return people


def fairface(data: Path, *, held_out: bool) -> list[Path]:
    """FairFace's photos that are set aside for the cohort, or those to train on."""
    paths = (data / "fairface" / "train" / f"{number}.jpg" for number in FAIRFACE[held_out])
    return [path for path in paths if path.exists()]


def all_age(data: Path, *, held_out: bool) -> list[Path]:
    """The All-Age-Faces whose number is a multiple of five, or the rest."""
    paths = sorted((data / "all-age").glob("*A*.jpg"))
    return [path for path in paths if (int(path.stem.partition("A")[0]) % 5 == 0) == held_out]


def usual_box(size: tuple[int, int]) -> Array:
    """The rough box of the face in a file of this size."""
    return np.array(USUAL_BOXES.get(size, (0, 0, *size)), float)


def turned(landmarks: Array) -> Array:
    """Which faces with these (n, 4, 2) points are in profile or half profile."""
    apart = np.linalg.norm(landmarks[:, 1] - landmarks[:, 0], axis=1)
    return apart < 0.6 * np.linalg.norm(axis_of(landmarks)[1], axis=1)


def turned_faces(data: Path, *, held_out: bool, largest: float) -> Iterator[Photo]:
    """WIDER FACE's turned faces: those in the third of the scenes set aside, or the rest."""
    for number, scene in enumerate(datasets.wider(data / "wider", "train")):
        chosen = np.flatnonzero(turned(scene.landmarks) & (box_sizes(scene.boxes) >= 32))
        if len(chosen) and (number % 3 == 0) == held_out:
            image = decode(scene)
            yield from (Photo.around(image, scene, int(index), largest) for index in chosen)
