"""subset= gives the fit to the rows that were cut beforehand, and says what it left out."""

import numpy as np
import pandas as pd
import pytest

import glmfit


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=600), "age": rng.integers(5, 80, 600), "set": np.arange(600) // 10})
    frame["y"] = (rng.random(600) < 1 / (1 + np.exp(-frame.x))).astype(int)
    frame["grade"] = rng.integers(0, 3, 600)
    frame["job"] = np.where(frame.age < 20, "at school", rng.choice(["desk", "field"], 600))
    return frame.assign(adult=frame.age >= 20).set_axis(rng.permutation(600))


CALLS = {
    "logit": lambda d, **o: glmfit.logit("y ~ rcs(age, 3) + job", d, **o).params,
    "probit": lambda d, **o: glmfit.probit("y ~ x + job", d, **o).bse,
    "glm": lambda d, **o: glmfit.glm("grade ~ standardize(age)", d, "poisson", **o).params,
    "multinomial": lambda d, **o: glmfit.multinomial("grade ~ x + job", d, **o).params,
    "one_vs_rest": lambda d, **o: glmfit.one_vs_rest("grade ~ x + job", d, **o).params,
    "ordinal": lambda d, **o: glmfit.ordinal("grade ~ x + job", d, **o).params,
    "conditional": lambda d, **o: glmfit.conditional_logit("y ~ x + job", d, "set", **o).params,
    "crude": lambda d, **o: glmfit.crude_and_adjusted("y ~ x + job", d, **o).to_frame()["estimate"],
    "lasso": lambda d, **o: glmfit.elastic_net("y ~ x + job", d, folds=3, **o).params,
    "gee": lambda d, **o: glmfit.logit("y ~ x + job", d, cluster="set", correlation="exchangeable", **o).bse,
    "absorbed": lambda d, **o: glmfit.glm("grade ~ x + job | set", d, "poisson", **o).params,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_model_fits_the_rows_of_the_subset(data, call):
    pd.testing.assert_series_equal(call(data, subset=data.age >= 20), call(data[data.adult]))


def test_a_name_a_series_in_any_order_an_array_and_a_flag_agree(data):
    want = glmfit.logit("y ~ x", data[data.adult])
    for subset in ("adult", data.adult.sort_index(), data.adult.to_numpy(), list(data.adult), data.adult.astype(int)):
        fit = glmfit.logit("y ~ x", data, subset=subset)
        pd.testing.assert_series_equal(fit.predict(), want.predict())
    assert "adult" not in "".join(glmfit.logit("y ~ .", data[["y", "x", "adult"]], subset="adult").params.index)


def test_rows_outside_are_counted_apart_from_incomplete_ones(data, tmp_path):
    gaps = data.assign(x=data.x.mask(data.age % 10 == 0), w=np.where(data.adult, 1, -1))
    fit = glmfit.logit("y ~ x", gaps, subset="adult", freq_weights="w")
    inside, lacking = data.adult.sum(), gaps.x[data.adult].isna().sum()
    fit.save(tmp_path / "fit.json")
    for text in (str(fit), str(glmfit.load(tmp_path / "fit.json"))):
        assert f"Outside the subset: {600 - inside} of 600 rows" in text
        assert f"missing values: {lacking} of {inside} rows" in text
        assert "weight 0" not in text
    assert len(fit.predict(data[["x"]])) == 600


def test_a_row_of_unknown_membership_is_incomplete(data):
    adult = data.age.astype("Int64").mask(data.age > 70) >= 20
    fit = glmfit.logit("y ~ x", data, subset=adult)
    assert fit.nobs == data.age.between(20, 70).sum()
    assert f"(subset {(data.age > 70).sum()})" in str(fit)
    with pytest.raises(glmfit.DataError, match="subset"):
        glmfit.logit("y ~ x", data, subset=adult, missing="raise")


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ("age", "true or false"),
        ("job", "true or false"),
        ("age >= 20", "Pass a condition"),
        (np.arange(600), "true or false"),
        ([True, False], "2 values for 600 rows"),
        (np.zeros(600, bool), "false in every row"),
    ],
)
def test_a_subset_that_marks_no_rows_is_refused(data, subset, message):
    with pytest.raises((glmfit.DataError, glmfit.FormulaError), match=message):
        glmfit.logit("y ~ x", data, subset=subset)


def test_partitions_may_lie_wholly_outside(data):
    dd = pytest.importorskip("dask.dataframe")
    parts = dd.from_pandas(data.sort_values("age").reset_index(drop=True), npartitions=8)
    want = glmfit.logit("y ~ x + job", data[data.adult]).params
    for subset in ("adult", parts.age >= 20):
        pd.testing.assert_series_equal(glmfit.logit("y ~ x + job", parts, subset=subset).params, want)
