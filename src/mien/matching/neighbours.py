"""Each vector's nearest neighbours: exactly among few, and by an inverted file among many."""

import math

import numpy as np

from mien.faces import Array
from mien.matching.cohort import highest
from mien.matching.scoring import blocks
from mien.threads import threads

EXACT = 2e9
"""Up to so many pairs are all compared, which takes about ten seconds on one core."""

PROBES = 32


def nearest(vectors: Array, asked: Array, count: int) -> Array:
    """For the unit vectors in the rows `asked`, the rows of the `count` nearest, themselves too."""
    if len(asked) * len(vectors) > EXACT:
        return approximately(vectors, asked, count)
    parts = blocks(len(asked), len(vectors) // 4)
    return np.vstack([highest(vectors[asked[rows]] @ vectors.T, count).copy() for rows in parts])


def approximately(vectors: Array, asked: Array, count: int) -> Array:
    """The same, looking only in the `PROBES` nearest cells of a k-means partition."""
    import faiss

    faiss.omp_set_num_threads(threads())
    cells = max(min(int(2 * math.sqrt(len(vectors))), len(vectors) // 40), 1)
    centroids = faiss.IndexFlatIP(length := vectors.shape[1])
    index = faiss.IndexIVFFlat(centroids, length, cells, faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 40, 1
    index.nprobe = PROBES
    index.train(vectors)
    index.add(vectors)
    parts = np.split(asked, range(1 << 16, len(asked), 1 << 16))
    found = np.vstack([index.search(vectors[rows], count)[1] for rows in parts])
    return np.where(found < 0, asked[:, None], found)
