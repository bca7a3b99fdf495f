"""Distributions of counts: likelihoods, and what they become with a parameter averaged out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from scipy import special

from cookbook.basics import OBSERVATIONS, Array, InputError, Values, plain
from cookbook.exact.families import Family
from cookbook.exact.hpd import Region, no_single_mode
from cookbook.exact.marginal import Marginal, Seed, Size
from cookbook.exact.support import POSITIVE
from cookbook.inputs import probability


def log_choose(n: Values, k: Values) -> Values:
    return -np.log1p(n) - special.betaln(n - k + 1, k + 1)


def log_rising(a: Values, n: Values) -> Values:
    """log Γ(a + n) - log Γ(a), with Stirling's series where the two would cancel."""
    with np.errstate(all="ignore"):
        series = (a + n - 0.5) * np.log1p(n / a) + n * (np.log(a) - 1) - n / (12 * a * (a + n))
        return np.where(a > 1e3, series, special.gammaln(a + n) - special.gammaln(a))


def count_quantile(marginal: Marginal, q: Values) -> Values:
    """The smallest count whose cdf reaches `q`."""
    q = np.asarray(q) * (1 - 1e-12)
    high = np.ceil(np.nan_to_num(marginal.mean(), posinf=1.0) + 0 * q)
    while (short := (marginal.cdf(high) < q) & (high < 1e300)).any():
        high = np.where(short, 2 * high + 1, high)
    low = np.full_like(high, -1)
    while (high - low > np.maximum(1, 1e-15 * high)).any():
        middle = np.ceil((low + high) / 2)
        enough = marginal.cdf(middle) >= q
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high[()] + 0.0  # which turns -0 into 0


def likeliest_counts(marginal: Marginal) -> tuple[Array, Array]:
    """The counts that hold any probability, and those probabilities, most probable first."""
    counts = _counts_between(marginal.ppf(1e-9), marginal.ppf(1 - 1e-9))
    chances = marginal.pdf(counts)
    order = np.argsort(-chances, kind="stable")
    return counts[order], chances[order]


def count_region(marginal: Marginal, prob: float) -> Region:
    """The fewest counts that hold at least `prob`, as runs."""
    return _likeliest(*likeliest_counts(marginal), prob, float)


def _likeliest(counts: Array, chances: Array, prob: float, value: Callable[[Any], float]) -> Region:
    """From whole numbers in order of their chances, each of which stands for a `value`."""
    kept = np.sort(counts[: np.searchsorted(np.cumsum(chances), probability(prob, "prob")) + 1])
    runs = np.split(kept, np.flatnonzero(np.diff(kept) > 1) + 1)
    tie = np.isclose(chances[len(kept) :][:1], chances[len(kept) - 1], rtol=1e-9, atol=0).any()
    return Region([(value(run[0]), value(run[-1])) for run in runs], unique=not tie)


def _counts_between(low: float, high: float) -> Array:
    if high - low > OBSERVATIONS:
        raise InputError(
            f"This count ranges over {high - low:,.0f} values, past the limit of {OBSERVATIONS:,}. "
            "At that size, use the posterior of the parameter itself."
        )
    return np.arange(low, high + 1)


class Count(Family):
    support = POSITIVE
    discrete = True

    def _logpmf(self, k: Values) -> Values:
        raise NotImplementedError

    def logpdf(self, x: Values) -> Values:
        k = np.asarray(x, float)
        with np.errstate(all="ignore"):
            return np.where((k >= 0) & (k == np.floor(k)), self._logpmf(k), -np.inf)[()]

    def ppf(self, q: Values) -> Values:
        return count_quantile(self, q)

    def mode(self) -> float:
        return float(likeliest_counts(self)[0][0])

    def hpd(self, prob: float = 0.95) -> Region:
        return count_region(self, prob)


@dataclass(frozen=True, repr=False, eq=False)
class Binomial(Count):
    n: Values
    p: Values

    def _logpmf(self, k: Values) -> Values:
        kernel = special.xlogy(k, self.p) + special.xlog1py(self.n - k, -self.p)
        return np.where(k <= self.n, log_choose(self.n, k) + kernel, -np.inf)

    def cdf(self, x: Values) -> Values:
        k = np.floor(x)
        if np.all(self.n == 1):  # flips are common, and the incomplete beta function is slow
            below = 1 - self.p
        else:
            below = special.betainc(self.n - k, k + 1, 1 - self.p)
        return np.where(k < 0, 0, np.where(k >= self.n, 1, below))[()]

    def mean(self) -> Values:
        return plain(self.n * self.p)

    def std(self) -> Values:
        return plain(np.sqrt(self.n * self.p * (1 - self.p)))

    def rvs(self, size: Size = None, seed: Seed = None) -> Array:
        n = np.asarray(self.n, np.int64)
        return np.random.default_rng(seed).binomial(n, self.p, self._shape(size))


@dataclass(frozen=True, repr=False, eq=False)
class Poisson(Count):
    mu: Values

    def _logpmf(self, k: Values) -> Values:
        return special.xlogy(k, self.mu) - self.mu - special.gammaln(k + 1)

    def cdf(self, x: Values) -> Values:
        k = np.floor(x)
        return np.where(k < 0, 0, special.gammaincc(k + 1, self.mu))[()]

    def rises(self) -> Iterator[Values]:
        """The chance of each count from 1 up, over that of the one before."""
        return (self.mu / k for k in count(1))

    def mean(self) -> Values:
        return plain(self.mu)

    def std(self) -> Values:
        return plain(np.sqrt(self.mu))

    def rvs(self, size: Size = None, seed: Seed = None) -> Array:
        # NumPy refuses a mean this large, and the noise would be lost in rounding anyway.
        counts = np.random.default_rng(seed).poisson(np.minimum(self.mu, 1e18), self._shape(size))
        return np.where(self.mu > 1e18, self.mu, counts)


@dataclass(frozen=True, repr=False, eq=False)
class NegativeBinomial(Count):
    """A Poisson count whose mean is Gamma(alpha, alpha / mu)."""

    mu: Values
    alpha: Values

    def _logpmf(self, k: Values) -> Values:
        ways = log_rising(self.alpha, k) - special.gammaln(k + 1)
        odds = self.mu / self.alpha
        return ways + special.xlogy(k, odds) - (self.alpha + k) * np.log1p(odds)

    def cdf(self, x: Values) -> Values:
        k = np.floor(x)
        alpha = np.minimum(self.alpha, 1e9 * np.maximum(self.mu, 1))  # as good as Poisson
        return np.where(k < 0, 0, special.betainc(alpha, k + 1, alpha / (alpha + self.mu)))[()]

    def rises(self) -> Iterator[Values]:
        share = self.mu / (self.alpha + self.mu)
        return (share * ((self.alpha + k) / (k + 1)) for k in count())

    def mean(self) -> Values:
        return self._each(self.mu)

    def std(self) -> Values:
        return plain(np.sqrt(self.mu * (1 + self.mu / self.alpha)))

    def rvs(self, size: Size = None, seed: Seed = None) -> Array:
        rng = np.random.default_rng(seed)
        means = rng.standard_gamma(self.alpha, self._shape(size)) * self.mu / self.alpha
        return Poisson(means).rvs(seed=rng)


@dataclass(frozen=True, repr=False, eq=False)
class BetaBinomial(Count):
    """Successes in `n` trials whose chance is Beta(alpha, beta)."""

    n: Values
    alpha: Values
    beta: Values

    def _logpmf(self, k: Values) -> Values:
        a, b = self.alpha, self.beta
        chance = log_rising(a, k) + log_rising(b, self.n - k) - log_rising(a + b, self.n)
        return np.where(k <= self.n, log_choose(self.n, k) + chance, -np.inf)

    def cdf(self, x: Values) -> Values:
        """There is no closed form, so the probabilities are added up from zero."""
        shape = np.broadcast_shapes(np.shape(x), np.shape(self.mean()))
        top = np.max(np.minimum(x, self.n), initial=0)
        counts = _counts_between(0, np.floor(top))
        total = np.zeros(shape)
        for block in np.array_split(counts, 1 + counts.size * total.size // 1_000_000):
            k = block.reshape(-1, *[1] * len(shape))
            total += (self.pdf(k) * (k <= x)).sum(axis=0)
        return np.where(np.greater_equal(x, self.n), 1, total.clip(0, 1))[()]

    def mean(self) -> Values:
        return plain(self.n * self.alpha / (self.alpha + self.beta))

    def std(self) -> Values:
        total = self.alpha + self.beta
        binomial = self.n * self.alpha / total * self.beta / total
        return plain(np.sqrt(binomial * (total + self.n) / (total + 1)))

    def rvs(self, size: Size = None, seed: Seed = None) -> Array:
        rng = np.random.default_rng(seed)
        return Binomial(self.n, rng.beta(self.alpha, self.beta, self._shape(size))).rvs(seed=rng)


@dataclass(frozen=True, repr=False, eq=False)
class Discrete(Marginal):
    """One of some rising `values`, with chances in proportion to exp(`log_weights`)."""

    values: Array
    log_weights: Array
    """Along the last axis."""

    discrete = True

    @cached_property
    def chances(self) -> Array:
        return special.softmax(self.log_weights, axis=-1)

    def logpdf(self, x: Values) -> Values:
        place = np.searchsorted(self.values, x).clip(max=len(self.values) - 1)
        rows = np.indices(self.chances.shape[:-1], sparse=True)
        with np.errstate(divide="ignore"):
            return np.log(self.chances[*rows, place] * (self.values[place] == x))

    def cdf(self, x: Values) -> Values:
        return (self.chances * (self.values <= np.expand_dims(x, -1))).sum(axis=-1)

    def ppf(self, q: Values) -> Values:
        below = self.chances.cumsum(axis=-1)[..., :-1] < np.expand_dims(q, -1) * (1 - 1e-12)
        return self.values[below.sum(axis=-1)]

    def rvs(self, size: Size = None, seed: Seed = None) -> Array:
        """Many draws of each are a shuffled tally, whose cost does not grow with the values."""
        if not isinstance(size, tuple) or len(size) != 2 or size[1:] != self.chances.shape[:-1]:
            return super().rvs(size, seed)
        rng, (many, each) = np.random.default_rng(seed), size
        in_order = np.tile(self.values, each).repeat(rng.multinomial(many, self.chances).ravel())
        return rng.permuted(in_order.reshape(each, many), axis=1).T

    def mean(self) -> Values:
        return plain(self.chances @ self.values)

    def std(self) -> Values:
        squares = (self.values - np.expand_dims(self.mean(), -1)) ** 2
        return plain(np.sqrt((self.chances * squares).sum(axis=-1)))

    def mode(self) -> float:
        if np.sum(self.chances > self.chances.max() * (1 - 1e-9)) > 1:
            raise no_single_mode("several values are equally probable")
        return float(self.values[self.chances.argmax()])

    def hpd(self, prob: float = 0.95) -> Region:
        order = np.argsort(-self.chances, kind="stable")
        return _likeliest(order, self.chances[order], prob, self.values.item)

    def shortest(self, prob: float = 0.95) -> tuple[Values, Values]:
        sums = np.r_[0, self.chances.cumsum()]
        ends = np.searchsorted(sums, sums + probability(prob, "prob") * (1 - 1e-12))
        starts = np.flatnonzero(ends < len(sums))
        best = starts[np.argmin(self.values[ends[starts] - 1] - self.values[starts])]
        return float(self.values[best]), float(self.values[ends[best] - 1])
