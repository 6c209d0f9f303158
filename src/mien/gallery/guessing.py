"""Keep the stored guesses in step with the labels, matching only the faces that may change."""

from collections.abc import Iterator

import numpy as np

from mien.faces import Array
from mien.gallery.index import Index, Snapshot
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.models import load_model
from mien.store import guesses

CHUNK = 4096
WORTH_KEEPING = 0.02
"""A guess of less probability is not stored."""

GROWTH = 1.25
"""A larger gallery asks for more, so unsure guesses are made again when it has grown this much."""

Row = tuple[int, int, bool, float, float]


def basis_of(index: Index) -> list[object]:
    """What, besides the labels, decides every guess."""
    return [load_model(**index.embedder().settings).key, index.db.setting("fit")]


def refresh(index: Index) -> None:
    """Bring the guesses up to date. The file is held only to read and to write, not meanwhile."""
    db = index.db
    with index.guessing:
        with db.reading():
            stale, made = guesses.stale(db), db.setting("guessed") or {}
            if not guesses.any_photos(db) or (not stale.last and made.get("by") == basis_of(index)):
                return
        snapshot = index.snapshot()
        with db.reading():
            basis = basis_of(index)
        count = len(snapshot.names)
        is_whole = made.get("by") != basis
        is_resized = is_whole or not made["people"] / GROWTH <= count <= made["people"] * GROWTH
        asked, rows = None, []
        if len(snapshot.faces) and snapshot.model.calibrated:
            with db.reading():
                changed = guesses.open_faces(db).tolist() if is_whole else stale.faces
            others = [] if is_whole else affected(index, snapshot, stale, everyone=is_resized)
            with db.reading():
                faces, pictures = guesses.with_neighbours(db, changed, others)
            rows = list(matched(index, snapshot, faces, pictures))
            asked = None if is_whole else faces

        def save() -> None:
            if guesses.save(db, stale, asked, rows):
                db.set("guessed", {"by": basis, "people": count if is_resized else made["people"]})

        db.cache(save)


def affected(
    index: Index, snapshot: Snapshot, stale: guesses.Stale, *, everyone: bool
) -> list[int]:
    """The faces near a new view or near a person who lost one, and those whose guess is upset.

    With `everyone`, those include the unsure guesses for any person.
    """
    db, matcher = index.db, snapshot.recognizer.matcher
    new = np.isin(snapshot.faces, stale.faces) | np.isin(snapshot.owners, stale.losers)
    if not (new.any() or stale.losers or everyone):
        return []
    gainers = list(snapshot.names) if everyone else np.unique(snapshot.owners[new]).tolist()
    with db.reading():
        found = guesses.in_doubt(db, stale.losers, gainers, matcher.threshold(FALSE_ACCEPT_RATE))
        if not new.any():
            return found
        faces = guesses.open_faces(db)
    kept = index.vectors(snapshot.model.embedder)
    rows = kept.keep(faces)
    near = matcher.contenders(kept.vectors[: kept.count], snapshot.views[new])
    return found + faces[near[rows]].tolist()


def matched(index: Index, snapshot: Snapshot, faces: Array, pictures: Array) -> Iterator[Row]:
    """The guesses for some faces, a few whole pictures at a time."""
    order = np.argsort(pictures, kind="stable")
    faces, pictures = faces[order], pictures[order]
    starts = np.unique(np.searchsorted(pictures, pictures[CHUNK::CHUNK]))
    for part, photos in zip(np.split(faces, starts), np.split(pictures, starts), strict=True):
        vectors, quality = index.vectors(snapshot.model.embedder).take(part)
        with index.db.reading():
            barred = guesses.barred(index.db, part)
        found = snapshot.recognizer.matcher.match(
            vectors,
            FALSE_ACCEPT_RATE,
            quality,
            photos=photos,
            barred={n: barred[face] for n, face in enumerate(part.tolist()) if face in barred},
        )
        kept = (found.people[:, 0] >= 0) & (
            found.accepted | (found.probabilities[:, 0] >= WORTH_KEEPING)
        )
        columns = (
            part,
            found.people[:, 0],
            found.accepted,
            found.scores[:, 0],
            found.probabilities[:, 0],
        )
        yield from zip(*(column[kept].tolist() for column in columns), strict=True)
