"""Models ranked by how well they predict."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from cookbook.display.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Table):
    """ArviZ's comparison table, best model first. A slice of it is a plain table again."""

    @classmethod
    def of(
        cls, frame: pd.DataFrame, ic: str, sentence: str, notes: Iterable[str], doubt: str
    ) -> Comparison:
        found = cls(frame)
        found.attrs.update(ic=ic, notes=(sentence, *notes), doubt=doubt)
        return found

    @property
    def sentence(self) -> str:
        """Whether the first model's lead over the second can be told from chance."""
        return self.notes[0]

    def plot(self) -> Figure:
        """Each model's elpd less the best one's, with the standard error of that difference."""
        from cookbook.display.comparisons import plot_comparison

        return plot_comparison(self)
