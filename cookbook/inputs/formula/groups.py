"""A formula's group terms, applied to the data: who is in which group, and what varies by it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations, pairwise, starmap

import numpy as np
import pandas as pd

from cookbook.basics import InputError
from cookbook.inputs.columns import Label
from cookbook.inputs.formula import frames as table
from cookbook.inputs.formula.frames import Codes, Floats, Levels
from cookbook.inputs.formula.matrix import Block
from cookbook.inputs.formula.terms import GroupTerm
from cookbook.inputs.pasted import show

NEW, TYPICAL = -1, -2
"""In place of a row's level: a group that was not fitted, and one whose effects are zero."""

_MOST_DOSES = 12  # a few fractions may be the arms of a trial; dozens are measurements


@dataclass(frozen=True, eq=False)
class Grouping:
    """One factor, with all that varies by it."""

    columns: tuple[str, ...]
    levels: tuple[Label, ...]
    members: pd.MultiIndex
    """For each level, its code in each of the `columns`."""
    slopes: tuple[str, ...]
    """The columns of Z that vary, with "1" for the intercept."""
    blocks: tuple[int, ...]
    """How many of those each correlated block has."""
    place: int
    """Among the factors."""
    span: slice
    """Of its columns in Z."""
    lone: bool
    """Whether it is the formula's one group term, and only an intercept."""

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @cached_property
    def effects(self) -> list[str]:
        return [f"{slope}|{self.name}" for slope in self.slopes]

    @cached_property
    def taus(self) -> list[str]:
        return ["tau"] if self.lone else [f"tau[{effect}]" for effect in self.effects]

    @cached_property
    def slices(self) -> list[slice]:
        return list(starmap(slice, pairwise(accumulate(self.blocks, initial=0))))

    @cached_property
    def rhos(self) -> dict[str, tuple[int, int]]:
        """By name, the row and the column of each correlation under the diagonal."""
        cells = (
            (i, j) for b in self.slices for i in range(b.start, b.stop) for j in range(b.start, i)
        )
        return {f"rho[{self.slopes[j]},{self.effects[i]}]": (i, j) for i, j in cells}

    def block_of(self, effect: int) -> slice:
        return next(block for block in self.slices if effect < block.stop)

    def codes(self, by_column: Mapping[str, Codes]) -> Codes:
        """Each row's level, or `NEW`."""
        if len(self.columns) == 1:
            return by_column[self.columns[0]]
        return self.members.get_indexer(
            pd.MultiIndex.from_arrays([by_column[k] for k in self.columns])
        )


def group_levels(column: pd.Series, sort: bool = False) -> Levels:
    found = table.levels(column, sort=sort)
    fractions = not isinstance(column.dtype, pd.CategoricalDtype) and any(
        isinstance(label, float) for label in found.labels
    )
    if fractions and len(found.labels) > min(_MOST_DOSES, max(len(column) / 2, 3)):
        raise InputError(
            f"Column {show(column.name)} holds measurements ({len(found.labels):,} different "
            f"values, such as {found.labels[0]:g}), but after | must come labels of groups. Make "
            "it a predictor; or, if these are labels, declare them with .astype('category')."
        )
    table.require_distinct(column, found)
    return found


def groupings(
    terms: Sequence[GroupTerm], plans: Sequence[Sequence[Block]], found: Mapping[str, Levels]
) -> tuple[Grouping, ...]:
    """`plans` has the columns of each term. A factor's terms must be next to each other."""
    made: list[Grouping] = []
    for columns in dict.fromkeys(term.columns for term in terms):
        slopes, blocks = list[str](), list[int]()
        for term, plan in zip(terms, plans, strict=True):
            if term.columns == columns:
                names = [name if block.factors else "1" for block in plan for name in block.names]
                slopes += names
                blocks += [len(names)] if term.correlated else [1] * len(names)
        labels, members = found[columns[0]].labels, None
        if len(columns) > 1:
            members = pd.MultiIndex.from_arrays([found[k].codes for k in columns]).unique()
            each = (
                [found[k].labels[code] for k, code in zip(columns, codes, strict=True)]
                for codes in members
            )
            labels = tuple(":".join(map(str, parts)) for parts in each)
        start = made[-1].span.stop if made else 0
        span, lone = slice(start, start + len(slopes)), len(terms) == 1 and slopes == ["1"]
        made.append(
            Grouping(columns, labels, members, tuple(slopes), tuple(blocks), len(made), span, lone)
        )
        _require_names(made[-1])
    return tuple(made)


def _require_names(group: Grouping) -> None:
    if len(set(group.levels)) < len(group.levels):
        raise InputError(
            f"Two groups of {group.name} would be called the same. Take ':' out of their labels."
        )
    for effect in group.effects:
        if group.effects.count(effect) > 1:
            raise InputError(
                f"{effect} is in two group terms. A term has an intercept unless it begins with "
                f"0, so write (0 + x | {group.name}) for a slope alone, or name it just once."
            )


def require_variation(groups: Sequence[Grouping], Z: Floats, codes: Codes) -> None:
    """Refuse effects that the data could not tell from others."""
    for group in groups:
        own = codes[:, group.place]
        for slope, column in zip(group.slopes, Z[:, group.span].T, strict=True):
            one_each = np.zeros(len(group.levels))
            one_each[own] = column
            if slope != "1" and np.allclose(column, one_each[own], rtol=1e-13, atol=0):
                raise InputError(
                    f"{slope} never varies within a group of {group.name}, so no group has a slope "
                    f"of its own. Take it out of the group term, as in y ~ x + (1 | {group.name})."
                )
    for a, b in combinations(groups, 2):
        if len(a.levels) == len(b.levels) and set(a.slopes) & set(b.slopes):
            pairs = codes[:, a.place] * len(b.levels) + codes[:, b.place]
            if len(np.unique(pairs)) == len(a.levels):
                raise InputError(
                    f"{a.name} and {b.name} put the rows in the same groups, so the data cannot "
                    "tell their spreads apart. Keep just one of them."
                )
