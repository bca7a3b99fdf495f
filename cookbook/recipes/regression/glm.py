"""Regression in any family, with no groups.

y ~ family(mu)        link(mu) = X·β
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cookbook.basics import ImproperPosterior
from cookbook.exact import LOG_2PI, least_squares
from cookbook.model import Form, times
from cookbook.recipes.regression import calls
from cookbook.recipes.regression.placed import smooth_form
from cookbook.recipes.regression.predictors import Regression
from cookbook.solutions.expansion import expansion, polynomial
from cookbook.solutions.generalised import Generalised, require_posterior
from cookbook.solutions.levels.smooth import Smooth
from cookbook.solutions.linear import Linear

_MOST_SMOOTH = 60  # parameters; a search by differences grows as their square


def triangle_model(n: Any, r: Any, coefficients: Any, scales: Any) -> Any:
    """The normal family from the triangle `r` of [X y], however many rows there are."""
    import pymc as pm

    with pm.Model() as model:
        residuals = times(r[:, :-1], coefficients()) - r[:, -1]
        sigma = scales["sigma"]("sigma")
        pm.Potential("y", -n * pm.math.log(sigma) - ((residuals / sigma) ** 2).sum() / 2)
    return model


def kernel_model(
    X: Any, y: Any, size: Any, tally: Any, kernel: Any, coefficients: Any, scales: Any
) -> Any:
    """The same posterior, without the terms of the likelihood that never change."""
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        eta = X @ coefficients()
        spread = next((prior(name) for name, prior in scales.items()), None)
        pm.Potential("y", kernel(pt, eta, y, size, spread, tally))
    return model


def polynomial_model(log_likelihood: Any, coefficients: Any, scales: Any) -> Any:
    """From an `expansion`, however many rows there are."""
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        pm.Potential("y", log_likelihood(pt, coefficients()))
    return model


class Ungrouped(Regression):
    @property
    def why_inexact(self) -> str:
        if self.table.record.gaussian:
            return "a coefficient has a prior that is neither normal nor flat"
        if self.table.record.size == "se":
            return "a regression with se= is solved only by sampling"
        return f"the {self.table.family} family has no closed form"

    @cached_property
    def sketch(self) -> Linear | Generalised | Smooth | None:  # type: ignore[override]
        """None leaves it to the engine: there may be several modes or a corner, and no kernel."""
        family = self.table.record
        if family.gaussian:
            return Linear(*self.stated)
        if family.kernel and self.kind == family.kernel.of:
            return Generalised(*self.stated, family.kernel)
        if self.kind is None:
            return None
        r = require_posterior(found := Smooth(*self.stated, self.kind), self.kind)
        spare = self.kind(self.data).informative.sum() > len(self.columns)
        if (
            family.outcomes in ("positive", "shares", "outliers")
            and spare
            and not least_squares(r)[1]
        ):
            for name in found.unknown(*family.scales):
                raise ImproperPosterior(
                    f"The posterior is improper: the coefficients fit the rows exactly, so {name} "
                    f"runs off to a bound. Pass {name} as a known number."
                )
        smooth = self.penalty.gaussian and family.outcomes != "outliers"
        return found if smooth and len(self.priors) <= _MOST_SMOOTH else None

    def reduction(self) -> Form | None:
        if isinstance(sketch := self.sketch, Linear):
            n = float(len(self.data))
            return calls.as_vector(self, partial(triangle_model, n=n, r=sketch.r), -n * LOG_2PI / 2)
        if sketch is None:
            return None
        if isinstance(sketch, Smooth):
            return smooth_form(sketch, calls.log_prior(self))
        kernel, X = sketch.kernel, sketch.used.given["X"]
        if self.penalty.gaussian and (found := expansion(kernel, X, sketch.peak)):
            model = partial(polynomial_model, log_likelihood=partial(polynomial, **found[0]))
            return calls.as_vector(self, model, kernel.log_constant + found[1])
        model = partial(kernel_model, tally=kernel.tally, kernel=kernel.log_terms)
        return calls.as_vector(self, model, kernel.log_constant, X=X, y=kernel.y, size=kernel.size)

    def unreduced(self) -> Form | None:
        if self.sketch is None:
            return None
        if isinstance(self.sketch, Smooth):
            return calls.likelihood_alone(self, self.sketch.structure)
        call, rows = calls.as_vector_on_rows(self)
        return replace(self.reduced(call, self.penalty.log_constant, **rows), held=True)

    @property
    def cells(self) -> int:
        """Flips that share their predictors offer only their total."""
        if self.table.record.outcomes != "flips":
            return super().cells
        return len(np.unique(self.data.given["X"] @ np.cos(np.arange(len(self.columns)))))
