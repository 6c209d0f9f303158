"""Servers for the tests, each on a free port of loopback."""

import os
import subprocess
import threading
from contextlib import contextmanager

import requests
from helpers import MIEN, scene

from mien.localization.locator import Locator
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.server import app
from mien.server.guard import Access
from mien.server.service import Service

TOKEN = "a-token-for-the-tests"


class Client:
    def __init__(self, url, token=TOKEN, service=None):
        self.url, self.token, self.service = url, token, service
        self.port = int(url.rpartition(":")[2])
        self.session = requests.Session()
        self.session.trust_env = False

    def another(self):
        return Client(self.url, self.token)

    def call(self, method, route, headers=None, **request):
        headers = {"authorization": f"Bearer {self.token}"} | (headers or {})
        url = f"{self.url}/api/{route}"
        return self.session.request(method, url, headers=headers, timeout=60, **request)

    def ok(self, method, route, **request):
        reply = self.call(method, route, **request)
        assert reply.ok, reply.text
        return reply.json()


@contextmanager
def serving(gallery, **access):
    """A client of a server in this process."""
    service = Service(gallery, Locator(), FALSE_ACCEPT_RATE)
    server = app.server_for(service, Access(TOKEN, **access))
    with app.listen("127.0.0.1", 0) as listener:
        client = Client(f"http://127.0.0.1:{listener.getsockname()[1]}", service=service)
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield client
        finally:
            client.session.close()
            server.should_exit = True
            thread.join()
            service.close()


@contextmanager
def command(path, *options, token=""):
    """The process of `mien serve`, and a client of the address that it prints."""
    with subprocess.Popen(
        [*MIEN, "serve", "--gallery", path, "--port", "0", *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"MIEN_TOKEN": token},
    ) as process:
        try:
            url, _, printed = process.stdout.readline().strip().partition("#token=")
            assert url, process.stderr.read()
            assert bool(printed) != bool(token)
            yield process, Client(url.rstrip("/"), token or printed)
        finally:
            process.kill()


def library(folder, photos):
    """Four photos each of ORL's subjects 5, 6 and 10, and one of 5 and 6 together."""
    folder.mkdir()
    for person in (5, 6, 10):
        for number, path in enumerate(photos(person, 1, 2, 3, 4), 1):
            scene((path, 34, 24), size=(160, 160)).save(folder / f"s{person}-{number}.png")
    together = scene((photos(5, 5)[0], 40, 60), (photos(6, 5)[0], 200, 60))
    together.save(folder / "together.png")
    return folder
