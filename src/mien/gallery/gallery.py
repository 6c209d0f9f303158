"""The gallery: the people that mien has been shown, kept in one file."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Self, Unpack

import numpy as np

from mien.errors import GalleryError, StorageError
from mien.faces import Face
from mien.features.embedders import Choice
from mien.gallery import strangers as own_strangers
from mien.gallery.enrolment import Admission, Enrolment
from mien.gallery.index import DEFAULT, Index, Settings, settings_for
from mien.gallery.photos import Images, Photo, Pick, check_pick, each_image, read_photo
from mien.localization.locator import Locator, Search
from mien.matching.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.matching.matcher import Matcher
from mien.media.folders import by_person
from mien.media.images import Source
from mien.store.records import Records, normal_name
from mien.threads import spread


def default_path() -> Path:
    """The gallery in the user's data folder."""
    import platformdirs

    return platformdirs.user_data_path("mien", appauthor=False) / "gallery.mien"


class Gallery:
    """Named people in a SQLite file, which the first enrolment creates. Threads may share one.

    `features` is "embedding", "dog" or an ONNX file whose input runs over `input_range`. It
    defaults to what the gallery has, and the next enrolment or calibration makes a change last.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        features: Choice | None = None,
        input_range: tuple[float, float] | None = None,
    ) -> None:
        self.path = default_path() if path is None else Path(path).absolute()
        given = features is not None or input_range is not None
        self._settings = settings_for(features, input_range) if given else None
        self._records = Records(self.path)
        self._lock = threading.RLock()
        self._loaded: tuple[int | None, Index] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file. Every change has been written already."""
        with self._lock:
            self._records.close()
            self._loaded = None

    def _index(self) -> Index:
        """The gallery in memory, read again if another writer has changed it."""
        version = self._records.version()
        if self._loaded is None or self._loaded[0] != version:
            if version is None or not self._records.exists():
                index = Index(self._settings or DEFAULT)
            else:
                index = Index.read(self._records, self._settings)
                if index.changed and self._settings is None:
                    with suppress(StorageError), self._records.writing():  # it may be read-only
                        index.save(self._records)
            self._loaded = version, index
        return self._loaded[1]

    @contextmanager
    def _changing(self) -> Iterator[Records]:
        """A change to a gallery that must exist, after which it is read again."""
        with self._lock:
            self._records.require()
            self._loaded = None
            with self._records.writing():
                yield self._records

    def enroll(
        self, name: str, images: Images, *, pick: Pick | None = None, **search: Unpack[Search]
    ) -> list[Enrolment]:
        """Add photos of one person, and report on each. `images` is one image, a folder or many.

        Of several faces in a photo, this takes the one that matches the person's other photos or
        clearly dominates; `pick` takes the "central" or the "largest" instead.
        """
        return list(self.enroll_many({name: images}, pick=pick, **search))

    def enroll_many(
        self, people: Mapping[str, Images], *, pick: Pick | None = None, **search: Unpack[Search]
    ) -> Iterator[Enrolment]:
        """Like `enroll` for each name, on all threads. Each person is saved as they are
        reported.
        """
        check_pick(pick)
        locator = Locator(**search)
        albums = [(normal_name(name), images) for name, images in people.items()]

        def jobs() -> Iterator[tuple[str, Source | Photo, dict[str, int]]]:
            for name, images in albums:
                known = self._digests(name)
                yield from ((name, image, known) for image in each_image(images))

        def reports() -> Iterator[Enrolment]:
            photos = spread(lambda job: (job[0], read_photo(job[1], locator, pick, job[2])), jobs())
            for name, album in groupby(photos, key=lambda pair: pair[0]):
                yield from self._admit(name, [photo for _, photo in album])

        return reports()

    def _digests(self, name: str) -> dict[str, int]:
        with self._lock:
            if not self._records.exists():
                return {}
            with self._records.reading():
                return self._records.digests(name)

    def _admit(self, name: str, photos: list[Photo]) -> list[Enrolment]:
        with self._lock:
            index, records = self._index(), self._records
            person = index.numbers.get(name)
            admission = Admission(name, index.features, index.matcher(), index.views_of(person))
            admission.consider(photos, self._digests(name))
            admission.warn(person)
            reports, added = admission.reports, []
            if admission.entries or (
                index.changed and any(r.status != "skipped" for r in reports.values())
            ):
                loaded, self._loaded = self._loaded, None  # and stays so if the write fails
                with records.writing():
                    index.save(records)
                    known = records.digests(name)  # another process may have been quicker
                    for number, entry in sorted(admission.entries.items()):
                        if entry.digest in known:
                            reports[number] = replace(reports[number], status="already there")
                            continue
                        person = records.add_person(name)
                        face = records.add(entry, index.features.key, person=person)
                        reports[number] = replace(reports[number], face_id=face)
                        added.append(entry.vector)
                if person is not None and added:
                    index.add(person, name, np.array(added))
                self._loaded = loaded
        return [reports[number] for number in range(len(photos))]

    def identify(
        self,
        image: Source,
        *,
        false_accept_rate: float = FALSE_ACCEPT_RATE,
        **search: Unpack[Search],
    ) -> list[Face]:
        """The faces in a picture, each with a `name` or None for unknown.

        At most a share `false_accept_rate` of strangers get a name, at any size of gallery.
        """
        check_rate(false_accept_rate)
        return self.matcher().identify(*Locator(**search).read(image), false_accept_rate)

    @property
    def calibrated(self) -> bool:
        """Whether the features have strangers and a threshold, without which nobody is named."""
        with self._lock:
            return self._index().matcher() is not None

    @property
    def features(self) -> Settings:
        """The `features` and `input_range` in use, as keywords for `mien.describe`."""
        with self._lock:
            return dict(self._index().settings)

    def matcher(self) -> Matcher:
        """The gallery as it stands, for naming vectors; used by tracking and the batch commands."""
        with self._lock:
            if not (index := self._index()).count:
                self._records.require()
            if index.adapted:
                return index.adapted
            if (matcher := index.matcher()) is None:
                raise GalleryError(
                    f"{index.settings['features']} has no threshold yet; run "
                    "`mien calibrate FOLDER` once, on photos of people who are not enrolled"
                )
            index.adapted = matcher.adapted()
            return index.adapted

    def calibrate(
        self,
        strangers: str | os.PathLike[str] | Iterable[Images],
        *,
        pick: Pick | None = None,
        **search: Unpack[Search],
    ) -> own_strangers.CalibrationReport:
        """Fit the background and the threshold to people who are not enrolled, replacing earlier
        ones.

        `strangers` is a folder laid out as for `mien enroll`, or has an item for each person.
        """
        check_pick(pick)
        people = (
            by_person([os.fspath(strangers)]).values()
            if isinstance(strangers, str | os.PathLike)
            else strangers
        )
        with self._lock:
            index, self._loaded = self._index(), None
            faces, left_out = own_strangers.read_strangers(
                people, index.features, Locator(**search), pick
            )
            report = own_strangers.calibrate(index, faces, left_out)
            with self._records.writing():
                self._records.run("DELETE FROM faces WHERE person IS NULL")
                for number, entry in faces:
                    self._records.add(entry, index.features.key, stranger=number)
                index.save(self._records)
        return report

    def people(self) -> dict[str, int]:
        """Each name, in order, with its number of faces."""
        with self._lock, self._records.reading():
            counts = (
                "SELECT name, count(*) FROM people JOIN faces ON person = people.id GROUP BY name"
            )
            return dict(self._records.run(f"{counts} ORDER BY name"))

    def faces(self, name: str) -> dict[int, str]:
        """The id of each of a person's faces, with the photo that it came from."""
        with self._lock, self._records.reading():
            statement = "SELECT id, source FROM faces WHERE person = ? ORDER BY id"
            return dict(self._records.run(statement, (self._records.person(name),)))

    def rename(self, old: str, new: str) -> None:
        """Give a person a name that nobody else has."""
        with self._changing() as records:
            person = records.person(old)
            if records.find(new) not in (None, person):
                raise GalleryError(f"{new!r} is taken; if they are one person, merge them")
            records.run("UPDATE people SET name = ? WHERE id = ?", (normal_name(new), person))

    def merge(self, name: str, into: str) -> None:
        """Give all of one name's faces to another."""
        with self._changing() as records:
            person, heir = records.person(name), records.person(into)
            if person == heir:
                raise GalleryError(f"cannot merge {name!r} into the same name")
            records.run("UPDATE faces SET person = ? WHERE person = ?", (heir, person))
            records.run("DELETE FROM people WHERE id = ?", (person,))

    def remove(self, face_id: int) -> None:
        """Erase one face, and the name too if it was the last."""
        with self._lock:
            with self._changing() as records:
                person = records.value("SELECT person FROM faces WHERE id = ?", str(face_id))
                if person is None:
                    raise GalleryError(
                        f"there is no face {face_id}; `mien people list NAME` shows the ids"
                    )
                records.run("DELETE FROM faces WHERE id = ?", (face_id,))
                if records.value("SELECT id FROM faces WHERE person = ? LIMIT 1", person) is None:
                    records.run("DELETE FROM people WHERE id = ?", (person,))
            records.scrub()

    def forget(self, name: str) -> None:
        """Erase a person, leaving none of their bytes in the file."""
        with self._lock:
            with self._changing() as records:
                records.run("DELETE FROM people WHERE id = ?", (records.person(name),))
            records.scrub()
