"""Generalised linear models with absorbed effects: factors whose levels are fitted, but have no columns."""

from glmfit.models.absorbed.predictor import AbsorbedPredictor
from glmfit.models.kind import REGRESSION, Ability, ModelKind

_AS_DUMMIES = "With few levels, put the factors before the bar as C(name)."
_REMEDIES = {
    Ability.NESTED_TESTS: "Absorbed factors are not checked for nesting. Use anova() or wald_test() instead.",
    Ability.SHRINKAGE: f"The absorbed effects would stay as overfitted as they are. {_AS_DUMMIES}",
    Ability.REFIT: "Put the levels' scores in a column, and fit that in place of the factor.",
    Ability.CHECKS: f"The checks do not allow for absorbed effects. {_AS_DUMMIES}",
    Ability.VALIDATION: f"Rows that are held out may have levels without an effect. {_AS_DUMMIES}",
    Ability.LEVERAGE: f"Absorbed effects leave the rows' leverages unknown. {_AS_DUMMIES}",
    Ability.INTERCEPT_CORRECTION: "Absorbed effects take the intercept's place.",
}
KIND = ModelKind("absorbed", REGRESSION.difference(_REMEDIES), (AbsorbedPredictor,), remedies=_REMEDIES)
