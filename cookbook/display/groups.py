"""A multilevel regression along one predictor: each group's own line, beside the typical one."""

from collections.abc import Iterable

import numpy as np
from matplotlib.figure import Figure

from cookbook.basics import InputError
from cookbook.display.line import draw_rows, is_categorical
from cookbook.drawing import style
from cookbook.inputs import one_of
from cookbook.model import Belief

_MOST_PANELS = 20


def plot_groups(
    posterior: Belief,
    predictor: str | None = None,
    by: str | None = None,
    groups: Iterable[object] | None = None,
    prob: float = 0.95,
    data: bool = True,
) -> Figure:
    """A panel for each of the `groups` of the factor `by`, with any other factor's effects at zero.

    Other predictors are held at the group's own median or commonest level.
    """
    by, labels, profile_of = posterior.recipe.group_profiles(predictor, by)
    names = [str(label) for label in labels]
    asked = names if groups is None else [groups] if np.isscalar(groups) else list(groups)
    places = [names.index(one_of(str(k), names, "a group")) for k in asked[:_MOST_PANELS]]
    if not places:
        raise InputError("groups is empty. Name at least one, or leave it out.")
    rows, columns = style.grid(len(places), 5 if len(places) > 9 else 3)
    size = max(7, 1 + 1.9 * columns), 1.6 + (1.7 if rows > 1 else 2.6) * rows
    figure, axes = style.panels(rows, columns, size, len(places))
    band = f"{style.percent(prob)} for its mean"
    for ax, place, title in zip(
        axes, places, style.distinct((labels[k] for k in places), 18), strict=True
    ):
        profile = profile_of(place)
        own, typical = (
            posterior.predict(profile.new_data, prob=prob, group_effects=effects)
            for effects in (profile.group, False)
        )
        x = grid = np.asarray(profile.grid)
        if levels := is_categorical(profile):
            x, turned = np.arange(len(grid)), {"rotation": 45, "ha": "right"}
            ax.set_xticks(
                x, style.distinct(grid, 12), **turned if grid.dtype.kind not in "fiu" else {}
            )
        ax.fill_between(
            x, own["mean_lb"], own["mean_ub"], color=style.POSTERIOR, alpha=0.25, lw=0, label=band
        )
        ax.plot(x, own["mean"], color=style.POSTERIOR, lw=1.8, label=f"this {style.brief(by, 20)}")
        ax.plot(
            x, typical["mean"], color=style.ORANGE, lw=1.4, ls="--", label="with no group effect"
        )
        if data:
            draw_rows(ax, profile.x, profile.y, grid if levels else None, "")
        style.title(ax, title)
        if ax is not axes[0]:
            ax.sharey(axes[0])
    for place, ax in enumerate(axes):
        ax.tick_params(labelleft=place % columns == 0)
        ax.set_xlabel(style.brief(profile.name, 22) * (place >= len(axes) - columns))
    figure.supylabel(style.brief(profile.outcome, 45), fontsize=10)
    style.legend_below(figure)
    style.note_omitted(figure, len(places), len(asked), "groups", "groups=")
    if len(posterior.recipe.predictors) > 1:
        figure.set_label("Other predictors are at each group's own median or commonest level.")
    return figure
