"""Miniature data sets in the public ones' layouts, made of ORL faces with model-labelled points."""

import numpy as np
from helpers import scene, write_eyes
from PIL import Image
from scipy.io import savemat

import mien


def place(source, path, *where, size=(240, 200)):
    """Write a scene with one face, and return that face."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (image := scene((source, *(where or (70, 40))), size=size)).save(path)
    return mien.locate(image)[0]


def words(*numbers):
    return " ".join(f"{number:.2f}" for number in np.concatenate([np.ravel(n) for n in numbers]))


def cell(*items):
    column = np.empty((len(items), 1), object)
    for row, item in enumerate(items):
        column[row, 0] = item
    return column


def wider(folder, split, sources):
    (folder / "landmarks").mkdir(parents=True, exist_ok=True)
    boxes = []
    for n, source in enumerate(sources):
        face = place(
            source, folder / f"WIDER_{split}/images/0--Event/{split}{n}.jpg", size=(640, 400)
        )
        x1, y1, x2, y2 = map(round, face.box)
        boxes.append(np.array([[x1, y1, x2 - x1, y2 - y1], [0, 0, 0, 0]]))
        marks = "".join(
            f"<x{k}>{x}</x{k}><y{k}>{y}</y{k}>"
            for k, (x, y) in enumerate([*face.landmarks, face.mouth], 1)
        )
        box = f"<xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
        text = f"<annotation><object><bndbox>{box}</bndbox><lm>{marks}</lm></object></annotation>"
        (folder / f"landmarks/0--Event_{split}{n}.xml").write_text(text)
    names = [f"{split}{n}" for n in range(len(sources))]
    (folder / "wider_face_split").mkdir(exist_ok=True)
    labels = {
        "event_list": cell("0--Event"),
        "file_list": cell(cell(*names, "absent")),
        "face_bbx_list": cell(cell(*boxes, boxes[0])),
    }
    savemat(folder / f"wider_face_split/wider_face_{split}.mat", labels)


def locator_sets(root, sources):
    wider(root / "wider", "train", sources)
    caltech, five = [], []
    for n, source in enumerate(sources):
        face = place(source, root / f"caltech/images/pic{n}.jpg")
        caltech.append(f"pic{n}.jpg {words(face.landmarks + 1)}")
        place(source, root / f"five-point/net_7876/{n}.jpg")
        five.append(f"net_7876\\{n}.jpg {words(face.box, face.landmarks, face.mouth)}")
        place(source, root / f"lfpw/trainset/{n}.png")
        marks = np.repeat([face.nose, *face.eyes, face.mouth], [36, 6, 6, 20], axis=0) + 1
        (root / f"lfpw/trainset/{n}.pts").write_text(
            "\n".join(["version: 1", "n_points: 68", "{", *map(words, marks), "}"])
        )
    (root / "caltech/WebFaces_GroundThruth.txt").write_text("\n".join(caltech))
    (root / "five-point/trainImageList.txt").write_text("\n".join(five))
    (root / "five-point/testImageList.txt").write_text("lfw_5590\\left_out.jpg 0")
    (root / "backgrounds").mkdir()
    for n in range(3):
        Image.effect_mandelbrot((320, 240), (-2, -1, n, 1), 30).save(root / f"backgrounds/{n}.jpg")


def named_sets(root, orl):
    """Each ORL subject stands in for three people, so that enough can be set aside."""
    identities = []
    for person in range(120):
        for n in range(5 if person % 3 == 0 else 2):
            source = orl / f"s{person // 3 + 1}/{n + 1 + (0, 5, 7)[person % 3]}.pgm"
            if person < 110:
                place(source, root / f"celeba/178x218/{person}-{n}.jpg", 43, 62, size=(178, 218))
                identities.append(f"{person}-{n}.jpg {person}")
            else:
                place(source, root / f"fiw/F1/MID{person}/{n}.jpg", 20, 0, 2, size=(224, 224))
    (root / "celeba/identity_CelebA.txt").write_text("\n".join(identities))


def bioid(folder, sources):
    for n, source in enumerate(sources):
        face = place(source, folder / f"{n}.png", 100 + n, 40, 1.8, size=(384, 286))
        write_eyes(folder / f"{n}.eye", face.eyes)


def pointing04(folder, orl):
    poses = [(0, pan) for pan in range(-15, 91, 15)] + [
        (15, 15),
        (15, 45),
        (15, 75),
        (-60, 0),
        (-30, 0),
        (-15, 0),
        (30, 0),
        (60, 0),
    ]
    for person in range(1, 11):
        for series in (1, 2):
            for n, (tilt, pan) in enumerate(poses):
                path = (
                    folder / f"Person{person:02}/person{person:02}{series}{n:02}{tilt:+}{pan:+}.jpg"
                )
                place(orl / f"s{person}/{(n + series) % 10 + 1}.pgm", path, 34, 20, size=(160, 150))
                path.with_suffix(".txt").write_text(f"{path.name}\n\nFace\n80\n82\n80\n100\n")
