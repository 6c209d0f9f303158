"""Readers for the public sets that serve only to train."""

from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mien.faces import box_sizes
from mien.research.evaluation.datasets import Scene, files, rows


def celeba_hq(folder: Path, celeba: Path) -> dict[Path, tuple[str, str]]:
    """For each photo of CelebA-HQ, the name of its file in CelebA and its person."""
    persons = {row[0]: row[1] for row in rows(celeba / "identity_CelebA.txt")}
    return {
        path: (name, f"celeba/{persons[name]}")
        for number, (_, _, name, *_) in enumerate(rows(folder / "image_list.txt")[1:], 1)
        if (path := folder / f"{number:05}.jpg").exists()
    }


def voc_objects(labels: Path) -> dict[str, list[list[float]]]:
    """The boxes in a PASCAL VOC file, by their class."""
    objects = defaultdict(list)
    for each in ElementTree.parse(labels).iterfind("object"):
        sides = (each.findtext(f"bndbox/{side}", "") for side in ("xmin", "ymin", "xmax", "ymax"))
        objects[each.findtext("name", "")].append([float(side) - 0.5 for side in sides])
    return objects


def covered_faces(folder: Path, suffix: str) -> list[Scene]:
    """Photos with VOC files that box some faces, masked or not, and give no landmarks."""
    scenes = []
    for labels in files(folder, "*.xml"):
        boxes = np.array([box for kind in voc_objects(labels).values() for box in kind])
        if len(boxes) and len(boxes := boxes[box_sizes(boxes) > 0]):
            landmarks = np.full((len(boxes), 4, 2), np.nan)
            scenes.append(Scene(labels.with_suffix(suffix), boxes, landmarks, complete=False))
    return scenes


def without_people(folder: Path) -> list[Scene]:
    """The pictures under a folder, but for those in which a VOC file names a person."""
    return [
        Scene(path, np.empty((0, 4)), np.empty((0, 4, 2)), complete=True)
        for path in files(folder, "**/*.jpg")
        if not (labels := path.with_suffix(".xml")).exists() or "person" not in voc_objects(labels)
    ]
