"""The rate of events in each of several groups, from counts over known exposures.

    counts[j] ~ Poisson(rate[j] · exposure[j])

With no pooling, each rate has the prior to itself; with complete pooling, they are all one `mu`.
With partial pooling they come from a population with mean mu and standard deviation tau·mu:

    rate[j] ~ Gamma(1 / tau², 1 / (tau²·mu))

Integrating the rate out leaves a negative binomial, here written so that it holds as tau goes to 0:

    mu^count · ∏ (1 + i·tau²) / (1 + tau²·mu·exposure)^(count + 1 / tau²)        0 ≤ i < count

For large mu that falls only as mu^(-1 / tau²), which is as slowly as you like if tau may be large.
So the prior on tau decides whether mu has a posterior at all, and whether that has a mean.
"""

from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from cookbook import priors
from cookbook.analysis import Analysis
from cookbook.arrays import Array, Values
from cookbook.choices import Role, choose, require_proper_scale
from cookbook.declarations import Declare
from cookbook.defaults import Capped
from cookbook.errors import ImproperPosterior, InputError
from cookbook.exact import pointwise
from cookbook.exact.condense import condense
from cookbook.exact.counts import NegativeBinomial, Poisson
from cookbook.exact.families import Gamma
from cookbook.exact.marginal import Marginal
from cookbook.exact.population import Population
from cookbook.exact.rising import rising_steps
from cookbook.exact.support import HUGE, POSITIVE
from cookbook.exact.update import Update
from cookbook.inputs import Missing, read_rows
from cookbook.observations import Observations
from cookbook.recipes.pooling import Conjugate, Counts, Pooling, checked_pooling
from cookbook.recipes.pooling_ends import Complete, Unpooled
from cookbook.recipes.pooling_partial import Partial, log_sum_of
from cookbook.recipes.rate import as_gamma, checked_counts, log_poisson_constant, update_rate


def unpooled_model(counts: Any, exposure: Any, labels: Any, prior: Declare) -> Any:
    """Each group's rate is estimated from its own count alone."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        rate = prior("rate", dims="group")
        pm.Poisson("y", mu=rate * exposure, observed=counts, dims="group")
    return model


def complete_model(counts: Any, exposure: Any, labels: Any, prior: Declare) -> Any:
    """Every group has the same rate."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        mu = prior("mu")
        rate = pm.Deterministic("rate", mu * pm.math.ones(len(labels)), dims="group")
        pm.Poisson("y", mu=rate * exposure, observed=counts, dims="group")
    return model


def partial_model(
    counts: Any, exposure: Any, labels: Any, prior: Declare, tau_prior: Declare
) -> Any:
    """Each rate is drawn from a population with mean `mu` and standard deviation tau·mu."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        mu = prior("mu")
        tau = tau_prior("tau")
        rate = pm.Gamma("rate", alpha=1 / tau**2, beta=1 / (tau**2 * mu), dims="group")
        pm.Poisson("y", mu=rate * exposure, observed=counts, dims="group")
    return model


def reduced_model(prior: Declare, tau_prior: Declare, **sums: Any) -> Any:
    """With the rates integrated out, on the `sums` of `PartialRates`."""
    import pymc as pm

    with pm.Model() as model:
        mu, square = prior("mu"), tau_prior("tau") ** 2
        rising = sums["weights"] * pm.math.log1p(sums["steps"] * square)
        power = sums["events"] + sums["groups"] / square
        falling = power * pm.math.log1p(square * mu * sums["exposure"])
        pm.Potential("y", sums["total"] * pm.math.log(mu) + (rising - falling).sum())
    return model


def rates(
    counts: object,
    exposure: object,
    labels: object = None,
    prior: priors.Prior | None = None,
    pooling: Pooling = "none",
    *,
    tau: float | priors.Prior | None = None,
    missing: Missing = "raise",
) -> Analysis:
    """Estimate each group's `rate[label]` of events per unit of exposure.

    With `pooling="none"`, `prior` is each group's own. With `"complete"` it is for the one rate
    `mu` that they share, and with `"partial"` for their population's mean `mu`. It defaults to
    Jeffreys' 1/√rate.

    `tau` is the population's sd over its mean, and a number fixes it. It defaults to a
    `HalfNormal(1)` that is cut off where `mu` would lose its variance. Under a `tau` of your own,
    1/√mu might leave no posterior, so the default is then 1/mu, as `Jeffreys()` is here.

    >>> rates([4, 9], [2.5, 3], labels=["A", "B"], prior=priors.Gamma(1, 1)).exact()["rate[A]"]
    <Gamma(5, 3.5): mean 1.429, sd 0.6389, 95% between 0.4639 and 2.926>
    """
    data, dropped = Rates.read(counts, exposure, labels, missing=missing)
    kind, names = checked_pooling(pooling, tau), tuple(data.labels or ())
    if kind != "partial":
        choice = choose(prior, priors.Jeffreys(), "prior", Role.RATE)
        if kind == "none":
            return Analysis(UnpooledRates(data, {"rate": choice}, names), dropped)
        return Analysis(CompleteRates(data, {"mu": choice}, names), dropped)
    capped = Capped.for_groups(data.given["exposure"])
    spread = choose(tau, capped, "tau", Role.SCALE)
    default = priors.PowerLaw(-0.5) if isinstance(spread.prior, Capped) else priors.Jeffreys()
    mean = choose(prior, default, "prior", Role.SCALE)
    return Analysis(PartialRates(data, {"mu": mean, "tau": spread}, names), dropped)


class Rates(Counts):
    name = "rates"
    unit = "one group's count, with its exposure"
    value, support, family = "rate", POSITIVE, Gamma
    columns, distribution = ("counts", "exposure"), "Poisson"

    @staticmethod
    def read(
        counts: object, exposure: object, labels: object = None, *, missing: Missing = "raise"
    ) -> tuple[Observations, int]:
        columns = {"counts": counts, "exposure": exposure}
        rows = read_rows(columns, missing=missing, labels=labels, grouped=True)
        given = {"exposure": rows["exposure"], "group": np.arange(len(rows))}
        return Observations(checked_counts(rows), given, rows.labels), rows.dropped

    def new_rows(self, exposure: object = 1, group: object = None) -> Observations:
        """Further exposure in the chosen groups: by default in each, or if pooled in a new one."""
        return self._rows_to_predict(exposure, group)

    def against(self, y: Values, size: Values) -> Values:
        return size

    def as_conjugate(self, prior: priors.Prior) -> tuple[float, float] | None:
        return as_gamma(prior)

    def update(self, prior: priors.Prior, y: float, size: float) -> Update:
        return update_rate(prior, y, size)

    def log_constant(self, y: Array, size: Array) -> float:
        return log_poisson_constant(y, size)

    def count_given(self, size: Values, value: Values) -> Marginal:
        return Poisson(size * value)

    def count_under(self, size: Values, value: Conjugate) -> Marginal:
        return NegativeBinomial(size * value.mean(), value.alpha)

    def scores_under(self, y: Array, size: Array, posterior: Any, others: Any) -> pointwise.Scores:
        return pointwise.poisson(y, size, posterior, others)

    def _refuse(self, reason: str, remedy: str = "Add data") -> NoReturn:
        raise ImproperPosterior(
            f"The posterior is improper: {reason}, and {next(iter(self.priors.values()))} has "
            f"infinite mass. {remedy}, or pass a proper prior such as prior=cb.Gamma(1, 1) scaled "
            "to your units."
        )


class UnpooledRates(Rates, Unpooled):
    model_function = unpooled_model

    def _require_proper(self) -> None:
        # Any proper default would be a guess at the units, and would be this group's whole answer.
        if not self._prior.proper and not (exposure := self.by_group[1]).all():
            self._refuse(
                f"group {self.labels[exposure.argmin()]!r} has no exposure",
                'Let the other groups speak for it with pooling="partial", leave it out',
            )

    def without(self, row: int) -> Self:
        if not self._prior.proper:
            self._refuse("with no pooling, nothing predicts a group that is left out", "Pool them")
        return super().without(row)


class CompleteRates(Rates, Complete):
    model_function = complete_model

    def _require_proper(self) -> None:
        if not self._prior.proper and not self.totals[1]:
            self._refuse("there is no exposure")


class PartialRates(Rates, Partial):
    model_function, reduced_function = partial_model, reduced_model

    def _require_proper(self) -> None:
        near_zero, far_out = self._prior.tail_orders
        if near_zero + self.by_group[0].sum() <= 0:
            self._refuse("there are no events to keep mu from zero")
        if not self._prior.proper and not self.by_group[1].any():
            self._refuse("there is no exposure")
        if far_out < 0 and self.tail_order("mu") <= 0:
            self._refuse("a wide population could have any mean", "Keep the default")
        require_proper_scale(
            self.priors["tau"],
            growth_at_zero=0,
            decay=self._tau_decay,
            at_zero="no data can rule out that the groups are all alike",
            at_infinity="too few groups have events to bound the spread between them",
        )

    @cached_property
    def posterior(self) -> Population:
        """Refused if it is proper in theory, but has mass beyond the end of the quadrature."""
        posterior = super().posterior
        if self._prior.proper:
            return posterior
        with suppress(InputError):  # which is how the quadrature itself says so
            if posterior.mu.sf(HUGE**0.7) < 1e-4:
                return posterior
        raise InputError(
            f"With {self.priors['tau']} for tau, these data leave mu a real chance of exceeding "
            f"{HUGE**0.7:.0e}. Leave tau at its default, or pass a proper prior for mu."
        )

    @property
    def _tau_decay(self) -> float:
        """Each group with events gives 1 / tau². Under 1/mu, log mu ranges over tau²."""
        return 2 * int(np.count_nonzero(self.by_group[0])) - 2 * (self._prior.tail_orders[1] == 0)

    def tail_order(self, name: str) -> float:
        tau, far_out = self.priors["tau"], self.priors[name].prior.tail_orders[1]
        if name == "tau":
            return far_out + self._tau_decay
        if most := getattr(tau.prior, "value", getattr(tau.prior, "upper", None)):
            return far_out + np.count_nonzero(self.by_group[1]) / most**2
        # Any event makes the likelihood fall just fast enough to save the moment on the borderline.
        return np.nextafter(far_out, np.inf) if self.by_group[0].any() else far_out

    def shape(self, u: Values, v: Values) -> tuple[Values, Values]:
        return np.exp(-2 * v), self.worth(u, v)

    def worth(self, u: Values, v: Values) -> Values:
        return np.exp(np.clip(-2 * v - u, -600, 600))

    def blur(self, u: Values, v: Values) -> Values:
        return np.exp(v)

    def matching(self, mean: Array, variance: Array) -> Conjugate:
        return Gamma(mean**2 / variance, mean / variance)

    def peaks(self, groups: Conjugate) -> Array:
        return (groups.alpha - 1) / groups.beta

    @cached_property
    def sums(self) -> tuple[dict[str, float], dict[str, Array]]:
        """The factors of the product; and for each exposure, its groups and their events."""
        y, exposure = (values[self.by_group[1] > 0] for values in self.by_group)
        columns = *rising_steps(y), *condense(exposure, np.ones(len(y)), y)
        names = "steps", "weights", "exposure", "groups", "events"
        return {"total": float(y.sum())}, dict(zip(names, columns, strict=True))

    def log_likelihood(self, u: Array, v: Array) -> Array:
        (totals, sums), v = self.sums, np.maximum(v, -100)
        square = np.exp(2 * v)
        logs = np.log1p(np.exp(u + 2 * v)[..., None] * sums["exposure"])
        falling = logs @ sums["events"] + logs @ sums["groups"] / square
        return totals["total"] * u + log_sum_of(sums["weights"], 1, sums["steps"], square) - falling
