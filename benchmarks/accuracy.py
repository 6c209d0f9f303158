"""Accuracy of mien and its peers under the protocols of docs/evaluation.md. Each part gives
rows.
"""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import peers
from matplotlib.figure import Figure
from pages import ROOT, side_by_side

from mien.localization.locator import Locator
from mien.matching import neighbours
from mien.models import load_model
from mien.research.evaluation import datasets, finding, naming, strangers
from mien.research.evaluation import grouping as groups
from mien.research.evaluation.bench import Bench, prefixed
from mien.research.papers.howell.data import Faces, sweep
from mien.research.papers.howell.methods import by_default, by_paper, spread_of
from mien.research.training import calibration

RELIABILITY = "right where the probability is about "


def against_peers(data, protocol, folder, locator=None, score=0.6, others=False):
    finders = {
        "mien": finding.finder(locator or Locator()),
        "YuNet": peers.yunet_finder(data, score),
    }
    if others:
        finders |= {"Face Mesh": peers.face_mesh_finder(), "dlib": peers.dlib_finder()}
    return side_by_side({name: protocol(data / folder, find) for name, find in finders.items()})


def eyes(data):
    return against_peers(data, finding.eyes, "bioid", others=True)


def scenes(data):
    return against_peers(data, finding.scenes, "wider", finding.generous(Locator()), 0.05)


def false_faces(data):
    return [
        {"set": label} | row
        for label, folder in (("grey backgrounds", "backgrounds"), ("colour crops", "wider"))
        for row in against_peers(data, finding.false_faces, folder)
    ]


def profiles(data):
    return against_peers(data, finding.profiles, "pointing04", others=True)


@cache
def benches(data):
    theirs = load_model(peers.mobilefacenet_file(data))
    return {"mien": Bench(), "with MobileFaceNet": Bench(model=theirs)}


@cache
def calibrated_benches(data):
    """The same, with MobileFaceNet calibrated as the shipped embedding is."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    file = shutil.copy(peers.mobilefacenet_file(data), folder)
    calibration.calibrate([load_model(file).embedder], data, folder, Locator())
    return benches(data) | {"with MobileFaceNet": Bench(model=load_model(file))}


def both(protocol, folder, among):
    return side_by_side({name: protocol(folder, bench) for name, bench in among.items()})


def ours(data, protocol, folder):
    return protocol(data / folder, benches(data)["mien"])


def pairs(data):
    return both(naming.pairs, data / "lfw", benches(data))


def open_set(data):
    figures = {name: naming.open_set(data / "lfw", each) for name, each in benches(data).items()}
    figure = Figure((4, 3.6), layout="constrained")
    panel = figure.subplots()
    panel.plot([0, 1], [0, 1], color="0.7")
    for photos, label in ((3, "three photos each"), (1, "one photo each")):
        bins = [
            (float(key.split()[-1]), share / 100)
            for key, share in figures["mien"].items()
            if f"{photos} photos: {RELIABILITY}" in key
        ]
        panel.plot(*zip(*bins, strict=True), "o-", label=label)
    panel.set(xlabel="probability", ylabel="share right")
    panel.legend()
    figure.savefig(ROOT / "docs" / "reliability.png")
    return [row for row in side_by_side(figures) if RELIABILITY not in row["measure"]]


def by_face_recognition(folder):
    """The same-camera protocol under face_recognition's rule: the nearest photo within 0.6."""
    people = datasets.people_by_folder(folder, "s*/*.pgm").values()
    vectors = peers.dlib_vectors([path for paths in people for path in paths]).reshape(40, 10, -1)
    figures = {}
    for count in (20, 3, 1):
        distances = np.linalg.norm(vectors[:, :, None, None] - vectors[:count, :3], axis=-1)
        nearest = np.nan_to_num(distances, nan=np.inf).min(-1)
        named = nearest.min(-1) <= 0.6
        right = nearest.argmin(-1) == np.arange(40)[:, None]
        figures[f"{count} people: named rightly"] = finding.percent((named & right)[:count, 3:])
        figures[f"{count} people: named wrongly"] = finding.percent((named & ~right)[:count, 3:])
        figures[f"{count} people: strangers named"] = finding.percent(named[20:])
    return figures


def same_camera(data):
    theirs = by_face_recognition(data / "orl")
    return side_by_side(
        {"mien": ours(data, naming.same_camera, "orl"), "dlib, as in face_recognition": theirs}
    )


def poses(data):
    return both(naming.poses, data / "pointing04", calibrated_benches(data))


def children(data):
    return both(strangers.children, data / "fg-net", calibrated_benches(data))


def splits(data):
    sets = {"LFW": "lfw", "ORL": "orl", "Pointing'04": "pointing04"}
    return side_by_side({name: ours(data, naming.splits, path) for name, path in sets.items()})


def kinds(data):
    rows = {}
    for label, value in ours(data, strangers.kinds, "fairface").items():
        kind, column = label.split(": ")
        rows.setdefault(kind, {"kind": kind})[column] = value
    return list(rows.values())


def conditions(data):
    figures = prefixed("side light", ours(data, strangers.side_light, "yale-b"))
    return side_by_side({"mien": figures | ours(data, strangers.covered, "rof")})


def event(data):
    return both(strangers.event, data / "lfw", benches(data))


def intruders(data):
    return side_by_side({"mien": ours(data, strangers.intruders, "lfw")})


def grouping(data):
    figures = prefixed("LFW", ours(data, groups.grouping, "lfw/people"))
    with mock.patch.object(neighbours, "EXACT", 0):
        figures |= prefixed("LFW, approximate search", ours(data, groups.grouping, "lfw/people"))
    figures |= prefixed("ORL", ours(data, groups.grouping, "orl"))
    figures |= prefixed("people with one photo", ours(data, groups.singles, "lfw"))
    figures |= prefixed("family scenes", ours(data, groups.families, "wider"))
    return side_by_side({"mien": figures})


def clips(data):
    return side_by_side(
        {
            name: finding.clip(data / "clips" / name.lower(), Locator())
            for name in ("David", "FaceOcc2")
        }
    )


def sweeps(data):
    return side_by_side({"mien": ours(data, naming.sweeps, "pointing04")})


def classic(data):
    rows, every = [], datasets.pointing04(data / "pointing04")
    for test, variation, training in (
        (7, None, 50),
        (7, None, 20),
        (8, "offset", 100),
        (9, "size", 100),
    ):
        faces = Faces(sweep(every, 10, variation))
        masks = list(faces.splits(training, 5, 0))
        right = {
            name: [peers.by_classic(name, faces, mask) for mask in masks] for name in peers.CLASSIC
        }
        right["the paper's method"] = [by_paper(faces.usual, faces.people, mask) for mask in masks]
        right["mien's defaults"] = [by_default(faces, mask) for mask in masks]
        label = {"test": test, "training/test": f"{training}/{len(faces.people) - training}"}
        rows.append(label | {name: spread_of(trials)["mean"] for name, trials in right.items()})
    return rows


PARTS = (
    eyes,
    scenes,
    false_faces,
    profiles,
    pairs,
    open_set,
    same_camera,
    poses,
    children,
    splits,
    kinds,
    conditions,
    event,
    intruders,
    grouping,
    clips,
    sweeps,
    classic,
)
