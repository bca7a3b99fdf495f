"""What the tests of formulas share."""

import numpy as np
import pandas as pd
import pytest
from numpy.linalg import matrix_rank

from cookbook.basics.errors import InputError
from cookbook.inputs.formula import read_design

NAN = float("nan")
SMALL = {"y": [1.0, 3.0, 2.0, 6.0], "x": [1, 2, 3, 6], "g": ["b", "a", "b", "c"]}


def small(**columns):
    return pd.DataFrame(SMALL | columns).set_axis([7, 3, 9, 5])


def mixed():
    rng = np.random.default_rng(1)
    numbers = {name: rng.uniform(1, 3, 200) for name in "yxz"}
    words = {"a": ["p", "q"], "b": ["r", "s", "t"], "c": ["u", "v"]}
    labels = {name: rng.choice(levels, 200) for name, levels in words.items()}
    return pd.DataFrame(numbers | labels | {"i": rng.integers(3, size=200)})


def refusal(*args, **kwargs):
    with pytest.raises(InputError) as caught:
        read_design(*args, **kwargs)
    return str(caught.value)


def assert_same_span(ours, theirs):
    assert ours.shape[1] == matrix_rank(ours) == matrix_rank(theirs)
    assert matrix_rank(np.hstack([ours, theirs])) == ours.shape[1]
