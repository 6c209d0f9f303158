"""Frames from a video file, a folder, a camera or an iterable, as they are displayed."""

import os
import sys
import threading
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mien.errors import ImageError, VideoError
from mien.faces import Array
from mien.media.folders import pictures_in
from mien.media.images import Source, check_size, load
from mien.media.pictures import Picture

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

Video = str | os.PathLike[str] | int | Iterable[Source]

SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mts",
    ".m2ts",
    ".mpg",
    ".wmv",
    ".3gp",
)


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


def is_camera(video: Video) -> bool:
    """Whether this is a camera's number, its device file, or "video=NAME" as Windows has it."""
    if isinstance(video, str | os.PathLike):
        return Path(video).is_char_device() or (
            str(video).startswith("video=") and not Path(video).exists()
        )
    return isinstance(video, int)


def stills(video: Video, fps: float, *, live: bool) -> Generator[Still, None, None]:
    """The frames in order. Those of a folder or an iterable are `fps` a second."""
    if isinstance(video, str | os.PathLike) and os.path.isdir(video):
        frames = folder_stills(os.fspath(video), fps)
    elif isinstance(video, str | os.PathLike | int):
        frames = file_stills(video)
    else:
        frames = (Still(index, index / fps, load(image)) for index, image in enumerate(video))
    return newest(frames) if live or is_camera(video) else frames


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


def open_video(video: str | os.PathLike[str] | int) -> "InputContainer":
    """Open a camera or a local file. A playlist cannot make FFmpeg reach the network."""
    import av

    if not is_camera(video):
        return av.open(
            f"file:{os.path.abspath(str(video))}", options={"protocol_whitelist": "file"}
        )
    driver = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
    device = f"/dev/video{video}" if isinstance(video, int) and driver == "v4l2" else str(video)
    return av.open(device, format=driver, options={"framerate": "30"})


def displayed(frame: "av.VideoFrame", aspect: float) -> Array:
    """A frame as 8-bit RGB, with square pixels and turned as its file says."""
    check_size(width := round(frame.width * aspect), frame.height)
    pixels = frame.to_ndarray(width=width, format="rgb24")
    return (
        np.ascontiguousarray(np.rot90(pixels, turns))
        if (turns := round(frame.rotation / 90))
        else pixels
    )


def file_stills(video: str | os.PathLike[str] | int) -> Generator[Still, None, None]:
    """The frames of a file or camera at their own times, then an error if the file ends early."""
    import av

    count, start, now, end, damaged = 0, None, 0.0, 0.0, False
    try:
        with open_video(video) as container:
            if (stream := container.streams.best("video")) is None or not isinstance(
                stream, av.VideoStream
            ):
                raise VideoError("the file holds no video")
            interval, aspect = (
                1 / float(stream.guessed_rate or 25),
                float(stream.sample_aspect_ratio or 1),
            )
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream:
                    continue
                damaged |= packet.is_corrupt
                try:
                    frames = stream.decode(packet)
                except av.InvalidDataError:
                    damaged = True
                    continue
                for frame in frames:
                    stamp = count * interval if frame.time is None else frame.time
                    start = stamp if start is None else start
                    now = stamp - start if stamp - start > now or not count else now + interval
                    yield Still(count, now, Picture(displayed(frame, aspect)))
                    count += 1
            promised = (container.duration or 0) / av.time_base
    except (av.FFmpegError, ImageError) as error:
        cause = getattr(error, "strerror", error)
        raise VideoError(
            f"the video is damaged after {count} frames ({cause})"
            if count
            else f"cannot read the video: {cause}"
        ) from error
    if damaged or not count or max(end, now) + max(2 * interval, 0.2) < promised:
        raise VideoError(
            f"the video is cut off or damaged: {count} frames could be read, up to {now:.2f} s"
        )


def newest(frames: Generator[Still, None, None]) -> Generator[Still, None, None]:
    """Read on another thread, and give only the latest frame each time that one is asked for."""
    changed, stop = threading.Condition(), threading.Event()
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
