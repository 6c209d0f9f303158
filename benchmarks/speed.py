"""mien's time against its peers', interleaved on the same inputs. Run on an idle machine."""

import compileall
import sys
import tempfile
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import peers
from PIL import Image
from timing import MIEN, medians, portraits, process, room, thread_counts

import mien
from mien.research.evaluation import datasets

PICTURES = (
    ("160x120, one face", partial(room, size=(160, 120)), 40),
    ("640x480, one face", partial(room, size=(640, 480)), 30),
    ("1920x1080, one face", partial(room, size=(1920, 1080)), 8),
    ("1920x1080, fifty faces", partial(portraits, size=(1920, 1080), faces=50), 5),
    ("4000x3000, five faces", partial(portraits, size=(4000, 3000), faces=5), 2),
)


def locate(data):
    rows = []
    for threads in thread_counts():
        mien.set_threads(threads)
        cv2.setNumThreads(threads)
        opencv = peers.yunet_finder(data, 0.6)
        for label, make, repeats in PICTURES:
            times = []
            for pixels in (make(data, number=number) for number in range(3)):
                calls = [
                    partial(mien.locate, pixels),
                    peers.bare_yunet(data, pixels, threads),
                    partial(opencv, pixels),
                ]
                times.append(medians(calls, repeats))
            ours, bare, whole = np.mean(times, axis=0)
            rows.append(
                {
                    "picture": label,
                    "threads": threads,
                    "mien, ms": ours,
                    "YuNet, ms": bare,
                    "times as fast": bare / ours,
                    "YuNet in OpenCV, ms": whole,
                }
            )
    return rows


def finders(data):
    mien.set_threads(1)
    cv2.setNumThreads(1)
    pixels = room(data, (640, 480))
    calls = {
        "`mien.locate`": partial(mien.locate, pixels),
        "YuNet's bare network, ONNX Runtime": peers.bare_yunet(data, pixels, 1),
        "YuNet's bare network, OpenVINO": peers.under_openvino(
            peers.yunet_file(data), peers.yunet_input(pixels)
        ),
        "YuNet in OpenCV": partial(peers.yunet_finder(data, 0.6), pixels),
        "Face Mesh": partial(peers.face_mesh_finder(), pixels),
        "dlib": partial(peers.dlib_finder(), pixels),
    }
    times = medians(list(calls.values()), 30)
    return [
        {"call": name, "time, over that of `mien.locate`": ms / times[0]}
        for name, ms in zip(calls, times, strict=True)
    ][1:]


def small_gallery(data, folder):
    gallery = mien.Gallery(Path(folder) / "gallery")
    list(
        gallery.enroll_many(
            {f"s{n}": [data / f"orl/s{n}/{k}.pgm" for k in (1, 2, 3)] for n in range(1, 21)}
        )
    )
    return gallery


def identify(data):
    rows = []
    with tempfile.TemporaryDirectory() as folder, small_gallery(data, folder) as gallery:
        for threads in thread_counts():
            mien.set_threads(threads)
            describe = peers.bare_mobilefacenet(data, threads)
            for label, make, repeats in (PICTURES[1], PICTURES[3]):
                pixels = make(data)
                ours, find, each = medians(
                    [
                        partial(gallery.identify, pixels),
                        peers.bare_yunet(data, pixels, threads),
                        describe,
                    ],
                    repeats,
                )
                theirs = find + each * len(mien.locate(pixels))
                rows.append(
                    {
                        "picture": label,
                        "threads": threads,
                        "mien, ms": ours,
                        "YuNet and MobileFaceNet, ms": theirs,
                        "times as fast": theirs / ours,
                    }
                )
    return rows


def cold_start(data):
    compileall.compile_dir(Path(mien.__file__).parent, quiet=1)  # as installing does
    with tempfile.TemporaryDirectory() as folder, small_gallery(data, folder) as gallery:
        Image.fromarray(room(data, (640, 480))).save(photo := Path(folder) / "photo.jpg")
        commands = {
            "`mien identify` on one photo": [*MIEN, "identify", photo, "--gallery", gallery.path],
            "importing NumPy, Pillow and ONNX Runtime": [
                sys.executable,
                "-c",
                "import numpy, PIL.Image, onnxruntime",
            ],
        }
        runs = np.median(
            [[process(*command) for command in commands.values()] for _ in range(9)], axis=0
        )
    return [
        {"process": name, "ms": 1000 * seconds, "peak MB": peak}
        for name, (seconds, peak) in zip(commands, runs, strict=True)
    ]


def drifting(pixels, count):
    """Frames in which a picture sways to and fro."""
    return [
        np.roll(pixels, round(pixels.shape[1] / 40 * np.sin(n / 8)), axis=1) for n in range(count)
    ]


def filmed(folder, size):
    """The labelled frames of a real clip, enlarged."""
    video, boxes = datasets.clip(folder)
    with av.open(str(video)) as clip:
        return [
            np.asarray(frame.to_image().resize(size))
            for frame in list(clip.decode(video=0))[-len(boxes) :]
        ]


def tracking(data):
    rows = []
    mien.set_threads(1)
    clips = {
        f"{width}x{height}, {label}": partial(drifting, make(data, (width, height)), 100)
        for width, height in ((640, 480), (1920, 1080))
        for label, make in (("one face", room), ("five faces", partial(portraits, faces=5)))
    } | {
        f"{name} at 640x480": partial(filmed, data / "clips" / name.lower(), (640, 480))
        for name in ("David", "FaceOcc2")
    }
    for label, make in clips.items():
        frames = make()
        ours, bare = medians(
            [lambda frames=frames: list(mien.track(frames)), peers.bare_yunet(data, frames[0], 1)],
            5,
        )
        ours /= len(frames)
        rows.append(
            {
                "clip": label,
                "mien, frames/s": 1000 / ours,
                "YuNet, frames/s": 1000 / bare,
                "times as fast": bare / ours,
            }
        )
    return rows


PARTS = (locate, finders, identify, cold_start, tracking)
