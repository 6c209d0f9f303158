"""A report: one self-contained HTML page, with its numbers beside it as JSON."""

import base64
import io
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from mien.research.evaluation.provenance import provenance

log = logging.getLogger(__name__)

Row = Mapping[str, Any]
Curves = Mapping[str, tuple[Any, Any]]

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { border-bottom: 1px solid #ccc; padding: .2rem .7rem; text-align: left }
img { max-width: 100% }
"""


def shown(value: object) -> str:
    """A table's cell."""
    if isinstance(value, Mapping):
        return "{mean:.1f} ({least:.0f} to {most:.0f})".format(**value)
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 1000 else f"{value:,.0f}"
    return "" if value is None else escape(str(value))


class Report:
    """Sections in order; each table and plot is also kept under its key in `results`."""

    def __init__(self, title: str, out: Path, **facts: object) -> None:
        out.mkdir(parents=True, exist_ok=True)
        self.out = out
        self.results: dict[str, Any] = {"headline": {}, "run": facts | provenance()}
        head = f'<!doctype html><meta charset="utf-8"><title>{title}</title>'
        self.parts = [head, f"<style>{STYLE}</style><h1>{title}</h1>"]

    def section(self, heading: str, text: str) -> None:
        """Begin a section."""
        log.info("%s", heading)
        self.parts.append(f"<h2>{escape(heading)}</h2><p>{escape(text)}</p>")

    def table(self, key: str, rows: Sequence[Row]) -> None:
        """Add rows that share their columns, leaving out any column without a value."""
        columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        self.results[key] = rows = [{name: row[name] for name in columns} for row in rows]
        head = "".join(f"<th>{escape(column)}" for column in rows[0])
        body = "".join(
            "<tr>" + "".join(f"<td>{shown(value)}" for value in row.values()) for row in rows
        )
        self.parts.append(f"<table><tr>{head}{body}</table>")

    def figure(self, key: str, figure: Figure) -> None:
        """Add a figure, and write it as KEY.png too."""
        file = io.BytesIO()
        figure.savefig(file, format="png", dpi=100)
        (self.out / f"{key}.png").write_bytes(file.getvalue())
        content = base64.b64encode(file.getvalue()).decode()
        self.parts.append(f'<img alt="{key}" src="data:image/png;base64,{content}">')

    def plot(self, key: str, curves: Curves, **axes: Any) -> None:
        """Add a plot of (x, y) curves; `axes` are Matplotlib's properties."""
        self.results[key] = {
            name: [list(map(float, values)) for values in curve] for name, curve in curves.items()
        }
        figure = Figure((4.8, 3.3), layout="constrained")
        panel = figure.subplots()
        for name, (x, y) in curves.items():
            panel.plot(x, y, ".-" if len(x) < 25 else "-", label=name)
        panel.set(**axes)
        panel.grid(alpha=0.3)
        panel.legend(fontsize="small")
        self.figure(key, figure)

    def write(self, findings: Iterable[str]) -> Path:
        """End in a conclusion, write report.html and results.json, and return the former's path."""
        self.results["conclusion"], run = list(findings), self.results["run"]
        (self.out / "results.json").write_text(json.dumps(self.results, indent=1))
        made = (
            f"Made by mien {run['mien']} with seed {run['seed']}, on {run['processor']}. "
            "results.json has every number, and the models' hashes."
        )
        points = "".join(f"<li>{escape(each)}" for each in self.results["conclusion"])
        title, rest = self.parts[:2], self.parts[2:]
        page = [*title, f"<p><small>{escape(made)}</small></p>", *rest]
        (path := self.out / "report.html").write_text(
            "\n".join([*page, f"<h2>Conclusion</h2><ul>{points}</ul>"]), encoding="utf-8"
        )
        return path
