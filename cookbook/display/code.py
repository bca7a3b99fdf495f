"""An analysis as a script in plain PyMC, which needs nothing from this package."""

import ast
import re
import textwrap
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from cookbook.basics import InputError, counted, listed
from cookbook.basics.atomic import as_path, replacing
from cookbook.display.inlining import WIDTH, inlined, literal, written
from cookbook.exact import REAL, SIGNED
from cookbook.inference.chains import Settings
from cookbook.model import Recipe, variable_name
from cookbook.model.defaults import Correlated

_MOST_VALUES, _MOST_LINES = 5000, 300  # of data, in a script
_SCRIPT = """\
{about}

import arviz as az
import numpy as np
import pymc as pm

{data}


{model}


if __name__ == "__main__":
{sample}
    print("Divergences:", int(np.sum(idata.sample_stats.get("diverging", 0))))
    print(az.summary(idata, {interval}, round_to="none").to_string(max_rows=60))
"""
_CORRELATED = (
    "These parameters are so correlated that NUTS needs nutpie's low-rank mass matrix, and that "
    "needs a start near the answer. Centring the predictors would also do."
)
_FAR = "Far from the answer, the chance of a censored time underflows, so NUTS starts near it."
_OF_THE_FIT = (
    "These are the fit's settings. It ran on a rescaled or reduced form of this model, so the "
    "draws will differ, and here a longer warm-up may be needed."
)
_STEPS = {"metropolis": "pm.Metropolis(model=model)", "hmc": "pm.HamiltonianMC(model=model)"}
_ILL_CONDITIONED = 100


def script(
    recipe: Recipe,
    path: str | PathLike[str] | None = None,
    rows: bool = True,
    settings: Settings | None = None,
    interval: tuple[float, str] = (0.95, "eti"),
) -> str:
    """The data go in a file at `path`, if one is given. Without `rows`, they are left out."""
    if (outline := recipe.own.outline) is not None:
        return outline if rows else re.sub(r"= Data\(.*\)", "= Data(...)", outline)
    call = recipe.model()
    data = {k: v for k, v in call.keywords.items() if isinstance(v, np.ndarray | list)}
    model = inlined(
        partial(call, **{k: ast.Name(f"data[{ast.unparse(literal(k))}]") for k in data})
    )
    about = (
        f"This is {repr(recipe.description)[1:-1]}. Change anything: it needs only PyMC and ArviZ."
    )
    return _SCRIPT.format(
        about=_comment(about),
        data=_in_place(data, rows, f"{recipe.name}.npz") if path is None else _in_file(data, path),
        model="\n".join(model),
        sample=textwrap.indent(_sampling(recipe, settings), " " * 4),
        interval=f"ci_prob={interval[0]:g}" + ', ci_kind="hdi"' * (interval[1] == "hdi"),
    )


def _sampling(recipe: Recipe, fit: Settings | None) -> str:
    s, notes = fit or Settings("nuts", 1000, 4, 1000, 1, 1), [_OF_THE_FIT] * bool(fit)
    arguments = ["model=model", *[f"draws={s.draws * s.thin}"] * bool(fit)]
    arguments += [f"tune={s.tune}", f"chains={s.chains}"]
    accept = s.options.get("target_accept", 0.95)
    if s.sampler in _STEPS:
        arguments.append(f"step={_STEPS[s.sampler]}")
    elif start := _start_if_needed(recipe):
        notes.append(_FAR if recipe.durations else _CORRELATED)
        arguments.append('nuts_sampler="nutpie"')
        arguments.append(f'nuts={{"target_accept": {accept}, "adaptation": "low_rank"}}')
        arguments.append(written(literal(start), "initvals=", "", 2))
    else:
        arguments.append(f"target_accept={accept}")
    notes += ["PyMC has no Gibbs sampler for it, so NUTS stands in."] * (s.sampler == "gibbs")
    arguments.append(f"random_seed={s.seed}")
    call = f"idata = pm.sample({', '.join(arguments)})"
    if len(call) > WIDTH:
        call = "idata = pm.sample(\n" + textwrap.indent(",\n".join(arguments), " " * 4) + ",\n)"
    thin = [f"idata = idata.isel(draw=slice({s.thin - 1}, None, {s.thin}))"] * (s.thin > 1)
    return "\n".join([*(_comment(note, WIDTH - 4) for note in notes), call, *thin])


def _comment(text: str, width: int = WIDTH) -> str:
    return textwrap.fill(text, width, initial_indent="# ", subsequent_indent="# ")


def _in_place(data: dict[str, Any], rows: bool, file: str) -> str:
    if not rows:
        held = [name for name, values in data.items() if isinstance(values, np.ndarray)]
        sizes = [" of ".join(map(counted, data[k].shape, ("row", "column"))) for k in held]
        note = listed(f"{name} has {size}" for name, size in zip(held, sizes, strict=True))
        data = data | dict.fromkeys(held, ast.Name("..."))
    if sum(map(np.size, data.values())) <= _MOST_VALUES:
        text = written(literal({k: _array(v) for k, v in data.items()}), "data = ", depth=0)
        if not rows:
            about = f"NumPy arrays go in place of `...`, and code() gives them. {note}."
            text = f"{_comment(about)}\n{text}"
        if text.count("\n") < _MOST_LINES:
            return text
    note = f'# The data are too long to print. code(data="{file}") writes this file.'
    return f'{note}\ndata = np.load("{file}")'


def _array(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        return values
    shape = values.shape if values.ndim > 1 else len(values)
    if not values.size:
        return ast.Name(
            f"np.empty({shape}, dtype={'int' if values.dtype.kind in 'iu' else 'float'})"
        )
    if values.size > 10 and (values == values.flat[0]).all():
        return ast.Name(f"np.full({shape}, {values.flat[0].item()!r})")
    if values.ndim == 1 and values.size > 10 and (np.diff(values) == 1).all() and not values[0] % 1:
        return ast.Name(f"np.arange({values[0].item()!r}, {values[-1].item() + 1!r})")
    return ast.Call(ast.Name("np.array"), [literal(values)], [])


def _in_file(data: dict[str, Any], path: str | PathLike[str]) -> str:
    if (path := as_path(path)).suffix != ".npz":
        raise InputError(f'data is {str(path)!r}, but it must end in .npz, as in data="data.npz".')
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **data)
    return f"data = np.load({ast.unparse(literal(str(path)))})"


def _start_if_needed(recipe: Recipe) -> dict[str, Any]:
    """The middle of the posterior, if NUTS would not find its way there by itself."""
    if len(recipe.scalars) < 3 - 2 * recipe.durations or (form := recipe.reduction()) is None:
        return {}
    middle = form.natural(form.coordinates.centre[None])
    if form.constrain is None:
        factor = form.coordinates.matrix
    else:  # the coefficients are not among the coordinates, so their draws are asked
        z = np.random.default_rng(0).standard_normal((50 + 2 * len(recipe.scalars), form.size))
        draws = form.natural(form.free(z))
        factor = np.array(
            [
                x - x.mean()
                for k, x in draws.items()
                if x.ndim == 1 and recipe.parameters[k].support is REAL
            ]
        )
    condition = np.linalg.cond(factor / np.linalg.norm(factor, axis=1, keepdims=True))
    if condition < _ILL_CONDITIONED and not recipe.durations:
        return {}
    free = (k for k in middle if k in recipe.scalars and recipe.parameters[k].support is not SIGNED)
    start = {variable_name(name): middle[name].item() for name in free}
    if "group" in recipe.data.given or (offsets := recipe.offsets(middle)) is None:
        return start
    mixed = {variable_name(k) for k, c in recipe.priors.items() if isinstance(c.prior, Correlated)}
    return {k: v for k, v in start.items() if k not in mixed} | {"offset": offsets[:, 0]}
