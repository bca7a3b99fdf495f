"""The seam: what a recipe, its priors, its data and its solution are."""

from cookbook.model.belief import Belief, Forecaster, Stated, caveats
from cookbook.model.choices import Choice, Role, choose, choose_noise, require_proper_scale
from cookbook.model.declarations import Declare
from cookbook.model.form import Axis, Coordinates, Form, times
from cookbook.model.naming import (
    Layout,
    Names,
    Parameter,
    chosen,
    flatten,
    interval_names,
    rows_of,
    spelt_out,
    variable_name,
)
from cookbook.model.observations import Observations, Scenario, unobserved
from cookbook.model.recipe import OwnModel, Profile, Recipe
from cookbook.model.solution import Conditional, Groups, Sketch, Solution, Weights
from cookbook.model.update import Line, Solved, Update
