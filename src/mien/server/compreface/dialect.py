"""CompreFace's ids, options, faces and errors, and how mien's become them."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

import numpy as np
from pydantic import BaseModel, Field, model_validator

import mien
from mien.faces import Array, Face
from mien.localization.locator import Locator
from mien.server.replies import Refusal
from mien.server.service import Service

FIRST_ID = UUID("6d69656e-0000-4000-8000-000000000000").int
"""An example's UUID is this plus its face's id."""

HALF_MOUTH = 0.42
"""From the mouth's centre to a corner, as a share of the way from eye to eye."""

SAME = 0.5
"""The similarity from which CompreFace's clients take two faces for one person."""


class Options(BaseModel):
    """The query of a request with a picture. Plug-ins that mien lacks are passed over."""

    limit: int = Field(0, ge=0)
    det_prob_threshold: float | None = Field(None, ge=0, le=1)
    prediction_count: int = Field(1, ge=1)
    face_plugins: str = ""
    status: bool = False
    detect_faces: bool = True

    @model_validator(mode="before")
    @classmethod
    def without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Take `limit=` for no limit given, as CompreFace does."""
        return {name: value for name, value in given.items() if value != ""}

    def wants(self, plugin: str) -> bool:
        """Whether a plug-in is asked for."""
        return plugin in map(str.strip, self.face_plugins.split(","))

    def locator(self, service: Service) -> Locator:
        """The way to search. A picture that is said to be a face needs little evidence of that."""
        least = self.det_prob_threshold if self.detect_faces else 0.05
        return service.locator_with(min_confidence=least)

    def chosen(self, faces: Sequence[Face]) -> list[int]:
        """The indices of the faces to report, largest first. A picture without any is an error."""
        if not faces:
            raise no_face()
        if not self.detect_faces:
            return [0]
        return sorted(range(len(faces)), key=lambda n: -faces[n].size)[: self.limit or None]

    def record(self, face: Face, vector: Array | None) -> dict[str, Any]:
        """A face's box, and what the plug-ins that are asked for add to it."""
        sides = zip(("x_min", "y_min", "x_max", "y_max"), map(round, face.box), strict=True)
        record: dict[str, Any] = {"box": {"probability": round(face.confidence, 5), **dict(sides)}}
        if self.wants("landmarks"):
            left, right, nose, mouth = face.landmarks
            half = HALF_MOUTH * (right - left)
            points = np.array([left, right, nose, mouth - half, mouth + half])
            record["landmarks"] = points.round().astype(int).tolist()
        if self.wants("calculator") and vector is not None:
            record["embedding"] = vector.astype(float).round(6).tolist()
        return record

    def versions(self) -> dict[str, Any]:
        """What `status` adds to a reply."""
        plugins = dict.fromkeys(("detector", "calculator"), f"mien {mien.__version__}")
        return {"plugins_versions": plugins} if self.status else {}


def similarity(same: bool, probability: float) -> float:
    """A probability, moved if need be to the side of `SAME` on which mien's verdict lies."""
    return round(max(probability, SAME) if same else min(probability, SAME - 0.01), 5)


def example(face: int, name: str) -> dict[str, str]:
    """An enrolled face."""
    return {"image_id": str(UUID(int=FIRST_ID + face)), "subject": name}


def examples(service: Service, image_ids: Sequence[UUID]) -> dict[int, str]:
    """The names of those of some UUIDs that are enrolled faces."""
    faces = [face for each in image_ids if 0 <= (face := each.int - FIRST_ID) < 2**48]
    return service.gallery.examples(face=faces) if faces and service.gallery.exists else {}


def one_example(service: Service, image_id: UUID) -> tuple[int, str]:
    """The id and the name of an enrolled face that must be there."""
    if not (found := examples(service, [image_id])):
        raise Refusal(404, f"Embedding {image_id} not found", 44)
    return found.popitem()


def no_face() -> Refusal:
    """The error that Double Take takes for an empty picture."""
    return Refusal(400, "No face is found in the given image", 28)


def several_faces() -> Refusal:
    """The error for a picture that should show one face."""
    return Refusal(400, "More than one face in the source image", 31)
