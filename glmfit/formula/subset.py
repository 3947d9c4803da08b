"""`subset=`: the rows of the data that a model or a table is about."""

import numpy as np
import pandas as pd

from glmfit.errors import DataError, listing
from glmfit.formula.columns import Labels
from glmfit.formula.frames import Frame
from glmfit.formula.rows import Rows

_EXAMPLE = "Pass a condition, such as subset=data['age'] >= 20."


def require_column(frame: Frame, subset: object) -> None:
    """Text is a column's name, where R and Stata take a condition."""
    if isinstance(subset, str) and subset not in frame:
        raise frame.no_column(subset, f" Text in subset= is the name of a column of true and false. {_EXAMPLE}")


def within_subset(rows: Rows, name: str | None) -> Rows:
    """The chunk as if it had been cut beforehand. A row whose membership is missing stays, as an incomplete one."""
    if name is None or not rows.size:
        return rows
    column = rows[name]
    if isinstance(column, Labels):
        flags = [level for level in column.used() if level not in (False, True)]
        is_outside = column.codes_in([False, True]) == 0
    else:
        values = column.floats()
        is_outside = values == 0
        flags = pd.unique(values[~(is_outside | (values == 1) | np.isnan(values))]).tolist()
    if flags:
        raise DataError(f"subset= must be true or false in each row, but holds {listing(flags, 4)}. {_EXAMPLE}")
    if not is_outside.any():
        return rows
    inside = rows.take(np.flatnonzero(~is_outside))
    return Rows({name: inside[name] for name in rows.columns}, inside.index)
