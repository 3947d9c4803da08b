"""Predictions for single rows: the training rows, or new ones."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource, only
from glmfit.design.threads import numerical
from glmfit.engine.conditional import batches, case_chances
from glmfit.errors import DataWarning, choose, counted, warn
from glmfit.formula.columns import as_labels
from glmfit.formula.frames import as_frame
from glmfit.formula.new_data import read_new
from glmfit.formula.rows import Rows
from glmfit.formula.terms import patsy_order
from glmfit.inference.estimates import Estimates, transformed
from glmfit.inference.hull import Directions
from glmfit.inference.model import Model


def _moved_by(model: Model, design: Design, directions: Array) -> Array:
    """For each linear predictor and row, whether any of the directions changes it."""
    probe = model.predictor.linear(np.random.default_rng(0).uniform(1, 2, len(directions)) @ directions)
    return np.abs(design.dot(probe)) > 1e-7 * abs(design).dot(np.abs(probe))


def linear_predictors(model: Model, design: Design, offset: Array | None, is_new: bool = False) -> Array:
    """η (K, n). It is ±inf along a separating direction, and NaN where the fit does not determine it."""
    predictor = model.predictor
    eta = predictor.with_offset(design.dot(predictor.linear(model.values)), offset)
    if model.is_limit:
        along = Directions.solved(predictor.linear(model.direction)).applied(design)
        eta = predictor.at_infinity(eta, along)
        if is_new:
            eta[:, _moved_by(model, design, model.undetermined).any(axis=0) & ~along.any(axis=0)] = np.nan
    if is_new and len(model.aliases):
        eta[:, _moved_by(model, design, model.aliases).any(axis=0)] = np.nan
    return eta


def fitted_means(model: Model, block: Block) -> Array:
    """The means (J, n) of rows that the model was fitted to."""
    return model.predictor.mean(linear_predictors(model, block.design, block.offset))


def _predicted(model: Model, scale: str, is_new: bool, block: Block) -> Array:
    eta = linear_predictors(model, block.design, block.offset, is_new)
    return eta if scale == "link" else in_range(model, model.predictor.mean(eta))


def in_range(model: Model, means: Array) -> Array:
    """NaN for impossible means, such as a risk above 1 from the log link."""
    if (family := model.family) is None or family.link.limits == family.mean_range:
        return means
    possible = np.clip(means, *family.mean_range)
    return np.where(np.abs(means - possible) > 1e-9, np.nan, possible)


def _labelled(model: Model, scale: str, values: Array, index: Any) -> Any:
    outcomes = model.predictor.outcomes
    if outcomes is None:
        return pd.Series(values[0], index=index, copy=False)
    return pd.DataFrame(
        values.T, index=index, columns=list(outcomes if scale == "response" else model.predictor.linear_names)
    )


def warn_undetermined(values: Array) -> None:
    if count := int(np.isnan(values).any(axis=0).sum()):
        warn(
            f"The prediction is NaN for {counted(count, 'row')} that the fit does not determine: a combination of "
            "values that never occurred and whose coefficient is aliased or infinite, or a mean out of range.",
            DataWarning,
        )


def _new_block(model: Model, rows: Rows) -> Block:
    return Block(model.spec.design(rows, warns=True), None, rows, model.spec.offset(rows))


def _filled(values: Array, everything: Rows, complete: Rows) -> Array:
    """NaN for the rows that lack an input."""
    if complete.size == everything.size:
        return values
    filled = np.full((*values.shape[:-1], everything.size), np.nan)
    filled[..., complete.positions] = values
    return filled


def _predict_chunk(model: Model, scale: str, pair: tuple[Rows, Rows]) -> Any:
    values = _predicted(model, scale, True, _new_block(model, pair[1]))
    warn_undetermined(values)
    return _labelled(model, scale, _filled(values, *pair), pair[0].index)


@numerical
def predict(model: Model, new: Any, scale: str, per_row: Mapping[str, Any]) -> Any:
    choose("scale", scale, ("response", "link"))
    if scale == "link" and model.kind == "multinomial":
        model.require_finite("predict(scale='link')")
    if scale == "response" and model.kind == "conditional_logit":
        return _within_strata(model, new, per_row)
    if new is None:
        if any(value is not None for value in per_row.values()):
            raise ValueError("offset= and exposure= go with new data. Pass the rows to predict as well.")
        chunk = only(model.rows_for("predict()").chunks, "predict() without data (pass the frame for a lazy result)")
        values = MemorySource(chunk.pieces()).collect(partial(_predicted, model, scale, False))
        return _labelled(model, scale, np.hstack(values), chunk.rows.index)
    data = read_new(model.spec, new, per_row=per_row)
    results = data.rows.map(partial(_predict_chunk, model.without_rows(), scale))
    return data.frame.gather(results, lambda: _labelled(model, scale, np.zeros((_outputs(model, scale), 0)), None))


def _within_strata(model: Model, new: Any, per_row: Mapping[str, Any]) -> pd.Series:
    """Each row's chance of being a case, given its stratum's number of cases: 1 for new data without the outcome."""
    spec, task = model.spec, "predict() within strata"
    model.require_finite(task)
    if new is None:
        block = only(model.rows_for(task).chunks, task)
        everything = complete = block.rows
    else:
        has_outcome = all(name in as_frame(new) for name in spec.outcome.expressions[0].columns)
        everything, complete = only(read_new(spec, new, has_outcome, [spec.roles["strata"]], per_row).rows, task)
        block = spec.block(complete, has_outcome, warns=True)
    strata = as_labels(block.rows[spec.roles["strata"]]).codes
    rows = np.arange(len(block)) if block.repeats is None else np.arange(len(block)).repeat(block.repeats.astype(int))
    cases = ~pd.Index(strata).duplicated() * 1.0 if block.y is None else block.y
    eta, chances = linear_predictors(model, block.design, block.offset)[0], cases.copy()
    for grid in (rows[grid] for grid in batches(strata[rows], cases[rows])):
        chances[grid] = case_chances(eta[grid], cases[grid].sum(axis=0))[1]
    return pd.Series(_filled(chances, everything, complete), index=everything.index)


def _outputs(model: Model, scale: str) -> int:
    outcomes = model.predictor.outcomes
    return 1 if outcomes is None else len(outcomes if scale == "response" else model.predictor.linear_names)


def _with_errors(model: Model, is_new: bool, block: Block) -> Array:
    """Each mean and its standard error on the scale of its interval: (2, J, n)."""
    predictor, link = model.predictor, model.predictor.interval_link
    eta = linear_predictors(model, block.design, block.offset, is_new)
    roots = predictor.linear(model.root)
    mean, gradient = predictor.response(eta)
    is_own = model.family is not None and link is model.family.link
    values = eta if is_own else link.apply(mean)
    gradient = np.ones_like(gradient) if is_own else gradient / link.slope(values)[:, None]
    errors, step = np.empty_like(values), max(64, 2**18 // roots[..., 0].size)
    for rows in (slice(start, start + step) for start in range(0, len(block), step)):
        spread = block.design.take(rows).dot(roots.reshape(-1, roots.shape[-1])).reshape(*roots.shape[:2], -1)
        spread = np.einsum("jkn,rkn->jrn", gradient[..., rows], spread)
        errors[:, rows] = np.sqrt(np.einsum("jrn,jrn->jn", spread, spread))
    return np.stack([values, np.where(np.isfinite(values), errors, np.nan)])


def mean_frame(model: Model, keys: Mapping[str, Any], values: Array, errors: Array, level: float) -> pd.DataFrame:
    """The table of means that are given on the scale of their intervals. A test against 0 would mean nothing."""
    frame = transformed(Estimates(keys, values, errors, model.errors.df).frame(level), model.predictor.interval_link)
    return frame.assign(statistic=np.nan, p_value=np.nan)


@numerical
def row_predictions(model: Model, new: Any, level: float) -> pd.DataFrame:
    task = "predictions() for each row (predict() is lazy; at= and by= average)"
    if new is None:
        block = only(model.rows_for("predictions()").chunks, task)
        everything = complete = block.rows
    else:
        everything, complete = only(read_new(model.spec, new).rows, task)
        block = _new_block(model, complete)
    found = np.concatenate(MemorySource(block.pieces()).collect(partial(_with_errors, model, new is not None)), axis=-1)
    warn_undetermined(found[0])
    values, errors = _filled(found, everything, complete).transpose(0, 2, 1).reshape(2, -1)
    outcomes = model.predictor.outcomes
    keys: dict[str, Any] = {"row": everything.index.to_flat_index().repeat(len(outcomes or [0]))}
    if outcomes is not None:
        keys["outcome"] = list(outcomes) * everything.size
    return mean_frame(model, keys, values, errors, level)


def design_matrix(model: Model) -> pd.DataFrame:
    block, spec = only(model.rows_for("design_matrix()").chunks, "design_matrix()"), model.spec
    order = patsy_order(spec.written, spec.terms, spec.factors)
    names = [spec.names[j] for j in order]
    return pd.DataFrame(
        replace(block.design, layout=block.design.layout.moved(np.argsort(order), len(order))).toarray(),
        index=block.rows.index,
        columns=names,
        copy=False,
    )
