"""Counts whose groups are drawn from one population, with mean `mu` and spread `tau`.

The population is of the conjugate family, so the groups integrate out and leave a posterior in two
dimensions. A group's own posterior is then a mixture of conjugate ones, one for each node.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from cookbook.basics import Array, Draws, InputError, Values, chunks
from cookbook.exact import POSITIVE, UNIT, Marginal, Scaled, average, pointwise, with_tail
from cookbook.exact.hpd import FUNNEL, no_single_mode
from cookbook.exact.peaks import Landmark, maximise, maximise_pair
from cookbook.model import Coordinates, Groups, Observations
from cookbook.solutions.conjugate import Conjugate
from cookbook.solutions.pair import Nodes
from cookbook.solutions.spread import Population
from cookbook.solutions.unpooled import Counts

NEW = -1
"""In place of a group's number: one that is yet to be drawn from the population."""

_LEAST_LOG_TAU = -25.0  # at zero itself, the population's parameters would be infinite
_MANY_GROUPS = 1000


class Partial(Counts):
    @abstractmethod
    def shape(self, u: Values, v: Values) -> tuple[Values, Values]:
        """The population's two parameters, from the free values of `mu` and `tau`."""

    @abstractmethod
    def blur(self, u: Values, v: Values) -> Values:
        """The population's sd, in units of the free `mu`."""

    @abstractmethod
    def matching(self, mean: Array, variance: Array) -> Conjugate:
        """The member of the family with these moments."""

    @abstractmethod
    def worth(self, u: Values, v: Values) -> Values:
        """The size of a group whose own data count for as much as the population."""

    @property
    @abstractmethod
    def sums(self) -> tuple[dict[str, float], dict[str, Array]]:
        """Totals and short columns that stand for any number of groups, by argument."""

    @abstractmethod
    def log_likelihood(self, u: Array, v: Array) -> Array:
        """With the groups integrated out, and without `log_constant`."""

    def tail_order(self, name: str) -> float:
        """The moments of `mu` or `tau` are infinite from this order up."""
        return np.inf

    @cached_property
    def _pooled(self) -> Conjugate:
        y, size = self.by_group
        return self.pair.updated(0.5, 0.5 * (self.pair.support is UNIT), y.sum(), size.sum() or 1.0)

    @cached_property
    def landmarks(self) -> tuple[Landmark, Landmark]:
        """The pooled estimate, and a `tau` that would account for all the groups' scatter."""
        (y, size), pooled = self.by_group, self._pooled
        u = float(self.pair.support.free(pooled.mean()))
        deviations = y / np.where(size > 0, size, np.nan) - pooled.mean()
        scatter = np.nansum(deviations**2 * size) / (size.sum() or 1.0)
        unit = self.blur(u, 0.0) * np.exp(self.pair.support.log_jacobian(u))
        tau = min(np.sqrt(scatter + pooled.std() ** 2 * len(y)) / unit, 1.0) or 1.0
        width = min(self.blur(u, np.log(tau)) / np.sqrt(len(y) + 1), 1.0)
        return Landmark(u, width), Landmark(np.log(tau), (len(y) + 1) ** -0.5)

    @cached_property
    def posterior(self) -> Population:
        mu, tau, support = self.priors["mu"].prior, self.priors["tau"].prior, self.pair.support
        if {getattr(part, "value", None) for _, part in mu.parts} & set(support.bounds):
            raise InputError(
                f"Under {mu} the population's mean may lie at a bound, where groups cannot "
                'differ. Use pooling="complete", or another prior.'
            )
        u = self.landmarks[0].centre
        neck = Landmark(u, self._pooled.std() / np.exp(support.log_jacobian(u)))
        return Population(mu, tau, support, self.log_likelihood, self.landmarks, self.blur, neck)

    def coordinates(self) -> Coordinates:
        return self.posterior.coordinates()

    def _given(self, u: Array, v: Array, groups: Groups) -> Conjugate:
        """The posterior of some groups, at each `mu` and `tau`. `NEW` picks one with no data."""
        y, size = (np.append(values, 0)[self._numbered(groups), None] for values in self.by_group)
        return self.pair.updated(*self.shape(u, np.maximum(v, _LEAST_LOG_TAU)), y, size)

    def _free(self, draws: Draws) -> tuple[Array, Array]:
        return self.pair.support.free(draws["mu"]), POSITIVE.free(draws["tau"])

    def _orders(self, groups: Groups) -> Values:
        """A group with no data has the tail of `mu`."""
        unseen = np.append(self.by_group[1], 0)[self._numbered(groups)] == 0
        return np.where(unseen, self.tail_order("mu"), np.inf)

    def _numbered(self, groups: Groups) -> Values:
        return np.arange(len(self.labels))[groups] if isinstance(groups, slice) else groups

    @cached_property
    def _bulk(self) -> Coordinates:
        return Coordinates.around(self.posterior.mu)

    def _smooth(self, nodes: Nodes) -> Nodes:
        """Nodes with `tau` raised to where a density can be computed, too little to show."""
        u, v, log_weights = nodes
        least = np.log(0.01 * self._bulk.factor / self.blur(u.clip(-600, 600), 0.0))
        return u, np.maximum(v, least), log_weights

    def _mixed(self, groups: Groups) -> tuple[Array, Conjugate]:
        """The log weights and the components of these groups' posteriors."""
        if len(self.labels) <= _MANY_GROUPS or self._bulk.factor > 0.03:
            u, v, log_weights = self._smooth(self.posterior.fine_nodes)
            return log_weights, self._given(u, v, groups)
        # With `mu` this well known, each row of the quadrature acts as one node with its moments.
        u, v, log_weights = self._smooth(self.posterior.nodes)
        given = self._given(u, v, groups)
        row = np.unique(self.posterior.pair.nodes[1], return_inverse=True)[1]
        weights = np.exp(log_weights)[:, None] * (row[:, None] == np.arange(row.max() + 1))
        masses = weights.sum(axis=0)
        mean = given.mean() @ (weights / masses)
        variance = (given.std() ** 2 + (given.mean() - mean[..., row]) ** 2) @ (weights / masses)
        held = masses > 1e-9
        return np.log(masses[held]), self.matching(mean[..., held], variance[..., held])

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if name == self.value:
            return with_tail(average(*self._mixed(groups)), self._orders(groups))
        return with_tail(getattr(self.posterior, name), self.tail_order(name))

    def latent(self, draws: Draws, groups: Groups = slice(None)) -> dict[str, Marginal]:
        return {self.value: self._given(*self._free(draws), groups)}

    def population(self, draws: Draws) -> dict[str, Marginal]:
        return self.latent(draws, np.full(len(self.labels), NEW))

    def shrinkage(self) -> Array:
        (u, v, log_weights), size = self.posterior.nodes, self.by_group[1]
        worth, shares = self.worth(u, np.maximum(v, _LEAST_LOG_TAU)), np.empty(len(size))
        for part in chunks(len(size), len(u)):
            shares[part] = np.average(worth / (worth + size[part, None]), 1, np.exp(log_weights))
        return shares

    @property
    def log_normaliser(self) -> float:
        return self.posterior.pair.log_evidence + self.log_constant

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return self.posterior.natural(*self.posterior.pair.draw(n, rng))

    def map(self) -> dict[str, Values]:
        if not self.priors["tau"].known:
            raise no_single_mode(FUNNEL)
        v = np.log([self.priors["tau"].stated.parameters["value"]])
        extremes = self._given(np.array([-30.0, 30.0]), v, slice(None))
        if np.any(extremes.pdf(np.reshape(self.pair.support.bounds, (2, 1, 1))) == np.inf):
            raise no_single_mode(f"its density grows without limit as a {self.value} nears a bound")

        mu = self.priors["mu"]

        def profile(u: Array) -> Array:
            groups = self._given(u, v, slice(None))
            joint = self.log_likelihood(u, v) - self.posterior.pair.log_evidence
            joint = joint + mu.prior.log_density(u) - self.pair.support.log_jacobian(u)
            return joint + groups.logpdf(self.pair.peak(groups)).sum(axis=0)

        if mu.known:
            u = self.pair.support.free(mu.stated.parameters["value"])
        else:
            u = maximise(profile, self.pair.support, [self.landmarks[0], *mu.prior.landmarks])
        peaks = self.pair.peak(self._given(np.array([u]), v, slice(None)))[:, 0]
        return {"mu": self.pair.support.natural(u), self.value: peaks}

    def mle(self) -> dict[str, Values]:
        """With the groups integrated out: the empirical Bayes estimate, and their means there."""
        self._require_data(self.by_group[1].sum())
        support, marks = self.pair.support, (self.landmarks[:1], self.landmarks[1:])
        if self.priors["tau"].known:
            v = np.log(self.priors["tau"].stated.parameters["value"])
            u = maximise(lambda u: self.log_likelihood(u, np.array([v])), support, marks[0])
        else:
            u, v = maximise_pair(self.log_likelihood, (support, POSITIVE), marks)
        means = self._given(np.clip([u], -600, 600), np.array([v]), slice(None)).mean()[:, 0]
        tau = np.exp(v) if v < POSITIVE.span[1] else np.inf
        return {"mu": support.natural(u), "tau": tau, self.value: means}

    def scores(self, rows: Observations) -> pointwise.Scores:
        u, v, log_weights = self.posterior.nodes
        y, size = rows.column("y"), rows.column(self.pair.size)
        # Left out, a group is a new one from the population.
        own, new = self._given(u, v, rows.given["group"]), self._given(u, v, NEW)
        return self.pair.scores(y, size, own, new).averaged(log_weights)

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        size, groups = rows.given[self.pair.size], rows.given["group"]
        (log_weights, values), orders = self._mixed(groups), self._orders(groups)
        counts = average(log_weights, self.pair.under(size[:, None], values))
        expected = with_tail(average(log_weights, values), orders)
        return Scaled(expected, size), with_tail(counts, orders)

    def forecast_given(self, draws: Draws, rows: Observations) -> tuple[Marginal, Marginal]:
        size, groups = rows.column(self.pair.size), rows.given["group"]
        values, orders = self._given(*self._free(draws), groups), self._orders(groups)[:, None]
        counts = self.pair.under(size, values)
        return with_tail(Scaled(values, size), orders), with_tail(counts, orders)
