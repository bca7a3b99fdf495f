"""A formula applied to the data: its observations, its coefficients' priors, and more rows."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cookbook.basics import Array, InputError, listed
from cookbook.inputs import Missing, one_of, positive_number, read_rows, show
from cookbook.inputs.formula import Design, Pinned, read_design
from cookbook.inputs.formula.expressions import columns_of
from cookbook.inputs.formula.frames import as_frame, ordered_levels
from cookbook.inputs.formula.syntax import quoted
from cookbook.inputs.formula.terms import read_formula
from cookbook.model import Choice, Observations, Role, choose, priors
from cookbook.model.observations import unobserved
from cookbook.recipes.regression.families import FAMILIES, Family
from cookbook.recipes.regression.responses import checked, limits, repeats

_KINDS = (priors.Flat, priors.Jeffreys, priors.Normal, priors.Uniform, *priors.HEAVY)
_NU = 4


class Applied(NamedTuple):
    """A formula applied to the data, with the arguments that would apply it again."""

    design: Design
    family: str
    options: dict[str, Any]
    frame: pd.DataFrame
    """The rows as they were given. The design repeats each as often as its weight says."""
    zero: Design | None = None
    intercept: Any = None
    slopes: Any = None

    @property
    def record(self) -> Family:
        return record_of(self.family, self.options)

    @property
    def link(self) -> str:
        return self.options.get("link", self.record.links[0])

    @property
    def nu(self) -> float:
        return positive_number(self.options.get("nu", _NU), "nu")

    @property
    def size_column(self) -> str | None:
        """The column of exposures, trials or standard errors."""
        return None if self.record.size == "nu" else self.options.get(str(self.record.size))

    @property
    def levels(self) -> tuple[Any, ...]:
        ordered = self.record.outcomes == "levels"
        return ordered_levels(self.design.frame[self.design.response]).labels if ordered else ()

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of `regression` that give this design again, with nothing learned anew."""
        zero = {"zero": self.zero.pinned} if self.zero else {}
        data = {"formula": self.design.pinned, "data": self.frame, "family": self.family}
        return data | self.options | zero

    def observations(self) -> Observations:
        """Outside the normal family, each row has a size: that column's, or nu, or else 1."""
        design, column = self.design, self.size_column
        if self.record.size == "trials" and column is None:
            raise InputError(
                f'family="{self.family}" needs trials=, the column that each count is out of.'
            )
        size, given = self.sizes(design.frame), dict[str, Array](X=design.X)
        if self.record.size == "se":
            read_rows({str(column): design.frame[column]}).positive(str(column))
        y = checked(design, self.record, size, column)
        given |= {"Z": design.Z, "levels": design.group_index} if design.groups else {}
        given |= {} if self.record.gaussian else {"size": size}
        given |= {} if self.zero is None else {"W": self.zero.X}
        event = self.options.get("event")
        if event is not None and (limit := limits(y, design.frame[event])) is not None:
            given["limit"] = limit
        return Observations(y, given, design.frame.index)

    def new_rows(self, new_data: object, group_effects: object) -> Observations:
        groups = {group.name: group for group in self.design.groups}
        if isinstance(group_effects, bool | np.bool_):
            group_effects = list(groups) * bool(group_effects)
        names = group_effects if isinstance(group_effects, list | tuple) else [group_effects]
        kept = [groups[one_of(name, groups, "group_effects")] for name in names]
        rows = self.design.new_rows(new_data, kept)
        given = {"X": rows.X} | ({"Z": rows.Z, "levels": rows.group_index} if groups else {})
        if self.zero:
            given["W"] = self.zero.new_rows(new_data).X
        if not self.record.gaussian:
            sized = self.size_column
            frame = as_frame(new_data, "new_data") if sized else pd.DataFrame(index=rows.index)
            given["size"] = self.sizes(frame.rename(columns=str))
        return unobserved(given, rows.index)

    def sizes(self, frame: pd.DataFrame) -> Array:
        """With no standard error, a new row is a study's true effect."""
        if (column := self.size_column) is None:
            return np.full(len(frame), self.nu if self.record.size == "nu" else 1.0)
        if column not in frame and self.record.size == "se":
            return np.zeros(len(frame))
        if column not in frame:
            raise InputError(f'new_data has no column "{column}". Add it; 1 gives a unit rate.')
        rows = read_rows({column: frame[column]})
        rows.require(column, rows[column] >= 0, "it cannot be negative. Correct or remove it.")
        return rows.counts(column) if "trials" in self.options else rows[column]

    def followed_by(self, data: object, missing: Missing) -> "Applied":
        """With more rows, from which centres, knots and levels are learned afresh."""
        before, more = self.frame, self.design.more_rows(data)
        numbered = more.index.dtype.kind == before.index.dtype.kind == "i"
        if numbered and more.index.isin(before.index).any():  # both count from 0, so count on
            more = more.set_axis(more.index + before.index.max() + 1)
        both = pd.concat([before, more])
        for column in before.select_dtypes("category"):  # the declared order sets the baseline
            levels = before[column].cat.categories
            added = pd.Index(both[column].dropna().unique().tolist()).difference(levels)
            if len(added) and self.levels and column == self.design.response:
                raise InputError(
                    f"{added[0]!r} is none of the levels of {column}. Use one of "
                    f"{listed(map(show, levels))}."
                )
            ordered = before[column].cat.ordered
            both[column] = pd.Categorical(both[column].astype(object), [*levels, *added], ordered)
        options = dict(self.options)
        if self.zero:
            options["zero"] = "~" + self.zero.formula.partition("~")[2]
        return read_table(self.design.formula, both, self.family, options, missing)

    def coefficient_priors(
        self, default: Callable[[int], priors.Prior] = lambda column: priors.Flat()
    ) -> dict[str, Choice]:
        """`default` gives the prior for the slope at a position, if the user gave none."""
        columns = self.design.columns
        if self.intercept is not None and "Intercept" not in columns:
            raise InputError("intercept= was given, but the formula has no intercept. Remove one.")
        slopes = [column for column in columns if column != "Intercept"]
        given = dict.fromkeys(slopes, self.slopes)
        if isinstance(self.slopes, Mapping):
            names = {k: v for k, v in self.design.terms.items() if k != "Intercept"}
            names |= {column: (column,) for column in slopes}
            given = dict.fromkeys(slopes)
            unspaced = {name.replace(" ", ""): name for name in names if "(" in name}
            chosen = {unspaced.get(str(k).replace(" ", ""), k): v for k, v in self.slopes.items()}
            # A prior for one column outranks one for its whole term.
            for key in sorted(chosen, key=lambda key: key in slopes):
                given |= dict.fromkeys(names[one_of(key, names, "a key of slopes")], chosen[key])
        return {
            column: choose(given[column], default(place), "slopes", Role.LOCATION, _KINDS)
            if column in given
            else choose(self.intercept, priors.Flat(), "intercept", Role.LOCATION, _KINDS)
            for place, column in enumerate(columns)
        }


def record_of(family: str, options: Mapping[str, Any]) -> Family:
    record = FAMILIES[one_of(family, FAMILIES, "family")]
    given = (k for k in record.variants if isinstance(options.get(k), str | priors.Prior))
    return next((record.variants[name] for name in given), record)


def read_table(
    formula: str | Pinned, data: object, family: str, options: dict[str, Any], missing: Missing
) -> Applied:
    options = {name: value for name, value in options.items() if value is not None}
    record = record_of(family, options)
    named = "exposure", "trials", "se", "weights", "event"
    columns = {name: options[name] for name in named if name in options}
    for name, column in columns.items():
        if not isinstance(column, str):
            raise InputError(f'{name} must name a column of the data, as in {name}="{name}".')
    zero = _zero_formula(formula, options.get("zero", "~ 1")) if record.zeros else None
    read = partial(
        read_design,
        formula,
        binary=record.outcomes == "flips",
        ordered=record.outcomes == "levels",
        success=options.get("success"),
        extra=[column for name, column in columns.items() if name != "event"],
        kept=[column for name, column in columns.items() if name == "event"],
        needed=read_formula(getattr(zero, "formula", zero)).predictors if zero else (),
    )
    design = read(data, missing=missing)
    frame = design.frame
    if "weights" in options:
        counts = repeats(frame[options["weights"]])
        repeated = frame.iloc[np.repeat(np.arange(len(frame)), counts)]
        design, frame = replace(read(repeated), dropped=design.dropped), frame[counts > 0]
    of_zeros = read_design(zero, design.frame) if zero else None
    return Applied(design, family, options, frame, of_zeros)


def _zero_formula(formula: str | Pinned, zero: object) -> str | Pinned:
    """With the outcome on its left, so that it is read as any other."""
    if isinstance(zero, Pinned):
        return zero
    if (
        not isinstance(zero, str)
        or zero.rpartition("~")[0].strip()
        or "|" in re.sub("`.*?`", "", zero)
    ):
        raise InputError(
            f'zero is {zero!r:.60}, but it must be predictors with no group term, as in zero="~ x".'
        )
    outcome = columns_of(read_formula(getattr(formula, "formula", formula)).response)[0]
    return f"{quoted(outcome)} ~ {zero.rpartition('~')[2].strip()}"
