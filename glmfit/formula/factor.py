"""Factor: one expression of the formula, as numbers or as codes of known levels."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import patsy

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.errors import DataError, DataWarning, FormulaError, listing, suggestion, warn
from glmfit.formula import text
from glmfit.formula.bad_values import check_finite, refuse_rows
from glmfit.formula.columns import (
    CATEGORICAL_KINDS,
    Labels,
    Numbers,
    Origin,
    as_labels,
    chunk_levels,
    match_levels,
    merge_levels,
    unmatched,
)
from glmfit.formula.evaluation import Value
from glmfit.formula.expression import Expression
from glmfit.formula.functions import Categorical
from glmfit.formula.lookalikes import ambiguous, lookalikes
from glmfit.formula.quoting import bare_name
from glmfit.formula.rows import Rows

#: The level that rare and new ones share under `C(x, min_count=)`.
POOLED = "(other)"


@dataclass(frozen=True, eq=False)
class Factor:
    expression: Expression
    #: None for numbers.
    levels: tuple[Any, ...] | None = None
    #: How many numeric columns it gives.
    width: int = 1
    #: The pooled levels of the fit that look like a common one or a missing value, and so are known to be neither.
    twins: tuple[Any, ...] = ()
    #: The position of the level that the others are compared with, also where every level has a column.
    reference: int = 0

    @property
    def name(self) -> str:
        """As in patsy's column names; a back-ticked column goes by its own name."""
        code = self.expression.code
        return (bare_name(code) or code) if code.startswith("`") else code

    @property
    def label(self) -> str:
        return self.expression.label

    @property
    def pools(self) -> bool:
        """Whether it is written with `min_count=`."""
        return {"C", "min_count="} <= self.expression.words

    @cached_property
    def pool(self) -> int:
        """The position of the level that takes all those without their own; −1 if there is none."""
        return self.levels.index(POOLED) if self.levels and self.pools and POOLED in self.levels else -1

    def positions(self, labels: Sequence[Any]) -> list[int]:
        """Each label's level, or −1 if it has none. One that looks like a common level is not pooled."""
        positions = match_levels(labels, self.levels or ())
        if self.pool < 0:
            return positions
        alike = self.lookalikes([label for label, position in zip(labels, positions) if position < 0])
        return [self.pool if at < 0 and label not in alike else at for label, at in zip(labels, positions)]

    def lookalikes(self, labels: Sequence[Any]) -> dict[Any, Any]:
        """Of labels without a level of their own, those that may be one or a missing value, and which."""
        alike = lookalikes(labels, [None, *(level for level in self.levels or () if level != POOLED)])
        return {label: alike[label] for label in unmatched(list(alike), self.twins)}

    def has_no_level(self, labels: Labels) -> Array:
        """The rows whose label is missing, or is none of the factor's and cannot be pooled."""
        return labels.recoded(self.positions(labels.levels)) < 0

    def values(self, rows: Rows, warns: bool = False) -> Array:
        """The code of each row's level, or a matrix with a row for each numeric column."""
        value = self.expression.value(rows)
        for message in value.extrapolated if warns else ():
            warn(message, DataWarning)
        if self.levels is not None:
            return self._codes(_labels(self.expression, value, rows))
        return self._numbers(value, rows)

    def as_offset(self, rows: Rows) -> Array:
        value = self.expression.value(rows)
        if isinstance(value.data, np.ndarray) and len(value.data) > 1:
            raise FormulaError(
                f"An offset is one number for each row, but {self.name} has {len(value.data)} columns. To estimate "
                "their coefficients, leave out offset()."
            )
        return self._numbers(value, rows)[0]

    def _numbers(self, value: Value, rows: Rows) -> Array:
        matrix = numeric(self.expression, value)
        if len(matrix) != self.width:
            raise DataError(f"{self.name} gave {self.width} columns in the fit, but gives {len(matrix)} here.")
        if not (isinstance(value.data, Numbers) and value.data.clean):
            check_finite(self.expression, matrix, rows)
        return matrix

    def _codes(self, labels: Labels) -> Array:
        assert self.levels is not None
        positions = self.positions(labels.levels)
        if positions == list(range(len(positions))):
            return labels.codes
        codes = labels.recoded(positions, np.min_scalar_type(-len(self.levels) - 1))
        if -1 in positions and codes.min(initial=0) < 0:
            unseen = labels.take(np.flatnonzero(codes < 0)).used()
            if self.pool >= 0 and unseen:
                if_new = f"If they are new levels, recode them to {POOLED!r}. Or pass unseen='nan' to score the others."
                raise ambiguous(self.label, self.lookalikes(unseen), if_new)
            hint = " No level was below min_count=, so there is no pooled estimate." if self.pools else ""
            raise unseen_levels(self.label, unseen, self.levels, hint)
        return codes


def factor_values(factor: Factor, block: Block) -> Array:
    return factor.values(block.rows.having(factor.expression.columns, {}))


def numeric(expression: Expression, value: Value) -> Array:
    """A value as a float matrix with a row for each column."""
    data = value.data
    if isinstance(data, Labels):
        if data.origin != "boolean" and len(data.codes):
            raise DataError(
                f"{expression.code} must be numbers, but holds {listing(data.levels[:4])}. "
                "Convert it with pd.to_numeric."
            )
        return data.codes.astype(float)[None]
    return data.floats()[None] if isinstance(data, Numbers) else data


def _labels(expression: Expression, value: Value, rows: Rows) -> Labels:
    if isinstance(value.data, np.ndarray):
        raise FormulaError(f"{expression.code} has several columns, so it cannot be a factor. Leave out C().")
    key = f"labels of {expression.code}"
    if key not in rows.cache:
        if isinstance(value.data, Numbers) and not value.data.clean:
            check_finite(expression, value.data.values, rows)
        labels = as_labels(value.data)
        if not expression.is_bare and (missing := labels.missing()) is not None:
            refuse_rows(expression, missing, rows, "has no value")
        rows.cache[key] = labels
    return rows.cache[key]


class _ChunkLevels(NamedTuple):
    """What one chunk shows of a categorical factor."""

    used: list[Any]
    declared: Sequence[Any] | None
    origin: Origin
    marked: Categorical | None
    #: The rows of each level, which are counted only for `min_count=`.
    counts: dict[Any, float]


def learn_factor(
    expression: Expression, chunks: Source[Rows], most_levels: int, counts_of: Callable[[Rows], Array | None]
) -> tuple[Factor, Any]:
    """The factor, and the contrast that C() asked for. `counts_of` says what each row counts for in `min_count=`."""

    def levels_or_width(rows: Rows) -> _ChunkLevels | int:
        value = expression.value(rows)
        if value.marked is None and not isinstance(value.data, Labels):
            return len(value.data) if isinstance(value.data, np.ndarray) else 1
        labels = _labels(expression, value, rows)
        if value.marked is None and labels.origin == "date":
            raise text.refuse_dates(expression.label, expression.code)
        (used, declared), counts = chunk_levels(labels), {}
        if value.marked is not None and value.marked.min_count is not None:
            counts = dict(zip(labels.levels, np.bincount(labels.codes, counts_of(rows), len(labels.levels)).tolist()))
        elif len(used) > most_levels:
            if value.marked is None:
                text.check_is_factor(expression.label, expression.code, used, labels.origin)
            raise too_many_columns(expression.code, len(used) - 1, most_levels)
        return _ChunkLevels(used, declared, labels.origin, value.marked, counts)

    found = chunks.collect(lambda rows: levels_or_width(rows) if rows.size else None)
    widths = [part for part in found if isinstance(part, int)]
    categorical = [part for part in found if isinstance(part, _ChunkLevels)]
    if not categorical:
        return Factor(expression, width=widths[0]), None
    if widths:
        raise DataError(f"{expression.code} is numbers in some partitions and labels in others. Give it one dtype.")
    return _categorical_factor(expression, categorical)


def _categorical_factor(expression: Expression, found: list[_ChunkLevels]) -> tuple[Factor, Any]:
    code, label, origin = expression.code, expression.label, found[0].origin
    options = found[0].marked or Categorical(None)
    # The level of missing values goes last, so that it is not the reference, and does not upset the sorting of numbers.
    last = [options.missing] if options.missing and any(options.missing in part.used for part in found) else []
    others = [([level for level in part.used if level not in last], part.declared) for part in found]
    levels = observed = merge_levels(others, code, options.levels is None) + last
    if found[0].marked is None:
        text.check_is_factor(label, code, levels, origin)
    if expression.is_bare and origin in CATEGORICAL_KINDS:
        declared = list(dict.fromkeys(level for part in found for level in part.declared or ()))
        text.check_categories(label, code, levels, declared, origin == "ordered")
    text.warn_of_case(label, levels)
    if options.min_count is not None:
        levels = _pooled(code, levels, [part.counts for part in found], options.min_count)
        last.append(POOLED)
    if options.levels is not None:
        order = list(options.levels)
        levels = in_given_order(code, levels, order + [level for level in last if level not in order])
    if len(levels) < 2:
        raise DataError(
            f"{label} has only the level {listing(levels)} in the rows used, so it has no effect to estimate. "
            "Remove it from the formula."
        )
    asked = getattr(options.contrast, "reference", None) if is_treatment(options.contrast) else None
    factor = Factor(expression, tuple(levels), reference=reference_position(code, levels, asked))
    if factor.pool >= 0:
        factor = replace(factor, twins=tuple(factor.lookalikes(unmatched(observed, levels))))
    return factor, options.contrast


def is_treatment(asked: Any) -> bool:
    return asked is None or asked is patsy.Treatment or type(asked) is patsy.Treatment


def reference_position(name: str, levels: list[Any], wanted: Any) -> int:
    """Where the argument of Treatment() stands among the levels."""
    if wanted is None:
        return 0
    if isinstance(wanted, Hashable) and (position := match_levels([wanted], levels)[0]) >= 0:
        return position
    # patsy reads any other integer as a position. Among numeric levels that is more likely a level that is absent.
    by_position = isinstance(wanted, int) and (wanted <= 0 or not isinstance(levels[0], int | float))
    if by_position and -len(levels) <= wanted < len(levels):
        return wanted % len(levels)
    raise FormulaError(
        f"The reference {wanted!r} of {name} is not among the levels in the rows used: {listing(levels, 10)}."
        f"{suggestion(wanted, levels)}"
    )


def _pooled(code: str, levels: list[Any], chunk_counts: list[dict[Any, float]], least: int) -> list[Any]:
    """The common levels, and then the pool if any is rare."""
    counts = Counter[Any]()
    for part in chunk_counts:
        counts.update(part)
    common = [level for level in levels if counts[level] >= least and level != POOLED]
    if not common:
        raise DataError(
            f"In {code}, even the most common level has only {max(counts.values()):,.0f} rows, so all would be pooled. "
            "Lower min_count=, or remove the term."
        )
    return common if len(common) == len(levels) else [*common, POOLED]


def in_given_order(code: str, levels: list[Any], order: list[Any]) -> list[Any]:
    positions = match_levels(levels, order)
    if unlisted := [level for level, position in zip(levels, positions) if position < 0]:
        raise DataError(f"The data hold {listing(unlisted)}, which {code} leaves out. Add them to levels=.")
    return [order[position] for position in sorted(set(positions))]


def too_many_columns(term: str, columns: int, most: int) -> DataError:
    return DataError(
        f"The term {term} makes {columns:,} columns, and a model can have {most:,} in all. If it is an identifier, "
        "remove it (y ~ . - id) or pass it as cluster=; otherwise pool rare levels with C(x, min_count=)."
    )


def unseen_levels(name: str, unseen: Sequence[Any], known: Sequence[Any], hint: str = "") -> DataError:
    return DataError(
        f"{name} has levels that the model has not seen: {listing(unseen)}.{suggestion(unseen[0], known)} "
        f"It knows {listing(known, 10)}.{hint} Recode those rows, or pass unseen='nan' to score the others."
    )
