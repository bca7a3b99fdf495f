"""Every prior of a regression: the user's where there is one, and else the default."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from cookbook.basics import Array, ImproperPosterior, InputError
from cookbook.inputs import one_of
from cookbook.model import Choice, Observations, Role, choose, choose_noise, priors
from cookbook.model.defaults import SAVED
from cookbook.recipes.regression.applied import Applied
from cookbook.recipes.regression.slopes import loadings, shares, zero_loadings
from cookbook.recipes.regression.spreads import spread_priors


def chosen_priors(
    table: Applied, data: Observations, given: Mapping[str, Any]
) -> dict[str, Choice]:
    """In the order of the summary."""
    family, design = table.record, table.design
    if table.link == "identity":
        coefficients = table.coefficient_priors()
    else:
        coefficients = table.coefficient_priors(shares(loadings(design)).__getitem__)
    others = _zeros(table, given["zero_priors"]) if table.zero else {}
    if table.levels:
        coefficients["Intercept"], others = _cutpoints(table, given["cutpoints"])
    unit = float(np.median(data.given["size"])) if family.size == "se" and len(data) else None
    others |= spread_priors(design, given["tau"], given["rho"], table.link == "identity", unit)
    for name, default in family.scales.items():
        usual = default or _default_noise(design.X, [c.prior for c in coefficients.values()])
        others[name] = choice = choose_noise(given[name], usual, name)
        if default and not choice.prior.proper:
            raise ImproperPosterior(
                f"The posterior may be improper under {name}={choice}, as the data cannot "
                f"rule out that it is 0 or huge. Pass a proper prior such as cb.{default}."
            )
    for name in others.keys() & coefficients.keys():
        raise InputError(f'The column "{name}" has the name of a parameter. Rename the column.')
    return coefficients | others


def as_arguments(chosen: Mapping[str, Choice], slopes: object) -> dict[str, Any]:
    """Those that the user chose, where one argument holds several that differ."""
    found: dict[str, Any] = {}
    for argument in ("tau", "rho", "zero_priors"):
        own = {name: choice for name, choice in chosen.items() if choice.argument == argument}
        stated = {name: choice.stated for name, choice in own.items() if not choice.default}
        if stated and len({(c.stated, c.stated.why, c.default) for c in own.values()}) > 1:
            found[argument] = stated
    if isinstance(slopes, Mapping):
        # A default from a file that is still the default is left to follow any new data.
        saved = {name for name, prior in slopes.items() if getattr(prior, "why", None) == SAVED}
        following = {name for name in saved if chosen[name].default}
        found["slopes"] = {name: prior for name, prior in slopes.items() if name not in following}
    return found


def _zeros(table: Applied, given: object) -> dict[str, Choice]:
    assert table.zero
    names = [f"zero_{column}" for column in table.zero.columns]
    each = dict.fromkeys(names, None if isinstance(given, Mapping) else given)
    for name, prior in given.items() if isinstance(given, Mapping) else ():
        each[one_of(name, names, "a key of zero_priors")] = prior
    return {
        name: choose(each[name], default, "zero_priors", Role.LOCATION, (priors.Normal,))
        for name, default in zip(names, shares(zero_loadings(table.zero)), strict=True)
    }


def _cutpoints(table: Applied, given: object) -> tuple[Choice, dict[str, Choice]]:
    """They stand in for the intercept, which is held at 0."""
    if "Intercept" not in table.design.columns or table.intercept is not None:
        raise InputError(
            "An ordinal model has cutpoints in place of an intercept. Leave out intercept= and any "
            "0 or -1 in the formula; cutpoints= is their prior."
        )
    usual = priors.Dirichlet(1, why="the default, for the levels' chances at the mean row")
    choice = choose(given, usual, "cutpoints", Role.PROBABILITY, (priors.Dirichlet,))
    names = (f"cutpoint[{low}|{high}]" for low, high in pairwise(table.levels))
    held = Choice("intercept", Role.LOCATION, priors.Point(0), default=True)
    return held, dict.fromkeys(names, replace(choice, role=Role.LOCATION))


def _default_noise(X: Array, chosen: list[priors.Prior]) -> priors.Prior:
    """Jeffreys' prior, unless so few rows could be fitted perfectly whatever their outcomes.

    Then it would be improper, and the spread that the coefficients' priors imply sets a scale.
    """
    if not 0 < len(X) <= X.shape[1]:
        return priors.Jeffreys()
    spread = np.linalg.norm(X * [p.landmarks[0].width if p.proper else 0 for p in chosen])
    return priors.HalfCauchy(spread / np.sqrt(len(X))) if spread else priors.Jeffreys()
