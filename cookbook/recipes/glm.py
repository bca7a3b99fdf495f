"""Generalised linear models. The families and their PyMC code are in `glm_families`.

None has an exact posterior. Fits are checked against importance sampling from around its
modes, which has an error of its own and says when it cannot be trusted. The default prior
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
from cookbook.exact.laplace import Surface
from cookbook.exact.marginal import Marginal
from cookbook.exact.penalty import Penalty
from cookbook.exact.proposal import Peak, Proposal
from cookbook.exact.resistant import resistant_lines
from cookbook.form import Coordinates, Form
from cookbook.inputs import read_rows
from cookbook.observations import Observations
from cookbook.options import positive_number
from cookbook.pasted import show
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
        extra = choose_noise(scale, priors.HalfCauchy(1), "overdispersion")
        if not extra.prior.proper:
            raise ImproperPosterior(
                f"The posterior may be improper under overdispersion={extra}, as counts cannot "
                "rule out that it is 0 or huge. Pass a proper prior such as cb.HalfCauchy(1)."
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
            if min(peak.centre[-1] for peak in self._peaks) < self._log_scale - 20:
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
        efficiency = (self._nu + 1) / (self._nu + 3) if self._nu else 1.0
        X = self._used.given["X"]
        return Surface(X, self.penalty, log_likelihood, family.working, scale_prior, efficiency)

    @property
    def _nu(self) -> float | None:
        return float(self.table.options.get("nu", 4)) if self.family.scale == "sigma" else None

    def _search(self, surface: Surface) -> list[Peak]:
        """Only Student-t noise and Student-t priors can make more than one mode."""
        first, starts = surface.mode(None, self._log_scale, self.family.guess()), []
        if self._nu:
            starts = resistant_lines(surface.X, self._used.y, self._nu)
            if not (flat := surface.penalty.flat).all():  # every row may pass for an outlier
                starts.append((np.where(flat, first[0], surface.penalty.centre), first[1]))
        return surface.peaks(first, starts)

    @cached_property
    def _peaks(self) -> list[Peak]:
        """On the free scale, where the samplers work."""
        return self._search(self.surface)

    def _log_density(self, points: Array) -> Array:
        u = points[:, -1] if self.scales else np.full(len(points), self._log_scale)
        return self.surface.log_density(points.T[: len(self.columns)], u)

    @cached_property
    def _proposal(self) -> Proposal:
        laplace = Proposal.around(self._peaks)
        skewed = len(self._used) < _SMALL or not self.penalty.gaussian
        return laplace.adapted(self._log_density) if skewed else laplace

    @property
    def why_inexact(self) -> str:
        return f"the {self.table.family} family has no closed form"

    @property
    def details(self) -> list[str]:
        design, column = self.table.design, self.table.size_column
        if self._nu:
            return [f"nu = {self._nu:g}"]
        if self.family.size_name == "exposure":
            return ["log link", *([f"per unit of {column}"] if column else [])]
        if column:
            return ["logit link", f"out of {column}"]
        outcomes = (
            design.frame[design.response][design.y == 1] if design.response in design.frame else []
        )
        success = self.table.options.get("success", next(iter(outcomes), 1))
        return ["logit link", f"a success is {show(success)}"]

    def model(self) -> partial[Any]:
        family, size = self.family, self.data.given["size"]
        if family.size_name == "nu":
            return partial(family.model, **self.declared(), nu=self._nu)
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
        return Form(model, self.axes(), Coordinates(*self._proposal.moments), rows, constant)

    def importance(self, rng: np.random.Generator) -> Weighted:
        n = 10_000 if len(self._used) < _SMALL else 4000
        points, log_weights = self._proposal.weighted(self._log_density, n, rng)
        scales = {name: np.exp(points[:, -1].clip(-300, 300)) for name in self.scales}
        return Weighted(self.named(points.T[: len(self.columns)]) | scales, log_weights)

    def _climb(self, surface: Surface) -> dict[str, Values]:
        top = max(self._search(surface), key=lambda peak: peak.height).centre
        collapsed = self.scales and top[-1] < self._peaks[0].centre[-1] - 12
        if collapsed and self.scales == ["sigma"]:
            raise no_single_mode("the line can fit most rows exactly, and then sigma goes to 0")
        scales = {name: 0.0 if collapsed else np.exp(top[-1]) for name in self.scales}
        return self.named(top[: len(self.columns)]) | scales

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
        shape = self.shape_statistics(self._peaks[0].centre[: len(self.columns)])
        if self.table.family == "student_t":
            ends = {"minimum": statistics.minimum, "maximum": statistics.maximum}
            return ends | shape | self.group_statistics(spread=True)
        shape.pop("trend in spread", None)
        shape |= self.group_statistics(spread=False)
        if self.table.family == "bernoulli":
            return {"successes": statistics.total, "dispersion": statistics.dispersion} | shape
        return {"dispersion": statistics.dispersion, "zeros": statistics.zeros} | shape
