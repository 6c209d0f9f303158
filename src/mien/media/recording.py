"""Write frames as a video with the timing and the sound of their source."""

from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
from PIL import Image, ImageOps

from mien.errors import VideoError
from mien.media.video import open_video

CLOCK = Fraction(1, 90_000)


def suffix_for(source: Path | None) -> str:
    """.mp4, or .mkv if the source's sound is of a kind that players do not expect in one."""
    if source is None:
        return ".mp4"
    with open_video(source) as container:
        return (
            ".mp4"
            if all(s.codec_context.name in ("aac", "mp3float") for s in container.streams.audio[:1])
            else ".mkv"
        )


class Recording:
    """An H.264 file, whole and playable however the `with` block is left."""

    def __init__(self, path: Path, size: tuple[int, int], source: Path | None, fps: float) -> None:
        self.files = ExitStack()
        original = self.files.enter_context(open_video(source)) if source else None
        self.output = self.files.enter_context(av.open(f"file:{path}", "w"))
        self.start = 0.0
        if original:
            video = original.streams.video[0]
            fps = float(video.guessed_rate or fps)
            self.start = float((video.start_time or 0) * (video.time_base or 0))
        rate = Fraction(fps).limit_denominator(1001)
        self.video = self.output.add_stream(
            "libx264", rate, {"preset": "veryfast", "crf": "20", "bf": "0"}
        )
        encoder = self.video.codec_context
        encoder.width, encoder.height = self.size = size[0] + size[0] % 2, size[1] + size[1] % 2
        self.video.time_base = encoder.time_base = CLOCK
        encoder.colorspace = 6  # BT.601, by which RGB is converted
        self.sound: Iterator[av.Packet[av.AudioStream]] = iter(())
        if original and original.streams.audio:
            self.audio = self.output.add_stream_from_template(
                original.streams.audio[0], opaque=True
            )
            self.sound = original.demux(original.streams.audio[0])
        self.heard = float("-inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self.files:
            self.output.mux(self.video.encode())
            if failure is None:
                self.copy_sound(float("inf"))

    def copy_sound(self, until: float) -> None:
        """Pass the source's sound on, unchanged, up to a time."""
        while self.heard < until and (packet := next(self.sound, None)) is not None:
            if packet.dts is not None and packet.time_base:
                self.heard, packet.stream = float(packet.dts * packet.time_base), self.audio
                self.output.mux(packet)

    def write(self, image: Image.Image, time: float) -> None:
        """Add a frame, `time` seconds after the first."""
        if image.size != self.size:
            odd = all(
                0 <= full - side <= 1 for full, side in zip(self.size, image.size, strict=True)
            )
            image = image.crop((0, 0, *self.size)) if odd else ImageOps.pad(image, self.size)
        frame = av.VideoFrame.from_image(image)
        frame.pts, frame.time_base = round((self.start + time) / CLOCK), CLOCK
        try:
            self.output.mux(self.video.encode(frame))
            self.copy_sound(self.start + time)
        except av.FFmpegError as error:
            raise VideoError(f"cannot write the annotated video: {error.strerror}") from error
