"""Does a term's value in one row depend on the other rows? If so, it cannot be trusted on new data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.folds import MOST_REPEATED_ROWS
from glmfit.errors import DataError, FormulaError
from glmfit.formula.columns import Column, Labels, Numbers
from glmfit.formula.rows import Rows

# Two ways to the same number differ by less than this share of it.
_ROUNDING = 1e-10
# Trial batches come from this many leading rows, and have at most this size, so that they cost little in a large fit.
_ROWS_SORTED, _LARGEST_BATCH = 4096, 200
#: Functions that read the rows before or after, even if the training rows happen not to show it.
SEQUENTIAL = frozenset(
    {"shift", "roll", "pct_change", "rolling", "expanding", "ewm", "ffill", "bfill", "interpolate", "cumcount"}
)


def repeated(code: str, rows: Rows, weights: str | None) -> Rows:
    """The rows as often as their frequency weights say, for a summary such as x.median()."""
    if weights is None:
        return rows
    counts = np.rint(rows.floats(weights)).astype(np.intp)
    if counts.sum() > MOST_REPEATED_ROWS:
        raise FormulaError(
            f"{code} summarises more than {MOST_REPEATED_ROWS:,} repeated rows. "
            "Use center(), standardize() or a number."
        )
    return rows.take(np.arange(rows.size).repeat(counts))


def scores_alike(evaluate: Callable[[Rows], Column | Array], first: Column, whole: Column | Array, rows: Rows) -> bool:
    """Whether the code gives some rows by themselves the values that it gave them in the `whole` chunk.

    The batches are chosen to be untypical: the lowest and the highest in its first column, and one row alone.
    """
    order = np.argsort((first.values if isinstance(first, Numbers) else first.codes)[:_ROWS_SORTED])
    count = max(1, min(len(order) // 4, _LARGEST_BATCH))
    for batch in (order[:count], order[: -count - 1 : -1], order[len(order) // 2 :][:1]):
        try:
            got = evaluate(rows.take(batch))
        except (FormulaError, DataError):
            return False
        if not agreement(got, _taken(whole, batch)).all():
            return False
    return True


def depends_on_order(evaluate: Callable[[Rows], Column | Array], whole: Column | Array, rows: Rows) -> bool:
    """Whether the code gives other values to the same rows when they are shuffled, as a lag does."""
    order = np.random.default_rng(0).permutation(rows.size)
    try:
        got = evaluate(rows.take(order))
    except (FormulaError, DataError):
        return True
    # Sums in another order round differently, which shows most in a difference that is near 0.
    size = 0.0 if isinstance(whole, Labels) else float(np.median(np.abs(np.nan_to_num(_comparable(whole)))))
    return not agreement(got, _taken(whole, order), _ROUNDING * size).all()


def agreement(first: Column | Array, second: Column | Array, slack: float = 0.0) -> Array:
    """For each row, whether two values of a term are the same."""
    got, want = _comparable(first), _comparable(second)
    if got.shape != want.shape or got.dtype != want.dtype:
        return np.zeros(want.shape[-1], bool)
    same = np.isclose(got, want, _ROUNDING, slack, equal_nan=True) if got.dtype == float else got == want
    return np.asarray(np.atleast_2d(same).all(axis=0))


def _taken(data: Column | Array, rows: Array) -> Column | Array:
    return data[:, rows] if isinstance(data, np.ndarray) else data.take(rows)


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


def depends_on_other_rows(code: str) -> FormulaError:
    return FormulaError(
        f"A row's value of {code} depends on the other rows, so it cannot be worked out for other data, for "
        "partitions or for repeated rows. "
        "Use center(), standardize() or fixed cut points, or compute it as a column before the fit."
    )
