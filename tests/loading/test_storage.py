"""A saved fit comes back whole, and a bad file is refused in plain words."""

import os
import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import cookbook as cb

LABELS = ["Zoë", 'a "b"', 7, "x/y[0]", "<b>", 2.5, "gone"]


@pytest.fixture(scope="module")
def fit():
    y, se = [28, 8, -3, 7, -1, 1, np.nan], [15, 10, 16, 11, 9, 11, 10]
    tau = cb.HalfNormal(5, why="effects are <10 points")
    return cb.schools(y, se, LABELS, tau=tau, missing="drop").sample(seed=1, target_accept=0.95)


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def edited(path, change):
    tree = xr.load_datatree(path)
    change(tree["cookbook"].attrs)
    tree.to_netcdf(path)
    return path


def test_a_loaded_fit_is_the_original(fit, path):
    loaded = cb.load(path)
    assert loaded.idata.equals(fit.idata)
    assert loaded.draws.keys() == fit.draws.keys()
    assert all(np.array_equal(loaded.draws[name], fit.draws[name]) for name in fit.draws)
    assert (loaded.settings, loaded.retries) == (fit.settings, fit.retries)
    assert loaded.recipe.parameters["theta"].labels == tuple(LABELS[:-1])
    assert loaded.recipe.priors["tau"].stated.why == "effects are <10 points"
    assert loaded.recipe.priors["mu"].default
    assert loaded.notes == ["Dropped 1 row with missing values."]
    assert loaded.check().sentence == fit.check().sentence
    assert loaded.code() == fit.code()
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.predict(se=10), fit.predict(se=10))


def test_integrated_out_draws_come_from_the_file(fit, path):
    tree = xr.load_datatree(path)
    tree["posterior"]["theta"] = tree["posterior"]["theta"] + 1
    tree.to_netcdf(path)
    assert np.array_equal(cb.load(path).draws["theta"], fit.draws["theta"] + 1)


def test_arviz_opens_it(fit, path):
    with az.from_netcdf(path) as idata:
        mean = az.summary(idata, round_to="none").loc["mu", "mean"]
    assert mean == pytest.approx(fit["mu"].mean())


def test_a_file_just_loaded_can_be_overwritten(fit, path):
    cb.load(path).save(path)
    assert cb.load(path).idata.equals(fit.idata)
    assert list(path.parent.iterdir()) == [path]


def test_an_unreliable_fit_stays_unreliable(fit, tmp_path):
    fit.analysis.sample(draws=20, seed=2**63, strict=False).save(tmp_path / "short.nc")
    loaded = cb.load(tmp_path / "short.nc")
    assert not loaded.reliable
    assert loaded.seed == 2**63


def test_an_interrupted_save_leaves_the_old_file(fit, path, monkeypatch):
    before = path.read_bytes()

    def interrupted(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_file_that_arviz_holds_open_is_not_read_in_place_of_its_successor(fit, path):
    with az.from_netcdf(path) as held:
        assert "theta" in held["posterior"]
        cb.coin(7, trials=10).sample(seed=1).save(path)
        assert list(cb.load(path)) == ["p"]


def test_a_full_disk_raises_and_leaves_the_old_file(path):
    before = path.read_bytes()
    program = f"""
import resource, cookbook as cb
fit = cb.load({str(path)!r})
report = fit.analysis.exact().report()
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, -1))
for saved, name in [(fit, {str(path)!r}), (report, {str(path.with_suffix(".html"))!r})]:
    try:
        saved.save(name)
    except OSError:
        print("refused")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["refused"] * 2), done.stderr
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("length", [8, 4096, 65_536])
def test_a_damaged_file_is_refused_or_reads_the_same(fit, path, length):
    whole, refusals = path.read_bytes(), 0
    for start in np.linspace(20_000, len(whole) - length, 20).astype(int):
        path.write_bytes(whole[:start] + bytes(length) + whole[start + length :])
        try:
            loaded = cb.load(path)
        except cb.InputError:
            refusals += 1
        else:
            assert loaded.idata.equals(fit.idata) and loaded.code() == fit.code()
    assert refusals > 10


def test_a_changed_record_is_refused(path):
    edited(path, lambda attrs: attrs.update(record=attrs["record"].replace("5.0", "6.0")))
    with pytest.raises(cb.InputError, match="checksum"):
        cb.load(path)


def test_what_was_added_to_the_tree_comes_back(tmp_path):
    fit = cb.coin(7, trials=10).sample(seed=1)
    fit.idata["posterior"]["odds"] = fit.idata["posterior"]["p"] / (1 - fit.idata["posterior"]["p"])
    fit.idata["log_likelihood"] = fit.to_arviz()["log_likelihood"]
    fit.save(tmp_path / "fit.nc")
    assert cb.load(tmp_path / "fit.nc").idata.equals(fit.idata)


def test_a_later_change_of_default_leaves_a_saved_fit_alone(tmp_path, monkeypatch):
    frame = {"x": [1, 2, 3, 4, 5, 6], "g": list("ababab"), "y": [0, 1, 1, 0, 1, 1]}
    fit = cb.regression("y ~ x * g", frame, family="bernoulli").sample(seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = cb.load(tmp_path / "fit.nc").analysis
    assert repr(loaded.update(frame)) == repr(fit.analysis.update(frame))
    monkeypatch.setattr("cookbook.recipes.regression.slopes._WIDTH", 0.1)
    assert cb.load(tmp_path / "fit.nc").analysis.map().tolist() == pytest.approx(
        fit.analysis.map().tolist()
    )


def test_a_path_that_cannot_be_a_file(fit, tmp_path):
    with pytest.raises(cb.InputError, match="folder does not exist"):
        fit.save(tmp_path / "nowhere" / "fit.nc")
    with pytest.raises(cb.InputError, match="is a folder"):
        fit.save(tmp_path)
    with pytest.raises(FileNotFoundError):
        cb.load(tmp_path / "absent.nc")


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_file(path, share):
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(cb.InputError, match="cut short"):
        cb.load(path)


def test_a_foreign_file(fit, path):
    fit.idata.to_netcdf(path)
    with pytest.raises(cb.InputError, match=r"not a saved fit.*from_netcdf"):
        cb.load(path)
    path.write_text("y,se\n1,2\n")
    with pytest.raises(cb.InputError, match=r"not a saved fit.*pandas"):
        cb.load(path)


def test_a_newer_file(path):
    with pytest.raises(cb.InputError, match=r"format 3.*Upgrade"):
        cb.load(edited(path, lambda attrs: attrs.update(format=3)))


@pytest.mark.parametrize(("old", "new"), [("schools", "load"), ("HalfNormal", "Prior")])
def test_only_recipes_and_priors_are_ever_built(path, old, new):
    edited(path, lambda attrs: attrs.update(record=attrs["record"].replace(old, new)))
    with pytest.raises(cb.InputError, match=f"'{new}'"):
        cb.load(path)


def test_a_recipe_takes_no_model(fit, path):
    with pytest.raises(cb.InputError, match="Leave out model="):
        cb.load(path, model=fit.model)


def test_your_own_model_is_asked_for_again(tmp_path):
    def build(y=(1.2, 0.4, 2.0), width=10):
        with pm.Model() as model:
            mu = pm.Normal("mu", 0, width)
            pm.Deterministic("twice", 2 * mu)
            pm.Normal("y", mu, 1, observed=np.array(y))
        return model

    fit, path = cb.from_pymc(build()).sample(seed=1), tmp_path / "own.nc"
    fit.save(path)
    pd.testing.assert_frame_equal(cb.load(path, model=build()).summary(), fit.summary())
    with pytest.raises(cb.InputError, match="model=model"):
        cb.load(path)
    with pytest.raises(cb.InputError, match="observations are not those"):
        cb.load(path, model=build(y=(1.2, 0.4, 2.5)))
    with pytest.raises(cb.InputError, match="the saved one had mu"):
        cb.load(path, model=build(width=1))
