"""Signs that chains cannot be trusted. Their absence proves nothing: all may miss the same mode.

The measures are ArviZ's; the thresholds are Vehtari et al.'s (2021).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

from cookbook.basics import Array, Verdict, counted, tracked_chunks

type Stats = Mapping[str, Array]

R_HAT = 1.01
ESS = 400
_APART = 1.5  # an R-hat that is seldom a matter of too few draws
TAILS = (0.05, 0.95)  # ArviZ's own default for the tail ESS is 11% and 89%


@dataclass(frozen=True, eq=False)
class Measures:
    """ArviZ's measures of (parameter, chain, draw) values, each worked out when first needed."""

    values: Array

    @cached_property
    def standardised(self) -> Array:
        """ArviZ takes any range under 1e-15 for a constant, so the units are removed first."""
        with np.errstate(all="ignore"):
            offsets = self.values - self.values[:, :1, :1]
            return offsets / np.abs(offsets).max(axis=(1, 2), keepdims=True).clip(1e-300)

    def _measure(self, name: str, **options: object) -> Array:
        chains, draws = self.values.shape[1:]
        found = np.full(len(self.values), np.nan)
        sound = np.isfinite(self.standardised).all(axis=(1, 2)) & self.standardised.any(axis=(1, 2))
        if draws >= 4 and (chains > 1 or name != "rhat") and sound.any():
            with np.errstate(all="ignore"):
                found[sound] = getattr(array_stats, name)(self.standardised[sound], **options)
        return found

    @cached_property
    def r_hat(self) -> Array:
        return self._measure("rhat")

    @cached_property
    def ess_bulk(self) -> Array:
        return self.ess()

    @cached_property
    def ess_tails(self) -> list[Array]:
        return [self.ess(method="quantile", prob=tail) for tail in TAILS]

    def ess(self, **options: object) -> Array:
        return self._measure("ess", **options)

    def mcse(self, method: str) -> Array:
        units = np.abs(self.values - self.values[:, :1, :1]).max(axis=(1, 2))
        return self._measure("mcse", method=method) * units

    @property
    def columns(self) -> dict[str, Array]:
        tail = np.minimum(*self.ess_tails)
        return {"ess_bulk": self.ess_bulk, "ess_tail": tail, "r_hat": self.r_hat}


def by_row(
    values: Array, chains: int, measure: Callable[[Measures], dict[str, Array]]
) -> dict[str, Array]:
    """Columns of measures for (row, draw) values, a few rows at a time."""
    draws = values.shape[1] // chains
    blocks = [
        measure(Measures(values[part, : chains * draws].reshape(-1, chains, draws)))
        for part in tracked_chunks(len(values), chains * draws, "Summarising")
    ]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


_REMEDIES = {
    "nuts": "Ask for more draws, or firmer priors if the posterior has several modes.",
    "hmc": 'Ask for more draws or a longer path_length, or use sampler="nuts".',
    "gibbs": 'The parameters may be correlated. Ask for more draws, or use sampler="nuts".',
}


def diagnose(
    names: list[str], measures: Measures, stats: Stats, sampler: str, options: Mapping[str, Any]
) -> Verdict:
    """Every test is written so that a NaN fails it."""
    columns = measures.columns
    if found := _symptom(names, measures, stats, sampler, options):
        symptom, remedy = found
        return Verdict(False, f"The chains cannot be trusted: {symptom}.", columns, names, remedy)
    least = min(columns["ess_bulk"].min(), columns["ess_tail"].min())
    mixed = f"R-hat is at most {columns['r_hat'].max():.3f}"
    size = f"the effective sample size is at least {least:,.0f}"
    rest = f"{size}, and there were no divergences" if "diverging" in stats else f"and {size}"
    return Verdict(True, f"No diagnostic failed: {mixed}, {rest}.", columns, names)


def _symptom(
    names: list[str], measures: Measures, stats: Stats, sampler: str, options: Mapping[str, Any]
) -> tuple[str, str] | None:
    """The most basic thing that is wrong, and its remedy."""
    values = measures.values
    chains, draws = values.shape[1:]
    slow = _REMEDIES.get(sampler) or _proposal_remedy(stats)
    if not (finite := np.isfinite(values).all(axis=(1, 2))).all():
        remedy = "Give it a prior that rules out extreme values."
        return f"some draws of {names[finite.argmin()]} are NaN or infinite", remedy
    if chains < 2:
        return "one chain has nothing to be compared with", "Run chains=4."
    if draws < 4:
        return f"{counted(draws, 'draw')} a chain cannot be diagnosed", "Ask for draws=1000."
    if (frozen := np.ptp(values, axis=2) == 0).any():
        parameter, chain = np.argwhere(frozen)[0]
        remedy = "Take smaller steps, or start elsewhere."
        return f"chain {chain} never moved in {names[parameter]}", remedy
    if divergences := int(np.sum(stats.get("diverging", 0))):
        count, remedy = counted(divergences, "transition"), _divergence_remedy(options)
        return f"{count} diverged, so part of the posterior may have been missed", remedy
    if saturated := int(np.sum(stats.get("reached_max_treedepth", 0))):
        count = counted(saturated, "trajectory", "trajectories")
        remedy = "Raise max_depth, or check that the posterior is proper."
        return f"{count} hit the maximum tree depth", remedy
    if not (r_hat := measures.r_hat).max() < R_HAT:
        worst = np.nan_to_num(r_hat, nan=np.inf).argmax()
        return (
            f"they disagree about {names[worst]} "
            f"(R-hat is {r_hat[worst]:.3f}, and must be below {R_HAT})",
            f"{slow} A longer warm-up (tune=) helps if they are still drifting."
            if r_hat[worst] < _APART or "steps are too" in slow
            else "They are far apart. If a longer run does not bring them together, the posterior "
            "has several modes or is improper, and needs firmer priors.",
        )
    for kind in ("bulk", "tail"):
        if not (ess := measures.columns[f"ess_{kind}"]).min() >= ESS:
            worst = np.nan_to_num(ess).argmin()
            return f"{names[worst]} has a {kind} ESS of {ess[worst]:.0f}, and needs {ESS}", slow
    return None


def _divergence_remedy(options: Mapping[str, Any]) -> str:
    """Never a setting that has been tried."""
    if options.get("step_size"):
        steps = "Use a smaller step_size"
    elif options.get("target_accept", 0) < 0.99:
        steps = "Take smaller steps with target_accept=0.99"
    else:
        steps = "The steps are already small, so use firmer priors"
    return f"{steps}, or reparametrise: a funnel needs the non-centred form."


def _proposal_remedy(stats: Stats) -> str:
    rate = np.mean(stats.get("accepted", 0.3))
    if 0.1 <= rate <= 0.7:
        return "Ask for more draws."
    size, change = ("large", "smaller") if rate < 0.1 else ("small", "larger")
    accepted = f"{rate:.0%} of proposals were accepted"
    return f"{accepted}, so the steps are too {size}: use a {change} scale."
