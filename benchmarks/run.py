"""Measure mien beside its peers, and write the figures into the docs and benchmarks/results."""

import argparse
import json
from pathlib import Path

import mien  # isort: skip  (first, so that ONNX Runtime's telemetry is off for the peers too)

import accuracy
import blurring
import crowds
import library
import networks
import pages
import scale
import service
import speed

from mien.research.evaluation.provenance import provenance

MODULES = (accuracy, speed, networks, scale, crowds, library, blurring, service)
PARTS = {part.__name__: part for module in MODULES for part in module.PARTS}

PAPER_TABLES = (
    "localization",
    "tracking",
    "unseen",
    "colour",
    "tests1to4",
    "tests5to9",
    "split_by_photo",
)


def keep(name, rows, facts):
    (pages.ROOT / "benchmarks" / "results").mkdir(exist_ok=True)
    (pages.ROOT / "benchmarks" / "results" / f"{name}.json").write_text(
        json.dumps({**facts, "rows": rows}) + "\n"
    )
    pages.publish(name, rows)
    print(f"\n{name}\n{pages.table(rows)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets and peers' weights")
    parser.add_argument("parts", nargs="*", help=f"by default all of: {', '.join(PARTS)}")
    parser.add_argument(
        "--report", type=Path, help="instead, take the tables of a `mien reproduce` folder"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    if arguments.report:
        results = json.loads((arguments.report / "results.json").read_text())
        for name in (name for name in PAPER_TABLES if name in results):
            keep(f"paper_{name}", results[name], results["run"])
        return
    for name in arguments.parts or PARTS:
        rows = PARTS[name](arguments.data.absolute())
        mien.set_threads(None)
        keep(name, rows, provenance())


if __name__ == "__main__":
    main()
