"""The one path from a picture to faces with vectors and quality."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mien.faces import Array, Face, box_from_landmarks, landmarks_of
from mien.features.crops import Crop, CropStyle
from mien.features.embedders import Embedder
from mien.features.quality import quality
from mien.localization.given import face_at
from mien.localization.locator import Locator
from mien.localization.subject import Pick, subject_of
from mien.media.images import Source, load, pages
from mien.media.pictures import Picture


@dataclass(frozen=True)
class Analysis:
    """A picture's size and faces and, where asked for, a row of the others for each face.

    `vectors` have unit length, and `quality` is that of `features.quality`.
    """

    size: tuple[int, int] = (0, 0)
    faces: list[Face] = field(default_factory=list)
    vectors: Array = field(default_factory=lambda: np.empty((0, 0), np.float32))
    quality: Array = field(default_factory=lambda: np.empty(0, np.float32))
    crops: list[Crop] = field(default_factory=list)


def joined(parts: Sequence[Analysis]) -> Analysis:
    """The faces of several parts of one file together, with the size of the first."""
    if len(parts) == 1:
        return parts[0]
    return Analysis(
        parts[0].size,
        [face for part in parts for face in part.faces],
        np.concatenate([part.vectors for part in parts]),
        np.concatenate([part.quality for part in parts]),
        [crop for part in parts for crop in part.crops],
    )


@dataclass(frozen=True)
class Pipeline:
    """Locate, then describe if there is an `embedder`, and keep crops if there is a `crop` style.

    It pickles as its settings, so it can be sent to other processes.
    """

    locator: Locator = field(default_factory=Locator)
    embedder: Embedder | None = None
    crop: CropStyle | None = None

    @property
    def key(self) -> str:
        """What must be equal for an earlier run's results to hold."""
        networks = [self.locator.model(role).digest for role in ("wide", "close-up", "behnke")]
        return repr((self.locator, networks, self.embedder and self.embedder.key, self.crop))

    def __call__(self, image: Source) -> Analysis:
        """Every face in a picture, page by page. The size is the first page's."""
        return joined([self.page(picture) for picture in pages(image, self.locator.min_face)])

    def page(self, picture: Picture) -> Analysis:
        """Every face on one page."""
        return self.describe(picture, self.locate(picture))

    def locate(self, picture: Picture) -> list[Face]:
        """Where the faces on one page are."""
        faces = self.locator(picture)
        return faces if picture.page is None else [replace(f, page=picture.page) for f in faces]

    def first_with_faces(self, image: Source) -> tuple[Picture, list[Face]]:
        """The first page that shows a face, or else the last; and its faces."""
        for picture in pages(image, self.locator.min_face):
            if faces := self.locate(picture):
                break
        return picture, faces

    def subject(self, image: Source, pick: Pick | None) -> tuple[Analysis, int]:
        """Only the face that a picture is of, if that is plain; and how many faces it has."""
        picture, faces = self.first_with_faces(image)
        index = subject_of(faces, picture.size, pick)
        return self.describe(picture, [] if index is None else [faces[index]]), len(faces)

    def faces_at(self, picture: Picture, boxes: Array) -> list[Face]:
        """A face for each box that a user or another detector gives."""
        return [
            replace(face_at(self.locator.model("close-up"), picture, box), page=picture.page)
            for box in boxes
        ]

    def describe(self, picture: Picture, faces: Sequence[Face]) -> Analysis:
        """Some faces of a picture, wherever they were found."""
        crops = [Crop.of(picture, face, self.crop) for face in faces] if self.crop else []
        if self.embedder is None:
            return Analysis(picture.size, list(faces), crops=crops)
        vectors, lengths = self.embedder(picture, landmarks_of(faces))
        shown = quality(picture, faces, lengths, self.embedder)
        return Analysis(picture.size, list(faces), vectors, shown, crops)

    def describe_crop(self, crop: Crop) -> tuple[Array, float]:
        """The vector and the quality of a stored face."""
        face = Face.of(box_from_landmarks(crop.landmarks), crop.landmarks, 1)
        analysis = self.describe(load(crop.jpeg), [face])
        return analysis.vectors[0], float(analysis.quality[0])
