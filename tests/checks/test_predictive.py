"""Predictive checks catch what they should, and their probabilities match closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cookbook as cb

pytestmark = pytest.mark.filterwarnings("error")


def assert_tail(found, one_sided, draws):
    assert abs(found / 2 - one_sided) < 4 * np.sqrt(one_sided * (1 - one_sided) / draws)


def test_newcombs_minimum_fails():
    check = cb.normal_mean(cb.datasets.newcomb().time).exact().ppc(seed=1)
    assert not check.ok
    assert "minimum is -44" in check.sentence
    assert check.table.loc["minimum", "eti95_lb"] > -44


def test_horse_kicks_pass():
    check = cb.rate(cb.datasets.horse_kicks().deaths).exact().ppc(seed=1)
    assert check.ok
    assert check.table.loc["zeros", "observed"] == 144


@pytest.mark.parametrize(
    ("analysis", "statistic"),
    [
        (cb.rate([0, 1, 0, 14, 2, 0, 22, 1, 0, 9, 0, 3]), "dispersion"),
        (cb.coin("H" * 12 + "T" * 15 + "H" * 10), "switches"),
        (cb.coin([1, 19, 2, 18], trials=[20] * 4), "dispersion between counts"),
    ],
)
def test_the_usual_failures_are_caught(analysis, statistic):
    check = analysis.exact().ppc(seed=1)
    assert check.failed
    assert f"{statistic} is" in check.sentence


def test_ties_count_in_the_tail():
    check = cb.coin(7, 10, cb.Beta(20, 20)).exact().ppc(np.sum, draws=4000, seed=1)
    assert_tail(check.table.loc["sum", "tail_probability"], stats.betabinom(10, 27, 23).sf(6), 4000)
    certain = cb.coin("HHHH", prior=cb.Point(1)).exact().ppc(seed=1)
    assert certain.ok
    assert (certain.table["tail_probability"] == 1).all()


def test_the_prior_predictive_mean_is_normal():
    check = cb.normal_mean([2, 3, 4, 3], 2, cb.Normal(0, 2)).prior_predictive(draws=4000, seed=1)
    assert_tail(check.table.loc["mean", "tail_probability"], stats.norm(0, 5**0.5).sf(3), 4000)
    assert check.ok
    assert cb.normal_mean([99, 100, 101], 1, cb.Normal(0, 1)).prior_predictive(seed=1).failed


def test_prior_draws_reach_the_groups():
    recipe = cb.schools([1, 2, 3], [1, 1, 1], mu=cb.Normal(5, 3), tau=4).recipe
    theta = recipe.prior_draws(2000, np.random.default_rng(1))["theta"]
    assert theta.shape == (3, 2000)
    assert stats.kstest(theta[0], stats.norm(5, 5).cdf).pvalue > 0.001
    assert stats.kstest(theta[1] - theta[2], stats.norm(0, 32**0.5).cdf).pvalue > 0.001


def test_false_alarms_are_shared_among_the_statistics():
    posterior = cb.coin(61, 100, cb.Point(0.5)).exact()  # two-sided, 0.035
    assert not posterior.ppc(np.sum, draws=10_000, seed=1).ok
    assert posterior.ppc({"a": np.sum, "b": np.min, "c": np.max}, draws=10_000, seed=1).ok


def test_too_few_draws_never_pass():
    check = cb.normal_mean(cb.datasets.newcomb().time).exact().ppc(draws=20, seed=1)
    assert not check.ok
    assert not check.checked


def test_a_seed_repeats_and_units_do_not_matter():
    y = np.array([0.1, 0.25, 0.3, 0.7, 0.45])
    tables = [cb.normal_mean(data).exact().ppc(seed=3).table for data in (y, y * 1e-9, y + 1e6)]
    for table in tables[1:]:
        np.testing.assert_allclose(table["tail_probability"], tables[0]["tail_probability"])


def test_loo_pit_of_a_normal_mean():
    y = np.random.default_rng(1).normal(size=40)
    expected = stats.norm((y.sum() - y) / 39, np.sqrt(1 + 1 / 39)).cdf(y)
    found = cb.normal_mean(y, sigma=1).exact().ppc(seed=1).loo_pit
    error = stats.norm.pdf(0) / np.sqrt(39) / np.sqrt(2000)  # slope × sd of mu / √draws
    np.testing.assert_allclose(found, expected, atol=4 * error)


def test_loo_pit_of_counts_is_uniform():
    counts = np.random.default_rng(1).poisson(0.7, 2000)
    assert stats.kstest(cb.rate(counts).exact().ppc(seed=1).loo_pit, "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    ("analysis", "label"),
    [
        (cb.coin(7, 10), "successes in 10"),
        (cb.rate([0, 2, 1, 4]), "count"),
        (cb.rate([0, 0, 0]), "outcome"),
        (cb.normal_mean([3], sigma=1), "outcome"),
        (cb.rate([10_000, 10_100, 9_950]), "outcome"),
        (cb.regression("y ~ x", pd.DataFrame({"x": range(6), "y": [1, 3, 2, 5, 4, 7]})), "outcome"),
    ],
)
def test_figures_suit_the_data(analysis, label):
    check = analysis.exact().ppc(seed=1)
    assert check.plot().axes[0].get_xlabel() == label
    assert len(check.plot("statistics").axes) == len(check.table)
    assert check.plot("loo-pit").axes[0].get_xlabel() == "LOO-PIT"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.exact().ppc("min"), "function of one data set"),
        (lambda a: a.exact().ppc(np.sort), "one number"),
        (lambda a: a.exact().ppc(lambda y: np.nan), "is NaN"),
        (lambda a: a.exact().ppc(draws=0), "draws is 0"),
        (lambda a: a.exact().ppc().plot("bars"), "loo-pit"),
        (lambda a: a.prior_predictive(), r"improper prior Flat.*prior=cb\.Normal"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(cb.InputError, match=message):
        call(cb.normal_mean([1, 2, 4]))


def test_a_close_call_does_not_hang_on_the_seed():
    """The skewness of these residuals has a tail probability of 0.007, and the limit is 0.0125.

    The gap is 1.5 Monte Carlo errors with 1,000 data sets, and 8 with 30,000.
    """
    slopes = {"speed": cb.Normal(1.5, 0.75), "I(speed ** 2)": cb.Normal(0.08, 0.05)}
    formula, cars = "dist ~ 0 + speed + I(speed ** 2)", cb.datasets.cars()
    exact = cb.regression(formula, cars, slopes=slopes, sigma=cb.HalfNormal(20)).exact()
    checks = [exact.ppc(seed=seed) for seed in range(8)]
    assert all(check.failed for check in checks)
    assert any(check.replicates.size > 1000 for check in checks)


def test_only_a_close_call_costs_many_simulations():
    def simulated(posterior, statistics):
        calls = []
        tests = {str(i): lambda y: calls.append(1) or y.sum() for i in range(statistics)}
        check = posterior.ppc(tests, seed=1)
        assert len(calls) == 2 * statistics * check.replicates.size  # so none was thrown away
        return check.replicates.size

    assert simulated(cb.coin(50, 100, cb.Point(0.5)).exact(), 5) == 1000
    assert simulated(cb.coin(95, 100, cb.Point(0.5)).exact(), 5) <= 1200
    borderline = cb.Point(0.025 ** (1 / 10))  # ten heads then have a two-sided chance of 0.05
    assert simulated(cb.coin(10, 10, borderline).exact(), 1) == 30_000


def sleep_study(slope_sd, noise_ratio=1):
    """Eighteen subjects over ten days, sized as in lme4's sleepstudy."""
    rng = np.random.default_rng(0)
    subject, days = np.repeat(np.arange(18), 10), np.tile(np.arange(10), 18)
    level, slope = rng.normal([[250], [10]], [[25], [slope_sd]], (2, 18))[:, subject]
    noise = rng.normal(0, 25, 180) * np.where(subject % 2, noise_ratio, 1)
    return {"days": days, "subject": subject, "y": level + slope * days + noise}


@pytest.mark.parametrize("formula", ["y ~ days + (1 | subject)", "y ~ days + C(subject)"])
def test_groups_whose_slopes_or_spreads_differ_are_flagged(formula):
    def tails(*sizes):
        check = cb.regression(formula, sleep_study(*sizes)).exact().ppc(seed=1)
        found = check.table["tail_probability"].filter(like="by subject")
        return (found < 0.05 / len(check.table)).tolist()

    assert tails(0) == [False, False]
    assert tails(8)[0] and tails(0, 3)[1]
    report = cb.regression(formula, sleep_study(8)).exact().report()
    assert not report.verdict.ok and "slopes by subject" in repr(report)


def test_opposite_skews_in_two_groups_do_not_cancel():
    skewed = np.random.default_rng(0).exponential(size=200)
    assert (
        "skewness in a"
        in cb.two_groups(skewed, -skewed)
        .exact()
        .ppc(seed=1)
        .table.query("tail_probability < 0.005")
        .index
    )
