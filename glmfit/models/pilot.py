"""A subsample of large data, to fit first. Its maximum is a near start and its curvature a good guess."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, Source

_LEAST_ROWS, _ROWS_PER_COLUMN = 16_384, 150
# Neighbouring rows share a cache line, so they are taken in runs.
_RUN = 8
_RARE = 0.1
_MOST_VALUES = 8_000_000


def pilot_sample(chunks: Source[Block], rows: int, width: int, is_event: bool) -> Source[Block] | None:
    """Rows spread over the data and weighted to stand for all of them; None where that would save little.

    A rare outcome is sampled more heavily, as in a case-control study.
    """
    wanted = max(_LEAST_ROWS, _ROWS_PER_COLUMN * width)
    if rows < 5 * wanted:
        return None
    if not chunks.in_memory:
        # Each pass reads the files again, and a nearer start saves one.
        wanted = max(wanted, min(rows // 20, _MOST_VALUES // width))

    def sample(block: Block) -> Block:
        quota = max(wanted * len(block) // rows, 2 * _RUN)
        if len(block) <= quota:
            return block
        taken = _spread(len(block), quota, _RUN)
        share = block.y.mean() if is_event else 0.5
        if min(share, 1 - share) >= _RARE:
            return block.take(taken).reweighted(np.full(len(taken), len(block) / len(taken)))
        rare = float(share < 0.5)
        few = np.flatnonzero(block.y == rare)
        common = taken[block.y[taken] != rare]
        chosen = few if len(few) <= quota else few[_spread(len(few), quota // 2, 1)]
        weights = [(len(block) - len(few)) / max(len(common), 1), len(few) / max(len(chosen), 1)]
        return block.take(np.concatenate([common, chosen])).reweighted(np.repeat(weights, [len(common), len(chosen)]))

    return MemorySource(chunks.collect(sample if chunks.in_memory else lambda block: _detached(sample(block))))


def _detached(block: Block) -> Block:
    """Without the variables' own values and labels, which would bring the whole partition along."""
    return replace(block, rows=block.rows.having((), {}))


def _spread(size: int, wanted: int, run: int) -> Array:
    """One run from each of equal stretches, at a fixed random place, so that no order or period of rows misleads."""
    runs = wanted // run
    starts = (np.arange(runs) + np.random.default_rng(0).random(runs)) * ((size - run) / runs)
    return (starts.astype(np.intp)[:, None] + np.arange(run)).ravel()
