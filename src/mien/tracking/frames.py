"""Track the faces of a whole video."""

import math
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Unpack

from mien.errors import ImageError, OptionError
from mien.faces import Array, Face
from mien.localization.locator import Locator, Search
from mien.matching.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.media.pictures import Picture
from mien.media.video import Video, stills
from mien.models import load_model
from mien.recognizer import People
from mien.tracking.tracker import Tracker


@dataclass(frozen=True)
class Frame:
    """Frame `index`, from 0, shown `time` seconds after the first, with its faces and RGB `image`.

    `breaks` holds the tracks that may be another person from here on, and so have lost their name.
    A folder's frame has its file's `path`, and if that is unreadable an `error` and no image.
    """

    index: int
    time: float
    faces: list[Face]
    image: Array | None = field(repr=False, compare=False)
    breaks: frozenset[int] = frozenset()
    path: str | None = None
    error: str | None = None


def track(
    video: Video,
    *,
    gallery: People | None = None,
    false_accept_rate: float = FALSE_ACCEPT_RATE,
    fps: float = 25,
    live: bool = False,
    **search: Unpack[Search],
) -> Generator[Frame, None, None]:
    """Follow the faces in a video file, a folder of frames, a camera's number or some arrays.

    With a gallery, at most a share `false_accept_rate` of strangers' tracks get a name. `fps` times
    a folder or an iterable. A camera, or any source if `live`, drops frames rather than lag.
    """
    check_rate(false_accept_rate)
    if not 0 < fps < math.inf:
        raise OptionError(f"expected a frame rate above 0, got {fps}")
    if (locator := Locator(**search)).rotate:
        raise OptionError("rotate is for photos; a video is turned as its file says")
    known = gallery.recognizer() if gallery else None
    tracker = Tracker(locator, known.model if known else load_model(), known, false_accept_rate)

    def frames() -> Generator[Frame, None, None]:
        with closing(stills(video, fps, live=live)) as source:
            for still in source:
                if isinstance(still.picture, ImageError):
                    yield Frame(
                        still.index, still.time, [], None, path=still.path, error=str(still.picture)
                    )
                    continue
                pixels = still.picture.region(0, 0, *still.picture.size)
                faces, breaks = tracker(Picture(pixels), still.time)
                yield Frame(still.index, still.time, faces, pixels, breaks, still.path)

    return frames()


@dataclass
class Appearance:
    """A stretch of one track under one name, from `start` to `end` seconds."""

    track: int
    name: str | None
    start: float
    end: float
    frames: int = 0


def appearances(frames: Iterable[Frame]) -> list[Appearance]:
    """Who appeared from when to when. A name also covers the frames before it was settled."""
    found: list[Appearance] = []
    current: dict[int, Appearance] = {}
    doubted: set[int] = set()
    for frame in frames:
        doubted |= frame.breaks
        for face in frame.faces:
            assert face.track is not None
            span = current.get(face.track)
            if (
                span is None
                or face.track in doubted
                or (span.name and face.name not in (span.name, None))
            ):
                current[face.track] = span = Appearance(face.track, None, frame.time, frame.time)
                found.append(span)
                doubted.discard(face.track)
            span.name, span.end, span.frames = span.name or face.name, frame.time, span.frames + 1
    joined: list[Appearance] = []
    current = {}
    for span in found:
        if (before := current.get(span.track)) and before.name == span.name:
            before.end, before.frames = span.end, before.frames + span.frames
        else:
            joined.append(span)
            current[span.track] = span
    return joined
