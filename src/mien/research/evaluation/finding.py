"""The protocols that measure finding and following faces. Shares are in percent."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.faces import Array, Face, box_centres, boxes_of, intersections, iou
from mien.localization.locator import Locator
from mien.media.images import Source, load, named_errors
from mien.research.evaluation import datasets, metrics
from mien.threads import spread
from mien.tracking.frames import track

Figures = dict[str, float]
Finder = Callable[[Source], list[Face]]
"""An image's faces, most confident first: mien's, or a peer's in a benchmark."""


def finder(locator: Locator) -> Finder:
    """A locator as a finder."""

    def find(image: Source) -> list[Face]:
        with named_errors(image):
            return locator.read(image)[1]

    return find


def percent(marks: object) -> float:
    """The share of true values."""
    return 100 * float(np.mean(marks))  # type: ignore[call-overload]


def eye_errors(labelled: list[tuple[Path, Array]], find: Finder) -> Array:
    """`d_eye` of each picture's most confident face; infinite without a face."""
    found = spread(find, (path for path, _ in labelled))
    return np.array(
        [
            metrics.d_eye(np.array(f[0].eyes), eyes) if f else np.inf
            for f, (_, eyes) in zip(found, labelled, strict=True)
        ]
    )


def eyes(folder: Path, find: Finder) -> Figures:
    """Any folder of pictures with `.eye` files, such as BioID."""
    errors = eye_errors(datasets.eye_folder(folder), find)
    shares = {f"d_eye under {limit:.2f}": percent(errors < limit) for limit in (0.05, 0.1, 0.25)}
    return {"pictures": len(errors), **shares, "no face": percent(np.isinf(errors))}


def generous(locator: Locator) -> Locator:
    """The settings for average precision: doubtful and small faces too."""
    return replace(locator, min_confidence=0.05, min_face=16)


def scenes(folder: Path, find: Finder) -> Figures:
    """WIDER FACE's validation scenes."""
    labelled = datasets.wider(folder, "val")
    found = [
        (boxes_of(faces), np.array([face.confidence for face in faces]))
        for faces in spread(find, (scene.path for scene in labelled))
    ]
    true = [scene.boxes for scene in labelled]
    return {"scenes": len(true)} | {
        f"AP at {size} px": 100 * metrics.average_precision(found, true, size) for size in (32, 16)
    }


def faceless_crops(folder: Path, side: int = 384) -> Iterator[Array]:
    """From each validation scene that has one, the first square on a grid that touches no face."""
    for scene in datasets.wider(folder, "val"):
        picture = load(scene.path)
        corners = np.meshgrid(*(np.arange(0, n - side + 1, 32) for n in picture.size))
        grid = np.column_stack([axis.ravel() for axis in corners])
        free = ~intersections(np.hstack([grid, grid + side]), scene.boxes).any(1)
        if free.any():
            left, top = grid[free.argmax()].tolist()
            yield picture.region(left, top, side, side)


def false_faces(folder: Path, find: Finder) -> Figures:
    """Pictures without faces: crops of WIDER FACE, or the held-out tenth of the backgrounds."""
    is_wider = (folder / "wider_face_split").exists()
    pictures: Iterator[Source] = (
        faceless_crops(folder)
        if is_wider
        else (s.path for s in datasets.backgrounds(folder, held_out=True))
    )
    counts = [len(faces) for faces in spread(find, pictures)]
    return {"pictures": len(counts), "false faces in 100 pictures": percent(counts)}


def profiles(folder: Path, find: Finder) -> Figures:
    """Pointing'04 at tilt 0: faces found with their centre in the labelled box, by pan."""
    poses = [pose for pose in datasets.pointing04(folder) if pose.tilt == 0]
    found: dict[int, list[bool]] = {}
    for pose, faces in zip(poses, spread(find, (pose.path for pose in poses)), strict=True):
        centres = box_centres(boxes_of(faces))
        found.setdefault(pose.pan, []).append(
            bool(((centres > pose.box[:2]) & (centres < pose.box[2:])).all(1).any())
        )
    return {f"found at pan {pan}": percent(marks) for pan, marks in sorted(found.items())}


def clip(folder: Path, locator: Locator) -> Figures:
    """One tracking clip: the frames in which one and the same track overlaps the true box
    by 0.3.
    """
    video, true = datasets.clip(folder)
    frames = [frame.faces for frame in track(video, **locator.search)][-len(true) :]
    hits = [
        [
            face.track
            for face, fit in zip(faces, iou(box[None], boxes_of(faces))[0], strict=True)
            if fit >= 0.3
        ]
        for faces, box in zip(frames, true, strict=True)
    ]
    counts = Counter(number for numbers in hits for number in numbers)
    best = max(counts.values(), default=0)
    return {
        "frames": len(true),
        "one track": 100 * best / len(true),
        "any track": percent([bool(h) for h in hits]),
        "tracks": len(counts),
    }
