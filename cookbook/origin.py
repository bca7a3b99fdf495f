"""Which of the user's rows an analysis holds, so that two can be shown to hold different ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cookbook.arrays import Array
from cookbook.inputs import Rows


@dataclass(frozen=True, eq=False)
class Origin:
    gaps: Array
    """The positions, among the rows given, of those that were left out."""
    labels: Any = None
    """Of the rows that were kept, if they came with any."""
    columns: Mapping[Any, Any] = field(default_factory=dict)
    """Their other values, by name."""

    @classmethod
    def of(cls, rows: Rows) -> "Origin":
        index = next((c.index for c in rows._given.values() if c.index is not None), None)
        if rows._kept is None:
            return cls(np.empty(0, int), index)
        labels = None if index is None else np.fromiter(index, object)[rows._kept]
        return cls(np.delete(np.arange(len(rows) + rows.dropped), rows._kept), labels)

    @property
    def dropped(self) -> int:
        return len(self.gaps)
