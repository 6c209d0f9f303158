"""The experiments of sections 4 to 6."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from mien.faces import Array
from mien.research.evaluation.datasets import Pose
from mien.research.papers.howell.data import Faces, sweep
from mien.research.papers.howell.methods import (
    back_propagation,
    by_default,
    by_paper,
    default_answers,
    fitted,
    spread_of,
)
from mien.research.papers.report import Report, Row

PAPER, METHOD, DEFAULTS = "the paper", "its method here", "mien's defaults"

HEADLINE_SPLITS = 100
"""Test 7 gives the headline, and so gets all its splits even in a quick run."""

RESOLUTION_TESTS = {
    1: (100, {10: 100, 6: 100, 4: 75, 2: 50}),
    2: (50, {10: 100, 6: 100, 4: 75, 2: 50}),
    3: (25, {10: 100, 6: 93, 4: 75, 2: 50}),
    4: (12, {10: 100, 6: 86, 4: 88, 2: 50}),
}
"""The sampling of each test, and the paper's percent right for each size of training set."""

INVARIANCE_TESTS = {
    5: (2, "offset", {40: "78 to 97", 20: "71 to 91", 10: "64 to 80"}),
    6: (2, "size", {40: "92 to 93", 20: "79 to 91", 10: "72 to 91"}),
    7: (10, None, {50: "72 to 78", 20: "58 to 64", 10: "31 to 43"}),
    8: (
        10,
        "offset",
        {100: "32 to 37", 60: "28 to 34", 50: "28 to 31", 40: "25 to 27", 20: "19 to 23"},
    ),
    9: (
        10,
        "size",
        {100: "30 to 38", 60: "27 to 35", 50: "27 to 31", 40: "25 to 29", 20: "18 to 23"},
    ),
}
"""The people and variation of each test, and the paper's range for each size of training set."""


@dataclass(frozen=True)
class Effort:
    """Random splits for the exact solve and for slow learners, and the delta rule's splits and
    limit.
    """

    splits: int
    slow_splits: int
    epoch_splits: int
    epoch_limit: int


class Experiments:
    """Each method adds one section to a report."""

    def __init__(self, report: Report, poses: list[Pose], effort: Effort, seed: int) -> None:
        self.report, self.effort, self.seed = report, effort, seed
        self.faces = cache(lambda people, variation=None: Faces(sweep(poses, people, variation)))

    def splits(
        self, faces: Faces, training: int, count: int | None = None, *, by_photo: bool = False
    ) -> list[Array]:
        """The same random splits for every method."""
        return list(
            faces.splits(training, count or self.effort.splits, self.seed, by_photo=by_photo)
        )

    def columns(
        self, faces: Faces, features: Array, splits: list[Array], paper: object
    ) -> dict[str, Any]:
        """The three columns of a row."""
        return {
            "training/test": f"{splits[0].sum()}/{(~splits[0]).sum()}",
            PAPER: paper,
            METHOD: spread_of(by_paper(features, faces.people, mask) for mask in splits),
            DEFAULTS: spread_of(by_default(faces, mask) for mask in splits),
        }

    def epochs(self, faces: Faces, features: Array, splits: list[Array], **options: Any) -> str:
        """The delta rule's epochs on the first few splits; a run that hit the limit is marked >."""
        limit = self.effort.epoch_limit
        runs = (
            fitted(features, faces.people, mask, solver="delta", max_epochs=limit, **options)
            for mask in splits[: self.effort.epoch_splits]
        )
        return "; ".join(f"{'>' * (run.error_ >= run.error_limit)}{run.epochs_:,}" for run in runs)

    def widths(self) -> None:
        """Section 4.1."""
        self.report.section(
            "Figure 4: width",
            "Two people, 90x90, one fixed width for all units; then equation 7's widths.",
        )
        faces, widths = self.faces(2), np.geomspace(0.02, 4, 12)
        features = faces.features(100)
        curves = {}
        for training in (10, 4, 2):
            splits = self.splits(faces, training, self.effort.slow_splits)
            means = [
                spread_of(by_paper(features, faces.people, m, widths=w) for m in splits)["mean"]
                for w in widths
            ]
            curves[f"{training}/{20 - training}"] = widths, means
        self.report.plot("figure4", curves, xlabel="width", ylabel="right, %", xscale="log")
        splits = self.splits(faces, 10)
        rows = [
            {"widths": kind, **self.columns(faces, features, splits, 100)}
            | {
                METHOD: spread_of(
                    by_paper(features, faces.people, mask, widths=kind) for mask in splits
                ),
                "epochs": self.epochs(faces, features, splits, widths=kind, error_limit=0.005),
            }
            for kind in ("local", "global")
        ]
        self.report.table("widths", rows)

    def error_limits(self) -> None:
        """Section 4.2."""
        self.report.section(
            "Figure 5: error limit",
            "Two people, 44x44, the delta rule stopped at each limit; read from right to left. "
            "At 2/18 the paper's network fell from 88% to 50% as training went on.",
        )
        faces, limits = self.faces(2), np.geomspace(30, 0.005, 10)
        features, curves = faces.features(50), {}
        for training in (10, 2):
            splits = self.splits(faces, training, self.effort.slow_splits)
            runs = [
                [
                    fitted(
                        features,
                        faces.people,
                        m,
                        solver="delta",
                        error_limit=limit,
                        max_epochs=self.effort.epoch_limit,
                    )
                    for m in splits
                ]
                for limit in limits
            ]
            right = np.array(
                [[run.predict(features) == faces.people for run in row] for row in runs]
            )
            for name, masks in (
                ("recall", np.array(splits)),
                ("generalisation", ~np.array(splits)),
            ):
                curves[f"{name}, {training}/{20 - training}"] = (
                    limits,
                    100 * right[:, masks].mean(1),
                )
        self.report.plot("figure5", curves, xlabel="error limit", ylabel="right, %", xscale="log")

    def resolutions(self) -> None:
        """Section 4.3."""
        self.report.section(
            "Tests 1 to 4: resolution", "Two people. The paper's figures are for one split each."
        )
        faces, rows = self.faces(2), []
        for test, (side, paper) in RESOLUTION_TESTS.items():
            features = faces.features(side)
            for training, figure in paper.items():
                splits = self.splits(faces, training)
                rows.append(
                    {
                        "test": test,
                        "side": round(features.shape[1] ** 0.5),
                        **self.columns(faces, features, splits, figure),
                    }
                    | {
                        "mean width": float(
                            fitted(features, faces.people, splits[0]).widths_.mean()
                        )
                    }
                    | {"epochs": self.epochs(faces, features, splits, error_limit=0.005)}
                )
        self.report.table("tests1to4", rows)

    def invariance(self) -> None:
        """Sections 4.4 and 4.6."""
        self.report.section(
            "Tests 5 to 9: offset and size",
            "21x21. As in the paper, copies of one photo fall on both sides of a split. The "
            "second table splits by photo.",
        )
        rows: list[Row] = []
        apart: list[Row] = []
        for test, (people, variation, paper) in INVARIANCE_TESTS.items():
            faces, label = (
                self.faces(people, variation),
                {"test": test, "people": people, "variation": variation or "none"},
            )
            for training, figure in paper.items():
                splits = self.splits(faces, training, HEADLINE_SPLITS if test == 7 else None)
                epochs = self.epochs(
                    faces, faces.usual, splits, learning_rate=0.95 if people == 2 else 0.99
                )
                rows.append(
                    label | self.columns(faces, faces.usual, splits, figure) | {"epochs": epochs}
                )
                if variation and training % (5 * people) == 0:
                    apart.append(
                        label
                        | self.columns(
                            faces, faces.usual, self.splits(faces, training, by_photo=True), None
                        )
                    )
        self.report.table("tests5to9", rows)
        self.report.table("split_by_photo", apart)
        row = next(row for row in rows if (row["test"], row["training/test"]) == (7, "50/50"))
        self.report.results["headline"] = {
            "test7_percent": row[METHOD]["mean"],
            "product_percent": row[DEFAULTS]["mean"],
        }

    def merging(self) -> None:
        """Section 4.5."""
        self.report.section(
            "Merging centres",
            "Two people, offsets. As printed, a merge needs d_opp, the distance to the nearest "
            "centre of another person, above alpha, from 1 to 3. Unit vectors of zeros and ones "
            "lie closer than that, and a higher alpha merges less, not more; so alpha also goes "
            "below 1 here.",
        )
        faces = self.faces(2, "offset")
        splits = self.splits(faces, 20, self.effort.slow_splits)
        shared = self.columns(faces, faces.usual, splits, "fluctuates")
        rows = [
            {
                "alpha": alpha or "no merging",
                "centres": float(
                    np.mean(
                        [
                            len(fitted(faces.usual, faces.people, m, merge_alpha=alpha).centres_)
                            for m in splits
                        ]
                    )
                ),
            }
            | shared
            | {
                METHOD: spread_of(
                    by_paper(faces.usual, faces.people, mask, merge_alpha=alpha) for mask in splits
                )
            }
            | {"epochs": self.epochs(faces, faces.usual, splits[:1], merge_alpha=alpha)}
            for alpha in (None, 3.0, 1.0, 0.85, 0.8, 0.75, 0.7, 0.6, 0.3)
        ]
        self.report.table("merging", rows)

    def back_propagation(self) -> None:
        """Section 5."""
        self.report.section(
            "Back-propagation",
            "21x21; 20 logistic hidden units; 150 epochs of gradient descent with momentum.",
        )
        rows = []
        for people, training, noise, paper in (
            (2, 2, 0.0, 78),
            (2, 2, 0.5, 100),
            (10, 50, 0.0, "no convergence"),
            (10, 50, 0.5, "no convergence"),
        ):
            faces = self.faces(people)
            bits, splits = (
                np.sign(faces.usual),
                self.splits(faces, training, self.effort.slow_splits),
            )
            right = (
                back_propagation(bits[m], faces.people[m], noise, 150).predict(bits[~m])
                == faces.people[~m]
                for m in splits
            )
            columns = self.columns(faces, faces.usual, splits, paper)
            rows.append(
                {
                    "people": people,
                    "noise": noise,
                    **columns,
                    METHOD: spread_of(right),
                    "RBF on these splits": columns[METHOD],
                }
            )
        self.report.table("back_propagation", rows)

    def confidence(self) -> None:
        """Section 6's confidence."""
        self.report.section(
            "Discarding the least confident",
            "Ten people, 10/90, by the gap between the two highest outputs. The paper rose from "
            "50% to 80% on one set.",
        )
        faces, shares = self.faces(10), np.arange(0, 91, 10)
        answers: dict[str, list[tuple[Array, Array]]] = {METHOD: [], DEFAULTS: []}
        for mask in self.splits(faces, 10):
            network, asked = fitted(faces.usual, faces.people, mask), faces.usual[~mask]
            answers[METHOD].append(
                (network.predict(asked) == faces.people[~mask], network.confidence(asked))
            )
            answers[DEFAULTS].append(default_answers(faces, mask))
        curves = {}
        for name, trials in answers.items():
            ordered = np.array([right[np.argsort(sureness)] for right, sureness in trials])
            curves[name] = (
                shares,
                [100 * ordered[:, ordered.shape[1] * share // 100 :].mean() for share in shares],
            )
        self.report.plot("confidence", curves, xlabel="discarded, %", ylabel="right of the rest, %")

    def missing_features(self) -> None:
        """Section 6's missing features."""
        self.report.section(
            "Missing features",
            "Ten people; features of the test shots are left out of the distance at random. The "
            "paper cites 90% with half "
            "missing, on hand gestures. mien's defaults take pictures, not features: see "
            "occlusion below.",
        )
        faces, rng = self.faces(10), np.random.default_rng(self.seed)
        rows = []
        for share in (0, 25, 50, 75, 90):
            holed = np.where(100 * rng.random(faces.usual.shape) < share, np.nan, faces.usual)
            right = (
                by_paper(np.where(m[:, None], faces.usual, holed), faces.people, m)
                for m in self.splits(faces, 50)
            )
            rows.append({"missing, %": share, METHOD: spread_of(right)})
        self.report.table("missing_features", rows)
