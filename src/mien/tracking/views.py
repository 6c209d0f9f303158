"""Choose the views of a video that are worth enrolling."""

import hashlib
import os
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np

from mien.errors import FaceError
from mien.features.crops import Crop
from mien.features.embedders import unit
from mien.features.quality import flaw
from mien.localization.locator import Search
from mien.localization.subject import Pick, check_pick, subject_of
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.media.pictures import Picture
from mien.media.video import Video
from mien.models import load_model
from mien.portraits import Portrait
from mien.tracking.evidence import View, best_different, quality
from mien.tracking.frames import track

INTERVAL = 0.15
"""Seconds between the frames that are considered."""


@dataclass
class Subject:
    """An unbroken stretch of a track: its best views, and the frames in which it stood out."""

    views: list[View] = field(default_factory=list)
    frames: int = 0


def best_views(
    video: Video, *, pick: Pick | None = None, **search: Unpack[Search]
) -> list[Portrait]:
    """Up to eight good, different views of a video's main person, to pass to `Gallery.enroll`.

    Raises `FaceError` unless one person is the subject of most frames that show a face.
    """
    check_pick(pick)
    model = load_model()
    matcher = model.matcher(model.cohort.vectors[:0], np.empty(0, int))
    current: dict[int | None, Subject] = {}
    subjects: list[Subject] = []
    considered, due = 0, 0.0
    for frame in track(video, **search):
        for number in frame.breaks:
            current.pop(number, None)
        if frame.image is None or not frame.faces or frame.time < due:
            continue
        picture, considered, due = Picture(frame.image), considered + 1, frame.time + INTERVAL
        main = subject_of(frame.faces, picture.size, pick)
        if main is None or flaw(picture, face := frame.faces[main]):
            considered -= main is not None
            continue
        if face.track not in current:
            subjects.append(current.setdefault(face.track, Subject()))
        subject = current[face.track]
        view = View(
            model.embedder(picture, face.landmarks[None])[0][0],
            quality(picture, face),
            Crop.of(picture, face),
        )
        subject.views, subject.frames = best_different([*subject.views, view]), subject.frames + 1
    if not considered:
        raise FaceError("no face that is large and sharp enough")
    person = Subject()
    for subject in sorted(subjects, key=lambda subject: -subject.frames):
        vectors = np.array([view.vector for view in person.views or subject.views])
        pooled = unit(np.sum([view.vector for view in subject.views], axis=0))
        if (
            matcher.among(vectors, least_people=400).match_one(pooled, FALSE_ACCEPT_RATE).accepted
            or not person.views
        ):
            person = Subject(
                best_different(person.views + subject.views), person.frames + subject.frames
            )
    if person.frames < 2 / 3 * considered:
        raise FaceError(
            "several faces, and no one person stands out; trim the video, or use --pick"
        )
    source = os.fspath(video) if isinstance(video, str | os.PathLike) else "<video>"
    crops = [
        view.crop
        for view in person.views
        if view.crop and view.quality >= person.views[0].quality / 2
    ]
    return [Portrait(source, hashlib.sha256(crop.jpeg).hexdigest(), [crop], 0) for crop in crops]
