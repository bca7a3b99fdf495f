"""Formulas and tables into arrays, against matrices built by hand or by patsy."""

import itertools
import tracemalloc

import formulae
import numpy as np
import pandas as pd
import patsy
import pytest
from designs import SMALL, assert_same_span, mixed, refusal, small
from numpy.testing import assert_allclose, assert_array_equal

from cookbook.basics.errors import InputError
from cookbook.inputs.formula import read_design
from cookbook.inputs.formula.expressions import FUNCTIONS


@pytest.fixture(scope="module")
def data():
    return mixed()


# Coding


def test_a_design_by_hand():
    design = read_design("y ~ g + x + x:g", small())
    assert design.columns == ("Intercept", "g[b]", "g[c]", "x", "x:g[b]", "x:g[c]")
    assert design.terms["g"] == ("g[b]", "g[c]")
    assert list(design.terms) == ["Intercept", "g", "x", "x:g"]
    assert design.predictors == ("g", "x")
    expected = [[1, 1, 0, 1, 1, 0], [1, 0, 0, 2, 0, 0], [1, 1, 0, 3, 3, 0], [1, 0, 1, 6, 0, 6]]
    assert_array_equal(design.X, expected)
    assert_array_equal(design.y, SMALL["y"])
    assert not design.X.flags.writeable


@pytest.mark.parametrize(
    "right",
    [
        *("a*b*c", "a:b:c", "a/b", "a/(b + x)", "(a + b)/(c:x + z)", "(a + b + x)**2", "a:(b + c)"),
        *("(a + b)*(a + b)", "a*b - b:a", "x:z:a + z:x", "a*x - 1", "-1 + a", "a:b + b:a", "1"),
        *("C(i) + C(b, Sum)", "0 + C(b, Sum):a", "bs(x, df=5)", "bs(x, df=4)*a", "x*z*b"),
    ],
)
def test_the_columns_span_what_patsy_spans(data, right):
    assert_same_span(read_design(f"y ~ {right}", data).X, patsy.dmatrix(right, data))


@pytest.mark.parametrize("intercept", ["0", "1"])
def test_any_two_terms_in_either_order_are_coded_in_full_and_once(data, intercept):
    terms = ["a", "b", "x", "a:b", "a:x", "x:b", "b:c", "a:b:c", "a:b:x"]
    for pair in itertools.permutations(terms, 2):
        right = " + ".join([intercept, *pair])
        assert_same_span(read_design(f"y ~ {right}", data).X, patsy.dmatrix(right, data))


@pytest.mark.parametrize(
    "right",
    ["a*b + np.log(x)", "a:b", "0 + b:x", "poly(x, 3) + scale(z)", "C(i) + {x/2}", "bs(x, df=4)"],
)
def test_names_and_values_are_those_of_formulae(data, right):
    theirs = formulae.design_matrices(f"y ~ {right}", data).common.as_dataframe()
    design = read_design(f"y ~ {right}", data)
    assert design.columns == tuple(theirs.columns)
    assert_allclose(design.X, theirs)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(-x**2)", [-1, -4, -9, -36]),
        ("I(x^2)", [1, 4, 9, 36]),
        ("I(x * 2**3**2)", [512, 1024, 1536, 3072]),
        ("I(x**-1)", [1, 1 / 2, 1 / 3, 1 / 6]),
        ("I(x / 1e-3)", [1000, 2000, 3000, 6000]),
        ("I((x > 1) + (x > 2))", [0, 1, 2, 2]),
        ("I(g != 'b')", [0, 1, 0, 1]),
        ("center(x)", [-2, -1, 0, 3]),
        ("np.abs(2 - x)", [1, 0, 1, 4]),
    ],
)
def test_arithmetic(term, expected):
    assert_allclose(read_design(f"y ~ 0 + {term}", small()).X[:, 0], expected)


def test_brackets_stay_in_names():
    design = read_design("y ~ 0 + I((x+1)*2) + I(x+1*2)", small())
    assert design.columns == ("I((x + 1) * 2)", "I(x + 1 * 2)")


def test_a_chosen_baseline():
    design = read_design("y ~ C(g, Treatment('b'))", small())
    assert_array_equal(design.X[:, 1:], [[0, 0], [1, 0], [0, 0], [0, 1]])


def test_a_thousand_predictors():
    frame = pd.DataFrame(np.eye(3, 1001)).add_prefix("x")
    assert read_design("x0 ~ " + " + ".join(frame.columns[1:]), frame).X.shape == (3, 1001)


# Formulas that are refused


@pytest.mark.parametrize(
    ("formula", "says"),
    [
        ("y ~ x**2", "I(x**2)"),
        ("y ~ x + x^2", "I(x**2)"),
        ("y ~ x + offset(log(x))", "exposure="),
        ("y ~ .", "y ~ x + g"),
        ("log(y) ~ . - g", "log(y) ~ x + g"),
        ("y ~ w", '"y", "x", "g"'),
        ("y ~ log(pd)", '"pd"'),
        ("y ~ x + log(y)", "both sides"),
        ("y + x", "no '~'"),
        ("y ~ 0", "no intercept"),
        ("y ~ x g", 'Unexpected "g"'),
        ("y ~ x | g", "(1 | group)"),
        ("y ~ `x", "backtick"),
        ("y ~ 2*x", "I(2 * x)"),
        ("y ~ x - g", "had not added"),
        ("y/x ~ 1", "I(y / x)"),
        ("g['a'] ~ x", "success="),
        ("g ~ x", 'row 7 is "b"'),
        ("y ~ x:(1 | g)", "brackets of its own"),
        ("y ~ x - (1 | g)", "brackets of its own"),
        ("y ~ C(g, Treatment('z'))", '"a", "b", "c"'),
        ("y ~ I(g == 'z')", '"a", "b", "c"'),
        ("y ~ poly(x, 4)", "distinct"),
        ("y ~ scale(0 * x)", "distinct"),
        ("y ~ bs(x, df=2)", "too small"),
        ("y ~ log(x, 2)", "one argument"),
        ("y ~ log(x, out=x)", "one argument"),
        ("y ~ exp(100 * x)", "Use larger units"),
        ("y ~ print(x)", ", ".join(FUNCTIONS)),
        ("y ~ np.load('x')", "cannot call"),
        ("y ~ x.to_csv('x')", "cannot call"),
        ("y ~ np.log.__call__(x)", "cannot call"),
        ("y ~ log(x)(x)", "cannot call"),
        ("y ~ I(x * 9**9**9)", "inf"),
        ("y ~ I(g * 999999999999)", "text"),
        ("y ~ I('a' * 999999999999)", "cannot compute"),
        ("y ~ poly(x, 10**9)", "from 1 to 30"),
        ("y ~ bs(x, df=1000000000)", "up to 200"),
        pytest.param("y ~ " + "(" * 5000 + "x" + ")" * 5000, "too deeply", id="nested"),
        pytest.param("y ~ " + "*".join(f"x{i}" for i in range(40)), "limit", id="2**40 terms"),
    ],
)
def test_a_refusal_says_why(formula, says):
    assert says in refusal(formula, small())


@pytest.mark.parametrize(
    ("right", "says"),
    [
        *((right, "I(x**2)") for right in ("x*x", "x:x", "x*z*x", "x:a:x", "x*(z + x)", "a/x/x")),
        *((right, "I(x**2)") for right in ("(x + z)*(x + z)", "z + (a + x:x)**2")),
        ("log(x)*log(x)", "I(log(x)**2)"),
        ("(x*z)**2", "I((x * z)**2)"),
        ("x/z", "I(x / z)"),
        ("a + log(x)/(z + i)", "I(log(x) / (z + i))"),
        ("I(1 < x < 2)", "(1 < x) * (x < 2)"),
        ("0 + poly(x, 2)", "raw=True"),
    ],
)
def test_a_formula_that_would_not_do_what_it_seems_to(data, right, says):
    assert says in refusal(f"y ~ {right}", data)


@pytest.mark.parametrize(
    "right", ["(x + z)**2", "a*a", "x*a + x*b", "(x + x:a)/z", "on/x", "x/a", "C(i)*C(i)"]
)
def test_a_formula_that_only_looks_like_one_of_those(data, right):
    data = data.assign(on=(data.a == "p") * 1.0)
    assert_same_span(read_design(f"y ~ {right}", data).X, patsy.dmatrix(right, data))


def test_any_string_of_tokens_gives_a_design_or_an_input_error():
    tokens = [*"xxxyg012+-*/:^|(()),~=.`'", "log(", "C(", "poly(", "I(", "==", "'a'", "None", "Sum"]
    rng, frame = np.random.default_rng(2), small()
    for _ in range(3000):
        right = " ".join(rng.choice(tokens, rng.integers(1, 7)))
        try:
            design = read_design(f"y ~ {right}", frame)
        except InputError:
            continue
        assert np.isfinite(design.X).all()


# Transformed responses


@pytest.mark.parametrize(
    ("response", "slope"),
    [
        ("y", np.ones_like),
        ("log(y)", lambda y: 1 / y),
        ("log1p(y)", lambda y: 1 / (1 + y)),
        ("sqrt(y)", lambda y: 0.5 / np.sqrt(y)),
        ("scale(y)", lambda y: np.ones(4) / y.std()),
        ("I(y/1000)", lambda y: np.full(4, 1e-3)),
        ("I(1/y)", lambda y: 1 / y**2),
        ("log(y/(9 - y))", lambda y: 1 / y + 1 / (9 - y)),
    ],
)
@pytest.mark.parametrize("unit", [1, 1e-12])
def test_the_jacobian(response, slope, unit):
    y = np.array(SMALL["y"]) * unit
    design = read_design(f"{response} ~ x", small(y=y))
    assert design.response == response
    assert_array_equal(design.raw_y, y)
    assert_allclose(design.log_jacobian, np.log(slope(y)), atol=1e-12)


@pytest.mark.parametrize("response", ["abs(y)", "I((y - 2.5)**2)", "I(y/x)", "sqrt(y - 1)"])
def test_an_uncertain_transform_is_its_own_raw_value(response):
    design = read_design(f"{response} ~ 1", small())
    assert_array_equal(design.raw_y, design.y)
    assert not design.log_jacobian.any()


# Size


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_an_id_is_refused_as_a_category_but_cheap_as_a_group():
    frame = pd.DataFrame({"y": 1.0, "id": [f"p{i}" for i in range(10_000)]})
    assert "id has 10,000 levels" in refusal("y ~ id", frame)
    assert peak_bytes(lambda: refusal("y ~ id", frame)) < 10e6
    assert peak_bytes(lambda: read_design("y ~ (1 | id)", frame)) < 10e6


def test_a_design_costs_one_copy_of_the_data():
    frame = pd.DataFrame(np.ones((50_000, 21))).add_prefix("x")
    formula = "x0 ~ " + " + ".join(frame.columns[:0:-1])
    assert peak_bytes(lambda: read_design(formula, frame)) < 1.25 * frame.memory_usage().sum()
