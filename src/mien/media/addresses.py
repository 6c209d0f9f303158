"""Tell a camera from a file, and speak of its address without the password."""

import os
import re
from pathlib import Path

SCHEMES = ("rtsp", "rtsps", "http", "https")

ADDRESS = re.compile(r"\s*([a-z][a-z0-9+.-]+)://([^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)
"""The scheme, the login with the host and port, and the rest."""


def is_address(video: object) -> bool:
    """Whether this is text of the form scheme://...; a `Path` is always a file."""
    return isinstance(video, str) and bool(ADDRESS.match(video))


def is_device(video: object) -> bool:
    """Whether this is a camera's number, its device file, or "video=NAME" as Windows has it."""
    if isinstance(video, str | os.PathLike):
        path = Path(video)
        return path.is_char_device() or (str(video).startswith("video=") and not path.exists())
    return isinstance(video, int)


def is_camera(video: object) -> bool:
    """Whether this is a camera, on this computer or on the network."""
    return is_address(video) or is_device(video)


def shown(source: str) -> str:
    """A source as it may be printed or stored: of an address, only the scheme, host and port.

    Cameras take their password before the host, in the query, or in the path.
    """
    if match := ADDRESS.match(source):
        scheme, authority, rest = match.groups()
        host = authority.rpartition("@")[2]
        is_plain = re.fullmatch(r"([\w.-]+|\[[\w:.%]+\])(:\d+)?", host) and "@" not in rest
        return f"{scheme}://{host if is_plain else '...'}"
    mistyped = re.search(r":.*@|(pass(word)?|pwd|token)=", source, re.IGNORECASE)
    return "..." if mistyped and not os.path.exists(source) else source
