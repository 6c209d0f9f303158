"""A gallery in memory: its model and its people's views, read again when the file changes."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mien.errors import GalleryError
from mien.faces import Array
from mien.features.embedders import Choice, Embedder, choose
from mien.gallery import strangers
from mien.gallery.vectors import Vectors, grown
from mien.matching.fitting import Sample
from mien.models import Model, load_model
from mien.recognizer import Recognizer
from mien.store import faces, people
from mien.store.database import Database


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The gallery at one `revision`: the `faces` that teach it, and their `views`, `quality`
    and `owners`. `strangers` are the user's, which `model` includes.
    """

    revision: int | None
    model: Model
    names: Mapping[int, str]
    faces: Array
    views: Array
    quality: Array
    owners: Array
    strangers: Sample

    @cached_property
    def recognizer(self) -> Recognizer:
        """What names faces; the model must be calibrated."""
        matcher = self.model.matcher(self.views, self.owners, self.quality)
        return Recognizer(self.model, matcher, self.names)

    def views_of(self, person: int | None) -> Array:
        """A person's vectors."""
        return self.views[self.owners == person]


class Index:
    """Keeps a `Snapshot` up to date. `features` and `input_range` overrule the file's."""

    def __init__(
        self, db: Database, features: Choice | None, input_range: tuple[float, float] | None
    ) -> None:
        self.db, self.input_range = db, input_range
        self.features = None if features is None else choose(features, input_range).settings
        self.lock, self.guessing = threading.RLock(), threading.RLock()
        self.clear()

    def clear(self) -> None:
        """Hold nothing in memory."""
        with self.lock:
            self.loaded: Snapshot | None = None
            self.kept: Vectors | None = None
            self.room: tuple[Array, ...] = ()

    def embedder(self) -> Embedder:
        """The one in use. The stored input range holds for as long as the file is the same."""
        stored = None
        if self.db.exists():
            with self.db.reading():
                stored = self.db.setting("features")
        stored = stored or {"features": None, "input_range": None}
        features = self.features["features"] if self.features else stored["features"]
        usual = stored["input_range"] if features == stored["features"] else None
        return choose(features, self.input_range or usual)

    def save_embedder(self, embedder: Embedder) -> None:
        """Make an embedder the gallery's, within a write."""
        if self.db.setting("resume"):
            raise GalleryError(f"{self.db.path} is a resume file, not a gallery")
        if (before := self.db.setting("embedder")) != embedder.key or self.features:
            self.db.set("features", embedder.settings)
        if before != embedder.key:
            self.db.set("embedder", embedder.key)
            faces.keep_only_vectors_of(self.db, embedder.key)
            self.db.revise()

    def vectors(self, embedder: Embedder) -> Vectors:
        """The faces' vectors, of which those in memory hold until somebody else writes."""
        kept = self.kept
        if not kept or (kept.embedder, kept.generation) != (embedder, self.db.generation):
            kept = self.kept = Vectors(self.db, embedder)
        return kept

    def revision(self) -> int | None:
        """A number that changes with anything in a snapshot, or None without a file."""
        with self.db.lock, self.db.explained():
            return int(self.db.setting("revision")) if self.db.exists() else None

    def snapshot(self) -> Snapshot:
        """The gallery as it stands."""
        if (loaded := self.loaded) and loaded.revision == self.revision():
            return loaded
        with self.lock:
            if not self.loaded or self.loaded.revision != self.revision():
                self.loaded = self.read()
                self.room = (
                    self.loaded.faces,
                    self.loaded.views,
                    self.loaded.quality,
                    self.loaded.owners,
                )
            return self.loaded

    def read(self) -> Snapshot:
        """Load the gallery."""
        db, none = self.db, np.empty(0, int)
        revision, names, fit = None, {}, None
        ids = owners = others = numbers = none
        with db.lock:
            embedder = self.embedder()
            if db.exists():
                with db.reading():
                    revision, names, fit = self.revision(), people.names(db), db.setting("fit")
                    (ids, owners), (others, numbers) = faces.views(db), faces.strangers(db)
        if not set(owners.tolist()) <= set(names):
            raise db.damaged("its faces do not add up")
        vectors = self.vectors(embedder)
        views, quality = vectors.take(ids)
        if not (whole := views.any(1)).all():  # another writer has just erased some
            ids, views, quality, owners = (rows[whole] for rows in (ids, views, quality, owners))
        own = Sample(*vectors.take(others), numbers)
        model = shipped = load_model(**embedder.settings)
        if len(numbers):
            known = fit["fit"] if fit and fit["model"] == shipped.key else None
            model = strangers.model_with(shipped, own, views, owners, known)
            if known is None and model.fit is not None:
                db.cache(partial(self.save_fit, revision, shipped, model))
        return Snapshot(revision, model, names, ids, views, quality, owners, own)

    def save_fit(self, revision: int | None, shipped: Model, model: Model) -> None:
        """Store what the strangers of a revision add to a model, within a write."""
        if revision == self.revision():
            self.db.set("fit", {"model": shipped.key, "fit": model.fit})

    def append(
        self,
        before: Snapshot,
        revision: int,
        person: int,
        name: str,
        new: Mapping[int, faces.Entry],
    ) -> None:
        """Note that a person's `new` faces are all that lies between a snapshot and a revision."""
        more = (
            np.array(list(new)),
            np.array([entry.vector for entry in new.values()]),
            np.array([entry.quality for entry in new.values()], np.float32),
            np.full(len(new), person),
        )
        with self.lock:
            if self.loaded is before:
                used, names = len(before.faces), {**before.names, person: name}
                self.room = tuple(map(grown, self.room, [used] * len(more), more))
                ids, views, quality, owners = (rows[: used + len(new)] for rows in self.room)
                self.loaded = Snapshot(
                    revision, before.model, names, ids, views, quality, owners, before.strangers
                )
