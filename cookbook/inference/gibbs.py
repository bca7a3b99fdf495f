"""Gibbs sampling: each parameter in turn is drawn from its distribution given the others."""

from collections.abc import Sequence

import numpy as np

from cookbook.basics import Array, InputError, require_room
from cookbook.inference.chains import Chains, Settings
from cookbook.inference.starts import Start, starts
from cookbook.inference.stepping import Point, Step, Stepped, drive
from cookbook.model import Conditional, Form, Recipe


class Gibbs(Step):
    """One sweep through the full conditionals. Nothing is ever rejected."""

    def __init__(self, conditionals: Sequence[Conditional], rng: np.random.Generator) -> None:
        self.conditionals, self.rng = conditionals, rng

    def step(self, point: Point) -> Stepped:
        for conditional in self.conditionals:
            point = point | conditional(point, self.rng)
        return point, [{}]


def warm_up(form: Form) -> int:
    return 200


def sample(
    recipe: Recipe,
    form: Form,
    settings: Settings,
    progress: bool,
    *,
    start: Start = None,
    blocked: bool = True,
) -> Chains:
    """Unless `blocked`, a vector such as a regression's coefficients goes an element at a time."""
    if not isinstance(blocked, bool):
        raise InputError(f"blocked is {blocked!r}, but it must be True or False.")
    if settings.form is not None:
        raise InputError(
            f"form is {settings.form!r}, but Gibbs sampling has conditionals of its own. Leave "
            "form out, or use another sampler."
        )
    if not (conditionals := recipe.solution and recipe.solution.conditionals(blocked)):
        raise InputError(
            f"This {recipe.name} model has no full conditionals to draw from. They exist for "
            "proportions and rates with conjugate priors, unless partly pooled, and for normal "
            "models with no group terms, with Normal or Flat priors on the means and Jeffreys, "
            'Flat or HalfCauchy on the scale. Use sampler="nuts".'
        )
    fixed = recipe.complete({})
    moved = {name: p for name, p in recipe.parameters.items() if name not in fixed}
    width = sum(1 if p.labels is None else len(p.labels) for p in moved.values())
    require_room(settings.chains * settings.draws, width)

    def state(z: Array) -> Point:
        draws = recipe.complete(form.natural(form.free(z[None])))
        return {name: values.T[0] for name, values in draws.items()}

    rngs = settings.generators()
    points = map(state, starts(form, start, rngs))
    chains = [(Gibbs(conditionals, rng), point) for point, rng in zip(points, rngs, strict=True)]
    values, stats = drive(chains, list(moved), settings, progress)
    return Chains({name: np.ascontiguousarray(rows.T) for name, rows in values.items()}, stats)
