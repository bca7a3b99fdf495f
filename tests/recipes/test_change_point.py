"""The change point, against brute force on grids and the published coal-mining analysis."""

import datetime

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import cookbook as cb

COAL = cb.datasets.coal()["disasters"]
STEP = np.array([10.4, 9.1, 10.9, 9.8, 12.6, 11.7, 13.0, 12.1, 11.2, 12.8])


def on_a_grid(y, levels, log_prior, log_likelihood):
    """Log masses by (side, gap, level), with each side's prior."""
    terms = log_likelihood(np.asarray(y)[:, None], levels)
    early = terms.cumsum(axis=0)[:-1]
    return np.array([early, terms.sum(axis=0) - early]) + log_prior + np.log(np.gradient(levels))


RATES, CHANCES = np.geomspace(1e-9, 40, 6001), special.expit(np.linspace(-25, 25, 6001))
GRIDS = {
    "Gamma": (COAL, "poisson", cb.Gamma(2, 1), RATES, stats.gamma(2), stats.poisson),
    "flips": (COAL > 1, "bernoulli", cb.Beta(2, 3), CHANCES, stats.beta(2, 3), stats.bernoulli),
    "HalfNormal": (COAL, "poisson", cb.HalfNormal(2), RATES, stats.halfnorm(0, 2), stats.poisson),
}


@pytest.mark.parametrize("case", GRIDS)
def test_the_posterior_and_the_evidence_match_a_grid(case):
    y, family, prior, levels, density, outcome = GRIDS[case]
    masses = on_a_grid(y * 1, levels, density.logpdf(levels), outcome.logpmf)
    by_gap = special.logsumexp(masses, axis=2).sum(axis=0)
    chances, found = special.softmax(by_gap), cb.change_point(y, None, family, prior).reference()
    error = 4.5 / np.sqrt(found.effective_draws) + 1e-4  # in sds: the draws' own, and the grid's
    evidence = special.logsumexp(by_gap) - np.log(len(by_gap))
    assert found.log_evidence == approx(evidence, abs=4.5 * found.log_evidence_se + 1e-4)
    means = [*(special.softmax(masses, axis=2) @ levels @ chances), chances @ y.index[1:]]
    for name, mean in zip(("before", "after", "change"), means, strict=True):
        assert found[name].mean() == approx(mean, abs=error * found[name].std())


def test_measurements_match_the_closed_form():
    """Under flat and Jeffreys priors a gap's weight is RSS^(1 - n/2) / √(n₁n₂)."""
    n, exact = len(STEP), cb.change_point(STEP, family="normal").exact()
    k = np.arange(1, n)
    squares = np.array([STEP[:i].var() * i + STEP[i:].var() * (n - i) for i in k])
    chances = special.softmax((1 - n / 2) * np.log(squares) - np.log(k * (n - k)) / 2)
    assert exact["change"].pdf(k) == approx(chances, abs=1e-7)
    means = np.array([STEP[:i].mean() for i in k])
    before = stats.t(n - 2, means, np.sqrt(squares / (n - 2) / k))
    assert exact["before"].cdf(10.5) == approx(before.cdf(10.5) @ chances, abs=1e-7)
    best = squares.argmin()
    expected = [means[best], STEP[k[best] :].mean(), np.sqrt(squares[best] / n), k[best]]
    assert exact.analysis.mle().tolist() == approx(expected)


@pytest.mark.parametrize("y", [[1, 2], [0.1, 0.7]])
def test_one_row_a_side_says_nothing_of_the_noise(y):
    exact = cb.change_point(y, family="normal", sigma=cb.HalfNormal(1)).exact()
    assert exact["sigma"].ppf([0.1, 0.9]) == approx(stats.halfnorm.ppf([0.1, 0.9]))
    known = cb.change_point(y, family="normal", prior=cb.Normal(0, 1), sigma=1).exact()
    assert known.loo().elpd == approx(stats.norm(0, 2**0.5).logpdf(y).sum())
    assert np.isfinite(known.analysis.with_priors(sigma=cb.HalfNormal(1)).exact().loo().elpd)


def test_the_coal_mines_grew_safer_after_1891():
    """As Carlin, Gelfand and Smith (1992) found: 41 years at about 3.1, and then about 0.9."""
    analysis = cb.change_point(COAL)
    exact, fit = analysis.exact(), analysis.sample(seed=1)
    assert exact["change"].mode() == analysis.map()["change"] == 1851 + 41
    assert [round(exact[k].mean(), 1) for k in ("before", "after")] == [3.1, 0.9]
    assert fit.check().ok
    share = exact["change"].pdf(1892)
    assert fit["change"].pdf(1892) == approx(share, abs=4.5 * np.sqrt(share / fit.effective_draws))
    assert fit["change"].hpd()[0][0] == exact["change"].hpd()[0][0] == 1887
    ends = exact.predict([1800, 2000])["mean"].tolist()
    assert ends == approx([exact["before"].mean(), exact["after"].mean()], rel=1e-6)
    assert [len(p.plot(kind).axes) for p in (exact, fit) for kind in ("line", "posterior")] == [
        1,
        3,
    ] * 2


@pytest.mark.parametrize(
    ("y", "family", "priors"),
    [
        (COAL.to_numpy()[30:50], "poisson", {"prior": cb.Gamma(2, 1)}),
        (STEP > 10.5, "bernoulli", {}),
        (STEP, "normal", {"prior": cb.Normal(10, 5), "sigma": cb.HalfNormal(2)}),
    ],
)
def test_loo_is_what_a_refit_would_predict(y, family, priors):
    analysis = cb.change_point(y, family=family, **priors)
    for row in (0, 4, len(y) - 1):
        rest = cb.Analysis(analysis.recipe.without(row)).exact()
        expected = rest.predictive(time=row).logpdf(float(y[row]))
        assert analysis.exact().loo().elpd_i[row] == approx(expected, abs=1e-5)


def test_a_trend_is_not_passed_off_as_one_step():
    rng = np.random.default_rng(0)
    y = np.linspace(0, 10, 100) + rng.normal(0, 0.3, 100)
    check = cb.change_point(y, family="normal").exact().ppc(seed=1)
    assert check.failed and "autocorrelation" in check.sentence


def summary(*args, **kwargs):
    return pd.DataFrame(cb.change_point(*args, **kwargs).exact().summary())


def test_the_order_of_the_rows_does_not_matter_and_times_may_tie():
    mixed = COAL.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(summary(mixed, mixed.index), summary(COAL))
    decades = cb.change_point(COAL, COAL.index // 10 * 10).exact()["change"]
    assert decades.mode() == 1890 and decades.pdf(np.arange(1860, 1961, 10)).sum() == approx(1)


def test_row_numbers_that_sorting_has_shuffled_are_not_times():
    table = COAL.reset_index().sample(frac=1, random_state=0, ignore_index=True).sort_values("year")
    pd.testing.assert_frame_equal(summary(table["disasters"]), summary(COAL.tolist()))


DAYS = pd.date_range("2024-02-20", periods=len(COAL))


@pytest.mark.parametrize(
    "dates",
    [
        *(DAYS, DAYS.to_numpy(), list(DAYS.date), pd.Series(DAYS)),
        *(DAYS.tz_localize("Asia/Tokyo"), DAYS.to_period("D")),
    ],
)
def test_dates_are_days_from_the_first(dates, tmp_path):
    y = COAL.to_numpy()
    analysis = cb.change_point(y[:100], dates[:100]).update(y[100:], dates[100:])
    assert "days from 2024-02-20" in repr(analysis)
    pd.testing.assert_frame_equal(pd.DataFrame(analysis.exact().summary()), summary(y))
    analysis.sample(seed=1).save(tmp_path / "fit.nc")
    loaded = cb.load(tmp_path / "fit.nc")
    assert repr(loaded.analysis) == repr(analysis)
    assert loaded.predict(dates[40:41]).equals(loaded.predict(40))


def test_a_dated_series_brings_its_own_times():
    backwards = pd.Series(COAL.to_numpy(), DAYS)[::-1]
    pd.testing.assert_frame_equal(summary(backwards), summary(COAL.to_numpy()))


def test_a_dropped_row_keeps_its_place_and_more_rows_follow_on():
    words = ["no", "no", None, "no", "yes", "yes"]
    analysis = cb.change_point(words, family="bernoulli", missing="drop").update("yes no")
    expected = summary([0, 0, 0, 1, 1, 1, 0], [0, 1, 3, 4, 5, 6, 7], "bernoulli")
    pd.testing.assert_frame_equal(pd.DataFrame(analysis.exact().summary()), expected)
    assert analysis.dropped == 1


def test_measurements_far_from_zero_keep_their_digits():
    near, far = (summary(STEP + shift, family="normal") for shift in (0, 1e9))
    assert far["sd"].tolist() == approx(near["sd"].tolist(), rel=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.change_point([3]), "1 time, but a change needs two"),
        (lambda: cb.change_point([]), "0 times"),
        (lambda: cb.change_point([3, 4], time=1990), "1 time"),
        (lambda: cb.change_point(STEP), 'pass family="normal"'),
        (lambda: cb.change_point(COAL, family="bernoulli"), "a flip is 1 or 0"),
        (lambda: cb.change_point(COAL, family="gaussian"), "must be one of"),
        (lambda: cb.change_point(COAL, sigma=1), "does not apply"),
        (lambda: cb.change_point(COAL, prior=cb.Point(2)), "nothing to change"),
        (lambda: cb.change_point(COAL, prior=cb.Normal(0, 1)), "cb.Gamma"),
        (lambda: cb.change_point(COAL[::-1]), "not in order of year"),
        (lambda: cb.change_point([1, 2], ["May", "June"]), "text"),
        (lambda: cb.change_point([1, 1, 5, 5], family="normal"), "fits the rows exactly"),
        (lambda: cb.change_point([1, 2], [1990, 2000]).update([3]), "Pass time="),
        (lambda: cb.change_point(COAL).exact().predict(datetime.date(1900, 1, 1)), "Pass numbers"),
        (lambda: cb.change_point([0, 3, 1, 2]).exact().loo(), "one side may have no rows"),
        (lambda: cb.change_point([0, 0, 4, 5]).map(), "without limit"),
        (lambda: cb.change_point([2, 2, 2]).mle(), "several times"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((cb.InputError, cb.ImproperPosterior), match=message):
        call()
