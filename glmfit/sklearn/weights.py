"""`sample_weight` and `class_weight`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, check_consistent_length

from glmfit.arrays import Array
from glmfit.errors import DataError, listing


def read_weights(sample_weight: Any) -> Array:
    weights = check_array(sample_weight, dtype=float, ensure_2d=False, input_name="sample_weight")
    if not weights.any():
        raise DataError("Every sample weight is zero, so there is nothing to fit.")
    return np.asarray(weights)


def class_factors(class_weight: Any, classes: list[Any], codes: Array, weights: Array | None) -> Array:
    """What multiplies the weights of each class's rows."""
    check_consistent_length(codes, weights)
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights)
        return np.divide(totals.sum() / np.count_nonzero(totals), totals, out=np.ones(len(totals)), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight={class_weight!r} must be 'balanced', or a dict from a class to its weight.")
    # A fold may lack a class, so a further key is no slip if every class has its own.
    if (unknown := [key for key in class_weight if key not in classes]) and not set(classes) <= set(class_weight):
        raise ValueError(f"class_weight names {listing(unknown)}, but the classes are {listing(classes, 12)}.")
    if bad := [
        value for value in class_weight.values() if not (isinstance(value, Real) and 0 <= float(value) < np.inf)
    ]:
        raise ValueError(f"class_weight must hold finite numbers, 0 or more, but has {listing(bad)}.")
    return np.array([class_weight.get(name, 1) for name in classes], dtype=float)
