"""What a fit, a reference and a variational approximation share: they are known through draws."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from cookbook.analysis.posterior import Posterior, with_latent
from cookbook.analysis.trees import complete_tree, data_tree
from cookbook.basics import Draws, draw_count, evenly
from cookbook.checks.empirical import Empirical
from cookbook.exact import Marginal, average
from cookbook.inputs import whole_number
from cookbook.model import Forecaster, Groups, Observations, Scenario

if TYPE_CHECKING:
    import pymc as pm

_LATENT_VALUES = 100_000_000
_FORECAST_DRAWS = 1000  # each brings a whole distribution, so fewer are needed


@dataclass(frozen=True, eq=False, repr=False)
class Sampled(Posterior):
    @property
    @abstractmethod
    def seed(self) -> int: ...

    @cached_property
    def draws(self) -> Draws:
        """Of every parameter. Those that were integrated out are drawn when first asked for."""
        return with_latent(self.recipe, self.sampled, np.random.default_rng([self.seed, 1]))

    @property
    def model(self) -> pm.Model:
        return self.analysis.model

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws, as the one chain of ArviZ's DataTree."""
        return data_tree(self.recipe, self.draws, chains=1)

    def to_arviz(self, thin: int = 1) -> xr.DataTree:
        """`idata`, with the log likelihood, the log prior and predictive draws that ArviZ's LOO,
        predictive plots and sensitivity checks need. One draw in every `thin` is kept."""
        return complete_tree(self, whole_number(thin, "thin"))

    def code(self, data: str | PathLike[str] | None = None) -> str:
        return self.analysis.code(data)

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        support, labels = self.recipe.parameters[name]
        values = (self.sampled if name in self.sampled else self.draws)[name]
        exact = self.known(name, groups)
        discrete = exact is not None and exact.discrete
        return Empirical(values if labels is None else values[groups], support, exact, discrete)

    def joint_draws(self, n: int, rng: np.random.Generator | None = None) -> Draws:
        return evenly(self._affordable, n)

    @cached_property
    def _affordable(self) -> Draws:
        """All the `draws`; or an even share, if very many groups were integrated out."""
        latent = (p.labels or () for k, p in self.parameters.items() if k not in self.sampled)
        if (n := _LATENT_VALUES // max(sum(map(len, latent)), 1)) >= draw_count(self.sampled):
            return self.draws
        rng = np.random.default_rng([self.seed, 1])
        return with_latent(self.recipe, evenly(self.sampled, n), rng)

    def forecaster(self, rows: Observations) -> tuple[Sequence[Any], Forecaster]:
        if not isinstance(rows, Scenario):
            return super().forecaster(rows)
        labels, expected, new = rows.simulate(self.sampled, np.random.default_rng([self.seed, 5]))

        def forecast(part: slice) -> tuple[Marginal | None, Marginal]:
            means = None if expected is None else Empirical(expected[part].squeeze())
            return means, Empirical(new[part].squeeze(), discrete=rows.discrete)

        return labels, forecast

    def _forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        draws = self.joint_draws(_FORECAST_DRAWS)
        equal = np.zeros(draw_count(draws))
        if given := self.recipe.solution and self.recipe.solution.forecast_given(draws, rows):
            return average(equal, given[0]), average(equal, given[1])
        expected = Empirical(self.recipe.likelihood(self._affordable, rows).mean())
        return expected, average(equal, self.recipe.likelihood(draws, rows))
