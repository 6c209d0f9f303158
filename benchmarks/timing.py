"""Inputs, and ways to time calls and whole processes."""

import os
import subprocess
import sys
import time

import numpy as np
from PIL import Image

MIEN = [sys.executable, "-m", "mien"]


def medians(calls, repeats):
    """Each call's median milliseconds, over interleaved repeats after one to warm up."""
    times = np.empty((repeats + 1, len(calls)))
    for repeat, column in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[column]()
        times[repeat, column] = time.perf_counter() - start
    return (1000 * np.median(times[1:], axis=0)).tolist()


def process(*command):
    """A command's seconds and peak megabytes, as a small parent sees them."""
    watch = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, peak = subprocess.check_output(
        [sys.executable, "-c", watch, *map(str, command)]
    ).split()
    return float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def thread_counts():
    return sorted(
        {1, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()}
    )


def portraits(data, size, faces, number=0):
    """A picture of LFW portraits in a grid, filling it; `number` chooses which."""
    paths = sorted((data / "lfw" / "people").glob("[M-Z]*/*_0001.jpg"))[number * faces :][:faces]
    columns = int(np.ceil(np.sqrt(faces * size[0] / size[1]))) if faces > 1 else 1
    rows = -(-faces // columns)
    width, height = size[0] // columns, size[1] // rows
    canvas, side = Image.new("RGB", size, "grey"), min(width, height)
    for place, path in enumerate(paths):
        corner = place % columns * width + (width - side) // 2, place // columns * height
        canvas.paste(Image.open(path).resize((side, side)), corner)
    return np.asarray(canvas)


def room(data, size, number=0):
    """A Pointing'04 photo, one face in a room, at any size."""
    path = sorted((data / "pointing04").glob("*/*1??+0+0.jpg"))[number]
    return np.asarray(Image.open(path).resize(size))
