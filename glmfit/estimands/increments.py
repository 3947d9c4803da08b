"""The change in each numeric variable that a ratio is for: so many units, or from one value to another."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.source import Source
from glmfit.errors import DataError, as_mapping, choose
from glmfit.estimands.variables import (
    factor_samples,
    grid,
    is_binary,
    is_numeric,
    levels_of,
    names_of,
    samples_of,
    with_value,
)
from glmfit.formula.quantiles import Sample, mean_and_sd, quantiles
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model
from glmfit.inference.row_results import remembered

_SPREADS = {"sd": "SD", "iqr": "IQR"}
# A number with up to this many distinct values has a stratum for each. With more, its quartiles make a shorter table.
_FEW_VALUES = 6
# Quartiles are rounded to three digits of the IQR. Where that is 0, they keep all that a float holds.
_QUARTILE_DIGITS, _ALL_DECIMALS = 3, 15


class Unit(NamedTuple):
    size: float = 1.0
    #: "sd" or "iqr", if that is what the size is.
    spread: str | None = None


@dataclass(frozen=True, eq=False)
class Increments:
    #: By factor.
    units: Mapping[int, Unit]
    #: By variable: from which value to which.
    spans: Mapping[str, tuple[float, float]]

    @classmethod
    def read(cls, model: Model, names: Sequence[str], per: Any, between: Any) -> "Increments":
        """`names` are the variables asked for, or none for all."""
        spans = read_spans(model.spec, names, between)
        if isinstance(per, str):
            choose("per", per, _SPREADS)
            factors = model.spec.factors_with(names or model.spec.variables)
            scaled = [i for i in factors if is_straight(model.spec, i) and not is_flag(model, i)]
            return cls({i: _units(model, i, per) for i in scaled}, spans)
        if isinstance(per, Real) and len(names) == 1:
            per = {names[0]: per}
        given = {} if per is None else as_mapping(per, "per", "{'age': 10}, or 'sd' or 'iqr'")
        found = {_scaled_factor(model.spec, name): units for name, units in given.items()}
        if both := [name for name in spans if set(model.spec.factors_with([name])) & set(found)]:
            raise ValueError(f"{both[0]!r} is in both per= and between=. Leave it out of one.")
        return cls({i: _units(model, i, units) for i, units in found.items()}, spans)

    def span(self, model: Model, name: str) -> tuple[float, float]:
        """The values given for a variable, or else its outer quartiles, or its extremes where those coincide."""
        if name in self.spans:
            return self.spans[name]
        five = five_numbers(model, name)
        if five[0] == five[-1]:
            raise DataError(f"{name!r} is {five[0]:g} in every row. Give two values: between={{{name!r}: (a, b)}}.")
        return usual_span(five)


def usual_span(five: Sequence[float]) -> tuple[float, float]:
    least, low, _, high, most = five
    return (low, high) if low < high else (least, most)


def read_spans(spec: Spec, names: Sequence[str], between: Any) -> dict[str, tuple[float, float]]:
    if between is None:
        return {}
    if not isinstance(between, Mapping) and len(names) == 1:
        between = {names[0]: between}
    spans = {}
    for name, pair in as_mapping(between, "between", "{'age': (20, 30)}").items():
        names_of(spec, [name], "between=", spec.variables)
        if not is_numeric(spec, name):
            raise ValueError(f"between= is for numbers, and {name!r} is a factor. Its levels are compared anyway.")
        values = list(pair) if pd.api.types.is_list_like(pair) else []
        if len(values) != 2 or not all(map(_is_finite, values)) or values[0] == values[1]:
            raise ValueError(f"between= needs two different numbers for {name!r}, such as (20, 30), but got {pair!r}.")
        spans[name] = float(values[0]), float(values[1])
    return spans


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))


def is_straight(spec: Spec, i: int) -> bool:
    """Whether the factor is one number, and the only way in which its variables enter the model."""
    factor = spec.factors[i]
    return factor.levels is None and factor.width == 1 and spec.factors_with(factor.expression.columns) == [i]


def is_flag(model: Model, i: int) -> bool:
    """Whether the factor is a column of 0s and 1s."""
    factor = model.spec.factors[i]
    if factor.levels is not None or not factor.expression.is_bare:
        return False
    name = factor.expression.columns[0]
    return remembered(model.results.is_binary, name, lambda: is_binary(model.typical_rows_for("per="), name))


def _scaled_factor(spec: Spec, name: Any) -> int:
    # A variable's own factors come first, so that a long per= costs no search for each of its names.
    for i in itertools.chain(spec.factors_with([name]), range(len(spec.factors))):
        factor = spec.factors[i]
        if name in (factor.label, factor.name) and factor.levels is None and factor.width == 1:
            if not is_straight(spec, i) and spec.terms_with([i]) and factor.expression.is_bare:
                break
            return i
    names_of(spec, [name], "per=", spec.variables)
    raise ValueError(
        f"per= needs a term that is one number, but {name!r} is a factor or is transformed. "
        f"For a curve, compare two values with between={{{name!r}: (a, b)}}."
    )


def _units(model: Model, i: int, units: Any) -> Unit:
    factor = model.spec.factors[i]
    if not isinstance(units, str):
        if not _is_finite(units) or units == 0:
            raise ValueError(f"per= needs a number of units other than 0 for {factor.label!r}, but got {units!r}.")
        return Unit(float(units))
    choose("per", units, _SPREADS)

    def compute() -> float:
        samples = factor_samples(model.typical_rows_for(f"per={units!r}"), factor)
        if units == "iqr":
            return float(np.ptp(quantiles(samples, np.array([0.25, 0.75]))))
        return mean_and_sd(samples)[1]

    spread = remembered(model.results.spreads, (factor.name, units), compute)
    if not spread > 0:
        raise DataError(f"The {_SPREADS[units]} of {factor.label!r} is 0. Give per= as a dict, with its own units.")
    return Unit(spread, units)


def quantiles_of(model: Model, name: str, shares: Array, task: str) -> Array:
    return quantiles(samples_of(model.typical_rows_for(task), name), shares)


def rounded_quartiles(samples: Source[Sample]) -> list[float]:
    """The extremes and the quartiles. The quartiles are rounded, so that the values printed are the values used."""
    least, *middle, most = quantiles(samples, np.linspace(0, 1, 5)).tolist()
    iqr = np.ptp(middle)
    decimals = _QUARTILE_DIGITS - 1 - int(np.floor(np.log10(iqr))) if iqr else _ALL_DECIMALS
    return [least, *(min(max(round(value, decimals), least), most) for value in middle), most]


def five_numbers(model: Model, name: str) -> list[float]:
    """Tukey's five-number summary: the extremes, the quartiles and the median."""
    task = f"The quartiles of {name!r}"
    return remembered(
        model.results.quartiles,
        name,
        lambda: rounded_quartiles(samples_of(model.typical_rows_for(task), name)),
    )


def strata_of(model: Model, by: Any) -> dict[str, list[Any]]:
    """The values of each `by` variable: those given, a factor's levels, a few distinct numbers, or the quartiles."""
    spec = model.spec
    names = names_of(spec, list(by) if isinstance(by, Mapping) else by, "by=", spec.variables)
    if isinstance(by, Mapping):
        return {name: [point[name] for point in grid({name: by[name]})] for name in names}

    def values(name: str) -> list[Any]:
        for factor in (spec.factors[i] for i in spec.factors_with([name])):
            if factor.levels and factor.label == name:
                return list(factor.levels)
        chunks = model.typical_rows_for(f"by={name!r} without values (give them as by={{{name!r}: [...]}})")
        if is_numeric(spec, name):
            chunks = chunks.map(partial(with_value, name))
            found = chunks.collect(lambda block: pd.unique(block.rows.floats(name))[: _FEW_VALUES + 1])
            if len(np.unique(np.concatenate(found))) > _FEW_VALUES:
                return list(dict.fromkeys(five_numbers(model, name)[1:-1]))
        return levels_of(chunks, name)

    return {name: values(name) for name in names}
