"""Estimates with known standard errors, whose effects come from one population or stand alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cookbook.basics import Array, Draws, ImproperPosterior, InputError, Values, counted
from cookbook.exact import LOG_2PI, POSITIVE, Marginal, Normal, condense, pointwise
from cookbook.exact.hpd import FUNNEL, no_single_mode
from cookbook.exact.mixture import average, stacked
from cookbook.exact.peaks import Landmark, maximise
from cookbook.model import Coordinates, Observations, priors
from cookbook.model.solution import Conditional, Groups, Solution, Weights
from cookbook.solutions.conditionals import GIBBS_MEANS, GIBBS_SCALES, interwoven, shrunk
from cookbook.solutions.location import Bell, Location
from cookbook.solutions.spread import require_spread


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Solution):
    size: int
    """How many groups there are, counting any that is left out."""

    def __post_init__(self) -> None:
        groups, flat = len(self.data), not self.priors["mu"].prior.proper
        if flat and not groups:
            raise ImproperPosterior(
                f"The posterior is improper: there are no groups, and {self.priors['mu']} has "
                "infinite mass. Add data, or pass a proper prior such as mu=cb.Normal(0, 10)."
            )
        few = f"{counted(groups, 'group')} cannot bound the spread between groups"
        require_spread(self.priors["tau"], groups - flat, few)

    @cached_property
    def sufficient(self) -> tuple[float, dict[str, Array]]:
        """An origin near the data, and a few sums that stand for any number of groups."""
        y, variance = self.data.y, self.data.given["se"] ** 2
        origin = float(np.average(y, weights=1 / variance)) if len(y) else 0.0
        sums = condense(variance, np.ones(len(y)), y - origin, (y - origin) ** 2)
        return origin, dict(zip(("variance", "count", "total", "squares"), sums, strict=True))

    @cached_property
    def posterior(self) -> Location:
        (origin, sums), groups = self.sufficient, len(self.data)

        def bell(log_tau: Array) -> Bell:
            weights = 1 / (sums["variance"] + np.exp(2 * log_tau)[..., None])
            precision, total = weights @ sums["count"], weights @ sums["total"]
            mean = total / precision if groups else total
            misfit = weights @ sums["squares"] - total * mean
            log_height = (np.log(weights) @ sums["count"] - misfit - groups * LOG_2PI) / 2
            return Bell(log_height, origin + mean, POSITIVE.free(precision))

        sizes = [np.median(self.data.given["se"]), self.data.y.std()] if groups else [1]
        landmarks = [Landmark(np.log(size), (groups + 1) ** -0.5) for size in sizes if size]
        return Location((self.priors["mu"].prior, self.priors["tau"].prior), bell, landmarks)

    def conditionals(self, blocked: bool) -> list[Conditional] | None:
        mu, tau = self.priors["mu"].prior, self.priors["tau"].prior
        if isinstance(mu, GIBBS_MEANS) and isinstance(tau, (*GIBBS_SCALES, priors.HalfNormal)):
            return interwoven(self.data.y, self.data.given["se"], mu, tau)
        return None

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if name != "theta":
            return self.posterior.marginals[name != "mu"]
        return average(self.posterior.nodes.log_weights, self._at_nodes(*self._estimates(groups)))

    def combination(self, weights: Weights) -> Marginal | None:
        if "theta" not in weights or "tau" in weights:
            return None
        log_weights, log_tau, mean, sd = self.posterior.nodes
        group = np.flatnonzero(weights["theta"])
        w, (y, se), tau = weights["theta"][group], self._estimates(group), np.exp(log_tau)
        own = shrunk(y, se, 0, 0, tau)
        of_mu = weights.get("mu", 0) + w @ (se / np.hypot(se, tau)) ** 2
        spread = np.hypot(of_mu * sd, np.sqrt(w**2 @ own.sigma**2))
        return average(log_weights, Normal(w @ own.mu + of_mu * mean, spread))

    def _estimates(self, groups: Groups) -> tuple[Array, Array]:
        return self.data.y[groups, None], self.data.given["se"][groups, None]

    def _at_nodes(self, y: Array, se: Array) -> Normal:
        _, log_tau, mean, sd = self.posterior.nodes
        return shrunk(y, se, mean, sd, np.exp(log_tau))

    def latent(self, draws: Draws, groups: Groups = slice(None)) -> dict[str, Marginal]:
        return {"theta": shrunk(*self._estimates(groups), draws["mu"], 0, draws["tau"])}

    def population(self, draws: Draws) -> dict[str, Marginal]:
        return {"theta": Normal(draws["mu"] + np.zeros((self.size, 1)), draws["tau"])}

    def shrinkage(self) -> Array:
        log_weights, log_tau, _, _ = self.posterior.nodes
        return 1 / (1 + (np.exp(log_tau) / self.data.column("se")) ** 2) @ np.exp(log_weights)

    @property
    def log_normaliser(self) -> float:
        return self.posterior.log_evidence

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return dict(zip(("mu", "tau"), self.posterior.draw(n, rng), strict=True))

    def map(self) -> dict[str, Values]:
        if not self.priors["tau"].known:
            raise no_single_mode(FUNNEL)
        return self._point(*self.posterior.mode())

    def mle(self) -> dict[str, Values]:
        """With theta integrated out: the empirical Bayes estimate."""
        if not len(self.data):
            raise InputError("There are no groups, so the likelihood has no maximum. Add data.")
        bell, tau = self.posterior.bell, self.priors["tau"].prior
        if isinstance(tau, priors.Point):
            log_tau = POSITIVE.free(tau.value)
        else:
            log_tau = maximise(lambda u: bell(u).log_height, POSITIVE, self.posterior.landmarks)
        return self._point(bell(np.array([log_tau])).centre.item(), float(np.exp(log_tau)))

    def _point(self, mu: float, tau: float) -> dict[str, Values]:
        theta = shrunk(self.data.y, self.data.given["se"], mu, 0, tau).mu
        return {"mu": mu, "tau": tau, "theta": theta}

    def scores(self, rows: Observations) -> pointwise.Scores:
        log_weights, log_tau, mean, sd = self.posterior.nodes
        y, se = rows.column("y"), rows.column("se")
        # Left out, a group is a new one from the population, which keeps its digits at any tau.
        as_new = pointwise.normal(y, np.hypot(se, np.exp(log_tau)), Normal(mean, sd))
        scores = pointwise.normal(y, se, self._at_nodes(y, se))
        return scores._replace(left_out=as_new.left_out).averaged(log_weights)

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        log_weights, log_tau, mean, sd = self.posterior.nodes
        effect, estimate = _new_group(rows.column("se"), mean, np.hypot(sd, np.exp(log_tau)))
        return average(log_weights, effect), average(log_weights, estimate)

    def forecast_given(self, draws: Draws, rows: Observations) -> tuple[Marginal, Marginal]:
        return _new_group(rows.column("se"), draws["mu"], draws["tau"])

    def coordinates(self) -> Coordinates:
        return self.posterior.coordinates()


def _new_group(se: Array, mean: Array, sd: Array) -> tuple[Normal, Normal]:
    """A new group's effect, and the estimate of it."""
    return Normal(mean + np.zeros_like(se), sd), Normal(mean, np.hypot(sd, se))


@dataclass(frozen=True, eq=False, repr=False)
class Unpooled(Solution):
    size: int

    def __post_init__(self) -> None:
        if len(self.data) < self.size and not self.priors["theta"].prior.proper:
            raise ImproperPosterior(
                f"With no pooling and {self.priors['theta']}, nothing predicts a group that is "
                "left out. Pool the groups, or pass a proper prior such as mu=cb.Normal(0, 10)."
            )

    @cached_property
    def posteriors(self) -> list[Location]:
        """Each group is a normal mean with one observation."""

        def alone(y: float, se: float) -> Location:
            bell = Bell(-np.log(se) - LOG_2PI / 2, y, -2 * np.log(se))
            both = self.priors["theta"].prior, priors.Point(se)
            return Location(both, lambda u: bell, [Landmark(0, 1)])

        return list(map(alone, self.data.y, self.data.given["se"]))

    def conditionals(self, blocked: bool) -> list[Conditional] | None:
        if not isinstance(self.priors["theta"].prior, GIBBS_MEANS):
            return None
        theta = self.marginal("theta")
        return [lambda state, rng: {"theta": theta.rvs(seed=rng)}]

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        prior = self.priors["theta"].prior
        y, se = self.data.y[groups], self.data.given["se"][groups]
        if isinstance(prior, priors.Normal):
            return shrunk(y, se, prior.mu, 0, prior.sigma)
        if not prior.proper:
            return Normal(y, se)
        return stacked(lambda j: self.posteriors[j].marginals[0], np.arange(self.size)[groups])

    def shrinkage(self) -> Array:
        return np.zeros(self.size)

    @property
    def log_normaliser(self) -> float:
        return sum(posterior.log_evidence for posterior in self.posteriors)

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return {"theta": self.marginal("theta").rvs((n, self.size), rng).T}

    def map(self) -> dict[str, Values]:
        return {"theta": np.array([posterior.mode()[0] for posterior in self.posteriors])}

    def mle(self) -> dict[str, Values]:
        return {"theta": self.data.y}

    def scores(self, rows: Observations) -> pointwise.Scores:
        def alone(y: float, se: float, group: int) -> pointwise.Scores:
            posterior = self.posteriors[group]
            log_weights, _, mean, sd = posterior.nodes
            scores = pointwise.normal(np.array([[y]]), se, Normal(mean, sd)).averaged(log_weights)
            evidence = posterior.log_evidence if self.priors["theta"].prior.proper else np.nan
            return scores._replace(left_out=np.array([evidence]))

        each = list(map(alone, rows.y, rows.given["se"], rows.given["group"]))
        return pointwise.Scores(*np.hstack(each))

    def coordinates(self) -> Coordinates:
        return Coordinates.around(self.marginal("theta"))

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        raise NotImplementedError("There is no population to draw a new group from.")
