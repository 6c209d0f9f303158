"""A gallery's vectors in memory, all of one kind of features."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from mien.errors import ImageError
from mien.faces import Array
from mien.features.embedders import Choice, choose
from mien.matching import calibration
from mien.matching.calibration import Calibration, Sample
from mien.matching.matcher import Matcher
from mien.matching.network import Cohort, Network
from mien.media.pictures import Picture
from mien.store.records import Records
from mien.threads import spread

Settings = dict[str, Any]
"""The keywords of `choose`, as the file keeps them."""

DEFAULT: Settings = {"features": "embedding", "input_range": None}


def settings_for(features: Choice | None, input_range: tuple[float, float] | None) -> Settings:
    """Checked settings, which hold in any working folder."""
    choose(features := features or "embedding", input_range)
    chosen = features if features in ("embedding", "dog") else os.path.abspath(features)
    return {"features": chosen, "input_range": input_range and list(input_range)}


class Index:
    """The views, names and strangers of a gallery, and what the file has yet to learn of them."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.features = settings, choose(**settings)
        self.shipped = calibration.shipped(self.features)
        self.views = self.features(Picture(np.zeros((1, 1, 3), np.uint8)), np.empty((0, 4, 2)))
        self.owners, self.count = np.empty(0, np.int32), 0
        self.names: dict[int, str] = {}
        self.numbers: dict[str, int] = {}
        self.extra = self.shipped.background if self.shipped else Cohort(self.views)
        self.background = self.extra
        self.calibration: Calibration | None = None
        self.unsaved: dict[int, Array] = {}
        self.changed = False
        self.adapted: Matcher | None = None

    @classmethod
    def read(cls, records: Records, settings: Settings | None) -> "Index":
        """Load a gallery. Faces that other features described are described again from
        their crops.
        """
        with records.reading():
            stored = records.setting("features")
            index = cls(settings or stored or DEFAULT)
            index.names = dict(records.run("SELECT id, name FROM people"))
            index.numbers = {name: person for person, name in index.names.items()}
            rows = records.vectors(index.features.key)
            stale = [face for face, _, vector in rows if vector is None]
            try:
                fresh = spread(lambda crop: crop.vector(index.features), map(records.crop, stale))
                index.unsaved = dict(zip(stale, fresh, strict=True))
            except ImageError as error:
                raise records.damaged(f"a face's crop: {error}") from error
            fitted = records.setting("calibration")
        index.changed = bool(stale) or stored != index.settings
        try:
            content = b"".join(vector or index.unsaved[face].tobytes() for face, _, vector in rows)
            vectors = np.frombuffer(content, "<f4").reshape(len(rows), index.views.shape[1])
        except (TypeError, ValueError, KeyError) as error:
            raise records.damaged("a vector has the wrong length") from error
        owners = np.array([owner for _, owner, _ in rows], np.int32)
        with np.errstate(all="ignore"):
            whole = np.allclose(np.einsum("ij,ij->i", vectors, vectors), 1, atol=1e-3)
        if not whole or set(owners[owners > 0].tolist()) != set(index.names):
            raise records.damaged("its faces do not add up")
        index.append(vectors[owners > 0], owners[owners > 0])
        if (owners < 0).any():
            current = fitted and fitted.pop("features") == index.features.key
            index.calibrate(
                vectors[owners < 0], owners[owners < 0], Calibration(**fitted) if current else None
            )
        return index

    def save(self, records: Records) -> None:
        """Write what is newer here than in the file."""
        if self.changed or records.setting("features") is None:
            records.set("features", self.settings)
            if self.calibration:
                records.set(
                    "calibration", {"features": self.features.key, **asdict(self.calibration)}
                )
            for face, vector in self.unsaved.items():
                records.set_vector(face, self.features.key, vector)
        self.unsaved, self.changed = {}, False

    def add(self, person: int, name: str, vectors: Array) -> None:
        """Add views of a person, who may be new."""
        self.names[person], self.numbers[name] = name, person
        self.append(vectors, [person] * len(vectors))

    def append(self, vectors: Array, owners: Array | Sequence[int]) -> None:
        """Add views, leaving the rows that a matcher may be reading as they are."""
        end = self.count + len(vectors)
        if end > len(self.views):
            room = end + self.count // 2
            self.views = np.resize(self.views, (room, self.views.shape[1]))
            self.owners = np.resize(self.owners, room)
        self.views[self.count : end], self.owners[self.count : end] = vectors, owners
        self.count, self.adapted = end, None

    def calibrate(
        self, vectors: Array, strangers: Array, fitted: Calibration | None = None
    ) -> Sample:
        """Take the user's strangers, numbered below zero, and fit to them unless that is done."""
        people = np.concatenate([self.owners[: self.count], strangers])
        sample = Sample(np.vstack([self.views[: self.count], vectors]), people, people < 0)
        self.calibration = fitted or calibration.fit(sample, self.extra)
        self.background = self.extra.with_more(sample.vectors[sample.background()])
        self.changed |= fitted is None
        return sample

    def views_of(self, person: int | None) -> Array:
        """A person's vectors."""
        return self.views[: self.count][self.owners[: self.count] == person]

    def matcher(self) -> Matcher | None:
        """A matcher for the gallery as it stands, or None while the features are uncalibrated."""
        calibrations = [
            each for each in (self.shipped and self.shipped.calibration, self.calibration) if each
        ]
        network = Network(self.views[: self.count], self.owners[: self.count], self.background)
        return Matcher(self.features, network, self.names, calibrations) if calibrations else None
