"""The priors that take more than one call in PyMC. `code()` prints these with the model."""

from collections.abc import Callable, Sequence
from typing import Any

type Declare = Callable[..., Any]
"""A prior as a model function takes it: given a name, it adds the variable to the model."""


def known(name: str, value: float, dims: str | None = None) -> Any:
    """A parameter whose value is known."""
    import pymc as pm

    shape = () if dims is None else (pm.modelcontext(None).dim_lengths[dims],)
    return pm.Deterministic(name, pm.math.zeros(shape) + value, dims=dims)


def power_law(name: str, exponent: float, dims: str | None = None) -> Any:
    """An improper prior on a positive parameter: flat at exponent 0, a scale's Jeffreys at -1."""
    import pymc as pm

    value = pm.HalfFlat(name, dims=dims)
    pm.Potential(f"{name}_prior", exponent * pm.math.log(value))
    return value


def logit_normal(name: str, mu: float, sigma: float, dims: str | None = None) -> Any:
    """PyMC gives this one no transform, which would let NUTS step outside (0, 1)."""
    import pymc as pm

    log_odds = pm.distributions.transforms.logodds
    return pm.LogitNormal(name, mu=mu, sigma=sigma, dims=dims, default_transform=log_odds)


def mixture(
    name: str,
    weights: Sequence[float],
    parts: Sequence[Callable[[], Any]],
    transform: str | None,
    dims: str | None = None,
) -> Any:
    """A weighted mixture of priors, sampled on the scale that `transform` names."""
    import pymc as pm

    scale = transform and getattr(pm.distributions.transforms, transform)
    parts = [part() for part in parts]
    return pm.Mixture(name, pm.math.stack(weights), parts, dims=dims, default_transform=scale)


def correlated(name: str, loadings: Any) -> Any:
    """One of several slopes with a joint normal prior: a mix of the standard normals `offset`."""
    import pymc as pm

    model = pm.modelcontext(None)
    offset = model["offset"] if "offset" in model else pm.Normal("offset", shape=len(loadings))
    return pm.Deterministic(name, pm.math.dot(loadings, offset))


def noise_scaled(name: str, beta: float) -> Any:
    """A half-Cauchy in units of the model's `sigma`."""
    import pymc as pm

    return pm.HalfCauchy(name, beta=beta * pm.modelcontext(None)["sigma"])


def capped(name: str, sigma: Any, upper: Any, **options: Any) -> Any:
    """A half-normal that is cut off at `upper`."""
    import pymc as pm

    return pm.TruncatedNormal(name, mu=0, sigma=sigma, lower=0, upper=upper, **options)


def capped_for_chances(name: str, sigma: float, upper: float, **options: Any) -> Any:
    """The same, in units that shrink with the model's `mu` as events grow rare."""
    import pymc as pm

    mu = pm.modelcontext(None)["mu"]
    unit = (mu / (1 - mu) + (1 - mu) / mu) ** -0.5
    return capped(name, sigma * unit, upper * unit, **options)
