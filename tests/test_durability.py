"""Real processes that are killed, run out of room, or write at the same time."""

import resource
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from helpers import MIEN, names

import mien


def enrolling(folder, path, **options):
    command = [*MIEN, "enroll", folder, "--gallery", path, "--json"]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def counts_if_whole(path):
    with mien.Gallery(path) as gallery:
        people = gallery.people()
        assert len(gallery.matcher().network.views) == sum(people.values())
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("SELECT count(*) FROM crops").fetchall() == [
            (sum(people.values()),)
        ]
    return people


@pytest.fixture(scope="module")
def undisturbed(orl, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "g"
    enrolling(orl, path).communicate()
    return counts_if_whole(path)


def test_killed_within_a_write_again_and_again(orl, tmp_path, undisturbed):
    path, journal, caught = tmp_path / "g", tmp_path / "g-journal", 0
    for lines in (1, 60, 120, 180, 240):
        with enrolling(orl, path) as process:
            for _ in range(lines):
                process.stdout.readline()
            deadline = time.monotonic() + 1
            while not journal.exists() and time.monotonic() < deadline:
                pass
            process.kill()
        caught += journal.exists()
        assert counts_if_whole(path).items() <= undisturbed.items()
    assert caught
    enrolling(orl, path).communicate()
    assert counts_if_whole(path) == undisturbed


def test_no_room_left(orl, gallery, photos):
    room = gallery.path.stat().st_size + 150_000
    process = enrolling(
        orl,
        gallery.path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    _, message = process.communicate()
    assert process.returncode == 1
    assert "cannot use the gallery" in message
    assert "Traceback" not in message
    assert {"s1", "s5", "s6", "s10"} <= set(counts_if_whole(gallery.path))
    assert names(gallery.identify(*photos(10, 4))) == ["s10"]


def test_two_writers_at_once(orl, tmp_path, undisturbed):
    writers = [enrolling(orl, tmp_path / "g") for _ in range(2)]
    assert not any("error" in writer.communicate()[1] for writer in writers)
    assert counts_if_whole(tmp_path / "g") == undisturbed
