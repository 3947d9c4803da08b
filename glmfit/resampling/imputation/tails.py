"""Values beyond a column's observed range, for imputations that agree with a model.

The rows that lack a number are often its most extreme ones. Held to the observed range, they would steepen a curve.
The further values stand after the column's own, so that they are donors like any row.
"""

import numpy as np

from glmfit.arrays import Array
from glmfit.formula.columns import Column, Numbers

# The values go this share of the range further at each end, in so many steps.
_REACH, _STEPS = 0.5, 100
# Amounts, shares and percentages end at these. The values go at most halfway to one.
_BOUNDS = np.array([0.0, 1.0, 100.0])
# An extreme that more rows have than this, and than this share of them, is the end of a scale.
_FEW_ROWS, _FEW_SHARE = 2, 0.005
_MOST_DECIMALS = 6


def tails_of(column: Numbers) -> Array:
    """They have no more decimals than the column's own."""
    x = column.floats()
    x = x[~np.isnan(x)]
    low, high, found = x.min(), x.max(), [np.zeros(0)]
    bounds = _BOUNDS if low >= 0 else _BOUNDS[:1]
    if column.values.dtype.kind in "iu":
        bounds = np.append(bounds, [np.iinfo(column.values.dtype).min, np.iinfo(column.values.dtype).max])
    for end, sign in ((low, -1), (high, 1)):
        if np.count_nonzero(x == end) <= max(_FEW_ROWS, _FEW_SHARE * len(x)):
            room = sign * (bounds - end)
            reach = min(_REACH * (high - low), room[room >= 0].min(initial=np.inf) / 2)
            found.append(end + sign * np.linspace(0, reach, _STEPS))
    values = np.concatenate(found)
    decimals = next((k for k in range(_MOST_DECIMALS) if np.array_equal(x.round(k), x)), None)
    values = np.setdiff1d(values if decimals is None else values.round(decimals), bounds)
    return values[(values < low) | (values > high)].astype(column.values.dtype)


def with_tails(column: Column, tails: Array) -> Column:
    if not len(tails):
        return column
    assert isinstance(column, Numbers)
    absent = None if column.absent is None else np.append(column.absent, np.zeros(len(tails), bool))
    return Numbers(np.append(column.values, tails), column.whole, column.clean, absent)
