"""A form's log density and its gradient as a PyTensor graph, and that graph compiled."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_inputs, graph_replace, rewrite_graph
from pytensor.tensor.sharedvar import TensorSharedVariable

from cookbook.basics import Array
from cookbook.inference.compiling import PYTENSOR, in_numpy, once
from cookbook.inference.density import Packed, fixed_length, pack, replace_numbers
from cookbook.inference.unrolling import if_small
from cookbook.model import Coordinates, Form


def unpack(form: Form, constants: Any, table: Any) -> tuple[partial[Any], partial[Any], Any]:
    """The form's model, coordinates and bend, reading their numbers from two symbolic arrays."""
    used = 0

    def read(values: Array) -> Any:
        nonlocal used
        start, used = used, used + values.size
        if not values.ndim:
            return constants[start]
        return constants[start:used].reshape(values.shape)

    def call(function: Any, /, **keywords: Any) -> Any:
        return keywords if function is dict else partial(function, **keywords)

    model, place, bend = replace_numbers(
        [form.model, form.coordinates.call(), form.bend], read, call
    )
    rows, row = {}, 0
    for name, values in form.rows.items():
        width = values.shape[1] if values.ndim == 2 else 1
        rows[name] = table[row : row + width].T if values.ndim == 2 else table[row]
        row += width
    return partial(model, **rows), place, bend


def log_density_graph(form: Form, packed: Packed, z: Any) -> tuple[Any, Any, Any]:
    """The log density at the vector `z`, less `form.log_offset`, and its two data inputs."""
    # PyMC accepts observations only if they are constant or shared, so the data start out shared.
    shared = (
        pytensor.shared(packed.constants, shape=packed.constants.shape),
        pytensor.shared(packed.table, shape=(len(packed.table), fixed_length(form, packed.table))),
    )
    build, place, bend = unpack(form, *shared)
    model: pm.Model = build(**form.rows) if form.held else build()
    u, log_jacobian = place(z, pt)
    if bend is not None:
        u, further = bend(u, pt)
        log_jacobian += further
    values = {}
    for axis, columns in form.slices():
        value = model.rvs_to_values[model[axis.name]]
        free = u[columns.start] if value.ndim == 0 else u[columns]
        if (variable := model[axis.name]).ndim == 2:  # a square matrix comes on its own scale
            square = free.reshape((math.isqrt(axis.size or 1),) * 2)
            free = model.rvs_to_transforms[variable].forward(square, *variable.owner.inputs)
        values[value] = value.type.filter_variable(free)
    for held in model.data_vars:
        values[held] = held.type.filter_variable(build.keywords[held.name].astype(held.dtype))
    density = graph_replace(model.logp(), values, strict=False) + log_jacobian
    constants, table = shared[0].type("constants"), shared[1].type("table")
    # Any other shared value, such as the length of a dim, would be a hidden argument.
    others = (v for v in graph_inputs([density]) if isinstance(v, TensorSharedVariable))
    data = {v: pt.constant(v.get_value()) for v in others if v not in shared}
    density = graph_replace(density, data | {shared[0]: constants, shared[1]: table}, strict=False)
    # Stabilising before the gradient is taken keeps log(sigmoid(u)) and its kin finite far out.
    rewrites = "ShapeOpt", "canonicalize", "stabilize"
    return rewrite_graph(density, include=rewrites), constants, table


def jitted(form: Form, packed: Packed) -> Any:
    from cookbook.inference.fusing import fused

    z = pt.vector("z", shape=(form.size,))
    density, *data = log_density_graph(form, packed, z)

    def with_gradient(density: Any) -> list[Any]:
        return [density, pt.grad(density, z, disconnected_inputs="ignore")]  # as a Flat alone is

    try:
        function = fused([z, *data], with_gradient(if_small(density)))
    except NotImplementedError:
        options = {"mode": "NUMBA", "on_unused_input": "ignore"}
        function = pm.compile([z, *data], with_gradient(density), **options).vm.jit_fn
    function(np.zeros(form.size), packed.constants, packed.table)  # numba compiles now
    return function


def heights(form: Form, u: Array) -> Array:
    """The log of the likelihood times the priors at a few free values, with no wait for numba."""
    form = replace(form, coordinates=Coordinates(np.zeros(form.size), np.ones(form.size)))
    packed = pack(form)

    def build() -> Any:
        z = pt.vector("z", shape=(form.size,))
        density, *data = log_density_graph(form, packed, z)
        return in_numpy([z, *data], [density])

    function = once((packed.shape, "numpy"), build, progress=False)
    with PYTENSOR, np.errstate(all="ignore"):
        return np.array([function(z, *packed[1:])[0] for z in u]) + form.log_offset
