"""The two populations from which groups of counts are drawn: of chances, and of rates."""

from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy import special

from cookbook.basics import Array, InputError, Values
from cookbook.exact import HUGE, UNIT, Beta, Gamma, condense, rising_steps
from cookbook.solutions.conjugate import Conjugate
from cookbook.solutions.partial import Partial
from cookbook.solutions.spread import Population, require_spread


def _log_sum_of(weights: Array, base: Values, steps: Array, slope: Values) -> Array:
    """Σ weight·log(base + step·slope), for each of many bases and slopes."""
    terms = np.asarray(base)[..., None] + np.asarray(slope)[..., None] * steps
    return np.log(terms, out=terms) @ weights


class Chances(Partial):
    """Integrating p out leaves a beta-binomial, here written so that it holds as tau goes to 0:

        ∏ (mu + i·tau²) · ∏ (1 - mu + i·tau²) / ∏ (1 + i·tau²)

    where i counts from 0 through a group's successes, its failures and its trials in turn. The last
    two products nearly cancel when successes are rare, so they are divided term by term.
    """

    def __post_init__(self) -> None:
        y, trials = self.by_group
        mixed = int(np.count_nonzero((y > 0) & (y < trials)))
        require_spread(self.priors["tau"], 2 * mixed, "no group has both a success and a failure")

    def shape(self, u: Values, v: Values) -> tuple[Values, Values]:
        worth = self.worth(u, v)
        alpha, beta = special.expit(u) * worth, special.expit(-u) * worth
        return np.maximum(alpha, 1e-300), np.maximum(beta, 1e-300)

    def worth(self, u: Values, v: Values) -> Values:
        return np.exp(-2 * v)

    def blur(self, u: Values, v: Values) -> Values:
        return np.exp(v - UNIT.log_jacobian(u) / 2)

    def matching(self, mean: Array, variance: Array) -> Conjugate:
        worth = mean * (1 - mean) / variance - 1
        return Beta(mean * worth, (1 - mean) * worth)

    @cached_property
    def sums(self) -> tuple[dict[str, float], dict[str, Array]]:
        """For the rarer outcome and the commoner: how many groups have a factor at i = 0, and the
        factors after it. The rest are those of the trials that the commoner does not cancel."""
        (y, trials), columns = self.by_group, {}
        flipped = 2 * y.sum() > trials.sum()
        rare, common = (trials - y, y) if flipped else (y, trials - y)
        for side, counts in {"rare": [rare], "common": [common], "rest": [trials, common]}.items():
            columns[f"{side}_steps"], columns[f"{side}_weights"] = rising_steps(*counts)
        some = {"rare_groups": float(np.sum(rare > 0)), "common_groups": float(np.sum(common > 0))}
        return {"flipped": float(flipped), **some}, columns

    def log_likelihood(self, u: Array, v: Array) -> Array:
        (totals, sums), square = self.sums, np.exp(2 * v)
        u = -u if totals["flipped"] else u
        rare = special.expit(u)
        shares = rare[..., None] / (1 + np.asarray(square)[..., None] * sums["common_steps"])
        return (
            totals["rare_groups"] * special.log_expit(u)
            + totals["common_groups"] * special.log_expit(-u)
            + _log_sum_of(sums["rare_weights"], rare, sums["rare_steps"], square)
            + np.log1p(-shares) @ sums["common_weights"]
            - _log_sum_of(sums["rest_weights"], 1, sums["rest_steps"], square)
        )


class Rates(Partial):
    """Integrating the rate out leaves a negative binomial, written to hold as tau goes to 0:

        mu^count · ∏ (1 + i·tau²) / (1 + tau²·mu·exposure)^(count + 1 / tau²)        0 ≤ i < count

    For large mu that falls only as mu^(-1 / tau²), which is as slowly as you like if tau may be
    large. So the prior on tau decides whether mu has a posterior, and whether that has a mean.
    """

    def __post_init__(self) -> None:
        near_zero, far_out = self._prior.tail_orders
        if near_zero + self.by_group[0].sum() <= 0:
            self._refuse("there are no events to keep mu from zero")
        if not self._prior.proper and not self.by_group[1].any():
            self._refuse("there is no exposure")
        if far_out < 0 and self.tail_order("mu") <= 0:
            self._refuse("a wide population could have any mean", "Keep the default")
        few = "too few groups have events to bound the spread between them"
        require_spread(self.priors["tau"], self._tau_decay, few)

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
        rising = _log_sum_of(sums["weights"], 1, sums["steps"], square)
        return totals["total"] * u + rising - falling
