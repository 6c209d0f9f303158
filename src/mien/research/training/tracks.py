"""Measure how many chances of a name a stranger's track has, on tracks made of photos. No torch."""

import math

import numpy as np

from mien.faces import Array
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.matching.matcher import Matcher
from mien.models import Model
from mien.tracking.identity import Pool, View

GALLERIES, GALLERY = 4, 400
FEWEST = 5
"""The photos that a person needs to make a track."""

STRETCHES = 3
"""A track plays its person's photos so many times, each in a new order and after a break."""

TAIL = 0.05
"""The share of strangers at whose score tracks and single faces are compared."""


def questions(views: list[View], rng: np.random.Generator) -> list[View]:
    """All that a gallery would be asked about a track of these views."""
    asked = []
    for _ in range(STRETCHES):
        pool = Pool()
        asked += [pool.pooled() for n in rng.permutation(len(views)) if pool.add(views[n])]
    return asked


def margins(matcher: Matcher, views: list[View]) -> Array:
    """For each view, the log of the factor by which the rate could fall and still name it."""
    quality = np.array([view.quality for view in views], np.float32)
    found = matcher.scorer(np.array([view.vector for view in views]), quality)
    calibration = matcher.calibrations[0]
    needed = matcher.threshold(FALSE_ACCEPT_RATE)
    return (found.scores[:, 0] - needed) / calibration.decay


def fit_track_looks(model: Model, vectors: Array, people: Array, quality: Array) -> float:
    """By what factor the rate must fall for strangers' tracks to be named as rarely as their faces.

    Photos from different days differ more than a video's frames do, so the factor errs on the safe
    side. With too few people to tell, the model's own is kept.
    """
    rng = np.random.default_rng(0)
    albums: dict[int, list[View]] = {}
    for person in np.unique(people).tolist():
        rows = np.flatnonzero(people == person)
        albums[person] = [View(vectors[n], float(quality[n]), float(quality[n])) for n in rows]
    if sum(len(album) >= FEWEST for album in albums.values()) < 2 / TAIL:
        return model.track_looks
    faces, tracks = [], []
    for number in range(GALLERIES):
        members = set(rng.permutation(list(albums))[: min(GALLERY, len(albums) // 2)].tolist())
        photos = 1 + 2 * (number % 2)
        rows = np.concatenate([np.flatnonzero(people == person)[:photos] for person in members])
        matcher = model.matcher(vectors[rows], people[rows], quality[rows])
        for person, album in albums.items():
            if person not in members and len(album) >= FEWEST:
                found = margins(matcher, album + questions(album, rng))
                faces += found[: len(album)].tolist()
                tracks.append(found[len(album) :].max())
    return max(math.exp(np.quantile(tracks, 1 - TAIL) - np.quantile(faces, 1 - TAIL)), 1)
