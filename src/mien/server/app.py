"""The application: the routes and the page behind the guard, and Uvicorn to run them."""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from anyio.to_thread import current_default_thread_limiter
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

import mien
from mien.server import library, people, pictures
from mien.server.compreface import recognition, subjects
from mien.server.guard import Access, Guard
from mien.server.replies import Json, Refusal, refuse
from mien.server.service import Service
from mien.server.workers import share_one_heap

PAGE = Path(__file__).parent / "page"
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
SAMPLE = Path(mien.__file__).parent / "samples" / "s5-1.png"

QUERY_THREADS = 8
"""The threads for routes that only use the gallery's file, at which they take turns anyway."""


def page_router() -> APIRouter:
    """The page's files, read once, so that no request ever names a file on disk."""
    router = APIRouter(include_in_schema=False)
    files = {p.name: p.read_bytes() for p in PAGE.iterdir() if p.suffix in MEDIA_TYPES}

    @router.get("/page/{name}")
    async def file(name: str) -> Response:
        if name not in files:
            raise Refusal(404, "Not Found")
        return Response(files[name], media_type=MEDIA_TYPES[Path(name).suffix])

    @router.api_route("/", methods=["GET", "HEAD"])
    async def index() -> Response:
        return await file("index.html")

    return router


async def explain(request: Request, error: Exception) -> Response:
    """Turn an expected error into a reply that says why."""
    if isinstance(error, ClientDisconnect):
        error = Refusal(400, "the upload was cut off")
    return refuse(request.scope["path"], error)


def failures(**types: str) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI description of errors that have these fields."""
    fields = {name: {"type": kind} for name, kind in types.items()}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return {"4XX": {"description": "Refused", "content": {"application/json": {"schema": schema}}}}


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    """Size the pool that FastAPI runs plain functions in."""
    current_default_thread_limiter().total_tokens = QUERY_THREADS
    yield


def application(service: Service, access: Access) -> ASGIApp:
    """The whole service as an ASGI application."""
    app = FastAPI(
        title="mien",
        version=mien.__version__,
        summary=mien.__doc__,
        docs_url=None,  # these two pages would load scripts from the network
        redoc_url=None,
        redirect_slashes=False,
        default_response_class=Json,
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    for module in (pictures, people, library):
        app.include_router(module.router, responses=failures(error="string"))
    for module in (recognition, subjects):
        app.include_router(module.router, responses=failures(message="string", code="integer"))
    app.include_router(page_router())
    for kind in (mien.MienError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, explain)
    describe = app.openapi

    def with_token() -> dict[str, object]:
        description = describe()
        description["components"]["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
        }
        return description | {"security": [{"bearer": []}, {"key": []}]}

    app.openapi = with_token  # type: ignore[method-assign]
    return Guard(app, access)


def listen(host: str, port: int) -> socket.socket:
    """A socket that takes connections. Port 0 is any that is free."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def server_for(service: Service, access: Access) -> uvicorn.Server:
    """A server that logs no request, since paths hold names and may hold the token."""
    config = uvicorn.Config(
        application(service, access),
        http="httptools",
        ws="none",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)


def run(
    service: Service, access: Access, listener: socket.socket, ready: Callable[[], None]
) -> None:
    """Serve until the process is told to stop."""
    share_one_heap()
    try:
        server = server_for(service, access)
        service.warm_up(SAMPLE.read_bytes())
        ready()
        server.run([listener])
    finally:
        service.close()
