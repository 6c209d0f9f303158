"""One function over many items, on this machine's cores or on a Dask cluster."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, Generic, Protocol, TypeVar

from mien.errors import MienError, needs_extra
from mien.threads import Item, Result, become_worker, in_order, spread, threads

ITEMS_A_TASK = 16
WORTH_PROCESSES = 300
MOST_PROCESSES_ON_WINDOWS = 61

Taken = TypeVar("Taken", contravariant=True)
Given = TypeVar("Given", covariant=True)


class Work(Protocol[Taken, Given]):
    """A function that can be pickled, and a `key` for the models that it would use."""

    @property
    def key(self) -> str:
        """What must be equal on every worker."""

    def __call__(self, item: Taken, /) -> Given:
        """Do one item."""


@dataclass(frozen=True)
class Done(Generic[Result]):
    """A result that is known already, to be given in its turn."""

    result: Result


def finish(work: Work[Item, Result], job: Item | Done[Result]) -> Result:
    """A job's result."""
    return job.result if isinstance(job, Done) else work(job)


def finish_all(work: Work[Item, Result], key: str, jobs: list[Item | Done[Result]]) -> list[Result]:
    """One task of a worker process."""
    become_worker()
    if work.key != key:
        raise MienError("a worker has other models than this machine; install the same mien on all")
    return [finish(work, job) for job in jobs]


def in_tasks(
    submit: Callable[..., Any],
    workers: int,
    work: Work[Item, Result],
    jobs: Iterator[Item | Done[Result]],
) -> Iterator[Result]:
    """Results in order from an executor's `submit`, which gets a few items at a time."""
    task_of = partial(partial, finish_all, work, work.key)
    tasks = iter(lambda: list(islice(jobs, ITEMS_A_TASK)), [])

    def start(task: list[Item | Done[Result]]) -> Callable[[], list[Result]]:
        done = [job.result for job in task if isinstance(job, Done)]
        return done.copy if len(done) == len(task) else submit(task_of(task)).result

    for results in in_order(start, tasks, 4 * workers):
        yield from results


def on_cluster(
    address: str, work: Work[Item, Result], jobs: Iterator[Item | Done[Result]]
) -> Iterator[Result]:
    """Results in order from workers that see the same paths. Dask redoes a lost worker's tasks."""
    with needs_extra("dask"):
        from distributed import Client
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MienError(f"cannot reach the Dask scheduler at {address}") from error
    with client:
        workers = max(sum(client.nthreads().values()), 2)
        yield from in_tasks(partial(client.submit, pure=False), workers, work, jobs)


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


def process_count() -> int:
    """How many worker processes to start."""
    return min(threads(), MOST_PROCESSES_ON_WINDOWS) if sys.platform == "win32" else threads()


def on_this_machine(
    work: Work[Item, Result], jobs: Iterator[Item | Done[Result]], *, processes: bool
) -> Iterator[Result]:
    """Results in order. Processes start more slowly than threads, but never wait for each other."""
    first = list(islice(jobs, WORTH_PROCESSES))
    if not processes or threads() == 1 or len(first) < WORTH_PROCESSES:
        yield from spread(partial(finish, work), chain(first, jobs))
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(process_count(), get_context("spawn"), serve_parent)
    try:
        yield from in_tasks(pool.submit, process_count(), work, chain(first, jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def run(
    work: Work[Item, Result],
    jobs: Iterable[Item | Done[Result]],
    scheduler: str | None = None,
    *,
    processes: bool = True,
) -> Iterator[Result]:
    """Each job's result, in order.

    A new process imports the program's main module again, so a caller who cannot know that to be
    safe asks for no `processes`, and gets threads.
    """
    if scheduler:
        return on_cluster(scheduler, work, iter(jobs))
    return on_this_machine(work, iter(jobs), processes=processes)
