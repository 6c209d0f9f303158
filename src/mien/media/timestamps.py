"""Mend a video's timestamps where they are missing, out of order, or jump."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import av
from av.container import InputContainer

STEP_BACK = 0.5
"""Seconds by which a clock must go back to have been reset."""

GAP = 10.0
"""Seconds without a packet that are a jump and not a pause, in a format that may be spliced."""

REORDER_DEPTH = 16
"""The most frames that H.264 may show out of their stored order."""


def may_jump(container: InputContainer) -> bool:
    """Whether this is a format, like MPEG-TS, whose pieces can be joined end to end."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def continuous(container: InputContainer) -> Iterator["av.Packet[Any]"]:
    """A file's packets, those of picture and sound on one clock that does not jump.

    The first stream to jump carries on where it was. The others take the same correction when
    they jump, and so stay in step with it.
    """
    gap, shared = GAP if may_jump(container) else float("inf"), 0.0
    offsets: dict[int, float] = {}
    expected: dict[int, float] = {}
    has_pts: dict[int, bool] = {}
    for packet in container.demux():
        if not isinstance(packet.stream, av.VideoStream | av.AudioStream):
            yield packet
            continue
        index, tick = packet.stream_index, float(packet.time_base or 0)
        if packet.dts is not None and tick:
            if not has_pts.setdefault(index, packet.pts is not None):  # AVI stores none
                packet.pts = packet.dts
            stamp, offset = packet.dts * tick, offsets.setdefault(index, shared)
            due, length = expected.get(index, stamp + offset), (packet.duration or 0) * tick
            if not -STEP_BACK - length <= stamp + offset - due <= gap:
                if abs(stamp + shared - due) > STEP_BACK:
                    shared = due - stamp
                offsets[index] = offset = shared
            expected[index] = stamp + offset + length
            packet.dts += round(offset / tick)
        if packet.pts is not None and tick:
            has_pts.setdefault(index, True)
            packet.pts += round(offsets.get(index, shared) / tick)
        yield packet


class DisplayOrder:
    """Give frames rising stamps, where a file has stamped B-frames in their stored order.

    Only such a file has a decoder that reorders and stamps that never go back. Its frames are
    held until the earliest stamp is sure to have come out.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        self.decoder = stream.codec_context
        self.latest: int | None = None
        self.is_sound = False
        self.frames: deque[av.VideoFrame] = deque()
        self.stamps: list[int] = []

    def note(self, packet: "av.Packet[Any]") -> None:
        """Look at a packet that goes into the decoder."""
        if packet.pts is not None:
            self.is_sound |= self.latest is not None and packet.pts < self.latest
            self.latest = packet.pts

    def __call__(self, frames: Iterable[av.VideoFrame], *, last: bool) -> Iterator[av.VideoFrame]:
        """Take frames from the decoder, and give those whose stamps are settled."""
        for frame in frames:
            self.frames.append(frame)
            if frame.pts is not None:
                heapq.heappush(self.stamps, frame.pts)
        in_doubt = self.decoder.has_b_frames and not (self.is_sound or last)
        while len(self.frames) > (REORDER_DEPTH if in_doubt else 0):
            if (frame := self.frames.popleft()).pts is not None:
                frame.pts = heapq.heappop(self.stamps)
            yield frame


class Clock:
    """Seconds since the first frame, always rising."""

    def __init__(self, interval: float) -> None:
        self.interval = interval
        self.start: float | None = None
        self.now: float | None = None

    def __call__(self, stamp: float | None) -> float:
        """The time of the next frame. Without a later stamp, it is one interval after the last."""
        due = 0.0 if self.now is None else self.now + self.interval
        if stamp is not None:
            self.start = stamp - due if self.start is None else self.start
            if self.now is not None and round(stamp - self.start, 6) > self.now:
                due = stamp - self.start
        self.now = round(due, 6)
        return self.now
