"""Figures that set real data beside simulated data."""

import warnings
from collections.abc import Sequence
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cookbook.basics import Array
from cookbook.checks.predictive import Replication
from cookbook.drawing import style
from cookbook.drawing.style import BLUE, GREY, INK

_CURVES = 40
_ROOTOGRAM_BARS = 10, 60  # between these, no more bars than there are rows to fill them
_DENSITY_ROWS = 20  # fewer distinct values make a density that is mostly its kernel
_BINS = 10
_MOST_STATISTICS, _MOST_GROUPS = 16, 30
_DOTS = 1000  # more make a blot, and a large file


def overlay(check: Replication) -> Figure:
    y, examples = check.replicates.y, check.replicates.examples
    low, high = np.quantile(examples, [0.01, 0.99], method="nearest").clip(-1e100, 1e100)
    low, high = min(low, y.min()), max(high, y.max())
    if levels := check.replicates.levels:
        ax = _rootogram(y, examples, 0, len(levels) - 1)
        ax.set_xticks(
            range(len(levels)), style.distinct(levels, 16), rotation=45 * (len(levels) > 6)
        )
        ax.set_xlabel("level")
    elif 1 < len(check.replicates.groups) <= _MOST_GROUPS:
        ax = _by_group(check)
    elif check.replicates.discrete and low >= 0 and max(high, examples.max()) <= 1:
        ax = _shares(check)
    elif np.ptp(y) == 0:  # a single value has no curve of its own
        _, (ax,) = style.panels()
        _histogram(ax, examples.ravel(), y[0])
        ax.set(xlabel="outcome", ylabel="simulated outcomes")
    elif check.replicates.discrete and high - low <= np.clip(len(y), *_ROOTOGRAM_BARS):
        ax = _rootogram(y, examples, low, high)
    else:
        ax = _curves(y, examples[:_CURVES], low, high, check.replicates.discrete)
    keys = {"observed": INK, f"simulated from the {check.source}": BLUE}
    style.legend_below(ax.figure, {label: Line2D([], [], color=c) for label, c in keys.items()})
    ax.set_title("")
    return style.finished(ax.figure)


def _tree(y: Array, examples: Array) -> xr.DataTree:
    simulated = xr.Dataset(
        {"y": (("chain", "draw", "observation"), examples[None])},
        {"chain": [0], "draw": np.arange(len(examples))},
    )
    real = xr.Dataset({"y": ("observation", y)})
    return xr.DataTree.from_dict({"posterior_predictive": simulated, "observed_data": real})


def _rootogram(y: Array, examples: Array, low: float, high: float) -> Any:
    # The rare counts beyond the axis are gathered just outside it, as each would cost a bar.
    tree = _tree(y.astype(int), examples.clip(low - 2, high + 2).astype(int))
    visuals: dict[str, Any] = {"observed_markers": {"color": INK}, "grid": False}
    visuals |= {name: {"color": BLUE} for name in ("predictive_markers", "credible_interval")}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*binary")  # counts that happen to be all 0 or 1
        ax = style.arviz_axes(arviz_plots.plot_ppc_rootogram, tree, ci_prob=0.95, visuals=visuals)
    ax.set(xlim=(low - 0.5, high + 0.5), xlabel="count", ylabel="frequency (square-root scale)")
    ax.xaxis.get_major_locator().set_params(integer=True)
    return ax


def _curves(y: Array, examples: Array, low: float, high: float, discrete: bool) -> Any:
    """Densities; or cdfs, where the data are few or discrete or the simulations run far afield."""
    margin = (high - low) / 2
    shown = examples.clip(low - margin, high + margin)
    smooth: Any = not discrete and len(np.unique(y)) >= _DENSITY_ROWS and np.all(shown == examples)
    # A density would smear a heap at either end, as of zeros or of times cut short together.
    heaped = max(np.mean(examples == y.min()), np.mean(examples == y.max())) > 0.01
    smooth = smooth and np.ptp(y) > (high - low) / 5 and not heaped
    visuals = {"predictive_dist": {"color": BLUE, "alpha": 0.2}, "observed_dist": {"color": INK}}
    ax = style.arviz_axes(
        arviz_plots.plot_ppc_dist,
        _tree(y, shown),
        kind="kde" if smooth else "ecdf",
        num_samples=len(shown),
        visuals=visuals | {"remove_axis": False},
    )
    ax.set(xlabel="outcome", ylabel="density" if smooth else "share at or below")
    ax.set_xlim(low - margin / 10, high + margin / 10)
    return ax


def _shares(check: Replication) -> Any:
    """Outcomes of 0 and 1: the share of ones, among rows that were given a similar chance."""
    y, examples, chance = check.replicates.y, check.replicates.examples, check.replicates.expected
    _, (ax,) = style.panels()
    if check.source == "prior" or np.ptp(chance) < 1e-9:
        _histogram(ax, examples.sum(axis=-1), y.sum())
        ax.set(xlabel=f"successes in {len(y):,}", ylabel="simulated data sets")
        return ax
    for rows in np.array_split(np.argsort(chance), np.clip(len(y) // 10, 1, _BINS)):
        ends = np.quantile(examples[:, rows].mean(axis=-1), [0.025, 0.975])
        ax.vlines(chance[rows].mean(), *ends, color=BLUE, alpha=0.4, linewidth=5)
        ax.plot(chance[rows].mean(), y[rows].mean(), "o", color=INK)
    ax.set(xlabel="predicted chance, in bins of equal size", ylabel="share of successes")
    return ax


def _by_group(check: Replication) -> Any:
    found, (label, sizes) = check.replicates, check.replicates.per
    _, (ax,) = style.panels(size=(7, 1.5 + 0.28 * len(found.y)))
    places, sizes = np.arange(len(found.y)), np.where(sizes > 0, sizes, np.nan)
    for tail, width in ((0.025, 1.5), (0.25, 6)):
        ends = np.quantile(found.examples, [tail, 1 - tail], axis=0) / sizes
        ax.hlines(places, *ends, color=BLUE, alpha=0.6, linewidth=width)
    ax.plot(found.y / sizes, places, "o", color=INK, markersize=5)
    ax.set_yticks(places, style.distinct(found.groups))
    xlabel = f"{label}, with the middle 50% and 95% of simulations"
    ax.set(xlabel=xlabel, ylabel="group", ylim=(len(places) - 0.4, -0.6))
    return ax


def _histogram(ax: Any, simulated: Array, real: float) -> None:
    simulated = simulated[np.isfinite(simulated)]
    low, high = np.quantile(simulated, [0.005, 0.995], method="nearest")
    if np.all(simulated == np.round(simulated)):  # whole bins, so that none holds an extra value
        step = np.ceil((high - low + 1) / 40)
        bins = np.arange(low - 0.5, high + step, step)
    else:
        bins = np.histogram_bin_edges([low, high], 30)
    ax.hist(simulated, bins, color=BLUE, alpha=0.6)
    ax.axvline(real, color=INK)


def statistics(check: Replication, only: Sequence[str] = ()) -> Figure:
    """A histogram for each statistic; a scatter if its observed value depends on the draw.

    Of very many, as by group, those that fit worst are shown.
    """
    names, replicates = only or check.index, check.replicates
    if len(names) > _MOST_STATISTICS:
        names = check.table.loc[list(names), "tail_probability"].nsmallest(8).index.tolist()
    rows, columns = style.grid(len(names), across=2)
    figure, axes = style.panels(rows, columns, (7, 0.6 + 2.5 * rows), len(names))
    for ax, name, label in zip(axes, names, style.distinct(names, 40), strict=True):
        place = check.index.index(name)
        real, simulated = replicates.observed[place], replicates.simulated[place]
        if np.allclose(real, real[0], rtol=1e-9, atol=0):
            _histogram(ax, simulated, real[0])
            ax.set(xlabel="simulated (line: observed)", ylabel="data sets")
        else:
            some = slice(None, None, -(-len(real) // _DOTS))
            ax.plot(real[some], simulated[some], ".", color=BLUE, alpha=0.3, ms=4, rasterized=True)
            ax.axline((np.nanmedian(real),) * 2, slope=1, color=GREY)
            ax.set(xlabel="observed, at each draw", ylabel="simulated")
            figure.set_label(
                "Where a statistic depends on the parameters, each dot is one draw, and a poor "
                "fit puts nearly all of them on one side of the line of equality."
            )
        tail = check.columns["tail_probability"][place]
        style.title(ax, f"{label}\ntail probability {tail:.2g}")
    return style.finished(figure)


def loo_pit(check: Replication) -> Figure:
    values = xr.Dataset({"y": ("observation", check.loo_pit.clip(1e-12, 1 - 1e-12))})
    ax = style.arviz_axes(
        arviz_plots.plot_ecdf_pit,
        xr.DataTree.from_dict({"loo_pit": values}),
        group="loo_pit",
        sample_dims=["observation"],
        visuals={"ecdf_lines": {"color": BLUE}},
    )
    ax.set(xlabel="LOO-PIT", ylabel="share at or below, less uniform", title="")
    return style.finished(ax.figure)


PLOTS = {"overlay": overlay, "statistics": statistics, "loo-pit": loo_pit}
