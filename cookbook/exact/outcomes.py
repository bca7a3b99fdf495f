"""Distributions of outcomes: durations that may be cut short, extra zeros, and ordered levels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy import special

from cookbook.basics import Array, Values, plain
from cookbook.exact.counts import Count
from cookbook.exact.families import Family
from cookbook.exact.links import LINKS, log_within
from cookbook.exact.marginal import Marginal, Seed, Size
from cookbook.exact.support import POSITIVE


@dataclass(frozen=True, repr=False, eq=False)
class Weibull(Family):
    shape: Values
    scale: Values
    support = POSITIVE

    @np.errstate(all="ignore")
    def _hazard(self, x: Values) -> Values:
        return (np.maximum(x, 0) / self.scale) ** self.shape

    def logpdf(self, x: Values) -> Values:
        rise = special.xlogy(self.shape - 1, np.maximum(x, 0) / self.scale)
        inside = np.log(self.shape / self.scale) + rise - self._hazard(x)
        return np.where(np.less(x, 0), -np.inf, inside)[()]

    def cdf(self, x: Values) -> Values:
        return -np.expm1(-self._hazard(x))

    def sf(self, x: Values) -> Values:
        return np.exp(-self._hazard(x))

    @np.errstate(all="ignore")
    def ppf(self, q: Values) -> Values:
        return self.scale * (-np.log1p(-np.asarray(q))) ** (1 / self.shape)

    def mean(self) -> Values:
        return plain(self.scale * special.gamma(1 + 1 / self.shape))

    @np.errstate(all="ignore")
    def std(self) -> Values:
        excess = special.gammaln(1 + 2 / self.shape) - 2 * special.gammaln(1 + 1 / self.shape)
        return plain(self.mean() * np.sqrt(np.expm1(excess)))


@dataclass(frozen=True, repr=False, eq=False)
class Censored(Marginal):
    """A duration, or else the `limit` at which watching stopped."""

    base: Marginal
    limit: Values
    support = POSITIVE

    def atom(self, x: Values) -> Values:
        return np.where(x >= self.limit, self.base.sf(self.limit), 0)

    def logpdf(self, x: Values) -> Values:
        at_limit = np.log(np.maximum(self.atom(x), 1e-320))
        return np.where(x < self.limit, self.base.logpdf(x), at_limit)

    def cdf(self, x: Values) -> Values:
        return np.where(x < self.limit, self.base.cdf(x), 1)

    def ppf(self, q: Values) -> Values:
        return np.minimum(self.base.ppf(q), self.limit)

    def mean(self) -> Values:
        raise NotImplementedError

    std = mean


@dataclass(frozen=True, repr=False, eq=False)
class WithZeros(Marginal):
    """0 with the chance `zero`, and else a draw of `base`. Past a `hurdle`, that draw is not 0."""

    base: Family
    zero: Values
    hurdle: bool
    support = POSITIVE

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.base.discrete

    @cached_property
    def _open(self) -> Values:
        """The chance that `base` is not 0."""
        return -np.expm1(self.base.logpdf(0)) if self.discrete else 1.0

    @cached_property
    def _share(self) -> Values:
        """What its chances above 0 are multiplied by."""
        return (1 - self.zero) / (np.maximum(self._open, 1e-300) if self.hurdle else 1)

    @cached_property
    def _none(self) -> Values:
        return self.zero + (0 if self.hurdle else (1 - self.zero) * self.base.pdf(0))

    def atom(self, x: Values) -> Values:
        return self.pdf(x) * (self.discrete | np.equal(x, 0))

    @np.errstate(all="ignore")
    def logpdf(self, x: Values) -> Values:
        above = np.log(self._share) + self.base.logpdf(x)
        return np.where(np.equal(x, 0), np.log(self._none), above)[()]

    def cdf(self, x: Values) -> Values:
        only_zero = np.less(x, 1) & self.discrete
        above = np.where(only_zero, 1 - self._none, self._share * self.base.sf(x))
        return np.where(np.less(x, 0), 0, 1 - above)[()]

    def ppf(self, q: Values) -> Values:
        inner = np.clip(1 - (1 - np.asarray(q)) / self._share, 0, 1)
        above = np.maximum(self.base.ppf(inner), self.discrete)
        return np.where(np.less_equal(q, self._none), 0, above)[()]

    def mean(self) -> Values:
        return plain(self._share * self.base.mean())

    def std(self) -> Values:
        squares = self.base.std() ** 2 + (1 - self._share) * self.base.mean() ** 2
        return plain(np.sqrt(np.maximum(self._share * squares, 0)))

    def rvs(self, size: Size = None, seed: Seed = None) -> Array:
        rng, shape = np.random.default_rng(seed), np.shape(self.mean()) if size is None else size
        found = np.array(self.base.rvs(shape, rng), float)
        for attempt in range(6 * (self.hurdle and self.discrete)):  # quantiles are slow, so last
            again = found == 0
            each = {
                f.name: np.broadcast_to(getattr(self.base, f.name), found.shape)[again]
                for f in fields(self.base)
            }
            left = WithZeros(replace(self.base, **each), 0.0, hurdle=True)
            n = again.sum()
            found[again] = left.base.rvs(n, rng) if attempt < 5 else left.ppf(rng.random(n))
        return np.where(rng.random(shape) < self.zero, 0, found)


@dataclass(frozen=True, repr=False, eq=False)
class Rated(Count):
    """One of some rising `scores`: the first whose cutpoint lies above `eta` plus noise."""

    eta: Values
    cutpoints: Sequence[Values]
    link: str
    scores: Array

    @property
    def family(self) -> str:
        return f"{len(self.scores)} levels"

    @cached_property
    def below(self) -> list[Values]:
        return [LINKS[self.link].cdf(cutpoint - self.eta) for cutpoint in self.cutpoints]

    @property
    def chances(self) -> list[Values]:
        return [high - low for low, high in zip([0, *self.below], [*self.below, 1], strict=True)]

    def _logpmf(self, k: Values) -> Values:
        at = [k == score for score in self.scores]
        low, high = (np.select(each, self.cutpoints) - self.eta for each in (at[1:], at[:-1]))
        log_chance = log_within(np, self.link, low, high, at[0], at[-1])
        return np.where(np.any(at, axis=0), log_chance, -np.inf)

    def cdf(self, x: Values) -> Values:
        return np.select([x < score for score in self.scores], [0, *self.below], 1)[()]

    def ppf(self, q: Values) -> Values:
        return self.scores[sum(np.less(below, q) for below in self.below)]

    def mean(self) -> Values:
        return plain(sum(p * score for p, score in zip(self.chances, self.scores, strict=True)))

    def std(self) -> Values:
        mean, pairs = self.mean(), zip(self.chances, self.scores, strict=True)
        return plain(sum(p * (x - mean) ** 2 for p, x in pairs) ** 0.5)


def kaplan_meier(times: Array, event: Array) -> tuple[Array, Array]:
    """The distinct times, and the estimated share that lasts beyond each."""
    distinct, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    return distinct, np.cumprod(1 - np.bincount(places, event) / counts[::-1].cumsum()[::-1])


def watched_until(times: Array, event: Array) -> Array:
    """When each row was censored; or, after an event, a draw of when it would have been."""
    distinct, watched = kaplan_meier(times, ~event)
    still = np.r_[1, watched][np.searchsorted(distinct, times)]
    levels = np.random.default_rng(0).random(len(times)) * still
    drawn = distinct[np.searchsorted(-watched, -levels).clip(max=len(distinct) - 1)]
    return np.where(event, np.maximum(drawn, np.nextafter(times, np.inf)), times)
