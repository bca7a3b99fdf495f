"""Weighted sums of distributions: what a marginal becomes when something else is integrated out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from scipy import special

from cookbook.basics import Array, Values, log_sum, plain
from cookbook.exact.counts import count_quantile, count_region, likeliest_counts
from cookbook.exact.families import Point
from cookbook.exact.hpd import Region, no_single_mode
from cookbook.exact.marginal import Marginal, Seed, Size, with_ends
from cookbook.exact.peaks import newton
from cookbook.exact.support import HUGE, POSITIVE, REAL, Support

_SMALL_COUNT = 200


def diverges(weights: Array, sizes: Array, power: int) -> Values:
    """Whether a moment is infinite, so that the far end of the integral still contributes to it."""
    with np.errstate(all="ignore"):
        terms = np.where(weights > 0, weights * sizes**power, 0)
        far = np.where(sizes < HUGE**0.85, 0, terms).sum(axis=-1)
        return ~(far <= 1e-6 * terms.sum(axis=-1)) | np.isinf(far)


@dataclass(frozen=True, repr=False, eq=False)
class Stack(Marginal):
    """Unrelated marginals side by side on the last axis, as if they were one family."""

    parts: Sequence[Marginal]

    @property
    def support(self) -> Support:  # type: ignore[override]
        return next((part.support for part in self.parts if not isinstance(part, Point)), REAL)

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.parts[0].discrete

    def _each(self, method: str, x: Values) -> Array:
        columns = np.moveaxis(x + np.zeros(len(self.parts)), -1, 0)
        values = [getattr(p, method)(column) for p, column in zip(self.parts, columns, strict=True)]
        return np.stack(values, axis=-1)

    def logpdf(self, x: Values) -> Array:
        return self._each("logpdf", x)

    def cdf(self, x: Values) -> Array:
        return self._each("cdf", x)

    def sf(self, x: Values) -> Array:
        return self._each("sf", x)

    def ppf(self, q: Values) -> Array:
        return self._each("ppf", q)

    def mean(self) -> Array:
        return np.stack([part.mean() for part in self.parts], axis=-1)

    def std(self) -> Array:
        return np.stack([part.std() for part in self.parts], axis=-1)


def stacked(marginal_of: Callable[[int], Marginal], places: Values) -> Marginal:
    """The marginal at one place, or those at an array of them side by side."""
    return Stack(list(map(marginal_of, places))) if np.ndim(places) else marginal_of(places)


@dataclass(frozen=True, repr=False, eq=False)
class Mixture(Marginal):
    """The `components`, whose parameters run along the last axis, in proportion to `weights`."""

    weights: Array
    components: Marginal

    @property
    def support(self) -> Support:  # type: ignore[override]
        return self.components.support

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.components.discrete

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        means, sds, _ = np.broadcast_arrays(
            self.components.mean(), self.components.std(), self.weights
        )
        return np.where(self.weights > 0, means, 0), np.where(self.weights > 0, sds, 0)

    def logpdf(self, x: Values) -> Values:
        with np.errstate(divide="ignore", invalid="ignore"):
            return log_sum(self.components.logpdf(np.expand_dims(x, -1)) + np.log(self.weights))

    def cdf(self, x: Values) -> Values:
        return np.minimum(self.components.cdf(np.expand_dims(x, -1)) @ self.weights, 1)

    def sf(self, x: Values) -> Values:
        return np.minimum(self.components.sf(np.expand_dims(x, -1)) @ self.weights, 1)

    def atom(self, x: Values) -> Values:
        return (self.components.atom(np.expand_dims(x, -1)) + 0 * self.weights) @ self.weights

    def mean(self) -> Values:
        means, sds = self._moments
        sizes = np.abs(means) + np.where(np.isinf(sds), 0, sds) * (self.support is REAL)
        missing = np.nan if self.support is REAL else np.inf
        return plain(np.where(diverges(self.weights, sizes, 1), missing, means @ self.weights))

    def std(self) -> Values:
        means, sds = self._moments
        with np.errstate(invalid="ignore", over="ignore"):
            distances = np.hypot(means - np.expand_dims(means @ self.weights, -1), sds)
            sd = np.sqrt(distances**2 @ self.weights)
        return plain(np.where(diverges(self.weights, np.abs(means) + sds, 2), np.inf, sd))

    def ppf(self, q: Values) -> Values:
        if self.discrete:
            return count_quantile(self, q) if (found := self._counted_up(q)) is None else found
        none = self.atom(0.0) if self.support is POSITIVE else 0.0  # as behind a hurdle
        at_zero = np.less_equal(q, none) & (none > 0)
        support = self.support
        score = special.ndtri(np.clip(np.where(at_zero, (1 + none) / 2, q), 1e-300, 1 - 1e-15))

        def excess(u: Array) -> tuple[Array, Array]:
            """Measured in normal scores, in which a bell-shaped cdf is nearly a straight line."""
            x = support.natural(u)
            reached = special.ndtri(np.clip(self.cdf(x), 1e-305, 1 - 2e-16))
            slope = np.exp(self.logpdf(x) + support.log_jacobian(u) + reached**2 / 2)
            return reached - score, np.clip(slope * np.sqrt(2 * np.pi), 1e-300, 1e300)

        centre, width = self._bulk()
        x = support.natural(newton(excess, centre + width * score, 4 * width))
        for atom in self._atoms:
            top = self.cdf(atom)
            x = np.where((q > top - self._atoms[atom]) & (q <= top), atom, x)
        return with_ends(q, np.where(at_zero, 0, x), *support.bounds)

    def _counted_up(self, q: Values) -> Values | None:
        """A small count's quantile, by adding up chances: a hundred cost less than a few cdfs."""
        rises = getattr(self.components, "rises", None)
        if rises is None or not np.all(self._moments[0] @ self.weights < _SMALL_COUNT / 2):
            return None
        chances = self.components.pdf(0) + 0 * self.weights
        left, found = np.asarray(q) * (1 - 1e-12), 0.0
        for rise in islice(rises(), _SMALL_COUNT):
            left = left - chances @ self.weights
            found = found + (left > 0)
            if not (left > 0).any():
                return found[()]
            chances *= rise
        return None

    def outline(self) -> Array:
        """Quantiles are dear here, so a few are filled in with the components' means."""
        if isinstance(self.components, Stack):
            return np.concatenate([part.outline() for part in self.components.parts])
        few = self.support.free(self.ppf(special.ndtr(np.linspace(-6, 6, 9))))
        between = self.support.natural(np.linspace(few[:-1], few[1:], 8))
        levels = np.linspace(0.005, 0.995, 40)
        means = np.quantile(self._moments[0], levels, weights=self.weights, method="inverted_cdf")
        points = np.append(between, means)
        return points[np.isfinite(points)]

    def _bulk(self) -> tuple[Array, Array]:
        """A rough centre and width on the free scale, from the heaviest components."""
        heavy = self.weights >= 0.05 * self.weights.max()
        weights = self.weights[heavy] / self.weights[heavy].sum()
        means, sds = (np.nan_to_num(values[..., heavy], posinf=1.0) for values in self._moments)
        mean = means @ weights
        sd = np.sqrt(((means - mean[..., None]) ** 2 + sds**2) @ weights)
        centre = np.nan_to_num(self.support.free(mean), posinf=30, neginf=-30)
        width = sd / np.exp(self.support.log_jacobian(centre))
        return centre, np.clip(width, 1e-300, np.inf if self.support is REAL else 3)

    @cached_property
    def _atoms(self) -> dict[float, float]:
        """The probability at each single value, as under a spike-and-slab prior."""
        atoms: dict[float, float] = {}
        for weight, part in zip(self.weights, getattr(self.components, "parts", ()), strict=False):
            if isinstance(part, Point):
                atoms[part.mean()] = atoms.get(part.mean(), 0) + weight
        return atoms

    def mode(self) -> float:
        if len(self._atoms) > 1:
            raise no_single_mode("it has a spike at each of several values")
        if self.discrete:
            return float(likeliest_counts(self)[0][0])
        return next(iter(self._atoms)) if self._atoms else super().mode()

    def hpd(self, prob: float = 0.95) -> Region:
        if self.discrete:
            return count_region(self, prob)
        if not self._atoms:
            return super().hpd(prob)
        assert isinstance(self.components, Stack)
        spiked, pieces = sum(self._atoms.values()), Region()
        if spiked < prob:
            parts = zip(self.weights, self.components.parts, strict=True)
            weights, slab = zip(*(p for p in parts if not isinstance(p[1], Point)), strict=True)
            pieces = blend(np.log(weights), slab).hpd((prob - spiked) / (1 - spiked))
        alone = [x for x in self._atoms if not any(low <= x <= high for low, high in pieces)]
        return Region(sorted(pieces + [(x, x) for x in alone]), pieces.unique)

    def rvs(self, size: Size = None, seed: Seed = None) -> Array:
        if not isinstance(self.components, Stack) or np.ndim(self.mean()):
            return super().rvs(size, seed)
        rng = np.random.default_rng(seed)
        picks = rng.choice(len(self.weights), size, p=self.weights)
        return np.choose(picks, [part.rvs(size, rng) for part in self.components.parts])


def blend(log_weights: Values, parts: Sequence[Marginal]) -> Marginal:
    """Unrelated marginals mixed in proportion to `exp(log_weights)`."""
    weights = np.exp(log_weights - log_sum(np.asarray(log_weights)))
    kept = [part for part, weight in zip(parts, weights, strict=True) if weight > 0]
    return kept[0] if len(kept) == 1 else Mixture(weights[weights > 0], Stack(kept))


def average(log_weights: Array, components: Marginal) -> Marginal:
    """`components`, one for each node of a quadrature rule, averaged over the rule."""
    return Mixture(np.exp(log_weights - log_sum(log_weights)), components)
