"""One argument, in whatever container, as a flat array; and several of them matched by label."""

import sys
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from cookbook.basics import OBSERVATIONS, InputError
from cookbook.inputs.options import as_real, is_missing
from cookbook.inputs.pasted import parse_numbers, show

type Label = str | int | float


@dataclass(frozen=True, eq=False)
class Argument:
    """One argument's values, with what is needed to point the user at one of them."""

    name: str
    values: np.ndarray
    index: Any = None  # a dict's keys, or a pandas Index as it came: listing a million is slow
    scalar: bool = False

    def place(self, row: int) -> str:
        if self.scalar:
            return self.name
        return f"{self.name}[{row if self.index is None else show(as_label(self.index[row]))}]"

    def require(self, ok: np.ndarray, reason: str, rows: np.ndarray | None = None) -> None:
        """Refuse the first value that is not `ok`. `rows` are the positions that `ok` covers."""
        if not np.all(ok):
            row = int(np.argmin(ok) if rows is None else rows[np.argmin(ok)])
            raise InputError(f"{self.place(row)} is {show(self.values[row])}, but {reason}")


def _is_pandas(data: object, kind: str) -> bool:
    # Nobody can hold a pandas object without having imported pandas, so we never need to.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, getattr(pandas, kind))


def is_arrow(data: object) -> bool:
    """Is it a table or a column of polars, Arrow or the like? Those of pandas pose as such too."""
    offered = hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")
    return offered and not (_is_pandas(data, "DataFrame") or _is_pandas(data, "Series"))


def as_column(name: str, data: Any, as_objects: bool = False) -> Argument:
    """Any container as a flat array, of numbers if it holds nothing else, or else of objects."""
    if data is None or isinstance(data, Set | bytes | bytearray) or callable(data):
        why = "a set has no order and no repeats" if isinstance(data, Set) else "values are needed"
        raise InputError(f"{name} is {show(data)}, but {why}. Pass a list, an array or a Series.")
    index, labelled = None, not is_arrow(data)
    if not labelled:
        from cookbook.inputs import arrow

        data = (arrow.read_table if hasattr(data, "columns") else arrow.read_column)(data, name)
    if _is_pandas(data, "DataFrame") and data.shape[1] == 1:
        data = data.iloc[:, 0]
    if _is_pandas(data, "Series"):
        from cookbook.inputs import arrow

        index, data = data.index if labelled else None, arrow.mended(data.to_frame()).iloc[:, 0]
        if not as_objects and not isinstance(data.dtype, np.dtype) and data.dtype.kind in "biuf":
            data = data.to_numpy(dtype=float, na_value=np.nan)
    elif isinstance(data, Mapping):
        index, data = list(data), list(data.values())
    elif isinstance(data, Iterable) and not (
        isinstance(data, list | tuple | str) or hasattr(data, "__array__")
    ):
        if isinstance(data, range) and data[OBSERVATIONS:]:
            raise _too_many(name)
        data = list(islice(data, OBSERVATIONS + 1))  # a generator may never end

    values = _objects(data) if as_objects else _array(name, data)
    if values.ndim > 1 and values.shape[1:] != (1,):
        raise InputError(
            f"{name} is a table of shape {values.shape}, but one column is needed. Pass one, "
            'such as frame["y"] or array[:, 0].'
        )
    if values.size > OBSERVATIONS:
        raise _too_many(name)
    return Argument(name, values.reshape(-1), index, scalar=values.ndim == 0)


def _too_many(name: str) -> InputError:
    return InputError(f"{name} has more than {OBSERVATIONS:,} values. Pass it in batches.")


def _array(name: str, data: Any) -> np.ndarray:
    try:
        values = np.asarray(data)
    except ValueError:  # ragged; the cell that is a list is named later
        return _objects(data)
    if values.dtype.kind in "cmMV":
        kind = {"c": "complex numbers", "V": "records"}.get(values.dtype.kind, "dates or durations")
        raise InputError(
            f"{name} holds {kind}. Convert them to plain numbers, in units you choose."
        )
    if values.dtype.kind not in "biuf":
        values = np.asarray(data, dtype=object)  # or [1, "a"] would become text throughout
    if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(data), np.nan, values)
    return values


def _objects(data: Any) -> np.ndarray:
    """Cells as they are, so that a tuple stays one cell and 1 does not become 1.0."""
    if isinstance(data, str) or not np.iterable(data) or getattr(data, "ndim", 1) > 1:
        return np.asarray(data, dtype=object)
    return np.fromiter(data, dtype=object)


def as_numbers(name: str, data: object) -> Argument:
    if isinstance(data, str):
        return Argument(name, parse_numbers(data, name))
    column = as_column(name, data)
    if column.values.dtype != object:
        return replace(column, values=column.values.astype(float))
    reals = [as_real(cell) for cell in column.values]
    if None in reals:
        is_text = isinstance(column.values[reals.index(None)], str)
        column.require(
            np.array([real is not None for real in reals]),
            "that is text, not a plain number. Write numbers as 1234.5, without units, percent "
            "signs or commas; pandas.read_csv takes decimal= and thousands=."
            if is_text
            else "a real number is needed. Pass one plain number a row.",
        )
    return replace(column, values=np.array(reals, dtype=float))


def aligned(columns: list[Argument]) -> list[Argument]:
    """The columns at one length, with every labelled one in the order of the first."""
    first = columns[0]
    keyed = next((column for column in columns if column.index is not None), first)
    found = []
    for column in columns:
        if column.scalar:
            column = replace(column, values=np.broadcast_to(column.values, first.values.shape))
        elif len(column.values) != len(first.values):
            raise InputError(
                f"{first.name} and {column.name} differ in length: {len(first.values):,} and "
                f"{len(column.values):,}. Pass one value of each for every row."
            )
        elif column.index is not None and not _same_order(column.index, keyed.index):
            column = replace(column, values=column.values[_order(column, keyed)], index=keyed.index)
        found.append(column)
    return found


def _same_order(a: Any, b: Any) -> bool:
    if _is_pandas(a, "Index") and _is_pandas(b, "Index"):
        return bool(a.equals(b))
    # pd.NA raises when it is compared.
    return a is b or (not any(map(is_missing, [*a, *b])) and list(a) == list(b))


def _order(column: Argument, keyed: Argument) -> np.ndarray:
    """Where in `column` to find each label of `keyed`."""
    remedy = "Give both the same labels, or pass lists to match them by position."
    ours, theirs = column.index, keyed.index
    if _is_pandas(ours, "Index") and _is_pandas(theirs, "Index") and ours.is_unique:
        order = ours.get_indexer(theirs)
    else:
        rows = {key: row for row, key in enumerate(ours)}
        order = np.array([rows.get(key, -1) for key in theirs])
    if order.min() < 0:
        label = show(as_label(theirs[order.argmin()]))
        raise InputError(
            f"{keyed.name} has the label {label}, but {column.name} does not. {remedy}"
        )
    if (uses := np.bincount(order)[order]).max() > 1:
        raise InputError(
            f"{keyed.name} repeats the label {show(as_label(theirs[uses.argmax()]))}, so "
            f"{column.name} cannot be matched to it. {remedy}"
        )
    return np.asarray(order)


def as_label(key: object) -> Label:
    if isinstance(key, str):
        return str(key)
    if isinstance(key, tuple):
        return str(tuple(map(as_label, key)))  # or NumPy's part would read "np.int64(1)"
    if isinstance(key, int | np.integer) and not isinstance(key, bool | np.timedelta64):
        return int(key)
    return float(str(key)) if isinstance(key, float | np.floating) else str(key)
