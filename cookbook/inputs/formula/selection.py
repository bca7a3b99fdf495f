"""The part of a table that a formula uses: its columns, and the rows that are complete in them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cookbook.basics import InputError
from cookbook.inputs.formula.expressions import columns_of
from cookbook.inputs.formula.frames import Mask, as_floats, holds_numbers, row
from cookbook.inputs.formula.syntax import with_quotes
from cookbook.inputs.formula.terms import read_formula, refuse_dot
from cookbook.inputs.options import nearest, offered
from cookbook.inputs.pasted import show


def select(data: pd.DataFrame, used: Iterable[str], name: str) -> pd.DataFrame:
    """The used columns. Copy-on-write makes this free, and keeps the user's later edits out."""
    labels: dict[str, list[Any]] = {}
    for label in data.columns.tolist():
        labels.setdefault(str(label), []).append(label)
    columns = {}
    for column in used:
        if not labels:
            raise InputError(f"{name} has no columns. Pass a table with {show(column)} in it.")
        if column not in labels:
            raise _no_column(column, list(labels), name)
        if len(labels[column]) > 1:
            raise InputError(
                f"{name} has {len(labels[column])} columns named {show(column)}. Rename them."
            )
        columns[column] = data[labels[column][0]]
    return pd.DataFrame(columns, index=data.index, copy=False)


def _no_column(wanted: str, names: list[str], name: str) -> InputError:
    remedy = nearest(wanted, names) or " Use one of its columns, or add this one."
    if len(names) == 1 and (separator := re.search(r"[;,\t|]", names[0])):
        remedy = f" It has just one column, so read the file with sep={show(separator[0])}."
    elif len(names) > 1 and all(column.startswith("Unnamed: ") for column in names[1:]):
        remedy = " If the file has a title above its header, read it with skiprows=."
    return InputError(
        f"There is no column {show(wanted)} in {name}.{remedy} It has {offered(map(show, names))}."
    )


def used_columns(text: str, data: pd.DataFrame, more: Iterable[str]) -> pd.DataFrame:
    names = [str(name) for name in data.columns.tolist()]
    refuse_dot(text, names)
    try:
        formula = read_formula(text)
        return select(data, [*columns_of(formula.response), *formula.right_side, *more], "data")
    except InputError as error:
        if (mended := with_quotes(text, names)) == text:
            raise
        raise InputError(
            f"{error} A name that is not a plain word goes in backticks: {mended}"
        ) from None


def complete_rows(
    frame: pd.DataFrame, data: pd.DataFrame, missing: str
) -> tuple[pd.DataFrame, int]:
    """The rows with every used value, and how many observations that leaves out."""
    incomplete = np.zeros(len(frame), bool)
    for _, column in frame.items():
        incomplete |= _gaps(column)
    if not incomplete.any():
        return frame, 0
    lost = incomplete.copy()
    if data.shape[1] > 1:  # in a lone column, an empty row is a missing value
        lost[incomplete] = ~_empty_rows(data[incomplete])
    if missing == "raise":
        refuse_gaps(frame, 'Fill it in. Or pass missing="drop" to leave such rows out.', lost)
    return frame[~incomplete], int(lost.sum())


def refuse_gaps(frame: pd.DataFrame, remedy: str, among: Mask | bool = True) -> None:
    for name, column in frame.items():
        if (rows := _gaps(column) & among).any():
            value, where = show(column[rows].iloc[:1].tolist()[0]), row(column.index, rows)
            others = f", the first of {rows.sum():,} such rows" if rows.sum() > 1 else ""
            raise InputError(f"Column {show(name)} is {value} in {where}{others}. {remedy}")


def _gaps(column: pd.Series) -> Mask:
    """The rows that are missing, infinite or blank."""
    if holds_numbers(column):
        return ~np.isfinite(as_floats(column))
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists and the like, which are refused if used
        return column.isna().to_numpy()
    blank = [isinstance(value, str) and not value.strip() for value in values.tolist()]
    return np.array([*blank, True])[codes]  # the code of a missing value is -1


def _empty_rows(data: pd.DataFrame) -> Mask:
    """The rows with nothing in any column, as spreadsheets leave between and below their data."""
    empty = np.ones(len(data), bool)
    for _, column in data.items():
        empty &= np.isnan(as_floats(column)) if holds_numbers(column) else _gaps(column)
    return empty
