"""Mixed models: normal random effects beside the fixed ones, integrated out of the likelihood."""

from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.kind import REGRESSION, Ability, ModelKind
from glmfit.models.mixed.result import read_result
from glmfit.models.ordinal.predictor import CumulativePredictor

_REMEDIES = {
    Ability.VALIDATION: "Leave out the random terms and pass cluster=, which resamples whole groups.",
    Ability.SHRINKAGE: "The random effects rest on the slopes as fitted. Leave them out and pass cluster= to shrink.",
    Ability.TREATMENT_EFFECT: "Use marginal_effects() or risk_ratios(), or cluster= in place of the random terms.",
    Ability.LEVERAGE: "A row's influence depends on the rest of its group. random_effects() shows unusual groups.",
    Ability.INTERCEPT_CORRECTION: "Sampling on the outcome distorts the random effects too. Use cluster= instead.",
    Ability.PROPORTIONAL_ODDS: "Test the model without its random terms, or compare mixed logits at each cut.",
}
KIND = ModelKind(
    "mixed",
    REGRESSION.difference(_REMEDIES) | {Ability.RANDOM_EFFECTS},
    (GlmPredictor, CumulativePredictor),
    remedies=_REMEDIES,
    read_details=read_result,
    firth_name="Firth's penalty on the fixed effects",
)
