"""`effect()` on 100,000 rows, against the fit that it is asked of."""

import numpy as np
import pandas as pd
from scipy import special

import cookbook as cb
from benchmarks.processes import call, peak_memory
from benchmarks.tables import Table, duration, gigabytes, verdict
from benchmarks.timing import QUICK, SEED, timed

CAPTION = (
    "The time of a later fit of 10 columns and a category of three, and of the summary of an "
    "effect. The target is no longer than the fit, and under 1 GB."
)
ROWS = 2000 if QUICK else 100_000


def measure(family):
    rng, names = np.random.default_rng(SEED), [f"x{j}" for j in range(10)]
    data = pd.DataFrame(rng.normal(size=(ROWS, 10)), columns=names).assign(
        g=rng.choice([*"abc"], ROWS)
    )
    eta = data[names].to_numpy() @ rng.normal(0, 0.2, 10) + 0.3 * (data["g"] == "b").to_numpy()
    data["y"] = {
        "normal": rng.normal(eta),
        "bernoulli": rng.binomial(1, special.expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
    }[family]

    def fit(rows):
        return cb.regression(f"y ~ g + {' + '.join(names)}", rows, family=family).sample(seed=SEED)

    fit(data[:1500]).effect("g").summary()
    seconds, found = timed(fit, data)
    asked = [timed(lambda k=k: found.effect(k).summary())[0] for k in ("g", "x0")]
    return seconds, *asked, peak_memory()


def run():
    with Table(CAPTION, ["fit", "contrasts", "slope", "peak memory", "verdict"]) as table:
        for family in ("normal", "bernoulli", "poisson"):
            with table.row(f"{family}, {ROWS:,} rows") as cells:
                *seconds, peak = call(f"{__name__}:measure", family)
                met = max(seconds[1:]) <= seconds[0] and peak < 1e9
                cells += [*map(duration, seconds), gigabytes(peak), verdict(met)]
