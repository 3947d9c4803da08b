"""Dealing rows into the folds of a cross-validation."""

import numpy as np

from glmfit.arrays import Array

#: The most rows that frequency weights are ever expanded to. An index of them takes 160 MB.
MOST_REPEATED_ROWS = 20_000_000


def deal(strata: Array, frequencies: Array | None, folds: int, seed: int | np.random.Generator) -> Array:
    """The share (folds, n) of each row that each fold holds out. Every stratum is spread evenly over the folds.

    The repeats of a row with a frequency weight are dealt just as separate rows would be.
    """
    rng, size = np.random.default_rng(seed), len(strata)
    counts = None if frequencies is None else np.rint(frequencies).astype(np.intp)
    if counts is not None and counts.sum() > MOST_REPEATED_ROWS:
        return rng.multinomial(counts, np.full(folds, 1 / folds)).T / counts
    shuffled = rng.permutation(np.arange(size) if counts is None else np.repeat(np.arange(size), counts))
    dealt = shuffled[np.argsort(strata[shuffled], kind="stable")]
    if counts is None:
        labels = np.empty(size, np.intp)
        labels[dealt] = np.arange(size) % folds
        return labels == np.arange(folds)[:, None]
    return np.array([np.bincount(dealt[fold::folds], minlength=size) for fold in range(folds)]) / counts
