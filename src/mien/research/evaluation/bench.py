"""The product as the protocols use it: each file is read once, and galleries are made at will."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mien.faces import Array
from mien.features.quality import flaw
from mien.gallery.gallery import Gallery
from mien.localization.locator import Locator
from mien.localization.subject import subject_of
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.media.images import named_errors
from mien.models import Model, load_model
from mien.pipeline import Pipeline
from mien.recognizer import Answer, Recognizer
from mien.research.evaluation.finding import Figures, percent
from mien.threads import spread

People = Mapping[str, Sequence[Path]]
NOBODY = Answer(None, False, 0.0, -np.inf)


@dataclass(frozen=True)
class Seen:
    """A photo's central face, and whether it is large and sharp enough to be enrolled."""

    vector: Array
    quality: float
    usable: bool


def columns(faces: Sequence[Seen], model: Model) -> tuple[Array, Array]:
    """The vectors and the quality of some faces."""
    vectors = np.array([face.vector for face in faces], np.float32)
    quality = np.array([face.quality for face in faces], np.float32)
    return vectors.reshape(len(faces), model.embedder.dimensions), quality


@dataclass
class Bench:
    """The whole path from a file to the answer for its central face.

    A model that comes without a calibration is calibrated on `strangers`.
    """

    locator: Locator = field(default_factory=Locator)
    model: Model = field(default_factory=load_model)
    strangers: Sequence[Path] = ()
    seen: dict[Path, Seen | None] = field(default_factory=dict)

    def read(self, path: Path) -> Seen | None:
        """A file's central face, if it has any."""
        with named_errors(path):
            picture, faces = self.locator.read(path)
        if (central := subject_of(faces, picture.size, "central")) is None:
            return None
        face = Pipeline(embedder=self.model.embedder).describe(picture, [faces[central]])
        return Seen(face.vectors[0], float(face.quality[0]), not flaw(picture, faces[central]))

    def faces(self, paths: Iterable[Path]) -> list[Seen | None]:
        """Each file's face, or None."""
        paths = list(paths)
        new = [path for path in dict.fromkeys(paths) if path not in self.seen]
        self.seen.update(zip(new, spread(self.read, new), strict=True))
        return [self.seen[path] for path in paths]

    def found(self, paths: Iterable[Path]) -> tuple[Array, Array, Array]:
        """Which files have a face, and the vectors and the quality of those."""
        faces = self.faces(paths)
        present = np.array([face is not None for face in faces], bool)
        return present, *columns([face for face in faces if face], self.model)

    @contextmanager
    def gallery(self, people: People) -> Iterator[Gallery]:
        """A gallery of these people, enrolled as a user would, for the time being."""
        with (
            tempfile.TemporaryDirectory() as folder,
            Gallery(Path(folder) / "gallery", **self.model.embedder.settings) as gallery,
        ):
            if not gallery.calibrated and self.strangers:
                gallery.calibrate(self.strangers, pick="central", **self.locator.search)
            list(gallery.enroll_many(people, pick="central", **self.locator.search))
            yield gallery

    def enrolled(self, people: People) -> Recognizer:
        """What such a gallery names faces by."""
        with self.gallery(people) as gallery:
            return gallery.recognizer()

    def sketched(self, people: People) -> Recognizer:
        """The same without a file or crops, for protocols of many galleries. Faces that enrolment
        would refuse or doubt are left out.
        """
        self.faces(path for _, path in flat(people))
        kept: list[Seen] = []
        owners: list[int] = []
        for number, paths in enumerate(people.values()):
            faces = [face for face in self.faces(paths) if face and face.usable]
            vectors = columns(faces, self.model)[0]
            doubted = self.model.doubts(vectors[:0], vectors)
            kept += [face for face, doubt in zip(faces, doubted, strict=True) if not doubt]
            owners += [number] * (len(kept) - len(owners))
        views, quality = columns(kept, self.model)
        matcher = self.model.matcher(views, np.array(owners, int), quality)
        return Recognizer(self.model, matcher, dict(enumerate(people)))

    def ask(self, recognizer: Recognizer, paths: Iterable[Path]) -> list[Answer]:
        """Each file's answer at the default settings."""
        present, vectors, quality = self.found(paths)
        answers = iter(recognizer.ask(vectors, FALSE_ACCEPT_RATE, quality))
        return [next(answers) if there else NOBODY for there in present]

    def rates(self, recognizer: Recognizer, asked: People, strangers: Iterable[Path]) -> Figures:
        """The shares of the enrolled that are named rightly and wrongly, and of strangers named."""
        photos, figures = flat(asked), {}
        if said := [answer.name for answer in self.ask(recognizer, (path for _, path in photos))]:
            right = np.array([name == own for name, (own, _) in zip(said, photos, strict=True)])
            figures["named rightly"] = percent(right)
            figures["named wrongly"] = percent(~right & [name is not None for name in said])
        named = [answer.accepted for answer in self.ask(recognizer, strangers)]
        return figures | {"strangers named": percent(named)}


def flat(people: People) -> list[tuple[str, Path]]:
    """Each photo with its person's name."""
    return [(name, path) for name, paths in people.items() for path in paths]


def part(people: People, photos: slice, count: int | None = None) -> People:
    """Some photos of each of the first `count` people."""
    return {name: paths[photos] for name, paths in list(people.items())[:count]}


def prefixed(prefix: str, figures: Figures) -> Figures:
    """Figures under a heading."""
    return {f"{prefix}: {name}": value for name, value in figures.items()}


def averaged(trials: Sequence[Figures]) -> Figures:
    """The mean of each figure, and the most strangers that one trial named."""
    means = {name: float(np.mean([trial[name] for trial in trials])) for name in trials[0]}
    return means | {"strangers named, at worst": max(t["strangers named"] for t in trials)}
