"""scale(), poly() and bs(), against R's printed values, patsy, SciPy and mpmath."""

import mpmath
import numpy as np
import pandas as pd
import patsy
import pytest
from designs import assert_same_span
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import matrix_rank
from numpy.testing import assert_allclose

import cookbook as cb
from cookbook.inputs.formula import read_design


def fitted(right, x, y, at=None):
    design = read_design(f"y ~ {right}", {"x": x, "y": y})
    X = design.X if at is None else design.new_rows({"x": at}).X
    return X @ np.linalg.lstsq(design.X, design.y)[0]


def basis(term, x):
    return read_design(f"y ~ {term}", {"x": x, "y": 1.0}).X[:, 1:]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    numbers = {name: rng.uniform(1, 3, 300) for name in "yxz"}
    g, h = rng.choice(["p", "q", "r"], 300), rng.choice(["u", "v"], 300)
    return pd.DataFrame(numbers | {"g": g, "h": h, "one": 1.0, "cell": np.char.add(g, h)})


def test_scale_divides_by_n_where_r_divides_by_one_less():
    r = np.array([-1.2649111, -0.6324555, 0, 0.6324555, 1.2649111])  # scale(1:5)
    assert_allclose(basis("scale(x)", range(1, 6))[:, 0], r * np.sqrt(5 / 4), atol=1e-7)


# Polynomials

SPREADS = {
    "even": np.arange(31.0),
    "years": np.arange(1950.0, 2025),
    "skewed": np.exp(2 * np.random.default_rng(1).normal(size=200)),
    "an outlier": np.append(np.linspace(0, 1, 50), 1000),
    "tied": np.append(np.arange(40.0), [39] * 500),
    "tiny": 1e-30 * np.arange(50.0),
    "huge": 1e30 * np.arange(50.0),
    "far away": 1e12 + np.arange(50.0),
}


def test_poly_has_the_values_of_r():
    r = np.array([[-2, -1, 0, 1, 2], [2, -1, -2, -1, 2], [-1, 2, 0, -2, 1]]).T  # contr.poly(5)
    assert_allclose(basis("poly(x, 3)", range(1, 6)), r / np.sqrt([10, 14, 10]), atol=1e-14)


@pytest.mark.parametrize("degree", [1, 5, 20, 30])
@pytest.mark.parametrize("spread", SPREADS)
def test_poly_is_orthonormal_up_to_its_limit(spread, degree):
    x = SPREADS[spread]
    P = np.column_stack([np.full(len(x), len(x) ** -0.5), basis(f"poly(x, {degree})", x)])
    assert_allclose(P.T @ P, np.eye(degree + 1), atol=1e-12)


@pytest.mark.parametrize("spread", ["even", "skewed", "an outlier"])
def test_poly_is_the_polynomial_within_and_beyond_the_rows(spread):
    x = SPREADS[spread]
    at = np.concatenate([x, [x.min() - 1, x[:2].mean(), np.median(x) + 1]])
    with mpmath.workdps(400):  # Stieltjes' recurrence, with digits to spare
        points = np.array([mpmath.mpf(value) for value in at])
        before, now, columns = 0 * points, points**0 / mpmath.sqrt(len(x)), []
        for _ in range(30):
            new = points * now
            new = new - now * (new * now)[:-3].sum() - before * (new * before)[:-3].sum()
            before, now = now, new / mpmath.sqrt((new**2)[:-3].sum())
            columns.append(now.astype(float))
    ours = read_design("y ~ poly(x, 30)", {"x": x, "y": 1.0}).new_rows({"x": at}).X[:, 1:]
    assert_allclose(ours, np.transpose(columns), rtol=1e-10, atol=1e-12)


# Splines


@pytest.mark.parametrize("x", [[*range(1, 9), *[9] * 6], [*[1] * 30, *range(2, 10)]])
def test_ties_at_either_end(x):
    y = x + 0.1 * (-1) ** np.arange(len(x))
    found = cb.regression("y ~ bs(x, df=5)", {"x": x, "y": y}).exact().predict()
    assert_allclose(found["mean"], x, atol=0.15)


@settings(deadline=None, derandomize=True)
@given(
    counts=st.lists(st.sampled_from([1, 1, 2, 5, 40]), min_size=7, max_size=25),
    degree=st.integers(0, 5),
    spare=st.integers(0, 20),
    bounds=st.sampled_from(["", ", lower_bound=-1, upper_bound=2"]),
)
def test_any_ties_leave_a_basis_of_full_rank(counts, degree, spare, bounds):
    x = np.repeat(np.linspace(0, 1, len(counts)), counts)
    df = max(len(counts) - 1 - spare, degree, 1)
    term = f"bs(x, df={df}, degree={degree}{bounds})"
    assert matrix_rank(basis(term, x)) == df
    assert_allclose(fitted(term, x, 3 + x**degree), 3 + x**degree, atol=1e-8)


def test_ties_in_the_middle_do_not_break_the_curve():
    x = np.array([*range(10), *[10] * 200, *range(11, 21)], float)
    left, right = fitted("bs(x, df=7)", x, np.sin(x), at=[10 - 1e-9, 10 + 1e-9])
    assert left == pytest.approx(right, abs=1e-7)


def test_a_spline_may_have_a_column_for_all_but_one_value():
    assert np.linalg.cond(basis("bs(x, df=200)", np.arange(201.0))) < 1e3


@pytest.mark.parametrize("x", [np.arange(20.0) ** 2, [*range(6), *[6] * 9, *range(7, 13)]])
def test_usable_knots_are_those_of_r_and_the_columns_are_centred(x):
    ours = basis("bs(x, df=6)", x)
    theirs = patsy.dmatrix("bs(x, df=6)", {"x": np.array(x)})
    assert_same_span(np.column_stack([np.ones(len(x)), ours]), theirs)
    assert_allclose(ours.mean(axis=0), 0, atol=1e-15)


def test_a_spline_without_an_intercept_fits_any_level():
    x = np.arange(12.0)
    rows = {"x": x, "y": 100 + x + 0.1 * (-1) ** x}
    found = cb.regression("y ~ 0 + bs(x, df=5)", rows).exact().predict()
    assert_allclose(found["mean"], 100 + x, atol=0.1)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("0 + X", "X"),
        ("0 + X + z", "X + z"),
        ("0 + X + Z", "X + Z"),
        ("0 + g + X", "g + X"),
        ("0 + X + g:h", "g:h + X"),
        ("0 + one + X", "X"),
        ("g:X", "g*X"),
        ("0 + X:g", "g*X"),
        ("X + g:X", "g*X"),
        ("g/X", "g*X"),
        ("h + g:X", "h + g*X"),
        ("cell + g:X", "cell + g:X"),
        ("z:X", "z + z:X"),
        ("X:Z", "X*Z"),
        ("g*h*X", "g*h*X"),
    ],
)
def test_each_curve_has_a_level_and_only_one(data, ours, theirs):
    ours, theirs = (
        f.replace("X", "bs(x, df=4)").replace("Z", "bs(z, df=3)") for f in (ours, theirs)
    )
    design = read_design(f"y ~ {ours}", data)
    assert_same_span(design.X, patsy.dmatrix(theirs, data))
    assert_allclose(design.new_rows(data[:3]).X, design.X[:3])


def test_a_category_takes_the_level_before_a_spline_does(data):
    assert read_design("y ~ 0 + bs(x, df=3) + g", data).terms["g"] == ("g[p]", "g[q]", "g[r]")


@pytest.mark.parametrize("right", ["bs(x, df=6)", "0 + bs(x, df=6)", "poly(x, 4)"])
def test_beyond_the_rows_a_curve_goes_on_as_its_end_piece(right):
    x = np.linspace(0, 8, 41)
    for inside, beyond in [(np.linspace(0, 1, 5), [-3, -0.5]), (np.linspace(7, 8, 5), [8.5, 11])]:
        piece = np.polynomial.Polynomial.fit(inside, fitted(right, x, np.sin(x), inside), 4)
        assert_allclose(fitted(right, x, np.sin(x), beyond), piece(np.array(beyond)), rtol=1e-9)
