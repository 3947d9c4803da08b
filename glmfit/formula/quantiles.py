"""Order statistics of a variable over a Source, as spline knots need them."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.design.source import MemorySource, Source, only


@dataclass(frozen=True, eq=False)
class Sample:
    """One chunk's values of a transform's data arguments, and their frequency weights."""

    arrays: tuple[Array, ...]
    repeats: Array | None = None

    @property
    def x(self) -> Array:
        return self.arrays[0]


def extremes(samples: Source[Sample]) -> tuple[float, float]:
    found = np.array(samples.collect(lambda sample: (sample.x.min(initial=np.inf), sample.x.max(initial=-np.inf))))
    return float(found[:, 0].min()), float(found[:, 1].max())


def quantiles(samples: Source[Sample], shares: Array) -> Array:
    """R's default quantiles, of the rows repeated by their weights."""
    if not len(shares):
        return shares
    sample = only(samples, "Placing knots at quantiles")
    if sample.repeats is None:
        return np.quantile(sample.x, shares)
    order = np.argsort(sample.x)
    ends = np.cumsum(sample.repeats[order])
    ranks = shares * (ends[-1] - 1)
    below, above = (
        sample.x[order[np.minimum(np.searchsorted(ends, rank, side="right"), len(ends) - 1)]]
        for rank in (np.floor(ranks), np.ceil(ranks))
    )
    return below + (ranks - np.floor(ranks)) * (above - below)


def distinct_values(samples: Source[Sample], lower: float, upper: float) -> Source[Sample]:
    """Each distinct value in a range, once."""
    values = np.unique(only(samples, "Placing knots among distinct values").x)
    return MemorySource([Sample((values[(values >= lower) & (values <= upper)],))])
