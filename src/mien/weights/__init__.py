"""The shipped models, and the one place that opens an ONNX Runtime session."""

import hashlib
import os
import re
import threading
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from mien.errors import ModelError
from mien.faces import Array
from mien.threads import threads

FOLDER = Path(__file__).parent

WORTH_SHARING = 150_000
"""For fewer input values than this, waking other threads takes longer than it saves."""

LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")
"""In an ONNX file, the key of a tensor's external data, and the length of that file's name."""


class OnnxNetwork:
    """An ONNX network, which threads may share. Its session opens on first use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sessions: dict[int, Any] = {}
        self.lock = threading.Lock()

    def read(self, path: Path) -> bytes:
        """The bytes of one of the network's files."""
        try:
            return path.read_bytes()
        except OSError as error:
            raise ModelError(f"cannot read the model {path}: {error.strerror}") from error

    @cached_property
    def files(self) -> list[Path]:
        """The file, and those beside it that hold its external weights."""
        content, names = self.read(self.path), set()
        for entry in LOCATION.finditer(content):
            length = sum((byte & 127) << 7 * n for n, byte in enumerate(entry[1]))
            names.add(os.fsdecode(content[entry.end() : entry.end() + length]))
        return [self.path, *(self.path.parent / name for name in sorted(names))]

    @cached_property
    def digest(self) -> str:
        """The start of the files' SHA-256, which tells one network's results from another's."""
        digest = hashlib.sha256()
        for path in self.files:
            digest.update(self.read(path))
        return digest.hexdigest()[:16]

    def session(self, count: int = 1) -> Any:
        """The session that runs on `count` threads."""
        with self.lock:
            if count not in self.sessions:
                self.sessions[count] = self.open(count)
        return self.sessions[count]

    def open(self, count: int) -> Any:
        """A new session on `count` threads."""
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = count
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it would keep a plan for every size of picture
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            return onnxruntime.InferenceSession(self.path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            raise ModelError(f"{self.path} is not an ONNX model that runs: {error}") from error

    @cached_property
    def inputs(self) -> dict[str, list[int | str | None]]:
        """The shape of each input, by name."""
        return {entry.name: entry.shape for entry in self.session().get_inputs()}

    @cached_property
    def metadata(self) -> dict[str, str]:
        """What the exporter noted in the file."""
        return dict(self.session().get_modelmeta().custom_metadata_map)

    @property
    def role(self) -> str | None:
        """Which of mien's networks this is, or None if `mien train` did not make it."""
        return self.metadata.get("mien")

    def __call__(self, *inputs: Array) -> list[Array]:
        """All the outputs for these inputs."""
        session = self.session(threads() if inputs[0].size >= WORTH_SHARING else 1)
        feed = dict(zip(self.inputs, inputs, strict=True))
        try:
            outputs: list[Array] = session.run(None, feed)
        except Exception as error:
            raise ModelError(f"the model {self.path} failed to run: {error}") from error
        return outputs


@lru_cache(16)
def shipped(name: str) -> OnnxNetwork:
    """The shipped network of this name."""
    return OnnxNetwork(FOLDER / f"{name}.onnx")


@lru_cache(8)
def at_version(path: Path, version: object) -> OnnxNetwork:
    """One `OnnxNetwork` for each version of a file."""
    return OnnxNetwork(path)


def from_file(file: str | os.PathLike[str]) -> OnnxNetwork:
    """The user's network, read again if any of its files has changed."""

    def version(paths: list[Path]) -> object:
        if missing := [path for path in paths if not path.is_file()]:
            raise ModelError(f"there is no model file {missing[0]}")
        return tuple((status.st_mtime_ns, status.st_size) for status in map(os.stat, paths))

    path = Path(file).absolute()
    return at_version(path, version(at_version(path, version([path])).files))
