"""The chance of success in each of several groups: an A/B test, or a league table.

    successes[j] ~ Binomial(trials[j], p[j])

With no pooling, each p has the prior to itself; with complete pooling, they are all one `mu`. With
partial pooling they come from a population with mean mu, which is worth 1 / tau² trials:

    p[j] ~ Beta(mu / tau², (1 - mu) / tau²)

Integrating p out leaves a beta-binomial, here written so that it holds as tau goes to 0:

    ∏ (mu + i·tau²) · ∏ (1 - mu + i·tau²) / ∏ (1 + i·tau²)

where i counts from 0 through a group's successes, its failures and its trials in turn. The last two
products nearly cancel when successes are rare, so they are divided term by term.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from cookbook import priors
from cookbook.analysis import Analysis
from cookbook.arrays import Array, Values
from cookbook.choices import Role, choose, require_proper_scale
from cookbook.declarations import Declare
from cookbook.defaults import CappedForChances
from cookbook.exact import pointwise
from cookbook.exact.counts import BetaBinomial, Binomial, log_choose
from cookbook.exact.families import Beta
from cookbook.exact.marginal import Marginal
from cookbook.exact.rising import rising_steps
from cookbook.exact.support import UNIT
from cookbook.exact.update import Update
from cookbook.inputs import Missing, read_rows
from cookbook.observations import Observations
from cookbook.recipes.coin import update_chance
from cookbook.recipes.pooling import Conjugate, Counts, Pooling, checked_pooling
from cookbook.recipes.pooling_ends import Complete, Unpooled
from cookbook.recipes.pooling_partial import Partial, log_sum_of


def unpooled_model(successes: Any, trials: Any, labels: Any, prior: Declare) -> Any:
    """Each group's chance is estimated from its own trials alone."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        p = prior("p", dims="group")
        pm.Binomial("y", n=trials, p=p, observed=successes, dims="group")
    return model


def complete_model(successes: Any, trials: Any, labels: Any, prior: Declare) -> Any:
    """Every group has the same chance."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        mu = prior("mu")
        p = pm.Deterministic("p", mu * pm.math.ones(len(labels)), dims="group")
        pm.Binomial("y", n=trials, p=p, observed=successes, dims="group")
    return model


def partial_model(
    successes: Any, trials: Any, labels: Any, prior: Declare, tau_prior: Declare
) -> Any:
    """Each chance is drawn from a population with mean `mu`, which is worth 1 / tau² trials."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        mu = prior("mu")
        tau = tau_prior("tau")
        p = pm.Beta("p", alpha=mu / tau**2, beta=(1 - mu) / tau**2, dims="group")
        pm.Binomial("y", n=trials, p=p, observed=successes, dims="group")
    return model


def reduced_model(prior: Declare, tau_prior: Declare, **sums: Any) -> Any:
    """With p integrated out, on the `sums` of `PartialProportions`."""
    import pymc as pm

    with pm.Model() as model:
        mu, square = prior("mu"), tau_prior("tau") ** 2
        rare, common = (
            pm.math.switch(sums["flipped"], *pair) for pair in [(1 - mu, mu), (mu, 1 - mu)]
        )
        first = sums["rare_groups"] * pm.math.log(rare) + sums["common_groups"] * pm.math.log(
            common
        )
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
    data, dropped = Proportions.read(successes, trials, labels, missing=missing)
    kind, names = checked_pooling(pooling, tau), tuple(data.labels or ())
    default = priors.Beta(0.5, 0.5) if kind == "partial" else priors.Beta(1, 1)
    choice = choose(prior, default, "prior", Role.PROBABILITY)
    match kind:
        case "none":
            return Analysis(UnpooledProportions(data, {"p": choice}, names), dropped)
        case "complete":
            return Analysis(CompleteProportions(data, {"mu": choice}, names), dropped)
    capped = CappedForChances.for_groups(data.given["trials"])
    spread = choose(tau, capped, "tau", Role.SCALE)
    return Analysis(PartialProportions(data, {"mu": choice, "tau": spread}, names), dropped)


class Proportions(Counts):
    name = "proportions"
    unit = "one group's successes, with its trials"
    value, support, family = "p", UNIT, Beta
    columns, distribution = ("successes", "trials"), "binomial"

    @staticmethod
    def read(
        successes: object, trials: object, labels: object = None, *, missing: Missing = "raise"
    ) -> tuple[Observations, int]:
        columns = {"successes": successes, "trials": trials}
        rows = read_rows(columns, missing=missing, labels=labels, grouped=True)
        y = rows.counts("successes", "If this is a proportion, pass the number of successes.")
        n = rows.counts("trials")
        rows.require("successes", y <= n, "that is more than its trials. Check their order.")
        given = {"trials": n, "group": np.arange(len(rows))}
        return Observations(y, given, rows.labels), rows.dropped

    def new_rows(self, trials: object = 1, group: object = None) -> Observations:
        """Further trials in the chosen groups: by default in each, or if pooled in a new one."""
        return self._rows_to_predict(trials, group)

    def against(self, y: Values, size: Values) -> Values:
        return size - y

    def as_conjugate(self, prior: priors.Prior) -> tuple[float, float] | None:
        return (prior.alpha, prior.beta) if isinstance(prior, priors.Beta) else None

    def update(self, prior: priors.Prior, y: float, size: float) -> Update:
        return update_chance(prior, y, size - y)

    def log_constant(self, y: Array, size: Array) -> float:
        return float(log_choose(size, y).sum())

    def count_given(self, size: Values, value: Values) -> Marginal:
        return Binomial(size, value)

    def count_under(self, size: Values, value: Conjugate) -> Marginal:
        return BetaBinomial(size, value.alpha, value.beta)

    def scores_under(self, y: Array, size: Array, posterior: Any, others: Any) -> pointwise.Scores:
        return pointwise.binomial(y, size, posterior, others)


class UnpooledProportions(Proportions, Unpooled):
    model_function = unpooled_model

    def arms(self) -> list[Marginal]:
        if len(self.labels) != 2:
            return super().arms()
        return [posterior.marginal for posterior in self.posteriors]


class CompleteProportions(Proportions, Complete):
    model_function = complete_model


class PartialProportions(Proportions, Partial):
    model_function, reduced_function = partial_model, reduced_model

    def _require_proper(self) -> None:
        y, trials = self.by_group
        require_proper_scale(
            self.priors["tau"],
            growth_at_zero=0,
            decay=2 * int(np.count_nonzero((y > 0) & (y < trials))),
            at_zero="no data can rule out that the groups are all alike",
            at_infinity="no group has both a success and a failure",
        )

    def shape(self, u: Values, v: Values) -> tuple[Values, Values]:
        worth = self.worth(u, v)
        return (
            np.maximum(special.expit(u) * worth, 1e-300),
            np.maximum(special.expit(-u) * worth, 1e-300),
        )

    def worth(self, u: Values, v: Values) -> Values:
        return np.exp(-2 * v)

    def blur(self, u: Values, v: Values) -> Values:
        return np.exp(v - UNIT.log_jacobian(u) / 2)

    def matching(self, mean: Array, variance: Array) -> Conjugate:
        worth = mean * (1 - mean) / variance - 1
        return Beta(mean * worth, (1 - mean) * worth)

    def peaks(self, groups: Conjugate) -> Array:
        return (groups.alpha - 1) / (groups.alpha + groups.beta - 2)

    @cached_property
    def sums(self) -> tuple[dict[str, float], dict[str, Array]]:
        """For the rarer outcome and the commoner: how many groups have a factor at i = 0, and the
        factors after it. The rest are those of the trials that the commoner does not cancel."""
        (y, trials), columns = self.by_group, {}
        flipped = 2 * y.sum() > trials.sum()
        rare, common = (trials - y, y) if flipped else (y, trials - y)
        for side, counts in {"rare": [rare], "common": [common], "rest": [trials, common]}.items():
            columns[f"{side}_steps"], columns[f"{side}_weights"] = rising_steps(*counts)
        totals = {
            "flipped": flipped,
            "rare_groups": np.sum(rare > 0),
            "common_groups": np.sum(common > 0),
        }
        return {name: float(value) for name, value in totals.items()}, columns

    def log_likelihood(self, u: Array, v: Array) -> Array:
        (totals, sums), square = self.sums, np.exp(2 * v)
        u = -u if totals["flipped"] else u
        rare = special.expit(u)
        shares = rare[..., None] / (1 + np.asarray(square)[..., None] * sums["common_steps"])
        return (
            totals["rare_groups"] * special.log_expit(u)
            + totals["common_groups"] * special.log_expit(-u)
            + log_sum_of(sums["rare_weights"], rare, sums["rare_steps"], square)
            + np.log1p(-shares) @ sums["common_weights"]
            - log_sum_of(sums["rest_weights"], 1, sums["rest_steps"], square)
        )
