"""Adaptive importance sampling of any density, from a mixture of Student t's, one for each mode.

Points are rows. Nothing here uses MCMC, so the weighted draws can be held against a sampler's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from cookbook.arrays import Array, log_sum

type LogDensities = Callable[[Array], Array]

_FAINT = 25.0  # a mode whose log mass is this far below the heaviest one's is left out
_MOST_MODES = 8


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

    @classmethod
    def around(cls, peaks: Sequence[Peak]) -> "Proposal":
        centres, factors, _ = map(np.array, zip(*peaks, strict=True))
        return cls(special.softmax([peak.log_mass for peak in peaks]), centres, factors)

    @property
    def heaviest(self) -> tuple[Array, Array]:
        return self.centres[self.masses.argmax()], self.factors[self.masses.argmax()]

    def _sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Points; and for each component, where it puts them and its part of their log density."""
        count, size = self.centres.shape
        nu = max(3, size / 2)  # tails that outreach the target's, at a cost that grows with size
        counts = rng.multinomial(n, 0.8 * self.masses + 0.2 / count)  # light modes get measured too
        z = rng.standard_normal((n, size)) * np.sqrt(nu / rng.chisquare(nu, (n, 1)))
        blocks = zip(self.centres, self.factors, np.split(z, np.cumsum(counts)[:-1]), strict=True)
        points = np.vstack([centre + block @ factor.T for centre, factor, block in blocks])
        offsets = points - self.centres[:, None]
        z = z[None] if count == 1 else np.linalg.solve(self.factors, offsets.mT).mT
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

    def adapted(self, target: LogDensities, n: int = 1500, rounds: int = 4) -> "Proposal":
        """With each component moved to the moments of its part of the target, if that is skewed."""
        rng, size, proposal = np.random.default_rng(0), self.centres.shape[1], self
        for _ in range(rounds):
            _, z, terms = found = proposal._sample(n, rng)
            total = log_sum(terms, axis=0)
            weights = special.softmax(target(found[0]) - total)
            shares = np.exp(terms - total) * weights + 1e-300
            masses = shares.sum(axis=1)
            shares /= masses[:, None]
            ess = 1 / (shares**2).sum(axis=1)
            trust = (ess / (ess + 5 * size))[:, None, None]  # a few heavy draws say little
            mean = shares[:, None] @ z
            spread = ((z - mean).mT * shares[:, None]) @ (z - mean)
            root = np.linalg.cholesky(trust * spread + (1 - trust) * np.eye(size))
            centres = proposal.centres + (proposal.factors @ (trust * mean).mT)[..., 0]
            proposal = Proposal(masses / masses.sum(), centres, proposal.factors @ root)
            if 1 / (weights @ weights) > 0.6 * n:
                break
        return proposal
