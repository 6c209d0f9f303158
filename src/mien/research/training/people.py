"""The named faces of CelebA and Families in the Wild: who is trained on, and who is set aside."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien.faces import Array, axis_of, box_sizes
from mien.research.evaluation import datasets
from mien.research.training.photos import Photo, decode

STRANGERS, VALIDATION = 2000, 400

People = dict[str, list[Path]]

USUAL_BOXES = {
    (178, 218): (45, 70, 133, 182),
    (64, 64): (6, 9, 58, 75),
    (224, 224): (25, 5, 199, 220),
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
