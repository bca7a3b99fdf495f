"""A regression's expected outcome at its own rows, with one column set to other values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from cookbook.basics import Array, Draws, InputError, listed
from cookbook.exact import POSITIVE, REAL, UNIT
from cookbook.inputs import positive_number, show
from cookbook.inputs.formula import Design
from cookbook.inputs.formula.frames import numbers
from cookbook.inputs.formula.groups import NEW
from cookbook.model import Observations, Weights
from cookbook.model.response import Response

if TYPE_CHECKING:
    from cookbook.recipes.regression.predictors import Regression


@dataclass(frozen=True, eq=False)
class Averages(Response):
    recipe: Regression
    sizes: dict[str, Any]
    """The column of exposures or trials, if there is one, as it is to be taken."""
    group_effects: object

    @classmethod
    def of(cls, recipe: Regression, group_effects: object, per: object) -> Averages:
        design, family, column = recipe.table.design, recipe.table.record, recipe.table.size_column
        frame = design.frame.rename(columns=str).reset_index(drop=True)
        shares = np.ones(len(recipe.data))
        outcome, sizes = f"mean of {design.response}", {column: frame[column]} if column else {}
        chance = family.outcomes == "flips" or family.size == "trials"
        if chance:
            outcome, shares = f"chance of {design.response}", recipe.data.given["size"]
            sizes = dict.fromkeys(sizes, 1)
        elif recipe.levels:
            outcome = f"mean score of {design.response}"
        if per is not None:
            if family.size != "exposure" or not column:
                raise InputError(
                    "per= is an amount of exposure, and this model has no exposure=. Leave it out."
                )
            sizes, shares = {column: positive_number(per, "per")}, recipe.data.given["size"]
            outcome += f" per {sizes[column]:,g} {column}"
        if column in design.predictors:  # which then keeps its values, in both its parts
            sizes = {}
            if chance or per is not None:
                raise InputError(
                    f"{column} is a predictor as well as each row's size. Copy it under another "
                    "name for one of them."
                )
        frame = frame[list(dict.fromkeys([*design.predictors, *design.pinned.groups]))]
        linear = recipe.table.link == "identity"
        if not linear and frame.shape[1] and frame.iloc[:1000].duplicated().mean() > 0.2:
            keys = pd.util.hash_pandas_object(frame.assign(**sizes), index=False)
            _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
            frame, shares = frame.iloc[first], np.bincount(codes, shares)
        support = REAL if linear or recipe.levels else POSITIVE
        support = UNIT if chance or family.outcomes == "shares" else support
        return cls(outcome, support, frame, shares, recipe, sizes, group_effects)

    @property
    def _designs(self) -> list[Design]:
        return list(filter(None, [self.recipe.table.design, self.recipe.table.zero]))

    def is_category(self, column: str) -> bool:
        learned = (name for design in self._designs for _, name in design.pinned.levels)
        return column in {*self.recipe.table.design.pinned.groups, *learned}

    def at(self, column: str, values: Any) -> Observations:
        frame = self.frame.assign(**{**self.sizes, column: values})
        self._require_rows(column, frame)
        rows = self.recipe.new_rows(frame, group_effects=self.group_effects)
        for group in self.recipe.table.design.groups:
            if (rows.given["levels"][:, group.place] == NEW).any():
                raise InputError(
                    f"Not every level of {group.name} has rows with {column} = "
                    f"{show(frame[column].iloc[0])}, so they have no effects there. Name the "
                    f"factors to keep, as in group_effects={column!r}."
                )
        return rows

    def _require_rows(self, column: str, frame: pd.DataFrame) -> None:
        """In an interaction, a cell with no rows would be answered by its prior alone."""
        for joined in {s for design in self._designs for s in design.sources if column in s}:
            if len(cell := sorted(filter(self._discrete, joined))) < 2 or column not in cell:
                continue
            wanted, seen = (
                pd.MultiIndex.from_frame(f[cell].astype(object).drop_duplicates())
                for f in (frame, self.frame)
            )
            empty = wanted[~wanted.isin(seen)]
            if len(empty) and frame[column].isin(self.frame[column]).all():
                where = listed(f"{k} = {show(v)}" for k, v in zip(cell, empty[0], strict=True))
                raise InputError(
                    f"No fitted row has {where}, and the formula gives that cell a mean of its "
                    "own. Leave that level out with at=, or drop the interaction."
                )

    def _discrete(self, column: str) -> bool:
        return self.is_category(column) or bool(np.isin(numbers(self.frame[column]), (0, 1)).all())

    def expected(self, draws: Draws, rows: Observations) -> Array:
        return self.recipe.likelihood(draws, rows).mean()

    def weights(self, mix: Any, rows: Observations, less: Observations | None) -> Weights | None:
        if self.recipe.table.link != "identity":
            return None

        def change(name: str) -> Array:
            return rows.given[name] if less is None else rows.given[name] - less.given[name]

        found = {name: mix @ x for name, x in zip(self.recipe.columns, change("X").T, strict=True)}
        for group in self.recipe.table.design.groups:
            if ((codes := rows.given["levels"][:, group.place]) >= 0).all():
                for name, z in zip(group.effects, change("Z")[:, group.span].T, strict=True):
                    shape = len(z), len(group.levels)
                    members = sparse.csr_array((z, codes, np.arange(len(z) + 1)), shape)
                    found[name] = (mix @ members).toarray()
        return found

    def require_smooth(self, column: str, low: Observations, high: Observations) -> None:
        for design, name in zip(self._designs, "XW", strict=False):
            for j in (j for j, source in enumerate(design.sources) if column in source):
                before, after = low.given[name][:, j], high.given[name][:, j]
                if np.ptp(before) and not 0 < np.abs(after - before).max() < 1e-3 * np.ptp(before):
                    raise InputError(
                        f"{design.columns[j]} jumps as {column} changes, so a slope would not show "
                        "its effect. Compare two values, with at=[from, to]."
                    )

    @property
    def notes(self) -> list[str]:
        table, notes = self.recipe.table, []
        if table.design.response not in table.design.frame and table.link == "identity":
            notes.append(f"This is on the scale of {table.design.response}, as the formula has it.")
        own = self.sizes.get(str(table.size_column))
        if table.record.size == "exposure" and isinstance(own, pd.Series):
            notes.append(
                f"Each row keeps its own {own.name}, on average {numbers(own).mean():,.6g}. For a "
                "rate, pass per=1."
            )
        if table.design.groups:
            kept = "Each row keeps its own groups' effects, so this holds for the fitted groups."
            held = "Any group effect that was not named is held at zero."
            notes.append(kept if self.group_effects is True else held)
        return notes
