"""Predictions for single rows: those of the fit, or new ones."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.deferred import Deferred
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource, only
from glmfit.design.threads import numerical
from glmfit.errors import DataWarning, choose, counted, warn
from glmfit.estimands.limits import at_limit, predictors_without_limit
from glmfit.estimands.pooling import mean_prediction, needs_each
from glmfit.families import Family
from glmfit.formula.columns import as_labels
from glmfit.formula.frames import as_frame, is_matrix
from glmfit.formula.new_data import UNSEEN, read_new
from glmfit.formula.rows import Rows
from glmfit.formula.sparse import as_design, dense_batches, named_columns
from glmfit.formula.spec import Spec
from glmfit.formula.terms import patsy_order
from glmfit.inference.coefficients import Coefficients
from glmfit.inference.model import Model
from glmfit.models.conditional_logit.recursion import case_probabilities
from glmfit.models.conditional_logit.strata import batches
from glmfit.models.kind import Ability
from glmfit.models.predictor import Predictor

if TYPE_CHECKING:
    from glmfit.estimands import mixed
else:
    mixed = Deferred("glmfit.estimands.mixed")

# With several classes, rows are taken in pieces of about this many numbers, so that memory does not grow with them.
PIECE = 2**14
# But a piece has at least this many rows, or the calls would cost more than the sums.
_FEWEST_ROWS = 256
# A change below this share of the sum of its terms' sizes is the rounding of an alias, which comes from a solve.
_UNMOVED = 1e-7
# A mean this little outside its range is a mean on the boundary, plus rounding.
_OUT_OF_RANGE = 1e-9


def pieces(predictor: Predictor, block: Block) -> list[Block]:
    classes = predictor.outcomes
    if classes is None:
        return block.pieces()
    size = min(max(PIECE // len(classes), _FEWEST_ROWS), block.design.layout.block_rows)
    return [block.take(slice(start, start + size)) for start in range(0, len(block), size)] or [block]


def own_pieces(model: Model, block: Block) -> list[Block]:
    """The rows of the fit. With random effects they stay whole, so that their groups are looked up once."""
    return [block] if model.spec.random else block.pieces()


def _moved_by(predictor: Predictor, design: Design, directions: Array) -> Array:
    """For each linear predictor and row, whether any of the directions changes it."""
    probe = predictor.linear(np.random.default_rng(0).uniform(1, 2, len(directions)) @ directions)
    return np.abs(design.dot(probe)) > _UNMOVED * abs(design).dot(np.abs(probe))


def linear_and_unsettled(
    model: Model, design: Design, offset: Array | None, is_new: bool
) -> tuple[Array, Array | None]:
    """η (K, n), which is ±inf along a separating direction; and which means (J, n) have no limit, if any."""
    predictor, unsettled = model.predictor, None
    eta = predictor.eta(model.coefficients.values, design, offset)
    if model.is_limit:
        eta, unsettled = at_limit(model, design, eta, is_new)
    # Absorbed effects are NaN themselves in a row that an alias moves.
    if is_new and len(model.coefficients.aliases) and model.spec.absorbed is None:
        eta[:, _moved_by(predictor, design, model.coefficients.aliases).any(axis=0)] = np.nan
    return eta, unsettled


def blanked(values: Array, unsettled: Array | None) -> Array:
    return values if unsettled is None else np.where(unsettled, np.nan, values)


def linear_predictors(model: Model, block: Block, is_new: bool = False) -> Array:
    """η (K, n). It is ±inf in the limit of a separated row, and NaN where the fit does not determine it."""
    eta = linear_and_unsettled(model, block.design, block.offset, is_new)[0]
    if model.spec.random:
        eta = model.predictor.with_offset(eta, mixed.RandomParts.of(model, block.rows).known())
    return blanked(eta, predictors_without_limit(model, block.design)) if model.is_limit and is_new else eta


def predicted_means(model: Model, block: Block, is_new: bool = False) -> Array:
    """The means (J, n), with NaN where the fit does not determine them."""
    eta, unsettled = linear_and_unsettled(model, block.design, block.offset, is_new)
    means = mixed.RandomParts.of(model, block.rows).means(eta) if model.spec.random else model.predictor.mean(eta)
    return blanked(means, unsettled)


def _predicted(model: Model, scale: str, is_new: bool, block: Block) -> Array:
    if scale == "link":
        return linear_predictors(model, block, is_new)
    return in_range(model.family, predicted_means(model, block, is_new))


def in_range(family: Family | None, means: Array) -> Array:
    """NaN for impossible means, such as a risk above 1 from the log link."""
    if family is None or family.link.limits == family.mean_range:
        return means
    possible = np.clip(means, *family.mean_range)
    return np.where(np.abs(means - possible) > _OUT_OF_RANGE, np.nan, possible)


def _column_names(predictor: Predictor, scale: str) -> list[Any]:
    """Empty where there is one prediction for each row."""
    return list((predictor.outcomes or ()) if scale == "response" else predictor.linear_names)


def _labelled(predictor: Predictor, scale: str, values: Array, index: Any) -> Any:
    if predictor.outcomes is None:
        return pd.Series(values[0], index=index, copy=False)
    return pd.DataFrame(values.T, index=index, columns=_column_names(predictor, scale))


def warn_undetermined(values: Array) -> None:
    if count := int(np.isnan(values).any(axis=0).sum()):
        warn(
            f"The prediction is NaN for {counted(count, 'row')} that the fit does not determine: a combination of "
            "values that never occurred and whose coefficient is aliased or infinite, a new level of an absorbed "
            "factor, or a mean out of range.",
            DataWarning,
        )


def new_block(spec: Spec, rows: Rows) -> Block:
    return spec.placed(Block(spec.design(rows, warns=True), None, rows, spec.offset(rows)))


def with_gaps(values: Array, everything: Rows, complete: Rows) -> Array:
    """NaN for the rows that lack an input."""
    if complete.size == everything.size:
        return values
    filled = np.full((*values.shape[:-1], everything.size), np.nan)
    filled[..., complete.positions] = values
    return filled


def _predict_chunk(model: Model, scale: str, pair: tuple[Rows, Rows]) -> Any:
    block = new_block(model.spec, pair[1])
    parts = pieces(model.predictor, block) if model.is_limit or model.predictor.outcomes else [block]
    found = [_predicted(model, scale, True, part) for part in parts]
    values = found[0] if len(found) == 1 else np.hstack(found)
    warn_undetermined(values)
    return _labelled(model.predictor, scale, with_gaps(values, *pair), pair[0].index)


def for_scoring(model: Model) -> Model:
    """The model without its rows or the terms that a penalty removed, whose columns new rows need not have."""
    model, coefficients = model.without_rows(), model.coefficients
    model = model if model.spec.random else replace(model, details=None)
    if model.can(Ability.STANDARD_ERRORS) or coefficients.params.all():
        return model
    is_used = np.zeros(model.spec.width, bool)
    is_used[coefficients.index.columns[coefficients.params != 0]] = True
    terms = [term for term in model.spec.terms if not term.factors or is_used[term.start : term.stop].any()]
    terms = terms or [model.spec.terms[0]]
    spec = model.spec.needing(terms)
    kept = np.isin(coefficients.index.columns, [j for term in terms for j in term.columns])
    params, values, aliases = coefficients.params[kept], coefficients.values[kept], coefficients.aliases[:, kept]
    return replace(
        model,
        spec=spec,
        coefficients=Coefficients(model.predictor.index(spec), params, values, aliases, coefficients.rank),
    )


@numerical
def predict(model: Model, new: Any, scale: str, per_row: Mapping[str, Any], unseen: str = "raise") -> Any:
    choose("unseen", unseen, UNSEEN)
    choose("scale", scale, ("response", "link"))
    if needs_each(model, new):
        return mean_prediction(model, scale, lambda one: predict(one, new, scale, per_row, unseen))
    if scale == "link" and model.predictor.has_reference:
        model.require_finite("predict(scale='link')")
    if scale == "response" and model.spec.strata:
        return _within_strata(model, new, per_row, unseen)
    if new is None:
        if any(value is not None for value in per_row.values()):
            raise ValueError("offset= and exposure= go with new data. Pass the rows to predict as well.")
        chunk = only(model.rows_for("predict()"), "predict() without data (pass the frame for a lazy result)")
        values = MemorySource(own_pieces(model, chunk)).collect(partial(_predicted, model, scale, False))
        return _labelled(model.predictor, scale, np.hstack(values), chunk.rows.index)
    if is_matrix(new):
        return _predict_matrix(model, new, scale, per_row, unseen)
    model = for_scoring(model)
    data = read_new(model.spec, new, per_row=per_row, unseen=unseen)
    results = data.rows.map(partial(_predict_chunk, model, scale))
    width = len(_column_names(model.predictor, scale)) or 1
    return data.frame.gather(results, lambda: _labelled(model.predictor, scale, np.zeros((width, 0)), None))


def _predict_matrix(model: Model, matrix: Any, scale: str, per_row: Mapping[str, Any], unseen: str) -> Any:
    names = named_columns(model.spec, matrix)
    # Where estimates are infinite, each row's limit is found from its dense values.
    is_plain = not model.is_limit and all(value is None for value in per_row.values())
    if is_plain and (block := as_design(model.spec, matrix, names)) is not None:
        warn_undetermined(values := _predicted(model, scale, True, block))
        return _labelled(model.predictor, scale, values, None)
    batches = dense_batches(matrix, names)
    return pd.concat([predict(model, batch, scale, per_row, unseen) for batch in batches], ignore_index=True)


def _within_strata(model: Model, new: Any, per_row: Mapping[str, Any], unseen: str) -> pd.Series:
    """Each row's chance of being a case, given its stratum's number of cases: 1 for new data without the outcome."""
    spec, task = model.spec, "predict() within strata"
    model.require_finite(task)
    if new is None:
        block = only(model.rows_for(task), task)
        everything = complete = block.rows
    else:
        has_outcome = all(name in as_frame(new) for name in spec.outcome.expressions[0].columns)
        data = read_new(
            spec, new, has_outcome, [spec.roles["strata"]], per_row, ["freq_weights"] if has_outcome else [], unseen
        )
        everything, complete = only(data.rows, task)
        block = spec.block(complete, has_outcome, warns=True)
    strata = as_labels(block.rows[spec.roles["strata"]]).codes
    rows = np.arange(len(block))
    if block.frequencies is not None:
        rows = rows.repeat(np.rint(block.frequencies).astype(int))
    cases = (~pd.Index(strata).duplicated()).astype(float) if block.y is None else block.y
    eta, chances = linear_predictors(model, block)[0], cases.copy()
    for grid in (rows[grid] for grid in batches(strata[rows], cases[rows])):
        chances[grid] = case_probabilities(eta[grid], cases[grid].sum(axis=0))[1]
    return pd.Series(with_gaps(chances, everything, complete), index=everything.index)


def design_matrix(model: Model) -> pd.DataFrame:
    block, spec = only(model.rows_for("design_matrix()"), "design_matrix()"), model.spec
    order = patsy_order(spec.written, spec.terms, spec.factors)
    design = replace(block.design, layout=block.design.layout.moved(np.argsort(order), len(order)))
    return pd.DataFrame(design.toarray(), index=block.rows.index, columns=[spec.names[j] for j in order], copy=False)
