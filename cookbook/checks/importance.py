"""A reference by importance sampling, for models that have no exact answer."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

from cookbook.basics import Array, Draws, Verdict
from cookbook.checks.agreement import LEVELS, Reference, quantiles
from cookbook.checks.diagnostics import ESS, Measures
from cookbook.inference.engine import Engine

GOOD_K = 0.7
_SURE_K = 0.45  # from about here the weights have no variance, and a tail may be under-weighed
# When fewer of the draws count, k may see only how they miss a narrow ridge, and not its length.
_LEAST_SHARE = 0.05


def smoothed(log_weights: Array) -> tuple[Array, float]:
    """Pareto-smoothed weights that add up to 1, and the Pareto k of their tail."""
    log_weights = np.nan_to_num(log_weights - np.nanmax(log_weights), nan=-700, neginf=-700)
    if np.ptp(log_weights) < 1e-6:  # the proposal is the target, and there is no tail to fit
        return np.full(len(log_weights), 1 / len(log_weights)), -np.inf
    with np.errstate(all="ignore"):
        smooth, k = array_stats.psislw(-log_weights)  # ArviZ negates what it is given
    return np.exp(smooth), float(k)


@dataclass(frozen=True, eq=False)
class Weighted:
    """Draws from a proposal, and the log of (likelihood × prior) / proposal at each."""

    draws: Draws
    log_weights: Array
    weights: Array
    """Pareto-smoothed."""
    k: float

    @classmethod
    def of(cls, engine: Engine, seed: int) -> "Weighted | str":
        """The first attempt whose own errors can be trusted; failing that, the best."""
        tried = []
        for found in engine.weighted(seed):
            if isinstance(found, str):
                return found
            tried.append(weighted := cls(*found, *smoothed(found[1])))
            if weighted.k < _SURE_K and not weighted.doubt:
                break
        return min(tried, key=lambda each: (bool(each.doubt), each.k))

    @property
    def ess(self) -> float:
        return 1 / (self.weights @ self.weights)

    @property
    def grade(self) -> str:
        return f"Pareto k {self.k:.2f}, effective size {self.ess:,.0f}"

    @property
    def doubt(self) -> str | None:
        """If the weights cannot be trusted, why not, as a clause."""
        usable = self.k < GOOD_K and self.ess >= max(ESS, _LEAST_SHARE * len(self.weights))
        return None if usable else f"importance sampling is unreliable here ({self.grade})"


def missed_mode(
    names: list[str], values: Array, weights: Array, measures: Measures
) -> Verdict | None:
    """A failure, if real mass lies far from every draw. Even poor weights can show that much."""
    low, high = (end(measures.values, axis=(1, 2))[:, None] for end in (np.min, np.max))
    far = np.abs(values - (low + high) / 2) > high - low
    masses = far @ weights
    # Sound chains would have been there ten times over, and many weighted draws agree.
    sure = (masses * measures.ess_bulk.min() > 10) & (masses**2 > 20 * (far @ weights**2))
    if not sure.any():
        return None
    row = np.argmax(masses * sure)
    place = np.average(values[row, far[row]], weights=weights[far[row]])
    return Verdict(
        False,
        f"The draws disagree with importance sampling: about {100 * masses[row]:.2g}% of the "
        f"posterior lies far from all of them, where {names[row]} is near {place:.3g}.",
        {"mass_missed": masses},
        names,
        "The data can be read in more than one way, and the chains found only one. Look for a "
        "cluster of outliers or a prior at odds with the data, or use firmer priors.",
    )


def importance_reference(values: Array, weighted: Weighted, measures: Measures) -> Reference:
    """From (parameter, draw) `values`."""
    weights = weighted.weights
    # The proposal's furthest draws weigh nothing, but their squares can overflow.
    values, weights = values[:, weights > 1e-25], weights[weights > 1e-25]
    mean = values @ weights
    deviations = values - mean[:, None]
    sd = np.sqrt(deviations**2 @ weights)
    below = values <= quantiles(measures)[..., None]
    levels = below @ weights
    influences = [deviations, (deviations**2 - sd[:, None] ** 2) / (2 * sd[:, None])]
    variances = np.array([*influences, *(below - levels[..., None])]) ** 2 @ weights**2
    # A tail that drew few weights would understate its own error.
    expected = (LEVELS * (1 - LEVELS))[:, None]
    variances[2:] *= np.maximum(1, expected / np.maximum(levels * (1 - levels), 0.02))
    kurtosis = (deviations / sd[:, None]) ** 4 @ weights
    moments = np.where([kurtosis < 10, kurtosis < 4], [mean, sd], np.nan)
    return Reference(f"importance sampling ({weighted.grade})", moments, levels, variances)
