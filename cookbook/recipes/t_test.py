"""The Bayesian t test of Rouder, Speckman, Sun, Morey and Iverson (2009), with its Bayes factor.

    y ~ Normal(mu + delta · sigma · side, sigma)

`side` is -½ and ½ for two groups, and 1 for one. The effect `delta` is in sds, so its prior needs
no units, and the improper priors on mu and sigma cancel from `test(delta=0)`.
"""

import numbers
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cookbook.analysis import Analysis
from cookbook.basics import Array, Draws, InputError, counted
from cookbook.exact import LOG_2PI, Marginal, Normal
from cookbook.inputs import Missing, Origin, read_rows
from cookbook.model import Axis, Declare, Form, Parameter, Recipe, priors, statistics
from cookbook.model.choices import Role, choose, choose_noise
from cookbook.model.declarations import Distribution
from cookbook.model.observations import Observations, unobserved
from cookbook.recipes.two_groups import read_two
from cookbook.solutions.standardised import Standardised

_USUAL = priors.Cauchy(0, 0.5**0.5, why="the usual medium scale of R's BayesFactor")


def t_test_model(
    measurements: Any, side: Any, delta_prior: Declare, sigma_prior: Declare, mu_prior: Declare
) -> Any:
    import pymc as pm

    with pm.Model(coords={"observation": range(len(measurements))}) as model:
        measurements = pm.Data("measurements", measurements, dims="observation")
        side = pm.Data("side", side, dims="observation")
        delta = delta_prior("delta")
        sigma = sigma_prior("sigma")
        mu = mu_prior("mu")
        difference = pm.Deterministic("difference", delta * sigma)
        pm.Normal(
            "y", mu=mu + difference * side, sigma=sigma, observed=measurements, dims="observation"
        )
    return model


def reduced_model(sums: Any, delta: Any, sigma_prior: Declare, mu_prior: Declare) -> Any:
    """In the difference, which unlike delta does not curve with sigma when the effect is large."""
    import pymc as pm

    with pm.Model() as model:
        difference, mu, sigma = pm.Flat("difference"), mu_prior("mu"), sigma_prior("sigma")
        n, side, mean, spread, slope, residual = (sums[i] for i in range(6))
        squares = (
            residual + spread * (difference - slope) ** 2 + n * (mean - mu - difference * side) ** 2
        )
        log_prior = pm.logp(delta(), difference / sigma) - pm.math.log(sigma)
        pm.Potential("y", log_prior - n * pm.math.log(sigma) - squares / sigma**2 / 2)
    return model


def t_test(
    a: object,
    b: object = None,
    paired: bool = False,
    prior: priors.Prior | None = None,
    *,
    mu: float | priors.Prior | None = None,
    sigma: float | priors.Prior | None = None,
    missing: Missing = "raise",
) -> Analysis:
    """Estimate the effect `delta`, in sds, and test it with `.test(delta=0)`.

    The `difference` is b minus a, between two groups with one `sigma` or between `paired` values.
    With no `b`, it is the mean of `a` minus the number `mu`, by default 0. For two groups `mu` is
    their midpoint, by default `Flat()`. `prior` is for `delta`, by default `Cauchy(0, √2/2)`.

    >>> before, after = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4], [1.9, 0.8, 1.1, 0.1, -0.1, 4.4]
    >>> t_test(before, after, paired=True).test(delta=0).strength
    'substantial'
    """
    if not isinstance(paired, bool | np.bool_) or (paired and b is None):
        raise InputError(f"paired is {paired!r}, but it must be False, or True with both a and b.")
    design = "paired" if paired else "one" if b is None else "two"
    data, origin = _read(design, a, b, missing)
    if len(np.unique(data.given["side"])) < 1 + (design == "two"):
        empty = "b" if len(data) and data.given["side"][0] < 0 else "a"
        raise InputError(f"{empty} is empty, so there is nothing to compare.")
    if design == "two":
        midpoint = choose(mu, priors.Flat(), "mu", Role.LOCATION, (priors.Flat, priors.Normal))
    else:
        mu = priors.Point(float(mu)) if isinstance(mu, numbers.Real) else mu
        midpoint = choose(mu, priors.Point(0), "mu", Role.LOCATION, (priors.Point,))
    kinds = priors.Normal, priors.Point, *priors.HEAVY
    delta = choose(prior, _USUAL, "prior", Role.LOCATION, kinds)
    chosen = {"delta": delta, "sigma": choose_noise(sigma, priors.Jeffreys()), "mu": midpoint}
    return Analysis(TTest(data, chosen, design), origin.dropped, origin)


def _read(design: str, a: object, b: object, missing: Missing) -> tuple[Observations, Origin]:
    if design == "two":
        data, origin = read_two(() if a is None else a, () if b is None else b, missing=missing)
        return Observations(data.y, {"side": data.given["group"] - 0.5}), origin
    if (b is None) != (design == "one"):
        raise InputError("Pass a alone for one sample, and both a and b for pairs.")
    rows = read_rows({"a": a} if b is None else {"a": a, "b": b}, missing=missing)
    y = rows["a"] if b is None else rows["b"] - rows["a"]
    return Observations(y, {"side": np.ones(len(y))}), Origin.of(rows)


@dataclass(frozen=True, eq=False, repr=False)
class TTest(Recipe):
    design: str

    function = t_test
    unit = "one measurement, or one pair's difference"
    meanings = {"difference": "difference in means", "delta": "standardised effect"}
    stated_by_default, usual_null = ("delta",), {"delta": 0}

    @property
    def description(self) -> str:
        n, later = len(self.data), int(np.sum(self.data.given["side"] > 0))
        data = {
            "one": counted(n, "measurement"),
            "paired": f"the differences in {counted(n, 'pair')}",
            "two": f"two groups of {n - later:,} and {later:,} measurements with one sd",
        }
        return f"a normal model, as in a t test, of {data[self.design]}"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        rest = {k: p for k, p in super().parameters.items() if k != "mu" or self.design == "two"}
        return {"delta": Parameter(), "difference": Parameter()} | rest

    def data_arguments(self) -> dict[str, Any]:
        y, side = self.data.y, self.data.given["side"]
        if self.design == "two":
            return {"a": y[side < 0], "b": y[side > 0]}
        return {"a": y} if self.design == "one" else {"a": 0 * y, "b": y, "paired": True}

    def joined(
        self, a: object = None, b: object = None, *, missing: Missing = "raise"
    ) -> tuple[dict[str, Any], int]:
        more, origin = _read(self.design, a, b, missing)
        return replace(self, data=self.data.followed_by(more)).data_arguments(), origin.dropped

    def model(self) -> partial[Any]:
        side = self.data.given["side"]
        return partial(t_test_model, measurements=self.data.y, side=side, **self.declared)

    @cached_property
    def solution(self) -> Standardised:
        return Standardised(self.data, self.priors)

    def axes(self) -> list[Axis]:
        return [Axis("difference"), *super().axes()[:0:-1]]

    def reduction(self) -> Form | None:
        if self.priors["delta"].known:
            return None
        prior, declared = self.priors["delta"].prior, self.declared
        del declared["delta_prior"]
        delta = partial(Distribution(f"{type(prior).__name__}.dist"), **prior.parameters)
        model = partial(reduced_model, sums=np.array(self.solution.sums), delta=delta, **declared)
        form = self.reduced(model, -len(self.data) * LOG_2PI / 2)

        def constrain(u: Array) -> Draws:
            draws = form.natural(u)
            return {"delta": draws["difference"] / self.complete(draws)["sigma"]} | draws

        return replace(form, constrain=constrain)

    def complete(self, draws: Draws) -> Draws:
        draws = super().complete(draws)
        if not {"delta", "sigma"} <= draws.keys():
            return draws
        return {"difference": draws["delta"] * draws["sigma"]} | draws

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        return self.complete(super().prior_draws(n, rng))

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        difference = draws["delta"] * draws["sigma"]
        return Normal(draws["mu"] + difference * rows.column("side"), draws["sigma"])

    def new_rows(self) -> Observations:
        """A new value in each group."""
        if self.design == "two":
            return unobserved({"side": np.array([-0.5, 0.5])}, ("a", "b"))
        return unobserved({"side": np.ones(1)})

    def statistics(self) -> dict[str, statistics.Statistic]:
        spread = statistics.spread_by_group(self.data.given["side"] > 0)
        return statistics.OF_MEASUREMENTS | ({"spread by group": spread} if spread else {})
