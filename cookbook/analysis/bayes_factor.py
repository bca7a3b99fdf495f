"""The ratio of two models' evidence, p(data | first) / p(data | second)."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cookbook.analysis import Analysis
from cookbook.analysis.conflict import adjustable, widened
from cookbook.analysis.posterior import Posterior
from cookbook.basics import Array, InputError, listed, paragraphs
from cookbook.checks import alignment
from cookbook.model import Recipe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cookbook.analysis.reference import Reference
    from cookbook.analysis.solved import Exact


def bayes_factor(a: Analysis | Posterior, b: Analysis | Posterior) -> BayesFactor:
    """The evidence for `a` over `b`: two models of the same data, with priors that you chose.

    A point null is a `Point` prior. A model with no exact answer is importance sampled.

    >>> import cookbook as cb
    >>> biased, fair = (cb.coin(70, 100, prior) for prior in (cb.Beta(1, 1), cb.Point(0.5)))
    >>> round(bayes_factor(biased, fair).value, 1)
    427.3
    """
    first, second = _with_evidence(a, "a"), _with_evidence(b, "b")
    solved, jacobians = {"a": first.reference(), "b": second.reference(seed=1)}, None
    if len(first.recipe.data) or len(second.recipe.data):
        jacobians = alignment.log_jacobians(solved)
    log_value = _log_sequence(solved["a"]) - _log_sequence(solved["b"])
    notes = [_described("First", first), _described("Second", second)]
    notes += sampling_error(*solved.values())
    if jacobians:
        log_value += jacobians["a"].sum() - jacobians["b"].sum()
        notes.append(alignment.RESCALED)
    return BayesFactor(float(log_value), partial(_curves, first, second, log_value), tuple(notes))


def sampling_error(*solved: Exact | Reference) -> list[str]:
    se = math.hypot(*(one.log_evidence_se for one in solved))
    return [f"By importance sampling, with a standard error of {se:.1%}."] * bool(se)


def _log_sequence(solved: Exact | Reference) -> float:
    """The log evidence of the observations one by one, however they were given."""
    return solved.log_normaliser - solved.recipe.log_orderings


def _with_evidence(model: object, argument: str) -> Analysis:
    analysis = model.analysis if isinstance(model, Posterior) else model
    if not isinstance(analysis, Analysis):
        raise InputError(
            f"{argument} is of type {type(model).__name__}, but it must be an analysis or a "
            "posterior, such as cb.coin(7, trials=10, prior=cb.Point(0.5))."
        )
    for name in analysis.recipe.priors:
        require_stated(analysis.recipe, name, f"In {argument}, ")
    if why := analysis.recipe.why_no_evidence:
        raise InputError(f"{argument} has no evidence, because {why}. Or use cb.compare().")
    return analysis


def require_stated(recipe: Recipe, name: str, where: str) -> None:
    if not (choice := recipe.priors[name]).prior.proper:
        reason = "an improper prior has an arbitrary height, and so would the Bayes factor"
    elif choice.default and not choice.known and name not in recipe.stated_by_default:
        reason = "a Bayes factor depends on the prior's width however many data there are"
    else:
        return
    raise InputError(
        f"{where}{name} has the prior {choice}, but {reason}. Choose a proper prior "
        f"that says what you expect, such as {choice.argument}=cb.{choice.role.example} scaled "
        "to your units, or use cb.compare()."
    )


def _described(place: str, analysis: Analysis) -> str:
    stated = analysis.recipe.priors or (analysis.recipe.own.priors or dict)()
    priors = listed(f"{name} ~ {prior}" for name, prior in stated.items())
    return " ".join([f"{place}: {analysis.recipe.description}; {priors}.", *analysis.notes])


def _curves(
    first: Analysis, second: Analysis, log_value: float, factors: Array
) -> dict[str, Array]:
    """A prior that both models share mostly cancels, so it is varied only if no other can be."""
    sides = ("first", 1, first, second), ("second", -1, second, first)
    own = {
        place: [n for n in adjustable(one) if one.recipe.priors[n] != other.recipe.priors.get(n)]
        for place, _, one, other in sides
    }
    curves = {}
    for place, sign, one, _ in sides:
        if names := own[place] if any(own.values()) else adjustable(one):
            varied = (widened(one, names, factor).reference() for factor in factors)
            evidence = np.array(list(map(_log_sequence, varied)))
            label = f"{listed(names, most=3)}, in the {place} model"
            curves[label] = log_value + sign * (evidence - _log_sequence(one.reference()))
    if not curves:
        raise InputError(
            "No prior has a width to vary: each is a point, or is in your own model. Use .value."
        )
    return curves


GRADES = ("barely worth mentioning", "substantial", "strong", "very strong", "decisive")
"""Jeffreys' scale, in steps of half a power of ten."""


@dataclass(frozen=True, eq=False, repr=False)
class BayesFactor:
    """How many times as probable the data are under the first model as under the second."""

    log_value: float
    curves: Callable[[Array], dict[str, Array]]
    """`log_value` with a model's priors widened by each of some factors, by what was widened."""
    notes: tuple[str, ...] = ()
    sides: tuple[str, str] = "first model", "second model"

    @property
    def value(self) -> float:
        """Infinite past 1e308, where `log_value` still serves."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_value))

    @property
    def strength(self) -> str:
        """Jeffreys' words for the evidence, whichever model it favours."""
        return GRADES[min(int(2 * abs(self.log_value) / math.log(10)), len(GRADES) - 1)]

    @property
    def sentence(self) -> str:
        if abs(self.log_value) < 1e-9:
            return "The Bayes factor is 1: the data favour neither model."
        favoured = self.sides[self.log_value < 0]
        return (
            f"The Bayes factor is {_shown(self.log_value)}: the data favour the {favoured} "
            f"by {_shown(abs(self.log_value))} to 1, which on Jeffreys' scale is {self.strength}."
        )

    def plot(self) -> Figure:
        """The factor against the width of the priors on which the two models differ."""
        from cookbook.display.contrasts import plot_bayes_factor

        return plot_bayes_factor(self.log_value, self.curves, GRADES, self.sides)

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return "\n  ".join([self.sentence, *self.notes])

    def _repr_html_(self) -> str:
        return paragraphs([self.sentence, *self.notes])


def _shown(log_value: float) -> str:
    if abs(log_value) < math.log(1e9):
        return f"{math.exp(log_value):.4g}"
    return f"about 10^{log_value / math.log(10):.0f}"
