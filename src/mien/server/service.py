"""What the routes share: the gallery, its options, the threads, the scan and what can be undone."""

import secrets
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Request

from mien.errors import NotFoundError
from mien.faces import Face
from mien.gallery.gallery import Gallery
from mien.gallery.labelling import Change
from mien.localization.locator import Locator
from mien.matching.calibration import check_rate
from mien.pipeline import Analysis, Pipeline
from mien.server.scans import Scanner
from mien.server.workers import Workers

UNDOABLE = 200
"""How many of the latest changes can be undone."""


class Changes:
    """The latest changes, under keys that no other run of the server has."""

    def __init__(self) -> None:
        self.kept: dict[str, Change] = {}
        self.lock = threading.Lock()

    def keep(self, change: Change) -> str:
        """Note a change, and return its key."""
        with self.lock:
            self.kept[key := secrets.token_hex(8)] = change
            if len(self.kept) > UNDOABLE:
                del self.kept[next(iter(self.kept))]
        return key

    def undo(self, key: str, gallery: Gallery) -> None:
        """Reverse a change, once."""
        with self.lock:
            if key not in self.kept:
                raise NotFoundError("this change can no longer be undone")
            gallery.undo(self.kept[key])
            del self.kept[key]

    def clear(self) -> None:
        """Let go of them all, and of the names in them."""
        with self.lock:
            self.kept.clear()


class Service:
    """One gallery, kept warm. `locator` and `rate` hold wherever a request gives none."""

    def __init__(self, gallery: Gallery, locator: Locator, rate: float) -> None:
        check_rate(rate)
        self.gallery, self.locator, self.rate = gallery, locator, rate
        self.workers, self.changes = Workers(), Changes()
        self.scanner = Scanner(gallery, locator.search)

    def warm_up(self, picture: bytes) -> None:
        """Open the networks and read the gallery, so that the first request need not."""
        if self.gallery.calibrated:
            self.identify(picture, self.locator, self.rate)
            if self.gallery.exists:
                self.gallery.photos(like=picture, limit=0)  # reads the vectors that a label needs

    def close(self) -> None:
        """End the scan and the threads."""
        self.scanner.stop()
        self.workers.close()

    def describe(self, picture: bytes, locator: Locator) -> Analysis:
        """A picture's faces, with their vectors under the gallery's model."""
        return Pipeline(locator, self.gallery.model.embedder)(picture)

    def identify(
        self, picture: bytes, locator: Locator, rate: float, top: int = 0
    ) -> tuple[Analysis, list[Face]]:
        """A picture's analysis and its named faces. Before there is a gallery, all are unknown."""
        try:
            recognizer = self.gallery.recognizer()
        except NotFoundError:
            analysis = self.describe(picture, locator)
            return analysis, analysis.faces
        analysis = Pipeline(locator, recognizer.model.embedder)(picture)
        return analysis, recognizer.name([analysis], rate, top)[0]

    def locator_with(self, **given: float | None) -> Locator:
        """The server's way to search, but for the options that a request gives."""
        own = {name: value for name, value in given.items() if value is not None}
        return replace(self.locator, **own) if own else self.locator  # type: ignore[arg-type]

    def forget(self, name: str) -> None:
        """Erase a person."""
        self.gallery.forget(name)
        self.changes.clear()

    def remove(self, faces: Sequence[int]) -> None:
        """Erase some faces."""
        if faces:
            self.gallery.remove(faces)
            self.changes.clear()


async def service_of(request: Request) -> Service:
    """The service that a request has reached."""
    return request.app.state.service


Served = Annotated[Service, Depends(service_of)]
