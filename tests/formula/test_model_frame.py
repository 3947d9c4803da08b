import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import near


@pytest.mark.parametrize("labels", [("no", "yes"), (" N", "y "), ("False", "TRUE"), (False, True), ("0", "1")])
def test_plain_outcomes_need_no_event(data, labels):
    fit = glmfit.logit("y ~ x", data.assign(y=[labels[v] for v in data.y]))
    assert fit.params["x"] == near(glmfit.logit("y ~ x", data).params["x"])


@pytest.mark.parametrize(
    ("labels", "event"), [((2, 1), 1), (("ill", "well"), "well"), (("yes", "no"), "No"), ((1, 0), 0)]
)
def test_the_event_is_the_one_named(data, labels, event):
    fit = glmfit.logit("y ~ x", data.assign(y=[labels[v] for v in data.y]), event=event)
    assert fit.params["x"] == near(glmfit.logit("y ~ x", data).params["x"])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("h ~ x", {}, "event='lo'"),
        ("h ~ x", {"event": "high"}, "Did you mean 'hi'"),
        ("g ~ x", {"event": "a"}, "multinomial"),
        ("I(u / 4) ~ x", {}, "quasibinomial"),
        ("I(u > 9) ~ x", {}, "nothing to model"),
        ("w ~ x", {"trials": np.full(300, 2)}, "more than the trials"),
        ("y ~ x", {"freq_weights": "u"}, "prob_weights"),
        ("y ~ x", {"prob_weights": "x"}, "0 or more"),
        ("y ~ x", {"offset": [1, 2]}, "2 values for 300 rows"),
        ("y ~ x", {"offset": pd.Series([1, 2])}, "no value for the rows"),
        ("y ~ log(x)", {}, r"log\(x\) is infinite or undefined"),
        ("y ~ pd.cut(u, [1, 2, 3])", {}, "has no value"),
        ("y ~ log(g)", {}, "holds labels"),
        ("y ~ I(u > 0)", {}, "only the level"),
    ],
)
def test_errors_name_their_cause(data, formula, options, message):
    with pytest.raises(glmfit.DataError, match=message):
        glmfit.logit(formula, data, **options)


@pytest.mark.parametrize(
    "typed",
    [
        lambda v: "n/a" if v == 3 else str(v),
        lambda v: "n/a" if v == 3 else str(v % 2),
        lambda v: "pending" if v == 3 else v,
        lambda v: f"{v % 3},5",
        lambda v: f"${v:,.2f}",
        lambda v: f"1 {v:03} €",
        lambda v: f"{v}%",
        lambda v: f"{v} kg",
        lambda v: f"2020-01-{v + 1:02}",
        lambda v: pd.Timestamp(2020, 1, v + 1).date(),
    ],
)
def test_numbers_and_dates_as_text_need_c(data, typed):
    frame = data.assign(dose=data.site.map(typed))
    with pytest.raises(glmfit.DataError, match=r"'dose'.*C\(dose\)"):
        glmfit.glm("size ~ dose", frame, "gaussian")
    assert len(glmfit.glm("size ~ C(dose)", frame, "gaussian").params) == frame.dose.nunique()


@pytest.mark.parametrize("labels", [["0", "1", "2+"], [0, 1, "2+"], ["1st", "2nd", "3rd"], ["<5", "5-9", "10+"]])
def test_a_few_labels_with_digits_are_a_factor(data, labels):
    fit = glmfit.logit("y ~ kind", data.assign(kind=[labels[w - 1] for w in data.w]))
    assert fit.llf == near(glmfit.logit("y ~ C(w)", data).llf)


def test_decimals_and_blanks_in_an_object_column(data):
    frame = data.assign(x=pd.Series([" ", *map(Decimal, data.x[1:])], dtype=object))
    assert glmfit.logit("y ~ x", frame).params["x"] == near(glmfit.logit("y ~ x", data[1:]).params["x"])


def test_labels_that_differ_in_case_stay_apart(data):
    with pytest.warns(glmfit.DataWarning, match="'AA' and 'Aa' and 'aa'") as caught:
        fit = glmfit.logit("y ~ g", data.assign(g=data.g.map({"a": "AA", "b": "Aa", "c": "aa"})))
    assert (len(fit.params), caught[0].filename) == (3, __file__)


def test_one_mask_comes_before_levels_and_knots(data):
    frame = data.assign(x=data.x.where(data.g != "a"), h=data.h.where(data.index > 4, ""))
    formula = "y ~ x + g + h + bs(u, df=4) + I(z - z.mean())"
    fit, clean = glmfit.logit(formula, frame), frame[frame.x.notna() & (frame.h != "")]
    assert fit.params.to_dict() == near(glmfit.logit(formula, clean).params.to_dict())
    assert (fit.nobs, fit.n_dropped) == (len(clean), len(frame) - len(clean))
    assert f"x {frame.x.isna().sum()}" in str(fit)
    with pytest.raises(glmfit.DataError, match="'h' in 5 rows"):
        glmfit.logit(formula, frame, missing="raise")


@pytest.mark.parametrize("rows", [300, 200_000])
def test_an_identifier_is_refused(rows):
    frame = pd.DataFrame({"y": np.arange(rows) % 2, "patient": [f"P{i}" for i in range(rows)]})
    with pytest.raises(glmfit.DataError, match=r"patient.*identifier"):
        glmfit.logit("y ~ .", frame)


def test_too_wide_an_interaction_is_named():
    row = np.arange(10_000)
    with pytest.raises(glmfit.DataError, match=r"C\(a\):C\(b\) makes"):
        glmfit.logit("y ~ C(a) * C(b)", {"y": row % 2, "a": row % 997, "b": row % 991})


def test_a_misread_file_shows_its_columns(data):
    with pytest.raises(glmfit.FormulaError, match=r"'y;x'.*sep="):
        glmfit.logit("y ~ x", pd.read_csv(io.StringIO(data[["y", "x"]].to_csv(sep=";", index=False))))


def test_the_frame_and_the_fit_are_independent(data):
    def spoil(values):
        values += 1
        return values

    frame, cut = data.astype({"g": "category"}), [0.0]
    fit = glmfit.logit("y ~ x + g + z:h + spoil(u) + I(x > cut[0])", frame, prob_weights="w")
    pd.testing.assert_frame_equal(frame, data.astype({"g": "category"}))
    before = fit.marginal_effects().to_frame()
    frame.loc[:, ["x", "z", "u", "w"]], frame.loc[:, "g"], cut[0] = 1, "a", 9
    pd.testing.assert_frame_equal(fit.marginal_effects().to_frame(), before)


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]", object])
def test_long_identifiers_stay_apart_beside_a_missing_one(data, dtype):
    frame = data.assign(site=pd.Series([None, *(10**17 + data.site[1:]).tolist()], dtype=dtype))
    assert list(glmfit.logit("y ~ x", frame, cluster="site").bse) == near(
        list(glmfit.logit("y ~ x", data[1:], cluster="site").bse)
    )


def test_both_unicode_spellings_are_one_label(data):
    frame = data.assign(town=np.where(data.flag, "Bern", np.where(data.x > 0, "Z\u00fcrich", "Zu\u0308rich")))
    assert list(glmfit.logit("y ~ town", frame).params.index) == ["Intercept", "town[T.Z\u00fcrich]"]


def test_events_without_trials_are_refused(data):
    with pytest.raises(glmfit.DataError, match="more than the trials"):
        glmfit.logit("y ~ x", data, trials=data.w - 1)
    assert glmfit.logit("w ~ x", data, trials=5).llf == near(glmfit.logit("cbind(w, 5 - w) ~ x", data).llf)
