"""Gaps that lie where a variable was never observed, as in a study that did not measure it.

The regression knows nothing of that study's effect, and a draw of it from the weak prior would be wild. So such an
effect is left out, as mice leaves out a predictor that is constant or aliased in the observed rows.
"""

from collections.abc import Iterable

import numpy as np

from glmfit.arrays import Array

# Among predictors of about unit size, a direction with less variance than this has none but rounding.
_NO_VARIANCE = 1e-10
# A case that is further out than this, in such a direction, is not there by rounding.
_OUTSIDE = 1e-3


def _flat_directions(covariance: Array) -> Array:
    variances, axes = np.linalg.eigh(covariance)
    return axes[:, variances < _NO_VARIANCE]


def _is_outside(flat: Array, centred: Array) -> Array:
    return (np.abs(flat.T @ centred) > _OUTSIDE).any(axis=0)


def move_within_seen(
    predictors: Array, known: Array, unknown: Array, parts: Iterable[tuple[str, Array]]
) -> dict[str, Array]:
    """Changes the unknown cases' predictors to ones whose effect the known cases determine.

    `parts` has the rows of `predictors` that code each variable. The result has the cases that each was changed in.
    """
    if len(known) <= len(predictors):
        # With so few cases the prior is strong, and its draws are all the uncertainty there is.
        return {}
    seen = predictors.take(known, axis=1)
    means = seen.mean(axis=1, keepdims=True)
    covariance = seen @ seen.T / len(known) - means * means.T
    flat = _flat_directions(covariance[1:, 1:])
    if not flat.size or not _is_outside(flat, (centred := predictors[:, unknown] - means)[1:]).any():
        return {}
    moved, parts = {}, list(parts)
    # A level that is unseen counts as the average of the others, whichever is the reference.
    for name, rows in parts:
        if (is_out := _is_outside(_flat_directions(covariance[np.ix_(rows, rows)]), centred[rows])).any():
            centred[np.ix_(rows, is_out)], moved[name] = 0, unknown[is_out]
    # What is left is a combination of several variables that is unseen.
    beyond = np.vstack([np.zeros(len(unknown)), flat @ (flat.T @ centred[1:])])
    is_explained = np.isin(unknown, np.concatenate([unknown[:0], *moved.values()]))
    for name, rows in parts:
        if name not in moved and (is_out := (np.abs(beyond[rows]) > _OUTSIDE).any(axis=0) & ~is_explained).any():
            moved[name] = unknown[is_out]
    predictors[:, unknown] = means + centred - beyond
    return moved
