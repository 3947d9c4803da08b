"""Predicted probabilities beside what happened, for the rows of the fit or for new ones."""

from collections.abc import Callable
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
from glmfit.errors import DataError, choose, counted, listing
from glmfit.estimands import mixed
from glmfit.estimands.interval_scale import on_interval_scale
from glmfit.estimands.prediction import for_scoring, linear_predictors, predicted_means
from glmfit.families import LINKS, Binomial, resolve_family
from glmfit.formula.columns import match_levels
from glmfit.formula.frames import as_frame
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.new_data import UNSEEN, read_new, require_roles
from glmfit.formula.quantiles import Sample, quantiles
from glmfit.formula.sampling import SamplingDesign
from glmfit.formula.spec import WEIGHTS, Spec
from glmfit.inference.model import Model
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.kind import Ability
from glmfit.models.predictor import Predictor

# More groups than this could not be told apart in a table or a plot.
_MOST_GROUPS = 1000
# Equal rows' risks can differ in their last bits. Rounded to this many decimals, they fall in one group.
_RISK_DECIMALS = 13
# Sampling weights have no scale of their own, and quantiles count ranks. At this total, one rank is negligible.
_TOTAL_WEIGHT = 1e9
# Beyond these log odds, 1 − risk has lost nearly half its digits.
_EXTREME = 15


def has_class_probabilities(model: Model) -> bool:
    return isinstance(model.family, Binomial) or model.predictor.outcomes is not None


def require_risks(model: Model, task: str) -> None:
    model.require(Ability.MEANS, task)
    if not has_class_probabilities(model):
        other = "validate() or predict()" if model.can(Ability.VALIDATION) else "predict()"
        raise ValueError(
            f"{task} needs predicted probabilities, which this model ({model.wording.title}) lacks. Use {other}."
        )


@dataclass(frozen=True, eq=False)
class Judged:
    """The rows on which risks are judged: a model's, or those of a column."""

    spec: Spec
    chunks: Source[Block]
    #: A block's probabilities (J, n).
    predict: Callable[[Block], Array]
    #: As far as these rows have its columns.
    sampling: SamplingDesign
    is_new: bool
    #: None for a column of risks.
    model: Model | None = None
    #: New rows that have no prediction, and why.
    dropped: int = 0
    dropped_for: str = "missing values"
    #: A block's log odds (J, n), where the model has them apart from its probabilities.
    exact: Callable[[Block], Array] | None = None

    @classmethod
    def of(cls, model: Model, new: Any, task: str, unseen: str = "raise", with_errors: bool = True) -> "Judged":
        require_risks(model, task)
        choose("unseen", unseen, UNSEEN)
        if model.has_group_effects:
            model.require_single(task)
        light = model.without_rows()
        if new is None and model.spec.random:
            # A group's modes come from its own outcomes, so no risks that use them can be calibrated against those.
            model.rows_for(task)
            averaged, counts = mixed.population_averaged(model), mixed.result_of(model).counts
            sampling = SamplingDesign(clusters=(model.spec.random[np.argmin(counts)].group,))
            predict = partial(_model_risks, averaged.without_rows(), False)
            return cls(averaged.spec, averaged.rows_for(task), predict, sampling, False, light)
        if new is None:
            predict = partial(_model_risks, light, False)
            rows, exact = _real_rows(model, task), _exact_for(light)
            return cls(model.spec, rows, predict, model.spec.sampling, False, light, exact=exact)
        if with_errors and model.covariance.kind == "survey":
            raise ValueError(
                f"{task} needs the design of the new rows for its errors. Add predict(new) to them as a column, and "
                "call glmfit.assess(outcome, risk, new, survey=...)."
            )
        frame, scoring = as_frame(new), for_scoring(model)
        spec = _without_class_weights(scoring)
        require_roles(spec, frame, ("cluster",) if with_errors else ())
        sampling = SamplingDesign.of({role: name for role, name in spec.roles.items() if name in frame})
        pairs = read_new(spec, new, True, sampling.cluster_columns, weighted=WEIGHTS, unseen=unseen).rows
        given, complete = pairs.sum(lambda pair: (pair[0].size, pair[1].size))
        chunks = pairs.kept(partial(_counting_block, spec))
        if not chunks.sum(len):
            raise DataError("The new data have no complete row with any weight. Check their missing values.")
        cause = "missing values or new levels" if unseen == "nan" else "missing values"
        predict = partial(_model_risks, scoring, True)
        return cls(model.spec, chunks, predict, sampling, True, light, given - complete, cause, _exact_for(scoring))

    @classmethod
    def of_column(cls, model_frame: ModelFrame) -> "Judged":
        """The frame's only column holds the risks."""
        spec = model_frame.spec
        ranges = model_frame.chunks.collect(lambda b: (_column(b).min(initial=0), _column(b).max(initial=0)))
        if (least := np.min(ranges)) < 0 or np.max(ranges) > 1:
            raise DataError(
                f"{spec.variables[0]!r} must hold probabilities, from 0 to 1, but reaches "
                f"{least if least < 0 else np.max(ranges):g}. Divide percentages by 100. For points or log odds, fit "
                "logit() on the score, and judge that."
            )
        return cls(spec, model_frame.chunks, _column, spec.sampling, True, None, model_frame.sample.dropped)

    @property
    def outcomes(self) -> tuple[Any, ...] | None:
        """The classes, where there are several."""
        return None if self.model is None else self.model.predictor.outcomes

    def by_outcome(self, outcome: Any, task: str) -> dict[Any, "Scored"]:
        """The event (under the key None), or the chosen class or each class against the rest."""
        found = self.each_class(outcome, task)
        for name, scored in found.items():
            if not scored.has_both:
                what = "the event" if name is None else repr(name)
                raise DataError(f"{task} needs rows with and without {what}, but these rows are all of one kind.")
        return found

    def each_class(self, outcome: Any, task: str) -> dict[Any, "Scored"]:
        """`by_outcome`, whether or not the rows have both kinds."""
        block = only(self.chunks, task)
        means = np.hstack(MemorySource(block.pieces()).collect(self.predict))
        model = self.model
        vcov = model.covariance.kind if model and model.spec.sampling.clusters and self.sampling.clusters else None
        exact = self.exact
        odds = log_odds(means, None if exact is None else lambda rows: exact(block.take(rows)))
        return against_the_rest(Scored(means, odds, block, self.sampling, vcov), self.outcomes, outcome)


def log_odds(risks: Array, exact: Callable[[Array], Array] | None = None) -> Array:
    """±inf for a risk of 0 or 1. `exact` gives them for chosen rows, and serves where a risk may have been rounded."""
    values = LINKS["logit"].apply(risks)
    if exact is not None and len(rows := np.flatnonzero((np.abs(values) > _EXTREME).any(axis=0))):
        found = exact(rows)
        values[:, rows] = np.where(np.isnan(found), values[:, rows], found)
    return values


def exact_log_odds(predictor: Predictor, eta: Array) -> Array:
    if predictor.family is None:
        return on_interval_scale(predictor, eta, is_limit=False)[0]
    of_event, of_other, _ = predictor.family.link.logs(eta)
    return of_event - of_other


def _exact_for(model: Model) -> Callable[[Block], Array] | None:
    """A limit's risks of 0 and 1 are no rounding, and an average over random effects has only its probability."""
    return None if model.is_limit or model.spec.random else partial(_model_log_odds, model)


def _model_log_odds(model: Model, block: Block) -> Array:
    with np.errstate(all="ignore"):
        return exact_log_odds(model.predictor, linear_predictors(model, block))


def _real_rows(model: Model, task: str) -> Source[Block]:
    rows, weights = model.rows_for(task), model.estimation.class_weights
    return rows if weights is None else rows.kept(weights.removed)


def _without_class_weights(model: Model) -> Spec:
    """New rows need only the weights that the fit's rows had of their own."""
    spec, weights = model.spec, model.estimation.class_weights
    if weights is None or not weights.are_alone:
        return spec
    return replace(spec, roles={role: name for role, name in spec.roles.items() if role != "var_weights"})


def against_the_rest(every: "Scored", classes: tuple[Any, ...] | None, outcome: Any) -> dict[Any, "Scored"]:
    """From risks (J, n) of every class, those of each or of the chosen one, with that class as the event."""

    def of_class(j: int, y: Array) -> Scored:
        return replace(every, risk=every.risk[j], log_odds=every.log_odds[j], block=replace(every.block, y=y))

    if classes is None:
        if outcome is not None:
            raise ValueError("outcome= chooses among several classes, and this model has one event. Leave it out.")
        return {None: of_class(0, every.block.y)}
    chosen = range(len(classes)) if outcome is None else match_levels([outcome], classes)
    if -1 in chosen:
        raise ValueError(f"outcome={outcome!r} is none of the classes {listing(classes, 12)}.")
    return {classes[j]: of_class(j, (every.block.y == j).astype(float)) for j in chosen}


def _model_risks(model: Model, is_new: bool, block: Block) -> Array:
    means = predicted_means(model, block, is_new)
    if not (valid := ((means >= 0) & (means <= 1)).all(axis=0)).all():
        raise DataError(
            f"The model gives no valid probability for {counted(int((~valid).sum()), 'row')}: it is out of range, "
            "or rests on an aliased or infinite coefficient. Leave out those rows, which predict() shows."
        )
    return means


def _column(block: Block) -> Array:
    return block.design.dot(np.ones((1, 1)))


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
    #: They keep the digits that a risk near 1 loses.
    log_odds: Array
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

    @cached_property
    def weights(self) -> Array:
        return self.events + self.others

    @property
    def has_both(self) -> bool:
        return bool(self.events.any() and self.others.any())

    def risk_groups(self, count: Any) -> Array:
        """Each row's group, from the lowest risks up."""
        return grouped(self.risk.round(_RISK_DECIMALS), self.block.weights, count, "groups")

    def group_totals(self, codes: Array) -> list[Array]:
        """Each group's size, its events, and the events that its risks expect."""
        return [np.bincount(codes, part) for part in (self.weights, self.events, self.weights * self.risk)]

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
