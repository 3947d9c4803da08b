"""What an expression learns from the training rows: its state, and whether each row can be scored alone."""

import ast
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.design.source import Source
from glmfit.errors import DataError, FormulaError
from glmfit.formula import batches, evaluation, gaps
from glmfit.formula.bad_values import check_finite
from glmfit.formula.expression import Expression
from glmfit.formula.frames import first_rows
from glmfit.formula.quantiles import Sample
from glmfit.formula.rows import Rows
from glmfit.formula.transforms import Transform


def learn(expression: Expression, chunks: Source[Rows], frequencies: str | None) -> None:
    """Learn the expression's state, and whether it scores each row alone."""
    if not expression.reads_values:
        return
    learn_state(expression, chunks, frequencies)
    # Even in plain arithmetic, a list of the caller's may hold a value for each training row.
    if not (expression.is_elementwise and all(map(pd.api.types.is_scalar, expression.scope.values()))):
        expression.rowwise = not _is_sequential(expression) and all(chunks.collect(partial(_scores_alike, expression)))
        if chunks.in_memory:
            is_usable = expression.rowwise or not frequencies
        else:
            is_usable = expression.rowwise and _scores_alike(expression, first_rows(chunks, expression.columns))
        if not is_usable:
            raise batches.depends_on_other_rows(expression.code)


def learn_state(expression: Expression, chunks: Source[Rows], frequencies: str | None) -> None:
    """Learn each transform's state, inner ones first, and freeze summaries of the data."""
    for position, call in enumerate(expression.calls):
        callee = expression.callee(call)
        if isinstance(callee, Transform):
            expression.state[position] = _learn_transform(expression, callee, call, chunks, frequencies)
        elif not expression.is_known(call) and call is not expression.tree:
            for summary in chunks.sum(partial(_summary, expression, call, frequencies)):
                if not chunks.in_memory:
                    raise batches.depends_on_other_rows(expression.code)
                expression.state[position] = summary
    expression.forget_program()


def _learn_transform(
    expression: Expression, transform: Transform, call: ast.Call, chunks: Source[Rows], frequencies: str | None
) -> Any:
    count = transform.data_arguments or len(call.args)
    data = ast.Tuple(call.args[:count], ast.Load())
    gather = ast.Call(ast.Name("__gather", ast.Load()), call.args[count:], call.keywords)
    args, options = evaluation.run(expression, gather, None)

    def sample(rows: Rows) -> Sample:
        arrays = tuple(map(partial(evaluation.as_floats, expression), evaluation.run(expression, data, rows)))
        if expression.handles_missing and (missing := gaps.missing_in(expression, data, rows)).any():
            # These are filled after the transform.
            arrays, rows = tuple(values[~missing] for values in arrays), rows.take(np.flatnonzero(~missing))
        for values in arrays:
            check_finite(expression, values.T, rows)
        return Sample(arrays, rows.floats(frequencies) if frequencies else None)

    try:
        with np.errstate(all="ignore"):
            return transform.learn(chunks.kept(sample), *args, **options)
    except (FormulaError, DataError, NotImplementedError):
        raise
    except Exception as error:
        raise evaluation.failure(expression, error) from error


def _summary(expression: Expression, call: ast.Call, frequencies: str | None, rows: Rows) -> list[Any]:
    """The call's value if it is a summary of the rows, such as x.mean(); otherwise nothing."""
    if not batches.is_summary(value := evaluation.run(expression, call, rows), rows.size):
        return []
    if frequencies:
        value = evaluation.run(expression, call, batches.repeated(expression.code, rows, frequencies))
    return [value]


def _scores_alike(expression: Expression, rows: Rows) -> bool:
    first, whole = rows[expression.columns[0]], expression.value(rows).data
    return rows.size < 2 or batches.scores_alike(expression.data, first, whole, rows)


def _is_sequential(expression: Expression) -> bool:
    # In the caller's own code, `shift` may well be a variable, so there only the filling ones count.
    called = {expression.called_name(call) for call in expression.calls}
    return bool(called & batches.SEQUENTIAL or expression.words & {"ffill", "bfill"})


def require_no_lag(expression: Expression, rows: Rows, left_out: int) -> None:
    """Refuse a lag or running sum once rows are left out, since the rest then have other neighbours."""
    if not expression.reads_values or expression.is_elementwise:
        return
    if _is_sequential(expression) or batches.depends_on_order(expression.data, expression.value(rows).data, rows):
        raise FormulaError(
            f"{expression.code} depends on the order of the rows, and would skip the {left_out:,} left out for a "
            "missing value, a weight of 0 or subset=. Compute it as a column before the fit."
        )
