"""The command that groups a collection."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from click import command, option

from mien.batch.survey import Survey
from mien.cli import options
from mien.cli.batches import drawn, open_journal, report, surveyed
from mien.cli.faces import NAMING, FaceOutput
from mien.cli.output import Output, progress, tell
from mien.gallery import groups, sheet
from mien.gallery.index import DEFAULT
from mien.localization.locator import Locator, Search
from mien.matching.calibration import check_rate


def print_groups(found: list[groups.Group]) -> None:
    """Print a table of groups."""
    columns = ["group", "name", "faces", "most typical"]
    with Output(False, False, columns) as table:
        for group in found:
            cells = group.number, group.name, len(group.faces), group.faces[0][0]
            table.write(dict(zip(columns, cells, strict=True)))


@command()
@options.paths
@option(
    "--out",
    metavar="DIR",
    type=options.FOLDER,
    help="Write a folder of crops for each group, and index.html.",
)
@options.gallery
@options.rate
@options.search
@options.output
@options.collection
def cluster(
    paths: Sequence[str],
    out: Path | None,
    gallery: Path | None,
    rate: float,
    as_json: bool,
    as_csv: bool,
    draw: Path | None,
    resume: Path | None,
    scheduler: str | None,
    **search: Unpack[Search],
) -> None:
    """Group the faces in photos by person, and name the groups that the gallery knows.

    Rename some of the folders in --out, and `mien enroll` on it makes a gallery of them.
    """
    check_rate(rate)
    matcher = None
    if known := options.gallery_if_any(gallery, "embedding"):
        with known:
            matcher = known.matcher()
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
