"""The events and rows in each level, which a table of ratios shows beside them."""

from collections.abc import Callable

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.estimands.increments import is_flag
from glmfit.formula.factor import Factor, factor_values
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model


def counts_events(spec: Spec) -> bool:
    """Whether there are events to count. Sampling weights are left out of counts, and trials are mixed with them."""
    kind = spec.outcome.kind
    return kind == "event" or (kind == "counts" and not spec.sampling.is_weighted)


def counted_units(spec: Spec, block: Block) -> Array | None:
    """What each row adds to N: its trials where events are counted among them, and otherwise its frequency."""
    return block.averaging_weights if counts_events(spec) and spec.outcome.kind == "counts" else block.frequencies


def counts_exposure(model: Model) -> bool:
    """Whether the model is of rates, so that a level's events are set against its time at risk."""
    return model.wording.ratio == "rate ratio" and bool(model.spec.offsets) and "var_weights" not in model.spec.roles


def exposure_key(factor: Factor) -> str:
    """Where a model keeps the events and exposure of a factor's levels. Files of format 1 have none."""
    return f"exposure by {factor.name}"


def level_counts(model: Model, i: int) -> list[list[float]] | None:
    """[events, size] for each level of a factor or a 0/1 column. None for other numbers, or without the rows."""
    has_events = counts_events(model.spec)

    def amounts(block: Block) -> tuple[Array, Array | None]:
        units = counted_units(model.spec, block)
        return weighted(block.y, units) if has_events else np.zeros(len(block)), units

    counts = _by_level(model, i, model.spec.factors[i].name, amounts)
    return np.rint(counts).tolist() if counts and model.imputations else counts


def level_exposures(model: Model, i: int) -> list[list[float]] | None:
    """[events, exposure] for each level, in a model of rates."""

    def amounts(block: Block) -> tuple[Array, Array]:
        assert block.offset is not None
        return weighted(block.y, block.frequencies), weighted(np.exp(block.offset), block.frequencies)

    return _by_level(model, i, exposure_key(model.spec.factors[i]), amounts) if counts_exposure(model) else None


def _by_level(
    model: Model, i: int, key: str, amounts: Callable[[Block], tuple[Array, Array | None]]
) -> list[list[float]] | None:
    factor, known = model.spec.factors[i], model.results.level_counts
    size = len(factor.levels or (0, 1))

    def count(block: Block) -> Array:
        codes = factor_values(factor, block).reshape(-1).astype(np.intp)
        return np.column_stack([np.bincount(codes, amount, size) for amount in amounts(block)])

    if key not in known and model.typical_rows is not None and (factor.levels or is_flag(model, i)):
        each = [one.rows_for("Counting").sum(count) for one in model.imputations or [model]]
        known[key] = np.mean(each, axis=0).tolist()
    return known.get(key)
