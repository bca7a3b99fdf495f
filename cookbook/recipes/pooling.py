"""A count for each of several groups: what `proportions` and `rates` have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import numpy as np

from cookbook.analysis import Analysis
from cookbook.basics import Array, Draws, InputError, counted, whole
from cookbook.exact import POSITIVE, UNIT, Marginal
from cookbook.inputs import Label, Origin, Rows, one_of, read_rows
from cookbook.model import Choice, Form, Parameter, Recipe, priors, statistics
from cookbook.model.defaults import Capped
from cookbook.model.observations import Observations, unobserved
from cookbook.solutions.conjugate import CHANCE, Conjugacy
from cookbook.solutions.partial import NEW, Partial
from cookbook.solutions.unpooled import Counts, Separate, Shared

type Pooling = Literal["none", "partial", "complete"]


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
class GroupedCounts(Recipe):
    labels: tuple[Label, ...]
    pooling: str

    value: ClassVar[str]
    """The name of each group's parameter."""
    columns: ClassVar[tuple[str, str]]
    """The arguments that hold the counts and the sizes."""
    distribution: ClassVar[str]
    pair: ClassVar[Conjugacy]
    partly: ClassVar[type[Partial]]
    plain_model: ClassVar[Callable[..., Any]]
    reduced_model: ClassVar[Callable[..., Any]]
    """Under partial pooling, with the groups integrated out."""

    @classmethod
    def of(
        cls, data: Observations, origin: Origin, pooling: str, prior: Choice, tau: Choice
    ) -> Analysis:
        """`prior` is each group's own, or else that of `mu`."""
        if pooling == "none" and not len(data):
            raise InputError(f"{cls.columns[0]} is empty, so there are no groups. Add one.")
        chosen = {cls.value if pooling == "none" else "mu": prior}
        chosen |= {"tau": tau} if pooling == "partial" else {}
        return Analysis(cls(data, chosen, tuple(data.labels or ()), pooling), origin.dropped)

    @property
    def description(self) -> str:
        groups, pooling = counted(len(self.labels), "group"), self.pooling.replace("none", "no")
        return f"a {self.distribution} model of {groups}, with {pooling} pooling"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        mu = {"mu": Parameter(self.pair.support)} if self.pooling != "none" else {}
        tau = dict.fromkeys(self.solution.unknown("tau"), Parameter(POSITIVE))
        return mu | tau | {self.value: Parameter(self.pair.support, self.labels)}

    def data_arguments(self) -> dict[str, Any]:
        y, size = self.solution.by_group
        columns = whole(y), whole(size) if self.pair is CHANCE else size
        data: dict[str, Any] = dict(zip(self.columns, columns, strict=True))
        return data | {"labels": list(self.labels), "pooling": self.pooling}

    def model(self) -> partial[Any]:
        return partial(type(self).plain_model, **self.data_arguments(), **self._declared)

    @property
    def _declared(self) -> dict[str, Any]:
        names = {"prior": "prior", "tau": "tau_prior"}
        return {names[choice.argument]: choice.prior.pymc() for choice in self.priors.values()}

    @cached_property
    def solution(self) -> Counts:
        kinds: dict[str, Any] = {"none": Separate, "complete": Shared, "partial": self.partly}
        return kinds[self.pooling](self.data, self.priors, self.pair, self.value, self.labels)

    def reduction(self) -> Form:
        if isinstance(solution := self.solution, Partial):
            return self._integrated(solution)
        if isinstance(solution, Shared):  # as one group that has all the data
            totals = dict(zip(self.columns, solution.totals, strict=True))
            return self.plain_on(solution.log_merged, **totals)
        return self.plain_on(0, **dict(zip(self.columns, solution.by_group, strict=True)))

    def _integrated(self, solution: Partial) -> Form:
        totals, columns = solution.sums
        model = partial(type(self).reduced_model, **totals, **self._declared)
        # The columns must be equally long, and a row of zeros adds nothing.
        length = max(1, *map(len, columns.values()))
        rows = {name: np.pad(v, (0, length - len(v))) for name, v in columns.items()}
        form = self.reduced(model, solution.log_constant, **rows)
        if not isinstance(self.priors["tau"].prior, Capped):
            return form

        def constrain(free: Array) -> Draws:
            mu = self.complete({}).get("mu")
            u = free[:, 0] if mu is None else UNIT.free(mu)
            both = solution.posterior.natural(u, free[:, -1])
            return {axis.name: both[axis.name] for axis in form.axes}

        def own_scales() -> Form:
            import pymc as pm

            log = pm.distributions.transforms.log
            tau = partial(model.keywords["tau_prior"], default_transform=log)
            return replace(form, model=partial(model, tau_prior=tau))

        return replace(form, constrain=constrain, own_scales=own_scales)

    def joined(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], int]:
        """Counts are added to the groups with the same label, and other groups are appended."""
        more, origin = type(self).read(*args, **kwargs)
        places = {label: place for place, label in enumerate(self.labels)}
        if new := [label for label in more.labels or () if label not in places]:
            from cookbook.inputs.formula.spelling import lookalikes

            for label, known in lookalikes(new, list(places.keys() - set(more.labels or ()))):
                raise InputError(
                    f"The new group {label!r} looks like {known!r}. Spell it so; or, if they "
                    f"differ, give {known!r} a row too, even one of zeros."
                )
        found = [places.setdefault(label, len(places)) for label in more.labels or ()]
        totals = np.pad(self.solution.by_group, ((0, 0), (0, len(places) - len(self.labels))))
        totals[:, found] += more.y, more.given[self.columns[1]]
        data: dict[str, Any] = dict(zip(self.columns, totals, strict=True))
        return self.data_arguments() | data | {"labels": list(places)}, origin.dropped

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        shared = self.pooling == "complete"
        values = draws["mu"] if shared else draws[self.value][rows.given["group"]]
        return self.pair.given(rows.column(self.columns[1]), values)

    def statistics(self) -> dict[str, statistics.Statistic]:
        return {
            "dispersion": statistics.dispersion,
            "largest residual": statistics.largest_residual,
            "zeros": statistics.zeros,
        }

    def raw_estimates(self) -> tuple[Array, None]:
        """Each group's count over its size; NaN for a group with no data."""
        y, size = self.solution.by_group
        return y / np.where(size > 0, size, np.nan), None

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
        return rows.counts(self.columns[1]) if self.pair is CHANCE else sizes

    def _places(self, group: Any) -> list[int]:
        chosen = group if np.iterable(group) and not isinstance(group, str) else [group]
        places = {str(label): place for place, label in enumerate(self.labels)}
        return [places[k if k in places else one_of(k, places, "group")] for k in map(str, chosen)]
