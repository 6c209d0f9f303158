"""The shapes of requests and replies, from which the OpenAPI description is made."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

LARGEST = 2**53
Id = Annotated[int, Field(ge=0, lt=LARGEST)]
Limit = Annotated[int | None, Query(ge=0, lt=LARGEST, description="At most this many.")]
Offset = Annotated[int, Query(ge=0, lt=LARGEST, description="Pass over this many first.")]
Point = tuple[float, float]


class Strict(BaseModel):
    """A request, in which a mistyped field is an error."""

    model_config = ConfigDict(extra="forbid")


class Faces(Strict):
    """Some faces."""

    faces: list[Id] = Field(min_length=1)


class Selection(Strict):
    """Some faces, and all those of some groups."""

    faces: list[Id] = []
    groups: list[Id] = []


class Label(Selection):
    """These are this person; with `reject`, they are not."""

    name: str
    reject: bool = False


class Renaming(Strict):
    """A person's name, and the one that they get."""

    name: str
    to: str


class MissedFace(Strict):
    """A face's x1, y1, x2, y2 in the photo as displayed, and perhaps its name."""

    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    name: str | None = None
    page: int | None = None


class Folders(Strict):
    """Folders on the server's machine. None means those that were scanned before."""

    folders: list[str] = []


class Export(Strict):
    """Sidecars go beside the photos, or under the folder `out` on the server's machine."""

    out: str | None = None
    guesses: bool = True


class Face(BaseModel):
    """A face, as `--json` prints it. Each route gives the fields that its command does."""

    box: tuple[float, float, float, float]
    eyes: tuple[Point, Point]
    nose: Point
    mouth: Point
    confidence: float
    page: int | None = None
    time: float | None = None
    name: str | None = None
    candidate: str | None = None
    probability: float | None = None
    candidates: list[tuple[str, float]] | None = None
    vector: list[float] | None = None
    id: int | None = None
    group: int | None = None
    confirmed: bool | None = None


class Picture(BaseModel):
    """A picture's size as displayed, and its faces."""

    width: int
    height: int
    faces: list[Face]


class Photo(Picture):
    """A scanned photo or video."""

    id: int
    path: str
    is_video: bool


class Comparison(BaseModel):
    """Whether two faces are one person's."""

    same: bool
    probability: float


class Enrolment(BaseModel):
    """What became of a photo."""

    name: str
    status: str
    reason: str | None
    face_id: int | None
    warnings: list[str]
    doubted: bool


class Change(BaseModel):
    """The key by which a change can be undone, the faces that it touched, and any new group."""

    change: str
    faces: list[int]
    group: int | None
