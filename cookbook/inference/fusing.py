"""An `Unrolled` density and its gradient as one Numba function, with one loop for a stage of sums.

Numba takes seconds to read thousands of lines of Python, so the steps go straight to its builder,
as those of PyTensor's own loops do. Each but the arithmetic is PyTensor's code for that operation.
"""

import inspect
from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import numba
import numpy as np
import pytensor.scalar as ps
from numba.core import cgutils
from numba.extending import intrinsic
from pytensor.graph import Constant, graph_inputs, rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.link.numba.dispatch import numba_funcify

from cookbook.basics import Array
from cookbook.inference.unrolling import Unrolled

_REWRITES = (
    "ShapeOpt",
    "canonicalize",
    "stabilize",
    "specialize",
    "local_check_parameter_to_ninf_switch",
)
_ARITHMETIC = {ps.Add: "fadd", ps.Sub: "fsub", ps.Mul: "fmul", ps.TrueDiv: "fdiv"}
_operations: dict[Any, Any] = {}


def _kind(variable: Any) -> Any:
    return numba.from_dtype(np.dtype(variable.dtype))


def _operation(node: Any) -> Any:
    if (key := (node.op, *(each.dtype for each in node.inputs))) not in _operations:
        found = numba_funcify(node.op, node=node)
        _operations[key] = found[0] if isinstance(found, tuple) else found  # with a cache key
    if inspect.getfullargspec(_operations[key].py_func).varargs:  # it calls back into Python
        raise NotImplementedError
    return _operations[key]


class _Argument(NamedTuple):
    kind: Any
    array: Any
    cells: Array
    """The scalars that stand for its values."""


class _Writer:
    def __init__(self, context: Any, builder: Any, known: dict[Any, Any]) -> None:
        self.context, self.builder, self.known = context, builder, known

    def value(self, variable: Any, kind: Any = None) -> Any:
        own = _kind(variable)
        if isinstance(variable, Constant):
            found = self.context.get_constant(own, variable.data.item())
        else:
            found = self.known[variable]
        return self.context.cast(self.builder, found, own, kind or own)

    def advance(self, outputs: Iterable[Any]) -> None:
        """Every step toward these that can be taken from what is known."""
        for node in toposort(outputs, blockers=self.known):
            if all(isinstance(each, Constant) or each in self.known for each in node.inputs):
                self.known[node.out] = self._step(node)

    def _step(self, node: Any) -> Any:
        context, builder, kind = self.context, self.builder, _kind(node.out)
        if type(node.op) in _ARITHMETIC and kind == numba.float64:
            values = [self.value(each, kind) for each in node.inputs]
            return reduce(getattr(builder, _ARITHMETIC[type(node.op)]), values)
        function, kinds = numba.typeof(_operation(node)), tuple(map(_kind, node.inputs))
        signature = context.typing_context.resolve_function_type(function, kinds, {})
        values = list(map(self.value, node.inputs, signature.args))
        found = context.get_function(function, signature)(builder, values)
        return context.cast(builder, found, signature.return_type, kind)

    def read(self, argument: _Argument, *row: Any) -> None:
        context, builder, (kind, array, cells) = self.context, self.builder, argument
        for index, cell in np.ndenumerate(cells):
            fixed = index[: kind.ndim - len(row)]
            place = [context.get_constant(numba.intp, i) for i in fixed] + list(row)
            found = builder.load(cgutils.get_item_pointer(context, builder, kind, array, place))
            self.known[cell] = context.cast(builder, found, kind.dtype, numba.float64)

    def loop(self, totals: dict[Any, Any], rows: Any, table: _Argument) -> None:
        builder, steps = self.builder, [step for _, step in totals.values()]
        self.advance(steps)
        slots = {k: cgutils.alloca_once_value(builder, self.value(totals[k][0])) for k in totals}
        with cgutils.for_range(builder, rows) as row:
            so_far = {total: builder.load(slot) for total, slot in slots.items()}
            inside = _Writer(self.context, builder, self.known | so_far)
            inside.read(table, row.index)
            inside.advance(steps)
            for step, slot in zip(steps, slots.values(), strict=True):
                builder.store(inside.value(step), slot)
        self.known |= {total: builder.load(slot) for total, slot in slots.items()}


def fused(inputs: list[Any], outputs: list[Any]) -> Any:
    """Of (z, constants, table), for (density, gradient). May raise NotImplementedError."""
    unrolled = Unrolled(*inputs)
    outputs = rewrite_graph(outputs, include=_REWRITES, exclude=["BlasOpt", "cxx_only"])
    density, gradient = unrolled[outputs[0]].item(), unrolled[outputs[1]]
    for node in toposort([density, *gradient, *(step for _, step in unrolled.totals.values())]):
        _operation(node)  # any refusal comes now, and not from inside Numba
    cells, size = [*(unrolled[each] for each in inputs), gradient], len(gradient)

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        z, constants, table, slope = (
            _Argument(kind, context.make_array(kind)(context, builder, each), scalars)
            for kind, each, scalars in zip(signature.args, arguments, cells, strict=True)
        )
        rows = builder.extract_value(table.array.shape, 1)
        writer = _Writer(context, builder, {unrolled.rows: rows})
        writer.read(z)
        writer.read(constants)
        if inputs[2].type.shape[1] is not None:
            writer.read(table)
        waiting = dict(unrolled.totals)
        while ready := [k for k in waiting if waiting.keys() & graph_inputs(waiting[k]) == {k}]:
            writer.loop({k: waiting.pop(k) for k in ready}, rows, table)
        writer.advance([density, *gradient])
        for i, each in enumerate(gradient):
            place = cgutils.gep(builder, slope.array.data, i)
            builder.store(writer.value(each, numba.float64), place)
        return writer.value(density, numba.float64)

    @intrinsic
    def evaluate(typing: Any, z: Any, constants: Any, table: Any, slope: Any) -> Any:
        return numba.float64(z, constants, table, slope), write

    @numba.njit
    def function(z: Array, constants: Array, table: Array) -> tuple[float, Array]:
        slope = np.empty(size)
        return evaluate(z, constants, table, slope), slope

    return function
