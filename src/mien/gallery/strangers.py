"""The user's own strangers: choosing them, calibrating on them, and keeping the enrolled out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from mien.errors import DataError
from mien.faces import Array
from mien.features.crops import Crop
from mien.features.quality import CLEAR
from mien.localization.subject import Pick
from mien.matching import local
from mien.matching.calibration import FALSE_ACCEPT_RATE, TAIL
from mien.matching.fitting import Sample
from mien.media.images import Source
from mien.models import Model
from mien.pipeline import Pipeline
from mien.portraits import Images, Portrait, each_image, read_portrait
from mien.store.faces import Entry
from mien.threads import spread

MOST_FACES = 4000
FEWEST_PEOPLE = 20
"""A calibration needs so many people, and lapses if fewer than half as many are left strangers."""

FOLDS = 10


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


def people_among(shipped: Model, vectors: Array, photos: Array, albums: Array) -> Array:
    """A person's number for each face, from 1; 0 for a bystander in somebody's album.

    `albums` has the number of the folder whose subject a face is, or 0. They are believed if the
    faces bear them out, and otherwise the faces are grouped.
    """
    if (subject := albums > 0).any() and local.are_people(vectors[subject], albums[subject]):
        return albums
    if not shipped.calibrated:
        return local.link(vectors)
    # To take one person for two would only make the threshold too strict, so grouping is lax.
    numbers = shipped.cluster(vectors, photos=photos, rate=TAIL)
    numbers[numbers == 0] = numbers.max() + 1 + np.arange(np.count_nonzero(numbers == 0))
    return numbers


def same_as(
    model: Model,
    strangers: Sample,
    views: Array,
    owners: Array | None = None,
    rate: float = FALSE_ACCEPT_RATE,
) -> list[int]:
    """The numbers of the strangers who are the person, or one of the people, with these views:
    those of whose faces half would be named at a false accept rate.
    """
    if not (len(strangers) and len(views) and model.calibrated):
        return []
    matcher = model.matcher(views, np.zeros(len(views), int) if owners is None else owners)
    named = matcher.contenders(strangers.vectors, views)
    found = matcher.scorer(strangers.vectors[named])
    named[named] = found.alone.max(1) >= matcher.threshold(rate)
    people, rows, counts = np.unique(strangers.people, return_inverse=True, return_counts=True)
    return [int(person) for person in people[2 * np.bincount(rows, named) >= counts]]


def too_few(count: int) -> DataError:
    """The error for so few people."""
    return DataError(
        f"calibration needs clear faces of {FEWEST_PEOPLE} strangers or more, and found {count}"
    )


def require_people(strangers: Sample, fewest: int) -> None:
    """Refuse too few people."""
    if (count := len(np.unique(strangers.people))) < fewest:
        raise too_few(count)


def model_with(
    shipped: Model, strangers: Sample, views: Array, owners: Array, fit: dict[str, Any] | None
) -> Model:
    """A model with a gallery's stored strangers, fitted again unless the `fit` is known.

    Any who are enrolled are left out of a new fit, and listed in it.
    """

    def without(numbers: list[int], fit: dict[str, Any] | None) -> Model:
        rest = strangers[~np.isin(strangers.people, numbers)]
        if len(np.unique(rest.people)) < FEWEST_PEOPLE // 2:
            return shipped
        model = shipped.with_strangers(rest, fit)
        return replace(model, fit={**(model.fit or {}), "enrolled": numbers})

    model = without(fit.get("enrolled", []) if fit else [], fit)
    enrolled = [] if fit else same_as(model, strangers, views, owners)
    return without(enrolled, None) if enrolled else model


def strangers_named(shipped: Model, model: Model, strangers: Sample, enrolled: Sample) -> float:
    """The share of the strangers' faces that get a name while they are not in the cohort."""
    named, folds = 0, np.unique(strangers.people, return_inverse=True)[1] % FOLDS
    for fold in range(FOLDS):
        rest, asked = shipped.with_strangers(strangers[folds != fold], model.fit), folds == fold
        matcher = rest.matcher(enrolled.vectors, enrolled.people, enrolled.quality)
        found = matcher.match(strangers.vectors[asked], FALSE_ACCEPT_RATE, strangers.quality[asked])
        named += int(found.accepted.sum())
    return named / len(strangers)


def enrolled_missed(model: Model, enrolled: Sample) -> float | None:
    """The share not named rightly of each person's first few faces, each asked without itself."""
    _, rows, counts = np.unique(enrolled.people, return_inverse=True, return_counts=True)
    ranks, missed = enrolled.ranks(), []
    for rank in range(FOLDS):
        if (out := (ranks == rank) & (counts[rows] > 1)).any():
            rest, asked = enrolled[~out], enrolled[out][:500]
            matcher = model.matcher(rest.vectors, rest.people, rest.quality)
            found = matcher.match(asked.vectors, FALSE_ACCEPT_RATE, asked.quality)
            missed += (~found.accepted | (found.people[:, 0] != asked.people)).tolist()
    return float(np.mean(missed)) if missed else None


def calibrate_on(
    shipped: Model,
    views: Array,
    owners: Array,
    vectors: Array,
    quality: Array,
    photos: Array,
    albums: Array | None = None,
) -> tuple[Model, dict[int, int], CalibrationReport]:
    """Fit a model to faces of anybody, given a gallery's views. `photos` numbers their photos.

    Gives the rows of the strangers' faces that are to be kept, each with its person's number.
    """
    rows = np.flatnonzero(quality >= CLEAR)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_FACES])
    if len(rows) < FEWEST_PEOPLE:
        raise too_few(len(rows))
    subjects = np.zeros(len(rows), int) if albums is None else albums[rows]
    numbers = people_among(shipped, vectors[rows], photos[rows], subjects)
    everyone = Sample(vectors[rows], quality[rows], numbers)
    enrolled = Sample(views, np.ones(len(views), np.float32), owners)
    # Grouping may take two of the user's twenty for one.
    enough = len(np.unique(subjects[subjects > 0])) >= FEWEST_PEOPLE
    require_people(strangers := everyone[numbers > 0], FEWEST_PEOPLE // (2 if enough else 1))
    model = shipped.with_strangers(strangers)
    if known := same_as(model, strangers, enrolled.vectors, enrolled.people):
        numbers[np.isin(numbers, known)] = 0
        require_people(strangers := everyone[numbers > 0], FEWEST_PEOPLE // 2)
        model = shipped.with_strangers(strangers)
    named = strangers_named(shipped, model, strangers, enrolled) if len(enrolled) else None
    count, missed = len(np.unique(strangers.people)), enrolled_missed(model, enrolled)
    kept = dict(zip(rows[numbers > 0].tolist(), strangers.people.tolist(), strict=True))
    return model, kept, CalibrationReport(count, len(strangers), named, missed, {})


def read_faces(
    albums: Iterable[Images], pipeline: Pipeline, pick: Pick | None, left_out: dict[str, str]
) -> Iterator[tuple[Entry, int, int]]:
    """Each clear face with its photo's number, and its album's if it is the subject or else 0.

    The albums take turns. A photo without such a face goes to `left_out` with the reason.
    """
    jobs = ([(n, image) for image in each_image(images)] for n, images in enumerate(albums, 1))
    in_turn = [job for row in zip_longest(*jobs) for job in row if job]

    def read(job: tuple[int, Source | Portrait]) -> tuple[int, Portrait, dict[int, Entry]]:
        photo = read_portrait(job[1], pipeline.locator, pick)
        crops = ((n, face) for n, face in enumerate(photo.faces) if isinstance(face, Crop))
        entries = {n: Entry("", photo.digest, c, *pipeline.describe_crop(c)) for n, c in crops}
        return job[0], photo, entries

    seen: set[str] = set()
    for number, (album, photo, entries) in enumerate(spread(read, in_turn)):
        if not entries:
            left_out[photo.source] = photo.problem or str(photo.faces[0])
        elif photo.digest not in seen:
            seen.add(photo.digest)
            yield from ((e, number, album * (n == photo.subject)) for n, e in entries.items())


def calibrate(
    shipped: Model,
    views: Array,
    owners: Array,
    albums: Iterable[Images],
    pipeline: Pipeline,
    pick: Pick | None,
) -> tuple[Model, list[tuple[int, Entry]], CalibrationReport]:
    """Fit a model to photos of anybody. Gives the strangers' faces to keep, under their numbers."""
    left_out: dict[str, str] = {}
    found = list(islice(read_faces(albums, pipeline, pick, left_out), MOST_FACES))
    entries = [entry for entry, _, _ in found]
    vectors = np.array([entry.vector for entry in entries], np.float32)
    quality = np.array([entry.quality for entry in entries], np.float32)
    photos, subjects = np.array([numbers for _, *numbers in found], int).reshape(-1, 2).T
    model, kept, report = calibrate_on(shipped, views, owners, vectors, quality, photos, subjects)
    chosen = [(number, entries[row]) for row, number in kept.items()]
    return model, chosen, replace(report, left_out=left_out)
