"""Every column, whatever its dtype, becomes either Numbers or Labels."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.matrix import Selector, select
from glmfit.errors import DataError, listing, plain

Origin = Literal["text", "category", "ordered", "boolean", "number", "date"]
#: A column's kind is one of the first two if it holds Numbers, and otherwise the origin of its Labels.
NUMERIC_KINDS, CATEGORICAL_KINDS = ("integer", "float"), ("category", "ordered")
#: Larger values would overflow when they are squared and summed.
LARGEST_VALUE = 1e150
# The first size of the hash table that finds distinct values. One that starts small stays in the processor's cache.
_HASH_TABLE_SIZE = 1024
# float32 has about seven significant digits: the leading one, and this many after it.
_FLOAT32_DECIMALS = 6
# The largest power of ten that a float64 holds exactly.
_EXACT_POWER = 22


@dataclass(frozen=True, eq=False, slots=True)
class Numbers:
    #: Any real dtype; NaN is missing.
    values: Array
    #: Whether the column was of integers, so that its levels are written 2 and not 2.0.
    whole: bool = False
    #: Whether every value is known to be present and of a size that can be squared.
    clean: bool = False
    #: Marks the missing values of integers, which as floats could lose digits.
    absent: Array | None = None

    def take(self, rows: Selector) -> "Numbers":
        return Numbers(select(self.values, rows), self.whole, self.clean, select(self.absent, rows))

    def floats(self) -> Array:
        values = self.values.astype(float, copy=False)
        return values if self.absent is None else np.where(self.absent, np.nan, values)

    def missing(self) -> Array | None:
        return self.absent if self.clean else np.isnan(self.values)

    def copy(self) -> "Numbers":
        """Integers take no more room than they need."""
        values = self.floats() if self.absent is not None and self.absent.any() else self.values
        if values.dtype.kind == "f" or not len(values):
            return Numbers(values.copy(), self.whole, self.clean and values is self.values)
        smallest = np.min_scalar_type(-max(abs(int(values.min())), int(values.max())) - 1)
        return Numbers(values.astype(smallest if smallest.kind == "i" else values.dtype), self.whole, self.clean)


@dataclass(frozen=True, eq=False, slots=True)
class Labels:
    #: Positions in `levels`; −1 is missing.
    codes: Array
    levels: Sequence[Any]
    origin: Origin

    def take(self, rows: Selector) -> "Labels":
        return Labels(select(self.codes, rows), self.levels, self.origin)

    def missing(self) -> Array | None:
        return self.codes < 0 if self.codes.min(initial=0) < 0 else None

    def copy(self) -> "Labels":
        return replace(self, codes=self.codes.astype(np.min_scalar_type(-len(self.levels) - 1)))

    def used(self) -> list[Any]:
        """The levels that occur."""
        missing = self.missing()
        counts = np.bincount(self.codes if missing is None else self.codes[~missing], minlength=len(self.levels))
        return list(self.levels) if counts.all() else [self.levels[i] for i in np.flatnonzero(counts).tolist()]

    def recoded(self, positions: Sequence[int], dtype: Any = np.intp) -> Array:
        """Each row's entry of `positions`, which has one for each level; −1 where missing."""
        return np.array([*positions, -1], dtype=dtype).take(self.codes)

    def codes_in(self, levels: Sequence[Any]) -> Array:
        """Each row's position among other levels; −1 where it is missing or not among them."""
        return self.recoded(match_levels(self.levels, levels))

    def series(self) -> pd.Series:
        """The column as a formula's own code sees it."""
        if self.origin in CATEGORICAL_KINDS:
            return pd.Series(pd.Categorical.from_codes(self.codes, self.levels, ordered=self.origin == "ordered"))
        levels = pd.Index(self.levels, tupleize_cols=False)
        if self.missing() is None:
            return pd.Series(levels.take(self.codes))
        if self.origin == "date" and (len(levels) or levels.dtype != object):
            return pd.Series(levels).reindex(self.codes).reset_index(drop=True)
        return pd.Series(np.append(levels.to_numpy(object), np.nan).take(self.codes), dtype=object)


Column = Numbers | Labels


def numbers(values: Array, whole: bool = False) -> Numbers:
    if values.dtype.kind != "f":
        return Numbers(values, True, True)
    with np.errstate(all="ignore"):
        return Numbers(values, whole, bool(values @ values < LARGEST_VALUE**2))


def read_column(name: str, values: Any) -> Column:
    """Read a Series, or a one-dimensional pandas or NumPy array, without copying where that is possible."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind in "fiu":
            return numbers(values if isinstance(values, np.ndarray) else values.values)
        if dtype.kind == "b":
            return Labels(np.asarray(values).astype(np.int8), [False, True], "boolean")
    elif isinstance(dtype, pd.CategoricalDtype):
        array = values.array if isinstance(values, pd.Series) else values
        return _tidied(array.codes, dtype.categories.tolist(), "ordered" if dtype.ordered else "category")
    elif hasattr(getattr(dtype, "pyarrow_dtype", None), "ordered"):
        return read_column(name, from_dictionary(getattr(values, "array", values).__arrow_array__(), name))
    elif dtype.kind in "fiu":
        exact = getattr(dtype, "numpy_dtype", None) or getattr(dtype, "subtype", float)
        if dtype.kind == "f":
            return numbers(values.to_numpy(exact, na_value=np.nan))
        absent = np.asarray(values.isna())
        return Numbers(values.to_numpy(exact, na_value=0), True, True, absent if absent.any() else None)
    try:
        array = getattr(values, "array", values)
        array = np.asarray(array) if type(array) is pd.arrays.NumpyExtensionArray else array
        codes, uniques = pd.factorize(array, size_hint=_HASH_TABLE_SIZE)
    except (TypeError, NotImplementedError):
        raise DataError(
            f"Column {name!r} holds lists or other containers. Give each row one number or label."
        ) from None
    return _from_distinct(name, codes, uniques, dtype)


def from_dictionary(column: Any, name: str = "an Arrow column") -> pd.Categorical:
    """An Arrow dictionary, in its own order. Each of its chunks may list only some of the levels."""
    chunks = getattr(column, "chunks", [column])
    listed = [pd.Index(chunk.dictionary.to_pandas()) for chunk in chunks]
    orders = [own.dropna().unique().tolist() for own in listed]
    levels = merge_levels([(own, Ranked(own) if column.type.ordered else own) for own in orders], name)
    known = pd.Index(levels, tupleize_cols=False)
    codes = [
        np.append(known.get_indexer(own), -1)[np.asarray(chunk.indices.cast("int64").fill_null(-1))]
        for chunk, own in zip(chunks, listed)
    ]
    return pd.Categorical.from_codes(np.concatenate([np.zeros(0, int), *codes]), known, ordered=column.type.ordered)


def _from_distinct(name: str, codes: Array, uniques: Any, dtype: Any) -> Column:
    """Decide what a column is from its distinct values alone."""
    if dtype.kind in "Mm" or isinstance(dtype, pd.PeriodDtype):
        return Labels(codes, pd.Index(uniques), "date")
    levels = uniques.tolist()
    types = set(map(type, levels))
    if str in types and len(types) > 1 and not any(isinstance(level, str) and level.strip() for level in levels):
        # Numbers with blank cells among them.
        kept = _tidied(codes, levels, "category")
        codes, levels = kept.codes, list(kept.levels)
        types.discard(str)
    if types and all(issubclass(kind, bool | np.bool_) for kind in types):
        return Labels(Labels(codes, levels, "boolean").recoded([int(v) for v in levels]), [False, True], "boolean")
    if all(issubclass(kind, Real | Decimal) for kind in types):
        whole = bool(types) and all(issubclass(kind, Integral) for kind in types)
        if whole and max(map(abs, levels)) < 2**63:
            return Numbers(np.array(levels, dtype=np.int64).take(codes), True, True, codes < 0)
        return numbers(np.array([*levels, np.nan], dtype=float).take(codes), whole)
    if any(issubclass(kind, complex) for kind in types):
        raise DataError(f"Column {name!r} holds complex numbers. Use their real part or their modulus.")
    if any(hasattr(kind, "isoformat") or hasattr(kind, "total_seconds") for kind in types):
        return Labels(codes, levels, "date")
    if any(issubclass(kind, str) for kind in types) and types != {str}:
        levels = [str(level) for level in levels]
    return _tidied(codes, levels, "text")


def _tidy(label: str) -> str:
    """Unicode has two ways to write ü, which are one label."""
    return (label if label.isascii() else unicodedata.normalize("NFC", label)).strip()


def _tidied(codes: Array, levels: list[Any], origin: Origin) -> Labels:
    """Spaces around a label make no new level, and a blank label is missing."""
    stripped = [_tidy(level) if isinstance(level, str) else level for level in levels]
    if stripped == levels and "" not in stripped and (origin != "text" or len(set(levels)) == len(levels)):
        return Labels(codes, levels, origin)
    positions = {level: i for i, level in enumerate(dict.fromkeys(level for level in stripped if level != ""))}
    merged = Labels(codes, levels, origin).recoded([positions.get(level, -1) for level in stripped])
    return Labels(merged, list(positions), origin)


def as_typed(values: Array) -> Array:
    """float32 values as the short decimals that they stand for, so that 0.7 is not below 0.7."""
    if values.dtype != np.float32:
        return values
    wide = values.astype(float)
    with np.errstate(all="ignore"):
        scales = 10.0 ** np.clip(_FLOAT32_DECIMALS - np.floor(np.log10(np.abs(wide))), 0, _EXACT_POWER)
        short = np.rint(wide * scales) / scales
        return np.where(short.astype(np.float32) == values, short, wide)


def gaps_of(column: Column) -> Array:
    missing = column.missing()
    return np.zeros(0, np.intp) if missing is None else np.flatnonzero(missing)


def as_labels(column: Column) -> Labels:
    """Treat each distinct number as a level."""
    if isinstance(column, Labels):
        return column
    codes, uniques = pd.factorize(column.values, size_hint=_HASH_TABLE_SIZE)
    levels = as_typed(uniques).tolist()
    if column.absent is not None:
        codes = np.where(column.absent, -1, codes)
    if column.whole and uniques.dtype.kind == "f":
        levels = [int(level) if level.is_integer() else level for level in levels]
    return Labels(codes, levels, "number")


class Ranked(list[Any]):
    """The categories of an ordered categorical, whose order has a meaning."""


def merge_levels(
    found: Sequence[tuple[Sequence[Any], Sequence[Any] | None]], name: str = "a column", needs_order: bool = True
) -> list[Any]:
    """Join the chunks' (used levels, declared order or None), in an order that agrees with all those declared.

    What they leave open is sorted, unless the categories are ordered and the caller needs that order.
    """
    levels = dict.fromkeys(level for used, _ in found for level in used)
    declared = [order for _, order in found if order is not None]
    ranked = [order for order in declared if isinstance(order, Ranked)]
    orders = list(dict.fromkeys(map(tuple, ranked or declared)))
    if len(orders) == 1 and len(merged := [level for level in orders[0] if level in levels]) == len(levels):
        return merged
    try:
        merged = sorted(levels)
    except TypeError:
        merged = sorted(levels, key=lambda level: (type(level).__name__, str(level)))
    merged, doubt = _consistent_order(merged, orders) if orders else (merged, "")
    if doubt and ranked and needs_order:
        raise DataError(
            f"The partitions' ordered categories of {name} {doubt}. Give them all one list, as in "
            "data[column].cat.set_categories([lowest, ..., highest], ordered=True)."
        )
    return merged


def _consistent_order(levels: list[Any], orders: Sequence[Sequence[Any]]) -> tuple[list[Any], str]:
    """The levels in a topological sort of the orders, and what keeps that from being the only answer."""
    places = {level: i for i, level in enumerate(levels)}
    graph = TopologicalSorter[Any](dict.fromkeys(levels, ()))
    for lower, higher in dict.fromkeys(pair for order in orders for pair in pairwise(order)):
        graph.add(higher, lower)
    try:
        graph.prepare()
    except CycleError as cycle:
        return levels, f"contradict each other on the order of {listing(cycle.args[1][:-1])}"
    merged, doubt, ready = [], "", list[int]()
    while graph.is_active():
        # A category without rows is passed at once. It only links the others.
        while fresh := graph.get_ready():
            for level in fresh:
                if level in places:
                    heappush(ready, places[level])
                else:
                    graph.done(level)
        if len(ready) > 1 and not doubt:
            doubt = f"do not determine the order of {listing([levels[i] for i in sorted(ready)])}"
        if ready:
            merged.append(levels[heappop(ready)])
            graph.done(merged[-1])
    return merged, doubt


def declared_order(labels: Labels) -> Sequence[Any] | None:
    if labels.origin == "ordered":
        return Ranked(labels.levels)
    return labels.levels if labels.origin == "category" else None


def chunk_levels(labels: Labels) -> tuple[list[Any], Sequence[Any] | None]:
    """The levels that a chunk uses, and their declared order: one entry for `merge_levels`."""
    return labels.used(), declared_order(labels)


def ordered_levels(labels: Labels, name: str) -> list[Any]:
    """The levels that occur: in their declared order, or else sorted."""
    return merge_levels([chunk_levels(labels)], name)


def match_levels(found: Sequence[Any], known: Sequence[Any]) -> list[int]:
    """The position of each found level among the known ones, or −1. The number 2 and the text "2" match."""
    positions = {level: i for i, level in enumerate(known)}
    matched = [positions.get(level, -1) for level in found]
    if -1 in matched:
        spelled = {_spelling(level): i for i, level in enumerate(known)}
        matched = [spelled.get(_spelling(level), -1) if i < 0 else i for level, i in zip(found, matched)]
    return matched


def unmatched(found: Sequence[Any], known: Sequence[Any]) -> list[Any]:
    """The found levels that match no known one."""
    return [level for level, position in zip(found, match_levels(found, known)) if position < 0]


def _spelling(level: Any) -> str:
    level = plain(level)
    return _tidy(str(int(level) if isinstance(level, float) and level.is_integer() else level))
