"""Decide which face of each photo is a person's, and what the user should be told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Literal

import numpy as np

from mien.errors import ImageError
from mien.faces import Array, Face
from mien.features.crops import Crop
from mien.gallery.index import Snapshot
from mien.localization.locator import Locator
from mien.matching.calibration import FALSE_ACCEPT_RATE, TAIL
from mien.matching.cohort import highest
from mien.matching.matcher import threshold
from mien.models import load_model
from mien.pipeline import Pipeline
from mien.portraits import Portrait
from mien.store.faces import Entry
from mien.threads import spread

SAME_PHOTO = 0.985
"""The cosine above which a face is another copy of one that is enrolled."""

SAMPLE = 8
NEAR_VIEWS = 16
"""A new name is compared with the people of so many of the gallery's nearest views."""


@dataclass(frozen=True)
class Enrolment:
    """What became of one photo. `reason` says why it was skipped; `face` and `face_id` are set if
    it was added. A `doubted` face names nobody until `Gallery.label` confirms it.
    """

    name: str
    source: str
    status: Literal["added", "already there", "skipped"]
    reason: str | None = None
    face_id: int | None = None
    warnings: tuple[str, ...] = ()
    face: Face | None = None
    doubted: bool = False


class Admission:
    """One person's photos against the views that they already have."""

    def __init__(self, name: str, person: int | None, gallery: Snapshot) -> None:
        self.name, self.person, self.gallery, self.model = name, person, gallery, gallery.model
        self.pipeline = Pipeline(embedder=self.model.embedder)
        self.views = self.confirmed = gallery.views_of(person)
        self.doubted: set[int] = set()
        self.reports: dict[int, Enrolment] = {}
        self.entries: dict[int, Entry] = {}

    def consider(self, photos: list[Portrait], known: Mapping[str, int]) -> None:
        """Decide on each photo, the plainest first so that they can settle the others."""
        order = sorted(
            range(len(photos)), key=lambda n: (photos[n].subject is None, len(photos[n].faces))
        )
        for number in order:
            photo = photos[number]
            report = Enrolment(self.name, photo.source, "already there")
            if photo.digest not in known:
                choice = photo.problem or self.choose(photo)
                if isinstance(choice, str):
                    report = replace(report, status="skipped", reason=choice)
                elif (self.views @ choice.vector).max(initial=0) < SAME_PHOTO:
                    report = replace(report, status="added", face=choice.crop.origin)
                    self.entries[number], self.views = (
                        choice,
                        np.vstack([self.views, choice.vector]),
                    )
            self.reports[number] = report

    def choose(self, photo: Portrait) -> Entry | str:
        """The face that matches the person's other photos, or else the subject; or why none."""
        entries = {
            number: Entry(photo.source, photo.digest, face, *self.pipeline.describe_crop(face))
            for number, face in enumerate(photo.faces)
            if isinstance(face, Crop)
        }
        if len(photo.faces) > 1 and entries and len(self.views) and self.model.calibrated:
            # The user says that the person is there, so the laxest rate that was fitted will do.
            theirs = self.model.matcher(self.views, np.zeros(len(self.views), int))
            accepted = theirs.match(np.array([e.vector for e in entries.values()]), TAIL).accepted
            fitting = list(compress(entries, accepted))
            if len(fitting) == 1:
                return entries[fitting[0]]
            if fitting and photo.subject not in fitting:
                return f"several faces: {len(fitting)} of them match the other photos"
        if photo.subject is None:
            return "several faces, and none stands out or matches; crop it, or say which to pick"
        return entries.get(photo.subject) or str(photo.faces[photo.subject])

    def warn(self) -> None:
        """Doubt photos that are unlike the person's others; mark a name that looks like another."""
        if not (self.model.calibrated and self.entries):
            return
        numbers = sorted(self.entries)
        faces = np.array([self.entries[number].vector for number in numbers])
        doubted = self.model.doubts(self.confirmed, faces)
        self.doubted = set(compress(numbers, doubted))
        for number in sorted(self.doubted):
            self.add_warning(number, f"unlike the other photos of {self.name}")
            self.reports[number] = replace(self.reports[number], doubted=True)
        if not doubted.all() and (twin := self.twin(faces[~doubted])) is not None:
            other = self.gallery.names[twin]
            message = f"{self.name} looks like {other}; if they are one person, merge them"
            self.add_warning(numbers[doubted.argmin()], message)

    def twin(self, faces: Array) -> int | None:
        """The other person whose name most of these faces would get."""
        gallery, faces = self.gallery, faces[:: len(faces) // SAMPLE + 1]
        others = gallery.owners != self.person
        nearness = np.where(others, gallery.views @ faces.sum(0), -np.inf)
        rows = others & np.isin(gallery.owners, gallery.owners[highest(nearness[None], NEAR_VIEWS)])
        if not rows.any():
            return None
        matcher = self.model.matcher(
            gallery.views[rows], gallery.owners[rows], gallery.quality[rows]
        )
        found = matcher.scorer(faces, count=1)
        needed = threshold(self.model.calibrations, FALSE_ACCEPT_RATE, len(gallery.names))
        named = found.people[found.scores >= needed]
        return next((int(p) for p in named if 2 * np.count_nonzero(named == p) > len(faces)), None)

    def add_warning(self, number: int, warning: str) -> None:
        """Attach a warning to a photo's report."""
        report = self.reports[number]
        self.reports[number] = replace(report, warnings=(*report.warnings, warning))


def are_of_one_person(photos: Sequence[str], locator: Locator) -> bool:
    """Whether three quarters of a sample of photos belong together, and half of those plainly do.

    The shipped model judges, since a user's may have no threshold yet.
    """
    if len(photos) < 2:
        return False
    model = load_model()
    pipeline = Pipeline(locator, model.embedder)

    def subject(photo: str) -> list[Array]:
        try:
            return list(pipeline.subject(photo, None)[0].vectors)
        except ImageError:  # enrolment will report it
            return []

    faces = np.array([*chain(*spread(subject, photos[:: (len(photos) - 1) // SAMPLE + 1]))])
    if len(faces) < 2 or (doubted := model.doubts(faces[:0], faces)).mean() > 0.25:
        return False
    everyone = range(len(faces := faces[~doubted]))
    others = (
        model.matcher(np.delete(faces, n, 0), np.zeros(len(faces) - 1, int)) for n in everyone
    )
    named = [rest.match(faces[[n]], TAIL).accepted[0] for n, rest in enumerate(others)]
    return bool(np.mean(named) >= 0.5)
