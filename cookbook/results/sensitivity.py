"""The same conclusion under several priors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cookbook.phrases import listed
from cookbook.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cookbook.posteriors.base import Posterior


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sensitivity(Verdict):
    """`table` has a row for each parameter under each prior. Its `shift` is how far the median
    moved, in sds of the original posterior, and `width` is the interval's, over the original's.

    `ok` says only that the conclusion holds still. See `conflict` too.
    """

    posteriors: Mapping[str, Posterior]
    conflict: Verdict
    prob: float

    def plot(self) -> Figure:
        """The median and interval under each prior, for the parameters that move the most."""
        from cookbook.display.comparisons import plot_sensitivity

        return plot_sensitivity(self)

    def _context(self) -> list[str]:
        """What each of the other priors was, and whether the original one fits the data."""
        if not self.posteriors:
            return []
        (_, original), *others = self.posteriors.items()
        before, lines = original.recipe.priors, []
        for label, posterior in others:
            after = posterior.recipe.priors.items()
            changes = [f"{name} ~ {choice}" for name, choice in after if choice != before.get(name)]
            if power := getattr(posterior.recipe, "power", None):
                changes = [
                    f"the priors on {listed(original.recipe.scalable)}, to the power {power:g}"
                ]
            lines.append(f"{label}: {listed(changes) or 'no change'}")
        return [*lines, str(self.conflict)]

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self._context()])

    def _repr_html_(self) -> str:
        from cookbook.display.tables import paragraphs

        return super()._repr_html_() + paragraphs(self._context())
