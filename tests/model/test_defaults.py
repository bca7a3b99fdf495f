"""The default priors: shifts, rare events and few groups, against answers worked out apart."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import cookbook as cb

PLANTS = cb.datasets.plant_growth()
LINKS = {
    "bernoulli": {},
    "binomial": {"trials": "n"},
    "poisson": {"exposure": "n"},
    "negative_binomial": {},
}
FORMULAS = [
    "y ~ x * g",
    "y ~ x * z * g",
    "y ~ g + g:x",
    "y ~ 0 + g + g:x",
    "y ~ I(x**2) + x + z",
    "y ~ poly(x, 2, raw=True) * g",
    "y ~ bs(x, df=4) + z",
]


def table(seed, rows=60):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    y = rng.random(rows) < special.expit(x * z)
    y[:6] = [0, 0, 0, 1, 1, 1]  # so that no level's outcomes are all alike
    return pd.DataFrame({"x": x, "z": z, "g": list("abc") * (rows // 3), "n": 3, "y": y * 1})


def fitted(analysis):
    """The linear predictor at the mode; its sd, from the curvature there; or the exact bands."""
    if analysis.recipe.solution:
        return analysis.exact().predict().to_numpy(float)
    X = analysis.recipe.data.given["X"]
    _, factor = analysis.recipe.sketch._peaks[0][:2]
    return np.c_[X @ analysis.map()[: X.shape[1]], np.linalg.norm(X @ factor[: X.shape[1]], axis=1)]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("family", [*LINKS, "normal", "student_t"])
@settings(max_examples=4, deadline=None)
@given(seed=st.integers(0, 999), shifts=st.tuples(*[st.floats(-2000, 2000)] * 2))
def test_shifting_a_predictor_changes_no_prediction(formula, family, seed, shifts):
    before = table(seed)
    if family not in LINKS:
        before["y"] += np.random.default_rng([seed, 1]).normal(size=len(before))
    after = before.assign(x=before.x + shifts[0], z=before.z + shifts[1])
    first, second = (
        fitted(cb.regression(formula, frame, family=family, **LINKS.get(family, {})))
        for frame in (before, after)
    )
    np.testing.assert_allclose(second, first, rtol=1e-3, atol=1e-3)


def test_nor_does_shifting_it_beside_a_varying_intercept():
    radon = cb.datasets.radon()
    first, second = (
        fitted(cb.regression("log_radon ~ floor + (1 | county)", radon.assign(floor=floor)))
        for floor in (radon.floor, radon.floor + 2000)
    )
    np.testing.assert_allclose(second, first, atol=1e-6)


def test_nor_does_the_choice_of_baseline():
    first, second = (
        fitted(cb.regression(f"y ~ x * C(g, {coding})", table(0), family="bernoulli"))
        for coding in ("Treatment('b')", "Sum")
    )
    np.testing.assert_allclose(second, first, atol=1e-6)


def test_an_interaction_with_the_year_is_not_erased():
    rng = np.random.default_rng(0)
    year, white = rng.integers(1997, 2003, 5000), rng.random(5000) < 0.75
    chance = special.expit(1 + (year - 2000) * (0.16 - 0.156 * white))
    frame = pd.DataFrame({"year": year, "white": white * 1, "y": (rng.random(5000) < chance) * 1})
    expected = smf.logit("y ~ year * white", frame).fit(disp=False)
    found = cb.regression("y ~ year * white", frame, family="bernoulli").sample(seed=1)[
        "year:white"
    ]
    assert found.mean() == pytest.approx(expected.params["year:white"], abs=0.1 * found.std())
    assert found.std() == pytest.approx(expected.bse["year:white"], rel=0.07)


def test_a_predictor_alone_has_a_plain_normal_prior():
    frame = table(0)
    prior = cb.regression("y ~ x + z", frame, family="bernoulli").recipe.priors["x"].prior
    assert (type(prior), prior.sigma) == (cb.Normal, pytest.approx(2.5 / frame.x.std(ddof=0)))


def test_each_direction_of_the_linear_predictor_has_an_sd_of_two_and_a_half():
    analysis = cb.regression("y ~ x * g", table(0), cb.Normal(0, 1), family="bernoulli")
    recipe = analysis.recipe
    eta = recipe.data.given["X"] @ recipe.beta(recipe.prior_draws(20_000, np.random.default_rng(0)))
    assert eta.var(axis=0).mean() == pytest.approx(5 * 2.5**2, rel=0.025)


def test_a_large_overdispersion_is_not_held_down():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.poisson(5 * rng.gamma(1 / 20, 20, 300))})
    expected = smf.negativebinomial("y ~ 1", frame).fit([1.5, 20], disp=False)
    found = cb.regression("y ~ 1", frame, family="negative_binomial").sample(seed=1)
    assert (
        abs(found["overdispersion"].median() - expected.params["alpha"])
        < 0.3 * expected.bse["alpha"]
    )


def test_collinear_columns_still_fit_under_a_link():
    frame = table(0).assign(twice=lambda f: 2 * f.x)
    for formula in ("y ~ x + twice", "y ~ x + I(2 * x)"):
        assert cb.regression(formula, frame, family="bernoulli").sample(seed=1).reliable


@pytest.mark.parametrize("recipe", [cb.proportions, cb.rates])
@pytest.mark.parametrize("size", [1e4, 1e7, 1e11])
@pytest.mark.parametrize("events", [[1, 2, 3], [2, 2], [0, 0, 1], [2000, 2100, 1900], [2] * 100])
def test_the_population_is_where_its_groups_are_however_rare(recipe, size, events):
    exact = recipe(events, size, pooling="partial").exact()
    rate, mu = np.mean(events) / size, exact["mu"]
    assert mu.ppf(0.025) < rate < mu.ppf(0.975)
    for found in (mu.median(), mu.mean(), exact.predict()["mean"].item()):
        assert 0.8 * rate < found < 2.5 * rate
    assert np.isfinite(exact.summary().to_numpy()).all()
    assert exact.analysis.sample(seed=1).check().ok


@pytest.mark.parametrize("recipe", [cb.proportions, cb.rates])
def test_no_events_at_all_bound_the_population(recipe):
    assert 1 / 30_000 < recipe([0] * 3, 10_000, pooling="partial").exact()["mu"].ppf(0.975) < 2e-4


def test_failures_may_be_as_rare_as_successes():
    rare, common = (
        cb.proportions(y, 10**9, pooling="partial").exact()
        for y in ([1, 5, 9], 10**9 - np.array([1, 5, 9]))
    )
    assert 1 - common["mu"].median() == pytest.approx(rare["mu"].median(), rel=1e-4)
    assert common["tau"].median() == pytest.approx(rare["tau"].median(), rel=1e-4)


@pytest.mark.parametrize("tau", [None, cb.HalfNormal(1)])
def test_one_huge_group_costs_no_more_as_it_grows(tau):
    nodes, medians = [], []
    for trials in (10**5, 10**7, 10**9):
        y, n = [trials / 20, 0, 1, 0, 2], [trials, 2, 3, 1, 2]
        exact = cb.proportions(y, n, pooling="partial", tau=tau).exact()
        nodes.append(len(exact.recipe.solution.posterior.fine_nodes[0]))
        medians.append(exact["mu"].median())
    assert medians == pytest.approx([medians[0]] * 3, rel=1e-3)
    assert max(nodes) < 2 * nodes[0]


@pytest.mark.parametrize("recipe", [cb.proportions, cb.rates])
def test_a_capped_spread_takes_every_sampler_option(recipe):
    analysis = recipe([3, 9, 5, 7], 40, pooling="partial")
    assert analysis.sample(seed=1, start={"mu": 0.1, "tau": 0.1}).reliable
    scale = {"mu": 0.05, "tau": analysis.exact()["tau"].std()}
    assert analysis.sample(seed=1, sampler="metropolis", scale=scale, draws=8000).reliable
    assert analysis.approximate(seed=1, strict=False).kl < 0.3


def by_brute_force(frame, log_prior):
    """Weights on a grid of tau and sigma for `weight ~ (1 | group)`, ten rows a group."""
    means, groups = frame.groupby("group").weight.mean(), frame.group.nunique()
    within = ((frame.weight - frame.group.map(means)) ** 2).sum()
    tau, sigma = np.geomspace(1e-7, 1e9, 3000)[:, None], np.geomspace(0.2, 3, 300)
    variance = tau**2 + sigma**2 / 10
    log_likelihood = -9 * groups * np.log(sigma) - within / (2 * sigma**2)
    log_likelihood = log_likelihood - (groups - 1) * (np.log(variance) + means.var() / variance) / 2
    return tau, variance / groups, special.softmax(log_likelihood + log_prior(tau, sigma))


@pytest.mark.parametrize("groups", [["ctrl", "trt1"], ["ctrl", "trt1", "trt2"]])
def test_the_default_spread_serves_two_or_three_groups(groups):
    frame = PLANTS[PLANTS.group.isin(groups)].astype({"group": str})
    tau, variance, weights = by_brute_force(
        frame, lambda tau, sigma: stats.halfcauchy.logpdf(tau, scale=2.5 * sigma) + np.log(tau)
    )
    fit = cb.regression("weight ~ (1 | group)", frame).sample(seed=1)
    exact = fit.analysis.exact()
    assert fit.check().ok
    assert exact["tau"].mean() == pytest.approx(np.sum(weights * tau), rel=1e-4)
    sd = np.sqrt(np.sum(weights * variance)) if len(groups) == 3 else np.inf
    assert exact["Intercept"].std() == pytest.approx(sd, rel=1e-3)


def test_a_slope_confounded_with_three_groups_fits():
    weight = [2.62, 2.875, 2.32, 3.215, 3.44, 3.46, 3.57, 3.19, 3.15, 3.44, 4.07, 5.25, 2.2, 1.615]
    mpg = [21, 21, 22.8, 21.4, 18.7, 18.1, 14.3, 24.4, 22.8, 19.2, 16.4, 10.4, 32.4, 30.4]
    cars = {"wt": weight, "mpg": mpg, "cyl": [6, 6, 4, 6, 8, 6, 8, 4, 4, 6, 8, 8, 4, 4]}
    assert cb.regression("mpg ~ wt + (1 | cyl)", cars).sample(seed=1).check().ok


def test_a_moment_that_does_not_exist_is_never_a_truncated_integral():
    frame = PLANTS.assign(x=np.arange(30) % 10)
    exact = cb.regression("weight ~ x + (1 | group)", frame, tau=cb.Flat()).exact()
    for posterior in (exact, exact.analysis.sample(seed=1, strict=False)):
        sd = posterior.summary()["sd"]
        assert list(sd.index[np.isfinite(sd)]) == ["x", "sigma"]
        assert np.isinf(sd["Intercept"]) and np.isnan(posterior["Intercept"].mean())
        predicted = posterior.predict({"x": [1, 1], "group": ["ctrl", "other"]})
        assert np.isfinite(predicted["sd"]).tolist() == [True, False]
        assert np.isfinite(predicted.filter(regex="_[lu]b")).all(axis=None)


@pytest.mark.parametrize(
    ("analysis", "row"),
    [
        (cb.schools([1, 5], [1, 1]), "mu"),
        (cb.schools([1, 5, 2, 7], [1] * 4, tau=cb.Flat()), "mu"),
        (cb.normal_mean([1, 2, 4]), "mu"),
        (cb.two_groups([1, 2, 4], [3, 5, 9, 4]), "difference"),
        (cb.two_groups([1, 2, 4], [3, 5, 9, 4], family="student_t"), "mu[a]"),
        (cb.two_groups([1, 2, 4], [3, 5, 9, 4], family="student_t"), "difference"),
        (cb.regression("y ~ 1", {"y": [1, 3, 2]}, cb.Flat(), sigma=cb.Jeffreys()), "Intercept"),
        (cb.regression("y ~ 1", {"y": [1, 3]}, sigma=cb.HalfCauchy(1)), "Intercept"),
        (cb.regression("y ~ (1 | g)", {"y": [1, 3, 2], "g": list("aab")}), "sigma"),
    ],
)
def test_heavy_tails_leave_no_variance_in_any_recipe(analysis, row):
    assert analysis.exact()[row].std() == np.inf


def test_a_proper_prior_on_the_slope_gives_back_a_degree_of_freedom():
    rows = {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}
    exact = cb.regression("y ~ x", rows, slopes=cb.Normal(0, 9)).exact()
    assert np.isfinite(exact.summary()["sd"]).all()


def test_a_spike_on_the_spread_weighs_two_models():
    def solved(tau):
        return cb.regression("weight ~ (1 | group)", PLANTS, tau=tau).exact()

    both, slab = (
        solved(cb.Mixture([0.5, 0.5], [cb.Point(0), cb.HalfNormal(10)])),
        solved(cb.HalfNormal(10)),
    )
    null = cb.regression("weight ~ 1", PLANTS).exact()
    share = special.expit(null.recipe.solution.log_normaliser - slab.recipe.solution.log_normaliser)
    assert both["tau"].cdf(0) == pytest.approx(share, rel=1e-4)
    expected = share * null["sigma"].mean() + (1 - share) * slab["sigma"].mean()
    assert both["sigma"].mean() == pytest.approx(expected, rel=1e-4)
    assert np.isfinite(both.predict()).all(axis=None) and np.isfinite(both.loo().elpd)
    assert np.mean(both.draw(seed=1).posterior["tau"] == 0) == pytest.approx(share, abs=0.035)


def test_groups_of_one_row_are_refused():
    with pytest.raises(cb.InputError, match="cannot tell tau from sigma"):
        cb.regression("y ~ (1 | g)", {"y": [1, 3, 2, 7], "g": list("abcd")})
