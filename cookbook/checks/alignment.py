"""Models can be compared only on the same observations, on the same scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from cookbook.basics import Array, InputError, listed
from cookbook.exact import Binomial, Marginal
from cookbook.inputs import Origin
from cookbook.model import Belief, Recipe, Stated

RESCALED = "The models transform the outcome differently, so each is scored on its original scale."
_ATOMS = "one gives a density where the other has a censored time or a hurdle's zero"
_SAME_DATA = "the same data; to transform the outcome, do so in a formula, as in log(y) ~ x"
_SAME_ROWS = (
    "the same rows, under the same labels, dropping from both any row that either has to drop"
)


def log_jacobians(posteriors: Mapping[str, Belief]) -> dict[str, Array] | None:
    """Refuse models of different observations.

    Returns what to add to each row's log density to put the models on one scale, or None if they
    are on one already.
    """
    likelihoods = {name: _likelihood(posterior) for name, posterior in posteriors.items()}
    discrete = {likelihood.discrete: name for name, likelihood in likelihoods.items()}
    if len(discrete) > 1:
        raise InputError(
            f"{discrete[True]!r} gives each outcome a probability and {discrete[False]!r} gives it "
            "a density, and the two cannot be compared. Compare models of counts with each other."
        )
    recipes = {name: posterior.recipe for name, posterior in posteriors.items()}
    _require_same_trials(likelihoods, recipes)
    if False in discrete:  # a censored time, or a zero behind a hurdle, has a probability
        atoms = {
            k: np.count_nonzero(m.atom(recipes[k].data.column("y"))) for k, m in likelihoods.items()
        }
        for first, second in combinations(atoms, 2):
            if atoms[first] != atoms[second]:
                raise _different(first, second, _ATOMS)
    tallies = {name: recipe.tally() for name, recipe in recipes.items()}
    first, *others = recipes
    odd = [name for name in others if not all(map(_same, tallies[first], tallies[name]))]
    if not odd:
        _require_same_rows(posteriors, {name: recipe.data.y for name, recipe in recipes.items()})
        return None
    for name in odd:
        ours, theirs = tallies[first][1].sum(), tallies[name][1].sum()
        if ours != theirs:
            raise InputError(
                f"{first!r} has {ours:,.0f} observations (each is {recipes[first].unit}), but "
                f"{name!r} has {theirs:,.0f} (each is {recipes[name].unit}). Fit both to the same "
                "rows, dropping from both any row that either has to drop."
            )
    if True in discrete:  # a probability has no Jacobian
        raise _different(first, odd[0], "their outcomes differ")
    originals = {name: recipe.original_outcomes() for name, recipe in recipes.items()}
    for name in others:
        if not _same(np.sort(originals[first][0]), np.sort(originals[name][0])):
            raise _different(first, name, "their outcomes differ")
    _require_same_rows(posteriors, {name: y for name, (y, _) in originals.items()})
    return {name: np.broadcast_to(terms, y.shape) for name, (y, terms) in originals.items()}


def _likelihood(posterior: Belief) -> Marginal:
    """At any one draw, to see what kind it is."""
    recipe = posterior.recipe
    return recipe.likelihood(posterior.joint_draws(1, np.random.default_rng(0)), recipe.data)


def _require_same_trials(likelihoods: dict[str, Marginal], recipes: dict[str, Recipe]) -> None:
    """3 successes of 10 and 3 of 20 are different observations."""
    trials = {
        k: np.ravel(m.n) for k, m in likelihoods.items() if isinstance(m, Binomial) and np.ndim(m.n)
    }
    for (first, ours), (second, theirs) in combinations(trials.items(), 2):
        if ours.sum() != theirs.sum():
            reason = f"they have {ours.sum():,.0f} and {theirs.sum():,.0f} trials"
            raise _different(first, second, reason)
        # Flips may be batched in any way. Whole counts must each be out of the same trials.
        (y, times), (other, _) = recipes[first].tally(), recipes[second].tally()
        if len(ours) == len(theirs) == times.sum() != ours.sum() and _same(y, other):
            a, b = (trials[k][np.lexsort((trials[k], recipes[k].data.y))] for k in (first, second))
            if not _same(a, b):
                raise _different(first, second, "the same counts are out of different trials")


def _require_same_rows(posteriors: Mapping[str, Belief], outcomes: Mapping[str, Array]) -> None:
    for first, second in combinations(posteriors, 2):
        y = [outcomes[first], outcomes[second]]
        if not _same(np.sort(y[0]), np.sort(y[1])):
            continue  # a coin's flips, batched differently, have no rows in common
        analyses = [posteriors[first].analysis, posteriors[second].analysis]
        if reason := _row_difference([first, second], analyses, y):
            raise _different(first, second, reason, _SAME_ROWS)


def _row_difference(names: list[str], analyses: list[Stated], outcomes: list[Array]) -> str | None:
    """Which rows only one of two analyses has, as a clause. Their sorted `outcomes` are equal.

    That does not show that the rows are the same, because outcomes can tie. Rows are known by their
    labels, and by their positions in what the user passed. Either may have been handed out afresh,
    so a difference counts only if the rows that share a key are evidently the same.
    """
    origins = [a.origin or Origin(np.empty(0, int)) for a in analyses]
    size = len(outcomes[0])
    y = [outcomes[0], np.empty(size)]  # equal to the last digit, whatever transform was undone
    y[1][np.argsort(outcomes[1])] = np.sort(outcomes[0])
    places = [pd.Index(np.delete(np.arange(size + o.dropped), o.gaps)) for o in origins]
    labels = [_labels(*each) for each in zip(analyses, origins, places, strict=True)]
    # Keys 0, 1, 2... may be a reset index, unless the analysis itself dropped the last rows.
    own = [not keys.equals(pd.RangeIndex(size)) for keys in labels]

    cut = [is_own or a.dropped > 0 for is_own, a in zip(own, analyses, strict=True)]
    noun, keys, alone = "row", labels, _unshared(labels, y, all(cut), origins)
    if all(own) and all(k.is_unique for k in labels) and labels[0].isin(labels[1]).all():
        same = np.array_equal(y[0], y[1][labels[1].get_indexer(labels[0])])
        return None if same else "rows with the same label have different outcomes"
    if alone is None and origins[0].dropped == origins[1].dropped:
        noun, keys, alone = "position", places, _unshared(places, y, True, origins)
    if alone is None:
        return None
    rows = [listed(f"{noun} {key}" for key in k[rows]) for k, rows in zip(keys, alone, strict=True)]
    return f"only {names[0]!r} has {rows[0]} and only {names[1]!r} has {rows[1]}"


def _labels(analysis: Stated, origin: Origin, places: pd.Index) -> pd.Index:
    labels = analysis.recipe.data.labels if origin.labels is None else origin.labels
    return places if labels is None else pd.Index(labels, tupleize_cols=False)


def _unshared(
    keys: list[pd.Index], y: list[Array], trusted: bool, origins: list[Origin]
) -> list[Array] | None:
    """Where each side has rows that the other lacks, if their keys mean the same on both."""
    if keys[0].equals(keys[1]):
        return None
    codes = np.split(pd.factorize(np.concatenate([k.to_numpy(object) for k in keys]))[0], 2)
    sides = [pd.DataFrame({"key": c, "y": values}) for c, values in zip(codes, y, strict=True)]
    ours, theirs = (s.assign(turn=s.groupby(["key", "y"]).cumcount()).reset_index() for s in sides)
    both = ours.merge(theirs, on=["key", "y", "turn"])
    shared = [both["index_x"].to_numpy(), both["index_y"].to_numpy()]
    alone = [np.delete(np.arange(len(ours)), rows) for rows in shared]
    if not len(alone[0]) or np.isin(codes[0][alone[0]], codes[1][alone[1]]).any():
        return None
    in_step = np.array_equal(y[0], y[1])
    if both.empty:  # other rows of one table, or the same rows under other labels
        return alone if trusted and keys[0].dtype == keys[1].dtype and not in_step else None
    if trusted or not in_step:
        return alone
    for name in set(origins[0].columns) & set(origins[1].columns):
        a, b = (np.asarray(origin.columns[name], object) for origin in origins)
        if np.array_equal(a[shared[0]], b[shared[1]]) and not np.array_equal(a, b):
            return alone
    return None


def _same(a: Array, b: Array) -> bool:
    """Up to the rounding of a transform that has been undone."""
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-13, atol=0)


def _different(first: str, second: str, reason: str, remedy: str = _SAME_DATA) -> InputError:
    return InputError(
        f"{first!r} and {second!r} were not fitted to the same observations: {reason}. Fit both to "
        f"{remedy}."
    )


@dataclass(frozen=True, eq=False)
class _Rows:
    name: str
    y: Array
    labels: pd.Index

    def order_of(self, other: Self) -> Array | None:
        """Where each of these rows is in `other`, if labels or positions settle that."""
        if self.labels.is_unique and other.labels.is_unique:
            order = other.labels.get_indexer(self.labels)
            if order.min() >= 0 and _same(self.y, other.y[order]):
                return order
        return np.arange(len(self.y)) if _same(self.y, other.y) else None


def paired(
    recipes: Mapping[str, Recipe], scores: Mapping[str, Array], original: bool
) -> dict[str, Array]:
    """The pointwise `scores` in one order, for models that have passed `log_jacobians`."""
    # A set is of models whose rows are matched for certain. Between sets, only sorting is left.
    sets: dict[_Rows, dict[str, Array]] = {}
    for name, recipe in recipes.items():
        y = recipe.original_outcomes()[0] if original else recipe.observations.y
        rows = _Rows(name, y, recipe.observations.index)
        for head, members in sets.items():
            if (order := head.order_of(rows)) is not None:
                members[name] = scores[name][order]
                break
        else:
            sets[rows] = {name: scores[name]}

    found: dict[str, Array] = {}
    uneven = []
    for head, members in sets.items():
        order = np.argsort(head.y, kind="stable")
        found |= {name: values[order] for name, values in members.items()}
        _, starts, ties = np.unique(head.y[order], return_index=True, return_inverse=True)
        values = np.array([found[name] for name in members])
        alike = np.isclose(values, values[:, starts[ties]], rtol=1e-9, atol=1e-9).all(axis=0)
        uneven.append(np.logical_or.reduceat(~alike, starts)[ties])
    # Tied outcomes may be paired in any order, so long as at most one set tells them apart.
    if np.sum(uneven, axis=0).max() > 1:
        first, second, *_ = (head.name for head in sets)
        raise InputError(
            f"{first!r} and {second!r} have the same outcomes in different orders, and some are "
            "tied, so their rows cannot be paired. Put the rows in one order, or keep their labels."
        )
    return {name: found[name] for name in recipes}
