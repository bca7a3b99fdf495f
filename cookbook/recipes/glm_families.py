"""The regression families beyond the normal. With η = X·β:

    bernoulli, binomial     y ~ Binomial(trials, logistic(η))
    poisson                 y ~ Poisson(exposure · exp(η))
    negative_binomial       the same mean m, with variance m + overdispersion · m²
    student_t               y ~ StudentT(nu, η, sigma)

Each has a plain PyMC model, and a `Family` with what the fast path and the reference need.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import special

from cookbook.arrays import Array, Values
from cookbook.declarations import Declare
from cookbook.exact import counts, families
from cookbook.exact.condense import condense
from cookbook.exact.marginal import Marginal
from cookbook.recipes.rate import log_poisson_constant


def binomial_model(X: Any, y: Any, trials: Any, priors: dict[str, Declare]) -> Any:
    """Logistic regression. A yes-or-no outcome is a count out of one trial."""
    import pymc as pm

    with pm.Model(coords={"observation": range(len(y))}) as model:
        beta = pm.math.stack([prior(name) for name, prior in priors.items()])
        pm.Binomial("y", n=trials, logit_p=pm.math.dot(X, beta), observed=y, dims="observation")
    return model


def poisson_model(X: Any, y: Any, exposure: Any, priors: dict[str, Declare]) -> Any:
    """The log of the rate is linear in the predictors."""
    import pymc as pm

    with pm.Model(coords={"observation": range(len(y))}) as model:
        beta = pm.math.stack([prior(name) for name, prior in priors.items()])
        pm.Poisson(
            "y", mu=exposure * pm.math.exp(pm.math.dot(X, beta)), observed=y, dims="observation"
        )
    return model


def negative_binomial_model(
    X: Any, y: Any, exposure: Any, priors: dict[str, Declare], overdispersion_prior: Declare
) -> Any:
    """Counts that vary more than a Poisson allows."""
    import pymc as pm

    with pm.Model(coords={"observation": range(len(y))}) as model:
        beta = pm.math.stack([prior(name) for name, prior in priors.items()])
        alpha = 1 / overdispersion_prior("overdispersion")
        mean = exposure * pm.math.exp(pm.math.dot(X, beta))
        pm.NegativeBinomial("y", n=alpha, p=alpha / (alpha + mean), observed=y, dims="observation")
    return model


def student_t_model(
    X: Any, y: Any, nu: Any, priors: dict[str, Declare], sigma_prior: Declare
) -> Any:
    """Heavy-tailed noise, so that an outlier hardly moves the line."""
    import pymc as pm

    with pm.Model(coords={"observation": range(len(y))}) as model:
        beta = pm.math.stack([prior(name) for name, prior in priors.items()])
        sigma = sigma_prior("sigma")
        pm.StudentT(
            "y", nu=nu, mu=pm.math.dot(X, beta), sigma=sigma, observed=y, dims="observation"
        )
    return model


@dataclass(frozen=True, eq=False)
class Family:
    y: Array
    size: Array
    """Each row's trials, exposure, or degrees of freedom."""

    model: ClassVar[Callable[..., Any]]
    size_name: ClassVar[str]
    scale: ClassVar[str | None] = None

    @staticmethod
    def distribution(eta: Array, size: Array, scale: Values) -> Marginal:
        raise NotImplementedError

    @staticmethod
    def kernel(xp: Any, eta: Any, y: Any, size: Any, scale: Any, tally: Any) -> Any:
        """The log likelihood less `log_constant`, in NumPy or in `pytensor.tensor`."""
        raise NotImplementedError

    @property
    def log_constant(self) -> float:
        raise NotImplementedError

    @property
    def tally(self) -> Array | None:
        return None

    def working(self, eta: Array, scale: float) -> tuple[Array, Array]:
        """Each row's slope in η, and its weight in a step toward the mode."""
        raise NotImplementedError

    def guess(self) -> Array:
        """At η, from each row alone."""
        raise NotImplementedError

    def escapes(self) -> Array:
        """For each row, the direction in which η may go to infinity unpunished: 1, -1 or 0."""
        return np.zeros(len(self.y))


class Binomial(Family):
    model, size_name = staticmethod(binomial_model), "trials"

    @staticmethod
    def distribution(eta: Array, size: Array, scale: Values) -> Marginal:
        return counts.Binomial(size, special.expit(eta))

    @staticmethod
    def kernel(xp: Any, eta: Any, y: Any, size: Any, scale: Any, tally: Any) -> Any:
        softplus = (
            np.maximum(eta, 0) + np.log1p(np.exp(-abs(eta))) if xp is np else xp.softplus(eta)
        )
        return (y * eta - size * softplus).sum(axis=-1)

    @property
    def log_constant(self) -> float:
        return float(counts.log_choose(self.size, self.y).sum())

    def working(self, eta: Array, scale: float) -> tuple[Array, Array]:
        p, q = special.expit(eta), special.expit(-eta)
        return self.y * q - (self.size - self.y) * p, self.size * p * q

    def guess(self) -> Array:
        return special.logit((self.y + 0.5) / (self.size + 1))

    def escapes(self) -> Array:
        return (self.y == self.size) * 1.0 - (self.y == 0)


class Poisson(Family):
    model, size_name = staticmethod(poisson_model), "exposure"

    @staticmethod
    def distribution(eta: Array, size: Array, scale: Values) -> Marginal:
        return counts.Poisson(size * np.exp(np.minimum(eta, 300)))

    @staticmethod
    def kernel(xp: Any, eta: Any, y: Any, size: Any, scale: Any, tally: Any) -> Any:
        return (y * eta - size * xp.exp(eta)).sum(axis=-1)

    @property
    def log_constant(self) -> float:
        return log_poisson_constant(self.y, self.size)

    def working(self, eta: Array, scale: float) -> tuple[Array, Array]:
        mean = self.size * np.exp(eta)
        excess = 1 + scale * mean if self.scale else 1
        return (self.y - mean) / excess, mean / excess

    def guess(self) -> Array:
        return np.log((self.y + 0.5) / self.size)

    def escapes(self) -> Array:
        return -1.0 * (self.y == 0)


class NegativeBinomial(Poisson):
    model, scale = staticmethod(negative_binomial_model), "overdispersion"  # type: ignore[assignment]

    @staticmethod
    def distribution(eta: Array, size: Array, scale: Values) -> Marginal:
        return counts.NegativeBinomial(size * np.exp(np.minimum(eta, 300)), 1 / scale)

    @cached_property
    def tally(self) -> Array:  # type: ignore[override]
        """A few counts that stand for all in Σ log Γ, padded so that their shape seldom changes."""
        table = np.array(condense(self.y, np.ones(len(self.y))))
        return np.pad(table, ((0, 0), (0, 64 - table.shape[1] % 64)))

    @staticmethod
    def kernel(xp: Any, eta: Any, y: Any, size: Any, scale: Any, tally: Any) -> Any:
        # log Γ(y + 1/φ) - log Γ(1/φ) + y·log φ, by Stirling's series where that would cancel.
        k, gammaln = tally[0], special.gammaln if xp is np else xp.gammaln
        direct = gammaln(k + 1 / scale) - gammaln(1 / scale) + k * xp.log(scale)
        series = (
            (k + 1 / scale - 0.5) * xp.log1p(k * scale) - k - k * scale**2 / (12 + 12 * k * scale)
        )
        ways = (tally[1] * xp.where(scale < 1e-3, series, direct)).sum(axis=-1)
        return ways + (y * eta - (y + 1 / scale) * xp.log1p(scale * size * xp.exp(eta))).sum(
            axis=-1
        )


class StudentT(Family):
    model, size_name, scale = staticmethod(student_t_model), "nu", "sigma"

    @staticmethod
    def distribution(eta: Array, size: Array, scale: Values) -> Marginal:
        return families.StudentT(size, eta, scale)

    @staticmethod
    def kernel(xp: Any, eta: Any, y: Any, size: Any, scale: Any, tally: Any) -> Any:
        tails = (size + 1) / 2 * xp.log1p(((y - eta) / scale) ** 2 / size)
        return -(tails + xp.log(scale)).sum(axis=-1)

    @property
    def log_constant(self) -> float:
        return float(families.StudentT(self.size, 0, 1).logpdf(0).sum())

    def working(self, eta: Array, scale: float) -> tuple[Array, Array]:
        weight = (self.size + 1) / (self.size * scale**2 + (self.y - eta) ** 2)
        return weight * (self.y - eta), weight

    def guess(self) -> Array:
        return self.y


FAMILIES: dict[str, type[Family]] = {
    "bernoulli": Binomial,
    "binomial": Binomial,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "student_t": StudentT,
}
