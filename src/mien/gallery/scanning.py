"""A scan: follow the files, read what is new, name the enrolled and group the rest."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from mien.batch.running import run
from mien.errors import GalleryError
from mien.features.crops import THUMBNAIL
from mien.features.embedders import Embedder
from mien.gallery import filing, guessing, labelling
from mien.gallery.changes import Changes, changes_under, device_of, is_under, search_stamp, stamp_of
from mien.gallery.index import Index
from mien.gallery.reading import Read, Reading
from mien.localization.locator import Locator
from mien.pipeline import Pipeline
from mien.store import labels, photos

SAVE_SECONDS = 1.0
"""A kill loses about this much work."""

Progress = Callable[[str, int, int], object]
"""Told the stage, and how many of how many files are done. An exception stops the work."""


@dataclass
class ScanReport:
    """How many files a scan `read`, found `unchanged` or `moved`, and `dropped`; the `faces` in
    those read; the cause for each path that failed; and what else the user should know.
    """

    read: int = 0
    unchanged: int = 0
    moved: int = 0
    dropped: int = 0
    faces: int = 0
    errors: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Scan:
    """One scan of a gallery."""

    index: Index
    progress: Progress
    scheduler: str | None
    processes: bool
    report: ScanReport = field(default_factory=ScanReport)

    def __call__(self, paths: Iterable[str], locator: Locator) -> ScanReport:
        """Scan some paths or, without any, those scanned before, each as it was searched then."""
        db, report, embedder = self.index.db, self.report, self.index.embedder()
        roots = dict.fromkeys(map(os.path.realpath, paths), locator) or self.earlier_roots()
        self.progress("looking", 0, 0)
        changes = changes_under(db, roots)
        report.errors, report.notes = changes.skipped.unreachable, changes.skipped.lines()
        if not (db.exists() or set(roots) - set(report.errors)):
            return report
        self.begin(roots, changes, embedder)
        self.read(changes, embedder)
        self.finish(changes)
        guessing.refresh(self.index)
        self.group()
        return report

    def earlier_roots(self) -> dict[str, Locator]:
        """The paths that have been scanned."""
        with self.index.db.reading():
            if not (earlier := photos.folders(self.index.db)):
                raise GalleryError("nothing has been scanned yet; name a folder")
        return {path: Locator(**search) for path, search in earlier.items()}

    def begin(self, roots: Mapping[str, Locator], changes: Changes, embedder: Embedder) -> None:
        """Create the gallery if need be, and note the folders and the files that have moved."""
        db = self.index.db
        with db.writing(create=True, brief=not changes.to_read):
            self.index.save_embedder(embedder)
            earlier = photos.folders(db)
            reached = {path: each.search for path, each in roots.items() if os.path.exists(path)}
            inner = {path: None for path in earlier.keys() - roots if is_under(path, reached)}
            changed = {path: each for path, each in reached.items() if earlier.get(path) != each}
            photos.set_folders(db, {**inner, **changed})
            photos.move(db, changes.moved)
        self.report.unchanged, self.report.moved = changes.unchanged, len(changes.moved)

    def read(self, changes: Changes, embedder: Embedder) -> None:
        """Read the new and changed files, and store them a moment's worth at a time."""
        db, done = self.index.db, 0
        if not (total := sum(map(len, changes.to_read.values()))):
            return
        with db.reading():
            lost = filing.Lost.among(db, changes.vanished + photos.gone(db))
            paths = (file.path for files in changes.to_read.values() for file in files)
            earlier = [found[0] for path in paths if (found := photos.find(db, path))]
            compared = photos.shown_faces(db, earlier + lost.ids)
        self.index.vectors(embedder).read(compared)  # so that a new model has described them
        for locator, files in changes.to_read.items():
            work = Read(Pipeline(locator, embedder, THUMBNAIL))
            waiting: list[Reading] = []
            saved, search = time.monotonic(), search_stamp(locator)
            try:
                for reading in run(work, files, self.scheduler, processes=self.processes):
                    waiting.append(reading)
                    self.progress("reading", done := done + 1, total)
                    if time.monotonic() - saved > SAVE_SECONDS:
                        batch, waiting = waiting, []
                        self.save(batch, embedder, search, lost)
                        guessing.refresh(self.index)
                        saved = time.monotonic()
            finally:
                self.save(waiting, embedder, search, lost)

    def save(
        self, readings: list[Reading], embedder: Embedder, search: str, lost: filing.Lost
    ) -> None:
        """Store some files in one transaction. One with an error is read again next time."""
        db, report, device = self.index.db, self.report, lru_cache(device_of)
        report.errors |= {each.file.path: each.error for each in readings if each.error}
        if not (readings := [each for each in readings if each.digest]):
            return
        with db.writing():
            for reading in readings:
                path, size = reading.file[:2]
                stamp = stamp_of(reading.file, search) + "!" * bool(reading.error)
                drive = device(os.path.dirname(path))
                file = photos.File(path, stamp, size, drive, reading.digest, reading.fingerprint)
                filing.store(db, embedder, reading, file, lost)
        report.read += len(readings)
        report.faces += sum(len(each.analysis.faces) for each in readings)
        if names := {name for each in readings for name in each.tags.values()}:
            labelling.release_strangers(self.index, names)

    def finish(self, changes: Changes) -> None:
        """Drop the photos that were deleted, and the folders that have moved away."""
        db = self.index.db
        if changes.deleted or changes.moved or self.report.errors:
            with db.writing(brief=not changes.deleted):
                photos.retire(db, changes.deleted)
                left = [path for path in photos.folders(db) if not os.path.exists(path)]
                photos.set_folders(db, {p: None for p in left if not photos.any_under(db, p)})
        self.report.dropped = len(changes.deleted)

    def group(self) -> None:
        """Add the new faces that have no name to the groups, or make new groups of them."""
        db = self.index.db
        with db.reading():
            if not labels.any_ungrouped(db):
                return
            (faces, pictures, groups, fresh), last = labels.groupable(db), labels.last_face(db)
        if not (model := self.index.snapshot().model).calibrated:
            self.report.notes.append("no face is named or grouped until the gallery is calibrated")
            return
        self.progress("grouping", 0, 0)
        found = groups
        if fresh.any():
            vectors, quality = self.index.vectors(model.embedder).take(faces)
            found = model.cluster(
                vectors, quality=quality, photos=pictures, groups=groups, fresh=fresh.astype(bool)
            )
        highest, joined = groups.max(initial=0), (groups == 0) & (found > 0)
        with db.writing():
            first = labels.new_groups(db, int(max(found.max(initial=0) - highest, 0)))
            numbers = np.where(found > highest, found - highest - 1 + first, found)
            pairs = zip(numbers[joined].tolist(), faces[joined].tolist(), strict=True)
            labels.save_groups(db, pairs, last)
