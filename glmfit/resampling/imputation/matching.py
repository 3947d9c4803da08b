"""Predictive mean matching: a gap takes the value of a row whose prediction is near its own."""

import numpy as np

from glmfit.arrays import Array

# As in mice.
_DONORS = 5
# Predictions of a standardised number that agree to so many decimals differ only by rounding.
_TIED_DECIMALS = 10


def nearest_run(ascending: Array, targets: Array, size: int) -> Array:
    """Where the run of so many values that lie nearest each target begins."""
    # Searching in order is several times faster, even with the sort.
    order, starts = np.argsort(targets, axis=None), np.empty(targets.size, np.intp)
    starts[order] = np.searchsorted((ascending[:-size] + ascending[size:]) / 2, targets.ravel()[order])
    return starts.reshape(targets.shape)


def match(predictions: Array, targets: Array, rng: np.random.Generator) -> Array:
    """For each target, the position of one of the nearest predictions."""
    predictions = predictions.round(_TIED_DECIMALS)
    order, size = np.argsort(predictions), min(_DONORS, len(predictions))
    ascending = predictions[order]
    places = nearest_run(ascending, targets, size) + rng.integers(size, size=len(targets))
    if (ascending[1:] > ascending[:-1]).all():
        return order[places]
    # With discrete predictors, many rows are equally near, and a draw of the coefficients changes none of them. The
    # Bayesian bootstrap then gives their distribution its uncertainty.
    order = np.argsort(predictions, kind="stable")
    first, end = (np.searchsorted(ascending, ascending[places], side) for side in ("left", "right"))
    edges = np.append(0, rng.exponential(size=len(order)).cumsum())
    return order[np.clip(np.searchsorted(edges, rng.uniform(edges[first], edges[end])) - 1, first, end - 1)]
