"""The outcome of a prior or posterior predictive check."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from cookbook.arrays import Array
from cookbook.errors import InputError
from cookbook.options import one_of
from cookbook.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Replicates:
    """What is kept of the simulated data sets."""

    y: Array
    """The real outcomes."""
    examples: Array
    """A few of the simulated data sets, as rows."""
    expected: Array
    """Each observation's expected outcome, averaged over the draws."""
    observed: Array
    """By statistic and draw: one that uses residuals differs from draw to draw."""
    simulated: Array
    discrete: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictiveCheck(Verdict):
    """`table` has a row for each statistic: its observed value, the interval that holds 95% of its
    simulated values, and the two-sided probability of a value as extreme as the observed one."""

    replicates: Replicates
    """Empty if there are no data."""
    source: str
    """`"prior"` or `"posterior"`."""
    seed: int
    find_pit: Callable[[], Array] | None = None

    @cached_property
    def loo_pit(self) -> Array:
        """Where each outcome falls in its prediction from the others: uniform, if all is well."""
        self._require_data()
        if self.find_pit is None:
            raise InputError("LOO-PIT needs a posterior. Use exact().ppc() or sample().ppc().")
        return self.find_pit()

    def plot(self, kind: str = "overlay") -> Figure:
        """`"overlay"` of the real and the simulated data, `"statistics"` or `"loo-pit"`."""
        from cookbook.display.predictive import PLOTS

        self._require_data()
        return PLOTS[one_of(kind, PLOTS, "kind")](self)

    def _require_data(self) -> None:
        if not len(self.index):
            raise InputError(str(self))
