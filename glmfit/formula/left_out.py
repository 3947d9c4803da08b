"""Levels that only dropped or weightless rows had. They have no coefficient, so their rows score NaN."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.source import Source
from glmfit.errors import DataError, FormulaError
from glmfit.formula.columns import Labels, Numbers, as_labels
from glmfit.formula.factor import Factor
from glmfit.formula.frames import Frame
from glmfit.formula.gaps import complete_rows
from glmfit.formula.rows import Rows
from glmfit.formula.spec import WEIGHTS, Spec
from glmfit.formula.unseen import warn_unscored


def levels_left_out(factors: Sequence[Factor], kept: Source[Rows]) -> dict[int, list[Any] | None]:
    coded = {i: factor for i, factor in enumerate(factors) if factor.levels and factor.expression.rowwise}

    def unknown_in(rows: Rows) -> dict[int, list[Any]]:
        others = rows.others()
        return {i: _unknown_levels(factor, others) for i, factor in coded.items()}

    found = kept.collect(unknown_in) if coded else []
    levels = {i: list(dict.fromkeys(level for part in found for level in part[i])) for i in coded}
    return {i: own for i, own in levels.items() if own}


def _unknown_levels(factor: Factor, rows: Rows) -> list[Any]:
    try:
        rows = complete_rows(rows, (), [factor.expression])[0]
        used = _labels(factor, rows).used() if rows.size else []
    except (DataError, FormulaError):  # Rows that are not fitted must not stop the fit.
        return []
    return [level for level, position in zip(used, factor.positions(used)) if position < 0]


def _labels(factor: Factor, rows: Rows) -> Labels:
    data = factor.expression.value(rows).data
    assert not isinstance(data, np.ndarray)
    return as_labels(data)


def screening_columns(spec: Spec, frame: Frame) -> list[str]:
    """What a saved model reads of new data, to tell which rows the fit would have left out."""
    outcome = spec.outcome.columns
    if None not in spec.left_out.values() or not all(name in frame for name in outcome):
        return []
    return [*outcome, *(name for name in spec.roles.values() if name in frame)]


def without_left_out(spec: Spec, rows: Rows, read: Rows) -> Rows:
    """The complete rows of new data, less those with such a level. `read` is all their chunk, as it was read."""
    lost = np.zeros(rows.size, bool)
    for i, levels in spec.left_out.items() if rows.size else ():
        labels = _labels(spec.factors[i], rows)
        unknown = spec.factors[i].has_no_level(labels) & (labels.codes >= 0)
        if not unknown.any():
            continue
        if levels is None:
            # A saved model does not list the levels, so it asks whether the fit would have dropped the row.
            lost |= unknown & _would_be_dropped(spec, read)[rows.positions]
        else:
            lost |= unknown & (labels.codes_in(levels) >= 0)
    if not lost.any():
        return rows
    warn_unscored(lost, "with a level that the fit met only in rows with a missing value or a weight of 0")
    return rows.take(np.flatnonzero(~lost))


def _would_be_dropped(spec: Spec, rows: Rows) -> Array:
    outcome = spec.outcome.expressions
    if not all(name in rows.columns for expression in outcome for name in expression.columns):
        return np.zeros(rows.size, bool)
    dropped = np.ones(rows.size, bool)
    if any(name.endswith("=") for name in spec.roles.values()):
        # An option was given as values, which may have left out any row.
        return dropped
    roles = {role: name for role, name in spec.roles.items() if name in rows.columns}
    kept = complete_rows(rows, roles.values(), outcome)[0]
    weightless = [kept.floats(name) == 0 for role, name in roles.items() if role in WEIGHTS]
    counts = [expression.value(kept).data for expression in outcome] if len(outcome) == 2 else []
    if counts:
        weightless.append(np.all([c.floats() == 0 for c in counts if isinstance(c, Numbers)], axis=0))
    dropped[kept.positions] = np.any(weightless, axis=0)
    return dropped
