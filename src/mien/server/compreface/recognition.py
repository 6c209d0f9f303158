"""CompreFace's routes that detect, recognize and verify."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple
from uuid import UUID

import numpy as np
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, FiniteFloat

from mien.comparison import judge
from mien.faces import Array, Face
from mien.features.embedders import unit
from mien.localization.subject import subject_of
from mien.pipeline import Pipeline
from mien.recognizer import Answer
from mien.server.compreface.dialect import Options, one_example, several_faces, similarity
from mien.server.replies import Json, Refusal
from mien.server.service import Served, Service
from mien.server.uploads import described, pictures

router = APIRouter(prefix="/api/v1", tags=["CompreFace"])
Asked = Annotated[Options, Query()]
ONE = described("file")

MOST_EMBEDDINGS = 1000


class View(NamedTuple):
    """A face to compare. One that comes as a bare vector is taken to be clear."""

    vector: Array
    quality: float = 1.0


class Embeddings(BaseModel):
    """Vectors from the calculator plug-in."""

    embeddings: list[list[FiniteFloat]]


class SourceAndTargets(BaseModel):
    """A vector, and others to compare with it."""

    source: list[FiniteFloat]
    targets: list[list[FiniteFloat]]


def subjects_of(answer: Face | Answer) -> list[dict[str, Any]]:
    """The name, and then any further candidates. A stranger has none."""
    if answer.name is None:
        return []
    others = [pair for pair in answer.candidates if pair[0] != answer.name]
    ranked = [(answer.name, answer.probability or 0.0), *others][: len(answer.candidates)]
    return [
        {"subject": name, "similarity": similarity(name == answer.name, probability)}
        for name, probability in ranked
    ]


def as_vectors(service: Service, rows: Sequence[Sequence[float]]) -> Array:
    """A client's embeddings, which must be this model's."""
    length = service.gallery.model.embedder.dimensions
    if not 1 <= len(rows) <= MOST_EMBEDDINGS:
        raise Refusal(400, f"expected 1 to {MOST_EMBEDDINGS} embeddings, got {len(rows)}", 37)
    if any(len(row) != length or not 0.9 < math.hypot(*row) < 1.1 for row in rows):
        raise Refusal(400, f"expected this server's embeddings: {length} numbers, length 1", 36)
    return unit(np.array(rows, np.float32))


def stored(service: Service, image_id: UUID) -> tuple[str, View]:
    """An example's subject and face."""
    face, name = one_example(service, image_id)
    _, vectors, quality = service.gallery.vectors(face)
    if not len(vectors):
        raise Refusal(404, f"Embedding {image_id} not found", 44)
    return name, View(vectors[0], quality[0])


def likeness(service: Service, first: View, second: View) -> float:
    """The similarity of two faces."""
    model, quality = service.gallery.model, (first.quality, second.quality)
    return similarity(*judge(model, first.vector, second.vector, service.rate, quality))


def matches(service: Service, source: View, picture: bytes, asked: Options) -> list[Any]:
    """A picture's faces, each with its similarity to a face."""
    found = service.describe(picture, asked.locator(service))
    return [
        asked.record(found.faces[n], found.vectors[n])
        | {"similarity": likeness(service, source, View(found.vectors[n], found.quality[n]))}
        for n in asked.chosen(found.faces)
    ]


def embedding_matches(service: Service, source: View, targets: list[list[float]]) -> Json:
    """Some embeddings with their similarities to a face, highest first."""
    scores = [likeness(service, source, View(row)) for row in as_vectors(service, targets)]
    ranked = sorted(zip(scores, targets, strict=True), key=lambda pair: -pair[0])
    return Json({"result": [{"embedding": row, "similarity": score} for score, row in ranked]})


@router.post("/detection/detect", openapi_extra=ONE)
async def detect(request: Request, service: Served, asked: Asked) -> Json:
    """Find the faces in a picture."""
    (picture,) = await pictures(request, "file")

    def work() -> list[Any]:
        embedder = service.gallery.model.embedder if asked.wants("calculator") else None
        found = Pipeline(asked.locator(service), embedder)(picture)
        return [
            asked.record(found.faces[n], found.vectors[n] if embedder else None)
            for n in asked.chosen(found.faces)
        ]

    return Json({"result": await service.workers.run(work), **asked.versions()})


@router.post("/recognition/recognize", openapi_extra=ONE)
async def recognize(request: Request, service: Served, asked: Asked) -> Json:
    """Name the faces in a picture. A stranger has no subjects."""
    (picture,) = await pictures(request, "file")
    locator, top = asked.locator(service), min(asked.prediction_count, 1000)
    found, faces = await service.workers.run(
        lambda: service.identify(picture, locator, service.rate, top)
    )
    result = [
        asked.record(faces[n], found.vectors[n]) | {"subjects": subjects_of(faces[n])}
        for n in asked.chosen(faces)
    ]
    return Json({"result": result, **asked.versions()})


@router.post("/recognition/faces/{image_id}/verify", openapi_extra=ONE)
async def verify_example(request: Request, service: Served, image_id: UUID, asked: Asked) -> Json:
    """Compare the faces in a picture with an example."""
    (picture,) = await pictures(request, "file")

    def work() -> list[Any]:
        name, view = stored(service, image_id)
        return [match | {"subject": name} for match in matches(service, view, picture, asked)]

    return Json({"result": await service.workers.run(work), **asked.versions()})


@router.post("/verification/verify", openapi_extra=described("source_image", "target_image"))
async def verify(request: Request, service: Served, asked: Asked) -> Json:
    """Compare the faces in the target with the one in the source."""
    source, target = await pictures(request, "source_image", "target_image")

    def work() -> dict[str, Any]:
        found = service.describe(source, asked.locator(service))
        chosen = asked.chosen(found.faces)
        if subject_of([found.faces[n] for n in chosen], found.size, None) is None:
            raise several_faces()
        view = View(found.vectors[chosen[0]], found.quality[chosen[0]])
        return {
            "source_image_face": asked.record(found.faces[chosen[0]], view.vector),
            "face_matches": matches(service, view, target, asked),
        }

    return Json({"result": [await service.workers.run(work) | asked.versions()]})


@router.post("/recognition/embeddings/recognize")
def recognize_embeddings(
    service: Served, body: Embeddings, prediction_count: Annotated[int, Query(ge=1)] = 1
) -> Json:
    """Name some embeddings."""
    vectors = as_vectors(service, body.embeddings)
    named: list[Any] = [[]] * len(vectors)
    if service.gallery.exists:
        top = min(prediction_count, 1000)
        answers = service.gallery.recognizer().ask(vectors, service.rate, top=top)
        named = [subjects_of(answer) for answer in answers]
    pairs = zip(body.embeddings, named, strict=True)
    return Json({"result": [{"embedding": row, "similarities": names} for row, names in pairs]})


@router.post("/recognition/embeddings/faces/{image_id}/verify")
def verify_example_embeddings(service: Served, image_id: UUID, body: Embeddings) -> Json:
    """Compare some embeddings with an example."""
    return embedding_matches(service, stored(service, image_id)[1], body.embeddings)


@router.post("/verification/embeddings/verify")
def verify_embeddings(service: Served, body: SourceAndTargets) -> Json:
    """Compare some embeddings with another."""
    return embedding_matches(service, View(as_vectors(service, [body.source])[0]), body.targets)
