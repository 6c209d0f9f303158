"""Put measured rows into the docs, between `<!-- figures: PART -->` and `<!-- end -->`."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def side_by_side(columns):
    """Rows from each column's figures."""
    measures = dict.fromkeys(measure for figures in columns.values() for measure in figures)
    return [
        {"measure": measure} | {name: figures.get(measure) for name, figures in columns.items()}
        for measure in measures
    ]


def cell(value):
    if isinstance(value, dict):
        return "{mean:.1f} ({least:.0f} to {most:.0f})".format(**value)
    if isinstance(value, float):
        size = abs(value)
        decimals = 0 if size == 0 or size >= 100 else 1 if size >= 10 else 2 if size >= 0.1 else 3
        return f"{value:,.{decimals}f}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else value


def table(rows):
    lines = [
        list(rows[0]),
        ["---"] * len(rows[0]),
        *([cell(value) for value in row.values()] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(part, rows):
    """Replace a part's table in the one page that has it."""
    block = re.compile(f"(?<=<!-- figures: {part} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    for page in (*ROOT.glob("docs/**/*.md"), *ROOT.glob("src/mien/weights/*.md")):
        if block.search(text := page.read_text("utf-8")):
            page.write_text(block.sub(lambda _: f"{table(rows)}\n", text, count=1), "utf-8")
