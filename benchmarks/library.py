"""The photo library: what labels achieve, and its commands' times at 100,000 photos."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from crowds import collection, faces_of
from speed import small_gallery
from timing import MIEN, process

import mien
from mien.features.crops import THUMBNAIL
from mien.features.embedders import choose
from mien.gallery.changes import device_of, stamp_of
from mien.gallery.index import Index
from mien.media.folders import Skipped, files_in
from mien.pipeline import Analysis, Pipeline
from mien.research.evaluation import library as protocol
from mien.store import photos
from mien.store.database import Database


def labels(data):
    figures = protocol.library(data / "lfw")
    return [{"measure": name, "value": value} for name, value in figures.items()]


def first_scan(data):
    """Whole commands in turn, three times each, with 20 people enrolled."""
    kinds = {
        "LFW, 250x250": protocol.library_photos(data / "lfw")[1],
        "WIDER FACE scenes": sorted((data / "wider/WIDER_val/images").glob("*/*.jpg")),
    }
    rows = []
    for kind, paths in kinds.items():
        with tempfile.TemporaryDirectory() as top, small_gallery(data, top) as gallery:
            (album := Path(top) / "album").mkdir()
            for path in paths:
                shutil.copy(path, album)
            times = [
                process(
                    *MIEN, command, album, "--gallery", shutil.copy(gallery.path, f"{top}/copy")
                )[0]
                for _ in range(3)
                for command in ("identify", "scan")
            ]
        identify, scan = np.median(np.reshape(times, (3, 2)), axis=0).tolist()
        figures = {"identify, s": identify, "scan, s": scan, "ratio": scan / identify}
        rows.append({"photos": f"{len(paths):,} of {kind}", **figures})
    return rows


def large_library(data, folder, count=100_000, named=100):
    """The path of a gallery that has scanned `folder`/album and labelled its largest groups.

    Each photo has one face, with a real thumbnail and a vector spread like real ones. The files are
    links to a few real photos.
    """
    album, pipeline = Path(folder).resolve() / "album", Pipeline(embedder=choose(), crop=THUMBNAIL)
    real = sorted((data / "lfw/people").glob("A*/*.jpg"))[:200]
    real = [(path, found) for path in real if len((found := pipeline(path)).faces) == 1]
    for number in range(count):
        (inner := album / f"{number // 500:03}").mkdir(parents=True, exist_ok=True)
        if number < len(real):
            shutil.copy(real[number][0], inner / f"{number}.jpg")
        else:
            os.link(album / "000" / f"{number % len(real)}.jpg", inner / f"{number}.jpg")
    db, vectors = Database(Path(folder) / "large.mien"), faces_of(collection(count))
    with db.writing(create=True):
        Index(db, None, None).save_embedder(pipeline.embedder)
        for number, file in enumerate(files_in([str(album)], Skipped())):
            found = real[number % len(real)][1]
            entry = photos.File(file.path, stamp_of(file, ""), 0, device_of(album), str(number))
            face = photos.add_face(db, photos.add(db, entry, found.size), found.faces[0])
            looks = Analysis(vectors=vectors[[number]], quality=np.ones(1), crops=found.crops)
            photos.set_looks(db, {0: face}, looks, pipeline.embedder.key)
    db.close()
    with mien.Gallery(db.path) as gallery:
        gallery.scan(album)
        for number, group in enumerate(gallery.groups(named, offset=5)):
            gallery.label(f"Person {number}", group=group.group)
    return db.path


def many_scanned(data):
    with tempfile.TemporaryDirectory() as folder:
        return timed_commands(data, large_library(data, folder))


def timed_commands(data, path):
    def run(*words):
        return process(*MIEN, *words, "--gallery", path)

    def median(commands):
        return np.median([run(*words) for words in commands], axis=0).tolist()

    with mien.Gallery(path) as gallery:
        groups, (album,) = gallery.groups(3), gallery.folders()
    rows = {"`scan`, nothing changed": median([["scan"]] * 3)}
    for photo in sorted((data / "lfw/people").glob("Z*/*.jpg"))[:100]:
        shutil.copy(photo, album)
    rows["`scan`, 100 photos added"] = run("scan")
    rows["`find --person`"] = median(["find", "--person", f"Person {n}"] for n in range(5))
    rows["`find`, every photo"] = median([["find"]] * 3)
    rows["`find --like`"] = median([["find", "--like", photo]] * 3)
    rows[f"`label` a group of about {round(groups[1].size, -2):,}"] = median(
        ["label", f"Group {each.group}", "--group", each.group] for each in groups
    )
    rows["`label` a face"] = median(["label", "Person 0", "--face", n] for n in range(1, 4))
    rows["`groups`"] = median([["groups"]] * 3)
    rows["`people forget`"] = run("people", "forget", "Person 1")
    return [{"command": name, "seconds": s, "peak MB": peak} for name, (s, peak) in rows.items()]


PARTS = (labels, first_scan, many_scanned)
