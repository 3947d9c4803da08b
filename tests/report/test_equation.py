"""Predictions are computed from the text of an equation alone, one row at a time, with nothing but `math`."""

import math

import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import near

CUTOFF, POINTS = 0.25, {"a": 1.0, "b": 2.5, "c": 7.0}


def computed(text, rows, names=("risk",), **given):
    program, found = compile(text, "equation", "exec"), []
    for row in rows.astype(object).where(rows.notna(), None).to_dict("records"):
        scope = vars(math) | row | given
        exec(program, scope)
        found.append([scope[name] for name in names])
    return np.squeeze(found)


@pytest.fixture
def wider(data):
    """Rows within and beyond the range of the fit's."""
    return pd.concat([data[:40], data[40:80].assign(x=data.x * 3, u=data.u * 1.5)])


@pytest.mark.filterwarnings("ignore:.*extrapolated:glmfit.DataWarning")
@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x + g * h + flag:z",
        "0 + g + g:x",
        "C(g, Sum) * C(w, Poly) + C(h, Treatment('lo'))",
        "center(x) * standardize(z) + I(center(u) ** 2)",
        "poly(x, 4) + poly(z, 2, raw=True):h + poly(u, degree=3, raw=True)",
        "rcs(x, 5) * h + rcs(log(u), 3)",
        "bs(x, df=6) + bs(z, degree=1, knots=[0]) * g + bs(u, degree=0, knots=[2])",
        "bs(x, knots=[0, 0, 1]) + ns(u, df=3) * h + ns(z, df=1)",
        "cr(x, df=4, constraints='center') + cc(u, df=4, constraints='center')",
        "te(cr(x, df=3), cr(z, df=3), constraints='center')",
        "np.log1p(u) + I(x - x.mean()) + I(z / u) + np.maximum(x, CUTOFF) + z.clip(lower=-1) + np.clip(z, 0, 1)",
        "I(x > CUTOFF) + I((z > 0) & ~(g == 'a')) + np.where(u > 2, u, 0) + g.isin(['a', 'b']) + I(-x):I(2 - z)",
        "pd.cut(x, [-np.inf, -0.12345, 1, np.inf]) + pd.cut(w, [1, 2, 4], right=False, labels=['few', 'many'])",
        "g.map(POINTS) + h.str.upper() + C(w > 1) + I((x > 0).astype(int)) + z.between(0, 1)",
        "x + offset(log(u) - 1) + offset(z)",
    ],
)
def test_every_kind_of_term(data, wider, terms):
    fit = glmfit.logit(f"y ~ {terms}", data)
    assert computed(fit.equation(), wider) == near(fit.predict(wider).to_numpy(), 1e-8)


@pytest.mark.parametrize(
    "terms",
    [
        "x.fillna(x.median()) + x.isna() + C(g, missing='unknown')",
        "rcs(x.fillna(0), 3) + C(g, min_count=20, missing='unknown')",
        "np.where(np.isnan(x), 0, x) + C(g.str.upper(), min_count=50, missing='unknown')",
        "C(pd.cut(x, [-9, 0, 9]), missing='unknown') + C(site, min_count=15)",
        "C(x > 0, missing='unknown') + g.fillna('none')",
    ],
)
def test_gaps_and_pooled_levels(data, terms):
    gaps = data.assign(
        x=data.x.mask(data.index % 7 == 0), g=data.g.mask(data.index < 30).mask(data.index > 284, "rare")
    )
    fit = glmfit.logit(f"y ~ {terms}", gaps)
    assert computed(fit.equation(), gaps) == near(fit.predict().to_numpy(), 1e-8)


def test_ordered_categories_are_compared_by_their_order(data):
    graded = data.assign(g=pd.Categorical(data.g, ["c", "a", "b"], ordered=True))
    fit = glmfit.logit("y ~ I(g >= 'a')", graded)
    assert computed(fit.equation(), graded) == near(fit.predict().to_numpy(), 1e-8)


@pytest.mark.parametrize(
    ("outcome", "family", "link"),
    [("y", "binomial", link) for link in ("probit", "cloglog", "cauchit")]
    + [("size", "gamma", link) for link in ("log", "identity", "inverse")]
    + [("size", "inverse_gaussian", "inverse_squared"), ("count", "quasipoisson", "sqrt")],
)
def test_every_link(data, outcome, family, link):
    fit = glmfit.glm(f"{outcome} ~ z + g", data, family, link)
    name = "risk" if outcome == "y" else "mean"
    assert computed(fit.equation(), data[:20], [name]) == near(fit.predict()[:20].to_numpy(), 1e-8)


@pytest.mark.parametrize(
    "fitted",
    [
        lambda d: glmfit.multinomial("w ~ x + g", d),
        lambda d: glmfit.one_vs_rest("w ~ x + g", d),
        lambda d: glmfit.ordinal("w ~ bs(x, df=4) + C(g, Sum) + offset(z / 4)", d),
        lambda d: glmfit.ordinal("w ~ x", d, link="cloglog"),
        lambda d: glmfit.elastic_net("w ~ x + g + z", d, "multinomial", alpha=0.01),
    ],
)
def test_several_classes(data, fitted):
    fit = fitted(data)
    assert computed(fit.equation(), data[:20], ["p_1", "p_2", "p_3"]) == near(fit.predict()[:20].to_numpy(), 1e-8)


def test_changed_and_saved_fits(data, tmp_path):
    fit = glmfit.logit("y ~ rcs(x, 4) + g", data)
    lasso = glmfit.elastic_net("y ~ h + x + log(u)", data, alpha=0.06)
    pooled = glmfit.logit("y ~ x + z", data.assign(z=data.z.mask(data.index < 30)), missing="impute")
    for one in (fit.shrink("heuristic"), fit.correct_intercept(prevalence=0.1), lasso, pooled):
        one.save(tmp_path / "fit.json")
        assert glmfit.load(tmp_path / "fit.json").equation() == one.equation()
        assert computed(one.equation(), data[:20]) == near(one.predict(data[:20]).to_numpy(), 1e-8)
    assert computed(lasso.equation(), data[["x"]]) == near(lasso.predict().to_numpy(), 1e-8)


def test_rounding_keeps_the_knots_and_costs_little(data):
    dated = data.assign(year=2000 + 5 * data.x, income=np.exp(10 + 2 * data.z))
    fit = glmfit.logit("y ~ rcs(year, [1991.2345, 2000, 2008]) + bs(income, df=6) + poly(u, 3)", dated)
    assert "1991.2345" in fit.equation(digits=2)
    assert computed(fit.equation(digits=7), dated) == pytest.approx(fit.predict().to_numpy(), abs=1e-3)


def test_names_and_labels_stay_text(data):
    label = "b')\nraise SystemExit #"
    odd = data.rename(columns={"x": "weight (kg)", "z": "lp", "flag": "exp"}).replace({"g": {"b": label}})
    fit = glmfit.glm("count ~ `weight (kg)` + lp + exp + g", odd, "quasipoisson", exposure=odd.u.to_numpy())
    text = fit.equation()
    assert "# weight_kg is the column 'weight (kg)'." in text and "# exp_ is the column 'exp'." in text
    rows = odd.rename(columns={"weight (kg)": "weight_kg", "exp": "exp_", "u": "exposure"})
    assert computed(text, rows, ["mean"]) == near(fit.predict().to_numpy(), 1e-8)


def test_a_function_of_ones_own_keeps_its_name(data):
    def damped(x):
        return x / (1 + abs(x))

    fit = glmfit.logit("y ~ damped(x)", data)
    assert "# damped is as in the formula." in fit.equation()
    assert computed(fit.equation(), data, damped=damped) == near(fit.predict().to_numpy(), 1e-8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: glmfit.glm("count ~ x | g", d, "quasipoisson").equation(), "effects of its groups"),
        (lambda d: glmfit.logit("y ~ x.rank()", d).equation(), "other rows"),
        (lambda d: glmfit.logit("y ~ I(2 * poly(x, 2))", d).equation(), "cannot write out"),
        (lambda d: glmfit.logit("y ~ x", d).equation(0), "significant digits"),
    ],
)
def test_what_cannot_be_written_is_refused(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(data)


@pytest.mark.filterwarnings("ignore::glmfit.DataWarning")
@pytest.mark.parametrize(
    "terms",
    [
        "x + g + C(site) + sick",
        "C(g, min_count=20) + C(site, min_count=15) + I(x > 0)",
        "C(g, missing='unk') + x.fillna(0) + x.isna() + C(site, missing='unk')",
        "C(g, min_count=20, missing='unk') + C(site, min_count=15, missing='unk') + np.maximum(0, x)",
        "I(g == 'a') + pd.cut(x, [-9, 0, 9])",
        "I(x.fillna(0) * (g == 'a')) + C(pd.cut(x, [-9, -1.5, 0, 9]), min_count=35, missing='unk')",
        "C(g.map(POINTS).fillna(0), min_count=20) + bs(x, degree=0, knots=[0])",
    ],
)
def test_an_odd_value_gets_the_prediction_or_no_number(data, terms):
    g = data.g.mask(data.index < 30).mask(data.index > 284, "rare")
    data = data.assign(g=g, x=data.x.mask(data.index % 7 == 3), sick=data.flag > 0)
    fit, common = glmfit.logit(f"y ~ {terms}", data), int(data.site.mode()[0])
    odd = {
        "g": [None, np.nan, "", "A", " a", "new", "."],
        "x": [None, np.nan, 20.0],
        "site": [None, np.nan, f"0{common}", 99],
        "sick": [None, np.nan, 2],
    }
    for name, value in ((name, value) for name, values in odd.items() for value in values):
        row = {"x": 0.5, "g": "b", "site": common, "sick": True} | {name: value}
        try:
            expected = fit.predict(pd.DataFrame([row]))[0]
        except glmfit.DataError:
            expected = np.nan
        try:
            exec(fit.equation(), scope := vars(math) | row)
        except (ValueError, TypeError):
            scope = {"risk": np.nan}
        # A plain factor's level must be written exactly.
        if not (value == " a" and terms.startswith("x + g") and np.isnan(scope["risk"])):
            assert scope["risk"] == near(expected, 1e-8), (name, value)
