"""The data of an analysis, one observation a row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cookbook.basics.arrays import Array, Draws, firsts


@dataclass(frozen=True, eq=False)
class Observations:
    y: Array
    """The outcomes; NaN in rows that are yet to be predicted."""
    given: Mapping[str, Array] = field(default_factory=dict)
    """What the model takes as known about each row: its exposure, its predictors, its group."""
    labels: Sequence[Any] | None = None
    """What the user calls each row, if anything: a tuple or a pandas Index."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def index(self) -> Any:
        """The `labels`, or else the positions, as a pandas Index."""
        import pandas as pd

        labels = range(len(self)) if self.labels is None else self.labels
        return pd.Index(labels, tupleize_cols=False)

    @property
    def informative(self) -> Array:
        """Which rows say anything: not those with no trials or no exposure."""
        sizes = [self.given[name] for name in ("trials", "exposure", "size") if name in self.given]
        return sizes[0] > 0 if sizes else np.ones(len(self), bool)

    def take(self, rows: slice | Array) -> "Observations":
        labels = self.labels
        if isinstance(labels, tuple) and not isinstance(rows, slice):
            labels = tuple(labels[row] for row in rows)
        elif labels is not None:
            labels = labels[rows]  # type: ignore[index]
        given = {name: values[rows] for name, values in self.given.items()}
        return Observations(self.y[rows], given, labels)

    def followed_by(self, more: "Observations") -> "Observations":
        given = {name: np.append(values, more.given[name]) for name, values in self.given.items()}
        return Observations(np.append(self.y, more.y), given)

    def column(self, name: str) -> Array:
        """`"y"`, or one of `given`, upright, so that it broadcasts against a row of draws."""
        return (self.y if name == "y" else self.given[name])[:, None]

    def distinct(self) -> tuple["Observations", Array]:
        """The rows that differ, and for every row its place among those: a coin has only two."""
        if any(values.ndim > 1 for values in self.given.values()):
            return self, np.arange(len(self))
        places = np.zeros(len(self), int)
        for values in (self.y, *self.given.values()):
            if (values != values[:1]).any():
                codes = np.searchsorted(np.unique(values), values)
                keys = codes * len(self) + places
                places = np.searchsorted(np.unique(keys), keys) if places.any() else codes
        return self.take(firsts(places)), places


@dataclass(frozen=True, eq=False, kw_only=True)
class Scenario(Observations):
    """New data whose outcomes can only be simulated, and all at once."""

    simulate: Callable[[Draws, np.random.Generator], tuple[Sequence[Any], Array | None, Array]]
    """Gives the rows' labels, their expected outcomes if those are known, and new outcomes."""
    discrete: bool


def unobserved(given: Mapping[str, Array], labels: Sequence[Any] | None = None) -> Observations:
    """Rows to predict at."""
    return Observations(np.full(len(next(iter(given.values()))), np.nan), given, labels)
