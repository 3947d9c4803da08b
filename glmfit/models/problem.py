"""Problem: what a kind of model hands over to be fitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.basis import Basis
from glmfit.formula.model_frame import ModelFrame
from glmfit.models.index import CoefficientIndex
from glmfit.models.kind import Ability, Details, ModelKind
from glmfit.models.predictor import Predictor
from glmfit.models.wording import Wording
from glmfit.models.working_columns import WorkingColumns
from glmfit.objectives.abilities import Separable
from glmfit.objectives.likelihood import Likelihood

#: Caps the scale, so that with a known dispersion a fit of any size ends within 1e-5 standard errors of its maximum.
LARGEST_SCALE = 1e6


@dataclass(frozen=True, eq=False)
class Problem:
    kind: ModelKind
    wording: Wording
    model_frame: ModelFrame
    working: WorkingColumns
    #: In the coefficients b of the working columns.
    likelihood: Likelihood
    predictor: Predictor
    #: A feasible b without the predictors' effects.
    start: Array
    #: Rows of reported coefficients that change no fitted value.
    aliases: Array
    #: Makes the same kind of problem of other rows or terms.
    rebuild: Callable[[ModelFrame], "Problem"]
    #: Roughly proportional to the curvature at the start.
    curvature: Array | None = None
    #: A basis, and b in it → the reported coefficients, along the last axis. A linear map.
    expansion: Callable[[Basis, Array], Array] = Basis.expand
    has_firth: bool = False
    #: The kind of errors for independent, unweighted rows, unless the user names one.
    vcov: str = "fisher"
    #: For a model that only starts from the maximum of the `rebuild` problem: from that Maximum to its own.
    continuation: Callable[[Any], Any] | None = None
    #: How many entries at the end of b are no coefficients, such as variances.
    other_parameters: int = 0
    #: What only this kind of model finds, from b and the root of its covariance.
    details: Callable[[Array, Array], Details] | None = None

    def __post_init__(self) -> None:
        abilities, predictor = self.kind.abilities, self.predictor
        if Ability.SEPARATION in abilities and not isinstance(self.likelihood.fixed_part, Separable):
            raise TypeError(f"The kind {self.kind.name!r} declares SEPARATION, but its likelihood is not Separable.")
        if Ability.MEANS in abilities and predictor.outcomes is None and predictor.family is None:
            raise TypeError(f"The kind {self.kind.name!r} declares MEANS, so its predictor needs a family or outcomes.")

    @cached_property
    def index(self) -> CoefficientIndex:
        return self.predictor.index(self.model_frame.spec)

    @property
    def separate_fits(self) -> int:
        """b is this many equal parts, each with a likelihood of its own on the same rows."""
        return len(self.predictor.linear_names) if self.kind.fits_classes_apart else 1

    @property
    def expand(self) -> Callable[[Array], Array]:
        return partial(self.expansion, self.working.basis)

    def in_basis(self, basis: Basis, gram: Array) -> "Problem":
        """The same problem in other working columns of the same span."""
        working = replace(self.working, basis=basis, gram=gram, pilot=None)
        problem = replace(self, working=working, likelihood=self.likelihood.on(working.rebased), curvature=None)
        return replace(problem, start=problem.reduce(self.expand(self.start)))

    def reduce(self, params: Array) -> Array:
        """Reported coefficients → the b with the same fitted values, along the last axis."""
        if self.working.basis.is_identity:
            return params
        spanning = np.vstack([self.expand(np.eye(len(self.start))), self.aliases])
        return np.linalg.solve(spanning.T, params.T).T[..., : len(self.start)]

    @property
    def aliased(self) -> list[int]:
        """The coefficient that each alias leaves out."""
        # A conditional logit's design lacks the Spec's first column, the intercept.
        first = self.model_frame.spec.width - self.working.basis.width
        return np.flatnonzero(np.isin(self.index.columns, first + self.working.basis.dropped)).tolist()


def class_shares(model_frame: ModelFrame) -> tuple[float, Array]:
    """The total weight, and each class's share of it."""
    count = len(model_frame.spec.outcome.classes)
    weights = model_frame.chunks.sum(lambda block: np.bincount(block.y, block.weights, count).astype(float))
    # A resample may lack a class, which would put the start at infinity.
    positive = np.where(weights > 0, weights, weights[weights > 0].min() / 2)
    return weights.sum(), positive / positive.sum()
