"""The chance of success, from trials that succeed or fail.

    successes ~ Binomial(trials, p)

A Beta prior is conjugate. It acts as so many earlier successes and failures:

    p ~ Beta(α, β)   gives   p | data ~ Beta(α + successes, β + failures)
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cookbook.analysis import Analysis
from cookbook.basics import OBSERVATIONS, Array, Draws, InputError, counted, whole
from cookbook.exact import Binomial, Marginal
from cookbook.inputs import Missing, Origin, read_flips, read_rows, show
from cookbook.model import Declare, Form, Recipe, Role, choose, priors, statistics
from cookbook.model.observations import Observations, unobserved
from cookbook.solutions.conjugate import CHANCE
from cookbook.solutions.unpooled import Shared


def coin_model(successes: Any, trials: Any, p_prior: Declare) -> Any:
    """A single flip is a count out of one trial."""
    import pymc as pm

    with pm.Model(coords={"observation": range(len(successes))}) as model:
        successes = pm.Data("successes", successes, dims="observation")
        trials = pm.Data("trials", trials, dims="observation")
        p = p_prior("p")
        pm.Binomial("y", n=trials, p=p, observed=successes, dims="observation")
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
    return Observations(rows.successes("data"), {"trials": rows["trials"]}), Origin.of(rows)


@dataclass(frozen=True, eq=False, repr=False)
class Coin(Recipe):
    success: object = None
    by_counts: bool = False
    """Whether an observation is a whole count, and not a flip."""

    function, read = coin, _read
    unit = "one flip"
    meanings = {"p": "chance of success"}

    @property
    def description(self) -> str:
        successes = counted(self.data.y.sum(), "success", "successes")
        successes += "" if self.success is None else f" ({show(self.success)})"
        return f"a binomial model of {successes} in {counted(self.solution.totals[1], 'trial')}"

    def data_arguments(self) -> dict[str, Any]:
        return {"data": self.data.y, "trials": self.data.given["trials"], "success": self.success}

    def joined(self, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], int]:
        return super().joined(*args, **{"success": self.success} | kwargs)

    def model(self) -> partial[Any]:
        successes, trials = whole(self.data.y), whole(self.data.given["trials"])
        return partial(coin_model, successes=successes, trials=trials, **self.declared)

    @cached_property
    def solution(self) -> Shared:
        return Shared(self.data, self.priors, CHANCE, "p")

    def reduction(self) -> Form:
        """Only the totals matter, so a draw costs the same for any number of flips."""
        successes, trials = self.solution.totals
        return self.plain_on(self.solution.log_merged, successes=successes, trials=trials)

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        return Binomial(rows.column("trials"), draws["p"])

    def new_rows(self, trials: object = 1) -> Observations:
        return unobserved({"trials": read_rows({"trials": trials}).counts("trials")})

    @cached_property
    def observations(self) -> Observations:
        """Counts are spelt out as flips, successes first."""
        if self.by_counts:
            return self.data
        if (trials := self.solution.totals[1]) > OBSERVATIONS:
            raise InputError(
                f"{trials:,.0f} flips are too many to take one by one; the limit is "
                f"{OBSERVATIONS:,}. Use cb.proportions, whose observations are whole counts."
            )
        runs = np.column_stack([self.data.y, self.data.given["trials"] - self.data.y]).ravel()
        flips = np.repeat(np.tile([1.0, 0.0], len(self.data)), runs.astype(int))
        return Observations(flips, {"trials": np.broadcast_to(1.0, len(flips))})

    @property
    def compact(self) -> Recipe:
        many = self.solution.totals[1] > max(100_000, len(self.data))
        return replace(self, by_counts=True) if many else self

    def tally(self) -> tuple[Array, Array]:
        successes, trials = self.solution.totals
        counts = np.array([trials - successes, successes])
        return np.flatnonzero(counts), counts[counts > 0]

    @property
    def log_orderings(self) -> float:
        return self.solution.log_constant

    def statistics(self) -> dict[str, statistics.Statistic]:
        trials = self.data.given["trials"]
        found: dict[str, statistics.Statistic] = {"successes": statistics.total}
        if np.all(trials == 1):  # only then is the order of the flips known
            return found | {
                "switches": statistics.switches,
                "longest streak": statistics.longest_streak,
            }
        if np.count_nonzero(trials) > 1 and self.by_counts:
            return found | {"dispersion between counts": statistics.dispersion}
        if np.count_nonzero(trials) > 1:
            batch = np.repeat(np.arange(len(trials)), trials.astype(int))
            return found | {"dispersion between counts": statistics.between(batch)}
        return found
