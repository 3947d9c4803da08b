"""The rows in order of cluster and time, in blocks of whole clusters."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.design.groups import Groups, Runs
from glmfit.errors import DataError, counted, listing
from glmfit.formula.crossing import Crossing
from glmfit.formula.sampling import SAME_WEIGHT
from glmfit.formula.spec import Spec
from glmfit.models.gee.times import Times

# A block's design is made dense to be whitened. It has at most about so many rows and values, which suit the cache.
_BLOCK_ROWS, _BLOCK_VALUES = 25_000, 1_000_000


@dataclass(frozen=True, eq=False)
class Clusters(Runs):
    """Clusters whose rows follow one another. Arrays over the rows have them along the last axis."""

    #: Each cluster's sampling weight.
    weights: Array
    #: Each row's frequency weight, and the code of its time.
    frequencies: Array | None
    times: Any

    @cached_property
    def counts(self) -> Array:
        """Each cluster's rows, each as often as its frequency."""
        return self.sizes * 1.0 if self.frequencies is None else self.totals(self.frequencies)

    @cached_property
    def root_frequencies(self) -> Array | None:
        return None if self.frequencies is None else np.sqrt(self.frequencies)

    @cached_property
    def codes(self) -> Array:
        """Each row's cluster."""
        return self.repeated(np.arange(len(self.sizes)))

    def frequency_totals(self, values: Array) -> Array:
        """The sums over all the repeats of rows, for values that hold the root of their frequency already."""
        return self.totals(weighted(values, self.root_frequencies))


@dataclass(frozen=True, eq=False, slots=True)
class ClusterBlock(Block):
    runs: Clusters = field(kw_only=True)

    has_separate_rows = False


def cluster_blocks(block: Block, spec: Spec, times: Times | None) -> list[ClusterBlock]:
    groups = Crossing.of(block.rows, spec.sampling.clusters[0]).groups
    if times is None:
        order = groups.order
    else:
        order = np.argsort(groups.codes * len(times.levels) + times.codes, kind="stable")
        _require_distinct(block, groups, times, order)
    weights = _cluster_weights(block, spec, groups)
    is_in_order = bool((order[1:] > order[:-1]).all())
    found = []
    for clusters, run in Runs(groups.sizes).batches(min(_BLOCK_ROWS, _BLOCK_VALUES // block.design.width)):
        part = block.take(run if is_in_order else order[run])
        codes = None if times is None else times.codes[order[run]]
        runs = Clusters(groups.sizes[clusters], weights[clusters], part.frequencies, codes)
        per_row = part.offset, part.weights, part.frequencies, part.averaging_weights
        found.append(ClusterBlock(part.design, part.y, part.rows, *per_row, runs=runs))
    return found


def _require_distinct(block: Block, groups: Groups, times: Times, order: Array) -> None:
    if block.frequencies is not None and block.frequencies.max() > 1:
        raise DataError(
            f"freq_weights= repeats a row within its cluster, so a time would occur twice there ({times.name}). "
            "If a weight counts identical clusters, repeat them with a label for each."
        )
    repeats = np.flatnonzero((np.diff(groups.codes[order]) == 0) & (np.diff(times.codes[order]) == 0))
    if len(repeats):
        pair = order[repeats[0] : repeats[0] + 2]
        raise DataError(
            f"{times.name} repeats within a cluster in {counted(len(repeats), 'row')}: rows "
            f"{listing(block.rows.index[pair])} are both at {times.levels[times.codes[pair[0]]]}. Keep one row for "
            "each cluster and time, name the smaller clusters as in cluster='site:patient', or use "
            "correlation='exchangeable'."
        )


def _cluster_weights(block: Block, spec: Spec, groups: Groups) -> Array:
    """Each cluster's sampling weight. Rows that are mixed by a correlation cannot each have their own."""
    if not spec.sampling.is_weighted:
        return np.ones(groups.count)
    if spec.outcome.kind == "counts":
        raise DataError(
            "prob_weights= with trials needs correlation='independence'. Otherwise give each trial its own row."
        )
    assert block.averaging_weights is not None
    own = block.averaging_weights if block.frequencies is None else block.averaging_weights / block.frequencies
    weights = own[groups.examples]
    if not np.allclose(own, weights[groups.codes], rtol=SAME_WEIGHT, atol=0):
        raise DataError(
            "prob_weights= differs within a cluster, and a working correlation would then bias the estimates. "
            "Give each cluster one weight, or use correlation='independence'."
        )
    return weights
