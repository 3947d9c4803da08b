"""Predicted probabilities beside what happened, for the rows of the fit or for new ones."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np

from glmfit.arrays import Array, weight_of, weighted
from glmfit.covariance.choice import covariance_at, kind_for
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.jacobian import Jacobian
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource, Source, only
from glmfit.errors import DataError, counted, listing
from glmfit.estimands.prediction import predicted_means
from glmfit.families import Binomial, resolve_family
from glmfit.formula.columns import match_levels
from glmfit.formula.frames import as_frame
from glmfit.formula.new_data import read_new, require_roles
from glmfit.formula.quantiles import Sample, quantiles
from glmfit.formula.sampling import SamplingDesign
from glmfit.formula.spec import WEIGHTS, Spec
from glmfit.inference.model import Model
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.kind import Ability

# More groups than this could not be told apart in a table or a plot.
_MOST_GROUPS = 1000
# Sampling weights have no scale of their own, and quantiles count ranks. At this total, one rank is negligible.
_TOTAL_WEIGHT = 1e9


def has_risks(model: Model) -> bool:
    return isinstance(model.family, Binomial) or model.predictor.outcomes is not None


def require_risks(model: Model, task: str) -> None:
    model.require(Ability.MEANS, task)
    if not has_risks(model):
        other = "plot_residuals() or validate()" if model.can(Ability.VALIDATION) else "cross_validation() or predict()"
        raise ValueError(
            f"{task} needs predicted probabilities, which this model ({model.wording.title}) lacks. Use {other}."
        )


@dataclass(frozen=True, eq=False)
class Judged:
    """The rows on which a model is judged."""

    model: Model
    chunks: Source[Block]
    #: As far as these rows have its columns.
    sampling: SamplingDesign
    is_new: bool
    #: New rows left out for missing values.
    dropped: int = 0

    @classmethod
    def of(cls, model: Model, new: Any, task: str, with_errors: bool = True) -> "Judged":
        require_risks(model, task)
        spec = model.spec
        if new is None:
            return cls(model.without_rows(), model.rows_for(task), spec.sampling, False)
        frame = as_frame(new)
        require_roles(spec, frame, ("cluster",) if with_errors else ())
        roles = {role: name for role, name in spec.roles.items() if name in frame}
        clusters = SamplingDesign.of(roles).cluster_columns
        pairs = read_new(spec, new, True, clusters, weighted=WEIGHTS).rows
        given, complete = pairs.sum(lambda pair: (pair[0].size, pair[1].size))
        chunks = pairs.kept(partial(_counting_block, spec))
        if not chunks.sum(len):
            raise DataError("The new data have no complete row with any weight. Check their missing values.")
        return cls(model.without_rows(), chunks, SamplingDesign.of(roles), True, given - complete)

    def means(self, block: Block) -> Array:
        """(J, n)."""
        means = predicted_means(self.model, block.design, block.offset, self.is_new)
        if not (valid := ((means >= 0) & (means <= 1)).all(axis=0)).all():
            raise DataError(
                f"The model gives no valid probability for {counted(int((~valid).sum()), 'row')}: it is out of range, "
                "or rests on an aliased or infinite coefficient. Leave out those rows, which predict() shows."
            )
        return means

    def by_outcome(self, outcome: Any, task: str) -> dict[Any, "Scored"]:
        """The event (under the key None), or the chosen class or each class against the rest."""
        block, classes = only(self.chunks, task), self.model.predictor.outcomes
        means = np.hstack(MemorySource(block.pieces()).collect(self.means))
        vcov = self.model.covariance.kind if self.sampling.clusters else None
        if classes is None:
            if outcome is not None:
                raise ValueError("outcome= chooses among several classes, and this model has one event. Leave it out.")
            found = {None: Scored(means[0], block, self.sampling, vcov)}
        else:
            chosen = range(len(classes)) if outcome is None else match_levels([outcome], classes)
            if -1 in chosen:
                raise ValueError(f"outcome={outcome!r} is none of the classes {listing(classes, 12)}.")
            found = {
                classes[j]: Scored(means[j], replace(block, y=(block.y == j).astype(float)), self.sampling, vcov)
                for j in chosen
            }
        for name, scored in found.items():
            if not (scored.events.any() and scored.others.any()):
                what = "the event" if name is None else repr(name)
                raise DataError(f"{task} needs rows with and without {what}, but these rows are all of one kind.")
        return found


def _counting_block(spec: Spec, pair: tuple[Any, Any]) -> Block:
    block = spec.block(pair[1], warns=True)
    if block.weights is None:
        return block
    if not (np.isfinite(block.weights) & (block.weights >= 0)).all():
        raise DataError("The new data have weights or trials that are negative or infinite. Correct them.")
    return block.where(block.weights > 0)


@dataclass(frozen=True, eq=False)
class Scored:
    """Risks of one event. The block gives the share of events, the weights and the clusters."""

    risk: Array
    block: Block
    sampling: SamplingDesign
    #: The model's kind of clustered errors.
    vcov: str | None = None

    @cached_property
    def events(self) -> Array:
        return weighted(self.block.y, self.block.weights)

    @cached_property
    def others(self) -> Array:
        return weighted(1 - self.block.y, self.block.weights)

    def covariance(self, likelihood: GlmLikelihood, coef: Array, information: Cholesky) -> Covariance:
        """Of a small model of these rows, honouring their clusters and sampling weights."""
        nobs = round(weight_of(len(self.block), self.block.frequencies))
        point = FittedPoint(likelihood, coef, information, self.sampling, nobs)
        return covariance_at(point, kind_for(self.sampling, self.vcov))

    def error_of_sum(self, parts: Array) -> tuple[float, float]:
        """The sandwich error, and its degrees of freedom, of a sum to which each row adds its centred part."""
        # The sum is the total weight times a weighted mean, which is a linear model's intercept.
        weights, size = self.block.weights, weight_of(len(parts), self.block.weights)
        design = Design.of(np.ones((1, len(parts))))
        block = replace(self.block, design=design, y=parts if weights is None else parts / weights, offset=None)
        likelihood = GlmLikelihood(MemorySource([block]), 1.0, 0.0, resolve_family("gaussian", None), 0.0)
        found = self.covariance(likelihood, np.zeros(1), Cholesky(np.array([[size]], float)))
        return size * float(np.linalg.norm(found.root)), float(found.df_of(Jacobian.of(np.eye(1)))[0])


def grouped(values: Array, weights: Array | None, count: Any, option: str) -> Array:
    """Each value's group, from 0 upwards, among about `count` groups cut at quantiles. Ties stay together."""
    if not (isinstance(count, Integral) and 2 <= int(count) <= _MOST_GROUPS):
        raise ValueError(f"{option}={count!r} must be a whole number from 2 to {_MOST_GROUPS:,}.")
    if weights is not None and not np.array_equal(weights, np.rint(weights)):
        weights = weights * (_TOTAL_WEIGHT / weights.sum())
    cuts = quantiles(MemorySource([Sample((values,), weights)]), np.arange(1, int(count)) / int(count))
    codes = np.searchsorted(np.unique(cuts), values)
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
