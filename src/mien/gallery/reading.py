"""What a scan makes of one file, wherever that runs: its faces, its tags and its hashes."""

from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from mien.errors import DataError, ImageError, VideoError
from mien.faces import Array, boxes_of, coverings, iou, paired
from mien.features.crops import THUMBNAIL
from mien.localization.locator import Search
from mien.media import folders
from mien.media.images import digest_of, pages
from mien.media.pictures import Picture
from mien.models import load_model
from mien.pipeline import Analysis, Pipeline, joined

ON_FACE = 0.6
"""A tag marks a face if the smaller of their boxes lies this much on the other."""


@dataclass(frozen=True)
class Reading:
    """A file's faces, and the name that a tag gives each of some of them, by index.

    With an `error` and no `digest` the file could not be read; with both, only its sidecar.
    """

    file: folders.File
    analysis: Analysis = field(default_factory=Analysis)
    tags: dict[int, str] = field(default_factory=dict)
    digest: str = ""
    fingerprint: bytes = b""
    error: str | None = None


def fingerprint_of(picture: Picture) -> bytes:
    """8x8 grey levels, which saving again or resizing hardly changes."""
    return picture.image.resize((64, 64), Image.Resampling.NEAREST).convert("L").reduce(8).tobytes()


def likeness(fingerprints: Array, fingerprint: bytes) -> Array:
    """The correlation of each row of grey levels with a fingerprint."""
    rows = np.vstack([np.frombuffer(fingerprint, np.uint8), fingerprints]).astype(np.float32)
    rows -= rows.mean(1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-3
    return rows[1:] @ rows[0]


@dataclass(frozen=True)
class Read:
    """The work done on each file."""

    pipeline: Pipeline

    @property
    def key(self) -> str:
        """What must be equal on every worker."""
        return self.pipeline.key

    def __call__(self, file: folders.File) -> Reading:
        """Read a photo or a video."""
        try:
            digest = digest_of(file.path)
            return replace(self.video(file) if file.is_video else self.photo(file), digest=digest)
        except (ImageError, VideoError) as error:
            return Reading(file, error=str(error))

    def photo(self, file: folders.File) -> Reading:
        """A photo's faces, page by page. Tags are for the first page."""
        each = pages(file.path, self.pipeline.locator.min_face)
        first = self.tagged(file, next(each))
        rest = [self.pipeline.page(picture) for picture in each]
        return replace(first, analysis=joined([first.analysis, *rest])) if rest else first

    def tagged(self, file: folders.File, picture: Picture) -> Reading:
        """A picture's faces, and one more for each tag that lies on none of them."""
        reading = Reading(file, self.pipeline.page(picture), fingerprint=fingerprint_of(picture))
        if not (file.sidecars or (picture.header and picture.header.xmp)):
            return reading
        from mien.media.xmp import read_regions

        try:
            regions = read_regions(picture, [sidecar.path for sidecar in file.sidecars])
        except DataError as error:
            return replace(reading, error=str(error))
        if not (regions := [region for region in regions if region.confirmed]):
            return reading
        boxes, found = (
            np.array([region.box for region in regions]),
            boxes_of(reading.analysis.faces),
        )
        fits = iou(boxes, found)
        pairs = paired(fits, (fits >= 0.1) & (coverings(boxes, found) >= ON_FACE))
        missed = [n for n in range(len(regions)) if n not in pairs]
        pairs |= {n: len(found) + place for place, n in enumerate(missed)}
        more = self.pipeline.describe(picture, self.pipeline.faces_at(picture, boxes[missed]))
        tags = {face: regions[n].name for n, face in pairs.items()}
        return replace(reading, analysis=joined([reading.analysis, more]), tags=tags)

    def video(self, file: folders.File) -> Reading:
        """The best face of each of a video's tracks."""
        from mien.tracking.views import stretches

        embedder = self.pipeline.embedder
        assert embedder is not None
        search = self.pipeline.locator.search | Search(rotate=False)
        model = load_model(**embedder.settings)
        size, found = stretches(file.path, model=model, crop=THUMBNAIL, **search)
        return Reading(
            file,
            Analysis(
                size,
                [replace(each.face, time=each.time) for each in found],
                np.array([each.vector for each in found], np.float32),
                np.array([each.quality for each in found], np.float32),
                [each.crop for each in found],
            ),
        )
