"""A face as the JSON of the command line and of the service has it."""

from collections.abc import Sequence
from typing import Any

from mien.faces import Face

NAMING = ("name", "candidate", "probability")
LIBRARY = (*NAMING, "id", "group", "confirmed")


def face_record(face: Face, fields: Sequence[str] = ()) -> dict[str, Any]:
    """A face's place and confidence, and some more of its fields."""
    left, right, nose, mouth = face.landmarks.round(2).tolist()
    box = [round(side, 2) for side in face.box]
    where = {"page": face.page, "time": face.time}
    return (
        {"box": box, "eyes": [left, right], "nose": nose, "mouth": mouth}
        | {field: value for field, value in where.items() if value is not None}
        | {field: getattr(face, field, None) for field in ("confidence", *fields)}
    )
