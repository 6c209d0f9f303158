"""What the commands on many photos share: their options, and reading, drawing and printing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from mien.batch.analysing import Result, analyse
from mien.cli import options
from mien.cli.faces import FaceOutput
from mien.cli.output import progress, tell
from mien.errors import ImageError
from mien.features.crops import CropStyle
from mien.features.embedders import Embedder
from mien.localization.locator import Locator
from mien.media.folders import Skipped, pictures_in
from mien.media.outputs import Outputs, drawing
from mien.pipeline import Pipeline
from mien.store.resume import Journal
from mien.threads import spread

COUNTED = 20_000
"""A progress bar shows how many files are left only if there are fewer than this."""


@dataclass(frozen=True)
class Run:
    """The options of a command that goes through many photos."""

    paths: Sequence[str]
    as_json: bool
    as_csv: bool
    draw: Path | None
    resume: Path | None
    scheduler: str | None
    min_face: float
    min_confidence: float
    locator: str | None
    rotate: bool

    def pipeline(self, embedder: Embedder | None = None, crop: CropStyle | None = None) -> Pipeline:
        """The pipeline that searches as was asked."""
        locator = Locator(self.min_face, self.min_confidence, self.locator, self.rotate)
        return Pipeline(locator, embedder, crop)

    def output(self, *fields: str) -> FaceOutput:
        """Where faces are printed, with these fields."""
        return FaceOutput(self.as_json, self.as_csv, fields)

    def journal(self, pipeline: Pipeline) -> AbstractContextManager[Journal | None]:
        """The resume file, or None, for a `with` block."""
        return Journal(self.resume, pipeline) if self.resume else nullcontext()

    def results(
        self, pipeline: Pipeline, journal: Journal | None, out: Path | None = None
    ) -> Iterator[Result]:
        """The result for each picture under the paths, but for mien's own copies."""
        files = pictures_in(self.paths, filter(None, (self.draw, out)), skipped := Skipped())
        if not (first := list(islice(files, COUNTED))):
            tell(f"no pictures in {', '.join(self.paths)}")
        results = analyse(pipeline, chain(first, files), journal, self.scheduler)
        yield from progress(results, "photos", len(first) if len(first) < COUNTED else None)
        for line in skipped.lines():
            tell(line)

    def drawn(self, results: Iterable[Result]) -> Iterator[Result]:
        """Pass results on, and write the annotated copies that were asked for."""
        return drawn(results, self.draw, self.paths)


run_options = options.bundle(
    "run", Run, options.paths, options.search, options.output, options.collection
)


def drawn(
    results: Iterable[Result], folder: Path | None, inputs: Iterable[str] = ()
) -> Iterator[Result]:
    """Pass results on, and write each one's annotated picture if there is a folder for that."""
    if folder is None:
        yield from results
        return
    outputs = Outputs(
        folder, {each if Path(each).is_dir() else Path(each).parent for each in inputs}
    )

    def paint(result: Result) -> tuple[Result, tuple[str, str, bytes] | None]:
        try:
            return result, None if result.error else drawing(result.path, result.analysis.faces)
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
            found = result.analysis
            output.picture(result.path, found.size, found.faces, found.vectors)
