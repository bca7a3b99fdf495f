"""Linear regression with an intercept that varies by group.

    effect[g] ~ Normal(0, tau)        y ~ Normal(X·β + effect[group], sigma)

The effects and β integrate out, which leaves quadrature over sigma and tau. Given those and β, a
group of n rows keeps the share  n·tau² / (n·tau² + sigma²)  of its mean residual.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cookbook.basics import Array, Draws, InputError, Values, chunks, counted
from cookbook.exact import POSITIVE, Landmark, Marginal, Normal, average, pointwise, with_tail
from cookbook.exact.gaussian import column_norms, least_squares, null_space
from cookbook.exact.hpd import FUNNEL, no_single_mode
from cookbook.inputs.formula.groups import NEW, TYPICAL
from cookbook.model import Coordinates, Observations, priors, require_proper_scale
from cookbook.model.defaults import NoiseScaled
from cookbook.model.solution import Groups, Solution, Weights
from cookbook.solutions.coefficients import Coefficients, Penalty
from cookbook.solutions.grouped import Grouped, Strata
from cookbook.solutions.pair import Pair
from cookbook.solutions.spread import require_spread


@dataclass(frozen=True, eq=False, repr=False)
class Intercepts(Coefficients, Solution):
    effects: str
    """What the groups' intercepts are called: "1|group"."""
    size: int
    """How many groups there are."""

    def __post_init__(self) -> None:
        self.require_identified(self.strata.stacked)
        within, tau = self.strata.triangles[0], self.priors["tau"]
        spare = self.strata.counts[0] - len(self.columns) + len(null_space(within[:, :-1]))
        vague = not self.priors["sigma"].prior.proper
        if isinstance(tau.prior, NoiseScaled) and not spare and vague:
            raise InputError(
                f"Nothing is left to vary within the groups of {self.effects[2:]}, so the "
                "data cannot tell tau from sigma. Remove the varying intercept, or pass sigma."
            )
        require_proper_scale(
            self.priors["sigma"],
            growth_at_zero=-np.inf if least_squares(within)[1] else spare,
            decay=self._decays["sigma"],
            at_zero="nothing is left to vary within the groups",
            at_infinity=f"{counted(len(self.data), 'row')} cannot bound the noise",
        )
        groups = counted(int(np.count_nonzero(self.strata.sizes)), "group")
        require_spread(tau, self._decays["tau"], f"{groups} cannot bound the spread between groups")

    @cached_property
    def _loose(self) -> tuple[Array, Array]:
        """As rows, the directions of β that only the groups' means pin down; and their units."""
        within, flat = self.strata.triangles[0][:, :-1], self.penalty.flat
        units = column_norms(self.strata.stacked[:, :-1])
        found = null_space(within[:, flat]) if flat.any() else np.zeros((0, 0))
        directions = np.zeros((len(found), len(flat)))
        directions[:, flat] = found / column_norms(within[:, flat])
        return directions / np.linalg.norm(directions * units, axis=1, keepdims=True), units

    @cached_property
    def _decays(self) -> dict[str, float]:
        """The power of each scale at which the likelihood falls far out."""
        spare = len(self.data) - self.penalty.flat.sum()
        return {
            "sigma": spare + min(self.priors["tau"].prior.tail_orders[1], 0),
            "tau": np.count_nonzero(self.strata.sizes) - len(self._loose[0]),
        }

    @cached_property
    def _orders(self) -> dict[str, float]:
        """The order from which each scale's moments are infinite."""
        sigma, tau = (self.priors[k].prior.tail_orders[1] + d for k, d in self._decays.items())
        prior = self.priors["tau"].prior
        follows = isinstance(prior, NoiseScaled) or not prior.proper  # tau grows as sigma does
        return {"sigma": sigma, "tau": min(tau, sigma) if follows else tau}

    def _tail(self, X: Array, group: Array | None = None) -> Values:
        """That order for X·β, plus the effect of each `group` if any.

        The quadrature stops short of where such a moment is found out, so the algebra is asked.
        """
        (directions, units), new = self._loose, np.False_
        size = np.linalg.norm(X / units, axis=-1)
        with_sigma = (X[..., self.penalty.flat] != 0).any(axis=-1)
        if group is not None:
            new = np.where(group < 0, group == NEW, self.strata.sizes[group] == 0)
            centre = self.strata.means[group, :-1] * (group != TYPICAL)[..., None]
            X, size = X - centre, size + np.linalg.norm(centre / units, axis=-1)
            with_sigma = with_sigma | (self._orders["tau"] >= self._orders["sigma"])
        with_tau = new | (np.linalg.norm(X @ directions.T, axis=-1) > 1e-9 * size)
        return np.minimum(
            np.where(with_tau, self._orders["tau"], np.inf),
            np.where(with_sigma, self._orders["sigma"], np.inf),
        )

    @cached_property
    def strata(self) -> Strata:
        given = self.data.given
        return Strata.of(given["X"], self.data.y, given["levels"][:, 0], self.size)

    @cached_property
    def _landmarks(self) -> tuple[list[Landmark], list[Landmark]]:
        """For tau and for sigma, from least squares between and within the groups."""
        strata, n = self.strata, len(self.data)
        beta, whole = least_squares(strata.stacked)
        within = least_squares(strata.triangles[0])[1] / np.sqrt(max(strata.counts[0], 1))
        sigma = within or whole or 1.0
        tau = np.std(strata.means @ np.append(beta, -1)) or sigma
        return [Landmark(np.log(tau), self.size**-0.5)], [Landmark(np.log(sigma), (2 * n) ** -0.5)]

    def _algebra(self, penalty: Penalty) -> Grouped:
        tau, sigma = self._landmarks
        return Grouped(self.strata, penalty, (sigma[0].centre, tau[0].centre))

    @cached_property
    def given(self) -> Grouped:
        return self._algebra(self.penalty)

    @cached_property
    def posterior(self) -> Pair:
        """Of tau and sigma. A prior that ties one to the other joins the likelihood."""
        tau, sigma = self.priors["tau"].prior, self.priors["sigma"].prior

        def log_likelihood(u: Array, v: Array) -> Array:
            tied = tau.log_given(v, u) - u if isinstance(tau, NoiseScaled) else 0
            return self.given.log_likelihood(v, u) + tied

        alone = priors.PowerLaw(0) if isinstance(tau, NoiseScaled) else tau
        return Pair((alone, sigma), (POSITIVE, POSITIVE), log_likelihood, self._landmarks)

    @cached_property
    def _nodes(self) -> tuple[Array, Array, Array, Array, Array]:
        """Log weights, sigma, tau, and the mean and covariance root of β at each."""
        log_tau, log_sigma, log_weights = self.posterior.nodes
        mean, root = self.given.coefficients(log_sigma, log_tau)
        return log_weights, np.exp(log_sigma), np.exp(log_tau), mean, root

    def _kept(self, group: Array, sigma: Array, tau: Array) -> tuple[Array, Array]:
        """The share of its mean residual that a group keeps, and its effect's sd."""
        ratio = np.where(group < 0, 0, self.strata.sizes[group])[..., None] * (tau / sigma) ** 2
        sd = np.where(group[..., None] == TYPICAL, 1e-100, tau / np.sqrt(1 + ratio))
        return ratio / (1 + ratio), sd

    def _at_nodes(self, X: Array, group: Array) -> Normal:
        """The posterior of X·β + effect[group] at each node."""
        _, sigma, tau, mean, root = self._nodes
        (kept, sd), centre = self._kept(group, sigma, tau), self.strata.means[group]
        loadings = X[..., None, :] - kept[..., None] * centre[..., None, :-1]
        whitened = np.einsum("...ki,kij->...kj", loadings, root, optimize=True)
        sd = np.hypot(np.linalg.norm(whitened, axis=-1), sd)
        return Normal((loadings * mean).sum(axis=-1) + kept * centre[..., -1:], sd)

    def _effect(self, draws: Draws, group: Array) -> Normal:
        kept, sd = self._kept(group, draws["sigma"], draws["tau"])
        centre = self.strata.means[group]
        return Normal(kept * (centre[..., -1:] - centre[..., :-1] @ self.beta(draws)), sd)

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if name in ("tau", "sigma"):
            return with_tail(self.posterior.marginals[name == "sigma"], self._orders[name])
        (log_weights, _, _, mean, root), X = self._nodes, np.equal(self.columns, name) * 1.0
        if name == self.effects:
            group = np.arange(self.size)[groups]
            return with_tail(average(log_weights, self._at_nodes(X, group)), self._tail(X, group))
        given = Normal(mean @ X, np.linalg.norm(X @ root, axis=-1))
        return with_tail(average(log_weights, given), self._tail(X))

    def combination(self, weights: Weights) -> Marginal | None:
        if not weights or not weights.keys() <= {*self.columns, self.effects}:
            return None
        log_weights, sigma, tau, mean, root = self._nodes
        X = np.array([weights.get(k, 0.0) for k in self.columns])
        each = weights.get(self.effects, np.zeros(1))
        group, centres = np.flatnonzero(each), np.zeros((len(sigma), len(X) + 1))
        variance = np.zeros(len(sigma))
        for part in chunks(len(group), len(sigma)):
            (kept, sd), w = self._kept(group[part], sigma, tau), each[group[part], None]
            centres += (w * kept).T @ self.strata.means[group[part]]
            variance += ((w * sd) ** 2).sum(axis=0)
        loadings = X - centres[:, :-1]
        variance += (np.einsum("ki,kij->kj", loadings, root) ** 2).sum(axis=1)
        given = Normal((loadings * mean).sum(axis=1) + centres[:, -1], np.sqrt(variance))
        # As tau grows, each effect becomes its group's mean residual.
        order = self._tail(X - each[group] @ self.strata.means[group, :-1])
        order = min(order, self._orders["sigma"]) if len(group) else order
        return with_tail(average(log_weights, given), order)

    def latent(self, draws: Draws, groups: Groups = slice(None)) -> dict[str, Marginal]:
        return {self.effects: self._effect(draws, np.arange(self.size)[groups])}

    def population(self, draws: Draws) -> dict[str, Marginal]:
        return {self.effects: Normal(np.zeros((self.size, 1)), draws["tau"])}

    def shrinkage(self) -> Array:
        log_weights, sigma, tau, _, _ = self._nodes
        return 1 - self._kept(np.arange(self.size), sigma, tau)[0] @ np.exp(log_weights)

    @property
    def log_normaliser(self) -> float:
        return self.posterior.log_evidence

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        log_tau, log_sigma = self.posterior.draw(n, rng)
        mean, root = self.given.coefficients(log_sigma, log_tau)
        beta = mean + np.einsum("kij,kj->ki", root, rng.standard_normal(mean.shape))
        return self.named(beta.T) | {"tau": np.exp(log_tau), "sigma": np.exp(log_sigma)}

    def _point(self, algebra: Grouped, log_tau: float, log_sigma: float) -> dict[str, Values]:
        beta = algebra.coefficients(np.array([log_sigma]), np.array([log_tau]))[0]
        point = self.named(beta.T) | {"tau": np.exp([log_tau]), "sigma": np.exp([log_sigma])}
        point |= {name: effect.mean() for name, effect in self.latent(point).items()}
        return {name: values[..., 0] for name, values in point.items()}

    def map(self) -> dict[str, Values]:
        if not self.priors["tau"].known:
            raise no_single_mode(FUNNEL)
        prior, n = self.priors["sigma"].prior, len(self.data)

        def height(tau: Array, sigma: Array) -> Array:
            return prior.log_density(sigma) - (n + 1) * sigma - self.given.terms(sigma, tau)[1]

        return self._point(self.given, *self.posterior.highest(height))

    def mle(self) -> dict[str, Values]:
        self.require_maximum(self.strata.stacked)
        if "sigma" in self.scales and not least_squares(self.strata.triangles[0])[1]:
            raise InputError(
                "The likelihood has no maximum: nothing varies within groups. Fix sigma."
            )
        flat = self._algebra(Penalty.of([priors.Flat()] * len(self.columns)))
        best = self.posterior.highest(lambda tau, sigma: -np.add(*flat.terms(sigma, tau)[:2]))
        return self._point(flat, *best)

    def scores(self, rows: Observations) -> pointwise.Scores:
        mean = self._at_nodes(rows.given["X"], rows.given["levels"][:, 0])
        return pointwise.normal(rows.column("y"), self._nodes[1], mean).averaged(self._nodes[0])

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        log_weights, sigma, *_ = self._nodes
        mean = self._at_nodes(rows.given["X"], rows.given["levels"][:, 0])
        new = Normal(mean.mu, np.hypot(mean.sigma, sigma))
        return self._tailed(rows, average(log_weights, mean), average(log_weights, new))

    def forecast_given(self, draws: Draws, rows: Observations) -> tuple[Marginal, Marginal] | None:
        if (rows.given["levels"] == TYPICAL).all():
            return None
        effect = self._effect(draws, rows.given["levels"][:, 0])
        mean = rows.given["X"] @ self.beta(draws) + effect.mu
        new = Normal(mean, np.hypot(effect.sigma, draws["sigma"]))
        return self._tailed(rows, Normal(mean, effect.sigma), new, (-1, 1))

    def _tailed(
        self, rows: Observations, expected: Marginal, new: Marginal, shape: tuple[int, ...] = (-1,)
    ) -> tuple[Marginal, Marginal]:
        order = self._tail(rows.given["X"], rows.given["levels"][:, 0]).reshape(shape)
        return with_tail(expected, order), with_tail(new, np.minimum(order, self._orders["sigma"]))

    @property
    def typical(self) -> Array:
        return np.exp(self._nodes[0]) @ self._nodes[3]

    def coordinates(self) -> Coordinates:
        # A huge tau shows which directions of β widen with it, and a doubled one how soon.
        sigma, tau = (np.log(max(self.marginal(k).median(), 1e-150)) for k in ("sigma", "tau"))
        taus = np.array([tau, tau + np.log(2), max(tau, sigma) + 7])
        means, roots = self.given.coefficients(np.full(3, sigma), taus)
        turn, widest, _ = np.linalg.svd(np.linalg.solve(roots[0], roots[2]))
        basis = roots[0] @ turn
        coordinates = Coordinates(means[0], basis)
        if self.scales:
            coordinates = coordinates.joined(Coordinates.around(*map(self.marginal, self.scales)))
        if "tau" in self.scales:
            share = (1 - widest**-2).clip(1e-6, 1)
            variance = (np.linalg.solve(basis, roots[1]) ** 2).sum(axis=1)
            gain = (1 + (1 / variance - 1) / share).clip(0.25, 0.999)
            pull = np.linalg.solve(basis, means[1] - means[0]) / ((gain - 1) * variance)
            coordinates = coordinates.following(len(self.columns), share, pull, (4 - 1 / gain) / 3)
        return coordinates
