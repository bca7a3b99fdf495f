"""Where work is skipped on large inputs, the answer is still that of the long way."""

import tracemalloc

import arviz as az
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import cookbook as cb
from cookbook.exact import average, counts
from cookbook.inference.density import Density


def rows(n, outcome, spread=None):
    rng = np.random.default_rng(0)
    X = (spread or rng.standard_normal)((n, 3))
    frame = pd.DataFrame(X, columns=list("abc"))
    return frame.assign(y=outcome(rng, 0.3 + np.tanh(X) @ [0.5, -0.3, 0]))


def test_loo_without_smoothing_is_within_a_tenth_of_the_monte_carlo_error_of_arviz():
    fit = cb.regression("y ~ a + b + c", rows(3000, lambda rng, eta: rng.normal(eta))).sample(
        seed=1
    )
    ours, tree = fit.loo(), fit.to_arviz()
    theirs, values = az.loo(tree, pointwise=True), tree.log_likelihood["y"]
    assert 0.5 < (ours.pareto_k == 0).mean() < 1
    each, whole = (
        v.std(("chain", "draw")).values / 4000**0.5 for v in (values, values.sum("observation"))
    )
    assert np.all(np.abs(ours.elpd_i.values - theirs.elpd_i.values) < each / 10)
    assert abs(ours.elpd - theirs.elpd) < whole / 10


def test_many_groups_are_given_the_worst_diagnostics_of_what_was_sampled():
    y = np.random.default_rng(0).normal(0, 1.3, 150)
    fit = cb.schools(y, np.ones(150)).sample(seed=1)
    ours, own = fit.summary(), az.summary(fit.idata, var_names="theta", round_to="none")
    assert "worst of the sampled" in ours.notes[-1]
    assert (ours["ess_tail"][2:] == ours["ess_tail"][:2].min()).all()
    assert np.median(own["mcse_mean"].to_numpy() / ours["mcse_mean"][2:].to_numpy()) < 1


@pytest.mark.parametrize(
    ("family", "outcome", "model"),
    [
        ("bernoulli", lambda rng, eta: rng.binomial(1, special.expit(eta)), sm.Logit),
        ("poisson", lambda rng, eta: rng.poisson(np.exp(eta)), sm.Poisson),
    ],
)
def test_a_long_regression_has_the_likelihood_of_statsmodels(family, outcome, model):
    frame = rows(30_000, outcome)
    analysis = cb.regression("y ~ a + b + c", frame, family=family, slopes=cb.Flat())
    form, z = analysis.engine.form(), 1.5 * np.random.default_rng(1).standard_normal((20, 4))
    assert not form.rows
    theirs = list(map(model(frame["y"], sm.add_constant(frame[list("abc")])).loglike, form.free(z)))
    volume = np.linalg.slogdet(form.coordinates.factor)[1]
    ours = [Density(form)(point)[0] + form.log_offset - volume for point in z]
    assert ours == pytest.approx(theirs, abs=0.01)
    assert analysis.sample(seed=1).check().ok


def test_a_rare_level_keeps_a_long_regression_on_its_rows():
    frame = rows(30_000, lambda rng, eta: rng.binomial(1, special.expit(eta)))
    frame["rare"] = np.arange(len(frame)) < 12
    assert cb.regression("y ~ a + rare", frame, family="bernoulli").engine.form().rows


@pytest.mark.parametrize("mean", [0.01, 3, 60, 5000])
def test_the_quantiles_of_a_mixture_of_counts_are_those_of_scipy(mean):
    mu, alpha = mean * np.array([[0.5, 1, 2], [1, 1.1, 0.9]]), np.array([0.4, 2, 30])
    for ours, theirs in [
        (counts.Poisson(mu), stats.poisson(mu)),
        (counts.NegativeBinomial(mu, alpha), stats.nbinom(alpha, alpha / (alpha + mu))),
    ]:
        for level in (0.025, 0.5, 0.975):
            k = average(np.zeros(3), ours).ppf(level)[:, None]
            assert np.all(theirs.cdf(k - 1).mean(axis=1) < level)
            assert np.all(theirs.cdf(k).mean(axis=1) >= level)


def test_many_flips_are_checked_by_their_counts():
    even, uneven = ([50_100, 49_900, 50_050], [50_000, 51_000, 49_000])
    assert cb.coin(even, 100_000).exact().ppc(seed=1).ok
    assert "dispersion between counts" in cb.coin(uneven, 100_000).exact().ppc(seed=1).sentence
    assert cb.coin(uneven, 100_000).exact().ppc(seed=1).failed


def test_flips_that_are_scored_once_have_the_totals_of_all():
    loo = cb.coin(300, 1000).exact().loo()
    each = np.log(np.repeat([300 / 1001, 700 / 1001], [300, 700]))
    np.testing.assert_allclose(loo.elpd_i, each)
    assert (loo.elpd, loo.se) == pytest.approx((each.sum(), np.sqrt(1000 * each.var())))
    assert loo.elpd_i.sel(observation=999) == pytest.approx(each[-1])


def test_a_report_of_a_million_flips_holds_a_few_numbers_for_each():
    cb.coin(1, 10).exact().report()
    tracemalloc.start()
    cb.coin(10**5, 10**6).exact().report()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 8 * 10**6


def test_groups_that_are_drawn_in_threads_are_independent_and_repeatable(monkeypatch):
    def theta(cores):
        monkeypatch.setattr("os.cpu_count", lambda: cores)
        return cb.schools(np.zeros(600), 1, tau=1).sample(seed=1).draws["theta"]

    np.testing.assert_array_equal(found := theta(1), theta(3))
    noise = found - found.mean(axis=0)
    assert np.abs(np.corrcoef(noise) - np.eye(600)).max() < 6 / np.sqrt(4000)
    assert noise.var() == pytest.approx(0.5 * 599 / 600, rel=4.5 * np.sqrt(2 / noise.size))
