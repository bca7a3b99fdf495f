"""The test statistics that would expose a regression's usual failures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cookbook.basics import Array
from cookbook.model import statistics
from cookbook.model.statistics import Statistic

if TYPE_CHECKING:
    from cookbook.recipes.regression.predictors import Regression


_MOST_GROUPINGS, _MOST_SLOPES = 3, 10  # that are tested; each further test weakens the others


def usual_statistics(recipe: Regression) -> dict[str, Statistic]:
    additive, found = recipe.table.link == "identity", dict(recipe.table.record.statistics)
    if (limit := recipe.data.given.get("limit")) is not None:
        found["events"] = lambda y, residuals: (y < limit).sum(axis=-1)
    if recipe.table.record.gaussian and len(recipe.axes()) == 1:  # no scale can absorb a misfit
        found["dispersion"] = statistics.dispersion
    shape = _of_shape(recipe, recipe.sketch.typical) if recipe.sketch else {}
    if not additive:
        shape.pop("trend in spread", None)
    return found | shape | _of_groups(recipe, spread=additive)


def _of_shape(recipe: Regression, beta: Array) -> dict[str, Statistic]:
    """Do the residuals bend, or fan out, along the fitted values?"""
    fitted = recipe.data.given["X"] @ beta
    if len(fitted) < 8 or len(np.unique(fitted)) < 3 or fitted.std() < 1e-12 * abs(fitted.mean()):
        return {}
    line = (fitted - fitted.mean()) / fitted.std()
    bend = line**2 - 1 - line * np.mean(line**3)
    return {
        "curvature": lambda y, residuals: residuals @ bend / np.linalg.norm(bend),
        "trend in spread": lambda y, residuals: np.abs(residuals) @ line / np.sqrt(len(line)),
    }


def _of_groups(recipe: Regression, spread: bool) -> dict[str, Statistic]:
    """Does a slope, or the `spread`, differ between groups where the model says it does not?"""
    design, found = recipe.table.design, {}
    sources = design.sources
    for name, codes in list(design.groupings().items())[:_MOST_GROUPINGS]:
        # A column's slope can differ between groups only if no term lets it do so already.
        shared = [bool(s) and name not in s and s | {name} not in sources for s in sources]
        varying = [slope for g in design.groups if g.name == name for slope in g.slopes]
        shared = np.array(shared) & ~np.isin(recipe.columns, varying)
        X = recipe.data.given["X"][:, np.flatnonzero(shared)[:_MOST_SLOPES]]
        if len(codes) == len(X) and (slopes := statistics.slopes_by_group(X, codes)):
            found[f"difference in slopes by {name}"] = slopes
        if len(codes) == len(X) and spread and (spreads := statistics.spread_by_group(codes)):
            found[f"difference in spread by {name}"] = spreads
    for group in design.groups[:_MOST_GROUPINGS]:
        codes = design.group_index[:, group.place]
        found[f"misfit of the groups of {group.name}"] = statistics.between(codes)
    return found
