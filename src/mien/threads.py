"""How many threads mien uses, and spreading work over them."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from mien.errors import OptionError

Item = TypeVar("Item")
Result = TypeVar("Result")

chosen: int | None = None
this_thread = threading.local()


def set_threads(count: int | None) -> None:
    """Use `count` threads from now on, or with None every core that the process is allowed."""
    global chosen
    if count is not None and count < 1:
        raise OptionError(f"expected at least 1 thread, got {count}")
    chosen = count


@cache
def allowed_cores() -> int:
    """The cores left to this process by its affinity mask and its container's quota."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no such container, or a quota of "max"
        return cores


def threads() -> int:
    """How many threads the caller may keep busy."""
    return 1 if getattr(this_thread, "is_worker", False) else chosen or allowed_cores()


def become_worker() -> None:
    """Declare the calling thread one of a pool that already fills the cores."""
    this_thread.is_worker = True


def in_order(
    submit: Callable[[Item], Callable[[], Result]], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """The results of jobs in order, with at most `ahead` of them started and not yet given.

    `submit` starts a job and returns a function that waits for its result.
    """
    waiting: deque[Callable[[], Result]] = deque()
    for item in items:
        waiting.append(submit(item))
        if len(waiting) >= ahead:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()


def spread(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on all the threads; a single item gets them all to itself."""
    count, rest = threads(), iter(items)
    first = list(islice(rest, 2))
    if count == 1 or len(first) < 2:
        yield from map(function, chain(first, rest))
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(count, initializer=become_worker)
    try:
        yield from in_order(
            lambda item: pool.submit(function, item).result, chain(first, rest), 4 * count
        )
    finally:
        pool.shutdown(cancel_futures=True)
