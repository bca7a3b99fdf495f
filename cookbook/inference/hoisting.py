"""Any log density as a small PyMC model of plain arrays, which a `Form` can hold.

Whatever depends on the data alone, such as the log factorial of each count, is worked out once.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant, graph_replace, rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.tensor.type import TensorType

from cookbook.basics import Array
from cookbook.inference.compiling import PYTENSOR, in_numpy, once
from cookbook.inference.lifting import Shape, lift
from cookbook.model import Axis, Coordinates, Form


@dataclass(frozen=True, eq=False, repr=False)
class Hoisted:
    u: Any
    density: Any
    known: list[Any]
    """The variables of `density` that depend on the data alone."""
    prepare: Any
    """From the leaves of the graph to the values of those."""

    @classmethod
    def of(cls, shape: Shape) -> "Hoisted":
        (u,), leaves, (density,) = shape.template()
        density = rewrite_graph(density, include=["canonicalize", "stabilize"])
        moving, nodes = {u}, list(toposort([density]))
        for node in nodes:
            tensors = all(isinstance(v.type, TensorType) for v in node.outputs)
            if not tensors or moving.intersection(node.inputs):  # only tensors go in a vector
                moving.update(node.outputs)
        used = [v for node in nodes if node.outputs[0] in moving for v in node.inputs] + [density]
        fixed = (v for v in used if v not in moving and not isinstance(v, Constant))
        known = list(dict.fromkeys(fixed))
        return cls(u, density, known, in_numpy(leaves, known))

    def values(self, leaves: Sequence[Any]) -> list[Array]:
        """Of each that is known, without its axes that broadcast."""
        with PYTENSOR, np.errstate(all="ignore"):
            found = self.prepare(*leaves)
        return [
            np.squeeze(np.asarray(x, float), _narrow(v))
            for x, v in zip(found, self.known, strict=True)
        ]

    def model(
        self, axes: Sequence[Axis], numbers: Any, ragged: Any = None, **rows: Any
    ) -> pm.Model:
        """The arrays among the `values` are the `rows`, or else are all in `ragged`."""
        sizes = [v.ndim - len(_narrow(v)) for v in self.known]
        singles = (numbers[i] for i in count())
        arrays = iter(rows.values()) if ragged is None else _unpacked(ragged, filter(None, sizes))
        values = {}
        for variable, size in zip(self.known, sizes, strict=True):
            value = pt.expand_dims(next(arrays if size else singles), _narrow(variable))
            values[variable] = variable.type.filter_variable(value.astype(variable.dtype))
        with pm.Model() as model:
            parts = [pm.Flat(a.name, shape=() if a.size is None else a.size).ravel() for a in axes]
            values[self.u] = pt.concatenate(parts)
            pm.Potential("log density", graph_replace(self.density + 0, values, strict=False))
        return model


def _narrow(variable: Any) -> tuple[int, ...]:
    return tuple(i for i, one in enumerate(variable.type.broadcastable) if one)


def _ragged(arrays: Sequence[Array]) -> Array:
    """Each array's start, stop and shape; then the arrays."""
    ends = np.cumsum([sum(2 + x.ndim for x in arrays), *(x.size for x in arrays)])
    header = [[*ends[i : i + 2], *x.shape] for i, x in enumerate(arrays)]
    return np.concatenate([*header, *map(np.ravel, arrays)], dtype=float)


def _unpacked(ragged: Any, ndims: Iterable[int]) -> Iterator[Any]:
    header = (ragged[i].astype(int) for i in count())
    for ndim in ndims:
        start, stop, *shape = islice(header, 2 + ndim)
        yield ragged[start:stop] if ndim == 1 else ragged[start:stop].reshape(shape)


def as_form(u: Any, density: Any, axes: Sequence[Axis], coordinates: Coordinates) -> Form:
    """The form of a `density` in the vector `u`, whose parts are the `axes`."""
    shape, leaves = lift([u], [density])
    hoisted = once(("hoisted", shape), lambda: Hoisted.of(shape), progress=False)
    values = hoisted.values(leaves)
    numbers, arrays = np.array([x for x in values if not x.ndim]), [x for x in values if x.ndim]
    # As a table, the data may be fused into one loop. Any other width could change with the data.
    widths = {(), *((axis.size,) for axis in axes)}
    tabular = all(len(x) == len(arrays[0]) and x.shape[1:] in widths for x in arrays)
    rows = (
        {f"column {i}": x for i, x in enumerate(arrays)} if tabular else {"ragged": _ragged(arrays)}
    )
    model = partial(hoisted.model, axes=tuple(axes), numbers=numbers)
    return Form(model, axes, coordinates, rows=rows)
