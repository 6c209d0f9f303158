"""Group faces by person, without being told how many people there are.

A group joins a larger one if its average face would be named as that person. The gallery to
allow for is the number of faces over the size of the larger group, so a pair needs more evidence
than a newcomer to a large group. At the end, a face stays only if it would be named as the rest of
its group among all the others.
"""

from collections.abc import Sequence

import numpy as np

from mien.faces import Array
from mien.features.embedders import unit
from mien.features.quality import CLEAR
from mien.matching import network
from mien.matching.calibration import FALSE_ACCEPT_RATE, Calibration
from mien.matching.centres import sums
from mien.matching.cohort import Cohort, highest, pick
from mien.matching.groups import Groups
from mien.matching.matcher import threshold
from mien.matching.neighbours import nearest
from mien.matching.scoring import blocks, score

RATE = FALSE_ACCEPT_RATE / 2
"""Stricter than for a name, since one wrong join can mix two whole groups."""

NEIGHBOURS = 8
CANDIDATES = 2
"""Of its neighbours, a group is scored against so many of the nearest larger ones in a round."""

OTHERS = 24
"""So many of the groups nearest to a new one are the rivals of its faces."""


def grow(groups: Groups, pairs: Array, calibrations: Sequence[Calibration], rate: float) -> Array:
    """Join groups along some pairs until none passes, and return which groups changed."""
    changed, fresh = np.zeros(len(groups.sizes), bool), np.ones(len(groups.sizes), bool)
    faces = int(groups.sizes[groups.left()].sum())
    least = min(each.least_cosine for each in calibrations)
    while fresh.any():
        pairs = groups.oriented(pairs)
        asked = pairs[fresh[pairs].any(1)]
        cosines = groups.cosines(asked)
        asked, cosines = asked[cosines >= least], cosines[cosines >= least]
        asked = asked[np.argsort(asked[:, 0] * 4.0 - cosines)]
        asked = asked[np.arange(len(asked)) - np.searchsorted(*asked.T[[0, 0]]) < CANDIDATES]
        sizes, places = np.unique(groups.sizes[asked].max(1), return_inverse=True)
        needed = np.array([threshold(calibrations, rate, faces / size) for size in sizes.tolist()])
        margins = groups.scores(asked) - needed[places]
        proposals = asked[np.argsort(-margins, kind="stable")[: np.count_nonzero(margins >= 0)]]
        joining = proposals[groups.allowed(proposals)]
        groups.join(joining)
        fresh[:] = False
        fresh[joining[:, 1]] = changed[joining[:, 1]] = True
    return changed


def cluster(
    faces: Array,
    cohort: Cohort,
    calibrations: Sequence[Calibration],
    quality: Array | None = None,
    photos: Array | None = None,
    groups: Array | None = None,
    fresh: Array | None = None,
    rate: float = RATE,
) -> Array:
    """A group number for each face, or 0 for a face left alone.

    Faces with one number in `photos` are different people. The `groups` that exist, 0 for none,
    keep their numbers and their faces and never join each other; then only what the `fresh` faces
    bring about need be found. New groups get the numbers above those, largest first.
    About a share `rate` of the faces of people who appear once end in a group.
    """
    result = np.zeros(len(faces), int) if groups is None else np.array(groups, int)
    quality = np.ones(len(faces), np.float32) if quality is None else quality
    if len(used := np.flatnonzero((quality >= CLEAR) | (result > 0))) < 2:
        return result
    old, faces = result[used], np.asarray(faces, np.float32)
    keys, rows = np.unique(np.where(old > 0, old, used - len(faces)), return_inverse=True)
    state = Groups(cohort, faces[used], quality[used], rows, keys.clip(0))
    if photos is not None:
        _, places, counts = np.unique(photos[used], return_inverse=True, return_counts=True)
        shared = counts[places] > 1
        for row, photo in zip(rows[shared].tolist(), places[shared].tolist(), strict=True):
            state.photos.setdefault(row, set()).add(photo)
    changed = np.zeros(len(keys), bool)
    changed[rows if fresh is None else rows[np.asarray(fresh, bool)[used]]] = True
    # A burst of near copies fills each other's lists of neighbours, so search again among groups.
    while len(asked := np.intersect1d(np.flatnonzero(changed), state.left())):
        near = neighbours_of(state, asked, NEIGHBOURS)
        pairs = np.stack([np.repeat(asked, near.shape[1]), near.ravel()], 1)
        changed = grow(state, pairs, calibrations, rate)
    rows = state.ends(rows)
    stays = np.ones(len(rows), bool)
    if len(new := np.flatnonzero((state.numbers[rows] == 0) & (state.sizes[rows] > 1))):
        new = new[np.argsort(rows[new], kind="stable")]
        needed = threshold(calibrations, 2 * rate)
        stays[new] = hold(state, rows[new], faces[used[new]], quality[used[new]], needed)
        state.sizes -= np.bincount(rows[~stays], minlength=len(keys))
    result[used[stays]] = numbered(state, rows[stays], int(result.max()))[rows[stays]]
    return result


def neighbours_of(groups: Groups, rows: Array, count: int) -> Array:
    """The rows of the groups that are nearest to some, which are among their own."""
    left = groups.left()
    means = groups.means if len(left) == len(groups.means) else groups.means[left]
    return left[nearest(means, np.searchsorted(left, rows), count + 1)]


def rival_groups(groups: Groups, rows: Array, needed: float) -> tuple[Array, Array]:
    """The other groups nearest to each of some, and which of them are rivals. One that reaches the
    score `needed` is none: it may be the same person, kept apart by a collage.
    """
    near = neighbours_of(groups, rows, OTHERS)
    near = pick(near, np.argsort(near == rows[:, None], 1, kind="stable")[:, :-1])
    pairs = np.stack(np.broadcast_arrays(rows[:, None], near), 2)
    best = highest(groups.cosines(pairs.reshape(-1, 2)).reshape(near.shape), CANDIDATES)
    rivals = near != rows[:, None]
    passing = groups.scores(pick(pairs, best).reshape(-1, 2)).reshape(best.shape) >= needed
    rivals[np.arange(len(rows))[:, None], best] &= ~passing
    return near, rivals


def hold(groups: Groups, rows: Array, faces: Array, quality: Array, needed: float) -> Array:
    """Which faces reach a score for the rest of their groups, `rows`, with other groups as rivals.

    The cohort cannot know one family's looks, lamp or masks, but the other groups show them.
    The faces come in the order of their groups.
    """
    found, places, counts = np.unique(rows, return_inverse=True, return_counts=True)
    alone = Groups(groups.cohort, faces, quality, np.arange(len(rows)), rows * 0)
    alone.survey(np.arange(len(rows)))
    totals = sums(alone.means, counts)
    near, real = rival_groups(groups, found, needed)
    outputs = np.empty(len(rows), np.float32)
    for part in blocks(len(rows), 1):
        others = groups.means[near[places[part]]] * real[places[part], :, None]
        rivals = np.concatenate([groups.cohort.vectors[alone.rivals[part]], others], 1)
        rest = unit(totals[places[part]] - alone.means[part])
        outputs[part] = network.output(alone.means[part], rivals, rest)
    groups.survey(found)
    spreads = alone.spreads + groups.spreads[rows]
    return score(outputs, spreads, quality * groups.quality[rows]) >= needed


def numbered(groups: Groups, rows: Array, last: int) -> Array:
    """Each group's number: its own, or for a new one of several shots the next after `last`."""
    new, first_faces, counts = np.unique(rows, return_index=True, return_counts=True)
    new = new[np.lexsort((first_faces, -counts))]
    new = new[(groups.numbers[new] == 0) & (groups.sizes[new] > 1)]
    numbers = groups.numbers.copy()
    numbers[new] = last + 1 + np.arange(len(new))
    return numbers
