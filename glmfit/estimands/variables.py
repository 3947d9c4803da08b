"""What the rows say of single variables: their levels, spread and typical values, and the groups that they make."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.errors import DataError, FormulaError, listing, suggestion
from glmfit.formula.columns import (
    NUMERIC_KINDS,
    Column,
    Numbers,
    as_labels,
    chunk_levels,
    merge_levels,
    read_column,
)
from glmfit.formula.factor import Factor, factor_values, numeric
from glmfit.formula.gaps import stand_ins
from glmfit.formula.quantiles import Sample, mean_and_sd
from glmfit.formula.rows import Rows, constant
from glmfit.formula.spec import Spec

#: Each group, or each value of a stepped term, costs a pass over the rows and a line of a table.
MOST_GROUPS, _MOST_STEPS = 5_000, 100
# A look at this many rows usually rules a property out, and spares a look at all. This many give a rough spread.
_FIRST_ROWS, _SPREAD_ROWS = 32, 1000
# A central difference is most accurate with a step near the cube root of a float's precision. It is this share of |x|
# (as log x needs), with |x| taken as at least this share of the spread and at most all of it.
_RELATIVE_STEP, _LEAST_SIZE = 1e-5, 1e-4
# The step is also at least this share of |x|, to stay well above the rounding of x.
_LEAST_STEP = 1e-13
# One-sided slopes that differ by this many times the usual slope have a jump between them.
_JUMP = 1e3


def names_of(
    spec: Spec, names: str | Sequence[str] | None, option: str, known: Sequence[str] | None = None
) -> list[str]:
    """One name or several, each a variable of the model."""
    chosen = listed(names)
    allowed = dict.fromkeys(spec.kinds if known is None else known)
    for name in chosen:
        if not isinstance(name, str) or name not in allowed:
            remedy = "It has none, so add this one to the formula."
            raise FormulaError(
                f"{option} names {str(name)[:60]!r}, which is not a variable of the model.{suggestion(name, allowed)} "
                + (f"Its variables are {listing(allowed, 12)}." if allowed else remedy)
            )
    return list(dict.fromkeys(chosen))


def is_numeric(spec: Spec, name: str) -> bool:
    """Whether the variable is a number that the model can take at any value."""
    marked = any(spec.factors[i].expression.marks_column for i in spec.factors_with([name]))
    return spec.kinds[name] in NUMERIC_KINDS and not marked


def crossed_with(spec: Spec, name: str) -> list[str]:
    """The other variables of the terms that hold this one."""
    return [other for other in spec.columns_of(spec.terms_with(spec.factors_with([name]))) if other != name]


def is_binary(blocks: Source[Block], name: str) -> bool:
    def check(block: Block) -> bool:
        x = block.rows.floats(name)
        return all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in (x[:_FIRST_ROWS], x))

    return blocks.every(check)


def with_value(name: str, block: Block) -> Block:
    """The rows that have the variable. Others are there only if a term fills it in."""
    missing = block.rows[name].missing()
    return block if missing is None else block.where(~missing)


def samples_of(blocks: Source[Block], name: str) -> Source[Sample]:
    """A numeric variable's values, with the weights of an average."""
    return blocks.map(partial(with_value, name)).map(lambda b: Sample((b.rows.floats(name),), b.averaging_weights))


def factor_samples(blocks: Source[Block], factor: Factor, weights: str = "averaging_weights") -> Source[Sample]:
    """A numeric factor's values, with the blocks' weights of that name."""
    return blocks.kept(lambda block: Sample((factor_values(factor, block)[0],), getattr(block, weights)))


def levels_of(blocks: Source[Block], name: str) -> list[Any]:
    """The distinct values, in their order."""

    def in_block(block: Block) -> tuple[Sequence[Any], Any]:
        used, order = chunk_levels(as_labels(block.rows[name]))
        return used[: MOST_GROUPS + 1], order

    levels = merge_levels(blocks.collect(in_block), name)
    if len(levels) > MOST_GROUPS:
        raise DataError(f"{name!r} has more than {MOST_GROUPS:,} distinct values. Bin it, or choose values with at=.")
    return levels


def _codes(name: str, levels: list[Any], block: Block) -> Array:
    return as_labels(block.rows[name]).codes_in(levels)


def typical(spec: Spec, blocks: Source[Block], name: str, binary: bool) -> Any:
    """The mean of a number; the most common value of a factor or a 0/1 column."""
    if is_numeric(spec, name) and not binary:
        return mean_and_sd(samples_of(blocks, name))[0]
    levels, blocks = levels_of(blocks, name), blocks.map(partial(with_value, name))
    counts = blocks.sum(lambda b: np.bincount(_codes(name, levels, b), b.averaging_weights, len(levels)))
    return levels[int(counts.argmax())]


def groups(chunks: Source[Block], by: Sequence[str]) -> Iterator[tuple[dict[str, Any], Source[Block]]]:
    """Each combination of values that occurs, and its rows."""
    if not by:
        yield {}, chunks
        return
    levels = levels_of(chunks, by[0])
    coded = chunks.kept(lambda block: (block, _codes(by[0], levels, block)))
    for code, level in enumerate(levels):
        for inner, rows in groups(coded.kept(partial(_with_code, code)), by[1:]):
            yield {by[0]: level} | inner, rows


def _with_code(code: int, pair: tuple[Block, Array]) -> Block:
    return pair[0].where(pair[1] == code)


def grid(at: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every combination of the values given for each variable."""
    values = [list(value) if pd.api.types.is_list_like(value) else [value] for value in at.values()]
    for name, given in zip(at, values):
        if not given or pd.isna(pd.Series(given, dtype=object)).any():
            raise DataError(f"at= needs one or more values for {name!r}, and none of them missing.")
    return [dict(zip(at, choice)) for choice in itertools.product(*values)]


def settings(spec: Spec, points: Sequence[Mapping[str, Any]]) -> Rows:
    """Given values of some variables, as rows."""
    columns: dict[str, Column] = {}
    for name in points[0]:
        columns[name] = spec.conform(name, read_column(name, pd.Series([point[name] for point in points])))
    return Rows(columns, range(len(points)))


def with_values(spec: Spec, setting: Rows, block: Block) -> Block:
    """The block in which every row has the one row of the setting."""
    spec.require_settable(setting.columns)
    values = {name: constant(setting[name], len(block)) for name in setting.columns}
    rows = block.rows.having(block.rows.columns, values)
    return replace(block, design=spec.design(rows), rows=rows, offset=spec.offset_with(block, rows))


def warn_of_extrapolation(spec: Spec, setting: Rows) -> None:
    for factor in spec.factors:
        if set(factor.expression.columns) <= set(setting.columns):
            factor.values(setting, warns=True)


def factor_slope(factor: Factor, name: str, spread: float, rows: Rows, must_exist: bool = True) -> Array:
    """The derivative of a numeric factor in one variable, by a central difference that ignores jumps."""
    if factor.expression.is_bare:
        return np.ones((1, rows.size))
    x = stand_ins(factor.expression, name, rows)
    step = np.maximum(_RELATIVE_STEP * np.clip(np.abs(x), _LEAST_SIZE * spread, spread), _LEAST_STEP * np.abs(x))

    def at(values: Array) -> Array:
        value = factor.expression.evaluate(rows.having(factor.expression.columns, {name: Numbers(values)}))
        return numeric(factor.expression, value)

    above, below = x + step, x - step
    here = at(x)
    ahead, behind = (at(above) - here) / (above - x), (here - at(below)) / (x - below)
    gentler = np.where(np.abs(ahead) < np.abs(behind), ahead, behind)
    jumps = np.abs(ahead - behind) > _JUMP * (np.abs(gentler) + np.abs(here) / spread)
    slope = np.where(np.isnan(x), 0, np.where(jumps, gentler, (ahead + behind) / 2))
    if must_exist and not np.isfinite(slope).all():
        raise DataError(
            f"{factor.name} has no slope at {name} = {listing(np.unique(x[~np.isfinite(slope).all(axis=0)]), 3)}. "
            f"Compare two values with predictions(at=), or choose where with at={{{name!r}: ...}}."
        )
    return slope


def is_stepped(chunks: Source[Block], factor: Factor, name: str) -> bool:
    """Whether a numeric factor changes with the variable only in jumps, as np.where(age > 65, 1, 0) does."""
    if factor.expression.is_bare or factor.width > 1:
        return False

    def is_flat(block: Block) -> bool:
        spread = float(np.std(np.nan_to_num(block.rows.floats(name)[:_SPREAD_ROWS]))) or 1.0
        parts = block.rows.take(slice(0, _FIRST_ROWS)), block.rows
        return not any(factor_slope(factor, name, spread, rows, must_exist=False).any() for rows in parts)

    return chunks.every(is_flat)


def steps_of(chunks: Source[Block], factor: Factor) -> list[float]:
    """The distinct values of such a factor."""
    found = chunks.collect(lambda block: np.unique(factor_values(factor, block))[: _MOST_STEPS + 1])
    steps = np.unique(np.concatenate(found)).tolist()
    if len(steps) > _MOST_STEPS:
        raise DataError(
            f"{factor.name} moves in many small jumps, and has no slope between them. Compare two values with "
            "predictions(at=), or compute it as a column before the fit."
        )
    return [int(step) if step.is_integer() else step for step in steps]


def listed(names: str | Iterable[str] | None) -> list[str]:
    if names is None:
        return []
    if not isinstance(names, Iterable):
        raise ValueError(f"{names!r} is not the name of a variable. Give one name, or a list of them.")
    return [names] if isinstance(names, str) else list(names)
