"""Figures that set models, priors or simulated runs side by side."""

import textwrap
from collections.abc import Callable, Sequence

import arviz as az
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cookbook.basics import Array, InputError
from cookbook.basics.tables import Table
from cookbook.checks.calibration import Ranks
from cookbook.drawing import style
from cookbook.model import interval_names

_PANELS, _RANKED = 6, 9


def plot_comparison(comparison: Table) -> Figure:
    named = pd.DataFrame(comparison).set_axis(style.distinct(comparison.index, 40))
    blue = {"color": style.BLUE}
    visuals = {"point_estimate": blue, "error_bar": blue, "title": False}
    ax = style.arviz_axes(az.plot_compare, named, 1.4 + 0.45 * len(comparison), visuals=visuals)
    ic = comparison.attrs["ic"].upper()
    ax.set_xlabel(f"elpd ({ic}) less the best model's, ± one standard error")
    if doubt := comparison.attrs["doubt"]:
        style.title(ax, textwrap.fill(f"Do not rely on the bars: {doubt}.", 60))
    ax.set_ylim(0.5, len(comparison) + 0.5)
    return style.finished(ax.figure)


def plot_bayes_factor(
    log_value: float,
    widened: Callable[[Array], dict[str, Array]],
    grades: Sequence[str],
    sides: Sequence[str],
) -> Figure:
    widths = np.geomspace(0.1, 10, 25)
    curves = widened(widths)
    figure, (ax,) = style.panels()
    # Powers of ten on a linear axis, since the factor itself can overflow.
    for colour, (label, curve) in zip(style.PALETTE, curves.items(), strict=False):
        ax.semilogx(widths, curve / np.log(10), color=colour, label=style.literal(label))
    ax.plot(1, log_value / np.log(10), "o", color=style.INK, label="as given")
    ax.axhline(0, color=style.GREY, linewidth=1)
    low, high = ax.get_ylim()
    ax.set_ylim(low := min(low, -0.55), high := max(high, 0.55))
    look = {"color": style.GREY, "size": "small", "transform": ax.get_yaxis_transform()}
    for step, grade in enumerate(grades[1:] if high - low < 6 else (), start=1):
        for level, side in ((step / 2, "bottom"), (-step / 2, "top")):
            if low < level < high:
                ax.axhline(level, color=style.GREY, linewidth=0.5, linestyle=":")
                ax.text(1.01, level, grade, va=side, **look)
    ax.yaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], nbins=6))
    ax.yaxis.set_major_formatter(_power_of_ten)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel("width of the prior, as a multiple of yours")
    ax.set_ylabel(f"Bayes factor, {' : '.join(side.split()[0] for side in sides)}")
    style.legend_below(figure)
    return style.finished(figure)


def _power_of_ten(power: float, place: int) -> str:
    return f"{10**power:.3g}" if abs(power) < 3 else f"$10^{{{power:g}}}$"


def plot_sensitivity(table: Table, labels: list[str], prob: float) -> Figure:
    moves = table["shift"].abs().groupby(level="parameter", sort=False).max()
    names = moves.index[moves.index.isin(moves.nlargest(_PANELS).index)]
    rows, columns = style.grid(len(names), across=2)
    size = 7, 0.4 + rows * (0.7 + 0.35 * len(labels))
    figure, axes = style.panels(rows, columns, size, len(names))
    low, high = interval_names("eti", prob)
    heights, colours = -np.arange(len(labels)), [style.INK] + [style.BLUE] * (len(labels) - 1)
    ticks = [textwrap.fill(label, 28) for label in style.distinct(labels, 56)]
    for place, (ax, name, short) in enumerate(zip(axes, names, style.distinct(names), strict=True)):
        found = table.loc[name].reindex(labels)
        ax.axvline(found["median"].iloc[0], color=style.GREY, linewidth=0.5)
        ax.hlines(heights, found[low], found[high], colours)
        ax.scatter(found["median"], heights, color=colours, zorder=3)
        ax.set_yticks(heights, [""] * len(ticks) if place % columns else ticks)
        ax.set(xlabel=short, ylim=(0.5 - len(labels), 0.5))
    which = f": the {len(names)} of {len(moves):,} that move most" * (len(names) < len(moves))
    figure.suptitle(f"Medians and {style.percent(prob)} intervals{which}", fontsize=10)
    return style.finished(figure)


def plot_ranks(calibration: Ranks) -> Figure:
    """ArviZ's Δ-ECDF. A hump or a dip is a bias, and a wave is a posterior of the wrong width."""
    if not calibration.ranks:
        raise InputError("Too few fits gave draws, so there are no ranks to plot. See .failures.")
    furthest = np.sort(np.argsort(calibration.columns["p_value"])[:_RANKED])
    names = [calibration.index[place] for place in furthest]
    # A DataTree refuses some labels as names, so the titles are set afterwards.
    ranks = {f"q{i}": calibration.ranks[name][None] for i, name in enumerate(names)}
    rows, columns = style.grid(len(names))
    size = 3.4 * columns + 0.4, 2.4 * rows + 0.6
    visuals = {"ecdf_lines": {"color": style.BLUE}, "suspicious_points": {"color": style.RED}}
    figure = style.arviz_figure(
        az.plot_ecdf_pit,
        az.from_dict({"prior_sbc": ranks}),
        size,
        envelope_prob=1 - calibration.threshold,
        col_wrap=columns,
        visuals=visuals | {"p_value_text": False},
    )
    for ax, name, place in zip(figure.axes, style.distinct(names, 24), furthest, strict=False):
        p = calibration.columns["p_value"][place]
        ax.set_title(f"{name} (p = {p:.2g})", fontsize="medium")
        ax.set(xlabel="rank of the true value", ylabel="ECDF − uniform")
    figure.suptitle(f"Ranks fail below p = {calibration.threshold:.2g}, and are then marked")
    return style.finished(figure)
