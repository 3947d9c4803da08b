"""Ridge, lasso and their mix, with glmnet's objective (Friedman, Hastie and Tibshirani 2010)."""

from glmfit.models.elastic_net.result import PenaltyPath
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.kind import Ability, ModelKind
from glmfit.models.multinomial.predictor import SoftmaxPredictor

KIND = ModelKind(
    "elastic_net",
    frozenset(
        {
            Ability.PREDICTION,
            Ability.MEANS,
            Ability.PENALTY_PATH,
            Ability.VALIDATION,
            Ability.SHRINKAGE,
            Ability.EQUATION,
        }
    ),
    (GlmPredictor, SoftmaxPredictor),
    read_details=PenaltyPath.read,
)
