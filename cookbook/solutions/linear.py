"""The normal linear model.

    y ~ Normal(X·β, sigma)

Under normal priors with mean m₀ and precision matrix S₀⁻¹, and given sigma, β is normal:

    S⁻¹ = S₀⁻¹ + XᵀX / sigma²        m = S·(S₀⁻¹·m₀ + Xᵀy / sigma²)

`exact.gaussian` finds these without forming XᵀX, and sigma is integrated by quadrature. Under the
default priors, each coefficient is Student's t and its interval is the classical one.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np

from cookbook.basics import Array, Draws, InputError, Values, log_sum
from cookbook.exact import POSITIVE, Landmark, Marginal, average, no_single_mode, pointwise, single
from cookbook.exact.families import LOG_2PI, InverseChi, Normal, StudentT
from cookbook.exact.gaussian import Gaussian, least_squares, triangle
from cookbook.model import Coordinates, Observations, Update, priors
from cookbook.model.solution import Conditional, Groups, Solution, Weights
from cookbook.solutions.coefficients import Coefficients
from cookbook.solutions.conditionals import GIBBS_SCALES, draw_scale
from cookbook.solutions.laplace import Surface


class Linear(Coefficients, Solution):
    def __post_init__(self) -> None:
        self.require_identified(self.r)
        self.require_proper_noise(self.r)

    @cached_property
    def r(self) -> Array:
        return triangle(self.data.given["X"], self.data.y)

    @cached_property
    def _landmarks(self) -> list[Landmark]:
        """Where sigma lies if the line follows the data, and if it follows the priors."""
        n, r = max(len(self.data), 1), self.r
        sizes = least_squares(r)[1], np.linalg.norm(r @ np.append(self.penalty.centre, -1))
        marks = [Landmark(np.log(size / np.sqrt(n)), (2 * n) ** -0.5) for size in sizes if size]
        return [*marks, *self.priors["sigma"].prior.landmarks] or [Landmark(0, 1)]

    @cached_property
    def _reference(self) -> float:
        known = self.priors["sigma"].prior.parameters.get("value")
        return known or float(np.exp(self._landmarks[0].centre))

    @cached_property
    def _anchors(self) -> list[Array]:
        """For each mode, heaviest first, the sds of the normal priors that pull as hard there."""
        if not self.penalty.student.any():
            return [self.penalty.normal_sds(self.r, self._reference)]
        return [self.penalty.normal_sds(self.r, sigma, beta) for beta, sigma in self._modes(1)]

    def _surface(self, jacobian: int) -> Surface:
        """With or without the `jacobian` of log sigma."""
        n, y, prior = len(self.data), self.r[:, -1], self.priors["sigma"].prior
        return Surface(
            self.r[:, :-1],
            self.penalty,
            lambda eta, sigma: -(((y - eta) / sigma) ** 2 / 2 + n / len(y) * np.log(sigma)).sum(-1),
            lambda eta, sigma: ((y - eta) / sigma**2, np.full(len(y), sigma**-2)),
            (lambda u: prior.log_density(u) - (1 - jacobian) * u) if self.scales else None,
        )

    def _modes(self, jacobian: int) -> list[tuple[Array, float]]:
        """β and sigma, heaviest first; or, without the `jacobian`, highest first."""
        surface, y = self._surface(jacobian), self.r[:, -1]
        others = [(self.penalty.centre, mark.centre) for mark in self._landmarks[1:2]]
        peaks = surface.peaks(surface.mode(None, np.log(self._reference), y), others)
        points = [peak.centre for peak in sorted(peaks, key=lambda k: 0 if jacobian else -k.height)]
        return [(x[:-1], np.exp(x[-1])) if self.scales else (x, self._reference) for x in points]

    def _solve(self, sds: Array) -> tuple[Gaussian, Update]:
        """The coefficients given sigma, and sigma, under normal priors with these sds."""
        given = Gaussian.of(self.r, len(self.data), self.penalty.centre, sds, self._reference)
        prior = self.priors["sigma"].prior
        return given, Update(prior, POSITIVE, given.log_likelihood, self._landmarks)

    @cached_property
    def posterior(self) -> tuple[Gaussian, Update]:
        """Under Laplace or Student-t priors, this is the nearest normal answer."""
        return self._solve(self._anchors[0])

    @cached_property
    def classical(self) -> InverseChi | None:
        """The posterior of sigma, where the priors are flat enough to give it a closed form."""
        sigma = self.priors["sigma"].prior
        if not (self.penalty.flat.all() and isinstance(sigma, priors.PowerLaw)):
            return None
        freedom = len(self.data) - len(self.columns) - 1 - sigma.exponent
        return InverseChi(freedom, abs(self.r[-1, -1]) / np.sqrt(freedom))

    @cached_property
    def _nodes(self) -> tuple[Array, Array]:
        return self.posterior[1].nodes()

    def conditionals(self, blocked: bool) -> list[Conditional] | None:
        prior, r, ridge = self.priors["sigma"].prior, self.r, self.penalty.ridge
        if not isinstance(prior, GIBBS_SCALES):
            return None

        def together(state: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
            return self.named(self.posterior[0].draw(np.log([state["sigma"]]), rng)[:, 0])

        def alone(j: int, state: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
            beta, column = self.beta(state), r[:, j] / state["sigma"]
            slope = -column @ (r @ np.append(beta, -1)) / state["sigma"]
            slope += ridge[j] ** 2 * (self.penalty.centre[j] - beta[j])
            precision = column @ column + ridge[j] ** 2
            return {self.columns[j]: rng.normal(beta[j] + slope / precision, precision**-0.5)}

        def noise(state: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
            squares = np.sum((r @ np.append(self.beta(state), -1)) ** 2)
            return {"sigma": draw_scale(prior, state["sigma"], len(self.data), squares, rng)}

        each: list[Conditional] = [partial(alone, j) for j in range(len(self.columns))]
        return [*([together] if blocked else each), *([noise] if self.scales else [])]

    def _combination(self, X: Array, with_noise: bool = False) -> Marginal:
        """The posterior of X·β, or of a new outcome there."""
        given = self.posterior[0]
        if sigma := self.classical:
            spread = np.linalg.norm(X @ given.basis, axis=-1) / given.reference
            return StudentT(sigma.nu, X @ given.centre, sigma.scale * np.hypot(spread, with_noise))
        log_sigma, log_weights = self._nodes
        mean, noise = given.combination(X, log_sigma), with_noise * np.exp(log_sigma)
        return average(log_weights, Normal(mean.mu, np.hypot(mean.sigma, noise)))

    def combination(self, weights: Weights) -> Marginal | None:
        if not weights or not weights.keys() <= set(self.columns):
            return None
        return single(self._combination(np.array([weights.get(k, 0.0) for k in self.columns])))

    def marginal(self, name: str, groups: Groups = slice(None)) -> Marginal:
        if name not in self.columns:
            return self.classical or self.posterior[1].marginal
        return single(self._combination(np.equal(self.columns, name) * 1.0))

    @property
    def log_normaliser(self) -> float:
        return self.posterior[1].log_evidence

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        sigma = self.marginal("sigma").rvs(n, rng)
        return self.named(self.posterior[0].draw(np.log(sigma), rng)) | {"sigma": sigma}

    def weighted(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """From the normal answers under priors of several widths, for each mode.

        The likelihood cancels from the weights, which leaves only the ratio of the priors.
        """
        factors = [np.where(self.penalty.ridge, 1, factor) for factor in (1, 1.7, 5, 25)]
        widths = [factor * sds for sds in self._anchors for factor in factors]
        answers = [self._solve(sds) for sds in widths]
        n = 24_000 // len(widths)
        logs = [np.log(noise.marginal.rvs(n, rng)) for _, noise in answers]
        beta = np.hstack([given.draw(u, rng) for (given, _), u in zip(answers, logs, strict=True)])
        held = ~self.penalty.flat
        proposals = [
            Normal(self.penalty.centre[held], sds[held]).logpdf(beta[held].T).sum(axis=1)
            - noise.log_evidence
            for sds, (_, noise) in zip(widths, answers, strict=True)
        ]
        mixed = log_sum(np.array(proposals), axis=0) - np.log(len(widths))
        free = np.vstack([beta, *[np.concatenate(logs)] * len(self.scales)])
        return free.T, self.penalty.log_prior(beta) - mixed

    def in_full(self, u: Array) -> tuple[Array, Array]:
        return u, self.log_density(u)

    def log_density(self, u: Array) -> Array:
        log_sigma = u[:, -1] if self.scales else np.full(len(u), np.log(self._reference))
        found = self._surface(1).log_density(u.T[: len(self.columns)], log_sigma)
        return found - len(self.data) * LOG_2PI / 2

    def map(self) -> dict[str, Values]:
        exact_fit = self.scales and not least_squares(self.r)[1]
        if exact_fit and self.priors["sigma"].prior.tail_orders[0] <= len(self.data):
            raise no_single_mode("the line can fit exactly, and then sigma goes to 0")
        beta, sigma = self._modes(0)[0]
        return self.named(beta) | {"sigma": sigma}

    def mle(self) -> dict[str, Values]:
        self.require_maximum(self.r)
        beta, residual = least_squares(self.r)
        if self.scales and not residual:
            raise InputError("The likelihood has no maximum, as the line fits exactly. Fix sigma.")
        return self.named(beta) | {"sigma": residual / np.sqrt(len(self.data))}

    def scores(self, rows: Observations) -> pointwise.Scores:
        log_sigma, log_weights = self._nodes
        mean = self.posterior[0].combination(rows.given["X"], log_sigma)
        return pointwise.normal(rows.column("y"), np.exp(log_sigma), mean).averaged(log_weights)

    def forecast(self, rows: Observations) -> tuple[Marginal, Marginal]:
        return self._combination(rows.given["X"]), self._combination(rows.given["X"], True)

    @property
    def typical(self) -> Array:
        return self.posterior[0].centre

    def coordinates(self) -> Coordinates:
        sigma, sds = self.marginal("sigma"), self._anchors[0]
        given = Gaussian.of(self.r, len(self.data), self.penalty.centre, sds, sigma.median())
        coordinates = Coordinates(given.centre, given.basis)
        if not self.scales:
            return coordinates
        both = coordinates.joined(Coordinates.around(sigma))
        return both.following(len(self.columns), given.share, given.pull)
