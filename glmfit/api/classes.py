"""Models for an outcome with several classes: multinomial, one against the rest, and ordinal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from glmfit.api.fit import Fit
from glmfit.api.glm import say_outcome
from glmfit.api.options import Keywords, Options
from glmfit.arrays import Array
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.design.threads import numerical
from glmfit.errors import DataError, FormulaError, choose, listing
from glmfit.families import LINKS
from glmfit.formula.functions import caller_scope
from glmfit.formula.model_frame import MOST_COLUMNS, ModelFrame, build_model_frame
from glmfit.formula.outcome import ResponseType
from glmfit.inference.class_predictors import CumulativePredictor, OneVsRestPredictor, SoftmaxPredictor
from glmfit.inference.estimation import fit_model
from glmfit.inference.model import CoefficientIndex
from glmfit.models.multinomial.likelihood import ClassLikelihood, MultinomialLikelihood, OneVsRestLikelihood
from glmfit.models.ordinal.likelihood import OrdinalLikelihood
from glmfit.models.problem import LARGEST_SCALE, Problem, WorkingColumns

_BINARY_ONLY = ("event", "trials", "exposure")


@numerical
def multinomial(formula: str, data: Any, reference: Any = None, **options: Unpack[Keywords]) -> Fit:
    """Fit a multinomial (softmax) regression, with Firth's method under separation.

    Args:
        formula: A patsy formula whose outcome has two or more classes.
        data: The rows, as for `logit`.
        reference: The class that the others are compared with; by default the first.
        **options: As for `logit`, without `event`, `trials`, `offset` and `exposure`.
    """
    read = Options.read("multinomial", options, (*_BINARY_ONLY, "offset"))
    model_frame = _model_frame(formula, data, ResponseType("classes", reference=reference), read, caller_scope())
    return Fit(fit_model(_by_class(model_frame, is_softmax=True), read))


@numerical
def one_vs_rest(formula: str, data: Any, **options: Unpack[Keywords]) -> Fit:
    """Fit one logistic regression for each class. Predicted probabilities are divided by their sum.

    Args:
        formula: A patsy formula whose outcome has two or more classes.
        data: The rows, as for `logit`.
        **options: As for `multinomial`.
    """
    read = Options.read("one_vs_rest", options, (*_BINARY_ONLY, "offset"))
    return Fit(
        fit_model(_by_class(_model_frame(formula, data, ResponseType("classes"), read, caller_scope()), False), read)
    )


@numerical
def ordinal(
    formula: str, data: Any, order: Sequence[Any] | None = None, link: str = "logit", **options: Unpack[Keywords]
) -> Fit:
    """Fit the cumulative model P(Y ≤ j) = F(cut_j − xβ). A positive coefficient favours the higher classes.

    Args:
        formula: A patsy formula. The cut points take the place of its intercept.
        data: The rows, as for `logit`.
        order: The classes from lowest to highest. Not needed for numbers or an ordered categorical.
        link: `"logit"`, `"probit"` or `"cloglog"`.
        **options: As for `logit`, without `event`, `trials` and `exposure`.
    """
    choose("link", link, ("logit", "probit", "cloglog"))
    read = Options.read("ordinal", options, _BINARY_ONLY)
    model_frame = _model_frame(
        formula, data, ResponseType("ordered", order=order), read, caller_scope(), intercept=True
    )
    spec, (weight, shares) = model_frame.spec, _shares(model_frame)
    working, classes = WorkingColumns.of(model_frame), spec.outcome.classes
    # Its rows cost so much more than a logit's that the curvature adds little.
    cost = working.curvature_cost / 2
    likelihood = OrdinalLikelihood(working.rebased, min(weight, LARGEST_SCALE), cost, LINKS[link], shares)
    predictor = CumulativePredictor(classes, LINKS[link])
    cuts = predictor.linear_names
    offset = working.blocks.sum(_summed_offset) / model_frame.sample.used if spec.offsets else 0
    problem = Problem(
        kind="ordinal",
        title="Ordinal logistic regression" if link == "logit" else f"Ordinal regression, {link} link",
        subject=f"Outcome: {spec.outcome.name}, from lowest to highest: {_classes(model_frame)}",
        ratio="odds ratio" if link == "logit" else None,
        model_frame=model_frame,
        working=working,
        likelihood=likelihood,
        start=np.append(np.zeros(working.basis.rank - 1), likelihood.null_cuts() + offset),
        curvature=None,
        expansion=partial(_expand_ordinal, len(cuts)),
        naming=CoefficientIndex([*spec.names[1:], *cuts], np.append(np.arange(1, spec.width), np.full(len(cuts), -1))),
        predictor=predictor,
        aliases=_with_cuts(working.basis.null, np.zeros((len(working.basis.null), len(cuts)))),
        has_firth=False,
        say=partial(say_outcome, spec.outcome),
    )
    return Fit(fit_model(problem, read))


def _model_frame(
    formula: str,
    data: Any,
    wanted: ResponseType,
    options: Options,
    scope: Mapping[str, Any],
    intercept: bool | None = None,
) -> ModelFrame:
    return build_model_frame(formula, data, wanted, scope, options.per_row(), options.missing, intercept=intercept)


def _summed_offset(block: Block) -> float:
    return 0.0 if block.offset is None else float(block.offset.sum())


def _shares(model_frame: ModelFrame) -> tuple[float, Array]:
    """The total weight, and each class's share of it."""
    count = len(model_frame.spec.outcome.classes)
    weights = model_frame.chunks.sum(lambda block: np.bincount(block.y, block.weights, count).astype(float))
    return weights.sum(), weights / weights.sum()


def _classes(model_frame: ModelFrame) -> str:
    classes = model_frame.spec.outcome.classes
    counts = model_frame.chunks.sum(lambda block: np.bincount(block.y, block.frequencies, len(classes)).astype(float))
    each = listing([f"{label} ({count:,.0f})" for label, count in zip(classes, counts)], 10, quote=False)
    return f"{each}, in {model_frame.sample.nobs:,} rows"


def _by_class(model_frame: ModelFrame, is_softmax: bool) -> Problem:
    spec, (weight, shares) = model_frame.spec, _shares(model_frame)
    classes = spec.outcome.classes
    predictor = SoftmaxPredictor(classes) if is_softmax else OneVsRestPredictor(classes)
    count = len(predictor.linear_names)
    if spec.offsets:
        raise FormulaError("An offset has no meaning with several classes. Add it as an ordinary term.")
    if count * spec.width > MOST_COLUMNS:
        raise DataError(
            f"{len(classes)} classes × {spec.width:,} columns make more than {MOST_COLUMNS:,} coefficients. "
            "Merge classes, or use fewer terms."
        )
    working = WorkingColumns.of(model_frame, predictors=count)
    working = replace(working, curvature_cost=working.curvature_cost * (len(classes) / 2 if is_softmax else 1))
    kind: type[ClassLikelihood] = MultinomialLikelihood if is_softmax else OneVsRestLikelihood
    likelihood = kind(working.rebased, min(weight, LARGEST_SCALE), working.curvature_cost, shares)
    among = np.diag(shares) - np.outer(shares, shares)
    among = among[1:, 1:] if is_softmax else np.diag(among.diagonal())
    start = np.zeros((count, working.basis.rank))
    if spec.has_intercept:
        start[:, 0] = likelihood.intercepts()
    return Problem(
        kind="multinomial" if is_softmax else "one_vs_rest",
        title="Multinomial logistic regression" if is_softmax else "Logistic regressions, one class against the rest",
        subject=f"Outcome: {spec.outcome.name} = {_classes(model_frame)}" + f". Reference: {classes[0]}" * is_softmax,
        ratio="odds ratio",
        model_frame=model_frame,
        working=working,
        likelihood=likelihood,
        start=start.ravel(),
        curvature=np.kron(among, working.gram) if working.curvature_cost else None,
        expansion=partial(_expand_classes, count),
        naming=CoefficientIndex.by_class(spec, predictor.linear_names),
        predictor=predictor,
        aliases=np.kron(np.eye(count), null) if len(null := working.basis.null) else np.zeros((0, count * spec.width)),
        has_firth=True,
        say=partial(say_outcome, spec.outcome),
    )


def _expand_classes(count: int, basis: Basis, coef: Array) -> Array:
    lead = coef.shape[:-1]
    return basis.expand(coef.reshape(*lead, count, basis.rank)).reshape(*lead, count * basis.width)


def _with_cuts(beta: Array, cuts: Array) -> Array:
    """An intercept in xβ is the same as moving every cut the other way."""
    return np.concatenate([beta[..., 1:], cuts - beta[..., :1]], axis=-1)


def _expand_ordinal(cuts: int, basis: Basis, coef: Array) -> Array:
    slopes = np.concatenate([np.zeros((*coef.shape[:-1], 1)), coef[..., :-cuts]], axis=-1)
    return _with_cuts(basis.expand(slopes), coef[..., -cuts:])
