"""The contact sheet: one HTML file that shows every group."""

import base64
import io
from collections.abc import Sequence
from html import escape
from pathlib import Path

from PIL import Image, ImageOps

from mien.gallery.crop_folders import Crops
from mien.gallery.groups import Group
from mien.media.outputs import names_like, write_private

SIDE, SHOWN, LISTED = 72, 8, 12

HEAD = Path(__file__).with_name("sheet.html")
"""The start of the page, with its style."""


def strip(group: Group, crops: Crops) -> str:
    """An image of some of a group's faces, from the most typical to the least."""
    count = min(SHOWN, len(group.faces))
    canvas = Image.new("RGB", (SIDE * count, SIDE))
    for place in range(count):
        jpeg = crops(*group.faces[place * (len(group.faces) - 1) // (count - 1)])
        tile = ImageOps.fit(Image.open(io.BytesIO(jpeg)), (SIDE, SIDE), bleed=0.12)
        canvas.paste(tile, (SIDE * place, 0))
    file = io.BytesIO()
    canvas.save(file, "JPEG", quality=70)
    source = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    size = f'width="{canvas.width}" height="{SIDE}"'
    return f'<img loading="lazy" alt="{count} faces" {size} src="{source}">'


def section(group: Group, folder: Path, crops: Crops) -> str:
    """One group."""
    paths = sorted({path for path, _ in group.faces})
    listed = "<br>".join(map(escape, paths[:LISTED])) + ("<br>…" if len(paths) > LISTED else "")
    return (
        f"<section><h2><bdi>{escape(group.name or folder.name)}</bdi> "
        f"<small>{len(group.faces)} faces</small></h2>{strip(group, crops)}"
        f"<details><summary>{len(paths)} photos</summary>{listed}</details></section>\n"
    )


def is_free(path: Path) -> bool:
    """Whether a name is unused, or is that of an earlier contact sheet."""
    if not path.is_file():
        return not path.exists()
    with path.open(errors="replace") as file:
        return file.read(50) == HEAD.read_text()[:50]


def write_sheet(
    groups: Sequence[Group], folders: Sequence[Path], alone: int, crops: Crops, out: Path
) -> Path:
    """Write the sheet into `out`, and return its path."""
    path = next(filter(is_free, names_like(out, "index", ".html")))
    page = (
        f"{HEAD.read_text()}<p>{len(groups):,} groups; {alone:,} faces are in none. "
        "Each row runs from a group's most typical face to its least. To name a group, rename "
        "its folder and run <code>mien enroll</code> on the folder that holds this page."
        "</p>\n<main>\n"
        f"{''.join(section(*pair, crops) for pair in zip(groups, folders, strict=True))}</main>\n"
    )
    write_private(path, page.encode(errors="backslashreplace"))
    return path
