"""What a regression family is.

It needs its links, its line of PyMC, and the same distribution in NumPy to predict from; the engine
does the rest. With `log_rows` it is faster, and takes group terms.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from cookbook.basics import Array
from cookbook.exact import Marginal
from cookbook.model.priors import Prior
from cookbook.model.statistics import Statistic
from cookbook.solutions.general import LogRows, Outcomes
from cookbook.solutions.kernels import Kernel


class Family(NamedTuple):
    title: str
    links: tuple[str, ...]
    """The default first."""
    kind: str | Mapping[str, str]
    """PyMC's name for the distribution, perhaps by link."""
    line: Callable[..., dict[str, Any]]
    """That distribution's arguments, from PyMC, the mean, and by name all else that it takes."""
    distribution: Callable[[Array, Array, Mapping[str, Any]], Marginal]
    """From the mean per unit of size, the size, and the rest by name."""
    statistics: Mapping[str, Statistic]
    log_rows: LogRows | None = None
    size: Literal["exposure", "trials", "nu", "se"] | None = None
    """The option that gives each row a known number."""
    scales: Mapping[str, Prior | None] = {}
    """Each with its default prior, if it is free of units."""
    outcomes: Outcomes = "numbers"
    kernel: type[Kernel] | None = None
    """A shortcut under the default link, worth having only where it measures faster."""
    linear: bool = False
    """Whether `line` and `distribution` take the linear predictor, in place of the mean."""
    gaussian: bool = False
    """Whether the noise is normal with one `sigma`, so that least squares solves it."""
    durations: bool = False
    zeros: Literal["inflated", "hurdle"] | None = None
    variants: Mapping[str, "Family"] = {}
    """What it becomes when the option of that name is a column or a prior."""

    @property
    def options(self) -> set[str | None]:
        own = {"flips": "success", "levels": "cutpoints"}.get(self.outcomes)
        zeros = ("zero", "zero_priors") if self.zeros else ()
        event = "event" if self.durations else None
        return {self.size, *self.scales, *self.variants, own, *zeros, event}
