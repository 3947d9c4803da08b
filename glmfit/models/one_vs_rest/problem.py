"""The Problem of one logistic regression for each class."""

from glmfit.formula.model_frame import ModelFrame
from glmfit.models.by_class import by_class_problem
from glmfit.models.one_vs_rest import KIND
from glmfit.models.one_vs_rest.likelihood import OneVsRestLikelihood
from glmfit.models.one_vs_rest.predictor import OneVsRestPredictor
from glmfit.models.problem import Problem
from glmfit.models.wording import Wording, class_counts


def one_vs_rest_problem(model_frame: ModelFrame) -> Problem:
    outcome = model_frame.spec.outcome
    described = f"Outcome: {outcome.name} = {class_counts(model_frame)}"
    wording = Wording("Logistic regressions, one class against the rest", described, "odds ratio")
    return by_class_problem(
        KIND, model_frame, wording, OneVsRestPredictor(outcome.classes), OneVsRestLikelihood, one_vs_rest_problem
    )
