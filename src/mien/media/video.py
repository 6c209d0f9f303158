"""Frames from a video file, a folder, a camera or an iterable, as they are displayed."""

import os
import threading
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mien.errors import ImageError, VideoError
from mien.faces import Array
from mien.media.addresses import is_address, is_camera
from mien.media.folders import pictures_in
from mien.media.images import Source, load
from mien.media.pictures import Picture

Video = str | os.PathLike[str] | int | Iterable[Source]

SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".flv", ".ogv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".wmv", ".asf", ".mxf", ".dv"),
)

FPS = 25.0
"""Frames a second in a folder or an iterable, unless the user says otherwise."""

RECONNECT = 60.0
"""Seconds for which a network camera that has dropped is tried again."""


@dataclass(frozen=True)
class Still:
    """One frame, from 0, at `time` seconds; or the error of a folder's unreadable file."""

    index: int
    time: float
    picture: Picture | ImageError
    path: str | None = None


def is_video(path: str) -> bool:
    """Whether a file is named like a video."""
    return Path(path).suffix.lower() in SUFFIXES


def stills(
    video: Video, fps: float | None = None, *, live: bool = False, reconnect: float = RECONNECT
) -> Generator[Still, None, None]:
    """The frames in order. `fps` times a folder or an iterable, and is asked of a local camera."""
    stop = threading.Event()
    if not isinstance(video, str | os.PathLike | int):
        frames = (Still(n, n / (fps or FPS), load(image)) for n, image in enumerate(video))
    elif is_camera(video):
        from mien.media import cameras

        frames = numbered(
            cameras.network_frames(str(video), reconnect, stop)
            if is_address(video)
            else cameras.device_frames(video if isinstance(video, int) else os.fspath(video), fps)
        )
    else:
        assert not isinstance(video, int)
        if os.path.isdir(video):
            frames = folder_stills(os.fspath(video), fps or FPS)
        else:
            from mien.media.playback import file_frames

            frames = numbered(file_frames(video))
    return newest(frames, stop) if live or is_camera(video) else frames


def still_at(path: str | os.PathLike[str], time: float) -> Picture:
    """The frame of a file that `stills` gives at this time, or else the next one."""
    from mien.media.playback import file_frames

    with closing(file_frames(path, time - 1e-3)) as frames:
        return Picture(next(frames)[1])


def numbered(frames: Generator[tuple[float, Array], None, None]) -> Generator[Still, None, None]:
    """Times and pixels as stills."""
    with closing(frames):
        for index, (time, pixels) in enumerate(frames):
            yield Still(index, time, Picture(pixels))


def folder_stills(folder: str, fps: float) -> Generator[Still, None, None]:
    """A folder's pictures in natural order."""
    index = -1
    for index, path in enumerate(pictures_in([folder])):
        try:
            yield Still(index, index / fps, load(path), path)
        except ImageError as error:
            yield Still(index, index / fps, error, path)
    if index < 0:
        raise VideoError("the folder holds no pictures")


def newest(
    frames: Generator[Still, None, None], stop: threading.Event
) -> Generator[Still, None, None]:
    """Read on another thread, and give only the latest frame each time that one is asked for.

    `stop` is set when no more are wanted.
    """
    changed = threading.Condition()
    latest: list[Still] = []
    ended: list[Exception | None] = []

    def read() -> None:
        failure = None
        try:
            for still in frames:
                with changed:
                    latest[:] = [still]
                    changed.notify()
                if stop.is_set():
                    frames.close()
        except Exception as error:  # raised again on the caller's thread
            failure = error
        with changed:
            ended.append(failure)
            changed.notify()

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: latest or ended)
                if not latest:
                    break
                still = latest.pop()
            yield still
    finally:
        stop.set()
    if ended[0]:
        raise ended[0]
