"""A compiled density is shared by models that differ only in their numbers, and by no others."""

from contextlib import suppress
from itertools import combinations

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph import Op
from scipy import stats

import cookbook as cb
from cookbook.inference import compiled, compiling
from cookbook.inference.density import pack
from cookbook.inference.fusing import fused
from cookbook.inference.hoisting import as_form
from cookbook.inference.survey import unit_coordinates
from cookbook.inference.unrolling import if_small
from cookbook.model.form import Axis

X, Y = np.random.default_rng(0).normal(size=(2, 7))
GROUP = np.array([0, 1, 1, 0, 1, 0, 0])


class Scaled(Op):
    """Its `__props__` leave out `by`, so PyTensor calls any two of them equal."""

    __props__, itypes, otypes = (), (pt.dscalar,), (pt.dscalar,)

    def __init__(self, by):
        self.by = by

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(self.by * inputs[0])


def wrapped(by):
    """Defined anew under one name, as when a notebook's cell is edited and run again."""
    global blackbox

    @pytensor.wrap_py([pt.dscalar], [pt.dscalar])
    def blackbox(a):
        return np.asarray(by * a)

    return blackbox


def scanned(step, x=X, **options):
    start = [pt.zeros((), "float64")]
    return lambda a, b: pytensor.scan(
        step, [pt.as_tensor(x)], start, [a], return_updates=False, **options
    )


def custom(power):
    return lambda mu, y: pm.CustomDist(
        "y", mu, logp=lambda y, mu: -(abs(y - mu) ** power), observed=y
    )


def build(
    mean=lambda a, b: a + b[0] * X,
    prior=lambda: pm.Normal("a", 0, 10),
    outcome=lambda mu, y: pm.Normal("y", mu, 1.3, observed=y),
    y=Y,
):
    with pm.Model() as model:
        outcome(mean(prior(), pm.Normal("b", shape=2)), y)
    return model


MEANS = {
    "minus": lambda a, b: a - b[0] * X,
    "other slope": lambda a, b: a + b[1] * X,
    "swapped": lambda a, b: b[0] + a * X,
    "twice a": lambda a, b: a + a * X,
    "other x": lambda a, b: a + b[0] * X[::-1],
    "x is y": lambda a, b: a + b[0] * Y,
    "ones": lambda a, b: a + b[0] * np.ones(7),
    "zeros": lambda a, b: a + b[0] * np.zeros(7),
    "one x": lambda a, b: a + b[0] * X[:1],
    "whole x": lambda a, b: a + b[0] * np.arange(7),
    "shared x": lambda a, b: a + b[0] * pm.Data("x", 2 * X),
    "groups": lambda a, b: a + b[GROUP],
    "other groups": lambda a, b: a + b[1 - GROUP],
    "mask": lambda a, b: pt.where(X > 0, a, b[0]),
    "other mask": lambda a, b: pt.where(X < 0, a, b[0]),
    "rows": lambda a, b: (a * np.outer(X, Y) + b[0]).sum(axis=0),
    "columns": lambda a, b: (a * np.outer(X, Y) + b[0]).sum(axis=1),
    "scan": scanned(lambda x, last, a: x + 0.3 * a * last),
    "scan's constant": scanned(lambda x, last, a: x + 0.7 * a * last),
    "scan's step": scanned(lambda x, last, a: x - 0.3 * a * last),
    "scan's data": scanned(lambda x, last, a: x + 0.3 * a * last, Y),
    "scan backwards": scanned(lambda x, last, a: x + 0.3 * a * last, go_backwards=True),
    **{f"power {p}": lambda a, b, p=p: abs(a) ** p + X for p in (2, 3, 2.1, 2.2, 2 + 1e-7)},
    **{f"op {by}": lambda a, b, by=by: Scaled(by)(a) + X for by in (2.0, 3.0)},
    **{f"python {by}": lambda a, b, by=by: wrapped(by)(a) - X for by in (2.0, 3.0)},
}
PRIORS = {
    "narrower": lambda: pm.Normal("a", 0, 9),
    "shifted": lambda: pm.Normal("a", 10, 10),
    "unit": lambda: pm.Normal("a", 0, 1),
    "laplace": lambda: pm.Laplace("a", 0, 10),
    "half": lambda: pm.HalfNormal("a", 10),
    "half, untransformed": lambda: pm.HalfNormal("a", 10, default_transform=None),
    "uniform": lambda: pm.Uniform("a", -5.5, 7.5),
    "other bounds": lambda: pm.Uniform("a", -7.5, 5.5),
    "truncated": lambda: pm.Truncated("a", pm.Laplace.dist(0, 10), lower=-6),
    "truncated above": lambda: pm.Truncated("a", pm.Laplace.dist(0, 10), upper=6),
}
OUTCOMES = {
    **{
        f"t {nu}": lambda mu, y, nu=nu: pm.StudentT("y", nu, mu=mu, observed=y)
        for nu in (3, 4, 7, 8)
    },
    **{f"custom {power}": custom(power) for power in (1.2, 1.7)},
    "precision": lambda mu, y: pm.Normal("y", mu, tau=1.3, observed=y),
    "censored": lambda mu, y: pm.Censored("y", pm.Normal.dist(mu), None, Y.max(), observed=y),
    "censored below": lambda mu, y: pm.Censored("y", pm.Normal.dist(mu), Y.min(), None, observed=y),
}
VARIANTS = [
    {},
    {"y": -Y},
    {"y": np.append(Y, X), "mean": lambda a, b: a + b[0] * np.append(X, X)},
    *({"mean": each} for each in MEANS.values()),
    *({"prior": each} for each in PRIORS.values()),
    *({"outcome": each} for each in OUTCOMES.values()),
]


def test_each_of_many_near_twins_keeps_its_own_density():
    """Each is evaluated through the first graph that had its shape, as a later fit is."""
    point, first, heights, functions = np.array([0.8, -0.4, 1.1]), set(), [], {}
    for variant in VARIANTS:
        model = build(**variant)
        snapshot = cb.from_pymc(model).recipe.snapshot
        total = sum(term.sum() for term in snapshot.terms)
        form = as_form(snapshot.u, total, [Axis("u", size=3)], unit_coordinates(3))
        first.add(form.model.func)
        values = dict(zip((v.name for v in model.value_vars), (point[0], point[1:]), strict=True))
        heights.append(model.compile_logp(mode="FAST_COMPILE")(values))
        assert compiled.heights(form, point[None])[0] == pytest.approx(heights[-1], rel=1e-11)
        with suppress(NotImplementedError):
            if (packed := pack(form)).shape not in functions:
                density, *data = compiled.log_density_graph(
                    form, packed, z := pt.vector(shape=(3,))
                )
                functions[packed.shape] = fused([z, *data], [if_small(density), z])
            found = functions[packed.shape](point, *packed[1:])[0]
            assert found == pytest.approx(heights[-1], rel=1e-11)
    assert len(functions) > len(first) / 3
    assert all(abs(a - b) > 1e-9 for a, b in combinations(heights, 2))
    assert len(first) < len(VARIANTS) - 10


def test_new_data_of_any_length_and_new_priors_compile_nothing():
    def fitted(rows, width):
        y = np.random.default_rng(rows).normal(3, 1.3, rows)
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mu", 0, width), 1.3, observed=y)
        precision = rows / 1.3**2 + width**-2
        exact = stats.norm(y.sum() / 1.3**2 / precision, precision**-0.5)
        found = cb.from_pymc(model).sample(seed=1).summary().loc["mu"]
        assert abs(found["mean"] - exact.mean()) < 4 * found["mcse_mean"]
        assert abs(found["sd"] - exact.std()) < 4 * found["mcse_sd"]

    fitted(20, 10.0)
    known = set(compiling._compiled)
    for rows, width in [(20, 0.1), (9, 10.0), (5000, 7.0)]:
        fitted(rows, width)
    assert set(compiling._compiled) == known
