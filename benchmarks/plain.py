"""The baselines: each model as a PyMC user would write it, under vague priors."""

import logging
from inspect import signature

import numpy as np
import pymc as pm

from benchmarks.timing import CHAINS, DRAWS, SEED
from benchmarks.workloads import COUNTIES

logging.getLogger("pymc").setLevel(logging.CRITICAL)


def jeffreys(name):
    """A density of 1 / x is flat in log x."""
    return pm.Deterministic(name, pm.math.exp(pm.Flat(f"log_{name}")))


def coin(successes, trials):
    pm.Binomial("obs", n=trials, p=pm.Beta("p", 1, 1), observed=successes)


def normal_mean(y):
    pm.Normal("obs", pm.Flat("mu"), jeffreys("sigma"), observed=y)


def rate(counts):
    rate = pm.HalfFlat("rate")
    pm.Potential("jeffreys", -0.5 * pm.math.log(rate))
    pm.Poisson("obs", rate, observed=counts)


def schools(y, se, typical_se):
    mu, tau = pm.Flat("mu"), pm.HalfCauchy("tau", typical_se)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=y.shape[0]))
    pm.Normal("obs", theta, se, observed=y)


def regression(X, y):
    intercept, slopes = pm.Flat("Intercept"), pm.Flat("slopes", shape=X.shape[1])
    pm.Normal("obs", intercept + pm.math.dot(X, slopes), jeffreys("sigma"), observed=y)


def proportions(successes, trials):
    mu, tau = pm.Beta("mu", 1, 1), pm.HalfNormal("tau", 1)
    p = pm.Beta("p", mu / tau**2, (1 - mu) / tau**2, shape=trials.shape[0])
    pm.Binomial("obs", n=trials, p=p, observed=successes)


def rates(counts, exposure):
    mu, tau = jeffreys("mu"), pm.HalfNormal("tau", 1)
    rate = pm.Gamma("rate", 1 / tau**2, 1 / (tau**2 * mu), shape=counts.shape[0])
    pm.Poisson("obs", rate * exposure, observed=counts)


def radon(floor, county, y):
    effect = pm.HalfFlat("tau") * pm.Normal("z", shape=COUNTIES)
    mean = pm.Flat("Intercept") + pm.Flat("slope") * floor + effect[county]
    pm.Normal("obs", mean, jeffreys("sigma"), observed=y)


def own(y):
    """No baseline, but a user's model for `from_pymc`."""
    pm.StudentT("obs", nu=7, mu=pm.Normal("mu", 0, 5), sigma=pm.HalfNormal("sigma", 2), observed=y)


_MODELS = {
    declare.__name__: declare
    for declare in (coin, normal_mean, rate, schools, regression, proportions, rates, radon, own)
}


def inputs(kind, data):
    if kind == "schools":
        data = data | {"typical_se": np.median(data["se"])}
    return {name: np.asarray(data[name]) for name in signature(_MODELS[kind]).parameters}


def model(kind, data, swappable=False):
    with pm.Model() as built:
        given = inputs(kind, data)
        _MODELS[kind](**{k: pm.Data(k, v) if swappable else v for k, v in given.items()})
    return built


def draws(built):
    options = {"chains": CHAINS, "random_seed": SEED, "progressbar": False}
    return pm.sample(DRAWS, model=built, nuts_sampler="nutpie", **options)


def sample(kind, data):
    return draws(model(kind, data))


def reusable(kind, first):
    """A function from data to draws, on a model that nutpie compiles once."""
    import nutpie

    compiled = nutpie.compile_pymc_model(model(kind, first, swappable=True))
    options = {"chains": CHAINS, "seed": SEED, "save_warmup": False, "progress_bar": False}
    return lambda data: nutpie.sample(
        compiled.with_data(**inputs(kind, data)), draws=DRAWS, **options
    )
