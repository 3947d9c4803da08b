"""A subsample of large data, to fit first. Its maximum is a near start and its curvature a good guess."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, Source

# Enough rows for the subsample's information to be within about a tenth of that of all the rows.
_LEAST_ROWS, _ROWS_PER_COLUMN = 16_384, 150
# The data must be this many times the subsample, or fitting it would cost more than the passes that it saves.
_LEAST_RATIO = 5
# Neighbouring rows share a cache line, so they are taken in runs.
_RUN = 8
# Below this share, the rarer outcome's rows hold most of the information.
_RARE = 0.1
# Of data on disk, one row in this many is taken, up to this many values (64 MB).
_RATIO_ON_DISK, _MOST_VALUES = 20, 8_000_000


def pilot_sample(chunks: Source[Block], rows: int, width: int, is_event: bool) -> Source[Block] | None:
    """Rows spread over the data and weighted to stand for all of them; None where that would save little.

    A rare outcome is sampled more heavily, as in a case-control study.
    """
    target = max(_LEAST_ROWS, _ROWS_PER_COLUMN * width)
    if rows < _LEAST_RATIO * target:
        return None
    if not chunks.in_memory:
        # Each pass reads the files again, and a nearer start saves one.
        target = max(target, min(rows // _RATIO_ON_DISK, _MOST_VALUES // width))

    def sample(block: Block) -> Block:
        quota = max(target * len(block) // rows, 2 * _RUN)
        if len(block) <= quota:
            return block
        taken = _systematic_sample(len(block), quota, _RUN)
        share = block.y.mean() if is_event else 0.5
        if min(share, 1 - share) >= _RARE:
            return block.take(taken).reweighted(np.full(len(taken), len(block) / len(taken)))
        rare = float(share < 0.5)
        few = np.flatnonzero(block.y == rare)
        common = taken[block.y[taken] != rare]
        chosen = few if len(few) <= quota else few[_systematic_sample(len(few), quota // 2, 1)]
        weights = [(len(block) - len(few)) / max(len(common), 1), len(few) / max(len(chosen), 1)]
        return block.take(np.concatenate([common, chosen])).reweighted(np.repeat(weights, [len(common), len(chosen)]))

    return MemorySource(chunks.collect(sample if chunks.in_memory else lambda block: _detached(sample(block))))


def _detached(block: Block) -> Block:
    """Without the variables' own values and labels, which would bring the whole partition along."""
    return replace(block, rows=block.rows.having((), {}))


def _systematic_sample(size: int, target: int, run: int) -> Array:
    """One run from each of equal stretches, at a fixed random place, so that no order or period of rows misleads."""
    runs = target // run
    starts = (np.arange(runs) + np.random.default_rng(0).random(runs)) * ((size - run) / runs)
    return (starts.astype(np.intp)[:, None] + np.arange(run)).ravel()
