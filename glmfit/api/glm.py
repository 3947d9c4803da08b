"""Logistic regression and the other generalised linear models."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from glmfit.api.fit import Fit
from glmfit.api.options import Keywords, Options
from glmfit.arrays import Array, total, weight_of
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.threads import numerical
from glmfit.errors import DataError, listing
from glmfit.families import Binomial, Family, Link, NegativeBinomial, resolve_family
from glmfit.families.power import QuasiPoisson, is_count
from glmfit.formula.functions import caller_scope
from glmfit.formula.model_frame import MOST_COLUMNS, ModelFrame, build_model_frame
from glmfit.formula.outcome import Outcome, ResponseType
from glmfit.formula.spec import Spec
from glmfit.inference.estimation import fit_model
from glmfit.inference.model import CoefficientIndex
from glmfit.models.glm.likelihood import GlmLikelihood, feasible_start
from glmfit.models.predictor import GlmPredictor
from glmfit.models.problem import LARGEST_SCALE, Problem, WorkingColumns, pilot_of

_LOGISTIC = Binomial()
#: Set by the scikit-learn estimators, whose outcomes may be rates or proportions under any weights.
fractional_counts = ContextVar("fractional_counts", default=False)


def logit(formula: str, data: Any, **options: Unpack[Keywords]) -> Fit:
    """Fit a logistic regression.

    Separation is decided on every fit. Where there is any, the model is refitted by Firth's method, and a
    `SeparationWarning` names the rows and variables.

    Args:
        formula: A patsy formula such as `"low ~ age + race * smoke"`. It is code, so it must be trusted.
        data: A pandas, Polars or Dask DataFrame, an Arrow table, or a dict of arrays.
        **options: `event`, `trials`, `freq_weights`, `var_weights`, `prob_weights`, `offset`, `exposure`, `vcov`,
            `cluster`, `firth`, `missing`, `solver`, `start`, `max_iter` and `tol`. Those with a value for each row
            take a column's name, a Series (matched by index) or an array (matched by position).
    """
    return fit_glm(formula, data, _LOGISTIC, Options.read("logit", options), caller_scope())


def glm(
    formula: str,
    data: Any,
    family: str | Family,
    link: str | Link | None = None,
    *,
    theta: float | None = None,
    **options: Unpack[Keywords],
) -> Fit:
    """Fit a generalised linear model.

    Args:
        formula: A patsy formula, as for `logit`.
        data: The rows, as for `logit`.
        family: `"binomial"`, `"quasibinomial"`, `"poisson"`, `"quasipoisson"`, `"negative_binomial"`,
            `"gaussian"`, `"gamma"`, `"inverse_gaussian"`, `Tweedie(power)`, or a `Family` of your own.
        link: A link's name, or a `Link` of your own. The default is R's.
        theta: The negative binomial's θ, if it is known.
        **options: As for `logit`.
    """
    chosen = resolve_family(family, link)
    if theta is not None:
        if not isinstance(chosen, NegativeBinomial):
            raise ValueError("theta= belongs to family='negative_binomial'. Leave it out.")
        chosen = NegativeBinomial(theta, chosen.link)
    return fit_glm(formula, data, chosen, Options.read("glm", options), caller_scope())


@numerical
def fit_glm(formula: str, data: Any, family: Family, options: Options, scope: Mapping[str, Any]) -> Fit:
    return Fit(fit_model(glm_problem(glm_frame(formula, data, family, options, scope), family), options))


def glm_frame(
    formula: str,
    data: Any,
    family: Family,
    options: Options,
    scope: Mapping[str, Any],
    most_columns: int = MOST_COLUMNS,
) -> ModelFrame:
    if options.exposure is not None and family.link.name not in ("log", "cloglog"):
        raise ValueError(
            f"exposure= adds its logarithm to the linear predictor, which suits the log and cloglog links but not "
            f"the {family.link.name} link. Use offset=, or trials= for a binomial denominator."
        )
    if isinstance(family, Binomial):
        fractional = family.estimates_dispersion or options.var_weights is not None
        wanted = ResponseType("proportion" if fractional else "event", options.event, takes_trials=True)
    else:
        wanted = ResponseType("number", options.event)
    model_frame = build_model_frame(formula, data, wanted, scope, options.per_row(), options.missing, most_columns)
    spec = model_frame.spec
    if (
        isinstance(family, QuasiPoisson)
        and not spec.offsets
        and spec.outcome.kind == "number"
        and _is_binary(model_frame)
    ):
        return replace(model_frame, spec=replace(spec, outcome=replace(spec.outcome, kind="event", classes=(0, 1))))
    return model_frame


def _is_binary(model_frame: ModelFrame) -> bool:
    chunks = model_frame.chunks
    is_flag = chunks.every(lambda block: bool(block.y.max(initial=0) <= 1 and np.isin(block.y, (0, 1)).all()))
    return is_flag and chunks.sum(lambda block: np.count_nonzero(block.y == 0)) > 0


def models_risks(spec: Spec, family: Family) -> bool:
    """Whether this is Zou's (2004) Poisson regression of an event, whose means are risks and not rates."""
    return isinstance(family, QuasiPoisson) and spec.outcome.kind == "event" and not spec.offsets


def ratio_name(spec: Spec, family: Family) -> str | None:
    return "risk ratio" if models_risks(spec, family) and family.link.name == "log" else family.ratio


def glm_problem(model_frame: ModelFrame, family: Family) -> Problem:
    spec = model_frame.spec
    (weight, mean, square), described, pilot = model_frame.chunks.together(
        [
            lambda chunks: outcome_moments(replace(model_frame, chunks=chunks), family),
            lambda chunks: subject(replace(model_frame, chunks=chunks)),
            lambda chunks: pilot_of(replace(model_frame, chunks=chunks)),
        ]
    )
    working = WorkingColumns.of(model_frame, pilot=pilot)
    if isinstance(family, Binomial):
        scale = weight * max(4 * mean * (1 - mean), 1 / weight)
    else:
        scale = float(np.nan_to_num(weight * square / family.variance(np.array(mean)), nan=weight, posinf=weight))
    scale = scale if family.estimates_dispersion else min(scale, LARGEST_SCALE)
    is_binary = type(family) is Binomial and spec.outcome.kind == "event"
    likelihood = GlmLikelihood(working.rebased, scale, working.curvature_cost, family, mean, is_binary)
    if spec.has_intercept:
        constant = np.zeros(working.basis.rank)
        constant[0] = 1
    else:
        sums = working.rebased.sum(
            lambda block: block.design.tdot(np.ones(len(block)) if block.weights is None else block.weights)
        )
        constant = Cholesky(working.gram).solve(sums)
    start = feasible_start(likelihood, constant, has_offset=bool(spec.offsets) or not spec.has_intercept)
    typical = family.kernel(family.link.apply(np.array([mean])), np.array([mean]))[2][0]
    return Problem(
        kind="glm",
        title=_title(family),
        subject=described,
        ratio=ratio_name(spec, family),
        model_frame=model_frame,
        working=working,
        likelihood=likelihood,
        start=start,
        curvature=working.gram * typical if working.curvature_cost and 0 < typical < np.inf else None,
        expansion=Basis.expand,
        naming=CoefficientIndex(spec.names, np.arange(spec.width)),
        predictor=GlmPredictor(family),
        aliases=working.basis.null,
        has_firth=family.link.name in family.firth_links,
        say=partial(say_outcome, spec.outcome),
        # An event varies less than a Poisson count does.
        vcov="HC0" if models_risks(spec, family) and not family.estimates_dispersion else "fisher",
    )


def outcome_moments(model_frame: ModelFrame, family: Family) -> tuple[float, float, float]:
    """The total weight, and the weighted means of y and y². Refuses outcomes that the family cannot have."""
    outcome, takes_fractions = model_frame.spec.outcome, fractional_counts.get()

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
        valid = (y == 0) | (y == 1) | is_count((y * block.precision).round(3))
        support = "0, 1 or a whole number of events over its var_weights (otherwise use family='quasibinomial')"
    if not valid.all():
        raise DataError(
            f"The outcome {name!r} has {listing(np.unique(y[~valid]))}, but for the {family.name} family it must be "
            f"{support}. Correct those values, or choose another family."
        )


def _title(family: Family) -> str:
    if type(family) is Binomial and family.link.name in ("logit", "probit"):
        return "Logistic regression" if family.link.name == "logit" else "Probit regression"
    return f"{family.name[0].upper()}{family.name[1:]} regression, {family.link.name} link"


def subject(model_frame: ModelFrame) -> str:
    outcome, sample, roles = model_frame.spec.outcome, model_frame.sample, model_frame.spec.roles
    rows = f"{sample.nobs:,} rows"
    if outcome.kind == "number":
        return f"Outcome: {outcome.name} in {rows}"

    def count(block: Block) -> tuple[float, float]:
        units = block.frequencies if outcome.kind == "event" or "prob_weights" in roles else block.averaging_weights
        return total(block.y, units), weight_of(len(block), units)

    events, size = model_frame.chunks.sum(count)
    if outcome.kind == "event":
        return f"Event: {say_outcome(outcome, 1)} in {events:,.0f} of {rows}"
    return (
        f"Event: {outcome.name}"
        + ("" if "prob_weights" in roles else f" in {events:,.0f} of {size:,.0f} trials")
        + f", in {rows}"
    )


def say_outcome(outcome: Outcome, y: float) -> str:
    if outcome.kind == "counts":
        return f"{outcome.name} in {'every' if y else 'no'} trial"
    return f"{outcome.name} = {outcome.classes[int(y)] if outcome.classes else f'{y:g}'}"
