"""The posterior of a population's mean `mu` and spread `tau`, when neither integrates out.

Nodes and likelihoods take the free value u of `mu`, and log tau. Under a `Capped` prior the
quadrature itself runs over tau's share of its ceiling, in which the density has no edge.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from cookbook.basics import Array, Values, log_sum
from cookbook.exact import POSITIVE, UNIT, Landmark, Marginal, Scaled, Support, blend, evaluate
from cookbook.exact.plane import LogDensity2, rule
from cookbook.exact.quadrature import Quadrature, integrate
from cookbook.model import Choice, Coordinates, require_proper_scale
from cookbook.model.defaults import Capped
from cookbook.model.priors import Point, Prior
from cookbook.solutions.pair import Nodes, Pair, Piece


def require_spread(tau: Choice, decay: float, unbounded: str) -> None:
    """Refuse a prior on the groups' spread that leaves no posterior."""
    alike = "no data can rule out that the groups are all alike"
    require_proper_scale(tau, growth_at_zero=0, decay=decay, at_zero=alike, at_infinity=unbounded)


@dataclass(frozen=True, eq=False)
class Population:
    mu_prior: Prior
    tau_prior: Prior
    support: Support
    """Of `mu`."""
    log_likelihood: LogDensity2
    landmarks: tuple[Landmark, Landmark]
    blur: LogDensity2
    """How far the free `mu` must move to shift the population by its own width."""
    neck: Landmark
    """The posterior of the free `mu` if tau were 0."""

    def log_tau(self, u: Values, v: Values) -> Values:
        """From the two values that are integrated over, and sampled."""
        cap = self.tau_prior
        return cap.log_ceiling(u) + special.log_expit(v) if isinstance(cap, Capped) else v

    @cached_property
    def pair(self) -> Pair:
        prior, support, (mean, spread) = self.tau_prior, POSITIVE, self.landmarks
        if isinstance(prior, Capped):
            share = min(np.exp(spread.centre - prior.log_ceiling(mean.centre)), 0.9)
            prior, support, spread = prior.share, UNIT, Landmark(UNIT.free(share), spread.width)
        return Pair(
            (self.mu_prior, prior),
            (self.support, support),
            lambda u, v: self.log_likelihood(u, self.log_tau(u, v)),
            ([mean], [spread]),
            lambda u, v: self.blur(u, self.log_tau(u, v)),
            self.neck,
        )

    @property
    def mu(self) -> Marginal:
        return self.pair.marginals[0]

    @cached_property
    def tau(self) -> Marginal:
        if not isinstance(cap := self.tau_prior, Capped):
            return self.pair.marginals[1]
        if self.support is POSITIVE:
            return Scaled(self.pair.marginals[1], cap.upper)
        shares, pieces = self.pair.pieces
        parts = zip(self.mu_prior.parts, pieces, strict=True)
        return blend(shares, [self._tau_of_chances(cap, mu, piece) for (_, mu), piece in parts])

    def _tau_of_chances(self, cap: Capped, prior: Prior, piece: Piece[Nodes]) -> Marginal:
        """The ceiling falls as mu leaves ½, so each tau confines the log odds to ±reach."""
        mu, share = piece.marginals
        if isinstance(prior, Point):
            return Scaled(share, np.exp(cap.log_ceiling(UNIT.free(prior.value))))
        assert isinstance(mu, Quadrature) and isinstance(share, Quadrature)
        (centre, width), top = mu.peaks[0], cap.log_ceiling(0.0)
        (x, log_widths), softness = rule(mu, 0.12, neck=self.neck), min(width, 1) / 2

        def log_density(t: Array) -> Array:
            """At the log odds of tau over its highest ceiling."""
            below = special.log_expit(t)[:, None]
            reach = np.log1p(np.sqrt(-np.expm1(4 * below))) - 2 * below
            # Nodes beyond either edge are folded in smoothly, and so crowd against it.
            left, right = (x + reach) / softness, (x - reach) / softness
            u = x + softness * (np.logaddexp(0, -left) - np.logaddexp(0, right))
            folding = special.log_expit(left) + special.log_expit(-right)
            folding += np.log(-np.expm1(-2 * reach / softness))
            priors = prior.log_density(u) + cap.log_given(u, top + below)
            terms = priors + self.log_likelihood(u, top + below) + folding + log_widths
            return log_sum(terms) + special.log_expit(-t)

        typical = UNIT.free(np.exp(self.log_tau(centre, share.peaks[0].centre) - top))
        marks = [Landmark(typical, share.peaks[0].width)]
        return Scaled(integrate(log_density, UNIT, marks), np.exp(top))

    @cached_property
    def nodes(self) -> Nodes:
        u, v, log_weights = self.pair.nodes
        return u, self.log_tau(u, v), log_weights

    @cached_property
    def fine_nodes(self) -> Nodes:
        """For a group's cdf, which is nearly a step in `mu` wherever `tau` is small."""
        u, v, log_weights = self.pair.fine_nodes
        return u, self.log_tau(u, v), log_weights

    def natural(self, u: Array, v: Array) -> dict[str, Array]:
        return {"mu": self.support.natural(u), "tau": np.exp(self.log_tau(u, v))}

    def coordinates(self) -> Coordinates:
        """For sampling whichever of the `pair` are unknown."""
        mu, spread = self.pair.marginals
        if isinstance(self.tau_prior, Point):
            return Coordinates.around(mu)
        if isinstance(self.mu_prior, Point):
            return Coordinates.around(spread)
        typical = self.pair.solve(self.mu_prior, Point(spread.median())).marginals[0]
        return self._funnelled(Coordinates.around(typical, spread), spread)

    def _funnelled(self, around: Coordinates, spread: Marginal) -> Coordinates:
        """The funnel that best follows the mean and the sd of `mu` across the range of `tau`."""
        levels = special.ndtr(np.array([0, -3, -2, -1, 1, 2, 3]))
        v = spread.support.free(spread.ppf(levels))[:, None]
        t = np.linspace(-9, 9, 241)
        u = around.centre[0] + around.factor[0] * np.sinh(t) / 10
        log_prior, log_likelihood = self.mu_prior.log_density, self.pair.log_likelihood
        heights = evaluate(lambda u: log_prior(u) + log_likelihood(u, v), u)
        weights = special.softmax(heights + np.log(np.cosh(t)), axis=1)
        mean = weights @ u
        variance = (weights * (u - mean[:, None]) ** 2).sum(axis=1) + np.diff(u).min() ** 2

        share, floor = np.linspace(0, 1, 41)[:, None, None] ** 0.5, np.geomspace(1, 1e-4, 80)
        gain = 1 / (floor[:, None] + (1 - floor[:, None]) * np.exp(2 * (v - v[0]).T))
        ratio = 1 / (share * gain + 1 - share)
        misfit = (np.log(ratio * variance[0] / variance) ** 2).sum(axis=-1)
        i, j = np.unravel_index(misfit.argmin(), misfit.shape)
        lever, drift = (gain[j] - 1) * ratio[i, j], (mean - mean[0]) / around.factor[0]
        pull = (lever / variance) @ drift / ((lever**2 + 1e-3) @ (1 / variance))
        return around.following(1, share[i].item(), pull, floor[j])
