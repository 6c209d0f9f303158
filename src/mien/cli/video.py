"""The command that reads video."""

import logging
import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Unpack

from click import UsageError, argument, command, option

from mien.cli import options
from mien.cli.faces import NAMING, FaceOutput
from mien.cli.output import Output, progress, tell
from mien.errors import ImageError, VideoError
from mien.localization.locator import Search
from mien.media import drawing
from mien.media.addresses import is_address, shown
from mien.media.outputs import Outputs, note_copy
from mien.media.video import FPS, RECONNECT, stills
from mien.records import face_record
from mien.tracking import frames as tracking
from mien.tracking.events import events
from mien.tracking.frames import Frame
from mien.tracking.naming import appearances, settled

Frames = Generator[Frame, None, None]


class Teller(logging.Handler):
    """Passes the library's warnings on to stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        """Say one."""
        tell(record.getMessage())


@contextmanager
def warnings_told() -> Iterator[None]:
    """Tell the user of a lost camera or gallery."""
    logging.getLogger("mien").addHandler(teller := Teller())
    try:
        yield
    finally:
        logging.getLogger("mien").removeHandler(teller)


def with_images(frames: Iterable[Frame], source: str) -> Frames:
    """Frames that were held back until their names were known, with their images read again."""
    with closing(stills(source)) as again:
        for frame, still in zip(frames, again, strict=False):
            if isinstance(picture := still.picture, ImageError):
                yield frame
            else:
                yield replace(frame, image=picture.region(0, 0, *picture.size))


def recorded(frames: Iterable[Frame], source: str, folder: Path, fps: float) -> Frames:
    """Pass frames on, and write them annotated as a video in `folder`."""
    from mien.media.recording import Recording, h264_suffix_for

    original, recording = Path(source) if os.path.isfile(source) else None, None
    stem = Path(source).absolute().stem
    if is_address(source):
        stem = re.sub(r"\W+", "-", shown(source)).strip("-")

    def noted(path: Path) -> None:
        if path.exists():
            note_copy(path, [source])

    with ExitStack() as stack:
        for frame in frames:
            if frame.image is not None:
                if recording is None:
                    path = Outputs(folder).write(stem, h264_suffix_for(original), b"")
                    stack.callback(noted, path)
                    recording = stack.enter_context(Recording(path, original, fps, preview=True))
                    tell(f"writing {path}")
                recording.write(drawing.draw(frame.image, frame.faces), frame.time)
            yield frame


def clock(seconds: float) -> str:
    """Seconds as minutes:seconds.hundredths."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"


def print_frames(frames: Iterable[Frame], output: FaceOutput, source: str) -> None:
    """A line of JSON for each frame, or a row of CSV for each face."""
    for frame in frames:
        if not frame.error:
            when: dict[str, Any] = {"frame": frame.index, "time": frame.time}
            when["breaks"] = sorted(frame.breaks)
            output.picture(frame.path or source, frame.size, frame.faces, **when)


def print_events(frames: Iterable[Frame], output: FaceOutput, source: str) -> None:
    """A line of JSON for each arrival, naming and departure."""
    for event in events(frames):
        when = {"event": event.kind, "path": source, "frame": event.frame, "time": event.time}
        who = {"track": event.track, "name": event.name}
        output.write(when | who | {"box": face_record(event.face, ())["box"]})


def print_table(frames: Iterable[Frame], output: FaceOutput, source: str) -> None:
    """Who appeared from when to when."""
    spans = appearances(frames)
    with Output(False, False, ["track", "name", "from", "to", "frames"]) as table:
        for span in spans:
            times = {"from": clock(span.start), "to": clock(span.end)}
            table.write(asdict(span) | times | {"name": span.name or "unknown"})
    if not spans and not output.failed:
        tell("no face")


@command()
@argument("sources", metavar="VIDEO|FOLDER|CAMERA", nargs=-1, required=True)
@options.gallery
@options.rate
@option("--fps", type=float, help="Frames a second in a folder (25), or to ask of a local camera.")
@option(
    "--reconnect",
    metavar="SECONDS",
    default=RECONNECT,
    help="How long to try a network camera that has dropped; inf for ever.",
)
@option(
    "--events",
    "as_events",
    is_flag=True,
    help="Print a line of JSON when someone arrives, is named and leaves.",
)
@options.upright_search
@options.output
def track(
    sources: tuple[str, ...],
    gallery: Path | None,
    rate: float,
    fps: float | None,
    reconnect: float,
    as_events: bool,
    as_json: bool,
    as_csv: bool,
    draw: Path | None,
    **search: Unpack[Search],
) -> None:
    """Follow the faces in a video, and say who was there when.

    It reads a video, a folder of frames, the camera of a number, or one at an rtsp:// or http://
    address. Ctrl-C stops it cleanly.
    """
    if len(sources) > 1:  # click would print the others, and with them any password
        raise UsageError(f"expected one video, folder or camera, got {len(sources)}")
    if as_events and as_csv:
        raise UsageError("--events prints JSON, not CSV")
    (source,), known, interrupted = sources, options.gallery_if_any(gallery), False
    label, fields = shown(source), (*(NAMING if known else ()), "track")
    output = FaceOutput(as_json or as_events, as_csv, fields, ("frame", "time"))
    stopped: list[VideoError] = []

    def fail(path: str, cause: str, **when: Any) -> None:
        output.error(path, cause, **(when | {"event": "error"} if as_events else when))

    def until_stopped(frames: Frames) -> Iterator[Frame]:
        nonlocal interrupted
        try:
            for frame in frames:
                if frame.error:
                    fail(frame.path or label, frame.error, frame=frame.index, time=frame.time)
                yield frame
        except VideoError as error:
            stopped.append(error)  # printed last, after who has left
            output.failed = True
        except KeyboardInterrupt:
            interrupted = True

    with known or ExitStack(), warnings_told(), output, ExitStack() as stack:
        frames = tracking.track(
            int(source) if source.isdecimal() and not os.path.exists(source) else source,
            gallery=known,
            false_accept_rate=rate,
            fps=fps,
            reconnect=reconnect,
            **search,
        )
        frames = (each for each in progress(stack.enter_context(closing(frames)), "frames"))
        can_wait = os.path.isfile(source) or os.path.isdir(source)
        if known and can_wait and (draw or not output.is_table):
            frames = with_images(settled(frames), source) if draw else settled(frames)
        if draw:
            frames = stack.enter_context(closing(recorded(frames, source, draw, fps or FPS)))
        show = print_events if as_events else print_table if output.is_table else print_frames
        show(until_stopped(frames), output, label)
        for error in stopped:
            fail(label, str(error))
        if interrupted:
            raise KeyboardInterrupt
