from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property

import numpy as np
import pytest
from scipy import stats

import cookbook as cb
from benchmarks.calibration import CASES, study
from cookbook.checks.calibration import FALSE_ALARMS, Run, judge
from cookbook.model.observations import Observations
from cookbook.recipes.coin import Coin

COIN = cb.coin(7, trials=20, prior=cb.Beta(2, 2))


class Doubled(Coin):
    """Counts each flip twice, in the exact answer and the sampler alike, so the gate is blind."""

    times = 2

    @cached_property
    def solution(self):
        counted = Observations(
            self.times * self.data.y, {"trials": np.full(len(self.data), self.times)}
        )
        return replace(Coin(self.data, self.priors).solution, data=counted)

    @property
    def observations(self):
        return self.data


class Deaf(Doubled):
    """Ignores the data, which leaves the ranks of its parameter uniform."""

    times = 0


class Fragile(Coin):
    def reduction(self):
        if self.data.y.sum() > 10:
            raise ArithmeticError("planted")
        return super().reduction()


def planted(kind):
    return cb.Analysis(kind(COIN.recipe.observations, COIN.recipe.priors))


@pytest.mark.parametrize("name", [name for name in CASES if name != "from_pymc"])
def test_each_recipe_is_calibrated(name):
    """A sound recipe fails 1 calibration in 100, so an alarm must recur in a larger, fresh one."""
    build, priors = CASES[name]
    result = build(**priors).calibrate(12, seed=1)
    if not result.ok:
        result = build(**priors).calibrate(100, seed=2)
    assert result.ok, result
    assert result.table.index[-1] == "log likelihood"


def test_a_posterior_that_is_too_narrow_is_caught():
    """Its 95% intervals cover 84%, which with 500 runs is 4 standard errors under the bound."""
    result = planted(Doubled).calibrate(500, seed=1)
    assert not result.ok and not result.failures
    assert "Not calibrated" in result.sentence
    assert result.table.loc["p", "coverage95"] < stats.binom.ppf(0.001, 500, 0.95) / 500


def test_a_fit_that_ignores_the_data_is_caught_by_the_log_likelihood():
    result = planted(Deaf).calibrate(50, seed=1)
    assert not result.ok and not result.table.loc["log likelihood", "uniform"]
    assert result.table.loc["p", "p_value"] > 1e-4  # "uniform" is false for 1 seed in 200
    titles = [ax.get_title() for ax in result.plot().axes]
    assert [title.split(" (")[0] for title in titles] == ["p", "log likelihood"]


def test_false_alarms_are_as_rare_as_promised():
    rng, trials = np.random.default_rng(0), 1500
    alarms = sum(
        not judge([Run(dict(zip("abc", row, strict=True)), None) for row in ranks], 0).ok
        for ranks in rng.random((trials, 50, 3))
    )
    assert alarms <= stats.binom.ppf(0.999, trials, FALSE_ALARMS)


def test_failed_fits_are_counted_and_shown():
    result = planted(Fragile).calibrate(20, seed=1)
    assert not result.ok and "planted" in repr(result)
    assert f"Of 20 fits, {len(result.failures)} failed" in result._repr_html_()
    assert len(result.ranks["p"]) + len(result.failures) == 20


def test_fits_that_the_gate_refuses_are_ranked_all_the_same():
    result = COIN.calibrate(10, seed=1, chains=1)
    assert not result.ok and len(result.failures) == len(result.ranks["p"]) == 10


def test_nothing_to_rank_is_no_pass():
    recipe = planted(Fragile).recipe
    sure = replace(recipe, priors=cb.coin([1], prior=cb.Beta(1000, 1)).recipe.priors)
    result = cb.Analysis(sure).calibrate(10, seed=1)
    assert not result.ok and len(result.failures) == 10
    with pytest.raises(cb.InputError, match="no ranks"):
        result.plot()


def test_the_ranks_do_not_depend_on_the_executor():
    with ThreadPoolExecutor(3) as pool:
        threaded = COIN.calibrate(10, executor=pool)
    again = COIN.calibrate(10, seed=threaded.seed)
    np.testing.assert_array_equal(threaded.ranks["p"], again.ranks["p"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.normal_mean([1, 2, 4]).calibrate(), "improper.*Pass a proper one"),
        (lambda: COIN.calibrate(3), "runs"),
        (lambda: COIN.calibrate(10, draws=20, strict=False), "too few to rank"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()


def test_the_benchmark_measures_the_gate():
    _, counts = study("coin", 10, None)
    assert (counts["checked"], counts["alarms"], counts["caught"]) == (10, 0, 10)
    assert counts["defaults"] == 3


@pytest.mark.parametrize(("runs", "warned"), [(10, True), (99, True), (100, False)])
def test_a_pass_on_few_runs_says_what_it_can_miss(runs, warned):
    result = judge([Run({"p": rank}, None) for rank in np.random.default_rng(0).random(runs)], 0)
    assert result.ok and ("can miss even a large fault" in result.sentence) == warned
