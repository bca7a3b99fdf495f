"""The chance of success in each of several groups: an A/B test, or a league table.

    successes[j] ~ Binomial(trials[j], p[j])

With no pooling, each p has the prior to itself; with complete pooling, they are all one `mu`. With
partial pooling they come from a population with mean mu, which is worth 1 / tau² trials:

    p[j] ~ Beta(mu / tau², (1 - mu) / tau²)
"""

from typing import Any

import numpy as np

from cookbook.analysis import Analysis
from cookbook.inputs import Missing, Origin, read_rows
from cookbook.model import Declare, Observations, Role, choose, priors
from cookbook.model.defaults import CappedForChances
from cookbook.recipes.pooling import GroupedCounts, Pooling, checked_pooling
from cookbook.solutions.conjugate import CHANCE
from cookbook.solutions.populations import Chances


def proportions_model(
    successes: Any, trials: Any, labels: Any, pooling: str, prior: Declare, tau_prior: Any = None
) -> Any:
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        successes = pm.Data("successes", successes, dims="group")
        trials = pm.Data("trials", trials, dims="group")
        if pooling == "none":
            p = prior("p", dims="group")
        elif pooling == "complete":
            mu = prior("mu")
            p = pm.Deterministic("p", mu * pm.math.ones_like(trials), dims="group")
        else:
            mu = prior("mu")
            tau = tau_prior("tau")
            p = pm.Beta("p", alpha=mu / tau**2, beta=(1 - mu) / tau**2, dims="group")
        pm.Binomial("y", n=trials, p=p, observed=successes, dims="group")
    return model


def reduced_model(prior: Declare, tau_prior: Declare, **sums: Any) -> Any:
    """With p integrated out, on the `sums` of `Chances`."""
    import pymc as pm

    with pm.Model() as model:
        mu, square = prior("mu"), tau_prior("tau") ** 2
        rare = pm.math.switch(sums["flipped"], 1 - mu, mu)
        common = pm.math.switch(sums["flipped"], mu, 1 - mu)
        first = sums["rare_groups"] * pm.math.log(rare)
        first += sums["common_groups"] * pm.math.log(common)
        later = (
            sums["rare_weights"] * pm.math.log(rare + sums["rare_steps"] * square)
            + sums["common_weights"] * pm.math.log1p(-rare / (1 + sums["common_steps"] * square))
            - sums["rest_weights"] * pm.math.log1p(sums["rest_steps"] * square)
        )
        pm.Potential("y", first + later.sum())
    return model


def proportions(
    successes: object,
    trials: object,
    labels: object = None,
    prior: priors.Prior | None = None,
    pooling: Pooling = "none",
    *,
    tau: float | priors.Prior | None = None,
    missing: Missing = "raise",
) -> Analysis:
    """Estimate each group's chance of success, `p[label]`.

    With `pooling="none"`, `prior` is each group's own. With `"complete"` it is for the one chance
    `mu` that they share, and with `"partial"` for their population's mean `mu`. It defaults to
    `Beta(1, 1)`, and for a population to `Beta(0.5, 0.5)`. `tau` is the population's spread, whose
    sd is close to tau·√(mu·(1 - mu)). Its default prior shrinks with `mu`, so that it serves events
    however rare. A number fixes it.

    >>> proportions([120, 145], 1000, labels=["A", "B"]).exact()["p[B]"]
    <Beta(146, 856): mean 0.1457, sd 0.01114, 95% between 0.1246 and 0.1682>
    """
    data, origin = _read(successes, trials, labels, missing=missing)
    kind = checked_pooling(pooling, tau)
    default = priors.Beta(0.5, 0.5) if kind == "partial" else priors.Beta(1, 1)
    choice = choose(prior, default, "prior", Role.PROBABILITY)
    capped = CappedForChances.for_groups(data.given["trials"])
    spread = choose(tau if kind == "partial" else None, capped, "tau", Role.SCALE)
    return Proportions.of(data, origin, kind, choice, spread)


def _read(
    successes: object, trials: object, labels: object = None, *, missing: Missing = "raise"
) -> tuple[Observations, Origin]:
    columns = {"successes": successes, "trials": trials}
    rows = read_rows(columns, missing=missing, labels=labels, grouped=True)
    given = {"trials": rows["trials"], "group": np.arange(len(rows))}
    return Observations(rows.successes("successes"), given, rows.labels), Origin.of(rows)


class Proportions(GroupedCounts):
    function, read = proportions, _read
    plain_model, reduced_model = proportions_model, reduced_model
    unit = "one group's successes, with its trials"
    meanings = {"p": "proportion"}
    rivals = True
    value, columns, distribution = "p", ("successes", "trials"), "binomial"
    pair, partly = CHANCE, Chances

    def new_rows(self, trials: object = 1, group: object = None) -> Observations:
        """Further trials in the chosen groups: by default in each, or if pooled in a new one."""
        return self._rows_to_predict(trials, group)
