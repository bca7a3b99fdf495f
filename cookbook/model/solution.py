"""What a recipe may know of its posterior in NumPy alone, so that it need not ask PyMC."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cookbook.basics import Array, Draws, Values
from cookbook.exact import Marginal, affine
from cookbook.exact.difference import difference
from cookbook.exact.pointwise import Scores
from cookbook.model.choices import Choice
from cookbook.model.form import Coordinates
from cookbook.model.observations import Observations

type Groups = int | slice | Array
"""Which groups of a parameter are wanted, as an index."""

type Weights = Mapping[str, Array]
"""By parameter, a number for each of its rows: what it is multiplied by in a sum."""

type Conditional = Callable[[dict[str, Any], np.random.Generator], dict[str, Any]]
"""Takes a Gibbs sampler's state, and returns new values for some of it."""


@dataclass(frozen=True, eq=False, repr=False)
class Sketch:
    """Where the posterior lies."""

    data: Observations
    priors: Mapping[str, Choice]

    def __post_init__(self) -> None:
        """Refuse data and priors that have no posterior."""

    def map(self) -> dict[str, Values]:
        """The joint mode, on the parameters' own scales. Empty if the engine is to find it."""
        return {}

    def mle(self) -> dict[str, Values]:
        """Where the likelihood is highest, with any population of groups integrated out."""
        raise NotImplementedError

    def coordinates(self) -> Coordinates:
        """For sampling the recipe's reduction, if it has one."""
        raise NotImplementedError

    def weighted(self, rng: np.random.Generator) -> tuple[Array, Array] | str:
        """Free values from a proposal, a row a draw, and their log weights. Or else why not."""
        raise NotImplementedError

    def attempts(self, rng: np.random.Generator) -> Iterator[tuple[Array, Array] | str]:
        """`weighted`, and then any dearer ways to it, for when its weights cannot be trusted."""
        yield self.weighted(rng)

    def in_full(self, u: Array) -> tuple[Array, Array]:
        """The `unreduced` form's free values, and its log density as `weighted` takes it to be."""
        raise NotImplementedError

    def unknown(self, *names: str) -> list[str]:
        return [name for name in names if name in self.priors and not self.priors[name].known]


class Solution(Sketch, ABC):
    """The posterior itself, by closed form or quadrature."""

    @abstractmethod
    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal: ...

    @property
    @abstractmethod
    def log_normaliser(self) -> float:
        """log ∫ likelihood × prior, which is the log evidence if every prior is proper."""

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        """Independent joint draws, which may leave out the `latent`."""

    @abstractmethod
    def scores(self, rows: Observations) -> Scores:
        """How well the posterior predicts some of the observations."""

    @abstractmethod
    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        """The posteriors of each row's expected outcome, and of the outcome itself."""

    def combination(self, weights: Weights) -> Marginal | None:
        """A weighted sum of parameters that are not independent, if it is known."""
        return None

    def conditionals(self, blocked: bool) -> list[Conditional] | None:
        """One sweep of a Gibbs sampler. Unless `blocked`, a vector goes an element at a time."""
        return None

    # ---- For a model with groups

    def latent(self, draws: Draws, groups: Groups = slice(None)) -> dict[str, Marginal]:
        """The parameters that are integrated out, as their posteriors given each draw."""
        return {}

    def population(self, draws: Draws) -> dict[str, Marginal]:
        """The same parameters before any data, to simulate from the prior."""
        return {}

    def forecast_given(self, draws: Draws, rows: Observations) -> tuple[Marginal, Marginal] | None:
        """`forecast` at each draw, where a draw does not fix the expected outcome."""
        return None

    def shrinkage(self) -> Array | None:
        """For each group, the posterior mean of the weight that goes to the population."""
        return None

    def arms(self) -> list[Marginal]:
        """To plan more trials: the independent posteriors of one or two arms' chances."""
        return []


def weighted_sum(solution: Solution, weights: Weights, independent: bool) -> Marginal | None:
    """The solution's own `combination`; or else of one row, or of two `independent` groups."""
    weights = {name: w for name, w in weights.items() if np.any(w)}
    if (found := solution.combination(weights)) is not None or len(weights) != 1:
        return found
    ((name, w),) = weights.items()
    sizes = np.ravel(w)
    places = sorted(np.flatnonzero(sizes).tolist(), key=sizes.item)
    if len(places) > 1 + independent:
        return None
    parts = [solution.marginal(name, j) if w.ndim else solution.marginal(name) for j in places]
    if parts[0].discrete:
        return None
    last = affine(parts[-1], 0, sizes[places[-1]])
    return difference(affine(parts[0], 0, -sizes[places[0]]), last) if parts[1:] else last
