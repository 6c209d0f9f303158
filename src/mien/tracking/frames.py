"""Track the faces of a whole video."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Unpack

from mien.errors import ImageError, OptionError
from mien.faces import Array, Face
from mien.keywords import takes
from mien.localization.locator import Locator, Search
from mien.matching.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.media.video import RECONNECT, Still, Video, stills
from mien.models import Model, load_model
from mien.recognizer import People
from mien.tracking.recognition import Namer, exclusive
from mien.tracking.tracker import NOTICE, Tracker
from mien.tracking.tracks import MAX_AGE


@dataclass(frozen=True)
class Frame:
    """Frame `index`, from 0, shown `time` seconds after the first, with its faces and RGB `image`.

    `breaks` holds the tracks that may be another person from here on, and so have lost their name.
    A folder's frame has its file's `path`, and if that is unreadable an `error` and no image.
    `size` is the width and height.
    """

    index: int
    time: float
    faces: list[Face]
    image: Array | None = field(repr=False, compare=False)
    breaks: frozenset[int] = frozenset()
    path: str | None = None
    error: str | None = None
    size: tuple[int, int] = (0, 0)


@takes(Search)
def track(
    video: Video,
    *,
    gallery: People | None = None,
    false_accept_rate: float = FALSE_ACCEPT_RATE,
    fps: float | None = None,
    live: bool = False,
    reconnect: float = RECONNECT,
    model: Model | None = None,
    **search: Unpack[Search],
) -> Generator[Frame, None, None]:
    """Follow the faces in a video file, a folder of frames, a camera or some arrays.

    With a gallery, at most a share `false_accept_rate` of strangers' tracks get a name. `fps` times
    a folder or an iterable (25 by default), and is asked of a local camera. A camera, or any source
    if `live`, drops frames rather than lag. A network camera that drops is tried again for
    `reconnect` seconds. Faces are told apart by the gallery's model, or else by `model`.
    """
    check_rate(false_accept_rate)
    if fps is not None and not 0 < fps < math.inf:
        raise OptionError(f"expected a frame rate above 0, got {fps}")
    if not reconnect >= 0:
        raise OptionError(f"expected 0 or more seconds in which to reconnect, got {reconnect}")
    if gallery is not None and model is not None:
        raise OptionError("a gallery brings its own model; pass one or the other")
    if (locator := Locator(**search)).rotate:
        raise OptionError("rotate is for photos; a video is turned as its file says")
    namer = None if gallery is None else Namer(gallery, false_accept_rate)
    model = namer.recognizer.model if namer and namer.recognizer else model or load_model()
    tracker = Tracker(locator, model, false_accept_rate, NOTICE if namer else MAX_AGE)

    def frames() -> Generator[Frame, None, None]:
        with closing(stills(video, fps, live=live, reconnect=reconnect)) as source:
            for still in source:
                yield tracked(still, tracker, namer)

    return frames()


def tracked(still: Still, tracker: Tracker, namer: Namer | None) -> Frame:
    """The next frame with its faces."""
    index, time, picture = still.index, still.time, still.picture
    if isinstance(picture, ImageError):
        return Frame(index, time, [], None, path=still.path, error=str(picture))
    breaks = namer.refresh(tracker.tracks) if namer else set()
    if namer and namer.recognizer and namer.recognizer.model is not tracker.model:
        tracker.use(namer.recognizer.model)
    tracks = tracker(pixels := picture.region(0, 0, *picture.size), time)
    breaks |= tracker.breaks | (namer.update(tracks) if namer else set())
    faces = []
    for each, answer in zip(tracks, exclusive([each.answer for each in tracks]), strict=True):
        seen = each.face
        box, number = picture.clip(seen.box), each.number
        face = Face(box, seen.eyes, seen.nose, seen.mouth, seen.confidence, track=number)
        faces.append(answer.label(face) if answer else face)
    return Frame(index, time, faces, pixels, frozenset(breaks), still.path, size=picture.size)
