"""Groups: rows sorted once by group, so that each group is one run of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmfit.arrays import Array


@dataclass(frozen=True, eq=False)
class Groups:
    #: Each row's group, from 0 to `count` − 1.
    codes: Array
    count: int

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes, minlength=self.count)

    @cached_property
    def starts(self) -> Array:
        """Where each group begins among the sorted rows."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def examples(self) -> Array:
        """One row of each group."""
        rows = np.zeros(self.count, np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return rows

    @cached_property
    def is_sorted(self) -> bool:
        return bool((self.codes[1:] >= self.codes[:-1]).all())

    @cached_property
    def order(self) -> Array:
        """The rows, group by group. Within a group they keep their order."""
        if self.is_sorted:
            return np.arange(len(self.codes))
        # NumPy sorts 16-bit keys in linear time, so longer ones are sorted by their low half and then their high one.
        order = np.argsort(self.codes.astype(np.uint16), kind="stable")
        if self.count > 2**16:
            order = order[np.argsort((self.codes[order] >> 16).astype(np.uint16), kind="stable")]
        return order

    def by_size(self) -> Iterator[tuple[Array, Array]]:
        """For each size but 0: the groups of that size, and their rows as an array of groups × size."""
        for size in np.unique(self.sizes[self.sizes > 0]):
            alike = np.flatnonzero(self.sizes == size)
            yield alike, self.order[self.starts[alike, None] + np.arange(size)]


@dataclass(frozen=True, eq=False)
class Runs:
    """Groups whose rows follow one another along the last axis, for segment sums. None is empty."""

    sizes: Array

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def length(self) -> int:
        return int(self.sizes.sum())

    def totals(self, values: Array) -> Array:
        """From the rows to the runs. With one row in each, the result is the argument itself."""
        return values if len(self.sizes) == self.length else np.add.reduceat(values, self.starts, axis=-1)

    def repeated(self, values: Array) -> Array:
        """From the runs to the rows, likewise."""
        return values if len(self.sizes) == self.length else values.repeat(self.sizes, axis=-1)

    def batches(self, rows: int) -> Iterator[tuple[slice, slice]]:
        """Whole runs of about so many rows together: which runs, and which rows."""
        marks = np.arange(0, self.length, max(rows, 1))
        firsts = np.unique(np.searchsorted(self.starts, marks, side="right") - 1).tolist()
        runs, bounds = [*firsts, len(self.sizes)], [*self.starts[firsts].tolist(), self.length]
        return zip(map(slice, runs, runs[1:]), map(slice, bounds, bounds[1:]))


def is_nested(inner: Groups, outer: Groups) -> bool:
    return inner.count >= outer.count and np.array_equal(
        outer_levels(inner, outer).codes.take(inner.codes), outer.codes
    )


def outer_levels(inner: Groups, outer: Groups) -> Groups:
    """The outer level of each inner one."""
    return Groups(outer.codes.take(inner.examples), outer.count)
