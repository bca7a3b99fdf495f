"""Simulates data sets from a prior or a posterior, until their test statistics settle a verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cookbook.basics.arrays import Array, Draws, Values, draw_count, take_draws, tracked_chunks
from cookbook.exact import Marginal
from cookbook.inputs import whole_number
from cookbook.model import Recipe
from cookbook.model.statistics import Statistic

type Tests = Mapping[str, Statistic]
type Draw = Callable[[int, np.random.Generator], Draws]

FALSE_ALARMS = 0.05  # at most, shared among all the statistics
_EXAMPLES, _EXAMPLE_VALUES = 200, 5_000_000
_VALUES = 10**8  # simulated by default, at most
# A close call grows through these multiples of the first size. The first step is short, because a
# statistic that no simulated data set comes near often needs only a few more to be sure of.
_GROWTH = 1.2, 2, 4, 8, 16, 30


@dataclass(frozen=True, eq=False, repr=False)
class Replicates:
    """What is kept of the simulated data sets."""

    y: Array
    """The real outcomes."""
    examples: Array
    """A few of the simulated data sets, as rows."""
    expected: Array
    """Each observation's expected outcome, averaged over the draws."""
    observed: Array
    """By statistic and draw: one that uses residuals differs from draw to draw."""
    simulated: Array
    discrete: bool
    levels: Sequence[Any] = ()
    """What the outcomes 0, 1, 2... stand for, if they are no counts."""
    groups: Sequence[Any] = ()
    """If each outcome is a whole group's, their labels."""
    per: tuple[str, Values] = ("outcome", 1.0)
    """What makes groups of different sizes comparable, and what to divide by for that."""

    @property
    def size(self) -> int:
        return self.simulated.shape[-1]


@np.errstate(all="ignore")  # a wide prior can overflow, and a statistic can be 0 / 0
def replicate(
    recipe: Recipe, draw: Draw, tests: Tests, size: int | None, seed: int, progress: bool
) -> Replicates:
    """Unless the user chose a size, data sets are added for as long as any call is close."""
    rng = np.random.default_rng(seed)
    if size is not None:
        return _simulate(recipe, draw(whole_number(size, "draws"), rng), tests, rng, progress)

    affordable = _VALUES // len(recipe.observations)
    size = max(min(1000, affordable), 100 * len(tests))  # always enough for a statistic to fail

    def reused(n: int, rng: np.random.Generator) -> Draws:
        """A fit has only so many draws, but each can simulate any number of data sets."""
        draws = draw(min(n, 4 * size), rng)
        return take_draws(draws, np.arange(n) % draw_count(draws))

    found = _simulate(recipe, (reused if size > 1000 else draw)(size, rng), tests, rng, progress)
    for multiple in _GROWTH:
        lacking = min(round(multiple * size), affordable // 4) - found.size
        if lacking <= 0 or not _close(found):
            break
        more = _simulate(recipe, reused(lacking, rng), tests, rng, progress)
        found = replace(
            found,
            observed=np.hstack([found.observed, more.observed]),
            simulated=np.hstack([found.simulated, more.simulated]),
        )
    return found


def _close(found: Replicates) -> bool:
    """The root of a rare event's frequency has a standard error that does not depend on it."""
    tails = list(map(tail_probability, found.observed, found.simulated))
    gaps = np.abs(np.sqrt(tails) - np.sqrt(FALSE_ALARMS / len(tails)))
    return bool(gaps.min() < 2.5 / np.sqrt(2 * found.size))


def tail_probability(real: Array, simulated: Array) -> float:
    """Two-sided. A tie counts in both tails, and so do the real data, so it is never zero."""
    tied = np.isclose(simulated, real, rtol=1e-13, atol=0)
    fewer = min(np.sum(tied | (simulated > real)), np.sum(tied | (simulated < real)))
    defined = np.sum(~np.isnan(real) & ~np.isnan(simulated))
    return min(1.0, 2 * (fewer + 1) / (defined + 1))


def _simulate(
    recipe: Recipe, draws: Draws, tests: Tests, rng: np.random.Generator, progress: bool
) -> Replicates:
    rows, size = recipe.observations, draw_count(draws)
    kept = np.arange(size) % -(-size // np.clip(_EXAMPLE_VALUES // len(rows), 2, _EXAMPLES)) == 0
    real, simulated = np.empty((2, len(tests), size))
    examples, expected, spread = [], np.zeros(len(rows)), rows.y.std() or 1.0
    for part in tracked_chunks(size, len(rows), "Simulating", progress):
        shape = len(rows), part.stop - part.start
        likelihood = recipe.likelihood(take_draws(draws, part), rows)
        new = np.asarray(likelihood.rvs(shape, rng), float).T
        centre, scale = _standardisers(likelihood, shape, spread, rng)
        for values, y in ((real, np.broadcast_to(rows.y, new.shape)), (simulated, new)):
            residuals = (y - centre) / scale
            values[:, part] = [test(y, residuals) for test in tests.values()]
        examples.append(new[kept[part]])
        expected += centre.sum(axis=0) / size
    found = Replicates(
        rows.y, np.vstack(examples), expected, real, simulated, likelihood.discrete, recipe.levels
    )
    if not isinstance(rows.labels, tuple) or recipe.raw_estimates() is None:
        return found
    sizes = {"trials": "share of successes", "exposure": "count per unit of exposure"}
    per = [(said, rows.given[name]) for name, said in sizes.items() if name in rows.given]
    return replace(found, groups=rows.labels, per=per[0] if per else ("estimate", 1.0))


def _standardisers(
    likelihood: Marginal, shape: tuple[int, int], spread: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The mean and sd of each outcome, by draw and row, with stand-ins where there are none.

    The test stays fair, as real and simulated data get the same stand-ins: another simulated
    outcome for the mean, and one constant for the sd.
    """

    def moment(method: Callable[[], Values]) -> Array:
        try:
            return np.broadcast_to(method(), shape)
        except NotImplementedError:
            return np.full(shape, np.nan)

    mean, sd = moment(likelihood.mean), moment(likelihood.std)
    if not np.isfinite(mean).all():
        mean = np.where(np.isfinite(mean), mean, likelihood.rvs(shape, rng))
    return mean.T, np.where((sd > 0) & (sd < np.inf), sd, spread).T
