"""The mean of repeated measurements.

    y ~ Normal(mu, sigma)

With sigma known and mu ~ Normal(m, s), precisions add, and the mean is their weighted average:

    1 / sd² = 1 / s² + n / sigma²        mean = sd² · (m / s² + n·ȳ / sigma²)

With sigma unknown and the default priors, (mu - ȳ) / (s / √n) is Student's t on n - 1 degrees of
freedom, as in the classical interval. Other priors need quadrature over sigma.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cookbook import priors, statistics
from cookbook.analysis import Analysis
from cookbook.arrays import Array, Draws, Values
from cookbook.choices import Role, choose, choose_noise, declared_priors, require_proper_scale
from cookbook.declarations import Declare
from cookbook.errors import ImproperPosterior, InputError
from cookbook.exact import pointwise
from cookbook.exact.conditionals import GIBBS_MEANS, GIBBS_SCALES, draw_mean, draw_scale
from cookbook.exact.families import LOG_2PI, InverseChi, Normal, StudentT
from cookbook.exact.hpd import no_single_mode
from cookbook.exact.location import Bell, Location
from cookbook.exact.marginal import Marginal
from cookbook.exact.mixture import average
from cookbook.exact.peaks import Landmark
from cookbook.exact.support import POSITIVE, REAL
from cookbook.form import Axis, Form
from cookbook.inputs import Missing, read_rows
from cookbook.observations import Observations
from cookbook.origin import Origin
from cookbook.phrases import counted
from cookbook.recipe import Conditional, Groups, Parameter, Recipe


def normal_mean_model(y: Any, mu_prior: Declare, sigma_prior: Declare) -> Any:
    """Measurements scatter around `mu` with standard deviation `sigma`."""
    import pymc as pm

    with pm.Model(coords={"observation": range(len(y))}) as model:
        mu = mu_prior("mu")
        sigma = sigma_prior("sigma")
        pm.Normal("y", mu=mu, sigma=sigma, observed=y, dims="observation")
    return model


def reduced_model(n: Any, mean: Any, spread: Any, mu_prior: Declare, sigma_prior: Declare) -> Any:
    """The same posterior from three numbers. `spread`² is the sum of squared deviations."""
    import pymc as pm

    with pm.Model() as model:
        mu = mu_prior("mu")
        sigma = sigma_prior("sigma")
        squares = (spread / sigma) ** 2 + n * ((mu - mean) / sigma) ** 2
        pm.Potential("y", -n * pm.math.log(sigma) - squares / 2)
    return model


def normal_mean(
    y: object,
    sigma: float | priors.Prior | None = None,
    prior: priors.Prior | None = None,
    *,
    missing: Missing = "raise",
) -> Analysis:
    """Estimate the mean `mu` of the measurements `y`.

    `sigma` is their standard deviation: a number if it is known, or else its prior, by default
    `Jeffreys()`. `prior` is for `mu`, and by default `Flat()`.

    >>> normal_mean([99, 100, 101], sigma=1, prior=priors.Normal(0, 100)).exact()["mu"]
    <Normal(99.9967, 0.577341): mean 100, sd 0.5773, 95% between 98.87 and 101.1>
    """
    rows = read_rows({"y": y}, missing=missing)
    chosen = {
        "mu": choose(prior, priors.Flat(), "prior", Role.LOCATION),
        "sigma": choose_noise(sigma, priors.Jeffreys()),
    }
    return Analysis(NormalMean(Observations(rows["y"]), chosen), rows.dropped, Origin.of(rows))


@dataclass(frozen=True, eq=False, repr=False)
class NormalMean(Recipe):
    name = "normal_mean"
    unit = "one measurement"

    def __post_init__(self) -> None:
        (n, _, spread), mu = self.sufficient, self.priors["mu"]
        if not n and not mu.prior.proper:
            raise ImproperPosterior(
                f"The posterior is improper: there are no observations, and {mu} has infinite "
                "mass. Add data, or pass a proper prior such as prior=cb.Normal(0, 10)."
            )
        fixed_elsewhere = mu.known and n and self.data.y[0] != mu.prior.parameters["value"]
        few = (
            "the observations are all equal"
            if n > 1
            else f"there is only {counted(n, 'observation')}"
        )
        require_proper_scale(
            self.priors["sigma"],
            growth_at_zero=-np.inf if spread or fixed_elsewhere else max(n - (not mu.known), 0),
            decay=n - (not mu.prior.proper),
            at_zero=few if n else "there are no observations",
            at_infinity=f"{counted(n, 'observation')} cannot bound the spread",
        )

    @cached_property
    def sufficient(self) -> tuple[int, float, float]:
        """n, the mean, and the root of the sum of squared deviations."""
        y = self.data.y
        if not len(y):
            return 0, 0.0, 0.0
        offsets = y - y[0]  # exact for data near 1e9, and exactly zero if they are all equal
        return len(y), float(y[0] + offsets.mean()), float(np.sqrt(len(y)) * offsets.std())

    @cached_property
    def posterior(self) -> Location:
        n, mean, spread = self.sufficient
        log_n, log_spread = POSITIVE.free([n, spread])

        def bell(log_sigma: Array) -> Bell:
            squares = np.exp(2 * (log_spread - log_sigma))
            return Bell(-n * (log_sigma + LOG_2PI / 2) - squares / 2, mean, log_n - 2 * log_sigma)

        peak = Landmark(log_spread - log_n / 2, (2 * n) ** -0.5) if spread else Landmark(0, 1)
        return Location(self.priors["mu"].prior, self.priors["sigma"].prior, bell, [peak])

    @cached_property
    def classical(self) -> InverseChi | None:
        """The posterior of sigma, where the priors are flat enough to give it a closed form."""
        (n, _, spread), sigma = self.sufficient, self.priors["sigma"].prior
        if self.priors["mu"].prior.proper or not isinstance(sigma, priors.PowerLaw):
            return None
        freedom = n - 2 - sigma.exponent
        return InverseChi(freedom, spread / np.sqrt(freedom))

    @property
    def description(self) -> str:
        return f"a normal model of {counted(len(self.data), 'measurement')}"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"mu": Parameter()} | (
            {} if self.priors["sigma"].known else {"sigma": Parameter(POSITIVE)}
        )

    def model(self) -> partial[Any]:
        return partial(normal_mean_model, y=self.data.y, **declared_priors(self.priors))

    def form(self) -> Form:
        n, mean, spread = self.sufficient
        model = partial(
            reduced_model, n=float(n), mean=mean, spread=spread, **declared_priors(self.priors)
        )
        axes = [Axis("mu", REAL), Axis("sigma", POSITIVE)]
        unknown = [axis for axis in axes if not self.priors[axis.name].known]
        return Form(model, unknown, self.posterior.coordinates(), log_constant=-n * LOG_2PI / 2)

    def conditionals(self, blocked: bool) -> list[Conditional]:
        (n, mean, spread), mu, sigma = (
            self.sufficient,
            self.priors["mu"].prior,
            self.priors["sigma"].prior,
        )
        if not (isinstance(mu, GIBBS_MEANS) and isinstance(sigma, GIBBS_SCALES)):
            return super().conditionals(blocked)

        def mu_given_sigma(state: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
            return {"mu": draw_mean(mu, mean, n / state["sigma"] ** 2, rng)}

        def sigma_given_mu(state: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
            squares = spread**2 + n * (state["mu"] - mean) ** 2
            return {"sigma": draw_scale(sigma, state["sigma"], n, squares, rng)}

        return [mu_given_sigma] if self.priors["sigma"].known else [mu_given_sigma, sigma_given_mu]

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if (sigma := self.classical) is None:
            return self.posterior.mu if name == "mu" else self.posterior.scale
        n, mean, _ = self.sufficient
        return StudentT(sigma.nu, mean, sigma.scale / np.sqrt(n)) if name == "mu" else sigma

    @property
    def log_normaliser(self) -> float:
        return self.posterior.log_evidence

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return dict(zip(("mu", "sigma"), self.posterior.draw(n, rng), strict=True))

    def log_posterior(self, draws: Draws) -> Array:
        return self.posterior.log_posterior(draws["mu"], draws["sigma"])

    def map(self) -> dict[str, Values]:
        n, _, spread = self.sufficient
        if n and not spread and self.priors["sigma"].prior.tail_orders[0] <= n:
            raise no_single_mode("its density grows without limit as sigma goes to 0")
        return dict(zip(("mu", "sigma"), self.posterior.mode(), strict=True))

    def mle(self) -> dict[str, Values]:
        n, mean, spread = self.sufficient
        if not (spread or (n and self.priors["sigma"].known)):
            raise InputError(
                "The likelihood has no maximum until two observations differ. Add data."
            )
        return {"mu": mean, "sigma": spread / np.sqrt(n)}

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        return Normal(draws["mu"] + np.zeros((len(rows), 1)), draws["sigma"])

    def scores(self, rows: Observations) -> pointwise.Scores:
        log_weights, log_sigma, mean, sd = self.posterior.nodes
        return pointwise.normal(rows.column("y"), np.exp(log_sigma), Normal(mean, sd)).averaged(
            log_weights
        )

    def statistics(self) -> dict[str, statistics.Statistic]:
        return {
            "minimum": statistics.minimum,
            "maximum": statistics.maximum,
            "skewness": statistics.skewness,
            "dispersion": statistics.dispersion,
        }

    def new_rows(self) -> Observations:
        return Observations(np.array([np.nan]))

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        if sigma := self.classical:
            n, mean, _ = self.sufficient
            return self.marginal("mu"), StudentT(sigma.nu, mean, sigma.scale * np.sqrt(1 + 1 / n))
        log_weights, log_sigma, means, sds = self.posterior.nodes
        return self.marginal("mu"), average(
            log_weights, Normal(means, np.hypot(sds, np.exp(log_sigma)))
        )

    def data_arguments(self) -> dict[str, Any]:
        return {"y": self.data.y}

    def joined(self, y: object, *, missing: Missing = "raise") -> tuple[dict[str, Any], int]:
        more = read_rows({"y": y}, missing=missing)
        return {"y": np.append(self.data.y, more["y"])}, more.dropped
