"""Multilevel regression against Bambi and rstanarm, and how its cost grows."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import cookbook as cb
from benchmarks.grouped import LME4, Case, simulated
from benchmarks.processes import PEERS, ROOT, call, output, peak_memory, peer_python
from benchmarks.tables import COLUMNS, Table, duration, figure, gigabytes, higher, times, verdict
from benchmarks.timing import (
    CHAINS,
    QUICK,
    SEED,
    effective_draws,
    effective_draws_of,
    per_second,
    seconds,
    timed,
)
from cookbook.inference.bridge import Bridge

CAPTION = (
    "The lesser of bulk and tail ESS per second, outside the groups' own effects, from the formula "
    "to a diagnosed fit; ours is checked too. Each side has its own default priors and has "
    "compiled the model once before. The ratio is to the faster peer."
)
GROWTH = "Seconds for a later fit of y ~ x + (x | g), with ten times the rows, or the groups too."
SIZES = {
    "normal": ((10**4, 500), (10**5, 500), (10**5, 5000), (10**6, 5000), (10**6, 50_000)),
    "bernoulli": ((1000, 50), (10**4, 50), (10**4, 500), (10**5, 500), (10**5, 5000)),
}
PARTS = (
    "Where a Bernoulli fit's time goes, from a short run. A whole fit takes 4,600 draws of NUTS, "
    "and about 1,600 of the reference."
)


def ours(*fields):
    """Effective draws a second, the process's peak memory, and whether there was a reference."""
    case, fits = Case(*fields), []
    frame = case.frame()
    case.analysis(frame).sample(draws=5, tune=5, strict=False)

    def fit(repeat):
        fits[:] = [case.analysis(frame).sample(seed=SEED + repeat)]
        return fits[0]

    small = len(frame) < 1000
    rate = per_second(fit, int, effective_draws_of, least=5 if small else 1, warm=small)
    return rate, peak_memory(), fits[0].check().ok


def rstanarm(case, path):
    """InstEval would take it hours."""
    if not (program := PEERS / "rstanarm/bin/Rscript").exists() or case.data == "InstEval":
        return None
    left = f"cbind({case.outcome}, {case.trials} - {case.outcome})" if case.trials else case.outcome
    formula, draws = f"{left} ~ {case.right.replace('C(', 'factor(')}", path.with_name("draws.csv")
    family = {"normal": "gaussian", "bernoulli": "binomial"}.get(case.family, case.family)
    script = ROOT / "benchmarks/peers/on_rstanarm.R"
    elapsed = float(
        output(program, script, path, formula, family, str(SEED + 1), draws).split()[-1]
    )
    chains = (x.to_numpy().reshape(CHAINS, -1) for _, x in pd.read_csv(draws).items())
    return effective_draws(chains) / elapsed


def later_fit(family, rows, groups):
    build = partial(cb.regression, "y ~ x + (x | g)", family=family)
    build(simulated(family, rows, groups, SEED)).sample(draws=5, tune=5, strict=False)
    frame = simulated(family, rows, groups, SEED + 1)
    elapsed, fit = timed(lambda: build(frame).sample(seed=SEED))
    return elapsed, peak_memory(), fit.check().ok, float(fit.chains.stats["n_steps"].mean())


def parts(rows, groups):
    """Seconds for a gradient, and steps a draw; the reference's nodes, and seconds for its draw."""
    frame = simulated("bernoulli", rows, groups, SEED)
    analysis = cb.regression("y ~ x + (x | g)", frame, family="bernoulli")
    fit = analysis.sample(draws=10, tune=100, chains=2, strict=False, seed=SEED)
    density, sketch = Bridge(form := analysis.engine.form()), analysis.recipe.sketch
    rng = np.random.default_rng(SEED)
    gradient = seconds(density, lambda _: rng.standard_normal(form.size))
    draw = seconds(lambda points: sketch._weighed(points, rng), lambda _: sketch._laplace.centres)
    return gradient, float(fit.chains.stats["n_steps"].mean()), sketch._count, draw


def profile():
    with Table(PARTS, ("a gradient", "steps a draw", "nodes a group", "a reference draw")) as table:
        for rows in (200,) if QUICK else (10**4, 10**5, 10**6):
            with table.row(f"{rows:,} rows in {rows // 20:,} groups") as cells:
                gradient, steps, nodes, draw = call(f"{__name__}:parts", rows, rows // 20)
                cells += [duration(gradient), f"{steps:.0f}", str(nodes), duration(draw)]


def against_peers(cases):
    columns = "Bambi", "rstanarm", *COLUMNS, "our memory", "checked"
    with Table(CAPTION, columns) as table, tempfile.TemporaryDirectory() as folder:
        for case in cases:
            with table.row(case.data) as cells:
                case.frame().to_csv(path := Path(folder) / "data.csv", index=False)
                rate, memory, checked = call(f"{__name__}:ours", *case)
                bambi = call(
                    "benchmarks.peers.on_bambi:grouped",
                    str(path),
                    *case,
                    python=peer_python("bambi"),
                )
                peers = [bambi, rstanarm(case, path)]
                cells += ["not run" if peer is None else figure(peer) for peer in peers]
                cells += higher(rate, max(filter(None, peers), default=None), case.target)
                cells += [gigabytes(memory), "yes" if checked else "no"]


def growth():
    with Table(GROWTH, ("ours", "growth", "verdict", "memory", "checked", "steps a draw")) as table:
        for family, sizes in SIZES.items():
            before = {}
            for rows, groups in ((200, 10),) if QUICK else sizes:
                with table.row(f"{family}, {rows:,} rows in {groups:,} groups") as cells:
                    elapsed, memory, checked, steps = call(
                        f"{__name__}:later_fit", family, rows, groups
                    )
                    smaller = [
                        (rows // 10, groups // 10),
                        (rows // 10, groups),
                        (rows, groups // 10),
                    ]
                    ratio = max(
                        (elapsed / before[size] for size in smaller if size in before), default=None
                    )
                    before[rows, groups] = elapsed
                    cells += [
                        duration(elapsed),
                        *([times(ratio), verdict(ratio <= 12)] if ratio else ["", ""]),
                    ]
                    cells += [gigabytes(memory), "yes" if checked else "no", f"{steps:.0f}"]


def run():
    against_peers(LME4[:1] if QUICK else LME4)
    growth()
    profile()
