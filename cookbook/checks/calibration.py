"""Simulation-based calibration (Talts et al., 2018).

Draw parameters from the priors, simulate data from them, and fit those data. If the model and the
sampler are right, the true value is one more draw from the posterior, so its rank among the draws
is uniform. The log likelihood is ranked too, since a fit that ignored the data would pass on the
parameters alone (Modrák et al., 2023).
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from cookbook.basics import Array, Draws, InputError, Verdict, counted, listed, take_draws
from cookbook.basics.workers import Failure
from cookbook.model import Recipe, Stated, flatten

FALSE_ALARMS = 0.01
FAILURES_ALLOWED = 0.05
_SEARCHING = 100  # runs; with 50, a bias of half a posterior sd is missed about 1 time in 3
_THINNED = 199  # half the ESS that the gate demands, so they are close to independent
_GROUPS_RANKED = 20  # of each parameter; every further one would weaken the test of the rest


class Run(NamedTuple):
    ranks: dict[str, float]
    refusal: Failure | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranks(Verdict):
    """`table` has, for each quantity, how often its intervals held the truth, and a p-value."""

    ranks: Mapping[str, Array]
    """By quantity: where the true value fell among each fit's draws, from 0 to 1."""
    threshold: float
    """A p-value below this fails. It allows for the number of quantities."""
    failures: Mapping[int, Failure]
    """By run. A fit that the gate refused is here, and its draws are ranked all the same."""
    runs: int
    seed: int


def simulations[A: Stated](analysis: A, runs: int, seed: int) -> Iterator[tuple[A, Draws]]:
    """The same analysis of data simulated from its priors, with the parameters that made them."""
    recipe, rng = analysis.recipe, np.random.default_rng(seed)
    rows, truths = recipe.observations, recipe.prior_draws(runs, rng)
    if reason := recipe.own.why_no_replicates:
        raise InputError(f"The model cannot simulate its own data, because {reason}.")
    for run in range(runs):
        truth = take_draws(truths, slice(run, run + 1))
        y = recipe.likelihood(truth, rows).rvs((len(rows), 1), rng)[:, 0]
        yield replace(analysis, recipe=recipe.with_outcomes(y)), truth


def ranks(fit: Any, truth: Draws) -> dict[str, float]:
    """Each true value's rank among thinned draws, spread evenly over its ties and from 0 to 1."""
    if (size := fit.settings.chains * fit.settings.draws) < _THINNED:
        raise InputError(f"{size} draws are too few to rank among. Ask for {_THINNED} or more.")
    draws = fit.joint_draws(_THINNED)
    both = {k: np.concatenate([truth[k], draws[k]], axis=-1) for k in draws if k in truth}
    quantities, rng = _quantities(fit.recipe, both), np.random.default_rng([fit.seed, 3])
    return {
        name: (np.sum(x < x[0]) + rng.random() * max(np.sum(x == x[0]), 1)) / len(x)
        for name, x in quantities.items()
    }


def _quantities(recipe: Recipe, draws: Draws) -> dict[str, Array]:
    found: dict[str, Array] = {}
    for name in recipe.parameters:
        if not (name in recipe.priors and recipe.priors[name].known):
            names, values = flatten(recipe.parameters, {name: draws[name]})
            step = math.ceil(len(names) / _GROUPS_RANKED)
            found.update(zip(names[::step], values[::step], strict=True))
    with suppress(InputError), np.errstate(all="ignore"):  # a joint density has no terms to add
        found["log likelihood"] = recipe.log_likelihood(draws, recipe.observations)
    return found


def judge(results: Sequence[Run | Failure], seed: int) -> Ranks:
    """ArviZ's test of uniformity on each quantity, with Bonferroni's allowance for their number."""
    ranked = [run.ranks for run in results if isinstance(run, Run)]
    troubles = (run.refusal if isinstance(run, Run) else run for run in results)
    failures = {place: failure for place, failure in enumerate(troubles) if failure is not None}
    names = list(ranked[0]) if len(ranked) > 1 else []
    values = {name: np.array([run[name] for run in ranked]) for name in names}
    p = np.array([float(array_stats.uniformity_test(row)[0]) for row in values.values()])
    threshold = FALSE_ALARMS / max(len(names), 1)
    coverage = {
        f"coverage{level}": [np.mean(np.abs(row - 0.5) < level / 200) for row in values.values()]
        for level in (50, 95)
    }
    off = [names[i] for i in np.argsort(p) if not p[i] >= threshold]
    unfit = len(failures) > math.ceil(FAILURES_ALLOWED * len(results))
    over = f"over {counted(len(ranked), 'simulated data set')}"
    if off:
        sentence = f"Not calibrated: {over}, the ranks of {listed(off, 3)} are not uniform."
        remedy = "See plot() for a bias or a wrong width, and check the model and its sampling."
    elif unfit:
        sentence = "Calibration is not shown, because too many fits failed."
        remedy = "See .failures. Vague priors simulate extreme data, so firmer ones may help."
    else:
        sentence, remedy = f"Calibrated: {over}, the true values rank as posterior draws would.", ""
        if len(ranked) < _SEARCHING:
            sentence += f" So few can miss even a large fault: use runs={_SEARCHING} or more."
    return Ranks(
        not (off or unfit),
        f"{sentence} {_count(failures, len(results), len(ranked))}",
        coverage | {"p_value": p, "uniform": p >= threshold},
        names,
        remedy,
        ranks=values,
        threshold=threshold,
        failures=failures,
        runs=len(results),
        seed=seed,
    )


def _count(failures: dict[int, Failure], runs: int, ranked: int) -> str:
    if not failures:
        return "No fit failed."
    return (
        f"Of {runs:,} fits, {len(failures):,} failed, and {runs - ranked:,} of those had no draws "
        f"to rank. The first said: {next(iter(failures.values())).message}"
    )
