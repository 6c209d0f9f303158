"""The gallery: the people and photos that mien has been shown, kept in one file."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

import numpy as np

from mien.comparison import checked
from mien.errors import NotFoundError, OptionError
from mien.faces import Array, Box, Face
from mien.features.embedders import Choice, Settings
from mien.gallery import finding, guessing, labelling, teaching
from mien.gallery import strangers as own_strangers
from mien.gallery.enrolment import Enrolment
from mien.gallery.finding import Conditions
from mien.gallery.index import Index
from mien.gallery.labelling import Change, Numbers
from mien.keywords import takes
from mien.localization.locator import Locator, Search
from mien.localization.subject import Pick, check_pick
from mien.matching.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.media.folders import by_person
from mien.media.images import Source
from mien.models import Model
from mien.pipeline import Pipeline
from mien.portraits import Images
from mien.recognizer import Answer, Recognizer
from mien.store import faces, labels, people, photos, search
from mien.store.database import Database
from mien.store.people import normal_name

if TYPE_CHECKING:
    from mien.gallery.exporting import ExportReport
    from mien.gallery.scanning import Progress, ScanReport

PathLike = str | os.PathLike[str]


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
    def identity(self) -> str | None:
        """A random text that tells this gallery, and copies of it, from others."""
        if not self.exists:
            return None
        with self._db.reading():
            return str(self._db.setting("identity"))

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

    @takes(Search)
    def enroll(
        self, name: str, images: Images, *, pick: Pick | None = None, **search: Unpack[Search]
    ) -> list[Enrolment]:
        """Add photos of one person, and report on each. `images` is one image, a folder or many.

        Of several faces in a photo, this takes the one that matches the person's other photos or
        clearly dominates; `pick` takes the "central" or the "largest" instead.
        """
        return list(self.enroll_many({name: images}, pick=pick, **search))

    @takes(Search)
    def enroll_many(
        self, people: Mapping[str, Images], *, pick: Pick | None = None, **search: Unpack[Search]
    ) -> Iterator[Enrolment]:
        """Like `enroll` for each name, on all threads, saving each person as they are reported."""
        check_pick(pick)
        albums = [(normal_name(name), images) for name, images in people.items()]
        return teaching.enroll(self._index, albums, Locator(**search), pick)

    @takes(Search)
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

    def identify_vectors(
        self, vectors: Array, *, false_accept_rate: float = FALSE_ACCEPT_RATE, top: int = 0
    ) -> list[Answer]:
        """Who each stored vector from `mien.describe` is, taken on its own and as a clear face."""
        check_rate(false_accept_rate)
        recognizer = self.recognizer()
        return recognizer.ask(checked(vectors, recognizer.model), false_accept_rate, top=top)

    @takes(Search)
    def calibrate(
        self,
        strangers: str | os.PathLike[str] | Iterable[Images] | None = None,
        *,
        pick: Pick | None = None,
        **search: Unpack[Search],
    ) -> own_strangers.CalibrationReport:
        """Fit "unknown" to the user's own strangers, who replace any earlier ones.

        `strangers` is any folder of photos, or has an item for each person; by default, the scanned
        photos. Whoever is enrolled is left out.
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

    def names(self) -> list[str]:
        """Everybody, in order, even without a face."""
        with self._db.reading():
            return sorted(people.names(self._db).values())

    def present_name(self, name: str) -> str | None:
        """What a person is called after any renames and merges; None if they were forgotten."""
        if not self.exists:
            return name
        with self._db.reading():
            return people.present_name(self._db, name)

    def add_person(self, name: str) -> None:
        """Add a name that has no faces yet."""
        name = normal_name(name)
        with self._db.writing(create=True, brief=True):
            people.add(self._db, name)

    def examples(self, name: str | None = None, *, face: Numbers | None = None) -> dict[int, str]:
        """The name on each enrolled face, by id: all, or one person's, or those among some ids."""
        with self._db.reading():
            person = None if name is None else people.find(self._db, name) or 0
            return faces.enrolled(
                self._db, person, None if face is None else labelling.numbers(face)
            )

    def vectors(self, face: Numbers) -> tuple[Array, Array, Array]:
        """Those of some faces that are there, their vectors and their quality."""
        with self._db.reading():
            ids = np.array(list(faces.owners(self._db, labelling.numbers(face))), int)
        return ids, *self._index.vectors(self._index.embedder()).read(ids)

    def rename(self, old: str, new: str) -> Change:
        """Give a person a name that nobody else has."""
        return labelling.rename(self._db, old, new)

    def merge(self, name: str, into: str) -> Change:
        """Give all of one name's faces to another."""
        return labelling.merge(self._db, name, into)

    def remove(self, face_id: Numbers) -> None:
        """Erase a face or several, and a name with its last. No scan brings them back."""
        labelling.remove(self._index, face_id)

    def forget(self, name: str) -> None:
        """Erase a person with their labelled and guessed faces. No scan brings those back."""
        labelling.forget(self._index, name)

    @takes(Search)
    def scan(
        self,
        paths: PathLike | Iterable[PathLike] = (),
        *,
        progress: "Progress | None" = None,
        scheduler: str | None = None,
        processes: bool = False,
        **search: Unpack[Search],
    ) -> "ScanReport":
        """Remember every face under some paths: name the enrolled, and group the rest.

        Only what is new or changed is read. Without paths, this scans those scanned before.
        `progress(stage, done, total)` is called as it goes. `processes` is faster than threads on
        many cores, but needs the `if __name__ == "__main__"` guard of `multiprocessing`.
        """
        from mien.gallery.scanning import Scan

        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        scan = Scan(self._index, progress or (lambda *_: None), scheduler, processes)
        return scan([os.fspath(path) for path in given], Locator(**search))

    def folders(self) -> list[str]:
        """The paths that have been scanned."""
        with self._db.reading():
            return list(photos.folders(self._db))

    def label(
        self, name: str, *, group: Numbers = (), face: Numbers = (), reject: bool = False
    ) -> Change:
        """Confirm that groups and faces, one or many of each, are a person, who may be new.

        With `reject`, say that they are not that person.
        """
        return labelling.label(self._index, name, group, face, reject=reject)

    def ignore(self, *, group: Numbers = (), face: Numbers = ()) -> Change:
        """Keep groups and faces out of every name, group and search."""
        return labelling.ignore(self._db, group, face)

    def unlabel(self, face: Numbers) -> Change:
        """Take the name, or the `ignore`, off some faces."""
        return labelling.unlabel(self._db, face)

    def leave_out(self, face: Numbers) -> Change:
        """Take strays out of their group, for good."""
        return labelling.regroup(self._db, face, together=False)

    def split(self, face: Numbers) -> Change:
        """Move faces into a new group, which is the change's `group`."""
        return labelling.regroup(self._db, face, together=True)

    def add_face(
        self, photo: int, box: Box, name: str | None = None, *, page: int | None = None
    ) -> Change:
        """Add a face that the search missed to a scanned photo, perhaps with its name."""
        return labelling.add_face(self._index, self.photo(photo), box, name, page)

    def undo(self, change: Change) -> None:
        """Reverse a change, unless something has been erased since."""
        with self._db.writing(brief=True):
            labels.restore(self._db, change.before)

    @takes(Conditions)
    def find(
        self, *, copy_to: PathLike | None = None, **conditions: Unpack[Conditions]
    ) -> list[str]:
        """The paths of the scanned photos that meet every condition, in order.

        `person` and `without` are a name or several, `group` is an unnamed group's number, and
        `like` is a picture of somebody. `copy_to` gets a copy of each photo.
        """
        paths = list(finding.matching(self._index, **conditions).values())
        if copy_to is not None:
            finding.copy(paths, Path(copy_to), self.folders())
        return paths

    @takes(Conditions)
    def photos(
        self, *, limit: int | None = None, offset: int = 0, **conditions: Unpack[Conditions]
    ) -> list[search.Photo]:
        """What `find` finds, with each photo's faces."""
        ids = list(finding.matching(self._index, limit, offset, **conditions))
        with self._db.reading():
            return search.photos(self._db, ids)

    def photo(self, photo: int) -> search.Photo:
        """A scanned photo with its faces, by id."""
        with self._answering() as db:
            if not (found := search.photos(db, labelling.numbers(photo))):
                raise NotFoundError(f"there is no photo {photo}")
        return found[0]

    def groups(self, limit: int | None = None, offset: int = 0) -> list[search.Group]:
        """The unnamed groups, largest first, each with its likeliest name."""
        with self._answering() as db:
            return search.groups(db, limit, offset)

    def overview(self) -> list[search.Person]:
        """Everybody with their numbers of confirmed and guessed faces, those with most first."""
        with self._answering() as db:
            return search.people(db)

    def questions(self, limit: int | None = 20, offset: int = 0) -> list[search.Question]:
        """Groups and faces that may be somebody, those first whose answer helps most."""
        with self._answering() as db:
            return search.questions(db, limit, offset)

    def totals(self) -> search.Totals:
        """How many photos, faces, people, groups and ignored faces there are."""
        with self._db.reading():
            return search.totals(self._db)

    def tiles(
        self,
        *,
        person: str | None = None,
        guessed: bool = False,
        group: int | None = None,
        ignored: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[search.Tile]:
        """A person's confirmed or `guessed` faces, a group's, or the ignored: doubtful first."""
        first: list[int] = []
        with self._answering() as db:
            if person is not None:
                number = people.number(db, person)
                first = (
                    search.guessed(db, number)
                    if guessed
                    else search.confirmed(db, number, "doubted")
                )
                rest = [] if guessed else search.confirmed(db, number, None)
            elif group is not None:
                rest = labelling.members(db, *labelling.numbers(group))
            elif ignored:
                first, rest = labels.ignored(db)[0][::-1].tolist(), []
            else:
                raise OptionError("expected a person, a group, or ignored")
        ids = (first + finding.odd_first(self._index, rest))[offset:][:limit]
        with self._db.reading():
            return search.tiles(self._db, ids)

    def thumbnail(self, face: int) -> bytes:
        """The JPEG that the gallery keeps of a face, which fills about its middle half."""
        with self._db.reading():
            if not (
                found := faces.crops(self._db, faces.owners(self._db, labelling.numbers(face)))
            ):
                raise NotFoundError(f"there is no face {face}")
        return found[face].jpeg

    def export(
        self,
        out: PathLike | None = None,
        *,
        guesses: bool = True,
        progress: "Progress | None" = None,
    ) -> "ExportReport":
        """Write each photo's names to photo.jpg.xmp, beside it or under `out`."""
        from mien.gallery.exporting import export

        folder = None if out is None else Path(out)
        return export(self._index, folder, progress or (lambda *_: None), guesses=guesses)

    @contextmanager
    def _answering(self) -> Iterator[Database]:
        """A steady view of the file, with its guesses up to date."""
        guessing.refresh(self._index)
        with self._db.reading():
            yield self._db
