"""The kernel of any family, from one formula for its rows.

Beside its scales, a family may have a *block* of further parameters: the coefficients of its zeros,
or its cutpoints. Their free values are the coefficients' standard normals under their prior, or the
logs of the gaps between cutpoints. The cutpoints' common shift is then the regression's intercept.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from cookbook.basics import Array, Draws, Values
from cookbook.exact import LOG_2PI
from cookbook.exact.links import LINKS, log_within
from cookbook.model import Observations
from cookbook.solutions.kernels import BinomialKernel, Kernel, PoissonKernel
from cookbook.solutions.shares import log_beta

type Outcomes = Literal["numbers", "outliers", "counts", "flips", "positive", "shares", "levels"]
type LogRows = Callable[[Any, Values, dict[str, Any]], Values]
"""Each row's log likelihood, up to a constant: from NumPy or `pytensor.tensor`, the linear
predictor, and by name the family's parameters and the `General.columns`."""


def log_gamma(xp: Any, x: Values) -> Values:
    """Compiled, Stirling's series from x + 6 is good to 1e-10, and has a far cheaper gradient."""
    if xp is np:
        return special.gammaln(x)
    z, pair = x + 6, x * (x + 5)
    r = 1 / z
    series = r * (1 / 12 - r**2 * (1 / 360 - r**2 * (1 / 1260 - r**2 / 1680)))
    return (z - 0.5) * xp.log(z) - z + LOG_2PI / 2 + series - xp.log(pair * (pair + 4) * (pair + 6))


class Zeros(NamedTuple):
    """The coefficients are centre + root·(standard normals)."""

    names: Sequence[str]
    centre: Array
    root: Array


class Cutpoints(NamedTuple):
    """At the mean row, the levels' chances are Dirichlet(alpha)."""

    names: Sequence[str]
    alpha: Array


def natural(xp: Any, block: Values, fixed: Mapping[str, Any]) -> dict[str, Values]:
    if "zero_root" in fixed:
        return {"zero_coefficients": fixed["zero_centre"] + block @ fixed["zero_root"].T}
    return {"cutpoints": xp.exp(block) @ fixed["steps"]} if "steps" in fixed else {}


def log_terms(xp: Any, eta: Values, at: dict[str, Any], formula: LogRows, link: str) -> Values:
    at = at | {"link": link}
    if "zero_coefficients" in at:
        coefficients = at["zero_coefficients"]
        at["zero"] = coefficients @ at["W"] if "W" in at else coefficients[..., :1]
    if "cutpoints" in at:
        at |= {k: at["cutpoints"].take(at[k].astype("int64"), axis=-1) for k in ("lower", "upper")}
    found = formula(xp, eta, at)
    return found * at["weight"] if "weight" in at else found


def log_block(xp: Any, block: Values, beta: Values, fixed: Mapping[str, Any], link: str) -> Values:
    """The block's log prior. `beta` runs along the last axis."""
    if "steps" not in fixed:
        return -(block**2 + LOG_2PI).sum(axis=-1) / 2
    centred = xp.exp(block) @ fixed["steps"] - (beta @ fixed["mean_row"])[..., None]
    low, high = (
        xp.concatenate(ends, axis=-1)
        for ends in ([centred[..., :1], centred], [centred, centred[..., -1:]])
    )
    shares = log_within(xp, link, low, high, fixed["ends"] < 0, fixed["ends"] > 0)
    slopes = LINKS[link].log_pdf(xp, centred).sum(axis=-1) + block.sum(axis=-1)
    return shares @ (fixed["alpha"] - 1) + slopes + fixed["log_dirichlet"]


def compiled_terms(
    eta: Any, scales: Any, block: Any, beta: Any, data: Any, formula: LogRows, link: str
) -> Any:
    import pytensor.tensor as pt

    found = log_terms(pt, eta, data | scales | natural(pt, block, data), formula, link).sum()
    return found + log_block(pt, block, beta, data, link)


@dataclass(frozen=True, eq=False)
class General(Kernel):
    rows: Observations
    formula: LogRows
    link: str
    outcomes: Outcomes
    hurdle: bool
    names: Sequence[str]
    """Of its scales."""
    extra: Zeros | Cutpoints | None
    log_density: Callable[[Observations, Array, Draws], Array]
    """The whole log likelihood of some rows, from a column of predictors and one draw."""

    @property
    def scales(self) -> Sequence[str]:
        return self.names

    @cached_property
    def columns(self) -> dict[str, Array]:
        y, given = self.y, self.rows.given
        found = {"y": y, "size": self.size} | {k: given[k] for k in ("weight",) if k in given}
        if self.outcomes in ("positive", "shares"):
            found["log_y"] = np.log(np.where(y > 0, y, np.median(y[y > 0]) if y.any() else 1))
        if self.outcomes == "shares":
            found["log_rest"] = np.log1p(-y)
        if "limit" in given:
            found["event"] = (y < given["limit"]) * 1.0
        if "W" in given and not (given["W"] == 1).all():
            found["W"] = given["W"].T
        if isinstance(self.extra, Cutpoints):
            top = len(self.extra.names)
            found |= {
                "lower": (y - 1).clip(0),
                "upper": y.clip(max=top - 1),
                "last": (y == top) * 1.0,
            }
        return found

    @cached_property
    def _tallies(self) -> Array:
        """By level, with a little more so that none is empty."""
        assert self.extra
        levels = len(self.extra.names) + 1
        return np.bincount(self.y.astype(int), self.columns.get("weight"), levels) + 0.5

    @cached_property
    def fixed(self) -> dict[str, Any]:
        if not isinstance(extra := self.extra, Cutpoints):
            return {"zero_centre": extra.centre, "zero_root": extra.root} if extra else {}
        # The cutpoints are measured from where most rows are, which ties them least to the shift.
        near, size = self._tallies[1:] + self._tallies[:-1], len(extra.names)
        steps = np.triu(np.ones((size - 1, size)), 1)
        return {
            "steps": steps - (steps @ near / near.sum())[:, None],
            "mean_row": np.average(self.rows.given["X"], 0, self.columns.get("weight")),
            "ends": np.r_[-1.0, np.zeros(size - 1), 1],
            "alpha": extra.alpha,
            "log_dirichlet": -log_beta(extra.alpha),
        }

    @property
    def reported(self) -> Sequence[str]:
        return self.extra.names if self.extra else ()

    @cached_property
    def start(self) -> Array:  # type: ignore[override]
        if isinstance(self.extra, Cutpoints):
            below = self._tallies.cumsum()[:-1] / self._tallies.sum()
            return np.log(np.diff(LINKS[self.link].ppf(below)))
        return np.zeros(len(self.reported))

    def natural(self, block: Array) -> dict[str, Array]:
        return natural(np, block, self.fixed)

    def log_block(self, block: Array, beta: Array) -> Values:
        return log_block(np, block, beta.T, self.fixed, self.link)[:, None]

    def named(self, values: Mapping[str, Array], coefficients: Draws) -> Draws:
        if "cutpoints" not in values:
            zeros = values.get("zero_coefficients", np.empty((0, 0))).T
            return coefficients | dict(zip(self.reported, zeros, strict=True))
        slopes = {name: x for name, x in coefficients.items() if name != "Intercept"}
        cutpoints = values["cutpoints"].T - coefficients["Intercept"]
        return slopes | dict(zip(self.reported, cutpoints, strict=True))

    def values_in(self, draws: Draws) -> dict[str, Array]:
        key = "cutpoints" if isinstance(self.extra, Cutpoints) else "zero_coefficients"
        block = {key: np.transpose([draws[name] for name in self.reported])} if self.extra else {}
        return super().values_in(draws) | block

    def at(self, eta: Array, values: Mapping[str, Array]) -> Array:
        return log_terms(np, eta, {**values, **self.columns}, self.formula, self.link)

    def shared(self, values: Mapping[str, Array]) -> Values:
        return self.log_constant

    @cached_property
    def log_constant(self) -> float:  # type: ignore[override]
        """What the formula leaves out is the same at any parameters, so it is found at some."""
        sizes = {k: self.guess().std() or 1.0 if k == "sigma" else 2.0 for k in self.scales}
        values = {k: np.full((1, 1), v) for k, v in sizes.items()} | self.natural(self.start[None])
        draws = {k: v[0] for k, v in values.items()}
        draws |= self.named(values, {"Intercept": np.zeros(1)})
        whole = self.log_density(self.rows, self.guess()[:, None], draws)[:, 0]
        return float(np.sum(whole * self.columns.get("weight", 1) - self.at(self.guess(), values)))

    def compiled(self) -> tuple[partial[Any], dict[str, Array], dict[str, Any]]:
        rows = {name: values.T for name, values in self.columns.items()}
        return partial(compiled_terms, formula=self.formula, link=self.link), rows, self.fixed

    @property
    def additive(self) -> bool:
        return self.link == "identity" or "sigma" in self.scales

    def slopes(self, eta: Array, values: Mapping[str, Array]) -> tuple[Array, Array]:
        """By central differences. Where a likelihood bends the wrong way, its slope stands in."""
        h = 1e-3 * values.get("sigma", self.size if self.additive else 1)
        low, middle, high = (self.at(eta + step * h, values) for step in (-1, 0, 1))
        slope, bend = (high - low) / (2 * h), (2 * middle - low - high) / h**2
        return slope, np.where(bend > 0, bend, slope**2 / self.columns.get("weight", 1) / 4)

    @property
    def _like(self) -> Kernel | None:
        """For flips and counts, a kernel that knows where they lie."""
        if self.outcomes not in ("flips", "counts"):
            return None
        return (PoissonKernel if self.link == "log" else BinomialKernel)(self.y, self.size)

    def guess(self) -> Array:
        if self._like is not None:
            eta = self._like.guess()
            return eta if self.link == "log" else LINKS[self.link].ppf(special.expit(eta))
        if self.outcomes == "levels":
            cuts = self.natural(self.start)["cutpoints"]
            ends = np.r_[cuts[0] - 2, cuts, cuts[-1] + 2]
            return (ends[1:] + ends[:-1])[self.y.astype(int)] / 2
        return self.columns.get("log_y", self.y) - self.columns.get("log_rest", 0)

    def escapes(self) -> Array:
        if self.outcomes == "levels":
            return np.zeros(len(self.y))
        if self._like is None:
            return 1 - self.columns.get("event", np.ones(len(self.y)))
        return -1.0 * (self.y == 1) if self.hurdle else self._like.escapes()

    @property
    def informative(self) -> Array:
        return (self.size > 0) & ((self.y > 0) | (not self.hurdle))
