"""`means` and `effect`: which averages each one compares, and how it is put in words."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from cookbook.analysis.asking.answer import Answer, Question, estimate
from cookbook.analysis.asking.derive import quantity
from cookbook.analysis.asking.rows import Rows
from cookbook.analysis.posterior import Posterior
from cookbook.basics import InputError, to_uncertainty
from cookbook.basics.arrays import Array
from cookbook.exact import POSITIVE, REAL, UNIT
from cookbook.inputs import Label, one_of
from cookbook.inputs.formula.frames import numbers
from cookbook.model import Parameter

_ONE_MORE = "as it is", "1 higher"
_SCALES = {
    "difference": lambda a, b: b - a,
    "ratio": lambda a, b: b / a,
    "odds_ratio": lambda a, b: b / (1 - b) * ((1 - a) / a),
}


def means(posterior: Posterior, column: Any, by: Any, at: Any, options: dict[str, Any]) -> Answer:
    rows = Rows.of(posterior, column, by, options)
    return _means(rows, rows.settings(at))


def effect(
    posterior: Posterior,
    column: Any,
    by: Any,
    scale: str,
    at: Any,
    baseline: Any,
    options: dict[str, Any],
) -> Answer:
    rows, scale = Rows.of(posterior, column, by, options), one_of(scale, _SCALES, "scale")
    outcome, support = rows.response.outcome, rows.response.support
    if scale == "ratio" and support is REAL:
        raise InputError(
            f"The {outcome} may be zero or negative in this model, so a ratio has no meaning. Use "
            'scale="difference"; or, for an outcome that is always positive, family="gamma" or '
            '"lognormal".'
        )
    if scale == "odds_ratio" and support is not UNIT:
        raise InputError(
            f'The {outcome} is no chance, so it has no odds. Use scale="difference" or "ratio".'
        )
    if rows.is_category or at is not None:
        settings = rows.settings(at)
    elif baseline is not None:
        raise InputError(
            f"{rows.column} is a measurement, so it has no baseline. Pass at=[from, to]."
        )
    elif scale == "difference":
        return _slope(rows)
    else:
        settings = dict(zip(_ONE_MORE, numbers(rows.values) + np.c_[[0, 1]], strict=True))
    if len(names := [str(label) for label in settings]) < 2:
        raise InputError(
            f"An effect compares two values of {rows.column} or more. Pass them in at=."
        )
    if baseline is not None and at is None:  # as the column itself spells it
        (baseline,) = rows.settings([baseline])
    base = 0 if baseline is None else names.index(one_of(str(baseline), names, "baseline"))
    return _contrast(rows, settings, base, scale)


def _over(rows: Rows) -> str:
    """How the average is taken, unless there is nothing else to average over."""
    if rows.by:
        return f", averaged over the fitted rows of each {rows.by}"
    alone = rows.response.frame.shape[1] == 1 and rows.is_category
    return "" if alone else ", averaged over the fitted rows"


def _set(rows: Rows, label: Label) -> str:
    return f"{rows.column} {'' if label in _ONE_MORE else '= '}{label}"


def _within(rows: Rows, place: int) -> str:
    return f" where {rows.by} is {rows.strata[place % rows.width]}" if rows.strata else ""


def _means(rows: Rows, settings: dict[Label, Any]) -> Answer:
    outcome, own = rows.response.outcome, list(settings)

    def sentence(answer: Answer, prob: float) -> str:
        def clause(j: int) -> str:
            where = f"{_set(rows, own[j // rows.width])}{_within(rows, j)}"
            return f"{estimate(answer.marginal('mean', j), prob)} with {where}"

        return f"The {outcome} is {_some(clause, len(own) * rows.width)}."

    title = f"The {outcome} at each {rows.column}{_over(rows)}"
    question = Question(title, outcome, ", ".join(filter(None, [rows.column, rows.by])), sentence)
    parameter = Parameter(rows.response.support, rows.labels(own))
    pairs = [(x, None) for x in settings.values()]
    return rows.answer("mean", parameter, pairs, rows.cells[1], question)


def _slope(rows: Rows) -> Answer:
    """By central differences, with steps that stay within the data, and are small beside x."""
    x, outcome = numbers(rows.values), rows.response.outcome
    if not np.ptp(x):
        raise InputError(f"{rows.column} never varies, so it has no slope. Pass at=[from, to].")
    step = np.maximum(1e-5 * np.clip(np.abs(x), 1e-4 * x.std(), x.std()), 8 * np.spacing(np.abs(x)))
    high, low = np.minimum(x + step, x.max()), np.maximum(x - step, x.min())
    rows.require_room(1, "Leave out by=")

    def sentence(answer: Answer, prob: float) -> str:
        names = list(answer)
        slopes = _some(lambda j: estimate(answer[names[j]], prob) + _within(rows, j), len(names))
        return f"For each unit of {rows.column}, the {outcome} changes on average by {slopes}."

    axis = f"change in the {outcome} per unit of {rows.column}"
    question = Question(f"The {axis}{_over(rows)}", axis, rows.by or "", sentence, 0)
    mix = rows.cells[1] @ sparse.diags_array(1 / (high - low))
    return rows.answer("effect", Parameter(REAL, rows.labels([])), [(high, low)], mix, question)


def _contrast(rows: Rows, settings: dict[Label, Any], base: int, scale: str) -> Answer:
    means, own, width = _means(rows, settings), list(settings), rows.width
    outcome, noun = rows.response.outcome, scale.replace("_", " ")
    others = np.delete(np.arange(len(own) * width).reshape(-1, width), base, axis=0).ravel()
    bases = base * width + others % width
    rivals = [label for label in own if label != own[base]]
    labels = rows.labels(rivals * (len(rivals) > 1))

    def compared(mean: Array) -> Array:
        found = _SCALES[scale](mean[bases if width > 1 else base], mean[others])
        return found if labels else found[0]

    def sentence(answer: Answer, prob: float) -> str:
        def clause(j: int) -> str:
            start, end = (means.marginal("mean", places[j]) for places in (bases, others))
            spread = float(np.ptp(start.interval(prob)))
            before, after = to_uncertainty(start.median(), end.median(), spread=spread)
            size = estimate(answer[list(answer)[j]], prob)
            where = f"{_set(rows, own[others[j] // width])}{_within(rows, j)}"
            article = "an" if noun[0] == "o" else "a"
            return f"from {before} to {after} with {where}, {article} {noun} of {size}"

        changes = _some(clause, len(others), "; ")
        return f"Against {_set(rows, own[base])}, the {outcome} goes {changes}."

    against = f"{rivals[0]} against {own[base]}" if len(rivals) == 1 else f"against {own[base]}"
    axis = f"{noun} in the {outcome}: {rows.column} {against}"
    by = ", ".join(filter(None, [rows.column * (len(rivals) > 1), rows.by]))
    none, baseline = float(scale != "difference"), None if rows.by else own[base]
    question = Question(f"The {axis}{_over(rows)}", axis, by, sentence, none, baseline)
    parameter = Parameter(REAL if scale == "difference" else POSITIVE, labels)
    found = quantity(means, "effect", compared)._replace(parameter=parameter)
    return Answer(means.analysis, means, {"effect": found}, question=question)


def _some(clause: Callable[[int], str], count: int, joint: str = ", ") -> str:
    said = [clause(j) for j in range(min(count, 6))]
    said += [f"so on for {count - 6:,} more"] * (count > 6)
    return said[0] if count == 1 else f"{joint.join(said[:-1])}{joint}and {said[-1]}"
