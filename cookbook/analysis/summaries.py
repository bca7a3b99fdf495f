"""A posterior as a table: of its parameters, or of what it predicts at new rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cookbook.basics import listed
from cookbook.basics.arrays import Array, chunks, draw_count, tracked_chunks
from cookbook.exact import Marginal, hpd
from cookbook.inputs import one_of
from cookbook.model import Observations
from cookbook.model.naming import Names, chosen, interval_names, spelt_out

if TYPE_CHECKING:
    from cookbook.analysis.posterior import Posterior
    from cookbook.basics.tables import Table

type Columns = dict[str, Array]

_NODES = 1000  # about how many values stand behind one marginal, for sizing chunks
_GLANCED = 4_000_000  # draws of a parameter's groups
_NO_MEAN = (
    "PyMC has no formula for this mean, so it is the new outcomes' average, with no interval."
)
_NEW_GROUP = (
    "Where new_group is true, no fitted group was named, so one is drawn from the population."
)


def summary(posterior: Posterior, prob: float, kind: str, parameters: Names) -> Table:
    every = posterior.parameters
    asked = chosen(every, parameters, posterior.usual)
    if parameters is None:
        return _summary(posterior, prob, kind, asked, _left_out(posterior, asked))
    owners = dict.fromkeys(name if name in every else posterior.rows[name][0] for name in asked)
    return _summary(posterior, prob, kind, list(owners), []).loc[spelt_out(every, asked)]


def glance(posterior: Posterior) -> Table:
    """The summary, less any groups that would take long to draw, or too much memory."""
    sampled, usual = posterior.sampled, posterior.usual
    most = _GLANCED / draw_count(sampled) if sampled else np.inf
    few = [k for k in usual if k in sampled or len(posterior.parameters[k].labels or ()) <= most]
    return _summary(posterior, 0.95, "eti", few or usual, _left_out(posterior, few or usual))


def _left_out(posterior: Posterior, shown: Sequence[str]) -> list[str]:
    reasons = defaultdict(list)
    for name in (name for name in posterior.parameters if name not in shown):
        crowd = posterior.recipe.priors or name in posterior.usual
        reasons["so many groups" if crowd else "a value for each observation"].append(name)
    return [
        f"Not shown, as having {why}: {listed(names)}. Ask with summary(parameters={names[0]!r})."
        for why, names in reasons.items()
    ]


def _summary(
    posterior: Posterior, prob: float, kind: str, shown: Sequence[str], last_notes: list[str]
) -> Table:
    from cookbook.basics.tables import table

    shortest = one_of(kind, ("eti", "hdi"), "kind") == "hdi"
    names, blocks, tied = ["mean", "sd", "median", *interval_names(kind, prob)], [], list[bool]()
    width = draw_count(posterior.sampled) if posterior.sampled else _NODES
    for name in shown:
        labels, parts = posterior.parameters[name].labels, []
        for part in tracked_chunks(1 if labels is None else len(labels), width, "Summarising"):
            marginal = posterior.marginal(name, part)
            ends = marginal.shortest(prob) if shortest else marginal.interval(prob)
            tied += _tied(marginal, prob).tolist() if shortest else []
            parts.append(np.vstack([marginal.mean(), marginal.std(), marginal.median(), *ends]))
        if parts:
            columns = dict(zip(names, np.hstack(parts), strict=True))
            blocks.append(posterior._annotated(name, columns))

    # Beside rows that are known through draws, an exact one has no Monte Carlo error.
    none, found = np.nan if posterior.sampled else 0, {}
    for key in dict.fromkeys([*names, *(key for block in blocks for key in block)]):
        each = (block.get(key, np.full(len(block["mean"]), none)) for block in blocks)
        found[key] = np.concatenate([np.empty(0), *each])
    rows = spelt_out(posterior.parameters, shown)
    notes = [*posterior.notes, *posterior._remarks(shown)]
    if ties := listed(rows[place] for place in np.flatnonzero(tied)):
        notes.append(f"The shortest interval is not unique for {ties}: others are as short.")
    return table(found, rows, notes + last_notes)


def _tied(marginal: Marginal, prob: float) -> Array:
    """Noise breaks every tie among draws, so they go by the exact answer if there is one."""
    known = getattr(marginal, "exact", marginal)
    tied = np.zeros_like(marginal.mean(), bool) if known is None else hpd.tied(known, prob)
    return np.atleast_1d(tied)


def predictions(posterior: Posterior, rows: Observations, prob: float) -> Table:
    from cookbook.basics.tables import table

    labels, forecast = posterior.forecaster(rows)
    values, notes = np.empty((6, len(labels))), posterior.notes
    for part in tracked_chunks(len(labels), _NODES, "Predicting"):
        expected, new = forecast(part)
        if expected is None:
            mean, notes = (new.mean(), np.nan, np.nan), [*posterior.notes, _NO_MEAN]
        else:
            mean = expected.mean(), *expected.interval(prob)
        values[:, part] = np.vstack(np.broadcast_arrays(*mean, new.std(), *new.interval(prob)))
    names = "mean", "mean_lb", "mean_ub", "sd", "new_lb", "new_ub"
    columns: Columns = dict(zip(names, values, strict=True))
    if posterior.recipe.durations or (posterior.recipe.levels and "X" in rows.given):
        columns |= _further(posterior, rows, prob)
    if "levels" in rows.given:
        columns["new_group"] = unseen = (rows.given["levels"] == -1).any(axis=1)
        notes = notes + [_NEW_GROUP] * bool(unseen.any())
    return table(columns, labels, notes)


def _further(posterior: Posterior, rows: Observations, prob: float) -> Columns:
    """The recipe's `further_predictions`, and after them all, their intervals."""
    from cookbook.checks.empirical import Empirical

    size, middles, ends = draw_count(posterior.sampled), defaultdict(list), defaultdict(list)
    draws = posterior.joint_draws(size, np.random.default_rng(0))
    for part in chunks(len(rows), size):
        for name, values in posterior.recipe.further_predictions(draws, rows.take(part)).items():
            each = Empirical(values)
            middles[name].append(each.median() if name == "median" else each.mean())
            for end, column in zip(("lb", "ub"), each.interval(prob), strict=True):
                ends[f"{name}_{end}"].append(column)
    return {name: np.concatenate(parts) for name, parts in (middles | ends).items()}
