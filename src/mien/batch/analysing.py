"""The pipeline over many files, with each one's result or error in order."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from mien.batch.running import Done, run
from mien.errors import ImageError
from mien.pipeline import Analysis, Pipeline
from mien.recognizer import Recognizer
from mien.store.photos import File
from mien.store.resume import Journal

NAMED_TOGETHER = 16
"""Matching this many photos' faces at once costs much less than one by one."""


@dataclass(frozen=True)
class Result:
    """What was found in a file, or why it could not be read."""

    path: str
    analysis: Analysis = field(default_factory=Analysis)
    error: str | None = None


@dataclass(frozen=True)
class Analyse:
    """The work done on each file, wherever it runs. Paths are relative to `folder`."""

    pipeline: Pipeline
    folder: str = field(default_factory=os.getcwd)

    @property
    def key(self) -> str:
        """What must be equal on every worker."""
        return self.pipeline.key

    def __call__(self, path: str) -> Result:
        """Examine one file."""
        try:
            return Result(path, self.pipeline(os.path.join(self.folder, path)))
        except ImageError as error:
            return Result(path, error=str(error))


def analyse(
    pipeline: Pipeline,
    paths: Iterable[str],
    journal: Journal | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Each path's result, in order. With a journal, finished files are not done again, and the
    crops are left in it. A file that failed is tried again.
    """
    if journal is None:
        yield from run(Analyse(pipeline), paths, scheduler)
        return
    files: deque[File | None] = deque()

    def jobs() -> Iterator[str | Done[Result]]:
        for path in paths:
            earlier = journal.get(file := journal.file(path))
            files.append(None if earlier else file)
            yield Done(Result(path, earlier)) if earlier else path

    for result in run(Analyse(pipeline), jobs(), scheduler):
        if (file := files.popleft()) and result.error is None:
            journal.put(file, result.analysis)
        yield replace(result, analysis=replace(result.analysis, crops=[]))
    journal.save()


def named(
    results: Iterable[Result], recognizer: Recognizer, rate: float, top: int = 0
) -> Iterator[Result]:
    """The results with their faces named."""
    rest = iter(results)
    while some := list(islice(rest, NAMED_TOGETHER)):
        faces = recognizer.name([result.analysis for result in some], rate, top)
        for result, each in zip(some, faces, strict=True):
            yield replace(result, analysis=replace(result.analysis, faces=each))
