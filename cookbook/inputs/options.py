"""Reads single values: one cell of the data, or an argument such as `draws` or `prob`."""

import difflib
import math
import numbers
import secrets
import sys
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from cookbook.basics import LARGEST_VALUE, InputError
from cookbook.inputs.pasted import number, show

TOO_LARGE = f"sizes above {LARGEST_VALUE:g} would overflow. Change the units."
TOO_SMALL = f"sizes below {1 / LARGEST_VALUE:g} would underflow. Change the units."


def as_real(cell: object) -> float | None:
    """One cell as a float: NaN if it is missing, None if it is not a number."""
    if isinstance(cell, str):
        return number(cell)
    if is_missing(cell):
        return math.nan
    if isinstance(cell, np.timedelta64):  # which NumPy files under integers
        return None
    try:
        return float(cell) if isinstance(cell, numbers.Real | Decimal | np.bool_) else None
    except OverflowError:
        return sys.float_info.max  # too large, where inf would count as missing


def is_missing(cell: object) -> bool:
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    pandas = sys.modules.get("pandas")
    return cell is None or (pandas is not None and (cell is pandas.NA or cell is pandas.NaT))


def one_of(value: object, valid: Iterable[str], name: str) -> str:
    """Return `value` if it is one of the `valid` names."""
    names = list(valid)
    if isinstance(value, str) and value in names:
        return value
    choices = offered(map(show, names), most=20)
    raise InputError(
        f"{name} is {show(value)}, but it must be one of {choices}.{nearest(value, names)}"
    )


def offered(items: Iterable[str], most: int = 12) -> str:
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def nearest(value: object, names: Iterable[str]) -> str:
    """A question to add to a message, if one of the names is close."""
    folded = {known.strip().casefold(): known for known in names}
    close = difflib.get_close_matches(str(value).strip().casefold(), folded, n=1)
    return f" Did you mean {show(folded[close[0]])}?" if close else ""


def whole_number(value: object, name: str, minimum: int = 1) -> int:
    """An option such as `draws`. 1e4 will do for 10,000."""
    real = _option(value)
    if not (real.is_integer() and real >= minimum):
        raise InputError(
            f"{name} is {show(value)}, but it must be a whole number, {minimum:,} or more."
        )
    # A seed may have more digits than a float keeps.
    return int(value) if isinstance(value, numbers.Integral) else int(real)


def positive_number(value: object, name: str) -> float:
    """An option such as `sigma`: finite, and above zero."""
    real = _option(value)
    if not 0 < real < math.inf:
        raise InputError(f"{name} is {show(value)}, but it must be a finite number above zero.")
    if not 1 / LARGEST_VALUE <= real <= LARGEST_VALUE:
        raise InputError(f"{name} is {show(value)}, but {TOO_LARGE if real > 1 else TOO_SMALL}")
    return real


def probability(value: object, name: str) -> float:
    """An option such as `prob`: strictly between 0 and 1."""
    real = _option(value)
    if not 0 < real < 1:
        hint = f" For {real:g}%, pass {real / 100:g}." if 1 < real < 100 else ""
        raise InputError(
            f"{name} is {show(value)}, but it must be a number strictly between 0 and 1.{hint}"
        )
    return real


def _option(value: object) -> float:
    """The option as a float, or NaN, which fails every check, if it is not a number."""
    real = None if isinstance(value, bool | np.bool_ | str) else as_real(value)
    return math.nan if real is None else real


def choose_seed(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else whole_number(seed, "seed", minimum=0)
