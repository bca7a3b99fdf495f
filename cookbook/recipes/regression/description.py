"""A regression in one clause."""

import numpy as np

from cookbook.basics import counted
from cookbook.inputs import show
from cookbook.model import Observations
from cookbook.recipes.regression.applied import Applied

_SIZES = {"trials": "out of", "exposure": "per unit of", "se": "with the known errors"}


def describe(table: Applied, data: Observations) -> str:
    details = ", ".join(_details(table, data))
    family = f"{table.record.title} regression" + (f" ({details})" if details else "")
    article = "an" if family[0] in "aeiou" else "a"
    return f"{article} {family}, {table.design.formula}, on {counted(len(data), 'row')}"


def _details(table: Applied, data: Observations) -> list[str]:
    """What the formula leaves unsaid, and without which the coefficients cannot be read."""
    design, family, options = table.design, table.record, table.options
    found = [f"{table.link} link"] * (table.link != "identity")
    if table.zero:
        found.append(f"zeros ~{table.zero.formula.partition('~')[2]}")
    if "event" in options:
        censored = np.sum(data.y >= data.given.get("limit", np.inf))
        found.append(f"{censored:,} censored, where {options['event']} is 0 or false")
    if "weights" in options:
        found.append(f"each row counted {options['weights']} times")
    if family.size == "nu":
        found.append(f"nu = {table.nu:g}")
    if table.size_column:
        found.append(f"{_SIZES[str(family.size)]} {table.size_column}")
    if family.outcomes == "flips":
        outcomes = design.frame.get(design.response)
        ones = [] if outcomes is None else outcomes[design.y == 1]
        found.append(f"a success is {show(options.get('success', next(iter(ones), 1)))}")
    return found
