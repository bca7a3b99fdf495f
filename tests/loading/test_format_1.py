"""Files that were saved in format 1 open, and give the answers that they gave then."""

import json
from pathlib import Path

import formulae
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import cookbook as cb
from cookbook.analysis.encoding import decode
from cookbook.inputs.formula import read_design
from cookbook.loading import format_1

FORMATS = Path(__file__).parent / "formats"
REPORTED = json.loads((FORMATS / "1.json").read_text())


def test_format_1_of_a_plain_recipe():
    fit = cb.load(FORMATS / "1-coin.nc")
    assert fit.analysis.exact()["p"].mean() == pytest.approx((7 + 2) / (10 + 4))
    assert fit.recipe.priors["p"].stated.why == "most coins are near fair"
    assert (fit.settings.chains, fit.settings.draws, fit.seed) == (2, 50, 1)
    stored = xr.load_dataset(FORMATS / "1-coin.nc", group="posterior")["p"]
    assert fit["p"].mean() == pytest.approx(float(stored.mean()))


def test_format_1_of_a_regression_with_awkward_labels():
    fit = cb.load(FORMATS / "1-regression.nc")
    assert list(fit.rows) == ["Intercept", "dose/kg", 'site[<b>"é"]', "site[a/b[0]]", "sigma"]
    assert list(fit.recipe.data.labels) == [f"rat {n}" for n in (9, 8, 7, 6, 5, 4, 3, 2)]
    assert fit.analysis.dropped == 1
    assert fit.recipe.priors["dose/kg"].stated.why == "<2 g per unit"
    stored = xr.load_dataset(FORMATS / "1-regression.nc", group="posterior")["sigma"]
    assert np.array_equal(fit.draws["sigma"], stored.values.ravel())
    assert len(fit.predict(pd.DataFrame({"dose/kg": [2.0], "site": ["zero"]}))) == 1


@pytest.mark.parametrize("name", [name for name in REPORTED if name != "own-model"])
def test_format_1_opens_with_the_priors_and_design_that_it_was_fitted_with(name, tmp_path):
    old, expected = cb.load(FORMATS / f"1-{name}.nc"), REPORTED[name]
    old.save(tmp_path / "again.nc")
    for fit in (old, cb.load(tmp_path / "again.nc")):
        for analysis in (fit.analysis, fit.analysis.with_priors()):
            assert {k: repr(c.stated) for k, c in analysis.recipe.priors.items()} == expected[
                "priors"
            ]
        found = analysis.map() if "modes" in expected else analysis.exact().summary()["median"]
        known = expected.get("modes") or expected["medians"]
        assert found.to_dict() == pytest.approx(known, rel=1e-4, abs=1e-6)
        assert fit.summary()["mean"].to_dict() == pytest.approx(expected["means"], rel=1e-8)
        assert fit.predict()["mean_ub"].tolist()[:6] == pytest.approx(
            expected["predicted"], rel=1e-6
        )
        assert {rv.name for rv in fit.model.free_RVs} <= set(fit.idata["posterior"].data_vars)


def test_format_1_of_your_own_model():
    with pm.Model(coords={"arm": ["a", "b"], "day": [1, 2, 3]}) as model:
        mu, sigma = pm.Normal("mu", 0, 5, dims=("arm", "day")), pm.HalfNormal("sigma", 2)
        pm.Deterministic("gap", mu[1] - mu[0], dims="day")
        pm.Normal("seen", mu, sigma, observed=[[1.0, 2, 3], [2.5, 2, 5]], dims=("arm", "day"))
    fit, means = cb.load(FORMATS / "1-own-model.nc", model=model), REPORTED["own-model"]["means"]
    assert fit.summary()["mean"].to_dict() == pytest.approx(means, rel=1e-8)
    assert fit.idata["posterior"]["mu"].sel(arm="b", day=1).mean() == pytest.approx(
        means["mu[b, 1]"]
    )


def test_format_1_with_a_hole_is_refused(tmp_path):
    tree = xr.load_datatree(FORMATS / "1-schools.nc")
    tree["posterior"]["theta"].values[0, :10] = 0
    tree.to_netcdf(tmp_path / "holed.nc")
    with pytest.raises(cb.InputError, match="damaged"):
        cb.load(tmp_path / "holed.nc")


def former(name):
    saved = xr.load_datatree(FORMATS / f"1-{name}.nc", engine="h5netcdf")["cookbook"].to_dataset()
    arrays = {name: values.values for name, values in saved.items()}
    given = decode(json.loads(saved.attrs["record"])["arguments"], arrays)
    return given | {"formula": format_1.pinned(given["formula"], given["data"])}


@pytest.mark.parametrize("name", ["bases", "spline-alone", "spline-ties", "repeated-term", "arrow"])
def test_a_fit_in_format_1_has_the_answer_that_it_had(name):
    then = REPORTED[name]["medians"]
    exact = cb.regression(**former(name)).with_priors().exact()
    assert list(exact) == list(then)
    assert_allclose([exact[parameter].median() for parameter in then], [*then.values()], rtol=1e-6)


@pytest.mark.parametrize("name", ["poisson", "negative-binomial", "varying"])
def test_a_fit_in_format_1_has_the_columns_that_it_had(name):
    given, then = former(name), REPORTED[name]["means"]
    design = read_design(given["formula"], given["data"])
    names = [
        *design.columns,
        *(f"1|site[{level}]" for level in design.pinned.groups.get("site", ())),
    ]
    assert names == [name for name in then if name not in ("tau", "sigma", "overdispersion")]


@pytest.mark.parametrize(
    "right",
    [
        *("0 + bs(x, df=5)", "bs(t, df=6)", "bs(t, df=3, degree=0)", "poly(s, 25)"),
        *("bs(scale(x), df=4, degree=2, upper_bound=9)", "center(log(x)) + poly(x, 2, raw=True)"),
    ],
)
def test_the_bases_of_format_1_are_those_of_formulae(right):
    data = pd.DataFrame(np.random.default_rng(1).uniform(1, 3, (60, 2)), columns=["y", "x"])
    data = data.assign(t=data.x.clip(1.5, 2.5), s=np.exp(data.x**2))
    theirs = formulae.design_matrices(f"y ~ {right}", data, extra_namespace={"log": np.log}).common
    design = read_design(format_1.pinned(f"y ~ {right}", data), data)
    assert_allclose(design.X, theirs.design_matrix, rtol=1e-13, atol=1e-15)
