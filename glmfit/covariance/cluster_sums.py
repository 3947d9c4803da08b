"""Sums within clusters, whose rows may lie in several chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.covariance import FittedPoint
from glmfit.design.block import Block
from glmfit.design.gram import QuadraticForm
from glmfit.design.source import Source
from glmfit.errors import DataError
from glmfit.formula.crossing import Crossing


@dataclass(frozen=True, eq=False)
class LabelledSums:
    """Parts, each with some clusters' labels and a row of sums for each. They are merged whenever they have doubled."""

    parts: list[tuple[Any, Any]]

    def __add__(self, other: "LabelledSums") -> "LabelledSums":
        both = LabelledSums(self.parts + other.parts)
        has_doubled = sum(len(labels) for labels, _ in both.parts[1:]) > len(both.parts[0][0])
        return LabelledSums([both.merged()]) if has_doubled else both

    def merged(self) -> tuple[pd.Index, Any]:
        """Each label once, and its sums. Parts that have the same labels give them in the same order."""
        parts = [part for part in self.parts if part[1].shape[0]] or self.parts[:1]
        if len(parts) == 1:
            return parts[0]
        from scipy import sparse

        codes, labels = parts[0][0].append([own for own, _ in parts[1:]]).factorize()
        joining = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
        totals = [sums for _, sums in parts]
        if all(isinstance(sums, np.ndarray) for sums in totals):
            return labels, joining @ np.vstack(totals)
        return labels, joining @ sparse.vstack([sparse.csr_array(sums) for sums in totals], format="csr")


@dataclass(frozen=True, eq=False)
class ClusterScores:
    """What the clusters of one way of clustering add to the score."""

    #: Clusters × p, sparse where that is large.
    scores: Any
    #: Each cluster's number of rows; and its leverage tr(I⁻¹ I_g), or 0 where that was not asked for.
    sizes: Array
    leverages: Array
    #: Of rows in one chunk, each row's cluster. Otherwise the clusters' labels.
    membership: Array | pd.Index

    def __len__(self) -> int:
        return len(self.sizes)


def chunks_of(point: FittedPoint) -> Source[Block]:
    return point.chunks or point.likelihood.blocks


def _row_leverages(point: FittedPoint, inverse: QuadraticForm, block: Block) -> Array:
    def of_piece(piece: Block) -> Any:
        terms = point.with_scores.information_terms(point.coef, piece)
        return sum(weights * design.quadratic(inverse) for design, weights in terms)

    # With several classes each term is many times as wide as the design, so whole chunks would overflow the cache.
    return np.concatenate([of_piece(piece) for piece in (block.pieces() if block.has_separate_rows else [block])])


def cluster_scores(
    point: FittedPoint, ways: Sequence[Sequence[str]], leverages_above: float = np.inf
) -> list[ClusterScores]:
    """One pass for all the ways. Leverages are found if there can be more clusters than `leverages_above`."""
    likelihood, coef, chunks = point.with_scores, point.coef, chunks_of(point)
    is_whole = chunks.in_memory and len(chunks.collect(len)) == 1
    inverse = QuadraticForm(point.information.inverse()) if leverages_above < np.inf else None

    def sums(block: Block) -> tuple[Any, ...]:
        design, residuals = likelihood.row_scores(coef, block)
        found = []
        for way in ways:
            crossing = Crossing.of(block.rows, way)
            groups = crossing.groups
            leverages: Array = np.zeros(groups.count)
            if inverse is not None and (groups.count > leverages_above or not is_whole):
                leverages = np.bincount(groups.codes, _row_leverages(point, inverse, block), groups.count)
            # One chunk has nothing to merge, so it is spared the labels.
            labels = groups.codes if is_whole else crossing.labels()
            parts = design.group_sums(residuals, groups.codes, groups.count), np.column_stack([groups.sizes, leverages])
            found.append(tuple(LabelledSums([(labels, part)]) for part in parts))
        return tuple(found)

    totals = []
    for way, (scores, others) in zip(ways, chunks.sum(sums)):
        membership, summed = scores.merged()
        if summed.shape[0] < 2:
            raise DataError(f"cluster={':'.join(way)!r} has one cluster in the rows used. Clustered errors need many.")
        sizes, leverages = others.merged()[1].T
        totals.append(ClusterScores(summed, sizes, leverages, membership))
    return totals
