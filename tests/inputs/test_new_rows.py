"""Groups, and how later rows are matched with the fitted ones."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from designs import NAN, mixed, small
from numpy.testing import assert_allclose

import cookbook as cb
from cookbook.basics.errors import InputError
from cookbook.inputs.formula import read_design


def test_groups():
    design = read_design("y ~ x + (1 | g)", small())
    (group,) = design.groups
    assert (group.name, group.levels, design.predictors) == ("g", ("b", "a", "c"), ("x",))
    assert design.group_index.tolist() == [[0], [1], [0], [2]]
    assert design.new_rows({"x": [1, 1], "g": ["c", "new"]}).group_index.tolist() == [[2], [-1]]
    assert design.new_rows({"x": [1, 1]}).group_index.tolist() == [[-1], [-1]]


def test_nested_groups_and_their_varying_columns():
    frame = pd.DataFrame({"a": list("ppppqqqq"), "b": [1, 1, 2, 2] * 2, "x": range(8), "y": 1.0})
    design = read_design("y ~ (x | a / b) + (0 + I(x**2) || b:a)", frame)
    outer, inner = design.groups
    assert (outer.effects, outer.blocks) == (["1|a", "x|a"], (2,))
    assert (inner.effects, inner.blocks) == (["1|a:b", "x|a:b", "I(x ** 2)|a:b"], (2, 1))
    assert inner.levels == ("p:1", "p:2", "q:1", "q:2")
    new = design.new_rows({"a": ["q", "q", "r"], "b": [2, 3, 1], "x": [3, 3, 3]})
    assert new.group_index.tolist() == [[1, 3], [1, -1], [-1, -1]]
    assert new.Z[0].tolist() == [1, 3, 1, 3, 9]


DAYS = pd.to_datetime(["2024-01-02", "2024-01-03"])


def grouped(labels):
    return small(g=pd.Series(labels).take([0, 1, 0, 1]).array)


@pytest.mark.parametrize("term", ["(1 | g)", "C(g)"])
@pytest.mark.parametrize(
    ("labels", "typed"),
    [
        *((["East", "North"], typed) for typed in (" North", "North\xa0")),
        *(([2, 3], typed) for typed in ("3", 3.0, np.float32(3))),
        (["2", "3"], 3),
        *((DAYS, typed) for typed in ("2024-01-03", "2024-01-03T00:00", datetime.date(2024, 1, 3))),
        (DAYS.date, DAYS[1]),
        (DAYS.astype(str), np.datetime64("2024-01-03")),
        (DAYS.tz_localize("UTC"), DAYS[1].tz_localize("UTC").tz_convert("Asia/Tokyo")),
    ],
)
def test_a_label_typed_another_way_is_matched(labels, typed, term):
    analysis = cb.regression(f"y ~ {term}", grouped(labels), **({"tau": 1} if "|" in term else {}))
    design = analysis.recipe.table.design
    rows = design.new_rows({"g": [typed]})
    assert (rows.group_index if design.groups else rows.X[:, 1]) == [1]
    more = analysis.update({"y": [1.0], "g": [typed]}).recipe.table.design
    assert (more.columns, more.pinned.groups) == (design.columns, design.pinned.groups)
    assert (more.group_index if design.groups else more.X[:, 1])[-1] == 1


@pytest.mark.parametrize("term", ["(1 | g)", "C(g)"])
@pytest.mark.parametrize(
    ("labels", "typed"),
    [
        *((["Ayr", "New York"], typed) for typed in ("new york", "NewYork", "NEW_YORK.")),
        (pd.Categorical(["East", "North"]), "north"),
        (["Ann", "Zoë"], "Zoe"),
        *(([2, 3], typed) for typed in ("3.0", "03", Decimal("3.00"))),
        (["001", "007"], 7),
        (np.float32([0.05, 0.1]), 0.1),
        *(([False, True], typed) for typed in (1, "true")),
        *((DAYS, typed) for typed in ("1/3/2024", "03.01.2024", "3 Jan 2024", 20240103)),
        (DAYS.tz_localize("Asia/Tokyo"), "2024-01-03"),
        (["2 Jan 2024", "3 Jan 2024"], DAYS[1]),
        (pd.period_range("2024-01", periods=2, freq="M"), pd.Timestamp("2024-02-01")),
        (pd.to_timedelta([1, 2], "D"), "2 days"),
    ],
)
def test_a_label_that_may_be_a_fitted_one_is_refused(labels, typed, term):
    analysis = cb.regression(f"y ~ {term}", grouped(labels), **({"tau": 1} if "|" in term else {}))
    for call in (analysis.recipe.new_rows, analysis.update):
        with pytest.raises(InputError, match="Did you mean") as caught:
            call({"y": [1.0], "g": [typed]})
        assert str(pd.Series(labels).tolist()[1]) in str(caught.value).partition("Did you")[2]


@pytest.mark.parametrize(
    ("labels", "new"),
    [
        (["site10", "site11"], "site12"),
        (["1-11", "2-11"], "11-1"),
        (["A", "B"], "A-"),
        ([1, 2], -1),
        ([2**60, 2**60 + 1], 2**60 + 2),
        (DAYS, "2024-03-01"),
        (DAYS, "2024-01-03 12:00"),
        (DAYS, "new"),
        (["01/03/2024", "02/03/2024"], "03/01/2024"),
    ],
)
def test_a_label_that_is_merely_near_is_a_new_group(labels, new):
    assert read_design("y ~ (1 | g)", grouped(labels)).new_rows({"g": [new]}).group_index == [-1]


def test_a_misspelt_column_of_groups_does_not_make_them_all_new():
    with pytest.raises(InputError, match=r'no column "g" in new_data\. Did you mean "G "'):
        read_design("y ~ x + (1 | g)", small()).new_rows({"x": [1], "G ": ["a"]})


def test_declared_categories_may_be_added_that_differ_by_case():
    analysis = cb.regression("y ~ g", grouped(pd.Categorical(["AA", "Aa"])))
    more = analysis.update({"y": [1.0], "g": pd.Categorical(["aa"])})
    assert more.recipe.columns == ("Intercept", "g[Aa]", "g[aa]")


def test_new_rows_are_coded_like_the_fitted_ones():
    data = mixed()
    design = read_design("y ~ scale(x)*b + poly(z, 3) + bs(x, df=4) + C(i) + I(a == 'q')", data)
    for rows in ([17], [5, 3, 3], []):
        new = design.new_rows(data.drop(columns="y").iloc[rows])
        assert list(new.index) == rows
        assert_allclose(new.X, design.X[rows], atol=1e-12)


@pytest.mark.parametrize(
    ("new", "says"),
    [
        ({"x": [1, NAN], "g": ["a", "a"]}, "nan in row 1"),
        ({"x": [0], "g": ["a"]}, "-inf in row 0"),
        ({"x": ["big"], "g": ["a"]}, 'row 0 is "big"'),
        ({"x": [1], "g": ["z"]}, '"g" is "z"'),
        ({"x": [1]}, 'no column "g" in new_data'),
        ({"x": [1, 2], "g": ["a"]}, "x has 2, g has 1"),
        ([1, 2], "DataFrame"),
    ],
)
def test_new_rows_that_are_refused(new, says):
    with pytest.raises(InputError, match=says):
        read_design("y ~ log(x) + g", small()).new_rows(new)
