"""Adaptive importance sampling of any density, from a mixture of Student t's, one for each mode.

Points are rows. Nothing here uses MCMC, so the weighted draws can be held against a sampler's.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from cookbook.basics import Array, log_sum

type LogDensities = Callable[[Array], Array]

_FAINT = 25.0  # a mode whose log mass is this far below the heaviest one's is left out
_MOST_MODES = 8
_VAGUE = 0.2  # a log scale with less of an sd is far from 0


class Peak(NamedTuple):
    """A mode, and the normal that matches the density there."""

    centre: Array
    factor: Array
    height: float

    @property
    def log_mass(self) -> float:
        """Up to a constant."""
        return self.height + np.linalg.slogdet(self.factor)[1]

    def holds(self, point: Array, reach: float = 0.3) -> bool:
        return bool(np.abs(np.linalg.solve(self.factor, point - self.centre)).max() < reach)


def distinct(peaks: Sequence[Peak]) -> list[Peak]:
    """The different modes that hold any mass, heaviest first."""
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.log_mass):
        weighty = not kept or peak.log_mass > kept[0].log_mass - _FAINT
        if weighty and not any(other.holds(peak.centre) for other in kept):
            kept.append(peak)
    return kept[:_MOST_MODES]


@dataclass(frozen=True, eq=False)
class Proposal:
    masses: Array
    """Each component's share of the target, as far as it is known."""
    centres: Array
    factors: Array
    efficiency: float = 1.0
    """The effective size of its weighted draws over their number, when last measured."""
    has_one_mode: bool = True
    least_nu: float = 3
    logs: Sequence[int] = ()
    """The coordinates that are the log of a scale which may be 0, and so have a long tail below."""

    @classmethod
    def around(cls, peaks: Sequence[Peak]) -> "Proposal":
        centres, factors, _ = map(np.array, zip(*peaks, strict=True))
        masses = special.softmax([peak.log_mass for peak in peaks])
        return cls(masses, centres, factors, has_one_mode=masses.max() > 0.999)

    @property
    def moments(self) -> tuple[Array, Array]:
        """The centre and the factor of the heaviest component."""
        return self.centres[self.masses.argmax()], self.factors[self.masses.argmax()]

    def _sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Points; and for each component, where it puts them and its part of their log density."""
        count, size = self.centres.shape
        # Tails that outreach the target's, at a cost that grows with size.
        nu = max(self.least_nu, size / 2)
        counts = rng.multinomial(n, 0.8 * self.masses + 0.2 / count)  # light modes get measured too
        z = rng.standard_normal((n, size)) * np.sqrt(nu / rng.chisquare(nu, (n, 1)))
        blocks = zip(self.centres, self.factors, np.split(z, np.cumsum(counts)[:-1]), strict=True)
        points = np.vstack([centre + block @ factor.T for centre, factor, block in blocks])
        offsets = points - self.centres[:, None]
        z = z[None] if count == 1 else offsets @ np.linalg.inv(self.factors).mT
        height = special.gammaln((nu + size) / 2) - special.gammaln(nu / 2)
        height += np.log(np.maximum(counts, 1e-300) / n) - size / 2 * np.log(nu * np.pi)
        height -= np.linalg.slogdet(self.factors)[1]
        return points, z, height[:, None] - (nu + size) / 2 * np.log1p((z**2).sum(axis=-1) / nu)

    def weighted(
        self, target: LogDensities, n: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Points, and the log of target / proposal at each."""
        points, _, terms = self._sample(n, rng)
        return points, target(points) - log_sum(terms, axis=0)

    def _round(
        self, target: LogDensities, n: int, rng: np.random.Generator
    ) -> "tuple[Proposal, Array, int] | None":
        """Refitted to `n` draws; the heaviest of them, and its component. None if none counts."""
        points, z, terms = self._sample(n, rng)
        total = log_sum(terms, axis=0)
        log_weights = target(points) - total
        if not np.isfinite(log_weights.max()):
            return None
        shares = np.exp(terms - total) * _tempered(log_weights, max(n / 10, 2 * z.shape[-1]))
        refitted = replace(self._refitted(z, shares), efficiency=_effective(log_weights) / n)
        top = log_weights.argmax()
        return refitted, points[top], int(terms[:, top].argmax())

    def adapted(
        self, target: LogDensities, rounds: int = 4, n: int = 1500, enough: float = 0.6
    ) -> "Proposal":
        """With each component moved to the moments of its part of the target, round by round."""
        rng = np.random.default_rng(0)
        proposal, best, stale = self, replace(self, efficiency=0), 0
        for _ in range(rounds):
            if (found := proposal._round(target, n, rng)) is None:
                break
            proposal, efficiency = found[0], found[0].efficiency
            stale = 0 if efficiency > 1.1 * best.efficiency or efficiency < 0.05 else stale + 1
            best = proposal if efficiency > 0.7 * best.efficiency else best
            if efficiency > enough or stale == 3:
                break
            n = min(int(1.3 * n), 6000)
        return best

    def _with(self, mass: float, centre: Array, factor: Array) -> "Proposal":
        return replace(
            self,
            masses=np.append((1 - mass) * self.masses, mass),
            centres=np.vstack([self.centres, centre]),
            factors=np.vstack([self.factors, [factor]]),
        )

    def branched(self, target: LogDensities) -> "Proposal":
        """With more components where the weights are highest, to follow a bend or a funnel."""
        rng, proposal = np.random.default_rng(1), self
        for turn in range(10):
            if (found := proposal._round(target, 3000, rng)) is None:
                break
            proposal, heaviest, nearest = found
            if turn < 5:
                proposal = proposal._with(0.15, heaviest, proposal.factors[nearest])
        return proposal

    def guarded(self) -> "Proposal":
        """With a wide component down each such tail, which refitting would shrink away."""
        (centre, factor), found = self.moments, self
        for i in self.logs:
            if (width := np.linalg.norm(factor[i])) > _VAGUE:
                moved, covariance = centre - 1.5 * factor @ factor[i] / width, factor @ factor.T
                moved[i], covariance[i, i] = moved[i] - 1, covariance[i, i] + 1.2
                sds = np.sqrt(covariance.diagonal())
                wider = sds[:, None] * np.linalg.cholesky(covariance / np.outer(sds, sds))
                found = found._with(0.05, moved, wider)
        return found

    def attempts(
        self, target: LogDensities, rng: np.random.Generator, costly: bool
    ) -> Iterator[tuple[Array, Array]]:
        """`weighted` draws enough for a check; and then more, from a better and wider proposal."""
        proposal = self
        for effort in range(3 if costly else 4):
            if (effort or not self.has_one_mode) and not costly:
                proposal = replace(proposal, least_nu=3).branched(target)
            # Where nearly all weights are alike, the few that are not would pass for a heavy tail.
            wider = 1 + 0.3 * (1 + effort / 2) / np.sqrt(proposal.centres.shape[1])
            n = (700 if costly else 1600) / max(proposal.efficiency, 0.2 if costly else 0.1)
            widened = replace(proposal, factors=wider * proposal.factors).guarded()
            yield widened.weighted(target, max(int(n * (1 + effort)), 1000), rng)

    def _refitted(self, z: Array, shares: Array) -> "Proposal":
        """Each change is shrunk by the part that noise would explain, as James and Stein's is."""
        masses, size = shares.sum(axis=1) + 1e-300, z.shape[-1]
        centres, factors = self.centres.copy(), self.factors.copy()
        for k, weights in enumerate(shares / masses[:, None]):
            if not 0 < (noise := weights @ weights) < 0.2:  # too few draws to say anything
                continue
            mean = weights @ z[k]
            change = (z[k] - mean).T * weights @ (z[k] - mean) - np.eye(size)
            own = np.diag(np.diag(change))
            shared = _shrunk(change - own, noise * size * (size - 1))
            change = _shrunk(own, 2 * noise * size) + shared
            lengths, directions = np.linalg.eigh(np.eye(size) + change)
            centres[k] += factors[k] @ _shrunk(mean, noise * size)
            factor = factors[k] @ (directions * np.sqrt(lengths.clip(0.01)) @ directions.T)
            # Along an endless ridge it would stretch until it had no inverse.
            if np.linalg.cond(factor / np.abs(factor).max(axis=1, keepdims=True)) < 1e12:
                factors[k] = factor
        return replace(self, masses=masses / masses.sum(), centres=centres, factors=factors)


def _shrunk(change: Array, noise: float) -> Array:
    return change * max(0, 1 - noise / max((change**2).sum(), 1e-300))


def _effective(log_weights: Array) -> float:
    return 1 / np.sum(special.softmax(log_weights) ** 2)


def _tempered(log_weights: Array, wanted: float) -> Array:
    """The weights, to the highest power that leaves them worth the `wanted` number of draws."""
    for power in 0.7 ** np.arange(80):
        if _effective(power * log_weights) >= wanted:
            break
    return special.softmax(power * log_weights)
