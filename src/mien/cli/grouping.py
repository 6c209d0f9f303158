"""The command that groups a collection without keeping it in a gallery."""

import os
from dataclasses import replace
from pathlib import Path

from click import BadParameter, command, option

from mien.cli import options
from mien.cli.batches import Run, report, run_options
from mien.cli.faces import NAMING
from mien.cli.output import Output, progress, tell
from mien.features.crops import FINE
from mien.gallery import groups, sheet
from mien.gallery.crop_folders import CropFolders
from mien.matching.calibration import check_rate


def print_groups(found: list[groups.Group]) -> None:
    """Print a table of groups."""
    columns = ["group", "name", "faces", "most typical"]
    with Output(False, False, columns) as table:
        for group in found:
            cells = group.number, group.name, len(group.faces), group.faces[0][0]
            table.write(dict(zip(columns, cells, strict=True)))


@command()
@option(
    "--out",
    metavar="DIR",
    type=options.FOLDER,
    help="Write a folder of crops for each group, and index.html.",
)
@options.chosen
@options.rate
@run_options
def cluster(
    run: Run,
    out: Path | None,
    chosen: options.Chosen,
    rate: float,
) -> None:
    """Group the faces in photos by person, and name the groups that the gallery knows.

    Rename some of the folders in --out, and `mien enroll` on it makes a gallery of them.
    """
    check_rate(rate)
    if out and os.path.realpath(out) in map(os.path.realpath, run.paths):
        raise BadParameter("it is the folder of your photos; name another", param_hint="--out")
    own = out / ".mien-resume" if out and not run.resume else None
    run = replace(run, resume=own or run.resume)
    with chosen.open() as known:
        recognizer = known.recognizer() if chosen.gallery or known.exists else None
        (model := known.model).require_calibration()
        pipeline = run.pipeline(model.embedder, FINE if out else None)
        output = run.output("group", *(NAMING if recognizer else ()))
        with run.journal(pipeline) as journal:
            results = list(run.results(pipeline, journal, out))
            results, found = groups.find_groups(results, model, recognizer, rate)
            alone = sum(face.group is None for each in results for face in each.analysis.faces)
            summary = f"{len(found)} groups; {alone} faces are in none"
            if out and journal:
                with CropFolders(out, known) as folders:
                    each = progress(found, "groups", len(found))
                    places = folders.write(each, journal.crop, run.paths)
                summary += f"; see {sheet.write_sheet(found, places, alone, journal.crop, out)}"
    if own:
        own.unlink()
    with output:
        report((r for r in run.drawn(results) if r.error or not output.is_table), output)
        if output.is_table:
            print_groups(found)
        tell(summary)
