"""Generalised linear models. The families and their PyMC code are in `glm_families`.

None has an exact posterior. Fits are checked against importance sampling from a Laplace
approximation, which has an error of its own and says when it cannot be trusted. The default prior
under a link is in `slopes`.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from cookbook import priors, statistics
from cookbook.arrays import Array, Draws, Values
from cookbook.choices import choose_noise
from cookbook.errors import ImproperPosterior, InputError
from cookbook.exact.gaussian import column_norms, least_squares, triangle
from cookbook.exact.hpd import no_single_mode
from cookbook.exact.laplace import Ellipse, Surface
from cookbook.exact.marginal import Marginal
from cookbook.exact.penalty import Penalty
from cookbook.form import Coordinates, Form
from cookbook.inputs import read_rows
from cookbook.observations import Observations
from cookbook.options import positive_number
from cookbook.phrases import listed
from cookbook.recipe import Weighted
from cookbook.recipes.glm_families import FAMILIES, Family
from cookbook.recipes.linear import default_noise, require_proper_noise
from cookbook.recipes.predictors import Regression, Table
from cookbook.recipes.slopes import default_slopes

_SMALL = 1000  # rows; with more, the posterior is close to normal and evaluations are dear


def reduced_model(
    X: Any, y: Any, size: Any, tally: Any, kernel: Any, coefficients: Any, **scale: Any
) -> Any:
    """The same posterior, without the terms of the likelihood that never change."""
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        eta = X @ coefficients()
        spread = next((prior(name.removesuffix("_prior")) for name, prior in scale.items()), None)
        pm.Potential("y", kernel(pt, eta, y, size, spread, tally))
    return model


def generalised(table: Table, scale: object) -> "Generalised":
    X = table.design.X
    if table.family == "student_t":
        size = np.full(len(X), positive_number(table.options.get("nu", 4), "nu"))
        chosen = table.coefficient_priors()
        noise = choose_noise(scale, default_noise(X, [choice.prior for choice in chosen.values()]))
        return Generalised(
            table.observations(size=size), table.with_scales(chosen, sigma=noise), table
        )

    chosen = table.coefficient_priors(default_slopes(table.design).__getitem__)
    if table.family == "negative_binomial":
        extra = choose_noise(scale, priors.Exponential(1), "overdispersion")
        if not extra.prior.proper:
            raise ImproperPosterior(
                f"The posterior may be improper under overdispersion={extra}, as counts cannot "
                "rule out that it is 0 or huge. Pass a proper prior such as cb.Exponential(1)."
            )
        chosen = table.with_scales(chosen, overdispersion=extra)
    y, size = _checked_counts(table)
    return Generalised(replace(table.observations(size=size), y=y), chosen, table)


def _checked_counts(table: Table) -> tuple[Array, Array]:
    design, column = table.design, table.size_column
    if table.family == "binomial" and column is None:
        raise InputError('family="binomial" needs trials=, the column that each count is out of.')
    outcome = pd.Series(design.y, design.frame.index)
    sizes = {} if column is None else {column: design.frame[column]}
    rows = read_rows({design.response: outcome} | sizes)
    y = rows.counts(design.response, "For rates or shares, pass counts with exposure= or trials=.")
    size = np.ones(len(y)) if column is None else Regression.checked_sizes(table, rows)
    if table.family == "binomial":
        rows.require(design.response, y <= size, f"that is more than its {column}. Check both.")
    rows.require(design.response, (size > 0) | (y == 0), f"its {column} is 0. Check both.")
    return y, size


@dataclass(frozen=True, eq=False, repr=False)
class Generalised(Regression):
    def __post_init__(self) -> None:
        r = triangle(self._used.given["X"], self._used.y)
        self.require_identified(r)
        if runaway := self._runaway(self.penalty.flat):
            raise ImproperPosterior(
                f"The posterior is improper: {runaway}, and a flat prior does not stop that. Pass "
                "proper priors, such as intercept=cb.Normal(0, 10) and slopes=cb.Normal(0, 2.5)."
            )
        if self.scales == ["sigma"]:
            require_proper_noise(self, r)
            if self._mode[1] < self._log_scale - 20:
                raise ImproperPosterior(
                    "The posterior is improper: most rows lie exactly on one line, so the mass of "
                    "sigma runs off to zero. Pass sigma as a known number, or a larger nu."
                )

    @cached_property
    def _used(self) -> Observations:
        """A row with no trials or no exposure says nothing."""
        informative = self.data.given["size"] > 0
        return self.data if informative.all() else self.data.take(np.flatnonzero(informative))

    @cached_property
    def family(self) -> Family:
        return FAMILIES[self.table.family](self._used.y, self._used.given["size"])

    def _runaway(self, among: Array) -> str | None:
        """Whether the likelihood rises for ever along some mix of the coefficients `among`."""
        escapes, X = self.family.escapes(), self._used.given["X"][:, among]
        if not (among.any() and escapes.any()):
            return None
        if np.all(X == 1):  # only an intercept, which needs no linear programme
            direction = np.ones(1) * (abs(escapes.mean()) == 1)
        else:
            from scipy.optimize import linprog

            X = X / column_norms(X) * np.sqrt(len(X))
            gains = np.unique((escapes[:, None] * X)[escapes != 0], axis=0)
            pinned = np.unique(X[escapes == 0], axis=0)
            zeros = np.zeros(len(gains)), np.zeros(len(pinned))
            best = linprog(-gains.sum(axis=0), -gains, zeros[0], pinned, zeros[1], bounds=(-1, 1))
            direction = best.x if best.success and best.fun < -1e-6 else np.zeros(X.shape[1])
        names = np.array(self.columns)[among][np.abs(direction) > 1e-9]
        cause = "the outcomes are separated, or all alike"
        return f"{cause}, so {listed(names)} can grow without limit" if len(names) else None

    @cached_property
    def _log_scale(self) -> float:
        """The known scale, or a first guess at it."""
        if self.family.scale is None:
            return 0.0
        prior = self.priors[self.family.scale].prior
        if isinstance(prior, priors.Point):
            return np.log(prior.value)
        if self.family.scale == "sigma" and (
            residual := least_squares(triangle(self.data.given["X"], self.data.y))[1]
        ):
            return np.log(residual / np.sqrt(len(self.data)))
        return prior.landmarks[0].centre if prior.landmarks else 0.0

    @cached_property
    def surface(self) -> Surface:
        family, constant = self.family, self.family.log_constant

        def log_likelihood(eta: Array, scale: Values) -> Array:
            return family.kernel(np, eta, family.y, family.size, scale, family.tally) + constant

        scale_prior = self.priors[self.scales[0]].prior.log_density if self.scales else None
        return Surface(
            self._used.given["X"], self.penalty, log_likelihood, family.working, scale_prior
        )

    @cached_property
    def _mode(self) -> tuple[Array, float]:
        """On the free scale, where the samplers work."""
        return self.surface.mode(self.family.guess(), self._log_scale)

    @cached_property
    def _ellipse(self) -> Ellipse:
        nu = self.family.size[:1].sum() if self.family.scale == "sigma" else None
        efficiency = (nu + 1) / (nu + 3) if nu else 1.0  # Student-t weights overstate the curvature
        laplace = self.surface.ellipse(*self._mode, efficiency)
        return (
            self.surface.adapted(laplace, self._log_scale) if len(self._used) < _SMALL else laplace
        )

    @property
    def why_inexact(self) -> str:
        return f"the {self.table.family} family has no closed form"

    def model(self) -> partial[Any]:
        family, size = self.family, self.data.given["size"]
        if family.size_name == "nu":
            return partial(
                family.model, **self.declared(), nu=float(self.table.options.get("nu", 4))
            )
        sizes = {family.size_name: size.astype(int) if family.size_name == "trials" else size}
        return partial(family.model, **self.declared() | {"y": self.data.y.astype(int)}, **sizes)

    def form(self) -> Form:
        family = self.family
        shared = {
            "tally": family.tally,
            "kernel": family.kernel,
            "coefficients": self.declared_vector(),
        }
        model = partial(reduced_model, **shared, **self.declared_scales())
        rows = {"X": self._used.given["X"], "y": family.y, "size": family.size}
        constant = self.penalty.log_constant + family.log_constant
        return Form(model, self.axes(), Coordinates(*self._ellipse), rows, constant)

    def importance(self, rng: np.random.Generator) -> Weighted:
        n = 10_000 if len(self._used) < _SMALL else 4000
        _, points, log_weights = self.surface.importance(self._ellipse, self._log_scale, n, rng)
        scales = {name: np.exp(points[-1].clip(-300, 300)) for name in self.scales}
        return Weighted(self.named(points[: len(self.columns)]) | scales, log_weights)

    def _climb(self, surface: Surface) -> dict[str, Values]:
        beta, u = surface.mode(
            self.data.given["X"][self.data.given["size"] > 0] @ self._mode[0], self._mode[1]
        )
        collapsed = u < self._mode[1] - 12
        if collapsed and self.scales == ["sigma"]:
            raise no_single_mode("the line can fit most rows exactly, and then sigma goes to 0")
        return self.named(beta) | {name: 0.0 if collapsed else np.exp(u) for name in self.scales}

    def map(self) -> dict[str, Values]:
        prior = self.surface.log_scale_prior
        return self._climb(
            replace(self.surface, log_scale_prior=prior and (lambda u: prior(u) - u))
        )

    def mle(self) -> dict[str, Values]:
        self.require_maximum(triangle(self._used.given["X"], self._used.y))
        if runaway := self._runaway(np.ones(len(self.columns), bool)):
            raise InputError(f"The likelihood has no maximum: {runaway}. Use map().")
        flat = Penalty.of([priors.Flat()] * len(self.columns))
        scale_prior = np.zeros_like if self.scales else None
        return self._climb(replace(self.surface, penalty=flat, log_scale_prior=scale_prior))

    def new_rows(self, new_data: object = None) -> Observations:
        rows = super().new_rows(new_data)
        size = self.table.options.get("nu", 4) if self.table.family == "student_t" else 1
        return replace(rows, given={"size": np.full(len(rows), float(size)), **rows.given})

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        scale = self.family.scale and draws[self.family.scale]
        return self.family.distribution(
            rows.given["X"] @ self.beta(draws), rows.column("size"), scale
        )

    @property
    def cells(self) -> int:
        """Flips that share their predictors offer only their total."""
        if self.table.family != "bernoulli":
            return super().cells
        return len(np.unique(self.data.given["X"] @ np.cos(np.arange(len(self.columns)))))

    def statistics(self) -> dict[str, statistics.Statistic]:
        shape = self.shape_statistics(self._mode[0])
        if self.table.family == "student_t":
            return {"minimum": statistics.minimum, "maximum": statistics.maximum} | shape
        shape.pop("trend in spread", None)
        if self.table.family == "bernoulli":
            return {"successes": statistics.total, "dispersion": statistics.dispersion} | shape
        return {"dispersion": statistics.dispersion, "zeros": statistics.zeros} | shape
