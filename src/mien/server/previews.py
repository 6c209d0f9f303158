"""A scanned photo or a video's frame as a JPEG that any browser shows."""

import io

from PIL import Image

from mien.media.colours import in_srgb
from mien.media.images import FINE_FACE, load, named_errors
from mien.media.video import still_at


def preview(path: str, size: tuple[int, int], side: int, page: int, time: float | None) -> bytes:
    """A file of some `size`, upright and at most `side` pixels long, without its metadata."""
    if time is None:
        with named_errors(path):
            picture = load(path, FINE_FACE * max(size) / side, page)
    else:
        picture = still_at(path, time)
    image = picture.image
    if (shrink := side / max(image.size)) < 1:
        sides = [max(1, round(each * shrink)) for each in image.size]
        image = image.resize((sides[0], sides[1]), Image.Resampling.BICUBIC, reducing_gap=2)
    image = in_srgb(image, picture.profile)
    image.info.clear()
    file = io.BytesIO()
    image.save(file, "JPEG", quality=85)
    return file.getvalue()
