"""The commands that read photos: locate, identify, compare and cluster."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options
from mien.cli.faces import NAMING, FaceOutput
from mien.cli.output import Output, printable, progress, tell
from mien.collection import groups, running, sheet
from mien.collection.journal import Journal
from mien.collection.outputs import Outputs, drawing
from mien.collection.survey import Result, Survey
from mien.errors import GalleryError, ImageError
from mien.localization.locator import MIN_CONFIDENCE, MIN_FACE, Locator
from mien.media.folders import pictures_in
from mien.recognition import comparison
from mien.recognition.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.recognition.gallery import Gallery
from mien.recognition.index import DEFAULT
from mien.recognition.records import normal_name
from mien.threads import spread

COUNTED = 20_000
"""A progress bar shows how many files are left only if there are fewer than this."""


def open_journal(stack: ExitStack, path: Path | None, survey: Survey) -> Journal | None:
    """The journal at a path, if there is one, closed with the stack."""
    return stack.enter_context(closing(Journal(path, survey.key()))) if path else None


def surveyed(
    survey: Survey,
    paths: list[str],
    journal: Journal | None,
    scheduler: str | None,
    *outputs: Path | None,
) -> Iterator[Result]:
    """The result for each picture under the paths, leaving out the folders that are written to."""
    files = pictures_in(paths, filter(None, outputs))
    if not (first := list(islice(files, COUNTED))):
        tell(f"no pictures in {', '.join(paths)}")
    results = running.run(survey, chain(first, files), journal, scheduler)
    return progress(results, "photos", len(first) if len(first) < COUNTED else None)


def drawn(results: Iterable[Result], folder: Path | None) -> Iterator[Result]:
    """Pass results on, and write each one's annotated picture if there is a folder for that."""
    if folder is None:
        yield from results
        return
    outputs = Outputs(folder)

    def paint(result: Result) -> tuple[Result, tuple[str, str, bytes] | None]:
        try:
            return result, None if result.error else drawing(result)
        except ImageError as error:
            return replace(result, error=str(error)), None

    for result, picture in spread(paint, results):
        if picture:
            outputs.write(*picture)
        yield result


def report(results: Iterable[Result], output: FaceOutput) -> None:
    """Print each result."""
    for result in results:
        if result.error:
            output.error(result.path, result.error)
        else:
            output.picture(result.path, result.size, result.faces)


def locate(
    paths: options.Paths,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    rotate: options.Rotate = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    draw: options.Draw = None,
    resume: options.Resume = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
) -> None:
    """Find the faces in photos, with their eyes, nose and mouth."""
    survey = Survey(Locator(**options.search(min_face, min_confidence, locator, rotate)))
    with FaceOutput(as_json, as_csv) as output, ExitStack() as stack:
        results = surveyed(survey, paths, open_journal(stack, resume, survey), scheduler, draw)
        report(drawn(results, draw), output)


def identify(
    paths: options.Paths,
    gallery: options.GalleryFile = None,
    rate: options.Rate = FALSE_ACCEPT_RATE,
    person: Annotated[
        str | None, Option(metavar="NAME", help="List only the photos that this person is in.")
    ] = None,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    rotate: options.Rotate = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    draw: options.Draw = None,
    resume: options.Resume = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
) -> None:
    """Name the faces in photos, or say "unknown"."""
    check_rate(rate)
    with Gallery(gallery) as known:
        matcher = known.matcher()
        survey = Survey(
            Locator(**options.search(min_face, min_confidence, locator, rotate)), known.features
        )
        if person is not None:
            known.faces(person := normal_name(person))
    with FaceOutput(as_json, as_csv, NAMING) as output, ExitStack() as stack:
        results = surveyed(survey, paths, open_journal(stack, resume, survey), scheduler, draw)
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


def compare(
    first: Annotated[str, Argument(metavar="PHOTO", help="A photo of one person.")],
    second: Annotated[str, Argument(metavar="PHOTO", help="Another.")],
    pick: options.PickRule = None,
    rate: options.Rate = FALSE_ACCEPT_RATE,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    rotate: options.Rotate = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    draw: options.Draw = None,
    threads: options.Threads = None,
) -> None:
    """Say whether two photos show the same person. The exit status is 0 for either answer."""
    search = options.search(min_face, min_confidence, locator, rotate)
    with Output(as_json, as_csv, ["first", "second", "same", "probability"]) as output:
        answer = comparison.compare(first, second, pick=pick, false_accept_rate=rate, **search)
        record = {
            "first": first,
            "second": second,
            "same": answer.same,
            "probability": answer.probability,
        }
        output.write(record, [record | {"same": "yes" if answer.same else "no"}])
    list(
        drawn(
            (
                Result(path, faces=[face])
                for path, face in zip((first, second), answer.faces, strict=True)
            ),
            draw,
        )
    )


def cluster(
    paths: options.Paths,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            file_okay=False,
            help="Write a folder of crops for each group, and index.html.",
        ),
    ] = None,
    gallery: options.GalleryFile = None,
    rate: options.Rate = FALSE_ACCEPT_RATE,
    min_face: options.MinFace = MIN_FACE,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    locator: options.LocatorName = None,
    rotate: options.Rotate = False,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
    draw: options.Draw = None,
    resume: options.Resume = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
) -> None:
    """Group the faces in photos by person, and name the groups that the gallery knows.

    Rename some of the folders in --out, and `mien enroll` on it makes a gallery of them.
    """
    check_rate(rate)
    matcher = None
    if known := options.gallery_if_any(gallery):
        with known:
            matcher = known.matcher()
            if known.features != DEFAULT:
                raise GalleryError(
                    f"cluster names groups only from a gallery of the default features, unlike {known.path}"
                )
    search = options.search(min_face, min_confidence, locator, rotate)
    survey = Survey(Locator(**search), DEFAULT, grade=True, crop=out is not None)
    with (
        FaceOutput(as_json, as_csv, ("group", *(NAMING if matcher else ()))) as output,
        ExitStack() as stack,
    ):
        if out:
            out.mkdir(parents=True, exist_ok=True)
        journal = open_journal(stack, resume or (out and out / ".mien-resume"), survey)
        results = list(surveyed(survey, paths, journal, scheduler, out, draw))
        found = groups.find_groups(results, matcher, rate)
        alone = sum(face.group is None for result in results for face in result.faces)
        summary = f"{len(found)} groups; {alone} faces are in none"
        if out and journal:
            folders = [
                groups.write_crops(group, journal, out)
                for group in progress(found, "groups", len(found))
            ]
            summary += f"; see {sheet.write_sheet(found, folders, alone, journal, out)}"
            if not resume:
                journal.close()
                journal.path.unlink()
        report((r for r in drawn(results, draw) if r.error or not output.is_table), output)
        if output.is_table:
            with Output(False, False, ["group", "name", "faces", "most typical"]) as table:
                for group in found:
                    table.write(
                        {
                            "group": group.number,
                            "name": group.name,
                            "faces": len(group.faces),
                            "most typical": group.faces[0][0],
                        }
                    )
        tell(summary)
