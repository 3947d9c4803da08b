import mpmath
import numpy as np
import pytest

import glmfit
from tests.support import near


def test_calendar_powers_give_the_fit_of_centred_ones(data):
    data = data.assign(t=data.site + 2000.0)
    raw = glmfit.logit("y ~ t + I(t**2) + I(t**3)", data)
    centred = glmfit.logit("y ~ site + I(site**2) + I(site**3)", data)
    assert (raw.params.iloc[3], raw.bse.iloc[3]) == near((centred.params.iloc[3], centred.bse.iloc[3]))
    ours, theirs = (fit.predictions().to_frame().std_error.to_numpy() for fit in (raw, centred))
    assert ours == near(theirs, 1e-5)


def test_collinearity_that_no_single_pivot_shows(data):
    data = data.assign(a=data.x + 500, b=500 * data.x + data.z)
    fit = glmfit.glm("size ~ a + b", data, "gaussian")
    with mpmath.workdps(50):
        x = mpmath.matrix(fit.design_matrix().to_numpy().tolist())
        want = [float(((x.T * x) ** -1)[j, j]) for j in range(3)]
    assert list(fit.bse**2 / fit.dispersion) == near(want, 1e-9)


@pytest.mark.parametrize(
    ("formula", "aliased", "message"),
    [
        ("y ~ x + z + I(x - 3 * z) + u", "I(x - 3 * z)", "combination of x, z"),
        ("y ~ I(0 * x + 7) + x", "I(0 * x + 7)", "is constant"),
        ("y ~ x + I(0 * z)", "I(0 * z)", "is 0 in every row"),
        ("y ~ I(1.7e12 + 1e8 * x) + x", "x", "combination"),
        ("y ~ g + I(g == 'b')", "I(g == 'b')[T.True]", r"g\[T.b\]"),
    ],
)
def test_the_later_column_is_aliased(data, formula, aliased, message):
    with pytest.warns(glmfit.DataWarning, match=message):
        fit = glmfit.logit(formula, data)
    assert list(fit.params.index[fit.params.isna()]) == [aliased]
    assert fit.df_resid == len(data) - len(fit.params) + 1


def test_many_nested_levels(data):
    data = data.loc[data.index.repeat(10)].assign(town=np.arange(3000) % 200)
    with pytest.warns(glmfit.DataWarning, match="more"):
        nested = glmfit.glm("size ~ C(town // 10) + C(town)", data, "gaussian")
    assert nested.params.isna().sum() == 19
    assert nested.deviance == near(glmfit.glm("size ~ C(town)", data, "gaussian").deviance, 1e-10)


@pytest.mark.parametrize(
    ("model", "formula", "options", "message"),
    [
        (glmfit.glm, "x ~ 0 + I(z * 0)", {"family": "gaussian"}, r"z \* 0\) is 0 in every row.*Keep the intercept"),
        (glmfit.multinomial, "g ~ 0 + I(z * 0)", {}, "0 in every row"),
        (glmfit.one_vs_rest, "g ~ 0 + I(z * 0)", {}, "0 in every row"),
        (glmfit.conditional_logit, "y ~ I(site * 2)", {"strata": "site"}, "varies within strata"),
    ],
)
def test_a_model_of_rank_0_is_refused(data, model, formula, options, message):
    with pytest.raises(glmfit.DataError, match=message):
        model(formula, data, **options)


def test_a_term_is_tested_against_a_model_of_rank_0(data):
    with pytest.warns(glmfit.DataWarning, match="Aliased"):
        fit = glmfit.logit("y ~ 0 + x + I(z * 0)", data)
    assert fit.anova().to_frame().statistic.iloc[0] == pytest.approx(2 * (fit.llf - len(data) * np.log(0.5)))
