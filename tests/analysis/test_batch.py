import gc
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import cookbook as cb
from cookbook.inference import compiling

COINS = [cb.coin(heads, trials=20) for heads in range(2, 18, 2)]


@dataclass(frozen=True, eq=False, repr=False)
class Broken(cb.Analysis):
    def sample(self, **options):
        raise ZeroDivisionError("planted")


@dataclass(frozen=True, eq=False, repr=False)
class Fatal(cb.Analysis):
    """Kills the worker that runs it: every time, or only until `marker` exists."""

    marker: Path | None = None

    def sample(self, **options):
        if self.marker is None or not self.marker.exists():
            if self.marker:
                self.marker.touch()
            os._exit(1)
        return cb.Analysis(self.recipe).sample(**options)


@pytest.fixture(scope="module")
def serial():
    return cb.fit_all(COINS, seed=1)


def assert_same(batch, serial, places):
    for place in places:
        np.testing.assert_array_equal(batch.fits[place].draws["p"], serial.fits[place].draws["p"])


def test_the_table_holds_each_posterior(serial):
    table = serial.table
    assert serial.ok and list(table["analysis"]) == list(range(8))
    assert (abs(table["mean"] - np.arange(3, 19, 2) / 22) < 4 * table["mcse_mean"]).all()
    assert len({fit.seed for fit in serial.fits}) == 8
    assert "all passed" in repr(serial) and "<table" in serial._repr_html_()


def test_the_recorded_seeds_repeat_the_draws():
    first = cb.fit_all(COINS[:2])
    assert_same(cb.fit_all(COINS[:2], seed=first.seed), first, [0, 1])
    alone = COINS[1].sample(seed=first.fits[1].seed)
    np.testing.assert_array_equal(alone.draws["p"], first.fits[1].draws["p"])


def test_threads_never_mix_their_data_or_compile_again(serial):
    known = set(compiling._compiled)
    with ThreadPoolExecutor(4) as pool:
        batch = cb.fit_all(COINS, pool, seed=1)
    pd.testing.assert_frame_equal(batch.table, serial.table)
    assert set(compiling._compiled) == known


def test_a_failure_stands_in_its_place():
    batch = cb.fit_all({"a": COINS[0], "b": Broken(COINS[1].recipe), "c": COINS[2]}, seed=1)
    assert list(batch.table["status"]) == ["ok", "failed", "ok"]
    assert batch.table["message"][1] == "ZeroDivisionError: planted"
    assert batch.fits["a"] and not batch.fits["b"] and not batch.ok
    assert "'b' did not pass" in repr(batch)


def test_an_unreliable_fit_gives_numbers_only_if_asked():
    refused = cb.fit_all(COINS[:1], seed=1, chains=1)
    assert list(refused.table["status"]) == ["unreliable"] and "mean" not in refused.table
    assert refused.fits[0].fit.settings.chains == 1
    marked = cb.fit_all(COINS[:1], seed=1, chains=1, strict=False).table
    assert marked["message"][0].startswith("UNRELIABLE") and 0 < marked["mean"][0] < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"analyses": []}, "empty"),
        ({"analyses": COINS[0]}, "a list or a dict"),
        ({"analyses": {"a": 3}}, r"analyses\['a'\]"),
        ({"analyses": COINS, "executor": 4}, "executor is 4"),
        ({"analyses": COINS, "sampler": "nutz"}, "nutz"),
    ],
)
def test_mistakes_in_the_call_are_raised(arguments, message):
    with pytest.raises(cb.InputError, match=message):
        cb.fit_all(**arguments)


def test_ctrl_c_is_not_taken_for_a_failed_fit(monkeypatch):
    def interrupt(self, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(cb.Analysis, "sample", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cb.fit_all(COINS)


def test_a_fit_pickles_small_and_whole():
    y = np.random.default_rng(0).normal(0, 2, 300)
    analysis = cb.schools(y, np.ones(300), mu=cb.Normal(0, 5), tau=cb.HalfNormal(5))
    analysis.recipe.prior_draws(1, np.random.default_rng(0))
    fit = analysis.sample(seed=1)
    theta = fit.idata.posterior["theta"]
    assert len(pickled := pickle.dumps(fit)) < theta.nbytes / 10
    assert pickle.loads(pickled).idata.posterior["theta"].equals(theta)


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_pool_loses_only_the_fit_that_kills_its_worker(serial):
    analyses = [*COINS[:3], Fatal(COINS[3].recipe), *COINS[4:]]
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        batch = cb.fit_all(analyses, pool, seed=1)
    assert batch.fits[3].error == "WorkerDied"
    assert_same(batch, serial, [0, 1, 2, 4, 5, 6, 7])


def test_a_dask_cluster_loses_nothing_with_a_worker(serial, tmp_path):
    import distributed

    analyses = [*COINS[:4], Fatal(COINS[4].recipe, marker=tmp_path / "died"), *COINS[5:]]
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        batch = cb.fit_all(analyses, client.get_executor(), seed=1)
    assert (tmp_path / "died").exists() and batch.ok
    assert_same(batch, serial, range(8))


def test_memory_is_flat_over_many_fits():
    process = psutil.Process()

    def after(fits):
        for seed in range(fits):
            cb.coin(seed, trials=1000).sample(seed=seed, strict=False)
        gc.collect()
        return process.memory_info().rss

    before = after(50)
    # Keeping each fit's draws and statistics would take 250 kB a fit, or 60 MB.
    assert after(250) - before < 15e6


REFUSALS = """
import resource
import numpy as np, pandas as pd, psutil
import cookbook as cb, cookbook.analysis.results, cookbook.analysis.gate, cookbook.inputs.formula
from cookbook.basics import errors as limits

coin, regression = cb.coin(7, trials=10), cb.regression
ids = pd.DataFrame({"y": np.arange(200_000.0), "id": [f"n{i}" for i in range(200_000)]})
tall = ids.assign(id=[f"n{i % 1500}" for i in range(200_000)])
text = "1 " * limits.TEXT_CHARACTERS
cap = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for call in [
    lambda: coin.sample(draws=10**9),
    lambda: coin.sample(chains=10**7),
    lambda: coin.exact().draw(10**10),
    lambda: coin.calibrate(10**10),
    lambda: cb.fit_all([coin, coin], draws=10**9),
    lambda: cb.coin(5, trials=10**10).calibrate(),
    lambda: cb.normal_mean(text),
    lambda: regression("y ~ id", ids),
    lambda: regression("y ~ id", tall),
]:
    try:
        call()
    except cb.InputError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_limits_refuse_before_allocating():
    run = subprocess.run([sys.executable, "-c", REFUSALS], capture_output=True, text=True)
    assert run.stdout.split() == ["refused"] * 9, run.stderr
