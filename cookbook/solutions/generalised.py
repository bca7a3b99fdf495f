"""The modes of a generalised linear model, and importance sampling from around them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cookbook.basics import Array, ImproperPosterior, InputError, Values, listed
from cookbook.exact import column_norms, least_squares, no_single_mode, triangle
from cookbook.exact.proposal import Peak, Proposal
from cookbook.model import Coordinates, Observations, priors
from cookbook.solutions.coefficients import Coefficients, Penalty
from cookbook.solutions.kernels import Kernel, Maker
from cookbook.solutions.laplace import Surface, resistant_lines

_SMALL = 1000  # rows; with more, the posterior is close to normal and evaluations are dear


def _triangle(sketch: Coefficients, kernel: Kernel) -> Array:
    kept = slice(None) if kernel.informative.all() else kernel.informative
    return triangle(sketch.data.given["X"][kept], kernel.guess()[kept])


def _runaway(sketch: Coefficients, kernel: Kernel, among: Array) -> str | None:
    """Whether the likelihood rises for ever along some mix of the coefficients `among`."""
    escapes = kernel.escapes()[kernel.informative]
    X = sketch.data.given["X"][kernel.informative][:, among]
    if not (among.any() and escapes.any()):
        return None
    if np.all(X == 1):  # only an intercept, which needs no linear programme
        direction = np.ones(1) * (abs(escapes.mean()) == 1)
    else:
        from scipy.optimize import linprog

        X = X / column_norms(X) * np.sqrt(len(X))
        gains = np.unique((escapes[:, None] * X)[escapes != 0], axis=0)
        pinned = np.unique(X[escapes == 0], axis=0)
        zeros = np.zeros(len(gains)), np.zeros(len(pinned))
        best = linprog(-gains.sum(axis=0), -gains, zeros[0], pinned, zeros[1], bounds=(-1, 1))
        direction = best.x if best.success and best.fun < -1e-6 else np.zeros(X.shape[1])
    names = np.array(sketch.columns)[among][np.abs(direction) > 1e-9]
    cause = "the outcomes are separated, or all alike"
    return f"{cause}, so {listed(names)} can grow without limit" if len(names) else None


def require_posterior(sketch: Coefficients, kind: Maker) -> Array:
    """Refuse flat priors that the data do not bound. Gives the data's triangle."""
    sketch.require_identified(r := _triangle(sketch, kernel := kind(sketch.data)))
    if runaway := _runaway(sketch, kernel, sketch.penalty.flat):
        raise ImproperPosterior(
            f"The posterior is improper: {runaway}, and a flat prior does not stop that. Pass "
            "proper priors, such as intercept=cb.Normal(0, 10) and slopes=cb.Normal(0, 2.5)."
        )
    return r


def require_peak(sketch: Coefficients, kind: Maker) -> None:
    sketch.require_maximum(_triangle(sketch, kernel := kind(sketch.data)))
    if runaway := _runaway(sketch, kernel, np.ones(len(sketch.columns), bool)):
        raise InputError(f"The likelihood has no maximum: {runaway}. Use map() or sample().")


@dataclass(frozen=True, eq=False, repr=False)
class Generalised(Coefficients):
    kind: type[Kernel]

    def __post_init__(self) -> None:
        r = require_posterior(self, self.kind.of)
        if self.scales == ["sigma"]:
            self.require_proper_noise(r)
            if min(peak.centre[-1] for peak in self._peaks) < self._log_scale - 20:
                raise ImproperPosterior(
                    "The posterior is improper: most rows lie exactly on one line, so the mass of "
                    "sigma runs off to zero. Pass sigma as a known number, or a larger nu."
                )

    @cached_property
    def used(self) -> Observations:
        """A row with no trials or no exposure says nothing."""
        informative = self.data.informative
        return self.data if informative.all() else self.data.take(np.flatnonzero(informative))

    @cached_property
    def _log_scale(self) -> float:
        """The known scale, or a first guess at it."""
        if len(self.priors) == len(self.columns):
            return 0.0
        prior = [*self.priors.values()][-1].prior
        if isinstance(prior, priors.Point):
            return np.log(prior.value)
        X, y = self.data.given["X"], self.data.y
        if self.kernel.nu and (residual := least_squares(triangle(X, y))[1]):
            return np.log(residual / np.sqrt(len(self.data)))
        return prior.landmarks[0].centre if prior.landmarks else 0.0

    @cached_property
    def surface(self) -> Surface:
        kernel, constant = self.kernel, self.kernel.log_constant

        def log_likelihood(eta: Array, scale: Values) -> Array:
            return kernel.log_terms(np, eta, kernel.y, kernel.size, scale, kernel.tally) + constant

        scale_prior = self.priors[self.scales[0]].prior.log_density if self.scales else None
        X = self.used.given["X"]
        return Surface(
            X, self.penalty, log_likelihood, kernel.working, scale_prior, kernel.efficiency
        )

    def _search(self, surface: Surface) -> list[Peak]:
        """Only Student-t noise and Student-t priors can make more than one mode."""
        first, starts = surface.mode(None, self._log_scale, self.kernel.guess()), []
        if self.kernel.nu:
            starts = resistant_lines(surface.X, self.used.y, self.kernel.nu)
            if not (flat := surface.penalty.flat).all():  # every row may pass for an outlier
                starts.append((np.where(flat, first[0], surface.penalty.centre), first[1]))
        return surface.peaks(first, starts)

    @cached_property
    def _peaks(self) -> list[Peak]:
        """On the free scale, where the samplers work."""
        return self._search(self.surface)

    @property
    def peak(self) -> Peak:
        return self._peaks[0]

    def log_density(self, points: Array) -> Array:
        u = points[:, -1] if self.scales else np.full(len(points), self._log_scale)
        return self.surface.log_density(points.T[: len(self.columns)], u)

    def in_full(self, u: Array) -> tuple[Array, Array]:
        return u, self.log_density(u)

    @cached_property
    def _proposal(self) -> Proposal:
        laplace = Proposal.around(self._peaks)
        skewed = len(self.used) < _SMALL or not self.penalty.gaussian
        return laplace.adapted(self.log_density) if skewed else laplace

    def _climb(self, surface: Surface) -> dict[str, Values]:
        top = max(self._search(surface), key=lambda peak: peak.height).centre
        collapsed = self.scales and top[-1] < self._peaks[0].centre[-1] - 12
        if collapsed and self.scales == ["sigma"]:
            raise no_single_mode("the line can fit most rows exactly, and then sigma goes to 0")
        scales = {name: 0.0 if collapsed else np.exp(top[-1]) for name in self.scales}
        return self.named(top[: len(self.columns)]) | scales

    def map(self) -> dict[str, Values]:
        prior = self.surface.log_scale_prior
        own_scale = prior and (lambda u: prior(u) - u)
        return self._climb(replace(self.surface, log_scale_prior=own_scale))

    def mle(self) -> dict[str, Values]:
        require_peak(self, self.kind.of)
        flat = Penalty.of([priors.Flat()] * len(self.columns))
        scale_prior = np.zeros_like if self.scales else None
        return self._climb(replace(self.surface, penalty=flat, log_scale_prior=scale_prior))

    @cached_property
    def kernel(self) -> Kernel:
        return self.kind.of(self.used)

    @property
    def typical(self) -> Array:
        return self._peaks[0].centre[: len(self.columns)]

    def coordinates(self) -> Coordinates:
        return Coordinates(*self._proposal.moments)

    def weighted(self, rng: np.random.Generator) -> tuple[Array, Array]:
        n = 10_000 if len(self.used) < _SMALL else 4000
        return self._proposal.weighted(self.log_density, n, rng)
