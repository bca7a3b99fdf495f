"""Every public verb of every recipe, and the command line, in search of the worst gap."""

import io
import sys
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt

import cookbook as cb
from benchmarks import plain
from benchmarks import workloads as w
from benchmarks.processes import output
from benchmarks.tables import Table, figure, surviving
from benchmarks.timing import QUICK, SEED, timed
from cookbook.inference import compiling

WIDE, SCALE = cb.Normal(0, 5), cb.HalfNormal(2)
LINE = {"intercept": cb.Normal(0, 1), "slopes": cb.Normal(0, 0.5)}
RECIPES = {  # with proper priors, for the verbs that need them
    "coin": (w.COIN, {}),
    "normal_mean": (w.MEAN, {"prior": WIDE, "sigma": SCALE}),
    "rate": (w.RATE, {"prior": cb.Gamma(3, 1)}),
    "schools": (w.SCHOOLS, {"mu": cb.Normal(0, 20), "tau": cb.HalfNormal(10)}),
    "regression": (w.REGRESSION, LINE | {"sigma": SCALE}),
    "logistic": (replace(w.REGRESSION, family="bernoulli"), LINE),
    "radon": (w.RADON, LINE | {"sigma": SCALE, "tau": SCALE}),
    "proportions": (w.PROPORTIONS, {}),
    "rates": (w.RATES, {"prior": cb.Gamma(3, 2)}),
    "two_groups": (w.Workload("two_groups", 50), {"prior": WIDE, "sigma": SCALE}),
    "from_pymc": (w.Workload("from_pymc", 100), {}),
    "t_test": (w.Workload("t_test", 50), {"mu": WIDE, "sigma": SCALE}),
    "categories": (w.Workload("categories", 6), {}),
    "change_point": (w.Workload("change_point", 100), {"prior": cb.Gamma(3, 1)}),
    "slopes": (w.Workload("slopes", 200), LINE | {"sigma": SCALE, "tau": SCALE}),
    **{
        family: (replace(w.REGRESSION, family=family), priors)
        for family, priors in {"weibull": LINE, "ordinal": {}, "hurdle_gamma": LINE}.items()
    },
}


@dataclass
class Case:
    """Makes what a verb acts on, with nothing cached by an earlier verb."""

    work: w.Workload
    priors: dict
    file: Path

    @cached_property
    def data(self):
        return self.work.data(1)

    @cached_property
    def first_fit(self):
        return self.work.fit(self.data)

    def whole(self):
        return self

    def analysis(self):
        return self.work.analysis(self.data)

    def proper(self):
        return self.analysis().with_priors(**self.priors) if self.priors else self.analysis()

    def exact(self):
        return self.analysis().exact()

    def fit(self):
        return copy(self.first_fit)

    def more(self):
        data = self.data
        return self.analysis(), [data["frame"]] if "frame" in data else data.values()

    def saving(self):
        return self.fit(), self.file

    def rivals(self):
        return self.proper(), self.proper()


def render(drawn):
    drawn.savefig(io.BytesIO(), format="png")
    plt.close(drawn)


def predict(posterior):
    return posterior.predict(**({"se": 10} if posterior.recipe.name == "schools" else {}))


OF_POSTERIORS = {
    "[name].hpd": lambda p: p[next(iter(p.rows))].hpd(),
    "summary": lambda p: p.summary(),
    "predict": predict,
    "shrinkage": lambda p: p.shrinkage(),
    "decide": lambda p: repr(p.decide()),
    "plot": lambda p: render(p.plot()),
    "effect": lambda p: repr(p.effect(*p.recipe.predictors[:1])),
    "loo": lambda p: p.loo(),
    "waic": lambda p: p.waic(),
    "ppc": lambda p: p.ppc(seed=SEED),
}
VERBS = {
    "the recipe": (Case.whole, Case.analysis),
    "sample": (Case.analysis, lambda a: a.sample(seed=SEED)),
    "approximate": (Case.analysis, lambda a: a.approximate(seed=SEED)),
    "map": (Case.analysis, lambda a: a.map()),
    "mle": (Case.analysis, lambda a: a.mle()),
    "model": (Case.analysis, lambda a: a.model),
    "code": (Case.analysis, lambda a: a.code()),
    "plot": (Case.analysis, lambda a: render(a.plot())),
    "update": (Case.more, lambda pair: pair[0].update(*pair[1])),
    "sensitivity": (Case.analysis, lambda a: a.sensitivity(seed=SEED)),
    "prior_predictive": (Case.proper, lambda a: a.prior_predictive(seed=SEED)),
    **{f"exact: {name}": (Case.exact, verb) for name, verb in OF_POSTERIORS.items()},
    "exact: draw": (Case.exact, lambda p: p.draw(seed=SEED)),
    "exact: trials_needed": (Case.exact, lambda p: p.trials_needed(0.05)),
    **{f"fit: {name}": (Case.fit, verb) for name, verb in OF_POSTERIORS.items()},
    "fit: idata": (Case.fit, lambda f: f.idata),
    "fit: diagnose, check": (Case.fit, lambda f: (repr(f.diagnose()), repr(f.check()))),
    "fit: report": (Case.fit, lambda f: f.report().html),
    "fit: save": (Case.saving, lambda pair: pair[0].save(pair[1])),
    "load": (Case.whole, lambda case: cb.load(case.file)),
    "compare": (Case.fit, lambda f: cb.compare({"a": f, "b": copy(f)})),
    "bayes_factor": (Case.rivals, lambda pair: cb.bayes_factor(*(a.exact() for a in pair))),
    "fit_all, 2 fits": (Case.analysis, lambda a: cb.fit_all([a, a], seed=SEED)),
    "calibrate, 10 runs": (Case.proper, lambda a: a.calibrate(10, seed=SEED)),
}
LINEAR = 12  # ten times the size may take this many times as long


def run():
    caption = (
        "Milliseconds for one call, at the usual size / at ten times that, with imports and "
        "compilation already paid for. A dash: refused for this recipe. In bold: longer than a "
        f"later `pm.sample` of the plain model, or over {LINEAR}x the growth. The usual sizes are: "
        + "; ".join(str(work) for work, _ in RECIPES.values())
        + "."
    )
    with TemporaryDirectory() as folder:
        with Table(caption, RECIPES) as table:
            table.rows = [[verb] for verb in ("`pm.sample`", *VERBS)]
            for name, (work, priors) in RECIPES.items():
                sizes = (work.size,) if QUICK else (work.size, 10 * work.size)
                cases = [
                    Case(work.of_size(n), priors, Path(folder, f"{name}{n}.nc")) for n in sizes
                ]
                bound = [timed(plain.draws, cases[0].analysis().model)[0] for _ in range(2)][1]
                table.rows[0].append(figure(1000 * bound))
                for verb, cells in zip(VERBS, table.rows[1:], strict=True):
                    with surviving(f"{name}, {verb}", cells):
                        cells.append(cell(cases, verb, bound))
        commands(folder)


def cell(cases, verb, bound):
    prepare, act = VERBS[verb]

    def seconds(case):
        """The median of three, unless a call that compiled nothing took over a second."""
        known, elapsed = len(compiling._compiled), timed(act, prepare(case))[0]
        if len(compiling._compiled) > known:
            elapsed = timed(act, prepare(case))[0]
        more = (timed(act, prepare(case))[0] for _ in range(2 * (elapsed < 1)))
        return median([elapsed, *more])

    try:
        found = list(map(seconds, cases))
    except cb.InputError:
        return "–"
    slow = (found[0] > bound and "calibrate" not in verb) or found[-1] > LINEAR * found[0]
    return " / ".join(figure(1000 * each) for each in found).join(["**" * slow] * 2)


def commands(folder):
    program = Path(sys.executable).with_name("cookbook")
    lines = {
        "--help": ["--help"],
        "--version": ["--version"],
        "code coin": ["code", "coin"],
        "code regression": ["code", "regression"],
        "notebooks": ["notebooks", f"{folder}/course"],
        "demo": ["demo", "--reports", f"{folder}/reports"],
    }
    with Table("The command line, as a new process.", ["milliseconds"]) as table:
        for label, arguments in lines.items():
            with table.row(f"`cookbook {label}`") as cells:
                cells.append(figure(1000 * timed(output, program, *arguments)[0]))
