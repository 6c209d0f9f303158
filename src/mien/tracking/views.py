"""The best views in a video: of its main person to enrol, or of every track to remember."""

import hashlib
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Unpack

from mien.errors import FaceError
from mien.faces import Array, Face
from mien.features.crops import FINE, THUMBNAIL, Crop, CropStyle
from mien.features.quality import flaw
from mien.keywords import takes
from mien.localization.locator import Locator, Search
from mien.localization.subject import Pick, check_pick, subject_of
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.media.addresses import shown
from mien.media.pictures import Picture
from mien.media.video import Video
from mien.models import Model, load_model
from mien.pipeline import Pipeline
from mien.portraits import Portrait
from mien.tracking.frames import Frame, track
from mien.tracking.identity import Pool, Verdict, verify, views_of
from mien.tracking.tracker import NOTICE

INTERVAL = 0.15
"""Seconds between the frames that are considered for enrolment."""


@dataclass
class Stretch:
    """An unbroken stretch of a track, from `start` to `end` seconds, and the pool of its views."""

    track: int
    start: float
    end: float
    pool: Pool = field(default_factory=Pool)
    samples: int = 0
    due: float = -math.inf

    @property
    def face(self) -> Face:
        """The best face."""
        face = self.pool.views[0].face
        assert face
        return face

    @property
    def crop(self) -> Crop:
        """The best face's crop."""
        crop = self.pool.views[0].crop
        assert crop
        return crop

    @property
    def time(self) -> float:
        """When the best face was shown."""
        return self.pool.views[0].time

    @property
    def quality(self) -> float:
        """The best face's quality."""
        return self.pool.views[0].quality

    @property
    def vector(self) -> Array:
        """The pooled views."""
        return self.pool.pooled().vector


def collect(
    frames: Iterable[Frame],
    pipeline: Pipeline,
    style: CropStyle,
    interval: float,
    choose: Callable[[Picture, Frame], list[Face]],
) -> tuple[tuple[int, int], list[Stretch]]:
    """The first frame's size, and the stretches of the chosen faces, sampled every `interval`."""
    size, found = (0, 0), []
    current: dict[int | None, Stretch] = {}
    for frame in frames:
        for number in frame.breaks:
            current.pop(number, None)
        if frame.image is None:
            continue
        size, picture = size if any(size) else frame.size, Picture(frame.image)
        for face in choose(picture, frame):
            assert face.track is not None
            if face.track not in current:
                found.append(current.setdefault(face.track, Stretch(face.track, frame.time, 0)))
            stretch = current[face.track]
            stretch.end = frame.time
            if frame.time >= stretch.due:
                stretch.samples, stretch.due = stretch.samples + 1, frame.time + interval
                (view,) = views_of(pipeline.describe(picture, [face]), frame.time)
                if stretch.pool.add(view):
                    view.crop = Crop.of(picture, face, style)
    return size, found


def stretches(
    video: Video, *, model: Model, crop: CropStyle = THUMBNAIL, **search: Unpack[Search]
) -> tuple[tuple[int, int], list[Stretch]]:
    """A video's size, and each unbroken stretch of each track with its best face."""
    search = search | Search(rotate=False)
    frames = track(video, model=model if model.calibrated else None, **search)
    pipeline = Pipeline(Locator(**search), model.embedder)
    return collect(frames, pipeline, crop, NOTICE, lambda _, frame: frame.faces)


@takes(Search)
def best_views(
    video: Video, *, pick: Pick | None = None, model: Model | None = None, **search: Unpack[Search]
) -> list[Portrait]:
    """Up to eight good, different views of a video's main person, to pass to `Gallery.enroll`.

    `model` tells the people apart; without one that is calibrated, the shipped one does. Raises
    `FaceError` unless one person is the subject of most frames that show a face.
    """
    check_pick(pick)
    model = model if model and model.calibrated else load_model()
    considered, due = 0, 0.0

    def subject(picture: Picture, frame: Frame) -> list[Face]:
        nonlocal considered, due
        if not frame.faces or frame.time < due:
            return []
        due, main = frame.time + INTERVAL, subject_of(frame.faces, picture.size, pick)
        if main is not None and flaw(picture, frame.faces[main]):
            return []
        considered += 1
        return [] if main is None else [frame.faces[main]]

    frames = track(video, model=model, **search)
    found = collect(frames, Pipeline(Locator(**search), model.embedder), FINE, 0, subject)[1]
    if not considered:
        raise FaceError("no face that is large and sharp enough")
    person, samples = Pool(), 0
    for stretch in sorted(found, key=lambda stretch: -stretch.samples):
        pooled = stretch.pool.pooled()
        if not samples or verify(model, person.views, pooled, FALSE_ACCEPT_RATE)[0] is Verdict.SAME:
            person.add(*stretch.pool.views)
            samples += stretch.samples
    if samples < 2 / 3 * considered:
        raise FaceError(
            "several faces, and no one person stands out; trim the video, or pick the central "
            "or the largest face"
        )
    source = shown(os.fspath(video)) if isinstance(video, str | os.PathLike) else "<video>"
    crops = [v.crop for v in person.views if v.crop and v.merit >= person.views[0].merit / 2]
    return [Portrait(source, hashlib.sha256(crop.jpeg).hexdigest(), [crop], 0) for crop in crops]
