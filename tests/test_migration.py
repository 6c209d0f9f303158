"""Galleries of earlier formats open whole."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from helpers import FILES, names, query

import mien

CONTENT = (
    "SELECT faces.id, name, stranger, source, digest, points, jpeg FROM faces "
    "LEFT JOIN people ON person = people.id JOIN crops ON face = faces.id ORDER BY faces.id"
)
PEOPLE = {
    "format-1.mien": {"s5": 3, "sújeto 六": 2},
    "format-1-calibrated.mien": {"Zoë": 3, "s6": 3},
}


@pytest.fixture
def old(tmp_path):
    return shutil.copyfile(FILES / "format-1-calibrated.mien", tmp_path / "old")


def layout(path):
    return query(path, "SELECT name, sql FROM sqlite_master ORDER BY name")


@pytest.mark.parametrize("file", PEOPLE)
def test_format_1_opens_with_everyone_and_every_crop(file, gallery, photos, tmp_path):
    before = query(path := shutil.copyfile(FILES / file, tmp_path / "old"), CONTENT)
    with mien.Gallery(path) as opened:
        assert opened.people() == PEOPLE[file]
        first, second = PEOPLE[file]
        assert opened.faces(second)[4] == "s6/1.pgm"
        asked = [names(opened.identify(*photos(n, 4))) for n in (5, 6, 10)]
        assert asked == [[first], [second], [None]]
        assert opened.model.fit is not None
        assert query(path, CONTENT) == before
        assert opened.enroll("s10", photos(10, 1))[0].face_id > before[-1][0]
    assert layout(path) == layout(gallery.path)
    assert query(path, "PRAGMA user_version") == [(2,)]
    assert query(path, "PRAGMA foreign_key_check") == []


def test_forget_reaches_a_stranger_who_was_enrolled_in_format_1(old, photos):
    (jpeg,), (other,) = query(
        old, "SELECT jpeg FROM crops JOIN faces ON id = face WHERE stranger = 2"
    )
    query(old, "INSERT INTO people VALUES (9, 's22')")
    query(old, "UPDATE faces SET person = 9, stranger = NULL WHERE id = 9")
    with mien.Gallery(old) as gallery:
        assert names(gallery.identify(*photos(22, 2))) == ["s22"]
        gallery.forget("s22")
    assert not any(crop[900:930] in old.read_bytes() for crop in (jpeg, other))


@pytest.mark.parametrize("step", ["DROP TABLE faces_1", "PRAGMA user_version = 2"])
def test_a_kill_within_the_migration_loses_nothing(old, step):
    before = query(old, CONTENT), layout(old)
    program = f"""
import os, sys, mien
from mien.store.database import Database
run = Database.run
def dying(db, statement, *values):
    run(db, "PRAGMA cache_size = 1")  # so that pages reach the file before the commit
    result = run(db, statement, *values)
    return os._exit(9) if statement == {step!r} else result
Database.run = dying
mien.Gallery(sys.argv[1])"""
    assert subprocess.run([sys.executable, "-c", program, old]).returncode == 9
    assert (query(old, CONTENT), layout(old)) == before
    assert mien.Gallery(old).people() == {"Zoë": 3, "s6": 3}


def test_a_file_that_cannot_be_written_is_migrated_in_memory(old, photos, monkeypatch):
    connect, content = sqlite3.connect, old.read_bytes()

    def read_only(target, *arguments, **keywords):
        target = target if target == ":memory:" else f"file:{target}?mode=ro"
        return connect(target, *arguments, **keywords, uri=True)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with closing(mien.Gallery(old)) as gallery:
        assert names(gallery.identify(*photos(5, 4))) == ["Zoë"]
        with pytest.raises(mien.StorageError):
            gallery.rename("Zoë", "Ada")
        assert gallery.people() == {"Zoë": 3, "s6": 3}
    assert old.read_bytes() == content
