"""Model: everything that a fit found, in parts. What does not serve the rows is plain values, to be saved."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.errors import DataError
from glmfit.families import Family
from glmfit.fitting.maximum import Maximum
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.screening import SampleCounts
from glmfit.formula.spec import Spec
from glmfit.inference.class_weights import ClassWeights
from glmfit.inference.coefficients import Coefficients
from glmfit.inference.row_results import RowResults
from glmfit.inference.separation import Separation
from glmfit.models.glm.problem import predicts_risks
from glmfit.models.kind import Ability, Details, ModelKind
from glmfit.models.predictor import Predictor
from glmfit.models.wording import Wording
from glmfit.objectives.abilities import Separable
from glmfit.separation.faces import Faces, evident_faces, separated_faces
from glmfit.solvers.newton import Iteration

_PASS_DATA = "Pass data where the call takes them, or refit."
# A pooled model has only these of its kind's abilities, so that a new one is refused until it is known to pool.
_POOLED = frozenset(
    {
        Ability.STANDARD_ERRORS,
        Ability.PREDICTION,
        Ability.MEANS,
        Ability.EQUATION,
        Ability.SEPARATION,
        Ability.REFIT,
        Ability.TREATMENT_EFFECT,
    }
)
_IN_EACH = "Call it on each fit of fit.imputations."
_WALD_INSTEAD = "It has no one likelihood. Use Wald's intervals, and the D1 tests of anova() and wald_test()."


@dataclass(frozen=True)
class Estimation:
    """How the estimates were reached."""

    #: "ml", "gee", "firth", "penalised" or "shrunk".
    method: str
    converged: bool
    history: tuple[Iteration, ...] = ()
    #: Why there are no standard errors, or "".
    no_inference: str = ""
    #: How many single trials there are, and how many of them are separated. Grouping rows changes neither.
    observations: tuple[float, float] = (0, 0)
    #: Whether the intercept has been moved to match the outcome's mean.
    is_recentred: bool = False
    #: What has been added to the intercept to undo a sampling of the outcome.
    sampling_shift: float = 0.0
    #: What the slopes have been multiplied by.
    shrinkage: float = 1.0
    class_weights: ClassWeights | None = None


@dataclass(frozen=True, eq=False)
class Model:
    kind: ModelKind
    wording: Wording
    spec: Spec
    sample: SampleCounts
    predictor: Predictor
    coefficients: Coefficients
    #: Of `coefficients.values`.
    covariance: Covariance
    estimation: Estimation
    separation: Separation
    details: Details | None = None
    #: The training rows in the design's own columns: one block for each chunk of the frame.
    rows: Source[Block] | None = None
    maximum: Maximum | None = None
    #: What a penalised model has for its `maximum`: other rows, and a rule or a penalty → the same model of those.
    fit_again: Callable[[ModelFrame, str | float], "Model"] | None = None
    results: RowResults = field(default_factory=RowResults)
    #: The models that a pooled one is made of. It has no `rows`, `maximum` or `details` itself.
    imputations: tuple["Model", ...] = ()
    #: For a pooled model and its imputations: some rows of each, as many in all as one has.
    mosaic: Source[Block] | None = None

    @property
    def family(self) -> Family | None:
        return self.predictor.family

    @property
    def has_risks(self) -> bool:
        """Whether its means are probabilities: of classes, or of an event."""
        return self.family is None or predicts_risks(self.spec, self.family)

    @property
    def is_limit(self) -> bool:
        """Whether some estimates are infinite. Beside absorbed effects, separated rows are set aside instead."""
        return bool(self.separation) and self.estimation.method == "ml" and self.spec.absorbed is None

    @property
    def parameters(self) -> int:
        """The free coefficients, absorbed effects and variance components."""
        absorbed = 0 if self.spec.absorbed is None else self.spec.absorbed.rank
        return self.coefficients.rank + absorbed + sum(term.parameters for term in self.spec.random)

    @property
    def has_group_effects(self) -> bool:
        """Whether a row's prediction takes its group's effect, beside the coefficients."""
        return self.spec.absorbed is not None or bool(self.spec.random)

    @property
    def is_bias_corrected(self) -> bool:
        return self.spec.absorbed is not None and self.spec.absorbed.is_corrected

    @property
    def is_firth(self) -> bool:
        return self.estimation.method == "firth"

    @property
    def is_aliased(self) -> Array:
        """For each coefficient. One that separation leaves undetermined is NaN too, but is not aliased."""
        return np.isnan(self.coefficients.params) & ~self.separation.undetermined.any(axis=0)

    @cached_property
    def bse(self) -> Array:
        root = self.covariance.root
        return np.where(np.isfinite(self.coefficients.params), np.sqrt(np.einsum("ij,ij->j", root, root)), np.nan)

    def cov_params(self) -> Array:
        root = np.where(np.isfinite(self.coefficients.params), self.covariance.root, np.nan)
        return root.T @ root

    @cached_property
    def faces(self) -> Faces:
        """What bounds the separating directions of a model whose estimates are infinite."""
        separation = self.separation
        cone = separation.undetermined, separation.direction
        if separation.faces is not None:
            return Faces(separation.faces, *cone)
        if self.maximum is None or separation.marked is None or len(separation.undetermined) == 1:
            return Faces(evident_faces(self.coefficients.params, *cone), *cone)
        likelihood = self.maximum.likelihood.fixed_part
        assert isinstance(likelihood, Separable)
        return Faces(separated_faces(separation.marked, likelihood, self.coefficients.values, *cone), *cone)

    def can(self, ability: Ability) -> bool:
        return ability in self.kind.abilities and (not self.imputations or ability in _POOLED)

    def require(self, ability: Ability, task: str) -> None:
        self.kind.require(ability, task, self.wording.title)
        if not self.can(ability):
            raise _not_pooled(
                task, _WALD_INSTEAD if ability in (Ability.LIKELIHOOD, Ability.NESTED_TESTS) else _IN_EACH
            )

    def require_single(self, task: str, remedy: str = _IN_EACH) -> None:
        if self.imputations:
            raise _not_pooled(task, remedy)

    @property
    def typical_rows(self) -> Source[Block] | None:
        """Rows that show the variables' values and spread. Nothing is estimated from them."""
        return self.mosaic or self.rows

    def typical_rows_for(self, task: str) -> Source[Block]:
        if (rows := self.typical_rows) is None:
            raise _no_rows(task, _PASS_DATA)
        return rows

    def rows_for(self, task: str, remedy: str = _PASS_DATA) -> Source[Block]:
        """The training rows, or an error that says what needed them."""
        self.require_single(
            task, "Pass rows as new= if the call takes them, or call it on each fit of fit.imputations."
        )
        if self.rows is None:
            raise _no_rows(task, remedy)
        return self.rows

    def maximum_for(self, task: str, remedy: str = _PASS_DATA) -> Maximum:
        self.require_single(task)
        if self.maximum is None:
            raise _no_rows(task, remedy)
        return self.maximum

    def without_rows(self) -> "Model":
        """The model alone, light enough to send to a worker."""
        separation = replace(self.separation, marked=None, faces=self.faces.rows if self.is_limit else None)
        imputations = tuple(one.without_rows() for one in self.imputations)
        return replace(
            self, rows=None, maximum=None, fit_again=None, separation=separation, imputations=imputations, mosaic=None
        )

    def require_inference(self, task: str) -> None:
        if self.estimation.no_inference:
            raise ValueError(f"{task} is not available: {self.estimation.no_inference}")

    def require_finite(self, task: str) -> None:
        if self.is_limit:
            raise ValueError(
                f"{task} is not available, as some estimates are infinite. {self.separation} "
                "Refit with firth=True where the model has it, or merge or remove those terms."
            )


def _not_pooled(task: str, remedy: str) -> DataError:
    return DataError(f"{task} is not available for a fit that is pooled over imputations. {remedy}")


def _no_rows(task: str, remedy: str) -> DataError:
    return DataError(
        f"{task} needs the training rows, which this model does not hold (a saved model never does). {remedy}"
    )
