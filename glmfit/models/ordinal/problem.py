"""The Problem of an ordinal regression."""

from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.families import LINKS
from glmfit.formula.model_frame import ModelFrame
from glmfit.models.ordinal import KIND
from glmfit.models.ordinal.likelihood import OrdinalLikelihood
from glmfit.models.ordinal.predictor import CumulativePredictor
from glmfit.models.problem import LARGEST_SCALE, Problem, class_shares
from glmfit.models.wording import Wording, class_counts
from glmfit.models.working_columns import WorkingColumns


def ordinal_problem(model_frame: ModelFrame, link: str) -> Problem:
    spec, (weight, shares) = model_frame.spec, class_shares(model_frame)
    working, classes = WorkingColumns.of(model_frame), spec.outcome.classes
    # Its rows cost so much more than a logit's that the curvature adds little.
    cost = working.curvature_cost / 2
    likelihood = OrdinalLikelihood(working.rebased, min(weight, LARGEST_SCALE), cost, LINKS[link], shares)
    predictor = CumulativePredictor(classes, LINKS[link])
    cuts = predictor.linear_names
    offset = working.blocks.sum(_summed_offset) / model_frame.sample.used if spec.offsets else 0
    return Problem(
        kind=KIND,
        wording=Wording(
            "Ordinal logistic regression" if link == "logit" else f"Ordinal regression, {link} link",
            f"Outcome: {spec.outcome.name}, from lowest to highest: {class_counts(model_frame)}",
            "odds ratio" if link == "logit" else None,
        ),
        model_frame=model_frame,
        working=working,
        likelihood=likelihood,
        start=np.append(np.zeros(working.basis.rank - 1), likelihood.null_cuts() + offset),
        rebuild=partial(ordinal_problem, link=link),
        expansion=partial(_expand_ordinal, len(cuts)),
        predictor=predictor,
        aliases=_with_cuts(working.basis.null, np.zeros((len(working.basis.null), len(cuts)))),
    )


def _summed_offset(block: Block) -> float:
    return 0.0 if block.offset is None else float(block.offset.sum())


def _with_cuts(beta: Array, cuts: Array) -> Array:
    """An intercept in xβ is the same as moving every cut the other way."""
    return np.concatenate([beta[..., 1:], cuts - beta[..., :1]], axis=-1)


def _expand_ordinal(cuts: int, basis: Basis, coef: Array) -> Array:
    slopes = np.concatenate([np.zeros((*coef.shape[:-1], 1)), coef[..., :-cuts]], axis=-1)
    return _with_cuts(basis.expand(slopes), coef[..., -cuts:])
