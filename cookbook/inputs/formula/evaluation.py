"""Computing a formula's expressions on a table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cookbook.basics import LARGEST_VALUE, InputError
from cookbook.inputs.columns import Label
from cookbook.inputs.formula import bases, expressions
from cookbook.inputs.formula import frames as table
from cookbook.inputs.formula.expressions import Apply, Column, Expression, Match, columns_of, key_of
from cookbook.inputs.formula.frames import Floats
from cookbook.inputs.options import offered
from cookbook.inputs.pasted import show

# Without a derivative everywhere, or not one-to-one.
_IRREVERSIBLE = {
    np.abs, np.sin, np.cos, np.equal, np.not_equal, np.less, np.less_equal, np.greater,
    np.greater_equal, bases.bs,
}  # fmt: skip


class Undefined(InputError):
    """The formula has no finite value in some row. That is not a missing value, to be dropped."""


@dataclass
class Evaluator:
    """`learned` and `levels` are what the fitted rows taught. What they lack, these rows teach."""

    frame: pd.DataFrame
    learned: dict[expressions.Key, bases.Basis] = field(default_factory=dict)
    levels: dict[expressions.Key, tuple[Label, ...]] = field(default_factory=dict)

    def __call__(self, expression: Expression) -> Floats:
        """Each step is checked, or one log(0) in scale(log(x)) would spoil every row."""
        match expression:
            case Column(name):
                return self.checked(name, table.numbers(self.frame[name]))
            case Match():
                return self._match(expression)
            case Apply(name, _, arguments):
                values = self._apply(expression, [self(argument) for argument in arguments])
                return self.checked(name, values, columns_of(expression))
        return np.broadcast_to(expression, len(self.frame))

    def in_full(self, call: Apply) -> Floats:
        """A spline with the one more column that lets it fit any level."""
        self(call)  # which learns its knots, and checks each row
        spline = self.learned[key_of(call)]
        assert isinstance(spline, bases.Spline)
        x = self(call.arguments[0])
        return spline.in_full(x) if len(x) else np.empty((0, call.width + 1))

    def checked(self, name: str, values: Floats, columns: list[str] | None = None) -> Floats:
        flat = values.ravel(order="K") if values.ndim > 1 else values
        if np.einsum("i,i", flat, flat) <= LARGEST_VALUE**2:  # one pass, with nothing allocated
            return values
        by_row = values.reshape(len(values), -1)
        undefined = ~np.isfinite(by_row).all(axis=1)
        rows = undefined if undefined.any() else (np.abs(by_row) > LARGEST_VALUE).any(axis=1)
        if not rows.any():
            return values
        first = int(rows.argmax())
        problem = f"{name} is {np.max(values[first]):g} in {table.row(self.frame.index, rows)}"
        if columns:
            causes = (f"{c} is {self.frame[c].iloc[first]}" for c in dict.fromkeys(columns))
            problem += f", where {' and '.join(causes)}"
        if undefined.any():
            raise Undefined(f"{problem}. Correct or remove that row, or change the formula.")
        raise InputError(f"{problem}, past the limit of {LARGEST_VALUE:g}. Use larger units.")

    def log_jacobian(self, response: Apply) -> Floats | None:
        """log|d response / d y| by row, or None unless the response is surely one-to-one in y."""
        if len(set(columns_of(response))) > 1 or any(
            isinstance(part, Match) or (isinstance(part, Apply) and part.function in _IRREVERSIBLE)
            for part in expressions.parts_of(response)
        ):
            return None
        y = self(Column(columns_of(response)[0]))

        def at(part: Expression, z: Any) -> Any:
            if isinstance(part, Apply):
                function = self.learned[key_of(part)] if part.learns else part.function
                return function(*(at(argument, z) for argument in part.arguments))
            return z if isinstance(part, Column) else part

        # The complex step, Im f(y + ih) / h, has no subtraction and so is exact to rounding
        # (Squire and Trapp, 1998). Two steps disagree where there is no derivative: sqrt(0).
        step = 1e-20 * np.where(y == 0, 1e-60, np.abs(y))
        with np.errstate(all="ignore"):
            slope, again = (np.ravel(at(response, y + 1j * h).imag) / h for h in (step, step / 4))
        one_way = (slope > 0).all() or (slope < 0).all()
        certain = one_way and np.isfinite(slope).all() and np.allclose(slope, again, atol=0)
        return np.log(np.abs(slope)) if certain else None

    def _match(self, match: Match) -> Floats:
        column, key = self.frame[match.column], key_of(match)
        if key not in self.levels:
            found = table.levels(column, sort=True)
            table.require_distinct(column, found)
            self.levels[key] = found.labels
        labels = self.levels[key]
        matches = table.known_codes(column, labels) == position(match.level, labels, match.column)
        return matches.astype(np.float64)

    def _apply(self, call: Apply, arguments: list[Floats]) -> Floats:
        key, options = key_of(call), dict(call.options)
        if learning := call.learns and key not in self.learned:
            _require_spread(call, arguments[0])
        try:
            with np.errstate(all="ignore"):
                if learning:
                    self.learned[key] = call.function(*arguments, **options)
                if not call.learns:
                    values = np.asarray(call.function(*arguments, **options), np.float64)
                elif len(self.frame):
                    values = self.learned[key](*arguments)
                else:
                    values = np.empty((0, call.width))
        except (ValueError, TypeError, ArithmeticError) as error:
            raise InputError(
                f"{call.name} cannot be computed: {error}. Change its arguments."
            ) from None
        return values.ravel() if call.width == 1 else values


def position(level: Label, labels: tuple[Label, ...], column: str) -> int:
    """Where a level that the formula names stands among a column's."""
    (place,) = table.Levels((level,), np.zeros(1, np.intp)).codes_among(labels)
    if place < 0:
        raise InputError(
            f"The formula names the level {show(level)}, which no row of {show(column)} has. "
            f"Its levels are {offered(map(show, labels))}."
        )
    return int(place)


def _require_spread(call: Apply, x: Floats) -> None:
    needed = 1 if call.function is bases.center else call.width + 1
    distinct = len(pd.unique(x[:1000]))  # nearly always enough, and far quicker than all
    if distinct < needed and (distinct := len(pd.unique(x))) < needed:
        raise InputError(
            f"{call.name} needs {needed} or more distinct values, and has {distinct}. "
            "Use a simpler term."
        )
