"""Readers for the public data sets, each in the layout that docs/evaluation.md gives."""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mien.errors import DataError
from mien.faces import Array, box_from_landmarks, boxes_around, iou
from mien.media.folders import natural, pictures_in


@dataclass(frozen=True)
class Scene:
    """A picture's labels: (n, 4) boxes and (n, 4, 2) points, NaN where unlabelled.

    `complete` says that every face is boxed by the set's makers. Otherwise the boxes are estimated
    from the points, and the rest of the picture may hold other faces.
    """

    path: Path
    boxes: Array
    landmarks: Array
    complete: bool


def need(path: Path) -> Path:
    """Return the path, which must exist."""
    if not path.exists():
        raise DataError(f"{path} is missing; docs/evaluation.md gives the layout of each data set")
    return path


def files(folder: Path, pattern: str) -> list[Path]:
    """The sorted files that match, of which there must be some."""
    if found := sorted(need(folder).glob(pattern)):
        return found
    raise DataError(f"{folder} holds no {pattern}; docs/evaluation.md gives each set's layout")


def rows(path: Path) -> list[list[str]]:
    """The words on each line of a text file that has any."""
    lines = need(path).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [words for line in lines if (words := line.split())]


def four_landmarks(five: Array) -> Array:
    """Replace the corners of the mouth by its centre."""
    return np.vstack([five[:3], five[3:].mean(0)])


def pointed(path: Path, landmarks: Array) -> Scene:
    """A scene of which only some faces' points are known."""
    return Scene(path, box_from_landmarks(landmarks), landmarks, complete=False)


def wider(folder: Path, split: str, flat: Path | None = None) -> list[Scene]:
    """WIDER FACE's `train` or `val` scenes that are present, with points where there are any.

    With `flat`, the pictures are looked for in that one folder.
    """
    from scipy.io import loadmat

    labels = loadmat(need(folder / "wider_face_split" / f"wider_face_{split}.mat"))
    scenes = []
    columns = (labels[key][:, 0] for key in ("event_list", "file_list", "face_bbx_list"))
    for (event,), names, box_lists in zip(*columns, strict=True):
        for (name,), sides in zip(names[:, 0], box_lists[:, 0], strict=True):
            path = (flat or folder / f"WIDER_{split}" / "images" / event) / f"{name}.jpg"
            if path.exists():
                sides = sides[(sides[:, 2:] > 0).all(1)].astype(float)
                boxes = np.hstack([sides[:, :2], sides[:, :2] + sides[:, 2:]]) - 0.5
                landmarks = wider_landmarks(folder / "landmarks" / f"{event}_{name}.xml", boxes)
                scenes.append(Scene(path, boxes, landmarks, complete=True))
    if not scenes:
        raise DataError(f"{folder / f'WIDER_{split}'} holds none of the labelled pictures")
    return scenes


def wider_landmarks(path: Path, boxes: Array) -> Array:
    """The points that a landmark file gives for each of the boxes."""
    landmarks = np.full((len(boxes), 4, 2), np.nan)
    if path.exists() and len(boxes):
        for face in ElementTree.parse(path).iterfind("object[lm]"):
            box = [float(side.text or 0) for side in face.iterfind("bndbox/*")]
            five = [float(face.findtext(f"lm/{axis}{n}", "")) for n in "12345" for axis in "xy"]
            fit = iou(np.array([box]) - 0.5, boxes)[0]
            if fit.max() > 0.6 and min(five) >= 0:
                landmarks[fit.argmax()] = four_landmarks(np.reshape(five, (5, 2)))
    return landmarks


def caltech(folder: Path) -> list[Scene]:
    """Caltech 10,000 Web Faces."""
    faces = defaultdict(list)
    for name, *numbers in rows(folder / "WebFaces_GroundThruth.txt"):
        faces[folder / "images" / name].append(np.array(numbers, float).reshape(4, 2) - 1)
    return [pointed(path, np.array(faces[path])) for path in sorted(faces) if path.exists()]


def five_point(folder: Path) -> list[Scene]:
    """Sun, Wang and Tang's web faces, without the LFW photos that their lists also name."""
    scenes = []
    for name, *numbers in rows(folder / "trainImageList.txt") + rows(folder / "testImageList.txt"):
        path = folder / name.replace("\\", "/")
        if name.startswith("net_") and path.exists():
            five = np.array(numbers[4:], float).reshape(5, 2)
            scenes.append(pointed(path, four_landmarks(five)[None]))
    return scenes


def lfpw(folder: Path, suffix: str = ".png") -> list[Scene]:
    """LFPW, Helen or AFW with the 68 points of 300-W, which count pixels from 1."""
    scenes = []
    for labels in files(folder, "**/*.pts"):
        if (path := labels.with_suffix(suffix)).exists():
            marks = np.array(rows(labels)[3:71], float) - 1
            parts = [marks[36:42], marks[42:48], marks[[30]], marks[[48, 54]]]
            scenes.append(pointed(path, np.array([[part.mean(0) for part in parts]])))
    return scenes


def backgrounds(folder: Path, *, held_out: bool) -> list[Scene]:
    """Pictures without faces: the tenth that is kept for measuring, or the rest."""
    return [
        Scene(path, np.empty((0, 4)), np.empty((0, 4, 2)), complete=True)
        for index, path in enumerate(files(folder, "*.jpg"))
        if (index % 10 == 0) == held_out
    ]


def eye_labels(path: Path) -> Array:
    """The eyes in a BioID `.eye` file, image-left first: four numbers, after any heading."""
    text = "\n".join(" ".join(words) for words in rows(path))
    lines = [
        re.split(r"[\s,;]+", line.replace('"', "").strip(" ,;"))
        for line in text.splitlines()
        if "#" not in line[:2]
    ]
    numeric = [line for line in lines if re.match(r"[-+.]?[0-9]", line[0])]
    try:
        (numbers,) = numeric
        eyes = np.array(numbers, float).reshape(2, 2)
    except ValueError:
        raise DataError(
            f"{path}: expected one line of four numbers, x y x y, with a point for decimals"
        ) from None
    if not np.isfinite(eyes).all() or eyes[0, 0] == eyes[1, 0]:
        raise DataError(f"{path}: expected two eyes side by side, got {eyes.tolist()}")
    return eyes[eyes[:, 0].argsort()]


def eye_folder(folder: Path) -> list[tuple[Path, Array]]:
    """The pictures under a folder that have an `.eye` file of the same stem, with their eyes."""
    labelled = [
        (Path(path), eye_labels(labels[0]))
        for path in pictures_in([str(need(folder))])
        if (labels := [p for p in map(Path(path).with_suffix, (".eye", ".EYE")) if p.exists()])
    ]
    if not labelled:
        raise DataError(f"{folder} holds no picture with an .eye file beside it")
    return labelled


@dataclass(frozen=True)
class Pose:
    """A Pointing'04 photo: person, series, tilt and pan in degrees, and the face's box."""

    path: Path
    person: int
    series: int
    tilt: int
    pan: int
    box: Array


def pointing04(folder: Path) -> list[Pose]:
    """The Pointing'04 head pose photos."""
    poses = []
    for path in files(folder, "Person*/person*.jpg"):
        if name := re.fullmatch(r"personn?e?(\d\d)(\d)\d\d([-+]\d+)([-+]\d+)", path.stem):
            label = np.array(rows(path.with_suffix(".txt"))[-4:], float).ravel()
            person, series, tilt, pan = map(int, name.groups())
            poses.append(Pose(path, person, series, tilt, pan, boxes_around(label[:2], label[2:])))
    return poses


def lfw(folder: Path) -> dict[str, list[Path]]:
    """LFW's photos by person, both in sorted order."""
    people = defaultdict(list)
    for path in files(folder, "**/*_[0-9][0-9][0-9][0-9].jpg"):
        people[path.parent.name].append(path)
    return dict(sorted(people.items()))


def lfw_pairs(folder: Path) -> list[tuple[Path, Path, bool]]:
    """LFW's pairs in their ten folds, and whether each shows one person."""
    photos = {
        (name, int(path.stem[-4:])): path for name, paths in lfw(folder).items() for path in paths
    }
    pairs = []
    for name, number, *other in rows(folder / "pairs.txt")[1:]:
        second = name if len(other) == 1 else other[0]
        pairs.append((photos[name, int(number)], photos[second, int(other[-1])], name == second))
    return pairs


def clip(folder: Path) -> tuple[Path, Array]:
    """A tracking clip's video and its true boxes, which belong to its last frames."""
    sides = np.array(
        [" ".join(words).replace(",", " ").split() for words in rows(folder / "gt.txt")], float
    )
    return files(folder, "*.webm")[0], np.hstack([sides[:, :2], sides[:, :2] + sides[:, 2:]])


def celeba(folder: Path) -> dict[str, list[Path]]:
    """CelebA's aligned photos by person, taking the larger file where there are two."""
    present = {
        path.name: path for size in ("64x64", "178x218") for path in folder.glob(f"{size}/*")
    }
    people = defaultdict(list)
    for name, person in rows(folder / "identity_CelebA.txt"):
        if name in present:
            people[f"celeba/{person}"].append(present[name])
    return dict(people)


def fairface_kinds(folder: Path) -> dict[Path, str]:
    """The kind of each FairFace photo: the age of the young and the old, or an adult's group."""
    ages = {"0-2": "0-2", "3-9": "3-9", "10-19": "10-19", "60-69": "60 and over"}
    ages |= {"more than 70": "60 and over", "03-Sep": "3-9", "Oct-19": "10-19"}  # read as dates
    kinds = {}
    for labels in files(folder, "fairface_label_*.csv"):
        with labels.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                age, group = ages.get(row["age"]), row["race"].replace("_", " or ")
                kinds[folder / row["file"]] = f"aged {age}" if age else group
    return kinds


def people_by_folder(folder: Path, pattern: str) -> dict[str, list[Path]]:
    """The matching files, in natural order, under the name of the folder that holds them."""
    people = defaultdict(list)
    for path in sorted(files(folder, pattern), key=natural):
        people[path.parent.relative_to(folder).as_posix()].append(path)
    return dict(people)
