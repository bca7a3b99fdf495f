"""The calls on large inputs that are longest to wait for."""

from copy import copy

import cookbook as cb
from benchmarks import workloads as w
from benchmarks.processes import call, peak_memory
from benchmarks.tables import Table, duration, gigabytes
from benchmarks.timing import SEED, seconds


def fit_four(fit):
    """A fit that raised would have no summary to wait for, and would look fast."""
    if not all((batch := cb.fit_all([fit.analysis] * 4, seed=SEED, strict=False)).fits):
        raise RuntimeError(batch.sentence)


CASES = {
    "`loo()`": (w.LONG_REGRESSION, lambda fit: fit.loo()),
    "`summary()`": (w.SCHOOLS.of_size(5000), lambda fit: fit.summary()),
    "`predict()`": (w.Workload("regression", 2000, 5, "negative_binomial"), lambda f: f.predict()),
    "`fit_all` of 4": (w.PROPORTIONS.of_size(1000), fit_four),
    "`exact().report()`": (w.COIN.of_size(10**7), lambda fit: fit.analysis.exact().report()),
}


def run():
    with Table("One call, and the peak memory of its process.", ["time", "memory"]) as table:
        for label, (work, _) in CASES.items():
            with table.row(f"{label}: {work}") as cells:
                elapsed, peak = call(f"{__name__}:measure", label)
                cells += [duration(elapsed), gigabytes(peak)]


def measure(label):
    work, verb = CASES[label]
    small = work.of_size(100)
    verb(small.fit(small.data(0)))
    return seconds(verb, lambda k: copy(work.fit(work.data(k))), least=3, warm=False), peak_memory()
