"""Put enrolled photos and the user's strangers into a gallery's file."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from mien.gallery import strangers
from mien.gallery.enrolment import Admission, Enrolment
from mien.gallery.index import Index, Snapshot
from mien.localization.locator import Locator
from mien.localization.subject import Pick
from mien.media.images import Source
from mien.models import load_model
from mien.pipeline import Pipeline
from mien.portraits import Images, Portrait, each_image, read_portrait
from mien.store import faces, guesses, people
from mien.threads import spread


def enroll(
    index: Index, albums: Iterable[tuple[str, Images]], locator: Locator, pick: Pick | None
) -> Iterator[Enrolment]:
    """Read each person's photos on all threads, and save the person as they are reported."""

    def jobs() -> Iterator[tuple[str, Source | Portrait, Mapping[str, int]]]:
        for name, images in albums:
            known = enrolled_before(index, name)[1]
            yield from ((name, image, known) for image in each_image(images))

    read = spread(lambda job: (job[0], read_portrait(job[1], locator, pick, job[2])), jobs())
    for name, album in groupby(read, key=lambda pair: pair[0]):
        portraits = [portrait for _, portrait in album]
        snapshot, (person, known) = index.snapshot(), enrolled_before(index, name)
        admission = Admission(name, person, snapshot)
        admission.consider(portraits, known)
        admission.warn()
        reports = [admission.reports[number] for number in range(len(portraits))]
        usable = any(report.status != "skipped" for report in reports)
        if admission.entries or (usable and (index.features or index.input_range)):
            save(index, snapshot, admission, reports)
        yield from reports


def enrolled_before(index: Index, name: str) -> tuple[int | None, dict[str, int]]:
    """A person's number, and their faces by their photos' hashes."""
    if not index.db.exists():
        return None, {}
    with index.db.reading():
        person = people.find(index.db, name)
        return person, faces.digests(index.db, person)


def save(index: Index, before: Snapshot, admission: Admission, reports: list[Enrolment]) -> None:
    """Write the faces that were admitted in one transaction, and complete their reports."""
    db, embedder, taught = index.db, before.model.embedder, {}
    theirs = strangers.same_as(before.model, before.strangers, admission.views)
    with db.writing(create=True):
        index.save_embedder(embedder)
        undisturbed = index.revision() == before.revision and not theirs
        person = people.add(db, admission.name)
        known = faces.digests(db, person)  # another process may have been quicker
        for number, entry in sorted(admission.entries.items()):
            if entry.digest in known:
                reports[number] = replace(reports[number], status="already there")
                continue
            doubted = number in admission.doubted
            face = faces.add(db, entry, embedder.key, person=person, doubted=doubted)
            reports[number] = replace(reports[number], face_id=face)
            if not doubted:
                taught[face] = entry
        faces.delete_strangers(db, theirs)
        revision = db.setting("revision")
    if undisturbed and taught:
        index.append(before, revision, person, admission.name, taught)


def calibrate(
    index: Index, albums: Iterable[Images] | None, locator: Locator, pick: Pick | None
) -> strangers.CalibrationReport:
    """Replace the user's strangers with those of some photos, or else of the scanned ones."""
    db, snapshot = index.db, index.snapshot()
    embedder = snapshot.model.embedder
    shipped = load_model(**embedder.settings)
    known = shipped, snapshot.views, snapshot.owners
    if albums is not None:
        model, chosen, report = strangers.calibrate(
            *known, albums, Pipeline(locator, embedder), pick
        )
    else:
        with db.reading():
            ids, pictures = guesses.open_pictures(db)
        vectors, quality = index.vectors(embedder).take(ids)
        model, rows, report = strangers.calibrate_on(*known, vectors, quality, pictures)
        with db.reading():
            crops = faces.crops(db, ids[list(rows)])
        chosen = [
            (number, faces.Entry("", "", crops[ids[row]], vectors[row], quality[row]))
            for row, number in rows.items()
            if ids[row] in crops
        ]
    with db.writing(create=True):
        index.save_embedder(embedder)
        faces.delete_strangers(db)
        for number, entry in chosen:
            faces.add(db, entry, embedder.key, stranger=number)
        index.save_fit(index.revision(), shipped, model)
    return report
