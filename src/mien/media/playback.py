"""Decode a video file into the frames that a player would show."""

import math
import os
import select
import stat
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from io import FileIO

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type
from PIL import Image

from mien.errors import ImageError, VideoError
from mien.faces import Array
from mien.media.images import check_size
from mien.media.timestamps import Clock, DisplayOrder, continuous, may_jump
from mien.threads import threads

TIMEOUT = 10.0
"""Seconds for which a pipe or a network camera may be silent."""

RUN_UP = 1.0
"""Seconds before a wanted frame to seek to, since a key frame may be shown later than stored."""

PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"v=0")


class Pipe:
    """A named pipe that is not waited on for ever."""

    def __init__(self, file: FileIO) -> None:
        self.file, self.is_silent = file, False

    def read(self, size: int) -> bytes:
        """The next bytes; none at the end, or after a silence."""
        self.is_silent = self.is_silent or not select.select([self.file], [], [], TIMEOUT)[0]
        return b"" if self.is_silent else self.file.read(size)


@contextmanager
def open_file(path: str | os.PathLike[str]) -> Iterator[InputContainer]:
    """Open a video file or a pipe.

    FFmpeg is handed the open file and allowed no protocol, so that nothing in the file can make
    it open another file or an address.
    """
    no_wait = getattr(os, "O_NONBLOCK", 0)
    with FileIO(path, opener=lambda name, flags: os.open(name, flags | no_wait)) as file:
        pipe = Pipe(file) if no_wait and stat.S_ISFIFO(os.fstat(file.fileno()).st_mode) else None
        if not pipe:
            if file.read(8).startswith(PLAYLISTS):
                raise VideoError("this is a playlist; name the video that it points to")
            file.seek(0)
        options = {"protocol_whitelist": "none", "fflags": "-genpts"}
        try:
            with av.open(pipe or file, "r", container_options=options) as container:
                yield container
        finally:
            if pipe and pipe.is_silent:
                raise VideoError(f"nothing came through the pipe for {TIMEOUT:g} s")


def picture_stream(container: InputContainer) -> av.VideoStream:
    """The stream that a player would show, which is never the cover."""
    for stream in (container.streams.best("video"), *container.streams.video):
        if isinstance(stream, av.VideoStream) and not (
            stream.disposition & av.stream.Disposition.attached_pic
        ):
            if stream.codec_context is None:
                raise VideoError("the video's codec is unknown")
            return stream
    raise VideoError("the file holds no video")


def display_matrix(frame: av.VideoFrame) -> tuple[int, int, int, int]:
    """The a, b, c, d that show a stored point (x, y) at (ax + cy, bx + dy), in any unit."""
    if (entry := frame.side_data.get(Type.DISPLAYMATRIX)) is not None:
        a, b, _, c, d = np.frombuffer(bytes(entry), np.int32)[:5].tolist()
        if a * d != b * c:
            return a, b, c, d
    return 1, 0, 0, 1


def displayed(frame: av.VideoFrame, aspect: float) -> Array:
    """A frame as 8-bit RGB, with square pixels, and turned and mirrored as its file says."""
    check_size(width := round(frame.width * aspect), frame.height)
    pixels = frame.to_ndarray(width=width, format="rgb24", threads=1)
    a, b, c, d = display_matrix(frame)
    if a * d < b * c:
        pixels, a, b = pixels[:, ::-1], -a, -b
    angle = math.degrees(math.atan2(-b / math.hypot(b, d), a / math.hypot(a, c)))
    turns = round(angle / 90)
    if abs(angle - 90 * turns) > 1:
        return np.asarray(Image.fromarray(pixels).rotate(angle, Image.Resampling.BILINEAR))
    return np.ascontiguousarray(np.rot90(pixels, turns) if turns else pixels)


class Playback:
    """The picture of an open file or camera, and whether all of it could be decoded."""

    def __init__(self, container: InputContainer, *, live: bool = False) -> None:
        self.container, self.stream, self.live = container, picture_stream(container), live
        self.interval = 1 / float(self.stream.guessed_rate or 25)
        self.aspect = float(self.stream.sample_aspect_ratio or 1)
        self.end, self.is_damaged = 0.0, False
        self.stream.codec_context.thread_count = threads()
        if not live:  # frames decoded side by side come late
            self.stream.codec_context.thread_type = "AUTO"

    def __iter__(self) -> Iterator[av.VideoFrame]:
        order, has_begun = DisplayOrder(self.stream), False
        splices = may_jump(self.container)  # where the packet before a splice is called corrupt
        for packet in continuous(self.container):
            if packet.pts is not None and packet.time_base:
                end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self.end = max(self.end, end)
            self.is_damaged |= packet.is_corrupt and not splices
            if packet.stream is not self.stream:
                continue
            has_begun |= packet.is_keyframe  # a recording may start between key frames
            order.note(packet)
            try:
                frames = self.stream.decode(packet)
            except av.FFmpegError:
                self.is_damaged, frames = self.is_damaged or has_begun, []
            for frame in order(frames, last=self.live):
                patched = frame.decode_error_flags & av.frame.DecodeError.concealment_active
                self.is_damaged |= bool(patched)
                yield frame
        yield from order([], last=True)

    def is_whole(self) -> bool:
        """Whether the frames were sound, and went on for as long as the file's header says."""
        index, size = self.stream.index_entries, self.container.size
        if len(index) and 0 < (size or 0) < index[-1].pos + index[-1].size:
            return False
        if self.container.duration_estimation_method != "stream":
            return not self.is_damaged
        ends = [
            float(((stream.start_time or 0) + stream.duration) * stream.time_base)
            for stream in (self.stream, *self.container.streams.audio)
            if stream.duration and stream.time_base
        ]
        # Without the streams' own lengths, FLV's runs from its first stamp and Matroska's from 0.
        start = self.container.start_time if self.container.format.name == "flv" else 0
        whole = ((start or 0) + (self.container.duration or 0)) / av.time_base
        promised = max(ends, default=whole)
        return not self.is_damaged and self.end + max(2 * self.interval, 0.2) >= promised


def file_frames(
    path: str | os.PathLike[str], since: float = 0
) -> Generator[tuple[float, Array], None, None]:
    """The time and pixels of a file's frames `since` a time, then an error if it is not whole."""
    count, now = 0, 0.0
    try:
        with open_file(path) as container:
            playback = Playback(container)
            clock = Clock(playback.interval)
            is_indexed = playback.stream.start_time is not None and not may_jump(container)
            if since > RUN_UP and is_indexed and (first := next(iter(playback), None)):
                clock.start, clock.now = first.time, -playback.interval
                container.seek(round(((first.time or 0) + since - RUN_UP) * av.time_base))
            for frame in playback:
                if (now := clock(frame.time)) >= since:
                    yield now, displayed(frame, playback.aspect)
                    count += 1
            is_whole = playback.is_whole()
    except (av.FFmpegError, ImageError, OSError) as error:
        cause = getattr(error, "strerror", error)
        raise VideoError(
            f"the video is damaged after {count} frames ({cause})"
            if count
            else f"cannot read the video: {cause}"
        ) from None  # the cause names the file, which may be a mistyped address with a password
    if not (count and is_whole):
        raise VideoError(
            f"the video is cut off or damaged: {count} frames could be read, up to {now:.2f} s"
        )
