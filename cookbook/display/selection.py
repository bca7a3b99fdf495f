"""Which parameters a figure shows."""

from collections.abc import Iterable

from cookbook.errors import InputError
from cookbook.naming import rows_of
from cookbook.options import one_of
from cookbook.recipe import Recipe

type Names = str | Iterable[str] | None


def chosen(recipe: Recipe, parameters: Names, default: Iterable[str]) -> list[str]:
    """Checked names, each of a parameter such as `"theta"` or of a row such as `"theta[A]"`."""
    if parameters is None:
        return list(default)
    names = list(parameters) if _is_list(parameters) else [parameters]
    if not names:
        raise InputError("parameters is empty. Name at least one, or leave it out.")
    valid = dict.fromkeys([*recipe.parameters, *spelt_out(recipe, recipe.parameters)])
    return list(dict.fromkeys(one_of(name, valid, "the parameter") for name in names))


def _is_list(parameters: object) -> bool:
    return isinstance(parameters, Iterable) and not isinstance(parameters, str)


def spelt_out(recipe: Recipe, names: Iterable[str]) -> list[str]:
    """The rows of the summary that these names stand for."""
    known = recipe.parameters
    rows = (rows_of(name, known[name]) if name in known else [name] for name in names)
    return list(dict.fromkeys(row for some in rows for row in some))


def usual(recipe: Recipe) -> list[str]:
    unlisted = recipe.unlisted
    return [name for name in recipe.parameters if name not in unlisted]


def scalars(recipe: Recipe) -> list[str]:
    return [name for name, parameter in recipe.parameters.items() if parameter.labels is None]


def grouped(recipe: Recipe) -> list[str]:
    return [name for name in usual(recipe) if recipe.parameters[name].labels]
