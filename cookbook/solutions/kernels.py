"""Likelihoods of a linear predictor η, without the terms that never change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from cookbook.basics import Array, Draws, Values
from cookbook.exact import LOG_2PI, condense, counts, families
from cookbook.exact.links import softplus
from cookbook.model import Observations
from cookbook.solutions.conjugate import RATE


@dataclass(frozen=True, eq=False)
class Kernel:
    y: Array
    size: Array
    """Each row's trials, exposure, or degrees of freedom."""

    scale: ClassVar[str | None] = None

    @classmethod
    def of(cls, rows: Observations) -> Self:
        return cls(rows.y, rows.given.get("size", np.ones(len(rows))))

    @staticmethod
    def log_rows(xp: Any, eta: Any, y: Any, size: Any, scale: Any) -> Any:
        """The terms of each row that depend on η, in NumPy or in `pytensor.tensor`."""
        raise NotImplementedError

    @staticmethod
    def log_shared(xp: Any, scale: Any, tally: Any) -> Any:
        """Those of all rows that depend on the scale alone."""
        return 0.0

    @classmethod
    def log_terms(cls, xp: Any, eta: Any, y: Any, size: Any, scale: Any, tally: Any) -> Any:
        """The log likelihood less `log_constant`."""
        return cls.log_rows(xp, eta, y, size, scale).sum(axis=-1) + cls.log_shared(xp, scale, tally)

    @property
    def nu(self) -> float | None:
        """The degrees of freedom, if the tails are so heavy that there may be several modes."""
        return None

    # ---- With its parameters by name, as (draws, 1)

    @property
    def scales(self) -> Sequence[str]:
        return [self.scale] if self.scale else []

    def values_in(self, draws: Draws) -> dict[str, Array]:
        return {name: draws[name][:, None] for name in self.scales}

    def at(self, eta: Array, values: Mapping[str, Array]) -> Array:
        return self.log_rows(np, eta, self.y, self.size, values.get(str(self.scale)))

    def shared(self, values: Mapping[str, Array]) -> Values:
        """What `at` leaves out."""
        return np.reshape(
            self.log_shared(np, values.get(str(self.scale)), self.tally) + self.log_constant,
            (-1, 1),
        )

    def slopes(self, eta: Array, values: Mapping[str, Array]) -> tuple[Array, Array]:
        """As `working`, but with weights that are right on average."""
        slope, weight = self.working(eta, values.get(str(self.scale), 0.0))
        return slope, weight * self.efficiency

    def compiled(self) -> tuple[partial[Any], dict[str, Array], dict[str, Any]]:
        """Its log likelihood for PyTensor, with that one's data by row, and its other data."""
        return (
            partial(_compiled, terms=self.log_terms),
            {"y": self.y, "size": self.size},
            {"tally": self.tally},
        )

    @property
    def additive(self) -> bool:
        """Whether η is in the outcome's units, so that a step of any length is safe."""
        return self.scale == "sigma"

    @property
    def informative(self) -> Array:
        """The rows that say anything of η."""
        return self.size > 0

    # ---- A block of further parameters, which only `General` has

    @property
    def reported(self) -> Sequence[str]:
        return ()

    @property
    def start(self) -> Array:
        """A guess at its free values."""
        return np.zeros(0)

    def natural(self, block: Array) -> dict[str, Array]:
        return {}

    def log_block(self, block: Array, beta: Array) -> Values:
        return 0.0

    def named(self, values: Mapping[str, Array], coefficients: Draws) -> Draws:
        return coefficients

    # ---- For a search

    @property
    def efficiency(self) -> float:
        """The true curvature in η over what the `working` weights make it."""
        return 1.0

    @property
    def log_constant(self) -> float:
        raise NotImplementedError

    @property
    def tally(self) -> Array | None:
        return None

    def working(self, eta: Array, scale: Values) -> tuple[Array, Array]:
        """Each row's slope in η, and its weight in a step toward the mode."""
        raise NotImplementedError

    def guess(self) -> Array:
        """At η, from each row alone."""
        raise NotImplementedError

    def escapes(self) -> Array:
        """For each row, the direction in which η may go to infinity unpunished: 1, -1 or 0."""
        return np.zeros(len(self.y))


type Maker = Callable[[Observations], Kernel]


def _compiled(eta: Any, scales: Any, block: Any, beta: Any, data: Any, terms: Any) -> Any:
    import pytensor.tensor as pt

    return terms(pt, eta, data["y"], data["size"], next(iter(scales.values()), None), data["tally"])


class BinomialKernel(Kernel):
    @staticmethod
    def log_rows(xp: Any, eta: Any, y: Any, size: Any, scale: Any) -> Any:
        return y * eta - size * softplus(xp, eta)

    @property
    def log_constant(self) -> float:
        return float(counts.log_choose(self.size, self.y).sum())

    def working(self, eta: Array, scale: Values) -> tuple[Array, Array]:
        p, q = special.expit(eta), special.expit(-eta)
        return self.y * q - (self.size - self.y) * p, self.size * p * q

    def guess(self) -> Array:
        return special.logit((self.y + 0.5) / (self.size + 1))

    def escapes(self) -> Array:
        return (self.y == self.size) * 1.0 - (self.y == 0)


class PoissonKernel(Kernel):
    @staticmethod
    def log_rows(xp: Any, eta: Any, y: Any, size: Any, scale: Any) -> Any:
        return y * eta - size * xp.exp(eta)

    @property
    def log_constant(self) -> float:
        return RATE.log_constant(self.y, self.size)

    def working(self, eta: Array, scale: Values) -> tuple[Array, Array]:
        mean = self.size * np.exp(eta)
        excess = 1 + scale * mean if isinstance(self, NegativeBinomialKernel) else 1
        return (self.y - mean) / excess, mean / excess

    def guess(self) -> Array:
        return np.log(
            (self.y + 0.5) / np.where(self.size > 0, self.size, self.size.max(initial=0) or 1)
        )

    def escapes(self) -> Array:
        return -1.0 * (self.y == 0)


class NegativeBinomialKernel(PoissonKernel):
    scale = "overdispersion"

    @cached_property
    def tally(self) -> Array:  # type: ignore[override]
        """A few counts that stand for all in Σ log Γ, padded so that their shape seldom changes."""
        table = np.array(condense(self.y, np.ones(len(self.y))))
        return np.pad(table, ((0, 0), (0, 64 - table.shape[1] % 64)))

    @staticmethod
    def log_shared(xp: Any, scale: Any, tally: Any) -> Any:
        # log Γ(y + 1/φ) - log Γ(1/φ) + y·log φ, by Stirling's series where that would cancel.
        k, gammaln = tally[0], special.gammaln if xp is np else xp.gammaln
        direct = gammaln(k + 1 / scale) - gammaln(1 / scale) + k * xp.log(scale)
        correction = k * scale**2 / (12 + 12 * k * scale)
        series = (k + 1 / scale - 0.5) * xp.log1p(k * scale) - k - correction
        return (tally[1] * xp.where(scale < 1e-3, series, direct)).sum(axis=-1)

    @staticmethod
    def log_rows(xp: Any, eta: Any, y: Any, size: Any, scale: Any) -> Any:
        return y * eta - (y + 1 / scale) * xp.log1p(scale * size * xp.exp(eta))


class NormalKernel(Kernel):
    scale = "sigma"

    @staticmethod
    def log_rows(xp: Any, eta: Any, y: Any, size: Any, scale: Any) -> Any:
        return -(((y - eta) / scale) ** 2) / 2 - xp.log(scale)

    @property
    def log_constant(self) -> float:
        return -len(self.y) * LOG_2PI / 2

    def working(self, eta: Array, scale: Values) -> tuple[Array, Array]:
        return (self.y - eta) / scale**2, np.ones_like(eta) / scale**2

    def guess(self) -> Array:
        return self.y


class StudentTKernel(Kernel):
    scale = "sigma"

    @staticmethod
    def log_rows(xp: Any, eta: Any, y: Any, size: Any, scale: Any) -> Any:
        tails = (size + 1) / 2 * xp.log1p(((y - eta) / scale) ** 2 / size)
        return -tails - xp.log(scale)

    @property
    def nu(self) -> float:
        return float(self.size.max(initial=1))

    @property
    def efficiency(self) -> float:
        return (self.nu + 1) / (self.nu + 3)

    @property
    def log_constant(self) -> float:
        return float(families.StudentT(self.size, 0, 1).logpdf(0).sum())

    def working(self, eta: Array, scale: Values) -> tuple[Array, Array]:
        weight = (self.size + 1) / (self.size * scale**2 + (self.y - eta) ** 2)
        return weight * (self.y - eta), weight

    def guess(self) -> Array:
        return self.y
