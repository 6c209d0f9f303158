"""The header of the calibration file that lies beside an embedder."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from mien.errors import ModelError
from mien.features.embedders import Embedder


def header_of(embedder: Embedder) -> dict[str, Any]:
    """What the calibration file beside an embedder says, or nothing if it is not for this one."""
    if not embedder.calibration_file.exists():
        return {}
    header = read_header(embedder.calibration_file, embedder.calibration_file.stat().st_mtime_ns)
    return header if header.get("features") == embedder.key else {}


@lru_cache(8)
def read_header(path: Path, version: int) -> dict[str, Any]:
    """The header in one version of a calibration file."""
    try:
        with np.load(path) as file:
            return dict(json.loads(str(file["header"])))
    except (OSError, EOFError, ValueError, KeyError, BadZipFile) as error:
        raise ModelError(f"{path} is not a calibration made by `mien train`: {error}") from error
