"""The posterior by importance sampling, for a model that has no exact answer."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cookbook.arrays import Array, Draws, log_sum
from cookbook.checks.importance import quality, smoothed
from cookbook.errors import UnreliableFit
from cookbook.posteriors.sampled import Sampled
from cookbook.recipe import Weighted

if TYPE_CHECKING:
    from cookbook.analysis import Analysis

_DRAWS = 4000


@dataclass(frozen=True, eq=False, repr=False)
class Reference(Sampled):
    weighted: Weighted
    weights: Array
    """Pareto-smoothed."""
    pareto_k: float
    given_seed: int

    @property
    def title(self) -> str:
        return f"Importance sampling ({quality(self.weights, self.pareto_k)[1]})"

    @property
    def seed(self) -> int:
        return self.given_seed

    @cached_property
    def _picks(self) -> Array:
        """Systematic resampling, which repeats a draw no more often than its weight demands."""
        rng, ends = np.random.default_rng([self.seed, 3]), np.cumsum(self.weights)
        marks = (np.arange(_DRAWS) + rng.random()) / _DRAWS
        return rng.permutation(np.searchsorted(ends / ends[-1], marks))

    @cached_property
    def sampled(self) -> Draws:
        return {name: values[..., self._picks] for name, values in self.weighted.draws.items()}

    @property
    def effective_draws(self) -> float:
        return float(_DRAWS**2 / np.sum(np.bincount(self._picks) ** 2))

    @property
    def log_evidence(self) -> float | None:
        """The log probability of the data under the model. None if the priors may not sum to 1."""
        if self.recipe.why_no_evidence:
            return None
        log_weights = np.nan_to_num(self.weighted.log_weights, nan=-np.inf, neginf=-np.inf)
        return float(log_sum(log_weights) - np.log(len(log_weights)))

    @property
    def log_evidence_se(self) -> float:
        """Its Monte Carlo standard error."""
        return float(np.sqrt(max(self.weights @ self.weights - 1 / len(self.weights), 0)))


def reference(analysis: Analysis, seed: int) -> Reference:
    found = analysis.recipe.importance(np.random.default_rng([seed, 2]))
    if not isinstance(found, str):
        weights, k = smoothed(found.log_weights)
        usable, measures = quality(weights, k)
        if usable:
            return Reference(analysis, found, weights, k, seed)
        found = f"importance sampling is unreliable here ({measures})"
    raise UnreliableFit(
        f"There is no answer without MCMC, because {found}.",
        "Use sample(), whose fit will be diagnosed only.",
    )
