"""Repeats, medians and effective draws. Needs only NumPy and ArviZ, so the peers use it too."""

import os
from statistics import median
from time import perf_counter

import numpy as np

QUICK = os.environ.get("BENCH_QUICK") == "1"
SEED = int(os.environ.get("BENCH_SEED", "0"))
CHAINS, DRAWS = 4, 1000
OURS = 5  # the fewest repeats of our own side
MOST = 9
PATIENCE = 1.5  # seconds after which no more repeats are begun than the fewest asked for


def timed(task, *args, **options):
    """Seconds, and the result."""
    start = perf_counter()
    result = task(*args, **options)
    return perf_counter() - start, result


def repeats(task, data, least=1, warm=True):
    """Seconds and results of `task(data(1))`, `task(data(2))`... Making the data is not timed.

    An untimed call on `data(0)` comes first, to pay for imports and compilation.
    """
    if warm:
        task(data(0))
    spent = 0.0
    for repeat in range(1, MOST + 1):
        elapsed, result = timed(task, data(repeat))
        yield elapsed, result
        spent += elapsed
        if QUICK or (repeat >= least and spent >= PATIENCE):
            return


def seconds(task, data, **options):
    return median(elapsed for elapsed, _ in repeats(task, data, **options))


def per_second(task, data, count=float, **options):
    """`count(result)` per second. Counting is not timed."""
    return median(count(result) / elapsed for elapsed, result in repeats(task, data, **options))


def effective_draws(variables):
    """The least bulk or tail ESS of (chain, draw, ...) arrays, with R-hat too, as the gate has."""
    from arviz_stats.base import array_stats

    arrays = [np.asarray(values) for values in variables]
    columns = np.concatenate([a.reshape(*a.shape[:2], -1) for a in arrays], axis=2)
    values = np.ascontiguousarray(np.moveaxis(columns, 2, 0))
    array_stats.rhat(values)
    tail = array_stats.ess(values, method="tail", prob=(0.05, 0.95)).min()
    return float(min(array_stats.ess(values).min(), tail))


def effective_draws_of(fit):
    """Over a fit's scalar parameters: all but the groups' own."""
    return effective_draws(v.reshape(CHAINS, -1) for v in fit.sampled.values() if v.ndim == 1)
