"""Cells: the rows that share a level of every grouping factor, and so the same random effects.

This is the only place where rows meet cells. A cell's effects multiply r columns z of its rows. Arrays end in the rows
(n) or the cells (N), and may have any axes before those shown.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.groups import Runs
from glmfit.design.matrix import select


@dataclass(frozen=True, eq=False)
class Cells(Runs):
    """Some whole cells, each one run of rows."""

    y: Array
    weights: Array | None
    #: The columns z. None stands for a column of ones.
    columns: tuple[Array | None, ...]
    #: Where the rows and the cells stand among those that these were taken from.
    rows: slice
    cells: slice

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
        for cells, own in self.batches(rows):
            columns = tuple(select(z, own) for z in self.columns)
            yield Cells(self.sizes[cells], self.y[own], select(self.weights, own), columns, own, cells)
