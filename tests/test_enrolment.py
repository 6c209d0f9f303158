"""What enrolment checks before it believes a folder."""

import shutil

import pytest
from helpers import names

import mien


def test_an_intruder_names_nobody(tmp_path, photos):
    caught, doubted = [], []
    with mien.Gallery(tmp_path / "g") as gallery:
        for n in range(1, 21):
            reports = gallery.enroll(f"s{n}", photos(n + 20, 1, 2) + photos(n, 1, 2, 3, 4, 5))
            caught.append(all(report.doubted and report.warnings for report in reports[:2]))
            doubted.append(any(report.doubted for report in reports[2:]))
        named = [names(gallery.identify(*photos(n + 20, 1))) == [f"s{n}"] for n in range(1, 21)]
    assert sum(caught) >= 18
    assert sum(doubted) <= 1
    assert sum(named) <= 2


def test_a_doubted_photo_counts_once_it_is_confirmed(cli, gallery, photos):
    where = ("--gallery", gallery.path)
    out = " ".join(cli("enroll", *photos(22, 1), "--name", "s5", *where).out.split())
    assert "mien label s5 --face 10" in out
    assert names(gallery.identify(*photos(22, 2))) == [None]
    gallery.label("s5", face=10)
    assert names(gallery.identify(*photos(22, 2))) == ["s5"]


def lay_out(folder, paths):
    folder.mkdir(parents=True)
    for number, path in enumerate(paths):
        shutil.copy(path, folder / f"IMG_{number}.pgm")
    return folder


def test_each_persons_folder_is_not_a_folder_of_people(cli, photos, tmp_path):
    folders = [
        lay_out(tmp_path / "my people" / name, photos(n, *range(1, count + 1)))
        for name, n, count in (("Al", 4, 1), ("Bo Li", 5, 3))
    ]
    run = cli("enroll", *folders, "--gallery", tmp_path / "g")
    assert (run.status, run.out) == (2, "")
    assert "--name 'Bo Li'`" in run.err
    assert "my people'`" in run.err
    assert not (tmp_path / "g").exists()


@pytest.mark.parametrize("subjects", [(5, 6), (5, 6, 10, 22), (5, 5, 6, 10)])
def test_loose_photos_of_different_people_are_people(cli, photos, tmp_path, subjects):
    folder = lay_out(tmp_path / "staff", [photos(s, n)[0] for n, s in enumerate(subjects, 1)])
    assert cli("enroll", folder, "--gallery", tmp_path / "g").status == 0
    assert len(mien.Gallery(tmp_path / "g").people()) == len(subjects)


@pytest.mark.parametrize("name", ["unknown", " Unknown ", "\u200b", " "])
def test_a_name_must_be_one(gallery, photos, name):
    with pytest.raises(mien.OptionError):
        gallery.enroll(name, photos(22, 1))
