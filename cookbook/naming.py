"""What parameters are called in a summary's rows."""

from collections.abc import Mapping

import numpy as np

from cookbook.arrays import Array, Values
from cookbook.recipe import Parameter


def rows_of(name: str, parameter: Parameter) -> list[str]:
    labels = parameter.labels
    return [name] if labels is None else [f"{name}[{label}]" for label in labels]


def flatten(
    parameters: Mapping[str, Parameter], values: Mapping[str, Values]
) -> tuple[list[str], Array]:
    """The row names of those `parameters` that have `values`, and the values, a row each."""
    names = [name for name in parameters if name in values]
    rows = [row for name in names for row in rows_of(name, parameters[name])]
    blocks = [
        np.asarray(values[name], float)[None] if parameters[name].labels is None else values[name]
        for name in names
    ]
    return rows, blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
