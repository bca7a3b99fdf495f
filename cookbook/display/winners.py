"""A decision as a figure: who is likely to be best, and by how much each beats the baseline."""

from textwrap import fill, shorten
from typing import Any, Protocol

from matplotlib.figure import Figure

from cookbook.basics.tables import Table
from cookbook.drawing import style
from cookbook.drawing.density import draw_body, draw_curve, points, window
from cookbook.drawing.style import BLUE, GREEN, GREY, RED, SKY
from cookbook.exact import Marginal
from cookbook.inputs import Label
from cookbook.model import Belief

_MOST_SHOWN = 25


class Decision(Protocol):
    posterior: Belief
    parameter: str
    best: str
    labels: tuple[Label, ...]
    ranked: tuple[Label, ...]
    baseline: Label
    choice: Label
    rope: tuple[float, float] | None
    prob: float
    p_best: dict[Label, float]
    contrasts: Table

    def difference(self, a: object, b: object) -> Marginal: ...


def plot_decision(decision: Decision) -> Figure:
    labels = list(decision.ranked if len(decision.labels) > 2 else decision.labels)
    shown = labels[:_MOST_SHOWN]
    figure, (left, right) = style.panels(1, 2, (9, max(3, 1.2 + 0.25 * len(shown))))
    _chances(left, decision, shown)
    if len(shown) < len(labels):
        left.set_title(f"The best {len(shown)} of {len(labels):,} groups", fontsize="medium")
    band = f"{style.percent(decision.prob)} interval"
    if len(labels) == 2:
        _density(right, decision, band)
    else:
        right.sharey(left)
        _intervals(right, decision, shown, band)
    right.locator_params(axis="x", nbins=5)
    right.axvline(0, color=GREY, linewidth=1)
    if decision.rope:
        right.axvspan(*decision.rope, color=GREEN, alpha=0.15, lw=0, label="practically equal")
    figure.legend(loc="outside lower right", ncols=4, frameon=False, fontsize="small")
    if notes := decision.posterior.notes:
        text = style.literal(fill(shorten(" ".join(notes), 230), 120))
        figure.suptitle(text, color=RED, size="small")
    return style.finished(figure)


def _chances(ax: Any, decision: Decision, shown: list[Label]) -> None:
    chances, choice = [decision.p_best[label] for label in shown], decision.choice
    colours = [BLUE if label == choice else SKY for label in shown]
    bars = ax.barh(range(len(shown)), chances, height=0.6, color=colours)
    ax.bar_label(bars, [f"{chance:.3f}" for chance in chances], padding=3, fontsize="small")
    ax.set_yticks(range(len(shown)), style.distinct(shown))
    ax.set(xlim=(0, 1.15 * max(chances)), ylim=(len(shown) - 0.4, -0.6), ylabel="group")
    ax.set_xlabel(style.literal(f"probability of the {decision.best} {decision.parameter}"))


def _density(ax: Any, decision: Decision, band: str) -> None:
    base, name = decision.baseline, decision.parameter
    (rival,) = (label for label in decision.labels if label != base)
    gap = decision.difference(base, rival)
    low, high = gap.interval(decision.prob)
    terms = [f"{style.literal(name)}[{label}]" for label in style.distinct([rival, base], 24)]
    minus = "\n− " if len("".join(terms)) > 30 else " − "
    ax.set(xlabel=minus.join(terms), ylabel="density", yticks=[])
    if low == high:
        ax.axvline(low, color=BLUE, linewidth=3, label="posterior")
        return
    x = points(gap, window(gap))
    if not draw_body(ax, gap, x, [(low, high)], BLUE, band):  # a histogram needs no curve
        draw_curve(ax, x, gap.pdf(x), color=BLUE, label="posterior")
    ax.set_ylim(bottom=0)


def _intervals(ax: Any, decision: Decision, shown: list[Label], band: str) -> None:
    rows = [row for row, label in enumerate(shown) if label != decision.baseline]
    contrasts = decision.contrasts.loc[[shown[row] for row in rows]]
    low, high = contrasts["difference_lb"], contrasts["difference_ub"]
    ax.hlines(rows, low, high, color=BLUE, label=band)
    ax.plot(contrasts["difference"], rows, "o", color=BLUE, markersize=4, label="median")
    if decision.baseline in shown:
        ax.plot(0, shown.index(decision.baseline), "D", color=GREY, markersize=5, label="baseline")
    ax.tick_params(labelleft=False)
    name = style.literal(decision.parameter)
    ax.set_xlabel(f"{name} − {name}[{style.brief(decision.baseline)}]")
