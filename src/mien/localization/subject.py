"""Which of a picture's faces it is a picture of."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mien.errors import OptionError
from mien.faces import Face, box_centres, boxes_of

Pick = Literal["central", "largest"]

DOMINANCE = 1.75
"""How many times as large as any other a face must be to stand out: three times the area."""


def check_pick(pick: str | None) -> None:
    """Refuse an unknown rule."""
    if pick not in (None, "central", "largest"):
        raise OptionError(f'expected pick to be "central" or "largest", got {pick!r}')


def subject_of(faces: Sequence[Face], size: tuple[int, int], pick: Pick | None) -> int | None:
    """The index of the face that `pick` names, or else of one that dominates the others."""
    if not faces:
        return None
    if pick == "central":
        offsets = box_centres(boxes_of(faces)) - (np.array(size) - 1) / 2
        return int(np.linalg.norm(offsets, axis=1).argmin())
    largest, *others = sorted(range(len(faces)), key=lambda index: -faces[index].size)
    stands_out = not others or faces[largest].size >= DOMINANCE * faces[others[0]].size
    return largest if stands_out or pick == "largest" else None
