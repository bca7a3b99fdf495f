"""Do the draws agree with the answer computed without MCMC, within their Monte Carlo error?

For each sampled parameter, three quantiles are compared, and the mean and the sd as well unless
the tails are so heavy that those have no dependable error. A quantile is compared as a probability:
the exact cdf at the draws' 5% point should be 5%, give or take √(0.05·0.95 / ESS).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from cookbook.basics import Array, Verdict
from cookbook.checks.diagnostics import TAILS, Measures
from cookbook.exact import Marginal

FALSE_ALARMS = 1e-4  # a tenth of the promised rate, since an ESS is itself only an estimate
LEVELS = np.array([TAILS[0], 0.5, TAILS[1]])
STATISTICS = ("mean", "sd", "5% point", "median", "95% point")


class Reference(NamedTuple):
    """What the draws are held to. Arrays are (statistic, parameter)."""

    name: str
    moments: Array
    """The mean and the sd; NaN where they are not to be compared."""
    levels: Array
    """The cdf at the draws' quantiles."""
    variances: Array | float = 0.0
    """The reference's own error in all five, if it has any."""


def quantiles(measures: Measures) -> Array:
    return np.quantile(measures.values.reshape(len(measures.values), -1), LEVELS, axis=1)


def exact_reference(marginals: Sequence[Marginal], measures: Measures) -> Reference:
    """`marginals` cover the rows of `measures` in order, several at a time if they have groups."""
    points, blocks, start = quantiles(measures), [], 0
    for marginal in marginals:
        mean, sd = np.atleast_1d(marginal.mean(), marginal.std())
        finite = np.isfinite(sd)
        reach = np.array([[-10], [-6], [6], [10]]) * np.where(finite, sd, 0)
        far = np.where(finite, mean + reach, 0)
        cdf = marginal.cdf(np.vstack([points[:, start : start + len(sd)], far]))
        beyond_10, beyond_6 = cdf[3] + 1 - cdf[6], cdf[4] + 1 - cdf[5]
        tame = finite & np.array([beyond_10 < 1e-4, beyond_6 < 2e-5])
        blocks.append(np.vstack([np.where(tame, [mean, sd], np.nan), cdf[:3]]))
        start += len(sd)
    whole = np.hstack(blocks)
    return Reference("the exact answer", whole[:2], whole[2:])


def compare(names: list[str], measures: Measures, reference: Reference) -> Verdict:
    draws = measures.values.reshape(len(names), -1)
    mean, sd = draws.mean(axis=1), draws.std(axis=1, ddof=1)
    # Antithetic chains can beat independent draws, but an ESS that claims so is a noisy one.
    sizes = [measures.ess(method="mean"), measures.ess(method="sd"), measures.ess_tails[0]]
    sizes += [measures.ess(method="median"), measures.ess_tails[1]]
    ess = np.minimum(sizes, draws.shape[1])
    with np.errstate(all="ignore"):
        kurtosis = (((draws - mean[:, None]) / sd[:, None]) ** 4).mean(axis=1)
        spread = np.fmax(reference.moments[1], sd) ** 2
        middle = (LEVELS[:, None] + reference.levels) / 2
        of_sd = spread * (np.maximum(kurtosis, 3) - 1) / 4
        variances = np.vstack([spread, of_sd, middle * (1 - middle)])
        gaps = np.vstack([[mean, sd] - reference.moments, reference.levels - LEVELS[:, None]])
        # Draws near 1e9 are rounded to the nearest 1e-7, however many of them there are.
        grain = np.spacing(np.abs(mean))
        rounding = np.vstack([grain, grain, *[grain / sd] * 3]) ** 2
        z = gaps / np.sqrt(variances / ess + reference.variances + rounding)
    compared = np.vstack([np.isfinite(reference.moments), np.ones_like(reference.levels, bool)])
    size = np.where(compared, np.nan_to_num(np.abs(z), nan=np.inf), 0)
    limit = -special.ndtri(FALSE_ALARMS / (2 * compared.sum()))

    worst = size.argmax(axis=0)
    columns = {
        "mean": mean,
        "reference_mean": reference.moments[0],
        "sd": sd,
        "reference_sd": reference.moments[1],
        "furthest": [STATISTICS[statistic] for statistic in worst],
        "z": z[worst, np.arange(len(names))],
    }
    culprit = size.max(axis=0).argmax()
    digits = 1 if abs(size.max() - limit) > 0.1 else 3
    gap = f"{size.max():.{digits}f} Monte Carlo standard errors"
    allowed = f"{limit:.{digits}f} are allowed."
    if size.max() <= limit:
        sentence = f"The draws agree with {reference.name}: the largest gap is {gap}, and {allowed}"
        return Verdict(True, sentence, columns, names)
    sentence = (
        f"The draws disagree with {reference.name}: the {STATISTICS[worst[culprit]]} of "
        f"{names[culprit]} is off by {gap}, and only {allowed}"
    )
    remedy = (
        "The chains may have missed a mode or a tail. Use exact() if it exists, or firmer priors."
    )
    return Verdict(False, sentence, columns, names, remedy)
