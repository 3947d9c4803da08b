"""Generalised estimating equations (Liang and Zeger 1986): a GLM's mean, and a working correlation within clusters."""

from glmfit.models.gee.result import read_result
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.kind import REGRESSION, Ability, ModelKind

_REMEDIES = {
    Ability.LIKELIHOOD: "GEE has no likelihood. Use Wald intervals and tests, which are the default, and qic.",
    Ability.NESTED_TESTS: "GEE has no likelihood. Use anova() or wald_test() on the larger fit, or compare their qic.",
    Ability.VALIDATION: "Leave out correlation= to validate the fit with cluster= alone, which resamples clusters.",
    Ability.SHRINKAGE: "GEE has no likelihood to refit the intercept by. Leave out correlation= and keep cluster=.",
    Ability.TREATMENT_EFFECT: "Use marginal_effects() or risk_ratios(), or leave out correlation= and keep cluster=.",
    Ability.LEVERAGE: "A row's influence depends on the rest of its cluster. Leave out correlation= to see it.",
    Ability.INTERCEPT_CORRECTION: "Sampling on the outcome distorts the correlation too. Leave out correlation=.",
}
KIND = ModelKind(
    "gee",
    REGRESSION.difference(_REMEDIES) | {Ability.WORKING_CORRELATION, Ability.EQUATION},
    (GlmPredictor,),
    remedies=_REMEDIES,
    read_details=read_result,
    firth_name="Firth's penalised estimating equations",
)
