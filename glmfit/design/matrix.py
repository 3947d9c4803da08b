"""Design: the rows of a design matrix, with numbers in a dense panel and factors as codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfit.arrays import Array, product, weighted
from glmfit.design.gram import PartialGram, QuadraticForm, panel_gram
from glmfit.design.layout import Coding, Layout, dense

Selector = slice | Array

# Sums by group are dense up to this many values, and sparse beyond.
_DENSE_SUMS = 4_000_000
# With more columns than this for each vector of codes, tables over the cells beat a dense product even on few rows.
_WIDE_FOR_EACH_CODING = 60
# x'Vx is taken for this many rows at a time, so that the product VX' stays in the processor's cache.
_QUADRATIC_ROWS = 2048


def select(values: Any, rows: Selector) -> Any:
    """The chosen rows (the last axis) of an array, or None for None."""
    if values is None:
        return None
    return values[..., rows] if isinstance(rows, slice) else values.take(rows, axis=-1)


def cell_sums(codes: Array, values: Array | None, cells: int) -> Array:
    """Sum the last axis within cells."""
    if values is None or values.ndim == 1:
        return np.bincount(codes, values, cells).astype(float, copy=False)
    sums = np.empty((len(values), cells))
    for row, into in zip(values, sums):
        into[:] = np.bincount(codes, row, cells)
    return sums


@dataclass(frozen=True, eq=False, slots=True)
class Design:
    """An n × p matrix X. In arguments and results, as in the panel, the data's rows run along the last axis."""

    layout: Layout
    panel: Array
    codes: tuple[Array, ...] = ()
    #: For each coding, the number that multiplies its columns in each row, or None.
    multipliers: tuple[Array | None, ...] = ()

    @classmethod
    def of(cls, panel: Array) -> "Design":
        """The design whose columns are the panel's rows."""
        return cls(Layout(len(panel), np.arange(len(panel))), panel)

    @classmethod
    def side_by_side(cls, designs: Sequence["Design"]) -> "Design":
        width = sum(design.width for design in designs)
        positions, codings, start = [], [], 0
        codes: dict[int, Array] = {}
        for design in designs:
            layout = design.layout.moved(start + np.arange(design.width), width)
            codes.update({id(vector): vector for vector in design.codes})
            positions.append(layout.positions)
            codings += [replace(c, key=list(codes).index(id(design.codes[c.key]))) for c in layout.codings]
            start += design.width
        return cls(
            Layout(width, np.concatenate(positions), tuple(codings)),
            np.concatenate([design.panel for design in designs]),
            tuple(codes.values()),
            tuple(multiplier for design in designs for multiplier in design.multipliers),
        )

    def __len__(self) -> int:
        return self.panel.shape[1]

    @property
    def width(self) -> int:
        return self.layout.width

    def _coded(self) -> list[tuple[Coding, Array, Array | None]]:
        if not self.codes:
            return []
        return [(coding, self.codes[coding.key], by) for coding, by in zip(self.layout.codings, self.multipliers)]

    def take(self, rows: Selector) -> "Design":
        codes = tuple(select(vector, rows) for vector in self.codes)
        return Design(self.layout, select(self.panel, rows), codes, tuple(select(by, rows) for by in self.multipliers))

    def scaled(self, factors: Array) -> "Design":
        """Each row times its factor."""
        return Design(
            self.layout, self.panel * factors, self.codes, tuple(weighted(factors, m) for m in self.multipliers)
        )

    def __abs__(self) -> "Design":
        multipliers = tuple(None if by is None else np.abs(by) for by in self.multipliers)
        return Design(self.layout.absolute, np.abs(self.panel), self.codes, multipliers)

    def squared(self) -> "Design":
        layout = replace(self.layout, codings=tuple(coding.squared for coding in self.layout.codings))
        return Design(layout, self.panel**2, self.codes, tuple(product(by, by) for by in self.multipliers))

    def dot(self, coefficients: Array) -> Array:
        """X b for coefficients of shape (p,), or for each row of (m, p)."""
        result = self.layout.to_panel(coefficients) @ self.panel
        for coding, codes, by in self._coded():
            result += weighted(coding.times(coefficients).take(codes, axis=-1, mode="clip"), by)
        return result

    def tdot(self, values: Array) -> Array:
        """X'r for values of shape (n,), or for each row of (m, n)."""
        result = self.layout.from_panel(values @ self.panel.T)
        for coding, codes, by in self._coded():
            result[..., coding.columns] = coding.transposed_times(cell_sums(codes, weighted(values, by), coding.cells))
        return result

    def gram(self, weights: Array | None) -> PartialGram:
        """X'WX, as tables. `Source.sum` adds those of all the blocks and returns the matrix."""
        if not (coded := self._coded()):
            return PartialGram(self.layout, panel_gram(self.panel, weights), [], [])
        scales = [product(weights, by) for _, _, by in coded]
        mixed = [self._panel_sums(codes, scale, coding.cells) for (coding, codes, _), scale in zip(coded, scales)]
        crossed = []
        for a, b in self.layout.pairs:
            cells, shape = self._joint(a, b)
            crossed.append(cell_sums(cells, product(scales[a], coded[b][2]), int(np.prod(shape))).reshape(shape))
        return PartialGram(self.layout, panel_gram(self.panel, weights), mixed, crossed)

    def quadratic(self, quadratic_form: QuadraticForm) -> Array:
        """x'Vx for each row."""
        tables = quadratic_form.tables(self.layout)
        result = np.empty(len(self))
        for start in range(0, len(self), _QUADRATIC_ROWS):
            part = self.panel[:, start : start + _QUADRATIC_ROWS]
            np.einsum("ij,ij->j", tables.panel @ part, part, out=result[start : start + _QUADRATIC_ROWS])
        for (_, codes, by), table in zip(self._coded(), tables.mixed):
            result += 2 * weighted(np.einsum("ij,ij->j", table.take(codes, axis=1, mode="clip"), self.panel), by)
        for (a, b), table in zip(self.layout.pairs, tables.crossed):
            entries = table.take(self._joint(a, b)[0], mode="clip")
            # V is symmetric, so two different codings meet twice.
            result += (1 if a == b else 2) * weighted(entries, product(self.multipliers[a], self.multipliers[b]))
        return result

    def _panel_sums(self, codes: Array, weights: Array | None, cells: int) -> Array:
        """The weighted sums of the panel's rows within cells. One row is weighted at a time, to save memory."""
        sums = np.empty((len(self.panel), cells))
        for row, into in zip(self.panel, sums):
            into[:] = np.bincount(codes, weighted(row, weights), cells)
        return sums

    def _joint(self, a: int, b: int) -> tuple[Array, tuple[int, ...]]:
        """Each row's cell in the table of two codings, and the table's shape."""
        first, second = self.layout.codings[a], self.layout.codings[b]
        if first.key == second.key:
            return self.codes[first.key], (first.cells,)
        return self.codes[first.key] * second.cells + self.codes[second.key], (first.cells, second.cells)

    def group_sums(self, values: Array, groups: Array, count: int) -> Any:
        """The sum of value × row within each group: count × p, sparse where that is large."""
        panel = self._panel_sums(groups, values, count)
        if (
            count * max([self.width, *(coding.cells for coding in self.layout.codings)]) <= _DENSE_SUMS
            or not self.codes
        ):
            sums = self.layout.from_panel(panel.T)
            for coding, codes, by in self._coded():
                table = cell_sums(groups * coding.cells + codes, weighted(values, by), count * coding.cells)
                sums[:, coding.columns] = coding.transposed_times(table.reshape(count, coding.cells))
            return sums
        from scipy import sparse

        used = self.layout.positions >= 0
        parts, columns = [sparse.csr_array(panel[used].T)], [self.layout.positions[used]]
        for coding, codes, by in self._coded():
            table = sparse.csr_array((weighted(values, by), (groups, codes)), shape=(count, coding.cells))
            parts.append(table @ sparse.csr_array(coding.matrix))
            columns.append(coding.columns)
        order = np.concatenate(columns)
        placing = sparse.csr_array((np.ones(len(order)), (np.arange(len(order)), order)), (len(order), self.width))
        return sparse.hstack(parts, format="csr") @ placing

    def run_grams(self, weights: Array, bounds: Array) -> Array:
        """X'WX of each run of rows from one bound to the next: runs × p × p."""
        grams = np.empty((len(bounds) - 1, self.width, self.width))
        runs = list(map(slice, bounds[:-1].tolist(), bounds[1:].tolist()))
        if self.width > _WIDE_FOR_EACH_CODING * len(self.codes) > 0:
            for run, into in zip(runs, grams):
                into[:] = self.take(run).gram(weights[run]).matrix()
            return grams
        x = self.toarray()
        scaled = x.T * weights
        for run, into in zip(runs, grams):
            np.matmul(scaled[:, run], x[run], out=into)
        return grams

    def toarray(self) -> Array:
        """The n × p matrix itself. For a few rows, or where the user asks for it."""
        result = np.zeros((self.width, len(self)))
        for position, row in zip(self.layout.positions, self.panel):
            if position >= 0:
                result[position] = row
        for coding, codes, by in self._coded():
            if len(self) < coding.cells:
                result[coding.columns] = weighted(dense(coding.matrix[codes]).T, by)
                continue
            for column, by_cell in zip(coding.columns, dense(coding.transposed)):
                result[column] = weighted(by_cell.take(codes), by)
        return result.T
