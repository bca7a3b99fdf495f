"""An analysis as a script in plain PyMC, which needs nothing from this package.

The script holds the source of the very function that the recipe calls, so what users copy is what
is tested. Their labels and column names reach it through `repr` alone, and so stay text.
"""

from __future__ import annotations

import ast
import dis
import inspect
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from cookbook.defaults import Correlated
from cookbook.errors import InputError
from cookbook.layout import variable_name
from cookbook.phrases import counted
from cookbook.recipe import Recipe

if TYPE_CHECKING:
    from cookbook.analysis import Analysis

_WIDTH = 88
_INDENT = "    "
_IMPORTS = ("import arviz as az", "import numpy as np", "import pymc as pm")
_HEADING = '"""The {name} recipe in plain PyMC. Change anything: it needs only PyMC and ArviZ."""'
_PRIORS = (
    "# A prior is passed as a PyMC distribution that still lacks its name: prior(name) adds it."
)
_MAIN = """\
if __name__ == "__main__":
{sample}
    print("Divergences:", int(idata.sample_stats["diverging"].sum()))
    print(az.summary(idata, ci_prob=0.95, round_to="none").to_string(max_rows=60))"""
_SAMPLE = (
    "    idata = pm.sample(model=model, tune=1000, chains=4, target_accept=0.95, random_seed=1)"
)
_SAMPLE_CORRELATED = """\
    # These parameters are so correlated that NUTS needs nutpie's low-rank mass matrix,
    # and that needs a start near the answer. Centring the predictors would also do.
    idata = pm.sample(
        model=model,
        nuts_sampler="nutpie",
        nuts={{"target_accept": 0.95, "adaptation": "low_rank"}},
        initvals={start},
        tune=1000,
        chains=4,
        random_seed=1,
    )"""
_ILL_CONDITIONED = 100


def script(analysis: Analysis, most: int | None = None, rows: bool = True) -> str:
    """The script, whose `model` is the PyMC model.

    With `most`, any array or list of more values than that is left out, and the script says so.
    Without `rows`, so is every array that has a value for each row of the data.
    """
    recipe = analysis.recipe
    if (source := recipe.source()) is not None:
        return source if rows else re.sub(r"= Data\(.*\)", "= Data(...)", source)
    call, writer = recipe.model(), _Writer(most)
    builder = writer.function(call.func)
    data, arguments, withheld = [], [], False
    for name, value in call.keywords.items():
        if not rows and isinstance(value, np.ndarray) and value.shape[:1] == (len(recipe.data),):
            shape = " of ".join(map(counted, value.shape, ("row", "column")))
            data.append(f"{name} = ...  # {shape}")
            arguments.append(f"{name}={name}")
            withheld = True
        elif isinstance(value, np.ndarray | list | tuple | dict):
            data.append(f"{name} = {writer.value(value, taken=len(name) + 3)}")
            arguments.append(f"{name}={name}")
        else:
            arguments.append(f"{name}={writer.value(value, 1, len(name) + 1)}")
    if withheld:
        data.insert(0, "# The data go in place of `...`, as NumPy arrays. code() gives them.")
    elif writer.elided:
        data.insert(0, "# Data too long to show stand as `...`. code() gives them in full.")
    built = f"model = {_enclosed(f'{builder}(', arguments, ')', 0, len('model = '))}"

    start = _start_if_correlated(recipe)
    sample = _SAMPLE_CORRELATED.format(start=writer.value(start, 2, 9)) if start else _SAMPLE
    main = _MAIN.format(sample=sample)
    blocks = ["\n".join(data), f"{_PRIORS}\n{built}" if writer.partials else built, main]
    body = "\n\n\n".join([*writer.sources.values(), "\n\n".join(filter(None, blocks))])
    imports = sorted({*_IMPORTS, *writer.imports})
    standard = ["from functools import partial"] if writer.partials else []
    head = [_HEADING.format(name=recipe.name), *standard, "\n".join(imports)]
    about = textwrap.wrap(f"This is {repr(recipe.description)[1:-1]}.", _WIDTH - 2)
    head.insert(1, "\n".join(f"# {line}" for line in about))
    return "\n\n".join(head) + f"\n\n\n{body}\n"


def _start_if_correlated(recipe: Recipe) -> dict[str, Any]:
    """The middle of the posterior, if NUTS would not find its way there with a diagonal matrix."""
    if sum(parameter.labels is None for parameter in recipe.parameters.values()) < 3:
        return {}
    form = recipe.form()
    factor = form.coordinates.matrix
    if np.linalg.cond(factor / np.linalg.norm(factor, axis=1, keepdims=True)) < _ILL_CONDITIONED:
        return {}
    middle = form.natural(form.coordinates.centre[None])
    start = {variable_name(name): values.item() for name, values in middle.items()}
    if "group" in recipe.layout.coords or (offsets := recipe.offsets(middle)) is None:
        return start
    mixed = {variable_name(k) for k, c in recipe.priors.items() if isinstance(c.prior, Correlated)}
    return {k: v for k, v in start.items() if k not in mixed} | {"offset": offsets[:, 0]}


@dataclass
class _Writer:
    """Turns values into source, and notes what the script must define or import for them."""

    most: int | None
    sources: dict[str, str] = field(default_factory=dict)
    imports: set[str] = field(default_factory=set)
    partials: bool = False
    elided: bool = False

    def value(self, value: Any, depth: int = 0, taken: int = 0) -> str:
        """`value` at an indent of `depth`, after `taken` characters of its first line."""
        if isinstance(value, partial) and not (value.args or value.keywords):
            return self.value(value.func)
        if isinstance(value, partial):
            self.partials = True
            parts = [self.value(item, depth + 1) for item in (value.func, *value.args)]
            parts += self._pairs(value.keywords, "{}=".format, depth)
            return _enclosed("partial(", parts, ")", depth, taken)
        if callable(value):
            return self.function(value)
        if isinstance(value, Mapping):
            parts = self._pairs(value, lambda key: f"{_literal(key)}: ", depth)
            return _enclosed("{", parts, "}", depth, taken)
        if isinstance(value, np.ndarray) and value.ndim:
            return self._array(value, depth, taken)
        if isinstance(value, list | tuple):
            return self._list(value, "[", "]", depth, taken)
        return _literal(value)

    def _pairs(self, items: Mapping[Any, Any], lead: Callable[[Any], str], depth: int) -> list[str]:
        return [lead(k) + self.value(v, depth + 1, len(lead(k))) for k, v in items.items()]

    def _array(self, values: np.ndarray, depth: int, taken: int) -> str:
        shape = values.shape if values.ndim > 1 else len(values)
        if not values.size:
            return f"np.empty({shape}, dtype={'int' if values.dtype.kind in 'iu' else 'float'})"
        if values.size > 10 and (values == values.flat[0]).all():
            return f"np.full({shape}, {_literal(values.flat[0])})"
        if self.most is not None and values.size > self.most:
            self.elided = True
            return "..."
        return self._list(values.tolist(), "np.array([", "])", depth, taken)

    def _list(self, items: Any, left: str, right: str, depth: int, taken: int) -> str:
        if any(isinstance(item, list | tuple | dict | np.ndarray | partial) for item in items):
            parts = [self.value(item, depth + 1) for item in items]
            return _enclosed(left, parts, right, depth, taken)
        if self.most is not None and len(items) > self.most:
            self.elided = True
            return "..."
        return _enclosed(left, list(map(_literal, items)), right, depth, taken, fill=True)

    def function(self, function: Any) -> str:
        """What the script calls a function. One that is not PyMC's is defined there."""
        import pymc as pm

        if inspect.ismethod(function):
            return f"{self.function(function.__self__)}.{function.__name__}"
        name = function.__name__
        for prefix, module in (("pm", pm), ("pm.math", pm.math), ("np", np)):
            if getattr(module, name, None) is function:
                return f"{prefix}.{name}"
        if not (isinstance(function, FunctionType) and function.__qualname__.isidentifier()):
            raise InputError(f"{function!r} has no source to print. Use analysis.model instead.")
        if name not in self.sources:
            self.sources[name] = _source(function)
            for used in _names(function.__code__):
                self._provide(used, function.__globals__)
        return name

    def _provide(self, name: str, namespace: Mapping[str, Any]) -> None:
        """Bring along whatever a function takes from its module."""
        found = namespace.get(name)
        if isinstance(found, ModuleType):
            alias = "" if found.__name__ == name else f" as {name}"
            self.imports.add(f"import {found.__name__}{alias}")
        elif callable(found):
            self.function(found)
        elif found is not None:
            self.sources[name] = f"{name} = {self.value(found, taken=len(name) + 3)}"


def _names(code: CodeType) -> Iterable[str]:
    """The global names that some code reads."""
    yield from (op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _source(function: FunctionType) -> str:
    """With its comments, but without its annotations or the import that the script has already."""
    text = textwrap.dedent(inspect.getsource(function))
    definition = ast.parse(text).body[0]
    assert isinstance(definition, ast.FunctionDef)
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    signature = f"def {definition.name}({ast.unparse(definition.args)}):"
    body = "\n".join(text.splitlines()[definition.body[0].lineno - 1 :])
    for line in _IMPORTS:
        body = body.replace(f"{_INDENT}{line}\n\n", "").replace(f"{_INDENT}{line}\n", "")
    return re.sub(r" +# (type: ignore|noqa).*", "", f"{signature}\n{body}")


def _literal(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    return repr(value)


def _enclosed(
    left: str, parts: list[str], right: str, depth: int, taken: int, fill: bool = False
) -> str:
    """`parts` in brackets: on one line if they fit, else a line each or, to `fill`, several."""
    line = f"{left}{', '.join(parts)}{right}"
    if len(_INDENT) * depth + taken + len(line) < _WIDTH and "\n" not in line:
        return line
    inner, lines = _INDENT * (depth + 1), list[str]()
    for part in parts:
        if fill and lines and len(lines[-1]) + len(part) + 2 <= _WIDTH:
            lines[-1] += f" {part},"
        else:
            lines.append(f"{inner}{part},")
    return "\n".join([left, *lines, _INDENT * depth + right])
