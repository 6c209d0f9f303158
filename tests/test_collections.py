import shutil
import subprocess
import time

import numpy as np
import pytest
from helpers import MIEN, names, unit_vectors

import mien
from mien.batch.survey import Survey
from mien.features.embedders import unit
from mien.research.evaluation.naming import pair_figures
from mien.threads import spread


@pytest.fixture
def album(tmp_path, photos):
    (folder := tmp_path / "album").mkdir()
    for person, count in ((5, 6), (22, 5), (10, 4), (35, 1)):
        for path in photos(person, *range(4, 4 + count)):
            shutil.copy(path, folder / f"<b>{person}-{path.name}")
    return folder


def test_grouping_finds_the_people_and_leaves_the_rest_alone():
    rng = np.random.default_rng(0)
    people = [unit_vectors(rng, 1, count, 0.5)[0] for count in (60, 9, 2, *[1] * 50)]
    wanted = [1] * 60 + [2] * 9 + [3] * 2 + [None] * 50
    order = rng.permutation(len(wanted))
    assert mien.group(np.vstack(people)[order]) == [wanted[n] for n in order]
    assert (mien.group([]), mien.group(people[-1])) == ([], [None])


def test_bursts_of_near_copies_join_up():
    rng = np.random.default_rng(0)
    bursts = unit_vectors(rng, 1, 3, 0.5)[0].repeat(40, 0) + rng.normal(0, 1e-4, (120, 128))
    assert set(mien.group(bursts)) == {1}


def test_odd_views_of_one_person_do_not_split_their_group():
    rng = np.random.default_rng(0)
    usual = unit_vectors(rng, 1, 200, 0.9)[0]
    odd = usual.mean(0) + unit_vectors(rng, 12, 2, 0.1).reshape(24, -1) * 1.5
    groups = mien.group(np.vstack([usual, unit(odd)]))
    assert groups[:200] == [1] * 200
    assert len(set(groups)) > 10


def test_people_from_one_camera_are_seldom_merged(photos):
    who = [n for n in range(1, 41) for _ in range(5)]
    vectors = [mien.describe(path)[0] for n in range(1, 41) for path in photos(n, 1, 2, 3, 4, 5)]
    figures = pair_figures(who, mien.group(vectors))
    assert figures["pair precision"] > 93  # one merged couple costs 6 points
    assert figures["pair recall"] > 75


def test_cluster_then_rename_then_enroll(cli, album, tmp_path, photos):
    out = tmp_path / "groups"
    for _ in range(2):
        run = cli("cluster", album, "--out", out, "--json")
    assert [line["faces"][0]["group"] for line in run.lines] == [1] * 6 + [3] * 4 + [2] * 5 + [None]
    assert sorted(path.name for path in out.iterdir()) == [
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
    assert {path.name for path in out.parent.iterdir()} == {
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
    done, examine = [], Survey.__call__

    def counted(survey, path):
        done.append(path)
        if len(done) == 7:
            raise KeyboardInterrupt
        return examine(survey, path)

    monkeypatch.setattr(Survey, "__call__", counted)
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
        victim.kill()
        lines += process.stdout.readlines()
        assert not victim.is_alive()
    assert "".join(lines) == wanted
    assert process.returncode == 0
