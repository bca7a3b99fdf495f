"""A model's expected outcome as a function of its data's columns, for averages over their rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from cookbook.basics import Array, Draws
from cookbook.exact import Support
from cookbook.inputs import Label
from cookbook.model.naming import Parameter
from cookbook.model.observations import Observations, unobserved
from cookbook.model.solution import Weights


@dataclass(frozen=True, eq=False)
class Response(ABC):
    outcome: str
    """What is expected, in words: "chance of low"."""
    support: Support
    frame: Any
    """A DataFrame of the columns that may be varied, for the fitted rows."""
    shares: Array
    """How much each row counts in an average."""

    @abstractmethod
    def is_category(self, column: str) -> bool: ...

    @abstractmethod
    def at(self, column: str, values: Any) -> Observations:
        """The rows, with other values in one column."""

    @abstractmethod
    def expected(self, draws: Draws, rows: Observations) -> Array:
        """As (rows, draws)."""

    def weights(self, mix: Any, rows: Observations, less: Observations | None) -> Weights | None:
        """For each row of `mix` @ (expected at `rows` - at `less`), if that is linear."""
        return None

    def require_smooth(self, column: str, low: Observations, high: Observations) -> None:
        """Refuse a slope where the outcome jumps, from rows a hair apart."""
        return None

    @property
    def notes(self) -> list[str]:
        return []


@dataclass(frozen=True, eq=False)
class GroupResponse(Response):
    """Where each group has a parameter of its own, the only column is `group`."""

    name: str
    labels: tuple[Label, ...]

    @classmethod
    def of(cls, name: str, meaning: str, parameter: Parameter) -> "GroupResponse":
        import pandas as pd

        labels = parameter.labels or ()
        frame = pd.DataFrame({"group": pd.Categorical(labels, labels)})
        return cls(meaning, parameter.support, frame, np.eye(1, len(labels))[0], name, labels)

    def is_category(self, column: str) -> bool:
        return True

    def at(self, column: str, values: Any) -> Observations:
        return unobserved({"group": values.cat.codes.to_numpy()})

    def expected(self, draws: Draws, rows: Observations) -> Array:
        return draws[self.name][rows.given["group"]]

    def weights(self, mix: Any, rows: Observations, less: Observations | None) -> Weights:
        return {self.name: np.eye(1, len(self.labels), rows.given["group"][0])}
