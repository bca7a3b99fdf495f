"""One effect in units of the noise:  y ~ Normal(mu + delta · sigma · side, sigma).

Given sigma, mu integrates out and leaves a bell in delta, which `Location` takes from there.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from cookbook.basics import Array, Draws, InputError, Values, counted
from cookbook.exact import LOG_2PI, Landmark, Marginal, Normal, average, pointwise
from cookbook.exact.reshaped import affine, with_tail
from cookbook.model import Coordinates, Groups, Observations, Solution, require_proper_scale
from cookbook.solutions.location import Bell, Location


class Sums(NamedTuple):
    n: float
    side: float
    mean: float
    spread: float
    """The sum of squares of the sides about their mean."""
    slope: float
    residual: float


class Standardised(Solution):
    def __post_init__(self) -> None:
        free = len(self.data) - (not self.priors["mu"].prior.proper)
        require_proper_scale(
            self.priors["sigma"],
            growth_at_zero=-np.inf if self.sums.residual else free,
            decay=free,
            at_zero="no two values of a group differ",
            at_infinity=f"{counted(len(self.data), 'value')} cannot bound the spread",
        )

    @cached_property
    def sums(self) -> Sums:
        side, y = self.data.given["side"], self.data.y
        parts = [y[side == value] for value in np.unique(side)]
        means = [part[0] + (part - part[0]).mean() for part in parts]
        residual = sum(len(part) * (part - part[0]).var() for part in parts)
        # Differences of decimals that are equal on paper differ by their rounding.
        residual *= residual > len(y) * (1e-14 * np.abs(y).max()) ** 2
        slope = means[-1] - means[0]
        return Sums(len(y), side.mean(), y.mean(), len(y) * side.var(), slope, residual)

    def _of_mu(self, log_sigma: Values) -> tuple[float, Values]:
        """The centre of its prior, and that prior's share of its precision."""
        prior = self.priors["mu"].prior.parameters
        if "sigma" not in prior:
            return prior.get("value", 0.0), np.full(np.shape(log_sigma), float(bool(prior)))
        log_odds = 2 * (log_sigma - np.log(prior["sigma"])) - np.log(self.sums.n)
        return prior["mu"], special.expit(log_odds)

    @cached_property
    def posterior(self) -> Location:
        (n, side, mean, spread, slope, residual), prior = self.sums, self.priors["mu"].prior

        def bell(u: Array) -> Bell:
            centre, share = self._of_mu(u)
            precision, gap = spread + n * share * side**2, mean - centre
            best = (spread * slope + n * share * side * gap) / precision
            squares = residual + spread * (best - slope) ** 2 + n * share * (gap - side * best) ** 2
            room = np.log(share) / 2 if prior.proper else u + (LOG_2PI - np.log(n)) / 2
            height = room - n * (u + LOG_2PI / 2) - squares * np.exp(-2 * u) / 2
            return Bell(height, best * np.exp(-u), np.log(precision))

        sizes = [residual / n, np.mean((self.data.y - prior.parameters.get("value", mean)) ** 2)]
        marks = [Landmark(np.log(size) / 2, (2 * n) ** -0.5) for size in sizes if size]
        both = self.priors["delta"].prior, self.priors["sigma"].prior
        return Location(both, bell, marks or [Landmark(0, 1)])

    def _mean_at(self, side: Values, log_sigma: Array, delta: Array, sd: Values) -> Normal:
        """Of mu + difference · side, given sigma and a normal delta."""
        (centre, share), sigma = self._of_mu(log_sigma), np.exp(log_sigma)
        lever = (side - (1 - share) * self.sums.side) * sigma
        level = centre + (1 - share) * (self.sums.mean - centre)
        own = sigma * np.sqrt((1 - share) / self.sums.n)
        return Normal(level + lever * delta, np.hypot(lever * sd, own))

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if name in ("delta", "sigma"):
            return self.posterior.marginals[name == "sigma"]
        if name == "difference" and (effect := self.priors["delta"]).known:
            return affine(self.posterior.marginals[1], 0, effect.prior.parameters["value"])
        log_weights, u, delta, sd = self.posterior.nodes
        if name == "mu":
            return self._tailed(average(log_weights, self._mean_at(0, u, delta, sd)))
        return self._tailed(average(log_weights, Normal(delta * np.exp(u), sd * np.exp(u))))

    def _tailed(self, marginal: Marginal) -> Marginal:
        """All that is in the data's units has the tail of sigma."""
        free = self.sums.n - (not self.priors["mu"].prior.proper)
        return with_tail(marginal, free + self.priors["sigma"].prior.tail_orders[1])

    @property
    def log_normaliser(self) -> float:
        return self.posterior.log_evidence

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        delta, sigma = self.posterior.draw(n, rng)
        mu = self._mean_at(0, np.log(sigma), delta, 0).rvs(n, rng)
        return {"delta": delta, "sigma": sigma, "mu": mu}

    def mle(self) -> dict[str, Values]:
        n, side, mean, spread, slope, residual = self.sums
        if not (sigma := self.priors["sigma"].prior.parameters.get("value", np.sqrt(residual / n))):
            raise InputError("The likelihood has no maximum until two values differ. Add data.")
        difference = slope if spread else mean - self._of_mu(0)[0]
        mu = mean - side * difference
        return {"delta": difference / sigma, "difference": difference, "sigma": sigma, "mu": mu}

    def scores(self, rows: Observations) -> pointwise.Scores:
        log_weights, *nodes = self.posterior.nodes
        sides, noise, found = rows.given["side"], np.exp(nodes[0]), np.empty((4, len(rows)))
        for side in np.unique(sides):
            mean = self._mean_at(side, *nodes)
            for row in np.flatnonzero(sides == side):  # which has tens of thousands of nodes
                given = pointwise.normal(rows.y[row, None, None], noise, mean)
                found[:, [row]] = given.averaged(log_weights)
        return pointwise.Scores(*found)

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        log_weights, *nodes = self.posterior.nodes
        mean = self._mean_at(rows.column("side"), *nodes)
        new = Normal(mean.mu, np.hypot(mean.sigma, np.exp(nodes[0])))
        return self._tailed(average(log_weights, mean)), self._tailed(average(log_weights, new))

    def coordinates(self) -> Coordinates:
        """The difference, then mu and sigma if they are unknown."""
        names = ["difference", *self.unknown("mu", "sigma")]
        found = Coordinates.around(*map(self.marginal, names))
        if names[-1] != "sigma":
            return found
        shares = np.array([1, 1 - self._of_mu(found.centre[-1])[1]][: len(names) - 1], float)
        return replace(found, factor=found.matrix).following(len(shares), shares)
