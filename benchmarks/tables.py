"""Markdown tables of measurements beside their targets."""

import sys
import traceback
from contextlib import contextmanager

COLUMNS = ("ours", "theirs", "ratio", "target", "verdict")
MISSING = "not installed"
FAILURES = []
"""The labels of the rows that raised in this process."""


def figure(value):
    """Three significant digits, or every digit of a whole part."""
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def duration(seconds):
    return f"{figure(seconds * 1000)} ms" if seconds < 1 else f"{figure(seconds)} s"


def gigabytes(size):
    return f"{figure(size / 1e9)} GB"


def times(ratio):
    return f"{figure(ratio)}x"


def faster(ours, theirs, target=None):
    """The cells that compare two times. `theirs` is None if the peer is not installed."""
    return _compared(ours, theirs, theirs and theirs / ours, target, duration)


def higher(ours, theirs, target=None):
    """The cells that compare two rates."""
    return _compared(ours, theirs, theirs and ours / theirs, target, figure)


def under(value, limit, show):
    """The cells that hold a value to a limit."""
    return [show(value), "", "", f"under {show(limit)}", verdict(value < limit)]


def verdict(met):
    return "met" if met else "**missed**"


def _compared(ours, theirs, ratio, target, show):
    wanted = times(target) if target else ""
    if theirs is None:
        return [show(ours), MISSING, "", wanted, ""]
    judged = verdict(ratio >= target) if target else ""
    return [show(ours), show(theirs), times(ratio), wanted, judged]


class Table:
    """Prints itself at the end of a `with` block."""

    def __init__(self, caption, columns=COLUMNS):
        self.caption, self.columns, self.rows = caption, ["", *columns], []

    @contextmanager
    def row(self, label):
        """A list to put the cells in. An error ends this row and no other."""
        cells = []
        with surviving(label, cells):
            yield cells
        self.rows.append([label, *cells])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        print(self, flush=True)

    def __str__(self):
        width = len(self.columns)
        padded = (row + [""] * (width - len(row)) for row in self.rows)
        return f"{self.caption}\n\n{_lines(self.columns, padded)}\n"


def markdown(records):
    """A table of dicts that have the same keys."""
    return _lines(records[0], (record.values() for record in records))


def _lines(columns, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows])


@contextmanager
def surviving(label, cells):
    """An error becomes the next cell, with its traceback on stderr."""
    try:
        yield
    except Exception as error:
        print(f"{label}: {traceback.format_exc()}", file=sys.stderr)
        FAILURES.append(label)
        cells.append(f"**failed** ({type(error).__name__})")
