"""What every request must pass before a route sees it: host, origin, token, size and load.

The token travels only in a header, never in a cookie, so a browser adds it to nothing that
another site asks for. The checks of host and origin are a second line behind that.
"""

import asyncio
import hmac
import ipaddress
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mien.server.replies import COMPREFACE, Refusal, refuse

MAX_UPLOAD = 64 * 2**20
MAX_HELD = 4 * MAX_UPLOAD
"""The bytes of all the bodies that are being read or worked on."""

MAX_REQUESTS = 256
SILENCE = 30
"""The seconds for which an upload may stall."""

PUBLIC = re.compile(r"/|/page/[\w.-]+|/openapi\.json")
"""The paths that need no token. They hold no data."""

KEY_IN_PATH = re.compile(r"/api/v1/static/([^/]+)/images/[^/]+")
AUTHORITY = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::\d+)?")

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
HEADERS = [
    (b"cache-control", b"no-store"),  # a forgotten face must not live on in a browser's cache
    (b"content-security-policy", POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


@dataclass(frozen=True)
class Access:
    """Who is let in. `hosts` are names besides localhost; with `any_host`, every name will do."""

    token: str
    hosts: Collection[str] = ()
    any_host: bool = False

    def check_site(self, headers: dict[bytes, bytes]) -> None:
        """Refuse a name that somebody else has pointed here, and another site's request."""
        authority = headers.get(b"host", b"localhost").decode("latin-1").lower()
        name = host_of(authority)
        if not (self.any_host or name == "localhost" or name in self.hosts or is_address(name)):
            raise Refusal(403, f"this server is not known as {name!r}; see --allow-host")
        if origin := headers.get(b"origin"):
            theirs = origin.decode("latin-1").lower().partition("://")[2]
            if theirs != authority and host_of(theirs) not in self.hosts:
                raise Refusal(403, "requests from other sites are refused; see --allow-host")

    def check_token(self, path: str, headers: dict[bytes, bytes]) -> None:
        """Refuse a request without the token. CompreFace's routes do so with its statuses."""
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        given = headers.get(b"x-api-key") or (bearer if scheme.lower() == b"bearer" else b"")
        if in_path := KEY_IN_PATH.fullmatch(path):
            given = in_path[1].encode(errors="replace")
        if hmac.compare_digest(given.strip(), self.token.encode()):
            return
        if path.startswith(COMPREFACE):
            if given:
                raise Refusal(404, "No service has this API key", 10)
            raise Refusal(400, "Missing header: x-api-key", 20)
        raise Refusal(
            401, "wrong token" if given else "send the token as `Authorization: Bearer TOKEN`"
        )


def host_of(authority: str) -> str:
    """HOST or HOST:PORT without the port, or the brackets of IPv6."""
    parts = AUTHORITY.fullmatch(authority)
    return (parts[1] or parts[2] or "") if parts else authority


@lru_cache(16)
def is_address(name: str) -> bool:
    """Whether a host is given by number, which no name server can redirect."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def busy() -> Refusal:
    """The refusal of more work than can be done soon."""
    return Refusal(503, "the server is busy; try again in a moment")


def too_large() -> Refusal:
    """The refusal of a body past the limit."""
    return Refusal(413, f"expected a request of at most {MAX_UPLOAD // 2**20} MiB")


class Guard:
    """ASGI middleware around the whole application. It runs on the event loop's one thread."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access
        self.requests = self.held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse a request from its headers alone, or pass it on with its body metered."""

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        try:
            self.admit(scope)
        except Refusal as refusal:
            await refuse(scope["path"], refusal)(scope, receive, send_safely)
            return
        read = 0

        async def receive_within_limits() -> Message:
            nonlocal read
            try:
                async with asyncio.timeout(SILENCE):
                    message = await receive()
            except TimeoutError:
                raise Refusal(408, f"the upload stalled for {SILENCE} seconds") from None
            read += (size := len(message.get("body", b"")))
            self.held += size
            if read > MAX_UPLOAD:
                raise too_large()
            if self.held > MAX_HELD:
                raise busy()
            return message

        self.requests += 1
        try:
            await self.app(scope, receive_within_limits, send_safely)
        finally:
            self.requests -= 1
            self.held -= read

    def admit(self, scope: Scope) -> None:
        """Raise a `Refusal` unless a request may go on."""
        headers = dict(scope["headers"])
        self.access.check_site(headers)
        if not PUBLIC.fullmatch(scope["path"]):
            self.access.check_token(scope["path"], headers)
        if (length := int(headers.get(b"content-length", 0))) > MAX_UPLOAD:
            raise too_large()
        if self.requests >= MAX_REQUESTS or self.held + length > MAX_HELD:
            raise busy()
