"""Values beyond a column's observed range, for imputations that agree with a model.

The rows that lack a number are often its most extreme ones. Held to the observed range, they would steepen a curve.
The further values stand after the column's own, so that they are donors like any row.
"""

import numpy as np

from glmfit.arrays import Array
from glmfit.formula.columns import Column, Numbers, as_typed

# The values go this share of the range further at each end, in so many steps.
_REACH, _STEPS = 0.5, 100
# Amounts, shares and percentages end at these. The values go at most halfway to one.
_BOUNDS = np.array([0.0, 1.0, 100.0])
# An extreme that more rows have than this, and than this share of them, is the end of a scale.
_FEW_ROWS, _FEW_SHARE = 2, 0.005
_MOST_DECIMALS = 6


def tails_of(column: Numbers) -> list[Array]:
    """At each end that is open. They have no more decimals than the column's own."""
    x = as_typed(column.values) if column.values.dtype == np.float32 else column.floats()
    x = x[~np.isnan(x)]
    low, high, found = x.min(), x.max(), []
    decimals = next((k for k in range(_MOST_DECIMALS) if np.array_equal(x.round(k), x)), None)
    bounds = _BOUNDS if low >= 0 else _BOUNDS[:1]
    if column.values.dtype.kind in "iu":
        bounds = np.append(bounds, [np.iinfo(column.values.dtype).min, np.iinfo(column.values.dtype).max])
    for end, sign in ((low, -1), (high, 1)):
        if np.count_nonzero(x == end) <= max(_FEW_ROWS, _FEW_SHARE * len(x)):
            room = sign * (bounds - end)
            reach = min(_REACH * (high - low), room[room >= 0].min(initial=np.inf) / 2)
            values = end + sign * np.linspace(0, reach, _STEPS)
            values = np.setdiff1d(values if decimals is None else values.round(decimals), [end, *bounds])
            found.append(values.astype(column.values.dtype))
    return [values for values in found if len(values)]


def with_tails(column: Column, tails: Array) -> Column:
    if not len(tails):
        return column
    assert isinstance(column, Numbers)
    absent = None if column.absent is None else np.append(column.absent, np.zeros(len(tails), bool))
    return Numbers(np.append(column.values, tails), column.whole, column.clean, absent)
