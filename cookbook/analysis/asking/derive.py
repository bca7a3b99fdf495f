"""New rows of a posterior, from functions of its parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from cookbook.analysis.asking.answer import Answer, Quantity, order_of
from cookbook.analysis.asking.tracing import Term
from cookbook.analysis.posterior import Posterior
from cookbook.basics import Array, Draws, InputError, draw_count
from cookbook.exact import REAL
from cookbook.inputs import one_of
from cookbook.model import Parameter

_MOST_TRACED = 500  # groups of one parameter
_TRIAL = 101  # draws, on which a function is first tried. A prime, unlike most numbers of groups


def derive(posterior: Posterior, functions: Mapping[str, Any]) -> Answer:
    if not functions:
        raise InputError("Name what to derive, as in derive(odds=lambda p: p / (1 - p)).")
    answer = posterior
    for name, function in functions.items():
        if name in answer.parameters or name in answer.rows:
            raise InputError(f"There is a {name} already. Choose another name.")
        if not callable(function):
            raise InputError(
                f"{name} is {function!r:.60}, but it must be a function of the draws, such as "
                f"lambda draws: 2 * draws[{next(iter(posterior))!r}]."
            )
        done = answer.quantities if isinstance(answer, Answer) and answer is not posterior else {}
        found = quantity(answer, name, function)
        answer = Answer(posterior.analysis, posterior, {**done, name: found})
    assert isinstance(answer, Answer)
    return answer


def quantity(posterior: Posterior, name: str, function: Callable[..., Any]) -> Quantity:
    """Any groups are labelled as in the first parameter read that has as many."""
    values = partial(_values, posterior, name, function)
    trial = posterior.joint_draws(_TRIAL, np.random.default_rng(0))
    found = values(trial, read := list[str]())
    theirs = (posterior.parameters[k].labels or () for k in read)
    labels = next((k for k in theirs if len(k) == len(found)), tuple(range(len(found))))
    terms = _traced(posterior, function, trial, np.atleast_2d(found))
    bounds = [end for term in terms for end in term.bounds] or REAL.bounds
    support = Term((min(bounds), max(bounds))).support
    return Quantity(Parameter(support, labels if found.ndim > 1 else None), values, terms)


def _values(
    posterior: Posterior,
    name: str,
    function: Callable[..., Any],
    draws: Draws,
    read: list[str] | None = None,
) -> Array:
    def given(parameter: str) -> Array:
        if read is not None:
            read.append(parameter)
        return draws[parameter].astype(float)  # a copy, which the function may change

    with np.errstate(all="ignore"):
        found = np.asarray(_call(function, _ByName(posterior, given)))
    if found.dtype.kind not in "biuf" or found.ndim > 2 or found.shape[-1:] != (draw_count(draws),):
        raise InputError(
            f"{name} gave {found.dtype} values of shape {found.shape} from {draw_count(draws):,} "
            "draws, but it must give a number for each draw, along the last axis. Over groups, "
            "use axis=0."
        )
    if (undefined := ~np.isfinite(found)).any():
        raise InputError(
            f"{name} is NaN or infinite in {undefined.mean():.2%} of the draws, as the log or the "
            "root of a negative number would be. Define it wherever the parameters may lie."
        )
    return found.astype(float)


@dataclass(frozen=True)
class _ByName(Mapping[str, Array]):
    """By parameter, with a row for each group; or by the name of a row of the summary."""

    posterior: Posterior
    given: Callable[[str], Array]

    def __getitem__(self, key: str) -> Array:
        if key in self.posterior.parameters:
            return self.given(key)
        rows = self.posterior.rows
        name, place = rows[one_of(key, [*self, *rows], "A name in derive()")]
        return self.given(name)[place]

    def __iter__(self) -> Iterator[str]:
        return iter(self.posterior.parameters)

    def __len__(self) -> int:
        return len(self.posterior.parameters)


def _call(function: Callable[..., Any], draws: _ByName) -> Any:
    """With the parameters that its arguments name; or, if it has just one other, with them all."""
    arguments = inspect.signature(function).parameters.values()
    if any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
        return function(**draws)
    names = [argument.name for argument in arguments if argument.default is argument.empty]
    if len(names) == 1:
        with suppress(IndexError):  # as in lambda p: p["p[A]"]
            if names[0] in draws.posterior.parameters:
                return function(draws[names[0]])
        try:
            return function(draws)
        except TypeError as error:  # arithmetic on them all means that one was meant, and misspelt
            if _ByName.__name__ not in str(error):
                raise
    return function(**{name: draws[name] for name in names})


def _traced(
    posterior: Posterior, function: Callable[..., Any], draws: Draws, found: Array
) -> list[Term]:
    """Nothing, unless the stand-ins get through and agree with what the draws gave."""

    def given(name: str) -> Array:
        if len((labels := posterior.parameters[name].labels) or ()) > _MOST_TRACED:
            raise TypeError
        terms = [[_leaf(posterior, name, place)] for place in range(len(labels or [0]))]
        return np.array(terms if labels else terms[0], object)

    try:
        terms = list(map(Term.of, np.ravel(_call(function, _ByName(posterior, cache(given))))))
    except Exception:  # it has run on numbers, so only the stand-ins can be at fault
        return []
    agree = len(terms) == len(found) and all(map(partial(_holds, draws), terms, found))
    return terms if agree else []


def _holds(draws: Draws, term: Term, values: Array) -> bool:
    slack, (low, high) = 1e-9 * np.abs(values).max(), term.bounds
    if values.min() < low - slack or values.max() > high + slack:
        return False
    error = 0 if term.weights is None else np.abs(term.at(draws) - values).max()
    return not error > slack + 1e-6 * np.ptp(values)


def _leaf(posterior: Posterior, name: str, place: int) -> Term:
    support, labels = posterior.parameters[name]
    while isinstance(posterior, Answer):
        if name in posterior.quantities:
            terms = posterior.quantities[name].terms
            return terms[place] if terms else Term(support.bounds)
        posterior = posterior.source
    known = posterior.known(name, place if labels else slice(None))
    bounds, choice = support.bounds, posterior.prior_on(name)
    if choice and (choice.bounded or choice.known):
        bounds = tuple(choice.distribution.ppf(np.array([0, 1])))
    weights = {name: np.eye(1, len(labels), place)[0] if labels else np.array(1.0)}
    order = order_of(known) if known else np.inf
    return Term(bounds, order, weights, solve=posterior.recipe.combination)
