"""The pass over the rows that finds some clusters' shares of the information."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.cluster_sums import ClusterScores, LabelledSums, chunks_of
from glmfit.covariance.covariance import FittedPoint
from glmfit.covariance.shares import Shares
from glmfit.design.block import Block
from glmfit.design.groups import Groups
from glmfit.design.matrix import Selector
from glmfit.design.source import MemorySource, Source, only
from glmfit.formula.crossing import Crossing
from glmfit.objectives.abilities import WithRowScores

# A smaller eigenvalue is rounding.
_NO_SHARE = 1e-13
# Rows are sorted into pieces of at most this many, and at most this many rows × columns, which suit the cache.
_PIECE_ROWS, _PIECE_VALUES = 32_768, 2_000_000


def cluster_shares(point: FittedPoint, clusters: ClusterScores, chosen: Array) -> list[Shares]:
    """For the clusters at the `chosen` positions.

    One with at least p rows has its p × p information decomposed. A smaller one keeps its rows, which are fewer.
    """
    root, width = point.information.root, len(point.coef)
    is_large = clusters.sizes[chosen] >= width
    large, small = _pieces(point, clusters, chosen).sum(
        partial(_information, point.with_scores, point.coef, root, is_large)
    )
    members, grams = large.merged()
    found = []
    if len(members):
        values, vectors = np.linalg.eigh(root @ grams.reshape(-1, width, width) @ root.T)
        found.append(_trimmed(members.to_numpy(), values, vectors))
    if small:
        owners, weights, rows = map(np.concatenate, zip(*small))
        for members, grid in Groups(owners, len(chosen)).by_size():
            span, triangle = np.linalg.qr(rows[grid].swapaxes(1, 2))
            values, vectors = np.linalg.eigh(triangle * weights[grid][:, None] @ triangle.swapaxes(1, 2))
            found.append(_trimmed(members, values, span @ vectors))
    return found


def _trimmed(members: Array, values: Array, vectors: Array) -> Shares:
    """The eigenvectors come as columns."""
    kept = (values > _NO_SHARE).any(axis=0)
    # Unlike a mask, `compress` leaves each cluster's numbers together, so that later products need no copy.
    return Shares(members, np.clip(values.compress(kept, 1), 0, 1), vectors.swapaxes(1, 2).compress(kept, 1))


def _pieces(point: FittedPoint, clusters: ClusterScores, chosen: Array) -> Source[tuple[Block, Array]]:
    """Blocks, and the position of each row's cluster among the chosen ones, or −1."""
    chunks, membership = chunks_of(point), clusters.membership
    if isinstance(membership, pd.Index):
        return chunks.map(partial(_with_positions, point.sampling.clusters[0], membership[chosen]))
    block, by_cluster = only(chunks, "One chunk"), np.full(len(clusters), -1)
    by_cluster[chosen] = np.arange(len(chosen))
    positions = by_cluster[membership]
    if not block.has_separate_rows:
        return MemorySource([(block, positions)])
    rows = np.flatnonzero(positions >= 0)
    rows = rows[Groups(positions[rows], len(chosen)).order]
    step = min(_PIECE_ROWS, _PIECE_VALUES // len(point.coef))
    runs: Source[Array] = MemorySource([rows[start : start + step] for start in range(0, len(rows), step)])
    return runs.map(lambda run: (block.take(run), positions[run]))


def _with_positions(way: Sequence[str], labels: pd.Index, block: Block) -> tuple[Block, Array]:
    crossing = Crossing.of(block.rows, way)
    return block, labels.get_indexer(crossing.labels())[crossing.groups.codes]


def _information(
    likelihood: WithRowScores, coef: Array, root: Array, is_large: Array, piece: tuple[Block, Array]
) -> tuple[LabelledSums, list[tuple[Array, Array, Array]]]:
    """The large clusters' information; and the small ones' terms, as owners, weights and whitened rows."""
    block, positions = piece
    large, small = (np.flatnonzero((positions >= 0) & (is_large[positions] == kind)) for kind in (True, False))
    groups = Groups(positions[large], len(is_large))
    is_ready = len(large) == len(block) and groups.is_sorted
    order: Selector = slice(None) if is_ready else large[groups.order]
    members = np.flatnonzero(groups.sizes)
    bounds = np.append(groups.starts[members], len(large))
    grams, terms = np.zeros((len(members), len(coef), len(coef))), []
    for design, weights in likelihood.information_terms(coef, block):
        grams += design.take(order).run_grams(weights[order], bounds)
        if len(small):
            terms.append((positions[small], weights[small], design.take(small).dot(root).T))
    return LabelledSums([(pd.Index(members), grams.reshape(len(members), len(coef) ** 2))]), terms
