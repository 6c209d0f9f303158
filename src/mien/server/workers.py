"""The threads that look at pictures, behind a queue of bounded length."""

import asyncio
import ctypes
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from mien.server.guard import busy
from mien.threads import become_worker, threads

Result = TypeVar("Result")

WAITING = 32
"""How many pictures may wait for a thread."""

M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Stop glibc from keeping a heap for each thread, each as large as its largest job ever was."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


class Workers:
    """A thread for each core. A picture that comes alone has all the cores to itself."""

    def __init__(self) -> None:
        self.count, self.jobs = threads(), 0
        self.pool = ThreadPoolExecutor(self.count, initializer=become_worker)
        self.alone = ThreadPoolExecutor(1) if self.count > 1 else self.pool

    async def run(self, job: Callable[[], Result]) -> Result:
        """The result of a job, or a 503 at once if the queue is full."""
        if self.jobs >= self.count + WAITING:
            raise busy()
        executor = self.pool if self.jobs else self.alone
        self.jobs += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(executor, job)
        finally:
            self.jobs -= 1

    def close(self) -> None:
        """Finish what has begun, and drop the rest."""
        for executor in (self.pool, self.alone):
            executor.shutdown(cancel_futures=True)
