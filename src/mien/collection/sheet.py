"""The contact sheet: one HTML file that shows every group."""

import base64
import io
from collections.abc import Sequence
from html import escape
from pathlib import Path

from PIL import Image, ImageOps

from mien.collection.groups import Group
from mien.collection.journal import Journal
from mien.collection.outputs import names_like

SIDE, SHOWN, LISTED = 72, 8, 12

HEAD = """<!doctype html>
<meta name="generator" content="mien">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Faces by person</title>
<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { margin: 1.5rem }
main { display: grid; gap: 1.2rem; grid-template-columns: repeat(auto-fill, minmax(min(576px, 100%), 1fr)) }
section { content-visibility: auto; contain-intrinsic-size: auto 125px; overflow-wrap: anywhere }
h2 { font-size: 1rem; margin: 0 0 .3rem }
small, details { font-size: .85rem; font-weight: normal; opacity: .75 }
img { display: block; max-width: 100%; height: auto; border-radius: 4px }
</style>
<h1>Faces by person</h1>
"""


def strip(group: Group, journal: Journal) -> str:
    """An image of some of a group's faces, from the most typical to the least."""
    count = min(SHOWN, len(group.faces))
    canvas = Image.new("RGB", (SIDE * count, SIDE))
    for place in range(count):
        if jpeg := journal.crop(*group.faces[place * (len(group.faces) - 1) // (count - 1)]):
            canvas.paste(
                ImageOps.fit(Image.open(io.BytesIO(jpeg)), (SIDE, SIDE), bleed=0.12),
                (SIDE * place, 0),
            )
    file = io.BytesIO()
    canvas.save(file, "JPEG", quality=70)
    source = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return f'<img loading="lazy" alt="{count} faces" width="{canvas.width}" height="{SIDE}" src="{source}">'


def section(group: Group, folder: Path, journal: Journal) -> str:
    """One group."""
    paths = sorted({path for path, _ in group.faces})
    listed = "<br>".join(map(escape, paths[:LISTED])) + ("<br>…" if len(paths) > LISTED else "")
    return (
        f"<section><h2><bdi>{escape(group.name or folder.name)}</bdi> <small>{len(group.faces)} faces</small></h2>"
        f"{strip(group, journal)}<details><summary>{len(paths)} photos</summary>{listed}</details></section>\n"
    )


def is_free(path: Path) -> bool:
    """Whether a name is unused, or is that of an earlier contact sheet."""
    if not path.is_file():
        return not path.exists()
    with path.open(errors="replace") as file:
        return file.read(50) == HEAD[:50]


def write_sheet(
    groups: Sequence[Group], folders: Sequence[Path], alone: int, journal: Journal, out: Path
) -> Path:
    """Write the sheet into `out`, and return its path."""
    path = next(filter(is_free, names_like(out, "index", ".html")))
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(
            f"{HEAD}<p>{len(groups):,} groups; {alone:,} faces are in none. Each row runs from a group's most "
            "typical face to its least. To name a group, rename its folder and run <code>mien enroll</code> "
            "on the folder that holds this page.</p>\n<main>\n"
        )
        file.writelines(section(*pair, journal) for pair in zip(groups, folders, strict=True))
        file.write("</main>\n")
    return path
