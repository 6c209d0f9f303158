import os
from pathlib import Path

import pytest
from helpers import ASTRONAUT

from mien.media import formats
from mien.media.folders import Skipped, by_person, files_in, pictures_in
from mien.media.outputs import Outputs, file_name


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


def found(root, *args, **options):
    return [os.path.relpath(path, root) for path in pictures_in([str(root)], *args, **options)]


def test_folders_as_people_keep_them(tmp_path):
    jpeg = ASTRONAUT.read_bytes()
    (tmp_path / "дом").mkdir()
    for name in ("10.JPG", "2.png", "no extension", "дом/写真.jpeg", "._2.png"):
        (tmp_path / name).write_bytes(jpeg)
    for name in ("2.xmp", ".DS_Store", "Thumbs.db", "empty.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "дом" / "loop").symlink_to(tmp_path)
    (tmp_path / "дом" / "above").symlink_to(tmp_path.parent)
    os.mkfifo(tmp_path / "pipe.jpg")
    found = [os.path.relpath(path, tmp_path) for path in pictures_in([str(tmp_path)])]
    assert found == ["2.png", "10.JPG", "empty.jpg", "no extension", "дом/写真.jpeg"]
    assert list(by_person([str(tmp_path)])) == ["2", "10", "empty", "no extension", "дом"]


@pytest.mark.parametrize(
    "folder",
    [
        "Ada/@eaDir/a.jpg",
        "#recycle",
        "#snapshot/GMT+01-2024.01.01",
        "@Recycle",
        "@Recently-Snapshot",
        "Ada/.@__thumb",
        "$RECYCLE.BIN/S-1-5",
        "$Recycle.Bin",
        "System Volume Information",
        "~snapshot",
        "@GMT-2024.01.01-10.00.00",
        "__MACOSX/Ada",
        "lost+found",
        "Catalog Previews.lrdata",
        "Photos Library.photoslibrary/resources/derivatives",
    ],
)
def test_housekeeping_folders_are_passed_over_unless_named(tmp_path, folder):
    lay_out(tmp_path, "Ada/a.jpg", "@bo/b.jpg", "Recycled/c.jpg", f"{folder}/x.jpg")
    assert found(tmp_path) == ["@bo/b.jpg", "Ada/a.jpg", "Recycled/c.jpg"]
    assert found(tmp_path / folder) == ["x.jpg"]


def test_what_is_passed_over_is_counted_by_kind(tmp_path, monkeypatch):
    lay_out(tmp_path, "a.JPG", "A.cr3", "b.heic", "b.DNG", "c.nef", "d.jxl", "e.psd", "f.mp4")
    monkeypatch.setattr(formats, "lacking", lambda extra: None)
    assert found(tmp_path) == ["a.JPG", "b.heic", "c.nef", "d.jxl"]
    monkeypatch.setattr(formats, "lacking", lambda extra: f"install {extra}")
    assert found(tmp_path, skipped=(skipped := Skipped())) == ["a.JPG", "b.heic"]
    assert skipped.lines() == [
        "passed over 2 camera raw files with a JPEG or HEIC of the same name",
        "passed over 1 camera raw file; to read such, install raw",
        "passed over 1 JPEG XL file; to read such, install jxl",
        "passed over 1 .psd picture, a format that mien does not read",
        "passed over 1 video",
    ]


@pytest.mark.parametrize("out", [".", "out"])
def test_an_output_folder_hides_the_copies_and_nothing_else(tmp_path, out):
    lay_out(tmp_path, "a.jpg", "out/b.jpg")
    folder = tmp_path / out
    for _ in range(2):
        originals = found(tmp_path, [folder])
        assert originals == ["a.jpg", "out/b.jpg"]
        outputs = Outputs(folder, [tmp_path])
        copies = [outputs.write(Path(name).stem, ".jpg", b"drawn") for name in originals]
    assert len(found(tmp_path)) == 4
    assert len(list(files_in([str(tmp_path)], Skipped()))) == 2
    copies[0].write_text("a new photo under a copy's name")
    assert len(found(tmp_path, [folder])) == 3


def test_an_output_folder_elsewhere_holds_only_the_outputs(tmp_path):
    Outputs(tmp_path / "input", [tmp_path / "in"]).write("a", ".jpg", b"drawn")
    assert os.listdir(tmp_path / "input") == ["a.jpg"]


def test_a_library_walk_gives_sizes_times_videos_and_sidecars(tmp_path):
    lay_out(tmp_path, "a.JPG", "a.jpg.XMP", "A.xmp", "b.png", "c.MOV", "sub/d.jpg", "sub/d.xmp")
    os.mkfifo(tmp_path / "b.xmp")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "dead.jpg").symlink_to("nowhere")
    (tmp_path / "loop.jpg").symlink_to("loop.jpg")
    paths = [str(tmp_path / name) for name in ("", "sub", "unplugged", "pipe")]
    files = list(files_in(paths, skipped := Skipped()))
    assert [
        (Path(file.path).name, file.is_video, [Path(each.path).name for each in file.sidecars])
        for file in files
    ] == [
        ("a.JPG", False, ["a.jpg.XMP", "A.xmp"]),
        ("b.png", False, []),
        ("c.MOV", True, []),
        ("d.jpg", False, ["d.xmp"]),
    ]
    for file in (*files, *files[0].sidecars):
        about = os.stat(file.path)
        assert (file.size, file.mtime_ns) == (about.st_size, about.st_mtime_ns)
    unreachable = [Path(path).name for path in skipped.unreachable]
    assert unreachable == ["dead.jpg", "loop.jpg", "unplugged", "pipe"]
    assert list(files_in([files[0].path], Skipped())) == files[:1]


def test_a_folder_that_cannot_be_listed_is_reported(tmp_path, monkeypatch):
    lay_out(tmp_path, "a.jpg", "locked/b.jpg")
    scandir = os.scandir

    def refusing(folder):
        if folder.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        assert found(tmp_path) == ["a.jpg", "locked"]
        assert len(list(files_in([str(tmp_path)], skipped := Skipped()))) == 1
    assert skipped.unreachable == {str(tmp_path / "locked"): "Permission denied"}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Con", "Con_"),
        ("aux.txt", "aux_.txt"),
        ("NUL .tar.gz", "NUL_ .tar.gz"),
        ("com¹", "com¹_"),
        ("Conor", "Conor"),
        ("a/b:c?", "a_b_c_"),
        ("..", "__"),
        ("", "_"),
        ("x" * 179 + " y", "x" * 179 + "_"),
    ],
)
def test_file_names_are_valid_on_windows(text, name):
    assert file_name(text) == name
