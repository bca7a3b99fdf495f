"""A formula together with all that it learned from the rows that it was fitted to."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cookbook.basics import InputError
from cookbook.inputs.columns import Label
from cookbook.inputs.formula.bases import Basis, Polynomials, Shift, Spline, bs, center, poly, scale
from cookbook.inputs.formula.expressions import Apply, Category, Key, Match, key_of
from cookbook.inputs.formula.terms import read_formula

_KINDS: dict[str, type[Basis]] = {"shift": Shift, "polynomials": Polynomials, "spline": Spline}
_LEARNED_BY: dict[Any, str] = {center: "shift", scale: "shift", poly: "polynomials", bs: "spline"}


@dataclass(frozen=True)
class Pinned:
    """Stands in for a formula's text, and gives the design that it came from, learning nothing.

    It is plain data. A key is a part of the formula as written, followed by the columns it uses.
    """

    formula: str
    transforms: dict[Key, dict[str, Any]]
    """For each `center`, `scale`, `poly` and `bs`, its record from `bases`, with its `kind`."""
    levels: dict[Key, tuple[Label, ...]]
    """For each category, and each comparison with a level, the levels in order."""
    groups: dict[str, tuple[Label, ...]]
    """The same for each column after a bar."""
    full_splines: bool
    """Whether a spline keeps all its columns, where no other term gives its curve a level."""

    def __post_init__(self) -> None:
        try:
            sound = self._sound()
        except (AttributeError, KeyError, TypeError, ValueError):
            sound = False
        if not sound:
            raise InputError(
                "The saved centres, knots or levels do not suit their formula. "
                "Fit again from the formula's text."
            )

    def bases(self) -> dict[Key, Basis]:
        return {
            key: _KINDS[record["kind"]](**{k: v for k, v in record.items() if k != "kind"})
            for key, record in self.transforms.items()
        }

    def _sound(self) -> bool:
        formula, bases = read_formula(self.formula), self.bases()
        calls = [part for part in formula.parts if isinstance(part, Apply) and part.learns]
        coded = {key_of(part) for part in formula.parts if isinstance(part, Category | Match)}
        plain = {key_of(factor) for factor in formula.factors if not isinstance(factor, Apply)}
        labels = [*self.levels.values(), *self.groups.values()]
        numbers = [np.array(value) for basis in bases.values() for value in vars(basis).values()]
        return (
            type(self.full_splines) is bool
            and set(bases) == set(map(key_of, calls))
            and all(self.transforms[key_of(c)]["kind"] == _LEARNED_BY[c.function] for c in calls)
            and all(bases[key_of(call)].has_width(call.width) for call in calls)
            and all(values.dtype.kind in "if" and np.isfinite(values).all() for values in numbers)
            and coded <= set(self.levels) <= coded | plain
            and set(self.groups) == set(formula.group_columns)
            and all(type(each) is tuple and len(set(each)) == len(each) > 1 for each in labels)
            and all(isinstance(label, str | int | float) for each in labels for label in each)
        )


def records(bases: Mapping[Key, Basis]) -> dict[Key, dict[str, Any]]:
    """The transforms as `Pinned` holds them."""
    kinds = {kind: name for name, kind in _KINDS.items()}
    return {key: {"kind": kinds[type(basis)], **asdict(basis)} for key, basis in bases.items()}
