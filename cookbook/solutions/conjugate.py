"""The two conjugate pairs for counts. A count has a size: its trials, or its exposure.

The value behind it, a chance or a rate, has a family to whose two parameters the data simply add:

    Beta(α + successes, β + failures)        Gamma(α + events, β + exposure)
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from cookbook.basics import Array, Values
from cookbook.exact import POSITIVE, UNIT, Beta, Gamma, Marginal, Support, pointwise
from cookbook.exact.counts import (
    BetaBinomial,
    Binomial,
    NegativeBinomial,
    Poisson,
    log_choose,
    log_rising,
)
from cookbook.model import Solved, Update, priors

type Conjugate = Beta | Gamma


class Conjugacy(NamedTuple):
    size: str
    """What the observations call it."""
    support: Support
    updated: Callable[[Values, Values, Values, Values], Conjugate]
    """From α, β, a count and its size."""
    log_evidence: Callable[[float, float, Values, Values], Values]
    """From the same four, and without the `log_constant`."""
    peak: Callable[[Conjugate], Values]
    """The mode of each, given that it has one."""
    earlier: Callable[[priors.Prior], tuple[float, float] | None]
    """The α and β of a prior, if it is conjugate."""
    update: Callable[[priors.Prior, float, float], Update]
    """Bayes' rule for a count and its size, under any prior."""
    log_constant: Callable[[Values, Values], float]
    """The part of the log likelihood of some counts and sizes that `update` leaves out."""
    given: Callable[[Values, Values], Marginal]
    """The count of some size, at a known value."""
    under: Callable[[Values, Conjugate], Marginal]
    """The same, where the value is unknown."""
    scores: Callable[..., pointwise.Scores]

    def solve(self, count: Values, size: Values, prior: priors.Prior) -> Solved | None:
        if (earlier := self.earlier(prior)) is None:
            return None
        return self.updated(*earlier, count, size), self.log_evidence(*earlier, count, size)


def _chance_evidence(a: float, b: float, successes: Values, trials: Values) -> Values:
    return log_rising(a, successes) + log_rising(b, trials - successes) - log_rising(a + b, trials)


def _rate_evidence(a: float, b: float, events: Values, exposure: Values) -> Values:
    if b:
        kept = log_rising(a, events) - a * np.log1p(exposure / b)
    else:
        kept = special.gammaln(a + events) - a * np.log(exposure)
    return kept - events * np.log(b + exposure)


def _update_chance(prior: priors.Prior, successes: float, trials: float) -> Update:
    failures = trials - successes

    def log_likelihood(log_odds: Array) -> Array:
        sides = (successes, log_odds), (failures, -log_odds)
        return sum((n * special.log_expit(u) for n, u in sides if n), np.zeros_like(log_odds))

    landmarks = priors.Beta(successes + 0.5, failures + 0.5).landmarks
    return Update(prior, UNIT, log_likelihood, landmarks, partial(CHANCE.solve, successes, trials))


def _as_gamma(prior: priors.Prior) -> tuple[float, float] | None:
    """A conjugate prior's earlier events and earlier exposure."""
    match prior:
        case priors.Gamma():
            return prior.alpha, prior.beta
        case priors.Exponential():
            return 1.0, prior.lam
        case priors.PowerLaw():
            return prior.exponent + 1, 0.0
    return None


def _update_rate(prior: priors.Prior, events: float, exposure: float) -> Update:
    """Bayes' rule for the likelihood rate^events · exp(-rate · exposure)."""

    def log_likelihood(log_rate: Array) -> Array:
        return (events * log_rate if events else 0) - exposure * np.exp(log_rate)

    landmarks = priors.Gamma(events + 0.5, exposure).landmarks if exposure else []
    return Update(prior, POSITIVE, log_likelihood, landmarks, partial(RATE.solve, events, exposure))


def _log_poisson_constant(counts: Values, exposure: Values) -> float:
    counts, exposure = np.atleast_1d(counts, exposure)
    if counts.max(initial=0) < len(counts):  # many small counts: take each factorial once
        tally = np.bincount(counts.astype(int))
        factorials = tally @ special.gammaln(np.arange(len(tally)) + 1)
    else:
        factorials = special.gammaln(counts + 1).sum()
    return float(counts @ np.log(np.maximum(exposure, 1e-300)) - factorials)


def _log_orderings(successes: Values, trials: Values) -> float:
    successes, trials = np.atleast_1d(successes, trials)
    return float(log_choose(trials[trials > 1], successes[trials > 1]).sum())


CHANCE = Conjugacy(
    "trials",
    UNIT,
    lambda alpha, beta, y, trials: Beta(alpha + y, beta + (trials - y)),
    _chance_evidence,
    lambda p: (p.alpha - 1) / (p.alpha + p.beta - 2),
    lambda prior: (prior.alpha, prior.beta) if isinstance(prior, priors.Beta) else None,
    _update_chance,
    _log_orderings,
    Binomial,
    lambda trials, p: BetaBinomial(trials, p.alpha, p.beta),
    pointwise.binomial,
)
RATE = Conjugacy(
    "exposure",
    POSITIVE,
    lambda alpha, beta, y, exposure: Gamma(alpha + y, beta + exposure),
    _rate_evidence,
    lambda rate: (rate.alpha - 1) / rate.beta,
    _as_gamma,
    _update_rate,
    _log_poisson_constant,
    lambda exposure, rate: Poisson(exposure * rate),
    lambda exposure, rate: NegativeBinomial(exposure * rate.mean(), rate.alpha),
    pointwise.poisson,
)
