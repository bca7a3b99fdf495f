"""The rows that draw a regression's line along one predictor, for all the data or for a group."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cookbook.basics import InputError, listed
from cookbook.inputs import one_of
from cookbook.inputs.formula.design import Design
from cookbook.inputs.formula.frames import holds_numbers, numbers
from cookbook.model import Profile
from cookbook.recipes.regression import extras

if TYPE_CHECKING:
    from cookbook.recipes.regression.predictors import Regression


def profile(recipe: Regression, predictor: str | None, among: Any = slice(None)) -> Profile | None:
    """`among` picks some rows."""
    design, data = recipe.table.design, recipe.data
    if not design.predictors or not len(design.frame):
        return None
    frame = design.frame.rename(columns=str)
    smooth = [k for k in design.predictors if _continuous(design, k, frame[k])]
    frame = frame.assign(**{k: numbers(frame[k]) for k in smooth})
    name = one_of(predictor or (*smooth, *design.predictors)[0], design.predictors, "predictor")
    x = frame[name]
    if name in smooth:
        grid = np.linspace(x.min(), x.max(), 100)
    else:
        grid = x.drop_duplicates().sort_values().to_numpy()
    typical = {
        k: frame[k][among].median() if k in smooth else frame[k][among].mode().iloc[0]
        for k in design.predictors
    }
    y = extras.scores(recipe.levels)[data.y.astype(int)] if recipe.levels else data.y
    outcome, column = design.response, recipe.table.size_column
    if column is not None and recipe.table.record.size != "se":
        size = data.given["size"]
        y, outcome = y / np.where(size > 0, size, np.nan), f"{outcome} / {column}"
        typical.setdefault(column, 1)
    rows = pd.DataFrame(typical | {name: grid})
    group = listed(g.name for g in design.groups if not set(g.columns) <= set(rows)) or None
    return Profile(name, x.to_numpy()[among], y[among], grid, rows, outcome, group)


def by_group(
    recipe: Regression, predictor: str | None, by: str | None
) -> tuple[str, Sequence[Any], Callable[[int], Profile]]:
    design = recipe.table.design
    groups = {g.name: g for g in sorted(design.groups, key=lambda g: g.slopes == ("1",))}
    group = groups[one_of(by or next(iter(groups)), groups, "by")]
    slopes = " ".join(slope for slope in group.slopes if slope != "1")
    varying = [k for k in design.predictors if re.search(rf"(?<!\w){re.escape(k)}(?!\w)", slopes)]
    outer = [name for name, other in groups.items() if set(other.columns) <= set(group.columns)]

    def of_group(place: int) -> Profile:
        rows = design.group_index[:, group.place] == place
        found = profile(recipe, predictor or next(iter(varying), None), rows)
        assert found
        own = {k: design.frame[k][rows].iloc[0] for k in group.columns if k != found.name}
        return found._replace(new_data=found.new_data.assign(**own), group=outer)

    return group.name, group.levels, of_group


def by_level(recipe: Regression, predictor: str | None, by: Any) -> dict[Any, Profile]:
    """The other predictors are held at the same values for every level."""
    design, (labels, codes) = recipe.table.design, recipe.batches(by)
    others = [name for name in design.predictors if name != by]
    smooth = [name for name in others if _continuous(design, name, design.frame[name])]
    if not others or by not in design.frame:
        raise InputError(
            f"by is {by!r}, but it must be a column, with another predictor to draw along."
        )
    whole = profile(recipe, one_of(predictor or (*smooth, *others)[0], others, "predictor"))
    assert whole
    kept = [g.name for g in design.groups if set(g.columns) <= {*whole.new_data, by}]
    return {
        label: whole._replace(
            x=whole.x[codes == place],
            y=whole.y[codes == place],
            new_data=whole.new_data.assign(**{by: design.frame[by][codes == place].iloc[0]}),
            group=kept,
        )
        for place, label in enumerate(labels)
    }


def _continuous(design: Design, name: str, values: pd.Series) -> bool:
    coded = re.search(rf"\bC\(`?{re.escape(name)}`?[,)]", design.formula)
    return holds_numbers(values) and values.nunique() > 2 and not coded
