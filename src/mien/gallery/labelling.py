"""What the user says of faces and people: each change in one transaction, and its reversal."""

import operator
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from mien.errors import GalleryError, ModelError, NotFoundError, OptionError
from mien.faces import Box
from mien.features.crops import THUMBNAIL
from mien.gallery import guessing, strangers
from mien.gallery.index import Index
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.media.images import load, named_errors
from mien.pipeline import Pipeline
from mien.store import faces, guesses, labels, people, photos, search
from mien.store.database import Database

Numbers = int | Iterable[int]

SMALLEST_BOX = 4

FORGETTING_RATE = 0.1
"""To erase a stranger's face by mistake costs nothing, so `forget` takes those in doubt too."""


@dataclass(frozen=True)
class Change:
    """The `faces` that a call changed, and any `group` that it made. `Gallery.undo` takes it."""

    faces: list[int]
    before: labels.Before = field(repr=False)
    group: int | None = None


def numbers(given: Numbers) -> list[int]:
    """One id or many, as a list."""
    try:
        found = [operator.index(n) for n in (given if isinstance(given, Iterable) else [given])]
    except TypeError:
        raise OptionError(f"expected a whole number or several, got {given!r}") from None
    if beyond := [n for n in found if abs(n) >= 2**63]:
        raise NotFoundError(f"nothing has the number {beyond[0]}")
    return found


def members(db: Database, group: int) -> list[int]:
    """The faces of a group that must be there."""
    if not (found := labels.members(db, group)):
        raise NotFoundError(f"there is no unnamed group {group}")
    return found


def chosen(db: Database, group: Numbers, face: Numbers) -> tuple[list[int], list[int]]:
    """The faces of some groups, and some single faces, which must all be there."""
    groups, singles = numbers(group), numbers(face)
    if not (groups or singles):
        raise OptionError("expected a group or a face")
    if missing := set(singles) - set(faces.owners(db, singles)):
        raise NotFoundError(f"there is no face {min(missing)}")
    return [member for number in groups for member in members(db, number)], singles


def name_faces(db: Database, ids: list[int], name: str, before: labels.Before) -> None:
    """Give faces a name, which may be a new person's."""
    if (person := people.find(db, name)) is None:
        person = before.new_person = people.add(db, name)
    labels.name(db, ids, person)


def label(index: Index, name: str, group: Numbers, face: Numbers, *, reject: bool) -> Change:
    """Say whose some faces are, or whose they are not."""
    db = index.db
    with db.writing(brief=True):
        grouped, singles = chosen(db, group, face)
        person = people.number(db, name) if reject else people.find(db, name)
        refused = labels.rejecting(db, person) if person and not reject else set()
        ids = sorted({*grouped} - refused | {*singles})
        before = labels.before(db, ids)
        if reject and person:
            labels.reject(db, ids, person)
        else:
            name_faces(db, ids, name, before)
    if not reject:
        release_strangers(index, [name])
    guessing.refresh(index)
    return Change(ids, before)


def release_strangers(index: Index, names: Iterable[str]) -> None:
    """Take some people out of the user's strangers."""
    db, theirs = index.db, []
    with db.reading():
        if not len(faces.strangers(db)[0]):
            return
    snapshot, wanted = index.snapshot(), set()
    for name in names:
        with suppress(OptionError):
            wanted.add(people.stored_form(name))
    for person in (person for person, name in snapshot.names.items() if name in wanted):
        theirs += strangers.same_as(snapshot.model, snapshot.strangers, snapshot.views_of(person))
    if theirs:
        with db.writing(brief=True):
            faces.delete_strangers(db, theirs)


def ignore(db: Database, group: Numbers, face: Numbers) -> Change:
    """Keep faces out of every name, group and search."""
    with db.writing(brief=True):
        ids = sorted(set().union(*chosen(db, group, face)))
        before = labels.before(db, ids)
        labels.ignore(db, ids)
    return Change(ids, before)


def unlabel(db: Database, face: Numbers) -> Change:
    """Take back a name or an `ignore`."""
    with db.writing(brief=True):
        before = labels.before(db, ids := chosen(db, (), face)[1])
        labels.clear(db, ids)
    return Change(ids, before)


def regroup(db: Database, face: Numbers, *, together: bool) -> Change:
    """Take faces out of their groups for good: into a new one, or each on its own."""
    with db.writing(brief=True):
        before = labels.before(db, ids := chosen(db, (), face)[1])
        group = labels.new_groups(db, 1) if together else None
        labels.set_group(db, ids, group or faces.APART)
    return Change(ids, before, group)


def add_face(
    index: Index, photo: search.Photo, box: Box, name: str | None, page: int | None
) -> Change:
    """Add a face that the search missed."""
    db, embedder, sides = index.db, index.embedder(), np.array(box, float)
    if photo.is_video:
        raise OptionError("a face can be added to a photo, but not to a video")
    if sides.shape == (4,):
        sides = sides.clip(0, np.tile(photo.size, 2) - 1)
    if sides.shape != (4,) or not (sides[2:] - sides[:2] >= SMALLEST_BOX).all():
        raise OptionError(f"expected a box (x1, y1, x2, y2) within the photo, got {box}")
    with named_errors(photo.path):
        picture, pipeline = load(photo.path, page=page), Pipeline(embedder=embedder, crop=THUMBNAIL)
    analysis = pipeline.describe(picture, pipeline.faces_at(picture, sides[None]))
    with db.writing(brief=True):
        if not search.photos(db, [photo.id]):
            raise NotFoundError(f"there is no photo {photo.id}")
        before, face = labels.before(db, []), photos.add_face(db, photo.id, analysis.faces[0])
        before.new_faces.append(face)
        photos.set_looks(db, {0: face}, analysis, embedder.key)
        labels.set_group(db, [face], faces.APART if analysis.faces[0].confidence else faces.UNSEEN)
        if name is not None:
            name_faces(db, [face], name, before)
    return Change([face], before)


def rename(db: Database, old: str, new: str) -> Change:
    """Give a person a name that nobody else has."""
    with db.writing(brief=True):
        person, other = people.number(db, old), people.find(db, new)
        if other is not None and other != person:
            if not people.is_empty(db, other):
                raise GalleryError(f"{new!r} is taken; if they are one person, merge them")
            people.merge(db, other, person)
        before = labels.before(db, [], [person])
        people.rename(db, person, new)
    return Change([], before)


def merge(db: Database, name: str, into: str) -> Change:
    """Give all of one name's faces to another."""
    with db.writing(brief=True):
        person, heir = people.number(db, name), people.number(db, into)
        if person == heir:
            raise GalleryError(f"cannot merge {name!r} into the same name")
        ids = faces.of_person(db, person)
        before = labels.before(db, {*ids, *labels.rejecting(db, person)}, [person])
        people.merge(db, person, heir)
    return Change(ids, before)


def remove(index: Index, face: Numbers) -> None:
    """Erase faces, and each name whose last they were."""
    db, ids = index.db, numbers(face)
    with db.reading():
        found = faces.owners(db, ids)
    if not found and db.scrub():
        return
    with db.erasing():
        owners = set(faces.owners(db, chosen(db, (), ids)[1]).values())
        faces.erase(db, ids)
        for person in owners:
            if person is not None and people.is_empty(db, person):
                people.delete(db, person)
    index.clear()


def forget(index: Index, name: str) -> None:
    """Erase a person: their labelled and guessed faces, and any among the strangers."""
    db = index.db
    with db.reading():
        person, has_others = people.find(db, name), guesses.any_photos(db)
        has_others |= bool(len(faces.strangers(db)[0]))
    if person is None and db.scrub():
        return
    theirs, ignored = others_of(index, person) if person and has_others else ([], [])
    with db.erasing():
        person = people.number(db, name)
        ids = {*faces.of_person(db, person), *guesses.named_as(db, person)}
        near = [face for n in labels.groups_mostly_of(db, ids) for face in labels.members(db, n)]
        others = guesses.named_otherwise(db, near, person) | labels.rejecting(db, person)
        faces.erase(db, sorted(ids | ({*near, *ignored} - others)))
        faces.delete_strangers(db, theirs)
        people.retire_name(db, person, None)
        people.delete(db, person)
    index.clear()


def others_of(index: Index, person: int) -> tuple[list[int], list[int]]:
    """Bring the guesses up to date, and give the strangers and ignored faces that are a person."""
    try:
        index.embedder()
    except ModelError:  # the user's model is gone, which must not keep anybody from being forgotten
        index = Index(index.db, "embedding", None)
    guessing.refresh(index)
    snapshot = index.snapshot()
    views = snapshot.views_of(person)
    theirs = strangers.same_as(snapshot.model, snapshot.strangers, views, rate=FORGETTING_RATE)
    with index.db.reading():
        (ignored,) = labels.ignored(index.db)
    if not (len(ignored) and snapshot.model.calibrated):
        return theirs, []
    vectors, quality = index.vectors(snapshot.model.embedder).take(ignored)
    found = snapshot.recognizer.matcher.match(vectors, FALSE_ACCEPT_RATE, quality)
    return theirs, ignored[found.accepted & (found.people[:, 0] == person)].tolist()
