"""The seam between a model and everything that is done with it.

A recipe's file defines one frozen dataclass on this base. Sampling, checking, comparing, plotting
and saving all go through the methods below, and none of them knows which recipe it has.

Draws run along the last axis throughout, so a likelihood's parameters are (rows, draws) and a
parameter with groups is (groups, draws).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cookbook.arrays import Array, Draws, Values, draw_count
from cookbook.choices import Choice
from cookbook.defaults import Dependent
from cookbook.errors import InputError
from cookbook.exact.marginal import Marginal
from cookbook.exact.pointwise import Scores
from cookbook.exact.support import REAL, Support
from cookbook.form import Form
from cookbook.inputs import Label
from cookbook.layout import Layout, variable_name
from cookbook.observations import Observations
from cookbook.pickling import without_caches
from cookbook.priors import Prior
from cookbook.statistics import Statistic

type Groups = int | slice | Array
"""Which groups of a parameter are wanted, as an index."""
type Conditional = Callable[[dict[str, Any], np.random.Generator], dict[str, Any]]
"""Takes a Gibbs sampler's state, and returns new values for some of it."""


class Parameter(NamedTuple):
    support: Support = REAL
    labels: tuple[Label, ...] | None = None
    """For a parameter with groups. Its rows are then called `name[label]`."""


class Weighted(NamedTuple):
    """Draws from a proposal, and the log of (likelihood × prior) / proposal at each."""

    draws: Draws
    log_weights: Array


class Profile(NamedTuple):
    """The data along one predictor, and rows that sweep it with the others held typical."""

    name: str
    x: Array
    y: Array
    grid: Array
    new_data: Any
    outcome: str
    group: str | None = None
    """What the intercept varies by. The rows are then in a new group."""


@dataclass(frozen=True, eq=False, repr=False)
class Recipe(ABC):
    data: Observations
    priors: Mapping[str, Choice]
    """By parameter. A parameter that the user fixed has a `Point` prior here."""

    name: ClassVar[str]
    """The public function that builds this recipe."""
    unit: ClassVar[str]
    """What one observation is, in words: "one flip"."""

    # ---- The model

    @property
    @abstractmethod
    def description(self) -> str:
        """The model and its data in one clause, fit for a methods paragraph."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """What is reported, in the order of the summary."""

    @property
    def observations(self) -> Observations:
        """The data with one `unit` a row, as predictive checks and LOO take them."""
        return self.data

    @abstractmethod
    def model(self) -> partial[Any]:
        """The call that builds the plain PyMC model. `code()` prints this very call."""

    @abstractmethod
    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        """The distribution of each row's outcome at each draw.

        Here and below, `draws` is `complete`; here it includes the `latent` too.
        """

    def complete(self, draws: Draws) -> Draws:
        """`draws`, with a constant added for each parameter that the user fixed."""
        n = draw_count(draws) if draws else 1
        known = {k: c.stated.parameters["value"] for k, c in self.priors.items() if c.known}
        return {name: self._spread(name, value, n) for name, value in known.items()} | draws

    def _spread(self, name: str, value: float, n: int) -> Array:
        labels = self.parameters.get(name, Parameter()).labels
        return np.full(n if labels is None else (len(labels), n), value)

    def latent(self, draws: Draws, groups: Groups = slice(None)) -> dict[str, Marginal]:
        """The parameters that are integrated out, as their posteriors given each draw."""
        return {}

    def population(self, draws: Draws) -> dict[str, Marginal]:
        """The same parameters before any data, to simulate from the prior."""
        return {}

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        """Independent joint draws of every parameter, before any data."""
        draws, parameters = {}, self.parameters
        for name, choice in self.priors.items():
            if not choice.prior.proper:
                raise InputError(
                    f"{name} has the improper prior {choice}, which cannot be drawn from. Pass a "
                    f"proper one, such as {choice.argument}=cb.{choice.role.example}, scaled to "
                    "your units."
                )
            if not isinstance(choice.prior, Dependent):
                labels = parameters.get(name, Parameter()).labels
                draws[name] = choice.distribution.rvs(
                    n if labels is None else (len(labels), n), rng
                )
        for name, choice in self.priors.items():
            if isinstance(choice.prior, Dependent):
                draws[name] = choice.prior.draw(draws, n, rng)
        return draws | {k: m.rvs(seed=rng) for k, m in self.population(draws).items()}

    def prior_given(self, name: str, others: Mapping[str, Values]) -> Prior:
        """The prior on one parameter, with the others held at these values."""
        return self.priors[name].stated

    def prior_texts(self) -> list[str]:
        """Priors that are not among `priors`, a line each, for the report to list."""
        return []

    def statistics(self) -> dict[str, Statistic]:
        """Test statistics that would expose this model's usual failures."""
        return {}

    @property
    def cells(self) -> int:
        """How many separate numbers the data offer to those statistics."""
        return int(self.data.informative.sum())

    @property
    def row_parameters(self) -> list[str]:
        """Parameters with a value for each row of the data, which a report treats as data."""
        return []

    @property
    def unlisted(self) -> list[str]:
        """Parameters that summaries and plots show only when asked to."""
        return []

    def raw_estimates(self) -> tuple[Array, Array | None] | None:
        """What each group's own data say, and the standard errors if the data came with them."""
        return None

    def profile(self, predictor: str | None = None) -> Profile | None:
        """For a model with predictors, what it takes to draw its line."""
        return None

    def average_group(self, rows: Observations) -> Marginal:
        """Where the intercept varies: the exact expected outcomes in a group whose effect is 0."""
        raise NotImplementedError

    def source(self) -> str | None:
        """What `code()` prints, if the model's function is not ours to print."""
        return None

    def original_outcomes(self) -> tuple[Array, Values]:
        """The outcomes before any transform, and log |d y / d original| by row."""
        return self.observations.y, 0.0

    def tally(self) -> tuple[Array, Array]:
        """The distinct outcomes of the `observations`, in order, and how often each came."""
        return np.unique(self.observations.y, return_counts=True)

    @property
    def multivariate(self) -> bool:
        """Whether some outcomes have only a joint density, and none of their own."""
        return False

    @property
    def why_no_replicates(self) -> str | None:
        """If data simulated from the model cannot be set beside the real ones, why, as a clause."""
        return None

    # ---- The draws as the plain model names them

    @cached_property
    def layout(self) -> Layout:
        groups = {
            variable_name(k): p.labels for k, p in self.parameters.items() if p.labels is not None
        }
        labels = next(iter(groups.values()), None)
        # NumPy makes text of labels of mixed kinds, which is the only way that NetCDF holds them.
        coords = {} if labels is None else {"group": np.array(labels)}
        rows = (
            "group" if labels is not None and isinstance(self.data.labels, tuple) else "observation"
        )
        dims = dict.fromkeys(groups, ("group",)) | {"y": (rows,)}
        dims["offset"] = ("group" if coords else "offset_dim_0",)
        coords["observation"] = np.arange(len(self.data))
        return Layout(dims, coords, {"y": (len(self.data),)})

    def variables(self, draws: Draws) -> dict[str, Array]:
        """The parameters and any other free variable of `model`, with the draws first."""
        found = {variable_name(name): draws[name].T for name in self.parameters}
        return found if (offset := self.offsets(draws)) is None else found | {"offset": offset.T}

    def offsets(self, draws: Draws) -> Array | None:
        """The standard normals `offset`, if the plain model builds parameters from any."""
        return None

    def from_variables(self, variables: Mapping[str, Array]) -> Draws:
        return {name: variables[variable_name(name)].T.copy() for name in self.parameters}

    # ---- The same model with something changed

    @abstractmethod
    def data_arguments(self) -> dict[str, Any]:
        """The data and options, as arguments of the public function."""

    @abstractmethod
    def joined(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], int]:
        """`data_arguments` with another batch added, and how many of its rows were dropped."""

    def prior_arguments(self) -> dict[str, Any]:
        """The priors that the user chose, as arguments of the public function."""
        return {c.argument: c.stated for c in self.priors.values() if not c.default}

    @property
    def scalable(self) -> list[str]:
        """The parameters whose priors are not among `priors`, but which `powered` can vary."""
        return []

    def powered(self, power: float) -> Self:
        raise NotImplementedError

    def with_outcomes(self, y: Array) -> Self:
        """The same design and priors, with other outcomes for the `observations`."""
        return replace(self, data=replace(self.observations, y=np.asarray(y, float)))

    def without(self, row: int) -> Self:
        """The same parameters and priors, less one of the `observations`."""
        rows = self.observations
        return replace(self, data=rows.take(np.delete(np.arange(len(rows)), row)))

    # ---- The answer without MCMC

    @property
    def why_inexact(self) -> str | None:
        """None if the methods of this section work. Otherwise why not, as a clause."""
        return None

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        raise NotImplementedError

    @property
    def log_normaliser(self) -> float:
        """log ∫ likelihood × prior, which is the log evidence if every prior is proper."""
        raise NotImplementedError

    @property
    def log_orderings(self) -> float:
        """How much of that only counts the orders in which the `observations` might have come."""
        return 0.0

    @property
    def log_sequence(self) -> float:
        """`log_normaliser` for the `observations` one by one, however they were given."""
        return self.log_normaliser - self.log_orderings

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        """Independent joint draws of everything but the `latent`."""
        raise NotImplementedError

    def log_posterior(self, draws: Draws) -> Array:
        """The joint log density of what `draw` returns, on the parameters' own scales."""
        raise NotImplementedError

    def scores(self, rows: Observations) -> Scores:
        """How well the posterior predicts some of the `observations`."""
        raise NotImplementedError

    def importance(self, rng: np.random.Generator) -> Weighted | str:
        """Where there is no exact answer: weighted draws, or else why not, as a clause."""
        return str(self.why_inexact)

    @property
    def why_no_evidence(self) -> str | None:
        improper = [name for name, choice in self.priors.items() if not choice.prior.proper]
        return f"the prior on {improper[0]} is improper" if improper else None

    # ---- Prediction

    @abstractmethod
    def new_rows(self, *args: Any, **kwargs: Any) -> Observations:
        """Read the arguments of `predict`."""

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        """The exact posteriors of each row's expected outcome, and of the outcome itself."""
        raise NotImplementedError

    def forecast_given(self, draws: Draws, rows: Observations) -> tuple[Marginal | None, Marginal]:
        """The same at each draw. The first is None if a draw fixes the expected outcome."""
        return None, self.likelihood(draws, rows)

    def new_groups(self, rows: Observations) -> Array | None:
        """If rows may name a group that was not fitted, which of them do."""
        return None

    # ---- Point estimates

    @abstractmethod
    def map(self) -> dict[str, Values]:
        """The joint mode, on the parameters' own scales."""

    @abstractmethod
    def mle(self) -> dict[str, Values]:
        """Where the likelihood is highest, with any population of groups integrated out."""

    def shrinkage(self) -> Array:
        """For each group, the posterior mean of the weight that goes to the population."""
        raise InputError(f"cb.{self.name} has no groups to pool here, so nothing is shrunk.")

    # ---- Decisions

    @property
    def independent_groups(self) -> bool:
        """Whether the groups are independent in the posterior, as when each has its own prior."""
        return all(k in self.priors for k, p in self.parameters.items() if p.labels is not None)

    def arms(self) -> list[Marginal]:
        """To plan more trials: the independent posteriors of one or two arms' chances."""
        raise InputError(
            "trials_needed() plans for cb.coin, and for cb.proportions with two groups and no "
            f"pooling, but this is {self.description}."
        )

    # ---- Sampling

    @abstractmethod
    def form(self) -> Form:
        """What the samplers run on: everything but the `latent`, on sufficient statistics."""

    def other_forms(self) -> dict[str, Callable[[], Form]]:
        """Slower forms of the same posterior, kept because they teach something."""
        return {}

    def conditionals(self, blocked: bool) -> list[Conditional]:
        """One sweep of a Gibbs sampler. Unless `blocked`, a vector goes an element at a time."""
        raise InputError(
            f"This {self.name} model has no full conditionals to draw from. They exist for a coin "
            "with a Beta prior and a rate with a Gamma prior, and for a normal mean, the schools "
            "and normal regression with Normal or Flat priors on the means and Jeffreys, Flat or "
            'HalfCauchy on the scale. Use sampler="nuts".'
        )

    __getstate__ = without_caches

    def __repr__(self) -> str:
        return f"<{self.description}>"
