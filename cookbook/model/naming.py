"""What parameters are called: in a summary's rows, in PyMC, and in a DataTree."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cookbook.basics import Array, InputError, Values
from cookbook.exact import REAL, Support
from cookbook.inputs import Label, one_of

type Names = str | Iterable[str] | None


class Parameter(NamedTuple):
    support: Support = REAL
    labels: tuple[Label, ...] | None = None
    """For a parameter with groups. Its rows are then called `name[label]`."""


type Parameters = Mapping[str, Parameter]


class Named:
    """A recipe or a posterior, as far as it has parameters."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        """In the order of the summary."""
        raise NotImplementedError

    @property
    def usual(self) -> list[str]:
        """The parameters that summaries and plots show without being asked."""
        return list(self.parameters)

    @property
    def scalars(self) -> list[str]:
        return [name for name, parameter in self.parameters.items() if parameter.labels is None]

    @property
    def grouped(self) -> list[str]:
        return [name for name in self.usual if self.parameters[name].labels]


def rows_of(name: str, parameter: Parameter) -> list[str]:
    labels = parameter.labels
    return [name] if labels is None else [f"{name}[{label}]" for label in labels]


def flatten(parameters: Parameters, values: Mapping[str, Values]) -> tuple[list[str], Array]:
    """The row names of those `parameters` that have `values`, and the values, a row each."""
    names = [name for name in parameters if name in values]
    rows = [row for name in names for row in rows_of(name, parameters[name])]
    blocks = [
        np.asarray(values[name], float)[None] if parameters[name].labels is None else values[name]
        for name in names
    ]
    return rows, blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def chosen(parameters: Parameters, asked: Names, default: Iterable[str]) -> list[str]:
    """Checked names, each of a parameter such as `"theta"` or of a row such as `"theta[A]"`."""
    if asked is None:
        return list(default)
    names = list(asked) if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    if not names:
        raise InputError("parameters is empty. Name at least one, or leave it out.")
    valid = dict.fromkeys([*parameters, *spelt_out(parameters, parameters)])
    return list(dict.fromkeys(one_of(name, valid, "the parameter") for name in names))


def spelt_out(parameters: Parameters, names: Iterable[str]) -> list[str]:
    """The rows of the summary that these names stand for."""
    rows = (rows_of(name, parameters.get(name, Parameter())) for name in names)
    return list(dict.fromkeys(row for some in rows for row in some))


def interval_names(kind: str, prob: float) -> tuple[str, str]:
    return f"{kind}{100 * prob:g}_lb", f"{kind}{100 * prob:g}_ub"


_HIDDEN = "zero_offset", "chances_at_mean"
_RESERVED = "chain", "draw", "group", "observation", "offset", "y", *_HIDDEN


def variable_name(name: str) -> str:
    """A DataTree and PyMC both refuse "/" in a name, so it becomes a look-alike, "∕"."""
    return f"{name}_" if name in _RESERVED else name.replace("/", "∕").replace("::", "∷")


@dataclass(frozen=True, eq=False)
class Layout:
    dims: Mapping[str, tuple[str, ...]]
    """By variable. A scalar need not be listed."""
    coords: Mapping[str, Array]
    observed: Mapping[str, tuple[int, ...]]
    """The shape of each observed variable, in the order in which the outcomes run."""
    constants: Mapping[str, Array] = field(default_factory=dict)
    """The model's `pm.Data`. PyMC takes any that a DataTree lacks to have changed."""

    @classmethod
    def of(cls, parameters: Parameters, rows: int, labelled: bool) -> "Layout":
        """A built-in model's. If its rows are `labelled` and it has groups, each row is one."""
        groups = {variable_name(k): p.labels for k, p in parameters.items() if p.labels is not None}
        # NumPy makes text of labels of mixed kinds, which is the only way that NetCDF holds them.
        coords = {"group": np.array(next(iter(groups.values())))} if groups else {}
        dims = dict.fromkeys(groups, ("group",))
        dims["y"] = ("group" if groups and labelled else "observation",)
        dims["offset"] = ("group" if groups else "offset_dim_0",)
        dims |= {name: (f"{name}_dim_0",) for name in _HIDDEN}
        return cls(dims, coords | {"observation": np.arange(rows)}, {"y": (rows,)})

    def split(self, outcomes: Array) -> dict[str, Array]:
        """A value for each outcome, along the last axis, as the observed variables."""
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.observed.values()])
        parts = zip(self.observed.items(), np.split(outcomes, ends, axis=-1), strict=False)
        return {name: part.reshape(outcomes.shape[:-1] + shape) for (name, shape), part in parts}
