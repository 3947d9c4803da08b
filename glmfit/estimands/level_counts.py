"""The events and rows in each level, which a table of ratios shows beside them."""

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.estimands.increments import factor_values, is_flag
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model


def counts_events(spec: Spec) -> bool:
    """Whether there are events to count. Sampling weights are left out of counts, and trials are mixed with them."""
    kind = spec.outcome.kind
    return kind == "event" or (kind == "counts" and not spec.sampling.is_weighted)


def level_counts(model: Model, i: int) -> list[list[float]] | None:
    """[events, size] for each level of a factor or a 0/1 column. None for other numbers, or without the rows."""
    factor, known = model.spec.factors[i], model.results.level_counts
    has_events = counts_events(model.spec)
    by_trials = has_events and model.spec.outcome.kind == "counts"
    size = len(factor.levels or (0, 1))

    def count(block: Block) -> Array:
        codes = factor_values(factor, block).reshape(-1).astype(np.intp)
        units = block.averaging_weights if by_trials else block.frequencies
        events = weighted(block.y, units) if has_events else np.zeros(len(block))
        return np.column_stack([np.bincount(codes, events, size), np.bincount(codes, units, size)])

    if factor.name not in known and model.rows is not None and (factor.levels or is_flag(model, i)):
        known[factor.name] = model.rows.sum(count).tolist()
    return known.get(factor.name)
