import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import near


def test_one_row_out_for_each_row_in(data):
    fit = glmfit.logit("y ~ x + g", data)
    new = data.assign(x=data.x.where(data.index != 1), g=data.g.where(data.index != 2, " ")).set_axis([7] * len(data))
    want = fit.predict().where(~data.index.isin([1, 2]))
    assert list(fit.predict(new[["g", "x"]])) == near(list(want)) == list(fit.predictions(new).to_frame().estimate)
    assert fit.predict(new).index.equals(new.index) and fit.predict(new[:0]).empty


def test_levels_are_matched_by_value(data):
    frame = data.assign(kind=data.w.map({1: "1", 2: "2", 3: "3+"}), on=data.flag == 1)
    fit = glmfit.logit("y ~ C(site) + kind + on", frame)
    row = frame[frame.w == 2][:1]
    for change in ({"site": row.site * 1.0}, {"site": row.site.astype(str)}, {"kind": 2}, {"on": row.flag}):
        assert fit.predict(row.assign(**change)).item() == near(fit.predict(row).item(), 1e-14)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(g="B"), "not seen: 'B'. Did you mean 'b'"),
        (lambda d: d.assign(x="tall"), "was numbers in the fit"),
        (lambda d: d.assign(x=np.inf), "infinite"),
        (lambda d: d.drop(columns="x"), "no column 'x'"),
        (lambda d: d.iloc[0], "data.loc"),
    ],
)
def test_bad_new_data(data, change, message):
    with pytest.raises(glmfit.DataError, match=message):
        glmfit.logit("y ~ x + g", data).predict(change(data))


def test_an_exposure_given_as_values_must_be_given_again(data):
    fit = glmfit.glm("count ~ x", data, "poisson", exposure=data.u)
    with pytest.raises(glmfit.DataError, match="exposure="):
        fit.predict(data)
    pd.testing.assert_series_equal(fit.predict(data, exposure="u"), fit.predict())
    assert list(fit.predict(data, exposure=2 * data.u)) == near(list(2 * fit.predict()))


def test_an_impossible_risk_is_no_prediction(data):
    fit = glmfit.glm("y ~ flag + u", data, "binomial", "log")
    far = {"flag": [-100, 0], "u": [1, 1]}
    for call in (lambda: fit.predict(far), lambda: fit.predictions(at={"flag": [-100, 0]}).to_frame().estimate):
        with pytest.warns(glmfit.DataWarning, match="out of range"):
            assert list(call().isna()) == [True, False]


def test_a_new_exposure_never_changes_a_predictor(data):
    with pytest.raises(ValueError, match="both the exposure and a predictor"):
        glmfit.glm("count ~ u", data, "poisson", exposure="u").predict(data, exposure=1)
    fit = glmfit.glm("count ~ x", data, "poisson", exposure="u")
    assert list(fit.predict(data, exposure=1)) == near(list(fit.predict() / data.u))


@pytest.mark.parametrize("model", [glmfit.multinomial, glmfit.ordinal])
@pytest.mark.parametrize("x", [-3000, -60, 0.5, 60, 3000])
def test_a_class_that_rounds_to_certain_keeps_its_interval(data, model, x):
    new = pd.DataFrame({"x": [x]})
    want = glmfit.logit("y ~ x", data).predictions(new).to_frame()
    found = model("y ~ x", data).predictions(new).to_frame().query("outcome == 1")
    columns = ["estimate", "conf_low", "conf_high"]
    assert found[columns].notna().all(axis=None)
    assert found[columns].to_numpy() == near(want[columns].to_numpy(), 1e-5)


@pytest.mark.parametrize("model", [glmfit.multinomial, glmfit.one_vs_rest, glmfit.ordinal])
def test_far_rows_have_intervals_for_every_class(data, model):
    fit = model("grade ~ x", data.assign(grade=data["count"].clip(0, 2)))
    found = fit.predictions(pd.DataFrame({"x": [-5000, 100, 5000]})).to_frame()
    assert ((found.conf_low <= found.estimate) & (found.estimate <= found.conf_high)).all()


def test_a_known_groups_risk_that_rounds_to_one_keeps_its_interval(data):
    fit, new = glmfit.logit("y ~ x + (1 | site)", data), pd.DataFrame({"x": [70.0], "site": 3})
    low = fit.predictions(new).to_frame().conf_low.item()
    # So far out, nearly all the error is the slope's.
    assert -np.log1p(-low) == near(fit.predict(new, "link").item() - 1.96 * 70 * fit.bse["x"], 0.01)
