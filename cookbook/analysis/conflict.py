"""Does a prior put a parameter where the data do not?

Each chosen prior is set against the posterior under the default priors, which stands for the data
alone. The measure is the two-sided tail probability, at zero, of the difference between a draw from
each. For a normal mean that is Box's prior predictive p-value.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import special

from cookbook.analysis import Analysis
from cookbook.analysis.posterior import Posterior
from cookbook.basics import Array, Verdict, listed, told_apart
from cookbook.basics.errors import ImproperPosterior, InputError, UnreliableFit
from cookbook.exact import Marginal
from cookbook.model import rows_of
from cookbook.model.defaults import Dependent
from cookbook.model.priors import Prior


def adjustable(analysis: Analysis) -> list[str]:
    """The parameters whose priors have a width: those that are proper, and no single point."""
    choices = analysis.recipe.priors
    return [name for name, choice in choices.items() if choice.prior.proper and not choice.known]


def widened(analysis: Analysis, names: Iterable[str], factor: float) -> Analysis:
    choices = analysis.recipe.priors
    return changed(analysis, {name: choices[name].prior.widened(factor) for name in names})


def changed(analysis: Analysis, priors: Mapping[str, Prior | None]) -> Analysis:
    """`with_priors`, but by parameter, where it goes by argument. None is the default."""
    choices = analysis.recipe.priors
    wanted = {name: None if c.default else c.stated for name, c in choices.items()} | dict(priors)
    arguments: dict[str, Any] = {}
    for argument in {choices[name].argument for name in priors}:
        shared = {name: wanted[name] for name, c in choices.items() if c.argument == argument}
        first = next(iter(shared.values()))
        if all(prior == first for prior in shared.values()):
            arguments[argument] = first
        else:
            arguments[argument] = {name: p for name, p in shared.items() if p is not None}
    return analysis.with_priors(**arguments)


def solved(analysis: Analysis, seed: int | None, progress: bool) -> Posterior:
    """The exact posterior if there is one, and otherwise a fit."""
    if analysis.recipe.solution:
        return analysis.exact()
    return analysis.sample(seed=seed, progress=progress)


FALSE_ALARMS = 0.05  # shared among all the priors
_MUCH_WIDER = 30
_NORMAL_SCORES = np.linspace(-5, 5, 31)


def conflict(analysis: Analysis, seed: int | None = None, progress: bool = True) -> Verdict:
    """Whether the priors that the user chose agree with the data. It takes one more posterior."""
    recipe = analysis.recipe
    if not recipe.priors:
        sentence = "Your own model has no default priors to set its own against."
        return Verdict(False, sentence, checked=False)
    stated = [name for name in adjustable(analysis) if not recipe.priors[name].default]
    # A prior that is among the options has no default: without it, that parameter is fixed.
    stated = [k for k in stated if recipe.priors[k].argument not in recipe.data_arguments()]
    chosen = [name for name in stated if not recipe.priors[name].prior.joint]
    if not recipe.data.informative.any():
        return Verdict(False, "There are no data to set the priors against.", checked=False)
    whole = [name for name in stated if not isinstance(recipe.priors[name].prior, Dependent)]
    if whole and not chosen:
        sentence = f"The joint prior on {listed(whole)} was not set against the data."
        return Verdict(False, sentence, checked=False)
    if not chosen:
        return Verdict(True, "No informative prior was chosen that the data could conflict with.")
    try:
        try:
            alone = solved(changed(analysis, dict.fromkeys(chosen)), seed, progress)
        except (ImproperPosterior, InputError):  # these data need a proper prior
            alone = solved(widened(analysis, chosen, _MUCH_WIDER), seed, progress)
    except UnreliableFit as error:
        sentence = f"The priors could not be set against the data alone. {error.problem}"
        return Verdict(False, sentence, checked=False)

    names, blocks = [], []
    for name in chosen:
        prior, data = recipe.priors[name].distribution, alone.marginal(name)
        names += rows_of(name, recipe.parameters[name])
        found = prior.median(), data.median(), _tail_probability(prior, data)
        blocks.append(np.vstack(np.broadcast_arrays(*found)))
    expected, seen, tail = np.hstack(blocks)
    expected = np.where(np.abs(expected) < 1e-8 * np.abs(seen), 0, expected)  # quadrature's error
    columns = {"prior_median": expected, "data_median": seen, "tail_probability": tail}
    clash = "the prior puts {} near {} but the data put it near {}"
    clashes = [
        clash.format(names[i], *told_apart(expected[i], seen[i]))
        for i in np.argsort(tail)
        if tail[i] < FALSE_ALARMS / len(tail)
    ]
    if not clashes:
        sentence = f"No conflict was found between the data and the prior on {listed(chosen)}."
        return Verdict(True, sentence, columns, names)
    remedy = "Check the prior's units and source, or use one that is wider or has heavier tails."
    sentence = f"Prior and data conflict: {listed(clashes, most=3)}."
    return Verdict(False, sentence, columns, names, remedy)


def _tail_probability(a: Marginal, b: Marginal) -> Array:
    # Over the quantiles of the narrower, the cdf of the wider is smooth, and a few nodes will do.
    narrow, wide = sorted((a, b), key=lambda m: np.median(m.ppf(0.75) - m.ppf(0.25)))
    below = [wide.cdf(narrow.ppf(level)) for level in special.ndtr(_NORMAL_SCORES)]
    share = np.average(below, axis=0, weights=np.exp(-(_NORMAL_SCORES**2) / 2))
    return np.clip(2 * np.minimum(share, 1 - share), 0, 1)
