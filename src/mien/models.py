"""A model: an embedder with the cohort and the calibration that belong to it."""

import json
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mien.errors import GalleryError
from mien.faces import Array
from mien.features.embedders import Choice, Embedder, choose
from mien.features.headers import header_of
from mien.matching import albums, clustering, local
from mien.matching.calibration import Calibration
from mien.matching.cohort import Cohort
from mien.matching.fitting import Sample
from mien.matching.matcher import Matcher
from mien.matching.scoring import SCORE, Scorer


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
        return repr((SCORE, self.embedder.key, len(self.cohort.vectors), self.calibrations))

    @property
    def track_looks(self) -> float:
        """How many single faces give a stranger as many chances as an endless track does."""
        self.require_calibration()
        return self.calibrations[0].track_looks

    def require_calibration(self) -> None:
        """Refuse to go on without a threshold."""
        if not self.calibrated:
            raise GalleryError(
                f"{self.embedder.settings['features']} has no threshold yet; calibrate the gallery "
                "once (`mien calibrate FOLDER`), on photos like those that you will ask about"
            )

    def matcher(self, views: Array, owners: Array, quality: Array | None = None) -> Matcher:
        """A matcher for some views, whose people are the numbers `owners`."""
        self.require_calibration()
        return Matcher(Scorer(self.cohort, views, owners, quality), self.calibrations)

    def cluster(self, vectors: Array, **known: Any) -> Array:
        """Group faces by person; the keywords are those of `clustering.cluster`."""
        self.require_calibration()
        # The user's strangers may be the very people to group, so any others are preferred.
        shipped = self.cohort.shipped()
        cohort = shipped if len(shipped.vectors) else self.cohort
        return clustering.cluster(vectors, cohort, self.calibrations, **known)

    def doubts(self, confirmed: Array, faces: Array) -> Array:
        """Which of one name's new faces look like somebody else than the rest."""
        self.require_calibration()
        return albums.doubts(self.cohort, self.calibrations[0], confirmed, faces)

    def with_strangers(self, strangers: Sample, fit: dict[str, Any] | None = None) -> "Model":
        """This model with a user's strangers, fitted to them unless the `fit` is known."""
        means = local.means_of(strangers)[1]
        if fit is None:
            same = local.unusual_cosine(means, local.SAME)
            fit = {"same": same, "calibration": asdict(local.fit(self.cohort, strangers, same))}
        calibrations = (*self.calibrations, Calibration(**fit["calibration"]))
        cohort = self.cohort.with_local(means, fit["same"])
        return replace(self, cohort=cohort, calibrations=calibrations, fit=fit)


def load_model(
    features: Choice | None = None, input_range: tuple[float, float] | None = None
) -> Model:
    """The model "embedding", "dog" or of an ONNX file, with any calibration that came with it."""
    embedder = choose(features, input_range)
    return read(embedder, json.dumps(header_of(embedder)))


@lru_cache(4)
def read(embedder: Embedder, header: str) -> Model:
    """An embedder's model, by the header of its calibration file."""
    if (fields := json.loads(header)).get("score") != SCORE:
        return Model(embedder, Cohort(np.empty((0, embedder.dimensions), np.float32)))
    with np.load(embedder.calibration_file) as file:
        vectors = file["vectors"].astype(np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return Model(embedder, Cohort(vectors), (Calibration(**fields["calibration"]),))


def save(path: Path, model: Model, usual_length: float) -> None:
    """Write a model's cohort, in a byte for each number, and its calibration."""
    vectors, (calibration,) = model.cohort.vectors, model.calibrations
    levels = np.round(vectors / np.abs(vectors).max(1, keepdims=True) * 127).astype(np.int8)
    header = {"features": model.embedder.key, "score": SCORE, "usual_length": usual_length}
    header["calibration"] = asdict(calibration)
    np.savez(path, vectors=levels, header=json.dumps(header))
