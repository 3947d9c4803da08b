"""The Problem of a multinomial regression."""

from glmfit.formula.model_frame import ModelFrame
from glmfit.models.by_class import by_class_problem
from glmfit.models.multinomial import KIND
from glmfit.models.multinomial.likelihood import MultinomialLikelihood
from glmfit.models.multinomial.predictor import SoftmaxPredictor
from glmfit.models.problem import Problem
from glmfit.models.wording import Wording, class_counts


def multinomial_problem(model_frame: ModelFrame) -> Problem:
    outcome = model_frame.spec.outcome
    described = f"Outcome: {outcome.name} = {class_counts(model_frame)}. Reference: {outcome.classes[0]}"
    wording = Wording("Multinomial logistic regression", described, "odds ratio")
    return by_class_problem(
        KIND, model_frame, wording, SoftmaxPredictor(outcome.classes), MultinomialLikelihood, multinomial_problem
    )
