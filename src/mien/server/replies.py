"""JSON replies, and the status that each error gets."""

import json
from dataclasses import is_dataclass
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from mien import errors

COMPREFACE = "/api/v1/"
"""Under this path, errors have CompreFace's form."""

STATUSES: tuple[tuple[type[Exception], int], ...] = (
    (errors.StorageError, 503),
    (errors.NotFoundError, 404),
    (errors.GalleryError, 409),
    (errors.OptionError, 400),
    (errors.MienError, 422),
)
"""The first class that fits counts."""


class Refusal(HTTPException):
    """A request that is not carried out, and why. `code` is CompreFace's number for the cause."""

    def __init__(self, status: int, cause: str, code: int = 0) -> None:
        super().__init__(status, cause)
        self.code = code


class Json(JSONResponse):
    """JSON in ASCII, which can also hold a file name that is not valid Unicode."""

    def render(self, content: Any) -> bytes:
        """The body."""
        return json.dumps(content, default=fields_of, separators=(",", ":")).encode()


class Jpeg(Response):
    """A picture."""

    media_type = "image/jpeg"


def fields_of(value: object) -> dict[str, Any]:
    """A dataclass as a JSON object."""
    if not is_dataclass(value):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return vars(value)


def as_refusal(error: Exception) -> Refusal:
    """What the client is told about an expected error."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:] or first["loc"]))
        return Refusal(400, f"{place}: {first['msg']}", 33 if first["type"] == "missing" else 26)
    status = next(status for kind, status in STATUSES if isinstance(error, kind))
    return Refusal(status, str(error), 21 if isinstance(error, errors.ImageError) else 36)


def refuse(path: str, error: Exception) -> Response:
    """The reply to a request that failed."""
    refusal = as_refusal(error)
    status, headers = refusal.status_code, dict(getattr(error, "headers", None) or {})
    if status == 401:
        headers["www-authenticate"] = "Bearer"
    if status == 503:
        headers["retry-after"] = "1"
    if path.startswith(COMPREFACE):
        body = {"message": refusal.detail, "code": refusal.code}
        return Json(body, 400 if status in (409, 422) else status, headers)
    return Json({"error": refusal.detail}, status, headers)
