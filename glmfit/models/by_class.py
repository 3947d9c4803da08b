"""What the models with coefficients for each class share. Their coefficients run class by class."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.errors import DataError, FormulaError
from glmfit.formula.model_frame import MOST_COLUMNS, ModelFrame
from glmfit.formula.spec import Spec
from glmfit.models.index import CoefficientIndex
from glmfit.models.kind import ModelKind
from glmfit.models.predictor import Predictor
from glmfit.models.problem import LARGEST_SCALE, Problem, class_shares
from glmfit.models.wording import Wording
from glmfit.models.working_columns import WorkingColumns
from glmfit.objectives.abilities import Separable, WithJeffreys, WithMeans, WithRowScores
from glmfit.objectives.likelihood import Likelihood, without_predictors


def in_each_class(design: Design, factors: Array) -> Design:
    """The design for all classes' coefficients, whose row i is factors[:, i] ⊗ x_i."""
    return Design.side_by_side([design.scaled(row) for row in factors])


@dataclass(frozen=True, eq=False)
class ClassLikelihood(Separable, WithJeffreys, WithMeans, WithRowScores):
    """A likelihood with one linear predictor for each class, or for each but the reference."""

    #: Each class's share of the rows.
    shares: Array

    @property
    def predictors(self) -> int:
        return len(self.shares)

    def linear(self, coef: Array, block: Block) -> Array:
        return block.design.dot(coef.reshape(self.predictors, -1))

    def residuals(self, coef: Array, block: Block) -> Array:
        """The score in each linear predictor."""
        raise NotImplementedError

    def intercepts(self) -> Array:
        """The fit without predictors."""
        raise NotImplementedError

    def row_scores(self, coef: Array, block: Block) -> tuple[Design, Array]:
        return in_each_class(block.design, self.residuals(coef, block)), weighted(np.ones(len(block)), block.weights)

    def null_model(self, has_intercept: bool) -> tuple[Likelihood, Array]:
        null = replace(self, blocks=self.blocks.map(partial(without_predictors, has_intercept)), curvature_cost=0)
        return null, self.intercepts() if has_intercept else np.zeros(0)

    def embed(self, combinations: Array) -> Array:
        return np.kron(np.eye(self.predictors), combinations)


@dataclass(frozen=True, eq=False)
class ByClass(Predictor):
    """Coefficients run class by class."""

    outcomes: tuple[Any, ...] = field()

    def linear(self, params: Array) -> Array:
        count = len(self.linear_names)
        return params.reshape(*params.shape[:-1], count, params.shape[-1] // count)

    def linear_transpose(self, gradient: Array) -> Array:
        return gradient.reshape(*gradient.shape[:-2], -1)

    def index(self, spec: Spec) -> CoefficientIndex:
        classes = self.linear_names
        outcomes = [outcome for outcome in classes for _ in range(spec.width)]
        return CoefficientIndex(spec.names * len(classes), np.tile(np.arange(spec.width), len(classes)), outcomes)


def by_class_problem(
    kind: ModelKind,
    model_frame: ModelFrame,
    wording: Wording,
    predictor: ByClass,
    likelihood_type: type[ClassLikelihood],
    rebuild: Callable[[ModelFrame], Problem],
) -> Problem:
    spec, (weight, shares) = model_frame.spec, class_shares(model_frame)
    classes, count = spec.outcome.classes, len(predictor.linear_names)
    if spec.offsets:
        raise FormulaError("An offset has no meaning with several classes. Add it as an ordinary term.")
    if count * spec.width > MOST_COLUMNS:
        raise DataError(
            f"{len(classes)} classes × {spec.width:,} columns make more than {MOST_COLUMNS:,} coefficients. "
            "Merge classes, or use fewer terms."
        )
    working = WorkingColumns.of(model_frame, predictors=count)
    class_covariance = np.diag(shares * (1 - shares))
    if predictor.has_reference:
        # The information has a cross-product for each pair of classes.
        working = replace(working, curvature_cost=working.curvature_cost * len(classes) / 2)
        class_covariance = (np.diag(shares) - np.outer(shares, shares))[1:, 1:]
    likelihood = likelihood_type(working.rebased, min(weight, LARGEST_SCALE), working.curvature_cost, shares)
    start, null = np.zeros((count, working.basis.rank)), working.basis.null
    if spec.has_intercept:
        start[:, 0] = likelihood.intercepts()
    return Problem(
        kind=kind,
        wording=wording,
        model_frame=model_frame,
        working=working,
        likelihood=likelihood,
        predictor=predictor,
        start=start.ravel(),
        rebuild=rebuild,
        curvature=np.kron(class_covariance, working.gram) if working.curvature_cost else None,
        expansion=partial(_expand_classes, count),
        aliases=np.kron(np.eye(count), null) if len(null) else np.zeros((0, count * spec.width)),
        has_firth=True,
    )


def _expand_classes(count: int, basis: Basis, coef: Array) -> Array:
    lead = coef.shape[:-1]
    return basis.expand(coef.reshape(*lead, count, basis.rank)).reshape(*lead, count * basis.width)
