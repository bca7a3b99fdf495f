"""The default priors that depend on another parameter, and so have no name in PyMC.

docs/priors.md gives the reason for each, and `make defaults` the evidence.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from cookbook.basics import Array, Draws, Values
from cookbook.exact import POSITIVE, UNIT, Landmark
from cookbook.model import declarations, priors
from cookbook.model.priors import Prior

SAVED = "the default when this fit was saved"
"""The reason given for a default prior that comes from a file."""


@dataclass(frozen=True, repr=False)
class Correlated(priors.Normal):
    """One slope's share of a multivariate normal prior, whose correlations the design sets."""

    def __repr__(self) -> str:
        return f"Normal(mu=0, sigma={self.sigma:.4g}), correlated with related slopes"


@dataclass(frozen=True, repr=False)
class Dependent(Prior):
    """A prior on `tau` that may be scaled by another parameter."""

    support = POSITIVE
    joint = True

    @property
    def landmarks(self) -> list[Landmark]:
        return []

    def draw(self, others: Draws, n: int, rng: np.random.Generator) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class NoiseScaled(Dependent):
    """tau / sigma ~ HalfCauchy(`beta`)."""

    beta: float

    @property
    def tail_orders(self) -> tuple[float, float]:
        return 1, 1

    def log_given(self, log_sigma: Values, log_tau: Values) -> Values:
        return priors.HalfCauchy(self.beta).log_density(log_tau - log_sigma)

    def draw(self, others: Draws, n: int, rng: np.random.Generator) -> Array:
        return others["sigma"] * self.beta * np.abs(rng.standard_cauchy(n))

    def pymc(self) -> partial[Any]:
        return partial(declarations.noise_scaled, beta=self.beta)

    def __repr__(self) -> str:
        return f"HalfCauchy(beta={self.beta:.4g} × sigma)"


@dataclass(frozen=True, repr=False)
class Capped(Dependent):
    """HalfNormal(`sigma`), cut off at `upper`.

    A gamma population with a large `tau` has nearly all of its members far below its mean, so J
    groups make the likelihood fall only as mu^(-J / tau²). Without a cap, no prior on mu that is
    free of units leaves it a finite mean.
    """

    sigma: float
    upper: float

    @classmethod
    def for_groups(cls, sizes: Array) -> "Capped":
        """Under Jeffreys' prior on mu, a finite variance needs J / tau² above 2½."""
        return cls(1, math.sqrt(max(int(np.sum(sizes > 0)), 1) / 3))

    @property
    def share(self) -> "_Share":
        """The prior on tau over its ceiling."""
        return _Share(self.sigma / self.upper)

    def log_ceiling(self, u: Values) -> Values:
        """At the free value of mu."""
        return math.log(self.upper) + np.zeros_like(u)

    def log_given(self, u: Values, log_tau: Values) -> Values:
        """The density of log tau, below the ceiling."""
        return self.share.of_log(log_tau - self.log_ceiling(u))

    def draw(self, others: Draws, n: int, rng: np.random.Generator) -> Array:
        width = math.sqrt(2) * self.sigma / self.upper
        share = width * special.erfinv(rng.random(n) * math.erf(1 / width))
        return share * np.exp(self.log_ceiling(UNIT.free(others["mu"]).clip(-700, 700)))

    def widened(self, factor: float) -> Prior:
        return replace(self, why=None, sigma=self.sigma * factor, upper=self.upper * factor)

    def pymc(self) -> partial[Any]:
        return partial(declarations.capped, **self.parameters)

    def __repr__(self) -> str:
        return f"HalfNormal(sigma={self.sigma:g}) up to {self.upper:.4g}"


@dataclass(frozen=True, repr=False)
class CappedForChances(Capped):
    """The same, in units of 1 / √(odds + 1 / odds), where the odds are those of mu.

    For rare events, tau in these units is the population's sd over its mean, as it is for rates.
    """

    def log_ceiling(self, u: Values) -> Values:
        return math.log(self.upper) - np.logaddexp(u, -u) / 2

    def pymc(self) -> partial[Any]:
        return partial(declarations.capped_for_chances, **self.parameters)

    def __repr__(self) -> str:
        return f"{super().__repr__()}, over √(odds + 1 / odds)"


@dataclass(frozen=True, repr=False)
class _Share(Prior):
    """HalfNormal(`sigma`), cut off at 1."""

    sigma: float
    support = UNIT

    @property
    def landmarks(self) -> list[Landmark]:
        return [Landmark(float(UNIT.free(min(self.sigma, 0.5))), 1)]

    def of_log(self, log_share: Values) -> Values:
        kept = math.erf(1 / (math.sqrt(2) * self.sigma))
        return priors.HalfNormal(self.sigma).log_density(log_share) - math.log(kept)

    def log_density(self, u: Values) -> Values:
        return self.of_log(special.log_expit(u)) + special.log_expit(-u)


KINDS: dict[str, type[Prior]] = {
    kind.__name__: kind
    for kind in (Correlated, NoiseScaled, Capped, CappedForChances, priors.PowerLaw)
}
"""The priors that a saved fit may hold, beside those that a user can name."""
