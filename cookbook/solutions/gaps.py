"""One change of level, as a sum over the gaps in which it may fall.

Given the gap, each side is a conjugate update of its own count and total.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from cookbook.basics import ImproperPosterior, counted
from cookbook.basics.arrays import Array, Draws, Values, chunks, log_sum
from cookbook.exact import LOG_2PI, POSITIVE, Discrete, Marginal, Normal, average, pointwise
from cookbook.exact.hpd import no_single_mode
from cookbook.exact.peaks import Landmark, maximise
from cookbook.model import Coordinates, Observations, Update, priors
from cookbook.model.choices import choose, require_proper_scale
from cookbook.model.solution import Groups, Solution
from cookbook.solutions.conjugate import Conjugacy
from cookbook.solutions.location import Bell


@dataclass(frozen=True, eq=False, repr=False)
class OverGaps(Solution):
    """A node is a gap and a value of sigma, which is 1 in a family that has none."""

    pair: Conjugacy | None
    """None for measurements."""
    times: Array
    order: Array
    counts: Array

    def __post_init__(self) -> None:
        level, n = self.priors["before"], len(self.data)
        if not (level.prior.proper or self.sums[1].all()):
            raise ImproperPosterior(
                f"The posterior is improper: one side may have no rows, and {level} has infinite "
                f"mass. Pass a proper prior, such as prior=cb.{level.role.example} in your units."
            )
        if not self.pair:
            require_proper_scale(
                self.priors["sigma"],
                growth_at_zero=-np.inf if self.misfit.all() else n - 2,
                decay=n - 2 * (not level.prior.proper),
                at_zero="one step fits the rows exactly",
                at_infinity=f"{counted(n, 'row')} cannot bound the noise",
            )

    @cached_property
    def origin(self) -> float:
        """Measurements are taken from their middle, so that squares of them keep their digits."""
        return 0.0 if self.pair else float(np.median(self.data.y))

    @cached_property
    def _y(self) -> Array:
        return self.data.y[self.order] - self.origin

    @cached_property
    def sums(self) -> Array:
        """The totals, and the numbers of rows, by side and gap."""
        sums, n = np.r_[0, self._y.cumsum()], self.counts
        return np.array([[sums[n], sums[-1] - sums[n]], [n, len(self.data) - n]])

    @cached_property
    def misfit(self) -> Array:
        """By gap, the sum of squares about each side's mean. Rounding error counts as none."""
        (total, n), squares = self.sums, np.sum(self._y**2)
        found = squares - (total**2 / np.maximum(n, 1)).sum(axis=0)
        return found * (found > 1e-13 * squares)

    @cached_property
    def log_constant(self) -> float:
        """The terms that no parameter enters, with the prior chance of a gap."""
        rows = len(self._y)
        own = self.pair.log_constant(self._y, np.ones(rows)) if self.pair else -rows * LOG_2PI / 2
        return float(own - np.log(len(self.times)))

    def _bell(self, total: Array, n: Array, sigma: Array) -> Bell:
        mean = self.origin + total / np.maximum(n, 1)
        return Bell(0, mean, POSITIVE.free(n) - 2 * np.log(sigma))

    def _level(self, prior: priors.Prior, total: Array, n: Array, sigma: Array) -> Any:
        """Its posterior."""
        if self.pair and (earlier := self.pair.earlier(prior)):
            return self.pair.updated(*earlier, total, n)
        return self._bell(total, n, sigma).posterior(*_normal(prior))

    def _by_gap(self, log_sigma: Array, prior: priors.Prior | None = None) -> Array:
        """The log evidence, by sigma and gap."""
        u, prior, rows = log_sigma[:, None], prior or self.priors["before"].prior, len(self._y)
        total, n = self.sums[:, :, None]
        if self.pair and (earlier := self.pair.earlier(prior)):
            sides = self.pair.log_evidence(*earlier, total, n)
            rest = np.zeros_like(u)
        else:
            sides = self._bell(total, n, np.exp(u)).log_evidence(*_normal(prior))
            rest = -rows * u - self.misfit * np.exp(-2 * u) / 2
        return sides.sum(axis=0) + rest + self.log_constant

    def _in_chunks(self, function: Callable[[Array], Array], log_sigma: Array) -> Array:
        parts = chunks(len(log_sigma), 4 * len(self.times))
        return np.concatenate([function(log_sigma[part]) for part in parts])

    @cached_property
    def _noise(self) -> Update:
        sizes = [x.std() for x in (np.diff(self._y), self._y) if len(x)]
        marks = [Landmark(np.log(size), len(self.data) ** -0.5) for size in sizes if size]
        prior = priors.Point(1) if self.pair else self.priors["sigma"].prior
        evidence = partial(self._in_chunks, lambda u: log_sum(self._by_gap(u)))
        return Update(prior, POSITIVE, evidence, marks)

    @cached_property
    def _nodes(self) -> tuple[Array, Array, Array]:
        """Log weights, gaps and sigmas."""
        log_sigma, log_weights = self._noise.nodes()
        log_sigma, log_weights = log_sigma[log_weights > -40], log_weights[log_weights > -40]
        joint = log_weights[:, None] + special.log_softmax(self._by_gap(log_sigma), axis=1)
        row, gap = np.nonzero(joint > -40)
        return joint[row, gap], gap, np.exp(log_sigma[row])

    def _at(self, time: Values, gap: Array, sigma: Array, less: Any = (0, 0)) -> Any:
        """The posterior of the level at these times, `less` a total and a number of rows."""
        early = time < self.times[gap]
        total, n = (np.where(early, *sums[:, gap]) for sums in self.sums)
        return self._level(self.priors["before"].prior, total - less[0], n - less[1], sigma)

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        log_weights, gap, sigma = self._nodes
        if name == "change":
            chances = np.bincount(gap, np.exp(log_weights), len(self.times))
            return Discrete(self.times, np.log(np.maximum(chances, 1e-300)))
        if name == "sigma":
            return self._noise.marginal
        return average(log_weights, self._at(-np.inf if name == "before" else np.inf, gap, sigma))

    @property
    def log_normaliser(self) -> float:
        return self._noise.log_evidence

    def coordinates(self) -> Coordinates:
        return Coordinates.around(*map(self.marginal, self.unknown("before", "after", "sigma")))

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        sigma = self._noise.marginal.rvs(n, rng)
        gaps = partial(Discrete, np.arange(len(self.times)))
        gap = self._in_chunks(lambda u: gaps(self._by_gap(u)).rvs(seed=rng), np.log(sigma))
        before, after = (self._at(time, gap, sigma).rvs(n, rng) for time in (-np.inf, np.inf))
        return self._named(before, after, sigma, gap)

    def _named(self, before: Values, after: Values, sigma: Values, gap: Values) -> Draws:
        noise = dict.fromkeys(self.unknown("sigma"), sigma)
        return {"before": before, "after": after, **noise, "change": self.times[gap]}

    def scores(self, rows: Observations) -> pointwise.Scores:
        log_weights, gap, sigma = self._nodes

        def some(part: slice) -> pointwise.Scores:
            y, at = rows.column("y")[part], partial(self._at, rows.column("time")[part], gap, sigma)
            if self.pair:
                return self.pair.scores(y, 1, at(), at((y, 1))).averaged(log_weights)
            return pointwise.normal(y, sigma, at()).averaged(log_weights)

        return pointwise.Scores(*np.hstack([*map(some, chunks(len(rows), len(gap)))]))

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        log_weights, gap, sigma = (values[self._nodes[0] > -20] for values in self._nodes)
        level, pair = self._at(rows.column("time"), gap, sigma), self.pair
        new = pair.under(1, level) if pair else Normal(level.mu, np.hypot(level.sigma, sigma))
        return average(log_weights, level), average(log_weights, new)

    def map(self) -> dict[str, Values]:
        return self._highest(self.priors["before"].prior, self._noise.prior)

    def mle(self) -> dict[str, Values]:
        flat = choose(priors.Flat(), priors.Flat(), "prior", self.priors["before"].role)
        return self._highest(flat.prior, priors.PowerLaw(0))

    def _highest(self, prior: priors.Prior, noise: priors.Prior) -> dict[str, Values]:
        total, n = self.sums[:, :, None]

        def profile(u: Array) -> tuple[Array, Array]:
            """The best levels. Likelihood × prior there is the evidence × their own density."""
            level = self._level(prior, total, n, np.exp(u)[:, None])
            peak = self.pair.peak(level) if self.pair else level.mu
            return peak, self._by_gap(u, prior) + level.logpdf(peak).sum(axis=0)

        def best(u: Array) -> Array:
            return profile(u)[1].max(axis=1) + noise.log_density(u) - u

        u = np.log(self._noise.marginal.median())
        if self.unknown("sigma"):
            u = maximise(partial(self._in_chunks, best), POSITIVE, self._noise.landmarks)
        with np.errstate(all="ignore"):
            levels, heights = profile(np.array([u]))
        if not np.isfinite(heights).all():
            raise no_single_mode("its density grows without limit as a level nears a bound")
        if np.sum(heights > heights.max() - 1e-9) > 1:
            raise no_single_mode("the change fits equally well at several times")
        before, after = levels[:, 0, heights.argmax()]
        return self._named(before, after, np.exp(u), heights.argmax())


def _normal(prior: priors.Prior) -> tuple[float | None, float]:
    """As a `Bell` takes it."""
    return getattr(prior, "mu", None), np.log(getattr(prior, "sigma", 1))
