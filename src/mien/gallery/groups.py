"""A collection's faces in groups."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from mien.batch.analysing import Result, named
from mien.models import Model
from mien.recognizer import Recognizer


@dataclass(frozen=True)
class Group:
    """A group's number, its name if a gallery knows it, and its faces as (path, index in file)."""

    number: int
    name: str | None
    faces: list[tuple[str, int]]


def find_groups(
    results: list[Result], model: Model, recognizer: Recognizer | None, rate: float
) -> tuple[list[Result], list[Group]]:
    """The results with each face's `group` and name, and the groups, most typical face first.

    A group has the name that most of its faces get, and gives it to the others.
    """
    results = list(named(results, recognizer, rate)) if recognizer else results
    shown = [result for result in results if result.analysis.faces]
    if not shown:
        return results, []
    places = [(result, n) for result in shown for n in range(len(result.analysis.faces))]
    pages = [(result.path, result.analysis.faces[n].page) for result, n in places]
    photos = {page: number for number, page in enumerate(pages)}
    vectors = np.concatenate([result.analysis.vectors for result in shown])
    numbers = model.cluster(
        vectors,
        quality=np.concatenate([result.analysis.quality for result in shown]),
        photos=np.array([photos[page] for page in pages]),
    )
    members = defaultdict(list)
    for row in np.flatnonzero(numbers).tolist():
        members[int(numbers[row])].append(row)
    groups = []
    for number, rows in sorted(members.items()):
        typical_first = np.argsort(-vectors[rows] @ vectors[rows].sum(0), kind="stable")
        faces = [places[rows[index]] for index in typical_first]
        ((name, votes),) = Counter(r.analysis.faces[n].name for r, n in faces).most_common(1)
        name = name if 2 * votes > len(faces) else None
        for result, n in faces:
            face, others = result.analysis.faces[n], result.analysis.faces
            is_free = face.candidate == name and all(other.name != name for other in others)
            others[n] = replace(face, group=number, name=name if is_free else face.name)
        groups.append(Group(number, name, [(result.path, n) for result, n in faces]))
    return results, groups
