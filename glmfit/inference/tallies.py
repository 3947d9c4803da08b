"""What a table of ratios shows beside them: events and rows in each level, and each term's joint test."""

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.inference import hypotheses
from glmfit.inference.model import Model
from glmfit.inference.steps import factor_values, is_flag


def counts_events(model: Model) -> bool:
    """Whether there are events to count. Sampling weights are left out of counts, and trials are mixed with them."""
    kind = model.spec.outcome.kind
    return kind == "event" or (kind == "counts" and "prob_weights" not in model.spec.roles)


def level_counts(model: Model, i: int) -> list[list[float]] | None:
    """[events, size] for each level of a factor or a 0/1 column. None for other numbers, or without the rows."""
    factor, key = model.spec.factors[i], f"counts {model.spec.factors[i].name}"
    has_events = counts_events(model)
    by_trials = has_events and model.spec.outcome.kind == "counts"
    size = len(factor.levels or (0, 1))

    def tally(block: Block) -> Array:
        codes = factor_values(factor, block).reshape(-1).astype(np.intp)
        units = block.shares if by_trials else block.repeats
        events = (block.y if units is None else block.y * units) if has_events else np.zeros(len(block))
        return np.column_stack([np.bincount(codes, events, size), np.bincount(codes, units, size)])

    if key not in model.memo and model.training is not None and (factor.levels or is_flag(model, i)):
        model.memo[key] = model.training.chunks.sum(tally).tolist()
    return model.memo.get(key)


def term_p_values(model: Model, test: str) -> dict[str, list[float]]:
    """Each term's type II p-value, or one for each class that is fitted apart. Empty where none can be had."""
    key = f"term tests {test}"
    if key not in model.memo and not model.no_inference and (test == "wald" or model.training is not None):
        found = hypotheses.anova(model, test).groupby("term", sort=False)["p_value"]
        model.memo[key] = {name: values.tolist() for name, values in found}
    return model.memo.get(key, {})
