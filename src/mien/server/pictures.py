"""The routes that take a picture: locate, describe, identify, compare and enrol.

They read their own queries, since FastAPI's injection would double what HTTP adds to a call.
"""

from typing import Any, Self

from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError

from mien import comparison
from mien.localization.locator import Locator
from mien.localization.subject import Pick
from mien.matching.calibration import check_rate
from mien.pipeline import Pipeline
from mien.records import NAMING, picture_record
from mien.server import schemas
from mien.server.replies import Json, Refusal
from mien.server.service import Service, service_of
from mien.server.uploads import described, pictures

router = APIRouter(prefix="/api", tags=["Pictures"])


class Searching(schemas.Strict):
    """How to look for faces. What is left out is as `mien serve` was started."""

    min_face: float | None = None
    min_confidence: float | None = None
    rotate: bool | None = None

    @classmethod
    def of(cls, request: Request) -> Self:
        """A request's query."""
        try:
            return cls.model_validate(dict(request.query_params))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from error

    @classmethod
    def described(cls, *fields: str) -> dict[str, Any]:
        """The OpenAPI description of this query, and of a body with some pictures."""
        schema = cls.model_json_schema()
        required = schema.get("required", ())
        parameters = [
            {"name": name, "in": "query", "required": name in required, "schema": shape}
            for name, shape in schema["properties"].items()
        ]
        return {"parameters": parameters} | described(*fields)

    def locator(self, service: Service) -> Locator:
        """The way to search."""
        return service.locator_with(
            min_face=self.min_face, min_confidence=self.min_confidence, rotate=self.rotate
        )


class Judging(Searching):
    """Also how strict to be."""

    false_accept_rate: float | None = None

    def rate(self, service: Service) -> float:
        """The largest share of strangers that may get a name."""
        rate = service.rate if self.false_accept_rate is None else self.false_accept_rate
        check_rate(rate)
        return rate


class Identifying(Judging):
    """Also how many candidates to give."""

    top: int = Field(0, ge=0, le=1000)


class Comparing(Judging):
    """Also which face to take where there are several."""

    pick: Pick | None = None


class Enrolling(Searching):
    """Also whose photo it is, and which face to take where there are several."""

    name: str
    pick: Pick | None = None


@router.post("/locate", response_model=schemas.Picture, openapi_extra=Searching.described("file"))
async def locate(request: Request) -> Json:
    """Find the faces in a picture, with their eyes, nose and mouth."""
    service, options = await service_of(request), Searching.of(request)
    pipeline = Pipeline(options.locator(service))
    (picture,) = await pictures(request, "file")
    analysis = await service.workers.run(lambda: pipeline(picture))
    return Json(picture_record(analysis.size, analysis.faces))


@router.post("/describe", response_model=schemas.Picture, openapi_extra=Searching.described("file"))
async def describe(request: Request) -> Json:
    """Give a unit vector for each face."""
    service, options = await service_of(request), Searching.of(request)
    locator = options.locator(service)
    (picture,) = await pictures(request, "file")
    analysis = await service.workers.run(lambda: service.describe(picture, locator))
    return Json(picture_record(analysis.size, analysis.faces, ["vector"], analysis.vectors))


@router.post(
    "/identify", response_model=schemas.Picture, openapi_extra=Identifying.described("file")
)
async def identify(request: Request) -> Json:
    """Name the faces in a picture. A stranger's name is null."""
    service, options = await service_of(request), Identifying.of(request)
    locator, rate, top = options.locator(service), options.rate(service), options.top
    (picture,) = await pictures(request, "file")
    analysis, faces = await service.workers.run(
        lambda: service.identify(picture, locator, rate, top)
    )
    return Json(picture_record(analysis.size, faces, [*NAMING, *["candidates"] * bool(top)]))


@router.post(
    "/compare",
    response_model=schemas.Comparison,
    openapi_extra=Comparing.described("first", "second"),
)
async def compare(request: Request) -> Json:
    """Say whether two pictures show the same person."""
    service, options = await service_of(request), Comparing.of(request)
    search, rate = options.locator(service).search, options.rate(service)
    first, second = await pictures(request, "first", "second")
    answer = await service.workers.run(
        lambda: comparison.compare(
            first,
            second,
            pick=options.pick,
            false_accept_rate=rate,
            model=service.gallery.model,
            **search,
        )
    )
    return Json({"same": answer.same, "probability": answer.probability})


@router.post("/enroll", response_model=schemas.Enrolment, openapi_extra=Enrolling.described("file"))
async def enroll(request: Request) -> Json:
    """Add a photo of a person to the gallery. One that is of no use gets a 422."""
    service, options = await service_of(request), Enrolling.of(request)
    search = options.locator(service).search
    (picture,) = await pictures(request, "file")
    (report,) = await service.workers.run(
        lambda: service.gallery.enroll(options.name, picture, pick=options.pick, **search)
    )
    if report.status == "skipped":
        raise Refusal(422, str(report.reason))
    return Json({field: getattr(report, field) for field in schemas.Enrolment.model_fields})
