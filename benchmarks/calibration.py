"""Calibrates every recipe, and measures the gate on the same fits. Prints Markdown tables.

Each data set is simulated from proper priors and fitted under them with `sample()`'s defaults. That
fit gives the ranks, and says whether the gate refused a correct fit. One of its parameters is then
shifted by a quarter of a posterior sd and checked again. Every fourth data set is also fitted under
the recipe's default priors, which are mostly improper and so cannot be calibrated.
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import cookbook as cb
from benchmarks.processes import workers
from benchmarks.tables import markdown
from cookbook.analysis.results import attempt
from cookbook.basics.workers import run_all, seed_at
from cookbook.checks.calibration import Run, judge, ranks, simulations

BIAS = 0.25
SEED = 1

# The outcomes below only hold a place: each run replaces them.
X = np.linspace(-2, 2, 30)
ROWS = pd.DataFrame({"x": X, "y": np.cos(7 * X), "k": np.arange(30) % 2, "n": 10})
ROWS["g"], ROWS["h"] = list("abcdef") * 5, list("vwxyz") * 6
EVENTS, SIZES = [1, 4, 2, 9, 5, 12, 3, 20], [10, 15, 20, 25, 30, 40, 50, 60]
ROWS = ROWS.assign(time=1 + np.arange(30) % 7, seen=np.arange(30) % 4 > 0, level=np.arange(30) % 4)
ROWS = ROWS.assign(share=ROWS["time"] / 8, amount=ROWS["time"] * ROWS["k"])
SHAPE = cb.Gamma(6, 3)
MEAN, SCALE = cb.Normal(0, 5), cb.HalfNormal(2)
LINE = {"intercept": cb.Normal(0, 1), "slopes": cb.Normal(0, 0.5)}
ZEROS = LINE | {"intercept": cb.Normal(1.5, 0.5), "zero_priors": cb.Normal(-0.5, 0.7)}


def own_model():
    import pymc as pm

    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 0, 5), pm.LogNormal("sigma", 0, 0.5)
        pm.Gumbel("y", mu, sigma, observed=ROWS["y"])
    return cb.from_pymc(model)


def recipe(name, *args, **options):
    return lambda **priors: getattr(cb, name)(*args, **options, **priors)


def regression(formula, family="normal", **options):
    return recipe("regression", formula, ROWS, family=family, **options)


groups = partial(recipe, "two_groups", ROWS["y"].to_numpy()[:12], ROWS["y"].to_numpy()[12:])

CASES = {
    "coin": (recipe("coin", 7, trials=20), {"prior": cb.Beta(2, 2)}),
    "normal_mean": (recipe("normal_mean", ROWS["y"][:10]), {"prior": MEAN, "sigma": SCALE}),
    "rate": (recipe("rate", [2, 0, 3], [1, 2, 3]), {"prior": cb.Gamma(2, 1)}),
    "schools": (
        recipe("schools", EVENTS, [15, 10, 16, 11, 9, 11, 10, 18]),
        {"mu": MEAN, "tau": cb.HalfNormal(10)},
    ),
    "regression": (regression("y ~ x"), LINE | {"sigma": SCALE}),
    "bernoulli": (regression("k ~ x", "bernoulli"), LINE),
    "binomial": (regression("k ~ x", "binomial", trials="n"), LINE),
    "poisson": (regression("k ~ x", "poisson"), LINE),
    "negative_binomial": (
        regression("k ~ x", "negative_binomial"),
        LINE | {"overdispersion": cb.Exponential(1)},
    ),
    "student_t": (regression("y ~ x", "student_t"), LINE | {"sigma": SCALE}),
    "varying_intercept": (regression("y ~ x + (1 | g)"), LINE | {"sigma": SCALE, "tau": SCALE}),
    "varying_slopes": (
        regression("y ~ x + (x | g)"),
        LINE | {"sigma": SCALE, "tau": SCALE, "rho": 2},
    ),
    "crossed": (regression("y ~ x + (1 | g) + (1 | h)"), LINE | {"sigma": SCALE, "tau": SCALE}),
    "varying_bernoulli": (
        regression("k ~ x + (1 | g)", "bernoulli"),
        LINE | {"tau": cb.HalfNormal(1)},
    ),
    "varying_poisson": (
        regression("k ~ x + (x | g)", "poisson"),
        LINE | {"tau": cb.HalfNormal(0.5)},
    ),
    **{
        f"bernoulli_{link}": (regression("k ~ x", "bernoulli", link=link), LINE)
        for link in ("probit", "cloglog")
    },
    "student_t_nu": (
        regression("y ~ x", "student_t", nu=cb.Gamma(4, 0.5)),
        LINE | {"sigma": SCALE},
    ),
    "known_errors": (regression("y ~ x + (1 | g)", se="time"), LINE | {"tau": SCALE}),
    "gamma": (regression("time ~ x", "gamma"), LINE | {"shape": SHAPE}),
    "beta": (
        regression("share ~ x", "beta"),
        LINE | {"intercept": cb.Normal(0, 0.5), "precision": cb.Gamma(10, 0.5)},
    ),
    "weibull": (regression("time ~ x", "weibull", event="seen"), LINE | {"shape": SHAPE}),
    "lognormal": (
        regression("time ~ x", "lognormal", event="seen"),
        LINE | {"sigma": cb.Gamma(4, 4)},
    ),
    "exponential": (regression("time ~ x", "exponential"), LINE),
    "ordinal": (regression("level ~ x", "ordinal"), {"slopes": LINE["slopes"]}),
    "varying_ordinal": (
        regression("level ~ x + (1 | g)", "ordinal"),
        {"slopes": LINE["slopes"], "tau": cb.HalfNormal(1)},
    ),
    "varying_weibull": (
        regression("time ~ x + (1 | g)", "weibull", event="seen"),
        LINE | {"shape": SHAPE, "tau": cb.HalfNormal(0.5)},
    ),
    **{
        f"{kind}_{family}": (regression(f"{y} ~ x", f"{kind}_{family}", zero="~ x"), ZEROS | scales)
        for family, y, scales in (
            ("poisson", "level", {}),
            ("negative_binomial", "level", {"overdispersion": cb.Exponential(2)}),
            ("gamma", "amount", {"shape": SHAPE}),
            ("lognormal", "amount", {"sigma": cb.Gamma(4, 4)}),
        )
        for kind in ("zero_inflated", "hurdle")[y == "amount" :]
    },
    "categories": (recipe("categories", EVENTS[:4]), {"prior": cb.Dirichlet(2)}),
    "proportions": (
        recipe("proportions", EVENTS, SIZES, pooling="partial"),
        {"prior": cb.Beta(4, 8), "tau": cb.HalfNormal(0.3)},
    ),
    "rates": (
        recipe("rates", EVENTS, SIZES, pooling="partial"),
        {"prior": cb.Gamma(4, 8), "tau": cb.HalfNormal(0.5)},
    ),
    "two_groups": (groups(), {"prior": MEAN, "sigma": SCALE}),
    "two_groups_student_t": (groups(family="student_t"), {"prior": MEAN, "sigma": SCALE}),
    "t_test": (
        recipe("t_test", ROWS["y"].to_numpy()[:8], ROWS["y"].to_numpy()[12:]),
        {"prior": cb.Cauchy(0, 0.7), "mu": MEAN, "sigma": SCALE},
    ),
    "change_point": (recipe("change_point", ROWS["k"]), {"prior": cb.Gamma(3, 1)}),
    "change_point_normal": (
        recipe("change_point", ROWS["y"], family="normal"),
        {"prior": MEAN, "sigma": SCALE},
    ),
    "change_point_bernoulli": (
        recipe("change_point", ROWS["k"], family="bernoulli"),
        {"prior": cb.Beta(2, 2)},
    ),
    "from_pymc": (own_model, {}),
}
"""By name: what builds the analysis, and the proper priors to simulate from."""


def biased(fit):
    """The same chains with one sampled value, picked by the seed, moved up or down."""
    rng = np.random.default_rng(fit.seed)
    name = rng.choice(list(fit.sampled))
    values = fit.sampled[name].copy()
    row = values
    if values.ndim > 1:  # among the rows that the verdict says it covers
        labels, covered = fit.recipe.parameters[name].labels, set(fit.diagnose().index)
        row = values[rng.choice([i for i, k in enumerate(labels) if f"{name}[{k}]" in covered])]
    row += rng.choice([-BIAS, BIAS]) * row.std()
    return replace(fit, chains=fit.chains._replace(draws=fit.sampled | {str(name): values}))


def measure(analysis, truth, seed, default):
    """One data set's ranks, and what it adds to each of the gate's counts."""
    fit, refusal = attempt(analysis, seed)
    counts = Counter(retried=bool(fit.retries))
    if fit.diagnose().ok and fit.check().checked:
        counts.update(checked=1, alarms=fit.check().failed, caught=biased(fit).check().failed)
    if default is not None:
        try:
            same_data = cb.Analysis(default.recipe.with_outcomes(analysis.recipe.observations.y))
            same_data.sample(seed=seed, progress=False)
        except (cb.UnreliableFit, cb.ImproperPosterior) as error:
            counts[type(error).__name__] += 1
        counts["defaults"] += 1
    return Run(ranks(fit, truth), refusal), counts


def study(name, runs, executor):
    build, priors = CASES[name]
    default = build() if priors else None
    jobs = (
        (simulated, truth, seed_at(SEED, place), None if place % 4 else default)
        for place, (simulated, truth) in enumerate(simulations(build(**priors), runs, SEED))
    )
    results = run_all(measure, jobs, runs, executor, name, progress=True)
    calibration = judge([result[0] if result else result for result in results], SEED)
    counts = sum((result[1] for result in results if result), Counter())
    return calibration, counts + Counter(fits=runs, raised=len(calibration.failures))


def share(count, total):
    return f"{count:,} of {total:,} ({count / total:.2%})" if total else "-"


def span(values):
    return f"{min(values):.1%} to {max(values):.1%}" if len(values) else "-"


def calibration_row(name, result, seconds):
    return {
        "recipe": name,
        "data sets": f"{result.runs:,}",
        "calibrated": "yes" if result.ok else "NO",
        "least p": f"{min(result.columns['p_value'], default=np.nan):.2g}",
        "fails below": f"{result.threshold:.2g}",
        "50% coverage": span(result.columns["coverage50"]),
        "95% coverage": span(result.columns["coverage95"]),
        "seconds": f"{seconds:.0f}",
    }


def gate_row(name, counts):
    return {
        "recipe": name,
        "false alarms": share(counts["alarms"], counts["checked"]),
        f"{BIAS} sd bias caught": share(counts["caught"], counts["checked"]),
        "retried": share(counts["retried"], counts["fits"]),
        "raised": share(counts["raised"], counts["fits"]),
        "raised under default priors": share(counts["UnreliableFit"], counts["defaults"]),
        "improper under them": share(counts["ImproperPosterior"], counts["defaults"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000, help="data sets for each recipe")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="RECIPE")
    parser.add_argument("--workers", type=int, help="default: one a core")
    options = parser.parse_args()
    calibrations, gates, troubles, total = [], [], [], Counter()
    with workers(options.workers) as executor:
        for name in options.only:
            start = time.perf_counter()
            result, counts = study(name, options.runs, executor)
            calibrations.append(calibration_row(name, result, time.perf_counter() - start))
            gates.append(gate_row(name, counts))
            total += counts
            print(*calibrations[-1].values(), *gates[-1].values(), sep="|", file=sys.stderr)
            if result.failures or not result.ok:
                troubles.append(f"- {name}: {result}")
    print("## Calibration", markdown(calibrations), sep="\n\n")
    print("\n## The gate", markdown([*gates, gate_row("all", total)]), sep="\n\n")
    print("\nTargets: false alarms at most 0.1%, bias caught at least 95%, raised under 0.5%.")
    print("", *troubles, sep="\n")


if __name__ == "__main__":
    main()
