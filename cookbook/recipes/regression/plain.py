"""Every regression in plain PyMC, as `code()` prints it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cookbook.model import Declare

RESERVED: tuple[str, ...] = ("X", "column", "outcome", "W", "zero_column")
RESERVED += ("exposure", "trials", "se", "event", "weights")
"""What the data and their dims are called."""


def regression_model(
    X: Any,
    outcome: Any,
    coefficients: Declare,
    link: str,
    kind: str,
    line: Callable[..., dict[str, Any]],
    scales: Mapping[str, Declare],
    groups: Mapping[str, Sequence[Callable[..., Any]]],
    zero: Declare | None = None,
    cutpoints: Declare | None = None,
    spare: str = "",
    **data: Any,
) -> Any:
    """`kind` and `line` are the family's. `groups` has each factor's terms, by its dim.

    `data` holds their columns, and any of W, exposure, trials, se, event and weights.
    """
    import pymc as pm

    with pm.Model(
        coords={
            "observation": range(len(outcome)),
            **{dim: data[dim + "_labels"] for dim in groups},
        }
    ) as model:
        X = pm.Data("X" + spare, X, dims=("observation", "column" + spare))
        outcome = pm.Data("outcome" + spare, outcome, dims="observation")
        given: dict[str, Any] = {}
        known: dict[str, Any] = {}
        for name in [name for name in data if name in ("exposure", "event", "weights")]:
            known[name] = pm.Data(name + spare, data[name], dims="observation")
        for name in [name for name in data if name in ("trials", "se")]:
            given[name] = pm.Data(name + spare, data[name], dims="observation")
        beta = coefficients()
        for name, prior in scales.items():
            given[name] = prior(name)
        if zero is not None:
            W = pm.Data("W" + spare, data["W"], dims=("observation", "zero_column" + spare))
            gamma = zero()
            given["zero"] = pm.math.invlogit(W @ gamma)
        if cutpoints is not None:
            given["cutpoints"] = cutpoints(beta)
        if link == "identity":
            mu = predictor(X, beta, groups, data)
        else:
            eta = predictor(X, beta, groups, data)
            mu = (
                known["exposure"] * inverse(pm, link, eta)
                if "exposure" in known
                else inverse(pm, link, eta)
            )
        observe(pm, kind, line(pm, mu, **given), outcome, **known)
    return model


def inverse(pm: Any, link: str, eta: Any) -> Any:
    if link == "cloglog":
        return -pm.math.expm1(-pm.math.exp(eta))
    return getattr(pm.math, "exp" if link == "log" else "inv" + link)(eta)


def observe(
    pm: Any, kind: str, given: Any, outcome: Any, event: Any = None, weights: Any = None, **_: Any
) -> None:
    """A censored time says only that the event came later."""
    if event is None and weights is None:
        if kind.startswith("Ordered"):
            getattr(pm, kind)("y", **given, compute_p=False, observed=outcome, dims="observation")
        else:
            getattr(pm, kind)("y", **given, observed=outcome, dims="observation")
    else:
        each = getattr(pm, kind).dist(**given)
        if weights is None:
            upper = pm.math.where(event, np.inf, outcome)
            pm.Censored("y", each, lower=None, upper=upper, observed=outcome, dims="observation")
        elif event is None:
            pm.Potential("y", weights * pm.logp(each, outcome))
        else:
            scores = pm.math.where(event, pm.logp(each, outcome), pm.logccdf(each, outcome))
            pm.Potential("y", weights * scores)


def ordered_cutpoints(beta: Any, names: Sequence[str], alpha: Any, link: str, mean_row: Any) -> Any:
    """From the levels' chances at the mean row."""
    import pymc as pm

    chances = pm.Dirichlet("chances_at_mean", a=alpha)
    middle = pm.math.as_tensor(mean_row)
    below = chances.cumsum()[:-1]
    if link == "cloglog":
        cutpoints = pm.math.log(-pm.math.log1p(-below)) + middle @ beta
    else:
        cutpoints = getattr(pm.math, link)(below) + middle @ beta
    for i, name in enumerate(names):
        pm.Deterministic(name, cutpoints[i])
    return cutpoints


def flat(*args: Any, name: str, size: int | None = None) -> Any:
    """In place of any prior, where only the likelihood is wanted."""
    import pymc as pm

    return pm.Flat(name, shape=size)


def by_name(
    separate: dict[str, Any], places: dict[str, int], root: list[list[float]], mixed: str = "offset"
) -> Any:
    """Each coefficient under its own name. Those with `places` mix some standard normals."""
    import pymc as pm

    if places:
        offset = pm.Normal(mixed, mu=0, sigma=1, shape=len(places))
        correlated = pm.math.dot(root, offset)
    return pm.math.stack(
        [
            pm.Deterministic(name, correlated[places[name]]) if name in places else prior(name)
            for name, prior in separate.items()
        ]
    )


def predictor(X: Any, beta: Any, groups: Any, data: Any) -> Any:
    import pymc as pm

    eta = X @ beta
    for dim, terms in groups.items():
        idx = pm.Data(dim + "_idx", data[dim + "_idx"], dims="observation")
        for term in terms:
            eta = eta + term(dim, idx, data)
    return eta


def one_effect(
    dim: str, idx: Any, data: Any, name: str, spread: str, prior: Declare, column: str | None
) -> Any:
    """`spread` is what to call its sd, and `column` is the data's name for what it multiplies."""
    import pymc as pm

    tau = prior(spread)
    offset = pm.Normal(f"offset[{name}]", mu=0, sigma=1, dims=dim)
    effect = pm.Deterministic(name, tau * offset, dims=dim)
    if column is None:
        return effect[idx]
    z = pm.Data(column, data[column], dims="observation")
    return z * effect[idx]


def correlated_effects(
    dim: str,
    idx: Any,
    data: Any,
    names: Sequence[str],
    spreads: Mapping[str, Declare],
    rhos: Any,
    eta: float,
    column: str,
) -> Any:
    """PyMC's LKJCorr gives the Cholesky factor of the correlations."""
    import pymc as pm

    tau = pm.math.stack([prior(name) for name, prior in spreads.items()])
    chol = pm.LKJCorr(f"chol[{names[0]}]", n=len(names), eta=eta)
    for name, i, j in rhos:
        pm.Deterministic(name, chol[i] @ chol[j])
    offset = pm.math.stack(
        [pm.Normal(f"offset[{name}]", mu=0, sigma=1, dims=dim) for name in names]
    )
    effects = tau[:, None] * (chol @ offset)
    for i, name in enumerate(names):
        pm.Deterministic(name, effects[i], dims=dim)
    Z = pm.Data(column, data[column])
    return (Z * effects.T[idx]).sum(axis=1)
