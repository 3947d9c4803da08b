"""Every solver must find the maximum that IRLS finds, or say that it has not."""

import numpy as np
import pytest

import glmfit
from glmfit.models.glm.likelihood import GlmLikelihood
from tests.support import dataset, near, simulated

SOLVERS = ["lbfgs", "bfgs", "cg", "gd", "sgd"]
ROWS = simulated().assign(big=lambda d: 1e6 * d.x + 1e9, tiny=lambda d: 1e-7 * d.z, huge=lambda d: 10**6 * d["count"])
MODELS = {
    "correlated columns": lambda **k: glmfit.logit(
        "participation ~ income + age + I(age ** 2) + education * foreign", dataset("swisslabor"), **k
    ),
    "bad scales and weights": lambda **k: glmfit.logit("y ~ big + tiny + g", ROWS, freq_weights="w", **k),
    "no intercept": lambda **k: glmfit.logit("y ~ 0 + u + g", ROWS, **k),
    "intercept only": lambda **k: glmfit.logit("y ~ 1", ROWS, offset="x", **k),
    "far start": lambda **k: glmfit.logit("y ~ x + z", ROWS, start=[30, -40, 50], **k),
    "firth": lambda **k: glmfit.logit("y ~ x + g", ROWS, firth=True, **k),
    "cloglog": lambda **k: glmfit.glm("y ~ x + g", ROWS, "binomial", "cloglog", **k),
    "huge counts": lambda **k: glmfit.glm("huge ~ x + g", ROWS, "poisson", exposure="u", **k),
    "bounded mean": lambda **k: glmfit.glm("size ~ x + z + g", ROWS, "gamma", **k),
    "gaussian": lambda **k: glmfit.glm("big ~ u + g", ROWS, "gaussian", var_weights="w", **k),
    "negative binomial": lambda **k: glmfit.glm("Days ~ Eth + Age", dataset("quine"), "negative_binomial", **k),
    "multinomial": lambda **k: glmfit.multinomial("partic ~ hincome + children", dataset("womenlf"), **k),
    "one vs rest": lambda **k: glmfit.one_vs_rest("g ~ big + y", ROWS, **k),
    "ordinal": lambda **k: glmfit.ordinal("w ~ big + g", ROWS, **k),
    "matched sets": lambda **k: glmfit.conditional_logit("y ~ big + z + g", ROWS, "site", **k),
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("model", MODELS)
def test_the_answer_is_that_of_irls(model, solver):
    fit, exact = MODELS[model](solver=solver), MODELS[model]()
    assert fit.converged
    assert list(fit.params) == near(list(exact.params))
    assert list(fit.bse) == near(list(exact.bse))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("firth", ["auto", False])
def test_separation_is_found_as_usual(endometrial, solver, firth):
    with pytest.warns(glmfit.SeparationWarning):
        fit, exact = (glmfit.logit("HG ~ NV + PI + EH", endometrial, firth=firth, solver=s) for s in (solver, "irls"))
    assert list(fit.params) == near(list(exact.params))
    assert list(fit.separation.rows) == list(exact.separation.rows)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_history_rises_to_a_verified_maximum(solver):
    fit = MODELS["correlated columns"](solver=solver)
    history = fit.history
    assert history.value.diff().min() > -1e-10
    assert history.value.iloc[-1] == near(fit.llf, 1e-12)
    assert history.formed_curvature.iloc[-1]
    assert history.decrement.iloc[-1] < 1e-16 * fit.nobs
    # Newton's method takes five steps here. A solver that did as well would be using the curvature.
    assert len(history) > 15
    assert history.formed_curvature.mean() < 0.15


@pytest.mark.parametrize("solver", SOLVERS)
def test_no_inference_short_of_the_maximum(solver):
    with pytest.warns(glmfit.ConvergenceWarning, match="did not converge in 3 iterations"):
        fit = MODELS["correlated columns"](solver=solver, max_iter=3)
    assert not fit.converged
    assert fit.bse.isna().all()


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_maximum_on_the_boundary_has_no_standard_errors(solver):
    with pytest.warns(glmfit.ConvergenceWarning):
        fit = glmfit.glm("y ~ x", ROWS.assign(y=ROWS.y | (ROWS.x > 1)), "binomial", "log", solver=solver, max_iter=40)
    assert fit.bse.isna().all()


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_infeasible_start_is_refused(solver):
    with pytest.raises(ValueError, match="out of range at the start"):
        glmfit.glm("size ~ x", ROWS, "gamma", start=[-1, 0], solver=solver)


def test_sgd_steps_on_small_batches_and_repeats_exactly(monkeypatch):
    rows, sizes, kernel = simulated(10_000), [], GlmLikelihood.kernel
    first = glmfit.logit("y ~ x + g", rows, solver="sgd")
    monkeypatch.setattr(GlmLikelihood, "kernel", lambda *given: sizes.append(len(given[-1])) or kernel(*given))
    second = glmfit.logit("y ~ x + g", rows, solver="sgd")
    assert np.median(sizes) == 400
    assert first.history.equals(second.history)


def test_one_step_from_a_start_is_the_one_step_estimator(data):
    start, x = np.array([0.1, 0.5]), np.column_stack([np.ones(len(data)), data.x])
    p = 1 / (1 + np.exp(-x @ start))
    with pytest.warns(glmfit.ConvergenceWarning):
        fit = glmfit.logit("y ~ x", data, start=start, max_iter=1)
    assert list(fit.params) == near(list(start + np.linalg.solve(x.T * (p * (1 - p)) @ x, x.T @ (data.y - p))), 1e-12)
