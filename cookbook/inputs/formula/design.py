"""A regression's arrays: for the rows that it is fitted to, and for new ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cookbook.basics import InputError
from cookbook.inputs.formula import frames as table
from cookbook.inputs.formula.ambiguity import refuse_ambiguity
from cookbook.inputs.formula.evaluation import Evaluator, Undefined
from cookbook.inputs.formula.expressions import Apply, Category, Column, Factor, columns_of, key_of
from cookbook.inputs.formula.frames import Codes, Floats, Levels
from cookbook.inputs.formula.groups import (
    NEW,
    TYPICAL,
    Grouping,
    group_levels,
    groupings,
    require_variation,
)
from cookbook.inputs.formula.matrix import Block, Categories, fill, lack_level, plan, require_room
from cookbook.inputs.formula.pinned import Pinned, records
from cookbook.inputs.formula.selection import complete_rows, refuse_gaps, select, used_columns
from cookbook.inputs.formula.terms import Formula, read_formula
from cookbook.inputs.options import offered, one_of
from cookbook.inputs.rows import read_flips, read_only


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows to predict at. A `group_index` is `NEW` where no fitted group is named."""

    index: pd.Index
    X: Floats
    frame: pd.DataFrame
    Z: Floats
    group_index: Codes


@dataclass(frozen=True)
class _Options:
    binary: bool
    success: Any
    extra: tuple[str, ...]
    ordered: bool
    needed: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A formula applied to a table.

    Where the response is a one-to-one transform of a column, `raw_y` is that column and
    `log_jacobian` is log|d y / d raw_y| by row. Otherwise they are `y` and zeros.
    """

    formula: str
    response: str
    y: Floats
    X: Floats
    columns: tuple[str, ...]
    terms: dict[str, tuple[str, ...]]
    predictors: tuple[str, ...]
    frame: pd.DataFrame
    dropped: int
    raw_y: Floats
    log_jacobian: Floats
    groups: tuple[Grouping, ...]
    Z: Floats
    """The columns whose coefficients vary by group."""
    group_index: Codes
    """Each row's level, with a column for each of the `groups`."""
    pinned: Pinned
    _options: _Options
    _blocks: tuple[Block, ...]
    _varying: tuple[Block, ...]
    _categories: Categories

    @property
    def sources(self) -> list[frozenset[str]]:
        """For each column of X, the columns of the data that it is made from."""
        return [
            frozenset(name for coded in block.factors for name in columns_of(coded.factor))
            for block in self._blocks
            for _ in block.names
        ]

    def groupings(self) -> dict[str, Codes]:
        """Each row's level in each group term's factor, and then in each category."""
        found = {group.name: self.group_index[:, group.place] for group in self.groups}
        for factor, labels in self._categories.items():
            name = columns_of(factor)[0]
            found.setdefault(name, table.known_codes(self.frame[name], labels))
        return found

    def new_rows(self, new_data: object, groups: Sequence[Grouping] | None = None) -> NewRows:
        """Code other rows with the fitted rows' centres, knots and levels.

        If only some of the `groups` are wanted, the rows are `TYPICAL` of the others.
        """
        data = table.as_frame(new_data, "new_data")
        groups = self.groups if groups is None else groups
        # A column "Site " is meant for "site": to pass over it would make every group new.
        given = {str(name).strip().casefold() for name in data if str(name) not in self.predictors}
        wanted = dict.fromkeys(name for group in groups for name in group.columns)
        named = [k for k in wanted if k in self.predictors or k.strip().casefold() in given]
        frame = select(data, [*self.predictors, *named], "new_data")
        refuse_gaps(frame, "Fill it in, or remove it from new_data.")
        codes = {
            factor: table.known_codes(frame[columns_of(factor)[0]], labels)
            for factor, labels in self._categories.items()
        }
        try:
            evaluate = _evaluator(frame, self.pinned)
            X, Z = (fill(blocks, codes, evaluate) for blocks in (self._blocks, self._varying))
        except Undefined as error:
            raise InputError(f"In new_data, {error}") from None
        by_column = dict.fromkeys(wanted, np.full(len(frame), NEW))
        by_column |= {k: table.matched_codes(frame[k], self.pinned.groups[k]) for k in named}
        group_index = np.full((len(frame), len(self.groups)), TYPICAL)
        for group in groups:
            group_index[:, group.place] = group.codes(by_column)
        return NewRows(frame.index, X, frame, Z, group_index)

    def more_rows(self, data: object) -> pd.DataFrame:
        """Rows to go under `frame`: its columns, with each known label spelled as it is there."""
        more = select(table.as_frame(data, "data").dropna(how="all"), self.frame, "data")
        labelled = {column for _, column in self.pinned.levels} | set(self.pinned.groups)
        for name in more:
            if name in labelled:
                more[name] = table.respelled(more[name], self.frame[name])
        return more

    def __reduce__(self) -> tuple[Any, ...]:
        return _build, (self.pinned, self.frame, self._options, self.dropped)

    def __repr__(self) -> str:
        return f"Design({self.formula!r}, {len(self.y):,} rows, {len(self.columns):,} columns)"


def read_design(
    formula: str | Pinned,
    data: object,
    *,
    missing: str = "raise",
    binary: bool = False,
    success: Any = None,
    extra: Sequence[str] = (),
    ordered: bool = False,
    kept: Sequence[str] = (),
    needed: Sequence[str] = (),
) -> Design:
    """Apply a formula to a table. A `Pinned` one learns nothing from its rows.

    `binary` reads the response as flips, of which `success` counts as 1. `extra` names further
    numeric columns to keep in `.frame`, `kept` any others, and `needed` those to count among the
    predictors. `ordered` reads the response as the number of a level, from 0. A row with NaN or
    inf in anything used is refused, or under `missing="drop"` left out and counted. A wholly empty
    row is no observation at all.
    """
    one_of(missing, ("raise", "drop"), "missing")
    text = formula.formula if isinstance(formula, Pinned) else formula
    if not isinstance(text, str):
        raise InputError(
            f"formula must be text like 'y ~ x', not {type(formula).__name__}. "
            "Pass it first, and the data second."
        )
    if success is not None and not binary:
        raise InputError("success= is for a response with two outcomes. Pass family='bernoulli'.")
    data = table.as_frame(data, "data")
    options = _Options(binary, success, tuple(extra), ordered, tuple(needed))
    frame, dropped = complete_rows(
        used_columns(text, data, [*extra, *kept, *needed]), data, missing
    )
    if len(frame) or not dropped:
        return _build(formula, frame, options, dropped)
    raise InputError(
        f"All {dropped:,} rows lack a value in one of {offered(frame.columns)}, so none is "
        "left to fit. Remove the emptiest column from the formula."
    )


def _build(given: str | Pinned, frame: pd.DataFrame, options: _Options, dropped: int) -> Design:
    text, pinned = (given, None) if isinstance(given, str) else (given.formula, given)
    formula, evaluate = read_formula(text), _evaluator(frame, pinned)
    y, raw_y, log_jacobian = _response(formula, evaluate, options)
    for name in options.extra:
        evaluate(Column(name))
    found = {f: levels for f in formula.factors if (levels := _levels(f, frame, pinned))}
    if pinned is None:
        refuse_ambiguity(text, lambda factor: factor not in found and _measured(factor, evaluate))
    members = {name: _members(frame[name], pinned) for name in formula.group_columns}
    categories = {factor: levels.labels for factor, levels in found.items()}
    codes = {factor: levels.codes for factor, levels in found.items()}
    full = pinned.full_splines if pinned else lack_level(formula.terms, categories, codes, evaluate)
    blocks = plan(formula.terms, categories, len(frame), full)
    plans = [plan(term.terms, categories, len(frame), full) for term in formula.groups]
    varying, groups = sum(plans, ()), groupings(formula.groups, plans, members)
    X, Z = fill(blocks, codes, evaluate), fill(varying, codes, evaluate)
    group_index = np.empty((len(frame), len(groups)), np.intp, order="F")
    for group in groups:
        group_index[:, group.place] = group.codes({k: members[k].codes for k in group.columns})
    group_index.flags.writeable = False
    if pinned is None:
        require_variation(groups, Z, group_index)
    pinned = pinned or Pinned(
        text,
        records(evaluate.learned),
        evaluate.levels | {key_of(factor): labels for factor, labels in categories.items()},
        {name: levels.labels for name, levels in members.items()},
        full,
    )
    terms: dict[str, tuple[str, ...]] = {}
    for block in blocks:
        terms[block.term] = (*terms.get(block.term, ()), *block.names)
    return Design(
        formula=text,
        response=formula.response_name,
        y=y,
        X=X,
        columns=tuple(name for block in blocks for name in block.names),
        terms=terms,
        predictors=tuple(dict.fromkeys(formula.predictors + options.needed)),
        frame=frame,
        dropped=dropped,
        raw_y=raw_y,
        log_jacobian=log_jacobian,
        groups=groups,
        Z=Z,
        group_index=group_index,
        pinned=pinned,
        _options=options,
        _blocks=blocks,
        _varying=varying,
        _categories=categories,
    )


def _evaluator(frame: pd.DataFrame, pinned: Pinned | None) -> Evaluator:
    return Evaluator(frame, pinned.bases(), pinned.levels) if pinned else Evaluator(frame)


def _measured(factor: Factor, evaluate: Evaluator) -> bool:
    values = evaluate(factor)  # type: ignore[arg-type]
    return not (values.size and np.isin(values, (0, 1)).all())


def _response(
    formula: Formula, evaluate: Evaluator, options: _Options
) -> tuple[Floats, Floats, Floats]:
    """The response, its raw values and the log Jacobian between them."""
    response, name, frame = formula.response, formula.response_name, evaluate.frame
    if options.ordered:
        if not isinstance(response, Column):
            raise InputError(
                f"An ordinal response is a column of levels, not {name}. Make it a column."
            )
        y = _frozen(table.ordered_levels(frame[response.name]).codes)
    elif options.binary:
        plain = isinstance(response, Column)
        flips = frame[response.name] if plain else pd.Series(evaluate(response), frame.index)
        y = _frozen(read_flips(flips, success=options.success, name=name)[name])
    else:
        y = _frozen(evaluate(response))
        jacobian = evaluate.log_jacobian(response) if isinstance(response, Apply) else None
        if jacobian is not None:
            return y, _frozen(evaluate(Column(columns_of(response)[0]))), _frozen(jacobian)
    return y, y, np.broadcast_to(0.0, len(y))


def _frozen(values: Floats | Codes) -> Floats:
    return read_only(np.array(values, np.float64).ravel())


def _members(column: pd.Series, pinned: Pinned | None) -> Levels:
    if pinned is None:
        return group_levels(column)
    labels = pinned.groups[str(column.name)]
    return Levels(labels, table.known_codes(column, labels))


def _levels(factor: Factor, frame: pd.DataFrame, pinned: Pinned | None) -> Levels | None:
    """A categorical factor's levels; None for a numeric one."""
    if isinstance(factor, Apply):
        return None
    column = frame[columns_of(factor)[0]]
    if pinned:
        labels = pinned.levels.get(key_of(factor))
        return Levels(labels, table.known_codes(column, labels)) if labels else None
    if isinstance(factor, Column) and table.holds_numbers(column):
        return None
    levels = table.levels(column, sort=True)
    if not isinstance(factor, Category):
        table.require_words(column, levels)
    require_room(len(frame), len(levels.labels), {factor: levels.labels})
    table.require_distinct(column, levels)
    return levels
