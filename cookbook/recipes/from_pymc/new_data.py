"""A user's model with other values in its `pm.Data`: to predict at them, or to add them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.moments.means import mean
from pymc.distributions.shape_utils import change_dist_size
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, graph_replace
from pytensor.tensor.subtensor import AdvancedSubtensor

from cookbook.arrays import Array
from cookbook.compiling import apart
from cookbook.errors import InputError
from cookbook.inference.lifting import function, vectorised
from cookbook.inputs import read_rows
from cookbook.options import one_of
from cookbook.phrases import counted, listed
from cookbook.recipes.from_pymc.snapshot import Snapshot, joined, outcomes, simulator

type Data = dict[str, Array]

_MISFITS = (AssertionError, IndexError, TypeError, ValueError)  # how PyTensor meets a wrong shape


def read(model: pm.Model, given: Mapping[str, Any]) -> Data:
    """The values, each with the type and the dimensions of the `pm.Data` of its name."""
    if not (held := _held(model)):
        raise InputError(
            "The model has no pm.Data, so new data have no place to go. Write each predictor and "
            'outcome as pm.Data("x", x), and pass the model to cb.from_pymc again.'
        )
    shapes = {name: held[one_of(name, held, "the name of the data")].shape for name in given}
    data: Data = {}
    for shape in set(shapes.values()):
        alike = {name: given[name] for name in given if shapes[name] == shape}
        if len(shape) == 1:  # the columns of one table, where a single number fills every row
            rows = read_rows(
                dict(sorted(alike.items(), key=lambda item: np.isreal(item[1]) is True))
            )
            data |= {name: rows[name] for name in alike}
        else:
            data |= {name: _block(name, value, shape) for name, value in alike.items()}
    for name, values in data.items():
        whole = values.astype(held[name].dtype)
        if held[name].dtype.kind != "f" and not np.array_equal(values, whole):
            raise InputError(
                f"{name} holds {held[name].dtype} values in the model, and cannot take "
                f"{values[values != whole][0]:g}. If it should, make its pm.Data of floats."
            )
        if values.min(initial=0) < 0 <= held[name].min(initial=0) and _indexes(model, name):
            raise InputError(
                f"{name} holds {values.min():g}, which would pick a group from the end. pandas "
                "gives -1 to a category that it has not seen. Use the codes that were fitted."
            )
        data[name] = whole
    return data


def _held(model: pm.Model) -> Data:
    return {v.name: v.get_value() for v in model.data_vars if isinstance(v, SharedVariable)}


def _block(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    try:
        values = np.ma.asarray(np.asanyarray(value), float).filled(np.nan)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    values = values[None] if shape and values.shape == shape[1:] else values
    if np.isnan(values).any() or (values.ndim, values.shape[1:]) != (len(shape), shape[1:]):
        form = f"an array of shape (rows, {', '.join(map(str, shape[1:]))})"
        raise InputError(
            f"{name} must be {form if shape else 'one number'}, as it is in the model, with no "
            "text and nothing missing."
        )
    return values


def _indexes(model: pm.Model, name: str) -> bool:
    nodes = (v.owner for v in ancestors(model.observed_RVs) if v.owner)
    picks = (n for n in nodes if isinstance(n.op, AdvancedSubtensor))
    return any(model[name] in ancestors(node.inputs[1:]) for node in picks)


def _set(model: pm.Model, data: Data, coords: Mapping[str, Any]) -> pm.Model:
    for name, values in data.items():
        model[name].set_value(values)
        dim = (model.named_vars_to_dims.get(name) or [None])[0]
        if dim and isinstance(model.dim_lengths[dim], SharedVariable):
            labels = model.coords[dim] and coords.get(dim, range(len(values)))
            model.set_dim(dim, len(values), labels)
    return model


def _require_companions(model: pm.Model, data: Data, graphs: list[Any]) -> None:
    """Data that had the same rows must still have."""
    held, used = _held(model), set(ancestors(graphs))
    for name, values in data.items():
        for other, old in held.items():
            rivals = old.ndim and old.shape[:1] == held[name].shape[:1] and model[other] in used
            if rivals and len(data.get(other, old)) != len(values):
                what = "has a different number of rows" if other in data else "is not given"
                raise InputError(
                    f"{name} and {other} have a value for each row in the model, but {other} "
                    f"{what}. Pass both, for the same rows."
                )


def extended(snapshot: Snapshot, given: Mapping[str, Any], coords: Mapping[str, Any]) -> pm.Model:
    """The model, with these rows after its own."""
    model = snapshot.model()
    data, held = read(model, given), _held(model)
    if single := [name for name in data if not held[name].ndim]:
        raise InputError(f"{single[0]} is one number, with no rows to add to. Leave it out.")
    values = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    if not {model[name] for name in data} & set(ancestors(values)):
        raise InputError(
            "update() needs new outcomes. Write them in the model as "
            'observed=pm.Data("seen", y), and pass them by that name.'
        )
    data = {name: np.concatenate([held[name], rows]) for name, rows in data.items()}
    _require_companions(model, data, [*model.observed_RVs, *values])
    labels = {}
    for name, rows in data.items():
        dim = (model.named_vars_to_dims.get(name) or [None])[0]
        if (old := model.coords.get(dim)) and (dim in coords or old != tuple(range(len(old)))):
            labels[dim] = (*old, *coords.get(dim, ()))
            if len(labels[dim]) != len(rows):
                raise InputError(
                    f"The rows of {name} are labelled by {dim}. Pass coords={{{dim!r}: [...]}}, "
                    f"with {counted(len(rows) - len(old), 'label')} for the new ones."
                )
    _set(model, data, labels)
    try:
        with apart():
            shapes = function([], [rv.shape for rv in model.observed_RVs])()
            function([], model.observed_RVs)()
        if any(tuple(s) != y.shape for s, y in zip(shapes, outcomes(model), strict=True)):
            raise ValueError
    except NotImplementedError:  # it cannot be simulated, so its shape matters to nothing
        pass
    except _MISFITS:
        raise _misfit(data) from None
    return model


def _misfit(data: Data) -> InputError:
    return InputError(
        f"The new {listed(data)} do not fit the model: it has an array or a shape= with "
        "the old number of rows, or an index is past the last group. Put every array of rows in a "
        "pm.Data, and give shapes by dims= or by x.shape."
    )


def forecast(
    snapshot: Snapshot, data: Data, free: list[Array], rng: np.random.Generator
) -> tuple[list[Any], Array | None, Array]:
    """Labels; and at each draw, each new row's expected outcome, if PyMC has it, and a new one."""
    own, held = snapshot.own, _held(snapshot.own)
    changed = {own[name] for name in data}
    wanted = [rv for rv in own.observed_RVs if not data or changed & set(ancestors(_arguments(rv)))]
    if not wanted:
        raise InputError(f"No prediction depends on {listed(data)}. Pass the predictors.")
    _require_companions(own, data, [a for rv in wanted for a in _arguments(rv)])
    for rv in wanted:
        if rv.ndim and rv.ndim == rv.owner.op.ndim_supp and not rv.dtype.startswith("int"):
            raise InputError(
                f"The values of {rv.name} depend on one another, as in a time series or a Gaussian "
                "process, so new ones must be conditioned on the old. Use gp.conditional, or "
                "pm.sample_posterior_predictive on a model of the new ones."
            )
    names = [rv.name for rv in wanted]
    try:
        inputs, rvs = _at(snapshot, names, data, free)
        _require_separate_rows(snapshot, names, data, held, free)
        simulate = simulator(inputs, rvs)
        new = [np.array(values) for values in simulate(rng, len(free[0]), *free)]
        expected = _expected(inputs, rvs, free)
    except InputError:
        raise
    except _MISFITS:
        raise _misfit(data) from None
    places = [
        (name, place)
        for name, x in zip(names, new, strict=True)
        for place in np.ndindex(x.shape[1:])
    ]
    labels = [f"{name}{list(place) or ''}" for name, place in places]
    plain = len(new) == 1 and new[0].ndim <= 2
    rows = np.hstack([x.reshape(len(x), -1) for x in new]).T
    return list(range(len(rows))) if plain else labels, expected, rows


def _arguments(rv: Any) -> list[Any]:
    """All that its distribution depends on, but for its size."""
    arguments = []
    for argument in rv.owner.op.dist_params(rv.owner):
        nested = argument.name is None and hasattr(
            argument.owner and argument.owner.op, "ndim_supp"
        )
        arguments += _arguments(argument) if nested else [argument]
    return arguments


def _at(
    snapshot: Snapshot, names: list[str], data: Data, free: list[Array]
) -> tuple[list[Any], list[Any]]:
    """Inputs for the free variables, and these observed ones with as many rows as the `data`."""
    held, model = _held(snapshot.own), _set(snapshot.model(), data, {})
    ys = dict(zip((rv.name for rv in model.observed_RVs), outcomes(snapshot.own), strict=True))
    with apart():
        for rv, shape, draws in zip(
            model.free_RVs, function([], [v.shape for v in model.free_RVs])(), free, strict=True
        ):
            if tuple(shape) != draws.shape[1:]:
                raise InputError(
                    f"{rv.name} has a value for each row, and the fit has none for new rows. Use "
                    "pm.sample_posterior_predictive on a model that draws new ones."
                )
        rvs = []
        for name in names:
            rv, size = (
                model[name],
                ys[name].shape[: model[name].ndim - model[name].owner.op.ndim_supp],
            )
            used = {v.name for v in ancestors(_arguments(rv))}
            lengths = [
                len(x)
                for k, x in data.items()
                if k in used and size and held[k].shape[:1] == size[:1]
            ]
            rvs.append(change_dist_size(rv, (lengths[0], *size[1:])) if lengths else rv)
        inputs = {rv: rv.type() for rv in model.free_RVs}
        return list(inputs.values()), graph_replace(rvs, inputs, strict=False)


def _expected(inputs: list[Any], rvs: list[Any], free: list[Array]) -> Array | None:
    try:
        with apart():
            means = joined([mean(rv).astype(float) for rv in rvs])
            return vectorised(inputs, [means])(*free)[0].T
    except (NotImplementedError, pm.exceptions.UndefinedMomentException):
        return None


def _require_separate_rows(
    snapshot: Snapshot, names: list[str], data: Data, held: Data, free: list[Array]
) -> None:
    """The old rows' distributions must not change when new rows are put after them."""
    rows = {k: np.concatenate([held[k], x]) for k, x in data.items() if x.ndim}
    if not rows or all(np.array_equal(held[k], data[k]) for k in rows):
        return

    def arguments(data: Data) -> list[Array]:
        inputs, rvs = _at(snapshot, names, data, free)
        with apart():
            return function(inputs, [a for rv in rvs for a in _arguments(rv)])(
                *(x[0] for x in free)
            )

    # Data that were not given, but have the same rows, are repeated to keep in step.
    lengths = {held[k].shape[:1] for k in rows if len(held[k]) == len(data[k])}
    rest = {k: np.concatenate([x, x]) for k, x in held.items() if x.shape[:1] in lengths}
    try:
        pairs = list(zip(arguments({}), arguments(rest | rows), strict=True))
    except _MISFITS:  # the model cannot grow, so these data stand in for its own rows
        return
    for old, both in pairs:
        if not np.allclose(old, both[tuple(map(slice, old.shape))], equal_nan=True):
            raise InputError(
                f"The model works something out from all rows of {listed(rows)}, such as a "
                "mean or an sd, so new rows would change what its parameters mean. Work that out "
                "in NumPy, outside the model."
            )
