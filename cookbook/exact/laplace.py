"""The mode of a generalised linear model, and importance sampling from the normal around it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from cookbook.arrays import Array, Values, chunks
from cookbook.exact.gaussian import Gaussian, triangle
from cookbook.exact.peaks import evaluate
from cookbook.exact.penalty import Penalty


class Ellipse(NamedTuple):
    centre: Array
    factor: Array


@dataclass(frozen=True, eq=False)
class Surface:
    """A log posterior in the coefficients β and, if there is one, the log u of a scale."""

    X: Array
    penalty: Penalty
    log_likelihood: Callable[[Array, Values], Array]
    """Of all the rows together, from (draws, rows) linear predictors and (draws, 1) scales."""
    working: Callable[[Array, float], tuple[Array, Array]]
    """Each row's slope in its linear predictor, and its weight in a step toward the mode."""
    log_scale_prior: Callable[[Values], Values] | None
    """None if the scale is fixed."""

    def log_density(self, beta: Array, u: Array) -> Array:
        """`beta` has a column, and `u` a value, for each draw."""
        total = self.penalty.log_prior(beta) + (self.log_scale_prior or np.zeros_like)(u)
        for part in chunks(len(u), 10 * len(self.X)):
            eta = beta[:, part].T @ self.X.T
            total[part] += evaluate(lambda u: self.log_likelihood(eta, np.exp(u)), u[part, None])  # noqa: B023
        return total

    def _triangle(self, eta: Array, u: float) -> Array:
        """The least-squares problem whose solution is the next step."""
        slope, weight = self.working(eta, np.exp(u))
        root = np.sqrt(np.maximum(weight, 1e-30))
        r = triangle(root[:, None] * self.X, root * eta + slope / root)
        return np.linalg.qr(np.vstack([r, np.pad(self.penalty.joint, ((0, 0), (0, 1)))]), mode="r")

    def _in_scale(self, beta: Array, u: float) -> tuple[float, float]:
        """The slope and minus the curvature in u, by central differences."""
        low, middle, high = self.log_density(
            np.tile(beta[:, None], 3), u + np.array([-1e-3, 0, 1e-3])
        )
        return (high - low) / 2e-3, (2 * middle - high - low) / 1e-6

    def mode(self, eta: Array, u: float) -> tuple[Array, float]:
        """By iteratively reweighted least squares, from a guess at the linear predictors."""
        beta, height, lowest = self.penalty.centre, -np.inf, u - 30
        for _ in range(500):
            r = self._triangle(eta, u)
            step, shift = self.penalty.minimise(r[:, :-1], r[:, -1]) - beta, 0.0
            if self.log_scale_prior and height > -np.inf:
                slope, bend = self._in_scale(beta, u)
                shift = max(slope / max(bend, abs(slope), 1e-300), lowest - u)
            noise = 1e-13 * (1 + abs(height))
            for _ in range(30):
                reached = self.log_density((beta + step)[:, None], np.array([u + shift])).item()
                if reached >= height - noise:
                    break
                step, shift = step / 2, shift / 2
            beta, u, settled = beta + step, u + shift, reached - height <= noise
            eta, height = self.X @ beta, reached
            if settled and np.isfinite(noise):
                break
        return beta, u

    def ellipse(self, beta: Array, u: float, efficiency: float = 1.0) -> Ellipse:
        """The Laplace approximation at a mode. `efficiency` corrects the working weights."""
        r = self._triangle(self.X @ beta, u) * np.sqrt(efficiency)
        normal = Gaussian.of(r, 0, self.penalty.centre, self.penalty.normal_sds(r, 1.0), 1.0)
        centre = beta if self.penalty.gaussian else normal.centre
        if self.log_scale_prior is None:
            return Ellipse(centre, normal.basis)
        factor = np.pad(normal.basis, (0, 1))
        factor[-1, -1] = max(self._in_scale(beta, u)[1], 0.25) ** -0.5
        return Ellipse(np.append(centre, u), factor)

    def importance(
        self, around: Ellipse, u: float, n: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Standard Student-t draws, the points that they map to, and those points' log weights."""
        size, p = len(around.centre), self.X.shape[1]
        nu = max(3, size / 2)  # tails that outreach the posterior's, at a cost that grows with size
        z = rng.standard_normal((size, n)) * np.sqrt(nu / rng.chisquare(nu, n))
        points = around.centre[:, None] + around.factor @ z
        log_proposal = (
            special.gammaln((nu + size) / 2)
            - special.gammaln(nu / 2)
            - size / 2 * np.log(nu * np.pi)
            - (nu + size) / 2 * np.log1p((z**2).sum(axis=0) / nu)
            - np.linalg.slogdet(around.factor)[1]
        )
        scales = points[p] if size > p else np.full(n, u)
        return z, points, self.log_density(points[:p], scales) - log_proposal

    def adapted(self, around: Ellipse, u: float) -> Ellipse:
        """Move the ellipse to the posterior's moments, which matters when that is skewed."""
        rng, size = np.random.default_rng(0), len(around.centre)
        for _ in range(4):
            z, _, log_weights = self.importance(around, u, 1500, rng)
            weights = special.softmax(log_weights)
            ess, mean = 1 / (weights @ weights), z @ weights
            trust = ess / (ess + 5 * size)  # a few heavy draws say little about a covariance
            spread = (z - mean[:, None]) * weights @ (z - mean[:, None]).T
            root = np.linalg.cholesky(trust * spread + (1 - trust) * np.eye(size))
            around = Ellipse(around.centre + around.factor @ (trust * mean), around.factor @ root)
            if ess > 900:
                break
        return around
