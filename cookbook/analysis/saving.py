"""A fit as one NetCDF file, which ArviZ opens too.

The file holds the groups of `fit.idata`, and one more, `cookbook`, with the public call that built
the analysis and the sampler's settings.

HDF5 sees only bytes in memory. On a full disk it would crash the process, and xarray would reuse a
handle that someone else still holds on an earlier file of the same name.
"""

import json
import zlib
from importlib.metadata import version
from os import PathLike
from typing import Any

import xarray as xr

from cookbook.analysis.encoding import Encoder
from cookbook.analysis.fit import Fit
from cookbook.basics.atomic import replacing
from cookbook.model import Recipe

FORMAT = 2
GROUP = "cookbook"
LIVE = "model"  # the one argument that is code, and so is asked for again instead of being saved
# Fletcher's checksum passes a block that is zero throughout. zlib's framing does not, and at level
# 0 it costs no time.
_CHECKED = {"fletcher32": True, "compression": "gzip", "compression_opts": 0}


def save(fit: Fit, path: str | PathLike[str]) -> None:
    recipe, encoder = fit.recipe, Encoder()
    arguments = recipe.data_arguments() | recipe.prior_arguments()
    record = {
        "recipe": recipe.name,
        "arguments": {name: value for name, value in arguments.items() if name != LIVE},
        "defaults": _defaults(recipe),
        "needs_model": LIVE in arguments,
        "outline": {version("pymc"): recipe.own.outline},
        "dropped": fit.analysis.dropped,
        "settings": vars(fit.settings),
        "retries": fit.retries,
        "sampled": list(fit.sampled),
        "unreported": {k: v for k, v in fit.draws.items() if k not in recipe.parameters},
    }
    text = json.dumps({name: encoder.encode(value) for name, value in record.items()})
    tree = fit.idata.copy()
    tree[GROUP] = xr.Dataset(
        {name: (f"{name}_index", values) for name, values in encoder.arrays.items()},
        attrs={"format": FORMAT, "written_by": version("bayes-cookbook"), "record": text},
    ).assign_attrs(checksum=zlib.crc32(text.encode()))  # HDF5 has none for text
    encoding = {
        node.path: {
            name: _CHECKED
            for name, values in node.to_dataset(inherit=False).variables.items()
            if values.dtype.kind in "biuf" and values.ndim and values.size
        }
        for node in tree.subtree
    }
    with replacing(path) as draft:
        draft.write_bytes(tree.to_netcdf(engine="h5netcdf", encoding=encoding))


def _defaults(recipe: Recipe) -> dict[str, Any]:
    """By argument, so that a later version's defaults cannot take their place."""
    found: dict[str, Any] = {}
    for name, choice in recipe.priors.items():
        shared = choice.argument in ("slopes", "zero_priors", "tau", "rho")
        if choice.default and shared and name != choice.argument:
            found.setdefault(choice.argument, {})[name] = choice.stated
        elif choice.default and not choice.known:
            found[choice.argument] = choice.stated
    return found
