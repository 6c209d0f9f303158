"""The centres of each person's units: their views, or of many views a few that stand for all."""

import numpy as np

from mien.faces import Array
from mien.features.embedders import unit

MOST = 24
"""The centres of one person. To choose them anew for each face would flatter every stranger."""


def sums(rows: Array, counts: Array) -> Array:
    """The sums of consecutive runs of rows. NumPy's `reduceat` is slow for short runs."""
    starts, result = np.cumsum(counts) - counts, np.empty((len(counts), rows.shape[1]), rows.dtype)
    for count in set(counts.tolist()):
        runs = np.flatnonzero(counts == count)
        result[runs] = rows[starts[runs, None] + np.arange(count)].sum(1)
    return result


def condensed(views: Array) -> Array:
    """`MOST` centres: the means of the views nearest to as many seeds.

    Half the seeds are spaced evenly. Each of the rest is the view that is furthest from all before
    it, so that a rare look keeps a unit of its own.
    """
    seeds = np.linspace(0, len(views) - 1, MOST // 2).astype(int).tolist()
    covered = (views @ views[seeds].T).max(1)
    far = np.argsort(covered, kind="stable")[: 8 * MOST]
    covered, cosines = covered[far], views[far] @ views[far].T
    while len(seeds) < MOST:
        seeds.append(far[worst := covered.argmin()])
        covered = np.maximum(covered, cosines[worst])
    members = (views @ views[seeds].T).argmax(1) == np.arange(MOST)[:, None]
    members[np.arange(MOST), seeds] = True
    return unit(members.astype(np.float32) @ views)


def centres_of(views: Array, counts: Array) -> tuple[Array, Array]:
    """The centres and each person's number of them, for consecutive runs of `counts` views."""
    if not (many := counts > MOST).any():
        return views, counts
    starts, kept = np.cumsum(counts) - counts, np.minimum(counts, MOST)
    places = np.cumsum(kept) - kept
    centres = views[np.repeat(starts - places, kept) + np.arange(kept.sum())]
    for start, count, place in zip(starts[many], counts[many], places[many], strict=True):
        centres[place : place + MOST] = condensed(views[start : start + count])
    return centres, kept
