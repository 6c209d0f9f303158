"""Calibrate a gallery on the user's own strangers."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from mien.faces import Array
from mien.features.crops import Crop
from mien.features.embedders import Embedder
from mien.gallery.index import Index
from mien.gallery.photos import Images, Photo, Pick, each_image, read_photo
from mien.localization.locator import Locator
from mien.matching import calibration
from mien.media.images import Source
from mien.store.records import Entry
from mien.threads import spread

MOST_FACES = 4000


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
    people: Iterable[Images],
    features: Embedder,
    locator: Locator,
    pick: Pick | None,
    most: int | None = MOST_FACES,
) -> tuple[list[tuple[int, Entry]], dict[str, str]]:
    """The subjects of the photos under their person's number, from 1, and the photos left out."""
    albums = (
        [(number, image) for image in each_image(images)] for number, images in enumerate(people, 1)
    )
    in_turn = [job for row in zip_longest(*albums) for job in row if job]

    def read(job: tuple[int, Source | Photo]) -> tuple[int, str, Entry | str]:
        photo = read_photo(job[1], locator, pick)
        face = (
            (photo.problem or "several faces")
            if photo.subject is None
            else photo.faces[photo.subject]
        )
        if isinstance(face, Crop):
            return job[0], photo.source, Entry("", photo.digest, face, face.vector(features))
        return job[0], photo.source, face

    results = list(spread(read, in_turn[:most]))
    entries = {
        entry.digest: (number, entry) for number, _, entry in results if isinstance(entry, Entry)
    }
    return list(entries.values()), {
        source: why for _, source, why in results if isinstance(why, str)
    }


def calibrate(
    index: Index, faces: list[tuple[int, Entry]], left_out: dict[str, str]
) -> CalibrationReport:
    """Fit an index to strangers' faces, and try it on them and on its own people."""
    numbers = np.array([-number for number, _ in faces], np.int32)
    vectors = np.array([entry.vector for _, entry in faces], np.float32).reshape(
        -1, index.views.shape[1]
    )
    sample = index.calibrate(vectors, numbers)
    matcher = index.matcher()
    assert matcher is not None
    enrolled = np.flatnonzero(~sample.is_stranger)
    threshold = matcher.adapted().threshold(calibration.FALSE_ACCEPT_RATE)

    def share(asked: Array, *, missed: bool) -> float | None:
        if not (len(asked) and len(enrolled)):
            return None
        scores, right = calibration.trial(sample, enrolled, asked, index.extra)
        return float(np.mean(~(right & (scores >= threshold)) if missed else scores >= threshold))

    owners = sample.people[enrolled]
    several = enrolled[np.bincount(owners)[owners] > 1]
    named = share(np.flatnonzero(sample.is_stranger), missed=False)
    missed = share(several[:: len(several) // 1000 + 1], missed=True)
    return CalibrationReport(len(set(numbers)), len(faces), named, missed, left_out)
