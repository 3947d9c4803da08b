"""Dealing rows into the folds of a cross-validation."""

import numpy as np

from glmfit.arrays import Array

# Beyond this many repeated rows they are not shuffled one by one.
_MOST_UNITS = 20_000_000


def deal(strata: Array, frequencies: Array | None, folds: int, seed: int | np.random.Generator) -> Array:
    """The share (folds, n) of each row that each fold holds out. Every stratum is spread evenly over the folds.

    The repeats of a row with a frequency weight are dealt just as separate rows would be.
    """
    rng, size = np.random.default_rng(seed), len(strata)
    if frequencies is not None and frequencies.sum() > _MOST_UNITS:
        return rng.multinomial(np.rint(frequencies).astype(np.int64), np.full(folds, 1 / folds)).T / np.rint(
            frequencies
        )
    owners = (
        np.arange(size) if frequencies is None else np.repeat(np.arange(size), np.rint(frequencies).astype(np.intp))
    )
    shuffled = rng.permutation(owners)
    dealt = shuffled[np.argsort(strata[shuffled], kind="stable")]
    if frequencies is None:
        labels = np.empty(size, np.intp)
        labels[dealt] = np.arange(size) % folds
        return labels == np.arange(folds)[:, None]
    return np.array([np.bincount(dealt[fold::folds], minlength=size) for fold in range(folds)]) / np.rint(frequencies)
