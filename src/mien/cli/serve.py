"""The command that serves the review page and the HTTP API."""

import ipaddress
import os
import re
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from click import IntRange, command, option

from mien.cli import options
from mien.cli.output import tell
from mien.errors import OptionError
from mien.gallery.gallery import Gallery
from mien.localization.locator import Locator, Search

SHORT = 16
"""A token of fewer characters could be guessed over a network."""


@command()
@options.gallery
@option("--host", metavar="ADDRESS", default="127.0.0.1", help="Where to listen.")
@option("--port", metavar="N", type=IntRange(0, 65535), default=8000, help="0 takes a free one.")
@option(
    "--allow-host",
    "hosts",
    metavar="NAME",
    multiple=True,
    help="A name under which a reverse proxy serves this; repeat it for several.",
)
@options.rate
@options.search
@options.threads
def serve(
    gallery: Path | None,
    host: str,
    port: int,
    hosts: Sequence[str],
    rate: float,
    **search: Unpack[Search],
) -> None:
    """Serve a page for naming faces, and an HTTP API that also speaks CompreFace's routes.

    Every request for data needs a token: MIEN_TOKEN, or else one that is made up and printed.
    """
    from mien.server import app
    from mien.server.guard import Access, host_of
    from mien.server.service import Service

    own = os.environ.get("MIEN_TOKEN", "").strip()
    if not re.fullmatch(r"[!-~]*", own):
        raise OptionError("expected MIEN_TOKEN to be ASCII without spaces, which a header can hold")
    if wrong := [name for name in hosts if "/" in name]:
        raise OptionError(f"expected a host's name such as photos.example.org, got {wrong[0]!r}")
    token = own or str(uuid.uuid4())
    with Gallery(gallery) as known, app.listen(host, port) as listener:
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        names = {host.lower(), *(host_of(name.lower()) for name in hosts)}
        access = Access(token, names, any_host=not (address.is_loopback or hosts))
        shown = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host

        def ready() -> None:
            tell(f"serving {known.path}; Ctrl-C stops it")
            if not address.is_loopback:
                tell("warning: other machines can connect, unencrypted unless a proxy adds TLS")
                if len(token) < SHORT:
                    tell(f"warning: MIEN_TOKEN has fewer than {SHORT} characters")
            tell(f"open this address; the token is {'MIEN_TOKEN' if own else 'its last part'}")
            print(f"http://{shown}:{port}/{'' if own else f'#token={token}'}", flush=True)

        app.run(Service(known, Locator(**search), rate), access, listener, ready)
