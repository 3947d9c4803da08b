"""Polars frames, Arrow tables and dicts give what pandas gives."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import glmfit
from tests.support import near

KINDS = {
    "polars": pl.from_pandas,
    "table": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "series": lambda frame: dict(frame.items()),
    "polars columns": lambda frame: pl.from_pandas(frame).to_dict(),
    "arrow columns": lambda frame: {name: pa.array(values) for name, values in frame.items()},
}


@pytest.fixture
def mixed(data):
    frame = data.assign(
        code=data.w.astype("Int64"),
        answer=(data.u > 2).astype("boolean"),
        band=pd.Categorical(data.h),
        money=[Decimal(f"{value:.2f}") for value in data.u],
        small=data.z.astype(np.float32),
        day=pd.to_datetime(data.site % 3, unit="D"),
        moment=pd.to_datetime(data.site % 2, unit="D", utc=True).dt.tz_convert("Asia/Tokyo"),
    )
    for row, name in enumerate(["x", "g", "code", "answer", "band", "money"]):
        frame.loc[row, name] = None
    return frame


@pytest.mark.parametrize("kind", KINDS)
def test_every_dtype_reads_as_in_pandas(mixed, kind):
    formula = "y ~ x + g + C(code) + answer + band + money + small + C(day) + C(moment)"
    got, want = glmfit.logit(formula, KINDS[kind](mixed)), glmfit.logit(formula, mixed)
    assert got.params.to_dict() == near(want.params.to_dict(), 1e-12)
    assert got.n_dropped == 6
    assert want.predict(KINDS[kind](mixed)).tolist() == near(want.predict(mixed).tolist(), 1e-12)


def test_only_the_used_columns_are_converted(data):
    class Unreadable:
        def __array__(self, *_, **__):
            raise AssertionError("It was read.")

    want = glmfit.logit("y ~ x", data).llf
    assert glmfit.logit("y ~ x", {"y": list(data.y), "other": Unreadable(), "x": data.x.to_numpy()}).llf == want
    nested = pl.from_pandas(data).with_columns(pair=pl.concat_list("x", "z"))
    assert glmfit.logit("y ~ x", nested).llf == want
    with pytest.raises(glmfit.DataError, match="holds lists"):
        glmfit.logit("y ~ pair", nested)


def test_polars_categories(data):
    frame = pl.from_pandas(data).with_columns(
        pl.col("g").cast(pl.Enum(["c", "a", "b"])), pl.col("site").cast(str).cast(pl.Categorical)
    )
    assert glmfit.ordinal("g ~ x", frame).params.index.tolist() == ["x", "c|a", "a|b"]
    assert glmfit.logit("y ~ site", frame).params.index[1:3].tolist() == ["site[T.1]", "site[T.10]"]


@pytest.mark.parametrize("kind", ["table", "batch"])
def test_intervals_in_arrow(data, kind):
    data = data.assign(band=pd.cut(data.u, [1, 2, 3, 5]))
    got, want = (glmfit.logit("y ~ band", given) for given in (KINDS[kind](data), data))
    assert got.params.to_dict() == want.params.to_dict()
    assert got.n_dropped == want.n_dropped > 0


def test_an_arrow_table_s_pandas_index_is_no_predictor(data):
    table = pa.Table.from_pandas(data[["y", "x"]].sample(frac=1, random_state=0))
    assert glmfit.logit("y ~ .", table).params.index.tolist() == ["Intercept", "x"]


def test_series_in_a_dict_are_matched_by_index(data):
    want = glmfit.logit("y ~ x", data)
    assert glmfit.logit("y ~ x", {"y": data.y, "x": data.x[::-1]}).llf == want.llf
    assert want.predict({"x": data.x[5:8]}).index.tolist() == [5, 6, 7]
    with pytest.raises(glmfit.DataError, match="no value for the rows labelled"):
        glmfit.logit("y ~ x", {"y": data.y[1:], "x": data.x[:-1]})


def test_arrays_go_by_position_whatever_the_index(data):
    shuffled = data.sample(frac=1, random_state=0)
    want = glmfit.logit("y ~ x", shuffled, freq_weights="w").llf
    for weights in (shuffled.w.tolist(), pl.Series(shuffled.w), pa.array(shuffled.w)):
        assert glmfit.logit("y ~ x", shuffled, freq_weights=weights).llf == want
    assert glmfit.logit("y ~ x", {"y": shuffled.y, "x": shuffled.x.tolist()}, freq_weights=shuffled.w).llf == want


def test_a_dict_of_single_values_is_one_row(data):
    fit = glmfit.logit("y ~ x + g", data)
    assert fit.predict({"x": data.x[0], "g": data.g[0]}).tolist() == near([fit.predict()[0]], 1e-12)
    assert len(glmfit.logit("y ~ 1", data).predict({"x": [1, 2, 3]})) == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y": [0, 1, 1], "x": [1, 2]}, "differ in length"),
        ({"y": [0, 1], "x": np.eye(2)}, "has shape"),
        (pl.LazyFrame({"y": [0, 1], "x": [1, 2]}), "collect a lazy frame"),
        (np.eye(2), "not ndarray"),
    ],
)
def test_bad_data_are_refused(given, message):
    with pytest.raises(glmfit.DataError, match=message):
        glmfit.logit("y ~ x", given)
