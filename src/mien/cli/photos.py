"""The commands that read photos: locate, describe, identify and compare."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from click import argument, command, option

from mien.batch.survey import Result, Survey
from mien.cli import options
from mien.cli.batches import drawn, open_journal, report, surveyed
from mien.cli.faces import NAMING, FaceOutput
from mien.cli.output import Output, printable
from mien.gallery.gallery import Gallery
from mien.gallery.index import settings_for
from mien.gallery.photos import Pick
from mien.localization.locator import Locator, Search
from mien.matching.calibration import check_rate
from mien.store.records import normal_name


@command()
@options.paths
@options.search
@options.output
@options.collection
def locate(
    paths: Sequence[str],
    as_json: bool,
    as_csv: bool,
    draw: Path | None,
    resume: Path | None,
    scheduler: str | None,
    **search: Unpack[Search],
) -> None:
    """Find the faces in photos, with their eyes, nose and mouth.

    A PATH is a photo, or a folder to search recursively.
    """
    survey = Survey(Locator(**search))
    with FaceOutput(as_json, as_csv) as output, open_journal(resume, survey) as journal:
        results = surveyed(survey, paths, journal, scheduler, draw)
        report(drawn(results, draw), output)


@command()
@options.paths
@options.features
@options.search
@options.output
@options.collection
def describe(
    paths: Sequence[str],
    features: str | None,
    input_range: tuple[float, float] | None,
    as_json: bool,
    as_csv: bool,
    draw: Path | None,
    resume: Path | None,
    scheduler: str | None,
    **search: Unpack[Search],
) -> None:
    """Give a unit vector for each face. The table shows only its start; use --json or --csv."""
    survey = Survey(Locator(**search), settings_for(features, input_range))
    with FaceOutput(as_json, as_csv, ["vector"]) as output, open_journal(resume, survey) as journal:
        results = surveyed(survey, paths, journal, scheduler, draw)
        report(drawn(results, draw), output)


@command()
@options.paths
@options.gallery
@options.rate
@option("--person", metavar="NAME", help="List only the photos that this person is in.")
@options.search
@options.output
@options.collection
def identify(
    paths: Sequence[str],
    gallery: Path | None,
    rate: float,
    person: str | None,
    as_json: bool,
    as_csv: bool,
    draw: Path | None,
    resume: Path | None,
    scheduler: str | None,
    **search: Unpack[Search],
) -> None:
    """Name the faces in photos, or say "unknown".

    A PATH is a photo, or a folder to search recursively.
    """
    check_rate(rate)
    with Gallery(gallery) as known:
        matcher = known.matcher()
        survey = Survey(Locator(**search), known.features)
        if person is not None:
            known.faces(person := normal_name(person))
    with FaceOutput(as_json, as_csv, NAMING) as output, open_journal(resume, survey) as journal:
        results = surveyed(survey, paths, journal, scheduler, draw)
        named = (
            replace(each, faces=matcher.label(each.faces, each.vectors, rate)) for each in results
        )
        wanted = (
            r
            for r in named
            if not person or r.error or any(face.name == person for face in r.faces)
        )
        for result in drawn(wanted, draw):
            if person and output.is_table and not result.error:
                print(printable(result.path))
            else:
                report([result], output)


@command()
@argument("first", metavar="PHOTO")
@argument("second", metavar="PHOTO")
@options.pick
@options.rate
@options.search
@options.output
def compare(
    first: str,
    second: str,
    pick: Pick | None,
    rate: float,
    as_json: bool,
    as_csv: bool,
    draw: Path | None,
    **search: Unpack[Search],
) -> None:
    """Say whether two photos show the same person. The exit status is 0 for either answer."""
    from mien import comparison

    with Output(as_json, as_csv, ["first", "second", "same", "probability"]) as output:
        answer = comparison.compare(first, second, pick=pick, false_accept_rate=rate, **search)
        record = {
            "first": first,
            "second": second,
            "same": answer.same,
            "probability": answer.probability,
        }
        output.write(record, [record | {"same": "yes" if answer.same else "no"}])
    pair = zip((first, second), answer.faces, strict=True)
    list(drawn([Result(path, faces=[face]) for path, face in pair], draw))
