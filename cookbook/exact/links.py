"""The links of a chance. Each is a distribution, whose cdf turns the linear predictor into one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from cookbook.basics import Values
from cookbook.exact.families import LOG_2PI

FAR = 40.0  # so far beyond another bound, or beyond 0, one is as good as infinite


class Link(NamedTuple):
    """The last two take `xp`, which is NumPy or `pytensor.tensor`."""

    cdf: Callable[[Values], Values]
    ppf: Callable[[Values], Values]
    log_pdf: Callable[[Any, Values], Values]
    log_between: Callable[[Any, Values, Values], Values]


def softplus(xp: Any, x: Values) -> Values:
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x))) if xp is np else xp.softplus(x)


def _logistic(xp: Any, low: Values, high: Values) -> Values:
    a, b = xp.exp(low), xp.exp(-high)
    return xp.log((1 - a * b) / ((1 + a) * (1 + b)))


def _normal(xp: Any, low: Values, high: Values) -> Values:
    """In whichever tail keeps the digits."""
    erfc = special.erfc if xp is np else xp.erfc
    side = xp.where(low + high > 0, 0.5**0.5, -(0.5**0.5))
    return xp.log(abs(erfc(side * low) - erfc(side * high)) / 2 + 1e-300)


def _extreme(xp: Any, low: Values, high: Values) -> Values:
    return xp.log(-xp.expm1(xp.exp(low) - xp.exp(high))) - xp.exp(low)


LINKS = {
    "logit": Link(special.expit, special.logit, lambda xp, x: x - 2 * softplus(xp, x), _logistic),
    "probit": Link(special.ndtr, special.ndtri, lambda xp, x: -(x**2 + LOG_2PI) / 2, _normal),
    "cloglog": Link(
        lambda x: -np.expm1(-np.exp(np.minimum(x, FAR))),
        lambda p: np.log(-np.log1p(-p)),
        lambda xp, x: x - xp.exp(x),
        _extreme,
    ),
}


def log_within(
    xp: Any, link: str, low: Values, high: Values, first: Values, last: Values
) -> Values:
    """The log chance between two bounds. The `first` has no lower one, and the `last` no upper."""
    below = xp.where(first, xp.minimum(high, 0) - FAR, low)
    return LINKS[link].log_between(xp, below, xp.where(last, xp.maximum(low, 0) + FAR, high))
