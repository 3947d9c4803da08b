"""Gradient: how each row's J means change with its K linear predictors, without a J × K matrix for each row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array, total, weighted
from glmfit.design.matrix import Design

#: A change of η (..., K, n) → that of a value for each mean (..., J, n).
Change = Callable[[Array], Array]
# Looping over the columns needs a dense design, so it pays only with fewer columns than this for each class.
_COLUMNS_PER_CLASS = 3


@dataclass(frozen=True, eq=False)
class Gradient:
    """For row i, `pattern` × diag(`scales`[:, i]), less the outer product of each of the `pairs`."""

    #: (J, K), the same in every row.
    pattern: Array
    #: (K, n).
    scales: Array
    #: Each is (J, n) and (K, n).
    pairs: tuple[tuple[Array, Array], ...] = ()

    def applied(self, change: Array) -> Array:
        """A change of η (..., K, n) → that of the means (..., J, n)."""
        moved = self.scales * change
        moved = moved if self.pattern.size == 1 else self.pattern @ moved
        for left, right in self.pairs:
            moved -= left * (right * change).sum(axis=-2, keepdims=True)
        return moved

    def summed(self, averaging_weights: Array | None) -> Array:
        """The weighted sum over the rows: (J, K)."""
        sums = self.pattern * total(self.scales, averaging_weights)
        return sums - sum(weighted(left, averaging_weights) @ right.T for left, right in self.pairs)

    def against(self, design: Design, averaging_weights: Array | None) -> Array:
        """The weighted sum over the rows, times each column of the design: (J, K, p)."""
        sums = self.pattern[..., None] * design.tdot(weighted(self.scales, averaging_weights))
        columns = design.toarray().T if self.pairs and design.width < _COLUMNS_PER_CLASS * len(self.scales) else None
        for left, right in self.pairs:
            left = weighted(left, averaging_weights)
            if columns is None:
                for j, row in enumerate(left):
                    sums[j] -= design.tdot(row * right)
            else:
                for c in np.flatnonzero(columns.any(axis=1)):
                    sums[..., c] -= (left * columns[c]) @ right.T
        return sums


def level_at_infinity(eta: Array, derivative: Array) -> Array:
    """A derivative of the inverse link, which is 0 where a mean has reached its limit."""
    infinite = np.isinf(eta)
    return np.where(infinite, 0, derivative) if infinite.any() else derivative
