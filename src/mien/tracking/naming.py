"""Carry a track's name over its whole unbroken stretch, and say who appeared when."""

from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from itertools import groupby

from mien.faces import Face
from mien.tracking.frames import Frame
from mien.tracking.tracks import MAX_AGE


@dataclass
class Run:
    """An unbroken stretch of a track so far: when it was last seen, and its first named face."""

    seen: float
    named: Face | None = None
    is_over: bool = False


def settled(frames: Iterable[Frame]) -> Generator[Frame, None, None]:
    """The frames without their images, each face under the name that its stretch has earned.

    A frame is held back until each of its stretches has a name or is over. Those held are still
    given before an error or a Ctrl-C is passed on.
    """
    runs: dict[int | None, Run] = {}
    held: deque[tuple[Frame, list[Run]]] = deque()
    try:
        for frame in frames:
            present = {face.track for face in frame.faces}
            for number, run in list(runs.items()):
                is_gone = number not in present and frame.time - run.seen > MAX_AGE
                if is_gone or number in frame.breaks:
                    runs.pop(number).is_over = True
            for face in frame.faces:
                run = runs.setdefault(face.track, Run(frame.time))
                run.seen, run.named = frame.time, run.named or (face if face.name else None)
            # A face without a candidate had no gallery, or an empty one, and waits for nothing.
            own = [runs[f.track] if f.candidate else Run(0, is_over=True) for f in frame.faces]
            held.append((replace(frame, image=None), own))
            while held and all(run.named or run.is_over for run in held[0][1]):
                yield renamed(*held.popleft())
    except (Exception, KeyboardInterrupt):
        yield from (renamed(*each) for each in held)
        raise
    yield from (renamed(*each) for each in held)


def renamed(frame: Frame, runs: list[Run]) -> Frame:
    """A frame whose unknown faces have their stretches' names, unless another face has that one."""
    faces, taken = list(frame.faces), {face.name for face in frame.faces}
    claims = [(run.named, n) for n, run in enumerate(runs) if run.named and not faces[n].name]
    for named, n in sorted(claims, key=lambda claim: -(claim[0].probability or 0)):
        if named.name not in taken:
            taken.add(name := named.name)
            faces[n] = replace(faces[n], name=name, candidate=name, probability=named.probability)
    return replace(frame, faces=faces) if claims else frame


@dataclass
class Appearance:
    """A stretch of one track under one name, from `start` to `end` seconds."""

    track: int
    name: str | None
    start: float
    end: float
    frames: int = 0


def cast_of(frame: Frame) -> object:
    """All that `settled` reads of a frame, but for its time."""
    return frame.breaks, [(face.track, face.name, bool(face.candidate)) for face in frame.faces]


def appearances(frames: Iterable[Frame]) -> list[Appearance]:
    """Who appeared from when to when. A name also covers the frames before it was settled."""
    found: list[Appearance] = []
    current: dict[int, Appearance] = {}
    counts: deque[int] = deque()

    def turning_points() -> Generator[Frame, None, None]:
        """Only the ends of each series of like frames, so that days of them take no memory."""
        for _, like in groupby(frames, cast_of):
            counts.append(1)
            yield next(like)
            for count, last in deque(enumerate(like, 1), 1):
                counts.append(count)
                yield last

    for frame in settled(turning_points()):
        count = counts.popleft()
        for face in frame.faces:
            assert face.track is not None
            if (span := current.get(face.track)) is None or span.name != face.name:
                span = Appearance(face.track, face.name, frame.time, frame.time)
                current[face.track] = span
                found.append(span)
            span.end, span.frames = frame.time, span.frames + count
    return found
