"""Priors from statements, and the priors' own curves, against SciPy."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import cookbook as cb

ORACLES = {
    cb.Beta: lambda alpha, beta: stats.beta(alpha, beta).ppf,
    cb.LogitNormal: lambda mu, sigma: lambda q: special.expit(stats.norm(mu, sigma).ppf(q)),
    cb.Normal: lambda mu, sigma: stats.norm(mu, sigma).ppf,
    cb.Laplace: lambda mu, b: stats.laplace(mu, b).ppf,
    cb.Cauchy: lambda alpha, beta: stats.cauchy(alpha, beta).ppf,
    cb.StudentT: lambda nu, mu, sigma: stats.t(nu, mu, sigma).ppf,
    cb.Gamma: lambda alpha, beta: stats.gamma(alpha, scale=1 / beta).ppf,
    cb.InverseGamma: lambda alpha, beta: stats.invgamma(alpha, scale=beta).ppf,
    cb.LogNormal: lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)).ppf,
    cb.Uniform: lambda lower, upper: stats.uniform(lower, upper - lower).ppf,
}


@pytest.mark.parametrize("kind", ORACLES)
@pytest.mark.parametrize(
    ("low", "high", "prob"),
    [(0.2, 0.5, 0.9), (1e-7, 3e-5, 0.99), (0.01, 0.999, 0.5), (0.499, 0.501, 0.8)],
)
def test_between_has_that_interval(kind, low, high, prob):
    prior = kind.between(low, high, prob)
    ends = ORACLES[kind](**prior.parameters)([(1 - prob) / 2, (1 + prob) / 2])
    np.testing.assert_allclose([ends, prior.interval(prob)], [[low, high]] * 2, rtol=1e-4)


def test_below_has_that_bound():
    for kind, oracle in {cb.HalfNormal: stats.halfnorm, cb.HalfCauchy: stats.halfcauchy}.items():
        assert oracle(0, *kind.below(30, 0.95).parameters.values()).cdf(30) == pytest.approx(0.95)
    assert cb.Exponential.below(2e-6).lam == pytest.approx(np.log(10) / 2e-6)


def test_the_statement_is_the_reason():
    prior = cb.Beta.between(0.2, 0.5, why="last year's survey")
    assert prior.why == "90% sure that it lies between 0.2 and 0.5: last year's survey"
    assert prior.why in cb.coin(7, 20, prior).exact().report().methods
    assert cb.StudentT.between(-1, 1, nu=3).nu == 3


def test_every_prior_with_a_curve_plots_it():
    spiked = cb.Mixture([1, 1], [cb.Point(0), cb.Normal(0, 1)])
    for prior in (
        cb.Beta(0.5, 0.5),
        cb.Cauchy(0, 1),
        cb.Uniform(2, 3),
        cb.LKJ(2),
        cb.Dirichlet([1, 2, 3]),
        cb.Point(2),
        spiked,
    ):
        assert prior.plot().axes[0].lines
    x, y = cb.Gamma(3, 2).plot().axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, stats.gamma(3, scale=0.5).pdf(x), rtol=1e-6)
    assert spiked.interval(0.4) == (0, 0)


def test_a_uniform_prior_cuts_the_posterior_off():
    p, whole = cb.coin(7, 10, cb.Uniform(0.2, 0.6)).exact()["p"], stats.beta(8, 4).cdf
    assert p.cdf(0.5) == pytest.approx((whole(0.5) - whole(0.2)) / (whole(0.6) - whole(0.2)))
    mu = cb.normal_mean([1, 2, 3, 6], sigma=2, prior=cb.Uniform(3.5, 1e6)).exact()["mu"]
    assert mu.interval() == pytest.approx(stats.truncnorm(0.5, np.inf, 3).interval(0.95))
    wide = cb.schools(
        [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18], tau=cb.Uniform(0, 1e4)
    )
    assert wide.exact()["tau"].mean() == pytest.approx(6.575483, abs=1e-5)


def test_refusals():
    for ask, message in [
        (lambda: cb.Beta.between(20, 50), "between 0 and 1"),
        (lambda: cb.Gamma.between(0, 5), "below"),
        (lambda: cb.Normal.between(2, 1), "smaller first"),
        (lambda: cb.Normal.between(1, 2, 90), "0.9"),
        (lambda: cb.HalfNormal.between(1, 2), "below"),
        (lambda: cb.Normal.below(2), "between"),
        (lambda: cb.Flat().interval(), "improper"),
        (lambda: cb.Jeffreys().plot(), "improper"),
        (lambda: cb.Uniform(2, 2), "no values"),
        (lambda: cb.coin(7, 10, cb.Uniform(0, 2)), "Keep its ends"),
    ]:
        with pytest.raises(cb.InputError, match=message):
            ask()


def test_a_mixture_that_begins_with_a_uniform_is_sampled_within_its_bounds():
    model = cb.coin(3, 10, cb.Mixture([1, 1], [cb.Uniform(0, 1), cb.Beta(20, 20)])).model
    assert model.rvs_to_transforms[model["p"]].name == "logodds"


def test_a_uniform_whose_end_is_a_parameter_can_be_described():
    with pm.Model() as model:
        u = pm.Uniform("u", 0, pm.HalfNormal("top", 1))
        pm.Normal("y", u, 1, observed=[0.1, 0.2])
    described = cb.from_pymc(model).recipe.own.priors()["u"]
    assert described == "Uniform(lower=0, upper=top)"


def test_the_ends_of_a_narrow_uniform_are_told_apart():
    narrow = cb.Uniform(1000.123456, 1000.123789)
    for prior in (narrow, cb.Mixture([1, 1], [narrow, cb.Normal(1000, 500)])):
        assert "lower=1000.12346, upper=1000.12379" in repr(cb.normal_mean([1000], 1, prior))
