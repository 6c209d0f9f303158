"""Find the faces in a picture."""

from typing import Unpack

from mien.faces import Face
from mien.localization.locator import Locator, Search
from mien.media.images import Source


def locate(image: Source, **search: Unpack[Search]) -> list[Face]:
    """The faces in a path, bytes, a PIL image or an RGB or grey array, most confident first.

    Keywords: `min_face` (pixels along the box's longer side, default 20), `min_confidence`
    (default 0.7), `locator` ("behnke", or a file made by `mien train`), and `rotate`, which also
    searches the picture turned on each side and upside down.
    """
    return Locator(**search).read(image)[1]
