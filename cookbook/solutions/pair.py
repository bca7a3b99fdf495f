"""The joint posterior of two parameters that do not integrate out, either of which may be known.

Both are on their free scales, except in `marginals`. Each part of a mixture prior is solved alone:
over a plane, or over a line if one of the two is a `Point`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from cookbook.basics import Array, log_sum
from cookbook.exact import Landmark, Marginal, Support, blend, families, maximise, maximise_pair
from cookbook.exact.plane import LogDensity2, integrate_plane
from cookbook.model import Coordinates, Line, Update
from cookbook.model.priors import Point, Prior

type Nodes = tuple[Array, Array, Array]
"""Free values of both parameters, and their log weights."""


class Piece[Rule](NamedTuple):
    """The answer under one part of each prior."""

    log_evidence: float
    marginals: tuple[Marginal, Marginal]
    nodes: Callable[[bool], Rule]
    """Takes whether they must be fine."""
    draw: Callable[[int, np.random.Generator], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Joint[Rule](ABC):
    """Mixes the answers that `solve` gives under the parts of two priors."""

    priors: tuple[Prior, Prior]

    @abstractmethod
    def solve(self, first: Prior, second: Prior, /) -> Piece[Rule]: ...

    @cached_property
    def pieces(self) -> tuple[Array, list[Piece[Rule]]]:
        """With the log of each one's share of the evidence."""
        parts = list(product(*(prior.parts for prior in self.priors)))
        with np.errstate(all="ignore"):
            pieces = [self.solve(first, second) for (_, first), (_, second) in parts]
            shares = np.log([a * b for (a, _), (b, _) in parts])
        return shares + [piece.log_evidence for piece in pieces], pieces

    @cached_property
    def log_evidence(self) -> float:
        return float(log_sum(self.pieces[0]))

    @cached_property
    def marginals(self) -> list[Marginal]:
        shares, pieces = self.pieces
        return [blend(shares, [piece.marginals[axis] for piece in pieces]) for axis in (0, 1)]

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, a row a parameter."""
        shares, pieces = self.pieces
        sizes = rng.multinomial(n, special.softmax(shares))
        drawn = [piece.draw(size, rng) for size, piece in zip(sizes, pieces, strict=True)]
        return np.concatenate(drawn, axis=1)[:, rng.permutation(n)]


def _ordered[T](axis: int, known: T, other: T) -> tuple[T, T]:
    return (other, known) if axis else (known, other)


@dataclass(frozen=True, eq=False)
class Pair(Joint[Nodes]):
    supports: tuple[Support, Support]
    log_likelihood: LogDensity2
    landmarks: tuple[Sequence[Landmark], Sequence[Landmark]]
    blur: LogDensity2 = lambda u, v: np.inf + u
    """How far the first must move to matter to the integrand that `fine_nodes` are for."""
    neck: Landmark | None = None
    """Where the first narrows to, if the two make a funnel."""
    one_peak: bool = True

    def solve(self, first: Prior, second: Prior) -> Piece[Nodes]:
        if isinstance(second, Point):
            return self._line(1, second.value, first)
        if isinstance(first, Point):
            return self._line(0, first.value, second)
        a, b = map(Line.of, (first, second), self.supports, self.landmarks)
        plane = integrate_plane(
            lambda u, v: (
                a.prior.log_density(u)
                + b.prior.log_density(v)
                + self.log_likelihood(a.free(u), b.free(v))
            ),
            (a.support, b.support),
            (a.landmarks, b.landmarks),
            one_peak=self.one_peak,
            neck=self.neck and Line.of(first, self.supports[0], [self.neck]).landmarks[0],
        )

        def blur(u: Array, v: Array) -> Array:
            return self.blur(a.free(u), b.free(v))

        def nodes(fine: bool) -> Nodes:
            u, v, log_weights = plane.resolving(blur) if fine else plane.lattice
            return a.free(u), b.free(v), log_weights

        def draw(n: int, rng: np.random.Generator) -> tuple[Array, Array]:
            u, v = plane.draw(n, rng)
            return a.free(u), b.free(v)

        marginals = a.marginal(plane.first), b.marginal(plane.second)
        return Piece(plane.log_integral, marginals, nodes, draw)

    def _line(self, axis: int, value: float, prior: Prior) -> Piece[Nodes]:
        """With the parameter on `axis` at `value`, and this `prior` on the other."""
        known, support = self.supports[axis].free(np.array([value])), self.supports[1 - axis]

        def log_likelihood(x: Array) -> Array:
            return self.log_likelihood(*_ordered(axis, known, x))

        line = Update(prior, support, log_likelihood, self.landmarks[1 - axis])

        def nodes(fine: bool) -> Nodes:
            refine = 1
            if fine and axis:
                bulk = Coordinates.around(line.marginal)
                with np.errstate(divide="ignore"):
                    refine = int(np.clip(bulk.factor / self.blur(bulk.centre, known), 1, 30).item())
            x, log_weights = line.nodes(refine)
            return *_ordered(axis, known.repeat(len(x)), x), log_weights

        def draw(n: int, rng: np.random.Generator) -> tuple[Array, Array]:
            return _ordered(axis, known.repeat(n), support.free(line.marginal.rvs(n, rng)))

        marginals = _ordered(axis, families.Point(value), line.marginal)
        return Piece(line.log_evidence, marginals, nodes, draw)

    @cached_property
    def nodes(self) -> Nodes:
        """For expectations of smooth functions, far into the tails."""
        return self._joined(fine=False, least=-60)

    @cached_property
    def fine_nodes(self) -> Nodes:
        """For a function that is nearly a step in the first parameter."""
        return self._joined(fine=True, least=-20)

    def _joined(self, fine: bool, least: float) -> Nodes:
        shares, rules = self.pieces[0] - self.log_evidence, [p.nodes(fine) for p in self.pieces[1]]
        weighted = [(u, v, w + share) for (u, v, w), share in zip(rules, shares, strict=True)]
        u, v, log_weights = map(np.concatenate, zip(*weighted, strict=True))
        kept = log_weights > least
        return u[kept], v[kept], log_weights[kept]

    def highest(self, function: LogDensity2) -> tuple[float, float]:
        """Where a function of both peaks, holding fixed any that is known."""
        known = {
            axis: self.supports[axis].free([prior.value])
            for axis, prior in enumerate(self.priors)
            if isinstance(prior, Point)
        }
        if not known:
            return maximise_pair(function, self.supports, self.landmarks)
        if len(known) == 2:
            return known[0][0], known[1][0]
        ((axis, value),) = known.items()
        support, marks = self.supports[1 - axis], self.landmarks[1 - axis]
        best = maximise(lambda x: function(*_ordered(axis, value, x)), support, marks)
        return _ordered(axis, value[0], best)
