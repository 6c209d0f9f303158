"""Run a survey over files, on this machine's cores or on a Dask cluster."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from mien.batch.survey import Result, Survey
from mien.errors import MienError, needs_extra
from mien.store.resume import Journal
from mien.threads import become_worker, in_order, spread, threads

FILES_A_TASK = 16
WORTH_PROCESSES = 300

Job = str | Result
"""A path, or what an earlier run found there."""


def finish(survey: Survey, job: Job) -> Result:
    """A job's result."""
    return survey(job) if isinstance(job, str) else job


def finish_all(survey: Survey, key: str, jobs: list[Job]) -> list[Result]:
    """One task of a worker process."""
    become_worker()
    if survey.key() != key:
        raise MienError("a worker has other models than this machine; install the same mien on all")
    return [finish(survey, job) for job in jobs]


def in_tasks(
    submit: Callable[..., Any], workers: int, survey: Survey, jobs: Iterator[Job]
) -> Iterator[Result]:
    """Results in order from an executor's `submit`, which gets a few files at a time."""
    work = partial(finish_all, survey, survey.key())
    tasks = iter(lambda: list(islice(jobs, FILES_A_TASK)), [])

    def start(task: list[Job]) -> Callable[[], list[Result]]:
        done = [job for job in task if isinstance(job, Result)]
        return done.copy if len(done) == len(task) else submit(partial(work, task)).result

    for results in in_order(start, tasks, 4 * workers):
        yield from results


def on_cluster(address: str, survey: Survey, jobs: Iterator[Job]) -> Iterator[Result]:
    """Results in order from workers that see the same paths. Dask redoes a lost worker's tasks."""
    with needs_extra("dask"):
        from distributed import Client
    try:
        client = Client(address, set_as_default=False)
    except OSError as error:
        raise MienError(f"cannot reach the Dask scheduler at {address}") from error
    with client:
        workers = max(sum(client.nthreads().values()), 2)
        yield from in_tasks(partial(client.submit, pure=False), workers, survey, jobs)


def serve_parent() -> None:
    """Leave Ctrl-C to the parent process, and end when it does."""
    from multiprocessing import parent_process

    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        parent = parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def on_this_machine(survey: Survey, jobs: Iterator[Job]) -> Iterator[Result]:
    """Results in order. Processes start more slowly than threads, but do not wait for each
    other.
    """
    first = list(islice(jobs, WORTH_PROCESSES))
    if threads() == 1 or len(first) < WORTH_PROCESSES:
        yield from spread(partial(finish, survey), chain(first, jobs))
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(threads(), get_context("spawn"), serve_parent)
    try:
        yield from in_tasks(pool.submit, threads(), survey, chain(first, jobs))
    finally:
        pool.shutdown(cancel_futures=True)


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
        on_cluster(scheduler, survey, jobs()) if scheduler else on_this_machine(survey, jobs())
    ):
        key = keys.popleft()
        if journal:
            journal.put(key, result)
        yield replace(result, crops=[]) if result.crops else result
