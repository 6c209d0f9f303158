"""The HTTP API, on a real socket."""

import base64
import io
import json
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import ASTRONAUT, HOPPER, scene
from PIL import Image
from serving import command, library, serving

import mien


@pytest.fixture
def api(gallery):
    with serving(gallery) as client:
        yield client


@pytest.fixture
def scanned(tmp_path, photos):
    """A server on a scanned library of s5, s6 and s10, in which nobody is named."""
    with mien.Gallery(tmp_path / "library.mien") as gallery:
        gallery.scan(library(tmp_path / "photos", photos))
        with serving(gallery) as client:
            yield client


def group_of(client, stem):
    (photo,) = (each for each in client.ok("GET", "find") if each["path"].endswith(f"{stem}.png"))
    return photo["faces"][0]["group"]


@pytest.mark.parametrize("route", ["locate", "describe", "identify"])
def test_the_json_is_that_of_the_command_line(api, gallery, cli, photos, tmp_path, route):
    scene((photos(5, 4)[0], 20, 20), (photos(11, 1)[0], 200, 20)).save(path := tmp_path / "a.png")
    extra = ["--gallery", gallery.path, "--top", 2] if route == "identify" else []
    (line,) = cli(route, path, "--json", "--threads", 1, *extra).lines
    reply = api.ok("POST", route, data=path.read_bytes(), params={"top": 2} if extra else {})
    assert reply | {"path": str(path)} == line
    assert len(reply["faces"]) == 2


def test_a_picture_may_come_as_the_body_a_form_or_base64(api, photos):
    content = photos(5, 4)[0].read_bytes()
    text = base64.encodebytes(content).decode()
    bodies = [
        {"data": content},
        {"data": iter([content[:99], content[99:]])},
        {"files": {"file": content}},
        {"json": {"file": text}},
        {"json": {"file": f"data:image/png;base64,{text}"}},
    ]
    names = [api.ok("POST", "identify", **body)["faces"][0]["name"] for body in bodies]
    assert names == ["s5"] * 5


def test_compare(api, photos):
    first, second, other = (path.read_bytes() for path in (*photos(5, 1, 2), *photos(11, 1)))
    assert api.ok("POST", "compare", files={"first": first, "second": second})["same"] is True
    assert api.ok("POST", "compare", files={"first": first, "second": other})["same"] is False


def test_from_no_gallery_to_a_name_and_back(tmp_path):
    name, picture = "../A/C <b>&é", HOPPER.read_bytes()
    with mien.Gallery(tmp_path / "new.mien") as gallery, serving(gallery) as api:

        def answer():
            return api.ok("POST", "identify", data=picture)["faces"][0]["name"]

        assert answer() is None
        assert [api.ok("GET", each) for each in ("people", "groups", "questions", "find")] == [
            []
        ] * 4
        assert not gallery.path.exists()
        assert api.ok("POST", "enroll", params={"name": name}, data=picture)["status"] == "added"
        assert answer() == name
        api.ok("DELETE", "people", params={"name": name})
        assert answer() is None


def blank_picture():
    Image.new("RGB", (64, 64)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_a_bad_request_gets_a_status_and_a_cause(api, gallery):
    picture, form = HOPPER.read_bytes(), {"content-type": "multipart/form-data"}
    as_json = {"content-type": "application/json"}
    cases = [
        ("POST", "identify", {"data": b""}, 422, "empty"),
        ("POST", "identify", {"data": str(HOPPER).encode()}, 422, "not a JPEG"),
        ("POST", "identify", {"data": picture[:2000]}, 422, "cut off"),
        ("POST", "identify", {"json": {"file": f"{api.url}/a.jpg"}}, 400, "no URL is fetched"),
        ("POST", "identify", {"json": [1]}, 400, "'file'"),
        ("POST", "identify", {"data": b"[" * 99999, "headers": as_json}, 400, "not JSON"),
        ("POST", "identify", {"files": {"photo": picture}}, 400, "'file'"),
        ("POST", "identify", {"files": [("file", picture)] * 2}, 400, "one picture"),
        ("POST", "identify", {"data": b"x", "headers": form}, 400, "malformed"),
        ("POST", "identify?min_face=nan", {"data": picture}, 400, "smallest face"),
        ("POST", "identify?false_accept_rate=2", {"data": picture}, 400, "rate"),
        ("POST", "identify?minface=9", {"data": picture}, 400, "minface"),
        ("POST", "compare", {"data": picture}, 400, "'first'"),
        ("POST", "enroll", {"data": picture}, 400, "name"),
        ("POST", "enroll?name=unknown", {"data": picture}, 400, "cannot be a name"),
        ("POST", "enroll?name=Ada", {"data": blank_picture()}, 422, "no face"),
        ("POST", "label", {"json": {"name": "Ada", "faces": [999]}}, 404, "no face 999"),
        ("POST", "label", {"json": {"name": "Ada", "faces": [10**30]}}, 400, "faces.0"),
        ("POST", "label", {"json": {"name": "\ud800", "faces": [1]}}, 400, "name"),
        ("POST", "label", {"json": {"name": "Ada", "face": [1]}}, 400, "face"),
        ("POST", "people/rename", {"json": {"name": "s5", "to": "s6"}}, 409, "taken"),
        ("DELETE", "people?name=Ada", {}, 404, "Ada"),
        ("GET", "find?person=Ada", {}, 404, "Ada"),
        ("GET", "find?limit=-1", {}, 400, "limit"),
        ("GET", "photos/1/picture", {}, 404, "no photo"),
        ("GET", "folders?under=%00", {}, 400, "no folder"),
        ("POST", "scan", {"json": {}}, 400, "no folder"),
        ("POST", "scan", {"json": {"folders": [api.url]}}, 400, "no folder"),
        ("POST", "changes/0/undo", {}, 404, "no longer"),
    ]
    for method, route, request, status, cause in cases:
        reply = api.call(method, route, **request)
        assert (route, reply.status_code) == (route, status), reply.text
        assert cause in reply.json()["error"]
    assert gallery.people() == {"s10": 3, "s5": 3, "s6": 3}


def test_every_change_can_be_undone_once(scanned):
    def state():
        """What can be seen, but for float32's last digits, which depend on the batch."""
        replies = (scanned.call("GET", route) for route in ("people", "groups", "find", "library"))
        return [reply.json(parse_float=lambda text: round(float(text), 2)) for reply in replies]

    five, six, ten = (group_of(scanned, stem) for stem in ("s5-1", "s6-1", "s10-1"))
    faces = [tile["id"] for tile in scanned.ok("GET", "faces", params={"group": ten})]
    steps = [
        ("label", {"name": "Ada", "groups": [five]}),
        ("label", {"name": "Bo", "groups": [six]}),
        ("split", {"faces": faces[:2]}),
        ("leave-out", {"faces": faces[2:3]}),
        ("ignore", {"faces": faces[3:]}),
        ("unlabel", {"faces": faces[3:]}),
        ("people/rename", {"name": "Ada", "to": "Cy"}),
        ("people/merge", {"name": "Cy", "to": "Bo"}),
        ("photos/1/faces", {"box": [2, 2, 30, 40], "name": "Di"}),
    ]
    history = [(state(), scanned.ok("POST", route, json=body)["change"]) for route, body in steps]
    for before, change in reversed(history):
        assert state() != before
        scanned.ok("POST", f"changes/{change}/undo")
        assert state() == before
        assert scanned.call("POST", f"changes/{change}/undo").status_code == 404


def test_find_and_export(scanned, photos, tmp_path):
    def found(method="GET", data=None, **conditions):
        reply = scanned.ok(method, "find", params=conditions, data=data)
        return {os.path.basename(photo["path"]) for photo in reply}

    for name, stem in (("Ada", "s5-1"), ("Bo", "s6-1")):
        scanned.ok("POST", "label", json={"name": name, "groups": [group_of(scanned, stem)]})
    alone = {f"s5-{n}.png" for n in (1, 2, 3, 4)}
    assert found(person=["Ada", "Bo"]) == {"together.png"}
    assert found(person="Ada", without="Bo") == alone
    assert {"s5-1.png"} <= found("POST", photos(5, 1)[0].read_bytes()) <= {*alone, "together.png"}
    assert scanned.ok("POST", "export", json={})["written"] == 9
    assert "Ada" in (tmp_path / "photos" / "together.png.xmp").read_text("utf-8")


def test_forgetting_takes_the_thumbnails_and_the_undoing(scanned):
    body = {"name": "Ada", "groups": [group_of(scanned, "s5-1")]}
    change = scanned.ok("POST", "label", json=body)
    face, kept = change["faces"][0], scanned.ok("GET", "groups")[0]["faces"][0]
    jpeg = scanned.call("GET", f"faces/{face}/thumbnail").content
    both = {"face": [face, kept]}
    assert base64.b64decode(scanned.ok("GET", "thumbnails", params=both)[str(face)]) == jpeg
    scanned.ok("DELETE", "people?name=Ada")
    assert scanned.call("GET", f"faces/{face}/thumbnail").status_code == 404
    assert list(scanned.ok("GET", "thumbnails", params=both)) == [str(kept)]
    assert scanned.call("POST", f"changes/{change['change']}/undo").status_code == 404


def test_any_format_is_shown_upright_as_a_bare_jpeg(tmp_path):
    from test_video import write_video

    (folder := tmp_path / "odd").mkdir()
    upright, turned = Image.open(HOPPER).resize((256, 300)), Image.Exif()
    turned[0x0112], turned[0x010E] = 6, "a private note"
    upright.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.jpg", exif=turned)
    Image.new("RGB", upright.size).save(folder / "pages.tif", append_images=[upright])
    upright.save(folder / os.fsdecode(b"caf\xe9.webp" if os.name == "posix" else b"cafe.webp"))
    write_video(folder / "clip.mp4", [Image.new("RGB", upright.size)] * 5 + [upright] * 10)
    with mien.Gallery(tmp_path / "g.mien") as gallery, serving(gallery) as api:
        gallery.scan(folder)
        found = api.ok("GET", "find")
        assert len(found) == 4
        for photo in found:
            where = {name: photo["faces"][0].get(name) for name in ("page", "time")}
            reply = api.call("GET", f"photos/{photo['id']}/picture", params=where | {"side": 150})
            shown = Image.open(io.BytesIO(reply.content))
            assert (shown.format, shown.size) == ("JPEG", (128, 150))
            assert np.abs(np.asarray(shown, float) - upright.resize(shown.size)).mean() < 8
            assert b"private" not in reply.content
        shutil.rmtree(folder)
        assert api.call("GET", f"photos/{found[-1]['id']}/picture").status_code == 422


def test_a_scan_shows_progress_leaves_the_rest_usable_and_stops(api, photos, tmp_path, monkeypatch):
    folders = {"folders": [str(library(tmp_path / "photos", photos))]}
    (tmp_path / "photos" / "broken.jpg").write_bytes(b"no picture")
    scanner, halfway = api.service.scanner, threading.Event()

    def slowly(stage, done, total, progress=scanner.progress):
        progress(stage, done, total)
        if done == 5:
            halfway.set()
            scanner.stopping.wait(30)

    with monkeypatch.context() as patch:
        patch.setattr(scanner, "progress", slowly)
        assert api.call("POST", "scan", json=folders).status_code == 202
        assert halfway.wait(30)
        scan = api.ok("GET", "scan")
        assert (scan["state"], scan["done"], scan["total"]) == ("running", 5, 14)
        assert api.call("POST", "scan", json=folders).status_code == 409
        api.ok("POST", "enroll?name=Eileen", data=ASTRONAUT.read_bytes())
        assert api.ok("DELETE", "scan")["state"] == "stopped"
    api.ok("POST", "scan", json=folders)
    scanner.thread.join(30)
    scan = api.ok("GET", "scan")
    assert scan["state"] == "finished"
    assert list(map(os.path.basename, scan["errors"])) == ["broken.jpg"]
    assert api.ok("GET", "library")["photos"] == 13


def test_the_openapi_description_fits_the_replies(scanned):
    description = scanned.session.get(f"{scanned.url}/openapi.json").json()
    routes = "locate identify compare enroll people label find v1/recognition/recognize"
    assert {f"/api/{route}" for route in routes.split()} <= set(description["paths"])
    assert set(description["components"]["securitySchemes"]) == {"bearer", "key"}
    shapes = description["components"]["schemas"]
    photo = scanned.ok("GET", "photos/1")
    reply = description["paths"]["/api/photos/{photo}"]["get"]["responses"]["200"]
    shape = reply["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
    assert set(photo) == set(shapes[shape]["properties"])
    assert (
        set(shapes["Face"]["required"])
        <= set(photo["faces"][0])
        <= set(shapes["Face"]["properties"])
    )
    assert "http://" not in json.dumps(description)


def test_a_kill_loses_nothing_that_was_acknowledged(tmp_path, photos):
    path, acknowledged = tmp_path / "g.mien", []
    with command(path) as (process, api), ThreadPoolExecutor(4) as pool:

        def keep_enrolling(person):
            client, picture = api.another(), photos(person, 1)[0].read_bytes()
            for n in range(10_000):
                try:
                    client.ok("POST", f"enroll?name={person}-{n}", data=picture)
                except OSError:
                    return
                acknowledged.append(f"{person}-{n}")

        jobs = [pool.submit(keep_enrolling, person) for person in (5, 6, 10, 22)]
        while len(acknowledged) < 12 and not any(job.done() for job in jobs):
            time.sleep(0.01)
        process.kill()
        for job in jobs:
            job.result()
    with mien.Gallery(path) as gallery:
        assert len(acknowledged) >= 12
        assert set(acknowledged) <= set(gallery.people())
