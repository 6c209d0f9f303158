"""The commands of a photo library: scan, groups, label, ignore, find and export."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Unpack

from click import argument, command, option

from mien.cli import options
from mien.cli.faces import FaceOutput
from mien.cli.output import Output, printable, stages, tell
from mien.gallery.finding import Conditions
from mien.gallery.gallery import Gallery
from mien.localization.locator import Search
from mien.records import LIBRARY

which = options.together(
    option(
        "--group", metavar="G", type=int, multiple=True, help="A group, as `groups` numbers it."
    ),
    option(
        "--face", metavar="ID", type=int, multiple=True, help="A face, by its id in `find --json`."
    ),
)


def counted(count: int, what: str) -> str:
    """A number of things."""
    return f"{count:,} {what}{'s' * (count != 1)}"


@command()
@argument("paths", metavar="[PATH]...", nargs=-1)
@options.chosen
@options.search
@options.formats
@options.threads
@options.scheduler
def scan(
    paths: Sequence[str],
    chosen: options.Chosen,
    as_json: bool,
    as_csv: bool,
    scheduler: str | None,
    **search: Unpack[Search],
) -> None:
    """Remember every face in photos and videos: name the enrolled, and group the rest.

    Only what is new or changed is read, and no photo is ever changed. Without a PATH, it scans
    the folders that it has scanned before.
    """
    with (
        Output(as_json, as_csv, ["read", "unchanged", "moved", "dropped", "faces"]) as output,
        chosen.open() as known,
    ):
        with stages() as progress:
            report = known.scan(
                paths, progress=progress, scheduler=scheduler, processes=True, **search
            )
        for path, cause in report.errors.items():
            output.fail(path, cause)
        for note in report.notes:
            tell(note)
        output.write(asdict(report))


@command()
@options.gallery
@options.formats
def groups(gallery: Path | None, as_json: bool, as_csv: bool) -> None:
    """List the unnamed groups, largest first, each with its likeliest name."""
    columns = ["group", "size", "candidate", "probability", "path"]
    with Output(as_json, as_csv, columns) as output, Gallery(gallery) as known:
        for group in (found := known.groups()):
            output.write(asdict(group))
        if not found:
            tell("no unnamed groups")


@command()
@argument("name")
@which
@option("--not", "reject", is_flag=True, help="Say that these are not that person.")
@options.gallery
def label(
    name: str, group: Sequence[int], face: Sequence[int], reject: bool, gallery: Path | None
) -> None:
    """Say whose some groups and faces are. A new NAME makes a new person."""
    with Gallery(gallery) as known:
        change = known.label(name, group=group, face=face, reject=reject)
    tell(f"{counted(len(change.faces), 'face')} labelled {'not ' * reject}{name}")


@command()
@which
@options.gallery
def ignore(group: Sequence[int], face: Sequence[int], gallery: Path | None) -> None:
    """Leave out groups and faces that are no face, or nobody of interest."""
    with Gallery(gallery) as known:
        tell(f"{counted(len(known.ignore(group=group, face=face).faces), 'face')} ignored")


@command()
@option("--person", metavar="NAME", multiple=True, help="With this person; repeat it for several.")
@option("--without", metavar="NAME", multiple=True, help="Without this person.")
@option("--group", metavar="G", type=int, help="With a face of this unnamed group.")
@option("--like", metavar="PHOTO", help="With the person whom this photo shows.")
@option("--copy-to", metavar="DIR", type=options.FOLDER, help="Copy them here, replacing nothing.")
@options.gallery
@options.formats
def find(
    copy_to: Path | None,
    gallery: Path | None,
    as_json: bool,
    as_csv: bool,
    **conditions: Unpack[Conditions],
) -> None:
    """List the scanned photos that meet every condition, a path a line."""
    with FaceOutput(as_json, as_csv, LIBRARY) as output, Gallery(gallery) as known:
        if output.is_table or copy_to:
            paths = known.find(copy_to=copy_to, **conditions)
        if output.is_table:
            sys.stdout.write("".join(f"{printable(path)}\n" for path in paths))
            return
        for photo in known.photos(**conditions):
            output.picture(photo.path, photo.size, photo.faces)


@command()
@option("--out", metavar="DIR", type=options.FOLDER, help="Write here, not beside the photos.")
@option("--guesses/--no-guesses", default=True, help="Whether guessed names are written too.")
@options.gallery
@options.formats
def export(
    out: Path | None, guesses: bool, gallery: Path | None, as_json: bool, as_csv: bool
) -> None:
    """Write the names as face tags in photo.jpg.xmp, which digiKam and Immich read.

    Everything else in an existing sidecar stays.
    """
    with Output(as_json, as_csv, ["written", "unchanged"]) as output, Gallery(gallery) as known:
        with stages() as progress:
            report = known.export(out, guesses=guesses, progress=progress)
        for path, cause in report.errors.items():
            output.fail(path, cause)
        output.write(asdict(report))
