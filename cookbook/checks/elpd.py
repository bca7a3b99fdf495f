"""How well a model would predict new data: leave-one-out cross-validation, and WAIC.

    elpd_loo  = Σ log p(yᵢ | the other observations)
    elpd_waic = Σ log E[Lᵢ] - Var[log Lᵢ],   where Lᵢ = p(yᵢ | parameters)

Rows that are alike are scored once, and the (row, draw) matrix is only ever held in pieces.
"""

import warnings
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOO

from cookbook.basics import counted, listed
from cookbook.basics.arrays import Array, Values, draw_count, firsts, log_sum
from cookbook.checks.pointwise import (
    exact_loo,
    exact_scores,
    leave_out,
    log_likelihoods,
    log_mean,
    observed,
    psis_scores,
    row_names,
)
from cookbook.model import Belief, Recipe
from cookbook.waiting import bar

FEWEST = 20  # observations, for the spread of their scores to mean anything


def doubt(pointwise: Array, informative: int, repeats: Values = 1) -> str:
    """Why the standard error of a sum of scores cannot be used, as a clause, or else nothing."""
    if informative < FEWEST:
        verb = "is" if informative == 1 else "are"
        return f"{counted(informative, 'observation')} {verb} too few for a sound standard error"
    counting = np.abs(pointwise) > 1e-12  # a row with no trials always scores 0
    scores, count = pointwise[counting], np.sum(counting * repeats)
    if count in (0, informative) and np.allclose(scores, scores[:1], rtol=1e-9, atol=0):
        return "every observation counts for the same, which leaves no standard error"
    return ""


@dataclass(kw_only=True, repr=False)
class Elpd(ELPDData):
    """The expected log predictive density of new data like these: higher is better."""

    unit: str
    """What one observation is."""
    notes: tuple[str, ...] = ()
    doubt: str = ""
    """Why `se` says nothing of the uncertainty, if so."""

    def _header(self) -> str:
        source = f"from {self.n_samples:,} draws" if self.n_samples else "exactly"
        size = counted(self.n_data_points, "observation")
        return f"Computed {source}, over {size}. An observation is {self.unit}."

    def __str__(self) -> str:
        caveat = [f"Do not rely on the SE: {self.doubt}."] * bool(self.doubt)
        return "\n\n".join([super().__str__().rstrip(), *caveat, *self.notes])

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(str(self))}</pre>'


@dataclass(kw_only=True, repr=False)
class Loo(Elpd, ELPDDataLOO):
    """An exact result uses no importance weights, so its `pareto_k` is None."""

    repaired: Any
    """For each observation, whether an exact value has replaced one with a high Pareto k."""


@dataclass(kw_only=True, repr=False)
class Waic(Elpd):
    _kind = "waic"


WAIC_VARIANCE = 0.4  # past this, WAIC starts to fail (Vehtari, Gelman and Gabry, 2017)
REPAIR_K = 0.5  # past this the weights have no variance, and an exact value is worth having
_GROUP_DRAWS = 2000


def loo(posterior: Belief, progress: bool = True, named: bool = True) -> Loo:
    """Unless `named`, notes and errors count the rows that they are about, and name none."""
    if posterior.sampled:
        return _psis_loo(posterior, progress, named)
    recipe = posterior.recipe
    rows, places = observed(recipe).distinct()
    in_sample, left_out = exact_loo(recipe, rows, firsts(places), progress, named)
    return Loo(
        **_row_totals(posterior, in_sample, left_out, places),
        warning=False,
        good_k=None,
        repaired=_by_observation(recipe, np.zeros(len(places), bool)),
        notes=tuple(posterior.notes),
    )


def loo_by(posterior: Belief, by: str, progress: bool = True) -> Loo:
    """By PSIS, once the effects that a group alone has are integrated out."""
    recipe, rows = posterior.recipe, observed(posterior.recipe)
    labels, codes = recipe.batches(by)
    draws = posterior.joint_draws(_GROUP_DRAWS, np.random.default_rng(0))
    size = draw_count(draws)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    in_sample, left_out, k = np.empty((3, len(labels)))
    for i, places in enumerate(bar(len(labels), "Leaving out groups", progress, iterable=members)):
        values = recipe.log_likelihood(draws, rows.take(places))[None]
        values += recipe.log_unseen(draws, places)
        log_weights, (k[i],) = leave_out(values, min(posterior.efficiency, 1))
        in_sample[i], left_out[i] = log_mean(values[0]), log_sum(log_weights + values)[0]
    good_k, notes = _good_k(size), list(posterior.notes)
    if (high := k > good_k).any():
        names = listed(map(str, compress(labels, high)))
        notes.append(
            f"Pareto k is above {good_k:.2f} where {by} is {names}, "
            "so the elpd may be too high: the fit leans heavily on each of those groups."
        )
        warnings.warn(notes[-1], UserWarning, stacklevel=3)
    by_group = partial(xr.DataArray, coords=[("group", np.array(labels, object))], name="y")
    return Loo(
        **_totals(in_sample, left_out, np.ones(len(labels), int), len(labels)),
        n_samples=size,
        elpd_i=by_group(left_out),
        unit=f"all the rows of one {by}, predicted as a new one",
        warning=bool(high.any()),
        good_k=good_k,
        pareto_k=by_group(k),
        repaired=by_group(np.zeros(len(labels), bool)),
        notes=tuple(notes),
    )


def waic(posterior: Belief, progress: bool = True) -> Waic:
    rows, places = observed(posterior.recipe).distinct()
    if posterior.sampled:
        in_sample, variance = np.empty((2, len(rows)))
        for part, values in log_likelihoods(posterior, rows, "WAIC", progress):
            in_sample[part], variance[part] = log_mean(values), values.var(axis=-1)
    else:
        in_sample, _, _, variance = exact_scores(posterior.recipe, rows, "WAIC", progress)
    notes = list(posterior.notes)
    if shaky := int(np.sum(~(variance <= WAIC_VARIANCE)[places])):
        notes.append(
            f"For {counted(shaky, 'observation')} the posterior variance of the log likelihood "
            f"exceeds {WAIC_VARIANCE}, so WAIC may be unreliable. Use loo()."
        )
    totals = _row_totals(posterior, in_sample, in_sample - variance, places)
    return Waic(**totals, warning=bool(shaky), good_k=None, notes=tuple(notes))


def _psis_loo(posterior: Belief, progress: bool, named: bool) -> Loo:
    recipe, size = posterior.recipe, draw_count(posterior.sampled)
    rows, places = observed(recipe).distinct()
    (in_sample, left_out, k), efficiency = np.empty((3, len(rows))), posterior.efficiency
    for part, values in log_likelihoods(posterior, rows, "LOO", progress):
        in_sample[part], left_out[part], k[part] = psis_scores(values, efficiency)

    good_k = _good_k(size)
    repairable, notes = bool(recipe.solution), list(posterior.notes)
    limit = min(good_k, REPAIR_K) if repairable else good_k
    high = k > limit
    if high.any():
        names = row_names(recipe, np.flatnonzero(high[places]).tolist(), named)
        problem = f"Pareto k is above {limit:.2f} at {names}"
        if repairable:
            which = np.flatnonzero(high)
            exact = exact_loo(recipe, rows.take(which), firsts(places)[which], progress, named)
            in_sample[which], left_out[which] = exact
            notes.append(f"{problem}: repaired with the exact leave-one-out value.")
        else:
            notes.append(
                f"{problem}, so importance sampling is unreliable there and the elpd may be too "
                "high. Look for outliers, or try a more robust model."
            )
            warnings.warn(notes[-1], UserWarning, stacklevel=4)
    return Loo(
        **_row_totals(posterior, in_sample, left_out, places),
        warning=bool(high.any() and not repairable),
        good_k=good_k,
        pareto_k=_by_observation(recipe, k[places]),
        repaired=_by_observation(recipe, high[places] & repairable),
        notes=tuple(notes),
    )


def _by_observation(recipe: Recipe, values: Array) -> xr.DataArray:
    index = recipe.observations.index
    numbered = recipe.observations.labels is None or not index.is_unique
    names = pd.RangeIndex(len(values)) if numbered else np.asarray(index)
    return xr.DataArray(values, {"observation": names}, ["observation"], name="y")


def standard_error(pointwise: Array, repeats: Array | None = None) -> float:
    """Of the sum, as ArviZ has it."""
    squares = (pointwise - np.average(pointwise, weights=repeats)) ** 2
    return float(np.sqrt(squares.sum() if repeats is None else squares @ repeats))


def _good_k(draws: int) -> float:
    return min(0.7, 1 - 1 / np.log10(max(draws, 10)))


def _row_totals(posterior: Belief, in_sample: Array, elpd: Array, places: Array) -> dict[str, Any]:
    """From the scores of the distinct rows, and each observation's place among those."""
    recipe = posterior.recipe
    informative = int(np.count_nonzero(recipe.observations.informative))
    return _totals(in_sample, elpd, np.bincount(places), informative) | {
        "n_samples": draw_count(posterior.sampled) if posterior.sampled else 0,
        "elpd_i": _by_observation(recipe, elpd[places]),
        "unit": recipe.unit,
    }


def _totals(in_sample: Array, elpd: Array, repeats: Array, informative: int) -> dict[str, Any]:
    return {
        "elpd": float(repeats @ elpd),
        "se": standard_error(elpd, repeats),
        "p": float(repeats @ (in_sample - elpd)),
        "n_data_points": int(repeats.sum()),
        "scale": "log",
        "doubt": doubt(elpd, informative, repeats),
    }
