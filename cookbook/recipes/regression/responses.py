"""What each kind of outcome may be, and the columns that go with it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cookbook.basics import OBSERVATIONS, Array, InputError, listed
from cookbook.exact.outcomes import watched_until
from cookbook.inputs import read_flips, read_rows, show
from cookbook.inputs.formula import Design
from cookbook.inputs.formula.frames import holds_numbers, numbers
from cookbook.model import Observations
from cookbook.recipes.regression.families import FAMILIES, Family


def checked(design: Design, family: Family, size: Array, column: str | None) -> Array:
    """The outcomes. `column` holds each row's `size`, if the user gave one."""
    name, y = design.response, design.y
    if family.outcomes in ("numbers", "outliers", "levels"):
        return y
    rows = read_rows({name: pd.Series(y, design.frame.index)})
    if family.outcomes == "shares":
        rows.require(
            name, (y >= 0) & (y <= 1), "a share is from 0 to 1. Divide percentages by 100."
        )
        remedy = (
            'For counts out of a total, use family="binomial". Otherwise pull the shares in, '
            "as (y * (n - 1) + 0.5) / n does for n rows."
        )
        rows.require(name, (y > 0) & (y < 1), f"a beta share is never exactly 0 or 1. {remedy}")
    elif family.outcomes == "positive":
        rows.require(name, y >= 0, "it cannot be negative. Correct or remove it.")
        hurdles = (k for k, f in FAMILIES.items() if f.title == f"hurdle {family.title}")
        remedies = [f'For amounts that may be 0, use family="{k}".' for k in hurdles]
        remedies += ["For a time that was rounded to 0, give half its unit."] * family.durations
        reason = " ".join([f"a {family.title} outcome is above 0.", *remedies])
        rows.require(name, (y > 0) | bool(family.zeros), reason)
    else:
        y = rows.counts(name, "For rates or shares, pass counts with exposure= or trials=.")
        if family.size == "trials":
            rows.require(name, y <= size, f"that is more than its {column}. Check both.")
        rows.require(name, (size > 0) | (y == 0), f"its {column} is 0. Check both.")
        reason = f"its {column} is 0, where no hurdle can be passed. Remove the row."
        rows.require(name, (size > 0) | (family.zeros != "hurdle"), reason)
    return y


def limits(y: Array, column: pd.Series) -> Array | None:
    """When each row stopped being watched, or None if no row was censored."""
    name = str(column.name)
    if holds_numbers(column) and not np.isin(codes := numbers(column), (0, 1)).all():
        found = listed(f"{code:g}" for code in np.unique(codes))
        raise InputError(
            f"Column {show(name)} is coded {found}, but event= takes 1 or true where the event "
            f"happened, and 0 or false where the row was censored. If {codes.max():g} is the "
            f"event, as 2 is in R's survival data, pass data.assign(event=data[{show(name)}] == "
            f"{codes.max():g})."
        )
    try:
        event = read_flips(column, name=name)[name] > 0
    except InputError:
        raise InputError(
            f"Column {show(name)} holds {listed(map(show, column.unique()))}, which does not say "
            "where the event happened. Make it true there and false elsewhere, with ==."
        ) from None
    if len(event) and not event.any():
        raise InputError(
            f"Column {show(name)} has no events: every row is censored, so the data set no upper "
            "bound on any time. Check that 1 or true means that the event happened."
        )
    return None if event.all() else watched_until(y, event)


def repeats(column: pd.Series) -> Array:
    """How many times each row counts."""
    rows = read_rows({(name := str(column.name)): column})
    rows.require(name, rows[name] >= 0, "a weight cannot be negative. Correct or remove it.")
    found = rows.counts(
        name, "weights= says how many times a row counts. For a known precision, pass se=."
    )
    if len(found) and not 0 < found.sum() <= OBSERVATIONS:
        raise InputError(
            f"The weights in {show(name)} add up to {found.sum():,.0f}, but they must come to from "
            f'1 to {OBSERVATIONS:,}. For larger counts, use family="binomial" or "poisson".'
        )
    return found.astype(int)


def distinct(rows: Observations) -> Observations:
    """The rows that differ, each with the `weight` of how often it comes."""
    if len(np.unique(rows.y)) == len(rows):
        return rows
    keys = [rows.y, *(rows.y < x if name == "limit" else x for name, x in rows.given.items())]
    frame = pd.DataFrame(np.column_stack(keys))
    places = frame.groupby(list(frame), sort=False).ngroup().to_numpy()
    _, firsts, counts = np.unique(places, return_index=True, return_counts=True)
    if len(firsts) == len(rows):
        return rows
    kept = rows.take(firsts)
    return replace(kept, given={**kept.given, "weight": counts * 1.0})
