"""Store what a scan has read, so that faces keep their ids and labels when their file changes."""

from dataclasses import dataclass, replace

import numpy as np

from mien.errors import OptionError
from mien.faces import Array, Face, boxes_of, iou, paired
from mien.features.embedders import Embedder
from mien.gallery.reading import Reading, likeness
from mien.store import faces, labels, people, photos
from mien.store.database import Database
from mien.store.photos import Earlier, File

SAME_FRAME, SAME_PHOTO = 0.9, 0.98
"""The likeness of fingerprints from which two pictures are one: at the same path, and elsewhere."""

SAME_PLACE = 0.4
"""The IoU from which two boxes in one frame are on the same face."""

RETOUCHED, REFRAMED = 0.7, 0.85
"""The cosine from which two faces are from one exposure: in the same place, and anywhere."""


def same_shape(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Whether one size is the other, scaled."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < 0.02


@dataclass
class Lost:
    """The labelled photos whose files are gone, to be known again by their fingerprints."""

    ids: list[int]
    sizes: list[tuple[int, int]]
    fingerprints: Array

    @classmethod
    def among(cls, db: Database, ids: list[int]) -> "Lost":
        """Those of some photos that have labels and a fingerprint."""
        found = photos.files(db, photos.labelled(db, ids))
        found = {photo: entry for photo, entry in found.items() if entry[0].fingerprint}
        content = b"".join(file.fingerprint for file, _ in found.values())
        sizes = [size for _, size in found.values()]
        return cls(list(found), sizes, np.frombuffer(content, np.uint8).reshape(-1, 64))

    def like(self, reading: Reading) -> list[int]:
        """The photo that a new file was saved from, if there is one."""
        if not (self.ids and reading.fingerprint):
            return []
        best = int((fits := likeness(self.fingerprints, reading.fingerprint)).argmax())
        is_it = fits[best] >= SAME_PHOTO and same_shape(self.sizes[best], reading.analysis.size)
        return [self.ids[best]] * bool(is_it)


def store(db: Database, embedder: Embedder, reading: Reading, file: File, lost: Lost) -> None:
    """Write a file's faces, within a transaction."""
    analysis, found = reading.analysis, photos.find(db, file.path)
    sources = [found[0]] if found else photos.with_digest(db, file.digest) or lost.like(reading)
    before = next(iter(photos.files(db, sources[:1]).values()), None)
    if before and (found or not before[0].path):
        photos.update(db, photo := sources[0], file, analysis.size)
    else:
        photo = photos.add(db, file, analysis.size)
        if before:
            photos.copy_labels(db, sources[0], photo)
    ids, bare = carry_over(db, embedder, photo, reading, *before) if before else ({}, {})
    for index, face in enumerate(analysis.faces):
        if index not in ids:
            ids[index] = bare[index] = photos.add_face(db, photo, face)
            if not face.confidence:
                labels.set_group(db, [ids[index]], faces.UNSEEN)
    photos.set_looks(db, bare, analysis, embedder.key)
    for index, name in reading.tags.items():
        take_tag(db, ids[index], name)


def carry_over(
    db: Database,
    embedder: Embedder,
    photo: int,
    reading: Reading,
    file: File,
    size: tuple[int, int],
) -> tuple[dict[int, int], dict[int, int]]:
    """Find a photo's earlier faces among the new ones, and delete those that it no longer shows.

    Gives {index: id} for those found, and for those of them that need a crop and a vector.
    """
    new, earlier = reading.analysis, photos.earlier_faces(db, photo)
    ids, identical = list(earlier), file.digest == reading.digest
    same_frame = identical or (
        bool(file.fingerprint and reading.fingerprint)
        and same_shape(size, new.size)
        and likeness(np.frombuffer(file.fingerprint, np.uint8), reading.fingerprint)[0]
        >= SAME_FRAME
    )
    places = [scaled(each.face, new.size[0] / size[0]) for each in earlier.values()]
    overlap = iou(boxes_of(places), boxes_of(new.faces)) * same_frame
    for row, column in np.argwhere(overlap):
        old, face = places[row], new.faces[column]
        overlap[row, column] *= (old.page, old.time) == (face.page, face.time)
    described, vectors, _ = faces.vectors(db, embedder.key, ids, embedder.dimensions)
    cosines = np.full(overlap.shape, np.nan)
    if new.faces:
        cosines[np.isin(ids, described)] = vectors @ new.vectors.T
    cosines[[not place.confidence for place in places]] = np.nan
    in_place = (overlap >= SAME_PLACE) & (identical | ~(cosines < RETOUCHED))
    fits = np.where(in_place, 1 + overlap, np.nan_to_num(cosines))
    pairs = paired(fits, fits >= REFRAMED)
    for row, (face, old) in enumerate(earlier.items()):
        if row in pairs:
            photos.move_face(db, face, new.faces[pairs[row]])
        elif not (same_frame and old.is_labelled) or (overlap[row] >= SAME_PLACE).any():
            photos.delete_faces(db, [face])
        elif not is_gone(old):  # the search missed it this time, or the user drew it
            photos.move_face(db, face, places[row])
    found = {index: ids[row] for row, index in pairs.items()}
    return found, {index: face for index, face in found.items() if is_gone(earlier[face])}


def is_gone(earlier: Earlier) -> bool:
    """Whether a face lost its crop when its file disappeared."""
    return earlier.state in ("gone", "ignored, gone")


def scaled(face: Face, scale: float) -> Face:
    """Where a face is in its picture at another size."""
    moved = face.moved((scale - 1) / 2, (scale - 1) / 2, scale)
    return replace(moved, page=face.page, time=face.time)


def take_tag(db: Database, face: int, name: str) -> None:
    """Confirm a tag's name, once. What the user has said here stands, unless it too was a tag."""
    try:
        name = people.normal_name(name)
    except OptionError:  # such as the "Unknown" that some programs write
        return
    label, state = labels.label_of(db, face)
    if state is not None or labels.has_tag(db, face, name):
        return
    is_free = label is None or labels.has_tag(db, face, label)
    labels.note_tag(db, face, name)
    if is_free:
        if (present := people.present_name(db, name)) is None:
            faces.erase(db, [face])
        elif not labels.is_rejected(db, face, person := people.add(db, present)):
            labels.name(db, [face], person)
