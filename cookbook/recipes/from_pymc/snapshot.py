"""A user's PyMC model, frozen at one moment, and the functions that are compiled from it.

All its outcomes are laid end to end in one vector `y`, and all its free values in one vector `u`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.graph import graph_replace, rewrite_graph

from cookbook.arrays import Array
from cookbook.compiling import PYTENSOR, frozen, numpy_mode, once, vectorised

type Shapes = tuple[tuple[int, ...], ...]


class Sizes(NamedTuple):
    free: Shapes
    """On the free scale, where a simplex is one shorter."""
    observed: Shapes


def _once(build: Callable[..., Any]) -> Callable[..., Any]:
    """Equal snapshots share what is built, so a worker compiles for the first copy it is sent."""

    @wraps(build)
    def built(*arguments: Any) -> Any:
        return once((build.__name__, *arguments), lambda: build(*arguments), progress=False)

    return built


@dataclass(frozen=True, repr=False)
class Snapshot:
    """Held as bytes, which no later edit can reach and any executor can send. Never put on disk."""

    pickled: bytes
    sizes: Sizes

    def model(self) -> pm.Model:
        return cloudpickle.loads(self.pickled)

    @_once
    def log_density(self, priors: bool, jacobian: bool) -> Callable[[Array, Array], Any]:
        """(u, y) to the log density and its gradient."""
        u, y = pt.vector("u"), pt.vector("y")
        model = observing(self, y)
        total = model.logp(None if priors else model.observed_RVs, jacobian=jacobian)
        total = frozen(graph_replace(total, self._values(model, u), strict=False))
        total = rewrite_graph(total, include=["canonicalize", "stabilize"])
        outputs = [total, pt.grad(total, u, disconnected_inputs="ignore")]
        return pm.compile([u, y], outputs, mode="NUMBA", on_unused_input="ignore").vm.jit_fn

    @_once
    def constrain(self) -> Callable[..., list[Array]]:
        """(u, y) to the free variables. Here and below, draws run along the first axis."""
        u, y = pt.vector("u"), pt.vector("y")
        model = observing(self, y)
        natural = model.replace_rvs_by_values(model.free_RVs)
        values = self._values(model, u)
        natural = [
            values[v] if v in values else graph_replace(v, values, strict=False) for v in natural
        ]
        return vectorised([u], [y], natural)

    @_once
    def deterministics(self) -> Callable[..., list[Array]]:
        """(*free variables, y) to the Deterministics."""
        model, free, y = self._untransformed()
        return vectorised(free, [y], model.replace_rvs_by_values(model.deterministics))

    @_once
    def pointwise(self) -> Callable[..., list[Array]]:
        """(*free variables, y, start, stop) to the log likelihoods of y[start:stop]."""
        model, free, y = self._untransformed()
        start, stop = pt.lscalars("start", "stop")
        return vectorised(free, [y, start, stop], [_terms(model)[start:stop]])

    @_once
    def simulator(self, outcomes: bool) -> Callable[..., list[Array]]:
        """(rng, n, *free variables) to `n` draws of the outcomes, or (rng, n) to the priors'."""
        model = self.model()
        free = {rv: rv.type() for rv in model.free_RVs if outcomes}
        outputs = (
            graph_replace([_joined(model.observed_RVs)], free, strict=False)
            if outcomes
            else model.free_RVs
        )
        function = pm.compile(
            list(free.values()), outputs, mode=numpy_mode(), on_unused_input="ignore"
        )
        generators = find_rng_nodes(outputs)

        def simulate(rng: np.random.Generator, n: int, *given: Array) -> list[Array]:
            with PYTENSOR, np.errstate(all="ignore"):
                reseed_rngs(generators, int(rng.integers(2**63)))
                # One at a time, because mixtures and censored variables cannot be vectorised.
                draws = [function(*(values[i] for values in given)) for i in range(n)]
            return [np.array(values, float) for values in zip(*draws, strict=True)]

        return simulate

    def _values(self, model: pm.Model, u: Any) -> dict[Any, Any]:
        parts = zip(model.value_vars, _split(u, self.sizes.free), strict=True)
        return {
            value: value.type.filter_variable(part.astype(value.dtype)) for value, part in parts
        }

    def _untransformed(self) -> tuple[pm.Model, list[Any], Any]:
        model = observing(self, y := pt.vector("y"))
        for rv in model.free_RVs:
            model.rvs_to_values[rv], model.rvs_to_transforms[rv] = rv.type(rv.name), None
        return model, [model.rvs_to_values[rv] for rv in model.free_RVs], y


def observing(snapshot: Snapshot, y: Any, left_out: Any = None) -> pm.Model:
    """A fresh copy of the model with the outcomes `y`, less those where `left_out` is 1."""
    model = snapshot.model()
    for rv, part in zip(model.observed_RVs, _split(y, snapshot.sizes.observed), strict=True):
        value = pt.as_tensor(part.astype(rv.dtype), name=rv.name)
        model.rvs_to_values[rv], model.values_to_rvs[value] = value, rv
    if left_out is not None:
        with model:
            pm.Potential("left_out_", -pt.where(left_out, _terms(model), 0).sum())
    return model


def _split(vector: Any, shapes: Shapes) -> list[Any]:
    ends = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in shapes)]).tolist()
    return [vector[ends[i] : ends[i + 1]].reshape(shape) for i, shape in enumerate(shapes)]


def _joined(parts: Sequence[Any]) -> Any:
    return pt.concatenate([part.ravel() for part in parts])


def _terms(model: pm.Model) -> Any:
    return _joined(model.logp(model.observed_RVs, sum=False))
