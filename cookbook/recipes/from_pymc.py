"""The user's own PyMC model, typically a recipe's `code()` that they have changed.

All that is known of it comes from its graph: a compiled density, its modes, and from those a
reference by importance sampling, against which a fit is checked.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from cookbook.analysis import Analysis
from cookbook.basics import Array, Draws, InputError, Values, chunks, counted, listed, require_room
from cookbook.exact import Marginal, Seed, Size
from cookbook.inference import new_data
from cookbook.inference.compiling import apart
from cookbook.inference.derived import Derived, named
from cookbook.inference.inspection import Inspection, inspect
from cookbook.inference.notation import notation
from cookbook.inference.response import OwnResponse
from cookbook.inference.simulation import forecast
from cookbook.inference.snapshot import Snapshot
from cookbook.inputs import one_of
from cookbook.model import Layout, Observations, OwnModel, Parameter, Recipe, Scenario
from cookbook.model.response import Response
from cookbook.model.statistics import Statistic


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
    """What the outermost priors are raised to."""
    function = from_pymc
    unit = "one observed value"

    @property
    def description(self) -> str:
        free, observed = self.found.free, self.found.observed
        data = f"{counted(len(self.data), 'observation')} of {listed(observed)}"
        variables = f"variable{'s' * (len(free) > 1)} {listed(free)}"
        terms = listed(term.name for term in self.found.snapshot.own.potentials)
        data = data if observed else f"the log density {terms}" if terms else "priors alone"
        return f"a PyMC model of {data}, with the free {variables}"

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
            powers = tuple((name, self.power) for name in self.found.outermost)
            snapshot = replace(snapshot, powers=powers)
        if np.array_equal(self.data.y, own):
            return snapshot
        y, left_out = own.copy(), ~np.isin(np.arange(len(own)), rows)
        y[rows] = self.data.y
        return replace(snapshot, y=y, left_out=left_out if left_out.any() else None)

    @cached_property
    def sketch(self) -> Derived:  # type: ignore[override]
        return Derived(self.data, self.priors, self.found, self.snapshot)

    @cached_property
    def own(self) -> OwnModel:  # type: ignore[override]
        found, model = self.found, self.found.snapshot.own
        heading = "This model is your own, so its source is the code that you wrote. In outline:"
        lengths = {shape[0] for shape in self.layout.observed.values() if shape}
        lengths.add(len(found.outcomes))
        return OwnModel(
            "".join(f"# {line}".rstrip() + "\n" for line in [heading, "", *found.lines.values()]),
            lambda: {rv.name: notation(rv, model, len(self.data)) for rv in model.free_RVs},
            found.outermost,
            [name for name, v in found.variables.items() if lengths & {*v.example.shape}],
            bool(found.multivariate),
            found.why_no_replicates,
        )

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
    def usual(self) -> list[str]:
        """Where a free variable has a value for each row too, the rows are groups, and show."""
        rows = {shape[:1] for shape in self.layout.observed.values()} - {(), (1,)}
        rows -= {variable.example.shape[:1] for variable in self.found.free.values()}
        return [k for k, v in self.found.variables.items() if v.example.shape[:1] not in rows]

    def model(self) -> partial[Any]:
        return partial(self.snapshot.model)

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self.found.layout

    def variables(self, draws: Draws) -> dict[str, Array]:
        return {k: v.shaped(draws[k]) for k, v in self.found.variables.items()}

    def from_variables(self, variables: Mapping[str, Array]) -> Draws:
        return {k: v.rows(variables[k]) for k, v in self.found.variables.items()}

    def complete(self, draws: Draws) -> Draws:
        return self.sketch.complete(draws)

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        return _Outcomes(self, self.sketch.shaped(draws), rows.given["row"], self.found.discrete)

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        if reason := self.found.why_no_prior_draws:
            raise InputError(f"Nothing can be drawn from the priors, because {reason}.")
        require_room(n, len(self.found.start))
        return self.complete(named(self.found.free, self.found.snapshot.simulate_priors(rng, n)))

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

    def response(self) -> Response:
        return OwnResponse.of(self.snapshot, self.found, self.sketch.shaped)

    def tested(self, name: str) -> Sequence[str]:
        return [one_of(name, self.found.free, "The name to test")]

    def with_fixed(self, values: Mapping[str, float]) -> Recipe:
        import pymc as pm

        model = self.snapshot.model()
        for name in values:
            if type(model[name].owner.op).__name__ in ("FlatRV", "HalfFlatRV"):
                raise InputError(
                    f"{name} has an improper prior, whose height is arbitrary, and so would the "
                    "Bayes factor be. Give it a proper one."
                )
        if self.found.free.keys() <= values.keys():
            with model:
                pm.Normal("_unused")  # which integrates to 1, and leaves something to integrate
        shapes = {name: self.found.free[name].example.shape for name in values}
        with apart():
            model = pm.do(model, {k: np.full(shapes[k], float(v)) for k, v in values.items()})
        return from_pymc(model).recipe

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
            labels, *values = forecast(self.snapshot, found, self.sketch.shaped(draws), rng)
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
