"""What a run's tables say, in sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from mien.research.papers.howell.experiments import DEFAULTS, METHOD, PAPER
from mien.research.papers.report import Row

CONDITIONS = ("pan", "tilt", "roll", "occlusion", "lighting", "expression1", "expression3")


def standing(row: Row) -> str:
    """Whether a row's mean is below, within or above the paper's range."""
    least, most = map(float, row[PAPER].split(" to "))
    mean = round(row[METHOD]["mean"])
    return "below" if mean < least else "above" if mean > most else "within"


def mean_of(rows: Sequence[Row], column: str = METHOD, **wanted: object) -> float:
    """A column's mean over the rows that have the wanted values."""
    return fmean(row[column]["mean"] for row in rows if wanted.items() <= row.items())


def findings(results: dict[str, Any]) -> Iterator[str]:
    """A sentence or two on each question."""
    tests, apart = results["tests5to9"], results["split_by_photo"]
    main = next(row for row in tests if (row["test"], row["training/test"]) == (7, "50/50"))
    counts = Counter(map(standing, tests))
    yield (
        f"On ten people at 50/50, the paper's method gets {main[METHOD]['mean']:.1f}% right, "
        f"{standing(main)} the paper's {main[PAPER]}%. Of the {len(tests)} settings of tests 5 to "
        f"9, {counts['within']} are within the paper's range, {counts['above']} above it and "
        f"{counts['below']} below it."
    )
    sizes = results["tests1to4"]
    sides = sorted({row["side"] for row in sizes})
    yield (
        "By resolution, the mean on two people is "
        + ", ".join(f"{mean_of(sizes, side=side):.0f}% at {side}x{side}" for side in sides)
        + "."
    )
    for test, variation in ((8, "offsets"), (9, "changes of size")):
        setting: dict[str, Any] = {"test": test, "training/test": "100/400"}
        yield (
            f"With {variation}, it gets {mean_of(tests, **setting):.0f}% of ten people right at "
            f"100/400, and {mean_of(apart, **setting):.0f}% when no copy of a test photo is "
            "trained on."
        )
    rivals = results["back_propagation"]
    yield (
        f"On ten people, back-propagation gets {mean_of(rivals, people=10):.0f}% right and the RBF "
        f"network {mean_of(rivals, 'RBF on these splits', people=10):.0f}%. The paper's "
        "back-propagation did not converge."
    )
    ahead = sum(row[DEFAULTS]["mean"] > row[METHOD]["mean"] for row in tests)
    yield (
        f"mien's defaults get {main[DEFAULTS]['mean']:.1f}% at 50/50, and are ahead of the paper's "
        f"method in {ahead} of those {len(tests)} settings."
    )
    rows = [row for key in CONDITIONS for row in results.get(key, ())]
    behind = [
        "{} = {}".format(*next(iter(row.items()))) for row in rows if row[DEFAULTS] < row[METHOD]
    ]
    yield (
        f"On the questions that the paper leaves open, they are behind it in {len(behind)} of "
        f"{len(rows)} conditions{': ' if behind else ''}{'; '.join(behind)}."
    )
