"""Whatever a regression accepts comes back from a file as the same design."""

import datetime
import enum
import json
import pickle
from dataclasses import replace
from decimal import Decimal

import dateutil.tz
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import cookbook as cb
from cookbook.analysis.encoding import Encoder, decode
from cookbook.inputs.formula import read_design

Shade = enum.Enum("Shade", {name.upper(): name for name in "abcdefg"}, type=str)


def round_trip(value):
    encoder = Encoder()
    return decode(json.loads(json.dumps(encoder.encode(value))), encoder.arrays)


def objects(values):
    return pd.Series(list(values), dtype=object)


def arrow(values, kind=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


def days(k):
    return pd.Timestamp("2024-03-01") + pd.to_timedelta(k * 11, "D")


def words(k):
    return [f"é {'gfedcba'[i]}" for i in k]


def decimals(k):
    return [Decimal(int(i) * 35).scaleb(-1) for i in k]


def dictionary(k, ordered):
    return arrow(pa.DictionaryArray.from_arrays(k, words(range(7)), ordered=ordered))


# Each turns small whole numbers into a column.
KINDS = {
    **{t: lambda k, t=t: (k * 7).astype(t) for t in ("i1", "u8", "f2", "f4", "g", "bool")},
    **{t: lambda k, t=t: pd.Series(k * 7).astype(t) for t in ("Int8", "UInt64", "Float32")},
    **{t: lambda k, t=t: pd.array(words(k), t) for t in ("str", "string[python]", "category")},
    "tenths": lambda k: np.float32(k / 10),
    "boolean": lambda k: pd.array(k % 2 == 0, "boolean"),
    "sparse": lambda k: pd.arrays.SparseArray(k, fill_value=2),
    "sparse text": lambda k: pd.arrays.SparseArray(words(k)),
    "dates": days,
    "seconds": lambda k: days(k).as_unit("s"),
    "zoned": lambda k: days(k).tz_localize("Europe/Paris"),
    "dateutil": lambda k: days(k).tz_localize(dateutil.tz.gettz("Europe/Paris")),
    "offset": lambda k: days(k).tz_localize(datetime.timezone(datetime.timedelta(hours=-5.5))),
    "durations": lambda k: pd.to_timedelta(k * 7, "h"),
    **{f"period {f}": lambda k, f=f: days(k * 9).to_period(f) for f in ("W", "M", "Q-NOV")},
    "intervals": lambda k: pd.IntervalIndex.from_arrays(k, k + 0.5, "left"),
    "bins": lambda k: pd.cut(k, 4),
    "binned dates": lambda k: pd.cut(days(k), 3),
    "declared decimals": lambda k: pd.Categorical(decimals(k)),
    "decimals": decimals,
    "digits": lambda k: objects(str(i * 4) for i in k),
    "objects": lambda k: objects(words(k)),
    "mixed": lambda k: objects([1, "a", 2.5, "b", 2**70, "c", -3][i] for i in k),
    "numpy cells": lambda k: objects(
        [np.int8(1), np.float32(0.1), np.longdouble(3)][i % 3] for i in k
    ),
    "numpy dates": lambda k: objects(days(k).to_numpy()),
    "numpy durations": lambda k: objects(k.astype("m8[D]")),
    "date cells": lambda k: days(k).date,
    "datetime cells": lambda k: objects(days(k).to_pydatetime()),
    "time cells": lambda k: [datetime.time(i) for i in k],
    "duration cells": lambda k: objects(datetime.timedelta(hours=9 * int(i)) for i in k),
    "period cells": lambda k: objects(days(k).to_period("D")),
    "interval cells": lambda k: objects(pd.Interval(i, i + 1) for i in k.tolist()),
    "tuples": lambda k: objects((i, "a") for i in k.tolist()),
    "bytes": lambda k: objects(word.encode() for word in words(k)),
    "ordered dictionary": lambda k: dictionary(k, True),
    "dictionary": lambda k: dictionary(k, False),
    "arrow decimals": lambda k: arrow(decimals(k), pa.decimal128(5, 2)),
    **{
        f"arrow {t}": lambda k, t=t: arrow(words(k), t)
        for t in ("string", "large_string", "binary")
    },
    **{f"arrow {t}": lambda k, t=t: arrow(k.tolist(), t) for t in ("int8", "float", "duration[s]")},
    "arrow dates": lambda k: arrow(days(k).date),
    "arrow times": lambda k: arrow([datetime.time(i) for i in k]),
    "arrow zoned": lambda k: arrow(days(k).tz_localize("Asia/Tokyo")),
}
INDEXES = {
    **{
        name: lambda k, f=f: pd.Series(f(k)) for name, f in KINDS.items() if name not in ("f2", "g")
    },
    "range": lambda k: pd.RangeIndex(2 * len(k), 0, -2, name="row"),
    "levels": lambda k: pd.MultiIndex.from_arrays(
        [words(k), days(k), decimals(k)], names=[1, None, "a"]
    ),
}
KINDS["enum"] = lambda k: objects(list(Shade)[i] for i in k)
FORMULAS = ["y ~ v", "y ~ C(v)", "y ~ (1 | v)", "v ~ scale(y)"]


def table(kind, index, codes):
    k = np.array(codes)
    frame = pd.DataFrame({"y": np.sin(np.arange(len(k))), "v": KINDS[kind](k)})
    labels = INDEXES[index](k[::-1].copy())
    return frame.set_axis(
        labels
        if isinstance(labels, pd.Index)
        else pd.Index(labels, dtype=labels.dtype, tupleize_cols=False)
    )


def assert_same(found, design):
    assert found.columns == design.columns
    assert repr(found.pinned.groups) == repr(design.pinned.groups)
    assert found.frame.index.tolist() == design.frame.index.tolist()
    assert found.frame.index.names == design.frame.index.names
    for part in ("X", "y", "group_index"):
        assert_array_equal(getattr(found, part), getattr(design, part))


def with_every_kind(test):
    for name in KINDS | INDEXES:
        kind, index = name if name in KINDS else "i1", name if name in INDEXES else "range"
        test = example(kind, index, [3, 0, 1, 3, 5])(test)
    return test


@settings(deadline=None, derandomize=True)
@with_every_kind
@given(
    st.sampled_from(list(KINDS)),
    st.sampled_from(list(INDEXES)),
    st.lists(st.integers(0, 6), max_size=8).map(lambda k: [*k, 6, 1]),
)
def test_any_column_under_any_index(kind, index, codes):
    frame, accepted = table(kind, index, codes), 0
    for formula in FORMULAS:
        try:
            design = read_design(formula, frame)
        except cb.InputError:
            continue
        accepted += 1
        pinned, rows = round_trip([design.pinned, design.frame])
        assert pinned == design.pinned
        assert_same(read_design(pinned, rows), design)
        if kind != "enum":  # whose members come back as their names, which sort otherwise
            assert_same(read_design(formula, rows), design)
        assert_array_equal(read_design(pinned, rows).new_rows(frame).X, design.X)
    assert accepted or len(set(frame.v)) == 1


@pytest.mark.parametrize(
    ("kind", "index"),
    [("ordered dictionary", "levels"), ("decimals", "period W"), ("arrow decimals", "arrow zoned")],
)
def test_a_real_file(kind, index, tmp_path):
    analysis = cb.regression("y ~ v", table(kind, index, [3, 0, 1] * 5))
    fit = analysis.sample(sampler="gibbs", draws=50, tune=10, seed=1, strict=False)
    fit.save(tmp_path / "fit.nc")
    found = cb.load(tmp_path / "fit.nc")
    assert_same(found.recipe.table.design, analysis.recipe.table.design)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 4, -2, name="row"),
        pd.Index([7, 3, 3]),
        pd.Index(["é", 1, ("a", 2)], tupleize_cols=False),
        pd.MultiIndex.from_arrays([["a", "a", "b"], [2, 1, 2]], names=["site", None]),
        pd.to_datetime(["2020-03-01", "2020-07-01", "2019-01-01"]).tz_localize("Europe/Paris"),
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.CategoricalIndex(["b", "a", "b"], categories=["b", "a"]),
    ],
)
def test_a_frame_keeps_its_index_dtypes_and_category_order(index):
    columns = {
        "float": [0.1, np.nan, np.inf],
        "small": np.array([1, 2, 3], "float32"),
        3: [2**62, 1, -1],
        "flag": [True, False, True],
        "nullable": pd.array([1, None, 3], "Int64"),
        "maybe": pd.array([True, None, False], "boolean"),
        "text": ["a/b", None, "<b>"],
        "objects": pd.Series(["a", "b", "c"], dtype=object),
        "dose": pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True),
        "band": pd.cut([1, 5, 9], [0, 4, 10]),
        "when": pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
        "day": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
    }
    frame = pd.DataFrame(columns).set_axis(index)
    pd.testing.assert_frame_equal(round_trip(frame), frame, check_exact=True, check_index_type=True)


def test_priors_keep_their_reasons():
    slab = cb.Normal(0, 1 / 3, why="slab")
    given = {"x": cb.Mixture([1, 2], [slab, cb.Laplace(0, 1)], why="either"), "z": cb.Flat()}
    found = round_trip(given)
    assert found == given
    assert (found["x"].why, found["x"].priors[0].why, found["z"].why) == ("either", "slab", None)


# Pinning

EVERYTHING = (
    "scale(y) ~ 0 + bs(center(x), df=4) + poly(z, 2):g + C(i):z + I(g == 'q'):x + (1 | site)"
)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    labels = {"g": ["p", "q", "r"], "i": [4, 30], "site": ["u", "v", "w"]}
    numbers = {name: rng.uniform(1, 3, 60) for name in "yxz"}
    return pd.DataFrame(numbers | {name: rng.choice(each, 60) for name, each in labels.items()})


def test_a_pinned_formula_learns_nothing(data):
    whole = read_design(EVERYTHING, data)
    few = read_design(round_trip(whole.pinned), data[7:9])
    for design in (few, pickle.loads(pickle.dumps(few))):
        assert (design.formula, design.columns) == (EVERYTHING, whole.columns)
        assert design.groups[0].levels == whole.groups[0].levels
        for part in ("X", "y", "group_index"):
            assert_allclose(getattr(design, part), getattr(whole, part)[7:9], atol=1e-14)


def test_other_priors_keep_the_design_and_more_rows_teach_it_anew(data):
    pinned = read_design("y ~ center(x)", data).pinned
    analysis = cb.regression(pinned, data[:9]).with_priors(sigma=1)
    assert_allclose(analysis.recipe.table.design.X[:, 1], data.x[:9] - data.x.mean())
    more = analysis.update(data[9:20]).with_priors(sigma=2)
    assert_allclose(more.recipe.table.design.X[:, 1], data.x[:20] - data.x[:20].mean())


def damaged(record):
    """The record with one part missing or replaced, in every way."""
    yield from (None, "__import__('os')", -1, 1e308, float("nan"), 10**400, [], [[1.0]], {})
    if isinstance(record, list):
        for at, part in enumerate(record):
            yield record[:at] + record[at + 1 :]
            yield from ([*record[:at], other, *record[at + 1 :]] for other in damaged(part))
    elif isinstance(record, dict):
        for name, part in record.items():
            yield from (record | {name: other} for other in damaged(part))


def test_a_damaged_pinning_is_a_value_error_or_a_design(data):
    pinned = read_design(EVERYTHING, data).pinned
    for record in damaged(Encoder().encode(pinned)):
        try:
            design = read_design(decode(record, {}), data[:3])
        except ValueError:
            continue
        assert np.isfinite(design.X).all()
    for text in ("y ~ print(x)", EVERYTHING.replace("df=4", "df=5")):
        with pytest.raises(ValueError, match="do not suit"):
            replace(pinned, formula=text)
