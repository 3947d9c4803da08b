import numpy as np
import pandas as pd
import pytest

import glmfit
from glmfit.models import working_columns
from glmfit.objectives.objective import Point
from glmfit.solvers.newton import newton
from tests.support import near, simulated


def test_two_by_two_table():
    fit = glmfit.logit("y ~ x", {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]}, freq_weights=[11, 4, 5, 9])
    assert fit.params["x"] == near(np.log(11 * 9 / (4 * 5)), 1e-12)
    assert fit.bse["x"] == near(np.sqrt(1 / 11 + 1 / 4 + 1 / 5 + 1 / 9), 1e-8)


@pytest.mark.parametrize("start", [[30, -30], [0, 700], {"x": 1}, [-1e4, 0]])
def test_a_far_start_reaches_the_same_maximum(data, start):
    assert list(glmfit.logit("y ~ x", data, start=start).params) == near(list(glmfit.logit("y ~ x", data).params), 1e-9)


def test_one_step_from_an_earlier_fit(data):
    small = glmfit.logit("y ~ x", data)
    with pytest.warns(glmfit.ConvergenceWarning, match="1 iteration"):
        fit = glmfit.logit("y ~ x + z", data, start=small, max_iter=1)
    x, p = fit.design_matrix().to_numpy(), small.predict().to_numpy()
    step = np.linalg.solve(x.T * (p * (1 - p)) @ x, x.T @ (data.y - p))
    assert list(fit.params) == near(np.append(small.params, 0) + step, 1e-10)
    assert not fit.converged and fit.bse.isna().all() and "did not converge" in str(fit)


def test_history_rises(data):
    history = glmfit.logit("y ~ x + g", data).history
    assert (np.diff(history.value) > -1e-10).all() and history.decrement.iloc[-1] < 1e-13
    assert len(glmfit.logit("y ~ x + g", data, tol=1e-3).history) < len(history)


LARGE = simulated(120_000)
SHAPES = {
    "plain": LARGE,
    "sorted": LARGE.sort_values(["y", "g", "x"]),
    "rare events": LARGE.assign(y=LARGE.y * (LARGE.index % 300 == 0)),
    "rare level": LARGE.assign(g=LARGE.g.where(LARGE.index % 15_000 != 7, "rare")),
    "outliers": LARGE.assign(x=LARGE.x.where(LARGE.index != 5, 1e4)),
    "separated": LARGE.assign(g=LARGE.g.where((LARGE.index % 3000 != 7) | (LARGE.y == 0), "rare")),
}


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")
@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize("shape", SHAPES)
def test_shortcuts_on_large_data_give_the_result_of_plain_irls(shape, link, monkeypatch):
    fast = glmfit.glm("y ~ x + z + g", SHAPES[shape], "binomial", link)
    monkeypatch.setattr(working_columns, "_SMALL", np.inf)
    plain = glmfit.glm("y ~ x + z + g", SHAPES[shape], "binomial", link)
    assert fast.converged and fast.method == plain.method == ("firth" if shape == "separated" else "ml")
    assert ((fast.params - plain.params).abs() < 1e-5 * plain.bse).all()
    pd.testing.assert_series_equal(fast.bse, plain.bse, rtol=1e-5, atol=0)


def test_a_value_whose_rounding_hides_the_last_gains_still_leads_to_the_maximum():
    class Noisy:
        """A quadratic whose value, but not its score, has an error that happens to favour the start."""

        scale, curvature_cost, is_exact = 1000.0, 0.0, False

        def __call__(self, coef, curvature):
            return Point(coef, -(coef @ coef) / 2 + 1e-4 * (coef[0] == 1e-3), -coef, 1.5 * np.eye(1))

    found = newton(Noisy(), np.array([1e-3]))
    assert found.converged and abs(found.coef[0]) < 1e-6
