"""A regression as calls to PyMC models: the plain one, and those with a vector of coefficients."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cookbook.basics import Array, whole
from cookbook.model import Axis, Coordinates, Form, times, variable_name
from cookbook.recipes.regression import extras
from cookbook.recipes.regression.plain import RESERVED, flat, ordered_cutpoints, regression_model
from cookbook.recipes.regression.responses import distinct
from cookbook.solutions.general import Zeros
from cookbook.solutions.levels.structure import Structure

if TYPE_CHECKING:
    from cookbook.recipes.regression.predictors import Regression


def _log_prior(beta: Any, centre: Any, ridge: Any, heavy_tails: Any, joint: Any) -> Any:
    """Minus a `Penalty`, to be compiled."""
    import pymc as pm

    penalty = (ridge * (beta - centre)) ** 2 / 2
    if heavy_tails is not None:
        lasso, student, nu = heavy_tails
        penalty += lasso * abs(beta - centre)
        penalty += (nu + 1) / 2 * pm.math.log1p((student * (beta - centre)) ** 2 / nu)
    return -penalty.sum() - (0 if joint is None else (times(joint, beta) ** 2).sum() / 2)


def _as_one(size: int, log_prior: Any) -> Any:
    """The coefficients as one vector, which compiles once for any names."""
    import pymc as pm

    beta = pm.Flat("beta", shape=size)
    pm.Potential("prior", log_prior(beta))
    return beta


def plain_call(recipe: Regression) -> partial[Any]:
    """`spare` keeps the data's names from the columns'."""
    family = recipe.table.record
    link = recipe.table.link
    rows = distinct(recipe.data) if "weights" in recipe.table.options else recipe.data
    groups, data = recipe.group_arguments(rows)
    spare, taken = "", set(map(variable_name, recipe.priors))
    while any(name + spare in taken for name in RESERVED):
        spare += "_"
    if recipe.table.size_column:
        size = rows.given["size"]
        data[str(family.size)] = whole(size) if family.size == "trials" else size
    data |= {"event": (rows.y < rows.given["limit"]) * 1} if "limit" in rows.given else {}
    data |= {"weights": whole(rows.given["weight"])} if "weight" in rows.given else {}
    line = partial(family.line, nu=recipe.table.nu) if family.size == "nu" else family.line
    if isinstance(recipe.extra, Zeros):
        data |= {"W": rows.given["W"], "zero": extras.declared(recipe.extra, recipe.priors)}
    elif recipe.extra:
        names, line = list(map(variable_name, recipe.extra.names)), partial(line, link=link)
        data["cutpoints"] = partial(
            ordered_cutpoints,
            names=names,
            alpha=recipe.extra.alpha.tolist(),
            link=link,
            mean_row=recipe.mean_row.tolist(),
        )
    return partial(
        regression_model,
        X=rows.given["X"],
        outcome=whole(rows.y) if family.outcomes in ("counts", "flips", "levels") else rows.y,
        coefficients=extras.by_names(recipe.priors, recipe.columns, *recipe.correlated),
        link="identity" if family.linear else link,
        kind=family.kind if isinstance(family.kind, str) else family.kind[link],
        line=line,
        groups=groups,
        spare=spare,
        **recipe.declared | data,
    )


def log_prior(recipe: Regression) -> partial[Any]:
    p = recipe.penalty
    heavy_tails = None if p.gaussian else [p.lasso, p.student, p.nu]
    joint = p.joint if len(p.joint) else None
    return partial(_log_prior, centre=p.centre, ridge=p.ridge, heavy_tails=heavy_tails, joint=joint)


def _vector(recipe: Regression) -> partial[Any]:
    return partial(_as_one, size=len(recipe.columns), log_prior=log_prior(recipe))


def as_vector(
    recipe: Regression, model: partial[Any], log_constant: float = 0, **rows: Any
) -> Form:
    """A form of a `model` that takes the `coefficients` and the priors of the `scales`."""
    model = partial(model, coefficients=_vector(recipe), **recipe.declared)
    return recipe.reduced(model, log_constant + recipe.penalty.log_constant, **rows)


def as_vector_on_rows(recipe: Regression) -> tuple[partial[Any], dict[str, Array]]:
    """The plain model with its coefficients as one vector, and apart from it, its data."""
    given = recipe.model().keywords | {"coefficients": _vector(recipe), "spare": ""}
    rows = {name: x for name, x in given.items() if isinstance(x, np.ndarray)}
    rest: dict[str, Any] = {
        k: range(len(v)) if isinstance(v, list) else v for k, v in given.items() if k not in rows
    }
    return partial(regression_model, **rest), rows


def likelihood_alone(recipe: Regression, model: Structure) -> Form:
    """The plain model with no groups and no priors, in the order of `Structure.probed`."""
    (call, rows), scales = as_vector_on_rows(recipe), recipe.table.record.scales
    sizes: dict[str, int | None] = {"coefficients": len(recipe.columns), **dict.fromkeys(scales)}
    if recipe.extra:
        sizes["zero" if isinstance(recipe.extra, Zeros) else "cutpoints"] = len(recipe.extra.names)
    flats: dict[str, Any] = {k: partial(flat, name=k, size=size) for k, size in sizes.items()}
    given: dict[str, Any] = {k: v for k, v in call.keywords.items() if not k.endswith("_labels")}
    own = {name: flats.pop(name) for name in scales}
    given |= flats | {"scales": own, "groups": {}}
    call = partial(regression_model, **given)
    rows = {k: v for k, v in rows.items() if k in RESERVED}
    size = sum(size or 1 for size in sizes.values())
    axes = [Axis(k, size=n) for k, n in sizes.items()]
    unit = Coordinates(np.zeros(size), np.ones(size))
    return Form(call, axes, unit, rows, held=True, constrain=model.named)
