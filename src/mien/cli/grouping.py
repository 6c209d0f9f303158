"""The command that groups a collection."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import options
from mien.cli.batches import drawn, open_journal, report, surveyed
from mien.cli.faces import NAMING, FaceOutput
from mien.cli.output import Output, progress, tell
from mien.collection import groups, sheet
from mien.collection.survey import Survey
from mien.localization.locator import MIN_CONFIDENCE, MIN_FACE, Locator
from mien.recognition.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.recognition.index import DEFAULT


def print_groups(found: list[groups.Group]) -> None:
    """Print a table of groups."""
    columns = ["group", "name", "faces", "most typical"]
    with Output(False, False, columns) as table:
        for group in found:
            cells = group.number, group.name, len(group.faces), group.faces[0][0]
            table.write(dict(zip(columns, cells, strict=True)))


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
    if known := options.gallery_if_any(gallery, "embedding"):
        with known:
            matcher = known.matcher()
    search = options.search(min_face, min_confidence, locator, rotate)
    survey = Survey(Locator(**search), DEFAULT, grade=True, crop=out is not None)
    output = FaceOutput(as_json, as_csv, ("group", *(NAMING if matcher else ())))
    if out:
        out.mkdir(parents=True, exist_ok=True)
    with output, open_journal(resume or (out and out / ".mien-resume"), survey) as journal:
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
            print_groups(found)
        tell(summary)
