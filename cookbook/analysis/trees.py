"""Draws as the DataTrees that ArviZ takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from cookbook.basics import DRAWN_VALUES, InputError
from cookbook.basics.arrays import Array, Draws, draw_count, take_draws, tracked_chunks
from cookbook.model import Recipe
from cookbook.model.naming import Layout, Parameters, variable_name

if TYPE_CHECKING:
    from cookbook.analysis.sampled import Sampled


def _dataset(layout: Layout, values: Mapping[str, Array], chains: int | None = None) -> xr.Dataset:
    """With `chains`, each array has the draws of that many chains along its first axis."""
    sample: dict[str, Array] = {}
    if chains is not None:
        values = {k: v.reshape(chains, len(v) // chains, *v.shape[1:]) for k, v in values.items()}
        length = next(iter(values.values())).shape[1]
        sample = {"chain": np.arange(chains), "draw": np.arange(length)}
    # A joint density, such as a Dirichlet's, lacks the last dims of its variable.
    dims = {k: (*sample, *layout.dims.get(k, ()))[: v.ndim] for k, v in values.items()}
    found = xr.Dataset({name: (dims[name], values[name]) for name in values})
    return found.assign_coords(sample | {k: v for k, v in layout.coords.items() if k in found.dims})


def data_tree(
    recipe: Recipe, draws: Draws, chains: int, stats: Mapping[str, Array] | None = None
) -> xr.DataTree:
    """Under the names and dims of the plain PyMC model."""
    layout = recipe.layout
    groups = {
        "posterior": _dataset(layout, recipe.variables(draws), chains),
        "observed_data": _dataset(layout, layout.split(recipe.data.y)),
        "constant_data": _dataset(layout, layout.constants),
    }
    if stats:
        flat = {name: values.reshape(draw_count(draws)) for name, values in stats.items()}
        groups["sample_stats"] = _dataset(Layout({}, {}, {}), flat, chains)
    return xr.DataTree.from_dict({name: group for name, group in groups.items() if group})


def answer_tree(parameters: Parameters, draws: Draws, chains: int) -> xr.DataTree:
    labels = {variable_name(k): np.array(p.labels) for k, p in parameters.items() if p.labels}
    coords = {f"{name}_dim": values for name, values in labels.items()}
    layout = Layout({name: (f"{name}_dim",) for name in labels}, coords, {})
    size = draw_count(draws) // chains * chains
    values = {variable_name(name): draws[name].T[:size] for name in parameters}
    return xr.DataTree.from_dict({"posterior": _dataset(layout, values, chains)})


def complete_tree(posterior: Sampled, thin: int) -> xr.DataTree:
    """With the groups that ArviZ's checks need, which are too large to make with every fit."""
    from cookbook.inference.snapshot import log_priors

    chains, kept = posterior.idata["posterior"].sizes["chain"], slice(None, None, thin)
    places = np.arange(draw_count(posterior.sampled)).reshape(chains, -1)[:, kept].ravel()
    recipe, draws = posterior.recipe, take_draws(posterior.draws, places)
    rows = recipe.observations if len(recipe.data) else recipe.data
    if (excess := len(places) * len(rows) / DRAWN_VALUES) > 1:
        raise InputError(
            f"{len(places):,} draws for each of {len(rows):,} observations is past the limit of "
            f"{DRAWN_VALUES:,} values. Pass thin={int(np.ceil(excess * thin)) + 1}, or use loo() "
            "and ppc(), which work in pieces."
        )
    stats = posterior.idata.children.get("sample_stats", {})
    tree = data_tree(recipe, draws, chains, {k: stats[k].values[:, kept] for k in stats})

    layout, priors = recipe.layout, log_priors(posterior.model, recipe.variables(draws))
    # A pooled group's density is the population's, and no prior that anyone chose.
    if recipe.priors and not recipe.priors.keys() >= recipe.parameters.keys():
        pooled = (k for k, p in recipe.parameters.items() if p.labels and k not in recipe.priors)
        groups = {layout.dims[variable_name(name)] for name in pooled}
        priors = {k: v for k, v in priors.items() if layout.dims.get(k) not in groups}
    rng = np.random.default_rng([posterior.seed, 4])
    tree["log_prior"] = _dataset(layout, {k: _untied(v, rng) for k, v in priors.items()}, chains)
    if not len(rows):
        return tree

    if len(rows) != len(recipe.data):  # a coin's counts, as flips
        coords = {"observation": np.arange(len(rows))}
        dims = {**layout.dims, "y": ("observation",)}
        layout = replace(layout, dims=dims, coords=coords, observed={"y": (len(rows),)})
    new, scores = np.empty((2, len(places), len(rows)))
    for part in tracked_chunks(len(places), len(rows), "Simulating"):
        likelihood = recipe.likelihood(take_draws(draws, part), rows)
        new[part] = likelihood.rvs((len(rows), part.stop - part.start), rng).T
        if not recipe.own.multivariate:
            scores[part] = likelihood.logpdf(rows.column("y")).T
    kind = int if likelihood.discrete and np.abs(new).max() < 2**62 else float
    tree["observed_data"] = _dataset(layout, layout.split(rows.y.astype(kind)))
    tree["posterior_predictive"] = _dataset(layout, layout.split(new.astype(kind)), chains)
    if recipe.own.multivariate:
        import pymc as pm

        return pm.compute_log_likelihood(tree, model=posterior.model, progressbar=False)
    tree["log_likelihood"] = _dataset(layout, layout.split(_untied(scores, rng)), chains)
    return tree


def _untied(values: Array, rng: np.random.Generator) -> Array:
    """ArviZ refuses a term that never varies, as a flat prior. Noise of 1e-9 breaks the tie."""
    tied = np.ptp(values, axis=0) < 1e-9
    if not tied.any():
        return values
    return values + 1e-9 * rng.random((len(values), *[1] * tied.ndim)) * tied
