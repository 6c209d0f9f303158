"""Who and what the server refuses."""

import http.client
import re
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from helpers import HOPPER
from serving import TOKEN, command, serving

from mien.server import app, guard, workers


@pytest.fixture
def api(gallery):
    with serving(gallery, hosts={"photos.example.org"}) as client:
        yield client


def announce(api, length, sent=b""):
    """A connection on which an upload has begun."""
    connection = http.client.HTTPConnection("127.0.0.1", api.port, timeout=30)
    headers = {"x-api-key": TOKEN, "content-length": length}
    connection.request("POST", "/api/identify", sent, headers)
    return connection


def test_every_route_needs_the_token(api, gallery):
    paths = api.session.get(f"{api.url}/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    assert len(routes) > 40
    for method, path in routes:
        url = api.url + re.sub(r"{\w+}", "1", path)
        without = api.session.request(method, url, params={"token": TOKEN}, cookies={"a": TOKEN})
        wrong = api.session.request(method, url, headers={"x-api-key": TOKEN[:-1] + "é"})
        if path.startswith("/api/v1/"):
            assert (without.status_code, without.json()["code"]) == (400, 20)
            assert (wrong.status_code, wrong.json()["code"]) == (404, 10)
        else:
            assert without.status_code == wrong.status_code == 401
    assert len(gallery.people()) == 3


def test_other_hosts_and_sites_are_refused_even_with_the_token(api):
    own = f"127.0.0.1:{api.port}"
    cases = [
        ({"host": f"localhost:{api.port}"}, 200),
        ({"host": f"[::1]:{api.port}"}, 200),
        ({"origin": f"http://{own}"}, 200),
        ({"host": "Photos.example.org", "origin": "https://photos.example.org"}, 200),
        ({"origin": "https://photos.example.org"}, 200),
        ({"host": f"other.example:{api.port}", "origin": f"http://other.example:{api.port}"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1"}, 403),
        ({"origin": "null"}, 403),
    ]
    for headers, status in cases:
        reply = api.call("GET", "people", headers=headers)
        assert reply.status_code == status, headers
        assert not any(name.lower().startswith("access-control") for name in reply.headers)


def test_only_the_pages_own_files_are_served_and_nothing_is_cached(api):
    page = api.session.get(api.url)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert api.call("GET", "faces/1/thumbnail").headers["cache-control"] == "no-store"
    for path in ("/page/..%2Fapp.py", "/page/app.py", "/docs"):
        assert api.session.get(api.url + path, headers={"x-api-key": TOKEN}).status_code == 404
    for file in app.PAGE.iterdir():
        text = file.read_text("utf-8").replace("http://www.w3.org/2000/svg", "")
        assert not re.search(r"https?://|innerHTML|insertAdjacentHTML", text), file


def test_an_upload_past_the_limit_is_refused_before_it_is_read(api, monkeypatch):
    reply = announce(api, guard.MAX_UPLOAD + 1).getresponse()
    assert (reply.status, b"64 MiB" in reply.read()) == (413, True)
    monkeypatch.setattr(guard, "MAX_UPLOAD", 1000)
    for route in ("identify", "label"):
        assert api.call("POST", route, data=iter([b"x" * 600] * 2)).status_code == 413


def test_a_stalled_or_dropped_upload_frees_its_place(api, monkeypatch, caplog):
    monkeypatch.setattr(guard, "SILENCE", 0.2)
    announce(api, 100, b"half").close()
    assert announce(api, 100, b"half").getresponse().status == 408
    monkeypatch.setattr(guard, "MAX_REQUESTS", 1)
    monkeypatch.setattr(guard, "MAX_HELD", 0)
    assert api.call("GET", "people").status_code == 200
    assert api.call("POST", "identify", data=b"x").status_code == 503
    assert not caplog.records


def test_a_large_form_never_reaches_the_disk(api, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    padded = HOPPER.read_bytes() + bytes(2 * 2**20)
    assert len(api.ok("POST", "locate", files={"file": padded})["faces"]) == 1


def test_overload_gets_a_503_at_once_and_passes(api, monkeypatch):
    release, picture, identify = threading.Event(), HOPPER.read_bytes(), api.service.identify
    monkeypatch.setattr(workers, "WAITING", 2)
    monkeypatch.setattr(api.service, "identify", lambda *a: release.wait(30) and identify(*a))
    room = api.service.workers.count + 2
    with ThreadPoolExecutor(room + 3) as pool:
        jobs = as_completed(
            pool.submit(api.another().call, "POST", "identify", data=picture)
            for _ in range(room + 3)
        )
        refused = [next(jobs).result() for _ in range(3)]
        assert len(api.ok("GET", "people")) == 3
        release.set()
        assert [job.result().status_code for job in jobs] == [200] * room
    assert {(each.status_code, each.headers["retry-after"]) for each in refused} == {(503, "1")}


def test_the_command_keeps_to_loopback_and_its_token_out_of_its_output(gallery, cli):
    with command(gallery.path, token=TOKEN) as (process, api):
        assert api.url.startswith("http://127.0.0.1:")
        assert len(api.ok("GET", "people")) == 3
        assert api.call("GET", "people", headers={"host": "other.example"}).status_code == 403
        assert api.call("GET", f"v1/static/{TOKEN}/images/1").status_code == 400
        taken = cli("serve", "--gallery", gallery.path, "--port", api.port)
        assert (taken.status, "cannot listen" in taken.err) == (1, True)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=30)
    assert process.returncode == 130
    assert TOKEN not in out + err
    assert "Traceback" not in err
