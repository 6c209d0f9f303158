"""The command that reads video."""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Unpack

from click import argument, command, option

from mien.cli import options
from mien.cli.faces import NAMING, FaceOutput
from mien.cli.output import Output, progress, tell
from mien.errors import VideoError
from mien.localization.locator import Search
from mien.media import drawing
from mien.media.outputs import Outputs
from mien.tracking import frames as tracking


def recorded(
    frames: Iterator[tracking.Frame], source: str, folder: Path, fps: float
) -> Generator[tracking.Frame, None, None]:
    """Pass frames on, and write them annotated as a video in `folder`."""
    from mien.media.recording import Recording, h264_suffix_for

    original, recording = Path(source) if os.path.isfile(source) else None, None
    with ExitStack() as stack:
        for frame in frames:
            if frame.image is not None:
                image = drawing.draw(frame.image, frame.faces)
                if recording is None:
                    path = Outputs(folder).write(
                        Path(source).absolute().stem, h264_suffix_for(original), b""
                    )
                    recording = stack.enter_context(Recording(path, original, fps, preview=True))
                    tell(f"writing {path}")
                recording.write(image, frame.time)
            yield frame


def clock(seconds: float) -> str:
    """Seconds as minutes:seconds.hundredths."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"


@command()
@argument("source", metavar="VIDEO|FOLDER|CAMERA")
@options.gallery
@options.rate
@option("--fps", default=25.0, help="Frames a second in a folder.")
@options.upright_search
@options.output
def track(
    source: str,
    gallery: Path | None,
    rate: float,
    fps: float,
    as_json: bool,
    as_csv: bool,
    draw: Path | None,
    **search: Unpack[Search],
) -> None:
    """Follow the faces in a video, and say who was there when.

    It reads a video, a folder of frames, or the camera of a number. Ctrl-C stops it cleanly.
    """
    video = int(source) if source.isdecimal() and not os.path.exists(source) else source
    known, interrupted = options.gallery_if_any(gallery), False
    with known or ExitStack():
        frames = tracking.track(video, gallery=known, false_accept_rate=rate, fps=fps, **search)
    output = FaceOutput(as_json, as_csv, (*(NAMING if known else ()), "track"), ("frame", "time"))

    def printed() -> Iterator[tracking.Frame]:
        nonlocal interrupted
        stream = recorded(frames, source, draw, fps) if draw else frames
        try:
            for frame in progress(stream, "frames"):
                when = {"frame": frame.index, "time": frame.time}
                if frame.image is None:
                    output.error(frame.path or source, str(frame.error), **when)
                elif not output.is_table:
                    output.picture(
                        frame.path or source,
                        (frame.image.shape[1], frame.image.shape[0]),
                        frame.faces,
                        **when,
                    )
                yield frame
        except VideoError as error:
            output.error(source, str(error))
        except KeyboardInterrupt:
            interrupted = True
        finally:
            stream.close()

    with output:
        spans = tracking.appearances(printed())
        if output.is_table:
            with Output(False, False, ["track", "name", "from", "to", "frames"]) as table:
                for span in spans:
                    table.write(
                        asdict(span)
                        | {
                            "name": span.name or "unknown",
                            "from": clock(span.start),
                            "to": clock(span.end),
                        }
                    )
            if not spans and not output.failed:
                tell("no face")
    if interrupted:
        raise KeyboardInterrupt
