"""The chance of each of several categories: a die, a poll, or the cells of a two-way table.

counts ~ Multinomial(p)        p ~ Dirichlet(alpha)        p | counts ~ Dirichlet(alpha + counts)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from cookbook.analysis import Analysis
from cookbook.basics import OBSERVATIONS, Array, Draws, InputError, counted, listed, whole
from cookbook.exact import REAL, UNIT, Gamma, Marginal
from cookbook.exact.counts import Binomial, Discrete
from cookbook.inputs import Missing, Origin, one_of, read_rows
from cookbook.model import Axis, Coordinates, Form, Parameter, Recipe, Role, choose, priors
from cookbook.model.observations import Observations, unobserved
from cookbook.model.statistics import Statistic
from cookbook.solutions.shares import Shares, log_beta, log_orders


def categories_model(counts: Any, alpha: Any, labels: Any) -> Any:
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        counts = pm.Data("counts", counts, dims="group")
        alpha = pm.Data("alpha", alpha, dims="group")
        p = pm.Dirichlet("p", a=alpha, dims="group")
        pm.Multinomial("y", n=counts.sum(), p=p, observed=counts, dims="group")
    return model


def reduced_model(total: Any) -> Any:
    """The chances are independent gammas over their sum, which has no bounds to run into."""
    import pymc as pm

    with pm.Model() as model:
        u = pm.Flat("p", shape=total.shape)
        pm.Potential("y", (total * u - pm.math.exp(u)).sum())
    return model


def categories(
    counts: object,
    prior: priors.Dirichlet | None = None,
    *,
    labels: object = None,
    missing: Missing = "raise",
) -> Analysis:
    """Estimate each category's chance, `p[label]`, from how often it came.

    `counts` is a list, a dict or a Series, as from `value_counts()`; or a two-way table, as from
    `pandas.crosstab`, whose cells are then called `p[row,column]`. `prior` is by default
    `Dirichlet(1)`, under which every set of chances is equally likely.

    >>> categories({"red": 6, "green": 3, "blue": 0}).exact()["p[blue]"]
    <Beta(1, 11): mean 0.08333, sd 0.07666, 95% between 0.002299 and 0.2849>
    """
    data, origin, table = _read(counts, labels, missing)
    if len(data) < 2:
        raise InputError(
            f"counts has {counted(len(data), 'category', 'categories')}, but it needs two or more. "
            "For one count, use cb.coin or cb.rate."
        )
    choice = choose(prior, priors.Dirichlet(1), "prior", Role.PROBABILITY, (priors.Dirichlet,))
    return Analysis(Categories(data, {"p": choice}, table), origin.dropped, origin)


def _read(
    counts: Any, labels: object = None, missing: Missing = "raise"
) -> tuple[Observations, Origin, Any]:
    """Also the two-way table, if it is one."""
    paired = getattr(getattr(counts, "index", None), "nlevels", 1) == 2
    tabular = hasattr(counts, "columns") or paired or np.ndim(np.asarray(counts, object)) == 2
    table = _two_way(counts) if tabular else None
    if table is not None and min(table.shape) == 1:
        counts, table = table.iloc[:, 0] if table.shape[1] == 1 else table.iloc[0], None
    elif table is not None:
        if labels is not None:
            raise InputError(
                "labels= is for a list of counts. A table's own index and columns name its cells."
            )
        names = [f"{row},{column}" for row in table.index for column in table.columns]
        counts, labels = table.to_numpy().ravel(), names
    rows = read_rows({"counts": counts}, missing=missing, labels=labels, grouped=True)
    hint = "Pass how often each category came, as value_counts() gives, and not shares."
    y = rows.counts("counts", hint)
    return Observations(y, {"group": np.arange(len(y))}, rows.labels), Origin.of(rows), table


def _two_way(counts: Any) -> Any:
    """As a DataFrame of counts alone, with its labels in the index and the columns."""
    import pandas as pd

    from cookbook.inputs.formula.frames import as_frame, holds_numbers

    if isinstance(counts, pd.Series):
        return counts.unstack(fill_value=0)
    table = as_frame(counts, "counts") if hasattr(counts, "columns") else pd.DataFrame(counts)
    if table.shape[1] > 1 and not holds_numbers(table.iloc[:, 0]):
        table = table.set_index(table.columns[0])
    for name, column in table.items():
        if not holds_numbers(column) or column.isna().any():
            raise InputError(
                f"Column {name!r} of counts does not hold a count in every row. For rows of "
                "observations, pass pandas.crosstab(data[a], data[b])."
            )
    for axis, each in (("row", table), ("column", table.T)):
        if (
            len(each) > 2
            and str(each.index[-1]).strip().casefold() in ("all", "total", "sum")
            and np.array_equal(each.iloc[-1], each.iloc[:-1].sum())
        ):
            raise InputError(
                f"The last {axis} of counts, {each.index[-1]!r}, is the total of the others. "
                "Remove it."
            )
    return table


@dataclass(frozen=True, eq=False, repr=False)
class Categories(Recipe):
    table: Any = None
    """If they came as a two-way table: that, for its shape and its labels."""

    function = categories
    unit = "one response"
    meanings = {"p": "share"}
    independent_groups, stated_by_default, usual_null = False, ("p",), {}

    @property
    def description(self) -> str:
        cells = counted(len(self.data), "category", "categories")
        cells = cells if self.table is None else "a table of {} by {}".format(*self.table.shape)
        return f"a multinomial model of {counted(self.data.y.sum(), 'response')} in {cells}"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {"p": Parameter(UNIT, tuple(self.levels))}

    def data_arguments(self) -> dict[str, Any]:
        if (table := self.table) is None:
            return {"counts": self.data.y, "labels": list(self.levels)}
        return {"counts": type(table)(self.data.y.reshape(table.shape), table.index, table.columns)}

    def joined(
        self, counts: object, *, labels: object = None, missing: Missing = "raise"
    ) -> tuple[dict[str, Any], int]:
        """Counts are added by label."""
        more, origin, _ = _read(counts, labels, missing)
        places, y = {str(k): place for place, k in enumerate(self.levels)}, self.data.y.copy()
        for k, count in zip(map(str, more.labels or ()), more.y, strict=True):
            known = k if k in places else one_of(k, places, "A category of the new counts")
            y[places[known]] += count
        return self._with_counts(y).data_arguments(), origin.dropped

    def _with_counts(self, y: Array) -> "Categories":
        return replace(self, data=replace(self.data, y=y))

    def model(self) -> partial[Any]:
        counts, alpha = whole(self.data.y), self.solution.alpha
        return partial(categories_model, counts=counts, alpha=alpha, labels=list(self.levels))

    @cached_property
    def solution(self) -> Shares:
        return Shares(self.data, self.priors)

    def reduction(self) -> Form:
        total = self.solution.total
        return Form(
            partial(reduced_model, total=total),
            [Axis("p", REAL, len(total))],
            Coordinates.around(Gamma(total, 1)),
            log_constant=self.solution.log_constant - special.gammaln(total.sum()),
            constrain=lambda u: {"p": special.softmax(u, axis=1).T.copy()},
        )

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        if "trials" in rows.given:
            return Binomial(rows.column("trials"), draws["p"][rows.given["group"]])
        return Discrete(np.arange(len(self.data)), np.log(np.maximum(draws["p"], 1e-300)).T)

    def new_rows(self, trials: object = 1) -> Observations:
        """How many of that many further responses fall in each category."""
        size = read_rows({"group": self.data.y, "trials": trials}).counts("trials")
        return unobserved({"group": np.arange(len(size)), "trials": size}, self.data.labels)

    @cached_property
    def observations(self) -> Observations:
        """The counts are spelt out as responses, each the number of its category from 0."""
        if (total := self.data.y.sum()) > OBSERVATIONS:
            raise InputError(
                f"{total:,.0f} responses are too many to take one by one; the limit is "
                f"{OBSERVATIONS:,}."
            )
        return Observations(np.arange(len(self.data), dtype=float).repeat(self.data.y.astype(int)))

    def tally(self) -> tuple[Array, Array]:
        return np.flatnonzero(self.data.y), self.data.y[self.data.y > 0]

    @property
    def log_orderings(self) -> float:
        return log_orders(self.data.y)

    def with_outcomes(self, y: Array) -> "Categories":
        return self._with_counts(np.bincount(y.astype(int), minlength=len(self.data)) * 1.0)

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        return {"p": rng.dirichlet(self.solution.alpha, n).T}

    def statistics(self) -> dict[str, Statistic]:
        commonest = self.data.y.argmax()
        return {
            "count of the commonest category": lambda y, residuals: (y == commonest).sum(axis=-1)
        }

    def null(self, **values: Any) -> tuple[str, float]:
        """Independence, equal chances, or the chances `p`."""
        if self.table is not None and not values:
            return "independence of rows and columns", self._log_independent()
        y, name = self.data.y, one_of(next(reversed(values), "p"), ["p"], "The name to test")
        keyed = dict(zip(self.levels, y, strict=True))
        p = read_rows({"counts": keyed, "p": values.get(name, 1 / len(y))}).positive("p")
        if not np.isclose(p.sum(), 1, atol=0.005):
            raise InputError(
                f"p adds up to {p.sum():g}, but chances add up to 1. Divide it by its sum."
            )
        said = "equal chances" if not np.ptp(p) else f"p = {listed(map('{:g}'.format, p))}"
        return said, self.log_orderings + y @ np.log(p / p.sum())

    def _log_independent(self) -> float:
        """Gunel and Dickey (1974): each margin has its prior, given independence."""
        y, alpha = (x.reshape(self.table.shape) for x in (self.data.y, self.solution.alpha))
        total = self.log_orderings
        for axis in (0, 1):
            if (margin := alpha.sum(axis) - y.shape[axis] + 1).min() <= 0:
                raise InputError(
                    f"{self.priors['p']} leaves no proper prior on an independent table. Pass an "
                    "alpha of 1 or more."
                )
            total += log_beta(margin + y.sum(axis)) - log_beta(margin)
        return total

    def raw_estimates(self) -> tuple[Array, None] | None:
        return (self.data.y / self.data.y.sum(), None) if self.data.y.any() else None

    @property
    def levels(self) -> Sequence[Any]:
        return self.data.labels or ()

    @property
    def cells(self) -> int:
        return len(self.data)
