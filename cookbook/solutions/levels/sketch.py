"""Importance sampling of a multilevel model, in its few spreads.

Given those, the rest is drawn as the Gaussian model has it, which in the normal family is exact.
In other families each level of the largest factor is integrated by a lattice rule. Its nodes are
shifted at random, so the rule is unbiased and its error only adds noise to the weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, special

from cookbook.basics import Array, ImproperPosterior, Values, chunks, tracked_chunks
from cookbook.exact import FUNNEL, no_single_mode
from cookbook.exact.proposal import Peak, Proposal, distinct
from cookbook.inputs.formula import Grouping
from cookbook.model import Coordinates
from cookbook.solutions.coefficients import Coefficients
from cookbook.solutions.general import General
from cookbook.solutions.generalised import require_peak, require_posterior
from cookbook.solutions.kernels import Maker, NormalKernel
from cookbook.solutions.levels import algebra, blocks, search
from cookbook.solutions.levels.lattice import lattice, stretched
from cookbook.solutions.levels.maximum import maximum
from cookbook.solutions.levels.structure import Structure
from cookbook.solutions.levels.system import System

_REACH = 20.0  # no mass lies this far from the mode in θ, and the algebra would overflow
_COSTLY, _DEAREST = 100_000, 500_000  # values worked through for each draw
_PLENTY = 10_000  # groups, which make the spreads so nearly normal that a sampler needs no pilot
_MOST_ADAPTED = 24  # of the rest; the proposal has the others as the Gaussian model does


@dataclass(frozen=True, eq=False, repr=False)
class Levels(Coefficients):
    groups: tuple[Grouping, ...]
    kind: Maker | None

    def __post_init__(self) -> None:
        r = require_posterior(self, self.kind or NormalKernel.of)
        if "sigma" in self.scales:
            self.require_proper_noise(r)

    @cached_property
    def structure(self) -> Structure:
        groups = sorted(self.groups, key=lambda group: -len(group.levels) * len(group.effects))
        return Structure(self.data, self.priors, self.columns, self.penalty, groups, self.kind)

    @cached_property
    def affordable(self) -> bool:
        model = self.structure
        return model.system(np.ones(len(self.data)), model.guess, self.penalty.widths**2).affordable

    @cached_property
    def modes(self) -> list[search.Found]:
        """The heaviest first."""
        model = self.structure
        starts = search.starts(model)[: 1 if self.kind else None]
        found = [search.search(model, start) for start in starts]
        if any(
            (model.spreads(x.peak.centre[None])[1] < 1e-11 * model.unit) and "sigma" in model.scales
            for x in found
        ):
            raise ImproperPosterior(
                "The posterior is improper: the groups' own lines fit the rows exactly, so the "
                "mass of sigma runs off to zero. Pass sigma as a known number."
            )
        return sorted(found, key=lambda each: -each.peak.log_mass)

    @property
    def system(self) -> System:
        return self.modes[0].system

    @property
    def theta(self) -> Array:
        """At the mode, as one draw."""
        return self.modes[0].peak.centre[None]

    @cached_property
    def rest(self) -> Array:
        return search.log_marginal(self.structure, self.system, self.theta)[0]

    @property
    def typical(self) -> Array:
        model = self.structure
        return model.beta(self.rest)[:, 0] if self.affordable else model.basis[0]

    def map(self) -> dict[str, Values]:
        if set(self.structure.taus) & set(self.scales):
            raise no_single_mode(FUNNEL)
        return super().map()

    def mle(self) -> dict[str, Values]:
        require_peak(self, self.kind or NormalKernel.of)
        return maximum(self.structure, self.theta[0])

    # ---- The reference

    @np.errstate(all="ignore")
    def _integrated(
        self, theta: Array, rest: Array, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The log likelihood, and effects drawn from among the nodes by their weights."""
        model, size = self.structure, self.structure.plan.counts[0]
        levels = len(model.groups[0].levels)
        points = lattice(count, size) + rng.random((size, 1, len(theta), levels))
        z, log_jacobian = stretched(points - (points >= 1))
        effects, terms = model.at_nodes(self.system, theta, rest, list(z))
        terms += log_jacobian
        top = terms.max(axis=0)
        masses = np.exp(terms - top).cumsum(axis=0)
        picks = (masses < rng.random(top.shape) * masses[-1]).sum(axis=0, keepdims=True)
        drawn = np.hstack([np.take_along_axis(effect, picks, 0)[0] for effect in effects])
        return blocks.total(top + np.log(masses[-1] / count)) + model.log_shared(theta), drawn

    @cached_property
    def _count(self) -> int:
        """Nodes enough that their noise costs the weights little. None are needed if normal."""
        rng, repeats = np.random.default_rng(0), 12
        counts = (4, 6, 9, 14, 22) if self.structure.plan.counts[0] == 1 else (13, 34, 89, 233, 610)
        for count in counts if self.kind else ():
            parts = chunks(repeats, 4 * count * len(self.data))
            thetas = (self.theta.repeat(part.stop - part.start, axis=0) for part in parts)
            if (
                np.vstack([self._integrated(x, self.rest, count, rng)[0] for x in thetas]).var()
                < 0.03
            ):
                return count
        return counts[-1] if self.kind else 0

    @property
    def _cost(self) -> int:
        system = self.system
        solving = (
            0
            if system.dense
            else max(system.linked, min(system.plan.size, 400)) ** 2 + 50 * system.plan.size
        )
        return search.cost(self.structure, system) + solving + 3 * self._count * len(self.data)

    @np.errstate(all="ignore")
    def _weighed(self, points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """u, and the log density. A point is θ, and perhaps the last of the rest's z."""
        model, system, size = self.structure, self.system, self.theta.size
        near = (np.abs(points[:, :size] - self.theta) < _REACH).all(axis=1)
        points, found = np.where(near[:, None], points, self._laplace.centres[0]), []
        width = search.cost(model, system) + 4 * self._count * len(self.data)
        for part in tracked_chunks(len(points), width + self._cost // 20, "Checking"):
            theta, given = np.split(points[part], [size], axis=1)
            z = rng.standard_normal((len(theta), model.plan.size - given.shape[1]))
            log_z, z = blocks.total(blocks.log_normal([z])), np.hstack([z, given])
            roots, sigma = model.spreads(theta)
            rest, height = system.place_rest(roots, sigma, z)
            height += model.log_beta(theta, rest) + model.log_prior(theta) - log_z
            if self.kind:
                likelihood, effects = self._integrated(theta, rest, self._count, rng)
            else:
                likelihood = algebra.log_gaussian(
                    np, model.plan, system.data, roots[0], sigma, rest
                )
                likelihood, effects = likelihood + model.log_normaliser(sigma), theta[:, :0]
            found.append(np.hstack([height + likelihood, theta, rest, effects]))
        table = np.vstack(found)
        return table[:, 1:], np.where(near & np.isfinite(table[:, 0]), table[:, 0], -np.inf)

    @cached_property
    def _laplace(self) -> Proposal:
        exact = not self.kind and self.penalty.gaussian and self.scales
        size = self.structure.plan.size
        extra = (
            0 if exact else min(size if size <= _MOST_ADAPTED else len(self.columns), _MOST_ADAPTED)
        )
        peaks = [
            peak._replace(
                centre=np.pad(peak.centre, (0, extra)),
                factor=linalg.block_diag(peak.factor, np.eye(extra)),
            )
            for peak in distinct([each.peak for each in self.modes])
        ]
        model = self.structure
        for _, p, q in model.bend.keywords["places"]:  # the slopes may be all alike, or differ
            for reach in (0, search.starts(model)[0][p]):
                centre, widths = peaks[0].centre.copy(), np.linalg.norm(peaks[0].factor, axis=1)
                centre[[p, q]], widths[[p, q]] = (reach, 0), 1
                height = peaks[0].log_mass - np.log(widths).sum()
                peaks.append(Peak(centre, np.diag(widths), height))
        return replace(Proposal.around(peaks), least_nu=6, logs=model.may_vanish)

    @property
    def _costly(self) -> bool:
        return self._cost > _COSTLY or not self.system.dense

    @property
    def _pilot(self) -> int:
        return 300 if self._cost > _DEAREST else 800

    @cached_property
    def _proposal(self) -> Proposal:
        rng = np.random.default_rng(0)
        return self._laplace.adapted(
            lambda x: self._weighed(x, rng)[1],
            rounds=2 if self._costly else 8,
            n=self._pilot,
            enough=0.4,
        )

    def attempts(self, rng: np.random.Generator) -> Iterator[tuple[Array, Array] | str]:
        if not self.affordable:
            yield "too many crossed groups are tied together to integrate out"
            return
        kept = list[Array]()

        def target(points: Array) -> Array:
            u, heights = self._weighed(points, rng)
            kept[:] = [u]
            return heights

        for _, log_weights in self._proposal.attempts(target, rng, costly=self._costly):
            yield kept[0], log_weights

    def in_full(self, u: Array) -> tuple[Array, Array]:
        if isinstance(self.structure.kernel, General):
            return self.structure.probed(u)
        model, plan, data = self.structure, self.structure.plan, self.system.data
        theta, rest, _ = np.split(u, np.cumsum([len(self.scales), plan.size]), axis=1)
        (roots, sigma), z = model.spreads(theta), [np.full((len(u), 1), 0.5)] * plan.counts[0]
        c = algebra.targets(np, plan, data, rest)
        effects, log_prior = blocks.placed(np, data["R"], roots[0], sigma, c, z)
        if self.kind:
            found = blocks.total(model.at_nodes(self.system, theta, rest, z)[1]) + model.log_shared(
                theta
            )
        else:
            found = algebra.log_gaussian(
                np, plan, data, roots[0], sigma, rest
            ) + model.log_normaliser(sigma)
            found += blocks.log_normal(z) * log_prior.shape[-1]
        by_factor = [effects, *([rest[:, place] for place in places] for places in plan.places)]
        offsets = [blocks.solved(root, each) for root, each in zip(roots, by_factor, strict=True)]
        found += blocks.total(blocks.log_normal(offsets[0]) - log_prior) + model.log_prior(theta)
        free, log_jacobian = model.bend(theta, np)
        found -= np.reshape(log_jacobian, (-1, 1))
        found += (
            algebra.log_effects(np, plan, roots[1:], rest)
            + model.log_beta(theta, rest)
            - model.log_stretch
        )
        found += sum(
            n * blocks.log_volume(np, root) for n, root in zip(plan.levels, roots[1:], strict=True)
        )
        values, parts = model.values(theta), [model.beta(rest).T]
        parts += [free[:, [i]] for i, name in enumerate(self.scales) if name not in model.rhos]
        for group, root, each in zip(model.groups, roots, offsets, strict=True):
            for name, (_, j) in group.rhos.items():  # to the free values of PyMC's Cholesky factor
                found -= (j - group.block_of(j).start + 1) * np.log(np.cosh(values[name]))
            for block in (range(b.start, b.stop) for b in group.slices if b.stop - b.start > 1):
                parts += [root[i, j] / values[group.taus[i]] for i in block for j in block]
            parts += each
        return np.hstack(parts), found[:, 0]

    def coordinates(self) -> Coordinates:
        """For θ alone."""
        plenty = self.kind and len(self.structure.groups[0].levels) > _PLENTY
        size, (centre, factor) = (
            self.theta.size,
            (self._laplace if plenty else self._proposal).moments,
        )
        centre, root = centre[:size], np.linalg.cholesky(factor[:size] @ factor[:size].T)
        if self._cost > _DEAREST or not size:
            return Coordinates(centre, root, np.zeros(size))
        rng = np.random.default_rng(1)
        points, log_weights = self._proposal.guarded().weighted(
            lambda x: self._weighed(x, rng)[1], self._pilot, rng
        )
        weights = np.minimum(special.softmax(log_weights), 0.02)
        z = np.linalg.solve(root, (points[:, :size] - centre).T)
        levels = special.ndtr([-2, 0, 2])
        own = Coordinates.through(
            *np.quantile(z, levels, axis=1, method="inverted_cdf", weights=weights)
        )
        return Coordinates(centre + root @ own.centre, root * own.factor.clip(0.3), own.skew)
