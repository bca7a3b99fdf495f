"""Coverage and error of the default priors and their rivals, on simulated data. Prints Markdown.

Each run draws a setting at random, simulates one data set, and solves it under every prior. The
truths do not come from any of the priors, so 95% coverage is no foregone conclusion.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import special

import cookbook as cb
from benchmarks.processes import workers
from benchmarks.tables import markdown
from cookbook.analysis.conflict import adjustable, widened

GROUPS = (2, 3, 8, 30, 100)
RATES = (1e-7, 1e-4, 0.01, 0.5)


def covers(marginal, truth):
    return 0.025 < np.ravel(marginal.cdf(truth))[0] < 0.975


def scaled(analysis, factor, names=None):
    return widened(analysis, names or adjustable(analysis), factor)


def slopes(rng):
    """`y ~ x * g`, with standardised effects that are Normal(0, 1)."""
    origin, rows, rate = rng.choice([0, 2000]), rng.choice([30, 300]), rng.choice(RATES)
    x, g = rng.normal(size=rows), np.arange(rows) % 2
    beta = rng.normal(size=3)
    eta = special.logit(rate) + beta @ [x, g - 0.5, x * (g - 0.5)]
    trials = round(0.5 / rate)
    data = {"x": x + origin, "g": g, "n": trials, "y": rng.binomial(trials, special.expit(eta))}
    default = cb.regression("y ~ x * g", pd.DataFrame(data), family="binomial", trials="n")
    X = default.recipe.data.given["X"]
    alone = {k: cb.Normal(0, 2.5 / X[:, i].std()) for i, k in enumerate(["x", "g", "x:g"], 1)}
    rivals = {
        "default": default,
        "half as wide": scaled(default, 0.5),
        "twice as wide": scaled(default, 2),
        "2.5 / sd for each column": default.with_priors(slopes=alone),
    }
    for name, analysis in rivals.items():
        (draws, log_weights), *_ = analysis.engine.weighted(rng.integers(2**32))
        weights = special.softmax(log_weights)
        error = X @ (analysis.recipe.beta(draws) @ weights) - eta
        yield {
            "prior": name,
            "mean of x": origin,
            "rows": rows,
            "rate": rate,
            "covers the interaction": 0.025 < (draws["x:g"] < beta[2]) @ weights < 0.975,
            "error in log odds": np.sqrt(np.mean(error**2)),
        }


def pooled(rng):
    """Groups that are normal on the link's scale, with 1 or 20 events expected in each."""
    groups, rate, spread = rng.choice(GROUPS), rng.choice(RATES), rng.choice([0.1, 0.3, 1, 2])
    size, chances = round(rng.choice([1, 20]) / rate), rng.random() < 0.5
    link, back = (special.logit, special.expit) if chances else (np.log, np.exp)
    values = back(link(rate) + spread * rng.normal(size=groups + 1))
    mean = back(link(rate) + spread * special.ndtri(np.linspace(0, 1, 20_001)[1:-1])).mean()
    y = rng.binomial(size, values[1:]) if chances else rng.poisson(size * values[1:])
    default = (cb.proportions if chances else cb.rates)(y, size, pooling="partial")
    vague = cb.Beta(1, 1) if chances else cb.Jeffreys()
    rivals = {
        "default": lambda: default,
        "half as wide": lambda: scaled(default, 0.5, ["tau"]),
        "twice as wide": lambda: scaled(default, 2, ["tau"]),
        "HalfNormal(1)": lambda: default.with_priors(prior=vague, tau=cb.HalfNormal(1)),
    }
    for name, build in rivals.items():
        row = {"prior": name, "groups": groups, "rate": rate, "spread": spread}
        try:
            exact = build().exact()
            mu, first = exact["mu"], exact.marginal(exact.recipe.value, 0)
        except (cb.ImproperPosterior, cb.InputError):
            yield row | {"refused": True}
            continue
        yield row | {
            "covers a group": covers(first, values[1]),
            "covers mu": covers(mu, mean),
            "error in a group's log": abs(np.log(max(first.median(), 1e-300) / values[1])),
            "error in log mu": abs(np.log(mu.median() / mean)),
            "mean of mu over 10 medians": mu.mean() > 10 * mu.median(),
            "refused": False,
        }


def spread(rng):
    """`y ~ x + (1 | g)`, with sigma 1 and 3 or 10 rows a group."""
    groups, tau, each = rng.choice(GROUPS), rng.choice([0.1, 1, 10, 1000]), rng.choice([3, 10])
    g, effects = np.repeat(np.arange(groups), each), tau * rng.normal(size=groups)
    x = rng.normal(size=len(g)) + rng.normal(size=groups)[g]
    data = pd.DataFrame({"x": x, "g": g, "y": x + effects[g] + rng.normal(size=len(g))})
    default = cb.regression("y ~ x + (1 | g)", data)
    rivals = {
        "default": lambda: default,
        "0.4 times as wide": lambda: scaled(default, 0.4),
        "4 times as wide": lambda: scaled(default, 4),
        "Flat()": lambda: default.with_priors(tau=cb.Flat()),
    }
    for name, build in rivals.items():
        row = {"prior": name, "groups": groups, "tau / sigma": tau}
        try:
            exact = build().exact()
        except cb.ImproperPosterior:
            yield row | {"refused": True}
            continue
        truths = {"Intercept": 0, "x": 1, "tau": tau, "sigma": 1}
        row |= {f"covers {k}": covers(exact[k], truth) for k, truth in truths.items()}
        yield row | {"error in log tau": abs(np.log(exact["tau"].median() / tau)), "refused": False}


def overdispersion(rng):
    """`y ~ x` on negative binomial counts with a mean of 5."""
    phi, rows = rng.choice([0.05, 1, 5, 20]), rng.choice([30, 300])
    x = rng.normal(size=rows)
    y = rng.poisson(5 * np.exp(0.3 * x) * rng.gamma(1 / phi, phi, rows))
    default = cb.regression("y ~ x", {"x": x, "y": y}, family="negative_binomial")
    for prior in (None, cb.Exponential(1), cb.Exponential(0.2)):
        (draws, log_weights), *_ = default.with_priors(overdispersion=prior).engine.weighted(
            rng.integers(2**32)
        )
        weights, row = special.softmax(log_weights), {"prior": str(prior or "default")}
        for name, truth in {"Intercept": np.log(5), "x": 0.3, "overdispersion": phi}.items():
            row[f"covers {name}"] = 0.025 < (draws[name] < truth) @ weights < 0.975
        error = abs(np.log(draws["overdispersion"] / phi) @ weights)
        yield row | {"true value": phi, "rows": rows, "error in its log": error}


STUDIES = {
    "overdispersion": (overdispersion, ["true value", "rows"]),
    "slopes": (slopes, ["mean of x", "rows", "rate"]),
    "pooled": (pooled, ["groups", "rate", "spread"]),
    "spread": (spread, ["groups", "tau / sigma"]),
}


def run(study, seed):
    try:
        return list(STUDIES[study][0](np.random.default_rng(seed)))
    except cb.ImproperPosterior:  # no events at all, under a flat intercept
        return []


def summarised(results, by, settings):
    """Shares for what is true or false, and medians for errors."""
    measures = results.drop(columns=[k for k in ("prior", *settings) if k not in by])
    groups = measures.astype({k: float for k in measures if k not in by}).groupby(by, sort=False)
    table = groups.mean().map("{:.1%}".format)
    errors = [name for name in table if name.startswith("error")]
    table[errors] = groups[errors].median().map("{:.2f}".format)
    return table.sort_index(level=0, sort_remaining=False) if len(by) > 1 else table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--runs", type=int, default=1000)
    options = parser.parse_args()
    with workers() as pool:
        for study in options.studies:
            runs = pool.map(run, [study] * options.runs, range(options.runs), chunksize=20)
            results = pd.DataFrame(row for rows in runs for row in rows)
            settings = STUDIES[study][1]
            print(f"## {study}\n\n{STUDIES[study][0].__doc__}\n")
            for by in [["prior"], *([setting, "prior"] for setting in settings)]:
                table = summarised(results, by, settings).reset_index().astype(str)
                print(markdown(table.to_dict("records")), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
