"""Terms that fill or test missing values, and terms that read neighbouring rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import near


def zeroed(values):
    return values.fillna(0)


def labelled(values):
    return values.fillna("z")


def starts_with_a(values):
    return values.str.startswith("a", na=False)


def dummies(values):
    return pd.get_dummies(values, dummy_na=True, drop_first=True)


def dummies_of_known(values):
    return pd.get_dummies(values, dummy_na=False, drop_first=True)


def is_na_or_a(values):
    return values.isin(("na", "a"))


def is_high(values):
    return np.where(values > 0, 1, 0)


def zeroed_if_high(values, other):
    return values.fillna(0) * (other > 0)


def previous(values):
    return np.append(0, values[:-1])


@pytest.fixture
def holed(data):
    gap, other = data.index % 7 == 2, data.index % 4 == 2
    return data.assign(
        m=data.x.mask(gap),
        n=data.z.mask(other),
        k=(data.site % 3).astype("Int64").mask(gap),
        text=data.g.mask(gap),
        kind=data.g.astype("category").mask(gap),
        yes=(data.x > 0).astype("boolean").mask(gap),
    )


def assert_same_fit(fit, clean, frame):
    assert list(fit.params) == near(list(clean.params))
    assert fit.predict(frame).dropna().to_dict() == near(clean.predict().to_dict())


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("m.fillna(0)", lambda d: d.m.fillna(0)),
        ("np.nan_to_num(m)", lambda d: d.m.fillna(0)),
        ("np.where(pd.isna(m), 0, m)", lambda d: d.m.fillna(0)),
        ("m.where(m.notna(), 0)", lambda d: d.m.fillna(0)),
        ("m.mask(np.isnan(m), n)", lambda d: d.m.fillna(d.n)),
        ("np.select([m.notna()], [m], 0)", lambda d: d.m.fillna(0)),
        ("m.replace(np.nan, 0)", lambda d: d.m.fillna(0)),
        ("zeroed(m)", lambda d: d.m.fillna(0)),
        ("m.combine_first(n)", lambda d: d.m.fillna(d.n)),
        ("np.fmax(m, n)", lambda d: d[["m", "n"]].max(axis=1)),
        ("m.fillna(m.median())", lambda d: d.m.fillna(d.m.median())),
        ("center(m.fillna(1))", lambda d: d.m.fillna(1) - d.m.fillna(1).mean()),
        ("np.nan_to_num(center(m))", lambda d: (d.m - d.m.mean()).fillna(0)),
        ("m.isnull()", lambda d: d.m.isna()),
        ("I(m.notna() & (m > 0))", lambda d: d.m > 0),
        ("k.fillna(9)", lambda d: d.k.fillna(9)),
        ("C(k.fillna(9))", lambda d: d.k.fillna(9).astype("category")),
        ("text.fillna('z')", lambda d: d.text.fillna("z")),
        ("C(kind.fillna('z'))", lambda d: d.text.fillna("z")),
        ("kind.where(kind.notna(), 'z')", lambda d: d.text.fillna("z")),
        ("np.where(m != m, 0, m)", lambda d: d.m.fillna(0)),
        ("labelled(kind)", lambda d: d.text.fillna("z")),
        ("yes.fillna(False)", lambda d: d.m > 0),
        ("text.str.contains('a', na=False)", lambda d: d.text == "a"),
        ("kind.str.startswith('a', na=True)", lambda d: d.text.fillna("a") == "a"),
        ("text.str.upper().str.endswith('A', na=False)", lambda d: d.text == "a"),
        ("starts_with_a(text)", lambda d: d.text == "a"),
        ("I(text.str.contains('a', na=False) * n)", lambda d: (d.text == "a") * d.n),
        ("text.str.contains('a')", lambda d: (d.text == "a").mask(d.text.isna())),
        ("is_na_or_a(text)", lambda d: (d.text == "a").mask(d.text.isna())),
        ("I(m > 0)", lambda d: (d.m > 0).mask(d.m.isna())),
        ("is_high(m)", lambda d: (d.m > 0).mask(d.m.isna())),
        ("I(m.fillna(n) > 0)", lambda d: (d.m.fillna(d.n) > 0).mask(d.m.isna() & d.n.isna())),
        ("I(m.fillna(0) * (n > 0))", lambda d: (d.m.fillna(0) * (d.n > 0)).mask(d.n.isna())),
        ("zeroed_if_high(m, n)", lambda d: (d.m.fillna(0) * (d.n > 0)).mask(d.n.isna())),
    ],
)
def test_a_term_is_missing_only_where_it_leaves_a_gap(holed, tmp_path, term, column):
    fit, clean = glmfit.logit(f"y ~ {term}", holed), glmfit.logit("y ~ c", holed.assign(c=column(holed)))
    assert_same_fit(fit, clean, holed)
    fit.save(tmp_path / "model.json")
    loaded = glmfit.load(tmp_path / "model.json", globals())
    assert_same_fit(loaded, clean, holed)
    assert list(loaded.predict(holed[9:10]).dropna()) == near(list(clean.predict().reindex([9]).dropna()))
    assert np.isfinite(fit.marginal_effects().to_frame().estimate).all()


@pytest.mark.parametrize(
    ("term", "clean"),
    [
        ("pd.get_dummies(text, dummy_na=True, drop_first=True)", "text.fillna('z')"),
        ("dummies(kind)", "text.fillna('z')"),
        ("pd.get_dummies(text, dummy_na=False, drop_first=True)", "text"),
        ("dummies_of_known(kind)", "text"),
        ("text.str.startswith('a', False)", "I(text.fillna('z') == 'a')"),
        ("text.str.cat(h, na_rep='z')", "text.fillna('z') * h"),
        ("m.to_numpy(na_value=0)", "m.fillna(0)"),
        ("m.rank(na_option='bottom')", "m.fillna(99).rank()"),
        ("pd.concat([m, n], axis=1).max(axis=1, skipna=True)", "np.fmax(m, n)"),
    ],
)
def test_an_argument_for_missing_values_is_honoured(holed, term, clean):
    fit, want = glmfit.logit(f"y ~ {term}", holed), glmfit.logit(f"y ~ {clean}", holed)
    assert (fit.nobs, fit.llf) == (want.nobs, near(want.llf))


def test_effects_of_a_filled_number_are_those_of_the_filled_column(holed):
    fit = glmfit.logit("y ~ log(m.fillna(1) + 9) + m.isna()", holed)
    clean = glmfit.logit("y ~ log(m + 9) + gap", holed.assign(m=holed.m.fillna(1), gap=holed.m.isna()))
    want = clean.marginal_effects("m").to_frame().estimate.item()
    for new in (None, holed):
        assert fit.marginal_effects("m", new=new).to_frame().estimate.item() == near(want)


@pytest.mark.parametrize("term", ["I((m > 0).fillna(True))", "pd.get_dummies(m > 0, dummy_na=True)"])
def test_a_fill_that_comes_too_late_is_refused(holed, term):
    with pytest.raises(glmfit.FormulaError, match="Fill the column first"):
        glmfit.logit(f"y ~ {term}", holed)


def test_another_term_still_needs_the_column(holed):
    assert glmfit.logit("y ~ m.fillna(0) + I(m > 0)", holed).nobs == holed.m.count()


def test_outcomes_offsets_and_partitions_are_filled_too(holed):
    formula, frame = "y.fillna(0) ~ z + offset(m.fillna(0))", holed.assign(y=holed.y.mask(holed.y == 0))
    want = glmfit.logit("y ~ z + offset(m)", holed.assign(m=holed.m.fillna(0)))
    for given in (frame, dd.from_pandas(frame, 3)):
        assert glmfit.logit(formula, given, missing="raise").llf == near(want.llf)


def test_partitions_honour_an_argument_for_missing_values(holed):
    fit = glmfit.logit("y ~ text.str.contains('a', na=False)", dd.from_pandas(holed, 3), missing="raise")
    assert fit.llf == near(glmfit.logit("y ~ c", holed.assign(c=holed.text == "a")).llf)


@pytest.mark.parametrize(
    "term", ["x.shift(1, fill_value=0)", "x.cumsum()", "x.diff().fillna(0)", "m.ffill()", "previous(x)"]
)
def test_a_lag_never_skips_a_row(holed, term):
    lagged = holed.assign(c=eval(term, globals(), dict(holed)))
    assert glmfit.logit(f"y ~ {term}", holed).llf == near(glmfit.logit("y ~ c", lagged).llf)
    for formula, options in ((f"y ~ {term} + n", {}), (f"y ~ {term}", {"var_weights": holed.site % 2})):
        with pytest.raises(glmfit.FormulaError, match="order of the rows"):
            glmfit.logit(formula, holed, **options)


def test_ranks_are_of_the_rows_used(holed):
    assert glmfit.logit("y ~ x.rank() + n", holed).llf == near(
        glmfit.logit("y ~ x.rank() + n", holed.dropna(subset="n")).llf
    )


@pytest.mark.parametrize("cause", ["y", "w"])
def test_a_level_of_rows_that_were_left_out_scores_nan(data, tmp_path, cause):
    frame = data.assign(g=data.g.mask(data.index == 4, "hidden"), w=1.0, y=data.y * 1.0)
    frame.loc[4, cause] = np.nan if cause == "y" else 0
    fit = glmfit.logit("y ~ x + g", frame, var_weights="w")
    fit.save(tmp_path / "model.json")
    assert "hidden" not in (tmp_path / "model.json").read_text()
    for model in (fit, glmfit.load(tmp_path / "model.json")):
        with pytest.warns(glmfit.DataWarning, match="no prediction for 1 row"):
            assert model.predict(frame).dropna().to_dict() == near(fit.predict().to_dict())
        with pytest.raises(glmfit.DataError, match="typo"):
            model.predict(frame[:3].assign(g="typo"))
