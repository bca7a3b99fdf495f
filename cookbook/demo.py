"""One worked example of each recipe on published data, and the demo that fits the first four."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cookbook as cb
from cookbook import datasets
from cookbook.analysis import Analysis
from cookbook.basics import InputError
from cookbook.basics.atomic import make_folder
from cookbook.basics.tables import Table

CORE = ("coin", "normal_mean", "rate", "schools")
_WIDTH = 88


class Example(NamedTuple):
    question: str
    build: Callable[[], Analysis]


def _batting() -> Analysis:
    first = datasets.efron_morris().iloc[0]
    prior = cb.Beta(53, 147, why="most regular players end a season between .200 and .330")
    return cb.coin(first["hits"], trials=first["at_bats"], prior=prior)


def _light() -> Analysis:
    return cb.normal_mean(299_000 + datasets.michelson()["speed"])


def _kicks() -> Analysis:
    return cb.rate(datasets.horse_kicks()["deaths"])


def _coaching() -> Analysis:
    schools = datasets.eight_schools()
    tau = cb.HalfNormal(10, why="short courses are unlikely to differ by more than 20 SAT points")
    return cb.schools(schools["effect"], schools["se"], tau=tau)


def _braking() -> Analysis:
    return cb.regression("dist ~ speed", datasets.cars())


def _drug_trial() -> Analysis:
    arms = datasets.indomethacin()
    return cb.proportions(arms["pancreatitis"], arms["patients"])


def _damage() -> Analysis:
    ships = datasets.ships().groupby("type")[["incidents", "months"]].sum()
    return cb.rates(ships["incidents"], ships["months"])


def _plants(recipe: Callable[..., Analysis]) -> Analysis:
    weights = datasets.plant_growth().groupby("group")["weight"]
    return recipe(*(weights.get_group(arm).rename(arm) for arm in ("ctrl", "trt2")))


EXAMPLES = {
    "coin": Example("How good a batter was Roberto Clemente in 1970?", _batting),
    "normal_mean": Example("What did Michelson find for the speed of light, in km/s?", _light),
    "rate": Example("How many men a year did a Prussian corps lose to horse kicks?", _kicks),
    "schools": Example("How much did coaching raise SAT scores in eight schools?", _coaching),
    "regression": Example("How does a car's stopping distance grow with its speed?", _braking),
    "proportions": Example("Does indomethacin prevent pancreatitis?", _drug_trial),
    "rates": Example("Which type of ship is damaged most often?", _damage),
    "two_groups": Example("Do treated plants yield more?", lambda: _plants(cb.two_groups)),
    "t_test": Example(
        "Is the treated plants' gain more than chance?",
        lambda: _plants(cb.t_test),
    ),
    "categories": Example(
        "How often did a corps lose 0, 1, 2 or more men in a year?",
        lambda: cb.categories(datasets.horse_kicks()["deaths"].value_counts()),
    ),
    "change_point": Example(
        "When did coal mining become safer?", lambda: cb.change_point(datasets.coal()["disasters"])
    ),
}

# `from_pymc` has no model of its own to print, so its example is a script that calls it.
_OWN_MODEL = '''\
"""Your own PyMC model, with the gate, the checks and the report. This one allows for outliers."""

import pymc as pm

import cookbook as cb

times = cb.datasets.newcomb()["time"].to_numpy()

with pm.Model() as model:
    mu = pm.Normal("mu", mu=0, sigma=100)
    sigma = pm.HalfNormal("sigma", sigma=20)
    pm.StudentT("y", nu=4, mu=mu, sigma=sigma, observed=times)

if __name__ == "__main__":
    fit = cb.from_pymc(model).sample(seed=1)
    print(fit.summary())
'''


def code(recipe: str) -> str:
    return _OWN_MODEL if recipe == "from_pymc" else EXAMPLES[recipe].build().code()


def run(folder: Path) -> None:
    """Fit the core recipes, print each beside its exact answer, and write its report."""
    from cookbook.analysis.report import is_report

    paths = {name: folder / f"{name}.html" for name in CORE}
    for name, path in paths.items():
        if path.exists() and not is_report(path, EXAMPLES[name].question):
            raise InputError(
                f"{path} is not one of the demo's reports, so it will not be overwritten. "
                "Move it, or choose another folder with --reports."
            )
    make_folder(folder)
    for name, path in paths.items():
        question, build = EXAMPLES[name]
        print(f"{question}\n{'=' * len(question)}\n{(analysis := build())!r}\n", flush=True)
        fit = analysis.sample(seed=1)
        print(f"{_side_by_side(exact=analysis.exact().summary(), sampled=fit.summary())}\n")
        report = fit.report(title=question)
        print(textwrap.fill(report.verdict.sentence, _WIDTH))
        for check, outcome, detail in report.checklist:
            line = f"  {check}: {outcome}. {detail}"
            print(textwrap.fill(line, _WIDTH, subsequent_indent="    "))
        report.save(path)
        print(f"Report: {path}\n", flush=True)


def _side_by_side(**summaries: Table) -> str:
    columns = {}
    for source, summary in summaries.items():
        text = summary.rounded()
        columns[source, "mean"], columns[source, "sd"] = text["mean"], text["sd"]
        columns[source, "95% interval"] = text["eti95_lb"] + " to " + text["eti95_ub"]
    return Table(columns).to_string()
