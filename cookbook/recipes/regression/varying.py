"""The multilevel model that has an exact answer: normal, with one intercept that varies by group.

effect[g] ~ Normal(0, tau)        y ~ Normal(X·β + effect[group], sigma)
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cookbook.basics import Array, Draws
from cookbook.model import Form
from cookbook.recipes.regression import calls
from cookbook.recipes.regression.multilevel import Multilevel
from cookbook.solutions.intercepts import Intercepts


def reduced_model(
    r: Any, count: Any, of_sigma: Any, of_tau: Any, coefficients: Any, scales: Any
) -> Any:
    """With the effects integrated out, on the rows of `solutions.grouped`'s triangles."""
    import pymc as pm

    with pm.Model() as model:
        residuals = r[:, :-1] @ coefficients() - r[:, -1]
        sigma, tau = scales["sigma"]("sigma"), scales["tau"]("tau")
        variance = of_sigma * sigma**2 + of_tau * tau**2
        pm.Potential("y", -(count * pm.math.log(variance) + residuals**2 / variance).sum() / 2)
    return model


class Varying(Multilevel):
    @cached_property
    def sketch(self) -> Intercepts:  # type: ignore[override]
        groups = self.groups[0].effects[0], len(self.groups[0].levels)
        return Intercepts(self.data, self.priors, self.columns, self.penalty, *groups)

    def reduction(self) -> Form:
        strata, width = self.sketch.strata, len(self.columns) + 1
        own = {"count": strata.counts / width, "of_sigma": strata.of_sigma, "of_tau": strata.of_tau}
        rows = {"r": strata.stacked} | {k: v.repeat(width) for k, v in own.items()}
        form = calls.as_vector(self, partial(reduced_model), strata.log_constant, **rows)
        scales = {name: self.priors[name].prior.pymc() for name in ("sigma", "tau")}
        return replace(form, model=partial(form.model, scales=scales))

    def shrinkage(self, draws: Draws) -> Array:
        return self.sketch.shrinkage()

    def raw_estimates(self) -> tuple[Array, Array | None]:
        """Each group's mean residual."""
        return self.sketch.strata.means @ np.append(-self.sketch.typical, 1), None
