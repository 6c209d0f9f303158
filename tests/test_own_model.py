"""A user's ONNX model, in the forms in which such are published."""

import numpy as np
import pytest
from helpers import HOPPER, scene, write_model

import mien
from mien.features.embedders import choose


def test_external_weights_are_read_from_beside_the_model_and_are_in_its_key(tmp_path, monkeypatch):
    ours, theirs = (
        write_model(tmp_path / name / "model.onnx", weights=sign, external=True)
        for name, sign in (("ours", 1), ("theirs", -1))
    )
    assert ours.read_bytes() == theirs.read_bytes()
    monkeypatch.chdir(theirs.parent)
    wanted = mien.describe(HOPPER, features=write_model(tmp_path / "whole.onnx"))
    assert mien.describe(HOPPER, features=ours) == pytest.approx(wanted)
    key = choose(ours).key
    assert key != choose(theirs).key
    (theirs.parent / "weights.data").replace(ours.parent / "weights.data")
    assert choose(ours).key != key
    with pytest.raises(mien.ModelError, match=r"weights\.data"):
        choose(theirs)


@pytest.mark.parametrize(("batch", "kind"), [(1, "f2"), (2, "f4"), (8, "f8"), ("n", "f4")])
def test_half_precision_and_fixed_batches(own_model, photos, tmp_path, batch, kind):
    picture = scene(*((*photos(n, 1), 120 * place, 50) for place, n in enumerate((5, 6, 10))))
    found = mien.describe(picture, features=write_model(tmp_path / "other.onnx", batch, kind))
    assert found.shape == (3, 588)
    assert np.allclose(found, mien.describe(picture, features=own_model), atol=1e-3)


def test_a_model_that_takes_no_floats_is_refused(tmp_path):
    with pytest.raises(mien.ModelError, match="floats"):
        choose(write_model(tmp_path / "bytes.onnx", kind="u1"))


def test_compare_cluster_and_scan_take_the_gallerys_model(cli, own_model, photos, orl, tmp_path):
    where = ("--gallery", tmp_path / "g")
    assert "threshold" in cli("compare", HOPPER, HOPPER, "--features", own_model).err
    people = [orl / f"s{n}" for n in range(1, 41)]
    assert "calibrated" in cli("scan", *people, "--features", own_model, *where).err
    assert cli("calibrate", *where).status == 0
    own, usual = (cli("compare", *photos(5, 1, 2), "--json", *w).lines[0] for w in (where, ()))
    assert own["probability"] != usual["probability"]
    assert cli("compare", HOPPER, HOPPER, "--json", *where).lines[0]["same"]
    assert not cli("compare", HOPPER, *photos(5, 1), "--json", *where).lines[0]["same"]
    assert cli("cluster", orl / "s5", *where).status == 0
    with mien.Gallery(where[1]) as gallery:
        vectors = mien.describe(HOPPER, **gallery.features)
        assert mien.group(vectors, model=gallery.model) == [None]
        with pytest.raises(ValueError, match="128"):
            mien.group(vectors)


def test_a_lost_model_keeps_nobody_from_being_forgotten(own_model, album, tmp_path):
    with mien.Gallery(tmp_path / "g", features=own_model) as gallery:
        gallery.scan(album)
        gallery.enroll("Cy", album / "cy1.jpg")
    own_model.unlink()
    with mien.Gallery(tmp_path / "g") as gallery:
        gallery.forget("Cy")
        assert (gallery.people(), gallery.totals().faces) == ({}, 12)
