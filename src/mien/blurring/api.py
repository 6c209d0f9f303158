"""`mien.blur`."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack, get_args, overload

from PIL import Image

from mien.blurring import copies
from mien.blurring.files import Copier, Copy
from mien.blurring.hiding import Exceptions, Hider
from mien.blurring.painting import Style
from mien.blurring.search import MIN_CONFIDENCE, MIN_FACE, Finder
from mien.errors import OptionError
from mien.matching.calibration import FALSE_ACCEPT_RATE, check_rate
from mien.media.decoders import check_size, orientation_of
from mien.media.images import Source, load, named_errors, opened, read_errors
from mien.media.pictures import Picture
from mien.media.video import is_video
from mien.store.people import stored_form

if TYPE_CHECKING:
    from mien.gallery.gallery import Gallery

Location = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords of `blur`."""

    gallery: "Gallery | None"
    except_names: str | Iterable[str]
    except_enrolled: bool
    style: Style
    min_face: float
    min_confidence: float
    false_accept_rate: float


@overload
def blur(source: Source, out: None = None, **options: Unpack[Options]) -> Image.Image: ...
@overload
def blur(
    source: Location | Iterable[Location], out: Location, **options: Unpack[Options]
) -> list[Copy]: ...
def blur(
    source: Source | Iterable[Location],
    out: Location | None = None,
    *,
    gallery: "Gallery | None" = None,
    except_names: str | Iterable[str] = (),
    except_enrolled: bool = False,
    style: Style = "soft",
    min_face: float = MIN_FACE,
    min_confidence: float = MIN_CONFIDENCE,
    false_accept_rate: float = FALSE_ACCEPT_RATE,
) -> Image.Image | list[Copy]:
    """Hide every face but those of `except_names`, or with `except_enrolled` of all the `gallery`.

    Without `out`, the source is one picture, and the result is a new upright image of its first
    page. With the folder `out`, it is any number of photos, videos and folders, and the result has
    a `Copy` for each file, whose `error` is set if it failed. `style` is "soft", "mosaic" or
    "solid". Some faces are missed: look before you publish.
    """
    finder = Finder(min_face, min_confidence)
    hider = hiders(
        finder, style, excepted(gallery, except_names, except_enrolled, false_accept_rate)
    )
    if out is not None:
        return list(Copier(paths_of(source), Path(out), hider))
    if isinstance(source, list | tuple) or (
        isinstance(source, str | os.PathLike)
        and (os.path.isdir(source) or is_video(os.fspath(source)))
    ):
        raise OptionError("a video, a folder or several files need `out`, a folder for the copies")
    return hider().picture(image_of(source))  # type: ignore[arg-type]


def hiders(finder: Finder, style: Style, exceptions: Exceptions | None) -> Callable[[], Hider]:
    """What makes a `Hider` for each file."""
    if style not in get_args(Style):
        raise OptionError(f'expected the style "soft", "mosaic" or "solid", got {style!r}')
    return partial(Hider, finder, style, exceptions)


def excepted(
    gallery: "Gallery | None", names: str | Iterable[str], everybody: bool, rate: float
) -> Exceptions | None:
    """Who stays clear, if anybody. Each name must be in the gallery."""
    check_rate(rate)
    wanted = set(map(stored_form, [names] if isinstance(names, str) else names))
    if not (wanted or everybody):
        return None
    if gallery is None:
        raise OptionError("to except people, pass the `gallery` that knows them")
    recognizer = gallery.recognizer()
    for name in wanted:
        gallery.faces(name)
    return Exceptions(
        recognizer, frozenset(recognizer.names.values() if everybody else wanted), rate
    )


def paths_of(source: object) -> list[str]:
    """One path or several, as a list."""
    is_several = isinstance(source, Iterable) and not isinstance(source, str | bytes)
    paths = []
    for path in source if is_several else [source]:  # type: ignore[attr-defined]
        if not isinstance(path, str | os.PathLike):
            raise OptionError("`out` is for paths; without it, a picture in memory gives an image")
        paths.append(os.fspath(path))
    return paths


def image_of(source: Source) -> Image.Image:
    """A bare copy of a picture's first page."""
    if isinstance(source, Image.Image):
        check_size(*source.size)
        with read_errors():
            source.load()
            return copies.bare(source, orientation_of(source))
    if isinstance(source, Picture) or hasattr(source, "dtype"):
        return copies.bare_of(load(source))
    with named_errors(source), opened(source) as decoder:
        return next(copies.pages_of(decoder))
