"""p-values and critical values that hold for many tests together."""

from collections.abc import Callable
from typing import get_args

import numpy as np
from scipy import special

from glmfit.arrays import Array
from glmfit.hypotheses.distributions import critical_value, two_sided
from glmfit.typing import Adjustment

ADJUSTMENTS = get_args(Adjustment)
# The largest |t| is averaged over this many directions, which gives p-values to about 0.0002. They are then taken in
# this many bins, as many directions are nearly alike.
_DIRECTIONS, _BINS = 2**16, 2**9
# Beside the largest, a smaller singular value is rounding.
_RANK_TOLERANCE = 1e-8
# Halving the gap between the plain critical value and Bonferroni's so often leaves less than the averaging's error.
_HALVINGS = 16


def adjusted(
    method: str, statistics: Array, df: Array, level: float, roots: Callable[[], Array]
) -> tuple[Array, Array]:
    """Each row's p-value and critical value. Rows without a statistic do not count. Holm's limits are Bonferroni's."""
    is_tested = ~np.isnan(statistics)
    count, plain = max(int(is_tested.sum()), 1), two_sided(statistics, df)
    p_values, critical = np.minimum(count * plain, 1), critical_value(1 - (1 - level) / count, df) * np.ones(len(df))
    if method == "holm":
        order = np.argsort(plain)[:count]
        p_values[order] = np.minimum(np.maximum.accumulate(np.arange(count, 0, -1) * plain[order]), 1)
    # An estimate with an error of 0 has no direction to vary in.
    if method != "single-step" or (varies := np.isfinite(statistics)).sum() < 2:
        return p_values, critical
    tail = _largest_tail(roots()[varies])
    low = critical_value(level, df) * np.ones(len(df))
    for _ in range(_HALVINGS):
        middle = (low + critical) / 2
        is_short = tail(middle, df) > 1 - level
        low, critical = np.where(is_short, middle, low), np.where(is_short, critical, middle)
    return np.clip(tail(np.abs(statistics), df), plain, p_values), critical


def _largest_tail(roots: Array) -> Callable[[Array, Array], Array]:
    """The chance that the largest |t| of these estimates exceeds a value, as in multcomp's single-step method.

    Their errors are a radius, whose square is χ² or F, times a uniform direction (Genz and Bretz 2002).
    """
    axes, sizes, _ = np.linalg.svd(roots / np.linalg.norm(roots, axis=1, keepdims=True), full_matrices=False)
    loadings = (axes * sizes)[:, sizes > _RANK_TOLERANCE * sizes[0]]
    rank, rng, reaches = loadings.shape[1], np.random.default_rng(0), []
    for _ in range(_DIRECTIONS // _BINS):
        directions = rng.normal(size=(rank, _BINS))
        reaches.append(np.abs(loadings @ directions).max(axis=0) / np.linalg.norm(directions, axis=0))
    reach = np.sort(np.concatenate(reaches)).reshape(_BINS, -1).mean(axis=1)

    def tail(values: Array, df: Array) -> Array:
        pairs, places = np.unique(np.column_stack([values, df]), axis=0, return_inverse=True)
        squares = (pairs[:, :1] / reach) ** 2
        each = (
            special.chdtrc(rank, squares) if np.isinf(df).all() else special.fdtrc(rank, pairs[:, 1:], squares / rank)
        )
        return each.mean(axis=1)[places.ravel()]

    return tail
