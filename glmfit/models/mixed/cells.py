"""Cells: the rows that share a level of every grouping factor, and so the same random effects.

This is the only place where rows meet cells. A cell's effects multiply r columns z of its rows. Arrays end in the rows
(n) or the cells (N), and may have any axes before those shown.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.matrix import select


@dataclass(frozen=True, eq=False)
class Cells:
    """Some whole cells, each one run of rows."""

    y: Array
    weights: Array | None
    #: The columns z. None stands for a column of ones.
    columns: tuple[Array | None, ...]
    sizes: Array
    #: Where the rows and the cells stand among those that these were taken from.
    rows: slice
    cells: slice

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    def totals(self, values: Array) -> Array:
        """(n) → (N)."""
        return values if len(self.sizes) == len(self.y) else np.add.reduceat(values, self._starts, axis=-1)

    def repeated(self, values: Array) -> Array:
        """(N) → (n)."""
        return values if len(self.sizes) == len(self.y) else values.repeat(self.sizes, axis=-1)

    def sums(self, values: Array) -> Array:
        """Σ value × z: (n) → (r, N)."""
        if len(self.columns) == 1:
            return self.totals(weighted(values, self.columns[0]))[..., None, :]
        return np.stack([self.totals(weighted(values, z)) for z in self.columns], axis=-2)

    def products(self, values: Array) -> Array:
        """Σ value × z z': (n) → (r, r, N)."""
        count = len(self.columns)
        if count == 1:
            return self.sums(weighted(values, self.columns[0]))[..., None, :]
        result = np.empty((*values.shape[:-1], count, count, len(self.sizes)))
        for j, first in enumerate(self.columns):
            scaled = weighted(values, first)
            for k, second in enumerate(self.columns[: j + 1]):
                result[..., j, k, :] = result[..., k, j, :] = self.totals(weighted(scaled, second))
        return result

    def linear(self, effects: Array) -> Array:
        """z'b in each row: (r, N) → (n)."""
        first, *others = (weighted(self.repeated(effects[..., j, :]), z) for j, z in enumerate(self.columns))
        return sum(others, first)

    def quadratic(self, matrices: Array) -> Array:
        """z'Vz in each row: (r, r, N) → (n)."""
        first, *others = map(weighted, self.linear(matrices), self.columns)
        return sum(others, first)

    def parts(self, rows: int) -> Iterator["Cells"]:
        """In whole cells of about so many rows together."""
        size, starts = len(self.y), self._starts
        firsts = np.unique(np.searchsorted(starts, np.arange(0, size, max(rows, 1)), side="right") - 1).tolist()
        bounds = [*starts[firsts].tolist(), size]
        for first, last, start, stop in zip(firsts, [*firsts[1:], len(starts)], bounds, bounds[1:]):
            own = slice(start, stop)
            columns = tuple(select(z, own) for z in self.columns)
            yield Cells(
                self.y[own], select(self.weights, own), columns, self.sizes[first:last], own, slice(first, last)
            )
