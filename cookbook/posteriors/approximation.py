"""A posterior approximated by variational inference, with the verdicts on it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cookbook.arrays import Array, Draws, Values
from cookbook.checks import distance
from cookbook.checks.importance import smoothed
from cookbook.errors import InputError, UnreliableFit
from cookbook.exact.marginal import Marginal
from cookbook.gate import choose_seed
from cookbook.inference.samplers import form_of
from cookbook.inference.variational import MOST_CORRELATED, Ascent, Options, ascend
from cookbook.limits import LARGEST_VALUE, require_room
from cookbook.naming import flatten, rows_of
from cookbook.options import one_of, positive_number, whole_number
from cookbook.phrases import counted
from cookbook.posteriors.sampled import Sampled
from cookbook.posteriors.stage import Layout, Stage, Start
from cookbook.recipe import Groups
from cookbook.verdict import Verdict

if TYPE_CHECKING:
    from cookbook.analysis import Analysis

METHODS = ("mean-field", "full-rank")
DRAWS = 4000
_LARGEST_LOG_S = 100


def approximate(
    analysis: Analysis,
    method: str,
    *,
    m: Start,
    log_s: Start,
    steps: int,
    learning_rate: float,
    samples: int,
    seed: int | None,
    strict: bool,
    progress: bool,
) -> Approximation:
    options = Options(
        one_of(method, METHODS, "method"),
        whole_number(steps, "steps"),
        positive_number(learning_rate, "learning_rate"),
        whole_number(samples, "samples"),
        choose_seed(seed),
    )
    form = form_of(analysis.recipe)
    if method == "full-rank" and form.size > MOST_CORRELATED:
        raise InputError(
            f'method is "full-rank", but {form.size:,} parameters have too many correlations to '
            f'fit; the limit is {MOST_CORRELATED} parameters. Use "mean-field".'
        )
    require_room(max(options.samples, DRAWS), form.size)
    require_room(options.steps, 2)
    layout = Layout(analysis.recipe, form)
    start = layout.read(m, "m", LARGEST_VALUE), np.exp(layout.read(log_s, "log_s", _LARGEST_LOG_S))
    ascent = ascend(form, *start, options, DRAWS, persist=strict, progress=progress)
    result = Approximation(analysis, ascent, options)
    # The best q may still be a poor one. That is the method's own limit, so it is told, not raised.
    if strict and (verdict := result.diagnose()).failed:
        raise UnreliableFit(verdict.sentence, verdict.remedy, result)
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Approximation(Sampled):
    """q, a normal on the free scale: the log of a positive parameter, the log odds of a chance."""

    ascent: Ascent
    options: Options

    @property
    def title(self) -> str:
        steps = counted(len(self.elbo), "step")
        return f"{self.options.method.capitalize()} approximation, {steps}, seed {self.seed}"

    @property
    def seed(self) -> int:
        return self.options.seed

    @property
    def elbo(self) -> Array:
        """The ELBO as each step estimated it, on the scale of the log evidence."""
        return self.ascent.history

    @cached_property
    def stages(self) -> dict[int, Stage]:
        """q after several numbers of steps, from 0 to the last."""
        layout, ascent = Layout(self.recipe, self.recipe.form()), self.ascent
        return {step: Stage(layout, q, ascent.noise) for step, q in ascent.stages.items()}

    @property
    def _last(self) -> Stage:
        return self.stages[len(self.elbo)]

    @property
    def m(self) -> dict[str, Values]:
        """q's mean on the free scale, by parameter."""
        return self._last.m

    @property
    def s(self) -> dict[str, Values]:
        """q's standard deviation on the free scale, by parameter."""
        return self._last.s

    @property
    def kl(self) -> float | None:
        """KL(q ‖ posterior): how far the ELBO is below the log evidence, if that is known."""
        if self.recipe.why_inexact:
            return None
        return float(np.maximum(self.recipe.log_normaliser - self.ascent.elbo, 0))

    @cached_property
    def pareto_k(self) -> float:
        """Of the weights that would turn q into the posterior. Over 0.7, q's tails are too thin."""
        return smoothed(self.ascent.log_weights)[1]

    @cached_property
    def sampled(self) -> Draws:
        return self._last.draws()

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        return self._last.closed_form(name, groups) or super().marginal(name, groups)

    def diagnose(self) -> Verdict:
        """Whether the ELBO's gradient is zero within a small tolerance, as at any local peak."""
        return self._diagnosis

    def check(self) -> Verdict:
        """How far q is from the posterior: the KL, each sd over the true one, and Pareto k."""
        return self._distance

    @property
    def reliable(self) -> bool:
        return not (self.diagnose().failed or self.check().failed)

    @property
    def notes(self) -> list[str]:
        failures = [f"UNRELIABLE. {v}" for v in (self.diagnose(), self.check()) if v.failed]
        return (failures or [self.check().sentence]) + super().notes

    @cached_property
    def _diagnosis(self) -> Verdict:
        return distance.convergence(self._last.layout.rows, self.ascent, self.options)

    @cached_property
    def _distance(self) -> Verdict:
        parameters = self.recipe.parameters
        names = [name for name in parameters if name in self.sampled]
        rows = [row for name in names for row in rows_of(name, parameters[name])]
        sd = np.hstack([self.marginal(name).std() for name in names])
        remedy = "Use sample()." if self.recipe.why_inexact else "Use exact() or sample()."
        if self.options.method == "mean-field" and 1 < len(self.ascent.q.m) <= MOST_CORRELATED:
            remedy += ' If the parameters are correlated, method="full-rank" will be closer.'
        return distance.distance(rows, sd, self._true_sds(names), self.kl, self.pareto_k, remedy)

    def _true_sds(self, names: list[str]) -> Array | None:
        recipe = self.recipe
        if not recipe.why_inexact:
            return np.hstack([recipe.marginal(name).std() for name in names])
        if not isinstance(
            weighted := recipe.importance(np.random.default_rng([self.seed, 2])), str
        ):
            values = flatten(recipe.parameters, {name: weighted.draws[name] for name in names})[1]
            return distance.importance_sds(values, weighted.log_weights)
        return None
