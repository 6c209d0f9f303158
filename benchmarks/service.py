"""`mien serve`: what HTTP adds, how it stands up to load, and the page on a large library."""

import http.client
import io
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from library import large_library
from PIL import Image
from speed import small_gallery
from timing import MIEN, medians, room, thread_counts

import mien

CLIENTS = 16
CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)

SHOWN = """() => {
  const main = document.querySelector("main:not([aria-busy]):has(h1)");
  const inView = (image) => image.getBoundingClientRect().top < innerHeight;
  const images = main ? [...main.querySelectorAll("img")].filter(inView) : [];
  return main && images.every((image) => image.naturalWidth) && performance.now();
}"""
"""The milliseconds since the page was asked for, once it is there with every picture in view."""

ANSWER = """(key) => new Promise((resolve) => {
  const start = performance.now();
  new MutationObserver(() => resolve(performance.now() - start))
    .observe(document.getElementById("toast"), { childList: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""
"""The milliseconds from a key to the word that the answer is stored."""


class Client:
    """One connection, kept open."""

    def __init__(self, url):
        parts = urlsplit(url)
        self.connection = http.client.HTTPConnection(parts.netloc)
        self.token = parts.fragment.removeprefix("token=")

    def call(self, method, route, body=None):
        kind = "application/json" if isinstance(body, dict) else "application/octet-stream"
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"x-api-key": self.token, "content-type": kind}
        self.connection.request(method, f"/api/{route}", content, headers)
        reply = self.connection.getresponse()
        return reply.status, reply.read()

    def ok(self, method, route, body=None):
        status, content = self.call(method, route, body)
        if status >= 300:
            raise RuntimeError(f"{route}: {status} {content}")
        return json.loads(content)


@contextmanager
def server(gallery):
    """A server's process and its address, with the token."""
    command = [*MIEN, "serve", "--gallery", gallery, "--port", "0"]
    environment = os.environ | {"MIEN_TOKEN": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


@contextmanager
def on_cores(number):
    """Keep this thread, and the threads and processes that it starts, to some of the cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:number])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def jpeg(data):
    Image.fromarray(room(data, (640, 480))).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def requests_a_second(url, picture, seconds, clients=6):
    def ask(_):
        client, done = Client(url), 0
        while time.perf_counter() < end:
            client.ok("POST", "identify", picture)
            done += 1
        return done

    end = time.perf_counter() + seconds
    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(ask, range(clients))) / seconds


def http_speed(data, repeats=500, seconds=15):
    """`identify` on a 640x480 JPEG. The clients share the server's cores."""
    picture, rows = jpeg(data), []
    with tempfile.TemporaryDirectory() as folder, small_gallery(data, folder) as gallery:
        for cores in thread_counts():
            mien.set_threads(cores)
            with on_cores(cores), server(gallery.path) as (_, url):
                client = Client(url)
                calls = [
                    lambda: gallery.identify(picture),
                    lambda client=client: client.ok("POST", "identify", picture),
                ]
                direct, served = medians(calls, repeats)
                rate = requests_a_second(url, picture, seconds)
            rows.append(
                {
                    "cores": cores,
                    "library call, ms": direct,
                    "over HTTP, ms": served,
                    "added, ms": served - direct,
                    "requests a second": rate,
                    "times one core's": rate / (rows[0]["requests a second"] if rows else rate),
                }
            )
    return rows


def work(url, number, portraits, stop):
    """Enrol, identify, rename and forget until the server is gone.

    Returns the statuses, and for each name that was acknowledged whether it should be there.
    """
    client, statuses, expected = Client(url), Counter(), {}

    def call(method, route, body=None, **then):
        for name in then:
            expected.pop(name, None)  # unknown, if the server dies during the call
        status, content = client.call(method, route, body)
        statuses[status] += 1
        if status < 300:
            expected.update(then)
            return json.loads(content)

    try:
        for turn in count():
            picture = portraits[(number + CLIENTS * turn) % len(portraits)].read_bytes()
            name, later = f"c{number}t{turn}", f"c{number}t{turn}r"
            if not call("POST", f"enroll?name={name}&pick=central", picture, **{name: True}):
                continue
            call("POST", "identify", picture)
            if groups := call("GET", f"groups?limit=1&offset={number}"):
                call("POST", "label", {"name": name, "faces": groups[0]["faces"][:1]})
            call("POST", "people/rename", {"name": name, "to": later}, **{name: False, later: True})
            if turn % 10:
                call("DELETE", f"people?name={later}", **{later: False})
    except (OSError, http.client.HTTPException):
        if not stop.is_set():
            raise
    return statuses, expected


def http_load(data, seconds=300):
    """16 clients at work beside scans that read 2,000 photos again and again; then a kill."""
    portraits = sorted((data / "lfw/people").glob("[M-Z]*/*_0001.jpg"))
    with tempfile.TemporaryDirectory() as folder:
        (album := Path(folder) / "album").mkdir()
        for path in sorted((data / "lfw/people").glob("*/*.jpg"))[:2000]:
            shutil.copy(path, album)
        stop, memory = threading.Event(), []
        with ThreadPoolExecutor(CLIENTS) as pool, server(f"{folder}/g.mien") as (process, url):
            client, end = Client(url), time.perf_counter() + seconds
            client.ok("POST", "scan", {"folders": [str(album)]})
            jobs = [pool.submit(work, url, n, portraits, stop) for n in range(CLIENTS)]
            while time.perf_counter() < end:
                if (scan := client.ok("GET", "scan"))["state"] == "failed":
                    raise RuntimeError(scan["cause"])
                if scan["state"] == "finished":
                    for path in album.iterdir():
                        with path.open("ab") as file:
                            file.write(b"\0")
                    client.ok("POST", "scan", {})
                memory.append(psutil.Process(process.pid).memory_info().rss / 2**20)
                time.sleep(0.5)
            stop.set()
        results = [job.result() for job in jobs]
        with mien.Gallery(f"{folder}/g.mien") as gallery:
            names = set(gallery.names())
    statuses = sum((counts for counts, _ in results), Counter())
    expected = {name: there for _, each in results for name, there in each.items()}
    fifths = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, 5))
    figures = {
        "requests": statuses.total(),
        "refused with a 4xx": sum(n for status, n in statuses.items() if 400 <= status < 500),
        "refused with a 503": statuses[503],
        "failed with a 500": statuses[500],
        "names checked after the kill": len(expected),
        "of those, lost or back": sum((name in names) != there for name, there in expected.items()),
        "MB in each fifth of the run": fifths,
    }
    return [{"measure": name, "value": value} for name, value in figures.items()]


def page_times(gallery, repeats=5):
    from playwright.sync_api import sync_playwright

    with server(gallery) as (_, url), sync_playwright() as playwright:
        client, home = Client(url), url.partition("#")[0]
        person, group = client.ok("GET", "people")[0], client.ok("GET", "groups?limit=1")[0]
        views = {
            "People": "people",
            f"A person of {person['confirmed']:,} faces": f"person?name={person['name']}",
            f"A group of {group['size']:,} faces": f"group/{group['group']}",
            "Photos": "photos",
            "Photos with a person": f"photos?person={person['name']}",
            "Review": "review",
        }
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS.split()
        ).new_page(viewport={"width": 1280, "height": 800})
        page.goto(url)

        def opening(view):
            page.goto("about:blank")
            page.goto(f"{home}#/{view}")
            return page.wait_for_function(SHOWN).json_value()

        def answering(key):
            page.wait_for_timeout(700)  # a look at the faces
            return page.evaluate(ANSWER, key)

        times = {name: [opening(view) for _ in range(repeats)] for name, view in views.items()}
        times["Yes, until it is stored"] = [answering("y") for _ in range(2 * repeats)]
        times["No, until it is stored"] = [answering("n") for _ in range(2 * repeats)]
    return [
        {"page or answer": name, "median, ms": round(np.median(ms)), "slowest, ms": round(max(ms))}
        for name, ms in times.items()
    ]


def page_speed(data):
    """Each page loaded afresh in Chromium, on 100,000 faces of which 100 people's are named."""
    with tempfile.TemporaryDirectory() as folder:
        return page_times(large_library(data, folder))


PARTS = (http_speed, http_load, page_speed)
