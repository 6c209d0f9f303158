"""Read a photo of one person: its faces, and which of them is plainly the subject."""

import hashlib
import io
import os
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from mien.errors import ImageError
from mien.features.crops import Crop
from mien.features.quality import flaw
from mien.localization.locator import Locator
from mien.localization.subject import Pick, subject_of
from mien.media.folders import pictures_in
from mien.media.images import Source, digest_of, load
from mien.pipeline import Pipeline

MOST_FACES = 50


@dataclass(frozen=True)
class Portrait:
    """A photo's faces, each as a crop or as the reason that it is of no use.

    `subject` is the index of the face that is meant, if that is plain. `problem` says why a photo
    has no faces.
    """

    source: str
    digest: str = ""
    faces: list[Crop | str] = field(default_factory=list)
    subject: int | None = None
    problem: str | None = None


Images = Source | Portrait | Iterable[Source | Portrait]


def each_image(images: Images) -> Iterator[Source | Portrait]:
    """One image or many, with each folder replaced by its pictures."""
    many = isinstance(images, Iterable) and not isinstance(
        images, str | bytes | np.ndarray | io.IOBase
    )
    for image in cast(Iterable[Source | Portrait], images if many else [images]):
        if isinstance(image, str | os.PathLike):
            yield from pictures_in([os.fspath(image)])
        else:
            yield image


def read_portrait(
    image: Source | Portrait, locator: Locator, pick: Pick | None, known: Container[str] = ()
) -> Portrait:
    """Find and crop a photo's faces, unless its hash is `known`."""
    if isinstance(image, Portrait):
        return image
    source = (
        os.fspath(image) if isinstance(image, str | os.PathLike) else f"<{type(image).__name__}>"
    )
    try:
        if isinstance(image, str | os.PathLike):
            digest = digest_of(image)
        elif isinstance(image, bytes):
            digest = hashlib.sha256(image).hexdigest()
        else:
            image = load(image)
            digest = hashlib.sha256(image.image.tobytes()).hexdigest()
        if digest in known:
            return Portrait(source, digest)
        picture, faces = Pipeline(locator).first_with_faces(image)
    except ImageError as error:
        return Portrait(source, problem=str(error))
    subject = subject_of(faces, picture.size, pick)
    if subject is not None:
        faces.insert(0, faces.pop(subject))
    crops = [
        flaw(picture, face) or Crop.of(picture, face) for face in faces[: 1 if pick else MOST_FACES]
    ]
    return Portrait(
        source, digest, crops, None if subject is None else 0, None if faces else "no face"
    )
