"""Read a photo of one person: its faces, and which of them is plainly the subject."""

import hashlib
import os
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, cast

import numpy as np

from mien.errors import ImageError, OptionError
from mien.faces import Face, box_centres, boxes_of
from mien.features.crops import Crop
from mien.features.quality import flaw
from mien.localization.locator import Locator
from mien.media.folders import pictures_in
from mien.media.images import Source, load, read_errors

Pick = Literal["central", "largest"]

DOMINANCE = 1.75
"""How many times as large as any other a face must be to stand out: three times the area."""

MOST_FACES = 50


@dataclass(frozen=True)
class Photo:
    """A photo's faces, each as a crop or as the reason that it is of no use.

    `subject` is the index of the face that is meant, if that is plain. `problem` says why a photo
    has no faces.
    """

    source: str
    digest: str = ""
    faces: list[Crop | str] = field(default_factory=list)
    subject: int | None = None
    problem: str | None = None


Images = Source | Photo | Iterable[Source | Photo]


def check_pick(pick: str | None) -> None:
    """Refuse an unknown rule."""
    if pick not in (None, "central", "largest"):
        raise OptionError(f'expected pick to be "central" or "largest", got {pick!r}')


def subject_of(faces: list[Face], size: tuple[int, int], pick: Pick | None) -> int | None:
    """The index of the face that `pick` names, or else of one that dominates the others."""
    if not faces:
        return None
    if pick == "central":
        offsets = box_centres(boxes_of(faces)) - (np.array(size) - 1) / 2
        return int(np.linalg.norm(offsets, axis=1).argmin())
    largest, *others = sorted(range(len(faces)), key=lambda index: -faces[index].size)
    stands_out = not others or faces[largest].size >= DOMINANCE * faces[others[0]].size
    return largest if stands_out or pick == "largest" else None


def each_image(images: Images) -> Iterator[Source | Photo]:
    """One image or many, with each folder replaced by its pictures."""
    many = isinstance(images, Iterable) and not isinstance(images, str | bytes | np.ndarray)
    for image in cast(Iterable[Source | Photo], images if many else [images]):
        if isinstance(image, str | os.PathLike):
            yield from pictures_in([os.fspath(image)])
        else:
            yield image


def read_photo(
    image: Source | Photo, locator: Locator, pick: Pick | None, known: Container[str] = ()
) -> Photo:
    """Find and crop a photo's faces, unless its hash is `known`."""
    if isinstance(image, Photo):
        return image
    source = (
        os.fspath(image) if isinstance(image, str | os.PathLike) else f"<{type(image).__name__}>"
    )
    try:
        if isinstance(image, str | os.PathLike):
            with read_errors(), open(image, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        elif isinstance(image, bytes):
            digest = hashlib.sha256(image).hexdigest()
        else:
            image = load(image)
            digest = hashlib.sha256(image.image.tobytes()).hexdigest()
        if digest in known:
            return Photo(source, digest)
        picture, faces = locator.read(image)
    except ImageError as error:
        return Photo(source, problem=str(error))
    subject = subject_of(faces, picture.size, pick)
    if subject is not None:
        faces.insert(0, faces.pop(subject))
    crops = [
        flaw(picture, face) or Crop.of(picture, face) for face in faces[: 1 if pick else MOST_FACES]
    ]
    return Photo(
        source, digest, crops, None if subject is None else 0, None if faces else "no face"
    )
