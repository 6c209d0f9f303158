"""Each vector's nearest neighbours: exactly among few, and by an inverted file among many."""

import math

import numpy as np

from mien.faces import Array
from mien.matching.cohort import highest
from mien.matching.scoring import blocks
from mien.threads import threads

EXACT = 1e9
"""Up to so many pairs are all compared, which takes about five seconds on one core."""

PROBES, CODES = 32, 64
BATCH = 1 << 14


def nearest(vectors: Array, asked: Array, count: int) -> Array:
    """For the unit vectors in the rows `asked`, the rows of the `count` nearest, themselves too."""
    if len(asked) * len(vectors) > EXACT:
        return approximately(vectors, asked, count)
    parts = blocks(len(asked), len(vectors) // 4)
    return np.vstack([highest(vectors[asked[rows]] @ vectors.T, count).copy() for rows in parts])


def approximately(vectors: Array, asked: Array, count: int) -> Array:
    """The same, among the `PROBES` nearest cells of k-means, by `CODES` half bytes a vector."""
    import faiss

    faiss.omp_set_num_threads(threads())
    cells = max(min(int(2 * math.sqrt(len(vectors))), len(vectors) // 40), 1)
    padded = CODES * math.ceil(vectors.shape[1] / CODES)
    index = faiss.index_factory(vectors.shape[1], f"Pad{padded},IVF{cells},PQ{CODES}x4fs")
    file = faiss.extract_index_ivf(index)
    file.cp.min_points_per_centroid, file.nprobe = 1, PROBES
    index.train(vectors[:: max(len(vectors) // (40 * cells), 1)])
    for rows in range(0, len(vectors), BATCH):
        index.add(vectors[rows : rows + BATCH])
    parts = np.split(asked, range(BATCH, len(asked), BATCH))
    found = np.vstack([index.search(vectors[rows], count)[1] for rows in parts])
    return np.where(found < 0, asked[:, None], found)
