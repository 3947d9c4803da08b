"""A SciPy sparse matrix as a Design: a coding in which every row is a cell of its own."""

import itertools
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy

from glmfit.arrays import Array
from glmfit.design.layout import Coding, Layout
from glmfit.design.matrix import Design
from glmfit.design.threads import in_order

# A column that fills more than this share of the rows takes no more room in the dense panel, where it can be centred.
# Any other has a standard deviation above its mean, so it loses no digits for want of centring.
_DENSE_SHARE = 0.5
# A product is split between threads by pairs of bands of columns. Each band must repay the handing over with this many
# values, and the sum over the bands with this many for each row.
_BAND_VALUES, _BAND_VALUES_PER_ROW, _MOST_PAIRS = 200_000, 16, 4


@dataclass(frozen=True, eq=False)
class SparseRows(Coding):
    """Its matrix is a CSC array, from which columns are cheap to take."""

    @cached_property
    def _bands(self) -> list[tuple[slice, Any, Any]]:
        """Runs of columns with about as many values each, and each run's matrix and its transpose."""
        matrix = self.matrix
        pairs = min(matrix.nnz // (2 * max(_BAND_VALUES, _BAND_VALUES_PER_ROW * self.cells)), _MOST_PAIRS)
        if not pairs:
            return [(slice(None), matrix, matrix.T)]
        cuts = np.searchsorted(matrix.indptr, np.linspace(0, matrix.nnz, 2 * pairs + 1)[1:-1])
        bands = []
        for start, stop in itertools.pairwise([0, *cuts.tolist(), matrix.shape[1]]):
            held, starts = slice(matrix.indptr[start], matrix.indptr[stop]), matrix.indptr[start : stop + 1]
            parts = matrix.data[held], matrix.indices[held], starts - starts[0]
            band, transposed = (
                scipy.sparse.csc_array((self.cells, stop - start)),
                scipy.sparse.csr_array((stop - start, self.cells)),
            )
            for view in (band, transposed):
                # SciPy's constructors would copy a small part of a large array.
                view.data, view.indices, view.indptr = parts
            bands.append((slice(start, stop), band, transposed))
        return bands

    def times(self, coefficients: Array) -> Array:
        def part(band: tuple[slice, Any, Any]) -> Array:
            return band[1] @ coefficients.T.take(self.columns[band[0]], axis=0)

        return reduce(np.add, in_order(part, self._bands)).T

    def transposed_times(self, sums: Array) -> Array:
        by_row = np.ascontiguousarray(sums.T)
        return np.concatenate(list(in_order(lambda band: band[2] @ by_row, self._bands))).T

    @cached_property
    def squared(self) -> "SparseRows":
        matrix = self.matrix
        squares = scipy.sparse.csc_array((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape)
        return SparseRows(self.key, squares, self.columns)


def is_sparse(design: Design) -> bool:
    return any(isinstance(coding, SparseRows) for coding in design.layout.codings)


def by_column(matrix: Any) -> Any:
    """A private copy as a CSC array of floats, with each entry once, and with 32-bit indices where they reach."""
    matrix = scipy.sparse.csc_array(matrix.astype(float, copy=False), copy=matrix.format == "csc")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if max(matrix.nnz, *matrix.shape) <= np.iinfo(np.int32).max:
        matrix.indices, matrix.indptr = scipy.sparse.safely_cast_index_arrays(matrix, np.int32)
    return matrix


def sparse_design(matrix: Any) -> Design:
    """An intercept, and then the columns of a matrix from `by_column`."""
    rows, width = matrix.shape
    counts = np.diff(matrix.indptr)
    full = np.flatnonzero(counts > _DENSE_SHARE * rows)
    panel = np.vstack([np.ones(rows), matrix[:, full].T.toarray()])
    if len(full) == width:
        return Design.of(panel)
    # An empty column needs no place in the layout.
    thin = np.flatnonzero((counts > 0) & (counts <= _DENSE_SHARE * rows))
    if len(full):
        matrix = matrix[:, thin]
    else:
        starts = np.append(matrix.indptr[thin], matrix.indptr[-1:])
        matrix = scipy.sparse.csc_array((matrix.data, matrix.indices, starts), shape=(rows, len(thin)))
    layout = Layout(1 + width, np.append(0, 1 + full), (SparseRows(0, matrix, 1 + thin),))
    return Design(layout, panel, (np.arange(rows),), (None,))
