"""ModelKind: what a kind of model declares of itself. Whatever it does not declare is refused."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, Protocol

from glmfit.formula.spec import Spec
from glmfit.models.predictor import Predictor


class Ability(Enum):
    """Every model has coefficients, ratios, a summary and `save`. Each other call needs one of these."""

    #: Standard errors, intervals and Wald tests.
    STANDARD_ERRORS = auto()
    #: A likelihood to report, to profile and to test terms by.
    LIKELIHOOD = auto()
    #: Tests of one fit against another.
    NESTED_TESTS = auto()
    #: A linear predictor for each row.
    PREDICTION = auto()
    #: A mean for each row: effects, risk ratios, predictions with intervals, ROC and calibration.
    MEANS = auto()
    #: A verdict on separation. Its likelihood must be `Separable`.
    SEPARATION = auto()
    #: `estimate(refit(...))` gives the same kind of model with other terms.
    REFIT = auto()
    #: Errors of the arms' means from each row's influence value, which suit a fit that weighs rows as independent.
    TREATMENT_EFFECT = auto()
    RESIDUALS = auto()
    #: A hat value for each row: influence, and HC2 and HC3 errors.
    LEVERAGE = auto()
    #: check(), vif(), linearity(), and the plots of how the fit went.
    CHECKS = auto()
    VALIDATION = auto()
    SHRINKAGE = auto()
    #: Its coefficients and columns are all that a prediction needs.
    EQUATION = auto()
    INTERCEPT_CORRECTION = auto()
    PROPORTIONAL_ODDS = auto()
    PENALTY_PATH = auto()
    #: A working correlation, and QIC.
    WORKING_CORRELATION = auto()
    #: Variance components, and each group's effects.
    RANDOM_EFFECTS = auto()


#: What an ordinary likelihood with a mean for each row can do.
REGRESSION = frozenset(
    {
        Ability.STANDARD_ERRORS,
        Ability.LIKELIHOOD,
        Ability.NESTED_TESTS,
        Ability.PREDICTION,
        Ability.MEANS,
        Ability.SEPARATION,
        Ability.REFIT,
        Ability.TREATMENT_EFFECT,
        Ability.RESIDUALS,
        Ability.CHECKS,
        Ability.VALIDATION,
    }
)
# For a model that has no remedy of its own.
_REMEDIES = {
    Ability.LEVERAGE: "The call needs a leverage for each row, which logit() and glm() fits have.",
    Ability.INTERCEPT_CORRECTION: "The call needs a logit() or glm() fit with an intercept.",
    Ability.SHRINKAGE: "The call needs a logit(), glm() or elastic_net() fit of a single mean.",
    Ability.EQUATION: "Its predictions need the effects of its groups too. Report coefficients(), and use predict().",
    Ability.PROPORTIONAL_ODDS: "The call needs a fit from glmfit.ordinal.",
    Ability.WORKING_CORRELATION: "It needs a GEE fit: logit() or glm() with cluster= and correlation=.",
    Ability.RANDOM_EFFECTS: "It needs a random term in the formula, as in 'y ~ x + (1 | site)'.",
}


class Details(Protocol):
    """What only one kind of model finds, such as an elastic net's path."""

    def saved(self) -> dict[str, Any]:
        """As plain values, for `ModelKind.read_details`."""


@dataclass(frozen=True, eq=False)
class ModelKind:
    #: The name of its folder, whose `KIND` this is. A saved file holds it.
    name: str
    abilities: frozenset[Ability]
    #: The predictors that it can have.
    predictors: tuple[type[Predictor], ...]
    #: For an ability that it lacks: why, and what to do instead.
    remedies: Mapping[Ability, str] = field(default_factory=dict)
    #: Whether each class has a likelihood of its own, on the same rows.
    fits_classes_apart: bool = False
    #: Saved values, the Spec and the number of coefficients → its Details. Raises ValueError if they are damaged.
    read_details: Callable[[Any, Spec, int], Details] | None = None
    #: What a reader is told that a fit with Firth's penalty is fitted by.
    firth_name: str = "Firth's penalised likelihood"

    def require(self, ability: Ability, task: str, title: str) -> None:
        if ability not in self.abilities:
            remedy = self.remedies.get(ability) or _REMEDIES.get(ability, "Fit it with logit() or glm().")
            raise ValueError(f"{task} is not available for this model ({title}). {remedy}")

    def __reduce__(self) -> tuple[Any, ...]:
        return kind_named, (self.name,)


def kind_named(name: str) -> ModelKind:
    """Only the folders beside this file can be named, so a saved file cannot import anything else."""
    if name not in {folder.name for folder in Path(__file__).parent.iterdir() if (folder / "__init__.py").is_file()}:
        raise ValueError(f"there is no model of the kind {name!r}")
    return importlib.import_module(f"{__package__}.{name}").KIND
