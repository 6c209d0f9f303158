"""Real processes that are killed, run out of room, or write at the same time."""

import os
import resource
import sqlite3
import subprocess
import sys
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
        assert len(gallery.vectors(gallery.examples())[1]) == sum(people.values())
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


def test_forgetting_on_a_full_disk_is_finished_by_running_it_again(gallery, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    untouched = temporary.stat().st_mtime_ns
    with mien.Gallery(gallery.path) as other:
        other.add_person("padding" * 600_000)  # more than SQLite would rebuild in its cache

    def forget(limit):
        return subprocess.run(
            [*MIEN, "people", "forget", "s5", "--gallery", gallery.path],
            capture_output=True,
            text=True,
            env=os.environ | dict.fromkeys(("TMPDIR", "SQLITE_TMPDIR"), str(temporary)),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )

    first = forget(1_000_000)  # too little for a journal of every page
    assert (first.returncode, "run this again" in first.stderr) == (1, True)
    assert "s5" not in gallery.people()
    assert [forget(resource.RLIM_INFINITY).returncode for _ in range(2)] == [0, 2]
    assert temporary.stat().st_mtime_ns == untouched


def test_a_killed_scan_goes_on_where_it_was(orl, tmp_path):
    program = (
        "import mien, os, sys\n"
        "from mien.gallery import scanning\n"
        "scanning.SAVE_SECONDS = 0.02\n"
        "die = lambda stage, done, total: done < 40 or os._exit(9)\n"
        "mien.Gallery(sys.argv[1]).scan(sys.argv[2:], progress=die)"
    )
    folders = [orl / f"s{n}" for n in (5, 6, 10, 22, 35)]
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "g", *folders]).returncode == 9
    with mien.Gallery(tmp_path / "g") as gallery:
        report = gallery.scan()
        assert report.unchanged > 10
        assert report.read + report.unchanged == len(gallery.find()) == 50
        assert len(gallery.groups()) >= 5


def test_two_writers_at_once(orl, tmp_path, undisturbed):
    writers = [enrolling(orl, tmp_path / "g") for _ in range(2)]
    assert not any("error" in writer.communicate()[1] for writer in writers)
    assert counts_if_whole(tmp_path / "g") == undisturbed
