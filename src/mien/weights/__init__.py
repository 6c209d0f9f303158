"""The shipped models, and the one place that opens an ONNX Runtime session."""

import hashlib
import os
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


class OnnxNetwork:
    """An ONNX network, which threads may share. Its session opens on first use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sessions: dict[int, Any] = {}
        self.lock = threading.Lock()

    @cached_property
    def content(self) -> bytes:
        """The file's bytes."""
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise ModelError(f"cannot read the model {self.path}: {error.strerror}") from error

    @cached_property
    def digest(self) -> str:
        """The start of the file's SHA-256, which tells one model's results from another's."""
        return hashlib.sha256(self.content).hexdigest()[:16]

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
        content = self.content
        try:
            return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            raise ModelError(f"{self.path} is not an ONNX model that runs: {error}") from error

    @cached_property
    def inputs(self) -> dict[str, list[int | str | None]]:
        """The shape of each input, by name."""
        return {entry.name: entry.shape for entry in self.session().get_inputs()}

    @cached_property
    def role(self) -> str | None:
        """Which of mien's networks this is, or None if `mien train` did not make it."""
        role: str | None = self.session().get_modelmeta().custom_metadata_map.get("mien")
        return role

    def __call__(self, *inputs: Array) -> list[Array]:
        """All the outputs for these inputs."""
        session = self.session(threads() if inputs[0].size >= WORTH_SHARING else 1)
        outputs: list[Array] = session.run(None, dict(zip(self.inputs, inputs, strict=True)))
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
    """The user's network, read again if the file has changed."""
    path = Path(file).absolute()
    if not path.is_file():
        raise ModelError(f"there is no model file {path}")
    status = path.stat()
    return at_version(path, (status.st_mtime_ns, status.st_size))
