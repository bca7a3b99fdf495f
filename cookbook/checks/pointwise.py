"""How well each observation is predicted, in the sample and left out: by PSIS, or exactly."""

from collections.abc import Iterator
from typing import cast

import numpy as np
from arviz_stats.base import array_stats

from cookbook.basics import ImproperPosterior, InputError, listed
from cookbook.basics.arrays import Array, draw_count, log_sum, tracked_chunks
from cookbook.exact.pointwise import Scores
from cookbook.model import Belief, Observations, Recipe, Solution
from cookbook.waiting import bar

NO_OBSERVATIONS = "There are no observations to hold the model against. Add some data."
_EVEN = 0.7  # the least weight over the greatest
_NODES = 500  # about how many quadrature nodes stand behind one exact score
_PIT_DRAWS = 2000


def observed(recipe: Recipe) -> Observations:
    if not recipe.observations.informative.any():
        raise InputError(NO_OBSERVATIONS)
    return recipe.observations


def leave_out(log_likelihood: Array, efficiency: float = 1) -> tuple[Array, Array]:
    """ArviZ's smoothed log weights for leaving out each row, and the Pareto k of each."""
    log_weights = -log_likelihood - log_sum(-log_likelihood)[:, None]
    k = np.zeros(len(log_likelihood))
    # A likelihood that is the same at every draw needs no reweighting, and ArviZ refuses it.
    for row in np.flatnonzero(~(np.ptp(log_likelihood, axis=-1) < 1e-8)):
        try:
            with np.errstate(all="ignore"):
                log_weights[row], k[row] = array_stats.psislw(log_likelihood[row], efficiency)
        except ValueError:  # too few distinct draws to fit a tail to
            k[row] = np.inf
    return log_weights, np.where(np.isnan(k), np.inf, k)


def psis_scores(values: Array, efficiency: float) -> tuple[Array, Array, Array]:
    """Each row's score in the sample and left out, and its Pareto k.

    Weights that barely vary have no tail, so they are used as they are, and their k is 0.
    """
    top, k = values.max(axis=-1), np.zeros(len(values))
    with np.errstate(all="ignore"):
        ratios = np.subtract(values, top[:, None])
        np.exp(ratios, out=ratios)
        in_sample = np.where(np.isfinite(top), top + np.log(ratios.mean(axis=-1)), top)
        uneven = ~(ratios.min(axis=-1) > _EVEN)
        left_out = top - np.log(np.reciprocal(ratios, out=ratios).mean(axis=-1))
    if uneven.any():
        log_weights, k[uneven] = leave_out(values[uneven], efficiency)
        left_out[uneven] = log_sum(log_weights + values[uneven])
    return in_sample, left_out, k


def log_likelihoods(
    posterior: Belief, rows: Observations, label: str, progress: bool
) -> Iterator[tuple[slice, Array]]:
    draws = posterior.joint_draws(draw_count(posterior.sampled), np.random.default_rng(0))
    size = draw_count(draws)
    for part in tracked_chunks(len(rows), size, label, progress):
        some = rows.take(part)
        values = posterior.recipe.likelihood(draws, some).logpdf(some.column("y"))
        yield part, np.broadcast_to(values, (len(some), size))


def log_mean(values: Array) -> Array:
    return log_sum(values) - np.log(values.shape[-1])


def exact_scores(recipe: Recipe, rows: Observations, label: str, progress: bool) -> Scores:
    assert recipe.solution
    parts = tracked_chunks(len(rows), _NODES, label, progress)
    return Scores(*np.hstack([recipe.solution.scores(rows.take(part)) for part in parts]))


def exact_loo(
    recipe: Recipe, rows: Observations, places: Array, progress: bool, named: bool
) -> tuple[Array, Array]:
    """The in-sample and left-out scores of `rows`, which are at `places` among the observations."""
    in_sample, left_out, _, _ = exact_scores(recipe, rows, "LOO", progress)
    missing = np.flatnonzero(~np.isfinite(left_out))
    for row in bar(len(missing), "Leaving out influential rows", progress, iterable=missing):
        left_out[row] = _refitted(recipe, int(places[row]), named)
    return in_sample, left_out


def _refitted(recipe: Recipe, row: int, named: bool) -> float:
    """p(yᵢ | the others) = p(all) / p(the others), where an improper prior's constant cancels."""
    try:
        return _log_sequence(recipe) - _log_sequence(recipe.without(row))
    except ImproperPosterior as error:
        raise ImproperPosterior(
            f"LOO does not exist here: without {row_names(recipe, [row], named)} there is no "
            f"posterior to predict it from. {error}"
        ) from error


def _log_sequence(recipe: Recipe) -> float:
    return cast(Solution, recipe.solution).log_normaliser - recipe.log_orderings


def row_names(recipe: Recipe, rows: list[int], named: bool) -> str:
    labels = recipe.observations.labels
    if not named:
        return f"{len(rows):,} of the rows"
    return listed(f"row {row if labels is None else labels[row]}" for row in rows)


def loo_pit(posterior: Belief, seed: int, progress: bool) -> Array:
    """P(a new outcome < yᵢ | the others), by PSIS. A step in the cdf is spread evenly."""
    recipe, rng = posterior.recipe, np.random.default_rng([seed, 1])
    draws, (rows, places) = posterior.joint_draws(_PIT_DRAWS, rng), observed(recipe).distinct()
    size = draw_count(draws)
    upper, step = np.zeros((2, len(rows)))
    for part in tracked_chunks(len(rows), size, "LOO-PIT", progress):
        some = rows.take(part)
        likelihood, y, shape = recipe.likelihood(draws, some), some.column("y"), (len(some), size)
        log_likelihood = np.broadcast_to(likelihood.logpdf(y), shape)
        weights = np.exp(leave_out(log_likelihood)[0])
        try:
            below = likelihood.cdf(y)
        except NotImplementedError:
            below = likelihood.rvs(shape, rng) <= y
        upper[part] = np.sum(weights * below, axis=-1)
        atoms = np.exp(log_likelihood) if likelihood.discrete else likelihood.atom(y)
        step[part] = np.sum(weights * atoms, axis=-1)
    return np.clip(upper[places] - rng.random(len(places)) * step[places], 0, 1)
