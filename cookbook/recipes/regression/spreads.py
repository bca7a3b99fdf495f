"""The priors on how far groups differ, `tau`, and on how their effects go together, `rho`."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from cookbook.basics import Array, ImproperPosterior, InputError
from cookbook.inputs import one_of
from cookbook.inputs.formula import Design, Grouping
from cookbook.model import Choice, Role, choose, priors
from cookbook.model.defaults import NoiseScaled
from cookbook.solutions.levels.system import orthonormal

_WIDTH = 2.5


def spread_priors(
    design: Design, tau: object, rho: object, noisy: bool, se: float | None
) -> dict[str, Choice]:
    """Every tau, and then every rho. If `noisy`, their unit is sigma, or else a typical `se`."""
    keys = {t: (g.name, e) for g in design.groups for t, e in zip(g.taus, g.effects, strict=True)}
    taus = _by_name(tau, "tau", keys)
    rhos = _by_name(rho, "rho", {name: (g.name,) for g in design.groups for name in g.rhos})
    if rho is not None and not rhos:
        raise InputError(
            "rho= is for correlated effects, as in (x | group). Add some, or remove it."
        )
    found = {}
    for group in design.groups:
        for name, width in zip(group.taus, _widths(group, design.Z[:, group.span]), strict=True):
            default: priors.Prior = NoiseScaled(width) if noisy else priors.HalfNormal(width)
            default = default if se is None else priors.HalfCauchy(se * width / _WIDTH)
            found[name] = choose(taus[name], default, "tau", Role.SCALE)
    for group in design.groups:
        for block in group.slices:
            names = [name for name, (i, _) in group.rhos.items() if block.start <= i < block.stop]
            if len(given := {_lkj(rhos[name]) for name in names} - {None}) > 1:
                raise InputError(
                    f"The effects of {group.name} share one prior, but rho has several. Pass one."
                )
            choice = choose(next(iter(given), None), priors.LKJ(1), "rho", Role.CORRELATION)
            found |= dict.fromkeys(names, choice)
    return found


def require_spreads(design: Design, chosen: Mapping[str, Choice]) -> None:
    """Refuse what only the exact answer for one varying intercept can take, or nothing can."""
    for group in design.groups:
        for name in group.taus:
            prior = chosen[name].prior
            if not prior.proper:
                raise ImproperPosterior(
                    f"The posterior may be improper under {chosen[name]} on {name}. Leave tau out, "
                    "or pass a proper prior such as tau=cb.HalfNormal(1), scaled to your units."
                )
            spiked = any(isinstance(p, priors.Point) for w, p in prior.parts if w < 1)
            if prior == priors.Point(0) or spiked:
                raise InputError(
                    f"{name} is given {prior}, but here it can be neither 0 nor a spike. "
                    "For groups that are all alike, remove the term."
                )
        if "sigma" in chosen and not chosen["sigma"].prior.proper:
            Z, codes = design.Z[:, group.span], design.group_index[:, group.place]
            R = orthonormal(Z.T, codes, len(group.levels))[1]
            if np.count_nonzero(R.diagonal()) == len(design.y):
                raise InputError(
                    f"Nothing is left to vary within the groups of {group.name}, so the data "
                    "cannot tell tau from sigma. Remove that term or its slopes, or pass sigma."
                )


def _widths(group: Grouping, Z: Array) -> list[float]:
    """A slope may add about as much to a row as the intercept does, whatever its column's units.

    Where a correlated slope's column lies far from 0, so do the intercepts, and theirs is widened.
    """
    widths = np.empty(len(group.slopes))
    for block in group.slices:
        columns, centred = Z[:, block], group.slopes[block.start] == "1"
        sizes = columns.std(axis=0) if centred else np.sqrt(np.mean(columns**2, axis=0))
        if centred:
            sizes[0] = (1 + np.sum((columns[:, 1:].mean(axis=0) / sizes[1:]) ** 2)) ** -0.5
        widths[block] = _WIDTH / sizes
    return widths.tolist()


def _by_name(
    given: object, argument: str, aliases: Mapping[str, tuple[str, ...]]
) -> dict[str, Any]:
    """A dict's key is a factor, an effect or a parameter; the last outranks the others."""
    if not isinstance(given, Mapping):
        return dict.fromkeys(aliases, given)
    valid = {key: None for name, others in aliases.items() for key in (*others, name)}
    unspaced = {key.replace(" ", ""): key for key in valid}
    chosen = {}
    for key, prior in given.items():
        key = key if key in valid else unspaced.get(str(key).strip("()").replace(" ", ""), key)
        chosen[one_of(key, valid, f"a key of {argument}")] = prior
    return {
        name: next((chosen[key] for key in (name, *others[::-1]) if key in chosen), None)
        for name, others in aliases.items()
    }


def _lkj(given: object) -> Any:
    if given is None or isinstance(given, priors.LKJ):
        return given
    if isinstance(given, numbers.Real) and not isinstance(given, bool) and float(given) >= 1:
        return priors.LKJ(float(given))
    raise InputError(
        f"rho is {given!r:.60}, but it must be an LKJ prior, as in rho=cb.LKJ(2), and cannot fix a "
        "correlation. For none at all, write (x || group)."
    )
