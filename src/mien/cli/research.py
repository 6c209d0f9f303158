"""The commands that train and measure: evaluate, train and reproduce."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from mien.cli import options
from mien.cli.output import Output
from mien.errors import needs_extra
from mien.evaluation.datasets import eye_folder
from mien.localization.locator import MIN_CONFIDENCE, MIN_FACE, Locator
from mien.recognition.index import settings_for

Protocol = Literal[
    "people",
    "eyes",
    "scenes",
    "false-faces",
    "profiles",
    "pairs",
    "open-set",
    "same-camera",
    "poses",
    "grouping",
    "clip",
    "sweeps",
]
Data = Annotated[Path, Argument(metavar="FOLDER", exists=True, file_okay=False, help="The data.")]
Out = Annotated[
    Path,
    Option(
        metavar="DIR", file_okay=False, help="Where to write; an interrupted run goes on from here."
    ),
]
Seed = Annotated[int, Option(min=0, help="The seed of every random choice.")]
Steps = Annotated[
    int | None, Option(min=0, help="Training steps.", show_default="as for the shipped network")
]


def show_log() -> None:
    """Put the progress of long runs on stderr."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    logger = logging.getLogger("mien")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


def evaluate(
    protocol: Annotated[Protocol, Argument(metavar="PROTOCOL", help="What to measure; see above.")],
    folder: Data,
    features: options.FeatureChoice = None,
    input_range: options.InputRange = None,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    threads: options.Threads = None,
) -> None:
    """Measure mien on your own photos or on a public data set. Shares are in percent.

    \b
    people       your photos, in a sub-folder for each person
    grouping     the same, or LFW's
    eyes         pictures with .eye files, such as BioID
    scenes       WIDER FACE
    false-faces  WIDER FACE, or pictures without faces
    pairs        LFW
    open-set     LFW
    same-camera  ORL
    profiles     Pointing'04: faces found
    poses        Pointing'04: faces named
    sweeps       Pointing'04: tracks named
    clip         a video with a box for each frame
    """
    from mien.evaluation import finding, naming
    from mien.evaluation.provenance import provenance

    search = Locator(**options.search(min_face, min_confidence, locator))
    settings = settings_for(features, options.parse_range(input_range))
    with Output(as_json, as_csv, ["measure", "value"]) as output:
        if protocol == "clip":
            figures = finding.clip(folder, search)
        elif protocol in ("eyes", "scenes", "false-faces", "profiles"):
            find = finding.finder(finding.generous(search) if protocol == "scenes" else search)
            figures = getattr(finding, protocol.replace("-", "_"))(folder, find)
        else:
            measure = getattr(
                naming, "labelled" if protocol == "people" else protocol.replace("-", "_")
            )
            figures = measure(folder, naming.Pipeline(search, settings))
        rows = [{"measure": name, "value": value} for name, value in figures.items()]
        output.write({"protocol": protocol, "figures": figures, **provenance()}, rows)


def train(
    network: Annotated[
        Literal["wide", "close-up", "embedding", "behnke", "calibration"],
        Argument(metavar="NETWORK", help="What to train; see above."),
    ],
    folder: Data,
    out: Out = Path("mien-training"),
    steps: Steps = None,
    seed: Seed = 0,
    start: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="A .pt checkpoint to go on from."),
    ] = None,
    locator: options.LocatorName = None,
    optimiser: Annotated[
        Literal["adam", "rprop"] | None, Option(help="For behnke.", show_default="adam")
    ] = None,
    colour: Annotated[bool, Option("--colour", help="For behnke: take colour pictures.")] = False,
    threads: options.Threads = None,
) -> None:
    """Train a network, on a GPU where there is one, and export it. Needs the `train` extra.

    \b
    wide, close-up, embedding  FOLDER holds the public training sets
    behnke                     FOLDER holds pictures with .eye files
    calibration                fit the shipped features' "unknown" again
    """
    if network != "behnke" and (optimiser or colour):
        raise BadParameter("--optimiser and --colour are for behnke")
    search = Locator(locator=locator)
    with needs_extra("train"):
        from mien.training import runs
    show_log()
    if network == "behnke":
        print(
            runs.train_behnke(
                eye_folder(folder), out, steps, seed, start, optimiser or "adam", 3 if colour else 1
            )
        )
    elif network == "calibration":
        print(runs.calibrate_shipped(folder, out, search))
    else:
        print(runs.train(network, folder, out, steps, seed, start, search))


def reproduce(
    paper: Annotated[
        Literal["behnke", "howell"], Argument(metavar="behnke|howell", help="Whose experiments.")
    ],
    folder: Annotated[
        Path,
        Argument(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="BioID for behnke, Pointing'04 for howell.",
        ),
    ],
    out: Out = Path("mien-report"),
    quick: Annotated[
        bool, Option("--quick", help="behnke: score the shipped weights. howell: fewer splits.")
    ] = False,
    seed: Seed = 0,
    steps: Steps = None,
    caltech: Annotated[
        Path | None, Option(metavar="DIR", exists=True, help="behnke: compare colour with grey.")
    ] = None,
    lfw: Annotated[
        Path | None, Option(metavar="DIR", exists=True, help="behnke: try unseen people.")
    ] = None,
    yale_b: Annotated[
        Path | None, Option(metavar="DIR", exists=True, help="howell: measure against lighting.")
    ] = None,
    orl: Annotated[
        Path | None, Option(metavar="DIR", exists=True, help="howell: measure against expression.")
    ] = None,
    threads: options.Threads = None,
) -> None:
    """Repeat a paper's experiments, and write report.html and results.json. Needs the `papers`
    extra.

    The further data sets default to the folders of their names beside FOLDER, if those exist.
    """

    def beside(given: Path | None, name: str) -> Path | None:
        return given or (path if (path := folder.absolute().parent / name).is_dir() else None)

    show_log()
    with needs_extra("papers"):
        if paper == "behnke":
            from mien.papers.behnke import report as behnke

            print(
                behnke.write(
                    folder, out, quick, seed, steps, beside(caltech, "caltech"), beside(lfw, "lfw")
                )
            )
        else:
            from mien.papers.howell import report as howell

            print(
                howell.write(folder, out, quick, seed, beside(yale_b, "yale-b"), beside(orl, "orl"))
            )
