"""The picture formats: how their files are named, and which need an extra."""

import re
from functools import cache
from importlib.util import find_spec

JPEG = frozenset({".jpg", ".jpeg", ".jpe", ".jfif"})
HEIF = frozenset({".heic", ".heif", ".hif"})
PICTURES = JPEG | HEIF | {".png", ".avif", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".mpo"}
PICTURES |= {".pgm", ".ppm", ".pnm"}
RAW = frozenset(
    f".{suffix}"
    for suffix in re.findall(
        r"\w+",
        "3fr arw cr2 cr3 crw dcr dng erf fff iiq k25 kdc mef mos mrw nef nrw orf ori pef raf rw2 "
        "rwl sr2 srf srw",
    )
)
FOREIGN = frozenset(
    {".psd", ".psb", ".xcf", ".jp2", ".j2k", ".jpf", ".jxr", ".exr", ".tga", ".pcx", ".x3f", ".gpr"}
)
"""Pictures that mien does not read."""

EXTRAS = {"raw": ("camera raw", "rawpy"), "jxl": ("JPEG XL", "pillow_jxl")}
"""For each extra, its format and the module that decodes it."""


@cache
def lacking(extra: str) -> str | None:
    """What to do about an extra that is not installed; None if it is."""
    if find_spec(EXTRAS[extra][1]):
        return None
    return f'in a copy of mien, run: pip install ".[{extra}]"'
