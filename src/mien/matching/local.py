"""Calibrate on a user's own faces, whom nobody has labelled."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from mien.faces import Array
from mien.features.embedders import unit
from mien.matching import fitting
from mien.matching.calibration import FALSE_ACCEPT_RATE, Calibration
from mien.matching.centres import sums
from mien.matching.cohort import Cohort
from mien.matching.fitting import Sample, Trial

SAME = 3.5
"""A stranger who is so many standard deviations nearer to a person than is usual may be them."""

MOST_PEOPLE = 2400
ASKED, MOST_TRIALS = 4000, 60
"""Trials go on until so many strangers' faces have been asked about, or up to this number."""


def pair_cosines(vectors: Array) -> Array:
    """The cosines of every two of up to a thousand vectors."""
    some = vectors[:: len(vectors) // 1000 + 1]
    return (some @ some.T)[np.triu_indices(len(some), 1)]


def unusual_cosine(vectors: Array, deviations: float) -> float:
    """The cosine so far above those of most pairs, which show two people, on Fisher's scale."""
    quartiles = np.quantile(pair_cosines(vectors), (0.25, 0.5, 0.75))
    low, middle, high = np.arctanh(quartiles.clip(-0.9999, 0.9999))
    return float(np.tanh(middle + deviations * (high - low) / 1.349))


def link(vectors: Array) -> Array:
    """A person's number for each face, from 1, by average linkage and with no calibration."""
    from scipy.cluster.hierarchy import fcluster, linkage

    deviations = -NormalDist().inv_cdf(FALSE_ACCEPT_RATE / len(vectors))
    distances = (1 - vectors @ vectors.T)[np.triu(np.ones((len(vectors),) * 2, bool), 1)]
    tree = linkage(distances.clip(0), "average")
    return np.asarray(fcluster(tree, 1 - unusual_cosine(vectors, deviations), "distance"), int)


def are_people(vectors: Array, albums: Array) -> bool:
    """Whether each album shows one person: most faces share one, and resemble its others."""
    cosines, together = vectors @ vectors.T, albums == albums[:, None]
    if np.median(together.sum(1)) < 2 or together.all():
        return False
    within = cosines[together & ~np.eye(len(albums), dtype=bool)]
    return bool(np.median(within) > np.quantile(cosines[~together], 0.9))


def means_of(strangers: Sample) -> tuple[Array, Array]:
    """The numbers of up to `MOST_PEOPLE` people, and the direction of each one's faces."""
    people, counts = np.unique(strangers.people, return_counts=True)
    means = unit(sums(strangers.vectors[np.argsort(strangers.people, kind="stable")], counts))
    kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_PEOPLE])
    return people[kept], means[kept]


def fit(shipped: Cohort, strangers: Sample, same: float) -> Calibration:
    """In each trial, enrol a tenth of the people and ask for another; the rest are the cohort."""
    rng, (people, means) = np.random.default_rng(0), means_of(strangers)
    size, asked = max(len(people) // 10, 3), 0
    trials: list[Trial] = []
    while asked < ASKED and len(trials) < MOST_TRIALS:
        order, faces = rng.permutation(len(people)), strangers[rng.permutation(len(strangers))]
        ranks, photos = faces.ranks(), 1 + 2 * (len(trials) % 2)
        member, other = (np.isin(faces.people, people[order[n : n + size]]) for n in (0, size))
        cohort = shipped.with_local(means[order[2 * size :]], same)
        questions = (other & (ranks < 5)) | (member & (ranks >= photos) & (ranks < photos + 3))
        trials.append(Trial.run(cohort, faces[member & (ranks < photos)], faces[questions]))
        asked += int((~trials[-1].known).sum())
    last = np.isin(strangers.people, people[order[: 2 * size]])
    trial, distinct = Trial.joined(trials), np.count_nonzero(strangers.ranks() < 3)
    fitted = fitting.fit([trial], fitting.alike(cohort, strangers[last], rng), int(distinct))
    # Somebody seen once cannot be tried with several views, and their likest stranger may have
    # been sorted in with them. If all are, aim at half the rate.
    once = np.mean(np.unique(strangers.people, return_counts=True)[1] == 1)
    return replace(fitted, onset=fitted.onset + fitted.decay * math.log1p(once))
