"""Frames from a camera, on this computer or on the network."""

import logging
import ssl
import sys
import time
from collections.abc import Generator
from threading import Event

import av
from av.container import InputContainer

from mien.errors import ImageError, OptionError, VideoError
from mien.faces import Array
from mien.media import playback
from mien.media.addresses import ADDRESS, SCHEMES, shown
from mien.media.timestamps import Clock

log = logging.getLogger(__name__)

LONGEST_PAUSE = 5.0
"""The most seconds between two tries to connect again."""


def device_frames(
    device: str | int, fps: float | None
) -> Generator[tuple[float, Array], None, None]:
    """The time and pixels of each frame of a local camera, at `fps` or else at its own rate."""
    driver = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
    name = f"/dev/video{device}" if isinstance(device, int) and driver == "v4l2" else str(device)
    if fps is None and driver == "avfoundation":
        fps = 30  # its own default, 29.97, is refused by most cameras
    try:
        options = {} if fps is None else {"framerate": f"{fps:g}"}
        with av.open(name, "r", format=driver, options=options) as container:
            frames = playback.Playback(container, live=True)
            clock = Clock(frames.interval)
            for frame in frames:
                yield clock(frame.time), playback.displayed(frame, frames.aspect)
    except (av.FFmpegError, ImageError) as error:
        raise VideoError(f"cannot read the camera: {getattr(error, 'strerror', error)}") from error


def connect(address: str) -> InputContainer:
    """Open a network camera. Over HTTP only MJPEG is read, so no answer can be a playlist."""
    match = ADDRESS.match(address)
    assert match
    scheme = match[1].lower()
    if scheme not in SCHEMES:
        raise OptionError(f"expected an address in {', '.join(SCHEMES)}, got {scheme}")
    if shown(address).endswith("...") and "@" not in match[2] and ":" in match[2]:
        raise OptionError("write / ? # and @ in a camera's password as %2F %3F %23 and %40")
    options = {"fpsprobesize": "0", "analyzeduration": "500000"}
    if scheme in ("rtsps", "https"):
        authorities = ssl.get_default_verify_paths().cafile
        options |= {"tls_verify": "1"} | ({"ca_file": authorities} if authorities else {})
    if scheme.startswith("rtsp"):
        options |= {"protocol_whitelist": "tcp,tls,rtp,udp", "rtsp_flags": "prefer_tcp"}
        options |= {"allowed_media_types": "video"}
    else:  # never through a proxy, which would see the password
        options |= {"protocol_whitelist": "http,https,tcp,tls", "http_proxy": "none"}
    return av.open(
        f"{scheme}://{match[2]}{match[3]}",
        "r",
        format="rtsp" if scheme.startswith("rtsp") else "mpjpeg",
        container_options=options,
        timeout=playback.TIMEOUT,
    )


def cause_of(error: Exception, address: str) -> str:
    """Why a camera gave no frame, in words that cannot hold its address."""
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return "it refused the user name or password"
    cause = str(error.strerror if isinstance(error, av.FFmpegError) else error)
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return f"its answer is neither RTSP nor an MJPEG stream ({cause})"
    if shown(address).lower().startswith(("https", "rtsps")) and type(error) is av.error.OSError:
        return f"{cause}; if it signs its own certificate, name that file in SSL_CERT_FILE"
    return cause


def network_frames(
    address: str, reconnect: float, stop: Event
) -> Generator[tuple[float, Array], None, None]:
    """The time and pixels of each frame of a network camera, until `stop` is set.

    A camera that has given a frame and then drops is tried again for `reconnect` seconds.
    """
    first: float | None = None
    now, lost, pause = 0.0, None, 0.0
    while not stop.wait(pause):
        cause, heard = "it gave no frame", time.monotonic()
        try:
            with connect(address) as container:
                frames = playback.Playback(container, live=True)
                clock, start = Clock(frames.interval), None
                for frame in frames:
                    heard = time.monotonic()
                    first = heard if first is None else first
                    if start is None:
                        start = max(heard - first, now + frames.interval if lost else 0)
                    stamp = frame.time if container.format.name == "rtsp" else heard
                    now, lost, pause, cause = start + clock(stamp), None, 0.0, "it hung up"
                    yield round(now, 6), playback.displayed(frame, frames.aspect)
        except (av.FFmpegError, ImageError, VideoError) as error:
            cause = cause_of(error, address)
        if time.monotonic() - heard >= playback.TIMEOUT:
            cause = f"no answer for {playback.TIMEOUT:g} s"
        # Raised out here, so that FFmpeg's error, which holds the address, is not attached.
        if first is None:
            raise VideoError(f"cannot read the camera: {cause}")
        is_new, lost = lost is None, lost or time.monotonic()
        if time.monotonic() - lost >= reconnect:
            raise VideoError(f"lost the camera, and it was not back in {reconnect:g} s: {cause}")
        if is_new:
            log.warning("%s: lost the camera (%s); connecting again", shown(address), cause)
        pause = min(2 * pause or 0.25, LONGEST_PAUSE)
