"""`plot(kind)`: which figures a result has, and which file draws each."""

import inspect
import textwrap
from importlib import import_module
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from cookbook.basics import InputError
from cookbook.drawing import style
from cookbook.exact import REAL
from cookbook.inference.engine import Engine
from cookbook.inputs import one_of
from cookbook.model import Belief

_OF_ANY_CHAINS = "trace", "rank", "autocorrelation", "ess"
# Each kind is drawn by a function of a module here, loaded late because ArviZ is slow to import.
_DRAWN_BY = {
    "posterior": ("densities", "plot_densities"),
    "predictive": ("predictions", "plot_predictive"),
    "line": ("line", "plot_line"),
    "groups": ("groups", "plot_groups"),
    **{kind: ("curves", f"plot_{kind}") for kind in ("survival", "levels")},
    "map": ("objective", "plot_objective"),
    **{kind: ("forest", f"plot_{kind}") for kind in ("forest", "coefficients", "shrinkage")},
    **{kind: ("optimisation", f"plot_{kind}") for kind in ("elbo", "stages")},
    **{kind: ("traces", f"plot_{kind}") for kind in (*_OF_ANY_CHAINS, "energy", "pairs")},
}


def plot_posterior(posterior: Belief, kind: str | None = None, **options: Any) -> Figure:
    valid = kinds(posterior)
    figure = _draw(posterior, valid[0] if kind is None else one_of(kind, valid, "kind"), options)
    return _marked(figure, posterior)


def plot_answer(
    posterior: Belief, names: list[str], question: Any, kind: str | None, **options: Any
) -> Figure:
    """Quantities with groups go side by side, and any others are densities."""
    grouped = [name for name in names if name in posterior.grouped]
    kind = one_of(kind or ("forest" if grouped else "posterior"), ("forest", "posterior"), "kind")
    if not options.keys() & {"parameter", "parameters"}:
        options["parameters"] = grouped[-1:] if grouped and kind == "forest" else names
    figure = _draw(posterior, kind, options)
    if question and len(figure.axes) == 1:
        (ax,) = figure.axes
        ax.set_xlabel(style.literal(textwrap.fill(question.axis, 60, max_lines=3)))
        if kind == "forest":
            ax.set_ylabel(style.brief(question.rows))
        if np.isfinite(question.none) and (
            kind == "forest" or ax.get_xlim()[0] < question.none < ax.get_xlim()[1]
        ):
            ax.axvline(question.none, color=style.GREY, lw=1, zorder=0)
    return _marked(figure, posterior)


def plot_analysis(engine: Engine, kind: str = "map", **options: Any) -> Figure:
    if kind != "map":
        raise InputError(
            f"kind is {kind!r}, but an analysis has only 'map'. The other plots belong to a "
            "posterior: use exact().plot(kind) or sample().plot(kind)."
        )
    return style.finished(_draw(engine, kind, options))


def kinds(posterior: Belief) -> list[str]:
    """The kinds that suit this posterior, with the one that suits it best first."""
    recipe, chains = posterior.recipe, getattr(posterior, "chains", None)
    profile, raw = recipe.profile(), recipe.raw_estimates() is not None
    locations = sum(recipe.parameters[name].support is REAL for name in recipe.scalars)
    suits = {
        "posterior": bool(posterior.rows),
        "forest": bool(posterior.rows),
        "shrinkage": raw and bool(recipe.grouped),
        "coefficients": locations > 1 or profile is not None,
        "line": profile is not None,
        "groups": profile is not None and "levels" in recipe.data.given,
        "survival": recipe.durations and bool(len(recipe.data)),
        "levels": profile is not None and bool(recipe.levels),
        "predictive": True,
        **dict.fromkeys(_OF_ANY_CHAINS, chains is not None),
        "energy": chains is not None and "energy" in chains.stats,
        "pairs": chains is not None and len(posterior.rows) > 1,
        **dict.fromkeys(("elbo", "stages"), hasattr(posterior, "elbo")),
    }
    if suits["survival"] or suits["levels"]:
        best = "survival" if suits["survival"] else "levels"
    elif suits["groups"] and (recipe.data.given["Z"] != 1).any():
        best = "groups"
    elif raw and recipe.grouped and len(posterior.rows) > (5 if recipe.scalars else 4):
        best = "forest"
    elif profile is not None:
        best = "line" if locations <= 2 or profile.new_data.shape[1] == 1 else "coefficients"
    else:
        best = "posterior"
    return sorted((kind for kind in suits if suits[kind]), key=lambda kind: kind != best)


def _draw(subject: Belief | Engine, kind: str, options: dict[str, Any]) -> Figure:
    """`parameter=` does for `parameters=`, and an unknown option lists the known ones."""
    module, name = _DRAWN_BY[kind]
    draw = getattr(import_module(f"cookbook.display.{module}"), name)
    known = dict(list(inspect.signature(draw).parameters.items())[1:])
    if "parameters" in known and "parameters" not in options:
        options = {"parameters" if k == "parameter" else k: v for k, v in options.items()}
    if not any(option.kind is option.VAR_KEYWORD for option in known.values()):
        for name in options.keys() - known.keys():
            takes = ", ".join(f"{option}=" for option in known) or "none"
            raise InputError(f"The {kind} plot has no option {name}=. It takes {takes}.")
    before = set(plt.get_fignums())
    try:
        return draw(subject, **options)
    except BaseException:  # or a notebook would show half a figure under the message
        for number in set(plt.get_fignums()) - before:
            plt.close(number)
        raise


def _marked(figure: Figure, posterior: Belief) -> Figure:
    if posterior.reliable:
        return style.finished(figure)
    note = next((note for note in posterior.notes if note.startswith("UNRELIABLE")), "UNRELIABLE")
    width, height = figure.get_size_inches()
    lines = textwrap.wrap(note, int(12 * width), max_lines=2, placeholder=" …")
    figure.set_size_inches(width, height + 0.2 * len(lines))
    figure.suptitle(style.literal("\n".join(lines)), color=style.RED, fontsize=9, fontweight="bold")
    return style.finished(figure)
