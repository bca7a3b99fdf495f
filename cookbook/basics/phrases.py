"""Small pieces of English that messages and reports share."""

import math
import re
from collections.abc import Iterable
from html import escape

_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:e[-+]\d+)?")
_ENDS = re.compile(rf"lower=(-?{_NUMBER.pattern}), upper=(-?{_NUMBER.pattern})")


def counted(number: float, singular: str, plural: str | None = None) -> str:
    """
    >>> counted(1, "trial"), counted(2000, "trial")
    ('1 trial', '2,000 trials')
    """
    return f"{number:,.0f} {singular if number == 1 else plural or singular + 's'}"


def listed(items: Iterable[str], most: int = 6) -> str:
    """
    >>> listed("abc"), listed("abcd", most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    words = list(items)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def told_apart(*values: float) -> list[str]:
    """With three digits, or as many more as it takes to show how they differ.

    >>> told_apart(1 / 3, 20), told_apart(1e9 + 0.1, 1e9 + 0.3)
    (['0.333', '20'], ['1000000000.1', '1000000000.3'])
    """
    digits = significant_digits(max(map(abs, values)), max(values) - min(values)) - 1
    return [f"{float(f'{value:.{digits}g}'):.15g}" for value in values]


def to_uncertainty(*values: float, spread: float | None = None) -> list[str]:
    """Rounded so that `spread`, by default their range, has two digits, or three to show a sign.

    >>> to_uncertainty(0.14063, 0.00517, 0.27611), to_uncertainty(12345.6, spread=870)
    (['0.14', '0.01', '0.28'], ['12,350'])
    >>> to_uncertainty(0.49, -0.03, 1.01)
    ['0.49', '-0.03', '1.01']
    """
    size, spread = max(map(abs, values)), max(values) - min(values) if spread is None else spread
    if not 1e-5 < spread < 1e9:
        return [f"{value:.{max(significant_digits(size, spread) - 1, 3)}g}" for value in values]
    places = 1 - math.floor(math.log10(spread))
    ends = (min(values), max(values)) if len(values) > 1 else ()
    places += any(round(end, places + 1) and not round(end, places) for end in ends)
    comma = "," if size >= 10_000 else ""  # which a year must not have
    return [f"{round(value, places):z{comma}.{max(places, 0)}f}" for value in values]


def trimmed(formula: str) -> str:
    """With each long decimal cut to the digits that matter beside the smallest number or range.

    >>> trimmed("Normal(mu=299792.458123, sigma=10.6666666)"), trimmed("Point(value=0.3333333333)")
    ('Normal(mu=299792.5, sigma=10.67)', 'Point(value=0.3333)')
    """
    sizes = [float(text) for text in _NUMBER.findall(formula)]
    sizes += [float(high) - float(low) for low, high in _ENDS.findall(formula)]
    least = min((size for size in sizes if size > 0), default=0)

    def cut(number: re.Match[str]) -> str:
        if len(number[0].partition("e")[0].strip("0.")) <= 7:  # as someone might have typed it
            return number[0]
        value = float(number[0])
        return f"{float(f'{value:.{significant_digits(value, least)}g}'):.12g}"

    return _NUMBER.sub(cut, formula)


def significant_digits(size: float, spread: float) -> int:
    """How many digits a number of this size needs for a difference of `spread` to show."""
    if not 0 < spread < size < math.inf:
        return 4
    return min(16, max(4, int(math.log10(size / spread)) + 3))


def paragraphs(lines: Iterable[str]) -> str:
    """Plain text as HTML."""
    return "".join(f'<p class="tex2jax_ignore mathjax_ignore">{escape(line)}</p>' for line in lines)
