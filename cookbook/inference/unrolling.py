"""A small tensor graph, written out number by number.

PyTensor compiles each array operation apart, and each allocates its result. On a handful of
parameters that is nearly all the cost, of compiling and of running. So here a tensor becomes an
object array of PyTensor's scalars. The table's rows, whose number may change, are an axis of length
one that stands for any row, and a sum over them is a running total.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Constant
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, elemwise, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from cookbook.basics import Array

_MOST_NUMBERS = 8000  # beyond this, loops compile sooner
_KNOWN = (
    *(elemwise.Elemwise, elemwise.DimShuffle, elemwise.CAReduce, Dot, Blockwise, CheckAndRaise),
    *(basic.Alloc, basic.Join, basic.MakeVector, basic.ScalarFromTensor, basic.TensorFromScalar),
    *(Reshape, Shape, Shape_i, SpecifyShape, subtensor.Subtensor, subtensor.IncSubtensor),
)


def if_small(output: Any) -> Any:
    """The graph made again, so that lengths which PyMC left open reach its types where now known.

    It raises NotImplementedError at once for most graphs that `Unrolled` would refuse later.
    """
    made: dict[Any, Any] = {}
    for node in toposort([output]):
        _require(isinstance(node.op, _KNOWN))
        inputs = [made.get(each, each) for each in node.inputs]
        if isinstance(node.op, subtensor.Subtensor):
            _index(node.op, inputs[1:])
        made.update(zip(node.outputs, node.op.make_node(*inputs).outputs, strict=True))
    _require(sum(math.prod(_extent(each)) for each in made.values()) <= _MOST_NUMBERS)
    return made.get(output, output)


def _lengths(variable: Any) -> tuple[int | None, ...]:
    """None is the number of rows."""
    return getattr(variable.type, "shape", ())


def _extent(variable: Any) -> tuple[int, ...]:
    return tuple(1 if length is None else length for length in _lengths(variable))


def _each(function: Any, *arrays: Any) -> Array:
    return np.vectorize(function, otypes=[object])(*arrays)


def _cast(scalars: Any, dtype: str) -> Array:
    return _each(lambda scalar: ps.cast(scalar, dtype), scalars)


def _require(condition: Any) -> None:
    if not condition:
        raise NotImplementedError


class Unrolled:
    """Index it by a tensor, for its scalars. Raises NotImplementedError where it cannot follow."""

    def __init__(self, z: Any, constants: Any, table: Any) -> None:
        self.rows = ps.int64()
        self.totals: dict[Any, tuple[Any, Any]] = {}
        """Of each running total: its start, and its value after one more row."""
        self._found = {
            each: _each(lambda _: ps.float64(), np.empty(_extent(each)))
            for each in (z, constants, table)
        }

    def __getitem__(self, variable: Any) -> Array:
        if isinstance(variable, Constant):
            _require(None not in _lengths(variable))
            return _each(lambda x: ps.constant(x, dtype=variable.dtype), variable.data)
        for node in toposort([variable], blockers=self._found):
            for output in node.outputs:
                _require(_lengths(output).count(None) <= 1)
                self._found[output] = _cast(self._apply(output), output.dtype)
                _require(self._found[output].shape == _extent(output))
        return self._found[variable]

    def _apply(self, output: Any) -> Any:
        node = output.owner
        op, (first, *others) = node.op, node.inputs
        fixed = not any(None in _lengths(each) for each in (*node.inputs, output))
        match op:
            case elemwise.Elemwise() if len(node.outputs) == 1:
                lengths = zip(*map(_lengths, node.inputs), strict=True)
                _require(all({*each} <= {None, 1} for each in lengths if None in each))
                return _each(op.scalar_op, *(self[each] for each in node.inputs))
            case elemwise.DimShuffle():
                _require(all(_lengths(first)[axis] == 1 for axis in op.drop))
                return self[first].transpose([*op.shuffle, *op.drop]).reshape(_extent(output))
            case elemwise.CAReduce():
                return self._reduced(op, first, output.dtype)
            case Dot():
                return self[(first[..., None] * others[0]).sum(axis=1)]
            case Shape_i() if _lengths(first)[op.i] is None:
                return self.rows
            case SpecifyShape() if _lengths(first) == _lengths(output):
                return self[first]
            case basic.Alloc():
                for length, wanted in zip(_lengths(output), others, strict=True):
                    _require(length is not None or self[wanted].item() is self.rows)
                _require(None not in _lengths(first) or None in _lengths(output))
                return np.broadcast_to(self[first], _extent(output))
            case subtensor.Subtensor():
                index = _index(op, others)
                for length, part in zip(_lengths(first), index, strict=False):
                    _require(length is not None or part == slice(None))
                _require((None in _lengths(first)) == (None in _lengths(output)))
                return self[first][index]
            case subtensor.IncSubtensor() if fixed:
                found, index, new = self[first].copy(), _index(op, others[1:]), self[others[0]]
                new = new if op.set_instead_of_inc else _each(ps.add, found[index], new)
                found[(*index, ...)] = new
                return found
            case Reshape() | basic.ScalarFromTensor() | basic.TensorFromScalar() if fixed:
                return self[first].reshape(_extent(output))
            case basic.MakeVector():
                return np.stack([self[each] for each in node.inputs])
            case basic.Join() if fixed:
                return np.concatenate([self[each] for each in node.inputs], axis=op.axis)
            case basic.Split() if fixed and isinstance(others[0], Constant):
                return np.split(self[first], others[0].data.cumsum(), op.axis)[output.index]
        raise NotImplementedError

    def _reduced(self, op: Any, operand: Any, dtype: str) -> Array:
        identity = np.array(getattr(op.scalar_op, "identity", np.nan))
        _require(np.isfinite(identity) or (np.isinf(identity) and dtype == "float64"))
        start = ps.constant(identity.astype(dtype))

        def over_rows(term: Any) -> Any:
            total = start.type()
            self.totals[total] = start, ps.cast(op.scalar_op(total, term), dtype)
            return total

        axes = range(operand.ndim) if op.axis is None else op.axis
        found = np.moveaxis(_cast(self[operand], dtype), axes, range(len(axes)))
        terms = found.reshape(math.prod(found.shape[: len(axes)]), *found.shape[len(axes) :])
        _require(len(terms))
        found = reduce(lambda a, b: _each(op.scalar_op, a, b), terms)
        return _each(over_rows, found) if None in (_lengths(operand)[i] for i in axes) else found


def _index(op: Any, values: Sequence[Any]) -> tuple[Any, ...]:
    _require(all(isinstance(value, Constant) for value in values))
    return subtensor.unflatten_index_variables([int(v.data) for v in values], op.idx_list)
