"""The user's columns, read as numbers or as levels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_scalar

from cookbook.basics import LARGEST_VALUE, InputError, counted
from cookbook.inputs import arrow
from cookbook.inputs.columns import Label, is_arrow
from cookbook.inputs.formula import spelling
from cookbook.inputs.formula.syntax import quoted
from cookbook.inputs.options import offered
from cookbook.inputs.pasted import show

type Floats = NDArray[np.float64]
type Codes = NDArray[np.intp]
type Mask = NDArray[np.bool_]

_MOST_ORDERED = 30
_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_TIMES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
# What a spreadsheet makes of a number: 1,5  12%  $1,200  (3.5)  1 200  <0.1  1e-3
_NUMBER_TEXT = re.compile(r"[-+−–(<>'$€£¥\s]*[.,]?\d[\d.,'’\s]*([eE][-+−]?\d+)?[-)%$€£¥\s]*")
_UNIT_TEXT = re.compile(r"\s*[-+−]?\d[\d.,]*\s*[A-Za-zµ°/²]{1,7}\s*")
_DATE_TEXT = re.compile(r"\s*\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3})[-/. ]\d{2,4}([T ].*)?\s*")


@dataclass(frozen=True)
class Levels:
    """A column's distinct labels, and which of them each row has."""

    labels: tuple[Label, ...]
    codes: Codes

    def codes_among(self, labels: Sequence[Label]) -> Codes:
        """Each row's place among other labels, or -1."""
        places = {spelling.key(label): place for place, label in enumerate(labels)}
        same = {label: place for place, label in enumerate(labels)}
        found = [
            same[own] if own in same else places.get(spelling.key(own), -1) for own in self.labels
        ]
        return np.array([*found, -1], np.intp)[self.codes]  # the code of a missing value is -1


def as_frame(data: object, name: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return arrow.mended(data)
    if is_arrow(data):
        return arrow.read_table(data, name)
    if not isinstance(data, Mapping):
        raise InputError(
            f"{name} must be a table (a pandas or polars DataFrame, an Arrow table or a dict of "
            f"columns), not {type(data).__name__}. To read a file, use pandas.read_csv; to run a "
            "lazy query, its .collect()."
        )
    data = {k: arrow.read_column(v, str(k)).array if is_arrow(v) else v for k, v in data.items()}
    try:
        one_row = bool(data) and all(map(is_scalar, data.values()))
        frame = pd.DataFrame(data, index=[0] if one_row else None)
    except (ValueError, TypeError) as error:
        shapes = offered(f"{key} has {len(v)}" for key, v in data.items() if hasattr(v, "index"))
        raise InputError(
            f"{name} does not make a table ({error}; {shapes}). Give each column one value a row."
        ) from None
    return arrow.mended(frame)


def holds_numbers(column: pd.Series) -> bool:
    """Also true of the object column that an empty row makes of booleans."""
    if column.dtype == object:
        return infer_dtype(column.dropna()) in _NUMBERS
    return column.dtype.kind in "fiub" or infer_dtype(column) in _NUMBERS


def numbers(column: pd.Series) -> Floats:
    if not holds_numbers(column):
        raise _not_numbers(column)
    return as_floats(column)


def levels(column: pd.Series, *, sort: bool) -> Levels:
    """The levels that have rows: in declared order, else sorted or as they first appear."""
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    try:
        codes, values = pd.factorize(column, sort=sort or declared)
    except (TypeError, NotImplementedError):
        raise InputError(
            f"Column {show(column.name)} holds values that cannot be labels, such as "
            f"{show(column.iloc[0])}. Make them text with .astype(str)."
        ) from None
    labels = [_label(value) for value in values.tolist()]
    if all(isinstance(label, float) and label.is_integer() for label in labels):
        labels = [int(label) for label in labels]  # an empty row turns integers into floats
    return Levels(tuple(labels), codes)


def ordered_levels(column: pd.Series) -> Levels:
    """Those of an ordinal outcome: all that are declared, or else the numbers that it holds."""
    name = show(column.name)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        labels = tuple(map(_label, column.cat.categories.tolist()))
        found = Levels(labels, column.cat.codes.to_numpy())
    elif holds_numbers(column):
        found = levels(column, sort=True)
    else:
        raise InputError(
            f"Column {name} holds {offered(map(show, column.unique().tolist()))}, in no declared "
            f"order. Declare it, lowest first: pandas.Categorical(data[{name}], categories=[...], "
            "ordered=True)."
        )
    if not 1 < len(found.labels) <= _MOST_ORDERED:
        raise InputError(
            f"Column {name} has {counted(len(found.labels), 'level')}, but an ordinal outcome "
            f"needs from 2 to {_MOST_ORDERED}. Use another family."
        )
    return found


def matched_codes(column: pd.Series, labels: tuple[Label, ...], *, strict: bool = True) -> Codes:
    """Each row's place among the fitted levels, or -1. If `strict`, a lookalike is refused."""
    found = levels(column, sort=False)
    codes = found.codes_among(labels)
    new = [found.labels[code] for code in pd.unique(found.codes[codes < 0]) if code >= 0]
    for label, fitted in spelling.lookalikes(new, labels) if new and strict else ():
        rows = found.codes == found.labels.index(label)
        raise InputError(
            f"Column {show(column.name)} is {show(label)} in {row(column.index, rows)}, which no "
            f"fitted row had. Did you mean {show(fitted)}? Write it so; or, if it is new, give it "
            "a label that is plainly different."
        )
    return codes


def known_codes(column: pd.Series, labels: tuple[Label, ...]) -> Codes:
    """Each row's place among the levels of the fitted rows."""
    codes = matched_codes(column, labels)
    if (unseen := codes < 0).any():
        raise InputError(
            f"Column {show(column.name)} is {show(_label(column[unseen].iloc[0]))} in "
            f"{row(column.index, unseen)} of new_data, but no fitted row had that level. "
            f"Use one of {offered(map(show, labels))}."
        )
    return codes


def respelled(column: pd.Series, fitted: pd.Series) -> pd.Series:
    """A column of labels to go under `fitted`, with that one's own value for each known label."""
    known = levels(fitted, sort=False)
    declared = all(isinstance(each.dtype, pd.CategoricalDtype) for each in (column, fitted))
    codes = matched_codes(column, known.labels, strict=not declared)
    own = fitted.iloc[np.unique(known.codes, return_index=True)[1][codes]].set_axis(column.index)
    if (codes >= 0).all():
        return own
    return own.astype(object).where(codes >= 0, column.astype(object)).infer_objects()


def require_distinct(column: pd.Series, found: Levels) -> None:
    """Refuse a category with one level, or with two that a reader would take for one."""
    # Genotypes such as "Aa" and "aa" are real, so declared categories may differ by case alone.
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    likeness = spelling.key if declared else spelling.likeness
    first: dict[str, Label] = {}
    for code, label in enumerate(found.labels):
        if (twin := first.setdefault(likeness(label), label)) is not label:
            spaces = spelling.key(twin) == spelling.key(label)
            raise InputError(
                f"Column {show(column.name)} has both {show(twin)} and, in "
                f"{row(column.index, found.codes == code)}, {show(label)}. If they are one level, "
                "spell them alike, as with .str.strip().str.lower(); if not, "
                + ("rename one." if spaces else "declare them with .astype('category').")
            )
    if len(first) < 2:
        has = f"only one level, {show(found.labels[0])}" if first else "no rows, and so no levels"
        raise InputError(
            f"Column {show(column.name)} has {has}: there is nothing to compare. "
            "Remove it from the formula, or add rows with other levels."
        )


def require_words(column: pd.Series, found: Levels) -> None:
    """Refuse to make a category of each number or date, unless the user declared them so."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    if _is_time(column) or infer_dtype(column) == "complex":
        raise _not_numbers(column)
    sample, counts = np.unique(found.codes[:: len(column) // 1000 + 1], return_counts=True)
    # A few values like "5 mg" are the arms of a trial; dozens are measurements.
    for pattern in [_DATE_TEXT, _NUMBER_TEXT] + [_UNIT_TEXT] * (len(sample) > 12):
        alike = np.array([bool(pattern.fullmatch(str(found.labels[code]))) for code in sample])
        if alike.any() and max(alike.mean(), np.average(alike, weights=counts)) >= 0.5:
            raise InputError(
                f"{_not_numbers(column)} If its values are labels, "
                f"write C({quoted(str(column.name))})."
            )


def row(index: pd.Index, rows: Mask) -> str:
    """The first of these rows, as the user would look it up."""
    position = int(rows.argmax())
    name = f"row {show(index[position : position + 1].tolist()[0])}"
    return name if index.is_unique else f"{name} (position {position})"


def as_floats(column: pd.Series) -> Floats:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return np.asarray(column.to_numpy(), np.float64)
    if column.dtype == object:
        column = column.where(column.notna(), np.nan)
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except OverflowError:
        raise InputError(
            f"Column {show(column.name)} has a value past {LARGEST_VALUE:g}. Use larger units."
        ) from None


def _label(value: Any) -> Label:
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    plain = isinstance(value, int | float) and not isinstance(value, bool)
    return value if plain else str(value)


def _is_time(column: pd.Series) -> bool:
    return column.dtype.kind in "mM" or infer_dtype(column) in _TIMES


def _not_numbers(column: pd.Series) -> InputError:
    name, text = column.name, column.astype(str)
    if _is_time(column) or _DATE_TEXT.fullmatch(text.iloc[0]):
        return InputError(
            f"Column {show(name)} holds dates or times, such as {show(text.iloc[0])}. Make it a "
            "number in your own unit, as in (dates - dates.min()) / pandas.Timedelta(days=1)."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        return InputError(
            f"Column {show(name)} is categorical, but is used as a number. "
            "If its categories are numbers, convert it with .astype(float)."
        )
    junk = pd.to_numeric(text, errors="coerce").isna().to_numpy()
    return InputError(
        f"Column {show(name)} holds text where numbers belong: {row(column.index, junk)} is "
        f"{show(text.iloc[int(junk.argmax())])}. Convert it with pandas.to_numeric, or read "
        "the file with decimal=, thousands= or na_values=."
    )
