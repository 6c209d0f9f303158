"""The library protocol: what one label for each person names, and whether labels last."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mien.errors import NotFoundError
from mien.faces import Face
from mien.gallery.gallery import Gallery
from mien.localization.subject import subject_of
from mien.research.evaluation import datasets
from mien.research.evaluation.finding import Figures


def library_photos(folder: Path) -> tuple[list[str], list[Path]]:
    """LFW's first 40 people with 20 photos or more; up to 30 of each, and 500 people with one."""
    everyone = datasets.lfw(folder)
    people = [name for name, paths in everyone.items() if len(paths) >= 20][:40]
    singles = [paths[0] for paths in everyone.values() if len(paths) == 1][:500]
    return people, [path for name in people for path in everyone[name][:30]] + singles


def central_faces(gallery: Gallery) -> list[tuple[str, Face | None]]:
    """Whom each photo is of, and its central face."""
    found = []
    for photo in gallery.photos():
        index = subject_of(photo.faces, photo.size, "central")
        found.append((Path(photo.path).stem[:-5], None if index is None else photo.faces[index]))
    return found


@contextmanager
def labelled_library(folder: Path) -> Iterator[tuple[Gallery, Path, list[str]]]:
    """A scanned copy of the photos in which each person's largest group has their name."""
    people, photos = library_photos(folder)
    with tempfile.TemporaryDirectory() as top, Gallery(Path(top) / "gallery") as gallery:
        (album := Path(top) / "album").mkdir()
        for path in photos:
            shutil.copy(path, album)
        gallery.scan(album)
        groups = Counter((name, f.group) for name, f in central_faces(gallery) if f and f.group)
        for (name, group), _ in groups.most_common():
            if name in people and name not in gallery.names():
                with suppress(NotFoundError):  # somebody else had more faces in it
                    gallery.label(name, group=group)
        yield gallery, album, people


def library(folder: Path) -> Figures:
    """The faces named after one label for each person; then what corrections and a move change."""
    with labelled_library(folder) as (gallery, album, people):
        faces = central_faces(gallery)
        theirs = [(name, face and face.name) for name, face in faces if name in people]
        wrong = sum(bool(face and face.name not in (None, name)) for name, face in faces)
        figures = {
            "photos": len(faces),
            "labels": len(gallery.names()),
            "their faces named rightly": 100 * sum(a == b for a, b in theirs) / len(theirs),
            "faces named wrongly, for 100 of theirs": 100 * wrong / len(theirs),
        }
        first, second, third = gallery.names()[:3]
        gallery.rename(first, "renamed")
        gallery.label(second, face=min(gallery.faces(second)), reject=True)
        gallery.forget(third)
        before = {face.id: face for photo in gallery.photos() for face in photo.faces}
        gallery.scan(album.rename(album.with_name("moved")))
        after = {face.id: face for photo in gallery.photos() for face in photo.faces}
    changed = sum(before.get(face) != after.get(face) for face in {*before, *after})
    return figures | {"faces lost, back or changed after corrections and a move": changed}
