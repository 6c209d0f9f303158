"""The stages that the commands on many photos share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from mien.batch import running
from mien.batch.survey import Result, Survey
from mien.cli.faces import FaceOutput
from mien.cli.output import progress, tell
from mien.errors import ImageError
from mien.media.folders import pictures_in
from mien.media.outputs import Outputs, drawing
from mien.store.resume import Journal
from mien.threads import spread

COUNTED = 20_000
"""A progress bar shows how many files are left only if there are fewer than this."""


def open_journal(path: Path | None, survey: Survey) -> AbstractContextManager[Journal | None]:
    """The journal at a path, or None without a path, for a `with` block."""
    return closing(Journal(path, survey.key())) if path else nullcontext()


def surveyed(
    survey: Survey,
    paths: Sequence[str],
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
            return result, None if result.error else drawing(result.path, result.faces)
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
            output.picture(result.path, result.size, result.faces, result.vectors)
