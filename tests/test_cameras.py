"""Cameras, played by servers on this computer's loopback address."""

import base64
import io
import re
import socket
import struct
import threading
import time
import traceback
from contextlib import suppress
from fractions import Fraction
from itertools import islice

import av
import pytest
from helpers import scene

import mien
from mien.media import playback
from mien.media.addresses import shown
from mien.media.video import stills

PASSWORD = "hunter2"
LOGIN = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()


class Camera:
    """Plays one list of pictures to each connection that logs in, hangs up, and at last is gone.

    None instead of a list is a connection that is never answered.
    """

    def __init__(self, scheme, *visits):
        self.visits, self.server = visits, socket.create_server(("127.0.0.1", 0))
        self.shown = f"{scheme}://127.0.0.1:{self.server.getsockname()[1]}"
        self.address = self.shown.replace("//", f"//admin:{PASSWORD}@") + f"/live?pwd={PASSWORD}"
        self.answer = self.rtsp if scheme == "rtsp" else self.http
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        for images in self.visits:
            played = False
            while not played:
                connection = self.server.accept()[0]
                with connection, suppress(OSError), connection.makefile("rb") as file:
                    while not played and (
                        request := b"".join(iter(lambda: file.readline().strip(b"\r\n"), b""))
                    ):
                        played = True  # even if the client hangs up first
                        played = images is None or self.answer(connection, request.decode(), images)
                    if images is None:
                        file.read()
        self.server.close()

    def http(self, connection, request, images):
        if LOGIN not in request:
            connection.sendall(
                b'HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm="a"\r\nContent-Length: 0\r\n\r\n'
            )
            return False
        if isinstance(images, bytes):
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + images)
            return True
        connection.sendall(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=part\r\n\r\n"
        )
        for image in images:
            image.save(jpeg := io.BytesIO(), "JPEG", quality=95)
            head = f"--part\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
            connection.sendall(head.encode() + jpeg.getvalue() + b"\r\n")
            time.sleep(0.04)
        return True

    def rtsp(self, connection, request, images):
        status, more, body = "200 OK", "Session: 1\r\n", ""
        if LOGIN not in request:
            status, more = "401 Unauthorized", 'WWW-Authenticate: Basic realm="a"\r\n'
        elif request.startswith("DESCRIBE"):
            body = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
        elif request.startswith("SETUP"):
            more += "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
        number = re.search(r"CSeq: (\d+)", request)[1]
        head = f"RTSP/1.0 {status}\r\nCSeq: {number}\r\n{more}Content-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        if not request.startswith("PLAY"):
            return False
        encoder, sent = av.CodecContext.create("libx264", "w"), 0
        encoder.width, encoder.height = images[0].size
        encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 25)
        encoder.options = {"tune": "zerolatency", "preset": "ultrafast", "crf": "15"}
        for n, image in enumerate(images):
            (packet,) = encoder.encode(av.VideoFrame.from_image(image))
            units = re.split(b"\0?\0\0\1", bytes(packet))[1:]
            for unit in units:
                kind, sent = 96 | 128 * (unit is units[-1]), sent + 1
                rtp = struct.pack(">BBHII", 128, kind, sent, 3600 * n, 1) + unit
                connection.sendall(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)
            time.sleep(0.04)
        return True


def grey(level, count):
    return [scene(size=(64, 48), grey=level)] * count


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_camera_is_read_again_after_a_drop_and_given_up_at_last(scheme, caplog):
    camera, seen = Camera(scheme, grey(50, 8), grey(200, 8)), []
    with pytest.raises(mien.VideoError, match=r"not back in 0\.6 s") as error:
        seen.extend(stills(camera.address, reconnect=0.6))
    levels = [round(still.picture.pixels.mean() / 50) for still in seen]
    assert levels == sorted(levels)
    assert set(levels) == {1, 4}
    times = [still.time for still in seen]
    assert times == sorted(set(times))
    assert 0.7 < times[-1] < 10
    assert f"{camera.shown}: lost the camera" in caplog.text
    assert PASSWORD not in caplog.text + "".join(traceback.format_exception(error.value))
    assert error.value.__context__ is None


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_silent_camera_times_out(scheme, monkeypatch):
    monkeypatch.setattr(playback, "TIMEOUT", 0.3)
    with pytest.raises(mien.VideoError, match=r"no answer for 0\.3 s"):
        next(stills(Camera(scheme, None).address))


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_wrong_password_is_called_that(scheme):
    with pytest.raises(mien.VideoError, match="refused the user name or password"):
        next(stills(Camera(scheme, grey(50, 1)).address.replace(PASSWORD, "wrong")))


def test_a_camera_that_is_no_longer_watched_is_not_called_again():
    camera = Camera("http", grey(50, 4), grey(200, 4))
    frames = stills(camera.address)
    next(frames)
    frames.close()
    time.sleep(0.7)
    assert next(stills(camera.address)).picture.pixels.mean() == pytest.approx(200, abs=3)


def test_neither_a_playlist_nor_a_proxy_leads_elsewhere(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        elsewhere = f"http://127.0.0.1:{other.getsockname()[1]}"
        monkeypatch.setenv("http_proxy", elsewhere)
        monkeypatch.delenv("no_proxy", raising=False)
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{elsewhere}/a.ts\n"
        with pytest.raises(mien.VideoError, match="MJPEG"):
            next(stills(Camera("http", playlist.encode()).address))
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("rtsp://admin:hunter2@door:554/live", "rtsp://door:554"),
        ("RTSP://admin:p@hunter2@[::1]/live", "RTSP://[::1]"),
        ("http://door/video.cgi?user=admin&pwd=hunter2", "http://door"),
        ("rtsp://door/user=admin_password=hunter2_channel=1", "rtsp://door"),
        ("rtsps://door:7441/hunter2", "rtsps://door:7441"),
        ("rtsp://admin:123/hunter2@door/live", "rtsp://..."),
        ("rtsp://admin:hunter2", "rtsp://..."),
        ("rtps://admin:hunter2@door", "rtps://door"),
        ("rtsp:/admin:hunter2@door", "..."),
        ("holiday/clip@2x.mp4", "holiday/clip@2x.mp4"),
    ],
)
def test_an_address_is_shown_without_its_secrets(source, wanted):
    assert shown(source) == wanted


def test_events_and_a_recording_from_a_camera_hold_no_password(cli, gallery, photos, tmp_path):
    camera = Camera("rtsp", [scene((*photos(5, 4), 100, 60))] * 25)
    options = "--gallery", gallery.path, "--reconnect", 0, "--draw", tmp_path / "out"
    run = cli("track", camera.address, "--events", *options)
    assert [(line["event"], line["path"], line.get("name")) for line in run.lines] == [
        ("arrived", camera.shown, None),
        ("named", camera.shown, "s5"),
        ("left", camera.shown, "s5"),
        ("error", camera.shown, None),
    ]
    assert run.status == 1
    (copy,) = (tmp_path / "out").iterdir()
    assert len(list(stills(copy))) > 1
    assert PASSWORD not in run.out + run.err + copy.name + copy.read_text("latin-1")


@pytest.mark.parametrize(
    "form", ["rtsp://a:{}@{}", "rtps://a:{}@{}", "rtsp:/a:{}@{}", "http://a:{}/x@{}", "a:{}@{}"]
)
@pytest.mark.parametrize("twice", [False, True])
def test_no_mistake_prints_the_password(cli, form, twice):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = form.format(PASSWORD, f"127.0.0.1:{closed.getsockname()[1]}")
        run = cli("track", *[address] * (1 + twice), "--json")
    assert run.status in (1, 2)
    assert run.err
    assert PASSWORD not in run.out + run.err


@pytest.mark.parametrize(("fps", "options"), [(None, {}), (15, {"framerate": "15"})])
def test_a_local_camera_is_asked_for_the_users_rate(monkeypatch, fps, options):
    asked, real_open = [], av.open

    def open_pattern(name, mode, format, options):
        asked.append((name, format, options))
        return real_open("color=size=64x48", format="lavfi")

    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(av, "open", open_pattern)
    assert len(list(islice(mien.track(0, fps=fps), 2))) == 2
    assert asked == [("/dev/video0", "v4l2", options)]
