"""A form's log density and its gradient, compiled once for each shape of model.

The data are arguments of the compiled function and not part of its state, so fits in several
threads share it safely.
"""

from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from cookbook.basics import Array
from cookbook.inference.compiling import once
from cookbook.model import Form


class Packed(NamedTuple):
    shape: Hashable
    """Equal for two forms if and only if they can share a compiled function."""
    constants: Array
    table: Array
    """The form's `rows`, one variable a row."""


def replace_numbers(node: Any, number: Callable[[Array], Any], call: Callable[..., Any]) -> Any:
    match node:
        case partial():
            keywords = {k: replace_numbers(v, number, call) for k, v in node.keywords.items()}
            return call(node.func, **keywords)
        case list():
            return tuple(replace_numbers(item, number, call) for item in node)
        case dict():
            return call(dict, **{k: replace_numbers(v, number, call) for k, v in node.items()})
        case float() | np.ndarray():
            return number(np.asarray(node, float))
    return node


def fixed_length(form: Form, table: Array) -> int | None:
    """The number of rows, if a parameter has as many values. Knowing it lets small models fuse."""
    return next((a.size for a in form.axes if form.held and a.size == table.shape[1]), None)


def pack(form: Form) -> Packed:
    constants: list[Array] = []

    def keep(values: Array) -> Hashable:
        constants.append(values.ravel())
        return "data", values.shape

    calls = [form.model, form.coordinates.call(), form.bend]
    shape = replace_numbers(
        calls, keep, lambda function, /, **keywords: (function, *keywords.items())
    )
    columns = tuple((name, values.shape[1:]) for name, values in form.rows.items())
    axes = tuple((axis.name, axis.size) for axis in form.axes)
    rows = [values.T for values in form.rows.values()] or [np.zeros((0, 0))]
    table = np.ascontiguousarray(np.vstack(rows, dtype=float))
    key = shape, columns, axes, form.held, fixed_length(form, table)
    return Packed(key, np.concatenate(constants), table)


class Density:
    """Call it with z, for the log density less `form.log_offset`, and its gradient."""

    def __init__(self, form: Form, progress: bool = True) -> None:
        self.form, self.packed, self.progress = form, pack(form), progress

    @cached_property
    def function(self) -> Any:
        def build() -> Any:
            from cookbook.inference.compiled import jitted

            return jitted(self.form, self.packed)

        return once(self.packed.shape, build, self.progress)

    def __call__(self, z: Array) -> tuple[Array, Array]:
        return self.function(z, self.packed.constants, self.packed.table)

    @cached_property
    def usable(self) -> bool:
        """Whether a sampler can start near z = 0."""
        value, gradient = self(np.full(self.form.size, 0.01))
        return bool(np.isfinite(value) and np.isfinite(gradient).all())
