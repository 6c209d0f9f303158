"""Make an embedder's cohort and calibration, from faces that no embedding trains on. No torch."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from mien import models
from mien.errors import DataError
from mien.faces import Array, Face
from mien.features.embedders import Embedder
from mien.features.quality import clarity, strength
from mien.localization.locator import Locator
from mien.localization.subject import subject_of
from mien.matching import fitting
from mien.matching.calibration import FALSE_ACCEPT_RATE
from mien.matching.cohort import Cohort
from mien.matching.fitting import Sample, Trial
from mien.media.images import Source
from mien.media.pictures import Picture
from mien.research.evaluation import datasets
from mien.research.training import conditions, people
from mien.research.training.tracks import fit_track_looks
from mien.threads import spread

log = logging.getLogger(__name__)

GALLERY = 400
EACH_KIND, COPIES = 550, 700
"""The cohort takes so many people of each of FairFace's kinds, and so many of each copy."""

FEWEST, MOST = 300, 600
"""Such a kind gets trials if so many of its people are left, and uses at most so many."""

TAKEN = {"web": 2400, "All-Age-Faces": 800}
"""The cohort takes so many people of these sets."""

FAMILIES, RELATIVES = 10, 1.5 * FALSE_ACCEPT_RATE
"""So many families make a trial gallery, and this share of their other members may get a name."""

MOST_NUMBERS = 1_800_000
"""A cohort of long vectors is thinned to this, to keep it quick and small."""

Painter = Callable[[Array, Array, np.random.Generator], Array]
PAINTERS: dict[str, Painter] = {
    "side-lit": conditions.side_light,
    "masked": conditions.mask,
    "in sunglasses": conditions.sunglasses,
    "blurred": conditions.blur,
    "scanned": lambda pixels, landmarks, rng: pixels,
}


@dataclass(frozen=True)
class Shot:
    """A photo of a person, its kind, and whether it is for the cohort.

    With a `copy`, it also serves painted in that way.
    """

    source: Source
    person: int
    kind: str
    in_cohort: bool
    copy: str | None = None

    @property
    def family(self) -> str:
        """The family of a photo from Families in the Wild, or nothing."""
        folders = self.source.parts[-4:-1] if isinstance(self.source, Path) else ("",)
        return folders[1] if folders[0] == "fiw" else ""


def scanned(pixels: Array, landmarks: Array, rng: np.random.Generator, chance: float) -> Array:
    """Perhaps without colour, and perhaps cut so tightly that the face's window runs into black."""
    if rng.random() < chance:
        pixels = np.asarray(Image.fromarray(pixels).convert("L").convert("RGB"))
    if rng.random() < chance:
        origin, unit = conditions.face_units(landmarks)
        left, top, right, bottom = rng.uniform((-1.2, -1.3, 0.85, 1.3), (-0.85, -0.5, 1.2, 1.8))
        y, x = np.ogrid[: pixels.shape[0], : pixels.shape[1]]
        x, y = (x - origin.real) / abs(unit), (y - origin.imag) / abs(unit)
        pixels = pixels * ((x > left) & (x < right) & (y > top) & (y < bottom))[..., None]
    return pixels


def held_out(data: Path) -> list[Shot]:
    """The faces that are set aside, each person under a number of their own."""
    split, rng = people.split(data), np.random.default_rng(0)
    kinds: dict[str, list[Sequence[Source]]] = defaultdict(list)
    if photos := people.fairface(data, held_out=True):
        labels = datasets.fairface_kinds(data / "fairface")
        for n in rng.permutation(len(photos)):
            kinds[labels[photos[n]]].append([photos[n]])
    photos = people.all_age(data, held_out=True)
    adult = np.array([int(path.stem.partition("A")[2]) > 12 for path in photos])
    kinds["All-Age-Faces"] = [[photos[n]] for n in np.argsort(adult + rng.random(len(photos)))]
    kinds["web"] = [*split.strangers.values(), *split.validation.values()]
    kinds["turned"] = [[p.pixels] for p in people.turned_faces(data, held_out=True, largest=112)]
    shots, painters, person = [], list(PAINTERS), 0
    for kind, albums in kinds.items():
        enough = len(albums) >= EACH_KIND + FEWEST
        taken = TAKEN.get(kind, EACH_KIND if enough else len(albums))
        for number, album in enumerate(albums[: taken + MOST]):
            person += 1
            shots += [Shot(s, person, kind, number < taken and not n) for n, s in enumerate(album)]
    for in_cohort, count, unfit in ((True, COPIES, {"turned"}), (False, MOST, set(TAKEN))):
        plain = [n for n, s in enumerate(shots) if s.in_cohort == in_cohort and s.kind not in unfit]
        for number, n in enumerate(rng.permutation(plain)[: count * len(painters)]):
            shots[n] = replace(shots[n], copy=painters[number % len(painters)])
    return shots


@dataclass(frozen=True)
class Described:
    """Faces as one embedder sees them, their kinds and families, and which are for the cohort."""

    faces: Sample
    kinds: Array
    in_cohort: Array
    families: Array
    usual_length: float


def describe(shots: list[Shot], embedders: Sequence[Embedder], locator: Locator) -> list[Described]:
    """Find each photo's central face once, and describe it and its copy with every embedder."""

    def read(shot: Shot) -> list[tuple[Shot, float, list[tuple[Array, Array]]]]:
        picture, faces = locator.read(shot.source)
        if (central := subject_of(faces, picture.size, "central")) is None:
            return []
        seen = [(shot, picture, faces[central])]
        if shot.copy and picture.scale == 1:
            rng, marks = np.random.default_rng(shot.person), faces[central].landmarks
            pixels = PAINTERS[shot.copy](np.asarray(picture.image), marks, rng)
            pixels = scanned(pixels, marks, rng, 0.8 if shot.copy == "scanned" else 0.3)
            seen.append((replace(shot, kind=shot.copy), Picture(pixels), faces[central]))
        return [(each, *look(picture, face)) for each, picture, face in seen]

    def look(picture: Picture, face: Face) -> tuple[float, list[tuple[Array, Array]]]:
        outputs = [embedder(picture, face.landmarks[None]) for embedder in embedders]
        return float(clarity(picture, [face])[0]), outputs

    if not (rows := [row for found in spread(read, shots) for row in found]):
        raise DataError("found no face among the people set aside")
    persons, kinds, in_cohort, families = (
        np.array([getattr(shot, name) for shot, _, _ in rows])
        for name in ("person", "kind", "in_cohort", "family")
    )
    described = []
    for outputs in zip(*(outputs for _, _, outputs in rows), strict=True):
        vectors, lengths = map(np.concatenate, zip(*outputs, strict=True))
        usual = float(np.median(lengths[in_cohort]))
        quality = np.minimum([clear for _, clear, _ in rows], strength(lengths, usual), dtype="f4")
        faces = Sample(vectors, quality, persons)
        described.append(Described(faces, kinds, in_cohort, families, usual))
    return described


def trials(cohort: Cohort, faces: Sample, count: int, rng: np.random.Generator) -> Trial:
    """Enrol random halves of the people, from one photo or three, and ask for all the rest."""
    everyone, photos = np.unique(faces.people, return_counts=True)
    parts = []
    for number in range(count):
        faces, views = faces[rng.permutation(len(faces))], 1 + 2 * (number % 2)
        order = np.argsort(rng.random(len(everyone)) - 0.3 * (photos > views))
        members = everyone[order[: min(GALLERY, len(everyone) // 2)]]
        enrolled = np.isin(faces.people, members) & (faces.ranks() < views)
        parts.append(Trial.run(cohort, faces[enrolled], faces[~enrolled]))
    return Trial.joined(parts)


def level_of_relatives(
    cohort: Cohort, faces: Sample, families: Array, rng: np.random.Generator
) -> float:
    """The score that a share `RELATIVES` reach when half of a few families are enrolled, and the
    other half are the strangers. Without enough families, 0.
    """
    everyone, scores = np.unique(families[families != ""]), []
    several = [name for name in everyone if len(np.unique(faces.people[families == name])) > 1]
    if len(several) < 2 * FAMILIES:
        return 0
    for _ in range(200):
        kin = faces[np.isin(families, rng.choice(several, FAMILIES, replace=False))]
        member = np.isin(kin.people, rng.permutation(np.unique(kin.people))[::2])
        scores.append(Trial.run(cohort, kin[member & (kin.ranks() < 3)], kin[~member]).scores)
    return float(np.quantile(np.concatenate(scores), 1 - RELATIVES))


def fit(embedder: Embedder, described: Described) -> models.Model:
    """The model whose threshold holds for a gallery of each kind against strangers of that kind.

    No trial meets one of its own people in the cohort. A user's photos come from none of the
    cohort's sets, so the web's people are all tried, against the cohort without any of them.
    """
    rng, everyone = np.random.default_rng(0), described.faces
    rows = rng.permutation(np.flatnonzero(described.in_cohort))
    strangers = everyone[np.sort(rows[: MOST_NUMBERS // everyone.vectors.shape[1]])]
    kinds = {}
    for kind in dict.fromkeys(["web", *described.kinds[~described.in_cohort].tolist()]):
        faces = everyone[(described.kinds == kind) & (~described.in_cohort | (kind == "web"))]
        if kind == "web" and len(faces.people) and np.isin(strangers.people, faces.people).all():
            faces = faces[faces.people % 2 == 0]  # there is no other set to be the cohort
        if kind == "web" or len(faces) >= FEWEST // 2:
            kinds[kind] = faces, Cohort(strangers.vectors[~np.isin(strangers.people, faces.people)])
    web, rest = kinds["web"]
    if (count := min(len(np.unique(web.people)), len(rest.vectors))) < 4:
        raise DataError(f"calibration needs more people to be set aside than {count}")
    results = {kind: trials(cohort, faces, 6, rng) for kind, (faces, cohort) in kinds.items()}
    asked = sum(len(faces) for faces, _ in kinds.values())
    fitted = fitting.fit(list(results.values()), fitting.alike(rest, web, rng), asked)
    for kind, trial in results.items():
        named = trial.scores[~trial.known] >= fitted.threshold(FALSE_ACCEPT_RATE, trial.size)
        log.info("%s: %.1f%% of strangers named", kind, 100 * named.mean())
    tried = (described.kinds == "web") & np.isin(everyone.people, web.people)
    level = level_of_relatives(rest, web, described.families[tried], rng)
    fitted = replace(fitted, kinship=max(level - fitted.threshold(FALSE_ACCEPT_RATE), 0))
    model = models.Model(embedder, Cohort(strangers.vectors), (fitted,))
    looks = fit_track_looks(replace(model, cohort=rest), web.vectors, web.people, web.quality)
    return replace(model, calibrations=(replace(fitted, track_looks=looks),))


def calibrate(embedders: Sequence[Embedder], data: Path, out: Path, locator: Locator) -> Path:
    """Write each embedder's calibration file to the folder `out`, and return that."""
    out.mkdir(parents=True, exist_ok=True)
    shots = held_out(data)
    log.info("describing %d photos", len(shots))
    for embedder, described in zip(embedders, describe(shots, embedders, locator), strict=True):
        model = fit(embedder, described)
        models.save(out / embedder.calibration_file.name, model, described.usual_length)
        log.info("%d strangers, %s", len(model.cohort.vectors), model.calibrations[0])
    return out
