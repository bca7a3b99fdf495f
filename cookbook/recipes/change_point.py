"""A series whose level changes once, at a time that is not known.

    y ~ family(before) until the change, and family(after) from then on

The `change` is as likely to fall in any gap between two times as in any other. Given the gap, each
side is a conjugate update of its own count and total, so the posterior is a sum over the gaps.
"""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from scipy import special

from cookbook.analysis import Analysis
from cookbook.basics import ImproperPosterior, InputError, counted
from cookbook.basics.arrays import Array, Draws, Values, chunks, draw_count, log_sum, whole
from cookbook.exact import LOG_2PI, POSITIVE, Discrete, Marginal, Normal, average, pointwise
from cookbook.exact.hpd import no_single_mode
from cookbook.exact.peaks import Landmark, maximise
from cookbook.inputs import Missing, Origin, one_of, read_flips, read_rows
from cookbook.model import Declare, Parameter, Profile, Recipe, Update, priors, statistics
from cookbook.model.choices import Role, choose, choose_noise, require_proper_scale
from cookbook.model.observations import Observations, unobserved
from cookbook.model.solution import Groups, Solution
from cookbook.solutions.conjugate import CHANCE, RATE, Conjugacy
from cookbook.solutions.location import Bell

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
    def solution(self) -> "OverGaps | None":
        pair, prior = _PAIRS.get(self.family), self.priors["before"].prior
        if not (pair.earlier(prior) if pair else isinstance(prior, priors.Normal | priors.Flat)):
            return None
        return OverGaps(self.data, self.priors, pair, self.times, *self._in_order)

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


@dataclass(frozen=True, eq=False, repr=False)
class OverGaps(Solution):
    """A node is a gap and a value of sigma, which is 1 in a family that has none."""

    pair: Conjugacy | None
    """None for measurements."""
    times: Array
    order: Array
    counts: Array

    def __post_init__(self) -> None:
        level, n = self.priors["before"], len(self.data)
        if not (level.prior.proper or self._sums[1].all()):
            raise ImproperPosterior(
                f"The posterior is improper: one side may have no rows, and {level} has infinite "
                f"mass. Pass a proper prior, such as prior=cb.{level.role.example} in your units."
            )
        if not self.pair:
            require_proper_scale(
                self.priors["sigma"],
                growth_at_zero=-np.inf if self._misfit.all() else n - 2,
                decay=n - 2 * (not level.prior.proper),
                at_zero="one step fits the rows exactly",
                at_infinity=f"{counted(n, 'row')} cannot bound the noise",
            )

    @cached_property
    def _origin(self) -> float:
        """Measurements are taken from their middle, so that squares of them keep their digits."""
        return 0.0 if self.pair else float(np.median(self.data.y))

    @cached_property
    def _y(self) -> Array:
        return self.data.y[self.order] - self._origin

    @cached_property
    def _sums(self) -> Array:
        """The totals, and the numbers of rows, by side and gap."""
        sums, n = np.r_[0, self._y.cumsum()], self.counts
        return np.array([[sums[n], sums[-1] - sums[n]], [n, len(self.data) - n]])

    @cached_property
    def _misfit(self) -> Array:
        """By gap, the sum of squares about each side's mean. Rounding error counts as none."""
        (total, n), squares = self._sums, np.sum(self._y**2)
        found = squares - (total**2 / np.maximum(n, 1)).sum(axis=0)
        return found * (found > 1e-13 * squares)

    def _bell(self, total: Array, n: Array, sigma: Array) -> Bell:
        mean = self._origin + total / np.maximum(n, 1)
        return Bell(0, mean, POSITIVE.free(n) - 2 * np.log(sigma))

    def _level(self, prior: priors.Prior, total: Array, n: Array, sigma: Array) -> Any:
        """Its posterior."""
        if self.pair and (earlier := self.pair.earlier(prior)):
            return self.pair.updated(*earlier, total, n)
        return self._bell(total, n, sigma).posterior(*_normal(prior))

    def _by_gap(self, log_sigma: Array, prior: priors.Prior | None = None) -> Array:
        """The log evidence, by sigma and gap."""
        u, prior, rows = log_sigma[:, None], prior or self.priors["before"].prior, len(self._y)
        total, n = self._sums[:, :, None]
        if self.pair and (earlier := self.pair.earlier(prior)):
            sides = self.pair.log_evidence(*earlier, total, n)
            rest = self.pair.log_constant(self._y, np.ones(rows)) + np.zeros_like(u)
        else:
            sides = self._bell(total, n, np.exp(u)).log_evidence(*_normal(prior))
            rest = -rows * (u + LOG_2PI / 2) - self._misfit * np.exp(-2 * u) / 2
        return sides.sum(axis=0) + rest - np.log(len(self.times))

    def _in_chunks(self, function: Callable[[Array], Array], log_sigma: Array) -> Array:
        parts = chunks(len(log_sigma), 4 * len(self.times))
        return np.concatenate([function(log_sigma[part]) for part in parts])

    @cached_property
    def _noise(self) -> Update:
        sizes = [x.std() for x in (np.diff(self._y), self._y) if len(x)]
        marks = [Landmark(np.log(size), len(self.data) ** -0.5) for size in sizes if size]
        prior = priors.Point(1) if self.pair else self.priors["sigma"].prior
        evidence = partial(self._in_chunks, lambda u: log_sum(self._by_gap(u)))
        return Update(prior, POSITIVE, evidence, marks)

    @cached_property
    def _nodes(self) -> tuple[Array, Array, Array]:
        """Log weights, gaps and sigmas."""
        log_sigma, log_weights = self._noise.nodes()
        log_sigma, log_weights = log_sigma[log_weights > -40], log_weights[log_weights > -40]
        joint = log_weights[:, None] + special.log_softmax(self._by_gap(log_sigma), axis=1)
        row, gap = np.nonzero(joint > -40)
        return joint[row, gap], gap, np.exp(log_sigma[row])

    def _at(self, time: Values, gap: Array, sigma: Array, less: Any = (0, 0)) -> Any:
        """The posterior of the level at these times, `less` a total and a number of rows."""
        early = time < self.times[gap]
        total, n = (np.where(early, *sums[:, gap]) for sums in self._sums)
        return self._level(self.priors["before"].prior, total - less[0], n - less[1], sigma)

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        log_weights, gap, sigma = self._nodes
        if name == "change":
            chances = np.bincount(gap, np.exp(log_weights), len(self.times))
            return Discrete(self.times, np.log(np.maximum(chances, 1e-300)))
        if name == "sigma":
            return self._noise.marginal
        return average(log_weights, self._at(-np.inf if name == "before" else np.inf, gap, sigma))

    @property
    def log_normaliser(self) -> float:
        return self._noise.log_evidence

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        sigma = self._noise.marginal.rvs(n, rng)
        gaps = partial(Discrete, np.arange(len(self.times)))
        gap = self._in_chunks(lambda u: gaps(self._by_gap(u)).rvs(seed=rng), np.log(sigma))
        before, after = (self._at(time, gap, sigma).rvs(n, rng) for time in (-np.inf, np.inf))
        return self._named(before, after, sigma, gap)

    def _named(self, before: Values, after: Values, sigma: Values, gap: Values) -> Draws:
        noise = dict.fromkeys(self.unknown("sigma"), sigma)
        return {"before": before, "after": after, **noise, "change": self.times[gap]}

    def scores(self, rows: Observations) -> pointwise.Scores:
        log_weights, gap, sigma = self._nodes

        def some(part: slice) -> pointwise.Scores:
            y, at = rows.column("y")[part], partial(self._at, rows.column("time")[part], gap, sigma)
            if self.pair:
                return self.pair.scores(y, 1, at(), at((y, 1))).averaged(log_weights)
            return pointwise.normal(y, sigma, at()).averaged(log_weights)

        return pointwise.Scores(*np.hstack([*map(some, chunks(len(rows), len(gap)))]))

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        log_weights, gap, sigma = (values[self._nodes[0] > -20] for values in self._nodes)
        level, pair = self._at(rows.column("time"), gap, sigma), self.pair
        new = pair.under(1, level) if pair else Normal(level.mu, np.hypot(level.sigma, sigma))
        return average(log_weights, level), average(log_weights, new)

    def map(self) -> dict[str, Values]:
        return self._highest(self.priors["before"].prior, self._noise.prior)

    def mle(self) -> dict[str, Values]:
        flat = choose(priors.Flat(), priors.Flat(), "prior", self.priors["before"].role)
        return self._highest(flat.prior, priors.PowerLaw(0))

    def _highest(self, prior: priors.Prior, noise: priors.Prior) -> dict[str, Values]:
        total, n = self._sums[:, :, None]

        def profile(u: Array) -> tuple[Array, Array]:
            """The best levels. Likelihood × prior there is the evidence × their own density."""
            level = self._level(prior, total, n, np.exp(u)[:, None])
            peak = self.pair.peak(level) if self.pair else level.mu
            return peak, self._by_gap(u, prior) + level.logpdf(peak).sum(axis=0)

        def best(u: Array) -> Array:
            return profile(u)[1].max(axis=1) + noise.log_density(u) - u

        u = np.log(self._noise.marginal.median())
        if self.unknown("sigma"):
            u = maximise(partial(self._in_chunks, best), POSITIVE, self._noise.landmarks)
        with np.errstate(all="ignore"):
            levels, heights = profile(np.array([u]))
        if not np.isfinite(heights).all():
            raise no_single_mode("its density grows without limit as a level nears a bound")
        if np.sum(heights > heights.max() - 1e-9) > 1:
            raise no_single_mode("the change fits equally well at several times")
        before, after = levels[:, 0, heights.argmax()]
        return self._named(before, after, np.exp(u), heights.argmax())


def _normal(prior: priors.Prior) -> tuple[float | None, float]:
    """As a `Bell` takes it."""
    return getattr(prior, "mu", None), np.log(getattr(prior, "sigma", 1))
