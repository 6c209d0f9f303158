"""Keep the stored guesses in step with the labels, matching only the faces that may change."""

from collections.abc import Iterator

import numpy as np

from mien.faces import Array
from mien.gallery.index import Index, Snapshot
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.models import load_model
from mien.store import guesses

CHUNK = 4096
WORTH_KEEPING = 0.005
"""A guess of less probability is not stored."""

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
        asked, threshold, rows = None, None, []
        if len(snapshot.faces) and snapshot.model.calibrated:
            threshold = snapshot.recognizer.matcher.threshold(FALSE_ACCEPT_RATE)
            if made.get("by") != basis:
                with db.reading():
                    changed, others = guesses.open_faces(db).tolist(), []
            else:
                moved = sorted((made["threshold"] or threshold, threshold))
                changed, others = stale.faces, affected(index, snapshot, stale, *moved)
            with db.reading():
                faces, pictures = guesses.with_neighbours(db, changed, others)
            rows = list(matched(index, snapshot, faces, pictures))
            asked = faces if made.get("by") == basis else None

        def save() -> None:
            if guesses.save(db, stale, asked, rows):
                db.set("guessed", {"by": basis, "threshold": threshold})

        db.cache(save)


def affected(
    index: Index, snapshot: Snapshot, stale: guesses.Stale, low: float, high: float
) -> list[int]:
    """The faces near a new view, and those whose guess a lost view or the threshold may upset."""
    db, new = index.db, snapshot.views[np.isin(snapshot.faces, stale.faces)]
    with db.reading():
        found = guesses.in_doubt(db, stale.losers, low, high)
        if not len(new):
            return found
        faces = guesses.open_faces(db)
    kept = index.vectors(snapshot.model.embedder)
    rows = kept.keep(faces)
    near = snapshot.recognizer.matcher.contenders(kept.vectors[: kept.count], new)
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
