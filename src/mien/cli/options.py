"""The options that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from mien.localization.locator import Search
from mien.recognition.gallery import Gallery
from mien.threads import set_threads

SEARCH, OUTPUT, SCALE = "Finding faces", "Output", "Large collections"


def apply_threads(count: int | None) -> int | None:
    """Take the option's effect."""
    set_threads(count)
    return count


Paths = Annotated[
    list[str], Argument(metavar="PATH...", help="Photos, or folders to search recursively.")
]
GalleryFile = Annotated[
    Path | None,
    Option(
        "--gallery",
        metavar="FILE",
        readable=False,
        help="The gallery.",
        show_default="in your data folder",
    ),
]
Threads = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        callback=apply_threads,
        help="Threads to use.",
        show_default="all allowed cores",
    ),
]
MinFace = Annotated[
    float,
    Option(
        metavar="PIXELS", help="The smallest face wanted; larger is faster.", rich_help_panel=SEARCH
    ),
]
MinConfidence = Annotated[
    float,
    Option(
        metavar="P", help="Report faces at least this sure, from 0 to 1.", rich_help_panel=SEARCH
    ),
]
LocatorName = Annotated[
    str | None,
    Option(
        "--locator",
        metavar="behnke|FILE",
        help="The paper's network, or one from `mien train`.",
        rich_help_panel=SEARCH,
    ),
]
Rotate = Annotated[
    bool,
    Option(
        "--rotate",
        help="Also search pictures that lie on their side with no tag.",
        rich_help_panel=SEARCH,
    ),
]
Rate = Annotated[
    float,
    Option(
        "--false-accept-rate",
        metavar="RATE",
        help="The largest share of strangers that may get a name.",
    ),
]
PickRule = Annotated[
    Literal["central", "largest"] | None,
    Option("--pick", help="Which face to take where there are several."),
]
FeatureChoice = Annotated[
    str | None,
    Option(
        "--features",
        metavar="embedding|dog|FILE",
        help="How faces are described; FILE is an ONNX model.",
        show_default="the gallery's, or embedding",
    ),
]
InputRange = Annotated[
    str | None,
    Option(
        metavar="LOW:HIGH", help="Black and white for the model in --features.", show_default="-1:1"
    ),
]
AsJson = Annotated[
    bool, Option("--json", help="Print a line of JSON for each result.", rich_help_panel=OUTPUT)
]
AsCsv = Annotated[bool, Option("--csv", help="Print CSV.", rich_help_panel=OUTPUT)]
Draw = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        file_okay=False,
        help="Write annotated copies here, replacing nothing.",
        rich_help_panel=OUTPUT,
    ),
]
Resume = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        dir_okay=False,
        help="Keep results here, and skip the files that it has.",
        rich_help_panel=SCALE,
    ),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS", help="Run on the Dask cluster at this address.", rich_help_panel=SCALE
    ),
]


def search(
    min_face: float, min_confidence: float, locator: str | None, rotate: bool = False
) -> Search:
    """The options for finding faces, as keywords that hold in any working folder."""
    if locator not in (None, "behnke"):
        locator = os.path.abspath(str(locator))
    return Search(min_face=min_face, min_confidence=min_confidence, locator=locator, rotate=rotate)


def parse_range(text: str | None) -> tuple[float, float] | None:
    """LOW:HIGH as numbers."""
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise typer.BadParameter(
            f"expected LOW:HIGH such as 0:255, got {text!r}", param_hint="--input-range"
        ) from None
    return low, high


def gallery_if_any(path: Path | None, features: str | None = None) -> Gallery | None:
    """The gallery that was named, or else the default one if there is one."""
    gallery = Gallery(path, features=features)
    return gallery if path is not None or gallery.path.exists() else None
