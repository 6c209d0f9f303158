"""CompreFace's routes, through its own Python SDK and as Double Take calls them."""

import base64
import io
import uuid

import pytest
from helpers import scene
from serving import TOKEN, library, serving

import mien

compreface = pytest.importorskip("compreface", reason="pip install --no-deps compreface-sdk")


@pytest.fixture
def api(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with mien.Gallery(tmp_path / "camera.mien") as gallery, serving(gallery) as client:
        yield client


@pytest.fixture
def sdk(api):
    return compreface.CompreFace("http://127.0.0.1", str(api.port))


@pytest.fixture
def face(photos):
    return lambda person, number=1: str(photos(person, number)[0])


def saved(image, path):
    image.save(path)
    return str(path)


def test_examples_and_recognition(sdk, face, api):
    service = sdk.init_face_recognition(TOKEN)
    collection = service.get_face_collection()
    assert service.recognize(face(5))["result"][0]["subjects"] == []
    added = [collection.add(face(p, n), f"s{p}") for p in (5, 6) for n in (1, 2)]
    assert uuid.UUID(added[0]["image_id"]).version == 4
    assert collection.add(face(5, 2), "s5") == added[1]
    assert collection.list() == {
        "faces": added,
        "page_number": 0,
        "page_size": 20,
        "total_pages": 1,
        "total_elements": 4,
    }
    assert api.ok("GET", "v1/recognition/faces?page=1&size=1&subject=s6")["faces"] == added[3:]

    (found,) = service.recognize(face(5, 4), {"prediction_count": 2})["result"]
    assert [each["subject"] for each in found["subjects"]] == ["s5", "s6"]
    assert found["subjects"][0]["similarity"] > 0.9 > 0.5 > found["subjects"][1]["similarity"]
    assert service.recognize(face(11), {"prediction_count": 2})["result"][0]["subjects"] == []

    same, other = (
        collection.verify(face(p, 3), added[0]["image_id"])["result"][0] for p in (5, 11)
    )
    assert same["subject"] == "s5"
    assert same["similarity"] >= 0.5 > other["similarity"]

    image_id = added[0]["image_id"]
    picture = api.call("GET", f"v1/recognition/faces/{image_id}/img").content
    assert len(mien.locate(picture)) == 1
    assert api.session.get(f"{api.url}/api/v1/static/{TOKEN}/images/{image_id}").content == picture
    assert api.session.get(f"{api.url}/api/v1/static/x/images/{image_id}").status_code == 404

    assert collection.delete(image_id) == added[0]
    assert collection.delete(image_id)["code"] == 44
    assert api.call("GET", f"v1/recognition/faces/{image_id}/img").content == b""
    some = [image_id, added[1]["image_id"], str(uuid.uuid4())]
    assert api.ok("POST", "v1/recognition/faces/delete", json=some) == added[1:2]
    assert collection.delete_all("")["code"] == 26
    assert collection.delete_all("s6") == {"deleted": 2}
    assert collection.delete_all("s6") == {"deleted": 0}


def test_subjects(sdk, face):
    service = sdk.init_face_recognition(TOKEN)
    subjects, collection = service.get_subjects(), service.get_face_collection()
    assert subjects.list() == {"subjects": []}
    assert subjects.add("Ada") == {"subject": "Ada"}
    assert subjects.add("Ada")["code"] == 43
    collection.add(face(5), "AC/DC")
    collection.add(face(6), "Cy")
    assert subjects.list() == {"subjects": ["AC/DC", "Ada", "Cy"]}
    assert subjects.update("AC/DC", "Bo") == {"updated": True}
    assert subjects.update("Bo", "Ada") == {"updated": True}
    assert subjects.update("Bo", "Ada")["code"] == subjects.delete("Bo")["code"] == 42
    assert service.recognize(face(5))["result"][0]["subjects"][0]["subject"] == "Ada"
    assert subjects.delete("Ada") == {"subject": "Ada"}
    assert subjects.delete_all() == {"deleted": 1}
    assert subjects.list() == {"subjects": []}


def test_detection_and_verification(sdk, face, tmp_path):
    pair = saved(scene((face(5, 4), 20, 20), (face(11), 200, 20, 1.3)), tmp_path / "pair.png")
    detection, verification = sdk.init_face_detection(TOKEN), sdk.init_face_verification(TOKEN)
    assert [set(each) for each in detection.detect(pair)["result"]] == [{"box"}] * 2
    options = {"limit": 1, "face_plugins": "age,landmarks,calculator", "status": True}
    reply = detection.detect(pair, options)
    ((box, landmarks, embedding),) = (each.values() for each in reply["result"])
    assert 190 < box["x_min"] < box["x_max"] < 330  # the larger face
    assert [box["x_min"] < x < box["x_max"] and y < box["y_max"] for x, y in landmarks] == [
        True
    ] * 5
    assert len(embedding) == mien.describe(pair).shape[1]
    assert set(reply["plugins_versions"]) == {"detector", "calculator"}

    (result,) = verification.verify(face(5), pair)["result"]
    assert result["source_image_face"]["box"]["probability"] > 0.9
    assert [match["similarity"] >= 0.5 for match in result["face_matches"]] == [False, True]
    assert verification.verify(pair, face(5))["code"] == 31
    assert sdk.init_face_recognition(TOKEN).get_face_collection().add(pair, "Ada")["code"] == 31


def test_embeddings(api, face):
    one, again, other = (
        mien.describe(face(*which))[0].tolist() for which in ((5, 1), (5, 2), (11,))
    )
    with open(face(5), "rb") as file:
        body = {"file": base64.b64encode(file.read()).decode()}
    image_id = api.ok("POST", "v1/recognition/faces?subject=Ada", json=body)["image_id"]
    asked = {"embeddings": [other, again]}
    named = api.ok("POST", "v1/recognition/embeddings/recognize", json=asked)["result"]
    assert [[each["subject"] for each in row["similarities"]] for row in named] == [[], ["Ada"]]
    for route, body in (
        (f"v1/recognition/embeddings/faces/{image_id}/verify", asked),
        ("v1/verification/embeddings/verify", {"source": one, "targets": [other, again]}),
    ):
        first, second = api.ok("POST", route, json=body)["result"]
        assert first["embedding"] == again
        assert first["similarity"] >= 0.5 > second["similarity"]
    for rows, code in (([], 37), ([[1.0] * 512], 36), ([[1e300] * len(one)], 36)):
        reply = api.call("POST", "v1/recognition/embeddings/recognize", json={"embeddings": rows})
        assert (reply.status_code, reply.json()["code"]) == (400, code)


def test_errors_have_comprefaces_codes(api):
    scene().save(empty := io.BytesIO(), "JPEG")
    for route, files, code in (
        (
            "recognize?face_plugins=undefined&det_prob_threshold=0.8&limit=",
            {"file": empty.getvalue()},
            28,
        ),
        ("faces?subject=Ada", {"file": empty.getvalue()}, 28),
        ("recognize", {"file": b"text"}, 21),
        ("recognize?limit=-1", {"file": b""}, 26),
        ("faces", {"file": b""}, 33),
        ("recognize", {"image": b""}, 34),
    ):
        reply = api.call("POST", f"v1/recognition/{route}", files=files)
        assert (route, reply.status_code, reply.json()["code"]) == (route, 400, code)
        assert reply.json()["message"]


def test_training_again_as_double_take_does_keeps_a_librarys_labels(api, face, photos, tmp_path):
    gallery = api.service.gallery
    gallery.scan(library(tmp_path / "photos", photos))
    gallery.label("ada", group=gallery.groups()[0].group)
    before = gallery.find(person="ada")
    with open(face(5, 7), "rb") as file:
        added = api.call("POST", "v1/recognition/faces?subject=ada", files={"file": file})
    assert added.status_code == 201
    assert api.ok("DELETE", "v1/recognition/faces?subject=ada") == {"deleted": 1}
    assert api.ok("DELETE", "v1/recognition/faces") == {"deleted": 0}
    assert gallery.find(person="ada") == before
