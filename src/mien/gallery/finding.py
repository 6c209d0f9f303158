"""Find photos by who is in them, and copy them out."""

import filecmp
import os
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import TypedDict

import numpy as np

from mien.errors import FaceError, ImageError
from mien.faces import Array
from mien.features.embedders import unit
from mien.gallery import guessing, labelling
from mien.gallery.index import Index
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.media.images import Source, named_errors
from mien.media.outputs import names_like, note_copy
from mien.pipeline import Pipeline
from mien.store import people, search

Names = str | Iterable[str]


class Conditions(TypedDict, total=False):
    """What a photo must show; see `Gallery.find`."""

    person: Names
    without: Names
    group: int | None
    like: Source | None


def matching(
    index: Index,
    limit: int | None = None,
    offset: int = 0,
    *,
    person: Names = (),
    without: Names = (),
    group: int | None = None,
    like: Source | None = None,
) -> dict[int, str]:
    """The paths, by id, of the photos that meet every condition."""
    db = index.db
    guessing.refresh(index)
    among = [] if like is None else [faces_like(index, like)]
    with db.reading():
        wanted, unwanted = (
            [people.number(db, name) for name in ([names] if isinstance(names, str) else names)]
            for names in (person, without)
        )
        among += [
            labelling.members(db, n) for n in labelling.numbers([] if group is None else group)
        ]
        return search.matching(db, wanted, unwanted, among, limit, offset)


def faces_like(index: Index, image: Source) -> list[int]:
    """The scanned faces that would be named after a picture's main face, were it enrolled."""
    model = index.snapshot().model
    with named_errors(image) as label:
        subject, count = Pipeline(embedder=model.embedder).subject(image, None)
    if not subject.faces:
        raise FaceError(f"{label}: {'several faces; crop it to one' if count else 'no face'}")
    matcher = model.matcher(subject.vectors, np.zeros(1, int), subject.quality)
    with index.db.reading():
        faces = np.array(search.scanned_faces(index.db), int)
    kept = index.vectors(model.embedder)
    rows = kept.keep(faces)
    near = matcher.contenders(kept.vectors[: kept.count], subject.vectors)[rows]
    found = matcher.match(kept.vectors[rows[near]], FALSE_ACCEPT_RATE, kept.quality[rows[near]])
    return faces[near][found.accepted].tolist()


def odd_first(index: Index, faces: list[int]) -> list[int]:
    """Some faces, from the least like the others to the most."""
    ids = np.array(faces, int)
    vectors: Array = index.vectors(index.embedder()).take(ids)[0]
    return ids[np.argsort(vectors @ unit(vectors.sum(0)), kind="stable")].tolist()


def copy(paths: Iterable[str], folder: Path, scanned: Iterable[str]) -> None:
    """Copy files into a folder, replacing nothing. A copy that is there is not made again."""
    folder.mkdir(parents=True, exist_ok=True)
    failed, scanned = [], list(scanned)
    for path in paths:
        draft = folder / f".mien-{os.getpid()}.partial"
        try:
            for target in names_like(folder, PurePath(path).stem, PurePath(path).suffix):
                if not os.path.lexists(target):
                    shutil.copy2(path, draft)
                    note_copy(draft.rename(target), scanned)
                    break
                if target.is_file() and filecmp.cmp(path, target, shallow=False):
                    break
        except OSError as error:
            draft.unlink(missing_ok=True)
            failed.append(f"{path}: {error.strerror}")
    if failed:
        raise ImageError(f"{len(failed)} could not be copied, such as {failed[0]}")
