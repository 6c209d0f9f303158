"""The questions that section 6 leaves open."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.research.evaluation import datasets
from mien.research.evaluation.finding import percent
from mien.research.papers.howell.data import Faces, Shot
from mien.research.papers.howell.experiments import DEFAULTS, METHOD
from mien.research.papers.howell.methods import by_default, by_paper
from mien.research.papers.report import Report


def against(
    report: Report, key: str, label: str, training: list[Shot], tests: Mapping[int, Sequence[Shot]]
) -> None:
    """Train once, and add a table and a plot of the share right under each condition."""
    faces = Faces([*training, *(shot for shots in tests.values() for shot in shots)])
    mask = np.arange(len(faces.people)) < len(training)
    conditions = np.repeat(list(tests), [len(shots) for shots in tests.values()])
    right = {METHOD: by_paper(faces.usual, faces.people, mask), DEFAULTS: by_default(faces, mask)}
    shares = {
        name: [percent(marks[conditions == each]) for each in tests]
        for name, marks in right.items()
    }
    report.table(
        key,
        [
            {label: each} | {name: shares[name][n] for name in shares}
            for n, each in enumerate(tests)
        ],
    )
    if len(tests) > 1:
        report.plot(
            f"{key}_plot",
            {name: (list(tests), shares[name]) for name in shares},
            xlabel=label,
            ylabel="right, %",
        )


def pose(report: Report, poses: list[datasets.Pose]) -> None:
    """Pan, tilt, roll and occlusion."""
    report.section(
        "Pan, tilt, roll and occlusion",
        "Ten people, trained on series 1 at pans -15, 0 and 15, and tested on series 2, which is "
        "another sitting.",
    )

    def shots(series: int, tilt: int, pans: Sequence[int]) -> list[Shot]:
        return [
            Shot.of(p)
            for p in poses
            if p.person <= 10 and (p.series, p.tilt) == (series, tilt) and p.pan in pans
        ]

    ahead = (-15, 0, 15)
    training, frontal = shots(1, 0, ahead), shots(2, 0, ahead)
    against(
        report,
        "pan",
        "pan, degrees",
        training,
        {pan: shots(2, 0, (pan, -pan)) for pan in range(0, 91, 15)},
    )
    against(
        report,
        "tilt",
        "tilt, degrees",
        training,
        {tilt: shots(2, tilt, ahead) for tilt in (-60, -30, -15, 0, 15, 30, 60)},
    )
    rolled = {
        angle: [replace(shot, roll=math.radians(angle)) for shot in frontal]
        for angle in (0, 10, 20, 30, 45)
    }
    against(report, "roll", "roll, degrees", training, rolled)
    covered = {
        share: [replace(shot, covered=share / 100) for shot in frontal]
        for share in (0, 15, 30, 45, 60)
    }
    against(report, "occlusion", "covered from below, %", training, covered)


def lighting(report: Report, folder: Path, people: int | None) -> None:
    """Yale B, in its usual five bands of the light's angle."""
    report.section(
        "Lighting",
        "Cropped Yale B, trained on lights within 12 degrees of the camera. The crops cut off "
        "chin and hair.",
    )
    bands: dict[int, list[Shot]] = {limit: [] for limit in (12, 25, 50, 77, 130)}
    for person, paths in enumerate(
        list(datasets.people_by_folder(folder, "*/*_P00A[-+]*.pgm").values())[:people]
    ):
        for path in paths:
            azimuth, elevation = np.radians(
                [int(angle) for angle in re.findall(r"[AE]([-+]\d+)", path.stem)]
            )
            angle = np.degrees(np.arccos(np.cos(azimuth) * np.cos(elevation)))
            bands[next(limit for limit in bands if round(angle) <= limit)].append(
                Shot(path, person)
            )
    against(report, "lighting", "light within, degrees", bands.pop(12), bands)


def expression(report: Report, folder: Path, people: int | None) -> None:
    """ORL, whose photos vary in expression."""
    report.section(
        "Expression",
        "ORL. Its photos vary in expression, glasses and a little in pose, none of which is "
        "labelled.",
    )
    albums = list(datasets.people_by_folder(folder, "s*/*.pgm").values())[:people]
    for count in (1, 3):
        shots = [
            (n < count, Shot(path, person))
            for person, paths in enumerate(albums)
            for n, path in enumerate(paths)
        ]
        training, test = (
            [shot for trains, shot in shots if trains == wanted] for wanted in (True, False)
        )
        against(report, f"expression{count}", "training photos a person", training, {count: test})
