"""Counts whose groups are drawn from one population, with mean `mu` and spread `tau`.

The population is of the conjugate family, so the groups integrate out and leave a posterior in two
dimensions. A group's own posterior is then a mixture of conjugate ones, one for each node.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from cookbook.arrays import Array, Draws, Values, chunks
from cookbook.defaults import Capped
from cookbook.errors import InputError
from cookbook.exact import pointwise
from cookbook.exact.hpd import FUNNEL, no_single_mode
from cookbook.exact.marginal import Marginal
from cookbook.exact.mixture import average
from cookbook.exact.pair import Nodes
from cookbook.exact.peaks import Landmark, maximise, maximise_pair
from cookbook.exact.population import Population
from cookbook.exact.scaled import Scaled
from cookbook.exact.support import POSITIVE, UNIT
from cookbook.exact.tails import with_tail
from cookbook.form import Axis, Coordinates, Form
from cookbook.observations import Observations
from cookbook.recipe import Groups, Parameter
from cookbook.recipes.pooling import NEW, Conjugate, Counts

_LEAST_LOG_TAU = -25.0  # at zero itself, the population's parameters would be infinite
_MANY_GROUPS = 1000


def log_sum_of(weights: Array, base: Values, steps: Array, slope: Values) -> Array:
    """Σ weight·log(base + step·slope), for each of many bases and slopes."""
    terms = np.asarray(base)[..., None] + np.asarray(slope)[..., None] * steps
    return np.log(terms, out=terms) @ weights


@dataclass(frozen=True, eq=False, repr=False)
class Partial(Counts):
    pooling = "partial"
    reduced_function: ClassVar[Callable[..., Any]]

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
        return self._updated(0.5, 0.5 * (self.support is UNIT), y.sum(), size.sum() or 1.0)

    @cached_property
    def landmarks(self) -> tuple[Landmark, Landmark]:
        """The pooled estimate, and a `tau` that would account for all the groups' scatter."""
        (y, size), pooled = self.by_group, self._pooled
        whole = size.sum() or 1.0
        u = float(self.support.free(pooled.mean()))
        scatter = np.nansum((self.raw_estimates()[0] - pooled.mean()) ** 2 * size) / whole
        unit = self.blur(u, 0.0) * np.exp(self.support.log_jacobian(u))
        tau = min(np.sqrt(scatter + pooled.std() ** 2 * len(y)) / unit, 1.0) or 1.0
        width = min(self.blur(u, np.log(tau)) / np.sqrt(len(y) + 1), 1.0)
        return Landmark(u, width), Landmark(np.log(tau), (len(y) + 1) ** -0.5)

    @cached_property
    def posterior(self) -> Population:
        mu, tau = self.priors["mu"].prior, self.priors["tau"].prior
        if {getattr(part, "value", None) for _, part in mu.parts} & set(self.support.bounds):
            raise InputError(
                f"Under {mu} the population's mean may lie at a bound, where groups cannot "
                'differ. Use pooling="complete", or another prior.'
            )
        u = self.landmarks[0].centre
        neck = Landmark(u, self._pooled.std() / np.exp(self.support.log_jacobian(u)))
        return Population(
            mu, tau, self.support, self.log_likelihood, self.landmarks, self.blur, neck
        )

    @property
    def parameters(self) -> dict[str, Parameter]:
        tau = {} if self.priors["tau"].known else {"tau": Parameter(POSITIVE)}
        groups = Parameter(self.support, self.labels)
        return {"mu": Parameter(self.support), **tau, self.value: groups}

    def form(self) -> Form:
        axes = [Axis("mu", self.support), Axis("tau", POSITIVE)]
        axes = [axis for axis in axes if not self.priors[axis.name].known]
        totals, columns = self.sums
        model = partial(type(self).reduced_function, **totals, **self._declared())
        # The columns must be equally long, and a row of zeros adds nothing.
        length = max(1, *map(len, columns.values()))
        rows = {name: np.pad(v, (0, length - len(v))) for name, v in columns.items()}
        constant = self.log_constant(*self.by_group)
        form = Form(model, axes, self.posterior.coordinates(), rows, constant)
        if not isinstance(self.priors["tau"].prior, Capped):
            return form

        def constrain(free: Array) -> Draws:
            mu = self.complete({}).get("mu")
            both = self.posterior.natural(free[:, 0] if mu is None else UNIT.free(mu), free[:, -1])
            return {axis.name: both[axis.name] for axis in axes}

        def own_scales() -> Form:
            import pymc as pm

            tau = partial(
                model.keywords["tau_prior"], default_transform=pm.distributions.transforms.log
            )
            return replace(form, model=partial(model, tau_prior=tau))

        return replace(form, constrain=constrain, own_scales=own_scales)

    def _given(self, u: Array, v: Array, groups: Groups) -> Conjugate:
        """The posterior of some groups, at each `mu` and `tau`. `NEW` picks one with no data."""
        y, size = (np.append(values, 0)[self._numbered(groups), None] for values in self.by_group)
        return self._updated(*self.shape(u, np.maximum(v, _LEAST_LOG_TAU)), y, size)

    def _free(self, draws: Draws) -> tuple[Array, Array]:
        return self.support.free(draws["mu"]), POSITIVE.free(draws["tau"])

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
        return self.posterior.pair.log_evidence + self.log_constant(*self.by_group)

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return self.posterior.natural(*self.posterior.pair.draw(n, rng))

    def log_posterior(self, draws: Draws) -> Array:
        return self.posterior.log_posterior(draws["mu"], draws["tau"])

    def map(self) -> dict[str, Values]:
        if not self.priors["tau"].known:
            raise no_single_mode(FUNNEL)
        v = np.log([self.priors["tau"].stated.parameters["value"]])
        extremes = self._given(np.array([-30.0, 30.0]), v, slice(None))
        if np.any(extremes.pdf(np.reshape(self.support.bounds, (2, 1, 1))) == np.inf):
            raise no_single_mode(f"its density grows without limit as a {self.value} nears a bound")

        def profile(u: Array) -> Array:
            groups = self._given(u, v, slice(None))
            joint = self.posterior.log_posterior(self.support.natural(u), np.exp(v))
            return joint + groups.logpdf(self.peaks(groups)).sum(axis=0)

        mu = self.priors["mu"]
        if mu.known:
            u = self.support.free(mu.stated.parameters["value"])
        else:
            u = maximise(profile, self.support, [self.landmarks[0], *mu.prior.landmarks])
        peaks = self.peaks(self._given(np.array([u]), v, slice(None)))[:, 0]
        return {"mu": self.support.natural(u), self.value: peaks}

    @abstractmethod
    def peaks(self, groups: Conjugate) -> Array:
        """The mode of each, given that it has one."""

    def mle(self) -> dict[str, Values]:
        """With the groups integrated out: the empirical Bayes estimate, and their means there."""
        self._require_data(self.by_group[1].sum())
        marks = self.landmarks[:1], self.landmarks[1:]
        if self.priors["tau"].known:
            v = np.log(self.priors["tau"].stated.parameters["value"])
            u = maximise(lambda u: self.log_likelihood(u, np.array([v])), self.support, marks[0])
        else:
            u, v = maximise_pair(self.log_likelihood, (self.support, POSITIVE), marks)
        means = self._given(np.clip([u], -600, 600), np.array([v]), slice(None)).mean()[:, 0]
        tau = np.exp(v) if v < POSITIVE.span[1] else np.inf
        return {"mu": self.support.natural(u), "tau": tau, self.value: means}

    def scores(self, rows: Observations) -> pointwise.Scores:
        u, v, log_weights = self.posterior.nodes
        y, size = rows.column("y"), rows.column(self.columns[1])
        # Left out, a group is a new one from the population.
        own, new = self._given(u, v, rows.given["group"]), self._given(u, v, NEW)
        return self.scores_under(y, size, own, new).averaged(log_weights)

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        size, groups = rows.given[self.columns[1]], rows.given["group"]
        (log_weights, values), orders = self._mixed(groups), self._orders(groups)
        counts = average(log_weights, self.count_under(size[:, None], values))
        expected = with_tail(average(log_weights, values), orders)
        return Scaled(expected, size), with_tail(counts, orders)

    def forecast_given(self, draws: Draws, rows: Observations) -> tuple[Marginal | None, Marginal]:
        size, groups = rows.column(self.columns[1]), rows.given["group"]
        values, orders = self._given(*self._free(draws), groups), self._orders(groups)[:, None]
        counts = self.count_under(size, values)
        return with_tail(Scaled(values, size), orders), with_tail(counts, orders)
