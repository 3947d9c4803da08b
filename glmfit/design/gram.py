"""X'WX and x'Vx for designs with coded columns, through tables over the cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.layout import Layout, dense

# With few columns a general product on short tiles is the fastest; with many, the symmetric one.
_SYMMETRIC_FROM = 48
# A tile of this many values and its weighted copy fit in the L2 cache. A shorter tile would not repay the call to BLAS.
_TILE_VALUES, _SHORTEST_TILE = 45_000, 1024
# The most values (4 MB) of a dense product with a coding that are held at once.
_DENSE_VALUES = 2**19


def panel_gram(panel: Array, weights: Array | None) -> Array:
    rows, size = panel.shape
    if weights is None:
        return panel @ panel.T
    symmetric = rows >= _SYMMETRIC_FROM and weights.min(initial=0) >= 0
    tile = max(_TILE_VALUES // max(rows, 1), _SHORTEST_TILE)
    if size <= tile and not symmetric:
        return (panel * weights) @ panel.T
    factors = np.sqrt(weights) if symmetric else weights
    result = np.zeros((rows, rows))
    for start in range(0, size, tile):
        part = panel[:, start : start + tile]
        scaled = part * factors[start : start + tile]
        result += scaled @ (scaled if symmetric else part).T
    return result


@dataclass(frozen=True, eq=False)
class PartialGram:
    """X'WX as tables of sums by cell. These are cheap to add, so the p × p matrix is formed once for all blocks."""

    layout: Layout
    panel: Array
    #: For each coding, the panel's rows × its cells.
    mixed: list[Array]
    #: For each pair of codings, cells × cells; only the diagonal where they share their codes.
    crossed: list[Array]

    def __add__(self, other: "PartialGram") -> "PartialGram":
        mixed, crossed = map(np.add, self.mixed, other.mixed), map(np.add, self.crossed, other.crossed)
        return PartialGram(self.layout, self.panel + other.panel, list(mixed), list(crossed))

    def matrix(self) -> Array:
        layout = self.layout
        if layout.is_plain:
            return self.panel
        used = np.flatnonzero(layout.positions >= 0)
        positions = layout.positions[used]
        result = np.zeros((layout.width, layout.width))

        def place(rows: Array, columns: Array, part: Array, mirror: bool) -> None:
            result[rows[:, None], columns] = part
            if mirror:
                result[columns[:, None], rows] = part.T

        place(positions, positions, self.panel[used[:, None], used], False)
        for coding, table in zip(layout.codings, self.mixed):
            place(coding.columns, positions, coding.transposed @ table[used].T, True)
        for (a, b), table in zip(layout.pairs, self.crossed):
            first, second = layout.codings[a], layout.codings[b]
            if table.ndim == 2:
                place(first.columns, second.columns, (second.transposed @ (first.transposed @ table).T).T, True)
                continue
            part = first.weighted_transposed(table) @ second.matrix
            if isinstance(part, np.ndarray):
                place(first.columns, second.columns, part, a != b)
            else:
                part = part.tocoo()
                rows, columns = first.columns[part.row], second.columns[part.col]
                result[rows, columns] = result[columns, rows] = part.data
        return result


class QuadraticForm:
    """A symmetric p × p matrix V, with the tables that give x'Vx for each row of a design."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self._latest: PartialGram | None = None

    def tables(self, layout: Layout) -> PartialGram:
        """V as tables of a PartialGram's shape: x'Vx reads a row's entries where X'WX adds to them."""
        latest = self._latest
        if latest is None or latest.layout is not layout:
            self._latest = latest = self._tabulate(layout)
        return latest

    def _tabulate(self, layout: Layout) -> PartialGram:
        by_panel = layout.to_panel(self.matrix)
        mixed = [np.ascontiguousarray((coding.matrix @ by_panel[coding.columns]).T) for coding in layout.codings]
        crossed = []
        for a, b in layout.pairs:
            first, second = layout.codings[a], layout.codings[b]
            part = self.matrix[first.columns[:, None], second.columns]
            if first.key == second.key:
                crossed.append(_within_cells(first.matrix, part, second.matrix))
            else:
                crossed.append(np.ascontiguousarray(dense(second.matrix @ (first.matrix @ part).T).T))
        return PartialGram(layout, layout.to_panel(by_panel.T), mixed, crossed)


def _within_cells(first: Any, form: Array, second: Any) -> Array:
    """a'Vb for the rows a and b of each cell. With many cells, a sparse AV is never made whole, as it is dense."""
    step = max(_DENSE_VALUES // max(form.shape[1], 1), 1)
    if first.shape[0] <= step:
        return np.asarray((second * (first @ form)).sum(axis=1))
    first, second = (matrix if isinstance(matrix, np.ndarray) else matrix.tocsr() for matrix in (first, second))
    runs = (slice(start, start + step) for start in range(0, first.shape[0], step))
    return np.concatenate([_within_cells(first[run], form, second[run]) for run in runs])
