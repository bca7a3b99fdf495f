"""Which prior a parameter got, who chose it, and whether the posterior can exist under it."""

import numbers
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from cookbook.basics import ImproperPosterior, InputError, trimmed
from cookbook.basics.workers import without_caches
from cookbook.exact import POSITIVE, REAL, SIGNED, UNIT, Marginal, Support
from cookbook.inputs import positive_number
from cookbook.model import priors
from cookbook.model.defaults import SAVED
from cookbook.model.priors import Prior


class Role(Enum):
    """What a parameter is, which settles what `Flat` and `Jeffreys` mean for it."""

    PROBABILITY = UNIT, priors.Beta(1, 1), priors.Beta(0.5, 0.5)
    LOCATION = REAL, priors.Flat(), priors.Flat()
    RATE = POSITIVE, priors.PowerLaw(0), priors.PowerLaw(-0.5)
    SCALE = POSITIVE, priors.PowerLaw(0), priors.PowerLaw(-1)
    CORRELATION = SIGNED, priors.LKJ(1), priors.LKJ(1)

    def __init__(self, support: Support, flat: Prior, jeffreys: Prior) -> None:
        self.support = support
        self.meanings = {priors.Flat: flat, priors.Jeffreys: jeffreys}

    @property
    def example(self) -> str:
        """A proper prior, for a message to suggest."""
        examples = {UNIT: "Beta(2, 2)", REAL: "Normal(0, 10)", POSITIVE: "HalfNormal(1)"}
        return examples.get(self.support, "LKJ(2)")


@dataclass(frozen=True)
class Choice:
    argument: str
    """The recipe's argument that sets this prior."""
    role: Role
    stated: Prior
    default: bool

    @cached_property
    def prior(self) -> Prior:
        """The prior that the maths uses."""
        return self.role.meanings.get(type(self.stated), self.stated).on(self.role.support)

    @property
    def bounded(self) -> bool:
        return any(isinstance(part, priors.Uniform) for _, part in self.stated.parts)

    @property
    def known(self) -> bool:
        return isinstance(self.stated, priors.Point)

    @cached_property
    def distribution(self) -> Marginal:
        """The prior as a marginal, if it is proper."""
        return self.prior.distribution

    __getstate__ = without_caches

    def __str__(self) -> str:
        return trimmed(str(self.stated)) + " (default)" * self.default


def choose(
    given: object,
    default: Prior,
    argument: str,
    role: Role,
    kinds: tuple[type[Prior], ...] = (),
) -> Choice:
    """Check the prior that the user gave, if any. `kinds` narrows those that the recipe takes."""
    if given is None or (getattr(given, "why", None) == SAVED and repr(given) == repr(default)):
        return Choice(argument, role, default, default=True)
    if role is Role.SCALE and isinstance(given, numbers.Number):
        given = priors.Point(positive_number(given, argument))
    # A prior on a whole set of chances is only for the recipes that ask for it.
    wanted = kinds or tuple(k for k in Prior.__subclasses__() if k is not priors.Dirichlet)
    if isinstance(given, wanted) and given.fits(role.support):
        return Choice(argument, role, given, default=False)
    if isinstance(given, priors.Uniform) and priors.Uniform in wanted:
        raise InputError(
            f"{argument} is {given}, but it is for {role.support.value}. Keep its ends within "
            f"{role.support.bounds}."
        )
    general = (priors.Uniform, priors.Point, priors.Mixture, priors.Flat, priors.Jeffreys)
    fitting = [
        name
        for name, kind in priors.KINDS.items()
        if (kind in general or kind.support is role.support) and kind in wanted
    ]
    raise InputError(
        f"{argument} is {given!r}, but it must be a prior for {role.support.value}. "
        f"These fit: cb.{', cb.'.join(fitting)}."
    )


def choose_noise(given: object, default: Prior, argument: str = "sigma") -> Choice:
    """The prior on a standard deviation that cannot be zero."""
    choice = choose(given, default, argument, Role.SCALE)
    for _, part in choice.prior.parts:
        if isinstance(part, priors.Point):
            positive_number(part.value, argument)
    return choice


def require_proper_scale(
    choice: Choice, *, growth_at_zero: float, decay: float, at_zero: str, at_infinity: str
) -> None:
    """Refuse a scale whose posterior has infinite mass at either end.

    The likelihood goes as x^-`growth_at_zero` near 0 and as x^-`decay` near infinity. The last two
    arguments say, in the user's terms, why each would be too slow.
    """
    near_zero, far_out = choice.prior.tail_orders
    name = choice.argument
    if near_zero <= growth_at_zero:
        reason, end = at_zero, "zero"
        remedy = "HalfNormal(1)" if growth_at_zero < 1 else f"Gamma({growth_at_zero + 1:g}, 1)"
    elif far_out + decay <= 0:
        reason, end, remedy = at_infinity, "infinity", "HalfNormal(1)"
    else:
        return
    raise ImproperPosterior(
        f"The posterior is improper: {reason}, so under {choice} the mass of {name} runs off to "
        f"{end}. Pass {name} as a known number, or give it a prior such as {name}=cb.{remedy} "
        "scaled to your units."
    )
