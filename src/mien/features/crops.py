"""What a gallery keeps of a photo: enough of the face to describe it with any later model."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from mien.faces import Array, Face, box_centres, box_sizes
from mien.media.pictures import Picture


@dataclass(frozen=True)
class CropStyle:
    """The size to which a larger face is shrunk, the filter for that, and the JPEG's quality."""

    face: int
    resample: Image.Resampling
    quality: int


FINE = CropStyle(112, Image.Resampling.BICUBIC, 95)
"""For the few photos that are enrolled."""

THUMBNAIL = CropStyle(80, Image.Resampling.BOX, 85)
"""For every face of a library."""


@dataclass(frozen=True)
class Crop:
    """A JPEG twice as wide as the face in it, and that face's (4, 2) points.

    `origin` is the face in its photo, until the crop is stored.
    """

    jpeg: bytes
    landmarks: Array
    origin: Face | None = None

    @classmethod
    def of(cls, picture: Picture, face: Face, style: CropStyle = FINE) -> "Crop":
        """Cut a face out of its picture."""
        box, landmarks = ((np.array(p) + 0.5) / picture.scale for p in (face.box, face.landmarks))
        size = max(box_sizes(box), 2.3 * np.linalg.norm(landmarks[3] - landmarks[:2].mean(0)))
        corners = np.clip(
            np.add(box_centres(box), [[-size], [size + 1]]), 0, picture.held_size
        ).astype(int)
        extent = corners[1] - corners[0]
        sides = np.ceil(extent * min(1, style.face / size)).astype(int)
        region = tuple(corners.ravel().tolist())
        image = picture.image.resize(sides.tolist(), style.resample, region, reducing_gap=3)
        image.info.clear()  # a comment would be saved with it
        file = io.BytesIO()
        image.save(file, "JPEG", quality=style.quality)
        return cls(file.getvalue(), (landmarks - corners[0]) * sides / extent - 0.5, face)
