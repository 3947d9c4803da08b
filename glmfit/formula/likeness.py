"""Whether the frames of a list can be imputations of one table: those share their rows and their observed values."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import DataError
from glmfit.formula.columns import Column, Labels, as_labels
from glmfit.formula.frames import Frame

# Agreement beyond chance (Cohen's kappa) is about the share of a column that was observed. Some column has this much.
_LEAST_KAPPA = 0.2
# In a column that is nearly constant, so many rows can agree by luck.
_LUCKY_ROWS = 2
# Two sets of draws never hold the same numbers equally often, if there are this many distinct ones.
_DISTINCT = 20
# Numbers are rescaled if one line takes this share of the rows, and so many distinct values, from frame to frame.
_ON_LINE, _DISTINCT_ON_LINE = 0.2, 5
# Standardising an imputed column in each frame changes its scale, or its origin in SDs, by less than this.
_RESTANDARDISED = 0.25
# Numbers that agree to so many decimals of their SD differ only by rounding, even in single precision.
_DECIMALS = 4


def unlike(number: int, what: str, remedy: str) -> DataError:
    return DataError(
        f"Frames 1 and {number} differ in their {what}, so they are no imputations of one table. {remedy}."
    )


def codes_of(columns: Sequence[Column]) -> Array:
    """Imputations × rows. Equal values have equal codes, and so have gaps."""
    values = np.concatenate([one.series() if isinstance(one, Labels) else one.floats() for one in columns])
    return pd.factorize(values, use_na_sentinel=False)[0].reshape(len(columns), -1)


def _paired_columns(first: Frame, other: Frame) -> Iterator[Array]:
    for name in first.names:
        try:
            yield codes_of([frame.rows([name], {})[name] for frame in (first, other)])
        except DataError:
            # No model can use this column, so it need not be readable.
            continue


def are_copies(frames: Sequence[Frame]) -> bool:
    return all(np.array_equal(*pair) for other in frames[1:] for pair in _paired_columns(frames[0], other))


def require_agreement(first: Frame, other: Frame, number: int) -> None:
    """Rows that were shuffled or resampled agree only by chance, in every column."""
    is_different = False
    for ours, theirs in _paired_columns(first, other):
        count = max(ours.max(initial=0), theirs.max(initial=0)) + 1
        shares = [np.bincount(codes, minlength=count) / max(len(codes), 1) for codes in (ours, theirs)]
        chance, agreed = shares[0] @ shares[1], np.count_nonzero(ours == theirs) / max(len(ours), 1)
        if agreed - chance > max(_LEAST_KAPPA * (1 - chance), 0 if agreed == 1 else _LUCKY_ROWS / len(ours)):
            return
        is_different |= not np.array_equal(ours, theirs)
    if is_different:
        raise unlike(number, "rows: no column agrees beyond chance", "Keep the same rows in the same order in each")


def require_same_numbers(name: str, ours: Array, theirs: Array, number: int) -> None:
    """Refuses the same numbers in another order, or in other units. The two have the same gaps."""
    ours, theirs = (values[np.isfinite(ours + theirs)] for values in (ours, theirs))
    differs = ours != theirs
    if 2 * differs.sum() <= len(ours):
        return
    if len(np.unique(ours[differs])) >= _DISTINCT and np.array_equal(np.sort(ours), np.sort(theirs)):
        raise unlike(number, f"order of {name!r}", "Keep the same rows in the same order in each")
    if np.ptp(ours) and _is_rescaled((ours - ours.mean()) / ours.std(), (theirs - ours.mean()) / ours.std()):
        raise unlike(number, f"scale of {name!r}", "Give it the same units and origin in each")


def _is_rescaled(ours: Array, theirs: Array) -> bool:
    """Both are in our SDs. The observed rows would lie on one line, which is the commonest through two rows."""
    order = np.argsort(ours)
    low, high = order[: len(order) // 2], order[len(order) - len(order) // 2 :]
    is_apart = ours[high] > ours[low]
    low, high = low[is_apart], high[is_apart]
    if not len(low):
        low, high = order[:1], order[-1:]
    slopes = (theirs[high] - theirs[low]) / (ours[high] - ours[low])
    lines = np.column_stack([slopes, theirs[low] - slopes * ours[low]])
    _, firsts, counts = np.unique(lines.round(_DECIMALS), axis=0, return_index=True, return_counts=True)
    slope, origin = lines[firsts[counts.argmax()]]
    is_on_line, change = np.abs(origin + slope * ours - theirs) < 10.0**-_DECIMALS, max(abs(slope - 1), abs(origin))
    if is_on_line.all():
        return bool(change > 10.0**-_DECIMALS)
    is_common = is_on_line.mean() >= _ON_LINE and len(np.unique(ours[is_on_line])) >= _DISTINCT_ON_LINE
    return bool(is_common and change > _RESTANDARDISED)


def looks_imputed(columns: Sequence[Column], is_weight: bool) -> bool:
    """Whether it differs in few rows. Propensity weights or matched sets, found in each frame, differ in most."""
    codes = codes_of(columns)
    is_same = (codes == codes[0]).all(axis=0)
    if is_same.all() or 2 * is_same.sum() < len(is_same):
        return False
    # Weights for the effect on the treated are 1 in all of them.
    return not (is_weight and set(as_labels(columns[0].take(np.flatnonzero(is_same))).used()) <= {0, 1})
