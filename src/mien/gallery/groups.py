"""A collection's faces in groups, and the folders of crops that show them."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import numpy as np

from mien.batch.survey import Result
from mien.features.embedders import unit
from mien.matching.clustering import group
from mien.matching.matcher import Matcher
from mien.media.outputs import file_name, names_like
from mien.store.resume import Journal

UNNAMED = re.compile(r"unnamed-\d+(-\d+)?")
"""The folder of a group that nobody has named, which `mien enroll` passes over."""


@dataclass(frozen=True)
class Group:
    """A group's number, its name if a gallery knows it, and its faces as (path, index in file)."""

    number: int
    name: str | None
    faces: list[tuple[str, int]]


def find_groups(results: list[Result], gallery: Matcher | None, rate: float) -> list[Group]:
    """Group the clear faces, most typical first, and set `group` and the names in `results`.

    A group is named as a whole. Its mean is more like everyone than a single face is, so it gets
    only a fifth of the false accept rate.
    """
    places = [(result, n) for result in results for n in range(len(result.faces))]
    clear = [(result, n) for result, n in places if result.clear[n]]
    members: dict[int, list[tuple[Result, int]]] = {}
    for place, number in zip(clear, group(np.array([r.vectors[n] for r, n in clear])), strict=True):
        if number is not None:
            members.setdefault(number, []).append(place)
    groups = []
    for number, faces in sorted(members.items()):
        vectors = np.array([result.vectors[n] for result, n in faces])
        mean = unit(vectors.sum(0))
        match = gallery.match(mean, rate / 5) if gallery else None
        for result, n in faces:
            result.faces[n] = replace(
                match.label(result.faces[n]) if match else result.faces[n], group=number
            )
        ordered = [faces[index] for index in np.argsort(-vectors @ mean, kind="stable")]
        name = match.candidate if match and match.accepted else None
        groups.append(Group(number, name, [(result.path, n) for result, n in ordered]))
    for result, n in places:
        if gallery and result.faces[n].group is None:
            result.faces[n] = gallery.match(result.vectors[n], rate).label(result.faces[n])
    return groups


def write_crops(group: Group, journal: Journal, out: Path) -> Path:
    """Write a group's crops to a folder that holds no other faces from before, and return it."""
    files = {}
    for path, face in group.faces:
        if jpeg := journal.crop(path, face):
            files[
                f"{file_name(PurePath(path).stem)}-{hashlib.sha256(jpeg).hexdigest()[:8]}.jpg"
            ] = path, face
    for folder in names_like(out, file_name(group.name or f"unnamed-{group.number:04}"), ""):
        if not folder.exists():
            break
        if folder.is_dir() and (
            group.name or {file.name for file in folder.iterdir()} <= set(files)
        ):
            break
    folder.mkdir(exist_ok=True)
    for name, place in files.items():
        (folder / name).write_bytes(journal.crop(*place) or b"")
    return folder
