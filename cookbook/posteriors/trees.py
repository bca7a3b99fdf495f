"""Draws as the DataTree that ArviZ takes, under the names and dims of the plain PyMC model."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from cookbook.arrays import Array, Draws, draw_count
from cookbook.layout import Layout
from cookbook.recipe import Recipe


def dataset(layout: Layout, values: Mapping[str, Array], chains: int | None = None) -> xr.Dataset:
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
    layout = recipe.layout
    groups = {
        "posterior": dataset(layout, recipe.variables(draws), chains),
        "observed_data": dataset(layout, layout.split(recipe.data.y)),
        "constant_data": dataset(layout, layout.constants),
    }
    if stats:
        flat = {name: values.reshape(draw_count(draws)) for name, values in stats.items()}
        groups["sample_stats"] = dataset(Layout({}, {}, {}), flat, chains)
    return xr.DataTree.from_dict({name: group for name, group in groups.items() if group})
