"""A model's own rows, with one column set to other values, and its expected outcome over them."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cookbook.analysis.asking.answer import MOST_DRAWS, Answer, Quantity, Question
from cookbook.analysis.asking.tracing import Term
from cookbook.analysis.posterior import Posterior
from cookbook.basics import InputError, listed
from cookbook.basics.arrays import Array, Draws, draw_count, take_draws, tracked_chunks
from cookbook.inputs import Label, one_of, read_rows, show
from cookbook.inputs.formula.frames import Levels, levels, matched_codes, numbers
from cookbook.model import Parameter
from cookbook.model.response import Response

_MOST_CELLS, _FEW_VALUES = 500, 12
_EVALUATIONS = 200_000_000  # of a row at a draw; past this, fewer draws are used
_FEWEST_DRAWS = 1000


@dataclass(frozen=True, eq=False)
class Rows:
    posterior: Posterior
    response: Response
    column: str
    by: str | None

    @classmethod
    def of(cls, posterior: Posterior, column: Any, by: Any, options: dict[str, Any]) -> Rows:
        posterior = posterior.root
        takes = inspect.signature(posterior.recipe.response).parameters
        for name in options.keys() - takes.keys():
            raise InputError(f"{name}= does not apply to cb.{posterior.recipe.name}. Leave it out.")
        response = posterior.recipe.response(**options)
        names = list(response.frame)
        if not names or not response.shares.any():
            raise InputError(
                "The model has no predictor, or no rows to average over. Use derive()."
            )
        column = names[0] if column is None and len(names) == 1 else column
        one_of(column, names, "The column")
        if by is not None and one_of(by, names, "by") == column:
            raise InputError(f"by is {by!r} too. Name another column, or leave it out.")
        return cls(posterior, response, column, by)

    @property
    def values(self) -> pd.Series:
        return self.response.frame[self.column]

    @property
    def is_category(self) -> bool:
        coded = self.response.is_category(self.column)
        return coded or bool(np.isin(numbers(self.values), (0, 1)).all())

    def _levels(self, column: str, remedy: str) -> Levels:
        values = self.response.frame[column]
        if not self.response.is_category(column) and (count := values.nunique()) > _FEW_VALUES:
            raise InputError(
                f"{column} is a measurement with {count:,} values, and no category. {remedy}."
            )
        return levels(values, sort=True)

    def settings(self, at: Any) -> dict[Label, Any]:
        """By label, the column as it is then."""
        at = at if at is None or np.ndim(at) else [at]
        if at is not None and not len(at):
            raise InputError("at is empty. Name at least one value, or leave it out.")
        if at is not None and not self.response.is_category(self.column):
            chosen = read_rows({"at": at})["at"].tolist()
            return {int(x) if x.is_integer() else x: np.full(len(self.values), x) for x in chosen}
        found = self._levels(self.column, "Pass the values that you want, as in at=[1, 2]")
        places: Any = range(len(found.labels))
        if at is not None:
            places = matched_codes(pd.Series(list(at), name=self.column), found.labels)
        if min(places) < 0:
            raise InputError(
                f"No fitted row has {self.column} = {show(list(at)[np.argmin(places)])}. Its "
                f"levels are {listed(map(show, found.labels), 12)}."
            )
        self.require_room(len(places), "Choose some with at=")
        first, index = np.unique(found.codes, return_index=True)[1], self.values.index
        return {
            found.labels[j]: self.values.iloc[np.full(len(index), first[j])].set_axis(index)
            for j in places
        }

    def require_room(self, count: int, remedy: str) -> None:
        if (count := count * self.width) > _MOST_CELLS:
            raise InputError(
                f"That makes {count:,} averages, and the limit is {_MOST_CELLS}. {remedy}."
            )

    @cached_property
    def cells(self) -> tuple[Sequence[Label], sparse.csc_array]:
        """The levels of `by`, if any, and the matrix that averages the rows of each."""
        shares, labels, codes = self.response.shares, list[Label](), np.zeros(len(self.values), int)
        if self.by:
            found = self._levels(self.by, "Cut it into bands with pandas.cut, and fit those")
            labels, codes = list(found.labels), found.codes
        if not (totals := np.bincount(codes, shares)).all():
            raise InputError(
                f"No row with {self.by} = {show(labels[totals.argmin()])} has any trials. Remove "
                "those rows."
            )
        return labels, sparse.csc_array((shares / totals[codes], codes, np.arange(len(codes) + 1)))

    @property
    def strata(self) -> Sequence[Label]:
        return self.cells[0]

    @property
    def width(self) -> int:
        """How many averages each setting has."""
        return len(self.strata) or 1

    def labels(self, own: Sequence[Label]) -> tuple[Label, ...] | None:
        both = tuple(f"{a},{b}" for a in own for b in self.strata)
        return both or tuple(own or self.strata) or None

    def answer(
        self,
        name: str,
        parameter: Parameter,
        pairs: Sequence[tuple[Any, Any]],
        mix: Any,
        question: Question,
    ) -> Answer:
        """A pair is the column's values, and any whose expected outcome is to be taken off."""
        response, posterior = self.response, self.posterior

        def rows(pair: tuple[Any, Any]) -> list[Any]:
            return [None if x is None else response.at(self.column, x) for x in pair]

        def averages(draws: Draws, pair: tuple[Any, Any]) -> Iterator[Array]:
            more, less = rows(pair)
            for part in tracked_chunks(draw_count(draws), len(more), "Averaging"):
                found = response.expected(some := take_draws(draws, part), more)
                yield mix @ (found if less is None else found - response.expected(some, less))

        terms, solve = [], posterior.recipe.combination
        for pair in pairs:
            more, less = rows(pair)
            if less is not None:
                response.require_smooth(self.column, less, more)
            if (weights := response.weights(mix, more, less)) is not None:
                each = ({k: w[j] for k, w in weights.items()} for j in range(mix.shape[0]))
                terms += [Term(parameter.support.bounds, np.inf, w, solve=solve) for w in each]
        linear = len(terms) == len(pairs) * mix.shape[0]

        def values(draws: Draws) -> Array:
            if linear:
                found = np.array([term.at(draws) for term in terms])
            else:
                found = np.vstack([np.hstack(list(averages(draws, pair))) for pair in pairs])
            return found if parameter.labels else found[0]

        cost = sum(x is not None for pair in pairs for x in pair) * len(self.values)
        size = int(np.clip(_EVALUATIONS // cost // 200 * 200, _FEWEST_DRAWS, MOST_DRAWS))
        found = {name: Quantity(parameter, values, terms * linear)}
        size = MOST_DRAWS if linear else size
        return Answer(posterior.analysis, posterior, found, size, question, response.notes)
