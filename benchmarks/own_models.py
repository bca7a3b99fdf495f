"""The check and the speed of `from_pymc`, on the models of `benchmarks.models`. Prints Markdown."""

import argparse
import logging
import time
from collections import Counter
from functools import partial

import numpy as np
import pymc as pm

import cookbook as cb
from benchmarks.calibration import biased
from benchmarks.models import MODELS
from benchmarks.processes import workers
from benchmarks.tables import markdown
from benchmarks.timing import effective_draws

SLOW = {"garch", "many_coefficients"}  # these get a tenth of the runs
TIMED = ["student_regression", "zero_inflated", "censored_survival", "normal_mixture", "ordinal"]


def trust(name, runs):
    """A fit of each of many data sets, as it is and with a bias planted."""
    counts, runs = Counter(), max(runs // 10, 1) if name in SLOW else runs
    for seed in range(runs):
        analysis = cb.from_pymc(MODELS[name](np.random.default_rng([1, seed])))
        try:
            fit = analysis.sample(seed=seed, progress=False)
        except cb.UnreliableFit as error:
            fit = error.fit
        if fit is None or not fit.diagnose().ok:
            counts["failed the diagnostics"] += 1
        elif fit.check().checked:
            counts["checked"] += 1
            counts["flagged"] += fit.check().failed
            counts["bias caught"] += biased(fit).check().failed
    columns = ("failed the diagnostics", "checked", "flagged", "bias caught")
    return {"model": name, "data sets": str(runs), **{k: str(counts[k]) for k in columns}}


def speed(name, runs):
    """Medians over later fits, each of the model built again on new data, in turn by both."""
    ways = [
        lambda model, seed: cb.from_pymc(model).sample(seed=seed, progress=False).idata,
        lambda model, seed: pm.sample(
            model=model, chains=4, nuts_sampler="nutpie", random_seed=seed, progressbar=False
        ),
    ]
    seconds, sizes = np.empty((2, runs + 1, 2))
    for seed, way in np.ndindex(seconds.shape):
        model, start = MODELS[name](np.random.default_rng([2, seed])), time.perf_counter()
        tree = ways[way](model, seed)
        seconds[seed, way] = time.perf_counter() - start
        sizes[seed, way] = effective_draws(tree["posterior"][v.name] for v in model.free_RVs)
    (ours, theirs), rates = np.median(seconds[1:], axis=0), np.median((sizes / seconds)[1:], axis=0)
    return {
        "model": name,
        "`from_pymc`": f"{ours:.2f} s",
        "`pm.sample`": f"{theirs:.2f} s",
        "in time": f"{theirs / ours:.1f}x",
        "in effective draws a second": f"{rates[0] / rates[1]:.1f}x",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["trust", "speed"])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--runs", type=int)
    options = parser.parse_args()
    if options.what == "speed":
        logging.getLogger("pymc").setLevel(logging.ERROR)
        print(markdown([speed(name, options.runs or 5) for name in options.models or TIMED]))
        return
    with workers() as pool:
        rows = pool.map(partial(trust, runs=options.runs or 40), options.models or MODELS)
        print(markdown(list(rows)))


if __name__ == "__main__":
    main()
