"""A scan that runs in the background while the gallery stays in use."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from mien.errors import MienError
from mien.gallery.gallery import Gallery
from mien.localization.locator import Search
from mien.server.replies import Refusal

LISTED = 100
"""How many of the files that failed are named."""


@dataclass(frozen=True)
class Scan:
    """The scan that is running, or else the last one. `cause` says why it failed."""

    state: Literal["idle", "running", "finished", "stopped", "failed"] = "idle"
    stage: str = ""
    done: int = 0
    total: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    cause: str | None = None


class Stopped(Exception):
    """Raised inside a scan to end it."""


class Scanner:
    """Runs one scan at a time."""

    def __init__(self, gallery: Gallery, search: Search) -> None:
        self.gallery, self.search, self.scan = gallery, search, Scan()
        self.lock, self.stopping = threading.Lock(), threading.Event()
        self.thread: threading.Thread | None = None

    def start(self, folders: Sequence[str]) -> None:
        """Scan some folders, or with none those that were scanned before."""
        with self.lock:
            if self.scan.state == "running":
                raise Refusal(409, "a scan is running; wait for it, or stop it")
            self.scan = Scan("running")
            self.stopping.clear()
            self.thread = threading.Thread(target=self.run, args=(folders,), daemon=True)
            self.thread.start()

    def stop(self, wait: float | None = None) -> None:
        """End the scan, which keeps what it has read. It may take longer than `wait` seconds."""
        with self.lock:
            self.stopping.set()
        if self.thread:
            self.thread.join(wait)

    def progress(self, stage: str, done: int, total: int) -> None:
        """Note how far the scan has come."""
        if self.stopping.is_set():
            raise Stopped
        self.scan = Scan("running", stage, done, total)

    def run(self, folders: Sequence[str]) -> None:
        """Scan, and note how it ended."""
        try:
            report = self.gallery.scan(folders, progress=self.progress, **self.search)
        except Stopped:
            self.scan = replace(self.scan, state="stopped")
        except Exception as error:  # the page must never wait for a scan that has died
            if not isinstance(error, MienError | OSError):
                logging.getLogger(__name__).exception("the scan failed")
            self.scan = Scan("failed", cause=str(error))
        else:
            names = ("read", "unchanged", "moved", "dropped", "faces")
            counts = {name: getattr(report, name) for name in names}
            self.scan = Scan(
                "finished",
                counts=counts | {"failed": len(report.errors)},
                errors=dict(islice(report.errors.items(), LISTED)),
                notes=report.notes,
            )
