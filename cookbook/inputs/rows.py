"""Whatever the user passed, as checked arrays of floats; or a sentence on what to change."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from cookbook.basics import LARGEST_VALUE, Array, InputError
from cookbook.inputs.columns import Argument, Label, aligned, as_column, as_label, as_numbers
from cookbook.inputs.options import TOO_LARGE, TOO_SMALL, is_missing, one_of
from cookbook.inputs.pasted import code_flips, parse_flips, show

type Missing = Literal["raise", "drop"]


@dataclass(frozen=True, eq=False)
class Rows:
    """Finite, read-only columns of one length, which remember where each value came from."""

    _values: Mapping[str, np.ndarray]
    _given: Mapping[str, Argument] = field(repr=False)
    _kept: np.ndarray | None = field(repr=False)
    dropped: int = 0
    labels: tuple[Label, ...] = ()

    def __getitem__(self, name: str) -> np.ndarray:
        return self._values[name]

    def __len__(self) -> int:
        return len(next(iter(self._values.values())))

    def require(self, name: str, ok: np.ndarray, reason: str) -> None:
        """Refuse the first row where `ok` is False, by the place that the user knows it by."""
        self._given[name].require(ok, reason, self._kept)

    def counts(self, name: str, hint: str = "") -> np.ndarray:
        """The column as whole numbers from 0 to 2**53, past which floats skip some."""
        values = self[name]
        whole = np.rint(values)
        if not np.array_equal(whole, values):
            noise = np.clip(1e-13 * np.abs(values), 1e-15, 1e-3)  # 0.07 * 100 is not quite 7
            reason = f"counts are whole numbers. {hint}".strip()
            self.require(name, np.abs(values - whole) <= noise, reason)
            values = read_only(whole + 0.0)  # adding zero turns -0 into 0
        self.require(name, values >= 0, "a count cannot be negative. Correct or remove it.")
        self.require(name, values <= 2**53, "counts above 2**53 cannot be held exactly. Check it.")
        return values

    def events(self, name: str) -> np.ndarray:
        """Counts that make sense beside the column `exposure`."""
        counts = self.counts(name, "If these are rates, pass the counts with exposure=.")
        exposure = self["exposure"]
        self.require("exposure", exposure >= 0, "an exposure cannot be negative. Correct it.")
        possible = (exposure > 0) | (counts == 0)
        self.require(name, possible, "its exposure is 0, in which nothing can happen. Check both.")
        return counts

    def successes(self, name: str) -> np.ndarray:
        """Counts that make sense beside the column `trials`."""
        counts = self.counts(name, "If this is a proportion, pass the number of successes.")
        possible = counts <= self.counts("trials")
        self.require(name, possible, "that is more than its trials. Check their order.")
        return counts

    def positive(self, name: str) -> np.ndarray:
        """The column as numbers above zero, and large enough to divide by."""
        values = self[name]
        self.require(name, values > 0, "it must be above zero. Correct or remove it.")
        self.require(name, values >= 1 / LARGEST_VALUE, TOO_SMALL)
        return values


def read_rows(
    columns: Mapping[str, object],
    *,
    missing: str = "raise",
    labels: object = None,
    grouped: bool = False,
) -> Rows:
    """Read arguments, by their names, as the columns of one table.

    The first sets the number of rows, and later scalars fill every row. Series and dicts are
    matched by label. With `grouped`, each row is a group and gets a label of its own.
    """
    one_of(missing, ("raise", "drop"), "missing")
    given = [as_numbers(name, data) for name, data in columns.items()]
    if grouped and labels is not None:
        *given, names = aligned([*given, as_column("labels", labels, as_objects=True)])
        if names.scalar and len(names.values) > 1:
            raise InputError(f"labels is {show(labels)}. Pass a list with one label a group.")
        rows = _complete_rows(given, missing)
        return replace(rows, labels=_labels(names.name, names.values, rows._kept))

    given = aligned(given)
    rows = _complete_rows(given, missing)
    if not grouped:
        return rows
    if keyed := next((column for column in given if column.index is not None), None):
        return replace(rows, labels=_labels(f"{keyed.name}.index", list(keyed.index), rows._kept))
    places = range(len(rows)) if rows._kept is None else rows._kept.tolist()
    return replace(rows, labels=tuple(places))


def read_flips(
    data: object, *, success: object = None, missing: str = "raise", name: str = "data"
) -> Rows:
    """Read two-valued outcomes as one column, `name`, of 1 for a success and 0 for a failure."""
    one_of(missing, ("raise", "drop"), "missing")
    if np.iterable(success) and not isinstance(success, str):
        raise InputError(f"success is {show(success)}, but it must be one outcome. Pass just one.")
    if isinstance(data, str):
        return _complete_rows([Argument(name, parse_flips(data, name, success))], missing)

    column = as_column(name, data)
    values = column.values
    if values.dtype == object:
        cells = [None if is_missing(cell) else cell for cell in values]
        flips = code_flips(cells, success, name, lambda i: f"{column.place(i)} is")
    elif success is None and np.all((values == 0) | (values == 1)):
        flips = values.astype(float)
    else:
        # Each distinct number is scored once, in order of appearance.
        _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
        rows = np.sort(firsts)
        cells = values[rows].tolist()
        scores = code_flips(cells, success, name, lambda i: f"{column.place(rows[i])} is")
        flips = scores[np.searchsorted(rows, firsts)][inverse]
    return _complete_rows([replace(column, values=flips)], missing)


def _complete_rows(columns: list[Argument], missing: str) -> Rows:
    """Refuse or drop the rows with a missing value. The columns must be our own copies."""
    keep = None
    for column in columns:
        values = column.values
        if not values.size or (values.min() >= -LARGEST_VALUE and values.max() <= LARGEST_VALUE):
            continue  # NaN fails both comparisons, so clean data cost two passes and no memory
        finite = np.isfinite(values)
        if column.scalar and (missing == "raise" or column is not columns[0]):
            column.require(finite, "it must be a finite number. Pass one.")
        if missing == "raise":
            column.require(
                finite,
                'values cannot be missing or infinite. Correct it, or pass missing="drop" to '
                "leave such rows out.",
            )
        column.require(~finite | (np.abs(values) <= LARGEST_VALUE), TOO_LARGE)
        keep = finite if keep is None else keep & finite
    kept = None if keep is None else np.flatnonzero(keep)
    complete = {c.name: read_only(c.values if kept is None else c.values[kept]) for c in columns}
    dropped = 0 if kept is None else len(columns[0].values) - len(kept)
    return Rows(complete, {c.name: c for c in columns}, kept, dropped)


def read_only(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values)
    values.flags.writeable = False
    return values


def _labels(name: str, keys: Any, kept: np.ndarray | None) -> tuple[Label, ...]:
    """Plain labels for the rows kept, distinct both as values (1, 1.0) and as text (1, "1")."""
    labels = []
    seen: dict[Label, int] = {}
    for row in range(len(keys)) if kept is None else kept.tolist():
        label = as_label(keys[row])
        if is_missing(keys[row]) or not str(label).strip():
            raise InputError(f"{name}[{row}] is missing, but every group needs a label. Add one.")
        if (earlier := seen.get(label, seen.get(str(label)))) is not None:
            raise InputError(
                f"{name}[{row}] is {show(label)}, which repeats {name}[{earlier}]. Give each "
                "group its own label with labels=, or combine the rows of one group."
            )
        seen[label] = seen[str(label)] = row
        labels.append(label)
    return tuple(labels)


@dataclass(frozen=True, eq=False)
class Origin:
    gaps: Array
    """The positions, among the rows given, of those that were left out."""
    labels: Any = None
    """Of the rows that were kept, if they came with any."""
    columns: Mapping[Any, Any] = field(default_factory=dict)
    """Their other values, by name."""

    @classmethod
    def of(cls, rows: Rows) -> "Origin":
        index = next((c.index for c in rows._given.values() if c.index is not None), None)
        if rows._kept is None:
            return cls(np.empty(0, int), index)
        labels = None if index is None else np.fromiter(index, object)[rows._kept]
        return cls(np.delete(np.arange(len(rows) + rows.dropped), rows._kept), labels)

    @property
    def dropped(self) -> int:
        return len(self.gaps)
