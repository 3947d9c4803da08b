"""What a variable's effect compares: its levels, its bands, or the values of the terms that code it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.errors import DataError
from glmfit.estimands.averages import Scenarios
from glmfit.estimands.variables import (
    MOST_GROUPS,
    is_binary,
    is_numeric,
    is_stepped,
    levels_of,
    settings,
    steps_of,
)
from glmfit.formula.columns import as_labels
from glmfit.formula.factor import factor_values
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model


@dataclass(frozen=True, eq=False)
class Comparison:
    """The levels of a variable, each to be set against the reference."""

    term: str
    levels: list[Any]
    reference: int
    scenarios: Scenarios

    @property
    def others(self) -> list[int]:
        return [i for i in range(len(self.levels)) if i != self.reference]

    def keys(self, sign: str) -> list[dict[str, Any]]:
        base = self.levels[self.reference]
        return [{"term": self.term, "contrast": f"{self.levels[i]} {sign} {base}"} for i in self.others]


@dataclass(frozen=True)
class DerivedNumber:
    """A number that is worked out from dates or labels, such as day.dt.year. It has a slope of its own."""

    term: str
    factor: int


def comparisons(model: Model, chunks: Source[Block], name: str) -> list[Comparison | DerivedNumber]:
    """How a variable is compared; empty for a number that has a slope."""
    spec = model.spec
    factors = spec.factors_with([name])
    own = [i for i in factors if spec.factors[i].levels and spec.factors[i].label == name]
    if own:
        levels, reference = list(spec.factors[own[0]].levels or ()), spec.factors[own[0]].reference
    elif is_coded(spec, chunks, name):
        _require_unlinked_terms(spec, name)
        return [_coded(model, chunks, i) for i in factors]
    elif not is_numeric(spec, name):
        levels, reference = levels_of(chunks, name), 0
    elif is_binary(chunks, name):
        levels, reference = [0, 1], 0
    elif all(spec.factors[i].levels or is_stepped(chunks, spec.factors[i], name) for i in factors):
        # A number that enters only through bands, such as I(age > 65): compare the bands.
        return [_bands(model, chunks, i, name if len(factors) == 1 else spec.factors[i].label) for i in factors]
    else:
        return []
    return [Comparison(name, levels, reference, Scenarios(model, settings(spec, [{name: v} for v in levels])))]


def is_coded(spec: Spec, chunks: Source[Block], name: str) -> bool:
    """Whether the model sees only parts of a date, or only codes that several of a column's labels share."""
    factors = [spec.factors[i] for i in spec.factors_with([name])]
    if spec.kinds[name] in ("integer", "float", "boolean") or any(factor.label == name for factor in factors):
        return False
    if spec.kinds[name] == "date":
        return True
    if any(factor.expression.columns != (name,) for factor in factors):
        return False
    labels = set().union(*chunks.collect(lambda b: as_labels(b.rows[name]).used()[: MOST_GROUPS + 1]))

    def is_one_to_one(i: int) -> bool:
        return len(spec.factors[i].levels or _distinct(spec, chunks, i, len(labels))) == len(labels)

    return not any(map(is_one_to_one, spec.factors_with([name])))


def _distinct(spec: Spec, chunks: Source[Block], i: int, most: int) -> Array:
    """A numeric factor's distinct values, as rows. Beyond `most`, some are left out."""
    found = chunks.collect(lambda block: np.unique(factor_values(spec.factors[i], block).T, axis=0)[: most + 1])
    return np.unique(np.vstack(found), axis=0)


def _require_unlinked_terms(spec: Spec, name: str) -> None:
    """Each term must be able to change alone, which a year and its square cannot."""
    factors = [spec.factors[i] for i in spec.factors_with([name])]
    numeric = [factor for factor in factors if factor.levels is None]
    parts = [part for factor in numeric for part in set(re.findall(r"\.dt\.(\w+)", factor.expression.code))]
    is_mixed = any(spec.kinds[column] != spec.kinds[name] for f in factors for column in f.expression.columns)
    if is_mixed or len(parts) > len(set(parts)) or any(factor.width > 1 for factor in numeric):
        raise DataError(
            f"A part of {name!r} enters the model as a curve, or mixed with another column, so it has no effect of "
            "its own. Compute that part as a column before the fit, or compare values with predictions(at=)."
        )


def _coded(model: Model, chunks: Source[Block], i: int) -> Comparison | DerivedNumber:
    factor = model.spec.factors[i]
    if factor.levels:
        return _bands(model, chunks, i, factor.label)
    if np.isin(_distinct(model.spec, chunks, i, 2), (0, 1)).all():
        return at_values(model, DerivedNumber(factor.label, i), [0, 1])
    return DerivedNumber(factor.label, i)


def at_values(model: Model, part: DerivedNumber, values: list[Any]) -> Comparison:
    """The comparison of some values of a part with the first."""
    scenarios = Scenarios(model, Rows({}, range(len(values))), {part.factor: np.array([values], dtype=float)})
    return Comparison(part.term, [f"{value:.10g}" for value in values], 0, scenarios)


def _bands(model: Model, chunks: Source[Block], i: int, term: str) -> Comparison:
    factor = model.spec.factors[i]
    levels = list(factor.levels or steps_of(chunks, factor))
    values = np.arange(len(levels)) if factor.levels else np.array([levels], dtype=float)
    return Comparison(term, levels, factor.reference, Scenarios(model, Rows({}, range(len(levels))), {i: values}))


def representatives(spec: Spec, chunks: Source[Block], name: str) -> dict[tuple[Any, ...], Any]:
    """For a coded variable: each combination of its terms' values, in order, and one date or label that gives it."""
    factors = [spec.factors[i] for i in spec.factors_with([name])]

    def in_block(block: Block) -> dict[tuple[float, ...], Any]:
        values = np.vstack([factor_values(factor, block) for factor in factors]).T
        distinct, rows = np.unique(values, axis=0, return_index=True)
        labels = as_labels(block.rows[name])
        return {tuple(key): labels.levels[labels.codes[row]] for key, row in zip(distinct.tolist(), rows)}

    found = {key: label for part in chunks.collect(in_block) for key, label in part.items()}
    return {
        tuple(factor.levels[int(v)] if factor.levels else v for factor, v in zip(factors, key)): found[key]
        for key in sorted(found)
    }
