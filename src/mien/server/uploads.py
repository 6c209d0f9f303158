"""The pictures in a request: the body itself, the files of a form, or base64 in JSON.

They are always bytes, so the library never takes a client's text for a path or an address.
"""

import base64
import json
from typing import Any

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from mien.server.guard import MAX_UPLOAD
from mien.server.replies import Refusal


class FormInMemory(MultiPartParser):
    """Keeps faces out of the system's temporary folder."""

    spool_max_size = MAX_UPLOAD


async def pictures(request: Request, *fields: str) -> list[bytes]:
    """One picture for each field. A single one may be the whole body."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        return await from_form(request, fields)
    if kind == "application/json":
        return from_json(await request.body(), fields)
    if len(fields) > 1:
        raise missing(fields[0])
    return [await request.body()]


async def from_form(request: Request, fields: tuple[str, ...]) -> list[bytes]:
    """The files of a multipart form."""
    try:
        form = await FormInMemory(request.headers, request.stream(), max_files=8).parse()
    except MultiPartException as error:
        raise Refusal(400, f"the form is malformed: {error.message}", 34) from error
    try:
        files = []
        for field in fields:
            if len(parts := form.getlist(field)) > 1:
                raise Refusal(400, f"expected one picture as {field!r}, got {len(parts)}", 34)
            if not parts or not isinstance(parts[0], UploadFile):
                raise missing(field)
            files.append(await parts[0].read())
        return files
    finally:
        await form.close()


def from_json(body: bytes, fields: tuple[str, ...]) -> list[bytes]:
    """The base64 strings of a JSON object, decoded. A data URL's prefix is passed over."""
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"the body is not JSON: {error}", 36) from error
    files = []
    for field in fields:
        if not isinstance(content, dict) or not isinstance(text := content.get(field), str):
            raise missing(field)
        try:
            digits = "".join(text.rpartition(";base64,")[2].split())
            files.append(base64.b64decode(digits, validate=True))
        except ValueError as error:
            raise Refusal(400, f"expected {field!r} in base64; no URL is fetched", 21) from error
    return files


def missing(field: str) -> Refusal:
    """The refusal of a request that lacks a picture."""
    return Refusal(400, f"expected a picture as {field!r}, in a form or as base64 in JSON", 34)


def described(*fields: str) -> dict[str, Any]:
    """The OpenAPI description of a body that `pictures` reads."""

    def each(schema: dict[str, str]) -> dict[str, Any]:
        properties = dict.fromkeys(fields, schema)
        return {"schema": {"type": "object", "properties": properties, "required": fields}}

    binary = {"type": "string", "format": "binary"}
    content = {
        "multipart/form-data": each(binary),
        "application/json": each({"type": "string", "contentEncoding": "base64"}),
    }
    if len(fields) == 1:
        content["application/octet-stream"] = {"schema": binary}
    return {"requestBody": {"required": True, "content": content}}
