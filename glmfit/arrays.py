"""The array type, and sums and products with row weights, where None stands for all ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
#: A floor that keeps a divisor or a logarithm's argument above 0, and is too small to change any other value.
TINY = 1e-300


def product(*factors: Array | None) -> Array | None:
    """The product of several sets of row weights."""
    result = None
    for factor in factors:
        if factor is not None:
            result = factor if result is None else result * factor
    return result


def weighted(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


def total(values: Array, weights: Array | None = None) -> Any:
    """The weighted sum over the last axis, which is the rows."""
    return values.sum(axis=-1) if weights is None else values @ weights


def weight_of(rows: int, weights: Array | None) -> float:
    return float(rows if weights is None else np.sum(weights))


def weighted_mean(values: Array, weights: Array | None) -> Any:
    """Over the last axis."""
    return total(values, weights) / weight_of(values.shape[-1], weights)
