import numpy as np
import pytest

import glmfit
from glmfit.inference.r_squared import r_squared
from tests.support import near


@pytest.mark.parametrize("has_intercept", [True, False])
def test_r_squared_is_that_of_least_squares(data, has_intercept):
    columns = np.column_stack([data.x, data.u, *([np.ones(len(data))] if has_intercept else [])])
    residual = np.linalg.lstsq(columns, data.z, rcond=None)[1][0]
    total = np.sum((data.z - (data.z.mean() if has_intercept else 0)) ** 2)
    adjusted = 1 - residual / (len(data) - columns.shape[1]) / (total / (len(data) - has_intercept))
    fit = glmfit.glm("z ~ x + u" if has_intercept else "z ~ 0 + x + u", data, "gaussian")
    assert list(r_squared(fit._model)) == near([1 - residual / total, adjusted])


def test_other_models_have_none(data):
    assert np.isnan(r_squared(glmfit.logit("y ~ x", data)._model)).all()
