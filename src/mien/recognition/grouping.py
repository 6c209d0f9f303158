"""Group faces by person, without being told how many people there are."""

import numpy as np

from mien.faces import Array
from mien.recognition.comparison import default_matcher

NEIGHBOURS = 16
WRONG_PAIRS = 1e-4
"""Groups join while their mean cosine is above that of all but this share of strangers' pairs."""

CHUNK = 20_000


def link_threshold(strangers: Array, faces: int) -> float:
    """The least mean cosine between two groups of one person; stricter in a larger collection."""
    cosines = (strangers @ strangers.T)[np.triu_indices(len(strangers), 1)]
    return float(
        np.quantile(cosines, 1 - np.clip(1 / max(faces, 1), WRONG_PAIRS / 10, WRONG_PAIRS))
    )


def near_pairs(vectors: Array) -> Array:
    """(n, 2) indices that join each vector to its nearest neighbours."""
    from sklearn.neighbors import NearestNeighbors

    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(vectors) - 1), algorithm="brute")
    nearest = search.fit(directions).kneighbors(return_distance=False)
    return np.stack([np.repeat(np.arange(len(vectors)), nearest.shape[1]), nearest.ravel()], 1)


def agglomerate(means: Array, sizes: Array, threshold: float) -> Array:
    """Average linkage along near pairs: the index of the group that each group ends in.

    The mean cosine between two groups is the product of their means. In each round, every two
    groups that are each other's best partner join. `means` and `sizes` are updated in place.
    """
    pairs, ends = near_pairs(means), np.arange(len(means))
    while len(pairs):
        pairs.sort(1)
        pairs = np.stack(np.divmod(np.unique(pairs @ (len(means), 1)), len(means)), 1)
        parts = np.split(pairs, range(CHUNK, len(pairs), CHUNK))
        cosines = np.concatenate(
            [np.einsum("ij,ij->i", means[p[:, 0]], means[p[:, 1]]) for p in parts]
        )
        order = np.argsort(-cosines, kind="stable")
        pairs = pairs[order[(cosines[order] >= threshold) & (pairs[order, 0] != pairs[order, 1])]]
        best = np.full(len(means), len(pairs))
        np.minimum.at(best, pairs.ravel(), np.arange(pairs.size) // 2)
        first, second = pairs[(best[pairs] == np.arange(len(pairs))[:, None]).all(1)].T
        sizes[first] += sizes[second]
        means[first] += (means[second] - means[first]) * (sizes[second] / sizes[first])[:, None]
        moved = np.arange(len(means))
        moved[second] = first
        pairs, ends = moved[pairs], moved[ends]
    return ends


def group(vectors: Array) -> list[int | None]:
    """A group number for each vector from `mien.describe`, or None for a face left alone.

    Groups are numbered from 1, largest first. Doubt leaves a face alone rather than joining two
    people.
    """
    strangers = default_matcher().network.background
    means = np.array(vectors, np.float32)
    if not len(means):
        return []
    if means.shape[1:] != strangers.shape[1:] or not np.allclose(
        np.linalg.norm(means, axis=1), 1, atol=0.01
    ):
        raise ValueError(
            f"expected the default features' (n, {strangers.shape[1]}) unit vectors, got {means.shape}"
        )
    threshold = link_threshold(strangers, len(means))
    means, labels, sizes = np.unique(means, axis=0, return_inverse=True, return_counts=True)
    # A burst of near copies fills each other's lists of neighbours, so search again among groups.
    while len(means) > 1:
        kept, ends = np.unique(agglomerate(means, sizes, threshold), return_inverse=True)
        if len(kept) == len(means):
            break
        means, sizes, labels = means[kept], sizes[kept], ends[labels]
    first_faces = np.unique(labels, return_index=True)[1]
    numbers = np.lexsort((first_faces, -sizes)).argsort() + 1
    return [int(numbers[label]) if sizes[label] > 1 else None for label in labels.ravel()]
