"""The user's own strangers: choosing them, calibrating on them, and keeping the enrolled out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from mien.errors import DataError
from mien.faces import Array
from mien.features.crops import Crop
from mien.localization.subject import Pick
from mien.matching import calibration
from mien.matching.calibration import FALSE_ACCEPT_RATE, Sample
from mien.media.images import Source
from mien.models import Model, load_model
from mien.pipeline import Pipeline
from mien.portraits import Images, Portrait, each_image, read_portrait
from mien.store.faces import Entry
from mien.threads import spread

MOST_FACES = 4000


@dataclass(frozen=True)
class Strangers:
    """A row for each face of the user's strangers. Faces of one `number` are of one person."""

    vectors: Array
    quality: Array
    numbers: Array

    def without(self, numbers: Iterable[int]) -> "Strangers":
        """All but some people."""
        kept = ~np.isin(self.numbers, list(numbers))
        return Strangers(self.vectors[kept], self.quality[kept], self.numbers[kept])


@dataclass(frozen=True)
class CalibrationReport:
    """Error rates at the default false accept rate, on the faces that the calibration saw.

    `strangers_named` is over the strangers' faces. `enrolled_missed` is over the enrolled faces of
    people with several, each asked for without itself. Either is None without such faces.
    `left_out` gives the reason for each photo that was not used.
    """

    strangers: int
    faces: int
    strangers_named: float | None
    enrolled_missed: float | None
    left_out: dict[str, str]


def read_strangers(
    people: Iterable[Images], pipeline: Pipeline, pick: Pick | None, most: int | None = MOST_FACES
) -> tuple[list[tuple[int, Entry]], dict[str, str]]:
    """The subjects of the photos under their person's number, from 1, and the photos left out."""
    albums = (
        [(number, image) for image in each_image(images)] for number, images in enumerate(people, 1)
    )
    in_turn = [job for row in zip_longest(*albums) for job in row if job]

    def read(job: tuple[int, Source | Portrait]) -> tuple[int, str, Entry | str]:
        photo = read_portrait(job[1], pipeline.locator, pick)
        face = (
            (photo.problem or "several faces")
            if photo.subject is None
            else photo.faces[photo.subject]
        )
        if isinstance(face, Crop):
            entry = Entry("", photo.digest, face, *pipeline.describe_crop(face))
            return job[0], photo.source, entry
        return job[0], photo.source, face

    results = list(spread(read, in_turn[:most]))
    entries = {
        entry.digest: (number, entry) for number, _, entry in results if isinstance(entry, Entry)
    }
    return list(entries.values()), {
        source: why for _, source, why in results if isinstance(why, str)
    }


def same_as(model: Model, strangers: Strangers, views: Array) -> list[int]:
    """The numbers of the strangers who are the person with these views."""
    if not (len(strangers.numbers) and len(views)):
        return []
    shipped, nearness = load_model(**model.embedder.settings), (strangers.vectors @ views.T).max(1)
    found: list[int] = []
    for number in dict.fromkeys(strangers.numbers[np.argsort(-nearness)].tolist()):
        rest = replace(
            model, cohort=shipped.cohort.with_more(strangers.without([*found, number]).vectors)
        )
        if not rest.calibrated:
            break
        matcher = rest.matcher(views, np.zeros(len(views), int))
        own = strangers.vectors[strangers.numbers == number]
        if not matcher.match(own, FALSE_ACCEPT_RATE).accepted.any():
            break
        found.append(number)
    return found


def enrolled_among(shipped: Model, strangers: Strangers, views: Array, owners: Array) -> list[int]:
    """The numbers of the strangers who are enrolled."""
    people = np.unique(owners)[:400]
    return [n for person in people for n in same_as(shipped, strangers, views[owners == person])]


def sample_of(strangers: Strangers, views: Array, owners: Array) -> Sample:
    """The enrolled and the strangers together."""
    people = np.concatenate([owners, -strangers.numbers])
    return Sample(np.vstack([views, strangers.vectors]), people, people < 0)


def model_with(
    shipped: Model, strangers: Strangers, views: Array, owners: Array, fit: dict[str, Any] | None
) -> Model:
    """A model with a gallery's stored strangers, fitted again unless the `fit` is known."""
    try:
        return shipped.with_strangers(sample_of(strangers, views, owners), fit)
    except DataError:  # too few are left
        return shipped


def calibrate(
    shipped: Model,
    views: Array,
    owners: Array,
    people: Iterable[Images],
    pipeline: Pipeline,
    pick: Pick | None,
) -> tuple[Model, list[tuple[int, Entry]], CalibrationReport]:
    """Fit a model to photos of strangers. Gives the faces to keep, under their numbers."""
    faces, left_out = read_strangers(people, pipeline, pick)
    strangers = Strangers(
        np.array([entry.vector for _, entry in faces], np.float32).reshape(-1, views.shape[1]),
        np.array([entry.quality for _, entry in faces], np.float32),
        np.array([number for number, _ in faces], int),
    )
    enrolled = enrolled_among(shipped, strangers, views, owners)
    strangers = strangers.without(enrolled)
    faces = [face for face in faces if face[0] not in enrolled]
    sample = sample_of(strangers, views, owners)
    model = shipped.with_strangers(sample)
    known = np.flatnonzero(~sample.is_stranger)
    threshold = model.matcher(views, owners).adapted().threshold(FALSE_ACCEPT_RATE)

    def share(asked: Array, *, missed: bool) -> float | None:
        if not (len(asked) and len(known)):
            return None
        scores, right = calibration.trial(sample, known, asked, shipped.cohort)
        return float(np.mean(~(right & (scores >= threshold)) if missed else scores >= threshold))

    several = known[np.bincount(owners)[owners] > 1]
    named = share(np.flatnonzero(sample.is_stranger), missed=False)
    missed = share(several[:: len(several) // 1000 + 1], missed=True)
    count = len(set(strangers.numbers.tolist()))
    return model, faces, CalibrationReport(count, len(faces), named, missed, left_out)
