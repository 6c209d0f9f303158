"""The command that hides faces."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

from click import Choice, command, option

from mien.blurring.api import excepted, hiders
from mien.blurring.files import Copier
from mien.blurring.painting import Style
from mien.blurring.search import MIN_CONFIDENCE, MIN_FACE, Finder
from mien.cli import options
from mien.cli.output import Output, progress, tell
from mien.gallery.gallery import Gallery

COLUMNS = "path", "copy", "faces", "clear", "error"


@command()
@options.paths
@option(
    "--out",
    metavar="DIR",
    type=options.FOLDER,
    required=True,
    help="Write the copies here, replacing nothing.",
)
@option("--except", "names", metavar="NAME", multiple=True, help="Leave this person clear.")
@option(
    "--except-enrolled", "everybody", is_flag=True, help="Leave everybody in the gallery clear."
)
@options.gallery
@option("--style", type=Choice(get_args(Style)), default="soft", help="What a face is replaced by.")
@option(
    "--min-face",
    metavar="PIXELS",
    type=float,
    default=MIN_FACE,
    help="The smallest face to look for; larger is faster.",
)
@option(
    "--min-confidence",
    metavar="P",
    default=MIN_CONFIDENCE,
    help="Hide whatever is at least this likely to be a face.",
)
@options.rate
@options.formats
@options.threads
def blur(
    paths: Sequence[str],
    out: Path,
    names: Sequence[str],
    everybody: bool,
    gallery: Path | None,
    style: Style,
    min_face: float,
    min_confidence: float,
    rate: float,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Copy photos and videos with their faces hidden, and without their metadata.

    A PATH is a photo, a video, or a folder to search recursively. Some faces are missed: look at
    the copies before you publish them.
    """
    with ExitStack() as stack:
        known = stack.enter_context(Gallery(gallery)) if names or everybody else None
        exceptions = excepted(known, names, everybody, rate)
    hider = hiders(Finder(min_face, min_confidence), style, exceptions)
    copier = Copier(paths, out, hider)
    if len(copier.jobs) == 1:  # which has no bar of files
        copier.watch = lambda frames: progress(frames, "frames")
    if not copier.jobs:
        tell(f"no pictures or videos in {', '.join(paths)}")
    with Output(as_json, as_csv, ["path", "copy", "faces", "clear"], COLUMNS) as output:
        for copy in progress(copier, "files", len(copier.jobs)):
            if copy.error:
                output.fail(copy.source, copy.error)
                if not output.is_table:
                    output.write({"path": copy.source, "error": copy.error})
                continue
            record = {"path": copy.source, "copy": str(copy.path), "faces": copy.faces}
            output.write(
                record | {"clear": copy.clear}, [record | {"clear": ", ".join(copy.clear)}]
            )
            if copy.note:
                tell(f"{copy.note}; the copy of {copy.source} is {copy.path}")
        for line in copier.skipped.lines():
            tell(line)
