"""The exact maths at every scale and size, against mpmath. Every example is derandomised."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import special, stats

import cookbook as cb
from cookbook.exact import counts, families
from cookbook.exact.sums import condense

few = settings(
    derandomize=True, deadline=None, database=None, max_examples=12, phases=[Phase.generate]
)
many = settings(few, max_examples=60)


def powers(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


sizes = st.one_of(st.integers(0, 5), powers(1, 7).map(int))
scales = powers(-12, 12)


def assert_matches(marginal, log_density, to_natural, marks, log_evidence=None):
    """Integrate `log_density` with mpmath, between cuts that step away from each of `marks`."""
    with mp.workdps(25):
        cuts = sorted(
            {
                mp.mpf(c) + s * k * mp.mpf(w)
                for c, w in marks
                for s in (-1, 1)
                for k in (0, 2, 6, 30, 300)
            }
        )
        top = max(map(log_density, cuts))

        def integral(power, end=None, about=0):
            points = cuts if end is None else [c for c in cuts if c < end] + [end]
            return mp.quad(
                lambda u: (
                    mp.exp(log_density(u) - top) * ((to_natural(u) - about) / spread) ** power
                ),
                points,
                method="gauss-legendre",
                maxdegree=4,
            )

        spread = mp.mpf(np.diff(marginal.interval(0.5))[0])
        middle, mass = marginal.median(), integral(0)
        if log_evidence is not None:
            assert log_evidence == pytest.approx(float(mp.log(mass) + top), rel=1e-9, abs=1e-6)
        first = integral(1, about=middle) / mass
        sd = float(spread * mp.sqrt(integral(2, about=middle) / mass - first**2))
        assert marginal.mean() == pytest.approx(
            float(middle + spread * first), abs=1e-6 * sd, rel=1e-14
        )
        assert marginal.std() == pytest.approx(sd, rel=1e-6, abs=0)
        point = marginal.ppf(0.025)
        assert float(
            integral(0, mp.mpf(float(marginal.support.free(point)))) / mass
        ) == pytest.approx(0.025, rel=1e-6)


def bulk(marginal):
    """Where to put cuts. If it is wrong, those at the prior and the data still catch that."""
    low, middle, high = marginal.support.free(marginal.ppf([0.16, 0.5, 0.84]))
    return middle, (high - low) / 2


@few
@given(sizes, st.floats(0, 1), st.floats(-8, 8), powers(-3, 0.5))
def test_coin_under_a_logit_normal_prior(trials, share, mu, sigma):
    heads = round(trials * share)
    exact = cb.coin(heads, trials, cb.LogitNormal(mu, sigma)).exact()

    def log_density(u):
        prior = -(((u - mu) / sigma) ** 2) / 2 - mp.log(sigma * mp.sqrt(2 * mp.pi))
        return prior + heads * u - trials * mp.log1p(mp.exp(u))

    orderings = mp.loggamma(trials + 1) - mp.loggamma(heads + 1) - mp.loggamma(trials - heads + 1)
    marks = [(mu, sigma), bulk(exact["p"])]
    assert_matches(
        exact["p"],
        log_density,
        lambda u: 1 / (1 + mp.exp(-u)),
        marks,
        exact.log_evidence - float(orderings),
    )


@few
@given(sizes, scales, powers(-4, 4))
def test_rate_under_a_half_cauchy_prior_far_from_the_data(events, exposure, distance):
    beta = distance / exposure
    rate = cb.rate(events, exposure, cb.HalfCauchy(beta)).exact()["rate"]

    def log_density(u):
        return (events + 1) * u - exposure * mp.exp(u) - mp.log1p((mp.exp(u) / beta) ** 2)

    assert_matches(
        rate, log_density, mp.exp, [(np.log(beta), 1), (-np.log(exposure), 0.5), bulk(rate)]
    )


@few
@given(scales, powers(-2, 5), powers(-2, 2), st.sampled_from([None, 1, 3, 200]))
def test_mean_under_a_heavy_tailed_prior_far_from_the_data(unit, distance, width, nu):
    y, b = distance * unit, width * unit
    prior = cb.Laplace(0, b) if nu is None else cb.StudentT(nu, 0, b)
    mu = cb.normal_mean([y], sigma=unit, prior=prior).exact()["mu"]

    def log_density(x):
        penalty = abs(x) / b if nu is None else (nu + 1) * mp.log1p((x / b) ** 2 / nu) / 2
        return -penalty - ((x - y) / unit) ** 2 / 2

    assert_matches(mu, log_density, lambda x: x, [(0, b), (0, 4 * b), (y, unit), bulk(mu)])


@few
@given(scales, st.integers(4, 40), powers(-1, 3), powers(-1, 1), st.booleans())
def test_mean_with_sigma_unknown_and_a_prior_in_conflict(unit, n, distance, width, heavy):
    y = unit * (distance + np.linspace(-1, 1, n))
    prior = cb.StudentT(4, 0, width * unit) if heavy else cb.Normal(0, width * unit)
    mu = cb.normal_mean(y, prior=prior).exact()["mu"]
    mean, variance, b = y.mean(), y.var(), width * unit

    def log_density(x):
        penalty = 2.5 * mp.log1p((x / b) ** 2 / 4) if heavy else (x / b) ** 2 / 2
        return -penalty - n * mp.log1p((x - mean) ** 2 / variance) / 2

    marks = [
        (0, b),
        (0, 4 * b),
        (mean, unit / np.sqrt(n)),
        (mean, 50 * unit),
        (0, mean / 5),
        bulk(mu),
    ]
    assert_matches(mu, log_density, lambda x: x, marks)


@settings(few, max_examples=8)
@given(scales, st.integers(4, 30), powers(-2, 4), st.floats(0, 4), st.integers(0, 99))
def test_spread_of_the_schools(unit, groups, spread, unevenness, seed):
    rng = np.random.default_rng(seed)
    se = unit * 10 ** rng.uniform(-unevenness, 0, groups)
    y = rng.normal(0, np.hypot(se, spread * unit))
    tau = cb.schools(y, se, tau=cb.HalfCauchy(unit)).exact()["tau"]

    def log_density(u):
        weights = [1 / (mp.mpf(s) ** 2 + mp.exp(2 * u)) for s in se]
        mean = mp.fdot(weights, y) / mp.fsum(weights)
        misfit = mp.fdot(weights, [(value - mean) ** 2 for value in y])
        return (
            (mp.log(mp.fprod(weights) / mp.fsum(weights)) - misfit) / 2
            + u
            - mp.log1p(mp.exp(2 * u) / unit**2)
        )

    assert_matches(tau, log_density, mp.exp, [bulk(tau)])


locations = st.one_of(
    st.just(lambda k: None),
    st.builds(lambda m, s: lambda k: cb.Normal(m * k, s * k), st.floats(-1e4, 1e4), powers(-3, 3)),
    st.builds(lambda m, s: lambda k: cb.Laplace(m * k, s * k), st.floats(-1e4, 1e4), powers(-3, 3)),
)
spreads = st.one_of(
    st.just(lambda k: None),
    *(
        st.builds(lambda s, kind=kind: lambda k: kind(s * k), powers(-3, 3))
        for kind in (float, cb.HalfNormal, cb.HalfCauchy, lambda s: cb.Gamma(2, 1 / s))
    ),
)


@settings(few, max_examples=40)
@given(st.sampled_from(["mean", "schools", "line"]), st.integers(0, 12), scales, locations, spreads)
def test_every_call_gives_an_answer_or_a_clear_error(recipe, n, unit, location, spread):
    y, prior, scale = unit * np.sin(np.arange(n) * 2.0), location(unit), spread(unit)
    try:
        exact = {
            "mean": lambda: cb.normal_mean(y, scale, prior),
            "schools": lambda: cb.schools(y, unit, mu=prior, tau=scale),
            "line": lambda: cb.regression(
                "y ~ x", {"x": np.arange(n), "y": y}, prior, prior, scale
            ),
        }[recipe]().exact()
    except (cb.InputError, cb.ImproperPosterior) as error:
        assert str(error).endswith(".")
        return
    for row in list(exact)[:3]:
        low, high = exact[row].interval()
        assert exact[row].cdf([low, high]) == pytest.approx([0.025, 0.975], abs=1e-6)
        assert sum(
            np.diff(exact[row].cdf(piece))[0] for piece in exact[row].hpd()
        ) == pytest.approx(0.95, abs=1e-6)


@many
@given(powers(-1, 6), powers(-1, 6), scales)
def test_closed_forms_against_scipy(a, b, unit):
    pairs = [
        (families.Beta(a + 0.5, b + 0.5), stats.beta(a + 0.5, b + 0.5)),
        (families.Gamma(a, 1 / unit), stats.gamma(a, scale=unit)),
        (families.StudentT(a + 2, unit, unit), stats.t(a + 2, unit, unit)),
        (counts.NegativeBinomial(a, b), stats.nbinom(b, b / (a + b))),
        (counts.Poisson(a), stats.poisson(a)),
    ]
    for ours, theirs in pairs:
        x = theirs.ppf([0.01, 0.3, 0.9])
        np.testing.assert_allclose(ours.ppf(np.array([0.01, 0.3, 0.9])), x, rtol=1e-8)
        np.testing.assert_allclose(ours.cdf(x), theirs.cdf(x), rtol=1e-7)
        np.testing.assert_allclose(
            ours.pdf(x), getattr(theirs, "pmf" if ours.discrete else "pdf")(x), rtol=1e-6
        )
        np.testing.assert_allclose(
            [ours.mean(), ours.std()], [theirs.mean(), theirs.std()], rtol=1e-7
        )


@many
@given(powers(0.4, 7), scales)
def test_an_estimated_sd(nu, scale):
    sigma = families.InverseChi(nu, scale)
    with mp.workdps(40):
        half = mp.mpf(nu) / 2
        mean = scale * mp.sqrt(half) * mp.exp(mp.loggamma(half - 0.5) - mp.loggamma(half))
        sd = mp.sqrt(mp.mpf(scale) ** 2 * half / (half - 1) - mean**2)
    assert (sigma.mean(), sigma.std()) == pytest.approx((float(mean), float(sd)), rel=1e-6, abs=0)
    assert sigma.ppf(0.1) == pytest.approx(
        scale * np.sqrt(nu / stats.chi2(nu).isf(0.1)), rel=1e-9, abs=0
    )


@many
@given(st.floats(0, 12), powers(-14, 14), st.integers(0, 99))
def test_condensed_sums(decades, c, seed):
    rng = np.random.default_rng(seed)
    values, weights = 10 ** rng.uniform(0, decades, 3000), rng.random(3000)
    few_values, few_weights = condense(values, weights)
    assert len(few_values) <= 13 * (1 + np.ceil(decades * np.log(10) / 2))
    for g in (
        lambda x: 1 / (x + c),
        lambda x: np.log1p(x + c),
        lambda x: special.gammaln(x + c + 3),
    ):
        assert few_weights @ g(few_values) == pytest.approx(weights @ g(values), rel=1e-9, abs=0)


@pytest.mark.parametrize("sd", [0.0, 1e-9])
def test_the_quantiles_of_a_mixture_of_spikes_lie_among_them(sd):
    from cookbook.exact.families import Normal
    from cookbook.exact.mixture import average

    spikes = np.sort(np.random.default_rng(0).normal(size=(200, 1000)))
    low, high = average(np.zeros(1000), Normal(spikes, sd)).interval(0.95)
    assert ((spikes[:, 24] - 1e-6 <= low) & (low <= spikes[:, 25] + 1e-6)).all()
    assert ((spikes[:, 974] - 1e-6 <= high) & (high <= spikes[:, 975] + 1e-6)).all()


def test_many_draws_of_each_discrete_distribution_are_independent_and_have_its_chances():
    values, chances = np.array([2.0, 5, 9]), np.array([[0.1, 0.3, 0.6], [0.5, 0.25, 0.25]])
    draws = counts.Discrete(values, np.log(chances)).rvs((20_000, 2), 0)
    for each, own in zip(draws.T, chances, strict=True):
        first, second = np.searchsorted(values, each).reshape(-1, 2).T
        pairs = np.bincount(3 * first + second, minlength=9)
        assert stats.chisquare(pairs, 10_000 * np.outer(own, own).ravel()).pvalue > 1e-4
