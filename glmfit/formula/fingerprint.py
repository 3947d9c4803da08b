"""A few numbers that tell whether a partition still holds the same rows, in whatever order."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.formula.columns import Column, Labels

# A column that Dask computes, such as a group's mean, is rounded otherwise when its rows come in another order.
_ROUNDING = 1e-12
# Larger values are left out of the sums of products, which they could overflow.
_LARGEST_SUMMED = 1e140
# Any odd number with evenly mixed bits will do. This is 2⁶⁴ over the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    #: Sums of the rows' hashes: of their labels and integers, and of all their values.
    discrete: int
    overall: int
    #: A hash of each column of floats by itself.
    floats: list[int]
    #: Sums of products of the floats, and the largest that each could be.
    products: Array
    bounds: Array

    def matches(self, other: "Fingerprint") -> bool:
        if self.discrete != other.discrete or len(self.floats) != len(other.floats):
            return False
        if self.floats == other.floats:
            return self.overall == other.overall
        # Some floats have other bits, which only rounding may explain.
        return bool((np.abs(self.products - other.products) <= _ROUNDING * self.bounds).all())


def fingerprint(columns: Collection[Column], size: int, by_position: bool = False) -> Fingerprint:
    """With `by_position`, the same rows in another order do not match."""
    hashes = np.arange(1, size + 1, dtype=np.uint64) if by_position else np.ones(size, np.uint64)
    floats, finite = [], []
    for column in columns:
        if isinstance(column, Labels):
            # Codes follow the order in which the labels appear, so the labels themselves are hashed.
            levels = pd.util.hash_array(np.array(list(map(str, column.levels)), dtype=object), categorize=False)
            _mix(hashes, np.append(levels, _MIXER).take(column.codes))
        elif column.values.dtype.kind != "f":
            _mix(hashes, column.values.astype(np.int64, copy=False).view(np.uint64))
            if column.absent is not None:
                _mix(hashes, column.absent)
        else:
            floats.append(values := column.floats())
            if not column.clean:
                _mix(hashes, unusable := ~(np.abs(values) < _LARGEST_SUMMED))
                values = np.where(unusable, 0.0, values)
            finite.append(values)
    discrete = _summed(hashes)
    # Each column is multiplied by itself, by the one before, and by a number that stands for the row's labels.
    vectors = [hashes.view(np.int64) / 2.0**63, *finite]
    squares = np.array([vector @ vector for vector in vectors])
    pairs = [(i, j) for j in range(1, len(vectors)) for i in sorted({0, j - 1})]
    products = np.append(squares, [vectors[i] @ vectors[j] for i, j in pairs])
    bounds = np.append(squares, [np.sqrt(squares[i]) * np.sqrt(squares[j]) for i, j in pairs])
    bits = [values.view(np.uint64) for values in floats]
    for part in bits:
        _mix(hashes, part)
    return Fingerprint(discrete, _summed(hashes), list(map(_summed, bits)), products, bounds)


def _mix(hashes: Array, values: Array) -> None:
    hashes ^= values
    hashes *= _MIXER
    # A product carries a change only towards the high bits, so those are folded down.
    hashes ^= hashes >> np.uint64(32)


def _summed(hashes: Array) -> int:
    """The sum of squares, modulo 2⁶⁴. In a plain sum, small changes could cancel."""
    return int(hashes @ hashes)
