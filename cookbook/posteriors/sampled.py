"""What a fit, a reference and a variational approximation share: they are known through draws."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cookbook.arrays import Draws, draw_count
from cookbook.exact.marginal import Marginal
from cookbook.exact.mixture import average
from cookbook.observations import Observations, Scenario
from cookbook.posteriors.base import Forecaster, Posterior, with_latent
from cookbook.posteriors.empirical import Empirical
from cookbook.posteriors.trees import data_tree
from cookbook.recipe import Groups

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

_FORECAST_DRAWS = 1000  # each brings a whole distribution, so fewer are needed


@dataclass(frozen=True, eq=False, repr=False)
class Sampled(Posterior):
    @property
    @abstractmethod
    def sampled(self) -> Draws:
        """The draws of the parameters that were not integrated out."""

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
    def idata(self) -> DataTree:
        """The draws, as the one chain of ArviZ's DataTree."""
        return data_tree(self.recipe, self.draws, chains=1)

    def to_arviz(self, thin: int = 1) -> DataTree:
        """`idata`, with the log likelihood, the log prior and predictive draws that ArviZ's LOO,
        predictive plots and sensitivity checks need. One draw in every `thin` is kept."""
        from cookbook.posteriors.complete import complete_tree

        return complete_tree(self, thin)

    def code(self) -> str:
        return self.analysis.code()

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        support, labels = self.recipe.parameters[name]
        values = (self.sampled if name in self.sampled else self.draws)[name]
        exact = None if self.recipe.why_inexact else self.recipe.marginal(name, groups)
        return Empirical(values if labels is None else values[groups], support, exact)

    def joint_draws(self, n: int, rng: np.random.Generator | None = None) -> Draws:
        size = draw_count(self.sampled)
        picks = slice(None) if n >= size else np.arange(n) * size // n
        return {name: values[..., picks] for name, values in self.draws.items()}

    def _forecaster(self, rows: Observations) -> tuple[Sequence[Any], Forecaster]:
        if not isinstance(rows, Scenario):
            return super()._forecaster(rows)
        labels, expected, new = rows.simulate(self.sampled, np.random.default_rng([self.seed, 5]))

        def forecast(part: slice) -> tuple[Marginal | None, Marginal]:
            means = None if expected is None else Empirical(expected[part].squeeze())
            return means, Empirical(new[part].squeeze(), discrete=rows.discrete)

        return labels, forecast

    def _forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        draws = self.joint_draws(_FORECAST_DRAWS)
        equal = np.zeros(draw_count(draws))
        expected, new = self.recipe.forecast_given(draws, rows)
        if expected is None:
            return Empirical(self.recipe.likelihood(self.draws, rows).mean()), average(equal, new)
        return average(equal, expected), average(equal, new)
