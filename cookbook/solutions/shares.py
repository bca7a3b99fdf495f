"""The chances of several categories, under their conjugate Dirichlet prior."""

from functools import cached_property
from typing import cast

import numpy as np
from scipy import special

from cookbook.basics import Array, Draws, InputError, Values
from cookbook.exact import Beta, Marginal, Scaled, affine, no_single_mode, pointwise
from cookbook.exact.counts import BetaBinomial
from cookbook.model import Groups, Observations, Solution, Weights, priors


class Shares(Solution):
    def __post_init__(self) -> None:
        _ = self.alpha

    @cached_property
    def alpha(self) -> Array:
        return cast(priors.Dirichlet, self.priors["p"].prior).each(len(self.data), "categories")

    @cached_property
    def total(self) -> Array:
        return self.alpha + self.data.y

    def marginal(self, name: str, groups: Groups = slice(None)) -> Beta:
        return Beta(self.total[groups], self.total.sum() - self.total[groups])

    def combination(self, weights: Weights) -> Marginal | None:
        """The chance of any set of categories is a Beta too."""
        if len(sizes := np.unique(w := weights.get("p", np.zeros(0)))) != 2:
            return None
        rest, chosen = (self.total[w == size].sum() for size in sizes)
        return affine(Beta(chosen, rest), sizes[0], np.ptp(sizes))

    @property
    def log_constant(self) -> float:
        return log_orders(self.data.y) - log_beta(self.alpha)

    @property
    def log_normaliser(self) -> float:
        return self.log_constant + log_beta(self.total)

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return {"p": rng.dirichlet(self.total, n).T}

    def scores(self, rows: Observations) -> pointwise.Scores:
        own = self.marginal("p", rows.column("y").astype(int))
        found = pointwise.binomial(np.ones((len(rows), 1)), 1, own, Beta(own.alpha - 1, own.beta))
        return found.averaged(np.zeros(1))

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        own, n = self.marginal("p", rows.given["group"]), rows.given["trials"]
        return Scaled(own, n), BetaBinomial(n, own.alpha, own.beta)

    def map(self) -> dict[str, Values]:
        if (self.total < 1).any() or (self.total == 1).all():
            raise no_single_mode("it is flat, or grows without limit as a chance nears 0")
        return {"p": (self.total - 1) / (self.total - 1).sum()}

    def mle(self) -> dict[str, Values]:
        if not self.data.y.any():
            raise InputError(
                "The likelihood has no single maximum, as there are no data. Use exact()."
            )
        return {"p": self.data.y / self.data.y.sum()}


def log_beta(alpha: Array) -> float:
    return float(special.gammaln(alpha).sum() - special.gammaln(alpha.sum()))


def log_orders(counts: Array) -> float:
    return float(special.gammaln(counts.sum() + 1) - special.gammaln(counts + 1).sum())
