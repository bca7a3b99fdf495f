"""Bambi on nutpie, under its default priors."""

import bambi
import pandas as pd

from benchmarks import outcomes
from benchmarks.grouped import Case
from benchmarks.timing import CHAINS, DRAWS, SEED, effective_draws, per_second
from benchmarks.workloads import Workload

NAMES = {"normal": "gaussian", "negative_binomial": "negativebinomial", "student_t": "t"}


def sample(model, seed, draws=DRAWS, **options):
    options |= {"chains": CHAINS, "random_seed": seed, "progressbar": False}
    return model.fit(draws, inference_method="nutpie", **options).posterior.data_vars


def speed(*fields):
    work = Workload(*fields)
    family = NAMES.get(work.family, work.family)
    priors = {"nu": 4} if family == "t" else None  # as ours is fixed

    def fit(data):
        formula = data["formula"]
        if family == "binomial":
            formula = formula.replace("y ~", "p(y, n) ~")
        model = bambi.Model(formula, data["frame"], family=family, priors=priors)
        return effective_draws(sample(model, SEED).values())

    if work.huge:  # which runs once, after a small one has paid for the compiling
        fit(work.of_size(500).data(0))
    return per_second(fit, work.data, warm=not work.huge)


def grouped(path, *fields):
    case, frame = Case(*fields), pd.read_csv(path)
    left = f"p({case.outcome}, {case.trials})" if case.trials else case.outcome

    def fit(repeat, **options):
        family = NAMES.get(case.family, case.family)
        model = bambi.Model(f"{left} ~ {case.right}", frame, family=family)
        found = sample(model, SEED + repeat, **options).items()
        return effective_draws(x for name, x in found if "|" not in name or name.endswith("_sigma"))

    fit(0, draws=10, tune=10)
    return per_second(fit, int, least=1 if len(frame) > 200 else 5, warm=False)


def outcome(path, *fields):
    case, frame = outcomes.Case(*fields), pd.read_csv(path)
    formula = case.formula.replace("time ~", "censored(time, side) ~")
    link = {"gamma": "log", "hurdle_gamma": "log"}.get(case.theirs)
    if case.family == "ordinal":
        frame["rating"] = pd.Categorical(frame["rating"], ordered=True)
    if case.zero:
        formula, link = (
            bambi.Formula(formula, f"psi {case.zero}"),
            link and {"mu": link, "psi": "logit"},
        )

    def fit(repeat):
        model = bambi.Model(formula, frame, family=case.theirs, link=link)
        return effective_draws(sample(model, SEED + repeat).values())

    return per_second(fit, int, least=2)
