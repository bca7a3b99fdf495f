"""The user's own PyMC model, typically a recipe's `code()` that they have changed.

Nothing is known about its posterior, so there is no exact answer to check a fit against. The chains
are still diagnosed, and `calibrate()` tests the model and the sampler together.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from cookbook.analysis import Analysis
from cookbook.arrays import Array, Draws, Values, chunks
from cookbook.errors import InputError
from cookbook.exact.marginal import Marginal, Seed, Size
from cookbook.form import Axis, Form
from cookbook.layout import Layout
from cookbook.limits import DESIGN_COLUMNS, require_room
from cookbook.observations import Observations
from cookbook.phrases import counted, listed
from cookbook.recipe import Parameter, Recipe
from cookbook.recipes.from_pymc.inspection import Inspection, Variable, inspect
from cookbook.recipes.from_pymc.snapshot import observing
from cookbook.recipes.from_pymc.summit import LogDensity, summits, survey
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
        return {name: v.parameter for name, v in (self.found.free | self.found.derived).items()}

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
    def y(self) -> Array:
        """Every outcome, with the model's own in any row that is left out."""
        y = self.found.outcomes.y.copy()
        y[self.data.given["row"]] = self.data.y
        return y

    def _observing(self) -> dict[str, Array]:
        if len(self.data) == len(self.y):
            return {"y": self.y}
        kept = np.isin(np.arange(len(self.y)), self.data.given["row"])
        return {"y": self.y, "left_out": 1.0 - kept}

    def model(self) -> partial[Any]:
        if np.array_equal(self.data.y, self.found.outcomes.y):
            return partial(self.found.snapshot.model)
        return partial(observing, snapshot=self.found.snapshot, **self._observing())

    def source(self) -> str:
        heading = "This model is your own, so its source is the code that you wrote. In outline:"
        return "".join(
            f"# {line}".rstrip() + "\n" for line in [heading, "", *self.found.lines.values()]
        )

    def prior_texts(self) -> list[str]:
        return [line for name, line in self.found.lines.items() if name in self.found.free]

    @property
    def row_parameters(self) -> list[str]:
        lengths = {shape[0] for shape in self.found.snapshot.sizes.observed if shape}
        variables = self.found.free | self.found.derived
        return [k for k, v in variables.items() if (lengths | {len(self.y)}) & {*v.example.shape}]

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
        return {k: v.shaped(draws[k]) for k, v in (self.found.free | self.found.derived).items()}

    def from_variables(self, variables: Mapping[str, Array]) -> Draws:
        return {k: v.rows(variables[k]) for k, v in (self.found.free | self.found.derived).items()}

    def _natural(self, u: Array) -> Draws:
        return _named(self.found.free, self.found.snapshot.constrain()(u, self.y))

    def complete(self, draws: Draws) -> Draws:
        """The Deterministics are worked out when asked for, so the gate never meets a constant."""
        derived = self.found.derived
        if derived.keys() <= draws.keys():
            return draws
        free = self.shaped(draws)
        require_room(len(free[0]), sum(v.example.size for v in derived.values()))
        return draws | _named(derived, self.found.snapshot.deterministics()(*free, self.y))

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        return _Outcomes(self, self.shaped(draws), rows.given["row"], self.found.discrete)

    def prior_draws(self, n: int, rng: np.random.Generator) -> Draws:
        if reason := self.found.why_no_prior_draws:
            raise InputError(f"Nothing can be drawn from the priors, because {reason}.")
        require_room(n, len(self.found.start))
        return self.complete(_named(self.found.free, self.found.snapshot.simulator(False)(rng, n)))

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

    def _log_density(self, priors: bool = True, jacobian: bool = True) -> LogDensity:
        function = self.found.snapshot.log_density(priors, jacobian)
        return lambda u: function(u, self.y)

    def form(self) -> Form:
        snapshot = self.found.snapshot
        shapes = zip(self.found.free, snapshot.sizes.free, strict=True)
        return Form(
            partial(observing, snapshot=snapshot),
            [Axis(name, size=int(np.prod(shape)) if shape else None) for name, shape in shapes],
            survey(self._log_density(), self.found.start),
            rows=self._observing(),
            constrain=self._natural,
            tune=1000,
        )

    def map(self) -> dict[str, Values]:
        return self._peak("posterior density", self._log_density(jacobian=False))

    def mle(self) -> dict[str, Values]:
        if self.found.layered or not self.found.observed:
            raise InputError(
                "The likelihood cannot be told from the priors in a model with levels, a "
                "pm.Potential or no data. Use map() or sample()."
            )
        return self._peak("likelihood", self._log_density(priors=False, jacobian=False))

    def _peak(self, what: str, density: LogDensity) -> dict[str, Values]:
        if (size := len(self.found.start)) > DESIGN_COLUMNS:
            raise InputError(
                f"A mode is sought for up to {DESIGN_COLUMNS:,} parameters, and this model has "
                f"{size:,}. Use sample(), or pm.find_MAP."
            )
        peaks = summits(density, self.found.start)
        heights = [density(peak.point)[0] for peak in peaks]
        if not peaks or (len(peaks) > 1 and heights[0] - heights[1] < 1e-6):
            raise InputError(
                f"No single finite mode of the {what} was found: it may rise towards a bound, as "
                "in a funnel, or have a ridge, a corner or equal peaks. Use sample()."
            )
        return {k: v[..., 0] for k, v in self.complete(self._natural(peaks[0].point[None])).items()}

    def data_arguments(self) -> dict[str, Any]:
        return {"model": self.model()()}

    def joined(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(
            "update() cannot tell where new data go in your own model. Build it on all of the "
            "data, and pass it to cb.from_pymc again."
        )

    def new_rows(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(
            "predict() cannot tell where new data go in your own model. Use pm.set_data and "
            "pm.sample_posterior_predictive, or ppc() for the rows that were observed."
        )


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
        found, y = self.recipe.found, self.recipe.y.copy()
        if found.multivariate:
            raise InputError(
                f"The values of {listed(found.multivariate)} have a joint density and none of "
                "their own, so they cannot be scored one by one. Use ppc(), or az.loo on "
                "pm.compute_log_likelihood."
            )
        y[self.rows] = np.ravel(x)
        start, stop = self.rows.min(), self.rows.max() + 1
        terms = found.snapshot.pointwise()
        return np.hstack(
            [terms(*free, y, start, stop)[0].T[self.rows - start] for free in self._chunks()]
        )

    def rvs(self, size: Size = None, seed: Seed = None) -> Array:
        simulate, rng = self.recipe.found.snapshot.simulator(True), np.random.default_rng(seed)
        return np.hstack(
            [simulate(rng, len(free[0]), *free)[0].T[self.rows] for free in self._chunks()]
        )

    def _chunks(self) -> list[list[Array]]:
        parts = chunks(len(self.free[0]), len(self.recipe.y))
        return [[values[part] for values in self.free] for part in parts]

    def _unknown(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("A PyMC model gives only log densities and draws.")

    cdf = ppf = mean = std = _unknown

    def __repr__(self) -> str:
        return f"<{counted(len(self.rows), 'outcome')} at {counted(len(self.free[0]), 'draw')}>"
