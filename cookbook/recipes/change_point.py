"""A series whose level changes once, at a time that is not known.

    y ~ family(before) until the change, and family(after) from then on

The `change` is as likely to fall in any gap between two times as in any other. Given the gap, each
side is a conjugate update of its own count and total, so the posterior is a sum over the gaps.
"""

import datetime
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from cookbook.analysis import Analysis
from cookbook.basics import InputError, counted
from cookbook.basics.arrays import Array, Draws, draw_count, whole
from cookbook.exact import Discrete, Marginal, Normal
from cookbook.inputs import Missing, Origin, one_of, read_flips, read_rows
from cookbook.model import Declare, Form, Parameter, Profile, Recipe, priors, statistics
from cookbook.model.choices import Role, choose, choose_noise
from cookbook.model.observations import Observations, unobserved
from cookbook.model.solution import Groups
from cookbook.solutions.conjugate import CHANCE, RATE
from cookbook.solutions.gaps import OverGaps

_LEVELS = {
    "poisson": (Role.RATE, priors.Jeffreys()),
    "bernoulli": (Role.PROBABILITY, priors.Beta(1, 1)),
    "normal": (Role.LOCATION, priors.Flat()),
}
_PAIRS = {"poisson": RATE, "bernoulli": CHANCE}


def change_point_model(outcome: Any, ends: Any, times: Any, family: str, **prior: Declare) -> Any:
    """The outcomes are in order of time, and `ends` holds the last row before each time."""
    import pymc as pm

    with pm.Model(coords={"observation": range(len(outcome)), "time": times}) as model:
        outcome = pm.Data("outcome", outcome, dims="observation")
        ends = pm.Data("ends", ends, dims="time")
        before = prior["before_prior"]("before")
        after = prior["after_prior"]("after")
        levels = pm.math.stack([before, after])[:, None]
        if family == "poisson":
            scores = pm.logp(pm.Poisson.dist(levels), outcome)
        elif family == "bernoulli":
            scores = pm.logp(pm.Bernoulli.dist(levels), outcome)
        else:
            sigma = prior["sigma_prior"]("sigma")
            scores = pm.logp(pm.Normal.dist(levels, sigma), outcome)
        by_time = scores[1].sum() + (scores[0] - scores[1]).cumsum()[ends]
        pm.Deterministic("chance_of_change", pm.math.softmax(by_time), dims="time")
        pm.Potential("y", pm.math.logsumexp(by_time) - pm.math.log(ends.size))
    return model


def reduced_model(
    totals: Any, rows: Any, misfit: Any, family: str, origin: Any, **prior: Declare
) -> Any:
    """For each gap: both sides' totals and numbers of rows, and any squares about their means."""
    import pymc as pm

    with pm.Model() as model:
        levels = pm.math.stack([prior["before_prior"]("before"), prior["after_prior"]("after")])
        if family == "poisson":
            by_gap = (totals * pm.math.log(levels) - rows * levels).sum(axis=1)
        elif family == "bernoulli":
            failures = (rows - totals) * pm.math.log(1 - levels)
            by_gap = (totals * pm.math.log(levels) + failures).sum(axis=1)
        else:
            sigma, means = prior["sigma_prior"]("sigma"), totals / pm.math.maximum(rows, 1)
            squares = misfit + (rows * (levels - origin - means) ** 2).sum(axis=1)
            by_gap = -rows.sum(axis=1) * pm.math.log(sigma) - squares / sigma**2 / 2
        pm.Potential("y", pm.math.logsumexp(by_gap))
    return model


def change_point(
    y: object,
    time: object = None,
    family: Literal["poisson", "normal", "bernoulli"] = "poisson",
    prior: priors.Prior | None = None,
    *,
    sigma: float | priors.Prior | None = None,
    missing: Missing = "raise",
) -> Analysis:
    """Estimate the level `before` and `after` one change, and the first time after it, `change`.

    `time` holds numbers or dates, in any order. By default it is a Series' index of dates or rising
    numbers, or else each row's position. Dates are counted in days from the first.

    `prior` is for each level: by default `Jeffreys()` for counts, `Beta(1, 1)` for flips and
    `Flat()` for measurements, whose noise `sigma` is a number or a prior, by default `Jeffreys()`.

    >>> change_point([5, 7, 6, 1, 0, 1], time=range(2001, 2007)).exact()["change"].mode()
    2004.0
    """
    role, default = _LEVELS[one_of(family, _LEVELS, "family")]
    time = _index_of(y) if time is None else time
    epoch = None if (dates := _dates(time)) is None else dates.min()
    data, origin = _read(y, time, family, missing, epoch)
    if len(times := np.unique(data.given["time"])) < 2:
        raise InputError(f"y has {counted(len(times), 'time')}, but a change needs two. Add data.")
    if (level := choose(prior, default, "prior", role)).known:
        raise InputError(f"prior is {prior!r}, which leaves nothing to change. Give it some width.")
    chosen = {"before": level, "after": level}
    if family == "normal":
        chosen["sigma"] = choose_noise(sigma, priors.Jeffreys())
    elif sigma is not None:
        raise InputError(f'sigma= does not apply to family="{family}". Pass family="normal".')
    return Analysis(ChangePoint(data, chosen, family, times[1:], epoch), origin.dropped, origin)


def _read(y: Any, time: Any, family: str, missing: str, epoch: Any) -> tuple[Observations, Origin]:
    read = partial(read_rows, missing=missing)
    own = read_flips(y, missing=missing, name="y") if family == "bernoulli" else read({"y": y})
    gaps, size = Origin.of(own).gaps, len(own) + own.dropped
    if family == "bernoulli":  # as numbers, under the same labels and with the same gaps
        flips = np.insert(own["y"], gaps - np.arange(len(gaps)), np.nan)
        y = type(y)(flips, y.index) if hasattr(y, "iloc") else flips
    rows = read({"y": y, "time": range(size) if time is None else _days(time, epoch)})
    hint = 'For measurements, pass family="normal".'
    values = rows.counts("y", hint) if family == "poisson" else rows["y"]
    return Observations(values, {"time": rows["time"]}), Origin.of(rows)


def _index_of(y: Any) -> Any:
    """Sorting a table shuffles its row numbers, so those that do not rise are not times."""
    if not hasattr(y, "iloc") or (y.index.dtype.kind not in "iuf" and _dates(y.index) is None):
        return None
    if y.index.is_monotonic_increasing or _dates(y.index) is not None:
        return y.index
    if y.index.name is not None:
        raise InputError(f"y is not in order of {y.index.name}, which may be its time. Pass time=.")
    return None


def _dates(time: Any) -> Any:
    """As pandas holds them, or None if these are no dates."""
    first = np.ravel(time)[0] if np.size(time) else None
    if not (isinstance(first, datetime.date | np.datetime64) or hasattr(first, "to_timestamp")):
        return None
    import pandas as pd

    values = time if np.ndim(time) else [time]
    periods = isinstance(first, pd.Period)
    return pd.PeriodIndex(values).to_timestamp() if periods else pd.to_datetime(values)


def _days(time: Any, epoch: Any) -> Any:
    if (dates := _dates(time)) is None:
        return time
    if epoch is None:
        raise InputError("time holds dates, but the fitted times are numbers. Pass numbers.")
    return (dates - epoch) / np.timedelta64(1, "D")


@dataclass(frozen=True, eq=False, repr=False)
class ChangePoint(Recipe):
    family: str
    times: Array
    """Those that the change may be: every one but the first."""
    epoch: Any = None

    function = change_point
    unit = "one row of the series"
    meanings = {
        "change": "first time at the new level",
        "before": "level before it",
        "after": "level from then on",
    }

    @property
    def description(self) -> str:
        title = self.family if self.family == "normal" else self.family.title()
        days = "" if self.epoch is None else f", with time in days from {self.epoch}"
        rows = counted(len(self.data), "observation")
        change = "equally likely beforehand in each gap between times"
        return f"a {title} model of one change in {rows}, {change}{days.removesuffix(' 00:00:00')}"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return super().parameters | {"change": Parameter()}

    def data_arguments(self) -> dict[str, Any]:
        time = self.data.given["time"]
        if self.epoch is not None:
            time = self.epoch + np.rint(time * 86_400e6).astype("m8[us]").astype(object)
        return {"y": self.data.y, "time": time, "family": self.family}

    def joined(self, y: object, time: object = None, *, missing: Missing = "raise") -> Any:
        given = _index_of(y) if time is None else time
        more, origin = _read(y, given, self.family, missing, self.epoch)
        new, old = more.given["time"], np.unique(self.data.given["time"])
        if time is None and np.isin(new, range(len(new) + origin.dropped)).all():  # only positions
            if self.epoch is not None or np.diff(old).min() != 1:
                raise InputError("The new rows have no times of their own. Pass time=.")
            more = Observations(more.y, {"time": new + old[-1] + 1})
        return replace(self, data=self.data.followed_by(more)).data_arguments(), origin.dropped

    @cached_property
    def _in_order(self) -> tuple[Array, Array]:
        """The rows by time, and how many of them come before each of the `times`."""
        order = np.argsort(self.data.given["time"], kind="stable")
        return order, np.searchsorted(self.data.given["time"][order], self.times)

    def model(self) -> partial[Any]:
        order, counts = self._in_order
        y = self.data.y[order] if self.family == "normal" else whole(self.data.y[order])
        data: dict[str, Any] = {"outcome": y, "ends": counts - 1, "times": self.times}
        return partial(change_point_model, **data, family=self.family, **self.declared)

    def _outcome(self, level: Array, draws: Draws) -> Marginal:
        pair = _PAIRS.get(self.family)
        return pair.given(1, level) if pair else Normal(level, draws["sigma"])

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        early = rows.column("time") < draws["change"]
        return self._outcome(np.where(early, draws["before"], draws["after"]), draws)

    def latent(self, draws: Draws, groups: Groups = slice(None)) -> dict[str, Marginal]:
        y, counts = self.data.y[self._in_order[0], None], self._in_order[1]
        early, late = (self._outcome(draws[k], draws).logpdf(y) for k in ("before", "after"))
        by_time = early.cumsum(axis=0)[counts - 1] + late[::-1].cumsum(axis=0)[::-1][counts]
        return {"change": Discrete(self.times, by_time.T)}

    def population(self, draws: Draws) -> dict[str, Marginal]:
        return {"change": Discrete(self.times, np.zeros((draw_count(draws), len(self.times))))}

    @cached_property
    def solution(self) -> OverGaps | None:
        pair, prior = _PAIRS.get(self.family), self.priors["before"].prior
        if not (pair.earlier(prior) if pair else isinstance(prior, priors.Normal | priors.Flat)):
            return None
        return OverGaps(self.data, self.priors, pair, self.times, *self._in_order)

    def reduction(self) -> Form | None:
        if (solved := self.solution) is None:
            return None
        model = partial(reduced_model, family=self.family, origin=solved.origin, **self.declared)
        (totals, rows), misfit = solved.sums, solved.misfit
        form = self.reduced(model, solved.log_constant, totals=totals.T, rows=rows.T, misfit=misfit)
        # A change by either end gives the posterior thin arms, which long steps would miss.
        return replace(form, acceptance=0.9)

    @property
    def why_inexact(self) -> str:
        return f"{self.priors['before']} is not conjugate"

    def new_rows(self, time: Any = None) -> Observations:
        """By default, at the last time."""
        time = time["time"] if hasattr(time, "columns") else time
        days = self.times[-1] if time is None else _days(time, self.epoch)
        return unobserved({"time": read_rows({"time": days})["time"]})

    def profile(self, predictor: str | None = None) -> Profile:
        import pandas as pd

        time, name = self.data.given["time"], one_of(predictor or "time", ["time"], "predictor")
        grid = np.unique(np.quantile(time, np.linspace(0, 1, 200), method="nearest"))
        return Profile(name, time, self.data.y, grid, pd.DataFrame({name: grid}), "y")

    def statistics(self) -> dict[str, statistics.Statistic]:
        order = self._in_order[0]

        def autocorrelation(y: Array, residuals: Array) -> Array:
            """A trend, or a second change, leaves neighbouring residuals alike."""
            return (residuals[..., order[1:]] * residuals[..., order[:-1]]).mean(axis=-1)

        spread = {} if self.family == "bernoulli" else {"dispersion": statistics.dispersion}
        return {"autocorrelation": autocorrelation, **spread}
