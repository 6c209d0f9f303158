"""`mien reproduce howell`."""

from dataclasses import asdict
from pathlib import Path

from threadpoolctl import threadpool_limits

from mien.research.evaluation import datasets
from mien.research.papers.howell import questions
from mien.research.papers.howell.conclusion import findings
from mien.research.papers.howell.experiments import Effort, Experiments
from mien.research.papers.report import Report

FULL, QUICK = Effort(100, 20, 3, 200_000), Effort(10, 2, 1, 3_000)


def write(
    folder: Path, out: Path, quick: bool, seed: int, yale_b: Path | None, orl: Path | None
) -> Path:
    """Run every experiment, and write the report."""
    poses, effort = datasets.pointing04(folder), QUICK if quick else FULL
    report = Report("Howell and Buxton's RBF network, reproduced", out, seed=seed, **asdict(effort))
    report.section(
        "How to read this",
        "The paper's faces are not available, so these are other people, from Pointing'04, in "
        "windows on the labelled centre of the face rather than on the nose. 50/50 means 50 "
        "pictures to train on and 50 to test; 21x21 is the size of the filtered window that the "
        "network sees. Figures are percent right: the mean over random splits, then the least and "
        "the most. The paper's method is solved exactly; epochs are the delta rule's, with > where "
        "it hit its limit. mien's defaults find the face in the whole picture and give a gallery's "
        "best candidate.",
    )
    run = Experiments(report, poses, effort, seed)
    with threadpool_limits(1):  # the matrices are too small to share out
        run.widths()
        run.error_limits()
        run.resolutions()
        run.invariance()
        run.merging()
        run.back_propagation()
        run.confidence()
        run.missing_features()
        questions.pose(report, poses)
        if yale_b:
            questions.lighting(report, yale_b, 5 if quick else None)
        if orl:
            questions.expression(report, orl, 10 if quick else None)
    return report.write(findings(report.results))
