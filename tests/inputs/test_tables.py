"""Columns as people really save them: their names, types, gaps and labels."""

import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from designs import NAN, SMALL, refusal, small
from numpy.testing import assert_allclose, assert_array_equal

from cookbook.basics.errors import InputError
from cookbook.inputs.formula import read_design

# Names


def test_odd_names_are_quoted():
    frame = {"2nd dose": [1, 2, 3, 4, 5], "body mass": [2.1, 3.9, 6.2, 7.8, 10.1]}
    design = read_design("`body mass` ~ `2nd dose`", frame)
    assert (design.response, design.columns) == ("body mass", ("Intercept", "2nd dose"))
    beta = np.linalg.lstsq(design.X, design.y)[0]
    assert_allclose(beta, [0.05, 1.99])
    assert_allclose(design.new_rows({"2nd dose": [6, 7]}).X @ beta, [11.99, 13.98])
    assert "`body mass` ~ `2nd dose`" in refusal("body mass ~ 2nd dose", frame)
    assert "y ~ `x (kg)`" in refusal("y ~ x (kg)", small(**{"x (kg)": 1}))


def test_names_that_are_not_text():
    design = read_design("`0` ~ `2020`", pd.DataFrame({0: [1, 2], 2020: [3, 5]}))
    assert_array_equal(design.new_rows({2020: [4]}).X, [[1, 4]])


@pytest.mark.parametrize("name", ["weight ", "WEIGHT", "wieght"])
def test_a_missing_column_and_the_nearest(name):
    message = refusal("weight ~ x", small(**{name: 1}))
    assert message.startswith(f'There is no column "weight" in data. Did you mean "{name}"?')


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("weight;dose;group\n1;2;a", 'sep=";"'),
        ("weight\tdose\n1\t2", r'sep="\t"'),
        ("Trial 7,,\nweight,dose,group\n1,2,a", "skiprows="),
    ],
)
def test_a_file_that_was_misread(text, says):
    message = refusal("weight ~ dose", pd.read_csv(io.StringIO(text)))
    assert message.startswith('There is no column "weight"')
    assert says in message


def test_repeated_and_clashing_names():
    frame = small().set_axis(["y", "x", "x"], axis=1)
    assert '2 columns named "x"' in refusal("y ~ x", frame)
    assert read_design("y ~ 1", frame).columns == ("Intercept",)
    assert 'named "Intercept"' in refusal("y ~ Intercept", small(Intercept=2))
    assert 'named "g[b]"' in refusal("y ~ g + `g[b]`", small(**{"g[b]": 2}))


# Tables


@pytest.mark.parametrize(
    "options",
    [{}, {"dtype_backend": "numpy_nullable"}, {"dtype_backend": "pyarrow"}],
    ids=str,
)
def test_empty_rows_and_columns_change_nothing(options):
    text = "y,on,i,g,site,note\n1,True,1,a,5,\n,,,,,\n2,False,2,b,4,\n4,True,2,a,5,\n,,, ,,\n"
    frame = pd.read_csv(io.StringIO(text), **options)
    design = read_design("y ~ on + C(i) + g + (1 | site)", frame)
    assert design.columns == ("Intercept", "on", "C(i)[2]", "g[b]")
    assert_array_equal(design.X, [[1, 1, 0, 0], [1, 0, 1, 1], [1, 1, 1, 0]])
    assert (design.dropped, list(design.frame.index), repr(design.groups[0].levels)) == (
        0,
        [0, 2, 3],
        "(5, 4)",
    )
    assert_array_equal(read_design("on ~ y", frame, binary=True).y, [1, 0, 1])


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("term", ["g", "C(g)"])
def test_declared_order_sets_the_baseline_and_unused_levels_vanish(term, ordered):
    g = pd.Categorical(SMALL["g"], ["none", "c", "b", "a"], ordered=ordered)
    design = read_design(f"y ~ {term}", small(g=g))
    assert design.columns == ("Intercept", f"{term}[b]", f"{term}[a]")
    with pytest.raises(InputError, match='"g" is "none"'):
        design.new_rows({"g": ["none"]})


def test_decimals_and_binned_numbers():
    assert_array_equal(read_design("y ~ 0 + x", small(x=[Decimal("1.5")] * 4)).X, [[1.5]] * 4)
    design = read_design("y ~ x", small(x=pd.cut(SMALL["x"], [0, 2, 9])))
    assert design.columns == ("Intercept", "x[(2, 9]]")


@pytest.mark.parametrize(
    ("x", "says"),
    [
        (["1,5", "2,5", "3", "4"], 'row 7 is "1,5"'),
        (["12%", "5%", "7%", "1%"], 'row 7 is "12%"'),
        (["$1,200", "$5", "$7", "$1"], "C(x)"),
        (["1", "2", "n/a", "4"], 'row 9 is "n/a"'),
        ([1.5, 2, "?", 4], 'row 9 is "?"'),
        (["1", "2", "3", "4"], "to_numeric"),
        (pd.date_range("2024", periods=4), "dates"),
        (pd.to_timedelta([1, 2, 3, 4], "D"), "dates"),
        (["2024-01-01", "2024-01-02"] * 2, "dates"),
        (["a", "b", "a ", "b"], '"a" and, in row 9, "a "'),
        (["Ab", "b", "ab", "b"], ".astype('category')"),
        (["a", "b", "a\u200b", "b"], "both"),
        (["\xe9", "b", "e\u0301", "b"], "both"),
        (["a"] * 4, 'only one level, "a"'),
        ([[1], [2], [3], [4]], "cannot be labels"),
        ([1, NAN, 3, 4], "nan in row 3"),
        ([1, 2, np.inf, 4], "inf in row 9"),
        (pd.array([1, 2, 3, None]), "<NA> in row 5"),
        (["a", "b", " ", "a"], '" " in row 9'),
        ([1, 2, 3, 1e80], "1e+80 in row 5"),
    ],
)
def test_a_column_that_cannot_be_a_predictor(x, says):
    assert says in refusal("y ~ x", small(x=x))


def test_numbers_are_labels_if_the_user_says_so():
    codes = ["1", "2", "1", "2"]
    assert read_design("y ~ C(x)", small(x=codes)).columns[1] == "C(x)[2]"
    assert read_design("y ~ x", small(x=pd.Categorical(codes))).columns[1] == "x[2]"


def test_many_numbers_with_units_are_not_labels():
    masses = {"y": range(30), "x": [f"{i} kg" for i in range(30)]}
    assert 'row 0 is "0 kg"' in refusal("y ~ x", masses)
    assert read_design("y ~ x", small(x=["1 mg", "5 mg"] * 2)).columns[1] == "x[5 mg]"


def test_declared_categories_may_differ_by_case():
    genotypes = pd.Categorical(["AA", "Aa", "aa", "AA"])
    assert read_design("y ~ g", small(g=genotypes)).columns == ("Intercept", "g[Aa]", "g[aa]")


def test_dropped_rows_are_counted_and_teach_nothing():
    frame = pd.DataFrame(
        {"y": 1.0, "x": [1, NAN, 100, 0, NAN], "g": list("acbdb"), "t": [1, 1, 1, NAN, 1]}, [4] * 5
    )
    formula = "y ~ scale(log(x)) + g"
    assert '"x" is nan in row 4 (position 1)' in refusal(formula, frame[:3])
    design = read_design(formula, frame, missing="drop", extra=["t"])
    assert (design.dropped, list(design.frame)) == (3, ["y", "x", "g", "t"])
    assert_allclose(design.X, [[1, -1, 0], [1, 1, 1]])
    assert "none is left" in refusal("y ~ x", small(x=NAN), missing="drop")


@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize(
    "formula",
    [
        "log(x) ~ y",
        "y ~ log(x)",
        "y ~ sqrt(x - 1)",
        "I(1/x) ~ y",
        "y ~ I(x/x)",
        "y ~ I(log(x) > 0)",
    ],
)
def test_an_undefined_value_is_not_a_missing_one(formula, missing):
    message = refusal(formula, small(x=[1, 0, 2, 3]), missing=missing)
    assert "in row 3, where x is 0" in message
    assert "drop" not in message


def test_text_is_sorted_by_code_point_and_an_order_makes_no_polynomial_contrasts():
    g = ["b", "a", "B2", "é"]
    assert read_design("y ~ 0 + g", small(g=g)).columns == ("g[B2]", "g[a]", "g[b]", "g[é]")
    ordered = read_design("y ~ g", small(g=pd.Categorical(g, g, ordered=True)))
    assert_array_equal(ordered.X[:, 1:], np.eye(4)[:, 1:])


def test_no_rows():
    design = read_design("log(y) ~ x + log(x)", pd.DataFrame(columns=["y", "x"]))
    assert (design.X.shape, design.y.shape) == ((0, 3), (0,))


def test_named_outcomes():
    frame = small(y=["won", "lost", "won", "won"])
    assert_array_equal(read_design("y ~ x", frame, binary=True, success="won").y, [1, 0, 1, 1])
    assert "success=" in refusal("y ~ x", frame, binary=True)
    assert_array_equal(read_design("I(y > 2) ~ x", small(), binary=True).y, [0, 1, 0, 1])


def test_later_edits_and_pickling_change_nothing():
    frame = small(y=[1, 3, NAN, 6])
    for design in (read_design("y ~ scale(x)", frame, missing="drop"), read_design("x ~ g", frame)):
        edited = frame.copy()
        frame.iloc[0, :2] = 99
        copy = pickle.loads(pickle.dumps(design))
        assert copy.y[0] == design.y[0] == 1
        assert copy.dropped == design.dropped
        assert_array_equal(copy.X, design.X)
        frame = edited
