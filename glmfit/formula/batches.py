"""Does a term's value in one row depend on the other rows? If so, it cannot be trusted on new data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import DataError, FormulaError
from glmfit.formula.columns import Column, Labels, Numbers
from glmfit.formula.rows import Rows

_MOST_REPEATS = 20_000_000


def repeated(code: str, rows: Rows, weights: str | None) -> Rows:
    """The rows as often as their frequency weights say, for a summary such as x.median()."""
    if weights is None:
        return rows
    counts = np.rint(rows.floats(weights)).astype(np.intp)
    if counts.sum() > _MOST_REPEATS:
        raise FormulaError(
            f"{code} summarises more than {_MOST_REPEATS:,} repeated rows. Use center(), standardize() or a number."
        )
    return rows.take(np.arange(rows.size).repeat(counts))


def scores_alike(evaluate: Callable[[Rows], Column | Array], first: Column, whole: Column | Array, rows: Rows) -> bool:
    """Try the code on a few odd batches of rows: those lowest and highest in its first column, and one alone."""
    order = np.argsort((first.values if isinstance(first, Numbers) else first.codes)[:4096])
    count = max(1, min(len(order) // 4, 200))
    for batch in (order[:count], order[: -count - 1 : -1], order[len(order) // 2 :][:1]):
        try:
            got = _comparable(evaluate(rows.take(batch)))
        except (FormulaError, DataError):
            return False
        want = _comparable(whole[:, batch] if isinstance(whole, np.ndarray) else whole.take(batch))
        if got.shape != want.shape or got.dtype != want.dtype:
            return False
        if not (np.allclose(got, want, 1e-10, 0, equal_nan=True) if got.dtype == float else (got == want).all()):
            return False
    return True


def is_summary(value: Any, size: int) -> bool:
    """Whether a call gave something like x.mean() or a few quantiles, and not a value for each row."""
    if isinstance(value, pd.Series | pd.DataFrame):
        return len(value) != size or not value.index.equals(pd.RangeIndex(size))
    if isinstance(value, np.ndarray | list | tuple | pd.Index | pd.api.extensions.ExtensionArray):
        return np.ndim(value) == 0 or len(value) != size
    return pd.api.types.is_scalar(value)


def _comparable(data: Column | Array) -> Array:
    if isinstance(data, Labels):
        return np.array([*map(str, data.levels), ""], dtype=object)[data.codes]
    return data.floats() if isinstance(data, Numbers) else data
