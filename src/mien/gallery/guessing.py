"""Keep the stored guesses in step with the labels, matching only the faces that may change."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from mien.faces import Array
from mien.gallery.index import Index, Snapshot
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.matching.matcher import nearest_cosines, thinned
from mien.models import load_model
from mien.store import guesses

CHUNK = 4096

WORTH_KEEPING = 0.02
"""A guess of less probability is not stored."""

DRIFT = 0.01
"""The threshold follows the gallery's size. Unsure guesses are made again when it moves so much."""

SHAKEN = 0.1
"""New views that are this share of a person's may upset even the sure guesses for them."""

BARREN = 128
"""The search around a changed view ends when so many faces in a row are not its person's."""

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
        work = Guessing(index, snapshot := index.snapshot())
        with db.reading():
            basis = basis_of(index)
        can_name = len(snapshot.faces) and snapshot.model.calibrated
        threshold = snapshot.recognizer.matcher.threshold(FALSE_ACCEPT_RATE) if can_name else 0
        is_whole = made.get("by") != basis or not can_name
        has_moved = is_whole or abs(threshold - made["threshold"]) > DRIFT * threshold
        if not is_whole:
            work.after(stale, threshold, everyone=has_moved)
        elif can_name:
            work.everything()

        def save() -> None:
            rows = [row for row in work.rows.values() if row]
            if guesses.save(db, stale, None if is_whole else list(work.rows), rows):
                db.set(
                    "guessed",
                    {"by": basis, "threshold": threshold if has_moved else made["threshold"]},
                )

        db.cache(save)


@dataclass
class Guessing:
    """The faces matched so far against a snapshot, each with its guess or None."""

    index: Index
    snapshot: Snapshot
    rows: dict[int, Row | None] = field(default_factory=dict)

    def everything(self) -> None:
        """Match every face."""
        with self.index.db.reading():
            found = guesses.open_pictures(self.index.db)
        self.match(*found)

    def after(self, stale: guesses.Stale, least: float, *, everyone: bool) -> None:
        """Match the faces that some changes reach; with `everyone`, every unsure guess too."""
        db, snapshot = self.index.db, self.snapshot
        new = np.isin(snapshot.faces, stale.faces)
        gainers = np.unique(snapshot.owners if everyone else snapshot.owners[new]).tolist()
        shaken = np.bincount(snapshot.owners, new) > SHAKEN * np.bincount(snapshot.owners)
        upset = stale.losers + np.flatnonzero(shaken).tolist()
        with db.reading():
            others = guesses.in_doubt(db, upset, gainers, least) if upset or gainers else []
        self.match_around(stale.faces, others)
        if (changed := new | np.isin(snapshot.owners, stale.losers)).any():
            self.search(np.unique(snapshot.owners[changed]).tolist(), snapshot.views[changed])

    def search(self, people: list[int], views: Array) -> None:
        """Match the faces near some people's views, nearest first, for as long as any is theirs."""
        db, kept = self.index.db, self.index.vectors(self.snapshot.model.embedder)
        with db.reading():
            faces = guesses.open_faces(db)
            if len(people) == 1:  # these were matched above if need be
                faces = np.setdiff1d(faces, guesses.surely(db, people[0]), assume_unique=True)
        rows = kept.keep(faces)
        nearness = nearest_cosines(
            kept.vectors[: kept.count], thinned(views) if len(people) == 1 else views
        )[rows]
        theirs, order = {(person, True) for person in people}, np.argsort(-nearness)
        for start in range(0, len(faces), BARREN):
            self.match_around([], part := faces[order[start : start + BARREN]].tolist())
            if not any((row := self.rows.get(face)) and row[1:3] in theirs for face in part):
                return

    def match_around(self, changed: list[int], others: Iterable[int]) -> None:
        """Match faces with those beside them in their pictures, unless that is done."""
        with self.index.db.reading():
            waiting = (face for face in others if face not in self.rows)
            found = guesses.with_neighbours(self.index.db, changed, waiting)
        self.match(*found)

    def match(self, faces: Array, pictures: Array) -> None:
        """Match some faces, a few whole pictures at a time."""
        db, order = self.index.db, np.argsort(pictures, kind="stable")
        faces, pictures = faces[order], pictures[order]
        starts = np.unique(np.searchsorted(pictures, pictures[CHUNK::CHUNK]))
        for part, photos in zip(np.split(faces, starts), np.split(pictures, starts), strict=True):
            vectors, quality = self.index.vectors(self.snapshot.model.embedder).take(part)
            with db.reading():
                barred, ids = guesses.barred(db, part), part.tolist()
            found = self.snapshot.recognizer.matcher.match(
                vectors,
                FALSE_ACCEPT_RATE,
                quality,
                photos=photos,
                barred={n: barred[face] for n, face in enumerate(ids) if face in barred},
            )
            columns = (
                found.people[:, 0],
                found.accepted,
                found.scores[:, 0],
                found.probabilities[:, 0],
            )
            for face, person, named, score, chance in zip(
                ids, *(column.tolist() for column in columns), strict=True
            ):
                is_kept = person >= 0 and (named or chance >= WORTH_KEEPING)
                self.rows[face] = (face, person, named, score, chance) if is_kept else None
