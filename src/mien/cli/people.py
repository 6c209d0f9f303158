"""The commands that list and change who is in a gallery."""

from pathlib import Path

from click import argument, group

from mien.cli import options
from mien.cli.output import Output, tell
from mien.gallery.gallery import Gallery


@group()
def people() -> None:
    """List, rename, merge and forget the people in the gallery."""


@people.command("list")
@argument("name", required=False)
@options.gallery
@options.formats
def list_people(name: str | None, gallery: Path | None, as_json: bool, as_csv: bool) -> None:
    """List everyone with their number of faces, or one person's faces with their ids."""
    columns = ["name", "faces"] if name is None else ["face_id", "path"]
    with Output(as_json, as_csv, columns) as output, Gallery(gallery) as known:
        for row in known.people().items() if name is None else known.faces(name).items():
            output.write(dict(zip(columns, row, strict=True)))


@people.command()
@argument("old")
@argument("new")
@options.gallery
def rename(old: str, new: str, gallery: Path | None) -> None:
    """Give a person another name."""
    with Gallery(gallery) as known:
        known.rename(old, new)
    tell(f"{old} is now {new}")


@people.command()
@argument("name")
@argument("into")
@options.gallery
def merge(name: str, into: str, gallery: Path | None) -> None:
    """Give all of NAME's faces to INTO, for one person who has two names."""
    with Gallery(gallery) as known:
        known.merge(name, into)
    tell(f"merged {name} into {into}")


@people.command()
@argument("face_id", type=int)
@options.gallery
def remove(face_id: int, gallery: Path | None) -> None:
    """Erase one face; `mien people list NAME` shows the ids."""
    with Gallery(gallery) as known:
        known.remove(face_id)
    tell(f"removed face {face_id}")


@people.command()
@argument("name")
@options.gallery
def forget(name: str, gallery: Path | None) -> None:
    """Erase a person, leaving none of their bytes in the gallery."""
    with Gallery(gallery) as known:
        known.forget(name)
    tell(f"forgot {name}")
