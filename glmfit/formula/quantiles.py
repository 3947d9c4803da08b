"""Quantiles and other summaries of a variable over a Source, as spline knots and tables need them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from glmfit.arrays import Array, total, weight_of
from glmfit.design.source import MemorySource, Source, only

#: The most distinct values that are gathered from partitions.
MOST_DISTINCT = 100_000
# Each rank needs a histogram. Up to this many get 2¹⁶ bins, for four passes; more get 2⁸ bins, for eight.
_FEW_RANKS = 32
# A look at this many rows usually shows that the distinct values are many.
_FIRST_ROWS = 1000
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True, eq=False)
class Sample:
    """One chunk's values of a transform's data arguments, and their frequency weights."""

    arrays: tuple[Array, ...]
    frequencies: Array | None = None

    @property
    def x(self) -> Array:
        return self.arrays[0]


def size_of(samples: Source[Sample]) -> float:
    """The number of rows, each as often as its weight."""
    return samples.sum(lambda sample: weight_of(len(sample.x), sample.frequencies))


def between(lower: float, upper: float, is_closed: bool, sample: Sample) -> Sample:
    x = sample.x
    kept = (x >= lower) & (x <= upper) if is_closed else (x > lower) & (x < upper)
    return Sample((x[kept],), None if sample.frequencies is None else sample.frequencies[kept])


def extremes(samples: Source[Sample]) -> tuple[float, float]:
    found = np.array(samples.collect(lambda sample: (sample.x.min(initial=np.inf), sample.x.max(initial=-np.inf))))
    return float(found[:, 0].min()), float(found[:, 1].max())


def quantiles(samples: Source[Sample], shares: Array) -> Array:
    """R's default (type 7) quantiles, of the rows repeated by their weights."""
    if not len(shares):
        return shares
    if samples.in_memory and samples.every(lambda sample: sample.frequencies is None):
        return np.quantile(np.concatenate(samples.collect(lambda sample: sample.x)), shares, overwrite_input=True)
    ranks = shares * (size_of(samples) - 1)
    below, above = _order_statistics(samples, np.concatenate([np.floor(ranks), np.ceil(ranks)])).reshape(2, -1)
    return below + (ranks - np.floor(ranks)) * (above - below)


def even_quantiles(samples: Source[Sample], count: int) -> Array:
    """So many quantiles, which cut the rows into equal parts."""
    return quantiles(samples, np.linspace(0, 1, count + 2)[1:-1])


def _order_statistics(samples: Source[Sample], ranks: Array) -> Array:
    """The values with these ranks, counted from 0: exactly, by radix selection, which needs only histograms.

    Floats are read as integers of the same order. Each pass counts the next few bits of those that agree with an
    answer so far, which settles those bits of the answer.
    """
    bits = 16 if len(ranks) <= _FEW_RANKS else 8
    found = np.zeros(len(ranks), np.uint64)
    for shift in range(64 - bits, -1, -bits):
        prefixes, places = np.unique(found, return_inverse=True)
        counts = samples.sum(partial(_histograms, prefixes, shift, bits)).reshape(len(prefixes), -1)[places]
        ends = counts.cumsum(axis=1)
        # The bounds matter only where fractional weights leave rounding in the sums.
        passed = (ends <= np.maximum(ranks, 0)[:, None]) & (ends < ends[:, -1:])
        ranks = ranks - (counts * passed).sum(axis=1)
        found = found << np.uint64(bits) | passed.sum(axis=1).astype(np.uint64)
    return np.where(found & _SIGN, found ^ _SIGN, ~found).view(float)


def _histograms(prefixes: Array, shift: int, bits: int, sample: Sample) -> Array:
    raw = np.ascontiguousarray(sample.x, dtype=float).view(np.uint64)
    keys = np.where(raw & _SIGN, ~raw, raw | _SIGN) >> np.uint64(shift)
    leading = keys >> np.uint64(bits)
    places = np.minimum(prefixes.searchsorted(leading), len(prefixes) - 1)
    rows = np.flatnonzero(prefixes[places] == leading)
    cells = (places[rows] << bits) + (keys[rows] & np.uint64(2**bits - 1)).astype(np.intp)
    return np.bincount(cells, None if sample.frequencies is None else sample.frequencies[rows], len(prefixes) << bits)


@dataclass(frozen=True, eq=False)
class _Distinct:
    """Distinct values that add up to their union, or to None once they are too many."""

    values: Array | None

    @classmethod
    def of(cls, values: Array) -> "_Distinct":
        values = np.unique(values)
        return cls(values if len(values) <= MOST_DISTINCT else None)

    def __add__(self, other: "_Distinct") -> "_Distinct":
        if self.values is None or other.values is None:
            return _Distinct(None)
        return self.of(np.concatenate([self.values, other.values]))


def distinct_values(samples: Source[Sample], lower: float, upper: float) -> Source[Sample]:
    """Each distinct value in a range, once."""
    values = None if samples.in_memory else samples.sum(lambda sample: _Distinct.of(sample.x)).values
    if values is None:
        need = f"Placing knots among more than {MOST_DISTINCT:,} distinct values (bs(), or knots=, does not)"
        values = np.unique(only(samples, need).x)
    return MemorySource([Sample((values[(values >= lower) & (values <= upper)],))])


def few_values(samples: Source[Sample], most: int) -> Array | None:
    """The distinct values in order, unless there are more than so many."""

    def some(sample: Sample) -> Array:
        first = pd.unique(sample.x[:_FIRST_ROWS])
        return (first if len(first) > most else pd.unique(sample.x))[: most + 1]

    values = np.unique(np.concatenate(samples.collect(some)))
    return values if len(values) <= most else None


def mean_and_sd(samples: Source[Sample]) -> tuple[float, float]:
    """Of the rows repeated by their weights, with the divisor n − 1."""
    size, summed = samples.sum(lambda s: (weight_of(len(s.x), s.frequencies), total(s.x, s.frequencies)))
    squares = samples.sum(lambda s: total((s.x - summed / size) ** 2, s.frequencies))
    return float(summed / size), float(np.sqrt(squares / max(size - 1, 1)))
