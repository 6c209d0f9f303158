"""The `mien` command."""

import io
import sqlite3
import sys
from typing import Annotated

import typer

import mien
from mien.cli import demo, enrolling, grouping, people, photos, research, video
from mien.cli.output import tell

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    photos.locate,
    enrolling.enroll,
    photos.identify,
    photos.compare,
    photos.describe,
    video.track,
    grouping.cluster,
    enrolling.calibrate,
    demo.demo,
    research.evaluate,
    research.train,
    research.reproduce,
):
    app.command()(command)
app.add_typer(people.app, name="people")


def show_version(wanted: bool) -> None:
    """Print the version and stop."""
    if wanted:
        print(f"mien {mien.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find faces and eyes in photos and video, and name the people you have shown it.

    Exit status: 0 when all was done, 1 when some input failed, 2 for a wrong call.
    """


def main() -> None:
    """Run the command line, and turn each expected error into a message and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="mien")
    except (
        mien.ImageError,
        mien.VideoError,
        mien.FaceError,
        mien.StorageError,
        OSError,
        sqlite3.Error,
    ) as error:
        tell(f"error: {error}")
        sys.exit(1)
    except (mien.MienError, ValueError) as error:
        tell(f"error: {error}")
        sys.exit(2)
