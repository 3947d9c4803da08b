"""Cross-validation: dealing rows into folds, and the curve of held-out deviance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block

# Beyond this many repeated rows they are not shuffled one by one.
_MOST_UNITS = 20_000_000


def deal(strata: Array, frequencies: Array | None, folds: int, seed: int) -> Array:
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


def splits(block: Block, shares: Array) -> Iterator[tuple[Block, Block]]:
    """For each fold, the rows to fit and the rows held out."""

    def part(share: Array) -> Block:
        rows = np.flatnonzero(share)
        return block.take(rows) if (share[rows] == 1).all() else block.take(rows).reweighted(share[rows])

    return ((part(1.0 - share), part(share)) for share in shares)


@dataclass(frozen=True, eq=False)
class Curve:
    """The mean held-out deviance at each penalty, and its standard error over the folds."""

    means: Array
    errors: Array

    @classmethod
    def of(cls, deviances: Array, weights: Array) -> "Curve":
        """From each fold's mean deviances (folds, penalties), and the folds' weights."""
        means = np.average(deviances, axis=0, weights=weights)
        return cls(means, np.sqrt(np.average((deviances - means) ** 2, axis=0, weights=weights) / (len(weights) - 1)))

    def choices(self) -> dict[str, int]:
        """The place of the least deviance, and of the largest penalty within one standard error of it."""
        means = np.where(np.isnan(self.means), np.inf, self.means)
        best = int(means.argmin())
        return {"min": best, "1se": int(np.argmax(means <= means[best] + np.nan_to_num(self.errors[best])))}
