"""The priors that suit any kind of parameter, or several at once."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special

from cookbook.basics import Array, InputError, Values, log_sum
from cookbook.exact import Affine, Landmark, Marginal, blend, families
from cookbook.exact.support import POSITIVE, REAL, SIGNED, UNIT, Support
from cookbook.inputs import read_rows
from cookbook.model import declarations
from cookbook.model.priors.prior import Prior


@dataclass(frozen=True, repr=False)
class Uniform(Prior):
    """For anything that cannot lie outside `lower` to `upper`, whatever the data say."""

    lower: float
    upper: float
    scale: Support = field(default=REAL, kw_only=True, compare=False)
    _signed = "lower", "upper"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.lower < self.upper:
            raise InputError(f"{self} holds no values. Put the smaller number first.")

    @classmethod
    def _through(cls, low: float, high: float, tail: float) -> Self:  # type: ignore[override]
        spare = (high - low) * tail / (1 - 2 * tail)
        return cls(low - spare, high + spare)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"lower": self.lower, "upper": self.upper}

    @property
    def distribution(self) -> Marginal:
        return Affine(families.Beta(1, 1), self.lower, self.upper - self.lower, self.scale)

    @property
    def landmarks(self) -> list[Landmark]:
        low, middle, high = self.scale.free(self.distribution.ppf(np.array([0.2, 0.5, 0.8])))
        return [Landmark(middle, (high - low) / 2)]

    @property
    def tail_orders(self) -> tuple[float, float]:
        return math.inf if self.lower else 1, math.inf

    def fits(self, support: Support) -> bool:
        return support.bounds[0] <= self.lower and self.upper <= support.bounds[1]

    def on(self, support: Support) -> Prior:
        return replace(self, scale=support)

    def log_density(self, u: Values) -> Values:
        return self.distribution.logpdf(self.scale.natural(u)) + self.scale.log_jacobian(u)

    def widened(self, factor: float) -> Prior:
        ends = np.array([self.lower, self.upper])
        still = 0 if self.scale is POSITIVE and not self.lower else ends.mean()
        return Uniform(*np.clip(still + (ends - still) * factor, *self.scale.bounds))


@dataclass(frozen=True, repr=False)
class Dirichlet(Prior):
    """For chances that add up to 1: as if each had come `alpha` times, or its own `alpha`."""

    alpha: float | Sequence[float]
    support = UNIT
    joint = True

    def _checked(self, name: str, value: Any) -> Any:
        if isinstance(value, Mapping) or hasattr(value, "iloc"):
            raise InputError(
                "Dirichlet's alpha goes by position. Pass a list, in the order of the categories."
            )
        if np.ndim(value):
            return tuple(read_rows({"alpha": value}).positive("alpha").tolist())
        return super()._checked(name, value)

    def each(self, count: int, noun: str) -> Array:
        if np.ndim(self.alpha) and np.size(self.alpha) != count:
            raise InputError(
                f"Dirichlet has {np.size(self.alpha)} values, but there are {count} {noun}. Pass "
                "one for each, or one for all."
            )
        return np.zeros(count) + self.alpha

    @property
    def distribution(self) -> Marginal:
        """Of each chance, if `alpha` says how many there are."""
        if not np.ndim(alpha := np.array(self.alpha)):
            raise InputError(
                f"The chances under {self} depend on how many there are. Give an alpha for each, "
                "as in cb.Dirichlet([1, 1, 1])."
            )
        return families.Beta(alpha, alpha.sum() - alpha)

    def widened(self, factor: float) -> Prior:
        return Dirichlet(np.divide(self.alpha, factor**2).tolist())


@dataclass(frozen=True, repr=False)
class LKJ(Prior):
    """For correlations: every matrix of them is alike at `eta` 1, and a larger one favours 0."""

    eta: float
    support = SIGNED
    joint = True

    @property
    def distribution(self) -> Marginal:
        """Of a pair's correlation."""
        return Affine(families.Beta(self.eta, self.eta), -1, 2, SIGNED)

    def given_others(self, among: int) -> LKJ:
        """The prior on a partial correlation that leaves this many effects free, as a pair's."""
        return LKJ(self.eta + among / 2 - 1)

    def log_density(self, u: Values) -> Values:
        """Of a pair's correlation."""
        return self.eta * SIGNED.log_jacobian(u) - special.betaln(self.eta, 0.5)

    def free_draws(self, n: int, rng: np.random.Generator) -> Values:
        return UNIT.free(rng.beta(self.eta, self.eta, n)).clip(-30, 30) / 2

    def widened(self, factor: float) -> Prior:
        return LKJ(max((self.eta + 0.5) / factor**2 - 0.5, min(self.eta, 1)))

    def pymc(self) -> partial[Any]:
        log_constant = float(self.log_density(0.0))
        return partial(declarations.free_correlation, eta=self.eta, log_constant=log_constant)


@dataclass(frozen=True, repr=False)
class Point(Prior):
    """The parameter is known to be `value`: a null hypothesis, or a spike in a mixture."""

    value: float

    @property
    def distribution(self) -> Marginal:
        return families.Point(self.value)

    @property
    def tail_orders(self) -> tuple[float, float]:
        return math.inf, math.inf

    def fits(self, support: Support) -> bool:
        return support.bounds[0] <= self.value <= support.bounds[1]

    def log_density(self, u: Values) -> Values:
        """A known value is no variable, and adds nothing to a joint density."""
        return np.zeros_like(u)

    def pymc(self) -> partial[Any]:
        return partial(declarations.known, value=self.value)


@dataclass(frozen=True, repr=False)
class Mixture(Prior):
    """One of `priors` is right, with chances in proportion to `weights`."""

    weights: Sequence[float]
    priors: Sequence[Prior]

    def _checked(self, name: str, value: Any) -> Any:
        if name == "weights":
            weights = read_rows({"weights": value}).positive("weights")
            total = weights.sum()
            return tuple((weights if math.isclose(total, 1) else weights / total).tolist())
        parts = tuple(value) if np.iterable(value) else (value,)
        if not parts or len(parts) != len(self.weights):
            raise InputError(
                f"Mixture has {len(self.weights)} weights and {len(parts)} priors. "
                "Pass one weight for each prior."
            )
        for place, part in enumerate(parts):
            plain = isinstance(part, Prior) and not isinstance(part, Mixture)
            if not plain or not part.proper or part.joint:
                raise InputError(
                    f"priors[{place}] is {part!r}, but a mixture is made of plain, proper priors, "
                    "such as Beta(2, 2) or Normal(0, 1)."
                )
        return parts

    @property
    def parts(self) -> list[tuple[float, Prior]]:
        return list(zip(self.weights, self.priors, strict=True))

    @property
    def landmarks(self) -> list[Landmark]:
        return [mark for prior in self.priors for mark in prior.landmarks]

    @property
    def tail_orders(self) -> tuple[float, float]:
        at_zero, at_infinity = zip(*(prior.tail_orders for prior in self.priors), strict=True)
        return min(at_zero), min(at_infinity)

    @property
    def distribution(self) -> Marginal:
        return blend(np.log(self.weights), [prior.distribution for prior in self.priors])

    def on(self, support: Support) -> Prior:
        return replace(self, priors=[prior.on(support) for prior in self.priors])

    def fits(self, support: Support) -> bool:
        return all(prior.fits(support) for prior in self.priors)

    def log_density(self, u: Values) -> Values:
        self._require_density()
        return log_sum(np.array([math.log(w) + p.log_density(u) for w, p in self.parts]), axis=0)

    def widened(self, factor: float) -> Prior:
        return Mixture(self.weights, [prior.widened(factor) for prior in self.priors])

    def pymc(self) -> partial[Any]:
        import pymc as pm

        self._require_density()
        parts = [partial(getattr(pm, type(p).__name__).dist, **p.parameters) for p in self.priors]
        free = pm.distributions.transforms
        first = self.priors[0]
        support = first.scale if isinstance(first, Uniform) else first.support
        transform = {POSITIVE: free.log, UNIT: free.logodds}.get(support)
        weights = list(self.weights)
        return partial(declarations.mixture, weights=weights, parts=parts, transform=transform)

    def _require_density(self) -> None:
        if any(isinstance(prior, Point) for prior in self.priors):
            raise InputError(
                f"{self} has a spike, so it has no density to sample from or to maximise. "
                "Use exact(), or put a narrow prior in place of the Point."
            )


@dataclass(frozen=True, repr=False)
class Flat(Prior):
    """Every value is as likely as any other. Improper, except for a probability."""

    proper = False

    def fits(self, support: Support) -> bool:
        return True

    def log_density(self, u: Values) -> Values:
        return np.zeros_like(u)


@dataclass(frozen=True, repr=False)
class Jeffreys(Prior):
    """The same prior on every scale.

    Beta(½, ½) for a probability, 1/√rate for a rate, 1/sigma for a scale, and flat for a mean.
    """

    proper = False

    def fits(self, support: Support) -> bool:
        return True


@dataclass(frozen=True, repr=False)
class PowerLaw(Prior):
    """x to the power `exponent`: what `Flat` and `Jeffreys` mean for a positive parameter."""

    exponent: float
    support = POSITIVE
    proper = False

    @property
    def tail_orders(self) -> tuple[float, float]:
        return self.exponent + 1, -self.exponent - 1

    def log_density(self, u: Values) -> Values:
        return (self.exponent + 1) * u

    def pymc(self) -> partial[Any]:
        return partial(declarations.power_law, exponent=self.exponent)

    def __repr__(self) -> str:
        return f"a density in proportion to x^{self.exponent:g}"
