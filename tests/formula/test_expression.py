import pickle
from math import log  # noqa: F401  A caller's log must not hide the one that takes columns.

import numpy as np
import pandas as pd
import patsy
import pytest

import glmfit
from tests.support import near


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I(x / np.std(x))",
        "I(x > x.median())",
        "bs(x, knots=np.quantile(x, [0.3, 0.6]))",
        "poly(x, 3)",
        "log(u)",
    ],
)
def test_a_row_scores_the_same_in_any_batch(data, term):
    fit = pickle.loads(pickle.dumps(glmfit.logit(f"y ~ {term}", data)))
    assert fit.predict(data[5:6]).item() == near(fit.predict()[5], 1e-12)


def zscore(values):
    return (values - values.mean()) / values.std()


@pytest.mark.parametrize(
    "term", ["x.rank()", "pd.qcut(x, 4)", "zscore(x)", "I(zscore(x) > 0)", "x.groupby(g).transform('mean')"]
)
def test_a_term_that_depends_on_other_rows_fits_but_never_predicts(data, term):
    fit = glmfit.logit(f"y ~ {term}", data)
    for call in (lambda: fit.predict(data[:9]), fit.marginal_effects):
        with pytest.raises(glmfit.FormulaError, match="center"):
            call()


def test_a_callers_array_never_stands_in_for_a_column(data):
    age = data.x.to_numpy()  # noqa: F841
    for formula in ("y ~ age", "y ~ I(age * z)", "y ~ data.x", "y ~ I(data['x'])"):
        with pytest.raises(glmfit.FormulaError, match="no column"):
            glmfit.logit(formula, data)


def test_integers_neither_overflow_nor_lose_their_operators(data):
    frame = data.assign(t=data.site * 10**11, other=(data.x > 0) * 1)
    assert glmfit.logit("y ~ I(t**2)", frame).llf == near(glmfit.logit("y ~ I(site**2)", frame).llf)
    assert glmfit.logit("y ~ I(flag & other)", frame).llf == near(glmfit.logit("y ~ flag:other", frame).llf)


def test_poly_is_orthonormal_with_the_signs_of_r(birthwt):
    x = glmfit.logit("low ~ poly(age, 2)", birthwt).design_matrix().to_numpy()[:, 1:]
    powers = np.linalg.qr(np.vander(birthwt.age - birthwt.age.mean(), 3, increasing=True))
    assert x == pytest.approx((powers[0] * np.sign(powers[1].diagonal()))[:, 1:], abs=1e-12)


@pytest.mark.parametrize(
    "term",
    [
        "I(x > x.median())",
        "center(x)",
        "standardize(x)",
        "poly(x, 2)",
        "bs(x, df=5)",
        "cr(x, df=3, constraints='center')",
    ],
)
def test_transforms_learn_from_frequency_weights(data, term):
    repeated = glmfit.logit(f"y ~ {term}", data.loc[data.index.repeat(data.w - 1)])
    assert list(glmfit.logit(f"y ~ {term}", data, freq_weights=data.w - 1).params) == near(list(repeated.params))


def test_natural_splines_go_on_as_straight_lines(data):
    fit, new = glmfit.logit("y ~ 0 + cr(u, df=4)", data), data[:3].assign(u=[-3, 2, 11])
    (want,) = patsy.build_design_matrices([patsy.dmatrix("0 + cr(u, df=4)", data).design_info], new)
    with pytest.warns(glmfit.DataWarning, match="extrapolated to -3.0, 11.0"):
        assert fit.predict(new, scale="link").to_numpy() == near(np.asarray(want) @ fit.params.to_numpy(), 1e-9)


class FromLeast:
    def memorize_chunk(self, x):
        self.least = np.min(x)

    def memorize_finish(self):
        pass

    def transform(self, x):
        return x - self.least


def test_a_callers_stateful_transform(data):
    from_least = patsy.stateful_transform(FromLeast)  # noqa: F841
    fit = glmfit.logit("y ~ from_least(x)", data)
    assert fit.predict(data[:1]).item() == near(glmfit.logit("y ~ x", data).predict()[0])


def test_an_ordered_column_keeps_its_order_in_new_data(data):
    grade = pd.Categorical(data.g.map({"a": "mid", "b": "low", "c": "high"}), ["low", "mid", "high"], ordered=True)
    fit = glmfit.logit("y ~ I(grade >= 'mid')", data.assign(grade=grade))
    assert fit.predict({"grade": ["high"]}).item() == near(data.y[data.g != "b"].mean())
    effects = fit.marginal_effects().to_frame().estimate
    assert list(effects) == near([data.y[data.g != "b"].mean() - data.y[data.g == "b"].mean()])


@pytest.mark.parametrize("term", ["I(flag + other)", "I(flag - other)", "I(flag + (x > 0))", "I(~flag)"])
def test_booleans_and_their_numbers_mean_the_same(data, term):
    numbers = data.assign(other=(data.x > 0) * 1)
    first, second = (glmfit.logit(f"y ~ {term}", f) for f in (numbers, numbers.astype({"flag": bool, "other": bool})))
    assert first.params.to_dict() == near(second.params.to_dict())


@pytest.mark.parametrize("term", ["I(v >= 0.7)", "pd.cut(v, [-1, 0.7, 2])", "C(v)"])
def test_float32_is_cut_where_it_was_typed(data, term):
    frame = data.assign(v=data.site / 10)
    fit = glmfit.glm(f"size ~ {term}", frame.astype({"v": "float32"}), "gaussian")
    assert list(fit.predict(frame)) == near(list(glmfit.glm(f"size ~ {term}", frame, "gaussian").predict()))
