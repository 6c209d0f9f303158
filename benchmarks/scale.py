"""Time and memory on large inputs. Run on an idle machine."""

import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import peers
from PIL import Image
from speed import small_gallery
from timing import MIEN, medians, process, room, thread_counts

import mien
from mien.features.crops import Crop
from mien.features.embedders import choose, unit
from mien.gallery.index import Index
from mien.media.images import load
from mien.pipeline import Pipeline
from mien.store import faces, people
from mien.store.database import Database

LOOP = """
import cv2, pathlib, sys
folder, model, shrink = sys.argv[1], sys.argv[2], 20 / float(sys.argv[3])
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
detector = cv2.FaceDetectorYN.create(model, "", (320, 320), 0.6)
for path in pathlib.Path(folder).iterdir():
    image = cv2.imread(str(path))
    if shrink < 1:
        image = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    detector.setInputSize(image.shape[1::-1])
    detector.detect(image)
"""


def random_people(number, views):
    rng = np.random.default_rng(0)
    shape = (number, views, 128)
    return unit(
        rng.standard_normal((number, 1, 128), np.float32)
        + 0.7 * rng.standard_normal(shape, np.float32)
    )


def large_gallery(data):
    """10,000 people of three random vectors each, with a real crop for every face."""
    mien.set_threads(1)
    picture, pipeline = load(room(data, (640, 480))), Pipeline(embedder=choose())
    face = mien.locate(picture)[0]
    crop = Crop.of(picture, face)
    with tempfile.TemporaryDirectory() as folder:
        db = Database(path := Path(folder) / "gallery")
        with db.writing(create=True):
            Index(db, None, None).save_embedder(pipeline.embedder)
            for name, views in enumerate(random_people(10_000, 3)):
                person = people.add(db, str(name))
                for vector in views:
                    entry = faces.Entry("", "", crop, vector, 1)
                    faces.add(db, entry, pipeline.embedder.key, person=person)
        db.close()
        (opening,) = medians([lambda: mien.Gallery(path).recognizer()], 3)
        with mien.Gallery(path) as gallery:
            recognizer, found = gallery.recognizer(), pipeline.describe(picture, [face])
            matching, describing = medians(
                [
                    lambda: recognizer.ask(found.vectors, 0.01, found.quality),
                    lambda: pipeline.describe(picture, [face]),
                ],
                200,
            )
            numbers = count(1)
            (adding,) = medians(
                [lambda: gallery.enroll(f"s{(n := next(numbers))}", data / f"orl/s{n}/1.pgm")], 20
            )
        peak = process(*MIEN, "identify", data / "orl/s1/2.pgm", "--gallery", path)[1]
        figures = {
            "opening, ms": opening,
            "matching a face, ms": matching,
            "describing a face, ms": describing,
            "enrolling a newcomer from one photo, ms": adding,
            "peak memory of `mien identify`, MB": peak,
            "file, MB": path.stat().st_size / 1e6,
        }
    return [{"measure": name, "value": value} for name, value in figures.items()]


def large_photos(data):
    """Scenes enlarged to 12 megapixels, with sensor-like noise so that the files are of
    usual size.
    """
    rng, rows = np.random.default_rng(0), []
    noise = rng.normal(0, 3, (3000, 4000, 1)).astype(np.int16)
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted((data / "wider/WIDER_val/images").glob("*/*.jpg"))[::16]:
            pixels = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000))) + noise
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
                Path(folder) / path.name, quality=92
            )
            for copy in "ab":
                (Path(folder) / f"{copy}{path.name}").hardlink_to(Path(folder) / path.name)
        photos = len(list(Path(folder).iterdir()))
        for smallest in (20, 80):
            ours = process(*MIEN, "locate", folder, "--json", "--min-face", smallest)[0]
            theirs = process(sys.executable, "-c", LOOP, folder, peers.yunet_file(data), smallest)[
                0
            ]
            rows.append(
                {
                    "smallest face": smallest,
                    "mien, photos/s": photos / ours,
                    "OpenCV loop, photos/s": photos / theirs,
                    "times as fast": theirs / ours,
                }
            )
    return rows


def many_photos(data):
    folders, rows = sorted((data / "lfw/people").iterdir()), []
    photos = sorted((data / "lfw/people").glob("*/*.jpg"))
    tenth = folders[: folders.index(photos[1300].parent)]
    most = thread_counts()[-1]
    with tempfile.TemporaryDirectory() as folder, small_gallery(data, folder) as gallery:
        for command in (["locate"], ["identify", "--gallery", gallery.path]):
            runs = [(tenth, most), ([data / "lfw/people"], most)]
            for paths, threads in runs + [([data / "lfw/people"], 1)] * (command == ["locate"]):
                seconds, peak = process(*MIEN, *command, *paths, "--json", "--threads", threads)
                number = sum(1 for path in paths for _ in path.rglob("*.jpg"))
                rows.append(
                    {
                        "command": command[0],
                        "photos": number,
                        "threads": threads,
                        "seconds": seconds,
                        "photos/s": number / seconds,
                        "peak MB": peak,
                    }
                )
    return rows


def long_video(data):
    program = (
        "import mien, sys\n"
        "frames = (f.image for _ in range(int(sys.argv[2])) for f in mien.track(sys.argv[1]))\n"
        "mien.appearances(mien.track(frames))"
    )
    runs = {
        times: process(sys.executable, "-c", program, data / "clips/david/david.webm", times)
        for times in (1, 10)
    }
    return [{"David, times over": times, "peak MB": peak} for times, (_, peak) in runs.items()]


PARTS = (large_gallery, large_photos, many_photos, long_video)
