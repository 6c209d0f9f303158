"""Decide which face of each photo is a person's, and what the user should be told."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mien.faces import Face
from mien.features.crops import Crop
from mien.features.embedders import unit
from mien.gallery.index import Snapshot
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.matching.network import highest
from mien.pipeline import Pipeline
from mien.portraits import Portrait
from mien.store.faces import Entry

SAME_PHOTO = 0.985
"""The cosine above which a face is another copy of one that is enrolled."""


@dataclass(frozen=True)
class Enrolment:
    """What became of one photo. `reason` says why it was skipped; `face` and `face_id` are set if
    it was added.
    """

    name: str
    source: str
    status: Literal["added", "already there", "skipped"]
    reason: str | None = None
    face_id: int | None = None
    warnings: tuple[str, ...] = ()
    face: Face | None = None


class Admission:
    """One person's photos against the views that they already have."""

    def __init__(self, name: str, person: int | None, gallery: Snapshot) -> None:
        self.name, self.person, self.gallery = name, person, gallery
        self.pipeline, self.views = (
            Pipeline(embedder=gallery.model.embedder),
            gallery.views_of(person),
        )
        self.matcher = (
            gallery.model.matcher(gallery.views, gallery.owners, gallery.quality)
            if gallery.model.calibrated
            else None
        )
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
        if len(photo.faces) > 1 and len(self.views) and self.matcher:
            theirs = self.matcher.among(self.views, least_people=20 * len(photo.faces))
            fitting = [
                n
                for n, entry in entries.items()
                if theirs.match_one(entry.vector, FALSE_ACCEPT_RATE).accepted
            ]
            if len(fitting) == 1:
                return entries[fitting[0]]
            if fitting and photo.subject not in fitting:
                return f"several faces: {len(fitting)} of them match the other photos"
        if photo.subject is None:
            return "several faces, and none stands out or matches; crop the photo, or use --pick"
        return entries.get(photo.subject) or str(photo.faces[photo.subject])

    def warn(self) -> None:
        """Mark photos that are unlike the person's others, and a name that looks like another."""
        if not (self.matcher and self.entries):
            return
        for number, entry in self.entries.items():
            cosines = self.views @ entry.vector
            near = highest(cosines, 25)
            others = self.views[near[cosines[near] < SAME_PHOTO]]
            if (
                len(others)
                and not self.matcher.among(others, least_people=1)
                .match_one(entry.vector, 0.02)
                .accepted
            ):
                self.add_warning(number, f"unlike the other photos of {self.name}")
        typical = unit(np.sum([entry.vector for entry in self.entries.values()], axis=0))
        twin = self.matcher.match_one(typical, FALSE_ACCEPT_RATE / 5, without=self.person or 0)
        if twin.accepted:
            other = self.gallery.names[twin.person]
            message = f"{self.name} looks like {other}; if they are one person, merge them"
            self.add_warning(min(self.entries), message)

    def add_warning(self, number: int, warning: str) -> None:
        """Attach a warning to a photo's report."""
        report = self.reports[number]
        self.reports[number] = replace(report, warnings=(*report.warnings, warning))
