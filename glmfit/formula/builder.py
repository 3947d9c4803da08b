"""Factors' values → a Design.

Numeric products go in the dense panel. Anything with a categorical factor is looked up by cell, and small factors
share one code for their joint cell, so that a pass costs one lookup for all of them.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.layout import Coding, Layout, dense
from glmfit.design.matrix import Design
from glmfit.formula.contrasts import DENSE_ENTRIES, Contrast
from glmfit.formula.factor import Factor
from glmfit.formula.terms import Term, widths

#: A product of numeric columns, each as (factor, its column).
Numeric = tuple[tuple[int, int], ...]

# Up to this many values, one dense matrix is faster than any lookup.
_DENSE_VALUES = 60_000
# The most joint cells where all factors fit in one code, and where they need several (whose tables are crossed).
_CELLS_ALONE, _CELLS_CROSSED = 8192, 128
# With fewer rows for each joint cell, filling the tables costs more than the single lookup saves.
_ROWS_PER_CELL = 16


@dataclass(eq=False)
class _Piece:
    """Columns that are one numeric product times a coding of some factors' cells."""

    factors: tuple[int, ...]
    sizes: tuple[int, ...]
    contrasts: tuple[Contrast, ...]
    numeric: Numeric
    columns: Array

    @cached_property
    def coding(self) -> Any:
        """Cells × columns, with the first factor running fastest in both."""
        if math.prod(self.sizes) * len(self.columns) <= DENSE_ENTRIES:
            return reduce(np.kron, [contrast.coding(False) for contrast in reversed(self.contrasts)])
        from scipy import sparse

        parts = [contrast.coding(True) for contrast in reversed(self.contrasts)]
        return sparse.csr_array(reduce(lambda a, b: sparse.kron(a, b, format="csr"), parts))


def _joint(codes: Sequence[Array], sizes: Sequence[int]) -> Array:
    joint = codes[-1].astype(np.intp)
    for code, size in zip(codes[-2::-1], sizes[-2::-1]):
        joint *= size
        joint += code
    return joint


class Builder:
    """Builds the columns of some terms. The design always has the model's width, with zeros elsewhere."""

    def __init__(self, terms: Sequence[Term], factors: Sequence[Factor], width: int) -> None:
        self.width = width
        self.sizes = {i: len(factor.levels) for i, factor in enumerate(factors) if factor.levels is not None}
        self.pieces = [piece for term in terms for piece in self._pieces(term, factors)]
        self.used = sum(len(piece.columns) for piece in self.pieces)
        self._plans: dict[int, tuple[Layout, list[tuple[int, ...]], list[Numeric]]] = {}

    def _pieces(self, term: Term, factors: Sequence[Factor]) -> list[_Piece]:
        if term.stop == term.start + 1 and not any(i in self.sizes for i in term.factors):
            return [_Piece((), (), (), tuple((i, 0) for i in term.factors), np.array([term.start]))]
        pieces, start = [], term.start
        for part in term.parts:
            shape = widths(part, factors)
            grid = np.arange(start, start + math.prod(shape)).reshape(shape, order="F")
            start += grid.size
            coded = tuple(i for i, contrast in part if contrast)
            contrasts = tuple(contrast for _, contrast in part if contrast)
            choices: list[Any] = [[slice(None)] if c else range(size) for (_, c), size in zip(part, shape)]
            for choice in itertools.product(*choices):
                numeric = tuple((i, k) for (i, contrast), k in zip(part, choice) if not contrast)
                columns = grid[choice].ravel(order="F")
                pieces.append(_Piece(coded, tuple(self.sizes[i] for i in coded), contrasts, numeric, columns))
        return pieces

    def build(self, values: Callable[[int], Array], size: int) -> Design:
        """`values(i)` gives factor i's codes or numeric matrix. The design shares no memory with them."""
        known: dict[int, Array] = {}
        products: dict[Numeric, Array] = {}

        def value(i: int) -> Array:
            if i not in known:
                known[i] = values(i)
            return known[i]

        def multiplied(numeric: Numeric, into: Array) -> Array:
            columns = [products[(one,)] if (one,) in products else value(one[0])[one[1]] for one in numeric]
            into[:] = columns[0] if columns else 1
            for column in columns[1:]:
                into *= column
            if len(numeric) == 1 and len(known.get(numeric[0][0], ())) == 1:
                # Let go of a temporary copy as soon as the panel has it.
                del known[numeric[0][0]]
            products[numeric] = into
            return into

        def multiplier(numeric: Numeric) -> Array | None:
            if not numeric:
                return None
            return products[numeric] if numeric in products else multiplied(numeric, np.empty(size))

        if size * self.used <= _DENSE_VALUES or not any(piece.factors for piece in self.pieces):
            layout, places = self._dense_plan
            panel = np.empty((self.used, size))
            for piece, place in zip(self.pieces, places):
                if piece.factors:
                    cells = _joint([value(i) for i in piece.factors], piece.sizes)
                    panel[place] = weighted(dense(piece.coding[cells]).T, multiplier(piece.numeric))
                else:
                    multiplied(piece.numeric, panel[place[0]])
            return Design(layout, panel)
        layout, groups, numerics = self._coded_plan(size)
        panel = np.empty((len(layout.positions), size))
        for row, piece in zip(panel, (piece for piece in self.pieces if not piece.factors)):
            multiplied(piece.numeric, row)
        codes = tuple(_joint([value(i) for i in group], [self.sizes[i] for i in group]) for group in groups)
        return Design(layout, panel, codes, tuple(map(multiplier, numerics)))

    @cached_property
    def _dense_plan(self) -> tuple[Layout, list[Array]]:
        if self.used == self.width:
            return Layout(self.width, np.arange(self.width)), [piece.columns for piece in self.pieces]
        positions = np.sort(np.concatenate([np.zeros(0, int), *(piece.columns for piece in self.pieces)]))
        return Layout(self.width, positions), [positions.searchsorted(piece.columns) for piece in self.pieces]

    def _coded_plan(self, size: int) -> tuple[Layout, list[tuple[int, ...]], list[Numeric]]:
        coded = [piece for piece in self.pieces if piece.factors]
        fits_alone = self._cells({i for piece in coded for i in piece.factors}) <= min(
            _CELLS_ALONE, size // _ROWS_PER_CELL
        )
        budget = _CELLS_ALONE if fits_alone else _CELLS_CROSSED
        if budget not in self._plans:
            groups = self._groups(coded, budget)
            shared: dict[tuple[int, Numeric], list[_Piece]] = {}
            for piece in coded:
                key = next(key for key, group in enumerate(groups) if set(piece.factors) <= set(group))
                shared.setdefault((key, piece.numeric), []).append(piece)
            codings = tuple(self._coding(key, groups[key], pieces) for (key, _), pieces in shared.items())
            positions = np.array([piece.columns[0] for piece in self.pieces if not piece.factors], dtype=int)
            self._plans[budget] = Layout(self.width, positions, codings), groups, [numeric for _, numeric in shared]
        return self._plans[budget]

    def _cells(self, factors: Any) -> int:
        return math.prod(self.sizes[i] for i in factors)

    def _groups(self, pieces: list[_Piece], budget: int) -> list[tuple[int, ...]]:
        """Pack the sets of factors, largest first, into groups whose joint cells stay within the budget."""
        groups: list[set[int]] = []
        for factors in sorted(dict.fromkeys(piece.factors for piece in pieces), key=self._cells, reverse=True):
            if any(group.issuperset(factors) for group in groups):
                continue
            home = next((group for group in groups if self._cells(group.union(factors)) <= budget), None)
            if home is None:
                groups.append(home := set())
            home.update(factors)
        return [tuple(sorted(group)) for group in groups]

    def _coding(self, key: int, group: tuple[int, ...], pieces: list[_Piece]) -> Coding:
        cells = self._cells(group)
        levels = dict(zip(group, np.unravel_index(np.arange(cells), [self.sizes[i] for i in group], order="F")))
        columns = np.concatenate([piece.columns for piece in pieces])
        rows = [_joint([levels[i] for i in piece.factors], piece.sizes) for piece in pieces]
        if cells * len(columns) <= DENSE_ENTRIES:
            return Coding(key, np.hstack([piece.coding[at] for piece, at in zip(pieces, rows)]), columns)
        from scipy import sparse

        parts = [sparse.csr_array(piece.coding)[at] for piece, at in zip(pieces, rows)]
        return Coding(key, sparse.csr_array(sparse.hstack(parts, format="csr")), columns)
