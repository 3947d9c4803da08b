"""Where a design's stored rows go among its columns. All blocks of one design share a Layout."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from glmfit.arrays import Array

# A block's panel has about this many values (8 MB), so that it stays in the processor's cache during a pass.
_BLOCK_VALUES = 2**20
# With fewer rows Python's overhead shows; with more, the per-row vectors leave the cache.
_FEWEST_ROWS, _MOST_ROWS = 1024, 32768


def dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True, eq=False)
class Coding:
    """Columns that are looked up: a row in cell c has `matrix[c]` there, times the row's multiplier if it has one."""

    #: Which of the design's code vectors gives the cell.
    key: int
    #: Cells × columns; an array when small, a sparse CSR array otherwise.
    matrix: Any
    columns: Array

    @property
    def cells(self) -> int:
        return self.matrix.shape[0]

    @cached_property
    def transposed(self) -> Any:
        return self.matrix.T if isinstance(self.matrix, np.ndarray) else self.matrix.T.tocsr()

    def weighted_transposed(self, weights: Array) -> Any:
        """Columns × cells, with each cell times its weight."""
        if isinstance(matrix := self.transposed, np.ndarray):
            return matrix * weights
        # SciPy's own broadcasting goes through two other formats.
        return type(matrix)((matrix.data * weights[matrix.indices], matrix.indices, matrix.indptr), matrix.shape)

    def times(self, coefficients: Array) -> Array:
        """Each cell's part of X b, for coefficients of all the design's columns along the last axis."""
        return (self.matrix @ coefficients[..., self.columns].T).T

    def transposed_times(self, sums: Array) -> Array:
        """From sums by cell, those by column, along the last axis."""
        return (self.transposed @ sums.T).T

    @cached_property
    def squared(self) -> "Coding":
        return replace(self, matrix=self.matrix * self.matrix)


@dataclass(frozen=True, eq=False)
class Layout:
    width: int
    #: The column that each row of the dense panel fills, or −1 for none.
    positions: Array
    codings: tuple[Coding, ...] = ()

    @cached_property
    def is_plain(self) -> bool:
        """Whether the dense panel is the whole design, in order."""
        return not self.codings and self.positions.tolist() == list(range(self.width))

    def to_panel(self, coefficients: Array) -> Array:
        """The entries of the last axis that belong to the dense panel's rows."""
        if self.is_plain:
            return coefficients
        if not self.width:
            return np.zeros((*coefficients.shape[:-1], len(self.positions)))
        return coefficients[..., self.positions] * (self.positions >= 0)

    def from_panel(self, sums: Array) -> Array:
        """Spread the last axis, one entry for each row of the panel, over the columns."""
        if self.is_plain:
            return sums
        spread = np.zeros((*sums.shape[:-1], self.width + 1))
        spread[..., self.positions] = sums
        return spread[..., :-1]

    def moved(self, targets: Array, width: int, added: Array | None = None) -> "Layout":
        """Column j goes to `targets[j]`, or is dropped at −1. `added` places further rows of the panel."""
        codings = []
        for coding in self.codings:
            columns = targets[coding.columns]
            stay = np.flatnonzero(columns >= 0)
            matrix = coding.matrix if len(stay) == len(columns) else coding.matrix[:, stay]
            codings.append(replace(coding, matrix=matrix, columns=columns[stay]))
        positions = np.append(targets, -1)[self.positions]
        return Layout(width, positions if added is None else np.append(positions, added), tuple(codings))

    @cached_property
    def absolute(self) -> "Layout":
        codings = tuple(Coding(coding.key, abs(coding.matrix), coding.columns) for coding in self.codings)
        return Layout(self.width, self.positions, codings)

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each pair of codings once, and each coding with itself."""
        return [(a, b) for a in range(len(self.codings)) for b in range(a + 1)]

    @cached_property
    def block_rows(self) -> int:
        """Few enough rows to stay in the cache, and enough to pay for the tables that each block fills."""
        cells = [(self.codings[a], self.codings[b]) for a, b in self.pairs]
        tables = max((a.cells * (1 if a.key == b.key else b.cells) for a, b in cells), default=0)
        return max(min(_MOST_ROWS, _BLOCK_VALUES // max(len(self.positions), 1)), _FEWEST_ROWS, 2 * tables)

    @cached_property
    def gram_cost(self) -> float:
        """Roughly how many passes for the score take as long as one for the information."""
        rows = len(self.positions)
        # Rough relative times for each row of the data. They steer the solver's speed, and not where it ends.
        dense_product = 0.6 * rows + rows**2 / 50
        sums_by_cell = 2.5 * (rows * len(self.codings) + len(self.pairs))
        score_pass = 14 + 0.4 * rows + 5 * len(self.codings)
        return (dense_product + sums_by_cell) / score_pass
