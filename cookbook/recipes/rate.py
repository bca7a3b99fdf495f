"""The rate at which events happen, from counts over known exposures.

    count ~ Poisson(rate · exposure)

A Gamma prior is conjugate. It acts as so many earlier events in so much earlier exposure:

    rate ~ Gamma(α, β)   gives   rate | data ~ Gamma(α + Σ counts, β + Σ exposures)

The default, Jeffreys' prior, is the limit α = ½, β = 0.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from cookbook import priors, statistics
from cookbook.analysis import Analysis
from cookbook.arrays import Array, Draws, Values
from cookbook.choices import Role, choose
from cookbook.declarations import Declare
from cookbook.errors import ImproperPosterior, InputError
from cookbook.exact import pointwise
from cookbook.exact.counts import NegativeBinomial, Poisson, log_rising
from cookbook.exact.families import Gamma
from cookbook.exact.marginal import Marginal
from cookbook.exact.mixture import average
from cookbook.exact.scaled import Scaled
from cookbook.exact.support import POSITIVE
from cookbook.exact.update import Solved, Update
from cookbook.form import Axis, Coordinates, Form
from cookbook.inputs import Missing, Rows, read_rows
from cookbook.observations import Observations, unobserved
from cookbook.origin import Origin
from cookbook.phrases import counted
from cookbook.recipe import Conditional, Groups, Parameter, Recipe


def rate_model(counts: Any, exposure: Any, prior: Declare) -> Any:
    """Events per unit of exposure."""
    import pymc as pm

    with pm.Model(coords={"observation": range(len(counts))}) as model:
        rate = prior("rate")
        pm.Poisson("y", mu=rate * exposure, observed=counts, dims="observation")
    return model


def reduced_model(counts: Any, exposure: Any, prior: Declare) -> Any:
    """The same posterior from the two totals."""
    import pymc as pm

    with pm.Model() as model:
        pm.Poisson("y", mu=prior("rate") * exposure, observed=counts)
    return model


def rate(
    counts: object,
    exposure: object = None,
    prior: priors.Prior | None = None,
    *,
    missing: Missing = "raise",
) -> Analysis:
    """Estimate the `rate` of events per unit of exposure.

    `exposure` is the time, area or population behind each count, and is 1 if left out. The default
    `prior` is `Jeffreys()`.

    >>> rate([2, 0, 3], prior=priors.Gamma(1, 1)).exact()["rate"]
    <Gamma(6, 4): mean 1.5, sd 0.6124, 95% between 0.5505 and 2.917>
    """
    rows, origin = _read(counts, exposure, missing=missing)
    choice = choose(prior, priors.Jeffreys(), "prior", Role.RATE)
    return Analysis(Rate(rows, {"rate": choice}), origin.dropped, origin)


def _read(
    counts: object, exposure: object = None, *, missing: Missing = "raise"
) -> tuple[Observations, Origin]:
    columns = {"counts": counts, "exposure": 1 if exposure is None else exposure}
    rows = read_rows(columns, missing=missing)
    return Observations(checked_counts(rows), {"exposure": rows["exposure"]}), Origin.of(rows)


def checked_counts(rows: Rows) -> Array:
    """The column `counts`, once it makes sense beside the column `exposure`."""
    counts = rows.counts("counts", "If these are rates, pass the counts with exposure=.")
    rows.require("exposure", rows["exposure"] >= 0, "an exposure cannot be negative. Correct it.")
    possible = (rows["exposure"] > 0) | (counts == 0)
    rows.require("counts", possible, "its exposure is 0, in which nothing can happen. Check both.")
    return counts


def as_gamma(prior: priors.Prior) -> tuple[float, float] | None:
    """A conjugate prior's earlier events and earlier exposure."""
    match prior:
        case priors.Gamma():
            return prior.alpha, prior.beta
        case priors.Exponential():
            return 1.0, prior.lam
        case priors.PowerLaw():
            return prior.exponent + 1, 0.0
    return None


def update_rate(prior: priors.Prior, events: float, exposure: float) -> Update:
    """Bayes' rule for the likelihood rate^events · exp(-rate · exposure)."""

    def log_likelihood(log_rate: Array) -> Array:
        return (events * log_rate if events else 0) - exposure * np.exp(log_rate)

    def conjugate(prior: priors.Prior) -> Solved | None:
        if (earlier := as_gamma(prior)) is None:
            return None
        a, b = earlier
        if b:
            log_evidence = log_rising(a, events) - a * np.log1p(exposure / b)
        else:
            log_evidence = special.gammaln(a + events) - a * np.log(exposure)
        return Gamma(a + events, b + exposure), log_evidence - events * np.log(b + exposure)

    landmarks = priors.Gamma(events + 0.5, exposure).landmarks if exposure else []
    return Update(prior, POSITIVE, log_likelihood, landmarks, conjugate)


def log_poisson_constant(counts: Values, exposure: Values) -> float:
    """The part of the Poisson log likelihood that does not involve the rate."""
    counts, exposure = np.atleast_1d(counts, exposure)
    if counts.max(initial=0) < len(counts):  # many small counts: take each factorial once
        tally = np.bincount(counts.astype(int))
        factorials = tally @ special.gammaln(np.arange(len(tally)) + 1)
    else:
        factorials = special.gammaln(counts + 1).sum()
    return float(counts @ np.log(np.maximum(exposure, 1e-300)) - factorials)


@dataclass(frozen=True, eq=False, repr=False)
class Rate(Recipe):
    name = "rate"
    unit = "one count, with its exposure"

    def __post_init__(self) -> None:
        if not self.exposure and not self.priors["rate"].prior.proper:
            raise ImproperPosterior(
                f"The posterior is improper: there is no exposure, and {self.priors['rate']} has "
                "infinite mass. Add data, or pass a proper prior such as prior=cb.Gamma(1, 1)."
            )

    @cached_property
    def events(self) -> float:
        return float(self.data.y.sum())

    @cached_property
    def exposure(self) -> float:
        return float(self.data.given["exposure"].sum())

    @cached_property
    def posterior(self) -> Update:
        return update_rate(self.priors["rate"].prior, self.events, self.exposure)

    @cached_property
    def _log_constant(self) -> float:
        return log_poisson_constant(self.data.y, self.data.given["exposure"])

    @property
    def description(self) -> str:
        events = counted(self.events, "event")
        return f"a Poisson model of {events} in an exposure of {self.exposure:,.6g}"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"rate": Parameter(POSITIVE)}

    def model(self) -> partial[Any]:
        counts, prior = self.data.y.astype(int), self.priors["rate"].prior.pymc()
        return partial(rate_model, counts=counts, exposure=self.data.given["exposure"], prior=prior)

    def form(self) -> Form:
        prior = self.priors["rate"].prior.pymc()
        totals = partial(reduced_model, counts=self.events, exposure=self.exposure, prior=prior)
        constant = self._log_constant - log_poisson_constant(self.events, self.exposure)
        coordinates = Coordinates.around(self.marginal("rate"))
        return Form(totals, [Axis("rate", POSITIVE)], coordinates, log_constant=constant)

    def conditionals(self, blocked: bool) -> list[Conditional]:
        if as_gamma(self.priors["rate"].prior) is None:
            return super().conditionals(blocked)
        return [lambda state, rng: {"rate": self.marginal("rate").rvs(seed=rng)}]

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        return self.posterior.marginal

    @property
    def log_normaliser(self) -> float:
        return self.posterior.log_evidence + self._log_constant

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return {"rate": self.marginal("rate").rvs(n, rng)}

    def log_posterior(self, draws: Draws) -> Array:
        return self.marginal("rate").logpdf(draws["rate"])

    def map(self) -> dict[str, Values]:
        return {"rate": self.marginal("rate").mode()}

    def mle(self) -> dict[str, Values]:
        if not self.exposure:
            raise InputError("There is no exposure, so every rate is equally likely. Add data.")
        return {"rate": self.events / self.exposure}

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        return Poisson(rows.column("exposure") * draws["rate"])

    def scores(self, rows: Observations) -> pointwise.Scores:
        y, exposure = rows.column("y"), rows.column("exposure")
        if earlier := as_gamma(self.priors["rate"].prior):
            whole = Gamma(earlier[0] + self.events, earlier[1] + self.exposure)
            others = Gamma(earlier[0] + (self.events - y), earlier[1] + (self.exposure - exposure))
            return pointwise.poisson(y, exposure, whole, others).averaged(np.zeros(1))
        log_rate, log_weights = self.posterior.nodes()
        return pointwise.fixed(Poisson(exposure * np.exp(log_rate)).logpdf(y)).averaged(log_weights)

    def statistics(self) -> dict[str, statistics.Statistic]:
        return {
            "dispersion": statistics.dispersion,
            "zeros": statistics.zeros,
            "largest count": statistics.maximum,
        }

    def new_rows(self, exposure: object = 1) -> Observations:
        return unobserved({"exposure": read_rows({"exposure": exposure}).positive("exposure")})

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        exposure, posterior = rows.given["exposure"], self.marginal("rate")
        expected = Scaled(posterior, exposure)
        if isinstance(posterior, Gamma):
            return expected, NegativeBinomial(expected.mean(), posterior.alpha)
        # A count over a long exposure is sharp in the rate, and needs nodes to match.
        refine = np.sqrt(np.max(exposure * posterior.ppf(0.9), initial=0) / (self.events + 1))
        log_rate, log_weights = self.posterior.nodes(int(refine.clip(1, 1000)))
        return expected, average(log_weights, Poisson(exposure[:, None] * np.exp(log_rate)))

    def data_arguments(self) -> dict[str, Any]:
        return {"counts": self.data.y, "exposure": self.data.given["exposure"]}

    def joined(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], int]:
        more, origin = _read(*args, **kwargs)
        exposure = np.append(self.data.given["exposure"], more.given["exposure"])
        return {"counts": np.append(self.data.y, more.y), "exposure": exposure}, origin.dropped
