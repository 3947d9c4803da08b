"""A correlation of its own for each pair of times. Clusters with the same pattern of times share one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from glmfit.arrays import Array
from glmfit.design.groups import Groups
from glmfit.errors import DataError, listing
from glmfit.models.gee.clusters import Clusters
from glmfit.models.gee.correlation import (
    LEAST_EIGENVALUE,
    MOST_TIMES,
    Residuals,
    WorkingCorrelation,
    not_positive_definite,
)
from glmfit.models.gee.times import Times

_SIMPLER = "fewer times, or correlation='ar1', 'exchangeable' or 'independence'"


class _Batch(NamedTuple):
    """A block's clusters of one size."""

    #: Clusters × size.
    rows: Array
    #: The distinct patterns × size, as codes of times; and each cluster's pattern.
    patterns: Array
    members: Array


@dataclass(frozen=True, eq=False)
class Unstructured(WorkingCorrelation):
    times: Times
    #: By block.
    batches: dict[Clusters, list[_Batch]]
    #: Times × times: how many clusters have both; and the correlations, which are NaN where none has.
    pairs: Array
    matrix: Array

    @classmethod
    def of(cls, times: Times, blocks: Sequence[Clusters]) -> "Unstructured":
        count = len(times.levels)
        if count > MOST_TIMES:
            raise DataError(
                f"correlation='unstructured' takes at most {MOST_TIMES} distinct times, but {times.name} has "
                f"{count:,}. Give the number of each visit, or use correlation='ar1' or 'exchangeable'."
            )
        pairs = np.sum([_products(count, runs, runs.repeated(np.sqrt(runs.weights))) for runs in blocks], axis=0)
        return cls(times, {runs: _batches(runs) for runs in blocks}, pairs, np.eye(count))

    def estimated(self, residuals: Residuals, dispersion: float) -> Self:
        products = residuals.sum(lambda part: _products(len(self.pairs), *part))
        matrix = products / np.where(self.pairs > 0, dispersion * self.pairs, np.nan)
        np.fill_diagonal(matrix, 1)
        found = replace(self, matrix=matrix)
        # If the whole matrix passes, so does every part of it.
        if np.isnan(matrix).any() or not np.linalg.eigvalsh(matrix)[0] > LEAST_EIGENVALUE:
            for batches in self.batches.values():
                for batch in batches:
                    found._require_positive(batch)
        return found

    def _require_positive(self, batch: _Batch) -> None:
        least = np.linalg.eigvalsh(self._matrices(batch))[:, 0]
        if not least.min() > LEAST_EIGENVALUE:
            times = listing(np.array(self.times.labels(), object)[batch.patterns[least.argmin()]], 8)
            cause = f"no variables can have the correlations estimated among the times {times}"
            raise not_positive_definite("unstructured", cause, _SIMPLER)

    def _matrices(self, batch: _Batch) -> Array:
        return self.matrix[batch.patterns[:, :, None], batch.patterns[:, None, :]]

    def whiten(self, runs: Clusters, values: Array) -> Array:
        return self._times_inverse(runs, values, of_cholesky=True)

    def solve(self, runs: Clusters, values: Array) -> Array:
        return self._times_inverse(runs, values, of_cholesky=False)

    def _times_inverse(self, runs: Clusters, values: Array, of_cholesky: bool) -> Array:
        columns = np.atleast_2d(values).T
        result = np.empty(columns.shape)
        for batch in self.batches[runs]:
            matrices = self._matrices(batch)
            inverses = np.linalg.inv(np.linalg.cholesky(matrices) if of_cholesky else matrices)
            result[batch.rows] = inverses[batch.members] @ columns[batch.rows]
        return result.T.reshape(values.shape)

    def shown(self) -> tuple[list[Any], Array]:
        return self.times.labels(), self.matrix

    def words(self) -> str:
        values = self.matrix[np.triu_indices(len(self.matrix), 1)]
        return f"unstructured over {len(self.matrix)} times, from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}"


def _products(count: int, runs: Clusters, values: Array) -> Array:
    """For each pair of times, the sum over clusters of the two values' product."""
    table = np.zeros((len(runs.sizes), count))
    table[runs.codes, runs.times] = values
    return table.T @ table


def _batches(runs: Clusters) -> list[_Batch]:
    # A pattern is a set of at most MOST_TIMES times, so it fits in the bits of one integer.
    keys = runs.totals(np.left_shift(1, runs.times, dtype=np.int64))
    found = []
    for clusters, rows in Groups(runs.codes, len(runs.sizes)).by_size():
        _, first, members = np.unique(keys[clusters], return_index=True, return_inverse=True)
        found.append(_Batch(rows, runs.times[rows[first]], members))
    return found
