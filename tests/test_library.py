"""A photo library: scanning, labels that last, and search."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import HOPPER, names, query, scene
from PIL import Image
from test_video import write_video

import mien
from mien.gallery import guessing
from mien.gallery.reading import Read


def stems(paths):
    return sorted(Path(path).stem for path in paths)


def face_in(library, stem, place=0):
    (photo,) = [photo for photo in library.photos() if Path(photo.path).stem == stem]
    return sorted(photo.faces, key=lambda face: face.box[0])[place]


def name_group_of(library, stem, name):
    return library.label(name, group=face_in(library, stem).group)


def state(library):
    """What the user sees, wherever the photos lie."""
    return library.people(), {
        Path(photo.path).stem: [(f.id, f.name, f.confirmed, f.group) for f in photo.faces]
        for photo in library.photos()
    }


def test_scan_groups_and_one_label_names_a_person(library, album, photos):
    assert [(group.size, group.candidate) for group in library.groups()] == [
        (6, None),
        (5, None),
        (4, None),
    ]
    assert len(name_group_of(library, "ada1", "Ada").faces) == 6
    assert library.people() == {"Ada": 6}
    assert stems(library.find(person="Ada")) == [*(f"ada{n}" for n in range(1, 6)), "both"]
    assert [group.size for group in library.groups()] == [5, 4]
    assert names(library.identify(*photos(5, 9))) == ["Ada"]
    shutil.copy(*photos(5, 9), album / "new.pgm")
    assert (library.scan().read, library.scan().unchanged) == (1, 16)
    face = face_in(library, "new")
    assert (face.name, face.confirmed, face.group) == ("Ada", False, None)
    assert library.people() == {"Ada": 6}


def test_one_face_teaches_and_its_group_comes_with_the_suggestion(library):
    group = face_in(library, "ada1").group
    library.label("Ada", face=face_in(library, "both").id)
    assert {each.group: each.candidate for each in library.groups()}[group] == "Ada"
    assert len(library.find(person="Ada")) == 6
    (question,) = library.questions()
    assert (question.name, question.group, question.size) == ("Ada", group, 5)
    assert [(p.name, p.confirmed, p.guessed) for p in library.overview()] == [("Ada", 1, 5)]
    doubt = [tile.probability for tile in library.tiles(person="Ada", guessed=True)]
    assert doubt == sorted(doubt)


def test_find(library, photos, tmp_path):
    bos, cys = (face_in(library, stem).group for stem in ("bo1", "cy1"))
    name_group_of(library, "ada1", "Ada")
    library.label("Bo", group=bos)
    assert len(library.find()) == 15
    assert stems(library.find(person=["Ada", "Bo"])) == ["both"]
    assert stems(library.find(person="Bo", without="Ada")) == ["bo1", "bo2", "bo3", "bo4"]
    assert stems(library.find(group=cys)) == ["cy1", "cy2", "cy3", "cy4"]
    assert library.find(like=photos(10, 5)[0]) == library.find(group=cys)
    for wrong in ({"person": "Adda"}, {"without": "Adda"}, {"group": bos}, {"group": 10**30}):
        with pytest.raises(mien.NotFoundError):
            library.find(**wrong)


def test_copies_replace_nothing_and_are_not_scanned(library, album):
    name_group_of(library, "cy1", "Cy")
    (album / "for Cy").mkdir()
    (album / "for Cy" / "cy1.jpg").write_text("mine")
    for _ in range(2):
        library.find(person="Cy", copy_to=album / "for Cy")
    assert stems((album / "for Cy").glob("*.jpg")) == ["cy1", "cy1-2", "cy2", "cy3", "cy4"]
    assert (album / "for Cy" / "cy1.jpg").read_text() == "mine"
    assert library.scan().read == 0


def test_a_scan_reads_only_what_has_changed_and_changes_no_photo(library, album, monkeypatch):
    before, content = state(library), {p: p.read_bytes() for p in album.rglob("*.jpg")}
    monkeypatch.setattr(Read, "__call__", None)
    os.utime(album / "ada1.jpg", (0, 0))
    report = library.scan(album)
    assert (report.read, report.unchanged, report.dropped) == (0, 14, 0)
    assert state(library) == before
    assert {path: path.read_bytes() for path in album.rglob("*") if path.is_file()} == content


@pytest.fixture
def corrected(library):
    """The library after every kind of correction."""
    library.label("Ada", face=[face_in(library, f"ada{n}").id for n in (1, 2)])
    library.label("Ada", face=face_in(library, "ada3").id, reject=True)
    library.ignore(face=face_in(library, "ada4").id)
    name_group_of(library, "bo1", "Bo")
    library.label("Cy", face=face_in(library, "cy1").id)
    library.remove(face_in(library, "bo2").id)
    library.rename("Ada", "Mum")
    library.forget("Cy")
    assert library.people() == {"Bo": 4, "Mum": 2}
    assert stems(library.find(person="Mum")) == ["ada1", "ada2", "ada5", "both"]
    assert [stem for stem, faces in state(library)[1].items() if not faces] == [
        "ada4",
        "bo2",
        *(f"cy{n}" for n in range(1, 5)),
    ]
    return library


def test_labels_follow_a_move_without_reading_anything(corrected, album, tmp_path, monkeypatch):
    before = state(corrected)
    monkeypatch.setattr(Read, "__call__", None)
    shutil.copytree(album, tmp_path / "elsewhere", copy_function=shutil.copyfile)
    shutil.rmtree(album)
    assert corrected.scan(tmp_path / "elsewhere").moved == 15
    assert state(corrected) == before
    assert corrected.folders() == [str(tmp_path / "elsewhere")]


def test_labels_follow_files_that_swap_names(corrected, album):
    for old, new in (("ada1", "spare"), ("bo1", "ada1"), ("spare", "bo1")):
        (album / f"{old}.jpg").rename(album / f"{new}.jpg")
    assert corrected.scan().read == 0
    assert [face_in(corrected, stem).name for stem in ("ada1", "bo1")] == ["Bo", "Mum"]


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_labels_follow_files_that_are_saved_again(corrected, album, suffix):
    def seen():
        people, found = state(corrected)
        return people, {stem: [face[1:3] for face in faces] for stem, faces in found.items()}

    before = seen()
    for path in list(album.rglob("*.jpg")):
        image = Image.open(path)
        image = image.resize((image.width * 3 // 2, image.height * 3 // 2))
        path.unlink()
        image.point(lambda level: level * 0.9).save(path.with_suffix(suffix), quality=80)
    assert corrected.scan().read == 15
    after = seen()
    assert (after[0], sorted(map(str, after[1].pop("both")))) == (
        before[0],
        sorted(map(str, before[1].pop("both"))),
    )
    assert after[1] == before[1]


def test_a_label_follows_a_crop_but_not_another_photo_of_the_same_name(corrected, album, photos):
    both = face_in(corrected, "both", 1).id
    Image.open(album / "both.jpg").crop((200, 0, 480, 240)).save(album / "both.jpg", quality=95)
    Image.open(*photos(35, 2)).save(album / "ada1.jpg")
    corrected.scan()
    assert (face_in(corrected, "both").id, face_in(corrected, "both").name) == (both, "Bo")
    assert face_in(corrected, "ada1").name is None


def test_what_is_gone_is_dropped_and_its_labels_wait_for_it(corrected, album, tmp_path):
    before = state(corrected)
    (tmp_path / "away").mkdir()
    for stem in ("ada1", "ada3", "ada4", "bo2"):
        (album / f"{stem}.jpg").rename(tmp_path / "away" / f"{stem}.jpg")
    assert corrected.scan().dropped == 4
    assert (len(corrected.find()), corrected.people()["Mum"]) == (11, 1)
    assert query(corrected.path, "SELECT count(*) FROM crops") == [(corrected.totals().faces,)]
    corrected.scan(tmp_path / "away")
    assert state(corrected) == before


def test_a_copy_of_a_photo_has_its_labels(corrected, album):
    for stem in ("ada1", "cy2"):
        shutil.copy(album / f"{stem}.jpg", album / f"{stem}-copy.jpg")
    corrected.scan()
    assert face_in(corrected, "ada1-copy").confirmed
    assert state(corrected)[1]["cy2-copy"] == []


def test_labels_outlast_a_new_model_and_another_search(corrected, album):
    def labels(library):
        found = state(library)[1]
        return {stem: [face[:2] for face in found[stem] if face[2]] for stem in found}, [
            stem for stem in found if not found[stem]
        ]

    before = labels(corrected)
    with mien.Gallery(corrected.path, features="dog") as other:
        assert other.scan(album, min_face=30).read == 15
        assert labels(other) == before
        assert face_in(other, "ada3").name != "Mum"
    assert corrected.scan().read == 0


@pytest.mark.parametrize("how", ["missing", "empty", "dead link", "unreadable", "unmounted"])
def test_a_drive_out_of_reach_is_no_deletion(library, album, tmp_path, photos, monkeypatch, how):
    (drive := tmp_path / "drive").mkdir()
    shutil.copy(*photos(30, 1), drive)
    inner = album / "drive"
    inner.symlink_to(drive) if how == "dead link" else shutil.copytree(drive, inner)
    library.scan()
    if how in ("missing", "empty"):
        album.rename(tmp_path / "unplugged")
        album.mkdir() if how == "empty" else None
    elif how == "dead link":
        shutil.rmtree(drive)
    elif how == "unmounted":
        query(library.path, "UPDATE photos SET device = 'other' WHERE id = 16")
        (inner / "1.pgm").unlink()
    else:
        listing = os.scandir
        refuse = lambda path: listing(path if path != str(inner) else tmp_path / "no")  # noqa: E731
        monkeypatch.setattr(os, "scandir", refuse)
    report = library.scan()
    assert (report.dropped, len(library.find())) == (0, 16)
    assert report.errors or "missing" in report.notes[0]


def test_files_named_one_by_one(album, tmp_path):
    with mien.Gallery(tmp_path / "g") as gallery:
        assert gallery.scan(sorted(album.iterdir())).read == 15
        (album / "ada1.jpg").unlink()
        first, second = gallery.scan(), gallery.scan()
        assert (first.dropped, first.errors, second.unchanged, second.errors) == (1, {}, 14, {})
        name_group_of(gallery, "cy1", "Cy")
        gallery.export(tmp_path / "out")
        assert (tmp_path / "out" / "cy1.jpg.xmp").is_file()


def test_groups_keep_their_numbers_and_their_strays_stay_out(library, album, photos):
    stray = face_in(library, "ada5").id
    library.leave_out(stray)
    split = library.split([face_in(library, f"bo{n}").id for n in (1, 2)]).group
    before = state(library)[1]
    for person, number in ((10, 5), (10, 6), (10, 7), (6, 1), (6, 2), (6, 3)):
        shutil.copy(*photos(person, number), album / f"s{person}-{number}.pgm")
    library.scan()
    assert before.items() <= state(library)[1].items()
    assert face_in(library, "s10-5").group == face_in(library, "cy1").group
    assert face_in(library, "s6-1").group > split == face_in(library, "bo1").group
    assert face_in(library, "ada5").group is None


def test_forget_erases_guessed_and_ignored_faces_too(library):
    ids = [face_in(library, f"cy{n}").id for n in range(1, 5)]
    traces = [library.thumbnail(face)[700:730] for face in ids]
    traces += [vector[:8].tobytes() for vector in library.vectors(ids)[1]]
    library.label("telltale", face=ids[:2])
    library.ignore(face=ids[2])
    assert all(trace in library.path.read_bytes() for trace in traces)
    library.forget("telltale")
    library.scan()
    assert not any(trace in library.path.read_bytes() for trace in [*traces, b"telltale"])
    assert [group.size for group in library.groups()] == [6, 5]


def test_a_name_goes_to_one_face_of_a_photo(library, album, photos):
    scene((*photos(5, 7), 20, 50), (*photos(5, 8), 300, 50)).save(album / "collage.jpg")
    name_group_of(library, "ada1", "Ada")
    library.scan()
    pair = [face_in(library, "collage", n) for n in (0, 1)]
    assert sorted(str(face.name) for face in pair) == ["Ada", "None"]
    library.label("Ada", face=next(face.id for face in pair if not face.name))
    assert [face_in(library, "collage", n).name for n in (0, 1)] == [f.name for f in pair[::-1]]


def test_every_change_can_be_undone(library):
    name_group_of(library, "ada1", "Ada")
    library.label("Bo", face=face_in(library, "bo1").id)
    library.label("Bo", face=face_in(library, "bo2").id, reject=True)
    ada, bo, cy = (face_in(library, stem) for stem in ("ada1", "bo2", "cy1"))
    photo, before = library.photos()[0].id, (state(library), library.names())
    for change in (
        lambda: library.label("Cy", group=cy.group, face=ada.id),
        lambda: library.label("Bo", face=bo.id),
        lambda: library.label("Ada", face=ada.id, reject=True),
        lambda: library.ignore(group=cy.group, face=ada.id),
        lambda: library.unlabel(ada.id),
        lambda: library.leave_out(cy.id),
        lambda: library.split([cy.id, bo.id]),
        lambda: library.add_face(photo, (0, 0, 20, 20), "Dot"),
        lambda: library.rename("Ada", "Mum"),
        lambda: library.merge("Bo", "Ada"),
    ):
        done = change()
        assert (state(library), library.names()) != before
        library.undo(done)
        assert (state(library), library.names()) == before
    done = library.merge("Bo", "Ada")
    library.forget("Ada")
    with pytest.raises(mien.GalleryError, match="erased"):
        library.undo(done)


def test_a_rejection_outlasts_a_merge_and_a_groups_label(library):
    ada1, ada2, ada3 = (face_in(library, f"ada{n}") for n in (1, 2, 3))
    library.label("A", face=ada1.id)
    library.label("B", face=ada2.id)
    library.label("A", face=ada3.id, reject=True)
    library.merge("A", "B")
    library.label("B", group=ada3.group)
    assert (library.people(), face_in(library, "ada3").name) == ({"B": 5}, None)


def test_kept_guesses_are_those_that_starting_afresh_gives(library):
    rng = np.random.default_rng(0)
    ids = [face.id for photo in library.photos() for face in photo.faces]
    for step in range(30):
        face, name = int(rng.choice(ids)), str(rng.choice(["A", "B", "C", "D"]))
        if step % 5 == 3:
            library.unlabel(face)
        elif step % 10 == 9:
            library.ignore(face=face)
        else:
            library.label(name, face=face, reject=step % 5 == 2 and name in library.names())
        kept = state(library)
        query(library.path, "DELETE FROM settings WHERE key = 'guessed'")
        guessing.refresh(library._index)
        assert state(library) == kept


def test_threads_that_load_vectors_at_once_each_get_the_right_ones(library, monkeypatch):
    ids, wanted, _ = library.vectors(range(1, 17))
    kept, pad = library._index.vectors(library.model.embedder), np.pad

    def slowly(*arguments, **keywords):
        padded = pad(*arguments, **keywords)
        time.sleep(0.02 / len(padded))
        return padded

    monkeypatch.setattr(np, "pad", slowly)
    with ThreadPoolExecutor(4) as pool:
        rows = np.concatenate(list(pool.map(kept.keep, np.split(ids, 4))))
    assert np.array_equal(kept.vectors[rows], wanted)
    assert np.array_equal(kept.rows[ids], rows)


def test_enrolling_names_the_scanned_photos_and_a_doubted_photo_waits(library, photos):
    reports = library.enroll("Ada", [*photos(5, 6, 7, 8, 9), HOPPER])
    assert [report.doubted for report in reports] == [False] * 4 + [True]
    assert len(library.find(person="Ada")) == 6
    assert library.tiles(person="Ada")[0].id == reports[-1].face_id
    assert names(library.identify(HOPPER)) == [None]
    library.label("Grace", face=reports[-1].face_id)
    assert names(library.identify(HOPPER)) == ["Grace"]


def test_a_video_is_one_item_with_a_face_for_each_track(library, album, photos):
    write_video(album / "clip.mp4", [scene((*photos(5, 7), 20, 50), (*photos(35, 2), 300, 50))] * 8)
    name_group_of(library, "ada1", "Ada")
    assert library.scan().faces == 2
    (clip,) = [photo for photo in library.photos(person="Ada") if photo.is_video]
    assert (clip.size, names(clip.faces)) == ((480, 240), ["Ada", None])
    assert all(0 <= face.time < 0.4 for face in clip.faces)


def test_the_commands(cli, album, tmp_path):
    (album / "broken.jpg").write_text("no picture")
    shutil.copy(HOPPER, album / "\x1b[2J.jpg")
    scanned = cli("scan", album, "--json")
    assert (scanned.status, scanned.lines[0]["read"], "broken.jpg" in scanned.err) == (1, 16, True)
    first, second, third = (line["group"] for line in cli("groups", "--json").lines)
    assert cli("label", "Ada", "--group", first).status == 0
    assert cli("label", "Bo", "--group", second).status == 0
    assert cli("ignore", "--group", third).status == 0
    assert cli("find", "--person", "Ada", "--person", "Bo").out == f"{album / 'both.jpg'}\n"
    both = cli("identify", album, "--person", "Ada", "--person", "Bo")
    assert both.out == f"{album / 'both.jpg'}\n"
    assert "\x1b" not in cli("find").out
    (face,) = cli("find", "--person", "Ada", "--without", "Bo", "--json").lines[0]["faces"]
    assert (face["name"], face["confirmed"], face["group"]) == ("Ada", True, None)
    assert cli("label", "Ada", "--not", "--face", face["id"]).status == 0
    assert len(cli("find", "--person", "Ada", "--copy-to", tmp_path / "Ada").out.split("\n")) == 6
    assert len(list((tmp_path / "Ada").iterdir())) == 5
    assert cli("export", "--json").lines[0]["written"] == 9
    for wrong in (["label", "Ada"], ["label", "unknown", "--face", 1], ["ignore", "--face", 999]):
        assert cli(*wrong).status == 2
    assert cli("scan", tmp_path / "typo", "--gallery", tmp_path / "new").status == 1
    assert not (tmp_path / "new").exists()
