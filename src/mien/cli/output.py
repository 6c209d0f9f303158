"""Results on stdout as a table, JSON or CSV; progress and problems on stderr."""

import csv
import io
import json
import os
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeVar

import click

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")
Record = dict[str, Any]

BIDI = {chr(code) for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}


def prepare_streams() -> None:
    """Make redirected output UTF-8, whatever the system's code page. For the program's start."""
    for stream, errors in ((sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace")):
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if stream.isatty():
            stream.reconfigure(errors="backslashreplace")
        else:
            stream.reconfigure(encoding="utf-8", errors=errors)


def printable(text: str, keep: str = "", raw: bool | None = None) -> str:
    """Text with whatever a terminal would obey spelled out, except the characters in `keep`.

    The bytes of a path that are not UTF-8 stay `raw`, so that it can be opened, or else are spelled
    as in a shell's $'...'. By default they stay if stdout is redirected and can pass them on.
    """
    if text.isprintable():
        return text
    if raw is None:
        raw = sys.stdout.errors == "surrogateescape" and os.name != "nt" and not sys.stdout.isatty()

    def shown(c: str) -> str:
        if "\udc80" <= c <= "\udcff":
            return c if raw else f"\\x{ord(c) & 255:x}"
        obeyed = c in BIDI or unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp")
        return ascii(c)[1:-1] if obeyed and c not in keep else c

    return "".join(map(shown, text))


def tell(message: str) -> None:
    """Say something on stderr."""
    print(f"mien: {printable(message, raw=False)}", file=sys.stderr)


def width_of(text: str) -> int:
    """The columns that text takes in a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def inert(value: object) -> object:
    """A CSV cell that no spreadsheet takes for a formula, and no terminal for a command."""
    if not isinstance(value, str):
        return value
    risky = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    return "'" * risky + printable(value, keep="\t\n")


def csv_line(cells: Iterable[object]) -> str:
    """A row of CSV without its line end."""
    csv.writer(text := io.StringIO()).writerow(map(inert, cells))
    return text.getvalue().removesuffix("\r\n")


class Output:
    """Records printed as they come. Leaving the `with` block after a failure exits with status 1.

    A table holds back its first rows for a moment, to size its columns by them.
    """

    def __init__(
        self, as_json: bool, as_csv: bool, table: Sequence[str], columns: Sequence[str] = ()
    ) -> None:
        if as_json and as_csv:
            raise click.UsageError("choose --json or --csv, not both")
        self.as_json, self.as_csv, self.is_table = as_json, as_csv, not (as_json or as_csv)
        self.table, self.columns = table, columns or table
        self.held: list[list[str]] | None = [list(table)]
        self.widths: list[int] = []
        self.since: float | None = None
        self.failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self.as_csv and self.since is None and failure is None:
            print(csv_line(self.columns))
        self.release()
        if self.failed and failure is None:
            sys.exit(1)

    def fail(self, path: str, cause: str) -> None:
        """Name an input that failed."""
        self.failed = True
        tell(f"{path}: {cause}")

    def write(self, record: Record, rows: Iterable[Record] | None = None) -> None:
        """Print a record as JSON, or its flat `rows` (by default, itself) in a table or as CSV."""
        rows = [record] if rows is None else rows
        first, self.since = self.since is None, self.since or time.monotonic()
        if self.as_json:
            print(json.dumps(record))
        elif self.as_csv:
            lines = [[row.get(column) for column in self.columns] for row in rows]
            for line in [self.columns] * first + lines:
                print(csv_line(line))
        else:
            for row in rows:
                cells = [self.cell(row.get(column)) for column in self.table]
                self.line(cells) if self.held is None else self.held.append(cells)
            if self.held and (len(self.held) > 500 or time.monotonic() - self.since > 2):
                self.release()
        sys.stdout.flush()

    @staticmethod
    def cell(value: object) -> str:
        """A value as a table shows it."""
        return (
            ""
            if value is None
            else f"{value:.3f}"
            if isinstance(value, float)
            else printable(str(value))
        )

    def release(self) -> None:
        """Print the rows held back."""
        if self.held and len(self.held) > 1:
            held, self.held = self.held, None
            self.widths = [max(map(width_of, column)) for column in zip(*held, strict=True)]
            for cells in held:
                self.line(cells)

    def line(self, cells: list[str]) -> None:
        """Print a row of the table."""
        padded = (
            cell + " " * (width - width_of(cell))
            for cell, width in zip(cells, self.widths, strict=True)
        )
        print("  ".join(padded).rstrip())


def progress(items: Iterable[Item], what: str, total: int | None = None) -> Iterator[Item]:
    """Pass items on, under a progress bar if stderr is a terminal and there may be several."""
    if total == 1 or not sys.stderr.isatty():
        yield from items
        return
    with progress_bar() as bar:
        yield from bar.track(items, total, description=what)


@contextmanager
def stages() -> Iterator[Callable[[str, int, int], None] | None]:
    """What shows (stage, done, total) as a progress bar, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    with progress_bar() as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total or None
        )


def progress_bar() -> "Progress":
    """A bar on stderr that vanishes when it is done."""
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
