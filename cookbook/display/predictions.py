"""The distribution of a new observation, named for what it is."""

import inspect
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cookbook.basics import InputError, counted
from cookbook.drawing import style
from cookbook.drawing.density import draw_body, draw_curve, label_axes, points, window
from cookbook.exact import Marginal, single
from cookbook.inputs import probability
from cookbook.model import Belief, Observations, Scenario

_MOST_PANELS, _MOST_STACKED, _MOST_BARS = 12, 3, 120


def plot_predictive(posterior: Belief, prob: float = 0.95, **new_row: Any) -> Figure:
    """A panel for each new row. `new_row` holds the arguments of `predict`, such as `trials=10`."""
    wanted = inspect.signature(posterior.recipe.new_rows)
    named = [name for name, p in wanted.parameters.items() if p.kind is not p.POSITIONAL_ONLY]
    options = ", ".join(f"{name}=" for name in named).replace("by_name=", "your pm.Data")
    try:
        wanted.bind(**new_row)
    except TypeError as mismatch:
        takes = ", ".join(filter(None, ["prob=", options]))
        raise InputError(f"The predictive plot takes {takes} here ({mismatch}).") from None
    rows, prob = posterior.recipe.new_rows(**new_row), probability(prob, "prob")
    labels, forecast = posterior.forecaster(rows)
    if not len(labels):
        raise InputError(f"There is no row to predict. Pass at least one, with {options}.")
    each = [rows.take(slice(row, row + 1)) for row in range(min(len(labels), _MOST_PANELS))]
    lines, columns = (len(each), 1) if len(each) <= _MOST_STACKED else style.grid(len(each))
    size = max(7, 3.7 * columns), 1.4 + 2.2 * lines
    figure, axes = style.panels(lines, columns, size, len(each))
    own = isinstance(rows, Scenario)
    unnamed = len(labels) == 1 if own else rows.labels is None
    names = None if unnamed else style.distinct(labels[: len(each)], 24)
    subject, *others = set(map(_subject, each))
    whose = "" if others or subject.startswith("new") else f" for {subject}"
    for place, (ax, row) in enumerate(zip(axes, each, strict=True)):
        draw_predictive(ax, single(forecast(slice(place, place + 1))[1]), prob, whose)
        ax.set_xlabel(_subject(row))
        if names is not None:
            noun = "row" if own or "X" in row.given else "group"
            style.title(ax, f"{noun} {names[place]}\n{ax.get_title()}")
    if not others:
        ends = [ax.get_xlim() for ax in axes]
        for ax in axes:
            ax.set_xlim(np.min(ends), np.max(ends))
    style.legend_below(figure)
    style.note_omitted(figure, len(each), len(labels), "rows", options)
    return figure


def _subject(row: Observations) -> str:
    """What is predicted. A study's estimate is not its true effect, nor a count its chance."""
    given = {name: values[0] for name, values in row.given.items()}
    if "se" in given:
        estimate = f"a new group's estimate, at a standard error of {given['se']:.3g}"
        return estimate if given["se"] else "a new group's true effect"
    what = "new observation"
    if "trials" in given:
        what = f"successes in {counted(given['trials'], 'trial')}"
    elif "exposure" in given:
        what = f"events in an exposure of {given['exposure']:,.6g}"
    return what + ", in a new group" * bool(np.any(given.get("levels", given.get("group")) == -1))


def draw_predictive(ax: Axes, predictive: Marginal, prob: float = 0.95, whose: str = "") -> None:
    low, high = predictive.interval(prob)
    start, end = window(predictive)
    yes_or_no = predictive.discrete and predictive.sf(1) < 1e-12  # which has no use for an interval
    band = "predictive" if yes_or_no else f"{style.percent(prob)} predictive interval{whose}"
    if predictive.discrete:
        step = max(1, int(end - start) // _MOST_BARS)
        x = np.arange(2) if yes_or_no else np.arange(np.ceil(start), np.floor(end) + 1, step)
        chances, inside = predictive.pdf(x), yes_or_no | ((x >= low) & (x <= high))
        # A single stepped outline draws many times faster than a bar for each count.
        edges = np.repeat(x, 4) + np.tile([-0.4, -0.4, 0.4, 0.4], len(x)) * step
        for kept, alpha, label in ((True, 0.25, None), (inside, 0.7, band)):
            outline = np.outer(chances * kept, [0, 1, 1, 0]).ravel()
            ax.fill_between(edges, outline, color=style.GREEN, alpha=alpha, lw=0, label=label)
        margins = np.array([x[0] - 0.7 * step, x[-1] + 0.7 * step])
        label_axes(ax, margins, 1.08 * chances.max(), "new observation", "probability", whole=True)
        ends = [f"{low:,.0f}", f"{high:,.0f}"]
    else:
        x = points(predictive, (start, end))
        x = x[x > 0] if (none := predictive.atom(0.0)) else x
        top = draw_body(ax, predictive, x, [(low, high)], style.GREEN, band)
        top = top or draw_curve(ax, x, predictive.pdf(x), color=style.GREEN, lw=2.2)
        label_axes(ax, x, 1.08 * top, "new observation", "density")
        ends = style.numbers(low, high)
        ends[1] += f"; 0 has a chance of {none:.2g}" * bool(none)
    said = f"{style.percent(prob)}: {' to '.join(ends)}"
    style.title(ax, f"The chance of a 1 is {predictive.mean():.3g}" if yes_or_no else said)
