"""Batches as they come: new levels, rare ones, missing ones, and columns that a lasso has no use for."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import cell, near


@pytest.fixture
def messy(data):
    """g has the rare levels r0 to r4 in its first 20 rows, and is missing in the next 25."""
    rare = "r" + (data.index.to_series() % 5).astype(str)
    return data.assign(g=data.g.mask(data.index < 20, rare).mask((data.index >= 20) & (data.index < 45)))


def reloaded(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    return glmfit.load(tmp_path / "fit.json")


@pytest.mark.parametrize("dtype", ["str", "category"])
@pytest.mark.parametrize(
    "term", ["g", "x:g", "C(g, Sum)", "g.str.upper()", "g.map({'a': 1.0, 'b': 2.0, 'c': 5.0}).astype(float)"]
)
def test_a_new_level_costs_only_its_own_row(data, term, dtype, tmp_path):
    fit = glmfit.logit(f"y ~ z + {term}", data.astype({"g": dtype}))
    new = data[:5].assign(g=["a", "new", "b", None, "c"])
    with pytest.raises(glmfit.DataError):
        fit.predict(new)
    expected = fit.predict(new.drop(1)).reindex(new.index).tolist()
    for one in (fit, reloaded(fit, tmp_path)):
        with pytest.warns(glmfit.DataWarning, match=r"1 row with a level .* \(g: 'new'\)"):
            assert one.predict(new, unseen="nan").tolist() == near(expected)
            assert one.predictions(new, unseen="nan").to_frame().estimate.tolist() == near(expected)
            assert one.predict_class(new, unseen="nan").isna().tolist() == np.isnan(expected).tolist()


def test_a_new_category_is_not_taken_for_a_missing_one(data):
    graded = data.assign(g=pd.Categorical(data.g.mask(data.index < 30), ordered=True))
    fit = glmfit.logit("y ~ I(g.fillna('a') >= 'b')", graded)
    with pytest.warns(glmfit.DataWarning, match="'new'"):
        assert fit.predict({"g": ["b", "new", None]}, unseen="nan").isna().tolist() == [False, True, False]


def test_a_batch_may_be_all_new_all_known_or_lazy(data):
    fit = glmfit.logit("y ~ x + g", data)
    assert fit.predict(data, unseen="nan").equals(fit.predict(data))
    with pytest.warns(glmfit.DataWarning):
        assert fit.predict(data.assign(g="new"), unseen="nan").isna().all()
        lazy = dd.from_pandas(data.assign(g=data.g.mask(data.index == 7, "new")), npartitions=3)
        assert np.flatnonzero(fit.predict(lazy, unseen="nan").compute().isna()).tolist() == [7]


def test_a_level_of_dropped_rows_gives_nan_by_default(data):
    gaps = data.assign(g=data.g.mask(data.index == 0, "lost"), x=data.x.mask(data.index == 0))
    with pytest.warns(glmfit.DataWarning, match="only in rows"):
        assert glmfit.logit("y ~ x + g", gaps).predict({"x": [0, 0], "g": ["lost", "a"]}).isna().tolist() == [1, 0]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
@pytest.mark.parametrize("column", ["g", "g.str.lower()"])
def test_rare_new_and_missing_levels_have_their_own_means(messy, column, dtype, tmp_path):
    # Before pandas 3, a cast to "str" spells a gap as "nan".
    typed = messy.assign(g=messy.g.astype(dtype).where(messy.g.notna()))
    fit = glmfit.logit(f"y ~ C({column}, min_count=10, missing='unknown')", typed)
    assert fit.nobs == len(messy) and [name.split("[")[1] for name in fit.params.index[1:]] == [
        "T.b]",
        "T.c]",
        "T.unknown]",
        "T.(other)]",
    ]
    expected = [messy.y[:20].mean(), messy.y[:20].mean(), messy.y[20:45].mean(), messy.y[messy.g == "b"].mean()]
    for one in (fit, reloaded(fit, tmp_path), pickle.loads(pickle.dumps(fit))):
        assert one.predict({"g": ["r1", "new", None, "b"]}).tolist() == near(expected)
        assert one.predict({"g": [np.nan]}).tolist() == near(expected[2:3])
    assert "r1" not in (tmp_path / "fit.json").read_text()


def test_tables_are_those_of_the_recoded_column(messy):
    recoded = messy.assign(g=messy.g.fillna("d").replace(r"r\d", "e", regex=True))
    fit = glmfit.logit("y ~ x + C(g, min_count=10, missing='unknown')", messy)
    plain = glmfit.logit("y ~ x + g", recoded)
    for call in ("odds_ratios", "marginal_effects", "risk_ratios"):
        assert list(getattr(fit, call)().to_frame().estimate) == near(list(getattr(plain, call)().to_frame().estimate))
    assert cell(fit.predictions(at={"g": "r1"}), "estimate") == near(cell(plain.predictions(at={"g": "e"}), "estimate"))


def test_counts_are_of_single_rows_across_partitions(messy):
    formula = "y ~ C(g, min_count=8)"
    repeated = messy.loc[messy.index.repeat(messy.w)].reset_index(drop=True)
    expected = glmfit.logit(formula, repeated, firth=True).params
    # Each rare level has four rows, which stand for eight.
    assert len(expected) == 8
    grouped = messy.assign(events=messy.y * messy.w)
    for fit in (
        glmfit.logit(formula, messy, freq_weights="w", firth=True),
        glmfit.logit(formula.replace("y ~", "events ~"), grouped, trials="w", firth=True),
        glmfit.logit(formula.replace("y ~", "cbind(events, w - events) ~"), grouped, firth=True),
        glmfit.logit(formula, dd.from_pandas(repeated, npartitions=30), firth=True),
    ):
        assert fit.params.to_dict() == near(expected.to_dict(), 1e-5)


def test_numbers_keep_their_order_beside_the_missing_level(data):
    codes = data.assign(k=data.g.map({"a": 2, "b": 10, "c": 1}).mask(data.index < 40))
    for column in (codes.k, codes.k.astype("Int64")):
        fit = glmfit.logit("y ~ C(k, missing='a')", codes.assign(k=column))
        assert [name.split("T.")[1].removesuffix(".0]").strip("]") for name in fit.params.index[1:]] == ["2", "10", "a"]
        assert fit.predict({"k": [np.nan, 10]}).tolist() == near([data.y[:40].mean(), data.y[codes.k == 10].mean()])


@pytest.mark.parametrize("code", ["x > 0", "np.where(x > 0, 'hi', 'lo')", "pd.cut(x, [-9, 0, 9])"])
def test_code_is_missing_where_its_input_is(data, code):
    fit = glmfit.logit(f"y ~ C({code}, missing='unknown')", data.assign(x=data.x.mask(data.index < 40)))
    assert fit.predict({"x": [np.nan, -1]}).tolist() == near([data.y[:40].mean(), data.y[40:][data.x <= 0].mean()])


def test_an_order_of_levels_need_not_list_the_added_ones(messy):
    fit = glmfit.logit("y ~ C(g, levels=['c', 'b', 'a'], min_count=10, missing='?')", messy)
    assert [name.split("T.")[1] for name in fit.params.index[1:]] == ["b]", "a]", "?]", "(other)]"]


def test_a_level_of_dropped_rows_is_pooled_too(messy):
    gaps = messy.assign(g=messy.g.mask(messy.index == 50, "lost"), x=messy.x.mask(messy.index == 50))
    risks = glmfit.logit("y ~ x + C(g, min_count=10)", gaps).predict({"x": [0, 0], "g": ["lost", "r0"]})
    assert risks[0] == near(risks[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: glmfit.logit("y ~ C(g, min_count=5)", d).predict({"g": ["new"]}), "no pooled estimate"),
        (lambda d: glmfit.logit("y ~ C(g, min_count=500)", d), "Lower min_count"),
        (lambda d: glmfit.logit("y ~ C(g, min_count=0.05)", d), "whole number"),
        (lambda d: glmfit.logit("y ~ C(g, missing=True)", d), "name of the level"),
        (lambda d: glmfit.multinomial("C(g, min_count=5) ~ x", d), "for predictors"),
        (lambda d: glmfit.logit("y ~ g", d).predict(d, unseen="zero"), "unseen="),
        (lambda d: glmfit.logit("y ~ g", d).predictions(d, by="g", unseen="nan"), "single rows"),
    ],
)
def test_bad_requests(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(data)


@pytest.mark.parametrize(("outcome", "family"), [("y", "binomial"), ("I(y + (x > 1))", "multinomial")])
def test_a_lasso_needs_only_what_it_selected(data, outcome, family, tmp_path):
    fit = glmfit.elastic_net(f"{outcome} ~ h + log(u) + x + z + h:u", data, family, alpha=0.06)
    assert {"x"} <= set(fit.selected) <= {"x", "z"}
    for one in (fit, reloaded(fit, tmp_path)):
        for new in (data[["x", "z"]], data.assign(h="new", u=np.nan)):
            assert one.predict(new).to_numpy() == near(fit.predict().to_numpy())
    with pytest.raises(glmfit.DataError, match="'x'"):
        fit.predict(data[["z"]])


def test_a_lasso_that_selected_nothing_scores_every_row(data):
    fit = glmfit.elastic_net("y ~ x + g", data, alpha=5)
    assert fit.predict(data[["site"]][:3]).tolist() == near([data.y.mean()] * 3)
