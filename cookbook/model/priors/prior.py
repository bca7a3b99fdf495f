"""What every prior can do."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, field, fields, replace
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from cookbook.basics import LARGEST_VALUE, InputError, Values
from cookbook.exact import POSITIVE, REAL, Landmark, Marginal, Support
from cookbook.exact.quadrature import integrate
from cookbook.inputs import positive_number, probability
from cookbook.model.declarations import Distribution

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Prior:
    why: str | None = field(default=None, kw_only=True, compare=False)

    support: ClassVar[Support] = REAL
    proper: ClassVar[bool] = True
    joint: ClassVar[bool] = False
    """Whether it ties several parameters together, and so gives none a curve of its own."""
    _signed: ClassVar[tuple[str, ...]] = "mu", "value", "exponent"

    @classmethod
    def between(
        cls, low: float, high: float, prob: float = 0.9, *, why: str | None = None, **shape: float
    ) -> Self:
        """The prior of this kind whose equal-tailed `prob` interval runs from `low` to `high`.

        `StudentT` also takes `nu`. The statement is kept as the reason, before any `why` of yours.
        """
        prob, (least, most) = probability(prob, "prob"), cls.support.bounds
        low, high = _finite(low, "low"), _finite(high, "high")
        if not least < low < high < most:
            near_zero = cls.support is POSITIVE and low <= 0
            hint = " For a scale that may be near 0, use cb.HalfNormal.below(high)." * near_zero
            raise InputError(
                f"low is {low:g} and high is {high:g}, but {cls.__name__} is for "
                f"{cls.support.value}, so they must lie strictly between {least:g} and {most:g}, "
                f"the smaller first.{hint}"
            )
        said = f"{100 * prob:g}% sure that it lies between {low:.12g} and {high:.12g}"
        return cls._through(low, high, (1 - prob) / 2, **shape)._because(said, why)

    @classmethod
    def below(cls, high: float, prob: float = 0.9, *, why: str | None = None) -> Self:
        """The prior of this kind on a scale that is below `high` with probability `prob`."""
        prob, high = probability(prob, "prob"), positive_number(high, "high")
        if cls.support is not POSITIVE or len(fields(cls)) != 2:
            raise InputError(
                f"One bound cannot set {cls.__name__}. Use between(low, high); or cb.HalfNormal, "
                "cb.HalfCauchy or cb.Exponential."
            )
        unit = cls(1)  # type: ignore[arg-type, call-arg]
        said = f"{100 * prob:g}% sure that it lies below {high:.12g}"
        return cast(Self, unit.widened(high / unit.distribution.ppf(prob)))._because(said, why)

    @classmethod
    def _through(cls, low: float, high: float, tail: float, **shape: float) -> Self:
        """For a prior with a centre and a width on the free scale, which come last."""
        if len(fields(cls)) != 3 + len(shape) or not set(cls._signed) & cls.__annotations__.keys():
            remedy = (
                "Use below(high)"
                if cls.support is POSITIVE
                else "Use a prior with two parameters, such as cb.Normal"
            )
            raise InputError(f"An interval cannot set {cls.__name__}. {remedy}.")
        make, (low, high) = partial(cast(Any, cls), *shape.values()), cls.support.free([low, high])
        reach = -cls.support.free(make(0, 1).distribution.ppf(tail))
        return make((low + high) / 2, (high - low) / 2 / reach)

    def _because(self, said: str, why: str | None) -> Self:
        return replace(self, why=f"{said}: {why}" if replace(self, why=why).why else said)

    @property
    def distribution(self) -> Marginal:
        """The prior as a marginal, with `cdf`, `ppf`, `mean` and the rest."""
        if self.joint or not self.proper:
            reason = "is improper" if not self.proper else "depends on the rest of the model"
            raise InputError(
                f"{self} {reason}, so it has no curve or interval of its own. Use "
                "prior_predictive(), or a prior such as cb.Normal(0, 10)."
            )
        return integrate(self.log_density, self.support, self.landmarks)

    def interval(self, prob: float = 0.9) -> tuple[float, float]:
        """The equal-tailed interval, which `between` would turn back into this prior."""
        return self.distribution.interval(prob)

    def plot(self, prob: float = 0.9) -> Figure:
        """The density, with `interval(prob)` shaded."""
        from cookbook.drawing.density import plot_density

        whole: Any = self.distribution
        each = list(map(type(whole), whole.alpha, whole.beta)) if np.ndim(whole.mean()) else [whole]
        spikes = {x: w for w, part in self.parts if (x := part.parameters.get("value")) is not None}
        return plot_density(each, spikes, probability(prob, "prob"), f"{self:.4g}")

    def __post_init__(self) -> None:
        if not isinstance(self.why, str | None):
            raise InputError(f"why is {self.why!r}, but it must be text.")
        for name, value in self.parameters.items():
            object.__setattr__(self, name, self._checked(name, value))

    def _checked(self, name: str, value: Any) -> Any:
        where = f"{type(self).__name__}'s {name}"
        return (_finite if name in self._signed else positive_number)(value, where)

    @property
    def parameters(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "why"}

    @property
    def parts(self) -> list[tuple[float, Prior]]:
        """The weights and priors of a mixture. Any other prior is a mixture of one."""
        return [(1.0, self)]

    @property
    def _width(self) -> str | None:
        """The name of the parameter that sets how wide it is."""
        return next((name for name in ("sigma", "b", "beta") if name in self.parameters), None)

    @property
    def landmarks(self) -> list[Landmark]:
        """Around `mu`, if there is one, and otherwise at the size of a scale."""
        if (width := self.parameters.get(str(self._width))) is None:
            return []
        mu = getattr(self, "mu", None)
        return [Landmark(math.log(width), 1) if mu is None else Landmark(mu, width)]

    @property
    def tail_orders(self) -> tuple[float, float]:
        """(a, b), where a positive parameter's density is x^(a-1) near 0 and x^(-b-1) far out."""
        return 1, math.inf

    def fits(self, support: Support) -> bool:
        return support is self.support

    def on(self, support: Support) -> Prior:
        """The same prior, where `log_density` is on the free scale of this `support`."""
        return self

    def log_density(self, u: Values) -> Values:
        raise NotImplementedError

    def widened(self, factor: float) -> Prior:
        """The same kind of prior, about `factor` times as wide."""
        name = self._width
        return replace(self, why=None, **{name: getattr(self, name) * factor}) if name else self

    def pymc(self) -> partial[Any]:
        """A function that declares a variable with this prior, given its name."""
        return partial(Distribution(type(self).__name__), **self.parameters)

    def __repr__(self) -> str:
        return f"{self:.12g}"

    def __format__(self, digits: str) -> str:
        if not digits:
            return repr(self)
        shown = (
            f"{name}={value:{digits}}" if isinstance(value, float) else f"{name}={list(value)}"
            for name, value in self.parameters.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        return f"<code>{escape(repr(self))}</code> {escape(self.why or '')}"


def _finite(value: Any, where: str) -> float:
    if not (isinstance(value, numbers.Real) and abs(float(value)) <= LARGEST_VALUE):
        raise InputError(f"{where} is {value!r}, but it must be a finite number.")
    return float(value)
