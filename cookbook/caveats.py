"""What the data are too few to say, in words that follow a result wherever it is shown."""

import numpy as np

from cookbook.phrases import listed
from cookbook.recipe import Recipe


def caveats(recipe: Recipe) -> list[str]:
    informative = recipe.data.informative
    if not informative.any():
        rest = "the prior" if recipe.priors else "the priors and any pm.Potential"
        return [f"There are no data, so this shows only {rest}."]
    if "group" not in recipe.data.given:
        return []
    labels = next(p.labels for p in recipe.parameters.values() if p.labels is not None)
    seen = np.bincount(recipe.data.given["group"][informative], minlength=len(labels)) > 0
    notes = []
    if len(empty := np.flatnonzero(~seen)):
        names = listed(str(labels[group]) for group in empty)
        who = f"group {names} has" if len(empty) == 1 else f"groups {names} have"
        basis = "the prior" if recipe.independent_groups else "the priors and the other groups"
        notes.append(f"The {who} no data, and any estimate there rests on {basis}.")
    if seen.sum() == 1 and "tau" in recipe.parameters:
        notes.append("One group cannot show a spread, so tau rests on the priors.")
    return notes
