"""The chance of success, from trials that succeed or fail.

    successes ~ Binomial(trials, p)

A Beta prior is conjugate. It acts as so many earlier successes and failures:

    p ~ Beta(α, β)   gives   p | data ~ Beta(α + successes, β + failures)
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
from cookbook.errors import InputError
from cookbook.exact import pointwise
from cookbook.exact.counts import BetaBinomial, Binomial, log_choose, log_rising
from cookbook.exact.families import Beta
from cookbook.exact.marginal import Marginal
from cookbook.exact.mixture import average
from cookbook.exact.scaled import Scaled
from cookbook.exact.support import UNIT
from cookbook.exact.update import Solved, Update
from cookbook.form import Axis, Coordinates, Form
from cookbook.inputs import Missing, read_flips, read_rows
from cookbook.limits import OBSERVATIONS
from cookbook.observations import Observations, unobserved
from cookbook.origin import Origin
from cookbook.pasted import show
from cookbook.phrases import counted
from cookbook.recipe import Conditional, Groups, Parameter, Recipe


def coin_model(successes: Any, trials: Any, prior: Declare) -> Any:
    """The chance `p` of success. A single flip is a count out of one trial."""
    import pymc as pm

    with pm.Model(coords={"observation": range(len(successes))}) as model:
        p = prior("p")
        pm.Binomial("y", n=trials, p=p, observed=successes, dims="observation")
    return model


def reduced_model(successes: Any, trials: Any, prior: Declare) -> Any:
    """The same posterior from the two totals."""
    import pymc as pm

    with pm.Model() as model:
        pm.Binomial("y", n=trials, p=prior("p"), observed=successes)
    return model


def coin(
    data: object,
    trials: object = None,
    prior: priors.Prior | None = None,
    *,
    success: object = None,
    missing: Missing = "raise",
) -> Analysis:
    """Estimate the chance of success, `p`.

    `data` is a count out of `trials`, counts with a `trials` each, or the flips themselves: as
    0 and 1, booleans, or text such as `"HTHH"`. `success` names the outcome that counts among
    flips. The default `prior` is `Beta(1, 1)`.

    >>> coin(7, trials=10).exact()["p"]
    <Beta(8, 4): mean 0.6667, sd 0.1307, 95% between 0.3903 and 0.8907>
    """
    rows, origin = _read(data, trials, success=success, missing=missing)
    choice = choose(prior, priors.Beta(1, 1), "prior", Role.PROBABILITY)
    return Analysis(Coin(rows, {"p": choice}, success), origin.dropped, origin)


def _read(
    data: object, trials: object = None, *, success: object = None, missing: Missing = "raise"
) -> tuple[Observations, Origin]:
    if trials is None:
        rows = read_flips(data, success=success, missing=missing)
        return Observations(rows["data"], {"trials": np.ones(len(rows))}), Origin.of(rows)
    rows = read_rows({"data": data, "trials": trials}, missing=missing)
    successes = rows.counts("data", "If this is a proportion, pass the number of successes.")
    trials = rows.counts("trials")
    rows.require("data", successes <= trials, "that is more than its trials. Check their order.")
    return Observations(successes, {"trials": trials}), Origin.of(rows)


def update_chance(prior: priors.Prior, successes: float, failures: float) -> Update:
    """Bayes' rule for a sequence of flips with these totals."""

    def log_likelihood(log_odds: Array) -> Array:
        sides = (successes, log_odds), (failures, -log_odds)
        return sum((n * special.log_expit(u) for n, u in sides if n), np.zeros_like(log_odds))

    def conjugate(prior: priors.Prior) -> Solved | None:
        if not isinstance(prior, priors.Beta):
            return None
        a, b = prior.alpha, prior.beta
        kept = log_rising(a, successes) + log_rising(b, failures)
        return Beta(a + successes, b + failures), kept - log_rising(a + b, successes + failures)

    landmarks = priors.Beta(successes + 0.5, failures + 0.5).landmarks
    return Update(prior, UNIT, log_likelihood, landmarks, conjugate)


@dataclass(frozen=True, eq=False, repr=False)
class Coin(Recipe):
    success: object = None
    name = "coin"
    unit = "one flip"

    @cached_property
    def successes(self) -> float:
        return float(self.data.y.sum())

    @cached_property
    def trials(self) -> float:
        return float(self.data.given["trials"].sum())

    @cached_property
    def posterior(self) -> Update:
        return update_chance(self.priors["p"].prior, self.successes, self.trials - self.successes)

    @property
    def description(self) -> str:
        successes = counted(self.successes, "success", "successes")
        successes += "" if self.success is None else f" ({show(self.success)})"
        return f"a binomial model of {successes} in {counted(self.trials, 'trial')}"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"p": Parameter(UNIT)}

    def model(self) -> partial[Any]:
        successes, trials = self.data.y.astype(int), self.data.given["trials"].astype(int)
        prior = self.priors["p"].prior.pymc()
        return partial(coin_model, successes=successes, trials=trials, prior=prior)

    def form(self) -> Form:
        totals = partial(
            reduced_model,
            successes=self.successes,
            trials=self.trials,
            prior=self.priors["p"].prior.pymc(),
        )
        constant = self.log_orderings - log_choose(self.trials, self.successes)
        coordinates = Coordinates.around(self.marginal("p"))
        return Form(totals, [Axis("p", UNIT)], coordinates, log_constant=constant)

    def conditionals(self, blocked: bool) -> list[Conditional]:
        if not isinstance(self.priors["p"].prior, priors.Beta):
            return super().conditionals(blocked)
        return [lambda state, rng: {"p": self.marginal("p").rvs(seed=rng)}]

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        return self.posterior.marginal

    @property
    def log_normaliser(self) -> float:
        return self.posterior.log_evidence + self.log_orderings

    @property
    def log_orderings(self) -> float:
        trials = self.data.given["trials"]
        return float(log_choose(trials[trials > 1], self.data.y[trials > 1]).sum())

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return {"p": self.marginal("p").rvs(n, rng)}

    def log_posterior(self, draws: Draws) -> Array:
        return self.marginal("p").logpdf(draws["p"])

    def arms(self) -> list[Marginal]:
        return [self.marginal("p")]

    def map(self) -> dict[str, Values]:
        return {"p": self.marginal("p").mode()}

    def mle(self) -> dict[str, Values]:
        if not self.trials:
            raise InputError("There are no trials, so every p is equally likely. Add some data.")
        return {"p": self.successes / self.trials}

    @cached_property
    def observations(self) -> Observations:
        """Counts are spelt out as flips, successes first."""
        if self.trials > OBSERVATIONS:
            raise InputError(
                f"{self.trials:,.0f} flips are too many to take one by one; the limit is "
                f"{OBSERVATIONS:,}. Use cb.proportions, whose observations are whole counts."
            )
        runs = np.column_stack([self.data.y, self.data.given["trials"] - self.data.y]).ravel()
        flips = np.repeat(np.tile([1.0, 0.0], len(self.data)), runs.astype(int))
        return Observations(flips, {"trials": np.ones(len(flips))})

    def tally(self) -> tuple[Array, Array]:
        counts = np.array([self.trials - self.successes, self.successes])
        return np.flatnonzero(counts), counts[counts > 0]

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        return Binomial(rows.column("trials"), draws["p"])

    def scores(self, rows: Observations) -> pointwise.Scores:
        y, posterior = rows.column("y"), self.marginal("p")
        if isinstance(prior := self.priors["p"].prior, priors.Beta):
            failures = self.trials - self.successes
            others = Beta(prior.alpha + (self.successes - y), prior.beta + (failures - (1 - y)))
            return pointwise.binomial(y, 1, posterior, others).averaged(np.zeros(1))  # type: ignore[arg-type]
        log_odds, log_weights = self.posterior.nodes()
        return pointwise.fixed(special.log_expit((2 * y - 1) * log_odds)).averaged(log_weights)

    def statistics(self) -> dict[str, statistics.Statistic]:
        trials = self.data.given["trials"]
        found: dict[str, statistics.Statistic] = {"successes": statistics.total}
        if np.all(trials == 1):  # only then is the order of the flips known
            return found | {
                "switches": statistics.switches,
                "longest streak": statistics.longest_streak,
            }
        if np.count_nonzero(trials) > 1:
            batch = np.repeat(np.arange(len(trials)), trials.astype(int))
            return found | {"dispersion between counts": statistics.between(batch)}
        return found

    def new_rows(self, trials: object = 1) -> Observations:
        return unobserved({"trials": read_rows({"trials": trials}).counts("trials")})

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        trials, p = rows.given["trials"], self.marginal("p")
        if isinstance(p, Beta):
            return Scaled(p, trials), BetaBinomial(trials, p.alpha, p.beta)
        # A count of many trials is sharp in p, and needs nodes to match.
        refine = np.sqrt(trials.max(initial=0) / (self.trials + 1)).clip(1, 1000)
        log_odds, log_weights = self.posterior.nodes(int(refine))
        return Scaled(p, trials), average(
            log_weights, Binomial(trials[:, None], UNIT.natural(log_odds))
        )

    def data_arguments(self) -> dict[str, Any]:
        return {"data": self.data.y, "trials": self.data.given["trials"], "success": self.success}

    def joined(
        self, data: object, trials: object = None, **options: Any
    ) -> tuple[dict[str, Any], int]:
        options.setdefault("success", self.success)
        more, origin = _read(data, trials, **options)
        trials = np.append(self.data.given["trials"], more.given["trials"])
        joined = {"data": np.append(self.data.y, more.y), "trials": trials}
        return self.data_arguments() | joined, origin.dropped
