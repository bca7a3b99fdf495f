"""How any one distribution is drawn on a panel."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cookbook.basics import Array, listed
from cookbook.drawing import style
from cookbook.exact import Marginal

type Span = tuple[float, float]


def plot_density(
    marginals: Sequence[Marginal], spikes: Mapping[float, float], prob: float, name: str
) -> Figure:
    """Each with its equal-tailed interval shaded."""
    figure, (ax,) = style.panels()
    span, tops, said = window(*marginals), [], []
    for marginal, colour in zip(marginals, cycle(style.PALETTE)):
        x, ends = points(marginal, span), marginal.interval(prob)
        draw_body(ax, marginal, x, [ends], colour, None)
        with np.errstate(all="ignore"):
            tops.append(draw_curve(ax, x, marginal.pdf(x), color=colour, lw=2))
        said.append(" to ".join(style.numbers(*ends)))
    label_axes(ax, np.array(span), top := 1.08 * max(tops) or 1.0, "value", "density")
    for value, chance in spikes.items():  # which have no density, and so are to no scale
        ax.plot([value] * 2, [0, 0.85 * top], "-^", color=style.BLUE, lw=2.2, markevery=[1])
        ax.annotate(f"  probability {chance:.3g}", (value, 0.85 * top), fontsize=9)
    style.title(ax, f"{style.brief(name, 80)}\n{style.percent(prob)} (shaded): {listed(said, 3)}")
    return style.finished(figure)


def window(*marginals: Marginal) -> Span:
    """Nearly all of each distribution, short of tails so heavy that they would hide its body."""
    ends = []
    for marginal in marginals:
        first, low, high, last = marginal.ppf(np.array([0.0005, 0.025, 0.975, 0.9995]))
        reach = 0.4 * (high - low) or np.inf
        ends += [max(first, low - reach), min(last, high + reach)]
    low, high = min(ends), max(ends)
    if low == high:
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    least, most = marginals[0].support.bounds
    near = (high - low) / 5
    return (least if low - near < least else low), (most if high + near > most else high)


def points(marginal: Marginal, span: Span) -> Array:
    """Even steps, and quantiles to catch narrow peaks; never a bound, where densities blow up."""
    x = np.union1d(np.linspace(*span, 301), marginal.ppf(np.linspace(0.02, 0.98, 25)))
    inset = 1e-6 * (span[1] - span[0])
    return np.unique(x.clip(span[0] + inset, span[1] - inset))


def draw_curve(ax: Axes, x: Array, y: Array, **look: Any) -> float:
    """Draw a density. Returns how much room it needs, which for an unbounded one is not all."""
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if not y.any():
        return 0.0
    ax.plot(x, y, **look)
    inner = np.interp(np.linspace(x[0], x[-1], 101)[2:-2], x, y)
    return float(min(y.max(), max(2 * inner.max(), y[1:-1].max() * (0 < y.argmax() < len(y) - 1))))


def draw_body(
    ax: Axes, marginal: Marginal, x: Array, pieces: list[Span], colour: str, label: str | None
) -> float:
    """Shade the band, under a histogram if there are draws. Returns that histogram's height."""
    if (draws := getattr(marginal, "draws", None)) is not None:
        low, high = np.clip(window(marginal), x[0], x[-1])
        edges = np.unique(np.linspace(low, high, 41))
        y = np.histogram(draws, edges)[0] / np.diff(edges) / draws.size
        x, y = np.repeat(edges, 2)[1:-1], np.repeat(y, 2)
        ax.fill_between(x, y, fc=(colour, 0.1), ec=(colour, 0.6), lw=0.7, label=label and "draws")
        height = float(y.max(initial=0))
    else:
        with np.errstate(all="ignore"):
            y, height = marginal.pdf(x), 0.0
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    for low, high in np.clip(pieces, x[0], x[-1]) if len(x) else ():
        inside, ends = (x > low) & (x < high), np.interp([low, high], x, y)
        outline = np.r_[low, x[inside], high], np.r_[ends[0], y[inside], ends[1]]
        ax.fill_between(*outline, color=colour, alpha=0.22, lw=0, label=label)
    return height


def label_axes(
    ax: Axes, x: Array, top: float, xlabel: str, ylabel: str, whole: bool = False
) -> None:
    margin = 2e-6 * (x[-1] - x[0])  # so that a bound gets its tick
    ax.set(xlim=(x[0] - margin, x[-1] + margin), ylim=(0, top))
    ax.set(xlabel=style.brief(xlabel), ylabel=ylabel)
    # Ticks such as 30, 40, 50 beside "+2.998e5" are a last resort, for numbers too long to fit.
    far, width = float(abs(x[0])), float(x[-1] - x[0])
    ax.ticklabel_format(axis="x", useOffset=far > 2e4 * width)
    ax.xaxis.set_major_locator(
        MaxNLocator(4 if far > 1e3 * width else 6, steps=[1, 2, 5, 10], integer=whole)
    )
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
