"""Subsets of the separated rows that are simple to describe: a level, a cell, or one end of a number's range."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from glmfit.arrays import Array, total, weight_of
from glmfit.design.source import Source
from glmfit.formula.columns import Numbers
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.separation.rows import Marked

# Subsets are sought in this many terms, as each costs passes over the rows.
_MOST_TERMS = 50
# Fewer than this share of the separated rows, at the end of some variable's range, may be there by chance.
_LEAST_SHARE = 0.25


class Subset(NamedTuple):
    rows: int
    #: Such as "NV = 1".
    condition: str
    #: The value of y that all of its rows have; or, if `is_ruled_out`, those that none has.
    outcomes: tuple[float, ...]
    is_ruled_out: bool = False


def separated_subsets(marked: Source[Marked], spec: Spec, terms: Sequence[Term]) -> tuple[int, list[Subset]]:
    """How many rows are separated, and their subsets: those of a single term, if they account for all."""
    count = round(marked.sum(lambda m: total(m.rows, m.block.frequencies)))
    subsets: list[Subset] = []
    for term in terms[:_MOST_TERMS]:
        factors = [spec.factors[i] for i in term.factors]
        if all(factor.levels is not None for factor in factors):
            found = _cells(marked, spec, term)
        elif len(factors) == 1 and len(factors[0].expression.columns) == 1:
            found = _ends(marked, factors[0].expression.columns[0], count)
        else:
            continue
        if sum(subset.rows for subset in found) == count:
            return count, found
        subsets += [subset for subset in found if subset not in subsets]
    return count, subsets


def _cells(marked: Source[Marked], spec: Spec, term: Term) -> list[Subset]:
    """Levels, or combinations of levels, whose rows are all separated."""
    factors = [spec.factors[i] for i in term.factors]
    shape = [len(factor.levels or ()) for factor in factors]
    cells, classes = math.prod(shape), max(len(spec.outcome.classes), 2)

    def cross_table(pair: Marked) -> Array:
        block, separated, _ = pair
        codes = np.ravel_multi_index([factor.values(block.rows) for factor in factors], shape)
        block.rows.cache.clear()
        # The last class holds the rows that are not separated.
        kinds = np.where(separated, np.clip(block.y, 0, classes - 1), classes).astype(np.intp)
        return np.bincount(codes * (classes + 1) + kinds, block.frequencies, cells * (classes + 1))

    table = marked.sum(cross_table).reshape(cells, classes + 1)
    found = []
    for cell in np.flatnonzero((table[:, -1] == 0) & table.any(axis=1)):
        levels = [(factor.levels or ())[k] for factor, k in zip(factors, np.unravel_index(cell, shape))]
        condition = " and ".join(f"{factor.label} = {level}" for factor, level in zip(factors, levels))
        seen, absent = np.flatnonzero(table[cell, :-1]), np.flatnonzero(table[cell, :-1] == 0)
        if len(seen) == 1:
            found.append(Subset(round(table[cell].sum()), condition, (seen[0],)))
        elif len(absent):
            found.append(Subset(round(table[cell].sum()), condition, tuple(absent.tolist()), is_ruled_out=True))
    return found


def _ends(marked: Source[Marked], name: str, count: int) -> list[Subset]:
    """Either end of a numeric variable's range, if all rows there are separated and share their outcome."""
    if not all(marked.collect(lambda pair: isinstance(pair.block.rows.columns[name], Numbers))):
        return []
    found = []
    for sign, relation in ((1, "≥"), (-1, "≤")):
        top, y, separated = max(marked.collect(partial(_last_row, name, sign)))
        if not separated:
            continue
        bound = max(marked.collect(partial(_first_exception, name, sign, y)))
        parts = np.array(marked.collect(partial(_beyond, name, sign, bound)))
        rows, edge = parts[:, 0].sum(), parts[:, 1].min()
        if rows and (rows >= _LEAST_SHARE * count or (edge == top and rows > 1)):
            found.append(Subset(round(rows), f"{name} {'=' if edge == top else relation} {sign * edge + 0:.12g}", (y,)))
    return found


def _last_row(name: str, sign: int, pair: Marked) -> tuple[float, float, bool]:
    block, separated, _ = pair
    if not len(block):
        return -np.inf, 0, False
    x = block.rows.floats(name)
    row = int(x.argmax() if sign > 0 else x.argmin())
    return sign * x[row], block.y[row], bool(separated[row])


def _first_exception(name: str, sign: int, y: float, pair: Marked) -> float:
    block, separated, _ = pair
    return float((sign * block.rows.floats(name)[~separated | (block.y != y)]).max(initial=-np.inf))


def _beyond(name: str, sign: int, bound: float, pair: Marked) -> tuple[float, float]:
    x = sign * pair.block.rows.floats(name)
    rows = np.flatnonzero(x > bound)
    frequencies = pair.block.frequencies
    return weight_of(len(rows), None if frequencies is None else frequencies[rows]), x[rows].min(initial=np.inf)
