"""A model: an embedder with the cohort and the calibration that belong to it."""

import json
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mien.errors import GalleryError
from mien.faces import Array
from mien.features.embedders import Choice, Embedder, choose, unit
from mien.matching import calibration, clustering
from mien.matching.calibration import Calibration, Sample
from mien.matching.matcher import Matcher
from mien.matching.network import Cohort, Network


@dataclass(frozen=True, eq=False)
class Model:
    """All that is needed to describe faces and to compare them. It never changes.

    `fit` is what a user's strangers added to the calibration, as a gallery stores it.
    """

    embedder: Embedder
    cohort: Cohort
    calibrations: tuple[Calibration, ...] = ()
    fit: dict[str, Any] | None = None

    @property
    def calibrated(self) -> bool:
        """Whether there are strangers and a threshold, without which nobody is named."""
        return bool(self.calibrations)

    @property
    def key(self) -> str:
        """What must be equal for two models to give the same answers."""
        return repr((self.embedder.key, len(self.cohort.vectors), self.calibrations))

    def require_calibration(self) -> None:
        """Refuse to go on without a threshold."""
        if not self.calibrated:
            raise GalleryError(
                f"{self.embedder.settings['features']} has no threshold yet; run "
                "`mien calibrate FOLDER` once, on photos of people who are not enrolled"
            )

    def matcher(self, views: Array, owners: Array, quality: Array | None = None) -> Matcher:
        """A matcher for some views, whose people are the numbers `owners`."""
        self.require_calibration()
        return Matcher(Network(views, owners, self.cohort), self.calibrations)

    def cluster(self, vectors: Array, **known: Array | None) -> Array:
        """Group faces by person; the keywords are those of `clustering.cluster`."""
        self.require_calibration()
        return clustering.cluster(vectors, self.cohort, **known)

    def with_strangers(self, sample: Sample, fit: dict[str, Any] | None = None) -> "Model":
        """This model with a user's strangers, fitted to them unless the `fit` is known."""
        fitted = Calibration(**fit) if fit else calibration.fit(sample, self.cohort)
        return replace(
            self,
            cohort=self.cohort.with_more(sample.vectors[sample.background()]),
            calibrations=(*self.calibrations, fitted),
            fit=asdict(fitted),
        )


def load_model(
    features: Choice | None = None, input_range: tuple[float, float] | None = None
) -> Model:
    """The model "embedding", "dog" or of an ONNX file, with any calibration that came with it."""
    embedder = choose(features, input_range)
    return read(embedder, embedder.calibration_file.exists())


@lru_cache(4)
def read(embedder: Embedder, has_file: bool) -> Model:
    """An embedder's model. A calibration made for another embedder is left out."""
    if has_file:
        with np.load(embedder.calibration_file) as file:
            header = json.loads(str(file["header"]))
            if header.pop("features") == embedder.key:
                cohort = Cohort(unit(file["vectors"].astype(np.float32)), header.pop("turned"))
                return Model(embedder, cohort, (Calibration(**header),))
    return Model(embedder, Cohort(np.empty((0, embedder.dimensions), np.float32)))


def save(path: Path, key: str, sample: Sample, turned: Array) -> Calibration:
    """Calibrate the embedder `key` on a sample, with profiles as further strangers."""
    fitted = calibration.fit(sample, Cohort(turned, len(turned)))
    vectors = np.vstack([sample.vectors[sample.background()], turned])
    levels = np.round(vectors / np.abs(vectors).max(1, keepdims=True) * 127).astype(np.int8)
    header = {"features": key, "turned": len(turned), **asdict(fitted)}
    np.savez(path, vectors=levels, header=json.dumps(header))
    return fitted
