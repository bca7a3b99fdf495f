"""Quantities that were asked of a posterior: a posterior in their turn."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cookbook.analysis.asking.tracing import Term
from cookbook.analysis.posterior import Posterior
from cookbook.analysis.summaries import Columns
from cookbook.basics import Array, Draws, draw_count, evenly, listed, paragraphs, to_uncertainty
from cookbook.checks.empirical import Empirical, pareto_k
from cookbook.exact import REAL, UNIT, Marginal, Normal, stacked, with_tail
from cookbook.inputs import Label, one_of
from cookbook.model import Choice, Forecaster, Groups, Observations, Parameter, spelt_out

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

    from cookbook.analysis.decisions import Decision

MOST_DRAWS, FEWEST_DRAWS = 40_000, 4000
_VALUES = 20_000_000  # of an exact posterior's parameters, between those limits
_NO_MEAN, _NO_SD = 0.7, 0.4  # Pareto k. They end at 1 and 0.5, but k is known only roughly
_OF_THE_FIT = "check", "diagnose", "code", "model", "log_evidence", "seed"


class Quantity(NamedTuple):
    parameter: Parameter
    values: Callable[[Draws], Array]
    """At the source's draws."""
    terms: Sequence[Term] = ()
    """What is proved of each row, if anything."""


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Posterior):
    """Exact where it is linear in an exact posterior, and otherwise known through joint draws."""

    source: Posterior
    quantities: Mapping[str, Quantity]
    size: int = MOST_DRAWS
    """The most draws to use."""
    question: Question | None = None
    """What was asked. If nothing is said, the source's own rows come first."""
    remarks: Sequence[str] = ()

    @property
    def root(self) -> Posterior:
        return self.source.root

    @property
    def title(self) -> str:
        asked = self.question.title if self.question else f"With {listed(self.quantities)} derived"
        return f"{asked}. {(self.root if self.question else self.source).title}"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        own = {name: quantity.parameter for name, quantity in self.quantities.items()}
        return own if self.question else self.source.parameters | own

    @property
    def usual(self) -> list[str]:
        return [*([] if self.question else self.source.usual), *self.quantities]

    def prior_on(self, name: str) -> Choice | None:
        return None if name in self.quantities else self.source.prior_on(name)

    def known(self, name: str, groups: Groups = slice(None)) -> Marginal | None:
        if name not in self.quantities:
            return self.source.known(name, groups)
        (_, labels), _, terms = self.quantities[name]
        each = [term.exact for term in terms if term.exact]
        if not each or len(each) < len(terms):
            return None
        return stacked(each.__getitem__, np.arange(len(each))[groups] if labels else 0)

    def _is_exact(self, name: str) -> bool:
        return not self.sampled and self.known(name) is not None

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if name not in self.quantities:
            return self.source.marginal(name, groups)
        if (known := self.known(name, groups)) is not None and not self.sampled:
            return known
        (support, labels), values = self.parameters[name], self.draws[name]
        picked = groups if labels else 0
        order = None if known else self.orders(name)[picked]
        moments = known or with_tail(Normal(np.zeros_like(order), 1), order)
        whole = bool(np.all(values[..., :200] % 1 == 0) and np.all(values % 1 == 0))
        return Empirical(np.atleast_2d(values)[picked], support, moments, whole)

    def orders(self, name: str) -> Array:
        """For each row, the order of its first missing moment: by proof, or by its draws' tail."""
        if name not in self._orders:
            (support, labels), _, terms = self.quantities[name]
            k = -1 if support is UNIT else pareto_k(np.atleast_2d(self.draws[name]))
            seen = np.select([k > _NO_MEAN, k > _NO_SD], [1, 2], np.inf)
            proved = [term.order for term in terms] or np.full(len(labels or [0]), np.inf)
            self._orders[name] = np.minimum(proved, seen)
        return self._orders[name]

    @cached_property
    def _orders(self) -> dict[str, Array]:
        return {}

    @cached_property
    def draws(self) -> Draws:
        size = min(self.size, max(_VALUES // len(self.root.rows), FEWEST_DRAWS))
        draws = self.source.joint_draws(size, np.random.default_rng(0))
        for name, quantity in self.quantities.items():
            draws = draws | {name: quantity.values(draws)}
        return draws

    def joint_draws(self, n: int, rng: np.random.Generator | None = None) -> Draws:
        return evenly(self.draws, n)

    def _annotated(self, name: str, columns: Columns) -> Columns:
        if name not in self.quantities:
            return self.source._annotated(name, columns)
        if self._is_exact(name):
            return columns
        from cookbook.checks.diagnostics import Measures, by_row

        values, chains = np.atleast_2d(self.draws[name]), self.root._chain_count
        kinds = ("mean", "sd", "median")[: 2 if np.isfinite(columns["sd"]).all() else 3]

        def measure(each: Measures) -> Columns:
            return (each.columns if chains > 1 else {}) | {f"mcse_{k}": each.mcse(k) for k in kinds}

        # Resampled draws look independent, but some are repeats.
        repeats = max(values.shape[1] / self.root.effective_draws, 1) if chains == 1 else 1
        found = columns | by_row(values, chains, measure)
        for k in kinds:
            exists = np.isfinite(columns["median" if k == "median" else "sd"])
            found[f"mcse_{k}"] = np.where(exists, found[f"mcse_{k}"] * np.sqrt(repeats), np.nan)
        return found

    def _tail_unproved(self, name: str) -> bool:
        proved = np.minimum([term.order for term in self.quantities[name].terms] or 3, 3)
        return self.known(name) is None and bool((self.orders(name) < proved).any())

    @property
    def notes(self) -> list[str]:
        drawn = [name for name in self.quantities if not self._is_exact(name)]
        notes = [*self.source.notes, *self.remarks]
        if drawn and not self.sampled:
            notes.append(
                f"From {draw_count(self.draws):,} independent draws of the exact posterior: "
                f"{listed(drawn)}."
            )
        if names := listed(filter(self._tail_unproved, drawn)):
            notes.append(
                f"The tails of {names} were judged from draws, so a moment that exists but cannot "
                "be estimated is withheld too."
            )
        return list(dict.fromkeys(notes))

    @property
    def sentence(self) -> str:
        """The answer in plain words, as a median and its 95% equal-tailed interval."""
        return self.said(0.95)

    def said(self, prob: float) -> str:
        if self.question:
            return self.question.sentence(self, prob)
        rows = spelt_out(self.parameters, self.quantities)
        said = [f"{row} is {estimate(self[row], prob)}" for row in rows[:6]]
        return f"{listed(said + rows[6:])}."

    def decide(self, parameter: str | None = None, **options: Any) -> Decision:  # type: ignore[override]
        """As for any posterior. An effect chooses among the levels that it compares. Quantities
        with no groups are compared with each other, and one alone with zero."""
        if self.question and self.question.baseline is not None and parameter is None:
            options.setdefault("baseline", self.question.baseline)
            return self.source.decide(**options)
        own = [name for name in self.quantities if self.parameters[name].labels]
        parameter = parameter or next(iter(own), None)
        if parameter in own:
            return super().decide(parameter, **options)
        if parameter not in self.scalars and not self.question and self.source.grouped:
            return self.source.decide(parameter, **options)
        parameter = parameter and one_of(parameter, self.parameters, "parameter")
        names = [parameter] if parameter else list(self.quantities)
        level = self.question.none if self.question else 0
        fixed = [f"{level:g}"] * (len(names) == 1)

        def values(draws: Draws) -> Array:
            return np.stack(np.broadcast_arrays(*[level] * len(fixed), *(draws[k] for k in names)))

        orders = [np.inf] * len(fixed) + [order_of(self[name]) for name in names]
        terms = [Term(REAL.bounds, order) for order in orders]
        choice = Quantity(Parameter(REAL, (*fixed, *names)), values, terms)
        found = Answer(self.analysis, self, {"value": choice}).decide("value", **options)
        return replace(found, _rows=True, _level=level if fixed else None)

    def plot(self, kind: str | None = None, **options: Any) -> Figure:
        """By default what was asked for. `"forest"` and `"posterior"` take `parameters=`."""
        from cookbook.display.plots import plot_answer

        if kind in (None, "forest", "posterior") or self.question:
            return plot_answer(self, list(self.quantities), self.question, kind, **options)
        return self.source.plot(kind, **options)

    @property
    def idata(self) -> DataTree:
        """The joint draws of these rows, for ArviZ."""
        from cookbook.analysis.trees import answer_tree

        return answer_tree(self.parameters, self.draws, self.root._chain_count)

    @property
    def _lead(self) -> list[str]:
        return [self.sentence] if self.question and self.reliable else []

    def __repr__(self) -> str:
        return "\n\n".join([*self._lead, super().__repr__()])

    def _repr_html_(self) -> str:
        return paragraphs(self._lead) + super()._repr_html_()

    # ---- The rest is the model's own

    def __getattr__(self, name: str) -> Any:
        if name in _OF_THE_FIT:
            return getattr(self.root, name)
        elsewhere = name in ("save", "update", "draw", "to_arviz")
        hint = ". Do that with the fit, and ask again afterwards" * elsewhere
        raise AttributeError(f"An answer has no {name}{hint}.")

    @property
    def sampled(self) -> Draws:
        return self.root.sampled

    @property
    def reliable(self) -> bool:
        return self.root.reliable

    @property
    def effective_draws(self) -> float:
        return min(self.root.effective_draws, draw_count(self.draws))

    def forecaster(self, rows: Observations) -> tuple[Sequence[Any], Forecaster]:
        return self.root.forecaster(rows)


class Question(NamedTuple):
    title: str
    axis: str
    """What the quantity is, for a figure."""
    rows: str
    """What its rows are."""
    sentence: Callable[[Answer, float], str]
    none: float = np.nan
    """The value that means no effect."""
    baseline: Label | None = None
    """If the source holds the means that were compared, and they are the options of a decision."""


def order_of(marginal: Marginal) -> float:
    if not np.isfinite(marginal.mean()):
        return 1
    return np.inf if np.isfinite(marginal.std()) else 2


def estimate(marginal: Marginal, prob: float) -> str:
    middle, low, high = to_uncertainty(marginal.median(), *marginal.interval(prob))
    return f"{middle} ({100 * prob:g}% between {low} and {high})"
