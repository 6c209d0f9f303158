"""The options that several commands share."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click import argument, option

from mien.gallery.gallery import Gallery
from mien.localization.locator import MIN_CONFIDENCE, MIN_FACE
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.threads import set_threads

Decorator = Callable[[Any], Any]

FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, listed in this order."""

    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def bundle(name: str, kind: Any, *decorators: Decorator) -> Decorator:
    """Several options that reach a command as one dataclass, under a name."""

    def apply(function: Any) -> Any:
        @wraps(function)
        def bundled(**given: Any) -> Any:
            own = {field.name: given.pop(field.name) for field in fields(kind)}
            return function(**given, **{name: kind(**own)})

        return together(*decorators)(bundled)

    return apply


def parse_range(text: str | None) -> tuple[float, float] | None:
    """LOW:HIGH as numbers."""
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise click.BadParameter(f"expected LOW:HIGH such as 0:255, got {text!r}") from None
    return low, high


def anywhere(locator: str | None) -> str | None:
    """A locator's name that holds in any working folder."""
    return locator if locator is None or locator == "behnke" else os.path.abspath(locator)


paths = argument("paths", metavar="PATH...", nargs=-1, required=True)
gallery = option(
    "--gallery",
    metavar="FILE",
    type=click.Path(readable=False, path_type=Path),
    help="The gallery; by default, one in your data folder.",
)
threads = option(
    "--threads",
    metavar="N",
    type=click.IntRange(min=1),
    callback=lambda _, __, count: set_threads(count),
    expose_value=False,
    help="Threads to use; by default, all allowed cores.",
)
locator = option(
    "--locator",
    metavar="behnke|FILE",
    callback=lambda _, __, name: anywhere(name),
    help="The paper's network, or one from `mien train`.",
)
upright_search = together(
    option(
        "--min-face",
        metavar="PIXELS",
        type=float,
        default=MIN_FACE,
        help="The smallest face wanted; larger is faster.",
    ),
    option(
        "--min-confidence",
        metavar="P",
        default=MIN_CONFIDENCE,
        help="Report faces at least this sure, from 0 to 1.",
    ),
    locator,
)
search = together(
    upright_search,
    option(
        "--rotate", is_flag=True, help="Also search pictures that lie on their side with no tag."
    ),
)
rate = option(
    "--false-accept-rate",
    "rate",
    metavar="RATE",
    default=FALSE_ACCEPT_RATE,
    help="The largest share of strangers that may get a name.",
)
pick = option(
    "--pick",
    type=click.Choice(["central", "largest"]),
    help="Which face to take where there are several.",
)
features = together(
    option(
        "--features",
        metavar="embedding|dog|FILE",
        help="How faces are described; FILE is an ONNX model. By default, as in the gallery.",
    ),
    option(
        "--input-range",
        metavar="LOW:HIGH",
        callback=lambda _, __, text: parse_range(text),
        help="Black and white for the model in --features; by default, -1:1.",
    ),
)
formats = together(
    option("--json", "as_json", is_flag=True, help="Print a line of JSON for each result."),
    option("--csv", "as_csv", is_flag=True, help="Print CSV."),
)
output = together(
    formats,
    option(
        "--draw", metavar="DIR", type=FOLDER, help="Write annotated copies here, replacing nothing."
    ),
    threads,
)
scheduler = option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."
)
collection = together(
    option(
        "--resume",
        metavar="FILE",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Keep results here, and skip the files that it has.",
    ),
    scheduler,
)


@dataclass(frozen=True)
class Chosen:
    """The gallery and the model that a command was given."""

    gallery: Path | None
    features: str | None
    input_range: tuple[float, float] | None

    def open(self) -> Gallery:
        """That gallery, with that model."""
        return Gallery(self.gallery, features=self.features, input_range=self.input_range)


chosen = bundle("chosen", Chosen, gallery, features)


def gallery_if_any(path: Path | None) -> Gallery | None:
    """The gallery that was named, or else the default one if there is one."""
    known = Gallery(path)
    return known if path is not None or known.path.exists() else None
