"""Run a survey over files, on this machine's threads or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from mien.collection.journal import Journal
from mien.collection.survey import Result, Survey
from mien.errors import MienError, needs_extra
from mien.threads import become_worker, in_order, spread

FILES_A_TASK = 16

Job = str | Result
"""A path, or what an earlier run found there."""


def finish(survey: Survey, job: Job) -> Result:
    """A job's result."""
    return survey(job) if isinstance(job, str) else job


def finish_all(survey: Survey, key: str, jobs: list[Job]) -> list[Result]:
    """One task of a Dask worker."""
    become_worker()
    if survey.key() != key:
        raise MienError("a worker has other models than this machine; install the same mien on all")
    return [finish(survey, job) for job in jobs]


def on_cluster(address: str, survey: Survey, jobs: Iterator[Job]) -> Iterator[Result]:
    """Results in order from workers that see the same paths. Dask redoes a lost worker's tasks."""
    with needs_extra("dask"):
        from distributed import Client
    try:
        client = Client(address, set_as_default=False)
    except OSError as error:
        raise MienError(f"cannot reach the Dask scheduler at {address}") from error
    key = survey.key()

    def submit(task: list[Job]) -> Callable[[], list[Result]]:
        future = client.submit(partial(finish_all, survey, key, task), pure=False)
        return lambda: list(future.result())

    with client:
        tasks = iter(lambda: list(islice(jobs, FILES_A_TASK)), [])
        for results in in_order(submit, tasks, 4 * max(sum(client.nthreads().values()), 2)):
            yield from results


def run(
    survey: Survey,
    paths: Iterable[str],
    journal: Journal | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Each path's result, in order. With a journal, finished files are not done again."""
    keys: deque[bytes | None] = deque()

    def jobs() -> Iterator[Job]:
        for path in paths:
            key = journal.key(path) if journal else None
            earlier = journal.get(key, path) if journal else None
            keys.append(None if earlier else key)
            yield earlier or path

    for result in (
        on_cluster(scheduler, survey, jobs())
        if scheduler
        else spread(partial(finish, survey), jobs())
    ):
        key = keys.popleft()
        if journal:
            journal.put(key, result)
        yield replace(result, crops=[]) if result.crops else result
