"""`mien reproduce behnke`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mien import weights
from mien.errors import OptionError, needs_extra
from mien.localization import behnke
from mien.research.evaluation import datasets
from mien.research.papers.behnke import data
from mien.research.papers.behnke.measures import LONG, Recall, grids_of, sliding
from mien.research.papers.report import Curves, Report

COLOUR_STEPS = 1500

LOCALIZED = "test pictures with d_eye under 0.25, %"
LEFT = "mislocalizations left after rejecting 3.1%"


def trained(
    labelled: data.Labelled,
    out: Path,
    optimiser: str,
    steps: int | None,
    seed: int,
    colours: int = 1,
) -> weights.OnnxNetwork:
    """Train a network in a folder of its own, or go on with the one that is there."""
    with needs_extra("papers"):
        from mien.research.training import runs
    return weights.from_file(
        runs.train_behnke(
            labelled, out, steps, seed, None, "rprop" if optimiser == "rprop" else "adam", colours
        )
    )


def blobs_figure(model: weights.OnnxNetwork, example: data.Labelled) -> Figure:
    """Figure 4: the input, and the outputs at each resolution over the iterations."""
    grids = grids_of(example, behnke.colours_of(model))[0]
    steps = behnke.iterate(model, grids, behnke.ITERATIONS)
    figure = Figure((9.6, 3.9), layout="constrained")
    for level, (row, image) in enumerate(
        zip(figure.subplots(3, 6), behnke.inputs(grids), strict=True)
    ):
        row[0].imshow(image[0].mean(0), cmap="gray")
        for panel, t in zip(row[1:], (1, 2, 3, 5, 10), strict=True):
            panel.imshow(steps[t - 1][1 + level][0].sum(0), cmap="gray_r", vmin=0, vmax=1)
            panel.set_title("" if level else f"iteration {t}")
        for panel in row:
            panel.set(xticks=[], yticks=[])
        row[0].set_title("" if level else "input")
        row[0].set_ylabel(f"layer {level}, {image.shape[-1]}x{image.shape[-2]}")
    return figure


def results(
    report: Report,
    models: dict[str, weights.OnnxNetwork],
    training: data.Labelled,
    test: data.Labelled,
) -> None:
    """Section 5's numbers and figures. The first model gives the headline."""
    seen = {name: Recall.of(model, training) for name, model in models.items()}
    new = {name: Recall.of(model, test, LONG) for name, model in models.items()}
    report.results["headline"] = {"test_percent": next(iter(new.values())).localized}
    report.section(
        "Localization",
        f"{len(training)} training and {len(test)} test pictures. BioID's 23 people are on both "
        "sides of the split, "
        "so this says little about people or rooms that the network has not seen.",
    )
    measures: dict[str, tuple[object, Callable[[str], float]]] = {
        "training pictures with d_eye under 0.25, %": (100.0, lambda name: seen[name].localized),
        LOCALIZED: (98.5, lambda name: new[name].localized),
        LEFT: (
            1,
            lambda name: int((new[name].accepted >= 0.25).sum()),
        ),
        "mean d_eye of those accepted": (0.06, lambda name: float(new[name].accepted.mean())),
        "mean d_eye at iteration 10": (None, lambda name: float(new[name].errors[9].mean())),
        "mean d_eye at iteration 20": ("stable", lambda name: float(new[name].errors[19].mean())),
    }
    rows = [
        {"measure": key, "paper": paper} | {name: of(name) for name in models}
        for key, (paper, of) in measures.items()
    ]
    report.table("localization", rows)
    report.section(
        "Figure 4",
        "The blobs develop over the iterations, on the first test picture. Each row is a layer "
        "of the pyramid, from fine to coarse: its input, then its outputs for both eyes, darker "
        "where they are more active.",
    )
    report.figure("figure4", blobs_figure(next(iter(models.values())), test[:1]))
    report.section(
        "Figure 5",
        "(a) The share under each d_eye. (b) Rejecting the least confident test pictures.",
    )
    limits = np.linspace(0, 0.4, 81)
    curves: Curves = {
        f"{name}, {part}": (limits, 100 * (recalls[name].final < limits[:, None]).mean(1))
        for name in models
        for part, recalls in (("training", seen), ("test", new))
    }
    report.plot("figure5a", curves, xlabel="d_eye", ylabel="pictures, %")
    rejected = np.arange(len(test) // 10 + 1)
    curves = {
        name: (100 * rejected / len(test), np.cumsum(r.final >= 0.25)[::-1][rejected])
        for name, r in new.items()
    }
    report.plot("figure5b", curves, xlabel="rejected, %", ylabel="mislocalizations")
    report.section(
        "Figure 6",
        "(a) The error and (b) the change of the output, to twice the iterations trained for.",
    )
    times = np.arange(1, LONG + 1)
    curves = {name: (times, recall.errors.mean(1)) for name, recall in new.items()}
    report.plot(
        "figure6a",
        curves,
        xlabel="iteration",
        ylabel="mean d_eye",
        yscale="log",
        xticks=times[1::2],
    )
    curves = {name: (times[1:], recall.changes.mean(1)) for name, recall in new.items()}
    report.plot(
        "figure6b",
        curves,
        xlabel="iteration",
        ylabel="sum of squared changes",
        yscale="log",
        xticks=times[1::2],
    )
    report.section(
        "Tracking",
        "Test pictures slide by 1/48 of their width a frame. Share localized in the ninth frame, "
        "%.",
    )
    rows = [
        {"iterations a frame": count, "state": "carried" if carry else "fresh"}
        | {name: sliding(model, test[:200], count, carry=carry) for name, model in models.items()}
        for count, carry in ((1, False), (1, True), (2, False), (2, True), (10, False))
    ]
    report.table("tracking", rows)


def findings(results: dict[str, Any], name: str) -> Iterator[str]:
    """What the tables say about one network, in sentences."""
    rows = {row["measure"]: row for row in results["localization"]}
    share, paper = round(rows[LOCALIZED][name], 1), rows[LOCALIZED]["paper"]
    yield (
        f"The {name} network localizes {share}% of the test pictures, which "
        f"{'reaches' if share >= paper else 'falls short of'} the paper's {paper}%. Rejecting the "
        f"least confident 3.1% leaves {rows[LEFT][name]} mislocalized; the paper had "
        f"{rows[LEFT]['paper']}."
    )
    early, late = (rows[f"mean d_eye at iteration {count}"][name] for count in (10, 20))
    yield (
        f"Its mean d_eye is {early:.3f} after ten iterations and {late:.3f} after twenty, so it "
        f"{'is stable, as in the paper' if late <= 1.1 * early else 'drifts, unlike the paper'}."
    )
    two = {row["state"]: row[name] for row in results["tracking"] if row["iterations a frame"] == 2}
    yield (
        f"At two iterations a frame it localizes {two['carried']:.1f}% of sliding faces if the "
        f"state is carried over, and {two['fresh']:.1f}% if it starts afresh."
    )
    if "unseen" in results:
        share = results["unseen"][0][name]
        yield f"On people and rooms that it has not seen, it localizes {share:.0f}%."
    if "colour" in results and name == "adam":
        grey, colour = (row["d_eye under 0.25, %"] for row in results["colour"])
        yield f"Trained on Caltech, it finds {colour:.1f}% in colour and {grey:.1f}% in grey."


def write(
    folder: Path,
    out: Path,
    quick: bool,
    seed: int,
    steps: int | None,
    caltech: Path | None,
    lfw: Path | None,
) -> Path:
    """Train with both optimisers, or with `quick` take the shipped network, and write the
    report.
    """
    if quick and (seed or steps is not None):
        raise OptionError(
            "--quick scores the shipped weights on their own split; leave out --seed and --steps"
        )
    training, test = data.split(folder, seed)
    models = {"shipped": weights.shipped("behnke")}
    if not quick:
        models = {
            name: trained(training, out / name, name, steps, seed) for name in ("adam", "rprop")
        }
    report = Report(
        "Behnke's face localization, reproduced",
        out,
        seed=seed,
        networks={n: m.digest for n, m in models.items()},
    )
    report.section(
        "How to read this",
        "The network answers with a blob for each eye: a small Gaussian spot of activity in an "
        "output map, whose centre is the eye's place and whose strength gives the confidence. "
        "d_eye is the larger of the two eyes' errors, divided by the true distance between the "
        "eyes. A picture is localized if d_eye is under 0.25, about half an eye's width, and "
        "mislocalized otherwise. An iteration updates every layer once; results follow the tenth.",
    )
    results(report, models, training, test)
    if lfw:
        report.section(
            "People that it has not seen",
            "LFW's first 500 people; the eyes are model-labelled by mien's default locator.",
        )
        unseen = data.model_labelled([paths[0] for paths in datasets.lfw(lfw).values()][:500])
        shares = {name: Recall.of(model, unseen).localized for name, model in models.items()}
        report.table("unseen", [{"measure": "d_eye under 0.25, %", **shares}])
    if caltech and not quick:
        photos = list(data.portraits(caltech, seed))
        held, rest = photos[::4], [photo for index, photo in enumerate(photos) if index % 4]
        report.section(
            "Colour",
            f"Caltech's colour photos of one face: {len(rest)} to train on by Adam, {len(held)} "
            "to test.",
        )
        rows = []
        for name, colours in (("grey", 1), ("colour", 3)):
            recall = Recall.of(
                trained(
                    rest,
                    out / name,
                    "adam",
                    min(steps or COLOUR_STEPS, COLOUR_STEPS),
                    seed,
                    colours,
                ),
                held,
            )
            rows.append(
                {
                    "input": name,
                    "d_eye under 0.25, %": recall.localized,
                    "median d_eye": float(np.median(recall.final)),
                }
            )
        report.table("colour", rows)
    return report.write(line for name in models for line in findings(report.results, name))
