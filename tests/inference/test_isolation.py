"""A fit beside the user's own PyMC, settings and cache."""

import os
import subprocess
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph import Op
from scipy import stats

import cookbook as cb


def run(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_users_open_model_is_left_alone():
    analysis = cb.coin(
        7, trials=10, prior=cb.Mixture([1, 1, 1], [cb.Beta(2, k) for k in (1, 2, 3)])
    )
    with pm.Model() as theirs:
        pm.Normal("p")
        assert list(analysis.model.named_vars) == ["successes", "trials", "p", "y"]
        analysis.sample(seed=1).to_arviz()
        analysis.sample(seed=1, sampler="hmc")
        assert pm.modelcontext(None) is theirs
    assert list(theirs.named_vars) == ["p"] and not theirs.coords


@pytest.mark.parametrize(
    ("before", "on"), [("", True), ("gc.disable()", False), ("gc.freeze()", True)]
)
def test_the_garbage_collector_is_left_as_it_was(before, on):
    program = f"""
import gc, cookbook.waiting
{before}
frozen = gc.get_freeze_count()
with cookbook.waiting.uncollected():
    cycles = [[] for _ in range(200_000)]
    for each in cycles:
        each.append(each)
del cycles, each
print(gc.isenabled(), gc.collect() >= 200_000, abs(gc.get_freeze_count() - frozen) < 1000)
"""
    assert run(program).stdout.split() == [str(on), "True", "True"]


class Brittle(Op):
    itypes = otypes = (pt.dscalar,)

    def perform(self, node, inputs, outputs):
        if inputs[0] > 3.2:  # further out than any start
            raise ZeroDivisionError("my own words")
        outputs[0][0] = np.asarray(inputs[0])

    def pullback(self, inputs, outputs, gradients):
        return gradients


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
@pytest.mark.parametrize("sampler", ["nuts", "hmc", "metropolis"])
def test_an_exception_in_the_density_is_raised_as_it_is(sampler, capfd):
    with pm.Model() as model:
        pm.Normal("y", Brittle()(pm.Normal("x")), 10, observed=[1.0, 2.0])
    with pytest.raises(ZeroDivisionError, match="my own words"):
        cb.from_pymc(model).sample(draws=50_000, seed=1, sampler=sampler)
    assert "Exception ignored" not in capfd.readouterr().err


def test_single_precision_gives_a_fit_or_a_remedy():
    with pytensor.config.change_flags(floatX="float32"):
        prior = cb.Mixture([1, 1], [cb.Normal(1e9, 1), cb.Normal(1e9, 2)])
        assert cb.normal_mean(1e9 + np.array([0.1, 0.2, 0.3]), 0.1, prior).sample(seed=1).reliable
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("x"), observed=[1.0])
        with pytest.raises(cb.InputError, match='floatX = "float64"'):
            cb.from_pymc(model)


@pytest.mark.parametrize("analysis", ["cb.coin(7, 10)", "cb.from_pymc(cb.coin(7, 10).model)"])
def test_a_home_that_cannot_be_written_gets_a_remedy(analysis, tmp_path):
    (home := tmp_path / "a file").touch()
    program = f"import cookbook as cb; {analysis}.sample()"
    last = run(program, HOME=str(home), PYTENSOR_FLAGS="").stderr.splitlines()[-1]
    assert "cannot be written" in last and "PYTENSOR_FLAGS=base_compiledir" in last


def test_an_empty_cache_and_a_warm_one_give_the_same_draws(tmp_path):
    program = """
import cookbook as cb
schools = cb.datasets.eight_schools()
analysis = cb.schools(schools.effect, schools.se)
for form in (None, "centred", "non-centred"):
    for sampler in ("nuts", "hmc", "metropolis"):
        fit = analysis.sample(100, 2, 100, 1, sampler, strict=False, form=form)
        print(fit.draws["tau"].sum().hex())
"""
    cold, warm = (run(program, PYTENSOR_FLAGS=f"base_compiledir={tmp_path}") for _ in range(2))
    assert len(cold.stdout.split()) == 9, cold.stderr
    assert cold.stdout == warm.stdout


def test_the_energy_is_that_of_the_model_alone():
    """With one parameter, the kinetic energy is half a chi-square with one degree of freedom."""
    fit = cb.normal_mean([1, 2, 4], sigma=1).sample(draws=5000, seed=1)
    energy, lp = (fit.idata.sample_stats[name].values for name in ("energy", "lp"))
    assert np.mean(energy + lp) == pytest.approx(0.5, abs=4.5 * az.mcse(energy + lp))
    assert np.ptp(lp.ravel() - stats.norm.logpdf(fit.draws["mu"], 7 / 3, 3**-0.5)) < 1e-9
