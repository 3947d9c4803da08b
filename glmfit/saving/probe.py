"""A term's results on made-up rows. They tell one function from another, and say nothing of the fit's own rows."""

import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import DataError, FormulaError
from glmfit.formula import batches
from glmfit.formula.columns import NUMERIC_KINDS, Column, Labels, Numbers, numbers
from glmfit.formula.dependencies import dependencies, is_own_function, read_code
from glmfit.formula.expression import Expression
from glmfit.formula.rows import Rows

# Another platform's log or exp may differ in the last digits.
_ROUNDING = 1e-9
_LABEL_KINDS = ("text", "category", "ordered")
_PLAIN_LABELS = ("Made up 1", "made-up 22", "MADE_UP.333")
# Each label costs an evaluation. This number, like all those in `probe`, is part of the format and must not change.
_MOST_LABELS = 300
# Made-up dates are a day and an hour apart, so that this many cover a century and every hour of the day.
_DATES = 40_000
# What stands in for NaN, and for an infinite result: arcsinh of the largest float is about 710.
_FOR_NAN, _FOR_INFINITY = -0.7, 800
# `needs_categories` tries at least this many rows, so that the levels meet many values of the other columns.
_FEWEST_ROWS = 2_000


def probe(expression: Expression, kinds: Mapping[str, str]) -> list[float | None]:
    """One sum for each batch of made-up rows, or None where the code refuses the batch. It is part of the format."""
    by_grid = [_sum(expression, kinds, values, _PLAIN_LABELS) for values in _grids()]
    if not any(kinds.get(name, "text") in _LABEL_KINDS for name in expression.columns):
        return by_grid
    # Made-up labels mean nothing to a function that looks them up, so it is also given each text that it holds.
    # Only those that it tells from a made-up one count, as a new message or comment changes no result.
    values = np.arange(1.0, 8.0)
    kinds = dict.fromkeys(expression.columns, "text") | dict(kinds)
    usual = _sum(expression, kinds, values, _PLAIN_LABELS[:1])
    sums = {label: _sum(expression, kinds, values, [label]) for label in _texts(expression)}
    return [*by_grid, sum(_score(label) * (1 + s) for label, s in sums.items() if s is not None and s != usual)]


def is_same(found: Sequence[float | None], saved: Sequence[float | None]) -> bool:
    first, second = np.array([found, saved], dtype=float)
    return bool(np.allclose(first, second, _ROUNDING, _ROUNDING, equal_nan=True))


def _grids() -> Iterator[Array]:
    """Small codes, and each power of ten in three digits. They come apart, as a function may refuse some."""
    yield from (np.arange(start, stop + 1.0) for start, stop in ((1, 1), (0, 1), (1, 2), (1, 3), (1, 5), (0, 10)))
    yield np.array([1, np.nan, 2])
    for power in range(-4, 10):
        decade = np.array([float(f"{digits}e{power - 2}") for digits in range(100, 1000)])
        yield from (decade, -decade)
    yield from (np.arange(start, stop + 1.0) for start, stop in ((20, 60), (60, 200), (1900, 2100)))


def _texts(expression: Expression) -> list[str]:
    found: set[Any] = set()
    for _, value in dependencies(expression.scope, expression.words):
        if is_own_function(value):
            found |= read_code(value.__code__)[2] - {value.__code__.co_consts[0] if value.__doc__ else None}
        elif isinstance(value, dict | set | frozenset | pd.Series):
            found.update(value.index if isinstance(value, pd.Series) else value)
        elif isinstance(value, str):
            found.add(value)
    return sorted(text for text in found if isinstance(text, str))[:_MOST_LABELS]


def _score(label: Any) -> float:
    return zlib.crc32(str(label).encode(errors="replace")) / 2**32


def _made_up(kind: str, values: Array, labels: Sequence[Any]) -> Column:
    gaps = np.isnan(values)
    if kind in NUMERIC_KINDS:
        return numbers(np.rint(values) if kind == "integer" else values, kind == "integer")
    steps = np.where(gaps, -1, np.abs(np.nan_to_num(values)).astype(np.int64) % _DATES)
    if kind == "date":
        return Labels(steps, pd.date_range("1950-01-01", periods=_DATES, freq="25h"), "date")
    levels = [False, True] if kind == "boolean" else list(labels)
    return Labels(np.where(gaps, -1, steps % len(levels)), levels, "boolean" if kind == "boolean" else "text")


def _rows(expression: Expression, kinds: Mapping[str, str], values: Array, labels: Sequence[Any]) -> dict[str, Column]:
    # Each column starts elsewhere, so that no two are equal.
    shifted = (np.roll(values, i * (1 + len(values) // 3)) for i in range(len(expression.columns)))
    return {name: _made_up(kinds.get(name, "float"), own, labels) for name, own in zip(expression.columns, shifted)}


def _evaluated(expression: Expression, columns: Mapping[str, Column], size: int) -> Column | Array | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            # A copy, as an expression that fails on floats goes over to integers for good.
            return replace(expression, watch=None).evaluate(Rows(columns, range(size))).data
        except (DataError, FormulaError):
            return None


def _sum(expression: Expression, kinds: Mapping[str, str], values: Array, labels: Sequence[Any]) -> float | None:
    data = _evaluated(expression, _rows(expression, kinds, values, labels), len(values))
    if data is None:
        return None
    if isinstance(data, Labels):
        results = np.array([*map(_score, data.levels), np.nan])[data.codes]
    else:
        results = data.floats() if isinstance(data, Numbers) else data
    # On a scale where no one result drowns the others, and with uneven weights so that changes do not cancel.
    tamed = np.nan_to_num(np.arcsinh(results), nan=_FOR_NAN, posinf=_FOR_INFINITY, neginf=-_FOR_INFINITY).ravel()
    return float(tamed @ (2 + np.sin(np.arange(len(tamed)))))


def needs_categories(
    expression: Expression, kinds: Mapping[str, str], categories: Mapping[str, Any], name: str
) -> bool:
    """Whether the code gives other values for a categorical column than for its labels, as `grade >= 'B'` does."""
    size = max(len(categories[name]), _FEWEST_ROWS)
    columns = _rows(expression, kinds, 1 + np.arange(size) % 97.0, _PLAIN_LABELS)
    random = np.random.default_rng(0)
    for other in columns.keys() & categories.keys():
        codes = random.permutation(size) % len(categories[other])
        columns[other] = Labels(codes, categories[other], "ordered" if kinds[other] == "ordered" else "category")
    own = columns[name]
    assert isinstance(own, Labels)
    results = [_evaluated(expression, columns | {name: column}, size) for column in (own, replace(own, origin="text"))]
    if results[0] is None or results[1] is None:
        return True
    # map() keeps a categorical a categorical, even where it gives numbers.
    first, second = (_as_numbers(result) for result in results)
    return not batches.agreement(first, second).all()


def _as_numbers(data: Any) -> Any:
    if isinstance(data, Labels) and all(isinstance(level, int | float) for level in data.levels):
        return np.array([*data.levels, np.nan], dtype=float)[data.codes]
    return data
