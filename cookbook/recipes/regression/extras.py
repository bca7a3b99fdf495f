"""The coefficients of a family's zeros, or its cutpoints: their joint prior, in NumPy and PyMC."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import special

from cookbook.basics import Array, Draws
from cookbook.exact.links import LINKS
from cookbook.model import Choice, Observations, priors, variable_name
from cookbook.model.defaults import Correlated
from cookbook.recipes.regression.applied import Applied
from cookbook.recipes.regression.plain import by_name
from cookbook.recipes.regression.slopes import covariance_root, zero_loadings
from cookbook.solutions.general import Cutpoints, Zeros

type Choices = Mapping[str, Choice]


def block(table: Applied, chosen: Choices) -> Zeros | Cutpoints | None:
    names = [name for name, c in chosen.items() if c.argument in ("zero_priors", "cutpoints")]
    if not names:
        return None
    if table.zero is None:
        prior = cast(priors.Dirichlet, chosen[names[0]].prior)
        return Cutpoints(names, prior.each(len(names) + 1, "levels"))
    each = [cast(priors.Normal, chosen[name].prior) for name in names]
    root, tied = np.diag([prior.sigma for prior in each]), _tied(names, chosen)
    root[np.ix_(tied, tied)] = covariance_root(partial(zero_loadings, table.zero), list(each))
    return Zeros(names, np.array([prior.mu for prior in each]), root)


def _tied(names: Sequence[str], chosen: Choices) -> Array:
    return np.array([isinstance(chosen[name].prior, Correlated) for name in names])


def by_names(
    chosen: Choices, names: Sequence[str], tied: Sequence[str], root: Array, **options: Any
) -> partial[Any]:
    """Declares some coefficients. Those that are `tied` have a covariance with this root."""
    separate = {variable_name(k): None if k in tied else chosen[k].prior.pymc() for k in names}
    places = {variable_name(name): place for place, name in enumerate(tied)}
    return partial(by_name, separate=separate, places=places, root=root.tolist(), **options)


def declared(zeros: Zeros, chosen: Choices) -> partial[Any]:
    tied = _tied(zeros.names, chosen)
    names = np.array(zeros.names)[tied].tolist()
    return by_names(chosen, zeros.names, names, zeros.root[np.ix_(tied, tied)], mixed="zero_offset")


def prior_draws(
    extra: Zeros | Cutpoints, link: str, at_mean: Array, rng: np.random.Generator
) -> Draws:
    """`at_mean` is the linear predictor at the mean row, by draw."""
    if isinstance(extra, Zeros):
        noise = rng.standard_normal((len(extra.names), len(at_mean)))
        values = extra.centre[:, None] + extra.root @ noise
    else:
        below = rng.dirichlet(extra.alpha, len(at_mean)).cumsum(axis=1)[:, :-1]
        values = LINKS[link].ppf(below.clip(1e-300, 1 - 1e-15).T) + at_mean
    return dict(zip(extra.names, values, strict=True))


def variables(
    extra: Zeros | Cutpoints, chosen: Choices, link: str, draws: Draws, at_mean: Array
) -> Draws:
    """The plain model's free variables that are no parameters, with the draws first."""
    values = np.array([draws[name] for name in extra.names])
    if isinstance(extra, Cutpoints):
        below = LINKS[link].cdf(values - at_mean)
        return {"chances_at_mean": np.diff(below, axis=0, prepend=0, append=1).T}
    if not (tied := _tied(extra.names, chosen)).any():
        return {}
    return {"zero_offset": np.linalg.solve(extra.root[np.ix_(tied, tied)], values[tied]).T}


def at_rows(
    extra: Zeros | Cutpoints, levels: Sequence[Any], link: str, draws: Draws, rows: Observations
) -> dict[str, Any]:
    """What the family's `distribution` takes. New rows are predicted on the user's own scale."""
    values = [draws[name] for name in extra.names]
    if isinstance(extra, Zeros):
        return {"zero": special.expit(rows.given["W"] @ values)}
    units = scores(levels) if np.isnan(rows.y).all() else np.arange(len(levels))
    return {"cutpoints": values, "link": link, "scores": units}


def scores(levels: Sequence[Any]) -> Array:
    """What a mean level is in: the levels themselves if they could be counts, or else 1, 2, 3..."""
    counts = all(isinstance(level, int) and level >= 0 for level in levels)
    own = counts and list(levels) == sorted(levels)
    return np.array(levels if own else range(1, len(levels) + 1), float)
