"""What can be proved of a user's function, by running it on stand-ins for the parameters.

Draws always have a mean, and never show that a function is exactly linear. A `Term` goes through
the same arithmetic, and comes out knowing both. Whatever it cannot follow raises `TypeError`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from cookbook.basics import Array, Draws, draw_count
from cookbook.exact import POSITIVE, REAL, UNIT, Marginal, Support, affine
from cookbook.model import Weights


@dataclass(frozen=True, eq=False)
class Term:
    bounds: tuple[float, float]
    order: float = math.inf
    """Its moments of this order and above do not exist. Lower ones may not, either."""
    weights: Weights | None = None
    """If it is a weighted sum of the model's parameters, plus `constant`."""
    constant: float = 0.0
    solve: Callable[[Weights], Marginal | None] | None = None

    @classmethod
    def of(cls, value: Any) -> Term:
        return value if isinstance(value, Term) else cls((x := float(value), x), math.inf, {}, x)

    @property
    def support(self) -> Support:
        low, high = self.bounds
        return REAL if low < 0 else UNIT if high <= 1 else POSITIVE

    @cached_property
    def exact(self) -> Marginal | None:
        found = self.solve(self.weights) if self.solve and self.weights else None
        return found and affine(found, self.constant, 1)

    def at(self, draws: Draws) -> Array:
        """The weighted sum. A group's mean weighs just one of many, so the rest are not read."""
        found = np.full(draw_count(draws), self.constant)
        for name, w in (self.weights or {}).items():
            used = slice(None) if np.all(w) else np.flatnonzero(w)
            found += np.ravel(w)[used] @ np.atleast_2d(draws[name])[used]
        return found

    def __add__(self, other: Any) -> Term:
        if isinstance(other, np.ndarray):
            return NotImplemented
        a, b = self, Term.of(other)
        found = Term(_span(np.add, a, b), min(a.order, b.order))
        if a.weights is None or b.weights is None:
            return found
        names = {*a.weights, *b.weights}
        weights: Any = {k: a.weights.get(k, 0) + b.weights.get(k, 0) for k in names}
        constant = a.constant + b.constant
        return replace(found, weights=weights, constant=constant, solve=a.solve or b.solve)

    def __mul__(self, other: Any) -> Term:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if other is self:
            return self**2
        a, b = (Term.of(other), self) if self.weights == {} else (self, Term.of(other))
        found = Term(_span(np.multiply, a, b), min(a.order, b.order))
        if a.weights is None or b.weights is None or b.weights:
            return found
        weights = {name: w * b.constant for name, w in a.weights.items()}
        return replace(found, weights=weights, constant=a.constant * b.constant, solve=a.solve)

    def __pow__(self, power: Any) -> Term:
        if (power := float(power)) < 0:
            low, high = self.bounds
            if low < 0 < high:  # a pole, with mass on both sides of it
                return Term((-math.inf if power % 2 else 0, math.inf), -1 / power)
            return Term(_span(lambda x: (x + (1e-320 if high > 0 else -1e-320)) ** power, self))
        base = self if power % 2 == 1 else abs(self)
        return Term(_span(lambda x: x**power, base), self.order / (power or 1e-300))

    def __truediv__(self, other: Any) -> Term:
        if not isinstance(other, Term):
            return self * (1 / other)
        if other.weights == {}:
            return self * (1 / other.constant)
        # A heavy tail may be cancelled by the same one below.
        return (self if other.order == math.inf else replace(self, order=math.inf)) * other**-1

    def __rtruediv__(self, other: Any) -> Term:
        return Term.of(other) / self

    def __rpow__(self, base: Any) -> Term:
        return (self * math.log(base)).exp()

    def __neg__(self) -> Term:
        return self * -1

    def __sub__(self, other: Any) -> Term:
        return self + -other

    def __rsub__(self, other: Any) -> Term:
        return -self + other

    def __abs__(self) -> Term:
        low, high = self.bounds
        return Term((max(low, -high, 0), max(-low, high)), self.order)

    __radd__, __rmul__ = __add__, __mul__

    # NumPy calls these methods on an array of objects.

    def exp(self) -> Term:
        endless = self.bounds[1] == math.inf and (
            self.order < math.inf or _falls_as_a_power(self.exact)
        )
        return Term(_span(np.exp, self), 0 if endless else math.inf)

    def expm1(self) -> Term:
        return self.exp() - 1

    def log(self) -> Term:
        return Term(_span(lambda x: np.log(max(x, 0)), self))

    def sqrt(self) -> Term:
        return self**0.5


def _span(function: Callable[..., Any], *terms: Term) -> tuple[float, float]:
    """Of a function that is monotone in each argument."""
    with np.errstate(all="ignore"):
        corners = np.array([function(*x) for x in product(*(np.array(t.bounds) for t in terms))])
    return float(np.nanmin(corners)), float(np.nanmax(corners))


def _falls_as_a_power(marginal: Marginal | None) -> bool:
    """A hundred times as far out, an exponential tail has fallen a hundred times as much."""
    if marginal is None:
        return False
    low, high = marginal.interval(0.5)
    with np.errstate(all="ignore"):
        top, far, farther = marginal.logpdf(high + (high - low) * np.array([0, 1e4, 1e6]))
    return bool(np.isfinite(farther) and top - farther < 10 * (top - far))
