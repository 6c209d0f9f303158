"""Tell when someone arrives, is named and leaves."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from mien.faces import Face
from mien.tracking.frames import Frame
from mien.tracking.tracks import MAX_AGE


@dataclass(frozen=True)
class Event:
    """What happened to a `track`, at `frame` and `time`, where its `face` was.

    For "left", those are of its last sighting, and `name` is the last that it was given.
    """

    kind: Literal["arrived", "named", "left"]
    track: int
    name: str | None
    frame: int
    time: float
    face: Face


def events(frames: Iterable[Frame]) -> Generator[Event, None, None]:
    """The events in the frames of `mien.track`, each as soon as it is known.

    A track has left when it has been out of sight for two seconds, or the frames end or fail.
    """
    leaving: dict[int, Event] = {}
    try:
        for frame in frames:
            present = {face.track for face in frame.faces}
            for number, last in list(leaving.items()):
                if number not in present and frame.time - last.time > MAX_AGE:
                    yield leaving.pop(number)
            for face in frame.faces:
                assert face.track is not None
                before = leaving.get(face.track)
                name = before.name if before else None
                now = Event("left", face.track, face.name or name, frame.index, frame.time, face)
                leaving[face.track] = now
                if not before:
                    yield replace(now, kind="arrived", name=None)
                if now.name != name:
                    yield replace(now, kind="named")
    except (Exception, KeyboardInterrupt):
        yield from leaving.values()
        raise
    yield from leaving.values()
