"""Later fits of the families for amounts, shares, durations, ratings and zeros, against Bambi."""

import tempfile
from pathlib import Path

from benchmarks.outcomes import CASES
from benchmarks.processes import call, peer_python
from benchmarks.tables import Table, higher
from benchmarks.timing import OURS, QUICK, SEED, effective_draws_of, per_second

CAPTION = (
    "The lesser of bulk and tail ESS per second of a later fit, from the formula to a diagnosed "
    "fit; ours is checked too. Bambi runs on nutpie, and each side has its own default priors."
)


def ours(case, frame):
    def fit(repeat):
        return case.analysis(frame).sample(seed=SEED + repeat)

    return per_second(fit, int, effective_draws_of, least=OURS)


def run():
    with Table(CAPTION) as table, tempfile.TemporaryDirectory() as folder:
        for case in CASES[:1] if QUICK else CASES:
            with table.row(f"{case.family}, {case.data}") as cells:
                (frame := case.frame()).to_csv(path := Path(folder) / "data.csv", index=False)
                theirs = call(
                    "benchmarks.peers.on_bambi:outcome",
                    str(path),
                    *case,
                    python=peer_python("bambi"),
                )
                cells += higher(ours(case, frame), theirs, target=10)
