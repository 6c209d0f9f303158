"""The commands that train and measure: evaluate, train and reproduce."""

import logging
from importlib import import_module
from pathlib import Path
from typing import Literal, Unpack

import click
from click import BadParameter, Choice, argument, command, option

from mien.cli import options
from mien.cli.output import Output
from mien.errors import needs_extra
from mien.features.embedders import choose
from mien.localization.locator import Locator, Search
from mien.models import load_model
from mien.research.evaluation.datasets import eye_folder

FINDING = ("eyes", "scenes", "false-faces", "profiles")
NAMING = {
    "people": "naming.labelled",
    "pairs": "naming.pairs",
    "open-set": "naming.open_set",
    "same-camera": "naming.same_camera",
    "poses": "naming.poses",
    "splits": "naming.splits",
    "sweeps": "naming.sweeps",
    "kinds": "strangers.kinds",
    "side-light": "strangers.side_light",
    "children": "strangers.children",
    "covered": "strangers.covered",
    "event": "strangers.event",
    "intruders": "strangers.intruders",
    "grouping": "grouping.grouping",
    "singles": "grouping.singles",
    "families": "grouping.families",
}
PROTOCOLS = [*FINDING, "clip", "library", *NAMING]


def run_options(out: str) -> options.Decorator:
    """The data and the options of a long run, which by default writes to the folder `out`."""
    return options.together(
        argument("folder", type=options.EXISTING_FOLDER),
        option(
            "--out",
            metavar="DIR",
            type=options.FOLDER,
            default=out,
            help="Where to write; an interrupted run goes on from here.",
        ),
        option(
            "--steps",
            metavar="N",
            type=click.IntRange(min=0),
            help="Training steps; by default, as for the shipped network.",
        ),
        option(
            "--seed",
            metavar="N",
            type=click.IntRange(min=0),
            default=0,
            help="The seed of every random choice.",
        ),
    )


def show_log() -> None:
    """Put the progress of long runs on stderr."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    logger = logging.getLogger("mien")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


@command()
@argument("protocol", metavar="PROTOCOL", type=Choice(PROTOCOLS))
@argument("folder", type=options.EXISTING_FOLDER)
@options.features
@options.upright_search
@options.formats
@options.threads
def evaluate(
    protocol: str,
    folder: Path,
    features: str | None,
    input_range: tuple[float, float] | None,
    as_json: bool,
    as_csv: bool,
    **search: Unpack[Search],
) -> None:
    """Measure mien on your own photos or on a public data set.

    Shares are in percent. Each PROTOCOL takes its own kind of FOLDER:

    \b
    people       your photos, in a sub-folder for each person
    grouping     the same, or LFW's
    eyes         pictures with .eye files, such as BioID
    scenes       WIDER FACE
    false-faces  WIDER FACE, or pictures without faces
    pairs        LFW
    open-set     LFW
    library      LFW: scanned, with one label for each person
    singles      LFW: people with one photo, grouped
    event        LFW: calibrated on the photos asked about
    intruders    LFW: wrong photos in a person's folder
    splits       LFW, ORL or Pointing'04: ten random splits
    same-camera  ORL
    kinds        FairFace, with lfw beside it
    side-light   Extended Yale B
    children     FG-NET
    covered      ROF, with lfw beside it
    families     WIDER FACE: family scenes, grouped
    profiles     Pointing'04: faces found
    poses        Pointing'04: faces named
    sweeps       Pointing'04: tracks named
    clip         a video with a box for each frame
    """
    from mien.research.evaluation import finding, library
    from mien.research.evaluation.bench import Bench
    from mien.research.evaluation.provenance import provenance

    locator = Locator(**search)
    model = load_model(features, input_range)
    if protocol == "library" and (features or locator != Locator()):
        raise BadParameter("library measures the default settings")
    with Output(as_json, as_csv, ["measure", "value"]) as output:
        if protocol == "clip":
            figures = finding.clip(folder, locator)
        elif protocol == "library":
            figures = library.library(folder)
        elif protocol in FINDING:
            find = finding.finder(finding.generous(locator) if protocol == "scenes" else locator)
            figures = getattr(finding, protocol.replace("-", "_"))(folder, find)
        else:
            module, function = NAMING[protocol].split(".")
            measure = getattr(import_module(f"mien.research.evaluation.{module}"), function)
            figures = measure(folder, Bench(locator, model))
        rows = [{"measure": name, "value": value} for name, value in figures.items()]
        output.write({"protocol": protocol, "figures": figures, **provenance()}, rows)


@command()
@argument(
    "network",
    metavar="NETWORK",
    type=Choice(["wide", "close-up", "embedding", "behnke", "calibration"]),
)
@run_options("mien-training")
@option(
    "--start",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A .pt checkpoint to go on from.",
)
@options.locator
@options.features
@option("--optimiser", type=Choice(["adam", "rprop"]), help="For behnke; by default, adam.")
@option("--colour", is_flag=True, help="For behnke: take colour pictures.")
@options.threads
def train(
    network: str,
    folder: Path,
    out: Path,
    steps: int | None,
    seed: int,
    start: Path | None,
    locator: str | None,
    features: str | None,
    input_range: tuple[float, float] | None,
    optimiser: Literal["adam", "rprop"] | None,
    colour: bool,
) -> None:
    """Train a network, on a GPU where there is one, and export it.

    All but calibration need the `train` extra.

    \b
    wide, close-up, embedding  FOLDER holds the public training sets
    behnke                     FOLDER holds pictures with .eye files
    calibration                FOLDER as for embedding: fit "unknown" for the
                               shipped features, or for --features
    """
    if network != "behnke" and (optimiser or colour):
        raise BadParameter("--optimiser and --colour are for behnke")
    if network != "calibration" and (features or input_range):
        raise BadParameter("--features and --input-range are for calibration")
    search = Locator(locator=locator)
    show_log()
    if network == "calibration":
        from mien.research.training.calibration import calibrate

        names = [features] if features else ["embedding", "dog"]
        print(calibrate([choose(name, input_range) for name in names], folder, out, search))
        return
    with needs_extra("train"):
        from mien.research.training import runs
    if network == "behnke":
        print(
            runs.train_behnke(
                eye_folder(folder), out, steps, seed, start, optimiser or "adam", 3 if colour else 1
            )
        )
    else:
        print(runs.train(network, folder, out, steps, seed, start, search))


@command()
@argument("paper", type=Choice(["behnke", "howell"]))
@run_options("mien-report")
@option("--quick", is_flag=True, help="behnke: score the shipped weights. howell: fewer splits.")
@option(
    "--caltech",
    metavar="DIR",
    type=options.EXISTING_FOLDER,
    help="behnke: compare colour with grey.",
)
@option("--lfw", metavar="DIR", type=options.EXISTING_FOLDER, help="behnke: try unseen people.")
@option(
    "--yale-b",
    metavar="DIR",
    type=options.EXISTING_FOLDER,
    help="howell: measure against lighting.",
)
@option(
    "--orl", metavar="DIR", type=options.EXISTING_FOLDER, help="howell: measure against expression."
)
@options.threads
def reproduce(
    paper: str,
    folder: Path,
    out: Path,
    quick: bool,
    seed: int,
    steps: int | None,
    caltech: Path | None,
    lfw: Path | None,
    yale_b: Path | None,
    orl: Path | None,
) -> None:
    """Repeat a paper's experiments, and write report.html and results.json.

    FOLDER is BioID for behnke, and Pointing'04 for howell. Needs the `papers` extra. The
    further data sets default to the folders of their names beside FOLDER, if those exist.
    """

    def beside(given: Path | None, name: str) -> Path | None:
        return given or (path if (path := folder.absolute().parent / name).is_dir() else None)

    show_log()
    with needs_extra("papers"):
        if paper == "behnke":
            from mien.research.papers.behnke import report as behnke

            print(
                behnke.write(
                    folder, out, quick, seed, steps, beside(caltech, "caltech"), beside(lfw, "lfw")
                )
            )
        else:
            from mien.research.papers.howell import report as howell

            print(
                howell.write(folder, out, quick, seed, beside(yale_b, "yale-b"), beside(orl, "orl"))
            )
