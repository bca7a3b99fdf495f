"""The user's own PyMC model, typically a recipe's `code()` that they have changed.

All that is known of it comes from its graph: a compiled density, its modes, and from those a
reference by importance sampling, against which a fit is checked.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NoReturn, Self

import numpy as np

from cookbook.analysis import Analysis
from cookbook.arrays import Array, Draws, Values, chunks
from cookbook.compiling import apart
from cookbook.errors import InputError
from cookbook.exact.marginal import Marginal, Seed, Size
from cookbook.exact.support import POSITIVE
from cookbook.form import Axis, Form
from cookbook.inference.hoisting import as_form
from cookbook.inference.survey import MOST_SURVEYED, Survey, unit_coordinates
from cookbook.layout import Layout
from cookbook.limits import DESIGN_COLUMNS, require_room
from cookbook.observations import Observations, Scenario
from cookbook.phrases import counted, listed
from cookbook.recipe import Parameter, Recipe, Weighted
from cookbook.recipes.from_pymc import new_data
from cookbook.recipes.from_pymc.forecast import forecast
from cookbook.recipes.from_pymc.inspection import Inspection, Variable, inspect
from cookbook.recipes.from_pymc.snapshot import Snapshot
from cookbook.statistics import Statistic


def from_pymc(model: object) -> Analysis:
    """Give your own `pm.Model` the gate, the summary, the checks, the comparisons and the report.

    The analysis keeps a copy, so later edits and `pm.set_data` do not change it. Its parameters are
    the free variables and the Deterministics, labelled by their coords.

    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     mu = pm.Normal("mu", 0, 10)
    ...     _ = pm.StudentT("y", nu=4, mu=mu, observed=[1.2, 0.4, 9.0])
    >>> from_pymc(model).recipe
    <a PyMC model of 3 observations of y, with the free variable mu>
    """
    found = inspect(model)
    return Analysis(FromPyMC(found.outcomes, {}, found))


@dataclass(frozen=True, eq=False, repr=False)
class FromPyMC(Recipe):
    found: Inspection
    power: float = 1
    """What the `scalable` priors are raised to."""
    name = "from_pymc"
    unit = "one observed value"

    @property
    def description(self) -> str:
        free, observed = self.found.free, self.found.observed
        data = f"{counted(len(self.data), 'observation')} of {listed(observed)}"
        variables = f"variable{'s' * (len(free) > 1)} {listed(free)}"
        return f"a PyMC model of {data if observed else 'no data'}, with the free {variables}"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {name: v.parameter for name, v in self.found.variables.items()}

    @property
    def why_inexact(self) -> str:
        return "the model is your own"

    @property
    def observations(self) -> Observations:
        if not self.found.observed:
            raise InputError(
                "The model has no observed variable, so there is nothing to predict or to score. "
                "Pass the data to a distribution as observed=."
            )
        return self.data

    @cached_property
    def snapshot(self) -> Snapshot:
        """With these outcomes, and the model's own in any row that is left out."""
        own, rows = self.found.outcomes.y, self.data.given["row"]
        snapshot = self.found.snapshot
        if self.power != 1:
            snapshot = replace(snapshot, powers=tuple((k, self.power) for k in self.scalable))
        if np.array_equal(self.data.y, own):
            return snapshot
        y, left_out = own.copy(), ~np.isin(np.arange(len(own)), rows)
        y[rows] = self.data.y
        return replace(snapshot, y=y, left_out=left_out if left_out.any() else None)

    @property
    def scalable(self) -> list[str]:
        return self.found.outermost

    def powered(self, power: float) -> Self:
        return replace(self, power=self.power * power)

    @property
    def why_no_evidence(self) -> str | None:
        if self.power != 1:
            return "its priors are raised to a power"
        if reason := self.found.why_no_prior_draws or self.found.why_unnormalised:
            return reason
        if not self.snapshot.from_priors(1):
            return "a prior cannot be drawn from, and so may be improper. Use one that can"
        return None

    @property
    def unlisted(self) -> list[str]:
        """Where a free variable has a value for each row too, the rows are groups, and show."""
        rows = {shape[:1] for shape in self.layout.observed.values()} - {(), (1,)}
        rows -= {variable.example.shape[:1] for variable in self.found.free.values()}
        return [k for k, v in self.found.derived.items() if v.example.shape[:1] in rows]

    def model(self) -> partial[Any]:
        return partial(self.snapshot.model)

    def source(self) -> str:
        heading = "This model is your own, so its source is the code that you wrote. In outline:"
        return "".join(
            f"# {line}".rstrip() + "\n" for line in [heading, "", *self.found.lines.values()]
        )

    def prior_texts(self) -> list[str]:
        return [line for name, line in self.found.lines.items() if name in self.found.free]

    @property
    def row_parameters(self) -> list[str]:
        lengths = {shape[0] for shape in self.layout.observed.values() if shape}
        lengths.add(len(self.found.outcomes))
        return [k for k, v in self.found.variables.items() if lengths & {*v.example.shape}]

    def shaped(self, draws: Draws) -> list[Array]:
        """The free variables as PyMC takes them."""
        return [variable.shaped(draws[name]) for name, variable in self.found.free.items()]

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self.found.layout

    @property
    def multivariate(self) -> bool:
        return bool(self.found.multivariate)

    @property
    def why_no_replicates(self) -> str | None:
        return self.found.why_no_replicates

    def variables(self, draws: Draws) -> dict[str, Array]:
        return {k: v.shaped(draws[k]) for k, v in self.found.variables.items()}

    def from_variables(self, variables: Mapping[str, Array]) -> Draws:
        return {k: v.rows(variables[k]) for k, v in self.found.variables.items()}

    def _natural(self, u: Array) -> Draws:
        return _named(self.found.free, self.snapshot.constrain(u))

    def complete(self, draws: Draws) -> Draws:
        """The Deterministics are worked out when asked for, so the gate never meets a constant."""
        derived = self.found.derived
        if derived.keys() <= draws.keys():
            return draws
        free = self.shaped(draws)
        require_room(len(free[0]), sum(v.example.size for v in derived.values()))
        return draws | _named(derived, self.snapshot.deterministics(list(derived))(*free))

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        return _Outcomes(self, self.shaped(draws), rows.given["row"], self.found.discrete)

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        if reason := self.found.why_no_prior_draws:
            raise InputError(f"Nothing can be drawn from the priors, because {reason}.")
        require_room(n, len(self.found.start))
        return self.complete(_named(self.found.free, self.found.snapshot.simulate_priors(rng, n)))

    def statistics(self) -> dict[str, Statistic]:
        """With several observed variables, statistics of all outcomes together would say little."""
        sizes = self.found.observed
        owners = np.repeat(list(sizes), list(sizes.values()))[self.data.given["row"]]
        return {
            f"{label} of {name}": partial(_within, statistic=statistic, rows=owners == name)
            for name, size in sizes.items()
            for label, statistic in (("mean", np.mean), ("sd", np.std))[:size]
            if len(sizes) > 1
        }

    def _survey_of(self, terms: list[Any]) -> Survey:
        free, initial = self.found.free, self.snapshot.initial
        axes = [
            Axis(k, size=x.size if x.ndim else None) for k, x in zip(free, initial, strict=True)
        ]
        with apart():
            total = sum((term.sum() for term in terms[1:]), terms[0].sum())
            form = as_form(
                self.snapshot.u, total, axes, unit_coordinates(len(start := self.found.start))
            )
        near = np.random.default_rng(0).uniform(-1, 1, (2, len(start)))
        near = np.vstack([near, -near])
        far = np.vstack([start + reach * near for reach in np.geomspace(3, 1e4, 8)])
        scouts = self.snapshot.from_priors(128)
        starts = [start, *scouts[:6], *(start + near)]
        logs = [variable.parameter.support is POSITIVE for variable in free.values()]
        scales = np.repeat(logs, [x.size for x in initial])
        return Survey(replace(form, constrain=self._natural), starts, scales, [*scouts, *far])

    @cached_property
    def survey(self) -> Survey:
        return self._survey_of(self.snapshot.terms)

    def form(self) -> Form:
        return self.survey.for_sampling()

    def importance(self, rng: np.random.Generator) -> Weighted | str:
        if (found := self.survey.weighted(4000, rng)) is None:
            return f"importance sampling is not tried on over {MOST_SURVEYED} parameters"
        return Weighted(self._natural(found[0]), found[1])

    def map(self) -> dict[str, Values]:
        return self._peak("posterior density", None)

    def mle(self) -> dict[str, Values]:
        if self.found.layered or not self.found.observed:
            raise InputError(
                "The likelihood cannot be told from the priors in a model with levels, a "
                "pm.Potential or no data. Use map() or sample()."
            )
        return self._peak("likelihood", self.snapshot.own.observed_RVs)

    def _peak(self, what: str, variables: list[Any] | None) -> dict[str, Values]:
        if (size := len(self.found.start)) > DESIGN_COLUMNS:
            raise InputError(
                f"A mode is sought for up to {DESIGN_COLUMNS:,} parameters, and this model has "
                f"{size:,}. Use sample(), or pm.find_MAP."
            )
        with apart():
            terms = self.snapshot.in_u(self.snapshot.own.logp(variables, jacobian=False, sum=False))
        peaks = self._survey_of(terms).peaks
        if not peaks or (len(peaks) > 1 and peaks[0].height - peaks[1].height < 1e-6):
            raise InputError(
                f"No single finite mode of the {what} was found: it may rise towards a bound, as "
                "in a funnel, or have a ridge, a corner or equal peaks. Use sample()."
            )
        return {
            k: v[..., 0] for k, v in self.complete(self._natural(peaks[0].centre[None])).items()
        }

    def data_arguments(self) -> dict[str, Any]:
        return {"model": self.model()()}

    def joined(
        self, rows: Any = (), /, coords: Any = None, **data: Any
    ) -> tuple[dict[str, Any], int]:  # type: ignore[override]
        return {"model": new_data.extended(self.snapshot, _by_name(rows, data), coords or {})}, 0

    def new_rows(self, rows: Any = (), /, **by_name: Any) -> Scenario:  # type: ignore[override]
        given = _by_name(rows, by_name)
        found = new_data.read(self.snapshot.own, given) if given else {}
        index = getattr(rows, "index", None) if hasattr(rows, "columns") else None

        def simulate(draws: Draws, rng: np.random.Generator) -> tuple[Any, Array | None, Array]:
            labels, *values = forecast(self.snapshot, found, self.shaped(draws), rng)
            plain = index is not None and labels == list(range(len(index)))
            return index if plain else labels, *values  # type: ignore[return-value]

        return Scenario(self.observations.y[:0], simulate=simulate, discrete=self.found.discrete)


def _by_name(rows: Any, data: dict[str, Any]) -> dict[str, Any]:
    if not (hasattr(rows, "keys") or (isinstance(rows, tuple) and not rows)):
        raise InputError(
            "Give new data by the names of the model's pm.Data, as in x=[1, 2], or as a dict or a "
            "DataFrame with those names."
        )
    return dict(rows) | data


def _named(variables: Mapping[str, Variable], values: list[Array]) -> Draws:
    return {name: v.rows(x) for (name, v), x in zip(variables.items(), values, strict=True)}


def _within(y: Array, residuals: Array, statistic: Any, rows: Array) -> Array:
    return statistic(y[..., rows], axis=-1)


@dataclass(frozen=True, eq=False, repr=False)
class _Outcomes(Marginal):
    """Some rows' outcomes at each draw. The model gives all rows at once, so draws go in chunks."""

    recipe: FromPyMC
    free: list[Array]
    rows: Array
    discrete: bool = False

    def logpdf(self, x: Values) -> Values:
        found, snapshot = self.recipe.found, self.recipe.snapshot
        if found.multivariate:
            raise InputError(
                f"The values of {listed(found.multivariate)} have a joint density and none of "
                "their own, so they cannot be scored one by one. Use ppc(), or az.loo on "
                "pm.compute_log_likelihood."
            )
        y = (found.outcomes.y if snapshot.y is None else snapshot.y).copy()
        if not np.array_equal(y[self.rows], np.ravel(x)):
            y[self.rows] = np.ravel(x)
            snapshot = replace(snapshot, y=y)
        return np.hstack([snapshot.pointwise(*free)[0].T[self.rows] for free in self._chunks()])

    def rvs(self, size: Size = None, seed: Seed = None) -> Array:
        simulate, rng = self.recipe.found.snapshot.simulate_outcomes, np.random.default_rng(seed)
        return np.hstack(
            [simulate(rng, len(free[0]), *free)[0].T[self.rows] for free in self._chunks()]
        )

    def _chunks(self) -> list[list[Array]]:
        parts = chunks(len(self.free[0]), len(self.recipe.found.outcomes))
        return [[values[part] for values in self.free] for part in parts]

    def _unknown(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("A PyMC model gives only log densities and draws.")

    cdf = ppf = mean = std = _unknown

    def __repr__(self) -> str:
        return f"<{counted(len(self.rows), 'outcome')} at {counted(len(self.free[0]), 'draw')}>"
