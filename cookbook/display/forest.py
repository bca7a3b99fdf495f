"""Estimates side by side: groups before and after pooling, and a regression's coefficients."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import special

from cookbook.basics import Array, InputError, chunks
from cookbook.drawing import style
from cookbook.exact import REAL, Marginal
from cookbook.inputs import probability
from cookbook.model import Belief, Names, Parameter, chosen, spelt_out

_MOST_NAMED = 40  # beyond this, groups go in order of their estimates, without names
_MOST_DRAWN = 1000  # a figure has fewer pixels than this from top to bottom
_VALUES_EACH = 1000  # about how many stand behind one marginal


def plot_forest(
    posterior: Belief, parameters: Names = None, prob: float = 0.95, data: bool = True
) -> Figure:
    """The groups if there are any, with their raw estimates if `data`; or else the coefficients."""
    prob = probability(prob, "prob")
    names = chosen(posterior.parameters, parameters, posterior.grouped[:1])
    if len(names) == 1 and posterior.parameters.get(names[0], Parameter()).labels:
        return _plot_groups(posterior, names[0], prob, data)
    return plot_coefficients(posterior, parameters, prob)


def plot_coefficients(posterior: Belief, parameters: Names = None, prob: float = 0.95) -> Figure:
    prob = probability(prob, "prob")
    usual = [name for name in posterior.scalars if posterior.parameters[name].support is REAL]
    names = chosen(posterior.parameters, parameters, usual or posterior.scalars)
    rows = spelt_out(posterior.parameters, names)
    total, rows, label = len(rows), rows[: 2 * _MOST_NAMED], "value"
    marginals = [posterior[row] for row in rows]
    found = np.column_stack([_estimate(marginal, prob) for marginal in marginals])
    if parameters is None and rows[0] == "Intercept" and total > 1:
        label = "coefficient"
        if np.abs(found[:, 0]).max() > 8 * np.abs(found[:, 1:]).max():
            estimate, low, high = style.numbers(*found[:, 0])
            label += f"\n(off the scale: Intercept {estimate} [{low}, {high}])"
            total, rows, found = total - 1, rows[1:], found[:, 1:]
    figure, (ax,) = style.panels(size=(7.5, 1.5 + 0.33 * len(rows)))
    places = np.arange(len(rows))
    _draw_intervals(ax, places, found, _legend(marginals, prob), crowded=False)
    if np.abs(found).min() < 5 * np.ptp(found):
        ax.axvline(0, color=style.GREY, lw=1, zorder=0)
    _name_rows(ax, places, rows, found)
    ax.set(xlabel=label, ylabel="parameter")
    style.legend_below(figure)
    style.note_omitted(figure, len(rows), total)
    return figure


def _plot_groups(posterior: Belief, name: str, prob: float, data: bool) -> Figure:
    labels = posterior.parameters[name].labels or ()
    count, named = len(labels), len(labels) <= _MOST_NAMED
    places = groups = np.arange(count)
    if not named:
        places = np.unique(np.linspace(0, count - 1, _MOST_DRAWN).astype(int))
        groups = np.argsort(-_centres(posterior, name), kind="stable")[places]
    parts = list(chunks(len(groups), _VALUES_EACH))
    found = np.hstack([_estimate(posterior.marginal(name, groups[part]), prob) for part in parts])
    legend = _legend((posterior.marginal(name, groups[part]) for part in parts), prob)
    raw = posterior.recipe.raw_estimates() if [name] == posterior.recipe.grouped[:1] else None
    overall = _population(posterior, prob) if raw is not None else {}

    height = 1.7 + (0.36 if count < 20 else 0.26) * (count + len(overall)) if named else 6.5
    figure, (ax,) = style.panels(size=(7.5, height))
    pitch = 1.0 if named else count / 22
    if raw is not None and data:
        errors = None if raw[1] is None or not named else raw[1][groups]
        _draw_raw(ax, places - 0.3 * named, raw[0][groups], errors, prob)
    _draw_intervals(ax, places, found, legend, crowded=not named)
    below = count - 1 + pitch * (1.4 + np.arange(len(overall)))
    if overall:
        truth = f"a new group's true {posterior.recipe.meanings.get(name, name)}"
        _draw_population(ax, below, overall, pitch, style.percent(prob), truth)
        caption = f"The last line is a prediction interval for {truth}, not for its raw estimate."
        figure.set_label(caption)
    listed = np.arange(len(groups)) if named else np.linspace(0, len(groups) - 1, 9).astype(int)
    names = [*(labels[group] for group in groups[listed]), *overall]
    estimates = np.column_stack([found[:, listed], *overall.values()])
    _name_rows(ax, np.r_[places[listed], below], names, estimates, pitch)
    drawn = f"{count:,}" if len(groups) == count else f"{len(groups):,} of {count:,}"
    ax.set(xlabel=style.brief(name), ylabel="group" if named else f"{drawn} groups, by estimate")
    style.legend_below(figure)
    return figure


def _legend(marginals: Iterable[Marginal], prob: float) -> str:
    return f"{_centre_name(marginals)} and {style.percent(prob)} credible interval"


def _centre_name(marginals: Iterable[Marginal]) -> str:
    exist = all(np.isfinite(marginal.mean()).all() for marginal in marginals)
    return "posterior mean" if exist else "posterior mean (or median, if none)"


def _centre(marginal: Marginal) -> Array:
    """The mean, or the median where there is no mean."""
    mean = marginal.mean()
    if np.isfinite(mean).all():
        return mean
    return np.asarray(np.where(np.isfinite(mean), mean, marginal.median()))


def _centres(posterior: Belief, name: str) -> Array:
    parts = chunks(len(posterior.parameters[name].labels or ()), _VALUES_EACH)
    return np.concatenate([_centre(posterior.marginal(name, part)) for part in parts])


def _estimate(marginal: Marginal, prob: float) -> Array:
    return np.array([_centre(marginal), *marginal.interval(prob)])


def _population(posterior: Belief, prob: float) -> dict[str, Array]:
    """A meta-analysis's two last lines: the mean effect, and the true effect of a new study."""
    if "mu" not in posterior.rows or posterior.recipe.profile() is not None:
        return {}
    new = posterior.predict(prob=prob)[["mean", "mean_lb", "mean_ub"]].to_numpy()[0]
    mean = _estimate(posterior["mu"], prob)
    return {"population mean": mean, "a new group": np.r_[mean[0], new[1:]]}


def _draw_intervals(ax: Axes, places: Array, found: Array, label: str, crowded: bool) -> None:
    (centre, low, high), colour = found, style.POSTERIOR
    if crowded:
        width = min(2.0, 330 / len(places))
        ax.hlines(places, low, high, color=colour, lw=width, alpha=0.45)
        ax.plot(centre, places, color=colour, lw=2, label=label)
    else:
        ax.hlines(places, low, high, color=colour, lw=2.2, capstyle="round")
        ax.plot(centre, places, "o", color=colour, ms=7, mec="white", label=label)


def _draw_raw(ax: Axes, places: Array, values: Array, errors: Array | None, prob: float) -> None:
    label, size = "raw estimate", float(np.clip(30 / np.sqrt(len(places)), 2, 4.5))
    if errors is not None:
        reach = special.ndtri((1 + prob) / 2) * errors
        label += f" and {style.percent(prob)} confidence interval"
        ax.hlines(places, values - reach, values + reach, color=style.LIKELIHOOD, lw=1.1)
    ax.plot(values, places, "s", color=style.LIKELIHOOD, ms=size, mew=0, label=label)


def _draw_population(
    ax: Axes, places: Array, overall: dict[str, Array], pitch: float, level: str, truth: str
) -> None:
    (mean, low, high), (_, *new) = overall.values()
    ax.axhline(places[0] - 0.7 * pitch, color=style.FAINT, lw=1)
    ax.axvline(mean, color=style.GREY, lw=1, ls=":", zorder=0)
    diamond = places[0] + 0.3 * pitch * np.array([0, 1, 0, -1])
    label = f"population mean and {level} credible interval"
    ax.fill([low, mean, high, mean], diamond, color=style.INK, lw=0, label=label)
    label = f"prediction interval ({level}) for {truth}"
    ax.plot(new, places[[1, 1]], color=style.GREEN, lw=4, label=label)


def _name_rows(
    ax: Axes, places: Array, names: Sequence[object], found: Array, pitch: float = 1.0
) -> None:
    """Names down the left, and numbers down the right."""
    ax.set_yticks(places, style.distinct(names))
    ax.set_ylim(places[-1] + 0.7 * pitch, -0.8 * pitch)
    right = ax.secondary_yaxis("right")
    right.set_yticks(places, ["{}  [{}, {}]".format(*style.numbers(*row)) for row in found.T])
    for side in (ax, right):
        side.tick_params(axis="y", length=0, labelsize=9, pad=6)
        side.spines[["left", "right"]].set_visible(False)
    ax.grid(axis="x", color=style.FAINT, lw=0.5)
    ax.set_axisbelow(True)


def plot_shrinkage(posterior: Belief) -> Figure:
    """A line from each group's raw estimate to its posterior mean."""
    recipe = posterior.recipe
    if (estimates := recipe.raw_estimates()) is None:
        raise InputError("This model has no raw estimates by group, so nothing is shrunk.")
    name, raw = recipe.grouped[0], estimates[0]
    shrunk, labels = _centres(posterior, name), recipe.parameters[name].labels or ()
    figure, (ax,) = style.panels(size=(6.5, 4.8))
    weight = float(np.clip(5 / np.sqrt(len(raw)), 0.08, 1))
    lines = np.stack([np.broadcast_to([0, 1], (len(raw), 2)), np.c_[raw, shrunk]], axis=-1)
    ax.add_collection(LineCollection(lines, color=style.GREY, lw=1.2 * weight, alpha=weight))
    look = {"ms": 2 + 5 * weight, "mew": 0, "alpha": max(weight, 0.3)}
    ax.plot(np.zeros(len(raw)), raw, "s", color=style.LIKELIHOOD, **look)
    ax.plot(np.ones(len(raw)), shrunk, "o", color=style.POSTERIOR, **look)
    _name_points(ax, raw, labels)
    parts = (posterior.marginal(name, part) for part in chunks(len(labels), _VALUES_EACH))
    ax.set_xticks([0, 1], ["raw estimate", _centre_name(parts)])
    ax.set(xlim=(-0.45, 1.15), xlabel="each line is one group", ylabel=style.brief(name))
    return figure


def _name_points(ax: Axes, values: Array, labels: Sequence[object]) -> None:
    """From the top down, naming each point that has room; of many, only the extremes."""
    known = np.flatnonzero(np.isfinite(values))
    room, last = np.ptp(values[known]) / 30 if len(known) else 0.0, np.inf
    order = known[np.argsort(-values[known])]
    order = order if len(order) <= _MOST_NAMED else np.r_[order[:3], order[-3:]]
    for group, text in zip(order, style.distinct((labels[k] for k in order), 20), strict=True):
        if last - values[group] > room:
            last = values[group]
            ax.text(-0.04, last, text, ha="right", va="center", fontsize=8.5)
