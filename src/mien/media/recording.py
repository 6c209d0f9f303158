"""Write frames as a video with the timing, colours and sound of their source, and no metadata."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image, ImageOps

from mien.errors import VideoError
from mien.faces import Array
from mien.media.playback import Playback, open_file
from mien.media.soundtrack import Soundtrack
from mien.media.video import FPS
from mien.threads import threads


@dataclass(frozen=True)
class Format:
    """A container, and the codecs that players expect in it."""

    container: str
    video: str = "libx264"
    sound: str = "aac"


FORMATS = {
    **dict.fromkeys((".mp4", ".m4v"), Format("mp4")),
    **dict.fromkeys((".ts", ".mts", ".m2ts"), Format("mpegts")),
    **dict.fromkeys((".mpg", ".mpeg", ".vob"), Format("vob", "mpeg2video", "mp2")),
    **dict.fromkeys((".wmv", ".asf"), Format("asf", "msmpeg4", "wmav2")),
    ".mov": Format("mov"),
    ".3gp": Format("3gp"),
    ".3g2": Format("3g2"),
    ".flv": Format("flv"),
    ".mkv": Format("matroska"),
    ".webm": Format("webm", "libvpx-vp9", "libopus"),
    ".avi": Format("avi", sound="mp2"),
}

FINE = {"qmin": "2", "qmax": "3", "b": "200M"}
OPTIONS = {
    # Unless it is independent of the CPU, x264 may give other bytes in each run.
    "libx264": {"preset": "veryfast", "crf": "20", "bf": "0", "x264-params": "cpu-independent=1"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "24", "b": "0", "row-mt": "1"},
    "mpeg2video": FINE,
    "msmpeg4": FINE,
}

MPEG_RATES = [Fraction(n) for n in ("24000/1001", 24, 25, "30000/1001", 30, 50, "60000/1001", 60)]
TICK = Fraction(1, 90_000)


def suffix_for(source: Path) -> str:
    """A video's own suffix if such a file can be written, and else .mp4."""
    return source.suffix if source.suffix.lower() in FORMATS else ".mp4"


def h264_suffix_for(source: Path | None) -> str:
    """.mp4, or .mkv if the source's sound is of a kind that players do not expect in one."""
    if source is None:
        return ".mp4"
    with open_file(source) as container:
        codecs = [stream.codec_context for stream in container.streams.audio[:1]]
        return ".mp4" if all(c and c.name in ("aac", "mp3float") for c in codecs) else ".mkv"


@contextmanager
def writing() -> Iterator[None]:
    """Turn the errors of FFmpeg and of the disk into ours."""
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise VideoError(f"cannot write the copy: {error.strerror}") from error


class Recording:
    """A video file in the container that its suffix names, as large as its first frame.

    It follows the file `source`, or else has `fps` frames a second and no sound. An exception in
    the `with` block removes the file. A `preview` is for watching only: it keeps the frames
    written until then, and pads odd sides, which many players refuse.
    """

    def __init__(
        self, path: Path, source: Path | None = None, fps: float = FPS, *, preview: bool = False
    ) -> None:
        self.path, self.source, self.preview = path, source, preview
        self.format, self.rate = FORMATS[path.suffix.lower()], Fraction(fps).limit_denominator(1001)
        self.files = ExitStack()
        self.sound: Soundtrack | None = None
        self.size: tuple[int, int] | None = None
        self.start, self.latest = 0.0, -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        is_kept = False
        try:
            if self.latest >= 0 and (failure is None or self.preview):
                with writing():
                    self.output.mux(self.video.encode())
                    if self.sound:
                        self.sound.write_until(-math.inf if failure else math.inf)
                        self.sound.finish()
                    self.files.close()
                is_kept = True
        finally:
            if not is_kept:
                with suppress(av.FFmpegError, OSError):
                    self.files.close()
                self.path.unlink(missing_ok=True)

    def open(self, width: int, height: int) -> None:
        """Start the file, for frames of this size."""
        model, aspect, origin = None, 1.0, 0.0
        if self.source:
            with open_file(self.source) as original:
                playback = Playback(original)
                model, aspect = next(iter(playback), None), playback.aspect
                self.rate = Fraction(1 / playback.interval).limit_denominator(1001)
                origin = max(original.start_time or 0, 0) / av.time_base
                first = max((model and model.time) or 0, origin)
                origin = first if self.format.container == "avi" else origin  # it cannot start late
                self.start = first - origin
        if self.preview:
            width, height = width + width % 2, height + height % 2
        self.size = width, height
        options = {"avoid_negative_ts": "disabled"} if self.format.container == "avi" else {}
        options["fflags"] = "+bitexact"  # no random ids, so a second run gives the same file
        self.output = self.files.enter_context(
            av.open(self.path, "w", self.format.container, container_options=options)
        )
        is_stretched = model and (round(model.width * aspect), model.height) == self.size
        self.add_video(model.width if model and is_stretched else width)
        self.set_colours(model)
        if self.source:
            original = self.files.enter_context(open_file(self.source))
            self.sound = Soundtrack(self.output, self.format.sound, self.source, original, origin)

    def add_video(self, stored_width: int) -> None:
        """Add the picture's stream. Its pixels are not square if the source's were not."""
        assert self.size
        codec, (width, height) = self.format.video, self.size
        if codec == "mpeg2video":
            self.rate = min((r for r in MPEG_RATES if r >= self.rate), default=MPEG_RATES[-1])
        video = self.output.add_stream(codec, self.rate, OPTIONS[codec])
        assert isinstance(video, av.VideoStream)
        self.video, encoder = video, video.codec_context
        encoder.width, encoder.height, encoder.thread_count = stored_width, height, threads()
        encoder.thread_type = "AUTO"
        encoder.sample_aspect_ratio = Fraction(width, stored_width)
        is_odd = codec == "libx264" and (stored_width % 2 or height % 2)
        encoder.pix_fmt = "yuv444p" if is_odd else "yuv420p"
        is_steady = codec == "mpeg2video" or self.format.container == "avi"
        video.time_base = encoder.time_base = self.tick = 1 / self.rate if is_steady else TICK

    def set_colours(self, model: av.VideoFrame | None) -> None:
        """Go back from RGB the way that the source's frame came, and say what it said."""
        encoder = self.video.codec_context
        encoder.colorspace, encoder.color_range = Colorspace.ITU601, ColorRange.MPEG
        if model:
            encoder.color_primaries, encoder.color_trc = model.color_primaries, model.color_trc
        if model and model.colorspace and not (model.format.is_rgb or model.format.has_palette):
            encoder.colorspace = model.colorspace
            if self.format.video.startswith("lib"):  # the older codecs have no full range
                encoder.color_range = model.color_range or ColorRange.MPEG

    def write(self, image: Image.Image | Array, time: float) -> None:
        """Add an upright RGB frame, `time` seconds after the first."""
        pixels = np.asarray(image)
        with writing():
            if self.size is None:
                self.open(pixels.shape[1], pixels.shape[0])
            encoder = self.video.codec_context
            frame = av.VideoFrame.from_ndarray(self.fitted(pixels), "rgb24").reformat(
                encoder.width,
                format=encoder.pix_fmt,
                dst_colorspace=encoder.colorspace,
                dst_color_range=encoder.color_range,
                threads=1,
            )
            stamp = max(round((self.start + time) / self.tick), self.latest + 1)
            frame.pts, frame.time_base = stamp, self.tick
            frame.duration = round(1 / self.rate / self.tick)
            self.output.mux(self.video.encode(frame))
            self.latest = stamp
            if self.sound:
                self.sound.write_until(self.start + time)

    def fitted(self, pixels: Array) -> Array:
        """A frame at the file's size: padded by a pixel, or scaled between black bars."""
        assert self.size
        right, below = self.size[0] - pixels.shape[1], self.size[1] - pixels.shape[0]
        if right == below == 0:
            return pixels
        if {right, below} <= {0, 1}:
            return np.pad(pixels, ((0, below), (0, right), (0, 0)), "edge")
        return np.asarray(ImageOps.pad(Image.fromarray(pixels), self.size))
