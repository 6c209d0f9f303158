"""The `mien` command."""

import atexit
import gc
import sys
from importlib import import_module

import click

import mien
from mien.cli.output import prepare_streams, tell

MODULES = {
    "scan": "library",
    "groups": "library",
    "label": "library",
    "ignore": "library",
    "find": "library",
    "export": "library",
    "serve": "serve",
    "blur": "blurring",
    "locate": "photos",
    "enroll": "enrolling",
    "identify": "photos",
    "compare": "photos",
    "describe": "photos",
    "people": "people",
    "track": "video",
    "cluster": "grouping",
    "calibrate": "enrolling",
    "demo": "demo",
    "evaluate": "research",
    "train": "research",
    "reproduce": "research",
}


class Commands(click.Group):
    """Commands that are imported only when they are asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The commands' names."""
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """The command of a name, if there is one."""
        module = MODULES.get(cmd_name)
        return getattr(import_module(f"mien.cli.{module}"), cmd_name) if module else None

    def invoke(self, ctx: click.Context) -> None:
        """Run a command. Ctrl-C ends it with the status that shells expect."""
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)


@click.group(
    cls=Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.version_option(mien.__version__, message="mien %(version)s")
def app() -> None:
    """Find faces and eyes in photos and video, and name the people you have shown it.

    Exit status: 0 when all was done, 1 when some input failed, 2 for a wrong call.
    """


def main() -> None:
    """Run the command line, and turn each expected error into a message and an exit status."""
    prepare_streams()
    try:
        app(prog_name="mien")
    except (
        mien.ImageError,
        mien.VideoError,
        mien.FaceError,
        mien.StorageError,
        OSError,
    ) as error:
        tell(f"error: {error}")
        sys.exit(1)
    except mien.MienError as error:
        tell(f"error: {error}")
        sys.exit(2)
    finally:
        atexit.register(gc.freeze)  # a last collection would take longer than naming a face
