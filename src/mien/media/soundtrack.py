"""Carry a video's sound into its copy: unchanged where the container takes it, else converted."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from mien.errors import VideoError
from mien.media.playback import open_file
from mien.media.timestamps import continuous

SAMPLE_RATE = 48_000
BITS_A_CHANNEL = 96_000


def add_copy(output: OutputContainer, source: av.AudioStream) -> av.AudioStream:
    """A stream for another's packets, without its title and other tags."""
    stream = output.add_stream_from_template(source, opaque=True)
    stream.metadata.clear()
    return stream


def takes(container: str, source: Path, index: int) -> bool:
    """Whether a kind of container gives back one of a file's sound tracks as what it was."""
    with suppress(av.FFmpegError, ValueError), open_file(source) as original:
        track, trial = original.streams.audio[index], io.BytesIO()
        if track.codec_context is None:
            return False
        with av.open(trial, "w", format=container) as output:
            stream = add_copy(output, track)
            for packet in islice(original.demux(track), 16):
                if packet.size:
                    packet.stream = stream
                    output.mux(packet)
        trial.seek(0)
        with av.open(trial, "r") as back:
            codecs = [each.codec_context for each in back.streams.audio]
            return [codec and codec.name for codec in codecs] == [track.codec_context.name]
    return False


class Copied:
    """A sound track that is passed on packet by packet."""

    def __init__(self, output: OutputContainer, source: av.AudioStream) -> None:
        self.stream, self.due = add_copy(output, source), -math.inf
        self.step = 0 if output.format.flags & av.format.Flags.ts_nonstrict.value else 1

    def __call__(self, packet: "av.Packet[Any]") -> list["av.Packet[Any]"]:
        """The packets to write for one that was read."""
        if packet.dts is None or packet.dts < self.due:  # pieces overlap at a splice
            return []
        self.due, packet.stream = packet.dts + self.step, self.stream
        return [packet]

    def finish(self) -> list["av.Packet[Any]"]:
        """The packets held back."""
        return []


class Converted:
    """A sound track that is decoded, and encoded again as mono or stereo."""

    def __init__(self, output: OutputContainer, source: av.AudioStream, codec: str) -> None:
        channels = 1 if source.codec_context.channels == 1 else 2
        self.source, self.layout = source, "mono" if channels == 1 else "stereo"
        stream = output.add_stream(codec, SAMPLE_RATE, layout=self.layout)
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = BITS_A_CHANNEL * channels
        self.stream = stream
        self.kind: tuple[str, str, int] | None = None
        self.resampler: av.AudioResampler | None = None
        self.due = -math.inf

    def __call__(self, packet: "av.Packet[Any]") -> list["av.Packet[Any]"]:
        """The packets to write for one that was read."""
        try:
            frames = self.source.decode(packet)
        except av.FFmpegError:
            return []  # the resampler fills the gap with silence
        packets = []
        for frame in frames:
            if (kind := (frame.format.name, frame.layout.name, frame.sample_rate)) != self.kind:
                packets += self.encode(None)
                self.kind = kind
                self.resampler = av.AudioResampler(
                    "s16", self.layout, SAMPLE_RATE, options={"async": "1"}, threads=1
                )
            packets += self.encode(frame)
        return packets

    def encode(self, frame: av.AudioFrame | None) -> list["av.Packet[Any]"]:
        """Resample and encode a frame, or with None what the resampler still holds."""
        packets = []
        for piece in self.resampler.resample(frame) if self.resampler else ():
            start = max(self.due, round((piece.time or 0) * SAMPLE_RATE))
            piece.pts, piece.time_base = int(start), av.AVRational(1, SAMPLE_RATE)
            self.due = start + piece.samples
            packets += self.stream.encode(piece)
        return packets

    def finish(self) -> list["av.Packet[Any]"]:
        """The packets held back."""
        return [*self.encode(None), *self.stream.encode()]


class Soundtrack:
    """All the sound tracks of an open file, written to `output` `origin` seconds earlier."""

    def __init__(
        self,
        output: OutputContainer,
        codec: str,
        source: Path,
        original: InputContainer,
        origin: float,
    ) -> None:
        self.output, self.origin, self.heard = output, origin, -math.inf
        self.tracks: dict[int, Copied | Converted] = {}
        for index, stream in enumerate(original.streams.audio):
            if takes(output.format.name, source, index):
                track: Copied | Converted = Copied(output, stream)
            elif stream.codec_context is not None:
                track = Converted(output, stream, codec)
            else:  # as the spatial sound that a phone stores beside its stereo
                continue
            track.stream.disposition = stream.disposition
            if stream.language:
                track.stream.metadata["language"] = stream.language
            self.tracks[stream.index] = track
        if original.streams.audio and not self.tracks:
            raise VideoError("cannot copy the sound: its codec is unknown")
        self.packets: Iterator[av.Packet[Any]] = continuous(original) if self.tracks else iter(())

    def write_until(self, time: float) -> None:
        """Write the sound up to a time of the copy."""
        while self.heard < time and (packet := next(self.packets, None)) is not None:
            if packet.stream is None or packet.stream.type not in ("video", "audio"):
                continue
            if packet.pts is not None and packet.dts is not None and packet.time_base:
                shift = round(self.origin / packet.time_base)
                packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
                self.heard = float(packet.dts * packet.time_base)
            if track := self.tracks.get(packet.stream.index):
                self.output.mux(track(packet))

    def finish(self) -> None:
        """Write what the encoders still hold."""
        for track in self.tracks.values():
            self.output.mux(track.finish())
