"""Exposures and trial arms: variables with a few levels, of which the first is the reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import total, weight_of
from glmfit.design.block import Block
from glmfit.estimands.increments import is_flag
from glmfit.estimands.level_counts import counted_units, counts_events
from glmfit.estimands.variables import groups, names_of
from glmfit.formula.quoting import quote
from glmfit.inference.model import Model


@dataclass(frozen=True)
class Arms:
    name: str
    #: The factor's position in the Spec.
    factor: int
    #: The reference comes first.
    levels: list[Any]

    @classmethod
    def of(cls, model: Model, variable: Any, option: str) -> "Arms":
        spec = model.spec
        if not isinstance(variable, str):
            raise ValueError(f"{option} is the name of one variable, such as {(spec.variables or ['arm'])[0]!r}.")
        (name,) = names_of(spec, variable, option, spec.variables)
        i, *others = spec.factors_with([name])
        factor = spec.factors[i]
        if not others and factor.levels and factor.label == name:
            first = factor.reference
            return cls(name, i, [factor.levels[first], *(v for k, v in enumerate(factor.levels) if k != first)])
        if not others and is_flag(model, i):
            return cls(name, i, [0, 1])
        raise ValueError(
            f"{option} must be a factor or a 0/1 column that enters the model as itself, and {name!r} is not. "
            f"Write C({quote(name)}) in the formula, or make a column of its groups and refit."
        )


def require_one_outcome(model: Model, task: str) -> None:
    if model.coefficients.index.outcomes is not None:
        raise ValueError(f"{task} is for one event, and this model has several classes. Fit a logit of each class.")


def cell_counts(model: Model, names: Sequence[str]) -> dict[tuple[Any, ...], tuple[float, float]]:
    """The events and the size of each combination of values. Empty without the rows."""
    if model.imputations:
        each = [cell_counts(one, names) for one in model.imputations]
        cells = dict.fromkeys(cell for counts in each for cell in counts)
        return {cell: tuple(np.mean([counts.get(cell, (0, 0)) for counts in each], axis=0).round()) for cell in cells}
    if model.rows is None:
        return {}
    has_events = counts_events(model.spec)

    def count(block: Block) -> tuple[float, float]:
        units = counted_units(model.spec, block)
        return total(block.y, units) if has_events else np.nan, weight_of(len(block), units)

    return {tuple(keys.values()): rows.sum(count) for keys, rows in groups(model.rows, names)}
