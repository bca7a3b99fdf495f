"""What every recipe must do, under every kind of prior that it accepts."""

import json
import subprocess
import sys
from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from cases import CASES, MEASURED, SHIPS, SIMPLE
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import special, stats

import cookbook as cb
from cookbook.analysis.posterior import with_latent
from cookbook.inference.density import Density, pack

simple_cases = pytest.mark.parametrize("case", SIMPLE.values(), ids=SIMPLE)
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def plain_log_density(analysis, draws):
    """The plain PyMC model's, on the parameters' own scales, at each of the `draws`."""
    model, recipe = remove_value_transforms(analysis.model), analysis.recipe
    values, correction = recipe.variables(draws), 0.0
    for name in [name for name in values if name.startswith("offset[")]:
        values["offset"] = values[name]
    if "offset" in values and "tau" not in draws:  # the slopes are a mix of the offsets
        correction = -np.linalg.slogdet(recipe.correlated[1])[1]
    elif "offset" in values and draws["tau"].any():  # the offsets are the standardised effects
        correction = -values["offset"].shape[1] * np.log(draws["tau"])
    elif "offset" in values:  # the effects are then no variables at all
        correction = -stats.norm.logpdf(values["offset"]).sum(axis=1)
    density = model.compile_fn(model.logp(), inputs=model.value_vars, mode="FAST_COMPILE")
    size = next(iter(draws.values())).shape[-1]
    points = [{rv.name: values[rv.name][i] for rv in model.free_RVs} for i in range(size)]
    return correction + np.array(list(map(density, points)))


@simple_cases
def test_the_plain_model_the_fast_form_and_the_exact_answer_are_one_posterior(case):
    analysis, rng = case.build(), np.random.default_rng(0)
    recipe, form = analysis.recipe, analysis.engine.form()
    reduced = recipe.reduction() is not None
    z = rng.normal(0, 1.5, (6, form.size))
    u, log_jacobian = form.coordinates.call()(z, np)
    log_jacobian = log_jacobian + np.linalg.slogdet(form.coordinates.matrix)[1]
    for axis, columns in form.slices():
        support = axis.support if reduced else recipe.parameters[axis.name].support
        log_jacobian = log_jacobian + support.log_jacobian(u[:, columns]).sum(axis=1)
    if form.own_scales:  # tau is sampled as the log odds of its share of a ceiling
        log_jacobian += np.log(form.natural(u)["tau"]) + special.log_expit(-u[:, -1]) - u[:, -1]
    density = Density(form)
    fast = np.array([density(point)[0] for point in z]) + form.log_offset - log_jacobian

    sampled = recipe.complete(form.natural(u))
    draws = with_latent(recipe, sampled, rng)
    plain = plain_log_density(analysis, draws)
    for name, conditional in recipe.latent(sampled).items():
        # A discrete one is summed out by the plain model too.
        if reduced and np.any(conditional.std()) and not conditional.discrete:
            plain = plain - conditional.logpdf(draws[name]).sum(axis=0)

    np.testing.assert_allclose(fast, plain, rtol=0, atol=1e-6)
    if recipe.solution and form.size <= 2:  # on a grid, which shares no code with the quadrature
        t = np.linspace(-6, 6, 4001 if form.size == 1 else 241)
        grid = np.stack(np.meshgrid(*[t] * form.size), -1).reshape(-1, form.size)
        heights = np.nan_to_num([density(np.sinh(point))[0] for point in grid], nan=-np.inf)
        areas = np.prod(np.cosh(grid) * (t[1] - t[0]), axis=1)
        found = special.logsumexp(heights, b=areas) + form.log_offset
        assert found == pytest.approx(recipe.solution.log_normaliser, abs=2e-5)


@every_case
def test_the_evidence_is_the_integral_of_the_model(case):
    """By importance sampling of the compiled model, which shares no code with the quadrature."""
    analysis = case.build()
    recipe, form = analysis.recipe, analysis.engine.form()
    density, proposal = Density(form), stats.multivariate_t(np.zeros(form.size), df=5, seed=1)
    z = proposal.rvs(20_000).reshape(-1, form.size)
    log_weights = (
        np.array([density(point)[0] for point in z]) + form.log_offset - proposal.logpdf(z)
    )
    if not recipe.solution:
        reference = next(analysis.engine.weighted(2))[1]
        claimed = special.logsumexp(reference) - np.log(len(reference))
        own_error = np.exp(reference - claimed).var() / len(reference)
    else:
        claimed, own_error = recipe.solution.log_normaliser, 0
        proper = all(choice.prior.proper for choice in recipe.priors.values())
        assert analysis.exact().log_evidence == (pytest.approx(claimed) if proper else None)
    ratios = np.exp(np.nan_to_num(log_weights, nan=-np.inf) - claimed)
    assert abs(ratios.mean() - 1) < 4.5 * np.sqrt(ratios.var() / len(z) + own_error)


@every_case
def test_the_draws_agree_and_those_of_a_wrong_model_do_not(case):
    analysis = case.build()
    fit = analysis.sample(seed=1)
    assert fit.diagnose().ok
    assert fit.check().ok
    assert list(fit.summary().index) == list(fit)

    other_data = case.build(rows=slice(None, None, 2) if len(case.frame) > 10 else slice(None))
    y = other_data.recipe.observations.y
    wrong = cb.Analysis(
        other_data.recipe.with_outcomes(np.where(np.arange(len(y)) % 3, y.min(), y))
    )
    if wrong.recipe.parameters == analysis.recipe.parameters:
        assert replace(fit, analysis=wrong).check().failed
    else:
        shifted = {name: values * 1.3 for name, values in fit.sampled.items()}
        assert replace(fit, chains=fit.chains._replace(draws=shifted)).check().failed


@every_case
def test_independent_draws_have_the_exact_marginals(case):
    analysis = case.build()
    if not analysis.recipe.solution:
        with pytest.raises(cb.InputError, match="no exact answer"):
            analysis.exact()
        return
    exact = analysis.exact()
    draws = exact.joint_draws(20_000, np.random.default_rng(3))
    asked = np.array([0.05, 0.5, 0.95])
    for row, (name, place) in exact.rows.items():
        if exact[row].std():
            values = draws[name] if place is None else draws[name][place]
            below = (values <= exact[row].ppf(asked)[:, None]).mean(axis=1)
            levels = exact[row].cdf(exact[row].ppf(asked)) if exact[row].discrete else asked
            assert np.all(abs(below - levels) < 4.5 * np.sqrt(levels * (1 - levels) / 20_000)), row


def conclusion(analysis):
    """Numbers that are free of Monte Carlo error: the exact intervals, or else the mode."""
    if not analysis.recipe.solution:
        return (analysis.mle() if analysis.recipe.grouped else analysis.map()).to_frame()
    return pd.DataFrame(analysis.exact().summary()).iloc[:, 2:]


@every_case
@pytest.mark.parametrize("k", [1e-9, 1e9])
def test_new_units_give_the_same_conclusion(case, k):
    before, after = conclusion(case.build()), conclusion(case.build(k=k))
    factors = [k ** float(case.moves(row.split("[")[0])) for row in before.index]
    np.testing.assert_allclose(after.div(factors, axis=0), before, rtol=1e-4, atol=1e-6)


@every_case
def test_two_batches_give_the_same_posterior_as_one(case):
    cut = len(case.frame) - 3
    batched = case.build(slice(None, cut)).update(**case.data(case.frame.iloc[cut:], 1.0))
    pd.testing.assert_frame_equal(conclusion(batched), conclusion(case.build()), rtol=1e-6)


RUN_WITHOUT_COOKBOOK = """
import json, runpy, sys
sys.modules["cookbook"] = None
found = {}
for name, (path, point) in json.load(sys.stdin).items():
    model = runpy.run_path(path)["model"]
    found[name] = float(model.compile_fn(model.logp(), mode="FAST_COMPILE")(point))
print(json.dumps(found))
"""


def test_exported_scripts_build_the_same_models_without_the_package(tmp_path):
    rng, jobs, expected = np.random.default_rng(4), {}, {}
    for number, (name, case) in enumerate(CASES.items()):
        analysis = case.build()
        model, path = analysis.model, tmp_path / f"model_{number}.py"
        path.write_text(analysis.code(), encoding="utf-8")
        shapes = {value.name: value.type.shape for value in model.value_vars}
        groups = len(model.coords.get("group") or model.coords.get("Subject", ()))
        point = {
            k: rng.normal(0, 0.1, [n or groups for n in shape]).tolist()
            for k, shape in shapes.items()
        }
        jobs[name] = str(path), point
        expected[name] = float(model.compile_fn(model.logp(), mode="FAST_COMPILE")(point))
    done = subprocess.run(
        [sys.executable, "-c", RUN_WITHOUT_COOKBOOK],
        input=json.dumps(jobs),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == pytest.approx(expected, rel=1e-12)


DISTRICTS, BY_TYPE = cb.datasets.contraception()[:20], SHIPS.groupby("type").sum(numeric_only=True)
POOLED = {  # as they are written, these narrow into a funnel unless the groups clearly differ
    "districts": cb.proportions(DISTRICTS.users, DISTRICTS.women, pooling="partial"),
    "ships": cb.rates(BY_TYPE.incidents, BY_TYPE.months, pooling="partial"),
}
PASTED = [
    *("coin, Mixture", "rate", "mean", "schools, proper", "regression", "regression, Laplace"),
    *("bernoulli, interaction", "negative binomial", "proportions", "districts"),
    *("rates, complete", "ships", "two groups", "varying", "change point", "t test"),
    *("varying slopes", "varying, binomial", "weibull", "ordinal", "hurdle gamma", "zero-inflated"),
]


@pytest.mark.parametrize("name", PASTED)
def test_an_exported_model_pasted_into_from_pymc_is_checked_and_the_same(name):
    analysis, names = POOLED.get(name) or CASES[name].build(), {"__name__": "pasted"}
    exec(analysis.code(), names)
    fit, known = cb.from_pymc(names["model"]).sample(seed=1), analysis.reference()
    assert fit.check().ok or (name == "varying slopes" and not fit.check().checked)
    table = fit.summary()
    for row in set(known) & set(table.index):
        variance = 0.25 / table["ess_bulk"][row] + 0.25 / known.effective_draws
        assert abs(known[row].cdf(table["median"][row]) - 0.5) < 4.5 * np.sqrt(variance), row


def test_exact_answers_leave_the_heavy_libraries_unimported():
    program = """
import sys, cookbook as cb
for analysis in (
    cb.coin(7, trials=10, prior=cb.LogitNormal(0, 2)),
    cb.rate([1, 2]),
    cb.normal_mean([1, 2, 4], prior=cb.StudentT(3, 0, 1)),
    cb.schools([1, 2, 4], [1, 1, 2]),
    cb.proportions([1, 2, 4], [5, 5, 9], pooling="partial"),
    cb.rates([1, 2, 4], [5, 5, 9]),
    cb.two_groups([1, 2, 4], [3, 5, 9]),
    cb.change_point([5, 7, 6, 1, 0, 1]),
):
    exact = analysis.exact()
    exact[next(iter(exact))].hpd()
print([name for name in ("pandas", "scipy.stats", "scipy.optimize") if name in sys.modules])
cb.regression("dist ~ speed", cb.datasets.cars()).exact().summary()
print([name for name in ("pymc", "pytensor", "arviz", "arviz_stats") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["[]", "[]"], done.stderr


ONE_OF_EACH = [
    "coin, LogitNormal",
    "rate, Gamma",
    "mean, Point",
    "schools, proper",
    "schools, complete",
    "regression, Laplace",
    "varying",
    "varying, binomial",
    "hurdle gamma",
    "zero-inflated",
    "ordinal",
    "binomial",
    "negative binomial",
    "student t",
    "proportions",
    "proportions, partial",
    "rates, partial",
    "two groups, student t",
    "t test",
    "change point, normal",
    "varying slopes",
    "weibull",
]


@pytest.mark.filterwarnings("ignore:Pareto k:UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_recipe_gets_every_verb(name, tmp_path):
    analysis = CASES[name].build()
    fit = analysis.sample(seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = cb.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(kind="hdi"), fit.summary(kind="hdi"))
    assert "Priors" in loaded.report().markdown()
    assert np.isfinite(loaded.predict().drop(columns=["mean", "sd"])).all(axis=None)
    if analysis.recipe.solution:
        exact = analysis.exact()
        assert exact.plot().axes
        for criterion in ("loo", "waic"):
            sampled, known = (getattr(posterior, criterion)() for posterior in (fit, exact))
            # Each row's error is about the sd of its log likelihood over the root of the ESS.
            error = np.sqrt(known.n_data_points * (known.p + known.p**2) / 400)
            assert abs(sampled.elpd - known.elpd) < 4 * error


def own_model():
    with pm.Model(coords={"arm": ["a", "b"], "day": [1, 2, 3]}) as model:
        centre = pm.Data("centre", [0.0, 10.0], dims="arm")
        offset = pm.Normal("offset", centre, 10, dims="arm")
        weights = pm.Dirichlet("weights", np.ones(3))
        mean = pm.Deterministic("mean", offset[:, None] + weights, dims=("arm", "day"))
        pm.Normal("seen", mean, 1, observed=[[1, 2, 1.5], [21, 22, 20]], dims=("arm", "day"))
        pm.Poisson("count", 20 * weights, observed=[3, 9, 8])
    return cb.from_pymc(model)


FOR_ARVIZ = {
    name: CASES[name].build
    for name in [
        *ONE_OF_EACH[:-3],  # PyMC cannot score a Potential or an LKJCorr, and censors no event
        "regression",
        "bernoulli, interaction",
        "poisson",
        "schools, none",
    ]
} | {
    "flat coin": lambda: cb.coin(7, trials=10),
    "far schools": lambda: cb.schools([-20, 0, 20, 40], [1] * 4, ["a", 2, "c/d", 4.5]),
    "an empty group": lambda: cb.rates([3, 0, 5, 9], [1, 0, 2, 2], pooling="partial"),
    "your own": own_model,
}


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("name", FOR_ARVIZ)
def test_pymc_and_arviz_work_on_every_fit(name):
    fit = FOR_ARVIZ[name]().sample(seed=1)
    light, model, tree = fit.idata.isel(draw=slice(None, None, 8)), fit.model, fit.to_arviz()
    options = {"model": model, "progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    new = pm.sample_posterior_predictive(light, random_seed=1, **options)["posterior_predictive"]
    scores = pm.compute_log_likelihood(light, extend_inferencedata=False, **options)
    for rv in model.free_RVs:
        dims = light["posterior"][rv.name].dims[2:]
        assert dims == model.named_vars_to_dims.get(rv.name, dims)
    for y in (rv.name for rv in model.observed_RVs):
        assert new[y].dims[2:] == scores[y].dims[2:] == light["observed_data"][y].dims
        ours, theirs = tree["posterior_predictive"][y], new[y]
        own = tree["log_likelihood"][y].isel(draw=slice(None, None, 8))
        if fit.recipe.name == "coin":  # ours are by the flip, and the model's by the count
            ours, theirs = ours.sum("observation"), theirs.sum("observation")
            gaps = scores[y].sum("observation") - own.sum("observation")
            np.testing.assert_allclose(gaps, fit.recipe.log_orderings, atol=1e-6)
        else:
            np.testing.assert_allclose(scores[y], own, atol=1e-6)
        ours, theirs = (
            x.values.reshape(x.sizes["chain"] * x.sizes["draw"], -1) for x in (ours, theirs)
        )
        assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-5 / ours.shape[1]

    first = model.observed_RVs[0].name
    loo = az.loo(tree, var_name=first, pointwise=True)
    sound = loo.pareto_k.values.ravel() < 0.5
    expected = fit.loo().elpd_i.values[: len(sound)]
    # Each score is minus the log of a mean weight, so its error is that mean's relative error.
    weights = np.exp(-tree["log_likelihood"][first])
    mcse = (az.mcse(weights.to_dataset())[first] / weights.mean(["chain", "draw"])).values.ravel()
    gaps = np.abs(loo.elpd_i.values.ravel() - expected)
    allowed = 5 * np.sqrt(2) * mcse + 1e-8  # both are estimates, and a row may hardly vary
    np.testing.assert_array_less(gaps[sound], allowed[sound])
    assert az.loo_pit(tree, var_names=first)[first].pipe(lambda p: ((p >= 0) & (p <= 1)).all())
    figure = az.plot_ppc_dist(tree, var_names=first, backend="matplotlib").get_viz("figure")
    assert figure.axes[0].lines
    plt.close(figure)
    sensitivity = az.psense_summary(tree, var_names=[model.free_RVs[0].name])
    assert np.isfinite(sensitivity[["prior", "likelihood"]]).all(axis=None)


def test_the_log_prior_is_that_of_the_priors_that_were_chosen():
    tree = cb.normal_mean(MEASURED.y, prior=cb.Normal(4, 2)).sample(seed=1).to_arviz(thin=4)
    mu, sigma = (tree["posterior"][name] for name in ("mu", "sigma"))
    assert mu.shape == (4, 250)
    np.testing.assert_allclose(tree["log_prior"]["mu"], stats.norm.logpdf(mu, 4, 2), atol=1e-7)
    np.testing.assert_allclose(tree["log_prior"]["sigma"], -np.log(sigma), atol=1e-7)
    pooled = CASES["schools"].build().sample(seed=1).to_arviz()
    assert set(pooled["log_prior"].data_vars) == {"mu", "tau"}
    assert az.psense_summary(cb.coin(7, 10).sample(seed=1).to_arviz()).loc["p", "prior"] < 0.01


@pytest.mark.parametrize("name", ["t test", "varying slopes", "weibull", "ordinal", "change point"])
def test_a_model_that_is_built_again_has_the_same_shape(name):
    assert len({pack(CASES[name].build().engine.form()).shape for _ in range(2)}) == 1
