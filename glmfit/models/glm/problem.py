"""The Problem of a GLM, and the checks of its outcome."""

from contextvars import ContextVar
from dataclasses import replace
from functools import partial

import numpy as np

from glmfit.arrays import Array, total, weight_of
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.source import Source
from glmfit.errors import DataError, listing
from glmfit.families import Binomial, Family
from glmfit.families.power import QuasiPoisson, is_count
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.spec import Spec
from glmfit.models.glm import KIND
from glmfit.models.glm.likelihood import GlmLikelihood, feasible_start
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.problem import LARGEST_SCALE, Problem
from glmfit.models.wording import Wording, subject
from glmfit.models.working_columns import WorkingColumns, pilot_of

#: Set by the scikit-learn estimators, whose outcomes may be rates or proportions under any weights.
fractional_counts = ContextVar("fractional_counts", default=False)
# A proportion times its trials is a whole number of events if it is so to this many decimals, as in R's binomial().
_EVENT_DECIMALS = 3


def with_poisson_event(model_frame: ModelFrame, family: Family) -> ModelFrame:
    """A Poisson outcome of 0s and 1s without an offset is taken as an event, so that its ratios are risk ratios."""
    spec, chunks = model_frame.spec, model_frame.chunks
    if not isinstance(family, QuasiPoisson) or spec.outcome.kind != "number" or spec.offsets:
        return model_frame
    is_flag = chunks.every(lambda block: bool(block.y.max(initial=0) <= 1 and np.isin(block.y, (0, 1)).all()))
    if not is_flag or not chunks.sum(lambda block: np.count_nonzero(block.y == 0)):
        return model_frame
    return replace(model_frame, spec=replace(spec, outcome=replace(spec.outcome, kind="event", classes=(0, 1))))


def models_risks(spec: Spec, family: Family) -> bool:
    """Whether this is Zou's (2004) Poisson regression of an event, whose means are risks and not rates."""
    return isinstance(family, QuasiPoisson) and spec.outcome.kind == "event" and not spec.offsets


def predicts_risks(spec: Spec, family: Family) -> bool:
    return family.mean_range == (0, 1) or models_risks(spec, family)


def usual_vcov(spec: Spec, family: Family) -> str:
    """An event varies less than a Poisson count does, so a Poisson model of one needs a sandwich."""
    return "HC0" if models_risks(spec, family) and not family.estimates_dispersion else "fisher"


def ratio_name(spec: Spec, family: Family) -> str | None:
    return "risk ratio" if models_risks(spec, family) and family.link.name == "log" else family.ratio


def likelihood_scale(family: Family, weight: float, mean: float, square: float) -> float:
    """About the size of the log-likelihood: smaller for a rare event, and in the outcome's own units."""
    if isinstance(family, Binomial):
        scale = weight * max(4 * mean * (1 - mean), 1 / weight)
    else:
        scale = float(np.nan_to_num(weight * square / family.variance(np.array(mean)), nan=weight, posinf=weight))
    return scale if family.estimates_dispersion else min(scale, LARGEST_SCALE)


def glm_problem(model_frame: ModelFrame, family: Family, takes_fractions: bool = False) -> Problem:
    spec = model_frame.spec

    def on(chunks: Source[Block]) -> ModelFrame:
        return model_frame if chunks is model_frame.chunks else replace(model_frame, chunks=chunks)

    (weight, mean, square), described, pilot = model_frame.chunks.together(
        [
            lambda chunks: outcome_moments(on(chunks), family, takes_fractions),
            lambda chunks: subject(on(chunks)),
            lambda chunks: pilot_of(on(chunks)),
        ]
    )
    working = WorkingColumns.of(model_frame, pilot=pilot)
    scale = likelihood_scale(family, weight, mean, square)
    is_binary = type(family) is Binomial and spec.outcome.kind == "event"
    likelihood = GlmLikelihood(working.rebased, scale, working.curvature_cost, family, mean, is_binary)
    # The coefficients that come nearest to η = 1 in every row.
    if spec.has_intercept:
        constant = np.zeros(working.basis.rank)
        constant[0] = 1
    else:
        sums = working.rebased.sum(
            lambda block: block.design.tdot(np.ones(len(block)) if block.weights is None else block.weights)
        )
        constant = Cholesky(working.gram).solve(sums)
    start = feasible_start(likelihood, constant, has_offset=bool(spec.offsets) or not spec.has_intercept)
    typical_weight = family.kernel(family.link.apply(np.array([mean])), np.array([mean]))[2][0]
    return Problem(
        kind=KIND,
        wording=Wording(title(family), described, ratio_name(spec, family)),
        model_frame=model_frame,
        working=working,
        likelihood=replace(likelihood, null_start=start[:1]) if spec.has_intercept else likelihood,
        start=start,
        rebuild=partial(glm_problem, family=family, takes_fractions=takes_fractions),
        curvature=working.gram * typical_weight if working.curvature_cost and 0 < typical_weight < np.inf else None,
        predictor=GlmPredictor(family),
        aliases=working.basis.null,
        has_firth=family.link.name in family.firth_links,
        vcov=usual_vcov(spec, family),
    )


def outcome_moments(
    model_frame: ModelFrame, family: Family, takes_fractions: bool = False
) -> tuple[float, float, float]:
    """The total weight, and the weighted means of y and y². Refuses outcomes that the family cannot have."""
    outcome, takes_fractions = model_frame.spec.outcome, takes_fractions or fractional_counts.get()

    def sums(block: Block) -> Array:
        y = block.y
        if outcome.kind == "number" or not isinstance(family, Binomial):
            _check_range(outcome.name, family, block, takes_fractions)
        return np.array(
            [
                weight_of(len(y), block.weights),
                total(y, block.weights),
                total(y * y, block.weights) if outcome.kind != "event" else 0,
            ]
        )

    weight, summed, squares = model_frame.chunks.sum(sums)
    mean = summed / weight
    if mean in family.mean_range:
        raise DataError(
            f"The outcome {outcome.name!r} is at the edge of its range ({mean:g}) in every row used, so there is "
            "nothing to model. Check its coding, and any filter or missing values."
        )
    return weight, mean, mean if outcome.kind == "event" else squares / weight


def _check_range(name: str, family: Family, block: Block, takes_fractions: bool) -> None:
    y = block.y
    valid, support = family.accepts(y), family.support
    if takes_fractions:
        valid = valid | ((y > 0) & family.accepts(np.ceil(y)))
    elif type(family) is Binomial and valid.all():
        valid = (y == 0) | (y == 1) | is_count((y * block.precision).round(_EVENT_DECIMALS))
        support = "0, 1 or a whole number of events over its var_weights (otherwise use family='quasibinomial')"
    if not valid.all():
        raise DataError(
            f"The outcome {name!r} has {listing(np.unique(y[~valid]))}, but for the {family.name} family it must be "
            f"{support}. Correct those values, or choose another family."
        )


def title(family: Family) -> str:
    if type(family) is Binomial and family.link.name in ("logit", "probit"):
        return "Logistic regression" if family.link.name == "logit" else "Probit regression"
    return f"{family.name[0].upper()}{family.name[1:]} regression, {family.link.name} link"
