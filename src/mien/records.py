"""Faces and pictures as the JSON of the command line and of the service has them."""

from collections.abc import Iterable, Sequence
from typing import Any

from mien.faces import Array, Face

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


def picture_record(
    size: tuple[int, int],
    faces: Sequence[Face],
    fields: Sequence[str] = (),
    vectors: Iterable[Array] = (),
) -> dict[str, Any]:
    """A picture's size and faces. The field "vector" takes a row of `vectors` for each face."""
    records = [face_record(face, fields) for face in faces]
    if "vector" in fields:
        for record, vector in zip(records, vectors, strict=True):
            record["vector"] = vector.astype(float).round(6).tolist()
    return {"width": size[0], "height": size[1], "faces": records}
