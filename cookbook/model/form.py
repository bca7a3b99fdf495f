"""A posterior as the samplers see it: a small PyMC model, and coordinates that make it easy.

A sampler moves in z, where the posterior is close to a standard normal whatever the data's units.
`place` turns z into the parameters' free values. The exact answer only suggests the coordinates:
they change how fast a chain mixes, never the distribution that it converges to.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from cookbook.basics import Array, Draws, Values
from cookbook.exact import REAL, Marginal, Support


class Funnel(NamedTuple):
    """How the spread of each coordinate follows a scale parameter, as a mean's follows `sigma`.

    The data's precision is taken to go as 1 / (floor + (1 - floor)·(scale / its centre)²).
    """

    share: Array
    """The part of the coordinate's precision that comes from the data; 0 if nothing drives it."""
    pull: Array
    """How far the data alone would move it, times `share`."""
    floor: Array
    drive: Array
    """w @ drive is, for each coordinate, the log of (its scale / that scale's centre)."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    centre: Array
    factor: Array
    """A vector of widths, or a matrix whose columns are the directions."""
    skew: Array | None = None
    funnel: Funnel | None = None
    lead: Array | None = None
    """Beside a vector of widths: a root of the correlations of the first few coordinates."""

    @classmethod
    def around(cls, *marginals: Marginal) -> "Coordinates":
        """One coordinate for each marginal, from three of its quantiles on the free scale."""
        levels, blocks = special.ndtr([[-2], [0], [2]]), []
        for marginal in marginals:
            u = marginal.support.free(marginal.ppf(levels))
            blocks.append(u if marginal.support is REAL else u.clip(-600, 600))
        return cls.through(*np.hstack(blocks))

    @classmethod
    def through(cls, low: Array, middle: Array, high: Array) -> "Coordinates":
        """With these free values at z = -2, 0 and 2."""
        width = np.maximum((high - low) / 4, np.spacing(np.abs(middle)))
        lean = (high + low - 2 * middle) / (2 * width) / (np.sqrt(8) - 2)
        return cls(middle, width, np.clip(lean, -0.7, 0.7))

    def joined(self, other: "Coordinates") -> "Coordinates":
        """These coordinates and then `other`'s, as independent blocks."""
        sizes = len(self.centre), len(other.centre)
        factor = np.block([[self.matrix, np.zeros(sizes)], [np.zeros(sizes[::-1]), other.matrix]])
        skews = [np.zeros(len(c.centre)) if c.skew is None else c.skew for c in (self, other)]
        return Coordinates(np.append(self.centre, other.centre), factor, np.concatenate(skews))

    def padded(self, count: int) -> "Coordinates":
        """With so many standard normals after these, and no matrix as large as that."""
        widths, skew = np.linalg.norm(self.matrix, axis=1), self.skew
        return Coordinates(
            np.pad(self.centre, (0, count)),
            np.append(widths, np.ones(count)),
            None if skew is None else np.pad(skew, (0, count)),
            lead=self.matrix / widths[:, None] if len(widths) > 1 else None,
        )

    def following(
        self, scale: int | Sequence[int], share: Values, pull: Values = 0, floor: Values = 0
    ) -> "Coordinates":
        """Make the first `len(share)` coordinates widen with the coordinate numbered `scale`."""
        size, share = len(self.centre), np.atleast_1d(share)
        drive = np.zeros((size, size))
        drive[scale, np.arange(len(share))] = np.diag(self.matrix)[np.asarray(scale)]
        padded = (
            np.pad(np.broadcast_to(values, share.shape).astype(float), (0, size - len(share)))
            for values in (share.clip(0, 1), pull, floor)
        )
        return replace(self, funnel=Funnel(*padded, drive))  # type: ignore[call-arg]

    @property
    def matrix(self) -> Array:
        matrix = self.factor if self.factor.ndim == 2 else np.diag(self.factor)
        if self.lead is not None:
            matrix[:, : len(self.lead)] = matrix[:, : len(self.lead)] @ self.lead
        return matrix

    def straight(self) -> "Coordinates":
        """Without the skew and the funnel: u = centre + factor·z."""
        return Coordinates(self.centre, self.factor, lead=self.lead)

    def call(self) -> partial[tuple[Values, Values]]:
        funnel = None if self.funnel is None else list(self.funnel)
        return partial(
            place,
            centre=self.centre,
            factor=self.factor,
            skew=self.skew,
            funnel=funnel,
            lead=self.lead,
        )


def times(matrix: Values, vectors: Values) -> Values:
    """A small matrix times vectors. Compiled, a fused loop is faster than a call to BLAS."""
    small = not isinstance(matrix, np.ndarray) and (matrix.type.shape[-1] or 0) <= 24
    return (matrix * vectors).sum(axis=-1) if small else vectors @ matrix.T


def place(
    z: Values, xp: Any, centre: Values, factor: Values, skew: Values, funnel: Values, lead: Values
) -> tuple[Values, Values]:
    """The free values at z, and log |du/dz| without the constant part that `factor` gives.

    `xp` is NumPy, or `pytensor.tensor` when this is compiled into a log density.
    """
    w, slope = z, xp.ones_like(z)
    if skew is not None:
        bend = xp.sqrt(z * z + 4)
        w, slope = z + skew * (bend - 2), 1 + skew * z / bend
    if funnel is not None:
        share, pull, floor, drive = funnel
        gain = 1 / (floor + (1 - floor) * xp.exp(2 * times(drive.T, w)))
        variance = 1 / (share * gain + (1 - share))
        w, slope = w * xp.sqrt(variance) + pull * (gain - 1) * variance, slope * xp.sqrt(variance)
    if lead is not None:
        size = len(lead) if xp is np else lead.type.shape[0]
        w = xp.concatenate([times(lead, w[..., :size]), w[..., size:]], axis=-1)
    u = centre + (w * factor if factor.ndim == 1 else times(factor, w))
    return u, xp.log(slope).sum(axis=-1)


class Axis(NamedTuple):
    """A free variable of a form's model, in the order in which the coordinates run."""

    name: str
    support: Support = REAL
    size: int | None = None
    """None for a scalar."""
    parts: tuple[str, ...] = ()
    """If the elements of a vector are parameters in their own right, their names."""


@dataclass(frozen=True, eq=False)
class Form:
    """`model(**rows)` builds the PyMC model, whose log density plus `log_constant` is the log of
    the likelihood times the priors.

    Floats and arrays anywhere among `model`'s keywords, priors included, are data: they change
    without recompiling, as long as their shapes stay. Anything else is part of the model's shape.
    """

    model: partial[Any]
    axes: Sequence[Axis]
    coordinates: Coordinates
    rows: Mapping[str, Array] = field(default_factory=dict)
    """Further arguments of `model`, whose common length may change without recompiling."""
    log_constant: float = 0.0
    held: bool = False
    """Whether `model` puts each of the `rows` in a `pm.Data` of its name, as a plain model does."""
    constrain: Callable[[Array], Draws] | None = None
    """Replaces `natural`, for a model whose transforms are not those of `Support`."""
    own_scales: Callable[[], "Form"] | None = None
    """Beside `constrain`: the same posterior in a model whose transforms are those of `Support`."""
    bend: partial[tuple[Values, Values]] | None = None
    """Beside `constrain`: like `place`, a last map from the free values to the model's own."""
    tune: int = 150
    """Warm-up for NUTS, which is short when the coordinates have done its work already."""
    acceptance: float = 0.8
    """The `target_accept` of NUTS, unless the user gives one."""

    @property
    def size(self) -> int:
        return len(self.coordinates.centre)

    def slices(self) -> list[tuple[Axis, slice]]:
        ends = np.cumsum([0, *(1 if axis.size is None else axis.size for axis in self.axes)])
        return [(axis, slice(int(ends[i]), int(ends[i + 1]))) for i, axis in enumerate(self.axes)]

    @property
    def log_offset(self) -> float:
        """What the compiled log density in z leaves out."""
        factor = self.coordinates.factor
        volume = np.log(factor).sum() if factor.ndim == 1 else np.linalg.slogdet(factor)[1]
        if (lead := self.coordinates.lead) is not None:
            volume += np.linalg.slogdet(lead)[1]
        return float(self.log_constant + volume)

    def free(self, z: Array) -> Array:
        """Free values from coordinates, a row a draw."""
        with np.errstate(all="ignore"):
            return self.coordinates.call()(z, np)[0]

    def natural(self, u: Array) -> Draws:
        """The parameters, by name, from their free values."""
        if self.constrain is not None:
            return self.constrain(u)
        draws: Draws = {}
        for axis, columns in self.slices():
            values = np.ascontiguousarray(axis.support.natural(u[:, columns].T))
            if axis.parts:
                draws.update(zip(axis.parts, values, strict=True))
            else:
                draws[axis.name] = values[0] if axis.size is None else values
        return draws
