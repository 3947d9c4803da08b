"""One logistic regression for each class against the rest."""

from glmfit.models.kind import REGRESSION, Ability, ModelKind
from glmfit.models.one_vs_rest.predictor import OneVsRestPredictor

KIND = ModelKind(
    "one_vs_rest",
    REGRESSION - {Ability.NESTED_TESTS} | {Ability.EQUATION},
    (OneVsRestPredictor,),
    remedies={Ability.NESTED_TESTS: "Its classes have no joint likelihood. Use anova(), or glmfit.multinomial."},
    fits_classes_apart=True,
)
