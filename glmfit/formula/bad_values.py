"""Errors for the rows in which a term has no usable value. They show the data behind it."""

from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import DataError, listing
from glmfit.formula.columns import LARGEST_VALUE, Column, Labels
from glmfit.formula.expression import Expression
from glmfit.formula.rows import Rows

# A message shows only a few values, so it looks for them in no more rows than this.
_ROWS_INSPECTED = 1000


def check_finite(expression: Expression, values: Array, rows: Rows) -> None:
    """Refuse infinities, and NaN that a transform made, with the values behind them."""
    usable = np.abs(values) < LARGEST_VALUE
    if not usable.all():
        refuse_rows(
            expression, np.asarray(~usable.reshape(-1, rows.size).all(axis=0)), rows, "is infinite or undefined"
        )


def refuse_rows(expression: Expression, bad: Array, rows: Rows, fault: str) -> None:
    rows = rows.take(np.flatnonzero(bad))
    shown = rows.take(slice(0, _ROWS_INSPECTED))
    causes = "; ".join(f"{name} = {listing(_distinct(shown[name]), 4)}" for name in expression.columns[:3])
    remedy = "Correct those values or set them to NaN" if expression.is_bare else "Change the term or leave them out"
    raise DataError(f"{expression.code} {fault} in {rows.size:,} of the rows, where {causes}. {remedy}.")


def _distinct(column: Column) -> Any:
    return column.used() if isinstance(column, Labels) else pd.unique(column.values)
