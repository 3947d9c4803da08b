import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import near


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x**2", r"I\(x\*\*2\)"),
        ("y ~ log(u)**3", r"I\(log\(u\)\*\*3\)"),
        ("y ~ x * x", r"I\(x\*\*2\)"),
        ("y ~ I(x^2)", r"I\(x\*\*2\)"),
        ("y ~ (x + z)^2", r"\(a \+ b\)\*\*2"),
        ("y ~ x / 10", r"I\(x / 10\)"),
        ("y ~ x - z", "removes nothing"),
        ("y ~ . - sight", "removes nothing"),
        ("y ~ x:(1 | site)", "stands alone"),
        ("y ~ x + y", "is the outcome"),
        ("x + z", "no outcome"),
        ("y ~ 0", "no terms"),
        ("y ~ factor(g)", r"Write C\(x\)"),
        ("y ~ Site", "Did you mean 'site'"),
        ("y ~ log(Site)", "Did you mean 'site'"),
        ("y ~ g:offset(x)", "offset cannot"),
        ("y ~ g + offset(x) - offset(x)", "offset cannot be subtracted"),
        ("y + flag + w ~ x", "successes"),
        ("y ~ C(w, Treatment(2 + 2))", "not among the levels"),
    ],
)
def test_what_would_be_misread_is_refused(data, formula, message):
    with pytest.raises(glmfit.FormulaError, match=message):
        glmfit.logit(formula, data)


def test_coefficients_come_in_formula_order_with_main_effects_first(data):
    assert list(glmfit.logit("y ~ (x + h)**2 + z", data).params.index) == [
        "Intercept",
        "x",
        "h[T.lo]",
        "z",
        "x:h[T.lo]",
    ]


def test_dot_leaves_out_the_outcome_and_the_options(data):
    fit = glmfit.logit("y ~ . - z - w", data[["x", "y", "z", "w", "site", "g"]], freq_weights="w", cluster="site")
    assert list(fit.params.index) == ["Intercept", "x", "g[T.b]", "g[T.c]"]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("body mass (kg)", "`body mass (kg)`"),
        ("body mass", "Q('body mass')"),
        ("class", "class"),
        ("lambda", "I(lambda + 0)"),
        ("Sepal.Length", "Sepal.Length"),
        ("Sepal.Length", "I(Sepal.Length + 0)"),
        ("µg", "I(µg + 0)"),
        ("C", "C"),
        ("log", "I(log + 0 * log(u))"),
        ("a`b", "`a``b`"),
        ("x^2", "`x^2`"),
        (7, "`7`"),
    ],
)
def test_awkward_names(data, name, written):
    want, frame = glmfit.logit("y ~ x", data).params["x"], data.rename(columns={"x": name})
    assert glmfit.logit(f"y ~ {written}", frame).params.iloc[1] == near(want)
    assert glmfit.logit("y ~ .", frame[["y", name]]).params[str(name)] == near(want)


def test_a_name_is_never_run(data, tmp_path):
    name = f"open({str(tmp_path / 'ran')!r}, 'w')"
    fit = glmfit.logit("y ~ .", data[["y", "x"]].rename(columns={"x": name}))
    assert list(fit.marginal_effects().to_frame().term) == [name]
    assert not list(tmp_path.iterdir())


def test_a_name_with_spaces_is_shown_in_back_ticks(data):
    with pytest.raises(glmfit.FormulaError, match="`birth weight`"):
        glmfit.logit("y ~ birth weight", data.rename(columns={"x": "birth weight"}))


def test_only_a_used_duplicate_column_is_refused(data):
    frame = pd.concat([data, data.z], axis=1)
    assert glmfit.logit("y ~ x", frame).nobs == len(data)
    with pytest.raises(glmfit.DataError, match="2 columns named 'z'"):
        glmfit.logit("y ~ z", frame)


def test_thousands_of_terms():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1700, 1501))).add_prefix("v")
    assert len(glmfit.glm("v0 ~ " + " + ".join(frame.columns[1:]), frame, "gaussian").params) == 1501
