"""A count for each of several groups: what `proportions` and `rates` have in common.

Each group has an unknown value, a chance or a rate, and a size, its trials or its exposure. The
conjugate family of that value has two parameters, and data simply add to them:

    Beta(α + successes, β + failures)        Gamma(α + events, β + exposure)

`pooling_ends` has the groups kept apart or merged, and `pooling_partial` has them in between.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import numpy as np

from cookbook import priors, statistics
from cookbook.arrays import Array, Draws, Values
from cookbook.errors import InputError
from cookbook.exact import pointwise
from cookbook.exact.families import Beta, Gamma
from cookbook.exact.marginal import Marginal
from cookbook.exact.mixture import average
from cookbook.exact.support import Support
from cookbook.exact.update import Update
from cookbook.inputs import Label, Rows, read_rows
from cookbook.observations import Observations, unobserved
from cookbook.options import one_of
from cookbook.phrases import counted
from cookbook.recipe import Conditional, Recipe

type Pooling = Literal["none", "partial", "complete"]
type Conjugate = Beta | Gamma

NEW = -1
"""In place of a group's number: one that is yet to be drawn from the population."""


def checked_pooling(pooling: object, tau: object) -> str:
    """The pooling that is meant: a `tau` of zero is complete pooling."""
    pooling = one_of(pooling, ("none", "partial", "complete"), "pooling")
    if pooling != "partial" and tau is not None:
        raise InputError(
            f'tau is {tau!r}, but pooling="{pooling}" has no tau. Pass pooling="partial", or '
            "remove tau."
        )
    return "complete" if tau == priors.Point(0) or (np.isscalar(tau) and tau == 0) else pooling  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Recipe):
    """A recipe joins one subclass for its kind of count to another for its kind of pooling."""

    labels: tuple[Label, ...]

    pooling: ClassVar[str]
    value: ClassVar[str]
    """The name of each group's parameter."""
    support: ClassVar[Support]
    family: ClassVar[type[Beta] | type[Gamma]]
    columns: ClassVar[tuple[str, str]]
    """The arguments that hold the counts and the sizes."""
    distribution: ClassVar[str]
    model_function: ClassVar[Callable[..., Any]]

    def __post_init__(self) -> None:
        if not self.labels and self.pooling == "none":
            raise InputError(f"{self.columns[0]} is empty, so there are no groups. Add one.")
        self._require_proper()

    def _require_proper(self) -> None:
        """Refuse data and priors that have no posterior."""

    # ---- The kind of count

    @staticmethod
    @abstractmethod
    def read(*args: Any, **kwargs: Any) -> tuple[Observations, int]:
        """The data, and how many rows were dropped."""

    @abstractmethod
    def against(self, y: Values, size: Values) -> Values:
        """What the data add to the family's second parameter."""

    @abstractmethod
    def as_conjugate(self, prior: priors.Prior) -> tuple[float, float] | None: ...

    @abstractmethod
    def update(self, prior: priors.Prior, y: float, size: float) -> Update: ...

    @abstractmethod
    def log_constant(self, y: Array, size: Array) -> float:
        """The part of the log likelihood that `update` leaves out."""

    @abstractmethod
    def count_given(self, size: Values, value: Values) -> Marginal: ...

    @abstractmethod
    def count_under(self, size: Values, value: Conjugate) -> Marginal: ...

    @abstractmethod
    def scores_under(
        self, y: Array, size: Array, posterior: Any, others: Any
    ) -> pointwise.Scores: ...

    # ---- What every kind of pooling shares

    @cached_property
    def by_group(self) -> tuple[Array, Array]:
        """Counts and sizes. A group that was left out has neither."""
        group, size = self.data.given["group"], self.data.given[self.columns[1]]
        y, size = (np.bincount(group, v, len(self.labels)) * 1.0 for v in (self.data.y, size))
        return y, size

    def _updated(self, alpha: Values, beta: Values, y: Values, size: Values) -> Conjugate:
        return self.family(alpha + y, beta + self.against(y, size))

    @property
    def description(self) -> str:
        groups, pooling = counted(len(self.labels), "group"), self.pooling.replace("none", "no")
        return f"a {self.distribution} model of {groups}, with {pooling} pooling"

    def data_arguments(self) -> dict[str, Any]:
        data: dict[str, Any] = dict(zip(self.columns, self.by_group, strict=True))
        return data | {"labels": list(self.labels), "pooling": self.pooling}

    def _declared(self) -> dict[str, Any]:
        names = {"prior": "prior", "tau": "tau_prior"}
        return {names[choice.argument]: choice.prior.pymc() for choice in self.priors.values()}

    def model(self) -> partial[Any]:
        y, size = self.by_group
        size = size.astype(int) if self.family is Beta else size
        data = dict(zip(self.columns, (y.astype(int), size), strict=True))
        function = type(self).model_function
        return partial(function, **data, labels=list(self.labels), **self._declared())

    def joined(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], int]:
        """Counts are added to the groups with the same label, and other groups are appended."""
        more, dropped = self.read(*args, **kwargs)
        places = {label: place for place, label in enumerate(self.labels)}
        if new := [label for label in more.labels or () if label not in places]:
            from cookbook.formula.spelling import lookalikes

            for label, known in lookalikes(new, list(places.keys() - set(more.labels or ()))):
                raise InputError(
                    f"The new group {label!r} looks like {known!r}. Spell it so; or, if they "
                    f"differ, give {known!r} a row too, even one of zeros."
                )
        found = [places.setdefault(label, len(places)) for label in more.labels or ()]
        totals = np.pad(self.by_group, ((0, 0), (0, len(places) - len(self.labels))))
        totals[:, found] += more.y, more.given[self.columns[1]]
        data: dict[str, Any] = dict(zip(self.columns, totals, strict=True))
        return self.data_arguments() | data | {"labels": list(places)}, dropped

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        values = draws[self.value][rows.given["group"]]
        return self.count_given(rows.column(self.columns[1]), values)

    def statistics(self) -> dict[str, statistics.Statistic]:
        return {
            "dispersion": statistics.dispersion,
            "largest residual": statistics.largest_residual,
            "zeros": statistics.zeros,
        }

    def raw_estimates(self) -> tuple[Array, None]:
        """Each group's count over its size; NaN for a group with no data."""
        y, size = self.by_group
        return y / np.where(size > 0, size, np.nan), None

    def _require_data(self, sizes: Array) -> None:
        if not np.all(sizes):
            which = f"Group {self.labels[sizes.argmin()]!r} has" if sizes.ndim else "The data have"
            raise InputError(
                f"{which} no {self.columns[1]}, so every {self.value} is equally likely. "
                "Add data, or use exact()."
            )

    def _rows_to_predict(self, size: object, group: object) -> Observations:
        name = self.columns[1]
        if group is None and self.pooling != "none":
            sizes = self._sizes(read_rows({name: size}))
            return unobserved({name: sizes, "group": np.full(len(sizes), NEW)})
        places = self._places(self.labels if group is None else group)
        if hasattr(size, "keys") and group is None:  # a Series or a dict, matched by label
            rows = read_rows({"group": dict(zip(self.labels, places, strict=True)), name: size})
        elif len(places) == 1:
            rows = read_rows({name: size, "group": places[0]})
        else:
            rows = read_rows({"group": places, name: size})
        groups = rows["group"].astype(int)
        labels = tuple(self.labels[place] for place in groups)
        return unobserved({name: self._sizes(rows), "group": groups}, labels)

    def _sizes(self, rows: Rows) -> Array:
        sizes = rows.positive(self.columns[1])
        return rows.counts(self.columns[1]) if self.family is Beta else sizes

    def _places(self, group: Any) -> list[int]:
        chosen = group if np.iterable(group) and not isinstance(group, str) else [group]
        places = {str(label): place for place, label in enumerate(self.labels)}
        return [places[k if k in places else one_of(k, places, "group")] for k in map(str, chosen)]

    # ---- One value with a prior of its own

    @property
    def _prior(self) -> priors.Prior:
        return next(iter(self.priors.values())).prior

    def _scores_alone(self, rows: Observations, total: Values, whole: Values) -> pointwise.Scores:
        """For rows whose value is informed by a count of `total` in a size of `whole`."""
        y, size = rows.column("y"), rows.column(self.columns[1])
        if earlier := self.as_conjugate(self._prior):
            posterior = self._updated(*earlier, total, whole)
            others = self._updated(*earlier, total - y, whole - size)
            return self.scores_under(y, size, posterior, others).averaged(np.zeros(1))
        u, log_weights = self.update(self._prior, total, whole).nodes()
        log_likelihood = self.count_given(size, self.support.natural(u)).logpdf(y)
        return pointwise.fixed(log_likelihood).averaged(log_weights)

    def _count_alone(self, size: Array, total: Values, whole: Values) -> Marginal:
        """New counts of these sizes, after a count of `total` in a size of `whole`."""
        if earlier := self.as_conjugate(self._prior):
            return self.count_under(size, self._updated(*earlier, total, whole))
        update = self.update(self._prior, total, whole)
        # A large count is sharp in the value, and needs nodes to match.
        refine = np.sqrt(np.max(size * update.marginal.ppf(0.9), initial=0) / (total + 1))
        u, log_weights = update.nodes(int(refine.clip(1, 1000)))
        return average(log_weights, self.count_given(size[..., None], self.support.natural(u)))

    def conditionals(self, blocked: bool) -> list[Conditional]:
        if self.pooling == "partial" or not self.as_conjugate(self._prior):
            return super().conditionals(blocked)
        (name,) = self.priors
        posterior = self.marginal(name)
        return [lambda state, rng: {name: posterior.rvs(seed=rng)}]
