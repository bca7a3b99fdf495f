"""Rank models of the same observations by how well they would predict new ones."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

from cookbook.basics import InputError, listed, told_apart
from cookbook.basics.tables import Table
from cookbook.checks import alignment, elpd
from cookbook.checks.elpd import Elpd, doubt
from cookbook.checks.pointwise import observed
from cookbook.model import Belief

_SMALL = 4  # a smaller difference matters little, whatever its error (Sivula and others, 2020)
_ROUGH = 100  # and with fewer observations the error tends to be too small (the same)


def ranked[P: Belief](
    models: Mapping[str, P], ic: str, score: Callable[[P], Elpd], by: str | None = None
) -> Table:
    recipes = {name: posterior.recipe for name, posterior in models.items()}
    for recipe in recipes.values():
        observed(recipe)
    jacobians = alignment.log_jacobians(models)
    results = {name: score(posterior) for name, posterior in models.items()}
    scores = {name: result.elpd_i.to_numpy() for name, result in results.items()}
    if by is not None:  # each row takes a share of its group's score, and so is paired as usual
        codes = {name: recipe.batches(by)[1] for name, recipe in recipes.items()}
        scores = {k: (scores[k] / np.bincount(codes[k]))[codes[k]] for k in scores}
    scores = {
        name: values + (jacobians[name] if jacobians else 0) for name, values in scores.items()
    }
    scores = alignment.paired(recipes, scores, original=bool(jacobians))
    size = min(int(recipe.observations.informative.sum()) for recipe in recipes.values())
    if by is not None:
        first, *others = alignment.paired(recipes, codes, original=bool(jacobians)).values()
        scores = {name: np.bincount(first, values) for name, values in scores.items()}
        size = first.max() + 1
        if any(
            np.unique([first, other], axis=1).shape[1] != size or other.max() + 1 != size
            for other in others
        ):
            raise InputError(
                f"The models' rows are not in the same groups of {by}. Fit each to one table."
            )
    # Stacking exponentiates the scores. Taking out each row's best changes neither the weights nor
    # the differences, and keeps an outlier from underflowing in every model at once.
    best = np.max(list(scores.values()), axis=0)
    aligned = {
        name: replace(  # type: ignore[call-arg]
            result,
            elpd=float(scores[name].sum()),
            se=elpd.standard_error(scores[name]),
            elpd_i=xr.DataArray(scores[name] - best, dims="observation"),
            pareto_k=result.pareto_k if result.warning else None,  # repaired rows are sound
        )
        for name, result in results.items()
    }
    with np.errstate(all="ignore"):
        table = arviz_stats.compare(aligned, round_to="none")
    doubts = [doubt(scores[name] - scores[table.index[0]], size) for name in table.index]
    table["p_worse"] = table["p_worse"].mask(list(map(bool, doubts)))
    sentence = _sentence(table, ic, doubts[1], size)
    if shaky := listed(repr(k) for k, p in models.items() if results[k].warning or not p.reliable):
        sentence += f" The ranking may be wrong, because the scoring of {shaky} is unreliable."
    notes = [f"{name}: {note}" for name, result in results.items() for note in result.notes]
    if jacobians:
        notes.append(alignment.RESCALED)
    found = Table(table)
    found.attrs.update(ic=ic, notes=(sentence, *notes), doubt=doubts[1])
    return found


def _sentence(table: pd.DataFrame, ic: str, doubt: str, size: int) -> str:
    best, second = table.index[:2]
    lead, error = abs(table["elpd_diff"].iloc[1]), table["dse"].iloc[1]
    if lead < 1e-9:
        return f"By {ic.upper()}, {best!r} and {second!r} score the same on these data."
    claim, (shown, se) = "scores highest", told_apart(lead, error)
    if lead <= error:
        meaning = f"is within its standard error ({se}), so the data do not tell them apart"
    elif doubt:
        meaning = f"cannot be told from chance, because {doubt}"
    elif lead <= 2 * error:
        meaning = f"exceeds its standard error ({se}) but not twice over, so it may be chance"
    elif lead < _SMALL:
        meaning = f"exceeds twice its standard error ({se}), but under {_SMALL} it matters little"
    else:
        claim = "predicts best"
        meaning = f"exceeds twice its standard error ({se}), so it is unlikely to be chance"
        if size < _ROUGH:
            meaning += f", though with under {_ROUGH} observations that error is rough"
    return (
        f"By {ic.upper()}, {best!r} {claim}. Its lead of {shown} in elpd over {second!r} {meaning}."
    )
