"""Linear regression with an intercept that varies by group.

    effect[g] ~ Normal(0, tau)        y ~ Normal(X·β + effect[group], sigma)

The effects and β integrate out, which leaves quadrature over sigma and tau. Given those and β, a
group of n rows keeps the share  n·tau² / (n·tau² + sigma²)  of its mean residual.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cookbook import priors, statistics
from cookbook.arrays import Array, Draws, Values
from cookbook.choices import Role, choose, choose_noise, require_proper_scale
from cookbook.declarations import Declare
from cookbook.errors import InputError
from cookbook.exact import pointwise
from cookbook.exact.families import Normal
from cookbook.exact.gaussian import least_squares, null_space
from cookbook.exact.grouped import Grouped, Strata
from cookbook.exact.hpd import FUNNEL, no_single_mode
from cookbook.exact.marginal import Marginal
from cookbook.exact.mixture import average
from cookbook.exact.peaks import Landmark
from cookbook.exact.penalty import Penalty
from cookbook.exact.scales import Scales, highest
from cookbook.exact.support import REAL
from cookbook.form import Coordinates, Form
from cookbook.naming import variable_name
from cookbook.observations import Observations
from cookbook.phrases import counted
from cookbook.recipe import Groups, Parameter
from cookbook.recipes.predictors import Regression, Table


def varying_intercept_model(
    X: Any,
    y: Any,
    group: Any,
    labels: Any,
    effects: str,
    priors: dict[str, Declare],
    sigma_prior: Declare,
    tau_prior: Declare,
) -> Any:
    """`group` numbers each row's group, and `effects` is what to call the groups' intercepts."""
    import pymc as pm

    with pm.Model(coords={"group": labels}) as model:
        beta = pm.math.stack([prior(name) for name, prior in priors.items()])
        offset = pm.Normal("offset", mu=0, sigma=1, dims="group")
        effect = pm.Deterministic(effects, tau_prior("tau") * offset, dims="group")
        sigma = sigma_prior("sigma")
        pm.Normal("y", mu=pm.math.dot(X, beta) + effect[group], sigma=sigma, observed=y)
    return model


def reduced_model(
    r: Any, count: Any, of_sigma: Any, of_tau: Any, coefficients: Any, **declare: Declare
) -> Any:
    """With the effects integrated out, on the rows of `exact.grouped`'s triangles."""
    import pymc as pm

    with pm.Model() as model:
        residuals = r[:, :-1] @ coefficients() - r[:, -1]
        sigma, tau = declare["sigma_prior"]("sigma"), declare["tau_prior"]("tau")
        variance = of_sigma * sigma**2 + of_tau * tau**2
        pm.Potential("y", -(count * pm.math.log(variance) + residuals**2 / variance).sum() / 2)
    return model


def varying_intercept(table: Table, sigma: object, tau: object) -> "Varying":
    coefficients = table.coefficient_priors(kinds=(priors.Flat, priors.Jeffreys, priors.Normal))
    noise, spread = (
        choose_noise(sigma, priors.Jeffreys()),
        choose(tau, priors.Flat(), "tau", Role.SCALE),
    )
    data = table.observations(group=np.asarray(table.design.group_index))
    return Varying(data, table.with_scales(coefficients, tau=spread, sigma=noise), table)


@dataclass(frozen=True, eq=False, repr=False)
class Varying(Regression):
    def __post_init__(self) -> None:
        self.require_identified(self.strata.stacked)
        within, flat = self.strata.triangles[0], self.penalty.flat
        groups = int(np.count_nonzero(self.strata.sizes))
        spare = self.strata.counts[0] - len(self.columns) + len(null_space(within[:, :-1]))
        require_proper_scale(
            self.priors["sigma"],
            growth_at_zero=-np.inf if least_squares(within)[1] else spare,
            decay=len(self.data) - flat.sum() + min(self.priors["tau"].prior.tail_orders[1], 0),
            at_zero="nothing is left to vary within the groups",
            at_infinity=f"{counted(len(self.data), 'row')} cannot bound the noise",
        )
        require_proper_scale(
            self.priors["tau"],
            growth_at_zero=0,
            decay=groups - len(null_space(within[:, :-1][:, flat])),
            at_zero="no data can rule out that the groups are all alike",
            at_infinity=f"{counted(groups, 'group')} cannot bound the spread between groups",
        )

    @property
    def effects(self) -> str:
        return f"1|{self.table.design.group}"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:  # type: ignore[override]
        effects = {self.effects: Parameter(REAL, self.table.design.levels)}
        return Regression.parameters.func(self) | effects  # type: ignore[attr-defined]

    @cached_property
    def strata(self) -> Strata:
        given = self.data.given
        return Strata.of(given["X"], self.data.y, given["group"], len(self.table.design.levels))

    @cached_property
    def _landmarks(self) -> tuple[list[Landmark], list[Landmark]]:
        """For tau and for sigma, from least squares between and within the groups."""
        strata, groups = self.strata, len(self.strata.sizes)
        beta, whole = least_squares(strata.stacked)
        within = least_squares(strata.triangles[0])[1] / np.sqrt(max(strata.counts[0], 1))
        sigma = within or whole or 1.0
        tau = np.std(strata.means @ np.append(beta, -1)) or sigma
        return [Landmark(np.log(tau), groups**-0.5)], [
            Landmark(np.log(sigma), (2 * len(self.data)) ** -0.5)
        ]

    def _algebra(self, penalty: Penalty) -> Grouped:
        tau, sigma = self._landmarks
        return Grouped(self.strata, penalty, (sigma[0].centre, tau[0].centre))

    @cached_property
    def given(self) -> Grouped:
        return self._algebra(self.penalty)

    @cached_property
    def posterior(self) -> Scales:
        both = self.priors["tau"].prior, self.priors["sigma"].prior
        return Scales(
            both, lambda tau, sigma: self.given.log_likelihood(sigma, tau), self._landmarks
        )

    @cached_property
    def _nodes(self) -> tuple[Array, Array, Array, Array, Array]:
        """Log weights, sigma, tau, and the mean and covariance root of β at each."""
        log_tau, log_sigma, log_weights = self.posterior.nodes
        return (
            log_weights,
            np.exp(log_sigma),
            np.exp(log_tau),
            *self.given.coefficients(log_sigma, log_tau),
        )

    def model(self) -> partial[Any]:
        groups: dict[str, Any] = {
            "group": self.data.given["group"],
            "labels": list(self.table.design.levels),
        }
        return partial(
            varying_intercept_model,
            **self.declared(),
            **groups,
            effects=variable_name(self.effects),
        )

    def form(self) -> Form:
        strata, p = self.strata, len(self.columns)
        by_stratum = {
            "count": strata.counts / (p + 1),
            "of_sigma": strata.of_sigma,
            "of_tau": strata.of_tau,
        }
        rows = {"r": strata.stacked} | {k: v.repeat(p + 1) for k, v in by_stratum.items()}
        model = partial(
            reduced_model, coefficients=self.declared_vector(), **self.declared_scales()
        )

        # Doubling tau shows which directions of β widen with it, and by how much.
        sigma, tau = (
            np.log(max(self.marginal(name).median(), 1e-150)) for name in ("sigma", "tau")
        )
        means, roots = self.given.coefficients(np.array([sigma, sigma]), tau + np.log([1, 2]))
        turn, widening, _ = np.linalg.svd(np.linalg.solve(roots[0], roots[1]))
        coordinates = Coordinates(means[0], roots[0] @ turn)
        if self.scales:
            coordinates = coordinates.joined(Coordinates.around(*map(self.marginal, self.scales)))
        if "tau" in self.scales:
            coordinates = coordinates.following(
                p, np.ones(p), floor=((4 - widening**2) / 3).clip(0, 1)
            )
        return Form(
            model, self.axes(), coordinates, rows, strata.log_constant + self.penalty.log_constant
        )

    def _kept(self, group: Array, sigma: Array, tau: Array) -> tuple[Array, Array]:
        """The share of its mean residual that a group keeps, and its effect's sd. -1 is new."""
        ratio = np.where(group < 0, 0, self.strata.sizes[group])[..., None] * (tau / sigma) ** 2
        return ratio / (1 + ratio), tau / np.sqrt(1 + ratio)

    def _at_nodes(self, X: Array, group: Array) -> Normal:
        """The posterior of X·β + effect[group] at each node."""
        _, sigma, tau, mean, root = self._nodes
        (kept, sd), centre = self._kept(group, sigma, tau), self.strata.means[group]
        loadings = X[..., None, :] - kept[..., None] * centre[..., None, :-1]
        spread = np.linalg.norm(
            np.einsum("...ki,kij->...kj", loadings, root, optimize=True), axis=-1
        )
        return Normal(
            (loadings * mean).sum(axis=-1) + kept * centre[..., -1:], np.hypot(spread, sd)
        )

    def _effect(self, draws: Draws, group: Array) -> Normal:
        (kept, sd), centre = (
            self._kept(group, draws["sigma"], draws["tau"]),
            self.strata.means[group],
        )
        return Normal(kept * (centre[..., -1:] - centre[..., :-1] @ self.beta(draws)), sd)

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if name in ("tau", "sigma"):
            return self.posterior.marginals[name == "sigma"]
        group = np.arange(len(self.strata.sizes))[groups]
        if name == self.effects:
            return average(self._nodes[0], self._at_nodes(np.zeros(len(self.columns)), group))
        log_weights, _, _, mean, root = self._nodes
        j = self.columns.index(name)
        return average(log_weights, Normal(mean[:, j], np.linalg.norm(root[:, j], axis=-1)))

    def latent(self, draws: Draws, groups: Groups = slice(None)) -> dict[str, Marginal]:
        return {self.effects: self._effect(draws, np.arange(len(self.strata.sizes))[groups])}

    def population(self, draws: Draws) -> dict[str, Marginal]:
        return {self.effects: Normal(np.zeros((len(self.strata.sizes), 1)), draws["tau"])}

    def shrinkage(self) -> Array:
        log_weights, sigma, tau, _, _ = self._nodes
        return 1 - self._kept(np.arange(len(self.strata.sizes)), sigma, tau)[0] @ np.exp(
            log_weights
        )

    def raw_estimates(self) -> tuple[Array, Array | None]:
        """Each group's mean residual."""
        log_weights, _, _, mean, _ = self._nodes
        return self.strata.means @ np.append(-np.exp(log_weights) @ mean, 1), None

    @property
    def log_normaliser(self) -> float:
        return self.posterior.log_evidence

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        log_tau, log_sigma = self.posterior.draw(n, rng)
        mean, root = self.given.coefficients(log_sigma, log_tau)
        beta = mean + np.einsum("kij,kj->ki", root, rng.standard_normal(mean.shape))
        return self.named(beta.T) | {"tau": np.exp(log_tau), "sigma": np.exp(log_sigma)}

    def log_posterior(self, draws: Draws) -> Array:
        log_sigma, log_tau = np.log(draws["sigma"]), np.log(draws["tau"])
        mean, root = self.given.coefficients(log_sigma, log_tau)
        z = np.linalg.solve(root, (self.beta(draws).T - mean)[..., None])[..., 0]
        given = Normal(0, 1).logpdf(z).sum(axis=1) - np.linalg.slogdet(root)[1]
        return given + self.posterior.log_density(log_tau, log_sigma)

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

        return self._point(self.given, *highest(height, self.posterior.priors, self._landmarks))

    def mle(self) -> dict[str, Values]:
        self.require_maximum(self.strata.stacked)
        if "sigma" in self.scales and not least_squares(self.strata.triangles[0])[1]:
            raise InputError(
                "The likelihood has no maximum: nothing varies within groups. Fix sigma."
            )
        flat = self._algebra(Penalty.of([priors.Flat()] * len(self.columns)))
        best = highest(
            lambda tau, sigma: -np.add(*flat.terms(sigma, tau)[:2]),
            self.posterior.priors,
            self._landmarks,
        )
        return self._point(flat, *best)

    def likelihood(self, draws: Draws, rows: Observations) -> Marginal:
        effect = draws[self.effects][rows.given["group"]]
        return Normal(rows.given["X"] @ self.beta(draws) + effect, draws["sigma"])

    def scores(self, rows: Observations) -> pointwise.Scores:
        mean = self._at_nodes(rows.given["X"], rows.given["group"])
        return pointwise.normal(rows.column("y"), self._nodes[1], mean).averaged(self._nodes[0])

    def statistics(self) -> dict[str, statistics.Statistic]:
        noise = {"largest residual": statistics.largest_residual, "skewness": statistics.skewness}
        return noise | self.shape_statistics(np.exp(self._nodes[0]) @ self._nodes[3])

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        (log_weights, sigma, *_), mean = (
            self._nodes,
            self._at_nodes(rows.given["X"], rows.given["group"]),
        )
        return average(log_weights, mean), average(
            log_weights, Normal(mean.mu, np.hypot(mean.sigma, sigma))
        )

    def average_group(self, rows: Observations) -> Marginal:
        (log_weights, _, _, mean, root), X = self._nodes, rows.given["X"]
        sd = np.linalg.norm(np.einsum("ni,kij->nkj", X, root), axis=-1)
        return average(log_weights, Normal(X @ mean.T, np.maximum(sd, 1e-100)))

    def forecast_given(self, draws: Draws, rows: Observations) -> tuple[Marginal | None, Marginal]:
        effect = self._effect(draws, rows.given["group"])
        mean = rows.given["X"] @ self.beta(draws) + effect.mu
        return Normal(mean, effect.sigma), Normal(mean, np.hypot(effect.sigma, draws["sigma"]))
