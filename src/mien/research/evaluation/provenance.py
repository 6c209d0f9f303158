"""What a published figure must state besides its value."""

import platform
import re
from pathlib import Path

import mien
from mien import weights
from mien.threads import threads


def processor() -> str:
    """The processor's name."""
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def provenance() -> dict[str, object]:
    """The version, each shipped model's hash, and the hardware."""
    models = {
        path.stem: weights.shipped(path.stem).digest
        for path in sorted(weights.FOLDER.glob("*.onnx"))
    }
    return {
        "mien": mien.__version__,
        "models": models,
        "processor": processor(),
        "threads": threads(),
    }
