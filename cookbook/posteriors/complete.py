"""The groups that ArviZ's checks need, and that are too large to make with every fit."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from cookbook.arrays import Array, draw_count
from cookbook.errors import InputError
from cookbook.inference.terms import log_priors
from cookbook.limits import DRAWN_VALUES
from cookbook.options import whole_number
from cookbook.posteriors.trees import data_tree, dataset
from cookbook.progress import tracked_chunks

if TYPE_CHECKING:
    from cookbook.posteriors.sampled import Sampled


def complete_tree(posterior: Sampled, thin: int) -> xr.DataTree:
    recipe, thin = posterior.recipe, whole_number(thin, "thin")
    chains, kept = posterior.idata["posterior"].sizes["chain"], slice(None, None, thin)
    places = np.arange(draw_count(posterior.sampled)).reshape(chains, -1)[:, kept].ravel()
    draws = {name: values[..., places] for name, values in posterior.draws.items()}
    rows = recipe.observations if len(recipe.data) else recipe.data
    if (excess := len(places) * len(rows) / DRAWN_VALUES) > 1:
        raise InputError(
            f"{len(places):,} draws for each of {len(rows):,} observations is past the limit of "
            f"{DRAWN_VALUES:,} values. Pass thin={int(np.ceil(excess * thin)) + 1}, or use loo() "
            "and ppc(), which work in pieces."
        )
    stats = posterior.idata.children.get("sample_stats", {})
    tree = data_tree(recipe, draws, chains, {k: stats[k].values[:, kept] for k in stats})

    layout, variables = recipe.layout, recipe.variables(draws)
    priors = log_priors(posterior.model, variables)
    if recipe.priors:  # a group's density is the population's, and no prior that anyone chose
        pooled = not recipe.independent_groups
        priors = {
            k: v for k, v in priors.items() if not (pooled and "group" in layout.dims.get(k, ()))
        }
    rng = np.random.default_rng([posterior.seed, 4])
    tree["log_prior"] = dataset(layout, {k: _untied(v, rng) for k, v in priors.items()}, chains)
    if not len(rows):
        return tree

    if len(rows) != len(recipe.data):  # a coin's counts, as flips
        layout = replace(
            layout, coords={"observation": np.arange(len(rows))}, observed={"y": (len(rows),)}
        )
    new, scores = np.empty((2, len(places), len(rows)))
    for part in tracked_chunks(len(places), len(rows), "Simulating"):
        likelihood = recipe.likelihood({k: v[..., part] for k, v in draws.items()}, rows)
        new[part] = likelihood.rvs((len(rows), part.stop - part.start), rng).T
        if not recipe.multivariate:
            scores[part] = likelihood.logpdf(rows.column("y")).T
    kind = int if likelihood.discrete and np.abs(new).max() < 2**62 else float
    tree["observed_data"] = dataset(layout, layout.split(rows.y.astype(kind)))
    tree["posterior_predictive"] = dataset(layout, layout.split(new.astype(kind)), chains)
    if recipe.multivariate:
        import pymc as pm

        return pm.compute_log_likelihood(tree, model=posterior.model, progressbar=False)
    tree["log_likelihood"] = dataset(layout, layout.split(_untied(scores, rng)), chains)
    return tree


def _untied(values: Array, rng: np.random.Generator) -> Array:
    """ArviZ refuses a term that never varies, as a flat prior. Noise of 1e-9 breaks the tie."""
    tied = np.ptp(values, axis=0) < 1e-9
    if not tied.any():
        return values
    return values + 1e-9 * rng.random((len(values), *[1] * tied.ndim)) * tied
