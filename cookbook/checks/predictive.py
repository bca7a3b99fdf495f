"""Could this model have produced these data? Simulate from it, and compare test statistics."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cookbook.basics import Array, InputError, Verdict, counted, listed, told_apart
from cookbook.checks.pointwise import NO_OBSERVATIONS, loo_pit
from cookbook.checks.replicates import FALSE_ALARMS, Replicates, Tests, replicate, tail_probability
from cookbook.inputs import choose_seed
from cookbook.model import Belief, Parameter, Recipe, Stated, rows_of, statistics
from cookbook.model.statistics import Statistic, UserStatistics

EXTREMES = re.compile("minimum|maximum|largest|smallest")  # each of these is one row's value
_MOST_GROUPS = 100
_REMEDIES = {
    "prior": "The priors expect other data than these: check their centres, widths and units.",
    "posterior": 'See plot() and plot("statistics"), and consider a model that allows for this.',
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Replication(Verdict):
    """`table` has a row for each statistic: its observed value, the interval that holds 95% of its
    simulated values, and the two-sided probability of a value as extreme as the observed one."""

    replicates: Replicates
    """Empty if there are no data."""
    source: str
    """`"prior"` or `"posterior"`."""
    seed: int
    find_pit: Callable[[], Array] | None = None

    @cached_property
    def loo_pit(self) -> Array:
        """Where each outcome falls in its prediction from the others: uniform, if all is well."""
        self.require_data()
        if self.find_pit is None:
            raise InputError("LOO-PIT needs a posterior. Use exact().ppc() or sample().ppc().")
        return self.find_pit()

    def require_data(self) -> None:
        if not len(self.index):
            raise InputError(str(self))


def posterior_check(
    posterior: Belief,
    statistic: UserStatistics,
    draws: int | None,
    seed: int | None,
    progress: bool,
    discreet: bool = False,
    by: str | None = None,
) -> Replication:
    """If `discreet`, the observed value is not given of a statistic that is one row's value."""
    recipe = posterior.recipe.compact if statistic is None else posterior.recipe
    seed = choose_seed(seed)
    if (check := _unchecked(recipe, "posterior", seed)) is not None:
        return _noted(check, posterior.notes)
    tests = _chosen(statistic) or recipe.statistics() or statistics.plain(recipe.observations.y)
    if by is not None:
        tests = _by_group(recipe, by, _chosen(statistic))
    replicates = replicate(recipe, posterior.joint_draws, tests, draws, seed, progress)
    pit = partial(loo_pit, posterior, seed, progress)
    check = _judge(replicates, list(tests), "posterior", discreet, seed=seed, find_pit=pit)
    cells = recipe.cells if statistic is None else int(recipe.data.informative.sum())
    return _noted(_allowing_for_saturation(check, recipe, cells), posterior.notes)


def _by_group(recipe: Recipe, by: str, tests: Tests) -> dict[str, Statistic]:
    labels, codes = recipe.batches(by)
    if len(labels) > _MOST_GROUPS:
        raise InputError(
            f"{by} has {len(labels):,} groups, but only {_MOST_GROUPS} can be judged one by one. "
            "Leave out by=: the usual statistics look at all groups together."
        )
    usual = {k: v for k, v in statistics.plain(recipe.data.y).items() if k in ("mean", "sd")}
    return {
        f"{name} where {by} is {label}": statistics.within(np.flatnonzero(codes == place), test)
        for place, label in enumerate(labels)
        for name, test in (tests or usual).items()
    }


def _allowing_for_saturation(check: Replication, recipe: Recipe, cells: int) -> Replication:
    """With a parameter for each number in the data, only a firm prior can cause a misfit."""
    free = {name: choice for name, choice in recipe.priors.items() if not choice.known}
    size = sum(len(rows_of(name, recipe.parameters.get(name, Parameter()))) for name in free)
    if not check.ok or cells > (size if recipe.priors else 1):
        return check
    reason = "The model has a parameter for each count or value that it is judged on"
    if not recipe.priors or any(c.prior.proper and not c.default for c in free.values()):
        return replace(check, sentence=f"{check.sentence} {reason}, so this tests only the priors.")
    sentence = f"{reason}, so it would fit any data, and its fit cannot be checked."
    return replace(check, ok=False, checked=False, sentence=sentence)


def _noted(check: Replication, notes: list[str]) -> Replication:
    return replace(check, sentence=" ".join([check.sentence, *notes]))


def _unchecked(recipe: Recipe, source: str, seed: int) -> Replication | None:
    """If nothing can be simulated and compared, the verdict that says why."""
    if not recipe.observations.informative.any():
        reason = NO_OBSERVATIONS
    elif why := recipe.own.why_no_replicates:
        reason = f"Not checked: simulated data would be unlike the real ones, because {why}."
    else:
        return None
    empty = np.empty(0)
    nothing = Replicates(empty, empty, empty, empty, empty, discrete=False)
    return Replication(False, reason, checked=False, replicates=nothing, source=source, seed=seed)


def prior_check(
    analysis: Stated, statistic: UserStatistics, draws: int | None, seed: int | None, progress: bool
) -> Replication:
    recipe, seed = analysis.recipe, choose_seed(seed)
    if (check := _unchecked(recipe, "prior", seed)) is not None:
        if recipe.own.why_no_replicates:
            recipe.prior_draws(1, np.random.default_rng(seed))  # a refusal of these comes first
        return _noted(check, analysis.notes)
    # The recipe's own statistics use residuals, which are huge at most draws of a sound prior.
    tests = _chosen(statistic) or statistics.plain(recipe.observations.y)
    replicates = replicate(recipe, recipe.prior_draws, tests, draws, seed, progress)
    return _noted(_judge(replicates, list(tests), "prior", False, seed=seed), analysis.notes)


def _chosen(given: UserStatistics) -> dict[str, Statistic]:
    if given is None:
        return {}
    name = getattr(given, "__name__", "statistic").replace("<lambda>", "statistic")
    named = given if isinstance(given, Mapping) else {name: given}
    if not named or not all(map(callable, named.values())):
        raise InputError(
            f"statistic is {given!r}, but it must be a function of one data set, such as np.min, "
            "or a dict of them by name."
        )
    return {str(name): statistics.one_at_a_time(f, str(name)) for name, f in named.items()}


def _judge(
    replicates: Replicates, names: list[str], source: str, discreet: bool, **extras: Any
) -> Replication:
    found = []
    for name, real, simulated in zip(names, replicates.observed, replicates.simulated, strict=True):
        defined = ~np.isnan(real) & ~np.isnan(simulated)
        if not defined.any():
            raise InputError(f"The statistic {name!r} is NaN for these data. Choose another.")
        real, simulated = real[defined], simulated[defined]
        ends = np.quantile(simulated, [0.025, 0.975], method="nearest")
        middle = np.quantile(real, 0.5, method="nearest")
        found.append([middle, *ends, tail_probability(real, simulated)])
    value, low, high, tail = np.transpose(found)
    size, limit = replicates.size, FALSE_ALARMS / len(names)
    simulations = f"{counted(size, 'data set')} simulated from the {source}"
    hidden = np.array([discreet and bool(EXTREMES.search(name)) for name in names])

    def failure(i: int) -> str:
        if hidden[i]:
            side = "lower" if value[i] < (low[i] + high[i]) / 2 else "higher"
            return f"{names[i]} is {side} than expected"
        seen, least, most = told_apart(value[i], low[i], high[i])
        return f"{names[i]} is {seen} (expected {least} to {most})"

    failures = list(map(failure, np.flatnonzero(tail < limit).tolist()))
    value = np.where(hidden, np.nan, value)
    checked, remedy = 2 / (size + 1) < limit, ""
    if not checked:
        sentence = f"With only {simulations}, no statistic could fail."
        remedy = f"Use draws={100 * len(names)} or more."
    elif failures:
        sentence = f"The data are unlike {simulations}: {listed(failures, most=3)}."
        remedy = _REMEDIES[source]
    else:
        sentence = f"The data are like {simulations}, judged by {listed(names, 12)}."
    return Replication(
        checked and not failures,
        sentence,
        {"observed": value, "eti95_lb": low, "eti95_ub": high, "tail_probability": tail},
        names,
        remedy,
        checked,
        replicates=replicates,
        source=source,
        **extras,
    )
