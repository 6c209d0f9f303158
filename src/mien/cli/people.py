"""The commands that list and change who is in a gallery."""

from typing import Annotated

import typer
from typer import Argument

from mien.cli import options
from mien.cli.output import Output, tell
from mien.recognition.gallery import Gallery

app = typer.Typer(
    help="List, rename, merge and forget the people in the gallery.", no_args_is_help=True
)


@app.command("list")
def list_people(
    name: Annotated[str | None, Argument(help="List this person's faces instead.")] = None,
    gallery: options.GalleryFile = None,
    as_json: options.AsJson = False,
    as_csv: options.AsCsv = False,
) -> None:
    """List everyone with their number of faces, or one person's faces with their ids."""
    columns = ["name", "faces"] if name is None else ["face_id", "path"]
    with Output(as_json, as_csv, columns) as output, Gallery(gallery) as known:
        for row in known.people().items() if name is None else known.faces(name).items():
            output.write(dict(zip(columns, row, strict=True)))


@app.command()
def rename(old: str, new: str, gallery: options.GalleryFile = None) -> None:
    """Give a person another name."""
    with Gallery(gallery) as known:
        known.rename(old, new)
    tell(f"{old} is now {new}")


@app.command()
def merge(name: str, into: str, gallery: options.GalleryFile = None) -> None:
    """Give all of NAME's faces to INTO, for one person who has two names."""
    with Gallery(gallery) as known:
        known.merge(name, into)
    tell(f"merged {name} into {into}")


@app.command()
def remove(face_id: int, gallery: options.GalleryFile = None) -> None:
    """Erase one face; `mien people list NAME` shows the ids."""
    with Gallery(gallery) as known:
        known.remove(face_id)
    tell(f"removed face {face_id}")


@app.command()
def forget(name: str, gallery: options.GalleryFile = None) -> None:
    """Erase a person, leaving none of their bytes in the gallery."""
    with Gallery(gallery) as known:
        known.forget(name)
    tell(f"forgot {name}")
