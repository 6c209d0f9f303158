"""Group faces by person, without being told how many people there are.

A group joins a larger one if its average face would be named as that person. The gallery to
allow for is the number of faces over the size of the larger group, so a pair needs more evidence
than a newcomer to a large group.
"""

from collections.abc import Sequence

import numpy as np

from mien.faces import Array
from mien.features.embedders import unit
from mien.features.quality import CLEAR
from mien.matching import network
from mien.matching.calibration import FALSE_ACCEPT_RATE, Calibration
from mien.matching.centres import sums
from mien.matching.cohort import Cohort, highest, pick, spread
from mien.matching.matcher import threshold
from mien.matching.neighbours import nearest
from mien.matching.scoring import blocks, score

RATE = FALSE_ACCEPT_RATE / 2
"""Stricter than for a name, since one wrong join can mix two whole groups."""

NEIGHBOURS = 8
CANDIDATES = 2
"""Of its neighbours, a group is scored against so many of the nearest larger ones in a round."""

ONE_SHOT = 0.96
"""The cosine from which two faces are copies of one shot, and count once."""


class Groups:
    """Groups as they grow. Each has a row, and `heirs` says where those that joined went.

    A group is its mean, as a unit vector and a length, its size in distinct shots, its mean
    quality, the photos that it shares with other faces, and its number if it has one already.
    """

    def __init__(
        self, cohort: Cohort, faces: Array, quality: Array, rows: Array, numbers: Array
    ) -> None:
        self.cohort, self.numbers = cohort, numbers
        self.sizes = np.bincount(rows)
        self.quality = (np.bincount(rows, quality) / self.sizes).astype(np.float32)
        self.means = faces
        if len(self.sizes) < len(rows) or (np.diff(rows) < 0).any():
            self.means = sums(faces[np.argsort(rows, kind="stable")], self.sizes)
        norms = np.sqrt(np.einsum("ij,ij->i", self.means, self.means)).clip(1e-6)
        self.means /= norms[:, None]
        self.lengths = (norms / self.sizes).astype(np.float32)
        self.heirs = np.arange(len(self.sizes))
        self.photos: dict[int, set[int]] = {}
        self.spreads = np.full(len(self.sizes), np.nan, np.float32)
        self.rivals = np.zeros((len(self.sizes), min(network.RIVALS, cohort.neighbourhood())), "i4")

    def survey(self, rows: Array) -> None:
        """Find the rivals and the spread of those groups that have changed."""
        rows = np.unique(rows[np.isnan(self.spreads[rows])])
        for part in blocks(len(rows), len(self.cohort.vectors)):
            means = self.means[rows[part]]
            cosines = self.cohort.cosines(means, means[:, :0], means[:, None])
            near = highest(cosines, self.cohort.neighbourhood())
            cosines = pick(cosines, near)
            self.rivals[rows[part]] = pick(near, highest(cosines, network.RIVALS))
            self.spreads[rows[part]] = spread(cosines)

    def cosines(self, pairs: Array) -> Array:
        """The cosine of the means of each of (n, 2) pairs."""
        parts = np.split(pairs, range(1024, len(pairs), 1024))
        return np.concatenate([np.einsum("ij,ij->i", *self.means[part.T]) for part in parts])

    def scores(self, pairs: Array) -> Array:
        """The score of each pair's first, as its average face, for the second as a person."""
        self.survey(pairs.ravel())
        outputs = np.empty(len(pairs), np.float32)
        for part in blocks(len(pairs), 1):
            first, second = pairs[part].T
            left = network.residuals(
                self.means[first] * self.lengths[first, None],
                self.cohort.vectors[self.rivals[first]],
                self.means[second, None],
            )
            outputs[part] = network.outputs(*left, np.ones((len(first), 1, 1), np.float32))[:, 0]
        return score(outputs, self.spreads[pairs].sum(1), self.quality[pairs].prod(1))

    def allowed(self, proposals: Array) -> Array:
        """Which of some (smaller, larger) pairs, best first, can all join at once."""
        gone: set[int] = set()
        grown: set[int] = set()
        chosen = []
        for index, (small, large) in enumerate(zip(*proposals.T.tolist(), strict=True)):
            if small in gone or small in grown or large in gone:
                continue
            if photos := self.photos.get(small):
                if not photos.isdisjoint(self.photos.setdefault(large, set())):
                    continue
                self.photos[large] |= self.photos.pop(small)
            gone.add(small)
            grown.add(large)
            chosen.append(index)
        return np.array(chosen, int)

    def join(self, pairs: Array) -> None:
        """Let the first of each pair join the second."""
        self.heirs[pairs[:, 0]] = pairs[:, 1]
        pairs = pairs[(self.sizes[pairs[:, 0]] > 1) | (self.cosines(pairs) < ONE_SHOT)]
        for part in np.split(pairs, range(4096, len(pairs), 4096)):
            large = np.unique(part[:, 1])
            members, owners = np.append(part[:, 0], large), np.append(part[:, 1], large)
            members, counts = members[owners.argsort()], np.unique(owners, return_counts=True)[1]
            columns = [self.means[members] * self.lengths[members, None], self.quality[members]]
            sizes = np.add.reduceat(self.sizes[members], np.cumsum(counts) - counts)
            weighted = np.column_stack(columns) * self.sizes[members, None].astype(np.float32)
            means = sums(weighted, counts) / sizes[:, None]
            self.means[large], self.quality[large] = unit(means[:, :-1]), means[:, -1]
            self.lengths[large] = np.linalg.norm(means[:, :-1], axis=1)
            self.sizes[large], self.spreads[large] = sizes, np.nan

    def oriented(self, pairs: Array) -> Array:
        """The different pairs that may join, each as (smaller, larger). A numbered group stays."""
        pairs = self.heirs[pairs]
        pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & (self.numbers[pairs] == 0).any(1)]
        count = len(self.sizes)
        standing = ((self.numbers > 0) * self.sizes.sum() + self.sizes) * count - np.arange(count)
        swap = standing[pairs[:, 0]] > standing[pairs[:, 1]]
        pairs[swap] = pairs[swap, ::-1]
        keys = np.sort(pairs[:, 0] * count + pairs[:, 1])
        return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count), 1)


def grow(groups: Groups, pairs: Array, calibrations: Sequence[Calibration], rate: float) -> Array:
    """Join groups along some pairs until none passes, and return which groups changed."""
    changed, fresh = np.zeros(len(groups.sizes), bool), np.ones(len(groups.sizes), bool)
    faces, least = len(groups.sizes), min(each.least_cosine for each in calibrations)
    faces = max(faces, int(groups.sizes[groups.heirs == np.arange(faces)].sum()))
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
    old = result[used]
    keys, rows = np.unique(np.where(old > 0, old, used - len(faces)), return_inverse=True)
    state = Groups(cohort, np.asarray(faces, np.float32)[used], quality[used], rows, keys.clip(0))
    if photos is not None:
        _, places, counts = np.unique(photos[used], return_inverse=True, return_counts=True)
        shared = counts[places] > 1
        for row, photo in zip(rows[shared].tolist(), places[shared].tolist(), strict=True):
            state.photos.setdefault(row, set()).add(photo)
    changed = np.zeros(len(keys), bool)
    changed[rows if fresh is None else rows[np.asarray(fresh, bool)[used]]] = True
    # A burst of near copies fills each other's lists of neighbours, so search again among groups.
    while len(asked := np.flatnonzero(changed[left := np.flatnonzero(is_left(state))])):
        means = state.means if len(left) == len(keys) else state.means[left]
        near = left[nearest(means, asked, NEIGHBOURS + 1)]
        del means
        pairs = np.stack([np.repeat(left[asked], near.shape[1]), near.ravel()], 1)
        changed = grow(state, pairs, calibrations, rate)
    while not is_left(state)[rows].all():
        rows = state.heirs[rows]
    result[used] = numbered(state, rows, int(result.max()))[rows]
    return result


def is_left(groups: Groups) -> Array:
    """Which groups have not joined another."""
    return groups.heirs == np.arange(len(groups.heirs))


def numbered(groups: Groups, rows: Array, last: int) -> Array:
    """Each group's number: its own, or for a new one of several shots the next after `last`."""
    new, first_faces, counts = np.unique(rows, return_index=True, return_counts=True)
    new = new[np.lexsort((first_faces, -counts))]
    new = new[(groups.numbers[new] == 0) & (groups.sizes[new] > 1)]
    numbers = groups.numbers.copy()
    numbers[new] = last + 1 + np.arange(len(new))
    return numbers
