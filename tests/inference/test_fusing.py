"""A graph that is written out number by number gives what PyTensor's own NumPy code gives."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from cookbook.demo import EXAMPLES
from cookbook.inference import compiled
from cookbook.inference.compiling import apart
from cookbook.inference.density import pack
from cookbook.inference.fusing import fused

FOLLOWED = {
    "no rows": lambda z, c, t: (c[:6].reshape((2, 3)).T * z[:2]).sum(axis=0)[0] + z[2] ** 3,
    "a product of matrices": lambda z, c, t: -((t[:3].T @ z - t[3]) ** 2).sum(),
    "a sum inside a sum": lambda z, c, t: pt.exp(t[0] * pt.sin((t[1] * z[0]).sum()) - z[1]).sum(),
    "the number of rows": lambda z, c, t: pt.sigmoid(z[0] + pt.zeros_like(t[0])).sum() * t.shape[1],
    "a count of truths": lambda z, c, t: ((t > z[0]).sum() + (c > z[1]).sum()) * z[2],
    "a test of every row": lambda z, c, t: pt.switch(pt.all(t[0] > -1), z[0], z[1] * z[2]),
    "the largest": lambda z, c, t: pt.max(c[:3] * z) + (t[0] * z[0]).sum(),
    "both axes": lambda z, c, t: (pt.softplus(z[:, None] * t[:3]).sum(axis=1) * c[1:7:2]).sum(),
    "pieces": lambda z, c, t: (pt.concatenate([z[::-1], c[:2]])[1].set(z[0]) ** 2 * c[2:]).sum(),
    "special functions": lambda z, c, t: pt.gammaln(pt.exp(z[0]) + t[0] ** 2).sum() / c[0],
}
REFUSED = {
    "one row": lambda z, c, t: t[0, 0] * z.sum(),
    "some rows": lambda z, c, t: (t[0, :2] * z[0]).sum(),
    "neighbours": lambda z, c, t: ((t[0, 1:] - z[0] * t[0, :-1]) ** 2).sum(),
    "rows in reverse": lambda z, c, t: (t[0, ::-1] * pt.exp(t[1] * z[0])).sum(),
    "a parameter for each row": lambda z, c, t: pt.exp(t[0] * z).sum(),
    "pairs of rows": lambda z, c, t: pt.exp(t[0][:, None] * t[1] * z[0]).sum(),
    "a step in Python": lambda z, c, t: z.prod(),
    "the least of whole numbers": lambda z, c, t: (t[0] * z[0]).astype(int).min() * z[1],
    "a running sum": lambda z, c, t: pt.exp(pt.cumsum(t[0] * z[0])).sum(),
    "another length": lambda z, c, t: pt.exp(
        pt.alloc(z[0], 2 * t.shape[1]) + pt.arange(2 * t.shape[1])
    ).sum(),
}


def graph(density):
    inputs = [pt.vector(shape=(3,)), pt.vector(shape=(7,)), pt.matrix(shape=(4, None))]
    return inputs, [value := density(*inputs), pt.grad(value, inputs[0])]


@pytest.mark.parametrize("name", FOLLOWED)
def test_it_has_the_values_of_the_graph_for_any_number_of_rows(name):
    rng = np.random.default_rng(0)
    with apart():
        ours = fused(*graph(FOLLOWED[name]))
    mode = pytensor.compile.Mode("py", optimizer=None)
    theirs = pytensor.function(*graph(FOLLOWED[name]), mode=mode, on_unused_input="ignore")
    for rows in (0, 1, 3, 40):
        arrays = rng.normal(size=6)[::2], rng.normal(size=7), rng.normal(size=(4, rows))
        for found, wanted in zip(ours(*arrays), theirs(*arrays), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-11, atol=1e-13)


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
@pytest.mark.parametrize("name", REFUSED)
def test_what_it_cannot_follow_is_left_to_pytensor(name):
    with pytest.raises(NotImplementedError):
        fused(*graph(REFUSED[name]))


@pytest.mark.parametrize("recipe", ["coin", "schools", "regression", "proportions"])
def test_the_small_recipes_are_fused(recipe, monkeypatch):
    form = EXAMPLES[recipe].build().engine.form()
    monkeypatch.delattr(compiled.pm, "compile")
    with apart():
        function = compiled.jitted(form, packed := pack(form))
    assert np.isfinite(function(np.zeros(form.size), *packed[1:])[0])
