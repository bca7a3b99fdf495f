"""A model against its own null. Whatever prior the two share cancels, even an improper one."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from cookbook.analysis import Analysis
from cookbook.analysis.bayes_factor import BayesFactor, require_stated, sampling_error
from cookbook.analysis.conflict import changed, widened
from cookbook.analysis.posterior import Posterior
from cookbook.basics import Array, InputError, UnreliableFit, listed
from cookbook.model import Parameter, priors

_SPIKE = 1e-6  # of the posterior's width: a normal so narrow differs from a point by its square


def test(analysis: Analysis, null: Mapping[str, Any]) -> BayesFactor:
    recipe, rivals = analysis.recipe, []
    if whole := recipe.null(**null):
        (said, log_null), names = whole, list(recipe.priors)
        solved = analysis.reference()
    else:
        values = _values(analysis, null)
        said, names = listed(f"{name} = {value:.12g}" for name, value in null.items()), list(values)
        for name in values.keys() & recipe.priors.keys():
            require_stated(recipe, name, "")
        fixed = recipe.with_fixed(values)
        solved = analysis.reference()
        rival = (Analysis(fixed) if fixed else _spiked(solved, values)).reference(seed=1)
        log_null, rivals = rival.log_normaliser, [rival]

    def log_factor(factor: float) -> float:
        try:
            other = widened(analysis, names, factor)
            own = other.recipe.null(**null)
            return other.reference().log_normaliser - (own[1] if own else log_null)
        except (InputError, UnreliableFit):  # a gap in the curve
            return np.nan

    def curves(factors: Array) -> dict[str, Array]:
        if not recipe.priors:
            raise InputError("The prior is in your own model, so change its width there.")
        return {f"the prior on {listed(names, most=3)}": np.array(list(map(log_factor, factors)))}

    stated = listed(f"{name} ~ {recipe.priors[name]}" for name in names if recipe.priors)
    notes = [f"The null: {said}.", f"The alternative: {stated or 'your model'}.", *analysis.notes]
    notes += sampling_error(solved, *rivals)
    log_value = float(solved.log_normaliser - log_null)
    return BayesFactor(log_value, curves, tuple(notes), ("alternative", "null"))


def _values(analysis: Analysis, null: Mapping[str, Any]) -> dict[str, float]:
    recipe, values = analysis.recipe, {}
    if not null:
        name = next((k for k in recipe.parameters if k != "Intercept"), "Intercept")
        call = f"{name}=0" if name.isidentifier() else f"**{ {name: 0} }"
        raise InputError(f"Name the null, as in test({call}). For two models, use cb.bayes_factor.")
    for key, value in null.items():
        if key in recipe.parameters and recipe.priors and key not in recipe.priors:
            raise InputError(
                f"{key} has no prior of its own, so it cannot be tested. Test one of "
                f"{listed(recipe.priors)}; or, for a difference of means, use cb.t_test."
            )
        for name in recipe.tested(key):
            support = recipe.parameters.get(name, Parameter()).support
            finite = isinstance(value, numbers.Real) and np.isfinite(float(value))
            if not (finite and priors.Point(float(value)).fits(support)):
                raise InputError(f"{key} is {value!r:.60}, but its null must be {support.value}.")
            if name in recipe.priors and recipe.priors[name].known:
                raise InputError(f"{name} is fixed already. Give it a prior with some width.")
            values[name] = float(value)
    return values


def _spiked(solved: Posterior, values: Mapping[str, float]) -> Analysis:
    """A regression's coefficients take no `Point`, so they get a normal that is as good as one."""
    before = solved.recipe.priors

    def spike(name: str) -> priors.Prior:
        if before[name].argument not in ("intercept", "slopes", "zero_priors"):
            return priors.Point(values[name])
        return priors.Normal(values[name], _SPIKE * np.ptp(solved[name].interval(0.5)))

    said = listed(f"{name} = {value:g}" for name, value in values.items())
    try:
        null = changed(solved.analysis, {name: spike(name) for name in values})
    except InputError as error:
        raise InputError(f"This model cannot be fitted with {said}. {error}") from None
    after = null.recipe.priors
    for name in after.keys() & before.keys() - values.keys():
        if after[name].prior != before[name].prior:
            raise InputError(
                f"With {said}, the default prior on {name} would change too, and would not cancel. "
                f"Pass {before[name].argument}= yourself."
            )
    return null
