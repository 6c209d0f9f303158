import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from helpers import MIEN, names

import mien
from mien.batch import running
from mien.batch.analysing import Analyse
from mien.threads import spread


@pytest.fixture
def album(tmp_path, photos):
    (folder := tmp_path / "album").mkdir()
    for person, count in ((5, 6), (22, 5), (10, 4), (35, 1)):
        for path in photos(person, *range(4, 4 + count)):
            shutil.copy(path, folder / f"<b>{person}-{path.name}")
    return folder


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_cluster_then_rename_then_enroll(cli, album, tmp_path, photos):
    out = tmp_path / "groups"
    for _ in range(2):
        run = cli("cluster", album, "--out", out, "--json")
    assert [line["faces"][0]["group"] for line in run.lines] == [1] * 6 + [3] * 4 + [2] * 5 + [None]
    assert visible(out) == [
        "index.html",
        "unnamed-0001",
        "unnamed-0002",
        "unnamed-0003",
    ]
    page = (out / "index.html").read_text()
    assert page.count('src="data:image/jpeg') == page.count("src=") == 3
    assert "<b>" not in page
    assert "&lt;b&gt;22-4.pgm" in page
    (out / "unnamed-0002").rename(out / "Bo")
    assert cli("enroll", out).status == 0
    with mien.Gallery() as gallery:
        assert gallery.people() == {"Bo": 5}
        assert names(gallery.identify(*photos(22, 1))) == ["Bo"]


def test_a_gallery_names_groups_and_no_name_leaves_the_folder(cli, album, gallery, tmp_path):
    gallery.rename("s5", "../<i>Ada")
    (out := tmp_path / "groups" / "unnamed-0002").mkdir(parents=True)
    (out / "mine.jpg").write_text("mine")
    (out.parent / "index.html").write_text("mine")
    run = cli("cluster", album, "--out", out.parent, "--gallery", gallery.path)
    assert "../<i>Ada" in run.out
    assert set(visible(out.parent)) == {
        "_.__i_Ada",
        "s10",
        "unnamed-0002",
        "unnamed-0002-2",
        "index.html",
        "index-2.html",
    }
    assert (out.parent / "index.html").read_text() == "mine"
    assert "<i>" not in (out.parent / "index-2.html").read_text()


@pytest.mark.parametrize("command", ["locate", "identify", "cluster"])
def test_an_interrupted_run_does_not_redo_finished_files(
    cli, album, gallery, tmp_path, monkeypatch, command
):
    arguments = [
        command,
        album,
        "--json",
        "--threads",
        "1",
        *["--gallery", gallery.path] * (command != "locate"),
    ]
    wanted = cli(*arguments).out
    arguments += ["--out" if command == "cluster" else "--resume", tmp_path / "kept"]
    done, examine = [], Analyse.__call__

    def counted(work, path):
        done.append(path)
        if len(done) == 7:
            raise KeyboardInterrupt
        return examine(work, path)

    monkeypatch.setattr(Analyse, "__call__", counted)
    assert cli(*arguments).status != 0
    assert cli(*arguments).out == wanted
    assert len(done) == 16 + 1


def test_resuming_notices_changes_and_spares_other_files(cli, album, photos, gallery, tmp_path):
    arguments = ["locate", album, "--json", "--resume", tmp_path / "kept"]
    cli(*arguments)
    shutil.copy(*photos(30, 1), next(album.iterdir()))
    assert cli(*arguments).out == cli(*arguments[:3]).out
    assert not any(line["faces"] for line in cli(*arguments, "--min-face", 300).lines)
    content = gallery.path.read_bytes()
    assert cli(*arguments[:4], gallery.path).status == 2
    assert gallery.path.read_bytes() == content


def test_a_resume_file_of_the_first_release_starts_afresh(cli, album, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old")) as old:
        old.executescript(
            f"PRAGMA application_id = {int.from_bytes(b'mieJ')}; PRAGMA journal_mode = WAL;"
            "CREATE TABLE results (key BLOB PRIMARY KEY, fields TEXT, vectors BLOB);"
        )
    arguments = ["describe", album, "--json"]
    assert cli(*arguments, "--resume", tmp_path / "old") == cli(*arguments)
    assert cli(*arguments, "--resume", tmp_path / "old") == cli(*arguments)
    assert (tmp_path / "old").stat().st_mode & 0o777 == 0o600


@pytest.fixture
def sorted_out(cli, album, tmp_path):
    """Groups of which the user has named and enrolled two, and what runs both commands again."""
    out = tmp_path / "groups"
    cli("cluster", album, "--out", out)
    (out / "unnamed-0001").rename(out / "Dad")
    (out / "unnamed-0002").rename(out / "Bo")
    assert cli("enroll", out).status == 0

    def again():
        runs = cli("enroll", out), cli("cluster", album, "--out", out), cli("enroll", out)
        assert [run.status for run in runs] == [0] * 3
        return mien.Gallery().people()

    return out, again


def test_an_old_folder_undoes_no_rename_removal_or_forgetting(sorted_out):
    out, again = sorted_out
    with mien.Gallery() as gallery:
        gallery.rename("Dad", "Bo Smith Jr.")
        gallery.remove(min(gallery.faces("Bo Smith Jr.")))
        gallery.forget("Bo")
    assert again() == again() == {"Bo Smith Jr.": 5}
    assert visible(out) == ["Bo", "Bo Smith Jr_", "index.html", "unnamed-0003"]


def test_names_that_differ_in_case_get_folders_of_their_own(cli, album, gallery, tmp_path):
    gallery.rename("s5", "Ada")
    gallery.rename("s10", "ada")
    out, where = tmp_path / "groups", ("--gallery", gallery.path)
    cli("cluster", album, "--out", out, *where)
    assert visible(out) == ["Ada", "ada-2", "index.html", "unnamed-0002"]
    cli("enroll", out, *where)
    assert list(gallery.people()) == ["Ada", "ada", "s6"]
    assert gallery.people()["ada"] > 3


def test_unnamed_folders_follow_the_photos_and_deleted_strays_stay_out(
    cli, album, photos, tmp_path
):
    out = tmp_path / "groups"
    cli("cluster", album, "--out", out)
    (stray := min((out / "unnamed-0001").iterdir())).unlink()
    for path in photos(10, 1, 2, 3):
        shutil.copy(path, album)
    cli("cluster", album, "--out", out)
    folders = [out / name for name in visible(out)[1:]]
    assert [len(visible(folder)) for folder in folders] == [7, 5, 5]
    assert not list(out.glob(f"*/{stray.name}"))
    assert {path.stat().st_mode & 0o077 for path in (out, *out.rglob("*"))} == {0}


def test_cluster_never_writes_among_the_photos(cli, album):
    before = visible(album)
    assert cli("cluster", album, "--out", album).status == 2
    assert visible(album) == before
    counts = [len(cli("cluster", album, "--out", album / "g", "--json").lines) for _ in range(2)]
    assert counts == [16, 16]


def test_windows_gets_no_more_processes_than_it_can_wait_for(monkeypatch):
    mien.set_threads(128)
    assert running.process_count() == 128
    monkeypatch.setattr(running.sys, "platform", "win32")
    assert running.process_count() == 61


def test_work_streams_in_order():
    mien.set_threads(3)
    taken = []
    results = spread(
        lambda n: time.sleep(0.002 * (n % 3)) or n, (taken.append(n) or n for n in range(10**9))
    )
    assert [next(results) for _ in range(20)] == list(range(20))
    assert len(taken) < 40


def test_a_dask_cluster_gives_the_same_output_though_a_worker_dies(orl, gallery):
    from distributed import LocalCluster

    command = [*MIEN, "identify", orl, orl, "--json", "--gallery", gallery.path]
    wanted = subprocess.check_output(command, text=True)
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        subprocess.Popen(
            [*command, "--scheduler", cluster.scheduler_address], stdout=subprocess.PIPE, text=True
        ) as process,
    ):
        lines = [process.stdout.readline() for _ in range(100)]
        victim = cluster.workers[0].process.process
        os.kill(victim.pid, signal.SIGKILL)
        lines += process.stdout.readlines()
        assert not victim.is_alive()
    assert "".join(lines) == wanted
    assert process.returncode == 0
