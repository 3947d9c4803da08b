"""What a model does not declare is refused."""

from dataclasses import replace

import pytest

import glmfit
from glmfit.models.kind import kind_named

CALLS = ["predict", "predict_class", "predictions", "marginal_effects", "risk_ratios", "roc", "calibration"]
CALLS += ["classification", "residuals", "influence", "check", "vif", "linearity", "validate", "correct_intercept"]
CALLS += ["proportional_odds_test", "anova", "conf_int", "cov_params", "plot_residuals", "plot_boundary"]
CALLS += ["decision_curve", "lift", "shrink", "equation"]


@pytest.mark.parametrize("call", CALLS)
def test_a_model_without_abilities_refuses_each_call_by_name(data, call):
    model = glmfit.logit("y ~ x + z", data)._model
    fit = glmfit.Fit(replace(model, kind=replace(model.kind, abilities=frozenset())))
    with pytest.raises(ValueError, match="is not available for this model"):
        getattr(fit, call)()


@pytest.mark.parametrize("name", ["softmax", "..api", "os", ""])
def test_only_a_model_folder_is_a_kind(name):
    with pytest.raises(ValueError, match="no model of the kind"):
        kind_named(name)
