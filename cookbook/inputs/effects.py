"""Two-by-two tables as estimates with standard errors, for a meta-analysis."""

from typing import Literal

import numpy as np
import pandas as pd

from cookbook.basics import listed
from cookbook.basics.tables import table
from cookbook.inputs.options import one_of
from cookbook.inputs.rows import read_rows


def effect_sizes(
    events: object,
    trials: object,
    control_events: object,
    control_trials: object,
    measure: Literal["log_risk_ratio", "log_odds_ratio", "risk_difference"] = "log_risk_ratio",
) -> pd.DataFrame:
    """Each study's `estimate` of treatment against control, and its large-sample `se`.

    Pass them to `cb.schools`, or to `cb.regression` with `se=`. Where a study has an empty cell, ½
    is added to all four of its cells, as R's metafor does; `corrected` and a note say so.

    >>> effect_sizes([4, 0], [123, 20], [11, 3], [139, 20])
      estimate      se corrected
    0  -0.8893  0.5706     False
    1   -1.946    1.48      True
    One half was added to every cell of study 1, as one of its cells is empty.
    """
    arms = {
        "events": events,
        "trials": trials,
        "control_events": control_events,
        "control_trials": control_trials,
    }
    rows, cells = read_rows(arms, grouped=True), []
    for hits, size in (("events", "trials"), ("control_events", "control_trials")):
        k, n = rows.counts(hits, "Pass the number of events, not a share."), rows.counts(size)
        rows.require(size, n > 0, "an arm with nobody in it compares nothing. Remove that study.")
        rows.require(hits, k <= n, f"that is more than its {size}. Check their order.")
        cells += [k, n - k]
    corrected = np.any(np.equal(cells, 0), axis=0)
    a, b, c, d = np.array(cells) + corrected / 2
    p, q = a / (a + b), c / (c + d)
    measures = {
        "log_risk_ratio": (np.log(p / q), (1 - p) / a + (1 - q) / c),
        "log_odds_ratio": (np.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d),
        "risk_difference": (p - q, p * (1 - p) / (a + b) + q * (1 - q) / (c + d)),
    }
    estimate, variance = measures[one_of(measure, measures, "measure")]

    def named(among: np.ndarray) -> str:
        return listed(f"study {rows.labels[i]}" for i in np.flatnonzero(among))

    notes = [
        f"One half was added to every cell of {named(corrected)}, as one of its cells is empty."
    ] * bool(corrected.any())
    if (silent := (cells[0] == 0) & (cells[2] == 0)).any():
        notes.append(
            f"Neither arm of {named(silent)} had an event, so its estimate comes only from the "
            "arms' sizes."
        )
    return table(
        {"estimate": estimate, "se": np.sqrt(variance), "corrected": corrected}, rows.labels, notes
    )
