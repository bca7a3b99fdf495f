"""The posterior by closed form or quadrature."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from cookbook.analysis.posterior import Posterior, with_latent
from cookbook.basics import Draws, require_room
from cookbook.exact import Marginal
from cookbook.inputs import whole_number
from cookbook.model import Groups, Observations, Solution

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class Exact(Posterior):
    log_evidence_se = 0.0

    @property
    def solution(self) -> Solution:
        return cast(Solution, self.recipe.solution)

    @property
    def title(self) -> str:
        return "Exact posterior"

    @property
    def log_evidence(self) -> float | None:
        """The log probability of the data under the model. None if any prior is improper."""
        return None if self.recipe.why_no_evidence else self.log_normaliser

    @property
    def log_normaliser(self) -> float:
        """The same, with any improper prior taken at its face value."""
        return float(self.solution.log_normaliser)

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        return self.solution.marginal(name, groups)

    def joint_draws(self, n: int, rng: np.random.Generator) -> Draws:
        require_room(n, len(self.rows))
        return with_latent(self.recipe, self.solution.draw(n, rng), rng)

    def draw(self, n: int = 4000, seed: int | None = None) -> DataTree:
        """Independent joint draws, as one chain of a DataTree."""
        from cookbook.analysis.trees import data_tree

        rng = np.random.default_rng(seed if seed is None else whole_number(seed, "seed", minimum=0))
        return data_tree(self.recipe, self.joint_draws(whole_number(n, "n"), rng), chains=1)

    def update(self, *args: Any, **kwargs: Any) -> Exact:
        """The posterior after more data, which are given as the recipe takes them."""
        return self.analysis.update(*args, **kwargs).exact()

    def _forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        return self.solution.forecast(rows)
