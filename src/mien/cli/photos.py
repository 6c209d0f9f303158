"""The commands that read photos: locate, describe, identify and compare."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from click import IntRange, argument, command, option

from mien.batch.analysing import Result, named
from mien.cli import options
from mien.cli.batches import Run, drawn, report, run_options
from mien.cli.faces import NAMING
from mien.cli.output import Output, printable
from mien.features.embedders import choose
from mien.gallery.gallery import Gallery
from mien.localization.locator import Search
from mien.localization.subject import Pick
from mien.matching.calibration import check_rate
from mien.pipeline import Analysis
from mien.store.people import stored_form


@command()
@run_options
def locate(run: Run) -> None:
    """Find the faces in photos, with their eyes, nose and mouth.

    A PATH is a photo, or a folder to search recursively.
    """
    pipeline = run.pipeline()
    with run.output() as output, run.journal(pipeline) as journal:
        report(run.drawn(run.results(pipeline, journal)), output)


@command()
@options.features
@run_options
def describe(run: Run, features: str | None, input_range: tuple[float, float] | None) -> None:
    """Give a unit vector for each face. The table shows only its start; use --json or --csv."""
    pipeline = run.pipeline(choose(features, input_range))
    with run.output("vector") as output, run.journal(pipeline) as journal:
        report(run.drawn(run.results(pipeline, journal)), output)


@command()
@options.gallery
@options.rate
@option(
    "--person",
    "people",
    metavar="NAME",
    multiple=True,
    help="List only the photos that this person is in; repeat it for photos with them all.",
)
@option("--top", metavar="N", type=IntRange(0), default=0, help="Also give the N best candidates.")
@run_options
def identify(run: Run, gallery: Path | None, rate: float, people: Sequence[str], top: int) -> None:
    """Name the faces in photos, or say "unknown".

    A PATH is a photo, or a folder to search recursively.
    """
    check_rate(rate)
    wanted = set(map(stored_form, people))
    with Gallery(gallery) as known:
        recognizer = known.recognizer()
        for name in wanted:
            known.faces(name)
    pipeline = run.pipeline(recognizer.model.embedder)
    with (
        run.output(*NAMING, *["candidates"] * bool(top)) as output,
        run.journal(pipeline) as journal,
    ):
        results = (
            result
            for result in named(run.results(pipeline, journal), recognizer, rate, top)
            if result.error or wanted <= {face.name for face in result.analysis.faces}
        )
        for result in run.drawn(results):
            if wanted and output.is_table and not result.error:
                print(printable(result.path))
            else:
                report([result], output)


@command()
@argument("first", metavar="PHOTO")
@argument("second", metavar="PHOTO")
@options.pick
@options.rate
@options.chosen
@options.search
@options.output
def compare(
    first: str,
    second: str,
    pick: Pick | None,
    rate: float,
    chosen: options.Chosen,
    as_json: bool,
    as_csv: bool,
    draw: Path | None,
    **search: Unpack[Search],
) -> None:
    """Say whether two photos show the same person. The exit status is 0 for either answer.

    With --gallery or --features, it judges by that model and the gallery's calibration.
    """
    from mien import comparison

    model = None
    if chosen.gallery or chosen.features or chosen.input_range:
        with chosen.open() as known:
            model = known.recognizer().model if chosen.gallery else known.model
    with Output(as_json, as_csv, ["first", "second", "same", "probability"]) as output:
        answer = comparison.compare(
            first, second, pick=pick, false_accept_rate=rate, model=model, **search
        )
        record = {
            "first": first,
            "second": second,
            "same": answer.same,
            "probability": answer.probability,
        }
        output.write(record, [record | {"same": "yes" if answer.same else "no"}])
    pair = zip((first, second), answer.faces, strict=True)
    list(drawn([Result(path, Analysis(faces=[face])) for path, face in pair if face], draw))
