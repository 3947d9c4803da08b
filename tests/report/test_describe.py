import datetime
import itertools
import pickle

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import glmfit
from glmfit import DataError, describe
from tests.support import cell, near


def line(table, start):
    return " ".join(next(row for row in str(table).splitlines() if row.strip().startswith(start)).split())


def mahalanobis(p, q):
    p, q = p[1:], q[1:]
    covariance = (np.diag(p) - np.outer(p, p) + np.diag(q) - np.outer(q, q)) / 2
    return np.sqrt((p - q) @ np.linalg.solve(covariance, p - q))


def test_summaries_are_those_of_each_group(birthwt):
    table, smokers = describe(birthwt, by="smoke"), birthwt[birthwt.smoke == "yes"]
    assert cell(table, "sd_yes", variable="age") == near(smokers.age.std())
    assert cell(table, "mean", variable="age") == near(birthwt.age.mean())
    assert cell(table, "q3_yes", variable="lwt") == near(smokers.lwt.quantile(0.75))
    assert cell(table, "percent_yes", variable="race", level="white") == near(100 * 52 / 74)
    assert line(table, "age") == "age, mean (SD) 23.2 (5.3) 23.4 (5.5) 22.9 (5.0) 0.091"
    assert line(table, "ht") == "ht, n (%) 12 (6.3) 7 (6.1) 5 (6.8) 0.027"
    assert line(table, "lwt").startswith("lwt, median (IQR) 121 (110–140)")
    assert line(describe(-birthwt[["lwt"]]), "lwt") == "lwt, median (IQR) -121 (-140 to -110)"


def test_a_table_of_three_arms_is_not_split(birthwt):
    assert describe(birthwt, by="race").to_latex().count("toprule") == 1


@pytest.mark.parametrize("by", ["smoke", "race"])
def test_differences_are_averaged_over_pairs_of_groups(birthwt, by):
    birthwt["visits"] = birthwt.ftv.clip(upper=2)
    table, groups = describe(birthwt, ["age", "visits", "ui"], by), [part for _, part in birthwt.groupby(by)]
    pairs = list(itertools.combinations(groups, 2))
    ages = [abs(a.age.mean() - b.age.mean()) / np.sqrt((a.age.var() + b.age.var()) / 2) for a, b in pairs]
    assert cell(table, "smd", variable="age") == near(np.mean(ages))
    for name in ("visits", "ui"):
        shares = [[part[name].value_counts(normalize=True).sort_index().to_numpy() for part in pair] for pair in pairs]
        assert cell(table, "smd", variable=name, level=1) == near(np.mean([mahalanobis(*pair) for pair in shares]))


def test_groups_that_share_nothing_differ_infinitely_and_constants_not_at_all():
    data = pd.DataFrame({"arm": list("aaabbbb"), "site": list("xyxzzwz"), "dose": 0.1, "unit": "mg"})
    table = describe(data, by="arm")
    assert table.to_frame().groupby("variable").smd.first().to_dict() == {"site": np.inf, "dose": 0, "unit": 0}
    assert len(table.plot().get_yticks()) == 3
    plt.close("all")


def test_frequency_weights_repeat_rows(data):
    data = data.drop(columns="site").assign(w=data.w - 1, x=data.x.mask(data.z > 1))
    repeated = data.loc[data.index.repeat(data.w)].drop(columns="w")
    found, expected = describe(data, by="g", freq_weights="w"), describe(repeated, by="g")
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    assert f"Left out for weight 0: {(data.w == 0).sum()} rows" in str(found)


def test_sampling_weights_give_weighted_moments_whatever_their_scale(data):
    tables = [describe(data, ["x", "size", "g"], "h", prob_weights=scale * data.u) for scale in (1, 1e-6)]
    part = data[data.h == "hi"]
    mean = np.average(part.x, weights=part.u)
    variance = np.average((part.x - mean) ** 2, weights=part.u) * len(part) / (len(part) - 1)
    assert (cell(tables[0], "mean_hi", variable="x"), cell(tables[0], "sd_hi", variable="x")) == near(
        (mean, variance**0.5)
    )
    assert cell(tables[0], "n_hi", level="a") == near(part.u[part.g == "a"].sum())
    assert line(tables[0], "Effective").split()[3] == f"{part.u.sum() ** 2 / (part.u**2).sum():.1f}"
    pd.testing.assert_frame_equal(
        *(table.to_frame().filter(regex="^(smd|mean|sd|median|q|percent)") for table in tables)
    )


def test_saturated_propensity_weights_balance_exactly(data):
    weights = 1 / data.groupby(["g", "h"]).x.transform("size") * data.groupby("g").x.transform("size")
    before, after = describe(data, ["g", "x"], "h"), describe(data, ["x", "g"], "h", prob_weights=weights)
    assert cell(after, "smd", level="a") == pytest.approx(0, abs=1e-12)
    ax = after.plot(before.plot())
    drawn = [dict(zip(points.get_ydata(), points.get_xdata())) for points in ax.lines if points.get_marker() != "None"]
    assert [points["x"] for points in drawn] == near([cell(table, "smd", variable="x") for table in (before, after)])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["Unweighted", "Weighted"]
    plt.close("all")


@pytest.fixture
def saved():
    return pd.DataFrame(
        {
            "arm": ["a", "b", "a", "b", "a", None],
            "age": pd.array([30, 41, None, 55, 62, 70], "Int64"),
            "ill": pd.array([True, None, False, True, True, False], "boolean"),
            "note": ["x ", "y", "", "x", None, "y"],
            "grade": pd.Categorical(["low", "high", "low", None, "mid", "low"], ["low", "mid", "high"], ordered=True),
            "seen": pd.to_datetime(["2020-01-01", "2020-01-11", None, "2020-01-21", "2020-01-05", "2021-01-01"]),
            "stay": pd.to_timedelta([1, 2, 3, None, 10, 4], "D"),
            "empty": np.nan,
        }
    )


def test_missing_values_are_counted(saved):
    table = describe(saved, by="arm")
    assert "Left out for a missing arm: 1 of 6 rows" in str(table)
    assert [cell(table, name, variable="age") for name in ("n", "missing_a", "mean")] == [4, 1, 47]
    assert [cell(table, name, variable="note", level="x") for name in ("n", "missing")] == [2, 2]
    assert cell(table, "percent", variable="ill", level=True) == 75
    assert table.to_frame().query("variable == 'grade'").level.tolist() == ["low", "mid", "high"]
    assert cell(table, "missing", variable="empty") == 5
    assert cell(table, "median", variable="stay") == 2.5
    assert line(describe(saved[:5], "seen"), "seen") == "seen, median (IQR) 2020-01-08 (2020-01-04 to 2020-01-13)"


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
        lambda data: data.assign(seen=data.seen.dt.date),
        lambda data: data.assign(seen=data.seen.astype("date32[pyarrow]")),
        lambda data: data.assign(seen=data.seen.dt.tz_localize("Asia/Tokyo")),
        lambda data: data.assign(seen=data.seen.dt.to_period("D"), age=data.age.astype(object)),
    ],
)
def test_the_storage_changes_nothing(saved, convert):
    saved = saved.drop(columns="grade")
    assert str(describe(convert(saved), by="arm")) == str(describe(saved, by="arm"))


def test_times_of_day_are_labels():
    assert describe({"at": [datetime.time(9), datetime.time(9), datetime.time(8)]}).to_frame().n.tolist() == [1, 2]


def test_identifiers_are_left_out_unless_named(data):
    data = data[["x"]].assign(row=range(300), patient_id=7 * data.site, name=[f"n{k}" for k in range(300)], paid=data.u)
    table = describe(data)
    assert table.to_frame().variable.tolist() == ["x", "paid"]
    assert "row (an identifier), patient_id (an identifier), name (300 different labels)" in table.to_html()
    assert cell(describe(data, "row"), "mean") == 149.5
    with pytest.raises(DataError, match="300 different labels"):
        describe(data, "name")
    assert len(describe(data, "name", summary={"name": "count"}).to_frame()) == 300


def test_summaries_labels_and_digits_can_be_chosen(birthwt, tmp_path):
    labels = {"lwt": "Weight <lb>", ("ht", 1): "Yes", ("ht", 0): "No", ("low", 1): "Low"}
    table = describe(birthwt, ["lwt", "ptl", "ht"], "low", summary="mean", labels=labels, digits=2)
    assert line(table, "Weight").startswith("Weight <lb>, mean (SD) 129.81 (30.58)")
    assert line(table, "ptl").startswith("ptl, mean (SD) 0.20")
    assert line(table, "No ").startswith("No 177 (93.65)")
    assert line(table, "Overall") == "Overall low = 0 Low SMD"
    assert line(table, "N ") == "N 189 130 59"
    assert "Weight &lt;lb&gt;" in table.to_html() and "129.81" in table.to_latex() and "129.81" in table.to_markdown()
    table.to_docx(tmp_path / "one.docx")
    assert str(pickle.loads(pickle.dumps(table))) == str(table)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"weights": "w"}, TypeError, "ambiguous"),
        ({"variables": ["sise"]}, glmfit.FormulaError, "Did you mean 'size'"),
        ({"variables": []}, DataError, "No column"),
        ({"variables": ["g"], "by": "g"}, ValueError, "both"),
        ({"by": "x"}, DataError, "300 values"),
        ({"by": ["g", "h"]}, ValueError, "one column"),
        ({"summary": {"g": "mean"}}, DataError, "holds labels"),
        ({"summary": {"q": "mean"}}, ValueError, "not a variable"),
        ({"summary": "mode"}, ValueError, "not one of"),
        ({"prob_weights": "x"}, DataError, "0 or more"),
        ({"freq_weights": "u"}, DataError, "whole numbers"),
        ({"prob_weights": np.zeros(300)}, DataError, "nothing to describe"),
        ({"labels": {"q": "Q"}}, ValueError, "no variable of the table"),
    ],
)
def test_bad_options_are_refused(data, options, error, words):
    with pytest.raises(error, match=words):
        describe(data, **options)


def test_bad_data_are_refused(data):
    with pytest.raises(DataError, match="holds inf"):
        describe(data.assign(x=data.x.mask(data.z > 1, np.inf)))
    with pytest.raises(DataError, match="no rows"):
        describe(data[:0])
    with pytest.raises(NotImplementedError, match="Dask"):
        describe(dd.from_pandas(data, 2))
    with pytest.raises(ValueError, match="by="):
        describe(data).plot()
