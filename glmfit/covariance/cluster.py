"""One-way and two-way cluster-robust errors (Cameron, Gelbach and Miller 2011).

The small-sample factor is G / (G − 1) × (n − 1) / (n − p), for G clusters, n rows and p coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.sandwich import correction, sandwich
from glmfit.design.block import Block
from glmfit.design.layout import dense
from glmfit.design.source import Source
from glmfit.errors import DataError
from glmfit.formula.columns import as_labels
from glmfit.objectives.abilities import WithRowScores


def clustered(point: FittedPoint, kind: str) -> Covariance:
    names, nobs = point.sampling.clusters, point.nobs
    meat, groups = _cluster_meat(point.with_scores, point.chunks or point.likelihood.blocks, point.coef, names)
    by = " and ".join(f"{name.rstrip('=')} ({count:,} clusters)" for name, count in zip(names, groups))
    meat *= correction(nobs - 1, nobs - len(point.coef))
    # The G clusters' scores add up to 0, so they span only G − 1 directions.
    df = min(groups) - 1
    return sandwich(point, meat, kind, f"Standard errors clustered by {by}", df, most_directions=df)


@dataclass(frozen=True, eq=False)
class _ClusterSums:
    """Parts, each with some clusters' labels and summed scores. They are merged whenever they have doubled."""

    parts: list[tuple[Any, Any]]

    def __add__(self, other: "_ClusterSums") -> "_ClusterSums":
        parts = self.parts + other.parts
        has_doubled = sum(len(keys) for keys, _ in parts[1:]) > len(parts[0][0])
        return _ClusterSums([_merged(parts)] if has_doubled else parts)


def _cluster_meat(
    likelihood: WithRowScores, chunks: Source[Block], coef: Array, names: Sequence[str]
) -> tuple[Array, list[int]]:
    """Σ over clusters of their summed scores' outer product. Two ways add up, less their intersection."""
    ways = [(name,) for name in names] + ([tuple(names)] if len(names) == 2 else [])

    is_whole = chunks.in_memory and len(chunks.collect(len)) == 1

    def sums(block: Block) -> tuple[_ClusterSums, ...]:
        design, scores = likelihood.row_scores(coef, block)
        found = []
        for way in ways:
            codes, keys = _clusters(block, way)
            totals = design.group_sums(scores, codes, codes.max(initial=-1) + 1)
            found.append(_ClusterSums([(None if is_whole else keys(), totals)]))
        return tuple(found)

    meat, groups = np.zeros((len(coef), len(coef))), []
    for way, found in zip(ways, chunks.sum(sums)):
        totals = (found.parts[0] if len(found.parts) == 1 else _merged(found.parts))[1]
        count = totals.shape[0]
        if count < 2:
            raise DataError(f"cluster={way[0]!r} has one cluster in the rows used. Clustered errors need many.")
        meat += (1 if len(way) == 1 else -1) * count / (count - 1) * dense(totals.T @ totals)
        groups.append(count)
    return meat, groups[: len(names)]


def _clusters(block: Block, names: Sequence[str]) -> tuple[Array, Any]:
    """Each row's cluster, numbered from 0, and a function that gives the clusters' labels."""
    columns = [as_labels(block.rows[name]) for name in names]
    shape = [max(len(column.levels), 1) for column in columns]
    if len(columns) == 1 and columns[0].origin == "number":
        codes, cells = columns[0].codes, np.arange(len(columns[0].levels))
    else:
        codes, cells = pd.factorize(np.ravel_multi_index([column.codes for column in columns], shape))

    def keys() -> pd.Index:
        places = np.unravel_index(cells, shape)
        return pd.MultiIndex.from_arrays([pd.Index(c.levels).take(at) for c, at in zip(columns, places)])

    return codes, keys


def _merged(parts: Sequence[tuple[pd.Index, Any]]) -> tuple[pd.Index, Any]:
    """Add up the sums of clusters that span several chunks."""
    from scipy import sparse

    parts = [part for part in parts if len(part[0])] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    codes, labels = parts[0][0].append([keys for keys, _ in parts[1:]]).factorize()
    joining = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    totals = [sums for _, sums in parts]
    if all(isinstance(sums, np.ndarray) for sums in totals):
        return labels, joining @ np.vstack(totals)
    return labels, joining @ sparse.vstack([sparse.csr_array(sums) for sums in totals], format="csr")
