"""Each sampler against answers that were worked out with SciPy, and each of its options."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import cookbook as cb
from cookbook.inference import compiling, metropolis
from cookbook.inference.starts import starts

SAMPLERS = ["nuts", "hmc", "metropolis", "gibbs"]
ERRORS = 4.5  # Monte Carlo standard errors, for about a hundred comparisons in all


@cache
def analysis(name: str) -> cb.Analysis:
    data, schools = cb.datasets, cb.datasets.eight_schools()
    return {
        "coin": lambda: cb.coin(7, trials=10, prior=cb.Beta(1, 1)),
        "michelson": lambda: cb.normal_mean(data.michelson().speed, 80, cb.Normal(800, 100)),
        "newcomb": lambda: cb.normal_mean(data.newcomb().time),
        "kicks": lambda: cb.rate(data.horse_kicks().deaths, prior=cb.Gamma(2, 1)),
        "schools": lambda: cb.schools(
            schools.effect, schools.se, mu=cb.Normal(0, 5), tau=cb.HalfCauchy(5)
        ),
        "cars": lambda: cb.regression("dist ~ speed", data.cars()),
        "longley": lambda: cb.regression(
            "Employed ~ GNP.deflator + GNP + Unemployed + Armed.Forces + Population + Year",
            data.longley(),
        ),
    }[name]()


# The mean and the sd. A t interval's half-width gives the sd where that is what is published.
KNOWN = {
    "coin": {"p": (0.666667, 0.130744)},
    "michelson": {"mu": (852.066773, 7.974522)},
    "newcomb": {"mu": (26.21215, 2.64155 / stats.t(65).ppf(0.975) * stats.t(65).std())},
    "kicks": {"rate": (198 / 281, 198**0.5 / 281)},
    "schools": {"mu": (4.396821, 3.317704), "tau": (3.597705, None), "theta": (6.211884, None)},
    "cars": {
        "Intercept": (-17.579095, None),
        "speed": (3.932409, 0.835444 / stats.t(48).ppf(0.975) * stats.t(48).std()),
    },
    "longley": {"Intercept": (-3482.258635, None), "Year": (1.82915146, None)},
}


def assert_known(fit: cb.Fit, case: str) -> None:
    for name, (mean, sd) in KNOWN[case].items():
        draws = np.atleast_2d(fit.draws[name])[0].reshape(fit.settings.chains, -1)
        assert abs(draws.mean() - mean) < ERRORS * array_stats.mcse(draws, method="mean")
        if sd is not None:
            assert abs(draws.std() - sd) < ERRORS * array_stats.mcse(draws, method="sd")


def brief(case: str, sampler: str, **options: Any) -> cb.Fit:
    options = {"draws": 50, "tune": 50, "seed": 1} | options
    return analysis(case).sample(sampler=sampler, strict=False, **options)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("case", KNOWN)
def test_every_sampler_finds_the_known_answer_at_its_defaults(case: str, sampler: str) -> None:
    fit = analysis(case).sample(sampler=sampler, seed=1)
    assert fit.diagnose().ok
    assert fit.check().ok
    assert_known(fit, case)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_seed_alone_decides_the_draws_even_in_threads(sampler: str) -> None:
    def draws(seed: int) -> np.ndarray:
        return brief("newcomb", sampler, draws=200, seed=seed).draws["mu"]

    serial = [draws(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(draws, range(4))), serial)
    assert len({chain.sum() for chain in np.reshape(serial, (16, -1))}) == 16


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_other_data_compile_nothing(sampler: str) -> None:
    brief("coin", sampler)
    known = set(compiling._compiled)
    assert cb.coin(40, trials=90, prior=cb.Beta(2, 3)).sample(sampler=sampler, seed=1).reliable
    assert set(compiling._compiled) == known


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_thinning_keeps_every_fifth_draw(sampler: str) -> None:
    whole, thinned = brief("coin", sampler, draws=100), brief("coin", sampler, draws=20, thin=5)
    np.testing.assert_array_equal(thinned.draws["p"], whole.draws["p"][4::5])
    assert all(values.shape == (4, 20) for values in thinned.chains.stats.values())


# ---- Starts


def test_a_start_is_found_through_skewed_and_funnelled_coordinates() -> None:
    form = analysis("schools").engine.form()
    (z,) = starts(form, {"mu": -30, "tau": 0.02}, [np.random.default_rng(0)])
    assert form.free(z) == pytest.approx([-30, np.log(0.02)])


def test_a_start_may_name_a_parameter_that_the_form_derives() -> None:
    form = analysis("schools").recipe.other_forms()["non-centred"]()
    (z,) = starts(form, {"tau": 2, "theta": list(range(8))}, [np.random.default_rng(0)])
    found = form.natural(form.free(z[None]))
    assert found["tau"] == pytest.approx(2)
    assert found["theta"].ravel() == pytest.approx(range(8), abs=1e-3)


def test_parameters_that_a_start_leaves_out_stay_dispersed() -> None:
    fit = brief("newcomb", "metropolis", start={"mu": 40}, scale=1e-9, tune=0, draws=1)
    assert fit.draws["mu"] == pytest.approx(40)
    assert np.ptp(fit.draws["sigma"]) > 0.1


def test_each_chain_may_have_its_own_start() -> None:
    points = [0.05, 0.3, 0.6, 0.95]
    start = [{"p": p} for p in np.array(points)]
    fit = brief("coin", "hmc", start=start, step_size=1e-6, path_length=1e-6, tune=0, draws=1)
    assert fit.draws["p"] == pytest.approx(points, abs=1e-4)
    assert json.loads(json.dumps(fit.settings.options))["start"] == [{"p": p} for p in points]


def test_nuts_leaves_from_each_chains_start() -> None:
    start = [{"mu": -1e6}, {"mu": 1e6}]
    fit = brief("michelson", "nuts", start=start, chains=2, tune=0, draws=1, max_depth=1)
    assert fit.draws["mu"][0] != fit.draws["mu"][1]
    assert np.all(np.abs(fit.draws["mu"] - 852) > 1000)


def test_nuts_can_start_at_the_mode() -> None:
    start = analysis("michelson").map()
    assert_known(analysis("michelson").sample(start=start, seed=1), "michelson")


def test_gibbs_conditions_on_the_start() -> None:
    fit = brief("newcomb", "gibbs", start={"sigma": 1e-6}, tune=0, draws=1)
    assert fit.draws["mu"] == pytest.approx(cb.datasets.newcomb().time.mean(), abs=1e-5)


# ---- Metropolis


@pytest.mark.parametrize(("case", "target"), [("coin", 0.44), ("newcomb", 0.234)])
def test_the_walk_is_tuned_toward_the_best_rate(case: str, target: float) -> None:
    fit = brief(case, "metropolis", chains=16, tune=1000, draws=500)
    rates = fit.chains.stats["accepted"].mean(axis=1)
    assert abs(rates.mean() - target) < ERRORS * stats.sem(rates)
    assert not np.ptp(fit.chains.stats["scale"], axis=1).any()
    assert f"{rates.mean():.1%} of proposals were accepted." in fit.notes


def test_a_fixed_scale_is_in_the_parameters_own_units() -> None:
    fit = brief("michelson", "metropolis", scale=10, draws=2000)
    accepted = fit.chains.stats["accepted"].astype(float)
    expected = 2 / np.pi * np.arctan(2 * 7.974522 / 10)  # for a normal target
    assert abs(accepted.mean() - expected) < ERRORS * array_stats.mcse(accepted)


@pytest.mark.parametrize(("case", "scale"), [("coin", 0.4), ("newcomb", {"mu": 2.0, "sigma": 1.5})])
def test_a_walk_on_a_bounded_parameter_finds_the_known_answer(case: str, scale: Any) -> None:
    assert_known(analysis(case).sample(2000, sampler="metropolis", scale=scale, seed=1), case)


def shrink(current: dict[str, float], rng: np.random.Generator) -> dict[str, float]:
    return {"p": current["p"] * rng.lognormal(-0.1, 0.4)}


def log_shrink(proposed: dict[str, float], current: dict[str, float]) -> float:
    return -((np.log(proposed["p"] / current["p"]) + 0.1) ** 2) / 0.32 - np.log(proposed["p"])


def test_an_asymmetric_proposal_is_corrected() -> None:
    proposal = cb.Proposal(shrink, log_shrink)
    fit = analysis("coin").sample(2000, sampler="metropolis", proposal=proposal, seed=1)
    assert_known(fit, "coin")
    assert repr(proposal) == "Proposal(draw=shrink, log_density=log_shrink)"


def test_the_check_catches_a_missing_hastings_term(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(metropolis.Hastings, "correction", lambda *_: 0.0)
    proposal = cb.Proposal(shrink, log_shrink)
    with pytest.raises(cb.UnreliableFit, match="disagree with the exact answer"):
        analysis("coin").sample(4000, sampler="metropolis", proposal=proposal, seed=1)


# ---- Gibbs


def test_the_check_catches_a_wrong_conditional(monkeypatch: pytest.MonkeyPatch) -> None:
    without_prior = [lambda state, rng: {"p": rng.beta(7, 3)}]
    monkeypatch.setattr(
        type(analysis("coin").recipe.solution), "conditionals", lambda *_: without_prior
    )
    fit = brief("coin", "gibbs", draws=1000)
    assert fit.diagnose().ok
    assert fit.check().failed


def test_gibbs_crawls_along_a_ridge_an_element_at_a_time() -> None:
    def ess(blocked: bool) -> float:
        return brief("cars", "gibbs", draws=500, blocked=blocked).diagnose().columns["ess_bulk"][0]

    assert ess(False) < ess(True) / 4


def test_gibbs_records_what_it_draws_and_nothing_that_is_fixed() -> None:
    fit = cb.schools([28, 8, -3], [15, 10, 16], tau=5).sample(sampler="gibbs", seed=1)
    assert set(fit.sampled) == {"mu", "theta"}


def test_gibbs_says_which_priors_have_conditionals() -> None:
    with pytest.raises(cb.InputError, match=r"no full conditionals.*conjugate priors"):
        cb.coin(7, trials=10, prior=cb.LogitNormal(0, 2.5)).sample(sampler="gibbs")


# ---- Hamiltonian samplers


def test_a_fixed_step_size_is_used_as_given() -> None:
    found = brief("newcomb", "hmc", step_size=0.1, path_length=0.3).chains.stats
    assert found["step_size"] == pytest.approx(0.1)
    assert np.all(found["n_steps"] == 3)


def test_half_an_orbit_resonates_and_the_default_path_does_not() -> None:
    def tail_ess(**options: float) -> float:
        fit = brief("michelson", "hmc", draws=250, step_size=np.pi / 16, **options)
        return fit.diagnose().columns["ess_tail"][0]

    assert tail_ess(path_length=np.pi) < 100 < 400 < tail_ess()


def test_the_funnel_diverges_only_in_the_centred_form() -> None:
    centred = analysis("schools").sample(form="centred", strict=False, seed=1)
    assert centred.chains.stats["diverging"].any()
    assert "non-centred" in centred.diagnose().remedy
    assert_known(analysis("schools").sample(form="non-centred", seed=1), "schools")


# ---- Refusals


@pytest.mark.parametrize(
    ("sampler", "options", "message"),
    [
        ("slice", {}, "nuts.*hmc.*metropolis.*gibbs"),
        ("nuts", {"scale": 1}, "start.*target_accept.*max_depth"),
        ("gibbs", {"step_size": 1}, "start.*blocked"),
        ("gibbs", {"blocked": "no"}, "True or False"),
        ("metropolis", {"scale": 0}, "scale is 0, but it must be a finite number above zero"),
        ("metropolis", {"scale": {"mu": 0, "sigma": 1}}, r"scale\['mu'\] is 0"),
        ("metropolis", {"scale": {"mu": 1}}, "leaves out sigma"),
        ("metropolis", {"scale": {"tau": 1}}, "mu.*sigma"),
        ("metropolis", {"proposal": shrink}, "must be cb.Proposal"),
        ("metropolis", {"proposal": cb.Proposal(shrink, log_shrink), "scale": 1}, "Remove one"),
        ("metropolis", {"proposal": cb.Proposal(lambda *_: 1.0, log_shrink)}, "return a dict"),
        ("metropolis", {"proposal": cb.Proposal(lambda x, _: x, lambda *_: np.nan)}, "is nan"),
        ("hmc", {"step_size": 0}, "above zero"),
        ("hmc", {"step_size": 1e-6}, "more than 1,024 steps"),
        ("hmc", {"step_size": 0.1, "target_accept": 0.9}, "Remove one"),
        ("nuts", {"start": {"sigma": 0}}, "strictly between 0 and inf"),
        ("nuts", {"start": {"mu": 1e200}}, "Start nearer"),
        ("hmc", {"start": {"mean": 1}}, "mu.*sigma"),
        ("hmc", {"start": {"mu": [1, 2]}}, "must be a number"),
        ("gibbs", {"start": [{"mu": 1}]}, "1 point, but chains is 4"),
        ("gibbs", {"start": 0.5}, "must be a dict"),
    ],
)
def test_a_bad_option_is_named(sampler: str, options: dict[str, Any], message: str) -> None:
    with pytest.raises(cb.InputError, match=message):
        brief("newcomb", sampler, **options)
