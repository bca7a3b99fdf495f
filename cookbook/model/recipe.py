"""The seam between a model and everything that is done with it.

A recipe reads its input, writes its model in plain PyMC, and describes it. The engine can do the
rest from that model alone, so everything below the first section is optional.

Draws run along the last axis throughout, so a likelihood's parameters are (rows, draws) and a
parameter with groups is (groups, draws).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cookbook.basics import Array, Draws, InputError, Values, chunks, draw_count
from cookbook.basics.workers import without_caches
from cookbook.exact import Marginal
from cookbook.inputs import Origin, one_of
from cookbook.model.choices import Choice, Role
from cookbook.model.defaults import Dependent
from cookbook.model.form import Axis, Form
from cookbook.model.naming import Layout, Named, Parameter, flatten, variable_name
from cookbook.model.observations import Observations
from cookbook.model.priors import Prior
from cookbook.model.response import GroupResponse, Response
from cookbook.model.solution import Groups, Sketch, Solution, Weights, weighted_sum
from cookbook.model.statistics import Statistic


class Profile(NamedTuple):
    """The data along one predictor, and rows that sweep it with the others held typical."""

    name: str
    x: Array
    y: Array
    grid: Array
    new_data: Any
    outcome: str
    group: Any = None
    """The factor whose groups differ, if the rows do not say which is meant."""


class OwnModel(NamedTuple):
    """What checks and reports must allow for in a model that the user wrote."""

    outline: str | None = None
    """What `code()` prints, as the source is not ours to print."""
    priors: Callable[[], dict[str, str]] | None = None
    """Gives each free variable's prior, as text."""
    scalable: Sequence[str] = ()
    """The parameters whose priors are raised to the recipe's `power`, to vary them."""
    row_parameters: Sequence[str] = ()
    """Those with a value for each row of the data, which a report treats as data."""
    multivariate: bool = False
    """Whether some outcomes have only a joint density, and none of their own."""
    why_no_replicates: str | None = None
    """If data simulated from the model cannot be set beside the real ones, why, as a clause."""


@dataclass(frozen=True, eq=False, repr=False)
class Recipe(Named, ABC):
    data: Observations
    priors: Mapping[str, Choice]
    """By parameter. A parameter that the user fixed has a `Point` prior here."""

    function: ClassVar[Callable[..., Any]]
    """The public function that builds this recipe."""
    read: ClassVar[Callable[..., tuple[Observations, Origin]]]
    """Checks the arguments of `update`."""
    unit: ClassVar[str]
    """What one observation is, in words: "one flip"."""
    meanings: ClassVar[Mapping[str, str]] = {}
    """What the parameters that answer the reader's question are, in words."""
    rivals: ClassVar[bool] = False
    """Whether its groups are options, of which a reader wants to know the best."""
    usual_null: ClassVar[Mapping[str, float] | None] = None
    """The arguments of `test`, if a test is what the recipe is for."""
    stated_by_default: ClassVar[tuple[str, ...]] = ()
    """The parameters whose default priors are conventions for testing, and so count as chosen."""

    @property
    @abstractmethod
    def description(self) -> str:
        """The model and its data in one clause, fit for a methods paragraph."""

    @abstractmethod
    def model(self) -> partial[Any]:
        """The call that builds the plain PyMC model, which `code()` prints.

        It puts each array that it is given in a `pm.Data` of the same name.
        """

    @abstractmethod
    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        """The distribution of each row's outcome, at `complete` draws that have the `latent`."""

    @abstractmethod
    def new_rows(self, *args: Any, **kwargs: Any) -> Observations:
        """Read the arguments of `predict`."""

    @abstractmethod
    def data_arguments(self) -> dict[str, Any]:
        """The data and options, as arguments of the public function."""

    # ---- Shortcuts

    def __post_init__(self) -> None:
        _ = self.sketch

    @cached_property
    def solution(self) -> Solution | None:
        return None

    @property
    def why_inexact(self) -> str:
        """If there is no `solution`, why not, as a clause."""
        return "this model has no closed form"

    @property
    def sketch(self) -> Sketch | None:
        return self.solution

    def reduction(self) -> Form | None:
        """The same posterior on sufficient statistics, or with the `latent` integrated out."""
        return None

    def unreduced(self) -> Form | None:
        """The plain likelihood of every row, for a `sketch` that weighs its own draws."""
        return None

    def other_forms(self) -> dict[str, Callable[[], Form]]:
        """Slower forms of the same posterior, kept because they teach something."""
        return {}

    def axes(self) -> list[Axis]:
        """What a reduction samples."""
        return [
            Axis(name, support, None if labels is None else len(labels))
            for name, (support, labels) in self.parameters.items()
            if name in self.priors and not self.priors[name].known
        ]

    def reduced(self, model: partial[Any], log_constant: float = 0, **rows: Any) -> Form:
        """A reduction to another PyMC `model`, in the coordinates of the `sketch`."""
        assert self.sketch
        return Form(model, self.axes(), self.sketch.coordinates(), rows, log_constant)

    def plain_on(self, log_constant: float = 0, **rows: Any) -> Form:
        """A reduction to the plain model, with these `rows` in place of its data."""
        call, rows = self.model(), {name: np.atleast_1d(x) for name, x in rows.items()}
        rest = {name: value for name, value in call.keywords.items() if name not in rows}
        if "labels" in rest:  # or each set of labels would be compiled anew
            rest["labels"] = range(len(next(iter(rows.values()))))
        return replace(self.reduced(partial(call.func, **rest), log_constant, **rows), held=True)

    # ---- Parameters and priors

    @property
    def name(self) -> str:
        return type(self).function.__name__

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """What is reported, in the order of the summary: not a scale that the user fixed."""
        return {
            name: Parameter(choice.role.support)
            for name, choice in self.priors.items()
            if not (choice.known and choice.role is Role.SCALE and choice.argument == name)
        }

    @property
    def independent_groups(self) -> bool:
        """Whether the groups are independent in the posterior, as when each has its own prior."""
        return all(k in self.priors for k, p in self.parameters.items() if p.labels is not None)

    @property
    def declared(self) -> dict[str, Any]:
        """The priors as a model function takes them: `mu_prior`, `sigma_prior` and so on."""
        return {f"{name}_prior": choice.prior.pymc() for name, choice in self.priors.items()}

    def complete(self, draws: Draws) -> Draws:
        """`draws`, with a constant added for each parameter that the user fixed."""
        n = draw_count(draws) if draws else 1
        known = {k: c.stated.parameters["value"] for k, c in self.priors.items() if c.known}
        return {name: np.full(self._shape(name, n), x) for name, x in known.items()} | draws

    def _shape(self, name: str, n: int) -> int | tuple[int, int]:
        labels = self.parameters.get(name, Parameter()).labels
        return n if labels is None else (len(labels), n)

    def latent(self, draws: Draws, groups: Groups = slice(None)) -> dict[str, Marginal]:
        return self.solution.latent(draws, groups) if self.solution else {}

    def drawn(self, draws: Draws, rng: np.random.Generator) -> Draws:
        """In place of `latent`, if those parameters are correlated: one joint draw at each."""
        return {}

    def population(self, draws: Draws) -> dict[str, Marginal]:
        return self.solution.population(draws) if self.solution else {}

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        """Independent joint draws of every parameter, before any data."""
        draws = {}
        for name, choice in self.priors.items():
            if not choice.prior.proper:
                raise InputError(
                    f"{name} has the improper prior {choice}, which cannot be drawn from. Pass a "
                    f"proper one, such as {choice.argument}=cb.{choice.role.example}, scaled to "
                    "your units."
                )
            if not choice.prior.joint:
                draws[name] = choice.distribution.rvs(self._shape(name, n), rng)
        for name, choice in self.priors.items():
            if isinstance(choice.prior, Dependent):
                draws[name] = choice.prior.draw(draws, n, rng)
        return draws | {k: m.rvs(seed=rng) for k, m in self.population(draws).items()}

    def prior_given(self, name: str, others: Mapping[str, Values]) -> Prior:
        """The prior on one parameter, with the others held at these values."""
        return self.priors[name].stated

    @property
    def why_no_evidence(self) -> str | None:
        improper = [name for name, choice in self.priors.items() if not choice.prior.proper]
        return f"the prior on {improper[0]} is improper" if improper else None

    # ---- Criticism and display

    @property
    def observations(self) -> Observations:
        """The data with one `unit` a row, as predictive checks and LOO take them."""
        return self.data

    def log_likelihood(self, draws: Draws, rows: Observations) -> Array:
        """Of these rows together, at each draw."""
        total = np.zeros(draw_count(draws))
        for some in map(rows.take, chunks(len(rows), len(total))):
            total += self.likelihood(draws, some).logpdf(some.column("y")).sum(axis=0)
        return total

    @property
    def compact(self) -> "Recipe":
        """The same with fewer `observations`, if its own `statistics` need no more."""
        return self

    def tally(self) -> tuple[Array, Array]:
        """The distinct outcomes of the `observations`, in order, and how often each came."""
        return np.unique(self.observations.y, return_counts=True)

    @property
    def log_orderings(self) -> float:
        """How much of the evidence only counts the orders that the `observations` might have."""
        return 0.0

    def original_outcomes(self) -> tuple[Array, Values]:
        """The outcomes before any transform, and log |d y / d original| by row."""
        return self.observations.y, 0.0

    def statistics(self) -> dict[str, Statistic]:
        """Test statistics that would expose this model's usual failures."""
        return {}

    @property
    def cells(self) -> int:
        """How many separate numbers the data offer to those statistics."""
        return int(self.data.informative.sum())

    @property
    def advice(self) -> str:
        """What is likeliest to mend a fit that the gate refuses, if anything is known."""
        return ""

    def watched(self, draws: Draws) -> tuple[list[str], Array]:
        """The rows that the gate diagnoses and checks, and their values."""
        return flatten(self.parameters, draws)

    def shrinkage(self, draws: Draws) -> Array | None:
        """For each row of each parameter with groups, the weight that goes to the population."""
        return self.solution.shrinkage() if self.solution else None

    @property
    def levels(self) -> Sequence[Any]:
        """What the `observations`' outcomes 0, 1, 2... stand for, if they are no counts."""
        return ()

    @property
    def outcome(self) -> str:
        return "y"

    @property
    def durations(self) -> bool:
        """Whether the outcomes are times to an event, which were watched until any `limit`."""
        return False

    def further_predictions(self, draws: Draws, rows: Observations) -> dict[str, Array]:
        """By name, what else this model's users would have predicted, as (rows, draws)."""
        return {}

    def batches(self, by: object) -> tuple[Sequence[Any], Array]:
        """The labels in the data's column `by`, and each observation's place among them."""
        raise InputError(f"by= names a column of a regression's data, but this is cb.{self.name}.")

    def log_unseen(self, draws: Draws, places: Array) -> Values:
        """What some rows' log likelihood gains if the effects that they alone have are unknown."""
        return 0.0

    def raw_estimates(self) -> tuple[Array, Array | None] | None:
        """What each group's own data say, and the standard errors if the data came with them."""
        return None

    @property
    def own(self) -> OwnModel:
        return OwnModel()

    # ---- Lines along a predictor

    def few_levels(self, most: int) -> list[str]:
        """The predictors with no more than so many values."""
        return []

    def profile(self, predictor: str | None = None) -> Profile | None:
        """For a model with predictors, what it takes to draw its line."""
        return None

    def profiles_by(self, predictor: str | None, by: object) -> dict[Any, Profile]:
        """The `profile` at each level of the column `by`."""
        raise InputError("This model has no predictor to draw a line along.")

    def group_profiles(
        self, predictor: str | None, by: str | None
    ) -> tuple[str, Sequence[Any], Callable[[int], Profile]]:
        """A factor's name, its labels, and the `profile` of the group at a place among them."""
        raise InputError("This model has no groups with lines of their own.")

    # ---- Questions

    @property
    def predictors(self) -> list[str]:
        """The columns whose effects a reader wants to know."""
        return []

    def response(self) -> Response:
        """The expected outcome, as `means` and `effect` vary it."""
        if not self.grouped:
            raise InputError(
                f"There are no predictors or groups to compare in {self.description}. Use derive()."
            )
        name = self.grouped[0]
        return GroupResponse.of(name, self.meanings.get(name, name), self.parameters[name])

    def combination(self, weights: Weights) -> Marginal | None:
        """The exact posterior of a weighted sum of the parameters, if it is known."""
        return (
            weighted_sum(self.solution, weights, self.independent_groups) if self.solution else None
        )

    def tested(self, name: str) -> Sequence[str]:
        """The parameters that a null of this name fixes."""
        return [one_of(name, self.priors, "The name to test")]

    def null(self, **values: Any) -> "tuple[str, float] | None":
        """A null that is no point of one parameter: its words, and its `log_normaliser`."""
        return None

    def with_fixed(self, values: Mapping[str, float]) -> "Recipe | None":
        """The same model with some parameters known, where `with_priors` cannot give it."""
        return None

    # ---- The draws as the plain model names them

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.parameters, len(self.data), isinstance(self.data.labels, tuple))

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

    def prior_arguments(self) -> dict[str, Any]:
        """The priors that the user chose, as arguments of the public function."""
        return {c.argument: c.stated for c in self.priors.values() if not c.default}

    def joined(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], int]:
        """`data_arguments` with another batch added, and how many of its rows were dropped."""
        more, origin = type(self).read(*args, **kwargs)
        return replace(self, data=self.data.followed_by(more)).data_arguments(), origin.dropped

    def with_outcomes(self, y: Array) -> Self:
        """The same design and priors, with other outcomes for the `observations`."""
        return replace(self, data=replace(self.observations, y=np.asarray(y, float)))

    def without(self, row: int) -> Self:
        """The same parameters and priors, less one of the `observations`."""
        rows = self.observations
        return replace(self, data=rows.take(np.delete(np.arange(len(rows)), row)))

    __getstate__ = without_caches

    def __repr__(self) -> str:
        return f"<{self.description}>"
