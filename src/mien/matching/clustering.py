"""Group faces by person, without being told how many people there are.

Two faces' likeness is their cosine, less a share of how near each is to the background strangers:
babies and blurred faces are near everyone, and would otherwise fall into one group. A face is held
as its vector followed by that penalty, so that the mean likeness between two groups is the likeness
of their means.
"""

import numpy as np

from mien.faces import Array
from mien.features.embedders import unit
from mien.features.quality import CLEAR
from mien.matching.network import Cohort
from mien.threads import threads

NEIGHBOURS = 16
CROWD, PENALTY = 5, 0.35
"""A face's penalty is this share of its mean cosine with so many of the nearest strangers."""

WRONG_PAIRS = 1e-4
"""Groups join while they are more alike than all but this share of the pairs of strangers."""

SAMPLE = 2000
"""At most so many faces are grouped on trial."""

FEWEST_GROUPS = 10
"""Counted as if of equal size. Beside a few large groups, the rest may be their odd views."""

CHUNK = 4096


def with_penalties(vectors: Array, strangers: Array, skip: int = 0) -> Array:
    """Each vector followed by its penalty, passing over the `skip` nearest strangers."""
    parts = np.split(vectors, range(CHUNK, len(vectors), CHUNK))
    nearest = (np.partition(-part @ strangers.T, CROWD + skip)[:, : CROWD + skip] for part in parts)
    crowding = np.concatenate([-np.sort(part)[:, skip:].mean(1) for part in nearest])
    return np.column_stack([vectors, PENALTY * crowding])


def all_likenesses(means: Array) -> Array:
    """The likeness of every two groups."""
    vectors, penalties = means[:, :-1], means[:, -1]
    return (vectors @ vectors.T - penalties - penalties[:, None])[np.triu_indices(len(means), 1)]


def link_threshold(background: Cohort, faces: Array, sizes: Array) -> float:
    """The least likeness between two groups of one person.

    It is stricter in a larger collection, and by as much as the groups of a trial are more alike
    than strangers, as those from one camera or one family are.
    """
    strangers = background.vectors[: len(background.vectors) - background.turned]  # all different
    share = np.clip(1 / sizes.sum(), WRONG_PAIRS / 10, WRONG_PAIRS)
    likeness = all_likenesses(with_penalties(strangers, background.vectors, skip=1))
    usual, threshold = np.quantile(likeness, (0.5, 1 - share)).tolist()
    every = len(faces) // SAMPLE + 1
    means, counts, _ = gather(faces[::every], sizes[::every], threshold)
    means, counts = means[counts > 1], counts[counts > 1]
    if counts.sum() ** 2 <= FEWEST_GROUPS * (counts @ counts):
        return threshold
    return float(threshold + max(np.median(all_likenesses(means)) - usual, 0))


def likenesses(means: Array, pairs: Array) -> Array:
    """The likeness of each of (n, 2) pairs of groups."""
    parts = np.split(pairs, range(CHUNK, len(pairs), CHUNK))
    cosines = [np.einsum("ij,ij->i", *means[part.T, :-1]) for part in parts]
    return np.concatenate(cosines) - means[pairs, -1].sum(1)


def near_pairs(vectors: Array) -> Array:
    """(n, 2) indices that join each vector to its nearest neighbours."""
    from sklearn.neighbors import NearestNeighbors
    from threadpoolctl import threadpool_limits

    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(vectors) - 1), algorithm="brute")
    with threadpool_limits(threads()):
        nearest = search.fit(unit(vectors)).kneighbors(return_distance=False)
    return np.stack([np.repeat(np.arange(len(vectors)), nearest.shape[1]), nearest.ravel()], 1)


def agglomerate(means: Array, sizes: Array, threshold: float) -> Array:
    """Average linkage along near pairs: the index of the group that each group ends in.

    In each round, every two groups that are each other's best partner join. `means` and `sizes`
    are updated in place.
    """
    pairs, ends = near_pairs(means[:, :-1]), np.arange(len(means))
    while len(pairs):
        pairs.sort(1)
        pairs = np.stack(np.divmod(np.unique(pairs @ (len(means), 1)), len(means)), 1)
        alike = likenesses(means, pairs)
        order = np.argsort(-alike, kind="stable")
        pairs = pairs[order[(alike[order] >= threshold) & (pairs[order, 0] != pairs[order, 1])]]
        best = np.full(len(means), len(pairs))
        np.minimum.at(best, pairs.ravel(), np.arange(pairs.size) // 2)
        first, second = pairs[(best[pairs] == np.arange(len(pairs))[:, None]).all(1)].T
        sizes[first] += sizes[second]
        means[first] += (means[second] - means[first]) * (sizes[second] / sizes[first])[:, None]
        moved = np.arange(len(means))
        moved[second] = first
        pairs, ends = moved[pairs], moved[ends]
    return ends


def gather(faces: Array, sizes: Array, threshold: float) -> tuple[Array, Array, Array]:
    """The groups' means and sizes, and each face's group. `sizes` counts each face's copies."""
    means, sizes, labels = faces.copy(), sizes.copy(), np.arange(len(faces))
    # A burst of near copies fills each other's lists of neighbours, so search again among groups.
    while len(means) > 1:
        kept, ends = np.unique(agglomerate(means, sizes, threshold), return_inverse=True)
        if len(kept) == len(means):
            break
        means, sizes, labels = means[kept], sizes[kept], ends[labels]
    return means, sizes, labels


def cluster(
    faces: Array,
    background: Cohort,
    quality: Array | None = None,
    photos: Array | None = None,
    groups: Array | None = None,
    fresh: Array | None = None,
) -> Array:
    """A group number for each face, or 0 for a face left alone.

    Faces with one number in `photos` are different people. The `groups` that exist, 0 for none,
    keep their numbers and their faces and never join each other; then only what the `fresh` faces
    bring about need be found. New groups get the numbers above those, largest first.
    """
    if quality is not None and not (clear := quality >= CLEAR).all():
        numbers = np.zeros(len(faces), int)
        numbers[clear] = cluster(faces[clear], background)
        return numbers
    if not len(faces):
        return np.zeros(0, int)
    strangers = background.vectors
    distinct, labels, sizes = np.unique(faces, axis=0, return_inverse=True, return_counts=True)
    distinct = with_penalties(distinct, strangers)
    _, sizes, ends = gather(distinct, sizes, link_threshold(background, distinct, sizes))
    labels = ends[labels]
    first_faces = np.unique(labels, return_index=True)[1]
    numbers = np.lexsort((first_faces, -sizes)).argsort() + 1
    return np.where(sizes > 1, numbers, 0)[labels.ravel()]
