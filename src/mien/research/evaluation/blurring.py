"""The protocols that measure hiding faces. Shares are in percent."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from mien.faces import Array, box_centres, box_sides, box_sizes, boxes_around
from mien.media.images import load
from mien.media.video import stills
from mien.research.evaluation.datasets import Scene
from mien.research.evaluation.finding import Figures, percent
from mien.threads import spread

Hider = Callable[[Array], Array]
"""RGB pixels with their faces hidden: by mien, or by a peer in a benchmark."""

SMALLEST = 24
MIDDLE, KEPT, REACH = 0.6, 0.4, 0.7


def part(box: Array, factor: float) -> tuple[slice, slice]:
    """The rows and columns of a box whose sides are multiplied."""
    scaled = boxes_around(box_centres(box), box_sides(box) * factor)
    left, top, right, bottom = np.maximum(np.round(scaled + 0.5), 0).astype(int).tolist()
    return slice(top, bottom), slice(left, right)


def detail_kept(original: Array, copy: Array, box: Array) -> float:
    """The covariance of the copy's fine detail with the original's, over the latter's variance.

    Fine detail is the grey picture less its Gaussian blur at a sixteenth of the face's size. It is
    taken in the middle of the box.
    """
    from scipy.ndimage import gaussian_filter

    around, middle = part(box, 1.2), part(box, MIDDLE)
    inner = tuple(
        slice(m.start - a.start, m.stop - a.start) for m, a in zip(middle, around, strict=True)
    )
    greys = (pixels[around].mean(2) for pixels in (original, copy))
    before, after = ((g - gaussian_filter(g, box_sizes(box) / 16))[inner] for g in greys)
    before = before - before.mean()
    return float((before * after).sum() / ((before**2).sum() + 1e-9))


def rest_changed(original: Array, copy: Array, boxes: Array) -> float:
    """The share of the pixels that differ at all, and lie well away from every face."""
    changed = (original != copy).any(2)
    for box in boxes:
        changed[part(box, 1 + 2 * REACH)] = False
    return percent(changed)


def scenes(labelled: Sequence[Scene], hide: Hider, quarters: int = 0) -> Figures:
    """Scenes in which every face is boxed, shown to `hide` after some quarter turns."""

    def measure(scene: Scene) -> tuple[Array, list[float], float]:
        original = np.asarray(load(scene.path).pixels)
        copy = np.rot90(hide(np.rot90(original, quarters).copy()), -quarters)
        faces = scene.boxes[box_sizes(scene.boxes) >= SMALLEST]
        kept = [detail_kept(original, copy, box) for box in faces]
        return box_sizes(faces), kept, rest_changed(original, copy, scene.boxes)

    sizes, kept, changed = zip(*spread(measure, labelled), strict=True)
    hidden, large = np.concatenate(kept) < KEPT, np.concatenate(sizes) >= 2 * SMALLEST
    return {
        "faces": len(hidden),
        "faces hidden": percent(hidden),
        f"of those of {2 * SMALLEST} px or more": percent(hidden[large]),
        "rest of the picture changed": float(np.mean(changed)),
    }


def frames_of(video: Path) -> Iterable[Array]:
    """The pixels of each frame."""
    return (np.asarray(load(still.picture).pixels) for still in stills(video))  # type: ignore[arg-type]


def frames_uncovered(video: Path, copy: Path, true: Array) -> int:
    """In how many of a clip's last frames, which have the `true` boxes, the copy shows the face."""
    first = sum(1 for _ in stills(video)) - len(true)
    pairs = enumerate(zip(frames_of(video), frames_of(copy), strict=True), -first)
    return sum(
        detail_kept(before, after, true[n]) >= KEPT for n, (before, after) in pairs if n >= 0
    )
