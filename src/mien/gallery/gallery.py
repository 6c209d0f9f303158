"""The gallery: the people and photos that mien has been shown, kept in one file."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self, Unpack

from mien.errors import GalleryError
from mien.faces import Face
from mien.features.embedders import Choice, Settings
from mien.gallery import strangers as own_strangers
from mien.gallery import teaching
from mien.gallery.enrolment import Enrolment
from mien.gallery.index import Index
from mien.localization.locator import Locator, Search
from mien.localization.subject import Pick, check_pick
from mien.matching.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.media.folders import by_person
from mien.media.images import Source
from mien.models import Model
from mien.pipeline import Pipeline
from mien.portraits import Images
from mien.recognizer import Recognizer
from mien.store import faces, people
from mien.store.database import Database
from mien.store.people import normal_name


def default_path() -> Path:
    """The gallery in the user's data folder."""
    import platformdirs

    return platformdirs.user_data_path("mien", appauthor=False) / "gallery.mien"


class Gallery:
    """Named people and scanned photos in a SQLite file. Threads may share one.

    `features` is "embedding", "dog" or an ONNX file whose input runs over `input_range`. It
    defaults to what the gallery has, and the next enrolment, scan or calibration makes a change
    last.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        features: Choice | None = None,
        input_range: tuple[float, float] | None = None,
    ) -> None:
        self.path = default_path() if path is None else Path(path).absolute()
        self._db = Database(self.path)
        self._index = Index(self._db, features, input_range)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file. Every change has been written already."""
        self._index.clear()
        self._db.close()

    @property
    def exists(self) -> bool:
        """Whether the file is there yet; the first enrolment, scan or calibration creates it."""
        return self._db.exists()

    @property
    def model(self) -> Model:
        """The model in use, with any calibration of `calibrate`."""
        return self._index.snapshot().model

    @property
    def calibrated(self) -> bool:
        """Whether the features have strangers and a threshold, without which nobody is named."""
        return self.model.calibrated

    @property
    def features(self) -> Settings:
        """The `features` and `input_range` in use, as keywords for `mien.describe`."""
        return self._index.embedder().settings

    def recognizer(self) -> Recognizer:
        """The gallery as it stands: the same object for as long as nothing has changed."""
        if (snapshot := self._index.snapshot()).revision is None:
            self._db.require()
        return snapshot.recognizer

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
        """Like `enroll` for each name, on all threads, saving each person as they are reported."""
        check_pick(pick)
        albums = [(normal_name(name), images) for name, images in people.items()]
        return teaching.enroll(self._index, albums, Locator(**search), pick)

    def identify(
        self,
        image: Source,
        *,
        false_accept_rate: float = FALSE_ACCEPT_RATE,
        top: int = 0,
        **search: Unpack[Search],
    ) -> list[Face]:
        """The faces in a picture, each with a `name` or None for unknown.

        At most a share `false_accept_rate` of strangers get a name, at any size of gallery. With
        `top`, each face also has that many `candidates`.
        """
        check_rate(false_accept_rate)
        recognizer = self.recognizer()
        analysis = Pipeline(Locator(**search), recognizer.model.embedder)(image)
        return recognizer.name([analysis], false_accept_rate, top)[0]

    def calibrate(
        self,
        strangers: str | os.PathLike[str] | Iterable[Images],
        *,
        pick: Pick | None = None,
        **search: Unpack[Search],
    ) -> own_strangers.CalibrationReport:
        """Fit "unknown" to the user's own strangers, who replace any earlier ones.

        `strangers` is a folder laid out as for `mien enroll`, or has an item for each person.
        """
        check_pick(pick)
        albums = (
            by_person([os.fspath(strangers)]).values()
            if isinstance(strangers, str | os.PathLike)
            else strangers
        )
        return teaching.calibrate(self._index, albums, Locator(**search), pick)

    def people(self) -> dict[str, int]:
        """Each name, in order, with its number of enrolled and labelled faces."""
        with self._db.reading():
            return people.counts(self._db)

    def faces(self, name: str) -> dict[int, str]:
        """The id of each of a person's faces, with the photo that it came from."""
        with self._db.reading():
            return faces.sources(self._db, people.number(self._db, name))

    def rename(self, old: str, new: str) -> None:
        """Give a person a name that nobody else has."""
        with self._db.writing():
            person = people.number(self._db, old)
            if people.find(self._db, new) not in (None, person):
                raise GalleryError(f"{new!r} is taken; if they are one person, merge them")
            people.rename(self._db, person, new)

    def merge(self, name: str, into: str) -> None:
        """Give all of one name's faces to another."""
        with self._db.writing():
            person, heir = people.number(self._db, name), people.number(self._db, into)
            if person == heir:
                raise GalleryError(f"cannot merge {name!r} into the same name")
            people.merge(self._db, person, heir)

    def remove(self, face_id: int) -> None:
        """Erase one face, and the name too if it was the last."""
        with self._db.erasing():
            if not (found := faces.owners(self._db, [face_id])):
                raise GalleryError(f"there is no face {face_id}")
            faces.erase(self._db, [face_id])
            if (person := found[face_id]) and people.is_empty(self._db, person):
                people.delete(self._db, person)

    def forget(self, name: str) -> None:
        """Erase a person, leaving none of their bytes in the file."""
        with self._db.erasing():
            people.delete(self._db, people.number(self._db, name))
