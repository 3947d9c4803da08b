"""Predictions with intervals, for single rows."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Jacobian
from glmfit.deferred import Deferred
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, only
from glmfit.design.threads import numerical
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.interval_scale import on_interval_scale
from glmfit.estimands.pooling import needs_each, pooled
from glmfit.estimands.prediction import (
    PIECE,
    blanked,
    linear_and_unsettled,
    new_block,
    pieces,
    warn_undetermined,
    with_gaps,
)
from glmfit.formula.new_data import read_new
from glmfit.formula.rows import Rows
from glmfit.inference.model import Model
from glmfit.models.kind import Ability

if TYPE_CHECKING:
    from glmfit.estimands import absorbed, mixed
else:
    absorbed = Deferred("glmfit.estimands.absorbed")
    mixed = Deferred("glmfit.estimands.mixed")

# The rows of the covariance's root are applied in batches that give about this many numbers, to bound the memory.
_BATCH_VALUES = 8 * PIECE


def _with_errors(model: Model, roots: Array, is_new: bool, block: Block) -> Array:
    """Each mean and its standard error on the scale of its interval: (2, J, n). `roots` is (R, K, p)."""
    eta, unsettled = linear_and_unsettled(model, block.design, block.offset, is_new)
    values, change = on_interval_scale(model.predictor, eta, model.is_limit)
    values = blanked(values, unsettled)
    variances, step = np.zeros_like(values), max(1, _BATCH_VALUES // max(eta.size, 1))
    for start in range(0, len(roots), step):
        some = roots[start : start + step]
        spread = change(block.design.dot(some.reshape(-1, some.shape[-1])).reshape(len(some), *eta.shape))
        variances += np.einsum("rjn,rjn->jn", spread, spread)
    return np.stack([values, np.where(np.isfinite(values), np.sqrt(variances), np.nan)])


@numerical
def row_predictions(model: Model, new: Any, level: float, unseen: str = "raise") -> Estimates:
    model.require(Ability.MEANS, "predictions()")
    if needs_each(model, new):
        return pooled(row_predictions)(model, new, level, unseen)
    task = "predictions() for each row (predict() is lazy; at= and by= average)"
    if new is None:
        block = only(model.rows_for("predictions()"), task)
        everything = complete = block.rows
    else:
        everything, complete = only(read_new(model.spec, new, unseen=unseen).rows, task)
        block = new_block(model.spec, complete)
    if model.spec.absorbed is not None:
        return _beside_effects(
            model, block if new is not None else absorbed.own_rows(model), everything, complete, level
        )
    covariance = model.covariance
    if model.spec.random:
        found, roots = _with_random_effects(model, block, new is not None)
        rows_of, covariance = partial(_root_rows, roots), replace(covariance, root=np.eye(roots.shape[-1]))
    else:
        work = partial(_with_errors, model, model.predictor.linear(covariance.root), new is not None)
        found = np.concatenate(MemorySource(pieces(model.predictor, block)).collect(work), axis=-1)
        rows_of = partial(_jacobian_rows, model.without_rows(), block)
    warn_undetermined(found[0])
    found = with_gaps(found, everything, complete).transpose(0, 2, 1).reshape(2, -1)
    outcomes = model.predictor.outcomes
    keys: dict[str, Any] = {"row": everything.index.to_flat_index().repeat(len(outcomes or [0]))}
    if outcomes is not None:
        keys["outcome"] = pd.Index(list(outcomes)).take(np.tile(np.arange(len(outcomes)), everything.size))
    places = np.full(everything.size, -1)
    places[complete.positions if complete.size < everything.size else slice(None)] = np.arange(len(block))
    jacobian = Jacobian(found.shape[1], partial(rows_of, places))
    return Estimates(
        keys, found[0], found[1], jacobian, covariance, level, model.predictor.interval_link, False, model=model
    )


def _with_random_effects(model: Model, block: Block, is_new: bool) -> tuple[Array, Array]:
    """As `_with_errors`; and the independent parts of each error (n, J, R)."""
    eta, unsettled = linear_and_unsettled(model, block.design, block.offset, is_new)
    values, roots = mixed.row_errors(model, block, eta)
    values = blanked(values, unsettled)
    roots = np.where(np.isfinite(values), roots, np.nan)
    return np.stack([values, np.linalg.norm(roots, axis=0)]), roots.T


def _root_rows(roots: Array, places: Array, chosen: Array) -> Array:
    rows, classes = np.divmod(chosen, roots.shape[1])
    return np.where(places[rows, None] >= 0, roots[places[rows], classes], np.nan)


def _beside_effects(model: Model, block: Block, everything: Rows, complete: Rows, level: float) -> Estimates:
    """The errors count those of the rows' absorbed effects."""
    link, eta = model.predictor.interval_link, linear_and_unsettled(model, block.design, block.offset, False)[0]
    values, change = on_interval_scale(model.predictor, eta, model.is_limit)
    slopes = change(np.ones_like(eta))
    warn_undetermined(values)
    rows, covariance = absorbed.row_errors(model, block, np.where(np.isfinite(values), slopes, np.nan)[0])
    jacobian, keys = with_gaps(rows.T, everything, complete).T, {"row": everything.index.to_flat_index()}
    values, errors = with_gaps(values[0], everything, complete), covariance.errors(jacobian)
    return Estimates(
        keys, values, errors, Jacobian.of(jacobian), covariance, level, link, False, model=model.without_rows()
    )


@numerical
def _jacobian_rows(model: Model, block: Block, places: Array, chosen: Array) -> Array:
    """`places` has each row's position in the block, or −1 for one that lacks an input."""
    predictor = model.predictor
    rows, classes = np.divmod(chosen, len(predictor.outcomes or [0]))
    result, is_there = np.full((len(chosen), len(model.coefficients)), np.nan), places[rows] >= 0
    block, own = block.take(places[rows[is_there]]), (classes[is_there], np.arange(is_there.sum()))
    eta = linear_and_unsettled(model, block.design, block.offset, False)[0]
    slopes = on_interval_scale(predictor, eta, model.is_limit)[1](np.eye(len(eta))[..., None])[:, *own]
    result[is_there] = predictor.linear_transpose(slopes.T[..., None] * block.design.toarray()[:, None])
    return result
